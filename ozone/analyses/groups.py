"""Who bears it: each group's exposure today and its change, from where its people live."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import diags_array

from data_pipeline.errors import FileError, SettingsError
from data_pipeline.groups import read_groups
from data_pipeline.tables.specs import Choices
from maps import boundaries
from maps.zones import CountyWeights, Zones
from ozone.analyses.regions import area_table, in_region, means_with_bounds, zonal_means
from ozone.analyses.trends import WHOLE_REGION
from ozone.store import upgrades
from ozone.store.saved_run import SavedRun

COLUMNS = [
    *("region", "name", "group", "people", "baseline", "scenario", "delta"),
    *("change", "lower", "upper", "supported_share", "label"),
]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GroupExposure:
    """`table` is ``groups.csv``, and `source` the county table's file, if it has one."""

    table: pd.DataFrame
    source: Path | None
    notes: list[str]


def exposure_by_group(
    study: SavedRun, source: Any, wanted: Sequence[str] = (), columns: Choices = None
) -> GroupExposure:
    """The season's mean and its change, for each group in the region and in each state.

    A group's mean is Σ people × county mean / Σ people. Its people live evenly over their county,
    so groups differ only through the counties that they live in.
    """
    if "mean_change" not in study.fields:
        raise upgrades.lacking(study.path, "map the season's mean, which is the exposure")
    path = None if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    if path and not path.is_file():
        raise FileError(f"The table of groups {path} does not exist.")
    groups = read_groups(path or source, boundaries.counties().index, wanted, columns)
    counties = in_region(boundaries.counties(), study)
    counts = groups.counts.reindex(counties.index)
    if not counts.any(axis=None):
        raise SettingsError("No one in the table of groups lives in this run's region.")
    notes = list(groups.notes)
    if lacking := counts.isna().any(axis=1).sum():
        notes.append(
            f"Of the region's {len(counties):,} counties, {lacking:,} have no count for one or "
            "more groups, and are left out of those."
        )

    log.info("Finding the exposure of %d groups", counts.shape[1])
    one_each = CountyWeights(pd.Series(1.0, counties.index), ())
    by_county = Zones.of(counties.geometry, study.grid, study.filled, one_each)
    region = study.grid.region
    whole = gpd.GeoDataFrame({"name": region.name}, [WHOLE_REGION], geometry=[region.geometry])
    levels = [
        (whole, [WHOLE_REGION] * len(counties)),
        (in_region(boundaries.states(), study), counties.index.str[:2]),
    ]
    tables = []
    for areas, parents in levels:
        for group, people in counts.fillna(0).items():
            living = replace(by_county, people=diags_array(people.to_numpy()) @ by_county.people)
            zones = living.joined(areas.geometry, parents)
            facts = areas[["name"]].assign(group=group, label=groups.labels[str(group)])
            tables.append(area_table(_means(study, zones), ["scenario", "delta"], facts))
    table = pd.concat(tables, ignore_index=True)[COLUMNS]
    by_area = np.argsort(pd.factorize(table["region"])[0], kind="stable")
    return GroupExposure(table.iloc[by_area].reset_index(drop=True), path, notes)


def _means(study: SavedRun, zones: Zones) -> xr.Dataset:
    """By area. One in which no one of the group lives has no values."""
    means = means_with_bounds(study, zones, "mean_change")
    means["baseline"] = zonal_means(zones, study.fields["mean_baseline"])
    means["supported_share"] = zonal_means(zones, study.fields["supported"] == 1)
    people = xr.DataArray(zones.people.sum(axis=1), dims="region")
    return means.where(people > 0).round(6).assign(people=people.round())
