"""Means of gridded fields over states, counties or any other areas.

Population weights: a number for each county, or for each 2 km pixel.
"""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike
from rasterio import Affine, features
from scipy import sparse
from scipy.spatial import KDTree

from maps.boundaries import counties, nation
from maps.grid import CELL, Grid

PIXEL = CELL / 10


@dataclass(frozen=True, eq=False)
class CountyWeights:
    """A weight for each county by FIPS code, and the file's codes that name no county."""

    counts: pd.Series
    unmatched: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class RasterWeights:
    """Counts on 2 km pixels of EPSG:5070."""

    counts: np.ndarray
    transform: Affine


Weights = CountyWeights | RasterWeights


def national_pixels() -> tuple[Affine, tuple[int, int]]:
    """Return the transform and the shape of the pixels that cover the contiguous US."""
    west, south, east, north = np.array(nation().bounds) // CELL * CELL + [0, 0, CELL, CELL]
    shape = round((north - south) / PIXEL), round((east - west) / PIXEL)
    return Affine(PIXEL, 0, west, 0, -PIXEL, north), shape


NEAREST_METRES = 60_000
"""Run folders of formats 1 and 2 lack the cells whose centre is at sea. There a coastal area takes
the nearest cell within this distance, which reaches Nantucket and the San Juan Islands."""
_SLIVER = 1e-6
_FIELDS_AT_ONCE = 16


class Zones:
    """The weight of each cell in each area, and `facts` about how each area was covered.

    `facts` has the areas' index and the columns `mapped_share` (of the area, lying in the region
    and in cells with values), `nearest_cell` and `weighting`. `people` has each area's people on
    each cell, and `population` their number, with any who live far from every cell.
    """

    population: np.ndarray

    def __init__(
        self,
        areas: gpd.GeoSeries,
        cells: "_Cells",
        overlaps: sparse.csr_array,
        spread: sparse.csr_array,
        people: tuple[sparse.csr_array, np.ndarray] | None,
    ) -> None:
        self._cells, self._overlaps = cells, overlaps
        self.people, self.population = people or (0 * overlaps, np.zeros(len(areas)))
        peopled, covered = self.people.sum(axis=1) > 0, overlaps.sum(axis=1)
        self.matrix = sparse.csr_array(self.people + _scale_rows(spread, ~peopled))
        facts = {
            "mapped_share": _ratio(covered, shapely.area(areas.to_numpy()), empty=0).clip(0, 1),
            "nearest_cell": (covered == 0) & (spread.sum(axis=1) > 0),
            "weighting": np.where(peopled, "population", "area"),
        }
        self.facts = pd.DataFrame(facts, index=areas.index)

    @classmethod
    def of(
        cls, areas: gpd.GeoSeries, grid: Grid, filled: np.ndarray, weights: Weights | None = None
    ) -> "Zones":
        """Weight the cells where `filled` is true by overlap with each area, or by population.

        Only an area's part in the grid's region counts. If it has no population it is weighted
        by area.
        """
        whole = areas.to_numpy()
        shapes, cells = clip(whole, grid), _Cells(grid, filled)
        overlaps = cells.overlaps(shapes)
        spread, people = cells.or_nearest(overlaps, shapes), None
        if isinstance(weights, RasterWeights):
            rows, totals = zip(*(_raster_people(weights, s, cells) for s in shapes), strict=True)
            people = sparse.csr_array(sparse.vstack(rows)), np.array(totals)
        elif weights is not None and _are_counties(areas):
            share = _ratio(shapely.area(shapes), shapely.area(whole), empty=1)
            counts = weights.counts.reindex(areas.index, fill_value=0).to_numpy()
            counts = counts * share * ~shapely.is_empty(shapes)
            people = _scale_rows(spread, _ratio(counts, spread.sum(axis=1), empty=0)), counts
        elif weights is not None:
            people = _county_people(weights, shapes, cells)
        return cls(areas, cells, overlaps, spread, people)

    def joined(self, areas: gpd.GeoSeries, homes: ArrayLike) -> "Zones":
        """Return the zones of `areas` that these make up exactly, without measuring them again.

        `homes` has, for each of these, the index of the area that it is part of.
        """
        rows = areas.index.get_indexer(homes)
        parts = sparse.csr_array(
            (np.ones(len(rows)), (rows, np.arange(len(rows)))), shape=(len(areas), len(rows))
        )
        overlaps, people = parts @ self._overlaps, (parts @ self.people, parts @ self.population)
        spread = self._cells.or_nearest(overlaps, areas.to_numpy())
        return Zones(areas, self._cells, overlaps, spread, people)

    def mean(self, fields: np.ndarray) -> np.ndarray:
        """Average fields of shape (..., y, x) to (..., areas), leaving out cells that are NaN."""
        flat, used = fields.reshape(-1, self._cells.size), self._cells.index
        matrix, means = self.matrix[:, used], []
        for start in range(0, len(flat), _FIELDS_AT_ONCE):
            values = np.ascontiguousarray(flat[start : start + _FIELDS_AT_ONCE, used].T, float)
            known = np.isfinite(values)
            values[~known] = 0
            weight = matrix.sum(axis=1)[:, None] if known.all() else matrix @ known
            means.append(_ratio(matrix @ values, weight).T)
        return np.concatenate(means).reshape(*fields.shape[:-2], -1)


def clip(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """Return each shape's part in the grid's region: empty where the two only touch."""
    region = grid.region.geometry
    shapely.prepare(region)
    parts = np.where(shapely.intersects(region, shapes), shapes, shapely.Polygon())
    crossing = ~shapely.is_empty(parts) & ~shapely.covers(region, shapes)
    parts[crossing] = shapely.buffer(shapely.intersection(shapes[crossing], region), 0)
    smaller = np.minimum(shapely.area(shapes), region.area)
    parts[crossing & (shapely.area(parts) < smaller / 200)] = shapely.Polygon()
    return parts


class _Cells:
    """The cells that have values. Every matrix has a row per shape and a column per grid cell."""

    def __init__(self, grid: Grid, filled: np.ndarray) -> None:
        self.size = grid.mask.size
        self.index = np.flatnonzero(filled)
        self.tree = shapely.STRtree(grid.cells[filled])
        self.centres = KDTree(np.stack(np.meshgrid(grid.x, grid.y), axis=-1)[filled])
        self.without_weather = shapely.STRtree(grid.cells[grid.mask & ~filled])

    def matrix(
        self, values: np.ndarray, rows: np.ndarray, cells: np.ndarray, count: int
    ) -> sparse.csr_array:
        return sparse.csr_array((values, (rows, self.index[cells])), shape=(count, self.size))

    def overlaps(self, shapes: np.ndarray) -> sparse.csr_array:
        rows, cells = self.tree.query(shapes, predicate="intersects")
        shapely.prepare(shapes)
        pairs, boxes = shapes[rows], self.tree.geometries[cells]
        area = np.full(len(rows), CELL**2)
        cut = ~shapely.contains(pairs, boxes)
        area[cut] = shapely.area(shapely.intersection(pairs[cut], boxes[cut]))
        return self.matrix(area, rows, cells, len(shapes))

    def lack_weather(self, shapes: np.ndarray) -> np.ndarray:
        """Whether each shape meets a valid cell that has no value. No other cell speaks for it."""
        meeting, _ = self.without_weather.query(shapes, predicate="intersects")
        return np.isin(np.arange(len(shapes)), meeting)

    def or_nearest(self, overlaps: sparse.csr_array, shapes: np.ndarray) -> sparse.csr_array:
        """Give the nearest cell to each shape that lies beside the grid's valid cells."""
        bare = np.flatnonzero(overlaps.sum(axis=1) == 0)
        bare = bare[~self.lack_weather(shapes[bare])]
        found, cells = self.tree.query_nearest(shapes[bare], NEAREST_METRES, all_matches=False)
        return overlaps + self.matrix(np.ones(len(found)), bare[found], cells, len(shapes))


def _are_counties(areas: gpd.GeoSeries) -> bool:
    ours = counties().geometry.reindex(areas.index).to_numpy()
    return bool(shapely.equals_exact(ours, areas.to_numpy()).all())


def _county_people(
    weights: CountyWeights, shapes: np.ndarray, cells: _Cells
) -> tuple[sparse.csr_array, np.ndarray]:
    """Spread each county's people evenly over it, and each piece's over the cells under it."""
    homes = counties().geometry.loc[weights.counts.index].to_numpy()
    rows, which = shapely.STRtree(homes).query(shapes, predicate="intersects")
    pieces, share = homes[which], np.ones(len(rows))
    touching = shapely.touches(shapes[rows], pieces)
    cut = ~touching & ~shapely.covers(shapes[rows], pieces)
    pieces[cut] = shapely.buffer(shapely.intersection(shapes[rows][cut], pieces[cut]), 0)
    share[cut] = shapely.area(pieces[cut]) / shapely.area(homes[which][cut])
    keep = ~touching & (share > _SLIVER)
    spread = cells.or_nearest(cells.overlaps(pieces[keep]), pieces[keep])
    people = weights.counts.to_numpy()[which][keep] * share[keep]
    per_area = _ratio(people, spread.sum(axis=1), empty=0)
    owners = (rows[keep], np.arange(keep.sum()))
    matrix = sparse.csr_array((per_area, owners), shape=(len(shapes), keep.sum())) @ spread
    return matrix, np.bincount(rows[keep], people, len(shapes))


def _raster_people(
    weights: RasterWeights, shape: shapely.Geometry, cells: _Cells
) -> tuple[sparse.csr_array, float]:
    """Give the people on each pixel to the cell that holds it."""
    if shape.area == 0:
        return sparse.csr_array((1, cells.size)), 0.0
    west, south, east, north = shape.bounds
    x, y = weights.transform.c, weights.transform.f
    edges = np.array([west - x, y - north, east - x, y - south]) // PIXEL
    left, top, right, bottom = edges.astype(int).clip(0)
    counts = weights.counts[top : bottom + 1, left : right + 1]
    corner = Affine(PIXEL, 0, x + left * PIXEL, 0, -PIXEL, y - top * PIXEL)
    inside = features.geometry_mask([shape], counts.shape, corner, invert=True)
    row, column = np.nonzero(inside & (counts > 0))
    places = np.column_stack([corner.c + (column + 0.5) * PIXEL, corner.f - (row + 0.5) * PIXEL])
    distance, nearest = cells.centres.query(places)
    near = distance < NEAREST_METRES + CELL
    apart = np.flatnonzero(distance > CELL / 2)
    near[apart[cells.lack_weather(shapely.points(places[apart]))]] = False
    people = counts[row, column].astype(float)
    return cells.matrix(people[near], np.zeros(near.sum(), int), nearest[near], 1), people.sum()


def _scale_rows(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    return sparse.diags_array(factors.astype(float)) @ matrix


def _ratio(top: np.ndarray, bottom: np.ndarray, empty: float = np.nan) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(top.shape, empty, dtype=float), where=bottom > 0)
