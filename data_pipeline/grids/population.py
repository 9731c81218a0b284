"""People on the pixels of a map, from a raster of counts or of density."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyproj

from data_pipeline.errors import FileError
from data_pipeline.grids.fields import GridField, field_notes, open_fields
from data_pipeline.grids.variables import POPULATION, meanings, mentions, words
from data_pipeline.notes import Notes, first_few, value_span
from data_pipeline.units import conversion, temperature_unit

STRIP_PIXELS = 8_000_000
"""How many of a raster's pixels are in memory at once."""
RIM_PIXELS = 4
MOST_PEOPLE_IN_PIXEL = 1e8

_USUAL_FILLS = (9999, 99_999, 999_999, 9_999_999, 99_999_999, 0x7FFF, 0xFFFF, 0x7FFFFF, 0xFFFFFF)
_COUNTS = re.compile(r"\bper (\w+ ){0,3}(pixel|cell)|\bcounts?\b")
_DENSITY = r"dens(ity)?\b"
_NOT_PEOPLE = r"\b(percent|pct|share|fraction|(hundred|thousand|million)s?)\b"
_LENGTH = r"(km|kilomet(?:er|re)|mi|mile|m|met(?:er|re))s?"
_AREA = re.compile(
    rf"(?:sq|square) ?{_LENGTH}\b|\b{_LENGTH} (?:2|squared|sq)\b|\b(ha|hectare|acre)s?\b"
)


def read_population(
    path: Any, crs: Any, transform: Any, shape: tuple[int, int]
) -> tuple[np.ndarray, Notes]:
    """The people in each pixel of a map, as float32 of `shape`, and notes on the reading.

    The map is north up, in an equal-area `crs` in metres, with an affine `transform`. The file
    is a raster or NetCDF of people per pixel or, if it says so, per unit of area.
    """
    from rasterio import Affine  # slow to load, and most studies have no raster
    from rasterio.transform import array_bounds
    from rasterio.warp import Resampling, reproject

    path = Path(path).expanduser()
    counts = np.zeros(shape, "float32")
    with open_fields(path) as fields:
        field = _population_field(fields, path)
        cells = field.cells
        notes = field_notes("population (--weights)", [field], fields)
        per_km2 = _density_factor(field, notes)
        file_crs = cells.crs or pyproj.CRS(4326)
        height, width = _pixel_size(field)
        to_file = pyproj.Transformer.from_crs(crs, file_crs, always_xy=True)
        west, south, east, north = to_file.transform_bounds(*array_bounds(*shape, transform))
        rows = _touching(cells.y, height, south, north)
        columns = _touching(cells.x, width, west, east)
        if len(rows) and len(columns):
            block = max(1, int((east - west) / abs(width) / shape[1]))
            # An average counts only what the raster covers, so a density gets an empty rim.
            rim = RIM_PIXELS if per_km2 else 0
            left = cells.x[columns[0]] - width * (0.5 + rim * block)
            top = cells.y[rows[0]] - height * (0.5 + rim * block)
            sums, extremes = _block_sums(field, rows, columns, block)
            unit = "people per km²" if per_km2 else "people per pixel"
            notes.contents.append(f"{field.name}: {value_span(extremes * (per_km2 or 1), unit)}")
            reproject(
                np.pad(sums, rim),
                counts,
                src_transform=Affine(width * block, 0, left, 0, height * block, top),
                src_crs=file_crs.to_wkt(),
                dst_transform=transform,
                dst_crs=pyproj.CRS(crs).to_wkt(),
                resampling=Resampling.average if per_km2 else Resampling.sum,
            )
            if per_km2:
                # Times a map pixel's km², over the pixels that each block added up.
                counts *= per_km2 * transform.a**2 / 1e6 / block**2
    if not counts.any():
        raise FileError(f"{path} has no population in the contiguous US. Check its extent.")
    return counts, notes


def _population_field(fields: list[GridField], path: Path) -> GridField:
    """The only variable or band, or the only one that is named as population."""
    named = [field for field in fields if meanings(field.labels, [POPULATION])] or fields
    if len(named) != 1:
        names = first_few((field.name for field in fields), 9)
        raise FileError(
            f"{path} has {len(fields)} bands or variables ({names}). "
            "Give one band of population counts."
        )
    field = named[0]
    if spare := [dim for dim in field.other_dims if field.stored.sizes[dim] > 1]:
        raise FileError(
            f"{field} varies over {first_few(spare)}. Give one band of population counts."
        )
    if temperature_unit(field.unit) or "%" in field.unit or mentions(_NOT_PEOPLE, field.unit):
        raise FileError(f"{field} is in {field.unit!r}. Give people per pixel or per km².")
    return field


def _density_factor(field: GridField, notes: Notes) -> float:
    """What turns its values into people per km², or 0 for counts."""
    spellings = {
        text: words(text.replace("²", "2").replace("/", " per "))
        for text in (field.unit, *field.labels)
    }
    if _COUNTS.search(spellings[field.unit]):
        return 0
    for text, spelled in spellings.items():
        # "1 km2 grid" gives a pixel's size; "per km2" and "km-2" give a density.
        is_rate = text == field.unit or re.search(r"\b(per|density)\b|-2|⁻", f"{spelled} {text}")
        area = _AREA.search(spelled)
        if is_rate and area:
            unit = area[3] or f"{area[1] or area[2]}2"
            multiple = re.search(r"per (\d+) $", spelled[: area.start()])
            to_km2 = conversion(f"{multiple[1] if multiple else 1} {unit}", ("km2",))
            assert to_km2
            notes.readings.append(
                f"{field.name} in {field.path.name} is a density ({text}), and is multiplied by "
                "area."
            )
            return 1 / to_km2[0]
    if any(re.search(_DENSITY, spelled) for spelled in spellings.values()):
        raise FileError(
            f"{field} is a density, with no unit of area. Set its unit, such as 'persons per "
            "km2', or give people per pixel."
        )
    hints = [field.path.stem, *field.attrs.values(), *field.dataset.attrs.values()]
    says_counts = any(map(_COUNTS.search, spellings.values()))
    if not says_counts and mentions(rf"{_DENSITY}|\bpd\b|per (sq|km)", hints):
        raise FileError(
            f"{field.path} does not say what its numbers are, and its name or a note in it "
            "suggests a density. Set its unit to 'persons per km2' or 'persons per pixel'. "
            "For a GeoTIFF: rio edit-info FILE --bidx 1 --units 'persons per km2'"
        )
    return 0


def _pixel_size(field: GridField) -> tuple[float, float]:
    """The signed step from one row to the next, and from one column to the next."""
    if "pixel" in field.dataset.encoding:
        return field.dataset.encoding["pixel"]
    cells = field.cells
    if cells.y.ndim == 1 and min(cells.shape) > 1:
        heights = np.diff(cells.y)
        widths = np.diff(cells.x if cells.crs else np.unwrap(cells.x, period=360))
        if all(np.allclose(steps, steps.mean(), rtol=0.02, atol=0) for steps in (heights, widths)):
            return heights.mean(), widths.mean()
    raise FileError(f"{field} is not on evenly spaced x and y. Save it as a GeoTIFF.")


def _touching(centres: np.ndarray, size: float, low: float, high: float) -> np.ndarray:
    """Along one axis, the indices of the pixels that lie at least partly from `low` to `high`."""
    return np.flatnonzero(abs(centres - (low + high) / 2) <= (high - low + abs(size)) / 2)


def _block_sums(
    field: GridField, rows: np.ndarray, columns: np.ndarray, block: int
) -> tuple[np.ndarray, np.ndarray]:
    """Add up squares of `block` pixels, a strip at a time. Warping each pixel is far slower.

    Also gives the least and the most of each strip. Extremes that mark gaps are refused.
    """
    y, x = field.cells.dims
    window: dict[str, slice | int] = dict.fromkeys(field.other_dims, 0)
    window[x] = slice(columns[0], columns[-1] + 1)
    strip_rows = block * max(1, STRIP_PIXELS // (len(columns) * block))
    strips = []
    extremes = []
    for top in range(rows[0], rows[-1] + 1, strip_rows):
        window[y] = slice(top, min(top + strip_rows, rows[-1] + 1))
        people = field.read(window)
        extremes += [np.fmin.reduce(people, None), np.fmax.reduce(people, None)]
        people[np.isnan(people)] = 0
        sums = np.add.reduceat(people, range(0, len(people), block), axis=0)
        strips.append(np.add.reduceat(sums, range(0, len(columns), block), axis=1))
    least = np.nanmin([0, *extremes])
    most = np.nanmax([0, *extremes])
    full_byte = most == 255 and field.dataset.encoding.get("type") == "uint8"
    if least < 0 or most >= MOST_PEOPLE_IN_PIXEL or most in _USUAL_FILLS or full_byte:
        raise FileError(
            f"{field.path} has pixels of {least if least < 0 else most:.10g}, which looks like a "
            "fill value and not a number of people. If it marks gaps, set it as the nodata value."
        )
    return np.concatenate(strips), np.array(extremes)
