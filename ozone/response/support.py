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
MOST_DAYS_UNSEEN = 0.10
MOST_DAYS_UNSEEN_IN_A_MONTH = 0.30
WARN_FROM_SHARE = 0.1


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
        worst_month = self.unseen[:, :-1].max(axis=1)
        season = self.unseen[:, -1]
        return (
            (season <= MOST_DAYS_UNSEEN)
            & (worst_month <= MOST_DAYS_UNSEEN_IN_A_MONTH)
            & (self.distance_km <= NEAR_KM)
        )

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
            f"{', '.join(lost)}. They are marked unsupported and drawn grey. More --train-years "
            "would support more of them."
        )
        return [message] if lost else []


@dataclass(frozen=True)
class Seen:
    """What the monitors within ``NEAR_KM`` of each place saw, or else the nearest one.

    ``lowest`` and ``highest`` are (places, covariates), and ``months`` is (places, months).
    """

    distance_km: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    months: np.ndarray

    @classmethod
    def around(cls, rows: Rows, km: np.ndarray) -> "Seen":
        """From the training rows, for the places ``km``."""
        by_monitor = pd.DataFrame(rows.weather).groupby(rows.place)
        ends = by_monitor.quantile(np.array(SEEN_RANGE)).to_numpy()
        present = np.unique(rows.place)
        reported = np.zeros((len(rows.places), len(rows.season.months)), bool)
        reported[rows.place, rows.month()] = True

        monitors = KDTree(rows.places.km[present])
        distance, nearest = monitors.query(km)
        pairs = KDTree(km).sparse_distance_matrix(monitors, NEAR_KM, output_type="ndarray")

        def over_near_monitors(combine: np.ufunc, values: np.ndarray) -> np.ndarray:
            combined = values[nearest]
            combine.at(combined, pairs["i"], values[pairs["j"]])
            return combined

        return cls(
            distance,
            over_near_monitors(np.minimum, ends[0::2]),
            over_near_monitors(np.maximum, ends[1::2]),
            over_near_monitors(np.logical_or, reported[present]),
        )

    def is_beyond(self, days: Rows) -> np.ndarray:
        """Whether each value lies outside the range at its place, (rows, covariates)."""
        return (days.weather < self.lowest[days.place]) | (days.weather > self.highest[days.place])

    def supports(self, days: Rows) -> np.ndarray:
        """Whether each day is near a monitor, in a month and in weather that such monitors saw."""
        is_near = self.distance_km[days.place] <= NEAR_KM
        return is_near & self.months[days.place, days.month()] & ~self.is_beyond(days).any(axis=1)


def find_support(
    rows: Rows, target: Target, deltas: Sequence[float], scenario: Scenario = TEMPERATURE_ONLY
) -> Support:
    """Compare the warmed season with what the training rows' monitors saw."""
    target = target.select(rows.temperatures)
    seen = Seen.around(rows.select(rows.temperatures), target.places.km)
    unwatched = ~seen.months.T[target.month]
    days = target.rows(slice(None))
    unseen = []
    for delta in deltas:
        warmed = scenario.warm(days, delta).weather.reshape(target.weather.shape)
        outside = ((warmed < seen.lowest) | (warmed > seen.highest)).any(axis=2)
        unseen.append(target.period_weights() @ (outside | unwatched))
    return Support(seen.distance_km, np.where(np.isnan(target.weather[0, :, 0]), np.nan, unseen))
