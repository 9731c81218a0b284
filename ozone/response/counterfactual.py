"""Predict days with and without warming: the mean change, and the days above the standard."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import expit, logit, ndtri

from ozone.prepare.target import Days, Target, WeatherYears
from ozone.response.scenarios import TEMPERATURE_ONLY, Scenario
from ozone.rows import Model, Rows

ROWS_AT_ONCE = 2**15
MEAN = "mean"


def predict_warmed(
    model: Model, rows: Rows, scenarios: Sequence[Scenario], deltas: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles as the weather was, (rows, levels), and warmed, (scenarios, Δ, rows, levels)."""
    warmed = [scenario.warm(rows, delta) for scenario in scenarios for delta in deltas]
    cases = [rows, *warmed]
    if hasattr(model, "predict_each"):  # the networks' shortcut, which baselines lack
        before, *after = model.predict_each(rows, [case.weather for case in cases])
    else:
        before, *after = map(model.predict, cases)
    return before, np.reshape(after, (len(scenarios), len(deltas), *before.shape))


def respond(
    model: Model,
    target: Target,
    levels: Sequence[float | str],
    deltas: Sequence[float],
    scenarios: Sequence[Scenario] = (TEMPERATURE_ONLY,),
    daily: np.ndarray | None = None,
    baseline: np.ndarray | None = None,
) -> np.ndarray:
    """The mean change in each quantile or the ``MEAN``: (scenarios, levels, Δ, periods, places).

    For the level τ at the place s, that is the mean over a period's days t of

        q_τ(s, t, warmed weather) − q_τ(s, t, weather)

    ``daily``, (first levels, Δ, days, places), receives each day's change under the first
    scenario, and ``baseline``, (places,), the season's mean without warming.
    """
    to_mean = mean_weights(model.levels)
    to_levels = np.array(
        [to_mean if level == MEAN else np.equal(model.levels, level) for level in levels], "f4"
    )
    to_periods = target.period_weights()
    cases = (len(scenarios), len(levels), len(deltas))
    means = np.empty((*cases, len(to_periods), len(target.places)), "f4")
    for places in _batches(target):
        before, after = predict_warmed(model, target.rows(places), scenarios, deltas)
        after -= before
        change = to_levels @ after.swapaxes(2, 3)
        change = change.swapaxes(1, 2).reshape(*cases, len(target.day), -1)
        means[..., places] = to_periods @ change
        if daily is not None:
            daily[..., places] = change[0, : len(daily)]
        if baseline is not None:
            daily_means = (before @ to_mean).reshape(len(target.day), -1)
            baseline[places] = to_periods[-1] @ daily_means
    return means


def mean_weights(levels: Sequence[float]) -> np.ndarray:
    """Weights that turn quantiles into the mean. It is unknown from one level but the median.

    The quantile is taken as linear in the normal score, between the levels and beyond them.

    >>> mean_weights([0.1, 0.5, 0.9]).astype(float).round(3).tolist()
    [0.311, 0.377, 0.311]
    """
    if len(levels) == 1:
        return np.array([1 if levels[0] == 0.5 else np.nan], "f4")
    weights_at = make_interp_spline(ndtri(levels), np.eye(len(levels)), k=1)
    scores = ndtri((np.arange(2000) + 0.5) / 2000)
    return weights_at(scores).mean(axis=0).astype("f4")


def exceedance_days(
    model: Model,
    days: WeatherYears,
    thresholds: Sequence[float],
    deltas: Sequence[float],
    scenarios: Sequence[Scenario],
) -> tuple[np.ndarray, np.ndarray]:
    """Expected days a season above each threshold: the sum of each day's chance of exceeding it.

    They are given without warming, (thresholds, years of weather, places), and with it,
    (thresholds, scenarios, Δ, years of weather, places). A day without weather counts as the
    year's other days do, and a year with none is NaN.
    """
    in_year = days.source == np.array(days.years)[:, None]
    to_years = (in_year * days.weight).astype("f4")
    cases = 1 + len(scenarios) * len(deltas)
    share = np.empty((len(thresholds), cases, len(to_years), len(days.places)), "f4")
    for places in _batches(days):
        before, after = predict_warmed(model, days.rows(places), scenarios, deltas)
        quantiles = np.concatenate([[before], *after])
        chance = np.array([probability_above(quantiles, model.levels, at) for at in thresholds])
        chance = chance.reshape(len(thresholds), cases, len(days.weather), -1)
        known = to_years @ np.isfinite(chance[0, 0])
        share[..., places] = to_years @ np.nan_to_num(chance) / np.where(known > 0, known, np.nan)
    counts = share * len(days.season.dates(days.year))
    by_scenario = np.split(counts[:, 1:], len(scenarios), axis=1)
    return counts[:, 0], np.stack(by_scenario, axis=1)


@dataclass(frozen=True)
class TellingDays:
    """A few days at each place, drawn where a small change in the value most changes the count.

    ``weight``, (days, places), is how many days of a season each stands for, and ``quantiles``,
    (days, places, levels), what the whole fit predicts for them.
    """

    days: Days
    weight: np.ndarray
    quantiles: np.ndarray

    @classmethod
    def drawn(cls, model: Model, years: WeatherYears, threshold: float, count: int) -> TellingDays:
        """Draw ``count`` days at each place, systematically, with replacement.

        A day with the chance p of exceeding is drawn in proportion to its weight × √(p (1 − p)),
        and then weighs the inverse, so sums are unbiased. The root keeps days that only a large Δ
        brings near the threshold.
        """
        quantiles = np.empty((*years.weather.shape[:2], len(model.levels)), "f4")
        for places in _batches(years):
            predicted = model.predict(years.rows(places))
            quantiles[:, places] = predicted.reshape(len(quantiles), -1, len(model.levels))
        chance = probability_above(quantiles, model.levels, threshold).astype(float)
        weight = years.weight[:, None] * np.isfinite(chance)
        weight = weight * len(years.season.dates(years.year)) / weight.sum(axis=0).clip(min=1)
        telling = np.sqrt(np.nan_to_num(chance * (1 - chance))) + 1e-6
        running = np.cumsum(weight * telling, axis=0)

        offset = np.random.default_rng(0).random(len(years.places))
        marks = (np.arange(count)[:, None] + offset) / count * running[-1]
        day = np.array([(running < mark).sum(axis=0) for mark in marks])
        at = day, np.arange(len(years.places))
        days = Days(years.places, years.season, years.year, years.day[at], years.weather[at])
        return cls(days, (running[-1] / count / telling[at]).astype("f4"), quantiles[at])

    def extra(
        self, model: Model, threshold: float, scenarios: Sequence[Scenario], deltas: Sequence[float]
    ) -> np.ndarray:
        """The extra days a season if ``model`` moves those quantiles: (scenarios, Δ, places)."""
        extra = np.empty((len(scenarios), len(deltas), len(self.days.places)), "f4")
        for places in _batches(self.days):
            before, after = predict_warmed(model, self.days.rows(places), scenarios, deltas)
            start = self.quantiles[:, places].reshape(before.shape)
            added = probability_above(after + (start - before), model.levels, threshold)
            added -= probability_above(start, model.levels, threshold)
            added = added.reshape(*added.shape[:2], len(self.weight), -1)
            extra[..., places] = (added * self.weight[:, places]).sum(axis=2)
        return extra


def probability_above(
    quantiles: np.ndarray, levels: Sequence[float], threshold: float
) -> np.ndarray:
    """The chance of a value above ``threshold``, from ascending quantiles on the last axis.

    The log-odds are linear between two levels, and continue so past the outermost: an
    exponential tail.

    >>> float(probability_above(np.array([40.0, 50, 60]), (0.1, 0.5, 0.9), 70).round(4))
    0.0122
    """
    odds = logit(np.array(levels)).astype(quantiles.dtype)
    below = np.zeros(quantiles.shape[:-1], np.intp)
    for level in range(1, len(levels) - 1):
        below += quantiles[..., level] <= threshold
    flat = np.arange(below.size).reshape(below.shape) * len(levels) + below
    low = quantiles.take(flat)
    high = quantiles.take(flat + 1)
    share = (threshold - low) / np.maximum(high - low, 1e-12)
    return expit(-odds[below] - share * np.diff(odds)[below])


def threshold_for(least: float, values: np.ndarray) -> float:
    """The point on the fitted quantiles' scale from which a day exceeds the standard.

    ``least`` is what the pollutant's rule says: 71 ppb for ozone. Quantiles are continuous, so a
    71 that was reported in whole numbers stands for everything from 70.5. A mean of co-located
    monitors is on that scale too. Values with decimals of their own must reach 71 itself.

    >>> threshold_for(71, np.array([41.0, 52.5, 73.0])), threshold_for(71, np.array([41.3, 70.6]))
    (70.5, 71.0)
    """
    twelfths = 12 * values.astype(float)  # whole for a mean of up to four whole numbers
    whole_share = np.isclose(twelfths, twelfths.round(), rtol=0, atol=1e-3).mean()
    return float(least + whole_share.round(2) * (np.ceil(least) - 0.5 - least))


def _batches(days: Days) -> Iterator[slice]:
    """Runs of places, each with about ``ROWS_AT_ONCE`` place-days."""
    step = max(1, ROWS_AT_ONCE // len(days.weather))
    return (slice(start, start + step) for start in range(0, len(days.places), step))
