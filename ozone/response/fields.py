"""Complete a run's fields with their intervals, support and signs."""

import numpy as np
import xarray as xr

from ozone.model.recipes import MAIN_MODEL
from ozone.response.intervals import band_half_width, field_half_width, interpolation_band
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
                half = half.fillna(field_half_width(refits, name))
            halves[prefix] = (estimates[name], half if prefix else half.where(is_main))
    band = xr.full_like(estimates["change"], np.nan)
    if refits is not None:
        replicates, main = refits["change"].to_numpy(), band.sel(model=MAIN_MODEL).data
        per_degree = interpolation_band(refits["error"].to_numpy()[:, :cells])
        scale = refits.get("error_scale", xr.ones_like(refits["change"][0, 0, 0]))
        sizes = (abs(refits["delta"]) * scale).to_numpy()[..., :cells]
        for level, delta, period in np.ndindex(replicates.shape[1:-1]):
            sampling = band_half_width(replicates[:, level, delta, period, :cells])
            main[level, delta, period, :cells] = np.hypot(
                sampling, sizes[delta, period] * per_degree
            )
    for prefix, (change, half) in {**halves, "band_": (estimates["change"], band)}.items():
        estimates[f"{prefix}lower"], estimates[f"{prefix}upper"] = change - half, change + half
    if "scenario_change" in estimates:
        answers = [
            estimates["change"].sel(model=MAIN_MODEL).data,
            *estimates["scenario_change"].data,
        ]
        estimates["robust_sign"] = (CASE, shared_sign(answers))
    return estimates
