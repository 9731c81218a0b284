"""Slopes on the daily high: by half of the record in slopes.csv, and year by year."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ozone.analyses.trends import yearly_sensitivity
from ozone.response.monitors import slopes_table
from tests.study import planted_rows
from tests.study.planted_rows import Law

NETWORK = ["network_conventional", "network_tmmx", "network_both"]


def exact(rows):
    return replace(rows, value=Law().parts(rows)[0].astype("f4"))


def test_the_conventional_slope_ignores_differences_between_months_and_years():
    rows = planted_rows.rows(sites=2)
    steps = 5 * rows.month() + 3 * (rows.year - 2001)
    rows = planted_rows.shifted(rows, steps[:, None])
    rows = replace(rows, value=(1 + rows.place) * rows.column("tmmx") - 10 * steps)
    assert slopes_table(Law(), rows)["conventional"].tolist() == pytest.approx([1, 1, 2, 2], 1e-4)
    yearly = yearly_sensitivity(rows, [pd.Series(["a", "b"]), pd.Series(["all", "all"])])
    assert yearly["slope"].tolist() == pytest.approx(np.repeat([1, 2, 1.5], 3), 1e-4)


def test_slopes_cover_both_halves_and_both_shifts():
    table = slopes_table(Law(), exact(planted_rows.rows(range(2001, 2006), sites=3)))
    assert table.columns.tolist() == ["place", "half", "days", "conventional", *NETWORK]
    last = table[table["place"] == 2]
    assert last[["half", "days"]].to_numpy().tolist() == [["2001-2003", 183], ["2004-2005", 122]]
    assert np.allclose(last[["network_tmmx", "network_both"]], [1.5, 1.0], atol=1e-3)
    assert last["conventional"].tolist() == pytest.approx([1.5, 1.5], abs=0.15)


def test_one_year_is_one_half():
    assert (
        slopes_table(Law(), planted_rows.rows([2001], sites=2))["half"].tolist()
        == ["2001-2001"] * 2
    )


@pytest.mark.parametrize("step", [0.6, -0.6])
def test_a_change_of_slope_that_the_model_missed_comes_from_the_days(step):
    rows = planted_rows.rows(range(2001, 2011))
    west = rows.places.km[:, 0] < 150
    changed = west[rows.place] & (rows.year > 2005)
    rows = replace(rows, value=rows.value + step * changed * rows.anomaly()[:, 0])
    table = slopes_table(Law(), rows)
    means = table.groupby([west[table["place"]], "half"])[NETWORK].mean()
    assert np.allclose(means.loc[True].diff().iloc[1], step, atol=0.25)
    assert np.allclose(means.loc[False].diff().iloc[1], 0, atol=0.25)
    assert means.loc[True, "network_tmmx"].mean() == pytest.approx(1.125, abs=1e-3)

    slope = yearly_sensitivity(rows, [pd.Series(west)]).query("region")["slope"].to_numpy()
    assert slope[5:].mean() - slope[:5].mean() == pytest.approx(step, abs=0.25)


def test_yearly_intervals_hold_when_monitors_share_their_days():
    rows = planted_rows.rows(range(2001, 2151), sites=4)
    hot, noise = np.random.default_rng(1).normal(0, 3, (2, 150, 61))[:, rows.year - 2001, rows.day]
    rows = replace(rows.with_columns({"tmmx": hot}), value=2 * hot + 2 * noise)
    yearly = yearly_sensitivity(rows, [pd.Series(["all"] * 4)])
    assert 0.83 < ((yearly["lower"] < 2) & (yearly["upper"] > 2)).mean() < 0.97
