"""Scenarios: assumptions about what the weather does when it warms by Δ.

To add one, add it to ``SCENARIOS``. Maps, tables and the report all follow that list.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from data_pipeline.covariates import HIGH, TEMPERATURES, VAPOUR
from ozone.fit.plan import TAIL_MODEL
from ozone.prepare.target import WarmingField
from ozone.recipes import HUMIDITY_MODEL, MAIN_MODEL
from ozone.rows import Rows


@dataclass(frozen=True)
class Scenario:
    """Δ, or Δ times a ``field``, is added to the temperatures that are ``warmed``.

    ``name`` is for files and ``label`` for readers. ``meaning`` says what it assumes, and
    ``topic`` what that assumption is about. ``model`` is the network that answers.

    ``follow`` takes the rows before and after the warming, and gives any other covariates that move
    with the temperatures. The rest are held. A run whose model lacks a covariate that the scenario
    ``needs`` does without the scenario.
    """

    name: str
    label: str
    meaning: str
    topic: str = "humidity"
    model: str = MAIN_MODEL
    needs: tuple[str, ...] = ()
    warmed: tuple[str, ...] = TEMPERATURES
    follow: Callable[[Rows, Rows], Mapping[str, np.ndarray]] | None = None
    field: WarmingField | None = None

    def warm(self, rows: Rows, delta: float) -> Rows:
        """The same rows, with their weather after ``delta`` of warming."""
        pattern = self.field.at(rows) if self.field else dict.fromkeys(TEMPERATURES, np.float32(1))
        temperatures = {
            name: rows.column(name) + np.float32(delta) * pattern[name]
            for name in rows.temperatures
            if name in self.warmed
        }
        warmed = rows.with_columns(temperatures)
        return warmed.with_columns(self.follow(rows, warmed)) if self.follow else warmed

    def over(self, field: WarmingField | None) -> Scenario:
        """The same scenario with Δ scaling this field, or uniform if there is none."""
        return replace(self, field=field)

    @property
    def tail_model(self) -> str:
        """The model that answers for peaks, which needs the highest quantile levels."""
        return TAIL_MODEL if self.model == MAIN_MODEL else self.model


def saturation_pressure(celsius: np.ndarray) -> np.ndarray:
    """The vapour pressure of saturated air, in hPa: 6.112 exp(17.67 T / (T + 243.5)).

    >>> saturation_pressure(np.array([0.0, 20.0])).round(2).tolist()
    [6.11, 23.37]
    """
    return 6.112 * np.exp(17.67 * celsius / (celsius + 243.5))


def same_relative_humidity(before: Rows, after: Rows) -> dict[str, np.ndarray]:
    """Specific humidity grown as saturation grows at the day's mean temperature: 6 to 7% a °C."""

    def saturation(rows: Rows) -> np.ndarray:
        daily_mean = np.mean([rows.column(name) for name in rows.temperatures], axis=0)
        return saturation_pressure(daily_mean)

    return {VAPOUR: before.column(VAPOUR) * (saturation(after) / saturation(before))}


TEMPERATURE_ONLY = Scenario(
    "temperature-only", "temperatures alone", "warmer days bring their usual humidity"
)
"""The paper's scenario, which every run has first."""

SCENARIOS = [
    TEMPERATURE_ONLY,
    Scenario(
        "fixed-vapour",
        "water vapour held",
        "the air warms but gains no moisture",
        model=HUMIDITY_MODEL,
    ),
    Scenario(
        "fixed-relative-humidity",
        "relative humidity held",
        "the air gains moisture as it warms",
        model=HUMIDITY_MODEL,
        follow=same_relative_humidity,
    ),
]

DAY_ONLY = Scenario("day-only", "daily highs alone", "nights do not warm", warmed=(HIGH,))
"""Not a scenario of the report. It splits the paper's into a daytime and a night-time part."""


def scenarios_for(
    covariates: Mapping[str, Sequence[str]], field: WarmingField | None = None
) -> list[Scenario]:
    """The scenarios that a run can answer, given the covariates of each of its networks."""
    return [
        scenario.over(field)
        for scenario in SCENARIOS
        if scenario.model in covariates and set(scenario.needs) <= set(covariates[scenario.model])
    ]


def by_model(scenarios: Iterable[Scenario]) -> dict[str, list[Scenario]]:
    """The scenarios that each network answers."""
    groups: dict[str, list[Scenario]] = {}
    for scenario in scenarios:
        groups.setdefault(scenario.model, []).append(scenario)
    return groups
