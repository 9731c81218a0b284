"""Tables of the response by state, by county and by the user's own polygons."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from data_pipeline import Sources
from data_pipeline.covariates import TEMPERATURES
from data_pipeline.errors import OzoneError, SettingsError
from data_pipeline.files import sha256
from data_pipeline.notes import first_few
from maps import boundaries, project, read_polygons
from maps.panels import Scale
from maps.zones import CountyWeights, Zones, clip
from ozone.prepare.target import OVERALL
from ozone.prepare.weights import CENSUS, Population, load_population
from ozone.recipes import COMPARED_MODEL
from ozone.response.intervals import clear_sign, field_half_width
from ozone.response.mapping import range_of_years, with_compared_network
from ozone.response.spread import model_range
from ozone.store import upgrades
from ozone.store.contents import REGIONS_ABOUT, regions_about
from ozone.store.record import write_json
from ozone.store.saved_run import SavedRun
from ozone.store.tables import (
    with_form,
    with_pathways,
    without_ozone_form,
    write_by_scenario,
    write_csv,
)

MOST_NAMED = 12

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
    readings = weights_readings(study, people) if people else []
    warnings = weights_warnings(study, people) if people else []
    for reading in readings:
        log.debug(reading)

    sets = _area_sets(study, polygons, people)
    for name, areas in sets.items():
        facts = areas.facts
        write_by_scenario(areas.changes(), folder, f"regions/{name}")
        write_by_scenario(areas.exceedances(), folder, f"regions/{name}-exceedances")
        if "population" in facts:
            write_csv(areas.people_affected(), folder / f"regions/{name}-people.csv")
        if name in ("states", "custom"):
            unmapped = (facts["mapped_share"] == 0) & ~facts["nearest_cell"]
            warnings += _naming(
                "Areas outside the mapped cells have no values", facts["name"][unmapped]
            )
            if people:
                warnings += _naming(
                    "Areas with no population in the weights are averaged by area",
                    facts["name"][(facts["weighting"] == "area") & ~unmapped],
                )

    counties = sets["counties"].facts
    if "population" in counties and study.has_table("design_values_counties"):
        values = with_form(study.table("design_values_counties"), study.settings.daily_standard)
        newly = values["newly_exceeds"].astype(bool)
        living = counties["population"].reindex(values["region"], fill_value=0).to_numpy()
        cases = ["scenario", "delta", "form"]
        counts = values[cases].assign(counties=newly, population=living * newly)
        sums = counts.groupby(cases, as_index=False, sort=False).sum()
        sums = with_pathways(sums, study.futures)
        write_csv(
            without_ozone_form(sums, study.settings.pollutant),
            folder / "regions/newly-exceeding.csv",
        )

    about = {
        "polygons": polygons and str(Path(polygons).expanduser().resolve()),
        "weights": people and people.source,
        "weights_label": people and people.label,
        "weights_sha256": people and sha256(people.path),
        "weights_columns": people.columns if people else {},
        "custom_monitors": monitors_in(study, sets["custom"].outlines) if polygons else {},
        "counties": len(counties),
        "counties_left_out": len(_counties_left_out(study, people)),
        "readings": readings,
        "warnings": warnings,
    }
    write_json(about, folder / REGIONS_ABOUT)
    return warnings


@dataclass(frozen=True)
class Areas:
    """One set of areas, such as the states, with the cells' weights in each. It makes tables."""

    study: SavedRun
    outlines: gpd.GeoDataFrame
    zones: Zones
    people: Population | None

    @cached_property
    def facts(self) -> pd.DataFrame:
        """What is true of each area in every case, such as its name and its monitors."""
        facts = self.outlines.drop(columns="geometry").join(self.zones.coverage)
        if self.people and self.people.are_people:
            facts["population"] = self.zones.population.round()
        return facts

    def changes(self) -> pd.DataFrame:
        """The mean change and its interval, under each scenario and by the ReLU FNN."""
        fields = self.study.fields
        means = means_with_bounds(self.study, self.zones, "change")
        means["compared_change"] = zonal_means(self.zones, fields["compared_change"])
        if (by_model := self.study.model_changes) is not None:
            means.update(model_range(zonal_means(self.zones, by_model), self.study.scenarios))
        shown = Scale.fitting("", fields["change"].isel(scenario=0).to_numpy()).decimals
        cases = ["scenario", "quantile", "delta", "period"]
        values = with_compared_network(means).round(shown + 4)
        if "warming" in fields:
            values["local_warming"] = zonal_means(self.zones, local_warming(self.study)).round(4)
        return self._table(values, cases)

    def exceedances(self) -> pd.DataFrame:
        """The days above the standard and their change, under each scenario that has them."""
        fields = self.study.fields
        change = means_with_bounds(self.study, self.zones, "exceedance_change")
        by_year = zonal_means(self.zones, fields["exceedance_change_by_year"])
        columns = xr.Dataset(
            {
                "days": zonal_means(self.zones, fields["exceedance_days"]),
                "days_change": change["change"],
                "lower": change["lower"],
                "upper": change["upper"],
                **range_of_years(by_year),
            }
        )
        counted = scenarios_with_days(fields)
        return self._table(columns.sel(scenario=counted).round(4), ["scenario", "delta"])

    def people_affected(self) -> pd.DataFrame:
        """The people on supported cells where the season's sign is shared, or is clear."""
        paper = self.study.fields.isel(scenario=0, drop=True)
        season = paper.sel(period=OVERALL, drop=True)
        supported = season["supported"] == 1
        unknown = xr.full_like(season["change"], np.nan)
        signs = {"people": season.get("robust_sign", unknown), "people_clearly": unknown}
        if self.study.refit_fields is not None:
            signs["people_clearly"] = xr.apply_ufunc(
                clear_sign,
                season["change"].where(supported),
                season["upper"],
                self.study.refit_fields.sizes["refit"],
                input_core_dims=[("y", "x"), ("y", "x"), ()],
                output_core_dims=[("y", "x")],
                vectorize=True,
            )

        def living_on(cells: xr.DataArray) -> xr.DataArray:
            share = zonal_means(self.zones, cells).fillna(0)
            return (share * self.zones.people.sum(axis=1)).round()

        columns = xr.Dataset()
        for name, sign in signs.items():
            is_known = bool(sign.count())
            for direction, value in {"rising": 1, "falling": -1}.items():
                count = living_on((sign == value) & supported)
                columns[f"{name}_{direction}"] = count.where(is_known)
        unsupported = self.facts["population"].to_numpy() - living_on(supported)
        columns["people_unsupported"] = unsupported.clip(min=0)
        return self._table(columns, ["quantile", "delta"])

    def _table(self, values: xr.Dataset, cases: Sequence[str]) -> pd.DataFrame:
        supported = self.study.fields["supported"].astype(float).where(self.study.filled)
        values["supported_share"] = zonal_means(self.zones, supported).round(4)
        table = area_table(values, cases, self.facts.round(4))
        return with_pathways(table, self.study.futures)


def local_warming(study: SavedRun) -> xr.DataArray:
    """The °C that each Δ of a pattern stands for in each period, as the mean of high and low."""
    fields = study.fields
    held = [name for name in TEMPERATURES if name in study.record["variables"]]
    by_month = fields["warming"].sel(temperature=held).mean("temperature").rename(month="period")
    season = by_month.mean("period").expand_dims(period=[OVERALL])
    return xr.concat([by_month, season], "period").where(study.filled) * fields["delta"]


def area_table(values: xr.Dataset, cases: Sequence[str], facts: pd.DataFrame) -> pd.DataFrame:
    """One row for each area and case: its code and name, the case, the values, then its facts."""
    table = values.to_dataframe(["region", *cases]).reset_index()
    facts = facts.rename_axis("region").reset_index().iloc[table.pop("region")]
    facts = facts.reset_index(drop=True)
    names = ["region", "name"]
    return pd.concat([facts[names], table, facts.drop(columns=names)], axis=1)


def zonal_means(zones: Zones, array: xr.DataArray) -> xr.DataArray:
    """An array with `region` in place of y and x."""
    dims = [dim for dim in array.dims if dim not in ("y", "x")]
    values = zones.mean(array.transpose(*dims, "y", "x").to_numpy())
    coords = {dim: array[dim].to_numpy() for dim in dims if dim in array.coords}
    return xr.DataArray(values, coords, [*dims, "region"])


def means_with_bounds(study: SavedRun, zones: Zones, name: str) -> xr.Dataset:
    """The areas' means of a field as ``change``, with their ``lower`` and ``upper``."""
    mean = partial(zonal_means, zones)
    change = mean(study.fields[name])
    refits = study.refit_fields
    half = np.nan if refits is None else field_half_width(refits, name, mean)
    return xr.Dataset({"change": change, "lower": change - half, "upper": change + half})


def scenarios_with_days(fields: xr.Dataset) -> list[str]:
    """The scenarios for which a run counted extra days. Earlier releases did for the first."""
    first, *others = fields["scenario"].data.tolist()
    days = fields["exceedance_days"]
    return [first, *(name for name in others if days.sel(scenario=name).count())]


def observed_days(study: SavedRun) -> pd.Series:
    """The days a season above the standard that each monitor recorded in the training years.

    It is the share of its reported days that were above, times the season's length, so that gaps
    and sampling every third day do not lower it. A season counts if each of its months has a day.
    """
    if not upgrades.has_rows(study.record):
        return pd.Series(dtype=float)
    settings = study.settings
    season = settings.season
    days = study.observed[season.contains(study.observed["date"])]
    days = days.assign(
        year=season.year_of(days["date"]),
        month=days["date"].dt.month,
        is_above=days["value"] >= settings.least_exceedance,
    )
    months = days.groupby(["site", "year", "month"], observed=True)["is_above"].agg(["sum", "size"])
    months = months[months.index.get_level_values("year").isin(settings.train_years)]
    is_whole = months.groupby(["site", "year"])["size"].transform("size") == len(season.months)
    totals = months[is_whole].groupby("site", observed=True).sum().rename(index=str)
    return totals["sum"] / totals["size"] * len(season.dates(settings.year))


def in_region(areas: gpd.GeoDataFrame, study: SavedRun) -> gpd.GeoDataFrame:
    """The states or counties that lie, at least in part, in the run's region."""
    if study.grid.region.states:
        return areas[areas["state"].isin(study.grid.region.states)]
    if counties := study.grid.region.counties:
        return areas[areas.index.isin([*counties, *(code[:2] for code in counties)])]
    return areas[~shapely.is_empty(clip(areas.geometry.to_numpy(), study.grid))]


def earlier_file(folder: Path, option: str) -> str | None:
    """The "polygons" or "weights" that a folder's regional tables were made with."""
    name = regions_about(folder)[option]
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
        columns = regions_about(folder)["weights_columns"] | dict(columns or {})
    return load_population(weights, sources, columns) if weights else None


def weights_readings(study: SavedRun, people: Population) -> list[str]:
    """How the weights were read."""
    states = set(in_region(boundaries.states(), study)["state"])
    local = [text for state, text in people.notes.state_readings if state in states]
    return [f"Weights: {reading}" for reading in people.notes.readings + local]


def weights_warnings(study: SavedRun, people: Population) -> list[str]:
    """The codes that match no county, and the counties that are left out."""
    if not isinstance(people.weights, CountyWeights):
        return []
    unmatched = people.weights.unmatched
    left_out = _counties_left_out(study, people)
    return [
        *_naming("Weights are ignored for codes of no county that we map", unmatched),
        *_naming("Counties that the weights leave out count as zero in larger areas", left_out),
    ]


def own_areas(
    study: SavedRun, polygons: str | Path | gpd.GeoDataFrame, people: Population | None
) -> Areas:
    """The user's polygons, as areas."""
    if not isinstance(polygons, str | Path | gpd.GeoDataFrame):
        raise SettingsError(
            f"Give a file of polygons or a GeoDataFrame, not a {type(polygons).__name__}: for one "
            "shape in degrees, geopandas.GeoDataFrame(geometry=[shape], crs=4326)."
        )
    outlines = read_polygons(polygons)
    outlines["monitors"] = list(map(len, monitors_in(study, outlines).values()))
    weights = people.weights if people else None
    return Areas(
        study, outlines, Zones.of(outlines.geometry, study.grid, study.filled, weights), people
    )


def monitors_in(study: SavedRun, outlines: gpd.GeoDataFrame) -> dict[str, list[str]]:
    """The region's monitors that lie in each area, by its code."""
    monitors = study.monitors[study.monitors["inside"]]
    points = shapely.points(*project(monitors["lat"], monitors["lon"]))
    held = boundaries.held_by(outlines.geometry, points)
    sites = monitors["site"].to_numpy()
    return {code: sites[row].tolist() for code, row in zip(outlines.index, held, strict=True)}


def means_over(areas: Areas) -> pd.DataFrame:
    """Each area's change under each scenario, with its extra days beside it."""
    changes = areas.changes()
    changes = changes[changes["scenario"] != COMPARED_MODEL]
    keys = ["region", "scenario", "delta"]
    days = areas.exceedances().rename(columns={"lower": "days_lower", "upper": "days_upper"})
    days = days[[*keys, "days", "days_change", "days_lower", "days_upper"]]
    return changes.merge(days, "left", keys)


def _area_sets(
    study: SavedRun, polygons: str | Path | None, people: Population | None
) -> dict[str, Areas]:
    """Each table's areas. A region of whole states is added up from its counties."""
    region = study.grid.region
    monitors = study.monitors[study.monitors["inside"]]

    def with_monitors(areas: gpd.GeoDataFrame, codes: pd.Series) -> gpd.GeoDataFrame:
        areas = in_region(areas, study)
        return areas.assign(monitors=codes.value_counts().reindex(areas.index, fill_value=0))

    def zones_of(areas: gpd.GeoDataFrame) -> Zones:
        weights = people.weights if people else None
        return Zones.of(areas.geometry, study.grid, study.filled, weights)

    counties = with_monitors(boundaries.counties(), monitors["county"])
    states = with_monitors(boundaries.states(), monitors["county"].str[:2])
    overall = gpd.GeoDataFrame(
        {"name": region.name, "monitors": len(monitors)}, ["all"], geometry=[region.geometry]
    )
    by_county = zones_of(counties)
    if region.states:
        whole = by_county.joined(overall.geometry, ["all"] * len(counties))
        by_state = by_county.joined(states.geometry, counties.index.str[:2])
    else:
        whole = zones_of(overall)
        by_state = zones_of(states)
    sets = {
        "overall": Areas(study, overall, whole, people),
        "states": Areas(study, states, by_state, people),
        "counties": Areas(study, counties, by_county, people),
    }
    if polygons is not None:
        sets["custom"] = own_areas(study, polygons, people)
    return sets


def _counties_left_out(study: SavedRun, people: Population | None) -> list[str]:
    """The region's counties that a table by county has no row for."""
    if not people or not isinstance(people.weights, CountyWeights):
        return []
    counties = in_region(boundaries.counties(), study).index
    return counties.difference(people.weights.counts.index).tolist()


def _naming(problem: str, names: Sequence[str] | pd.Series) -> list[str]:
    return [f"{problem}: {first_few(names, MOST_NAMED)}."] if len(names) else []
