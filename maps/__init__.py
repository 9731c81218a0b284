"""The grid, the boundaries, and fields on that grid as rasters, regional means and figures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from maps.errors import MapError

if TYPE_CHECKING:
    from maps.boundaries import project, states_at
    from maps.grid import Grid
    from maps.region import Region, read_polygons

__all__ = ["Grid", "MapError", "Region", "project", "read_polygons", "states_at"]

_MODULES = {
    "Grid": "maps.grid",
    "Region": "maps.region",
    "project": "maps.boundaries",
    "read_polygons": "maps.region",
    "states_at": "maps.boundaries",
}


def __getattr__(name: str) -> Any:
    """Import the geographic libraries only when a name that needs them is first used."""
    if name not in _MODULES:
        raise AttributeError(f"module 'maps' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
