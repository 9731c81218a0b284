"""Every field of `response.nc` as a GeoTIFF, for GIS software."""

import itertools
from pathlib import Path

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
    for name, variable in view.response.data_vars.items():
        if name == "mask" or not {"y", "x"} <= set(variable.dims):
            continue
        dims = [str(dim) for dim in variable.dims if dim not in ("y", "x", *_BAND_DIMS)]
        for values in itertools.product(*(variable[dim].to_numpy().tolist() for dim in dims)):
            case = dict(zip(dims, values, strict=True))
            field = variable.sel(case).where(view.grid.mask)
            if field.notnull().any():
                _write(view, field, case, rasters)


def _write(view: View, field: xr.DataArray, case: dict[str, object], rasters: Path) -> None:
    parts = [str(field.name), *(f"{_PREFIXES.get(dim, '')}{value}" for dim, value in case.items())]
    band = next((dim for dim in _BAND_DIMS if dim in field.dims), None)
    names = [str(field.name)] if band is None else list(map(str, field[band].to_numpy()))
    bands = field.transpose(..., "y", "x").to_numpy().reshape(-1, *view.grid.mask.shape)
    about = f"{view.banner} {field.attrs.get('long_name', field.name)}".strip()
    tags = {dim: str(value) for dim, value in case.items()} | {
        "variable": str(field.name),
        "pollutant": view.pollutant["name"],
        "synthetic": str(bool(view.banner)).lower(),
        "credits": " ".join(view.credits),
        "TIFFTAG_IMAGEDESCRIPTION": about,
    }
    path = rasters / f"{'_'.join(parts)}.tif"
    write_geotiff(path, view.grid, bands, names, field.attrs.get("units", ""), tags)
