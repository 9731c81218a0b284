"""A region and its surroundings: the monitors that count, and the weather that is needed."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from data_pipeline.covariates import HIGH
from data_pipeline.download.window import Window
from data_pipeline.join.coverage import season_days
from data_pipeline.join.weather_plan import WeatherPlan
from maps import Region
from maps.projection import project, unproject
from ozone.data.homes import monitor_homes
from ozone.errors import OzoneError
from ozone.model.rows import NEAR_KM
from ozone.settings import Settings

WHOLE_SHARE = 0.9
EDGE_METRES = 10_000
"""A line that is straight on the map bends in degrees, so long edges are followed in steps."""


@dataclass(frozen=True)
class Surroundings:
    """Everywhere that a monitor can support a cell of the region."""

    region: Region
    rule = f"more than {NEAR_KM:g} km outside the region"

    @classmethod
    def of(cls, settings: Settings) -> Surroundings | None:
        return cls(Region.parse(settings.region)) if settings.region else None

    @property
    def key(self) -> str:
        return f"{NEAR_KM} {hashlib.sha256(self.region.geometry.wkb).hexdigest()}"

    @property
    def name(self) -> str:
        return self.region.name

    def inside(self, sites: pd.DataFrame) -> np.ndarray:
        return monitor_homes(sites, self.region)["inside"].to_numpy()

    def holds(self, lat: pd.Series, lon: pd.Series) -> np.ndarray:
        near = self.region.contains(lat, lon, NEAR_KM)
        if not near.any():
            raise OzoneError(
                f"No monitor in the files lies within {NEAR_KM:g} km of {self.region.name}. "
                "Check --region against --monitors."
            )
        return near


def default_region(sites: pd.DataFrame, plan: WeatherPlan) -> Region:
    """The monitors' states or, where stations give the weather, the part that those reach."""
    states = Region.around(sites["lat"], sites["lon"])
    if plan.stations is None or HIGH not in plan.tabled:
        return states
    stations, km = plan.stations.positions, plan.stations.km
    points = shapely.multipoints(np.column_stack(project(stations["lat"], stations["lon"])))
    reached = points.buffer(1000 * km).intersection(states.geometry)
    if not 0 < reached.area < WHOLE_SHARE * states.geometry.area:
        return states
    kind = "monitor" if all(table.of_monitors for table in plan.tables) else "weather station"
    near = f"{'the' if len(stations) == 1 else 'a'} {kind}"
    return Region(f"{states.name} within {km:g} km of {near}", (reached,))


def weather_window(settings: Settings) -> Window | None:
    """The places and days whose weather a study of ``--region`` reads."""
    if not settings.region:
        return None
    outline = Region.parse(settings.region).geometry.segmentize(EDGE_METRES)
    lat, lon = unproject(*shapely.get_coordinates(outline).T)
    days = season_days(settings.season, [*settings.train_years, settings.year])
    return Window((lon.min(), lat.min(), lon.max(), lat.max()), days, NEAR_KM)
