"""Where the map rests on observations: near a monitor, and within the temperatures that it saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ozone.prepare.target import Target
from ozone.response.scenarios import TEMPERATURE_ONLY, Scenario
from ozone.rows import NEAR_KM, Rows

SEEN_RANGE = (0.001, 0.999)
MOST_DAYS_UNSEEN, MOST_DAYS_UNSEEN_IN_A_MONTH = 0.10, 0.30
WARN_FROM_SHARE = 0.02


@dataclass(frozen=True)
class Support:
    """By place of the target. A warmed day is unseen if either temperature lies outside the range
    of every near monitor, or if none of them reported in its month.

    ``unseen`` is the share of such days, (Δ, periods, places), and NaN with no weather.
    """

    distance_km: np.ndarray
    unseen: np.ndarray

    @property
    def supported(self) -> np.ndarray:
        """(Δ, places)."""
        months, season = self.unseen[:, :-1].max(axis=1), self.unseen[:, -1]
        within = (season <= MOST_DAYS_UNSEEN) & (months <= MOST_DAYS_UNSEEN_IN_A_MONTH)
        return within & (self.distance_km <= NEAR_KM)

    def warnings(self, deltas: Sequence[float], cells: int) -> list[str]:
        """Name each Δ that takes a notable share of the monitored cells out of the data."""
        near = ((self.distance_km <= NEAR_KM) & np.isfinite(self.unseen[0, 0]))[:cells]
        if not near.any():
            return [f"No cell lies within {NEAR_KM:g} km of a monitor, so none is supported."]
        shares = 1 - self.supported[:, :cells][:, near].mean(axis=1)
        lost = [
            f"{share:.0%} at Δ = {delta:g}"
            for delta, share in zip(deltas, shares, strict=True)
            if share >= WARN_FROM_SHARE
        ]
        message = (
            "Cells near a monitor leave the temperatures or the months that those monitors saw: "
            f"{', '.join(lost)}. They are marked unsupported and drawn grey."
        )
        return [message] if lost else []


def find_support(
    rows: Rows, target: Target, deltas: Sequence[float], scenario: Scenario = TEMPERATURE_ONLY
) -> Support:
    """Compare the warmed season with what the training rows' monitors saw."""
    rows, target = rows.select(rows.temperatures), target.select(rows.temperatures)
    by_site = pd.DataFrame(rows.weather).groupby(rows.place)
    low, high = (by_site.quantile(level) for level in SEEN_RANGE)
    monitors = KDTree(rows.places.km[low.index])
    distance, nearest = monitors.query(target.places.km)
    pairs = KDTree(target.places.km).sparse_distance_matrix(
        monitors, NEAR_KM, output_type="ndarray"
    )
    coolest, hottest = low.to_numpy()[nearest], high.to_numpy()[nearest]
    np.minimum.at(coolest, pairs["i"], low.to_numpy()[pairs["j"]])
    np.maximum.at(hottest, pairs["i"], high.to_numpy()[pairs["j"]])
    reported = np.zeros((len(rows.places), len(rows.season.months)), bool)
    reported[rows.place, rows.month()] = True
    watched = reported[low.index][nearest]
    np.logical_or.at(watched, pairs["i"], reported[low.index][pairs["j"]])
    unseen, days, blind = [], target.rows(slice(None)), ~watched.T[target.month]
    for delta in deltas:
        warmed = scenario.warm(days, delta).weather.reshape(target.weather.shape)
        outside = ((warmed < coolest) | (warmed > hottest)).any(axis=2)
        unseen.append(target.period_weights() @ (outside | blind))
    return Support(distance, np.where(np.isnan(target.weather[0, :, 0]), np.nan, unseen))
