"""What the page's map is drawn from, and the choices that its controls offer.

Every case's values, for the map's cells and then the named places, as far as they fit.

The places that a reader can look up: areas and monitors, which have values, and cities.

Numbers, lines and pictures, packed small enough to send by mail. data.js unpacks them.
"""

import base64
import io
import itertools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import shapely
import xarray as xr
from matplotlib import colormaps, colors
from numpy.typing import ArrayLike
from PIL import Image

from data_pipeline.errors import OzoneError
from maps import boundaries, project
from maps.grid import CELL
from maps.panels import GREY, MIXED, Outlines, Scale
from ozone.recipes import MAIN_MODEL
from ozone.report.finding import rows_for
from ozone.report.view import BOUNDS, CASE, OVERALL, PAPER, View, capitalised, day_name, model_name
from ozone.response.design_values import COMPLETE_YEAR

_MISSING = -(2**30)


def pack(values: ArrayLike, decimals: int = 0) -> str:
    """Return values as whole steps of the last decimal: differenced, split by byte, deflated."""
    steps = _steps(values, decimals).clip(_MISSING + 1, -_MISSING - 1)
    differences = np.diff(
        np.where(np.isnan(steps), _MISSING, steps).astype("<i4"), prepend=np.int32(0)
    )
    planes = ((differences << 1) ^ (differences >> 31)).view("uint8").reshape(-1, 4).T
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)
    return base64.b64encode(deflate.compress(planes.tobytes()) + deflate.flush()).decode("ascii")


def pack_estimates(bounds: np.ndarray, decimals: int) -> list[str]:
    """Return changes with their lower and upper ends, (levels, 3, places), in the least room.

    Rounding would lose the sign of a small value, so the first text has it: ±1, or ±2 where the
    interval leaves out zero. The next are the change and its distance from the lower end, each
    less the level before's. The last is how much further the upper end is.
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
            image.convert("RGB").reduce(max(1, image.width // 1000)).save(small, "WEBP", quality=85)
    except OSError as error:
        raise OzoneError(f"{path} is missing or damaged. Repeat the analysis.") from error
    return f"data:image/webp;base64,{base64.b64encode(small.getvalue()).decode('ascii')}"


AREAS = {"overall": "region", "states": "state", "custom": "area", "counties": "county"}
MOST_OWN_AREAS = 1000
_SUMMER_DAYS = 122  # June to September, when every state monitors.


class NamedPlaces:
    """A `frame` with a row for each area, in the order of `AREAS`, and then for each monitor."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.sets = [
            name for name in AREAS if name != "custom" or view.table("regions/custom") is not None
        ]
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
            own = self.frame["id"][self.frame["kind"] == kind]
            if table is None or own.empty:
                continue
            keys = {**axes, "site" if kind == "monitor" else "region": own}
            at = np.array([_positions(table[name], labels) for name, labels in keys.items()])
            known = (at >= 0).all(axis=0)
            *case, place = at[:, known]
            found = table.reindex(columns=columns).to_numpy(dtype=float)[known]
            values[*case, :, own.index.to_numpy()[place]] = found
        return values

    def regional(self, suffix: str) -> dict[str, pd.DataFrame | None]:
        """Return one of the regional tables for each kind of area."""
        return {AREAS[name]: self.view.table(f"regions/{name}{suffix}") for name in self.sets}

    def changes(self, suffix: str, by: str) -> dict[str, pd.DataFrame | None]:
        """Return the tables of changes `by` model or by scenario, for each kind of place."""
        small = {AREAS[name]: f"regions/{name}{suffix}" for name in self.sets if name != "counties"}
        small["monitor"] = f"sites{suffix}"
        # The counties' half a million rows are read three times as fast without their other text.
        codes = dict.fromkeys(["region", by, "period"], pa.dictionary(pa.int32(), pa.string()))
        types = codes | dict.fromkeys(["quantile", "delta", *BOUNDS], pa.float64())
        options = pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types))
        with (self.view.regions_from / f"regions/counties{suffix}.csv").open("rb") as file:
            counties = pyarrow.csv.read_csv(file, convert_options=options).to_pandas()
        return {kind: self.view.needed(name) for kind, name in small.items()} | {"county": counties}

    def for_page(self) -> dict[str, Any]:
        frame, towns = self.frame, self.view.cities
        outlines = pd.concat([boundaries.states(), boundaries.counties()]).geometry
        shapes = outlines.reindex(frame["id"].where(frame["kind"].isin(["state", "county"])))
        return {
            "named": {
                name: column.astype(object).where(column.notna(), None).tolist()
                for name, column in frame.items()
            },
            "outlines": pack_lines(shapely.boundary(shapes.to_numpy())),
            "stateNames": dict(boundaries.states()[["state", "name"]].to_numpy()),
            "cities": {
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
    rows = view.needed(f"regions/{name}-exceedances").drop_duplicates("region")
    rows = rows.head(MOST_OWN_AREAS) if name == "custom" else rows
    frame = rows.filter(["region", "name", "state", "monitors", "population"])
    frame = frame.rename(columns={"region": "id"}).round()
    may_be_cut = name == "custom" or not (view.grid.region.states or name == "overall")
    notes = {
        "nearest cell": rows["nearest_cell"],
        "part": may_be_cut & rows["mapped_share"].between(0, 0.8, "neither"),
    }
    frame["note"] = np.select(list(notes.values()), list(notes), "")
    if name in ("states", "counties"):
        shapes = (boundaries.states() if name == "states" else boundaries.counties()).geometry
        points = shapely.point_on_surface(shapes.loc[frame["id"]].to_numpy())
        frame[["x", "y"]] = (shapely.get_coordinates(points) / 1000).round(1)
    if name == "counties":
        frame["name"] = list(map(county_name, frame["id"], frame["name"]))
    return frame.assign(kind=AREAS[name])


def county_name(code: str, name: str) -> str:
    """Return a county's name as people say it.

    >>> county_name("39049", "Franklin"), county_name("51510", "Alexandria")
    ('Franklin County', 'Alexandria city')
    """
    if code[:2] == "11" or (code[2:] >= "510" and name.lower().endswith(" city")):
        return name
    return f"{name} {'city' if code[2:] >= '510' else 'Parish' if code[:2] == '22' else 'County'}"


def _monitors(view: View) -> pd.DataFrame:
    sites = view.own_monitors.set_index("site").sort_index()
    x, y = project(sites["lat"], sites["lon"])
    frame = sites[["name", "county"]].assign(
        kind="monitor",
        state=sites["county"].str[:2].map(boundaries.POSTAL_CODES),
        x=np.round(x / 1000, 1),
        y=np.round(y / 1000, 1),
    )
    frame = frame.join(_fourth_highest(view))
    if (values := view.table("design_values")) is not None:
        values = values.drop_duplicates("site").set_index("site")
        frame["design_value"] = values["design_value"].where(values["valid"])
        frame[["last_year", "current"]] = values[["last_year", "current"]]
    return frame.rename_axis("id").reset_index()


def _fourth_highest(view: View) -> pd.DataFrame:
    rows = rows_for(view.needed("exceedances"), {"delta": view.delta}).set_index("site")
    fourth = rows["fourth_highest"]
    if "completeness" not in rows:  # The first release gave a value however short the year was.
        whole = rows["days_reported"] >= COMPLETE_YEAR * _SUMMER_DAYS
        fourth = fourth.where(whole | (fourth > view.pollutant["standard"]))
    return rows[["year"]].assign(fourth_highest=fourth.map(lambda value: float(f"{value:.4g}")))


DAY_DECIMALS = 2
_DAYS = ("days", "days_change", "lower", "upper", "lowest_year", "highest_year")
_DAYS_AT_MONITORS = {f"days_{name}": name for name in _DAYS[2:]}
_PEOPLE = ("people_rising", "people_falling")


@dataclass(frozen=True)
class Cases:
    """What the page offers. `changes` is by Δ, period and answer, and `rest` by Δ."""

    deltas: list[float]
    periods: list[str]
    changes: list[list[dict[str, list[str]]]]
    rest: list[dict[str, Any]]


def pack_cases(view: View, places: NamedPlaces, room: int) -> Cases:
    """Pack all that fits in `room` bytes: the months go first, then the Δ far from the headline."""
    changes, rest = _changes(view, places), _Rest(view, places)

    @cache
    def packed(delta: float, period: str) -> dict[str, list[str]]:
        at = slice(None), view.deltas.index(delta), view.periods.index(period)
        return {
            answer: pack_estimates(np.dstack([cells[at], named[at]]), view.scale.decimals)
            for answer, (cells, named) in changes.items()
        }

    others = cache(rest.packed)
    for deltas, periods in _selections(view):
        parts = (part for d in deltas for part in (others(d), *(packed(d, p) for p in periods)))
        if all(size <= room for size in itertools.accumulate(len(str(part)) for part in parts)):
            break
    by_delta = [[packed(delta, period) for period in periods] for delta in deltas]
    return Cases(deltas, periods, by_delta, list(map(others, deltas)))


def _selections(view: View) -> Iterator[tuple[list[float], list[str]]]:
    yield view.deltas, view.periods
    by_nearness = sorted(view.deltas, key=lambda delta: abs(delta - view.delta))
    for count in (len(by_nearness), 8, 4, 1):
        yield sorted(by_nearness[:count]), [OVERALL]


def _changes(view: View, places: NamedPlaces) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return each answer at the cells and at the places: (level, Δ, period, bound, place)."""
    axes = {"quantile": view.quantiles, "delta": view.deltas, "period": view.periods}
    kinds = [("model", "", "")] + [("scenario", "scenario_", "-scenarios")] * view.has_humidity
    found = {}
    for dim, prefix, suffix in kinds:
        names = view.response[dim].to_numpy().tolist()
        tables = places.changes(suffix, dim)
        named = places.spread(tables, {dim: names, **axes}, BOUNDS)
        fields = [_at_cells(view, view.response[prefix + it], dim, *CASE[1:]) for it in BOUNDS]
        for name, *values in zip(names, np.stack(fields, axis=-2), named, strict=True):
            found[PAPER if name == MAIN_MODEL else name] = (values[0], values[1])
    return found


def _at_cells(view: View, variable: xr.DataArray, *dims: str) -> np.ndarray:
    return variable.transpose(*dims, "y", "x").to_numpy()[..., view.grid.mask]


class _Rest:
    """Support, days above the standard, peaks and people, none of which go by month."""

    def __init__(self, view: View, places: NamedPlaces) -> None:
        self.view, by_delta = view, {"delta": view.deltas}
        at_monitors = view.needed("exceedances").rename(columns=_DAYS_AT_MONITORS)
        tables = places.regional("-exceedances")
        self.supported = places.spread(tables, by_delta, ["supported_share"])[:, 0]
        self.days = places.spread(tables | {"monitor": at_monitors}, by_delta, _DAYS)
        self.people = places.spread(
            places.regional("-people"), by_delta | {"quantile": view.quantiles}, _PEOPLE
        )
        peaks = view.table("design_values")
        if peaks is None:
            peaks = pd.DataFrame(at_monitors[["site", "delta"]])
            peaks = peaks.assign(scenario=PAPER, change=at_monitors["fourth_highest_change"])
        self.peaks = places.spread(
            {"monitor": peaks},
            by_delta | {"scenario": list(view.answers)},
            [*BOUNDS, "warmed_design_value", "warming_to_exceed", "newly_exceeds"],
        )

    def packed(self, delta: float) -> dict[str, Any]:
        view, at = self.view, self.view.deltas.index(delta)
        supported = np.append(view.supported(delta)[view.grid.mask], self.supported[at])
        days = np.hstack([self._days_at_cells(delta), self.days[at]])
        return {
            "supported": pack(supported, 2),
            "days": [pack(days[row], DAY_DECIMALS) for row in (0, 4, 5)],
            "extraDays": pack_estimates(days[None, 1:4], DAY_DECIMALS),
            "people": [[pack(counts) for counts in level] for level in self.people[at]],
            "peaks": {
                name: [
                    pack_estimates(peaks[None, :3], view.scale.decimals),
                    *(pack(row, 2) for row in peaks[3:]),
                ]
                for name, peaks in zip(view.answers, self.peaks[at], strict=True)
            },
        }

    def _days_at_cells(self, delta: float) -> np.ndarray:
        view, mask = self.view, self.view.grid.mask
        fields = [view.field(f"exceedance_{it}", delta=delta)[mask] for it in ("days", *BOUNDS)]
        years = np.full((1, mask.sum()), np.nan)
        if (by_year := view.response.get("exceedance_change_by_year")) is not None:
            years = _at_cells(view, by_year.sel(delta=delta), "year")
        return np.array([*fields, years.min(axis=0), years.max(axis=0)])


def map_data(view: View) -> dict[str, Any]:
    """Return the grid and its outlines in km, and the colours."""
    grid, outlines = view.grid, Outlines.around(view.grid)
    ramp = colormaps[view.scale.colormap](np.linspace(0, 1, 11))
    extra = view.response["exceedance_change"].where(view.response["supported"] == 1)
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
        "limit": view.scale.limit,
        "daysLimit": Scale.fitting("", extra.to_numpy()).limit,
    }


def answer_names(view: View) -> dict[str, str]:
    """Return the three answers, or the one, and then the network that the paper compares with."""
    others = {name: f"{model_name(name)}, to compare" for name in view.models if name != MAIN_MODEL}
    return {name: capitalised(label) for name, label in view.answers.items()} | others


def controls(view: View, cases: Cases) -> list[dict[str, Any]]:
    """Return the menus. An option has a value, a text, and a phrase for use within a sentence."""
    names = answer_names(view)
    layers = {"agreed": "What all three answers share"} if view.has_humidity else {}
    layers |= {name: names.pop(name) for name in view.answers}
    layers |= {"days": f"Extra days above {view.standard}"} if view.has_exceedances else {}
    menus = {
        "show": ("Map", [(name, text, text) for name, text in (layers | names).items()]),
        "quantile": (
            "Kind of day",
            [(level, capitalised(day_name(level)), day_name(level)) for level in view.quantiles],
        ),
        "delta": ("Warming", [(it, view.shift(it), view.scenario(it)) for it in cases.deltas]),
        "period": (
            "Period",
            [(it, "Whole season" if it == OVERALL else it, view.when(it)) for it in cases.periods],
        ),
    }
    first = view.case() | {"show": next(iter(layers))}
    return [
        {"id": name, "label": label, "options": options, "first": first[name]}
        for name, (label, options) in menus.items()
    ]
