from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ozone.analyses import fourth_highest
from ozone.analyses.curves import curves_table
from ozone.analyses.slopes import conventional_slope, slopes_table
from tests.study import planted_rows
from tests.study.planted_rows import Law


def test_the_conventional_slope_ignores_differences_between_months_and_years():
    rows = planted_rows.rows(sites=2)
    steps = 5 * rows.month() + 3 * (rows.year - 2001)
    rows = rows.shifted(steps[:, None].astype("f4"))
    values = (1 + rows.place) * rows.weather[:, 0] - 10 * steps
    assert conventional_slope(rows, values).tolist() == pytest.approx([1, 2], abs=1e-4)


def test_slopes_cover_both_halves_and_both_shifts():
    table = slopes_table(Law(), planted_rows.rows(range(2001, 2006), sites=3))
    last = table[table["place"] == 2]
    assert last["half"].tolist() == ["2001-2003", "2004-2005"]
    assert np.allclose(last[["network_tmmx", "network_both"]], [1.5, 1.0], atol=1e-4)
    assert last["conventional"].tolist() == pytest.approx([1.5, 1.5], abs=0.5)


def test_curves_follow_the_law():
    table = curves_table({"law": Law()}, planted_rows.rows(sites=1), [0.5])
    curve = table[table["kind"] == "law"]
    assert np.polyfit(curve["tmmx"], curve["value"], 1)[0] == pytest.approx(1, abs=0.1)
    assert (table["kind"] == "observed").sum() == 3 * 61


def test_the_three_year_mean_needs_three_years_in_a_row():
    annual = pd.DataFrame(
        {
            "site": list("aaaabbb"),
            "year": [2001, 2002, 2003, 2004, 2001, 2003, 2004],
            "fourth_highest": [99.0, 70, 72, 77, 60, 61, 62],
            "days": 300,
        }
    )
    dates = pd.to_datetime(["2003-07-01", *["2004-07-01"] * 5])
    season = pd.DataFrame({"site": "a", "date": dates, "value": [99.0, 50, 80, 60, 70, 40]})
    table = fourth_highest.observed(annual, season)
    assert table.loc["a"].tolist() == [2004, 300, 77, 73, 50]
    assert table.loc["b", "fourth_highest"] == 62 and np.isnan(
        table.loc["b", "fourth_highest_mean"]
    )


def test_a_high_day_moves_as_its_own_quantile_does():
    rows = planted_rows.rows(sites=2)
    rows = replace(rows, value=Law().predict(rows)[:, Law().levels.index(0.95)])
    found = fourth_highest.change(Law(), rows, np.ones((2, 2, 2), "f4"), [2.0])
    assert found[0] == pytest.approx(2 * (np.array([0.5, 0.75]) + 0.2 * 1.64485), abs=1e-3)
