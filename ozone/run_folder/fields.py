"""``response.nc`` and ``refits.nc``: a run's fields on the grid, as CF NetCDF."""

from pathlib import Path

import xarray as xr

from maps import Grid
from maps.netcdf import write_netcdf
from ozone import __version__
from ozone.run_folder.version import FORMAT_VERSION

# By variable: its description, and its unit if that is not the pollutant's.
MEANINGS = {
    "change": ("mean change in the daily quantile under the shift", None),
    "lower": ("lower end of the 90% interval of the change", None),
    "upper": ("upper end of the 90% interval of the change", None),
    "band_lower": ("lower end of the 90% band over all cells of one map", None),
    "band_upper": ("upper end of the 90% band over all cells of one map", None),
    "daytime": ("SiLU ResNet: change from shifting tmmx alone", None),
    "nighttime": ("SiLU ResNet: further change from also shifting tmmn", None),
    "scenario_change": ("mean change in the daily quantile under a humidity scenario", None),
    "scenario_lower": ("lower end of the 90% interval of the scenario's change", None),
    "scenario_upper": ("upper end of the 90% interval of the scenario's change", None),
    "mean_baseline": ("SiLU ResNet: the season's mean without warming", None),
    "mean_change": ("SiLU ResNet: change in the season's mean", None),
    "scenario_mean_change": ("change in the season's mean under a humidity scenario", None),
    "period_mean_change": ("SiLU ResNet: change in each period's mean", None),
    "scenario_period_mean_change": ("change in each period's mean under a scenario", None),
    "robust_sign": ("1 where all three answers rise, -1 where all fall, else 0", "1"),
    "exceedance_days": ("expected days a season above the standard, over all years' weather", "1"),
    "exceedance_change": ("change in the expected days above the standard", "1"),
    "exceedance_lower": ("lower end of the 90% interval of the change in days", "1"),
    "exceedance_upper": ("upper end of the 90% interval of the change in days", "1"),
    "exceedance_days_by_year": ("expected days above the standard in one year's weather", "1"),
    "exceedance_change_by_year": ("change in the expected days in one year's weather", "1"),
    "error": ("a draw of the error of interpolating between monitors, at a delta of 1", None),
    "scenario_error": ("a draw of that error under a humidity scenario", None),
    "error_scale": ("factor on those errors in each period, from its warming", "1"),
    "days_per_unit": ("expected days above the standard that one unit more would add", "1"),
    "monitor_distance": ("distance to the nearest monitor", "km"),
    "supported": ("near a monitor, and within the temperatures that near monitors saw", "1"),
    "warming": ("temperature change at a delta of 1", "K"),
}


def write_fields(
    variables: xr.Dataset, grid: Grid, path: Path, *, unit: str, scaled: bool, about: dict[str, str]
) -> None:
    """Write variables along ``place``, whose first places are the grid's valid cells.

    ``unit`` is the pollutant's, and ``scaled`` says that Δ multiplies a field of warming.
    """
    dataset = grid.template().assign_coords(variables.coords)
    for name, variable in variables.data_vars.items():
        field = grid.unflatten(variable.to_numpy()[..., : grid.mask.sum()])
        description, own_unit = MEANINGS[str(name)]
        dataset[name] = (
            (*variable.dims[:-1], "y", "x"),
            field == 1 if variable.dtype == bool else field,
            {"long_name": description, "units": own_unit or unit, "grid_mapping": "crs"},
        )
    shift = ("multiple of `warming`", "1") if scaled else ("warming", "K")
    dataset["delta"].attrs = dict(zip(("long_name", "units"), shift, strict=True))
    dataset["quantile"].attrs = {"long_name": "quantile level", "units": "1"}
    if "year" in dataset.coords:
        dataset["year"].attrs = {"long_name": "year whose weather is warmed", "units": "1"}
    dataset.attrs |= {
        "source": f"ozone-sensitivity {__version__}",
        "format_version": FORMAT_VERSION,
    }
    write_netcdf(dataset.assign_attrs(about), path)
