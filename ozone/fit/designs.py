"""How rows become a network's inputs and target, under each recipe.

quantile = offset + scale × network(inputs)
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ozone.fit.site_regressions import SensitivityTrend, SiteRegressions, span_of, without_outliers
from ozone.rows import Rows

# Columns of the inputs. Only the paper's have YEAR, and only the local ones EFFECT and USUAL.
DAY = 2
YEAR = 3
EFFECT = -2
USUAL = -1

# What one unit of each local input stands for
UNIT_KM = 800.0
UNIT_DAYS = 88.0
UNIT_DEVIATIONS = 2.0

JITTER_DAYS = 6.0
SCALING_ROWS = 200_000  # about so many rows set the scales

Encoder = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From some rows' weather to the network's inputs, and the offset of its output."""


class Design(Protocol):
    @property
    def scale(self) -> float:
        """What the network's output is multiplied by."""

    @property
    def jitter(self) -> tuple[float, ...]:
        """The standard deviation of the noise that training adds to each input."""

    def encoder(self, rows: Rows) -> Encoder:
        """What encodes these rows in any weather, so that the rest is shared by every Δ."""


@dataclass(frozen=True)
class StandardDesign:
    """The paper's inputs, standardised: latitude, longitude, day, year and the weather."""

    centre: np.ndarray
    unit: np.ndarray
    mean: float
    scale: float

    jitter = ()

    @classmethod
    def fit(cls, rows: Rows, keep: np.ndarray) -> StandardDesign:
        """Standardise by the rows that ``keep`` marks."""
        columns = paper_columns(rows[keep])
        values = rows.value[keep]
        return cls(
            centre=columns.mean(axis=0, dtype=float),
            unit=_deviation(columns),
            mean=float(values.mean(dtype=float)),
            scale=float(_deviation(values)),
        )

    def encoder(self, rows: Rows) -> Encoder:
        def encode(weather: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            inputs = paper_columns(replace(rows, weather=weather))
            inputs -= self.centre.astype("f4")
            inputs /= self.unit.astype("f4")
            return inputs, np.full(len(rows), self.mean, "f4")

        return encode


@dataclass(frozen=True)
class LocalDesign:
    """Place, a jittered day, the weather's anomalies and normals, the effect and the usual value.

    The last two come from the regressions, and the offset is usual + gain(year) × effect. The year
    is no input of its own: a network would use it to memorise that year's episodes.
    """

    regressions: SiteRegressions
    trend: SensitivityTrend
    centre: np.ndarray
    unit: np.ndarray
    scale: float

    @classmethod
    def fit(cls, rows: Rows, keep: np.ndarray) -> LocalDesign:
        """Fit to the rows that ``keep`` marks. No other value is read.

        The weather is scaled by all rows, so that every refit sees it alike.
        """
        regressions = SiteRegressions.fit(rows[keep])
        step = 1 + len(rows) // SCALING_ROWS
        sample = rows[::step]
        kept = keep[::step]
        anomaly = sample.anomaly()
        columns = _fixed_columns(regressions, sample)
        for column, values in _weather_columns(anomaly, regressions.daily_slopes(sample)).items():
            columns[:, column] = values

        residual = without_outliers((sample.value - columns[:, USUAL])[kept])
        trend = SensitivityTrend.fit(sample.year[kept], columns[kept, EFFECT], residual)
        # A refit without the last year must still answer for the same year as the whole fit.
        trend = replace(trend, years=span_of(rows.year))

        scale = float(_deviation(residual))
        weather = UNIT_DEVIATIONS * _deviation(anomaly)
        unit = [UNIT_KM, UNIT_KM, UNIT_DAYS, *weather, *weather, *[UNIT_DEVIATIONS * scale] * 2]
        return cls(regressions, trend, columns.mean(axis=0, dtype=float), np.array(unit), scale)

    @property
    def jitter(self) -> tuple[float, ...]:
        noise = [0.0] * len(self.unit)
        noise[DAY] = JITTER_DAYS / float(self.unit[DAY])
        return tuple(noise)

    def encoder(self, rows: Rows) -> Encoder:
        normal = rows.normal()
        slopes = self.regressions.daily_slopes(rows)
        gain = self.trend.gain(rows.year)
        centre = self.centre.astype("f4")
        unit = self.unit.astype("f4")
        fixed = _fixed_columns(self.regressions, rows)
        usual = fixed[:, USUAL].copy()
        fixed -= centre
        fixed /= unit

        def encode(weather: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            inputs = fixed.copy()
            moving = _weather_columns(weather - normal, slopes)
            for column, values in moving.items():
                inputs[:, column] = (values - centre[column]) / unit[column]
            return inputs, usual + gain * moving[EFFECT]

        return encode


def paper_columns(rows: Rows) -> np.ndarray:
    """Latitude, longitude, day, year and the weather, unscaled."""
    degrees = np.column_stack([rows.places.lat, rows.places.lon]).astype("f4")
    return np.column_stack([degrees.take(rows.place, axis=0), rows.day, rows.year, rows.weather])


def _fixed_columns(regressions: SiteRegressions, rows: Rows) -> np.ndarray:
    """The local inputs, unscaled, with zeros in the columns that depend on the day's weather."""
    places = rows.places
    day_and_anomalies = np.zeros((len(places), 1 + len(rows.covariates)))
    effect_and_usual = np.zeros((len(places), 2))
    by_place = np.hstack([places.km, day_and_anomalies, places.normal[:, 0], effect_and_usual])
    columns = by_place.astype("f4").take(rows.place, axis=0)
    columns[:, DAY] = rows.day
    columns[:, USUAL] = regressions.usual(rows)
    return columns


def _weather_columns(anomaly: np.ndarray, slopes: np.ndarray) -> dict[int, np.ndarray]:
    """By position among the inputs: each anomaly, and the effect Σ slope × anomaly."""
    columns = dict(enumerate(anomaly.T, DAY + 1))
    columns[EFFECT] = (slopes * anomaly) @ np.ones(anomaly.shape[1], "f4")
    return columns


def _deviation(values: np.ndarray) -> np.ndarray:
    """The standard deviation, or 1 for a constant."""
    deviation = values.std(axis=0, dtype=float)
    return np.where(deviation > 1e-9, deviation, 1.0)
