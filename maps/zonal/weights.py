"""Population weights: a number for each county, or for each 2 km pixel."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from rasterio import Affine

from maps.boundaries import nation
from maps.grid import CELL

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
