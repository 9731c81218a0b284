"""Ways of warming. Each takes a day's weather and gives the weather after Δ of warming."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from data_pipeline.covariates import HIGH, TEMPERATURES, VAPOUR
from ozone.prepare.target import WarmingField
from ozone.recipes import HUMIDITY_MODEL, MAIN_MODEL
from ozone.rows import Rows


@dataclass(frozen=True)
class Scenario:
    """Δ, or Δ times a ``field``, is added to the temperatures that are ``warmed``.

    ``follow`` takes the rows before and after that, and gives any other covariates that move with
    the temperatures. The rest are held. ``model`` is the network that answers.
    """

    name: str
    label: str
    model: str = MAIN_MODEL
    warmed: tuple[str, ...] = TEMPERATURES
    follow: Callable[[Rows, Rows], Mapping[str, np.ndarray]] | None = None
    field: WarmingField | None = None

    def warm(self, rows: Rows, delta: float) -> Rows:
        pattern = self.field.at(rows) if self.field else dict.fromkeys(TEMPERATURES, np.float32(1))
        names = [name for name in rows.temperatures if name in self.warmed]
        after = rows.with_columns(
            {name: rows.column(name) + np.float32(delta) * pattern[name] for name in names}
        )
        return after.with_columns(self.follow(rows, after)) if self.follow else after

    def over(self, field: WarmingField | None) -> Scenario:
        """The same scenario with Δ scaling this field, or uniform if there is none."""
        return replace(self, field=field)


def saturation_pressure(celsius: np.ndarray) -> np.ndarray:
    """The vapour pressure of saturated air, in hPa: 6.112 exp(17.67 T / (T + 243.5)).

    >>> saturation_pressure(np.array([0.0, 20.0])).round(2).tolist()
    [6.11, 23.37]
    """
    return 6.112 * np.exp(17.67 * celsius / (celsius + 243.5))


def same_relative_humidity(before: Rows, after: Rows) -> dict[str, np.ndarray]:
    """Specific humidity grown as saturation grows at the day's mean temperature: 6 to 7% a °C."""
    cool, warm = (
        saturation_pressure(np.mean([rows.column(name) for name in rows.temperatures], axis=0))
        for rows in (before, after)
    )
    return {VAPOUR: before.column(VAPOUR) * (warm / cool)}


TEMPERATURE_ONLY = Scenario("temperature-only", "temperatures alone")
"""The paper's shift. Its model sees no humidity, so warm nights bring their usual humidity."""

DAY_ONLY = Scenario("day-only", "daily highs alone", warmed=(HIGH,))

HUMIDITY_SCENARIOS = [
    Scenario("fixed-vapour", "water vapour held", HUMIDITY_MODEL),
    Scenario(
        "fixed-relative-humidity",
        "relative humidity held",
        HUMIDITY_MODEL,
        follow=same_relative_humidity,
    ),
]
"""What a run with humidity maps as ``scenario_change``."""


def along_scenarios(fields: xr.Dataset, name: str) -> xr.DataArray:
    """A variable of a run's response or refits under every scenario, temperatures alone first."""
    alone = fields[name].expand_dims(scenario=[TEMPERATURE_ONLY.name])
    if f"scenario_{name}" not in fields:
        return alone
    return xr.concat([alone, fields[f"scenario_{name}"]], "scenario")
