"""The numbers behind the report's interactive parts, packed small enough to send by mail."""

import base64
import io
import itertools
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from matplotlib import colormaps, colors
from PIL import Image

from maps import boundaries, project
from maps.grid import CELL
from maps.plotting.outlines import Outlines, polylines
from maps.plotting.scales import GREY
from ozone.errors import OzoneError
from ozone.present.view import CASE, OVERALL, View, level_name, model_name
from ozone.run_folder.tables import read_csv

BUDGET = 8_500_000  # Bytes for the fields. With plotly.js and the rest, the page stays under 15 MB.
BOUNDS = ("change", "lower", "upper")
_MISSING = -(2**30)
_MOST_OBSERVATIONS = 1500


@dataclass(frozen=True)
class PackedFields:
    """The packed fields of the Δ and periods that fit on the page, by the positions of a case."""

    deltas: list[float]
    periods: list[str]
    packed: dict[str, list[str]]


def pack(values: np.ndarray, decimals: int = 0) -> str:
    """Return values as whole steps of the last decimal: differenced, split by byte, deflated.

    `unpack` in report.js reverses this.
    """
    steps = np.rint(values.astype(float) * 10.0**decimals).clip(_MISSING + 1, -_MISSING - 1)
    differences = np.diff(np.nan_to_num(steps, nan=_MISSING).astype("int64"), prepend=0)
    unsigned = ((differences << 1) ^ (differences >> 63)).astype("<u4")
    planes = unsigned.view("uint8").reshape(-1, 4).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 4)).decode("ascii")


def picture(path: Path) -> str:
    """Return a PNG file as an address that holds it, at a size for the screen."""
    small = io.BytesIO()
    try:
        with Image.open(path, formats=["PNG"]) as image:
            image.convert("RGB").reduce(max(1, image.width // 1000)).save(small, "WEBP", quality=85)
    except OSError as error:
        raise OzoneError(f"{path} is missing or damaged. Repeat the analysis.") from error
    return f"data:image/webp;base64,{base64.b64encode(small.getvalue()).decode('ascii')}"


def fields(view: View, areas: pd.DataFrame) -> PackedFields:
    """Pack each case's valid cells and then its `areas`, leaving out cases only if they must go."""
    table = areas.set_index(list(CASE)).sort_index(kind="stable")
    for deltas, periods in _selections(view):
        packed, size = {}, 0
        axes = (view.models, view.quantiles, deltas, periods)
        for chosen in itertools.product(*map(enumerate, axes)):
            positions, case = zip(*chosen, strict=True)
            texts = packed[",".join(map(str, positions))] = _pack_case(view, table, case)
            size += sum(map(len, texts))
            if size > BUDGET:
                break
        else:
            break
    return PackedFields(deltas, periods, packed)


def _selections(view: View) -> Iterator[tuple[list[float], list[str]]]:
    yield view.deltas, view.periods
    by_nearness = sorted(view.deltas, key=lambda delta: abs(delta - view.delta))
    for count in (len(by_nearness), 8, 4, 1):
        yield sorted(by_nearness[:count]), [OVERALL]


def _pack_case(view: View, table: pd.DataFrame, case: tuple) -> list[str]:
    rows = table.loc[[case]].sort_values("row")
    chosen = dict(zip(CASE, case, strict=True))
    vectors = [np.append(view.field(name, **chosen)[view.grid.mask], rows[name]) for name in BOUNDS]
    if np.isnan(vectors[1]).all():
        return [pack(vectors[0], view.scale.decimals)]
    # The sign of an end that rounds to zero would be lost, so the marks travel separately.
    spans = (vectors[1] <= 0) & (vectors[2] >= 0)
    return [*(pack(vector, view.scale.decimals) for vector in vectors), pack(spans)]


def map_data(view: View, deltas: list[float]) -> dict[str, Any]:
    """Return the grid, its outlines and the monitors, in km."""
    grid, outlines = view.grid, Outlines.around(view.grid)
    lat, lon = grid.lat[grid.mask], grid.lon[grid.mask]
    names, state = np.unique(_state_names(view), return_inverse=True)
    monitors = np.array(project(view.monitors["lat"], view.monitors["lon"]))
    return {
        "x": _km(grid.x),
        "y": _km(grid.y),
        "cell": CELL / 1000,
        "frame": _km(np.array(outlines.frame)),
        "cells": pack(np.flatnonzero(grid.mask)),
        "lat": pack(lat, 2),
        "lon": pack(lon, 2),
        "state": pack(state),
        "stateNames": names.tolist(),
        "supported": [pack(view.supported(delta)[grid.mask]) for delta in deltas],
        "lines": {
            name: _path(getattr(outlines, name)) for name in ("counties", "states", "region")
        },
        "monitors": [_km(axis) for axis in monitors],
        "colours": colour_stops(view),
        "grey": GREY,
        "limit": view.scale.limit,
    }


def colour_stops(view: View) -> list[str]:
    return [colors.to_hex(stop) for stop in colormaps[view.scale.colormap](np.linspace(0, 1, 11))]


def curve_data(view: View) -> list[dict[str, Any]]:
    """Return each chosen monitor's observations and fitted curves."""
    sites = read_csv(view.study.path / "curves.csv").groupby("site", sort=False)
    return [_curve(str(site), rows) for site, rows in sites]


def _curve(site: str, rows: pd.DataFrame) -> dict[str, Any]:
    rows = rows.dropna(subset=["tmmx", "value"])
    observed = rows[rows["kind"] == "observed"]
    thinned = observed.iloc[:: len(observed) // _MOST_OBSERVATIONS + 1]
    fits = rows[rows["kind"] != "observed"].sort_values("tmmx").groupby(["kind", "quantile"])
    lines = [
        {"model": model_name(kind), "level": level_name(level), **_points(line)}
        for (kind, level), line in fits
    ]
    return {
        "site": site,
        "name": rows["name"].iloc[0],
        "observed": _points(thinned),
        "lines": lines,
    }


def _points(rows: pd.DataFrame) -> dict[str, list[float]]:
    return {"x": rows["tmmx"].round(2).tolist(), "y": rows["value"].round(4).tolist()}


def _state_names(view: View) -> np.ndarray:
    states, grid = boundaries.states(), view.grid
    if grid.region.states:
        states = states[states["state"].isin(grid.region.states)]
    x, y = (axis[grid.mask] for axis in np.meshgrid(grid.x, grid.y))
    return states["name"].to_numpy(dtype=str)[
        boundaries.nearest_areas(states, shapely.points(x, y))
    ]


def _km(metres: np.ndarray) -> list[float]:
    return np.round(metres / 1000, 1).tolist()


def _path(lines: shapely.Geometry) -> list[list[float | None]]:
    """Return x and y of all lines, with a gap after each."""
    parts = polylines(lines)
    return [[at for part in parts for at in (*_km(part[:, axis]), None)] for axis in (0, 1)]
