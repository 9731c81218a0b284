"""Tables of the response by state, by county and by the user's own polygons."""

import json
import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from data_pipeline import Sources
from data_pipeline.errors import OzoneError
from data_pipeline.files import sha256
from data_pipeline.people import CONNECTICUT
from maps import boundaries, project, read_polygons
from maps.panels import Scale
from maps.zones import CountyWeights, Weights, Zones, clip
from ozone.prepare.target import OVERALL
from ozone.prepare.weights import CENSUS, Population, load_population
from ozone.recipes import MAIN_MODEL
from ozone.response.intervals import clear_sign, field_half_width
from ozone.store.files import write_csv
from ozone.store.saved_run import SavedRun

ABOUT = "regions/about.json"
_DESIGN_VALUES = "design_values_counties"
_MOST_NAMED = 12
_CASE = ("quantile", "delta", "period")
_READING = "Weights:"
_UNMATCHED = "Weights are ignored for codes of no county that we map"
_LEFT_OUT = "Counties that the weights leave out count as zero in larger areas"
_OUTSIDE = "Areas outside the mapped cells have no values"
_BY_AREA = "Areas with no population in the weights are averaged by area"

log = logging.getLogger(__name__)


def write_regions(
    study: SavedRun,
    folder: str | Path,
    polygons: str | Path | None = None,
    weights: str | Path | Population | None = None,
) -> list[str]:
    """Write `regions/*.csv` into `folder`, and return warnings about the polygons and weights."""
    folder = Path(folder)
    people = load_population(weights) if isinstance(weights, str | Path) else weights
    counts = people.weights if people else None
    warnings = weights_warnings(study, people) if people else []
    readings = weights_readings(study, people) if people else []
    for reading in readings:
        log.info(reading)
    sets = _area_sets(study, polygons)
    for name, zones in _zones(study, sets, counts).items():
        facts = sets[name].drop(columns="geometry").join(zones.facts)
        if people and people.are_people:
            facts["population"] = zones.population.round()
        tables = {name: _change_table(study, zones, facts)}
        if "exceedance_days" in study.response:
            tables[f"{name}-exceedances"] = _exceedance_table(study, zones, facts)
        if "scenario_change" in study.response:
            tables[f"{name}-scenarios"] = _scenario_table(study, zones, facts)
        if "population" in facts:
            tables[f"{name}-people"] = _people_table(study, zones, facts)
        if name == "counties" and "population" in facts and study.has_table(_DESIGN_VALUES):
            tables["newly-exceeding"] = _newly_exceeding(study, facts["population"])
        for stem, table in tables.items():
            write_csv(table, folder / "regions" / f"{stem}.csv")
        warnings += _area_warnings(name, facts, weighted=counts is not None)
    about = {
        "polygons": None if polygons is None else str(Path(polygons).expanduser().resolve()),
        "weights": people and people.source,
        "weights_label": people and people.label,
        "weights_sha256": people and sha256(people.path),
        "weights_columns": people.columns if people else {},
        "counties": len(sets["counties"]),
        "counties_left_out": len(_left_out(study, counts)),
        "readings": readings,
        "warnings": warnings,
    }
    (folder / ABOUT).write_text(json.dumps(about, indent=1), encoding="utf-8")
    return warnings


def latest(study: SavedRun, folder: Path) -> Path:
    """Return where the regional tables are: in `folder` if they were just written there."""
    return folder if (folder / ABOUT).is_file() else study.path


def read_about(folder: Path) -> dict[str, Any]:
    """Return the files that a folder's regional tables were made with, and their warnings."""
    path = folder / ABOUT
    about = json.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
    label = about.get("weights") and Path(about["weights"]).name
    blank: dict[str, Any] = {"polygons": None, "weights": None, "weights_columns": {}}
    return blank | {"weights_label": label, "readings": [], "warnings": []} | about


def earlier_file(folder: Path, option: str) -> str | None:
    """Return the "polygons" or "weights" that a folder's regional tables were made with."""
    name = read_about(folder)[option]
    if name not in (None, CENSUS) and not Path(name).exists():
        raise OzoneError(
            f"The regional tables were made with --{option} {name}, which is no longer there. "
            f"Give --{option} again, so that all the tables stay in step."
        )
    return name


def population_for(
    folder: Path,
    weights: str | Path | None,
    sources: Sources | None = None,
    columns: Mapping[str, str] | None = None,
) -> Population | None:
    """Read `weights`, or else those that a folder's regional tables were made with, if any."""
    if not weights:
        weights = earlier_file(folder, "weights")
        columns = read_about(folder)["weights_columns"] | dict(columns or {})
    return load_population(weights, sources, columns) if weights else None


def current_warnings(study: SavedRun, about: dict[str, Any]) -> list[str]:
    """Return the run's warnings, with those about regions as the latest tables gave them."""
    regional = (_READING, _UNMATCHED, _LEFT_OUT, _OUTSIDE, _BY_AREA)
    others = [text for text in study.record["warnings"] if not text.startswith(regional)]
    return others + about["warnings"]


def _zones(
    study: SavedRun, sets: dict[str, gpd.GeoDataFrame], weights: Weights | None
) -> dict[str, Zones]:
    """Return each set's zones. A region of whole states is added up from its counties."""
    counties = sets["counties"]
    zones = {"counties": Zones.of(counties.geometry, study.grid, study.filled, weights)}
    if study.grid.region.states:
        for name, homes in (
            ("states", counties.index.str[:2]),
            ("overall", ["all"] * len(counties)),
        ):
            zones[name] = zones["counties"].joined(sets[name].geometry, homes)
    return {
        name: zones.get(name) or Zones.of(areas.geometry, study.grid, study.filled, weights)
        for name, areas in sets.items()
    }


def _area_sets(study: SavedRun, polygons: str | Path | None) -> dict[str, gpd.GeoDataFrame]:
    """Return each table's areas, with `name` and the number of the region's `monitors` in each."""
    monitors = study.monitors[study.monitors["inside"]]
    points = shapely.points(*project(monitors["lat"], monitors["lon"]))
    homes = pd.Index(monitors["county"])
    states = _counted(in_region(boundaries.states(), study), homes.str[:2])
    counties = _counted(in_region(boundaries.counties(), study), homes)
    region = study.grid.region
    overall = gpd.GeoDataFrame({"name": region.name}, ["all"], geometry=[region.geometry])
    sets = {"overall": overall.assign(monitors=len(monitors))}
    sets |= {"states": states, "counties": counties}
    if polygons is not None:
        own = read_polygons(polygons)
        sets["custom"] = own.assign(monitors=boundaries.held_by(own.geometry, points).sum(axis=1))
    return sets


def in_region(areas: gpd.GeoDataFrame, study: SavedRun) -> gpd.GeoDataFrame:
    """Return the states or counties that lie, at least in part, in the run's region."""
    if study.grid.region.states:
        return areas[areas["state"].isin(study.grid.region.states)]
    return areas[[not part.is_empty for part in clip(areas.geometry.to_numpy(), study.grid)]]


def _counted(areas: gpd.GeoDataFrame, homes: pd.Index) -> gpd.GeoDataFrame:
    return areas.assign(monitors=homes.value_counts().reindex(areas.index, fill_value=0))


def zonal_means(zones: Zones, array: xr.DataArray) -> xr.DataArray:
    """Return an array with `region` in place of y and x."""
    dims = [dim for dim in array.dims if dim not in ("y", "x")]
    values = zones.mean(array.transpose(*dims, "y", "x").to_numpy())
    coords = {dim: array[dim].to_numpy() for dim in dims if dim in array.coords}
    return xr.DataArray(values, coords, [*dims, "region"])


def _half_widths(study: SavedRun, zones: Zones, name: str) -> xr.DataArray | float:
    """Return the half-widths of the areas' means."""
    refits = study.refits
    if refits is None or name not in refits:
        return np.nan
    return field_half_width(refits, name, partial(zonal_means, zones))


def _change_table(study: SavedRun, zones: Zones, facts: pd.DataFrame) -> pd.DataFrame:
    change = zonal_means(zones, study.response["change"])
    half = (xr.zeros_like(change) + _half_widths(study, zones, "change")).where(
        change["model"] == MAIN_MODEL
    )
    columns = {"change": change, "lower": change - half, "upper": change + half}
    return _long(study, zones, facts, columns, ["model", *_CASE], _decimals(study))


def _scenario_table(study: SavedRun, zones: Zones, facts: pd.DataFrame) -> pd.DataFrame:
    change = zonal_means(zones, study.response["scenario_change"])
    half = _half_widths(study, zones, "scenario_change")
    columns = {"change": change, "lower": change - half, "upper": change + half}
    return _long(study, zones, facts, columns, ["scenario", *_CASE], _decimals(study))


def _people_table(study: SavedRun, zones: Zones, facts: pd.DataFrame) -> pd.DataFrame:
    """Count the people on supported cells where the whole season's sign is robust, or clear."""
    season = study.response.sel(model=MAIN_MODEL, period=OVERALL, drop=True)
    change, supported = season["change"], season["supported"] == 1
    signs = dict.fromkeys(("", "clearly_"), xr.full_like(change, np.nan))
    signs[""] = season.get("robust_sign", signs[""])
    if study.refits is not None:
        signs["clearly_"] = xr.apply_ufunc(
            clear_sign,
            change.where(supported),
            season["upper"],
            study.refits.sizes["refit"],
            input_core_dims=[("y", "x"), ("y", "x"), ()],
            output_core_dims=[("y", "x")],
            vectorize=True,
        )

    def people(cells: xr.DataArray) -> xr.DataArray:
        return (zonal_means(zones, cells).fillna(0) * zones.people.sum(axis=1)).round()

    columns = {
        f"people_{kind}{way}": people((sign == value) & supported).where(bool(sign.count()))
        for kind, sign in signs.items()
        for way, value in (("rising", 1), ("falling", -1))
    }
    unsupported = facts["population"].to_numpy() - people(supported)
    columns["people_unsupported"] = unsupported.clip(min=0)
    return _long(study, zones, facts, columns, ["quantile", "delta"], decimals=0)


def _newly_exceeding(study: SavedRun, population: pd.Series) -> pd.DataFrame:
    """Count the counties whose design value would newly exceed the standard, and their people."""
    table = study.table(_DESIGN_VALUES)
    newly = table["newly_exceeds"].astype(bool)
    people = population.reindex(table["region"], fill_value=0).to_numpy() * newly
    counted = table[["scenario", "delta"]].assign(counties=newly, population=people)
    return counted.groupby(["scenario", "delta"], as_index=False, sort=False).sum()


def _decimals(study: SavedRun) -> int:
    """Four more than the figures show."""
    return Scale.fitting("", study.response["change"].sel(model=MAIN_MODEL).to_numpy()).decimals + 4


def _exceedance_table(study: SavedRun, zones: Zones, facts: pd.DataFrame) -> pd.DataFrame:
    change = zonal_means(zones, study.response["exceedance_change"])
    half = _half_widths(study, zones, "exceedance_change")
    columns = {
        "days": zonal_means(zones, study.response["exceedance_days"]),
        "days_change": change,
        "lower": change - half,
        "upper": change + half,
    }
    if "exceedance_change_by_year" in study.response:
        by_year = zonal_means(zones, study.response["exceedance_change_by_year"])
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
    share = zonal_means(zones, study.response["supported"].astype(float).where(study.filled)).round(
        4
    )
    values = xr.Dataset(columns).round(decimals).assign(supported_share=share)
    table = values.to_dataframe(["region", *dims]).reset_index()
    facts = facts.round(4).rename_axis("region").reset_index()
    facts = facts.astype(dict.fromkeys(facts.select_dtypes(exclude=["number", "bool"]), "category"))
    rows = facts.iloc[table.pop("region")].reset_index(drop=True)
    names = ["region", "name"]
    return pd.concat([rows[names], table, rows.drop(columns=names)], axis=1)


def weights_readings(study: SavedRun, people: Population) -> list[str]:
    """Return how the weights were read."""
    has_connecticut = "CT" in set(in_region(boundaries.states(), study)["state"])
    return [f"{_READING} {note}" for note in people.notes if note != CONNECTICUT or has_connecticut]


def weights_warnings(study: SavedRun, people: Population) -> list[str]:
    """Return the codes that match no county, and the counties that are left out."""
    if not isinstance(people.weights, CountyWeights):
        return []
    return [
        *_naming(_UNMATCHED, people.weights.unmatched),
        *_naming(_LEFT_OUT, _left_out(study, people.weights)),
    ]


def _left_out(study: SavedRun, weights: Weights | None) -> pd.Index:
    """Return the region's counties that a table by county has no row for."""
    counties = in_region(boundaries.counties(), study).index
    if not isinstance(weights, CountyWeights):
        return counties[:0]
    return counties.difference(weights.counts.index)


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
