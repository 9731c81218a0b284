"""Presenting a finished run: regional tables, rasters, figures and the report.

Names load on first use, so that writing a table does not wait for cartopy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ozone.present.figures import drawing_figures, write_figures
    from ozone.present.lookup import response_at
    from ozone.present.notebook import draw
    from ozone.present.rasters import write_rasters
    from ozone.present.regions import write_regions
    from ozone.present.report import write_report
    from ozone.present.tables import write_csv

__all__ = [
    "draw",
    "drawing_figures",
    "response_at",
    "write_csv",
    "write_figures",
    "write_rasters",
    "write_regions",
    "write_report",
]

_HOMES = {
    "draw": "notebook",
    "drawing_figures": "figures",
    "response_at": "lookup",
    "write_csv": "tables",
    "write_figures": "figures",
    "write_rasters": "rasters",
    "write_regions": "regions",
    "write_report": "report",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
