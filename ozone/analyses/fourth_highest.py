"""The annual fourth-highest day, on which attainment of the ozone standard turns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ozone.model.calibration import recent
from ozone.model.rows import Model, Rows

RANK, CANDIDATES, DESIGN_YEARS = 4, 30, 3


def observed(annual: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """By site: its last year with a fourth-highest value, that value, and the three-year mean.

    The mean is NaN unless the two years before have a value too. ``days_reported`` counts that
    year's days, and ``season_fourth_highest`` is from those of them in the joined ``table``.
    """
    annual = annual.dropna(subset="fourth_highest").sort_values("year")
    by_site = annual.groupby("site")
    window = annual[annual["year"] > by_site["year"].transform("max") - DESIGN_YEARS]
    values = window.groupby("site")["fourth_highest"]
    mean = values.mean().where(values.size() == DESIGN_YEARS)
    last = by_site.agg(
        year=("year", "last"),
        days_reported=("days", "last"),
        fourth_highest=("fourth_highest", "last"),
    )
    own = table[table["date"].dt.year == table["site"].map(last["year"])]
    ranked = own.sort_values("value", ascending=False).groupby("site").nth(RANK - 1)
    last = last.astype({"year": "Int64", "days_reported": "Int64"}).assign(fourth_highest_mean=mean)
    return last.assign(season_fourth_highest=ranked.set_index("site")["value"])


def change(model: Model, rows: Rows, pattern: np.ndarray, deltas: Sequence[float]) -> np.ndarray:
    """The mean change in each season's fourth-highest value over the last years: (Δ, places).

    Each observed day keeps its rank among the days of its weather, and so moves as the quantile
    at that rank does. ``pattern`` is (months, places, 2). NaN for a monitor with no recent days.
    """
    rows = recent(rows)
    rank = pd.Series(rows.value).groupby([rows.place, rows.year]).rank("first", ascending=False)
    rows = rows[rank.to_numpy() <= CANDIDATES]
    before, changes = model.predict(rows), []
    for delta in deltas:
        after = model.predict(rows.shifted(np.float32(delta) * pattern[rows.month(), rows.place]))
        moved = rows.value + _at_value(before, after - before, rows.value)
        by_year = _fourth(rows, moved) - _fourth(rows, rows.value)
        changes.append(by_year.groupby("place").mean().reindex(range(len(rows.places))))
    return np.array(changes)


def _at_value(quantiles: np.ndarray, moves: np.ndarray, value: np.ndarray) -> np.ndarray:
    """Interpolate each row's moves to its value, holding them beyond the outermost quantiles."""
    passed = (value[:, None] - quantiles[:, :-1]) / np.maximum(np.diff(quantiles), 1e-12)
    return moves[:, 0] + (passed.clip(0, 1) * np.diff(moves)).sum(axis=1)


def _fourth(rows: Rows, values: np.ndarray) -> pd.Series:
    frame = pd.DataFrame({"place": rows.place, "year": rows.year, "value": values})
    ranked = frame.sort_values("value", ascending=False).groupby(["place", "year"])
    return ranked.nth(RANK - 1).set_index(["place", "year"])["value"]
