"""The pollutant against temperature at a few monitors: observations, and the fitted quantiles."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from data_pipeline.covariates import HIGH
from ozone.model.calibration import recent
from ozone.model.rows import Model, Rows
from ozone.training.skill import predict_levels

MONITORS, POINTS = 6, 25


def curves_table(models: Mapping[str, Model], rows: Rows, levels: Sequence[float]) -> pd.DataFrame:
    """``place, kind, quantile, tmmx, value`` over the last few years.

    A curve averages the model over the monitor's dates, with tmmx set to each value in turn and
    the other weather following it as it does at that monitor.
    """
    rows, tables = recent(rows), []
    for place in spread_out(rows):
        own = rows[rows.place == place]
        own = replace(own, places=own.places[np.array([place])], place=0 * own.place)
        seen = {"kind": "observed", "quantile": np.nan, "tmmx": own.column(HIGH)}
        tables.append(pd.DataFrame({"place": place, **seen, "value": own.value}))
        for name, model in models.items():
            tables.append(_curves(model, own, levels).assign(place=place, kind=name))
    return pd.concat(tables, ignore_index=True)


def spread_out(rows: Rows) -> list[int]:
    """Monitors with full records: the one with the highest mean, then each far from the rest."""
    by_place = pd.Series(rows.value).groupby(rows.place).agg(["size", "mean"])
    full = by_place[by_place["size"] >= by_place["size"].median()]
    distance = cdist(*[rows.places.km[full.index]] * 2)
    chosen = [int(full["mean"].argmax())]
    while len(chosen) < min(MONITORS, len(full)) and distance[chosen].min(axis=0).max() > 0:
        chosen.append(int(distance[chosen].min(axis=0).argmax()))
    return full.index[chosen].tolist()


def _curves(model: Model, own: Rows, levels: Sequence[float]) -> pd.DataFrame:
    hot = own.column(HIGH)
    steps = np.linspace(np.quantile(hot, 0.01), np.quantile(hot, 0.99), POINTS)
    line = np.linalg.lstsq(np.column_stack([np.ones(len(hot)), hot]), own.weather, rcond=None)[0]
    # Each step takes the dates whose own temperature was nearest, so that the season follows too.
    nearest = np.argsort(np.abs(hot - steps[:, None]), axis=1, kind="stable")[
        :, : 1 + len(hot) // 3
    ]
    weather = (line[0] + steps[:, None] * line[1]).astype("f4").repeat(nearest.shape[1], axis=0)
    predicted = predict_levels(model, replace(own[nearest.ravel()], weather=weather), levels)
    means = predicted.reshape(POINTS, -1, len(levels)).mean(axis=1)
    columns = {"quantile": np.tile(levels, POINTS), "tmmx": steps.repeat(len(levels)).round(2)}
    return pd.DataFrame({**columns, "value": means.ravel()})
