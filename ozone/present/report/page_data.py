"""Numbers, lines and pictures, packed small enough to send by mail. data.js unpacks them."""

import base64
import io
import zlib
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import ArrayLike
from PIL import Image

from ozone.errors import OzoneError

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
