"""Tables of the response by state, by county and by the user's own polygons."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from maps import boundaries, project, read_polygons, read_weights
from maps.plotting.scales import Scale
from maps.zonal.weights import CountyWeights, Weights
from maps.zonal.zones import Zones, clip
from ozone.model.recipes import MAIN_MODEL
from ozone.response.intervals import half_width
from ozone.run_folder.saved_run import SavedRun
from ozone.run_folder.tables import write_csv

ABOUT = "regions/about.json"
_MOST_NAMED = 12
_CASE = ("quantile", "delta", "period")
_UNMATCHED = "Weights are ignored for codes of no county that we map"
_LEFT_OUT = "Counties that the weights leave out count as zero in larger areas"
_OUTSIDE = "Areas outside the mapped cells have no values"
_BY_AREA = "Areas with no population in the weights are averaged by area"


def write_regions(
    study: SavedRun,
    folder: str | Path,
    polygons: str | Path | None = None,
    weights: str | Path | None = None,
) -> list[str]:
    """Write `regions/*.csv` into `folder`, and return warnings about the polygons and weights."""
    folder = Path(folder)
    counts = None if weights is None else read_weights(weights)
    warnings = _weights_warnings(study, counts)
    for name, areas in _area_sets(study, polygons).items():
        zones = Zones.of(areas.geometry, study.grid, study.filled, counts)
        facts = areas.drop(columns="geometry").join(zones.facts)
        write_csv(_change_table(study, zones, facts), folder / "regions" / f"{name}.csv")
        if "exceedance_days" in study.response:
            table = _exceedance_table(study, zones, facts)
            write_csv(table, folder / "regions" / f"{name}-exceedances.csv")
        if "scenario_change" in study.response:
            table = _scenario_table(study, zones, facts)
            write_csv(table, folder / "regions" / f"{name}-scenarios.csv")
        warnings += _area_warnings(name, facts, weighted=counts is not None)
    about = {"polygons": _absolute(polygons), "weights": _absolute(weights), "warnings": warnings}
    (folder / ABOUT).write_text(json.dumps(about, indent=1), encoding="utf-8")
    return warnings


def latest(study: SavedRun, folder: Path) -> Path:
    """Return where the regional tables are: in `folder` if they were just written there."""
    return folder if (folder / ABOUT).is_file() else study.path


def read_about(folder: Path) -> dict[str, Any]:
    """Return the files that a folder's regional tables were made with, and their warnings."""
    path = folder / ABOUT
    about = json.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
    return {"polygons": None, "weights": None, "warnings": []} | about


def current_warnings(study: SavedRun, about: dict[str, Any]) -> list[str]:
    """Return the run's warnings, with those about regions as the latest tables gave them."""
    regional = (_UNMATCHED, _LEFT_OUT, _OUTSIDE, _BY_AREA)
    others = [text for text in study.record["warnings"] if not text.startswith(regional)]
    return others + about["warnings"]


def _absolute(path: str | Path | None) -> str | None:
    return None if path is None else str(Path(path).expanduser().resolve())


def _area_sets(study: SavedRun, polygons: str | Path | None) -> dict[str, gpd.GeoDataFrame]:
    """Return each table's areas, with `name` and the number of `monitors` in each."""
    points = shapely.points(*project(study.monitors["lat"], study.monitors["lon"]))
    homes = pd.Index(study.monitors["county"])
    states = _counted(in_region(boundaries.states(), study), homes.str[:2])
    counties = _counted(in_region(boundaries.counties(), study), homes)
    region = study.grid.region
    overall = gpd.GeoDataFrame({"name": region.name}, ["all"], geometry=[region.geometry])
    sets = {"overall": overall.assign(monitors=study.monitors["inside"].sum())}
    sets |= {"states": states, "counties": counties}
    if polygons is not None:
        own = read_polygons(polygons)
        _, holders = own.sindex.query(points, predicate="intersects")
        sets["custom"] = _counted(own, own.index[holders])
    return sets


def in_region(areas: gpd.GeoDataFrame, study: SavedRun) -> gpd.GeoDataFrame:
    """Return the states or counties that lie, at least in part, in the run's region."""
    if study.grid.region.states:
        return areas[areas["state"].isin(study.grid.region.states)]
    return areas[[not part.is_empty for part in clip(areas.geometry.to_numpy(), study.grid)]]


def _counted(areas: gpd.GeoDataFrame, homes: pd.Index) -> gpd.GeoDataFrame:
    return areas.assign(monitors=homes.value_counts().reindex(areas.index, fill_value=0))


def _means(zones: Zones, array: xr.DataArray) -> xr.DataArray:
    dims = [dim for dim in array.dims if dim not in ("y", "x")]
    values = zones.mean(array.transpose(*dims, "y", "x").to_numpy())
    coords = {dim: array[dim].to_numpy() for dim in dims if dim in array.coords}
    return xr.DataArray(values, coords, [*dims, "region"])


def _half_widths(study: SavedRun, zones: Zones, name: str) -> xr.DataArray | float:
    """Return half-widths from the refits' regional means, in which cells' errors partly cancel."""
    refits = study.refits
    if refits is None or name not in refits:
        return np.nan
    return _means(zones, refits[name]).reduce(half_width, "refit")


def _change_table(study: SavedRun, zones: Zones, facts: pd.DataFrame) -> pd.DataFrame:
    change = _means(zones, study.response["change"])
    half = (xr.zeros_like(change) + _half_widths(study, zones, "change")).where(
        change["model"] == MAIN_MODEL
    )
    columns = {"change": change, "lower": change - half, "upper": change + half}
    return _long(study, zones, facts, columns, ["model", *_CASE], _decimals(study))


def _scenario_table(study: SavedRun, zones: Zones, facts: pd.DataFrame) -> pd.DataFrame:
    change = _means(zones, study.response["scenario_change"])
    half = _half_widths(study, zones, "scenario_change")
    columns = {"change": change, "lower": change - half, "upper": change + half}
    return _long(study, zones, facts, columns, ["scenario", *_CASE], _decimals(study))


def _decimals(study: SavedRun) -> int:
    """Four more than the figures show."""
    return Scale.fitting("", study.response["change"].sel(model=MAIN_MODEL).to_numpy()).decimals + 4


def _exceedance_table(study: SavedRun, zones: Zones, facts: pd.DataFrame) -> pd.DataFrame:
    change = _means(zones, study.response["exceedance_change"])
    half = _half_widths(study, zones, "exceedance_change")
    columns = {
        "days": _means(zones, study.response["exceedance_days"]),
        "days_change": change,
        "lower": change - half,
        "upper": change + half,
    }
    if "exceedance_change_by_year" in study.response:
        by_year = _means(zones, study.response["exceedance_change_by_year"])
        columns |= {"lowest_year": by_year.min("year"), "highest_year": by_year.max("year")}
    return _long(study, zones, facts, columns, ["delta"], decimals=4)


def _long(
    study: SavedRun,
    zones: Zones,
    facts: pd.DataFrame,
    columns: dict[str, xr.DataArray],
    dims: Sequence[str],
    decimals: int,
) -> pd.DataFrame:
    """Return one row for each area and case: its names, the case, the values, then its facts."""
    share = _means(zones, study.response["supported"].astype(float).where(study.filled)).round(4)
    values = xr.Dataset(columns).round(decimals).assign(supported_share=share)
    table = values.to_dataframe(["region", *dims]).reset_index()
    facts = facts.round(4).rename_axis("region").reset_index()
    facts = facts.astype(dict.fromkeys(facts.select_dtypes(exclude=["number", "bool"]), "category"))
    rows = facts.iloc[table.pop("region")].reset_index(drop=True)
    names = ["region", "name"]
    return pd.concat([rows[names], table, rows.drop(columns=names)], axis=1)


def _weights_warnings(study: SavedRun, weights: Weights | None) -> list[str]:
    if not isinstance(weights, CountyWeights):
        return []
    absent = in_region(boundaries.counties(), study).index.difference(weights.counts.index)
    return [
        *_naming(_UNMATCHED, weights.unmatched),
        *_naming(_LEFT_OUT, absent),
    ]


def _area_warnings(table: str, facts: pd.DataFrame, weighted: bool) -> list[str]:
    if table not in ("states", "custom"):
        return []
    empty = (facts["mapped_share"] == 0) & ~facts["nearest_cell"]
    by_area = weighted & (facts["weighting"] == "area") & ~empty
    return [
        *_naming(_OUTSIDE, facts["name"][empty]),
        *_naming(_BY_AREA, facts["name"][by_area]),
    ]


def _naming(problem: str, names: Sequence[str] | pd.Index | pd.Series) -> list[str]:
    listed = list(names)
    more = f" and {len(listed) - _MOST_NAMED:,} more" if len(listed) > _MOST_NAMED else ""
    return [f"{problem}: {', '.join(listed[:_MOST_NAMED])}{more}."] if listed else []
