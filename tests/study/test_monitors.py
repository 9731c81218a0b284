from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozone
from data_pipeline.forms import FOURTH_HIGHEST
from ozone.response import peaks
from ozone.response.monitors import curves_table
from ozone.response.scenarios import TEMPERATURE_ONLY
from tests.study import planted_rows
from tests.study.planted_rows import Law


def test_curves_follow_the_law():
    table = curves_table({"law": Law()}, planted_rows.rows(sites=1), [0.5])
    curve = table[table["kind"] == "law"]
    assert np.polyfit(curve["tmmx"], curve["value"], 1)[0] == pytest.approx(1, abs=0.1)
    assert (table["kind"] == "observed").sum() == 3 * 61


def level_years(site, values, last="12-31"):
    """Days that all have their year's value. The last year ends on ``last``."""
    dates = pd.date_range(f"{min(values)}-01-01", f"{max(values)}-{last}")
    return pd.DataFrame({"site": site, "date": dates, "value": dates.year.map(values)}).dropna()


def fourth_highest(*tables, **settings):
    days = pd.concat(tables, ignore_index=True)
    return peaks.last_fourth_highest(days, ozone.Settings(year=2005, **settings))


def test_the_three_year_mean_needs_three_years_in_a_row():
    first = level_years("a", {2001: 99.0, 2002: 70, 2003: 72, 2004: 77})
    first.loc[(first["date"].dt.year == 2004) & first["date"].dt.month.between(5, 9), "value"] = 50
    table = fourth_highest(first, level_years("b", {2001: 60.0, 2003: 61, 2004: 62}))
    names = ["year", "days_reported", "fourth_highest", "fourth_highest_mean"]
    assert table.loc["a", [*names, "season_fourth_highest"]].tolist() == [2004, 366, 77, 73, 50]
    assert table.loc["b", "fourth_highest"] == 62
    assert np.isnan(table.loc["b", "fourth_highest_mean"])


@pytest.mark.parametrize("pollutant", ["ozone", "no2"])
def test_a_few_weeks_give_no_fourth_highest_unless_it_exceeds(pollutant):
    table = fourth_highest(
        level_years("brief", {2002: 75.0, 2003: 77, 2004: 44}, last="01-21"),
        level_years("high", {2002: 120.0, 2003: 120, 2004: 150}, last="01-21"),
        pollutant=pollutant,
    )
    values = table[["fourth_highest", "fourth_highest_mean"]]
    assert values.loc["brief"].isna().all() and values.loc["high"].tolist() == [150, 130]


def test_a_high_day_moves_as_its_own_quantile_does():
    rows = planted_rows.rows(sites=2)
    rows.weather[:] = planted_rows.NORMAL
    rows = replace(rows, value=Law().predict(rows)[:, Law().levels.index(0.95)])
    found = peaks.ranked_change(Law(), peaks.highest_days(rows), [TEMPERATURE_ONLY], [2.0])
    assert found[0, 0] == pytest.approx(2 * (np.array([0.5, 0.75]) + 0.2 * 1.64485), abs=1e-3)


@pytest.fixture(scope="module")
def warmed():
    """Design values of five monitors in two counties, each of which rises by 1 ppb a degree."""
    days = pd.concat(
        [
            level_years("near", {2002: 70.0, 2003: 70, 2004: 69}),
            level_years("low", {2002: 60.0, 2003: 60, 2004: 60}),
            level_years("over", {2002: 74.0, 2003: 74, 2004: 74}),
            level_years("beside", {2002: 70.0, 2003: 70, 2004: 70}),
            level_years("closed", {2001: 70.0, 2002: 70, 2003: 70}),
        ]
    )
    names = days["site"].unique()
    counties = ["39049", "39049", "39061", "39061", "39049"]
    sites = pd.DataFrame({"site": names, "name": names, "county": counties, "inside": True})
    change = xr.DataArray(np.full((1, 1, 5), 2.0), dims=("scenario", "delta", "place"))
    searched = np.tile(np.array(peaks.SEARCHED_DELTAS)[:, None], (1, 1, 5))
    changes = xr.Dataset(
        {
            **{"change": change, "lower": change - 1, "upper": change + 1},
            "searched": (("scenario", "searched_delta", "place"), searched),
            "season_value": ("place", np.full(5, 70.0)),
        },
        {"scenario": ["temperature-only"], "delta": [2.0]},
    )
    values = ozone.design_values(days)
    table = peaks.design_value_table(values, sites, changes, FOURTH_HIGHEST, 70)
    return table[table.pop("inside")].reset_index(drop=True)


def test_the_warming_at_which_a_monitor_would_exceed(warmed):
    table = warmed.set_index("site")
    assert table["design_value"].tolist() == [69, 60, 74, 70, 70]
    expected = [71 - 209 / 3, np.nan, 0, 1, 1]
    assert table["warming_to_exceed"].tolist() == pytest.approx(expected, abs=0.01, nan_ok=True)
    assert table.index[table["newly_exceeds"]].tolist() == ["near", "beside"]


def test_a_county_takes_its_highest_valid_monitor(warmed):
    counties = peaks.county_table(warmed)
    assert counties["site"].tolist() == ["near", "over"]
    assert counties["warmed_design_value"].tolist() == [71, 76]
    assert counties["newly_exceeds"].tolist() == [True, False]
