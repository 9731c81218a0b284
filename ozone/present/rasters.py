"""Every field of `response.nc` as a GeoTIFF, for GIS software."""

import itertools
from pathlib import Path

import numpy as np
import rasterio
import xarray as xr

from maps.geotiff import write_geotiff
from ozone.present.view import View
from ozone.run_folder.saved_run import SavedRun

_BAND_DIMS = ("period", "month", "year")
_PREFIXES = {"quantile": "q", "delta": "delta"}


def write_rasters(study: SavedRun, folder: str | Path) -> None:
    """Write `rasters/*.tif`: a file per variable and case, with a band per period or year."""
    view, rasters = View(study), Path(folder) / "rasters"
    rasters.mkdir(parents=True, exist_ok=True)
    with rasterio.Env():  # Once, or else GDAL is set up again for each file.
        for name, variable in view.response.data_vars.items():
            if name != "mask" and {"y", "x"} <= set(variable.dims):
                _write(view, variable, rasters)


def _write(view: View, variable: xr.DataArray, rasters: Path) -> None:
    name, mask = str(variable.name), view.grid.mask
    band = next((dim for dim in _BAND_DIMS if dim in variable.dims), None)
    names = [name] if band is None else list(map(str, variable[band].to_numpy()))
    dims = [str(dim) for dim in variable.dims if dim not in ("y", "x", band)]
    fields = (
        variable.transpose(*dims, ..., "y", "x").to_numpy().reshape(-1, len(names), *mask.shape)
    )
    about = f"{view.banner} {variable.attrs.get('long_name', name)}".strip()
    tags = {
        "variable": name,
        "pollutant": view.pollutant["name"],
        "synthetic": str(bool(view.banner)).lower(),
        "credits": " ".join(view.credits),
        "TIFFTAG_IMAGEDESCRIPTION": about,
    }
    cases = itertools.product(*(map(str, variable[dim].to_numpy().tolist()) for dim in dims))
    for values, field in zip(cases, fields, strict=True):
        case, bands = dict(zip(dims, values, strict=True)), np.where(mask, field, np.nan)
        parts = [name, *(_PREFIXES.get(dim, "") + value for dim, value in case.items())]
        if not np.isnan(bands).all():
            path, unit = rasters / f"{'_'.join(parts)}.tif", variable.attrs.get("units", "")
            write_geotiff(path, view.grid, bands, names, unit, case | tags)
