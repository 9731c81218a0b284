"""Kriging: interpolating numbers that are known at the monitors to any place."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg

from ozone.rows import Places

PLACES_AT_ONCE = 64  # their distances to every monitor stay in the processor's cache


@dataclass(frozen=True)
class Kernel:
    """How alike two places are, and how far one monitor's value is trusted.

    With d the distance over ``length_km``, the correlation is exp(−d). If ``smooth``, it is
    Matérn 5/2, (1 + d + d²/3) exp(−d), whose fields have no cusps. A monitor's noise variance,
    relative to the field's, is ``nugget + per_row / rows``.
    """

    length_km: float
    nugget: float
    per_row: float
    smooth: bool = False

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The correlation of each of the ``first`` positions, in km, with each of the second."""
        rows = (first / self.length_km).astype("f4")
        columns = (second / self.length_km).astype("f4").T.copy()
        # In single precision this takes half the time of scipy's cdist.
        distance = np.square(rows[:, :1] - columns[0])
        distance += np.square(rows[:, 1:] - columns[1])
        np.sqrt(distance, out=distance)
        correlation = np.exp(-distance)
        if self.smooth:
            correlation *= 1 + distance * (1 + distance / 3)
        return correlation


@dataclass(frozen=True)
class SiteField:
    """Columns of ``values`` at the monitors ``site``, with their kriging ``weights``."""

    kernel: Kernel
    site: np.ndarray
    km: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    mean: np.ndarray

    @classmethod
    def fit(cls, sites: Places, values: np.ndarray, rows: np.ndarray, kernel: Kernel) -> SiteField:
        """Krige ``values``, (sites, columns), each of which was estimated from so many ``rows``.

        With K the correlation between the sites, the weights are (K + noise)⁻¹ (values − mean).
        """
        noise = kernel.nugget + kernel.per_row / rows
        mean = np.average(values, axis=0, weights=1 / (1 + noise))
        covariance = kernel.between(sites.km, sites.km) + np.diag(noise)
        weights = linalg.cho_solve(linalg.cho_factor(covariance, overwrite_a=True), values - mean)
        return cls(kernel, sites.site, sites.km, values, weights, mean)

    def at(self, places: Places) -> np.ndarray:
        """A known monitor's own values, and kriged ones elsewhere: (places, columns)."""
        monitor = pd.Index(self.site).get_indexer(places.site)
        values = self.values[monitor].astype("f4")
        values[monitor < 0] = self.kriged(places.km[monitor < 0])
        return values

    def kriged(self, km: np.ndarray) -> np.ndarray:
        """The field without any monitor's own noise: mean + K(km, sites) × weights."""
        batches = np.split(km, range(PLACES_AT_ONCE, len(km), PLACES_AT_ONCE))
        weights = self.weights.astype("f4")
        departures = [self.kernel.between(batch, self.km) @ weights for batch in batches]
        return (self.mean + np.concatenate(departures)).astype("f4")
