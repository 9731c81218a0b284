"""Predict days with and without warming, and average the difference."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ozone.model.rows import Model, Rows
from ozone.model.target import Days, Target, WeatherYears
from ozone.response.exceedance import probability_above
from ozone.response.scenarios import TEMPERATURE_ONLY, Scenario

ROWS_AT_ONCE = 2**17


def predict_warmed(
    model: Model, rows: Rows, scenarios: Sequence[Scenario], deltas: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles as the weather was, (rows, levels), and warmed, (scenarios, Δ, rows, levels)."""
    warmed = [scenario.warm(rows, delta).weather for scenario in scenarios for delta in deltas]
    repeated = rows[np.tile(np.arange(len(rows)), 1 + len(warmed))]
    predicted = model.predict(replace(repeated, weather=np.concatenate([rows.weather, *warmed])))
    shape = (len(scenarios), len(deltas), len(rows), -1)
    return predicted[: len(rows)], predicted[len(rows) :].reshape(shape)


def respond(
    model: Model,
    target: Target,
    levels: Sequence[float],
    deltas: Sequence[float],
    scenarios: Sequence[Scenario] = (TEMPERATURE_ONLY,),
    daily: np.ndarray | None = None,
) -> np.ndarray:
    """The mean change in each quantile, (scenarios, levels, Δ, periods, places).

    ``daily``, (levels, Δ, days, places), receives each day's change under the first scenario.
    """
    columns, weights = [model.levels.index(level) for level in levels], target.period_weights()
    cases = (len(scenarios), len(levels), len(deltas))
    means = np.empty((*cases, len(weights), len(target.places)), "f4")
    for places in _batches(target, len(scenarios) * len(deltas)):
        before, after = predict_warmed(model, target.rows(places), scenarios, deltas)
        change = np.stack([after[..., column] - before[:, column] for column in columns], axis=1)
        change = change.reshape(*cases, len(target.day), -1)
        means[..., places] = weights @ change
        if daily is not None:
            daily[..., places] = change[0]
    return means


def exceedance_days(
    model: Model, days: WeatherYears, threshold: float, deltas: Sequence[float], scenario: Scenario
) -> np.ndarray:
    """Expected days a season above ``threshold`` in each year's weather: (1 + Δ, years, places).

    The first is without warming. A day without weather counts as the year's other days do.
    """
    weights = ((days.source == np.array(days.years)[:, None]) * days.weight).astype("f4")
    share = np.empty((1 + len(deltas), len(weights), len(days.places)), "f4")
    for places in _batches(days, len(deltas)):
        before, after = predict_warmed(model, days.rows(places), [scenario], deltas)
        chance = probability_above(np.concatenate([[before], after[0]]), model.levels, threshold)
        chance = chance.reshape(len(chance), len(days.weather), -1)
        known = weights @ np.isfinite(chance[0])
        share[..., places] = weights @ np.nan_to_num(chance) / np.where(known > 0, known, np.nan)
    return share * len(days.season.dates(days.year))


def _batches(days: Days, shifts: int) -> Iterator[slice]:
    step = max(1, ROWS_AT_ONCE // ((1 + shifts) * len(days.weather)))
    return (slice(start, start + step) for start in range(0, len(days.places), step))
