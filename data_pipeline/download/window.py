"""The places and days for which a regional study needs weather."""

from dataclasses import dataclass

import numpy as np

from data_pipeline.gridded.nearest import KM_PER_DEGREE, MAX_DISTANCE_KM


@dataclass(frozen=True, eq=False)
class Window:
    """Every place within `margin_km` of `bounds`, on `days` (datetime64[D]).

    `bounds` is (west, south, east, north), in degrees.
    """

    bounds: tuple[float, float, float, float]
    days: np.ndarray
    margin_km: float = 0.0

    def needs(self, axis: str, values: np.ndarray) -> np.ndarray:
        """Which of a grid's "lat", "lon" or "day" (since 1970) may give some place its weather.

        A place takes the nearest cell with data, which can be 25 km further out.

        >>> Window((-80, 38, -75, 40), np.array([]), 100).needs("lat", np.array([41.1, 41.3]))
        array([ True, False])
        """
        if axis == "day":
            return np.isin(values, self.days.astype("datetime64[D]").astype(int))
        west, south, east, north = self.bounds
        # Callers measure their margin on a map projection, whose scale is true to under 2%.
        margin = 1.05 * (self.margin_km + MAX_DISTANCE_KM) / KM_PER_DEGREE
        if axis == "lat":
            return (south - margin <= values) & (values <= north + margin)
        margin /= np.cos(np.radians(min(max(-south, north) + margin, 89)))
        return (values - (west - margin)) % 360 <= east - west + 2 * margin
