"""Predict a season with and without warming, and average the difference by period."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from data_pipeline import Season
from ozone.model.rows import Model, Places, Rows
from ozone.response.exceedance import probability_above

OVERALL = "Overall"
ROWS_AT_ONCE = 2**17
BOTH, DAYTIME = np.array([1, 1], "f4"), np.array([1, 0], "f4")


@dataclass(frozen=True)
class Target:
    """One season at fixed places.

    ``weather`` is (days, places, covariates) for the days ``day`` of the season. ``pattern`` is
    (months, places, 2): what a Δ of 1 adds to tmmx and tmmn.
    """

    places: Places
    season: Season
    year: int
    day: np.ndarray
    weather: np.ndarray
    pattern: np.ndarray

    @property
    def periods(self) -> list[str]:
        return [*self.season.month_names, OVERALL]

    @property
    def month(self) -> np.ndarray:
        """Each day's position in ``season.months``."""
        months = self.season.dates(self.year).month.to_numpy()[self.day]
        return (months - self.season.first) % 12

    def every(self, step: int) -> Target:
        """A cheaper season, of every so many days."""
        return replace(
            self, day=self.day[step // 2 :: step], weather=self.weather[step // 2 :: step]
        )

    def period_weights(self) -> np.ndarray:
        """Weights, (periods, days), that average daily values over each month and overall."""
        member = self.month == np.arange(len(self.season.months))[:, None]
        member = np.vstack([member, np.ones(len(self.day), bool)])
        return (member / member.sum(axis=1, keepdims=True)).astype("f4")

    def rows(self, places: slice, shifts: np.ndarray) -> Rows:
        """Rows in the order (shift, day, place). Each shift, (2,), multiplies the pattern."""
        weather = np.repeat(self.weather[None, :, places], len(shifts), axis=0)
        weather[..., :2] += shifts[:, None, None] * self.pattern[:, places][self.month]
        count, shape = weather[..., 0].size, weather.shape[:3]
        return Rows(
            self.places[places],
            self.season,
            place=np.broadcast_to(np.arange(shape[2]), shape).ravel(),
            year=np.full(count, self.year, "i2"),
            day=np.broadcast_to(self.day.astype("i2")[:, None], shape).ravel(),
            weather=weather.reshape(count, -1),
            value=np.full(count, np.nan, "f4"),
        )


@dataclass(frozen=True)
class Response:
    """One model's answer. Fields that were not asked for are NaN.

    ``change`` and ``daytime`` are (levels, Δ, periods, places). ``days`` is the expected number
    above the threshold in a season, (places,), and ``days_change`` its change, (Δ, places).
    """

    change: np.ndarray
    daytime: np.ndarray
    days: np.ndarray
    days_change: np.ndarray


def respond(
    model: Model,
    target: Target,
    levels: Sequence[float],
    deltas: Sequence[float],
    *,
    threshold: float | None = None,
    daytime: bool = False,
    daily: np.ndarray | None = None,
) -> Response:
    """The response to each Δ. ``daily``, (levels, Δ, days, places), receives each day's change."""
    count, size = len(deltas), len(target.places)
    parts = [BOTH, DAYTIME] if daytime else [BOTH]
    shifts = np.array([0 * BOTH, *(np.float32(delta) * part for part in parts for delta in deltas)])
    columns, weights = [model.levels.index(level) for level in levels], target.period_weights()
    means = np.full((len(levels), 2 * count, len(weights), size), np.nan, "f4")
    days = np.full((1 + count, size), np.nan, "f4")
    step = max(1, ROWS_AT_ONCE // (len(shifts) * len(target.day)))
    for places in (slice(start, start + step) for start in range(0, size, step)):
        predicted = model.predict(target.rows(places, shifts))
        predicted = predicted.reshape(len(shifts), len(target.day), -1, len(model.levels))
        chosen = np.moveaxis(predicted, -1, 0)[columns]
        change = chosen[:, 1:] - chosen[:, :1]
        means[:, : len(shifts) - 1, :, places] = weights @ change
        if daily is not None:
            daily[..., places] = change[:, :count]
        if threshold is not None:
            chance = probability_above(predicted[: 1 + count], model.levels, threshold)
            days[:, places] = chance.mean(axis=1)
    days *= len(target.season.dates(target.year))
    return Response(means[:, :count], means[:, count:], days[0], days[1:] - days[0])
