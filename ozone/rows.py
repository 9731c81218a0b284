"""Place-days as plain arrays: what travels to a worker, and what every model fits and predicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.polynomial import legendre
from scipy.spatial import KDTree

from data_pipeline import Season
from data_pipeline.covariates import TEMPERATURES
from maps import project

NEAR_KM = 100.0
"""How far a monitor speaks for the places around it."""
REACH_KM = 60.0
"""How far the normal weather of a run's places speaks for a point that is not one of them."""
NEIGHBOURS = 4


@dataclass(frozen=True)
class Places:
    """Monitors or cells. ``site`` is empty where there is no monitor.

    ``km`` is (places, 2) in an equal-area projection. ``normal`` is (places, terms, covariates):
    each covariate's usual course through the season, as coefficients of :func:`seasonal_basis`.
    """

    site: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    km: np.ndarray
    normal: np.ndarray
    covariates: tuple[str, ...] = TEMPERATURES

    def __len__(self) -> int:
        return len(self.site)

    def __getitem__(self, index: np.ndarray | slice) -> Places:
        chosen: dict[str, Any] = {name: values[index] for name, values in self.arrays.items()}
        return replace(self, **chosen)

    def __add__(self, other: Places) -> Places:
        joined: dict[str, Any] = {
            name: np.concatenate([values, other.arrays[name]])
            for name, values in self.arrays.items()
        }
        return replace(self, **joined)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in ("site", "lat", "lon", "km", "normal")}

    def positions(self, names: Sequence[str]) -> list[int]:
        """Where these covariates lie on the last axis of ``normal``, and of any weather here."""
        return [self.covariates.index(name) for name in names]

    def select(self, names: Sequence[str]) -> Places:
        """The same places, with the normals of these covariates alone."""
        normal = self.normal.take(self.positions(names), axis=-1)
        return replace(self, normal=normal, covariates=tuple(names))


@dataclass(frozen=True)
class Rows:
    """One row for each place-day. ``place`` indexes ``places``; ``day`` counts from the first day
    of the season of ``year``; ``weather`` is (rows, covariates), and is read by :meth:`column`.
    """

    places: Places
    season: Season
    place: np.ndarray
    year: np.ndarray
    day: np.ndarray
    weather: np.ndarray
    value: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame, sites: Places, season: Season) -> Rows:
        """From a table of site, date, value and the covariates of ``sites``."""
        return cls(
            sites,
            season,
            place=pd.Index(sites.site).get_indexer(table["site"]).astype("i4"),
            year=season.year_of(table["date"]).astype("i2"),
            day=season.day_of(table["date"]).astype("i2"),
            weather=np.ascontiguousarray(table[list(sites.covariates)].to_numpy("f4")),
            value=table["value"].to_numpy("f4"),
        )

    def __len__(self) -> int:
        return len(self.place)

    def __getitem__(self, index: np.ndarray | slice) -> Rows:
        names = ("place", "year", "day", "weather", "value")
        return replace(self, **{name: getattr(self, name)[index] for name in names})

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.places.covariates

    @property
    def temperatures(self) -> tuple[str, ...]:
        """The daily high, and the daily low where the study has one."""
        return tuple(name for name in TEMPERATURES if name in self.covariates)

    def column(self, name: str) -> np.ndarray:
        return self.weather[:, self.covariates.index(name)]

    def with_columns(self, columns: Mapping[str, np.ndarray]) -> Rows:
        """The same rows with other values of some covariates."""
        weather = self.weather.copy()
        for name, values in columns.items():
            weather[:, self.covariates.index(name)] = values
        return replace(self, weather=weather)

    def select(self, names: Sequence[str]) -> Rows:
        """The same rows with these covariates alone, in this order."""
        if tuple(names) == self.covariates:
            return self
        weather = self.weather.take(self.places.positions(names), axis=-1)
        return replace(self, places=self.places.select(names), weather=weather)

    def complete(self, names: Sequence[str]) -> Rows:
        """Like :meth:`select`, without the rows in which a value or a normal is missing."""
        rows = self.select(names)
        known = np.isfinite(rows.places.normal).all(axis=(1, 2))[rows.place]
        known &= np.isfinite(rows.weather).all(axis=1)
        return rows if known.all() else rows[known]

    def normal(self) -> np.ndarray:
        """Each row's usual weather. It belongs to the place and the day, so a shift leaves it."""
        return self.through_season(self.places.normal, seasonal_basis(self.season))

    def through_season(self, coefficients: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """Coefficients (places, terms, columns) of a basis (days, terms), at each row."""
        course = np.einsum("dt,ptc->pdc", basis, coefficients, optimize=True)
        return course.reshape(-1, course.shape[2]).take(self.place * len(basis) + self.day, axis=0)

    def anomaly(self) -> np.ndarray:
        """The weather minus its normal."""
        return self.weather - self.normal()

    def dates(self) -> np.ndarray:
        """Each row's date, as datetime64[D]."""
        years = np.arange(self.year.min(), self.year.max() + 1)
        return first_days(self.season, years)[self.year - years[0]] + self.day

    def weekday(self) -> np.ndarray:
        """Each row's day of the week, from 0 for Monday."""
        return weekdays(self.dates())

    def month(self) -> np.ndarray:
        """Each row's position in ``season.months``."""
        months = self.dates().astype("datetime64[M]").astype(int)
        return (months + 1 - self.season.first) % 12


class Model(Protocol):
    """What networks and baselines have in common once fitted."""

    @property
    def levels(self) -> tuple[float, ...]: ...

    def predict(self, rows: Rows) -> np.ndarray:
        """Quantiles of the pollutant, (rows, levels)."""
        ...


class Method(Protocol):
    """What networks and baselines have in common before fitting."""

    def fit(self, rows: Rows) -> Model:
        """Fit the quantiles of ``rows.value``."""
        ...


def first_days(season: Season, years: np.ndarray) -> np.ndarray:
    """The date on which each year's season begins."""
    months = (years - 1970) * 12 + season.first - 1
    return months.astype("datetime64[M]").astype("datetime64[D]")


def weekdays(dates: np.ndarray) -> np.ndarray:
    """The day of the week, from 0 for Monday."""
    return (dates.astype(int) + 3) % 7  # 1970 began on a Thursday


@cache
def seasonal_basis(season: Season, extra: int = 0) -> np.ndarray:
    """Legendre polynomials of the day, (days, terms): a constant, and one for every two months.

    >>> seasonal_basis(Season(5, 9))[[0, 76, 152], 1].tolist()
    [-1.0, 0.0, 1.0]
    """
    # With and without 29 February
    days = max(len(season.dates(year)) for year in (2003, 2004))
    degree = max(1, len(season.months) // 2) + extra
    basis = legendre.legvander(np.linspace(-1, 1, days), degree).astype("f4")
    basis.flags.writeable = False
    return basis


def kilometres(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Equal-area coordinates, (places, 2)."""
    return np.column_stack(project(lat, lon)) / 1000


@dataclass(frozen=True)
class Normals:
    """The usual weather at a run's monitors and cells."""

    places: Places

    @classmethod
    def of(cls, places: Places) -> Normals:
        """Those of the places that have a normal of every covariate."""
        return cls(places[np.isfinite(places.normal).all(axis=(1, 2))])

    def select(self, names: Sequence[str]) -> Normals:
        """The places that have a normal of each of these covariates."""
        return Normals.of(self.places.select(names))

    def locate(self, lat: np.ndarray, lon: np.ndarray) -> Places:
        """Unmonitored places, with normals by inverse distance. They are NaN out of reach."""
        km = kilometres(lat, lon)
        ranks = range(1, min(NEIGHBOURS, len(self.places)) + 1)
        distance, nearest = KDTree(self.places.km).query(km, k=list(ranks))
        weights = 1 / (distance**2 + 1e-6)
        weights /= weights.sum(axis=1, keepdims=True)
        normal = np.einsum("pn,pntc->ptc", weights, self.places.normal[nearest])
        normal = normal.astype("f4")
        normal[distance[:, 0] > REACH_KM] = np.nan
        return Places(np.full(len(km), ""), lat, lon, km, normal, self.places.covariates)
