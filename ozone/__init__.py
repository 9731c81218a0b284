"""How ground-level ozone changes across the contiguous US when summers warm.

Names load on first use, so that ``import ozone`` does not wait for torch or cartopy.
"""

import sys
from importlib import import_module
from typing import Any

from ozone.shadowing import find_shadow

__version__ = "0.2.0"

_MODULE_OF = {
    "Settings": "ozone.settings",
    "run_study": "ozone.pipeline",
    "load": "ozone.study",
    "Study": "ozone.study",
    "compare": "ozone.study",
    "rerun": "ozone.repetition",
    "read_monitors": "data_pipeline.monitors.reading",
    "sample_weather": "data_pipeline.weather.gridded",
    "design_values": "ozone.response.design_values",
    "spatial_roughness": "ozone.response.diagnostics",
    "extreme_value_fraction": "ozone.response.diagnostics",
    "Pollutant": "data_pipeline",
    "Season": "data_pipeline",
    "NetworkRegressor": "models.estimators",
    "QuantileNetwork": "models.estimators",
    "NetworkClassifier": "models.estimators",
    "DensityRatio": "models.estimators",
    "OzoneError": "data_pipeline.errors",
    "DataError": "data_pipeline",
    "MapError": "maps",
    "ModelError": "models.errors",
}

__all__ = list(_MODULE_OF)

# A folder that hides one of our packages is named before a command's imports can fail.
if sys.argv[:1] == ["-m"] and (_shadow := find_shadow()):
    raise SystemExit(f"error: {_shadow}")


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ozone' has no attribute {name!r}")
    if shadow := find_shadow():
        raise ImportError(shadow)
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
