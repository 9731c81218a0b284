from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ozone

DATA = Path(__file__).parents[3] / "shared" / "data"


def record(fourth_highest, site="390490001", months=(1, 12)):
    """Three years at 40 ppb, each with three days of 99 and a fourth-highest as given."""
    dates = pd.date_range("2021-01-01", "2023-12-31")
    table = pd.DataFrame({"site": site, "date": dates, "value": 40.0}).set_index("date")
    for year, value in zip((2021, 2022, 2023), fourth_highest, strict=True):
        table.loc[f"{year}-07-01" : f"{year}-07-04", "value"] = [99, value, 99, 99]
    table = table.reset_index()
    return table[table["date"].dt.month.between(*months)]


def last(table, site="390490001"):
    return ozone.design_values(table).set_index(["site", "last_year"]).loc[site, 2023]


def without(table, days_by_year):
    """The table without so many days from each year's August onwards."""
    gaps = [pd.date_range(f"{year}-08-01", periods=n) for year, n in days_by_year.items()]
    return table[~table["date"].isin(np.concatenate(gaps))]


def test_each_year_and_then_the_mean_is_truncated():
    found = last(record([70.9, 71.9, 71.9]))
    assert (found["design_value"], found["valid"]) == (70, True)
    assert found["critical_value"] == 3 * 71 - 71 - 71


def test_a_value_that_was_in_ppm_keeps_its_last_digit():
    assert last(record([0.057 * 1000 - 1e-9] * 3))["design_value"] == 57


@pytest.mark.parametrize(
    ("gaps", "fourth", "valid"),
    [
        ({2022: 91}, 65, True),
        ({2022: 92}, 65, False),
        ({2021: 36, 2022: 36, 2023: 36}, 65, True),
        ({2021: 37, 2022: 37, 2023: 37}, 65, False),
        ({2022: 140}, 71, True),
    ],
)
def test_validity_needs_75_percent_a_year_and_90_in_all_or_an_exceedance(gaps, fourth, valid):
    neighbours = [record([60] * 3, f"39061000{n}") for n in range(10)]
    table = pd.concat([without(record([fourth] * 3), gaps), *neighbours])
    assert last(table)["valid"] == valid


def test_the_season_is_that_of_the_sites_own_state():
    summer = record([65] * 3, months=(4, 10))
    all_year = [record([60] * 3, f"06037000{n}") for n in range(10)]
    assert last(pd.concat([summer, *all_year]))["valid"]
    assert not last(pd.concat([summer.assign(site="060379999"), *all_year]), "060379999")["valid"]


def test_two_years_give_no_value():
    found = last(record([75] * 3).query("date >= '2022'"))
    assert np.isnan(found["design_value"]) and not found["valid"]


def test_a_table_that_cannot_be_meant_is_refused():
    table = record([65] * 3)
    with pytest.raises(ozone.OzoneError, match="ppm"):
        ozone.design_values(table.assign(value=table["value"] / 1000))
    with pytest.raises(ozone.OzoneError, match="no date"):
        ozone.design_values(table.drop(columns="date"))


@pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")
def test_epas_published_values_are_matched():
    files = [DATA / f"conus-2005-2014/aqs/daily_44201_{year}.zip" for year in range(2009, 2014)]
    published = pd.read_csv(DATA / "reference/epa_design_values.csv", dtype={"site": str})
    published = published[~published["site"].str[:2].isin(["02", "15", "72"])]  # AK, HI, PR
    ours = ozone.design_values(ozone.read_monitors(files))
    both = published.merge(ours, "left", on=["site", "last_year"])
    gap = (both["design_value"] - both["design_value_ppb"]).abs()
    assert len(both) > 2000 and (gap == 0).mean() >= 0.93 and (gap <= 1).mean() >= 0.98
