"""Which county each monitor is in, and whether it lies in the study's region."""

import numpy as np
import pandas as pd
import shapely

from maps import Region, boundaries, project

SITE_CODE_METRES = 25_000


def monitor_counties(sites: pd.DataFrame) -> np.ndarray:
    """The FIPS code of the county of each of ``sites`` (site, lat, lon).

    An AQS site code knows its county better than the simplified outlines do.
    """
    counties = boundaries.counties()
    points = shapely.points(*project(sites["lat"], sites["lon"]))
    nearest = counties.index[boundaries.nearest_areas(counties, points)]
    coded = sites["site"].str[:5].where(sites["site"].str.fullmatch(r"\d{9}")).to_numpy()
    near = shapely.dwithin(counties.geometry.reindex(coded).to_numpy(), points, SITE_CODE_METRES)
    return np.where(near, coded, nearest).astype(str)


def monitor_homes(sites: pd.DataFrame, region: Region) -> pd.DataFrame:
    """``sites`` (site, lat, lon) with ``county``, its FIPS code, and ``inside``."""
    county = monitor_counties(sites)
    if region.states:
        inside = boundaries.counties()["state"].reindex(county).isin(region.states).to_numpy()
    else:
        inside = region.holds(sites["lat"], sites["lon"])
    return sites.assign(county=county, inside=inside)
