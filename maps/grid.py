"""The 20 km equal-area grid that every field lives on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely
import xarray as xr
from numpy.typing import ArrayLike
from rasterio import Affine
from scipy.spatial import KDTree

from maps.boundaries import EPSG, albers, unproject
from maps.errors import MapError
from maps.region import Region

CELL = 20_000.0  # metres
_HAIR = 0.01  # metres: a region that only runs along the edge of a cell is not in it


@dataclass(frozen=True, eq=False)
class Grid:
    """Cell centres in metres of EPSG:5070, north first, and the cells that belong to a region.

    A region never reaches past the contiguous US, so a grid has at most 146 × 231 cells.
    """

    x: np.ndarray
    y: np.ndarray
    mask: np.ndarray
    region: Region

    @classmethod
    def covering(cls, region: Region) -> Self:
        """Return the grid whose valid cells are all those that hold some of `region`."""
        west, south, east, north = region.geometry.bounds
        x = _centres(west, east)
        y = _centres(south, north)[::-1]
        grid = cls(x, y, np.zeros((len(y), len(x)), bool), region)
        interiors = shapely.buffer(grid.cells, -_HAIR, join_style="mitre")
        grid.mask[:] = shapely.intersects(region.geometry, interiors)
        return grid

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """Return the grid of a dataset that was built on `template()`."""
        attrs = dataset["crs"].attrs
        if "region_states" in attrs:
            region = Region.of_states(attrs["region_states"].split())
        elif "region_counties" in attrs:
            region = Region.of_counties(attrs["region_counties"].split(), attrs["region_name"])
        elif "region_outline" in attrs:
            region = Region(attrs["region_name"], (shapely.from_wkt(attrs["region_outline"]),))
        else:
            raise MapError("The dataset's `crs` variable has lost its region. Run the study again.")
        mask = dataset["mask"].transpose("y", "x").to_numpy() == 1
        return cls(dataset["x"].to_numpy(), dataset["y"].to_numpy(), mask, region)

    @cached_property
    def lat(self) -> np.ndarray:
        """Latitude of each centre, shape (y, x)."""
        return unproject(*np.meshgrid(self.x, self.y))[0]

    @cached_property
    def lon(self) -> np.ndarray:
        """Longitude of each centre, shape (y, x)."""
        return unproject(*np.meshgrid(self.x, self.y))[1]

    @cached_property
    def land(self) -> tuple[np.ndarray, np.ndarray]:
        """Latitude and longitude of the point that stands for each valid cell.

        It is the centre, or if that is at sea or beyond the region, the middle of the cell's part
        of the region.
        """
        cells = self.cells[self.mask]
        points = shapely.centroid(cells)
        outside = ~shapely.contains(self.region.geometry, points)
        parts = shapely.intersection(cells[outside], self.region.geometry)
        points[outside] = shapely.point_on_surface(parts)
        return unproject(*shapely.get_coordinates(points).T)

    @cached_property
    def areas(self) -> np.ndarray:
        """Each cell's square metres in the region, shape (y, x)."""
        areas = np.where(self.mask, CELL**2, 0)
        cut = self.mask & ~shapely.contains(self.region.geometry, self.cells)
        areas[cut] = shapely.area(shapely.intersection(self.cells[cut], self.region.geometry))
        return areas

    @cached_property
    def cells(self) -> np.ndarray:
        """Each cell as a shapely box, shape (y, x)."""
        x, y = np.meshgrid(self.x, self.y)
        return shapely.box(x - CELL / 2, y - CELL / 2, x + CELL / 2, y + CELL / 2)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """The outer edges in metres: west, south, east, north."""
        half = CELL / 2
        return self.x[0] - half, self.y[-1] - half, self.x[-1] + half, self.y[0] + half

    @property
    def transform(self) -> Affine:
        """The map from column and row to x and y."""
        west, _, _, north = self.bounds
        return Affine(CELL, 0, west, 0, -CELL, north)

    def nearest_cells(self, x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the row and the column of the valid cell nearest to each point, in metres."""
        rows, columns = np.nonzero(self.mask)
        centres = KDTree(np.column_stack([self.x[columns], self.y[rows]]))
        _, nearest = centres.query(np.stack([x, y], axis=-1))
        return rows[nearest], columns[nearest]

    def unflatten(self, values: ArrayLike) -> np.ndarray:
        """Spread values of shape (..., valid cells) over (..., y, x), with NaN elsewhere."""
        values = np.asarray(values)
        dtype = np.result_type(values.dtype, np.float32)
        field = np.full(values.shape[:-1] + self.mask.shape, np.nan, dtype=dtype)
        field[..., self.mask] = values
        return field

    def template(self) -> xr.Dataset:
        """Return a CF dataset with the coordinates, the `crs` grid mapping and `mask`.

        A variable added to it needs `grid_mapping="crs"` for GIS software to place it. `crs` also
        records the region, as its states or counties, or else as its outline to about 10 metres.
        """
        crs = albers().to_cf()
        crs["long_name"] = "map projection"
        crs["region_name"] = self.region.name
        crs["GeoTransform"] = " ".join(str(float(term)) for term in self.transform.to_gdal())
        if self.region.states:
            crs["region_states"] = " ".join(self.region.states)
        elif self.region.counties:
            crs["region_counties"] = " ".join(self.region.counties)
        else:
            outline = shapely.set_precision(self.region.geometry.simplify(10), 1)
            crs["region_outline"] = shapely.to_wkt(outline, rounding_precision=0)
        mask = {"long_name": "cell belongs to the region", "grid_mapping": "crs"}
        latitude = {"standard_name": "latitude", "units": "degrees_north"}
        longitude = {"standard_name": "longitude", "units": "degrees_east"}
        return xr.Dataset(
            {"mask": (("y", "x"), self.mask.astype("int8"), mask)},
            coords={
                "x": _axis("x", self.x),
                "y": _axis("y", self.y),
                "lat": (("y", "x"), self.lat, latitude),
                "lon": (("y", "x"), self.lon, longitude),
                "crs": ((), np.int32(EPSG), crs),
            },
            attrs={"Conventions": "CF-1.10"},
        )


def _centres(low: float, high: float) -> np.ndarray:
    """Return at least two centres, from which readers of the file can tell the cell size."""
    first = np.floor(low / CELL)
    return (np.arange(first, max(np.ceil(high / CELL), first + 2)) + 0.5) * CELL


def _axis(name: str, centres: np.ndarray) -> xr.Variable:
    attrs = {"standard_name": f"projection_{name}_coordinate", "units": "m", "axis": name.upper()}
    return xr.Variable(name, centres, attrs, encoding={"_FillValue": None})
