"""Complete a run's fields with their intervals, support and signs."""

import numpy as np
import xarray as xr

from ozone.model.recipes import MAIN_MODEL
from ozone.response.intervals import band_half_width, half_width
from ozone.response.mapping import CASE, Fields
from ozone.response.signs import shared_sign
from ozone.response.support import Support


def with_uncertainty(fields: Fields, support: Support, cells: int) -> xr.Dataset:
    """The estimates, with bounds that are NaN without refits. ``cells`` are the first places."""
    estimates, refits = fields.estimates.copy(), fields.refits
    estimates["supported"] = (("delta", "place"), support.supported)
    estimates["monitor_distance"] = ("place", support.distance_km.astype("f4"))
    is_main = estimates["model"] == MAIN_MODEL
    halves = {}
    for prefix in ("", "exceedance_", "scenario_"):
        if (name := f"{prefix}change") in estimates:
            half = xr.full_like(estimates[name], np.nan)
            if refits is not None:
                half = half.fillna(refits[name].reduce(half_width, "refit"))
            halves[prefix] = (estimates[name], half if prefix else half.where(is_main))
    band = xr.full_like(estimates["change"], np.nan)
    if refits is not None:
        replicates, main = refits["change"].to_numpy(), band.sel(model=MAIN_MODEL).data
        for case in np.ndindex(replicates.shape[1:-1]):
            main[case][:cells] = band_half_width(replicates[:, *case, :cells])
    for prefix, (change, half) in {**halves, "band_": (estimates["change"], band)}.items():
        estimates[f"{prefix}lower"], estimates[f"{prefix}upper"] = change - half, change + half
    if "scenario_change" in estimates:
        answers = [
            estimates["change"].sel(model=MAIN_MODEL).data,
            *estimates["scenario_change"].data,
        ]
        estimates["robust_sign"] = (CASE, shared_sign(answers))
    return estimates
