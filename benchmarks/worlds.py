"""Planted worlds: real sites and weather, with ozone replaced by a law drawn at random."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import signal, stats
from scipy.spatial.distance import cdist

NOISE_PPB = 8.0
KM_PER_DEGREE = np.array([111.2, 87.6])  # latitude, and longitude at 38° N
ERA = (2009.0, 4.0)  # centre and half-length of the record, in years
FEATURES = ("humidity", "step", "city", "rough")
CITY_KM, CITY_SLOPE = 25.0, 1.0
ROUGH_KM, ROUGH_SLOPE = 45.0, 0.24  # as the real monitors scatter about the map
TEMPERATURES = ("tmmx", "tmmn")

Columns = Mapping[str, np.ndarray]


def kilometres(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    return np.column_stack([lat, lon]) * KM_PER_DEGREE


class Field:
    """A smooth random function of place, with mean 0, variance 1 and a Gaussian covariance."""

    def __init__(self, rng: np.random.Generator, length_km: float, waves: int = 64) -> None:
        self.frequencies = rng.normal(size=(2, waves)) / length_km
        self.phases = rng.uniform(0, 2 * np.pi, waves)

    def __call__(self, km: np.ndarray) -> np.ndarray:
        return np.sqrt(2 / len(self.phases)) * np.cos(km @ self.frequencies + self.phases).sum(1)


@dataclass
class History:
    """Weather at fixed places: by name, arrays of (years, days, places)."""

    km: np.ndarray
    years: np.ndarray
    values: Columns

    def anomaly(self, name: str, weather: Columns | None = None) -> np.ndarray:
        """Its own or other weather's departures from each place's quadratic seasonal normal."""
        basis = np.vander(np.linspace(-1, 1, self.values[name].shape[1]), 3)
        normal = basis @ np.linalg.pinv(basis) @ self.values[name].mean(0)
        return (weather or self.values)[name] - normal.astype("f4")


class World:
    """One law at the monitors ``sites``. With ``null``, weather has no effect on the same noise.

    With ``humidity`` among the ``features``, humid and windy days have less ozone. With ``step``,
    emissions fall in one year, and both the level and the response with them. With ``city``, the
    response is steeper within some 25 km of the densest group of monitors. With ``rough``, it also
    varies by 0.24 ppb a degree over about 45 km, everywhere.
    """

    def __init__(
        self, seed: int, sites: History, features: Collection[str] = (), *, null: bool = False
    ) -> None:
        rng = np.random.default_rng([20140501, seed])
        self.seed, self.sites, self.effect = seed, sites, 0.0 if null else 1.0
        self.base, self.trend, self.season = (Field(rng, km) for km in (400, 900, 900))
        self.day = Field(rng, rng.uniform(350, 1000))
        self.night = Field(rng, rng.uniform(700, 1500))
        self.day_mean, self.day_sd = rng.uniform(0.6, 1.6), rng.uniform(0.4, 0.8)
        self.night_mean, self.night_sd = rng.uniform(-0.8, 0.0), rng.uniform(0.0, 0.3)
        self.decline = rng.choice([0.0, rng.uniform(0.01, 0.03)])
        self.curvature = rng.uniform(-0.01, 0.03)
        self.spread = rng.uniform(0.0, 0.025)
        self.relative = bool(rng.integers(2))  # curvature and spread follow the anomaly, or tmmx
        self.follows = rng.uniform(0.2, 0.6) if seed % 3 == 0 else 0.0
        self.shared, self.memory = rng.uniform(0.3, 0.6), rng.uniform(0.4, 0.7)
        self.episode_km = rng.uniform(250, 600)
        self.vapour, self.humid = (Field(rng, rng.uniform(700, 1500)), "humidity" in features)
        self.vapour_mean, self.wind = (
            rng.uniform(-1.6, -0.6),
            rng.uniform(-1.5, -0.3),
        )  # g/kg, m/s
        self.step_year, self.step = rng.integers(2008, 2012), float("step" in features)
        self.step_ppb, self.step_share = rng.uniform(3, 7), rng.uniform(0.15, 0.3)
        crowd = (cdist(sites.km, sites.km) < CITY_KM).sum(axis=1)
        self.city_km, self.city = sites.km[crowd.argmax()], float("city" in features)
        self.ripples = Field(rng, ROUGH_KM, waves=256)
        self.rough = float("rough" in features)

    def observe(self) -> np.ndarray:
        """Ozone in whole ppb, (years, days, sites)."""
        rng, sites = np.random.default_rng([20140930, self.seed]), self.sites
        years, days, count = sites.values["tmmx"].shape
        era = ((sites.years - ERA[0]) / ERA[1])[:, None, None]
        phase = np.linspace(-1, 1, days)[None, :, None]
        mean, sd = self._heat(sites, sites.values, sites.years)
        mean = mean + 47 + 5 * self.base(sites.km) + rng.normal(0, 2.5, count)
        mean += era * (-1.5 + self.trend(sites.km))
        mean -= self.step * self.step_ppb * (sites.years >= self.step_year)[:, None, None]
        mean += phase * (-3 + 2 * self.season(sites.km)) - 3 * phase**2
        mean += self._air(sites, sites.values) + self._regional(sites.km)
        noise = np.sqrt(self.shared) * self._episodes(rng, sites.km, years, days)
        noise += np.sqrt(1 - self.shared) * rng.standard_normal(noise.shape)
        return (mean + sd * noise).round()

    def truth(
        self, past: History, year: int, before: Columns, after: Columns, levels: tuple[float, ...]
    ) -> np.ndarray:
        """The season's mean change from one weather to the other, as (levels, places).

        The columns given are those that a model sees. What it does not see comes along with them,
        and so is part of the answer: it enters through its regression on them at each place.
        """
        unseen = self._regional(past.km)
        if "sph" not in before:
            unseen = unseen + self._air(past, past.values)
        carried, unexplained = _carried(unseen, past, {n: after[n] - before[n] for n in before})
        z, quantiles = stats.norm.ppf(levels)[:, None], []
        for weather in (before, after):
            mean, sd = self._heat(past, weather, np.array([year]))
            mean += self._air(past, weather) if "sph" in weather else 0
            quantiles.append(mean.mean((0, 1)) + z * np.sqrt(sd**2 + unexplained).mean((0, 1)))
        return quantiles[1] - quantiles[0] + carried

    def _heat(
        self, past: History, weather: Columns, years: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What the temperatures add to the mean, and the noise's standard deviation."""
        hot, warm_night = (past.anomaly(name, weather) for name in TEMPERATURES)
        heat = hot if self.relative else weather["tmmx"] - 28
        city = np.exp(-0.5 * (((past.km - self.city_km) / CITY_KM) ** 2).sum(axis=1))
        slope = self.day_mean + self.day_sd * self.day(past.km) + self.city * CITY_SLOPE * city
        slope += self.rough * ROUGH_SLOPE * self.ripples(past.km)
        linear = slope * hot + (self.night_mean + self.night_sd * self.night(past.km)) * warm_night
        cut = self.step * self.step_share * (years >= self.step_year)
        linear *= ((1 - self.decline * (years - ERA[0])) * (1 - cut))[:, None, None]
        mean = self.effect * (linear + self.curvature * heat**2)
        return mean, NOISE_PPB * np.exp(self.effect * self.spread * heat)

    def _air(self, past: History, weather: Columns) -> np.ndarray | float:
        """What humidity and wind add."""
        if not self.humid:
            return 0.0
        slope = 1000 * (self.vapour_mean + 0.4 * self.vapour(past.km))
        vapour, wind = (past.anomaly(name, weather) for name in ("sph", "vs"))
        return self.effect * (slope.astype("f4") * vapour + self.wind * wind)

    def _regional(self, km: np.ndarray, radius_km: float = 300.0) -> np.ndarray:
        """What the tmmx anomaly of the monitors around each place adds."""
        weights = np.exp(-0.5 * (cdist(self.sites.km, km) / radius_km) ** 2) + 1e-30
        weights *= self.effect * self.follows / weights.sum(0)
        return self.sites.anomaly("tmmx") @ weights.astype("f4")

    def _episodes(
        self, rng: np.random.Generator, km: np.ndarray, years: int, days: int
    ) -> np.ndarray:
        root = np.linalg.cholesky(np.exp(-cdist(km, km) / self.episode_km) + 1e-6 * np.eye(len(km)))
        shocks = rng.standard_normal((years, days, len(km))) @ root.T
        shocks[:, 1:] *= np.sqrt(1 - self.memory**2)
        return signal.lfilter([1.0], [1.0, -self.memory], shocks, axis=1)


def _carried(values: np.ndarray, past: History, shifts: Columns) -> tuple[np.ndarray, np.ndarray]:
    """At each place, how far ``values`` follow the shifts, and their variance that is left.

    They are regressed on the shifted columns' anomalies in each run of about a month.
    """
    if not values.any():
        return np.zeros(len(past.km)), np.zeros(len(past.km))
    anomalies, days = (np.stack([past.anomaly(name) for name in shifts], -1), values.shape[1])
    carried, left = [], []
    for month in np.array_split(np.arange(days), round(days / 30.5)):
        x = anomalies[:, month].reshape(-1, *anomalies.shape[2:]).swapaxes(0, 1).astype(float)
        y = values[:, month].reshape(-1, len(x)).T[..., None]
        slopes = np.linalg.solve(x.mT @ x, x.mT @ y)
        shift = np.column_stack([shift[0, month].mean(0) for shift in shifts.values()])
        carried.append((shift * slopes[..., 0]).sum(1))
        left.append((y - x @ slopes).var((1, 2)))
    return np.mean(carried, 0), np.mean(left, 0)
