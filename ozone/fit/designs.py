"""How rows become a network's inputs and target, under each recipe."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ozone.fit.site_regressions import SensitivityTrend, SiteRegressions, without_outliers
from ozone.rows import Rows

DAY, YEAR, EFFECT, USUAL = 2, 3, -2, -1  # columns of the inputs
UNIT_KM, UNIT_DAYS, UNIT_DEVIATIONS = 800.0, 88.0, 2.0
JITTER_DAYS = 6.0
SCALING_ROWS = 200_000

Encoder = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From some rows' weather to the network's inputs, and to what is added to its scaled output."""


class Design(Protocol):
    @property
    def scale(self) -> float:
        """What the network's output is multiplied by."""
        ...

    @property
    def jitter(self) -> tuple[float, ...]: ...

    def encoder(self, rows: Rows) -> Encoder: ...


@dataclass(frozen=True)
class StandardDesign:
    """The paper's inputs, standardised: latitude, longitude, day, year and the weather."""

    centre: np.ndarray
    unit: np.ndarray
    mean: float
    scale: float

    @classmethod
    def fit(cls, rows: Rows, keep: np.ndarray) -> StandardDesign:
        columns, values = plain_columns(rows[keep]), rows.value[keep]
        centre = columns.mean(axis=0, dtype=float)
        mean = float(values.mean(dtype=float))
        return cls(centre, _deviation(columns), mean, float(_deviation(values)))

    @property
    def jitter(self) -> tuple[float, ...]:
        return ()

    def encoder(self, rows: Rows) -> Encoder:
        def encode(weather: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            inputs = _scaled(plain_columns(replace(rows, weather=weather)), self.centre, self.unit)
            return inputs, np.full(len(rows), self.mean, "f4")

        return encode


@dataclass(frozen=True)
class LocalDesign:
    """Place, a blurred day, the weather's anomalies and normals, and what the regressions give.

    The year is no input of its own: a network would use it to memorise that year's episodes.
    """

    regressions: SiteRegressions
    trend: SensitivityTrend
    centre: np.ndarray
    unit: np.ndarray
    scale: float

    @classmethod
    def fit(cls, rows: Rows, keep: np.ndarray) -> LocalDesign:
        """Scale the weather by all rows, so that refits see alike. No left-out value is read."""
        regressions, step = SiteRegressions.fit(rows[keep]), 1 + len(rows) // SCALING_ROWS
        some, kept = rows[::step], keep[::step]
        columns, slopes = _fixed_columns(regressions, some), regressions.daily_slopes(some)
        for column, values in _weather_columns(some.anomaly(), slopes).items():
            columns[:, column] = values
        residual = without_outliers((some.value - columns[:, USUAL])[kept])
        trend = SensitivityTrend.fit(some.year[kept], columns[kept, EFFECT], residual)
        # A refit without the last year must still answer for the same year as the whole fit.
        trend = replace(trend, years=(int(rows.year.min()), int(rows.year.max()) + 1))
        scale = float(_deviation(residual))
        weather = UNIT_DEVIATIONS * _deviation(some.anomaly())
        unit = [UNIT_KM, UNIT_KM, UNIT_DAYS, *weather, *weather, *[UNIT_DEVIATIONS * scale] * 2]
        return cls(regressions, trend, columns.mean(axis=0, dtype=float), np.array(unit), scale)

    @property
    def jitter(self) -> tuple[float, ...]:
        """The noise added to each input in training."""
        return tuple(((np.arange(len(self.unit)) == DAY) * JITTER_DAYS / self.unit).tolist())

    def encoder(self, rows: Rows) -> Encoder:
        """All that does not depend on the day's weather is computed once, for any number of Δ."""
        normal, slopes = rows.normal(), self.regressions.daily_slopes(rows)
        fixed, gain = _fixed_columns(self.regressions, rows), self.trend.gain(rows.year)
        usual, fixed = fixed[:, USUAL].copy(), _scaled(fixed, self.centre, self.unit)
        centre, unit = self.centre.astype("f4"), self.unit.astype("f4")

        def encode(weather: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            inputs, moving = fixed.copy(), _weather_columns(weather - normal, slopes)
            for column, values in moving.items():
                inputs[:, column] = (values - centre[column]) / unit[column]
            return inputs, usual + gain * moving[EFFECT]

        return encode


def plain_columns(rows: Rows) -> np.ndarray:
    """Latitude, longitude, day, year and the weather, as they are."""
    degrees = np.column_stack([rows.places.lat, rows.places.lon]).astype("f4")
    return np.column_stack([degrees.take(rows.place, axis=0), rows.day, rows.year, rows.weather])


def _fixed_columns(regressions: SiteRegressions, rows: Rows) -> np.ndarray:
    """Place, day, anomalies, normals, effect and usual value. The weather's columns are zero."""
    places, count = rows.places, len(rows.covariates)
    blank = np.zeros((len(places), 1), "f4")
    by_place = [places.km, *[blank] * (1 + count), places.normal[:, 0], blank, blank]
    columns = np.column_stack(by_place).astype("f4").take(rows.place, axis=0)
    columns[:, DAY], columns[:, USUAL] = rows.day, regressions.usual(rows)
    return columns


def _weather_columns(anomaly: np.ndarray, slopes: np.ndarray) -> dict[int, np.ndarray]:
    """By position: each anomaly, and the effect that the place's slopes make of them."""
    effect = (slopes * anomaly) @ np.ones(anomaly.shape[1], "f4")
    return {**dict(enumerate(anomaly.T, DAY + 1)), EFFECT: effect}


def _deviation(values: np.ndarray) -> np.ndarray:
    deviation = values.std(axis=0, dtype=float)
    return np.where(deviation > 1e-9, deviation, 1.0)


def _scaled(columns: np.ndarray, centre: np.ndarray, unit: np.ndarray) -> np.ndarray:
    columns -= centre.astype("f4")
    columns /= unit.astype("f4")
    return columns
