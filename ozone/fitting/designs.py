"""How rows become a network's inputs and target, under each recipe."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ozone.fitting.background import Background, without_outliers, weather_terms
from ozone.fitting.rows import Rows

DAY, YEAR = 2, 3  # both designs begin with two columns of place, then these
G = dict(
    km=500.0, day=88.0, year=8.7, an=0.5, no=0.5, lin=0.5, own=1, jd=6.0, jy=1.0, sl=0.0, jx=0.0
)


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

    def inputs(self, rows: Rows) -> np.ndarray:
        return _scaled(plain_columns(rows), self.centre, self.unit)

    def offset(self, rows: Rows) -> np.ndarray:
        return np.full(len(rows), self.mean, "f4")


@dataclass(frozen=True)
class LocalDesign:
    """Place, a blurred date, and the weather as an anomaly; the target is less its background.

    The year input stays within ``years``, which end one year past the record.
    """

    background: Background
    years: tuple[int, int]
    centre: np.ndarray
    unit: np.ndarray
    scale: float

    @classmethod
    def fit(cls, rows: Rows, keep: np.ndarray) -> LocalDesign:
        """Scale the inputs by all the rows, so that refits see alike; no left-out value is read."""
        first, last = int(rows.year.min()), int(rows.year.max())
        kept = rows[keep]
        background = Background.fit(kept)
        some = kept[:: 1 + len(kept) // 200_000]
        scale = float(_deviation(without_outliers(some.value - background.predict(some))))
        years = (first, last + 1 if last > first else last)
        unscaled = cls(background, years, np.zeros(1), np.ones(1), scale)
        sample = rows[:: 1 + len(rows) // 200_000]
        centre = unscaled.inputs(sample).mean(axis=0, dtype=float)
        spread = _deviation(sample.anomaly())
        unit = [
            G["km"],
            G["km"],
            G["day"],
            G["year"],
            *spread / G["an"],
            *spread / G["no"],
            scale / G["lin"],
            scale / (G["sl"] + 1e-9),
        ]
        centre[-2] = 0
        return replace(unscaled, centre=centre, unit=np.array(unit))

    @property
    def jitter(self) -> tuple[float, ...]:
        """The noise added to each input in training."""
        noise = np.zeros(len(self.unit))
        noise[DAY], noise[YEAR] = G["jd"], G["jy"] * (self.years[0] < self.years[1])
        noise[:2] = G["jx"]
        return tuple((noise / self.unit).tolist())

    def inputs(self, rows: Rows) -> np.ndarray:
        places, anomaly = rows.places, rows.anomaly()
        slopes = self.background.slopes
        slopes = (slopes.at(places) if G["own"] else slopes.kriged(places.km)).take(
            rows.place, axis=0
        )
        columns = np.column_stack(
            [
                places.km.astype("f4").take(rows.place, axis=0),
                rows.day,
                rows.year.clip(*self.years),
                anomaly,
                places.normal[:, 0].take(rows.place, axis=0),
                np.einsum("rc,rc->r", slopes, weather_terms(rows, anomaly)),
                self.background.predict(rows),
            ]
        )
        return _scaled(columns, self.centre, self.unit)

    def offset(self, rows: Rows) -> np.ndarray:
        return self.background.predict(rows)


Design = StandardDesign | LocalDesign


def plain_columns(rows: Rows) -> np.ndarray:
    """Latitude, longitude, day, year and the weather, as they are."""
    degrees = np.column_stack([rows.places.lat, rows.places.lon]).astype("f4")
    return np.column_stack([degrees.take(rows.place, axis=0), rows.day, rows.year, rows.weather])


def _deviation(values: np.ndarray) -> np.ndarray:
    deviation = values.std(axis=0, dtype=float)
    return np.where(deviation > 1e-9, deviation, 1.0)


def _scaled(columns: np.ndarray, centre: np.ndarray, unit: np.ndarray) -> np.ndarray:
    columns -= centre.astype("f4")
    columns /= unit.astype("f4")
    return columns
