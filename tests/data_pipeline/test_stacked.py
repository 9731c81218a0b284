"""Tables made of several files, by binding data frames or by pasting text."""

import pandas as pd
import pytest

from data_pipeline import DataError
from data_pipeline.monitors.reading import read_monitors
from tests.data_pipeline.made import download_rows, own_table, write

OLDEST = (
    download_rows(("06/14/2020", "AQS", "0.044"), old=True)
    .drop(columns=["Source", "Site ID"])
    .assign(AQS_SITE_ID="01-003-0010")
)
OLD = download_rows(("06/15/2020", "AQS", "0.052"), old=True)
NEW = download_rows(("06/16/2020", "AQS", "0.060"), ("06/17/2020", "AQS", "0.061"))
NEW.loc[1, "Percent Complete"] = "40"
NO2 = download_rows(("06/18/2020", "AQS", "0.02"), column="Daily Max 1-hour NO2 Concentration")
NO2["AQS Parameter Code"] = "42602"


def pasted(folder, *tables):
    return write(folder / "all.csv", "".join(table.to_csv(index=False) for table in tables))


@pytest.mark.parametrize("tables", [(OLDEST, OLD, NEW), (NEW, OLDEST, OLD)])
def test_bound_downloads_read_as_they_do_apart(tmp_path, tables):
    bound = pd.concat(tables)
    for source in (bound, pasted(tmp_path, bound)):
        result = read_monitors(source)
        assert result["value"].tolist() == [44, 52, 60]
        assert result.attrs["dropped"] == {"under 75% complete": 1}
        pd.testing.assert_frame_equal(result, read_monitors(tables))
    assert read_monitors(pasted(tmp_path, bound, bound))["value"].tolist() == [44, 52, 60]


def test_two_columns_of_one_name_must_agree():
    table = own_table(["2020-06-15", "2020-06-16"])
    assert len(read_monitors(table.assign(LAT=table["lat"]))) == 2
    with pytest.raises(DataError, match=r"more than one column named like 'lat'.* row 2"):
        read_monitors(table.assign(LAT=[30.498, 41.0]))
    with pytest.raises(DataError, match="more than one column named like 'value'"):
        read_monitors(table.assign(VALUE=60))


def test_pasted_tables_may_differ_in_spelling_or_in_a_coded_pollutant(tmp_path):
    assert read_monitors(pasted(tmp_path, OLD, NO2, NEW))["value"].tolist() == [52, 60]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (OLD, NEW.assign(County="Baldwin")),
        (OLD, NEW.drop(columns="POC")),
        (NO2, OLD),
        (OLD.drop(columns="AQS_PARAMETER_CODE"), NO2.drop(columns="AQS Parameter Code")),
        (own_table(), own_table(value=9).rename(columns={"value": "no2"})),
        (own_table(), own_table()[["site", "date", "value", "lon", "lat"]]),
    ],
)
def test_pasted_tables_with_other_columns_are_refused(tmp_path, first, second):
    with pytest.raises(DataError, match="line 3 starts a second table"):
        read_monitors(pasted(tmp_path, first, second))
