"""People on the pixels of a map, from a raster of counts or of density."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.errors import FileError
from data_pipeline.grids.fields import GridField, fields_in, open_raw
from data_pipeline.grids.variables import POPULATION, meanings, words
from data_pipeline.notes import some
from data_pipeline.units import conversion, temperature_unit

STRIP_PIXELS = 8_000_000
RIM_PIXELS = 4
MOST_PEOPLE_IN_PIXEL = 1e8
_USUAL_FILLS = (*(10**n - 1 for n in range(4, 9)), 2**15 - 1, 2**16 - 1, 2**23 - 1, 2**24 - 1)
_COUNTS = re.compile(r"\bper (\w+ ){0,3}(pixel|cell)|\bcounts?\b")
_NOT_PEOPLE = re.compile(r"\b(percent|pct|share|fraction|(hundred|thousand|million)s?)\b")
_AREA = r"(km|kilomet(?:er|re)|mi|mile|m|met(?:er|re))s?"
_PER_AREA = re.compile(
    rf"(?:sq|square) ?{_AREA}\b|\b{_AREA} (?:2|squared|sq)\b|\b(ha|hectare|acre)s?\b"
)


def read_population(
    path: Any, crs: Any, transform: Any, shape: tuple[int, int]
) -> tuple[np.ndarray, list[str]]:
    """The people in each pixel of a map, as float32 of `shape`, and notes on the reading.

    The map is north up, in an equal-area `crs` in metres, with an affine `transform`. The file
    is a raster or NetCDF of people per pixel or, if it says so, per unit of area.
    """
    import pyproj
    from rasterio import Affine
    from rasterio.transform import array_bounds
    from rasterio.warp import Resampling, reproject

    path, counts = Path(path).expanduser(), np.zeros(shape, "float32")
    with open_raw(path) as dataset:
        field = population_field(fields_in(dataset, path), path)
        cells, (per_km2, notes) = field.cells, density_factor(field)
        own_crs, (height, width) = cells.crs or pyproj.CRS(4326), _pixel(field)
        to_file = pyproj.Transformer.from_crs(crs, own_crs, always_xy=True)
        west, south, east, north = to_file.transform_bounds(*array_bounds(*shape, transform))
        rows = np.flatnonzero(
            abs(cells.y - (south + north) / 2) <= (north - south + abs(height)) / 2
        )
        columns = np.flatnonzero(abs(cells.x - (west + east) / 2) <= (east - west + abs(width)) / 2)
        if len(rows) and len(columns):
            step = max(1, int((east - west) / abs(width) / shape[1]))
            # An average counts only what the raster covers, so a density gets an empty rim.
            rim = RIM_PIXELS if per_km2 else 0
            left = cells.x[columns[0]] - width * (0.5 + rim * step)
            top = cells.y[rows[0]] - height * (0.5 + rim * step)
            reproject(
                np.pad(_block_sums(field, rows, columns, step), rim),
                counts,
                src_transform=Affine(width * step, 0, left, 0, height * step, top),
                src_crs=own_crs.to_wkt(),
                dst_transform=transform,
                dst_crs=pyproj.CRS(crs).to_wkt(),
                resampling=Resampling.average if per_km2 else Resampling.sum,
            )
            counts *= per_km2 * transform.a**2 / 1e6 / step**2 if per_km2 else 1
    if not counts.any():
        raise FileError(f"{path} has no population in the contiguous US. Check its extent.")
    return counts, notes


def population_field(fields: list[GridField], path: Path) -> GridField:
    """The only variable or band, or the only one that is named as population."""
    named = [f for f in fields if meanings([f.name, *f.descriptions], [POPULATION])] or fields
    if len(named) != 1:
        raise FileError(
            f"{path} has {len(fields)} bands or variables ({some((f.name for f in fields), 9)}). "
            "Give one band of population counts."
        )
    field = named[0]
    if spare := [dim for dim in field.other_dims if field.stored.sizes[dim] > 1]:
        raise FileError(f"{field} varies over {some(spare)}. Give one band of population counts.")
    if temperature_unit(field.unit) or "%" in field.unit or _NOT_PEOPLE.search(words(field.unit)):
        raise FileError(f"{field} is in {field.unit!r}. Give people per pixel or per km².")
    return field


def density_factor(field: GridField) -> tuple[float, list[str]]:
    """What turns its values into people per km², or 0 for counts; and what to tell the user."""
    stated = [field.unit, field.name, *field.descriptions]
    texts = [words(text.replace("²", "2").replace("/", " per ")) for text in stated]
    if not _COUNTS.search(texts[0]):
        for text, spelled in zip(stated, texts, strict=True):
            # "1 km2 grid" gives a pixel's size; "per km2" and "km-2" give a density.
            is_rate = text == field.unit or re.search(
                r"\b(per|density)\b|-2|⁻", f"{spelled} {text}"
            )
            if is_rate and (area := _PER_AREA.search(spelled)):
                unit = area[3] or f"{area[1] or area[2]}2"
                size = re.search(r"per (\d+) $", spelled[: area.start()])
                km2 = conversion(f"{size[1] if size else 1} {unit}", ("km2",))
                assert km2
                return 1 / km2[0], [f"{field} is a density ({text}), and is multiplied by area."]
        if any(re.search(r"dens(ity)?\b", text) for text in texts):
            raise FileError(
                f"{field} is a density, with no unit of area. Set its unit, such as 'persons per "
                "km2', or give people per pixel."
            )
        around = [field.path.stem, *field.stored.attrs.values(), *field.dataset.attrs.values()]
        says_counts = any(_COUNTS.search(text) for text in texts)
        if not says_counts and re.search(r"dens(ity)?\b|\bpd\b|per (sq|km)", words(around)):
            raise FileError(
                f"{field.path} does not say what its numbers are, and its name or a note in it "
                "suggests a density. Set its unit to 'persons per km2' or 'persons per pixel'. "
                "For a GeoTIFF: rio edit-info FILE --bidx 1 --units 'persons per km2'"
            )
    return 0, []


def _pixel(field: GridField) -> tuple[float, float]:
    """The signed step from one row to the next, and from one column to the next."""
    if "pixel" in field.dataset.encoding:
        return field.dataset.encoding["pixel"]
    cells = field.cells
    if cells.y.ndim == 1 and min(cells.shape) > 1:
        down, across = (
            np.diff(cells.y),
            np.diff(cells.x if cells.crs else np.unwrap(cells.x, period=360)),
        )
        if all(np.allclose(steps, steps.mean(), rtol=0.02, atol=0) for steps in (down, across)):
            return down.mean(), across.mean()
    raise FileError(f"{field} is not on evenly spaced x and y. Save it as a GeoTIFF.")


def _block_sums(field: GridField, rows: np.ndarray, columns: np.ndarray, step: int) -> np.ndarray:
    """Add up squares of `step` pixels, a strip at a time. Warping each pixel is far slower."""
    strips, tall = [], step * max(1, STRIP_PIXELS // (len(columns) * step))
    (y, x), most = field.cells.dims, 0.0
    window: dict[str, slice | int] = {x: slice(columns[0], columns[-1] + 1)}
    window |= dict.fromkeys(field.other_dims, 0)
    for top in range(rows[0], rows[-1] + 1, tall):
        people = field.read(window | {y: slice(top, min(top + tall, rows[-1] + 1))}, gap=0)
        most = max(most, people.max())
        check_counts(field, people.min(), 0)
        sums = np.add.reduceat(people, range(0, len(people), step), axis=0)
        strips.append(np.add.reduceat(sums, range(0, len(columns), step), axis=1))
    check_counts(field, 0, most)
    return np.concatenate(strips)


def check_counts(field: GridField, least: float, most: float) -> None:
    """Refuse extremes that mark gaps and are not people."""
    fills = (*_USUAL_FILLS, *([255] if field.dataset.encoding.get("type") == "uint8" else []))
    if least < 0 or most >= MOST_PEOPLE_IN_PIXEL or most in fills:
        raise FileError(
            f"{field.path} has pixels of {least if least < 0 else most:.10g}, which looks like a "
            "fill value and not a number of people. If it marks gaps, set it as the nodata value."
        )
