"""The table reader, with specifications of its own."""

import numpy as np
import pandas as pd
import pytest

from data_pipeline import DataError
from data_pipeline.tables.specs import ColumnSpec, TableSpec, heading_unit
from data_pipeline.tables.table import parse_dates, read_headers, read_table
from tests.data_pipeline.made import write, zipped

COUNTIES = TableSpec(
    "a county table",
    [
        ColumnSpec("fips", "fips|countycode", "code", required=True),
        ColumnSpec("name", "county"),
        ColumnSpec("deaths", "deaths", "count", missing=("suppressed",), otherwise=("total",)),
        ColumnSpec("tmmx", "tmax|high", "number"),
    ],
    refused={"agegroup": "Export all ages together."},
)


@pytest.fixture
def read(tmp_path):
    return lambda text, **columns: read_table(write(tmp_path / "t.txt", text), COUNTIES, columns)


def test_an_export_with_tabs_footnotes_and_words_for_no_value(read):
    table = read(
        '"Notes"\t"County"\t"County Code"\tDeaths\tRate\n'
        '\t"Kent, DE"\t"10001"\t1,204\t9.1\n\t"Lee, AL"\t1081\tSuppressed\t\n"---"\n"Data: all"\n'
    )
    frame = table.frame()
    assert frame["fips"].to_dict() == {2: "10001", 3: "01081"}
    np.testing.assert_array_equal(frame["deaths"], [1204, np.nan])
    assert (table.headings["fips"], table.ignored) == ("County Code", ["Notes", "Rate"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_accented_names_stay_apart_and_a_unit_survives(read, encoding):
    table = read("fips,county,High (°F)\n1,Peña,70\n2,Peça,71\n".encode(encoding))
    assert table.frame()["name"].nunique() == 2
    assert table.units["tmmx"].removeprefix("°") == "F"


@pytest.mark.parametrize(
    ("heading", "unit"),
    [
        ("tmax_degC", "degC"),
        ("Tmax...F.", "F"),
        ("High [K]", "K"),
        ("rain in mm", "mm"),
        ("Tmax", ""),
    ],
)
def test_units_in_headings(heading, unit):
    assert heading_unit(heading) == unit


def test_a_choice_applies_only_where_the_role_and_the_heading_are(read):
    text = "fips,Deaths,Total,Peak (K)\n1,5,9,300\n"
    assert read(text).frame()["deaths"].tolist() == [5]
    table = read(text, deaths="total", tmmx="Peak", fips="GEOID", value="Deaths")
    assert table.frame().iloc[0].to_dict() == {"fips": "00001", "deaths": 9, "tmmx": 300}
    assert table.units["tmmx"] == "K"
    assert read("A title\nx;y\n1;2\n", fips="y").frame()["fips"].tolist() == ["00002"]


@pytest.mark.parametrize(
    ("text", "deaths"),
    [
        ("fips;deaths\n1;1.204\n2;1.000.000\n", 1204),
        ("fips;deaths;tmax\n1;1.204;20,5\n", 1204),
        ("fips;deaths\n1;1.204\n2;3.5\n", 1.204),
    ],
)
def test_other_cells_show_what_a_point_means(read, text, deaths):
    assert read(text).frame()["deaths"].iloc[0] == deaths


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fips;deaths\n1;1.204\n2;37\n", "line 2 .* thousands or decimals"),
        ("fips,deaths\n1,5\n\n2,many\n", "line 4: cannot read the deaths 'many'"),
        ("fips,deaths\n1,5,6,7\n", "line 2 has more cells"),
        ("county,deaths\nKent,5\n", "no column for fips.*--column fips=NAME"),
        ("fips,deaths,Age Group\n1,5,old\n", "'Age Group'.*all ages together"),
        ("fips,tmax,high\n1,20,20.0\n2,21,70\n", "'tmax' and 'high'.* line 3.*--column tmmx="),
        ("fips,High (F),High (C)\n1,68,\n2,,20\n", "their units differ"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text).frame()


def test_one_table_is_not_picked_from_several(tmp_path):
    path = zipped(tmp_path / "a.zip", {"2020.csv": "fips,deaths\n1,5", "2021.csv": "fips\n1"})
    assert read_headers(path, COUNTIES) == [["fips", "deaths"], ["fips"]]
    with pytest.raises(DataError, match=r"several.*2020.csv.*2021.csv"):
        read_table(path, COUNTIES)


@pytest.mark.parametrize("dtype", ["float32", "float64", "Float64", "object", "category"])
def test_a_frames_numbers_keep_their_digits_and_gaps(dtype):
    frame = pd.DataFrame({"fips": pd.array([1001, None], "Int64"), "tmax": [None, 20.07]})
    read = read_table(frame.astype({"tmax": dtype}), COUNTIES).frame()
    assert read["fips"].tolist() == ["01001", ""]
    np.testing.assert_array_equal(read["tmmx"], [np.nan, 20.07])


def test_dates_keep_their_places_and_their_own_zone():
    evening = pd.Timestamp("2020-06-15 20:00", tz="US/Pacific")
    assert parse_dates([None, evening]).astype(str).tolist() == ["NaT", "2020-06-15"]
