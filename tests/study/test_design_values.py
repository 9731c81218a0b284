"""Design values against hand calculations, the regulation's seasons and EPA's own table."""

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
    result = last(record([70.9, 71.9, 71.9]))
    assert (result["design_value"], result["valid"]) == (70, True)
    assert result["critical_value"] == 3 * 71 - 71 - 71


def test_a_value_that_was_in_ppm_keeps_its_last_digit():
    assert last(record([0.057 * 1000 - 1e-9] * 3))["design_value"] == 57


@pytest.mark.parametrize(
    ("gaps", "fourth", "valid"),
    [
        ({2022: 62}, 65, True),  # 183 of Ohio's 245 days are 74.7%, which rounds to 75
        ({2022: 63}, 65, False),
        ({2021: 25, 2022: 25, 2023: 25}, 65, True),  # 89.8%
        ({2021: 26, 2022: 26, 2023: 26}, 65, False),
        ({2021: 25, 2022: 25, 2023: 28}, 65, True),  # 90, 90 and 89, though 89.4% of all days
        ({2022: 140}, 71, True),
    ],
)
def test_validity_needs_75_percent_a_year_and_90_in_all_or_an_exceedance(gaps, fourth, valid):
    assert last(without(record([fourth] * 3), gaps))["valid"] == valid


def days(first, last, years=(2011, 2012, 2013), site="390490001"):
    """Ozone that varies from 40 to 59, on the same days of each year."""
    dates = np.concatenate([pd.date_range(f"{y}-{first}", f"{y}-{last}") for y in years])
    return pd.DataFrame({"site": site, "date": dates, "value": 40.0 + np.arange(len(dates)) % 20})


def latest(table):
    return ozone.design_values(table).iloc[-1]


@pytest.mark.parametrize(
    ("site", "first", "last", "years", "completeness"),
    [
        ("550590019", "04-15", "10-15", (2011, 2012, 2013), 1.0),
        ("550590019", "04-15", "10-15", (2021, 2022, 2023), 0.93),
        ("390490001", "04-01", "10-31", (2011, 2012, 2013), 1.0),
        ("390490001", "04-01", "10-31", (2021, 2022, 2023), 0.87),
        ("481130069", "03-01", "11-30", (2021, 2022, 2023), 1.0),
        ("482010024", "03-01", "11-30", (2021, 2022, 2023), 0.75),
        ("060170012", "04-01", "10-31", (2021, 2022, 2023), 1.0),
        ("530330080", "05-01", "09-30", (2021, 2022, 2023), 1.0),
    ],
)
def test_the_season_runs_to_the_day_by_state_county_site_and_year(
    site, first, last, years, completeness
):
    assert latest(days(first, last, years, site))["completeness"] == completeness


@pytest.mark.parametrize("site", ["390490001", "060370002", "490472002", "A"])
def test_a_table_of_summers_gives_no_valid_value_however_many_sites_it_has(site):
    tables = [days("05-01", "09-30", site=f"{site[:-1]}{n}") for n in range(10)]
    assert not ozone.design_values(pd.concat(tables))["valid"].any()


def test_a_site_without_a_code_has_the_season_of_its_place():
    summers = days("05-01", "09-30", site="A")
    assert latest(summers.assign(lat=47.6, lon=-122.3))["valid"]
    assert not latest(summers.assign(lat=39.0, lon=-75.5))["valid"]


@pytest.mark.parametrize(("first_year", "valid"), [(2011, True), (2021, False)])
def test_a_site_could_pause_for_winter_under_the_earlier_seasons(first_year, valid):
    years = range(first_year, first_year + 3)
    paused = days("04-01", "10-31", years, "320190006")
    assert not latest(paused)["valid"]
    all_year = days("01-01", "12-31", years, "320030043")
    assert latest(pd.concat([all_year, paused]))["valid"] == valid


@pytest.mark.parametrize(("heading", "factor"), [("ozone (ppb)", 1), ("ozone (ppm)", 0.001)])
@pytest.mark.parametrize("kind", ["f4", "f8"])
@pytest.mark.parametrize(("peak", "expected"), [(70.6, 70), (70.99, 70), (58.0, 58), (71.0, 71)])
def test_a_fraction_of_a_ppb_is_truncated_in_either_unit(heading, factor, kind, peak, expected):
    table = days("04-01", "10-31").assign(lat=40.0, lon=-83.0)
    table["value"] = (table["value"] - 10).mask(table["date"].dt.day == 10, peak)
    table[heading] = (table.pop("value") * factor).astype(kind)
    assert latest(ozone.read_monitors(table))["design_value"] == expected


@pytest.mark.parametrize("stuck_at", [0, 90])
@pytest.mark.parametrize("since", ["2011-01-01", "2011-09-01", "2013-04-01"])
def test_a_monitor_that_is_stuck_for_long_sets_no_value(stuck_at, since):
    table = days("04-01", "10-31")
    table.loc[table["date"] >= since, "value"] = stuck_at
    result = ozone.design_values(pd.concat([table, days("04-01", "10-31", site="390610001")]))
    assert result["site"][result["valid"]].tolist() == ["390610001"]


@pytest.mark.parametrize(
    "respelled",
    [
        lambda table: table.assign(county="Los Angeles"),
        lambda table: table.assign(county=37),
        lambda table: table.assign(site=60371103),
        lambda table: table.assign(site="06-037-1103"),
        lambda table: table.assign(lat=34.07, lon=118.23),
        lambda table: table.set_index("date", drop=False),
        lambda table: pd.concat([table] * 8),
    ],
)
def test_other_forms_of_a_table_give_the_same_value(respelled):
    result = latest(respelled(days("03-01", "10-31", site="060371103")))
    assert result[["design_value", "valid", "completeness"]].tolist() == [59, False, 0.67]


def test_two_years_give_no_value():
    result = last(record([75] * 3).query("date >= '2022'"))
    assert np.isnan(result["design_value"]) and not result["valid"]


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
    in_2013 = both[(both["last_year"] == 2013) & both["design_value"].notna()]
    assert (~in_2013["valid"].astype(bool)).sum() <= 5
