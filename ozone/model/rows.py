"""Place-days as plain arrays: what travels to a worker, and what every model fits and predicts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.polynomial import legendre

from data_pipeline import Season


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

    def __len__(self) -> int:
        return len(self.site)

    def __getitem__(self, index: np.ndarray | slice) -> Places:
        return Places(**{name: values[index] for name, values in vars(self).items()})

    def __add__(self, other: Places) -> Places:
        return Places(**{n: np.concatenate([v, vars(other)[n]]) for n, v in vars(self).items()})


@dataclass(frozen=True)
class Rows:
    """One row for each place-day. ``place`` indexes ``places``; ``day`` counts from the first day
    of the season of ``year``; ``weather`` is (rows, covariates) with tmmx and tmmn first, in °C.
    """

    places: Places
    season: Season
    place: np.ndarray
    year: np.ndarray
    day: np.ndarray
    weather: np.ndarray
    value: np.ndarray

    def __len__(self) -> int:
        return len(self.place)

    def __getitem__(self, index: np.ndarray | slice) -> Rows:
        names = ("place", "year", "day", "weather", "value")
        return replace(self, **{name: getattr(self, name)[index] for name in names})

    def shifted(self, shift: np.ndarray) -> Rows:
        """The same rows with ``shift``, (2,) or (rows, 2), added to tmmx and tmmn alone."""
        weather = self.weather.copy()
        weather[:, :2] += shift
        return replace(self, weather=weather)

    def normal(self) -> np.ndarray:
        """Each row's usual weather. It belongs to the place and the day, so a shift leaves it."""
        return self.through_season(self.places.normal, seasonal_basis(self.season))

    def through_season(self, coefficients: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """Coefficients (places, terms, columns) of a basis (days, terms), at each row."""
        course = np.einsum("dt,ptc->pdc", basis, coefficients, optimize=True)
        return course.reshape(-1, course.shape[2]).take(self.place * len(basis) + self.day, axis=0)

    def anomaly(self) -> np.ndarray:
        """The weather less its normal."""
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
        return (self.dates().astype("datetime64[M]").astype(int) + 1 - self.season.first) % 12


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
    return ((years - 1970) * 12 + season.first - 1).astype("datetime64[M]").astype("datetime64[D]")


def weekdays(dates: np.ndarray) -> np.ndarray:
    """The day of the week, from 0 for Monday."""
    return (dates.astype(int) + 3) % 7  # 1970 began on a Thursday


def seasonal_basis(season: Season, extra: int = 0) -> np.ndarray:
    """Legendre polynomials of the day, (days, terms): a constant, and one for every two months.

    >>> seasonal_basis(Season(5, 9))[[0, 76, 152], 1].tolist()
    [-1.0, 0.0, 1.0]
    """
    days = max(len(season.dates(year)) for year in (2003, 2004))  # with and without 29 February
    degree = max(1, len(season.months) // 2) + extra
    return legendre.legvander(np.linspace(-1, 1, days), degree).astype("f4")
