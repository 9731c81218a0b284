"""Planted worlds: real sites and temperatures, with ozone replaced by a law drawn at random."""

from dataclasses import dataclass

import numpy as np
from scipy import signal, stats
from scipy.spatial.distance import cdist

NOISE_PPB = 8.0
KM_PER_DEGREE = np.array([111.2, 87.6])  # latitude, and longitude at 38° N
ERA = (2009.0, 4.0)  # centre and half-length of the record, in years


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
class Weather:
    """Temperatures at fixed places: arrays of (years, days, places)."""

    km: np.ndarray
    years: np.ndarray
    tmmx: np.ndarray
    tmmn: np.ndarray

    def anomaly(self, values: np.ndarray) -> np.ndarray:
        """Departures from each place's quadratic seasonal normal."""
        basis = np.vander(np.linspace(-1, 1, values.shape[1]), 3)
        return values - (basis @ np.linalg.pinv(basis) @ values.mean(0)).astype("f4")


class World:
    """One law. With ``null``, ozone does not depend on temperature in any way."""

    def __init__(self, seed: int, *, null: bool = False) -> None:
        rng = np.random.default_rng([20140501, seed])
        self.seed, self.effect = seed, 0.0 if null else 1.0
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

    def observe(self, sites: Weather) -> np.ndarray:
        """Ozone in whole ppb, (years, days, sites)."""
        rng = np.random.default_rng([20140930, self.seed])
        years, days, count = sites.tmmx.shape
        era = ((sites.years - ERA[0]) / ERA[1])[:, None, None]
        phase = np.linspace(-1, 1, days)[None, :, None]
        mean, sd = self._weather_terms(sites, sites.tmmx, sites.tmmn, sites.years)
        mean = mean + 47 + 5 * self.base(sites.km) + rng.normal(0, 2.5, count)
        mean += era * (-1.5 + self.trend(sites.km))
        mean += phase * (-3 + 2 * self.season(sites.km)) - 3 * phase**2
        mean += self.effect * self.follows * _regional(sites, sites.km)
        noise = np.sqrt(self.shared) * self._episodes(rng, sites.km, years, days)
        noise += np.sqrt(1 - self.shared) * rng.standard_normal(noise.shape)
        return (mean + sd * noise).round()

    def truth(
        self, sites: Weather, past: Weather, target: Weather, levels: tuple[float, ...]
    ) -> np.ndarray:
        """The season's mean change at Δ = 1, as (levels, places), for ``target``'s one year.

        Noise that follows regional temperature comes with hot days, so it is part of the answer:
        it enters through its regression on each place's own two temperatures.
        """
        gain, unexplained = _regress(_regional(sites, past.km), past)
        follows = self.effect * self.follows
        z = stats.norm.ppf(levels)[:, None]
        quantiles = []
        for delta in (0.0, 1.0):
            warmed = (target.tmmx + delta, target.tmmn + delta)
            mean, sd = self._weather_terms(past, *warmed, target.years)
            total_sd = np.sqrt(sd**2 + follows**2 * unexplained)
            quantiles.append(mean.mean((0, 1)) + follows * gain * delta + z * total_sd.mean((0, 1)))
        return quantiles[1] - quantiles[0]

    def _weather_terms(
        self, past: Weather, tmmx: np.ndarray, tmmn: np.ndarray, years: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        hot = tmmx - (past.tmmx - past.anomaly(past.tmmx))[0]
        warm_night = tmmn - (past.tmmn - past.anomaly(past.tmmn))[0]
        heat = hot if self.relative else tmmx - 28
        linear = (self.day_mean + self.day_sd * self.day(past.km)) * hot
        linear += (self.night_mean + self.night_sd * self.night(past.km)) * warm_night
        linear *= (1 - self.decline * (years - ERA[0]))[:, None, None]
        mean = self.effect * (linear + self.curvature * heat**2)
        return mean, NOISE_PPB * np.exp(self.effect * self.spread * heat)

    def _episodes(
        self, rng: np.random.Generator, km: np.ndarray, years: int, days: int
    ) -> np.ndarray:
        root = np.linalg.cholesky(np.exp(-cdist(km, km) / self.episode_km) + 1e-6 * np.eye(len(km)))
        shocks = rng.standard_normal((years, days, len(km))) @ root.T
        shocks[:, 1:] *= np.sqrt(1 - self.memory**2)
        return signal.lfilter([1.0], [1.0, -self.memory], shocks, axis=1)


def _regional(sites: Weather, km: np.ndarray, radius_km: float = 300.0) -> np.ndarray:
    """The tmmx anomaly of the monitors around each place."""
    weights = np.exp(-0.5 * (cdist(sites.km, km) / radius_km) ** 2) + 1e-30
    return sites.anomaly(sites.tmmx) @ (weights / weights.sum(0)).astype("f4")


def _regress(values: np.ndarray, weather: Weather) -> tuple[np.ndarray, np.ndarray]:
    """At each place, the summed slopes on both temperature anomalies, and the variance left."""
    x = np.stack([weather.anomaly(weather.tmmx), weather.anomaly(weather.tmmn)])
    gram = np.einsum("aydp,bydp->pab", x, x)
    slopes = np.linalg.solve(gram, np.einsum("aydp,ydp->pa", x, values)[..., None])[..., 0]
    return slopes.sum(1), (values - np.einsum("aydp,pa->ydp", x, slopes)).var((0, 1))
