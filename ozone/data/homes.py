"""Which county each monitor is in, and whether it lies in the study's region."""

import numpy as np
import pandas as pd
import shapely

from maps import Region, boundaries, project

SITE_CODE_METRES = 25_000


def monitor_homes(sites: pd.DataFrame, region: Region) -> pd.DataFrame:
    """``sites`` (site, lat, lon) with ``county``, its FIPS code, and ``inside``.

    An AQS site code knows its county better than the simplified outlines do.
    """
    counties, points = boundaries.counties(), shapely.points(*project(sites["lat"], sites["lon"]))
    nearest = counties.index[boundaries.nearest_areas(counties, points)]
    coded = sites["site"].str[:5].where(sites["site"].str.fullmatch(r"\d{9}")).to_numpy()
    near = shapely.dwithin(counties.geometry.reindex(coded).to_numpy(), points, SITE_CODE_METRES)
    county = np.where(near, coded, nearest)
    if region.states:
        inside = counties["state"].reindex(county).isin(region.states).to_numpy()
    else:
        inside = region.holds(sites["lat"], sites["lon"])
    return sites.assign(county=county.astype(str), inside=inside)
