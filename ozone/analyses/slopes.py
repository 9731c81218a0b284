"""The literature's slope of a pollutant on tmmx, beside the network's, at each monitor."""

import numpy as np
import pandas as pd

from data_pipeline.covariates import HIGH
from ozone.model.rows import Model, Rows
from ozone.response.scenarios import DAY_ONLY, TEMPERATURE_ONLY
from ozone.training.skill import predict_levels

FEWEST_ROWS = 30
SHIFTED_ROWS = 300_000


def slopes_table(model: Model, rows: Rows) -> pd.DataFrame:
    """For each monitor and half of the training years, four slopes of the median, per kelvin.

    ``conventional`` regresses the observed anomaly on the tmmx anomaly, both from the monitor's
    mean of that month and year. ``network_conventional`` does the same to the network's
    predictions. ``network_tmmx`` shifts tmmx alone, and ``network_both`` is what the maps show.
    """
    years = np.unique(rows.year)
    halves = [half for half in np.array_split(years, 2) if len(half)]
    tables = [
        _slopes(model, rows[np.isin(rows.year, half)]).assign(half=f"{half[0]}-{half[-1]}")
        for half in halves
    ]
    table = pd.concat(tables).rename_axis("place").reset_index().set_index(["place", "half"])
    return table.sort_index().reset_index()


def conventional_slope(rows: Rows, values: np.ndarray) -> pd.Series:
    """Least squares of the anomaly of ``values`` on the anomaly of tmmx, by place."""
    frame = pd.DataFrame({"x": rows.column(HIGH), "y": values}, dtype=float)
    month = (rows.place.astype(int) * 10_000 + rows.year) * 12 + rows.month()
    anomaly = frame - frame.groupby(month).transform("mean")
    sums = anomaly.mul(anomaly["x"], axis=0).groupby(rows.place).sum()
    return sums["y"] / sums["x"].where(sums["x"] > 0)


def _slopes(model: Model, rows: Rows) -> pd.DataFrame:
    median, step = _median(model, rows), 1 + len(rows) // SHIFTED_ROWS
    some = rows[::step]
    shifted = {
        name: _median(model, scenario.warm(some, 1)) - median[::step]
        for name, scenario in (("network_tmmx", DAY_ONLY), ("network_both", TEMPERATURE_ONLY))
    }
    table = pd.DataFrame(
        {
            "days": pd.Series(rows.place).value_counts(),
            "conventional": conventional_slope(rows, rows.value),
            "network_conventional": conventional_slope(rows, median),
        }
    ).join(pd.DataFrame(shifted).groupby(some.place).mean())
    return table[table["days"] >= FEWEST_ROWS].astype("f4").astype({"days": int})


def _median(model: Model, rows: Rows) -> np.ndarray:
    return predict_levels(model, rows, [min(model.levels, key=lambda q: abs(q - 0.5))])[:, 0]
