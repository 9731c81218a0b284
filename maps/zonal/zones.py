"""Means of gridded fields over states, counties or any other areas."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio import Affine, features
from scipy import sparse
from scipy.spatial import KDTree

from maps.boundaries import counties
from maps.grid import CELL, Grid
from maps.zonal.weights import PIXEL, CountyWeights, RasterWeights, Weights

NEAREST_METRES = 60_000  # Far enough to reach Nantucket and the San Juan Islands.
_SLIVER = 1e-6


@dataclass(frozen=True, eq=False)
class Zones:
    """The weight of each cell in each area, and `facts` about how each area was covered.

    `facts` has the areas' index and the columns `mapped_share` (of the area, lying in the region
    and in cells with values), `nearest_cell` and `weighting`.
    """

    matrix: sparse.csr_array
    facts: pd.DataFrame

    @classmethod
    def of(
        cls, areas: gpd.GeoSeries, grid: Grid, filled: np.ndarray, weights: Weights | None = None
    ) -> "Zones":
        """Weight the cells where `filled` is true by overlap with each area, or by population.

        Only an area's part in the grid's region counts. If that overlaps no such cell it takes
        the nearest, and if it has no population it is weighted by area.
        """
        whole = areas.to_numpy()
        shapes = clip(whole, grid)
        cells = _Cells(grid, filled)
        overlaps = cells.overlaps(shapes)
        matrix, borrowed = cells.or_nearest(overlaps, shapes)
        peopled = np.zeros(len(shapes), dtype=bool)
        if weights is not None:
            people = _people(weights, shapes, cells)
            peopled = people.sum(axis=1) > 0
            matrix = people + _scale_rows(matrix, ~peopled)
        facts = {
            "mapped_share": _ratio(overlaps.sum(axis=1), shapely.area(whole), empty=0).clip(0, 1),
            "nearest_cell": borrowed,
            "weighting": np.where(peopled, "population", "area"),
        }
        return cls(sparse.csr_array(matrix), pd.DataFrame(facts, index=areas.index))

    def mean(self, fields: np.ndarray) -> np.ndarray:
        """Average fields of shape (..., y, x) to (..., areas), leaving out cells that are NaN."""
        flat = fields.reshape(-1, self.matrix.shape[1])
        means = [
            _ratio(self.matrix @ np.nan_to_num(field), self.matrix @ np.isfinite(field))
            for field in flat
        ]
        return np.reshape(means, (*fields.shape[:-2], -1))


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

    def or_nearest(
        self, overlaps: sparse.csr_array, shapes: np.ndarray
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """Give the nearest cell to each shape that overlaps none, and say which those are."""
        bare = np.flatnonzero(overlaps.sum(axis=1) == 0)
        found, cells = self.tree.query_nearest(shapes[bare], NEAREST_METRES, all_matches=False)
        nearest = self.matrix(np.ones(len(found)), bare[found], cells, len(shapes))
        return overlaps + nearest, nearest.sum(axis=1) > 0


def _people(weights: Weights, shapes: np.ndarray, cells: _Cells) -> sparse.csr_array:
    if isinstance(weights, CountyWeights):
        return _county_people(weights, shapes, cells)
    rows = [_raster_people(weights, shape, cells) for shape in shapes]
    return sparse.csr_array(sparse.vstack(rows))


def _county_people(weights: CountyWeights, shapes: np.ndarray, cells: _Cells) -> sparse.csr_array:
    """Spread each county's people evenly over it, and each piece's over the cells under it."""
    homes = counties().geometry.loc[weights.counts.index].to_numpy()
    rows, which = shapely.STRtree(homes).query(shapes, predicate="intersects")
    pieces, share = homes[which], np.ones(len(rows))
    touching = shapely.touches(shapes[rows], pieces)
    cut = ~touching & ~shapely.covers(shapes[rows], pieces)
    pieces[cut] = shapely.buffer(shapely.intersection(shapes[rows][cut], pieces[cut]), 0)
    share[cut] = shapely.area(pieces[cut]) / shapely.area(homes[which][cut])
    keep = ~touching & (share > _SLIVER)
    spread, _ = cells.or_nearest(cells.overlaps(pieces[keep]), pieces[keep])
    people = weights.counts.to_numpy()[which][keep] * share[keep]
    per_area = _ratio(people, spread.sum(axis=1), empty=0)
    owners = (rows[keep], np.arange(keep.sum()))
    return sparse.csr_array((per_area, owners), shape=(len(shapes), keep.sum())) @ spread


def _raster_people(
    weights: RasterWeights, shape: shapely.Geometry, cells: _Cells
) -> sparse.csr_array:
    """Give the people on each pixel to the nearest cell with a value, so coastal cities count."""
    if shape.area == 0:
        return sparse.csr_array((1, cells.size))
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
    people = counts[row, column][near].astype(float)
    return cells.matrix(people, np.zeros(near.sum(), dtype=int), nearest[near], 1)


def _scale_rows(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    return sparse.diags_array(factors.astype(float)) @ matrix


def _ratio(top: np.ndarray, bottom: np.ndarray, empty: float = np.nan) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(len(top), empty, dtype=float), where=bottom > 0)
