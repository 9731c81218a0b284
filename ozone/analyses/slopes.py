"""The literature's slope of a pollutant on tmmx, beside the network's, at each monitor."""

import numpy as np
import pandas as pd

from data_pipeline.covariates import HIGH
from ozone.model.ridge import pooled, products_by_part
from ozone.model.rows import Model, Rows
from ozone.response.scenarios import DAY_ONLY, TEMPERATURE_ONLY
from ozone.training.skill import predict_levels

FEWEST_ROWS = 30
SHIFTED_ROWS = 150_000
PRIOR_ROWS = (30, 1, 1)  # a monitor's pull to its neighbours, theirs to all, and all to the network
CLIPPED_SHARE = 0.001


def slopes_table(model: Model, rows: Rows) -> pd.DataFrame:
    """For each monitor and half of the training years, four slopes of the median, per kelvin.

    ``conventional`` regresses the observed anomaly on the tmmx anomaly, both from the monitor's
    mean of that month and year. ``network_conventional`` does the same to the network's
    predictions. ``network_tmmx`` shifts tmmx alone, and ``network_both`` is what the maps show.

    The network has one drift for all places, which says little of how one place has changed. So
    its slopes keep their mean over the record, and differ between halves as the days themselves do.
    """
    halves = [years for years in np.array_split(np.unique(rows.year), 2) if len(years)]
    half = (rows.year > halves[0][-1]).astype(int)
    median, step = _median(model, rows), 1 + len(rows) // SHIFTED_ROWS
    some = rows[::step]
    shifted = {
        name: _median(model, scenario.warm(some, 1)) - median[::step]
        for name, scenario in (("network_tmmx", DAY_ONLY), ("network_both", TEMPERATURE_ONLY))
    }
    anomaly = monthly_anomalies(rows, np.column_stack([rows.value, median, rows.weather]))
    high = anomaly[:, 2 + rows.covariates.index(HIGH)]
    columns = {"conventional": anomaly[:, 0], "network_conventional": anomaly[:, 1], "power": high}
    grouped = pd.DataFrame(columns).mul(high, axis=0).groupby([rows.place, half])
    sums = grouped.sum()
    power = sums.pop("power")
    table = sums.div(power.where(power > 0), axis=0)
    table[list(shifted)] = pd.DataFrame(shifted).groupby([some.place, half[::step]]).mean()
    if len(halves) > 1:
        own = _own_days(rows, half, anomaly[:, 2:], anomaly[:, 0] - anomaly[:, 1])
        table[own.columns] += own.reindex(table.index)
    table = table.astype("f4").rename_axis(["place", "half"])
    table.insert(0, "days", grouped.size().to_numpy())
    table = table[table["days"] >= FEWEST_ROWS].reset_index()
    return table.assign(half=np.array([f"{h[0]}-{h[-1]}" for h in halves])[table["half"]])


def monthly_anomalies(rows: Rows, columns: np.ndarray) -> np.ndarray:
    """Each column less its mean at that monitor in that month and year."""
    frame = pd.DataFrame(columns, dtype=float)
    month = (rows.place.astype(int) * 10_000 + rows.year) * 12 + rows.month()
    return (frame - frame.groupby(month).transform("mean")).to_numpy()


def _own_days(
    rows: Rows, half: np.ndarray, weather: np.ndarray, residual: np.ndarray
) -> pd.DataFrame:
    """The slopes of the network's residuals in each half, less their mean over the two."""
    spread = np.maximum(weather.std(axis=0), 1e-9)
    residual = residual.clip(*np.quantile(residual, [CLIPPED_SHARE, 1 - CLIPPED_SHARE]))
    table = np.column_stack([np.ones(len(rows)), weather / spread, residual]).astype("f4", "C")
    products, places = products_by_part(table, rows.place, half, 2), np.unique(rows.place)

    def slopes(names: tuple[str, ...]) -> dict[str, np.ndarray]:
        at = np.array(rows.places.positions(names))
        chosen = [0, *(at + 1), -1]
        priors = np.repeat(np.array(PRIOR_ROWS)[:, None], len(at), axis=1)
        found = pooled(products[:, :, chosen][..., chosen], rows.places.km[places], priors)
        found = found[..., 1:] / spread[at]
        found -= np.average(found, axis=0, weights=np.bincount(half))
        return dict(zip(names, found.reshape(-1, len(at)).T, strict=True))

    partial = slopes(rows.covariates)
    columns = {
        "network_conventional": slopes((HIGH,))[HIGH],
        "network_tmmx": partial[HIGH],
        "network_both": sum(partial[name] for name in rows.temperatures),
    }
    return pd.DataFrame(columns, pd.MultiIndex.from_product([[0, 1], places]).swaplevel())


def _median(model: Model, rows: Rows) -> np.ndarray:
    return predict_levels(model, rows, [min(model.levels, key=lambda q: abs(q - 0.5))])[:, 0]
