"""Ozone surfaces and their grid, as EPA's BenMAP imports them.

Every field of `response.nc` as a GeoTIFF, for GIS software.
"""

import itertools
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import xarray as xr

from maps.boundaries import albers
from maps.files import write_geotiff
from ozone.report.view import View
from ozone.response.scenarios import along_scenarios
from ozone.store.saved_run import SavedRun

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


METRICS = {
    "Metric": "D8HourMax",
    "Seasonal Metric": "WarmSeason_D8HourMax",
    "Annual Metric": "Mean",
}
_README = """{banner}Mean daily maximum 8-hour ozone in ppb, {when}, on 20 km cells over {region}.

grid.shp       Add it as a grid definition. COL and ROW count from 1 at the south-west.
baseline.csv   Ozone without warming.
{surfaces}

BenMAP reports the deaths avoided by going from its baseline to its control. For the deaths that
warming adds, load a warmed surface as BenMAP's baseline and baseline.csv as its control.

The seasonal metric is named WarmSeason_D8HourMax, as BenMAP expects. Its season is April to
September, and these are means of {when}.
Older set-ups call that metric Apr_Sep_D8HourMax: replace the name if yours does.

{sources}
"""


def write_benmap(view: View, folder: Path) -> None:
    """Write the grid, and surfaces with one row for each of its cells."""
    folder.mkdir()
    baseline = view.response["mean_baseline"].to_numpy()
    changes = along_scenarios(view.response, "mean_change")
    valid = view.filled & np.isfinite(baseline) & changes.notnull().all(("scenario", "delta")).data
    down, across = np.nonzero(valid)
    column, row = across + 1, len(view.grid.y) - down
    grid = gpd.GeoDataFrame(
        {"COL": column.astype("i4"), "ROW": row.astype("i4")},
        geometry=view.grid.cells[valid],
        crs=albers(),
    )
    grid.to_crs(albers().geodetic_crs).to_file(folder / "grid.shp")
    surfaces, listed = {"baseline.csv": baseline}, []
    for scenario in view.study.scenarios:
        for delta in view.deltas:
            name = f"{scenario.name}_{delta:g}.csv"
            surfaces[name] = baseline + changes.sel(scenario=scenario.name, delta=delta).to_numpy()
            listed.append(f"{name}   With {view.scenario(delta)}, {scenario.label}.")
    for name, values in surfaces.items():
        table = pd.DataFrame({"Column": column, "Row": row, **METRICS, "Values": values[valid]})
        table.to_csv(folder / name, index=False, float_format="%.5f", lineterminator="\r\n")
    readme = _README.format(
        banner=view.banner and f"{view.banner}\n\n",
        when=view.when(),
        region=view.region,
        surfaces="\n".join(listed),
        sources=" ".join(view.sources),
    )
    (folder / "README.txt").write_text(readme, encoding="utf-8")
