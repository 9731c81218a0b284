"""The numbers behind the page's map, tables and search, packed small enough to send by mail.

A vector holds the map's cells and then the named places. data.js unpacks them.
"""

import base64
import io
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from matplotlib import colormaps, colors
from numpy.typing import ArrayLike
from PIL import Image

from data_pipeline.errors import OzoneError
from maps import boundaries, project
from maps.grid import CELL
from maps.panels import GREY, MIXED, ROUND_LIMITS, Outlines, Scale
from ozone.prepare.target import OVERALL
from ozone.recipes import COMPARED_MODEL
from ozone.report.view import PAPER, View, rows_for
from ozone.report.words import capitalised, day_name, model_name
from ozone.response.intervals import BOUNDS
from ozone.response.mapping import range_of_years, with_compared_network
from ozone.response.spread import MODEL_BOUNDS
from ozone.store import upgrades

MISSING = -(2**30)
AREAS = {"overall": "region", "states": "state", "custom": "area", "counties": "county"}
MOST_OWN_AREAS = 1000
DAY_DECIMALS = 2
DAYS = ("days", "lowest_year", "highest_year", "days_change", "lower", "upper")
PEOPLE = ("people_rising", "people_falling", "people_unsupported")
PEAKS = (*BOUNDS, "warmed_design_value", "warming_to_exceed", "newly_exceeds")


def pack(values: ArrayLike, decimals: int = 0) -> str:
    """Return values as whole steps of the last decimal: differenced, split by byte, deflated."""
    steps = _steps(values, decimals).clip(MISSING + 1, -MISSING - 1)
    whole = np.where(np.isnan(steps), MISSING, steps).astype("<i4")
    differences = np.diff(whole, prepend=np.int32(0))
    # Zigzag coding: a small value of either sign stays small.
    unsigned = (differences << 1) ^ (differences >> 31)
    planes = unsigned.view("uint8").reshape(-1, 4).T
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)
    deflated = deflate.compress(planes.tobytes()) + deflate.flush()
    return base64.b64encode(deflated).decode("ascii")


def pack_estimates(bounds: np.ndarray, decimals: int) -> list[str]:
    """Return changes with their lower and upper ends, (levels, 3, places), in the least room.

    Rounding would lose the sign of a small value, so the first text has it: ±1, or ±2 where the
    interval leaves out zero. The next are the change and its distance from the lower end, each
    minus the level before's. The last is how much further the upper end is.
    """
    change, lower, upper = bounds.swapaxes(0, 1)
    marks = np.sign(np.nan_to_num(change)) * (1 + ((lower > 0) | (upper < 0)))
    change, lower, upper = _steps(bounds.swapaxes(0, 1), decimals)
    vectors = [marks, np.diff(change, axis=0, prepend=0)]
    if not np.isnan(lower).all():
        vectors += [np.diff(change - lower, axis=0, prepend=0), upper + lower - 2 * change]
    return [pack(vector.ravel()) for vector in vectors]


def pack_lines(shapes: ArrayLike) -> dict[str, str]:
    """Return each vertex of some lines in km, with the number of its line and of its shape."""
    parts, shape = shapely.get_parts(shapes, return_index=True)
    vertices, line = shapely.get_coordinates(parts, return_index=True)
    x, y = vertices.T / 1000
    return {"x": pack(x, 1), "y": pack(y, 1), "line": pack(line), "shape": pack(shape[line])}


def _steps(values: ArrayLike, decimals: int) -> np.ndarray:
    return np.rint(np.asarray(values, dtype=float) * 10.0**decimals)


def picture(path: Path) -> str:
    """Return a PNG file as an address that holds it, at a size for the screen."""
    small = io.BytesIO()
    try:
        with Image.open(path, formats=["PNG"]) as image:
            reduced = image.convert("RGB").reduce(max(1, image.width // 1000))
            reduced.save(small, "WEBP", quality=85)
    except OSError as error:
        raise OzoneError(f"{path} is missing or damaged. Repeat the analysis.") from error
    return f"data:image/webp;base64,{base64.b64encode(small.getvalue()).decode('ascii')}"


class NamedPlaces:
    """A `frame` with a row for each area, in the order of `AREAS`, and then for each monitor."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.sets = dict(AREAS)
        if not (view.regions_from / "regions/custom.csv").is_file():
            del self.sets["custom"]
        parts = [*(_areas(view, name) for name in self.sets), _monitors(view)]
        self.frame = pd.concat(parts, ignore_index=True)

    def spread(
        self,
        tables: Mapping[str, pd.DataFrame | None],
        axes: Mapping[str, Sequence[Any]],
        columns: Sequence[str],
    ) -> np.ndarray:
        """Return `columns` from a table for each kind of place, as (*axes, columns, places)."""
        values = np.full((*map(len, axes.values()), len(columns), len(self.frame)), np.nan)
        for kind, table in tables.items():
            codes = self.frame["id"][self.frame["kind"] == kind]
            if table is None or codes.empty:
                continue
            keys = {**axes, "site" if kind == "monitor" else "region": codes}
            at = np.array([_positions(table[name], labels) for name, labels in keys.items()])
            known = (at >= 0).all(axis=0)
            *case, place = at[:, known]
            rows = table.reindex(columns=columns).to_numpy(dtype=float)[known]
            values[*case, :, codes.index.to_numpy()[place]] = rows
        return values

    def tables(
        self, suffix: str, at_monitors: pd.DataFrame, columns: list[str] | None = None
    ) -> dict[str, pd.DataFrame]:
        """Return one of the tables by scenario, for each kind of place."""
        areas = {
            kind: self.view.by_scenario(f"regions/{name}{suffix}", columns)
            for name, kind in self.sets.items()
        }
        return areas | {"monitor": at_monitors}

    def for_page(self) -> dict[str, Any]:
        frame = self.frame
        towns = self.view.cities
        outlines = pd.concat([boundaries.states(), boundaries.counties()]).geometry
        shapes = outlines.reindex(frame["id"].where(frame["kind"].isin(["state", "county"])))
        return {
            "named": {
                name: column.astype(object).where(column.notna(), None).tolist()
                for name, column in frame.items()
            },
            "outlines": pack_lines(shapely.boundary(shapes.to_numpy())),
            "stateNames": dict(boundaries.states()[["state", "name"]].to_numpy()),
            "areaMonitors": self.view.regions_about["custom_monitors"],
            "cities": {
                "population": pack(towns["population"]),
                "name": towns["name"].tolist(),
                "state": towns["state"].tolist(),
                "county": pack(towns["county"].astype(int)),
                "x": pack(towns["x"]),
                "y": pack(towns["y"]),
            },
        }


def _positions(column: pd.Series, labels: Sequence[Any]) -> np.ndarray:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return pd.Index(labels).get_indexer(distinct)[codes]


def _areas(view: View, name: str) -> pd.DataFrame:
    rows = view.by_scenario(f"regions/{name}-exceedances").drop_duplicates("region")
    rows = rows.head(MOST_OWN_AREAS) if name == "custom" else rows
    frame = rows.filter(["region", "name", "state", "monitors", "population"])
    frame = frame.rename(columns={"region": "id"}).round()
    may_be_cut = name == "custom" or not (view.grid.region.states or name == "overall")
    notes = {
        "nearest cell": rows["nearest_cell"],
        "part": may_be_cut & rows["mapped_share"].between(0, 0.8, "neither"),
    }
    basis = "people" if "population" in rows else "weight"
    frame["basis"] = np.where(rows["weighting"] == "area", "area", basis)
    frame["note"] = np.select(list(notes.values()), list(notes), "")
    if name in ("states", "counties"):
        areas = boundaries.states() if name == "states" else boundaries.counties()
        points = shapely.point_on_surface(areas.geometry[frame["id"]].to_numpy())
        frame[["x", "y"]] = (shapely.get_coordinates(points) / 1000).round(1)
    if name == "counties":
        frame["name"] = list(map(boundaries.county_name, frame["id"], frame["name"]))
    return frame.assign(kind=AREAS[name])


def _monitors(view: View) -> pd.DataFrame:
    sites = view.monitors
    if view.forms:  # A monitor that was not trained on may still set its county's design value.
        every = view.study.all_monitors
        shown = [*sites["site"], *view.design_values(view.forms[0])["site"]]
        sites = every[every["inside"] & every["site"].isin(shown)]
    sites = sites.set_index("site").sort_index()
    x, y = project(sites["lat"], sites["lon"])
    frame = sites[["name", "county"]].assign(
        kind="monitor",
        state=sites["county"].str[:2].map(boundaries.POSTAL_CODES),
        x=np.round(x / 1000, 1),
        y=np.round(y / 1000, 1),
    )
    case = {"scenario": PAPER, "delta": view.delta}
    peaks = rows_for(view.by_scenario("exceedances"), case).set_index("site")
    fourth = upgrades.fourth_highest(peaks, view.pollutant["standard"])
    frame["year"] = peaks["year"]
    frame["peak"] = fourth
    if view.forms:
        values = view.design_values(view.forms[0]).drop_duplicates("site").set_index("site")
        frame["design_value"] = values["design_value"].where(values["valid"])
        frame[["last_year", "current"]] = values[["last_year", "current"]]
        if not view.shows_fourth_highest:
            frame["peak"] = values["last_year_value"].where(fourth.notna())
    frame["observed_days"] = view.observed_days.round(DAY_DECIMALS)
    frame["peak"] = frame["peak"].map(lambda value: float(f"{value:.4g}"))
    return frame.rename_axis("id").reset_index()


@dataclass(frozen=True)
class Cases:
    """What the page offers. `changes` is by Δ, period and answer, and `rest` by Δ."""

    deltas: list[float]
    periods: list[str]
    changes: list[list[dict[str, list[str]]]]
    rest: list[dict[str, Any]]


def pack_cases(view: View, places: NamedPlaces, room: int) -> Cases:
    """Pack all that fits in `room` bytes: the months go first, then the Δ far from the headline."""
    changes = _changes(view, places)
    by_delta = _ByDelta(view, places)

    @cache
    def packed(delta: float, period: str) -> dict[str, list[str]]:
        at = slice(None), view.deltas.index(delta), view.periods.index(period)
        return {
            answer: pack_estimates(values[at], view.decimals)
            for answer, values in changes.items()
            if answer != "models" or period == OVERALL
        }

    rest = cache(by_delta.packed)

    def fits(deltas: list[float], periods: list[str]) -> bool:
        size = 0
        for delta in deltas:
            size += len(str([rest(delta), *(packed(delta, period) for period in periods)]))
            if size > room:
                return False
        return True

    deltas = view.deltas
    periods = view.periods
    by_nearness = sorted(view.deltas, key=lambda delta: abs(delta - view.delta))
    for count in (len(by_nearness), 8, 4, 1):
        if fits(deltas, periods):
            break
        deltas = sorted(by_nearness[:count])
        periods = [OVERALL]
    packed_changes = [[packed(delta, period) for period in periods] for delta in deltas]
    return Cases(deltas, periods, packed_changes, list(map(rest, deltas)))


def _changes(view: View, places: NamedPlaces) -> dict[str, np.ndarray]:
    """Return each answer at the cells and then the places: (level, Δ, period, bound, place).

    The answer "models" has the range between climate models as its bounds. For want of room,
    the page has it for the whole season alone.
    """
    fields = with_compared_network(view.fields)
    dims = ("scenario", "quantile", "delta", "period")
    axes = {dim: fields[dim].data.tolist() for dim in dims}
    columns = list(map(str, fields.data_vars))
    tables = places.tables("", view.by_scenario("sites"), ["region", *dims, *columns])
    values = _with_cells(view, fields, dims, places.spread(tables, axes, columns))
    by_scenario = dict(zip(axes["scenario"], values, strict=True))
    answers = {name: own[..., : len(BOUNDS), :] for name, own in by_scenario.items()}
    if view.spread_scenario:
        at = [columns.index(name) for name in ("change", *MODEL_BOUNDS)]
        answers["models"] = by_scenario[view.spread_scenario][..., at, :]
    return answers


def _with_cells(
    view: View, fields: xr.Dataset, dims: Sequence[str], named: np.ndarray
) -> np.ndarray:
    """Return the fields at the cells and then `named`, as (*dims, fields, places)."""
    cells = fields.to_dataarray().transpose(*dims, "variable", "y", "x").to_numpy()
    return np.concatenate([cells[..., view.grid.mask], named], axis=-1)


class _ByDelta:
    """Support, days above the standard, peaks and people, none of which go by month."""

    def __init__(self, view: View, places: NamedPlaces) -> None:
        self.view = view
        by_delta = {"delta": view.deltas}
        monitors = view.by_scenario("exceedances")
        tables = places.tables(
            "-exceedances", monitors.rename(columns={f"days_{name}": name for name in DAYS})
        )
        self.supported = places.spread(tables, by_delta, ["supported_share"])[:, 0]
        # A monitor is supported as its cell is, so that the tables agree with the map.
        at_monitors = places.frame[places.frame["kind"] == "monitor"]
        cells = view.grid.nearest_cells(1000 * at_monitors["x"], 1000 * at_monitors["y"])
        for by_place, delta in zip(self.supported, view.deltas, strict=True):
            by_place[at_monitors.index] = view.supported(delta)[cells]

        fields = view.fields.sel(scenario=view.with_days)
        days = fields[["exceedance_days"]]
        days.update(range_of_years(fields["exceedance_change_by_year"]))
        days.update(fields[[f"exceedance_{name}" for name in BOUNDS]])
        named = places.spread(tables, by_delta | {"scenario": view.with_days}, DAYS)
        self.days = _with_cells(view, days, ("delta", "scenario"), named)

        people = {kind: view.table(f"regions/{name}-people") for name, kind in places.sets.items()}
        self.people = places.spread(people, by_delta | {"quantile": view.quantiles}, PEOPLE)
        if view.forms:
            peaks = view.design_values(view.forms[0])
        else:
            peaks = monitors.rename(columns={"fourth_highest_change": "change"})
        axes = by_delta | {"scenario": list(view.scenarios)}
        self.peaks = places.spread({"monitor": peaks}, axes, PEAKS)

    def packed(self, delta: float) -> dict[str, Any]:
        view = self.view
        at = view.deltas.index(delta)
        supported = np.append(view.supported(delta)[view.grid.mask], self.supported[at])
        return {
            "supported": pack(supported, 2),
            "people": [[pack(counts) for counts in level] for level in self.people[at]],
            "days": {
                name: [
                    pack_estimates(days[None, 3:], DAY_DECIMALS),
                    *(pack(row, DAY_DECIMALS) for row in days[:3]),
                ]
                for name, days in zip(view.with_days, self.days[at], strict=True)
            },
            "peaks": {
                name: [
                    pack_estimates(peaks[None, :3], view.decimals),
                    *(pack(row, 2) for row in peaks[3:]),
                ]
                for name, peaks in zip(view.scenarios, self.peaks[at], strict=True)
            },
        }


def map_data(view: View) -> dict[str, Any]:
    """Return the grid and its outlines in km, and the colours."""
    grid = view.grid
    outlines = Outlines.around(grid)
    ramp = colormaps[Scale("").colormap](np.linspace(0, 1, 11))
    return {
        "west": grid.bounds[0] / 1000,
        "north": grid.bounds[3] / 1000,
        "columns": grid.x.size,
        "rows": grid.y.size,
        "cell": CELL / 1000,
        "frame": [edge / 1000 for edge in outlines.frame],
        "cells": pack(np.flatnonzero(grid.mask)),
        "filled": pack(view.filled[grid.mask]),
        "lat": pack(grid.lat[grid.mask], 2),
        "lon": pack(grid.lon[grid.mask], 2),
        "lines": pack_lines([outlines.states, outlines.region]),
        "colours": [colors.to_hex(colour) for colour in ramp],
        "grey": GREY,
        "mixed": MIXED,
        "roundLimits": ROUND_LIMITS,
    }


def answer_names(view: View) -> dict[str, str]:
    """Return the scenarios' labels, and then that of the network that the paper compares with."""
    names = {name: capitalised(label) for name, label in view.labels.items()}
    return names | {COMPARED_MODEL: f"{model_name(COMPARED_MODEL)}, to compare"}


def controls(view: View, cases: Cases) -> list[dict[str, Any]]:
    """Return the menus. An option has a value, a text, and a phrase for use within a sentence."""
    layers = {"agreed": f"What {view.all} scenarios share"} if view.has_scenarios else {}
    layers |= answer_names(view)
    layers["days"] = f"Extra days above {view.standard}"
    if len(view.with_days) > 1:
        layers["days"] = f"Extra days: what {view.all} share"
        layers |= {f"days-{name}": f"Extra days: {view.labels[name]}" for name in view.with_days}
    layers[COMPARED_MODEL] = layers.pop(COMPARED_MODEL)
    weather = "on the weather of " if view.futures else ""
    options = {
        "show": [(name, text, text) for name, text in layers.items()],
        "quantile": [
            (level, capitalised(day_name(level)), day_name(level)) for level in view.quantiles
        ],
        "delta": [(delta, view.shift(delta), view.warming(delta)) for delta in cases.deltas],
        "period": [
            (period, period.replace(OVERALL, "Whole season"), weather + view.when(period))
            for period in cases.periods
        ],
    }
    labels = {"show": "Map", "quantile": "Kind of day", "delta": "Warming", "period": "Period"}
    first = view.case() | {"show": next(iter(layers))}
    return [
        {"id": name, "label": label, "options": options[name], "first": first[name]}
        for name, label in labels.items()
    ]
