"""``response.nc``, ``refits.nc`` and ``ensemble.nc``: a run's fields on the grid, as CF NetCDF.

In memory, every scenario is one value on the axis ``scenario``. The files keep the paper's
scenario apart, as in ``change``, from the others, as in ``scenario_change``, and set the ReLU FNN's
map beside the paper's on the axis ``model``. This module alone knows that.
"""

from pathlib import Path

import xarray as xr

from maps import Grid
from maps.files import write_netcdf
from ozone import __version__
from ozone.recipes import COMPARED_MODEL, MAIN_MODEL, PAPER_MODELS
from ozone.response.scenarios import TEMPERATURE_ONLY
from ozone.settings import Settings
from ozone.store.record import FORMAT_VERSION
from ozone.store.tables import pathway_labels

PREFIX = "scenario_"
BY_MODEL = ("change", "lower", "upper", "band_lower", "band_upper")

# Each variable's description, and its unit if that is not the pollutant's.
BY_SCENARIO = {
    "change": ("mean change in the daily quantile under the shift", None),
    "lower": ("lower end of the 90% interval of the change", None),
    "upper": ("upper end of the 90% interval of the change", None),
    "models_lower": ("10th percentile of the change over the climate models", None),
    "models_upper": ("90th percentile of the change over the climate models", None),
    "mean_change": ("change in the season's mean", None),
    "period_mean_change": ("change in each period's mean", None),
    "exceedance_days": ("expected days a season above the standard, over all years' weather", "1"),
    "exceedance_change": ("change in the expected days above the standard", "1"),
    "exceedance_lower": ("lower end of the 90% interval of the change in days", "1"),
    "exceedance_upper": ("upper end of the 90% interval of the change in days", "1"),
    "exceedance_days_by_year": ("expected days above the standard in one year's weather", "1"),
    "exceedance_change_by_year": ("change in the expected days in one year's weather", "1"),
    "error": ("a draw of the error of interpolating between monitors, at a delta of 1", None),
    "days_per_unit": ("expected days above the standard that one unit more would add", "1"),
}
OTHERS = {
    "band_lower": ("lower end of the 90% band over all cells of one map", None),
    "band_upper": ("upper end of the 90% band over all cells of one map", None),
    "daytime": ("SiLU ResNet: change from shifting tmmx alone", None),
    "nighttime": ("SiLU ResNet: further change from also shifting tmmn", None),
    "mean_baseline": ("SiLU ResNet: the season's mean without warming", None),
    "robust_sign": ("1 where every scenario rises, -1 where every one falls, else 0", "1"),
    "error_scale": ("factor on the errors of interpolation in each period, from its warming", "1"),
    "monitor_distance": ("distance to the nearest monitor", "km"),
    "supported": ("near a monitor, and within the temperatures that near monitors saw", "1"),
    "warming": ("temperature change at a delta of 1", "K"),
    "humidity_change": ("change in relative humidity at a delta of 1, in points", "%"),
    "model_change": (
        "each climate model's change, under the scenario that has `models_lower`",
        None,
    ),
}


def on_grid(fields: xr.Dataset, grid: Grid) -> xr.Dataset:
    """Variables along ``place``, whose first places are the grid's valid cells, along y and x.

    To save memory, ``fields`` is emptied.
    """
    gridded = xr.Dataset(coords=fields.coords)
    for name in list(fields):
        variable = fields[name].transpose(..., "place")
        del fields[name]
        values = grid.unflatten(variable.to_numpy()[..., : grid.mask.sum()])
        dims = (*variable.dims[:-1], "y", "x")
        gridded[name] = (dims, values == 1 if variable.dtype == bool else values)
    return gridded


def write_fields(
    fields: xr.Dataset, grid: Grid, path: Path, settings: Settings, about: dict[str, str]
) -> None:
    """Write what :func:`on_grid` gave."""
    unit = settings.pollutant.unit
    stored = split_scenarios(fields) if "scenario" in fields.dims else fields
    stored = stored.transpose(
        "refit", "draw", "model", "scenario", ..., "y", "x", missing_dims="ignore"
    )
    dataset = grid.template().assign_coords(stored.coords)
    for name, variable in stored.data_vars.items():
        description, other_unit = (BY_SCENARIO | OTHERS)[str(name).removeprefix(PREFIX)]
        if "scenario" in variable.dims:
            description = f"under each further scenario: {description}"
        dataset[name] = (
            variable.dims,
            variable.to_numpy(),
            {"long_name": description, "units": other_unit or unit, "grid_mapping": "crs"},
        )
    if labels := pathway_labels(dataset["delta"].to_series(), settings.futures):
        dataset = dataset.assign_coords({name: ("delta", [*text]) for name, text in labels.items()})
    if settings.is_cmip6:
        dataset["delta"].attrs = {
            "long_name": "global warming since the training years",
            "units": "K",
        }
    elif settings.warming:
        dataset["delta"].attrs = {"long_name": "multiple of `warming`", "units": "1"}
    else:
        dataset["delta"].attrs = {"long_name": "warming", "units": "K"}
    dataset["quantile"].attrs = {"long_name": "quantile level", "units": "1"}
    if "year" in dataset.coords:
        dataset["year"].attrs = {"long_name": "year whose weather is warmed", "units": "1"}
    made_by = {"source": f"ozone-sensitivity {__version__}", "format_version": FORMAT_VERSION}
    write_netcdf(dataset.assign_attrs(made_by | about), path)


def split_scenarios(fields: xr.Dataset) -> xr.Dataset:
    """Fields as the files hold them."""
    stored = fields.isel(scenario=0, drop=True)
    if fields.sizes["scenario"] > 1:
        for name in filter(fields.__contains__, BY_SCENARIO):
            stored[PREFIX + name] = fields[name].isel(scenario=slice(1, None))
    if "compared_change" in stored:
        compared = stored[["compared_change"]].rename(compared_change="change")
        networks = xr.concat([stored[list(BY_MODEL)], compared], "model")
        stored = stored.drop_vars("compared_change").assign(networks)
        stored["model"] = list(PAPER_MODELS)
    return stored


def join_scenarios(stored: xr.Dataset) -> xr.Dataset:
    """The reverse of :func:`split_scenarios`. What a file lacks for a scenario is NaN."""
    fields = stored.reset_coords(drop=True).drop_dims("scenario", errors="ignore")
    if "model" in fields.dims:
        fields["compared_change"] = fields["change"].sel(model=COMPARED_MODEL, drop=True)
        fields = fields.sel(model=MAIN_MODEL, drop=True)
    names = list(filter(fields.__contains__, BY_SCENARIO))
    parts = [fields[names].expand_dims(scenario=[TEMPERATURE_ONLY.name])]
    if "scenario" in stored.dims:
        renamed = {PREFIX + name: name for name in names if PREFIX + name in stored}
        parts.append(stored[list(renamed)].reset_coords(drop=True).rename(renamed))
    return fields.assign(xr.concat(parts, "scenario"))
