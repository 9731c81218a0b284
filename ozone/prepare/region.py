"""A study's region: the monitors in and around it, and the weather that it needs."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from data_pipeline.covariates import HIGH
from data_pipeline.download.crops import Window
from data_pipeline.errors import OzoneError
from data_pipeline.weather.coverage import season_days
from data_pipeline.weather.plan import WeatherPlan
from maps import Region, boundaries
from maps.boundaries import project, unproject
from ozone.prepare.areas import load_areas
from ozone.rows import NEAR_KM
from ozone.settings import Settings, named_area

SITE_CODE_METRES = 25_000
"""An AQS code is believed about a monitor's county up to this far outside its outline."""
WHOLE_SHARE = 0.9
"""Stations that reach this share of the monitors' states stand for the whole of them."""
EDGE_METRES = 10_000
"""A line that is straight on the map bends in degrees, so long edges are followed in steps."""


@dataclass(frozen=True)
class Surroundings:
    """Everywhere that a monitor can support a cell of the region, as a `Vicinity`."""

    region: Region
    source: Path | None = None
    """The agency's file that names the region, if it is a named area."""
    rule = f"more than {NEAR_KM:g} km outside the region"

    @classmethod
    def of(cls, settings: Settings, *, again: bool = True) -> Surroundings | None:
        """Those of --region; None where the monitors decide the region.

        An area's file is refreshed only the first time that a study asks, and not `again`.
        """
        if not settings.region:
            return None
        if not named_area(settings.region):
            return cls(Region.parse(settings.region))
        sources = replace(settings.sources, refresh=False) if again else settings.sources
        (area,), path = load_areas(" ".join(settings.region), settings.pollutant, sources)
        return cls(area.region, path)

    @property
    def key(self) -> str:
        return f"{NEAR_KM} {hashlib.sha256(self.region.geometry.wkb).hexdigest()}"

    @property
    def name(self) -> str:
        return self.region.name

    def inside(self, sites: pd.DataFrame) -> np.ndarray:
        return locate_monitors(sites, self.region)["inside"].to_numpy()

    def holds(self, lat: pd.Series, lon: pd.Series) -> np.ndarray:
        near = self.region.contains(lat, lon, NEAR_KM)
        if not near.any():
            raise OzoneError(
                f"No monitor in the files lies within {NEAR_KM:g} km of {self.name}. "
                "Check --region against --monitors."
            )
        return near


def default_region(sites: pd.DataFrame, plan: WeatherPlan) -> Region:
    """The monitors' states or, where stations give the temperatures, the part that those reach."""
    states = Region.around(sites["lat"], sites["lon"])
    if HIGH not in plan.tabled:
        return states
    stations = plan.tabled[HIGH].positions
    km = plan.tabled[HIGH].km
    points = shapely.multipoints(np.column_stack(project(stations["lat"], stations["lon"])))
    reached = points.buffer(1000 * km).intersection(states.geometry)
    if not 0 < reached.area < WHOLE_SHARE * states.geometry.area:
        return states
    article = "the" if len(stations) == 1 else "a"
    kind = "monitor" if all(table.of_monitors for table in plan.tables) else "weather station"
    return Region(f"{states.name} within {km:g} km of {article} {kind}", (reached,))


def weather_window(settings: Settings, region: Region) -> Window:
    """The places and days whose weather a study of a region reads."""
    outline = region.geometry.segmentize(EDGE_METRES)
    lat, lon = unproject(*shapely.get_coordinates(outline).T)
    days = season_days(settings.season, [*settings.train_years, settings.year])
    return Window((lon.min(), lat.min(), lon.max(), lat.max()), days, NEAR_KM)


def locate_monitors(sites: pd.DataFrame, region: Region) -> pd.DataFrame:
    """`sites` (site, lat, lon) with each one's `county`, and whether it is `inside` the region."""
    county = monitor_counties(sites)
    if region.states:
        inside = boundaries.counties()["state"].reindex(county).isin(region.states).to_numpy()
    elif region.counties:
        inside = np.isin(county, region.counties)
    else:
        inside = region.holds(sites["lat"], sites["lon"])
    return sites.assign(county=county, inside=inside)


def monitor_counties(sites: pd.DataFrame) -> np.ndarray:
    """The FIPS code of the county of each of `sites` (site, lat, lon).

    An AQS site code starts with it, and is more exact than the simplified outlines.
    """
    counties = boundaries.counties()
    points = shapely.points(*project(sites["lat"], sites["lon"]))
    nearest = counties.index[boundaries.nearest_areas(counties, points)]
    coded = sites["site"].str[:5].where(sites["site"].str.fullmatch(r"\d{9}")).to_numpy()
    near = shapely.dwithin(counties.geometry.reindex(coded).to_numpy(), points, SITE_CODE_METRES)
    return np.where(near, coded, nearest).astype(str)
