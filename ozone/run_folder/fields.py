"""The fields of a run as labelled arrays: ``response.nc``, ``refits.nc`` and the monitors' rows."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from maps import Grid
from ozone import __version__
from ozone.model.recipes import MAIN_MODEL
from ozone.response.counterfactual import Target
from ozone.response.intervals import band_half_width, half_width
from ozone.response.mapping import Fields
from ozone.response.support import Support
from ozone.settings import TEMPERATURES, Settings
from ozone.study import FORMAT_VERSION
from ozone.training.plan import Plan

CASE = ("quantile", "delta", "period", "place")
# By variable: its description, and its unit if that is not the pollutant's.
MEANINGS = {
    "change": ("mean change in the daily quantile under the shift", None),
    "lower": ("lower end of the 90% interval of the change", None),
    "upper": ("upper end of the 90% interval of the change", None),
    "band_lower": ("lower end of the 90% band over all cells of one map", None),
    "band_upper": ("upper end of the 90% band over all cells of one map", None),
    "daytime": ("SiLU ResNet: change from shifting tmmx alone", None),
    "nighttime": ("SiLU ResNet: further change from also shifting tmmn", None),
    "exceedance_days": ("expected days a season above the standard", "1"),
    "exceedance_change": ("change in the expected days above the standard", "1"),
    "exceedance_lower": ("lower end of the 90% interval of the change in days", "1"),
    "exceedance_upper": ("upper end of the 90% interval of the change in days", "1"),
    "monitor_distance": ("distance to the nearest monitor", "km"),
    "supported": ("near a monitor, and within the temperatures that near monitors saw", "1"),
    "warming": ("temperature change at a delta of 1", "K"),
}


@dataclass(frozen=True)
class Results:
    """Variables along ``place``: the grid's valid cells, and then the monitors."""

    estimates: xr.Dataset
    refits: xr.Dataset | None
    settings: Settings
    grid: Grid

    @classmethod
    def gather(
        cls,
        settings: Settings,
        grid: Grid,
        target: Target,
        plan: Plan,
        fields: Fields,
        support: Support,
    ) -> Results:
        estimates = _estimates(settings, target, plan, fields).assign(
            supported=(("delta", "place"), support.supported),
            monitor_distance=("place", support.distance_km.astype("f4")),
        )
        if settings.warming:
            axes = {"month": list(target.season.month_names), "temperature": list(TEMPERATURES)}
            pattern = xr.DataArray(target.pattern, axes, ("month", "place", "temperature"))
            estimates["warming"] = pattern.transpose("temperature", "month", "place")
        refits = _refits(estimates, plan, fields) if plan.parts else None
        estimates = estimates.assign(_intervals(estimates, refits, int(grid.mask.sum())))
        return cls(estimates, refits, settings, grid)

    @property
    def at_monitors(self) -> xr.Dataset:
        return self.estimates.isel(place=slice(self.grid.mask.sum(), None))

    def write(self, folder: Path, about: dict[str, str]) -> None:
        """Write the NetCDF files, with ``about`` among their attributes."""
        for name, variables in (("response", self.estimates), ("refits", self.refits)):
            if variables is not None:
                dataset = self._on_grid(variables).assign_attrs(about)
                packing = {key: {"zlib": True, "complevel": 1} for key in variables.data_vars}
                dataset.to_netcdf(folder / f"{name}.nc", encoding=packing)

    def _on_grid(self, variables: xr.Dataset) -> xr.Dataset:
        dataset = self.grid.template().assign_coords(variables.coords)
        for name, variable in variables.data_vars.items():
            field = self.grid.unflatten(variable.to_numpy()[..., : self.grid.mask.sum()])
            description, unit = MEANINGS[str(name)]
            facts = {"long_name": description, "units": unit or self.settings.pollutant.unit}
            dataset[name] = (
                (*variable.dims[:-1], "y", "x"),
                field == 1 if variable.dtype == bool else field,
                facts | {"grid_mapping": "crs"},
            )
        shift = ("multiple of `warming`", "1") if self.settings.warming else ("warming", "K")
        dataset["delta"].attrs = dict(zip(("long_name", "units"), shift, strict=True))
        dataset["quantile"].attrs = {"long_name": "quantile level", "units": "1"}
        source = f"ozone-sensitivity {__version__}"
        return dataset.assign_attrs(source=source, format_version=FORMAT_VERSION)


def _estimates(settings: Settings, target: Target, plan: Plan, fields: Fields) -> xr.Dataset:
    main, tail = fields.responses[plan.main[MAIN_MODEL]], fields.responses[plan.tail]
    changes = [fields.responses[model].change for model in plan.main.values()]
    variables = {
        "change": (("model", *CASE), np.stack(changes)),
        "daytime": (CASE, main.daytime),
        "nighttime": (CASE, main.change - main.daytime),
        "exceedance_days": ("place", tail.days),
        "exceedance_change": (("delta", "place"), tail.days_change),
    }
    axes = {"model": list(plan.main), "quantile": list(settings.quantiles)}
    return xr.Dataset(variables, axes | {"delta": list(settings.delta), "period": target.periods})


def _refits(estimates: xr.Dataset, plan: Plan, fields: Fields) -> xr.Dataset:
    """Each refit's fields, moved so that their mean is the estimate from the whole record."""
    changes = [fields.responses[model].change for model in plan.refits(plan.main[MAIN_MODEL])]
    days = [fields.responses[model].days_change for model in plan.refits(plan.tail)]
    refits = xr.Dataset(
        {
            "change": (("refit", *CASE), np.stack(changes)),
            "exceedance_change": (("refit", "delta", "place"), np.stack(days)),
        },
        {"refit": [f"without {part}" for part in plan.parts]},
    )
    main = estimates[list(refits)].sel(model=MAIN_MODEL, drop=True)
    return refits - refits.mean("refit", skipna=False) + main


def _intervals(
    estimates: xr.Dataset, refits: xr.Dataset | None, cells: int
) -> dict[str, xr.DataArray]:
    change, days = estimates["change"], estimates["exceedance_change"]
    half, band, days_half = (xr.full_like(values, np.nan) for values in (change, change, days))
    if refits is not None:
        replicates, main = refits["change"].to_numpy(), change.indexes["model"].get_loc(MAIN_MODEL)
        half.data[main] = half_width(replicates)
        days_half.data[:] = half_width(refits["exceedance_change"])
        for case in np.ndindex(replicates.shape[1:-1]):
            band.data[main][case][:cells] = band_half_width(replicates[:, *case, :cells])
    return {
        "lower": change - half,
        "upper": change + half,
        "band_lower": change - band,
        "band_upper": change + band,
        "exceedance_lower": days - days_half,
        "exceedance_upper": days + days_half,
    }
