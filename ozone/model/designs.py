"""How rows become a network's inputs and target, under each recipe."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ozone.model.rows import Rows
from ozone.model.sensitivity_trend import SensitivityTrend
from ozone.model.site_regressions import SiteRegressions, without_outliers

DAY, YEAR, EFFECT, USUAL = 2, 3, -2, -1  # columns of the inputs
UNIT_KM, UNIT_DAYS, UNIT_DEVIATIONS = 800.0, 88.0, 2.0
JITTER_DAYS = 6.0
SCALING_ROWS = 200_000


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

    def apply(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The network's inputs, and what to add to its output once that is times ``scale``."""
        inputs = _scaled(plain_columns(rows), self.centre, self.unit)
        return inputs, np.full(len(rows), self.mean, "f4")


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
        columns = _local_columns(regressions, some)
        residual = without_outliers((some.value - columns[:, USUAL])[kept])
        trend = SensitivityTrend.fit(some.year[kept], columns[kept, EFFECT], residual)
        scale = float(_deviation(residual))
        weather = UNIT_DEVIATIONS * _deviation(some.anomaly())
        unit = [UNIT_KM, UNIT_KM, UNIT_DAYS, *weather, *weather, *[UNIT_DEVIATIONS * scale] * 2]
        return cls(regressions, trend, columns.mean(axis=0, dtype=float), np.array(unit), scale)

    @property
    def jitter(self) -> tuple[float, ...]:
        """The noise added to each input in training."""
        return tuple(((np.arange(len(self.unit)) == DAY) * JITTER_DAYS / self.unit).tolist())

    def apply(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        columns = _local_columns(self.regressions, rows)
        offset = columns[:, USUAL] + self.trend.gain(rows.year) * columns[:, EFFECT]
        return _scaled(columns, self.centre, self.unit), offset


Design = StandardDesign | LocalDesign


def plain_columns(rows: Rows) -> np.ndarray:
    """Latitude, longitude, day, year and the weather, as they are."""
    degrees = np.column_stack([rows.places.lat, rows.places.lon]).astype("f4")
    return np.column_stack([degrees.take(rows.place, axis=0), rows.day, rows.year, rows.weather])


def _local_columns(regressions: SiteRegressions, rows: Rows) -> np.ndarray:
    km, normal = (
        a.take(rows.place, axis=0) for a in (rows.places.km.astype("f4"), rows.places.normal[:, 0])
    )
    anomaly, usual = rows.anomaly(), regressions.usual(rows)
    effect = regressions.linear_effect(rows, anomaly)
    return np.column_stack([km, rows.day, anomaly, normal, effect, usual])


def _deviation(values: np.ndarray) -> np.ndarray:
    deviation = values.std(axis=0, dtype=float)
    return np.where(deviation > 1e-9, deviation, 1.0)


def _scaled(columns: np.ndarray, centre: np.ndarray, unit: np.ndarray) -> np.ndarray:
    columns -= centre.astype("f4")
    columns /= unit.astype("f4")
    return columns
