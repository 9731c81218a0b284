"""What every output says about a run: its labels, its headline case and its numbers."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from data_pipeline import Season
from data_pipeline.covariates import LOW
from data_pipeline.errors import SettingsError
from data_pipeline.forms import FOURTH_HIGHEST, Form
from data_pipeline.notes import grouped, year_runs
from data_pipeline.weather.station_layouts import is_humidity
from maps.boundaries import CREDIT, cities
from maps.panels import Scale
from ozone.analyses.comparison import nearest
from ozone.analyses.regions import observed_days, scenarios_with_days
from ozone.analyses.trends import half_name, mean_slopes
from ozone.prepare.target import OVERALL
from ozone.report.words import (
    SEASONS,
    Estimate,
    day_name,
    in_sentence,
    listed,
    public,
    season_name,
    signed,
    spelt,
)
from ozone.response.intervals import BOUNDS
from ozone.response.scenarios import TEMPERATURE_ONLY
from ozone.response.spread import scenario_with_spread
from ozone.store.contents import REGIONS_ABOUT, regions_about
from ozone.store.saved_run import SavedRun
from ozone.store.tables import read_by_scenario, read_csv

PAPER = TEMPERATURE_ONLY.name
SYNTHETIC = "SYNTHETIC DATA: a demonstration from made-up inputs, not a finding."


class View:
    """A study, with the choices that keep its tables, figures and report in agreement.

    Regional tables are those in `folder`, if they were just written there, or else the study's.
    """

    def __init__(self, study: SavedRun, folder: Path | None = None) -> None:
        self.study = study
        self.record = study.record
        self.fields = study.fields
        self.grid = study.grid
        self.filled = study.filled
        self.monitors = study.monitors[study.monitors["inside"]]
        self.regions_from = study.path
        if folder and (folder / REGIONS_ABOUT).is_file():
            self.regions_from = folder
        self._tables: dict[str, pd.DataFrame] = {}

        self.quantiles: list[float] = self.fields["quantile"].data.tolist()
        self.deltas: list[float] = self.fields["delta"].data.tolist()
        self.periods: list[str] = self.fields["period"].data.tolist()
        self.months = self.periods[:-1]
        self.quantile = min(self.quantiles, key=lambda level: abs(level - 0.5))
        self.futures = grouped((future.delta, future) for future in study.futures)
        self.future_period = study.futures[0].period.replace("-", "–") if self.futures else ""
        self.delta = next(iter(self.futures), nearest(self.deltas, 1))

        self.pollutant = self.record["pollutant"]
        self.unit: str = self.pollutant["unit"]
        self.label = in_sentence(self.pollutant["label"])
        self.measure = f"{in_sentence(self.pollutant['statistic'])} {self.label}"
        self.standard = f"{self.pollutant['standard']:g} {self.unit}"
        # Its standards' forms, where the run has design values. The daily standard's is first.
        self.forms = study.settings.pollutant.forms if study.has_table("design_values") else ()
        self.shows_fourth_highest = not self.forms or self.forms[0] == FOURTH_HIGHEST
        self.train_years = year_runs(self.record["settings"]["train_years"])
        self.weather_years = year_runs(self.fields["year"].data)  # of the extra days
        self.season = season_name(self.months)
        self.seasonal_label = f"{self.season} {self.label}".strip()
        self.per_season = f"a {self.season if self.season in SEASONS else 'season'}"
        self.change_label = f"Change in {self.label} ({self.unit})"
        self.banner = SYNTHETIC if self.record["synthetic"] else ""
        self.sources = [public(line).rstrip(".") + "." for line in self.record["credits"]]
        self.credits = [*self.sources, f"{CREDIT}."]
        name = self.grid.region.name
        self.region = f"the {name}" if name.startswith("District of") else name

        self.has_lows = LOW in self.record["variables"]
        self.has_intervals = bool(self.record["settings"]["refits"])
        self.has_pattern = "warming" in self.fields  # Δ multiplies it, and is not in °C
        self.is_global = study.settings.is_cmip6  # Δ is global warming, which multiplies it
        self.delta_unit = "× pattern" if self.has_pattern else "°C"
        if self.is_global:
            self.delta_unit = "°C globally"
        self.last_year = study.settings.train_years[-1]
        self.emissions_held = f"Emissions are held at those of {self.last_year}."

        # A covariate that measures humidity is held even by temperatures alone.
        self.held_humidity = ", ".join(filter(is_humidity, study.settings.covariates))
        self.scenarios = {scenario.name: scenario for scenario in study.scenarios}
        if self.held_humidity:
            meaning = f"humidity is held, as the covariate {self.held_humidity}"
            self.scenarios[PAPER] = replace(self.scenarios[PAPER], meaning=meaning)
        self.labels = {name: scenario.label for name, scenario in self.scenarios.items()}
        # The one scenario that has a range between climate models, if any does.
        self.spread_scenario = ""
        if "models_lower" in self.fields:
            self.spread_scenario = scenario_with_spread(study.scenarios).name
        self.with_days = scenarios_with_days(self.fields)

        # How sentences speak of the scenarios together: "all three" assumptions about "humidity".
        self.has_scenarios = len(self.scenarios) > 1
        self.count = spelt(len(self.scenarios))
        self.all = "both" if len(self.scenarios) == 2 else f"all {self.count}"
        topics = dict.fromkeys(other.topic for other in study.scenarios[1:])
        self.topic = listed(list(topics) or [TEMPERATURE_ONLY.topic])

    def at(self, delta: float) -> "View":
        """Return the same study with another Δ as its headline."""
        view = copy.copy(self)
        view.delta = delta
        return view

    @property
    def other_futures(self) -> list["View"]:
        """The same study with each pathway but the first as its headline."""
        return [self.at(delta) for delta in list(self.futures)[1:]]

    def table(self, name: str) -> pd.DataFrame | None:
        """Return a table as its file has it, or None if the run has none of that name."""
        path = self._folder_of(name) / f"{name}.csv"
        return read_csv(path) if path.is_file() else None

    def by_scenario(self, name: str, columns: list[str] | None = None) -> pd.DataFrame:
        """Return a table that every run has, with the rows of all its scenarios."""
        if name in self._tables:
            return self._tables[name]
        scenarios = self.with_days if name.endswith("exceedances") else self.scenarios
        table = read_by_scenario(self._folder_of(name), name, len(scenarios), columns)
        if not columns:
            self._tables[name] = table
        return table

    def design_values(self, form: Form, name: str = "design_values") -> pd.DataFrame:
        """Return one form's rows of a table of design values."""
        return rows_for(self.study.design_value_tables[name], {"form": form.name})

    def standard_of(self, form: Form) -> str:
        """Return the standard that a form is compared with, with its unit."""
        return f"{form.text(form.level(self.pollutant['standard']))} {self.unit}"

    def design_value_name(self, form: Form) -> str:
        """Return "design value", with its form where the pollutant has several."""
        return f"{form.name} design value" if len(self.forms) > 1 else "design value"

    def _folder_of(self, table: str) -> Path:
        return self.regions_from if table.startswith("regions/") else self.study.path

    @cached_property
    def regions_about(self) -> dict[str, Any]:
        return regions_about(self.regions_from)

    @cached_property
    def cities(self) -> pd.DataFrame:
        """The region's cities and towns, largest first."""
        region = self.grid.region
        towns = cities()
        if region.states:
            return towns[towns["state"].isin(region.states)]
        if region.counties:
            return towns[towns["county"].isin(region.counties)]
        return towns[region.holds(towns["lat"], towns["lon"])]

    @cached_property
    def slopes(self) -> pd.DataFrame:
        """`slopes.csv` for the region's monitors, with their places."""
        slopes = self.study.table("slopes").dropna(subset="conventional")
        halves = slopes["half"].map(half_name)
        return slopes.assign(half=halves).merge(self.monitors[["site", "lat", "lon"]])

    @cached_property
    def mean_slopes(self) -> pd.DataFrame:
        """The means of `slopes` over the region in each half of the record."""
        return mean_slopes(self.study)

    @cached_property
    def observed_days(self) -> pd.Series:
        """The days a season above the standard that the region's monitors recorded, by site."""
        return observed_days(self.study).reindex(self.monitors["site"]).dropna()

    @cached_property
    def is_weighted(self) -> bool:
        """Whether the region's mean is by the given weights, and not by area."""
        return self.area_rows("overall")["weighting"].iloc[0] == "population"

    @property
    def counts_people(self) -> bool:
        """Whether those weights are people."""
        return self.is_weighted and "population" in self.by_scenario("regions/overall")

    @property
    def slope_names(self) -> dict[str, str]:
        """The columns of `slopes` to show. With no lows, shifting both is shifting the highs."""
        names = {
            "conventional": "Conventional, observed",
            "network_conventional": "Conventional, network",
            "network_tmmx": "Highs shifted",
        }
        return names | {"network_both": "Both shifted"} if self.has_lows else names

    @cached_property
    def decimals(self) -> int:
        """Those of a change in a table, for every scenario, level, Δ and period."""
        change = self.fields["change"]
        supported = self.fields["supported"] == 1
        shown = change.where(supported) if supported.any() else change
        return Scale.fitting("", shown.to_numpy()).decimals

    def case(self, **chosen: Any) -> dict[str, Any]:
        """Return the headline level, Δ and period, with any that are `chosen` instead."""
        case = {"quantile": self.quantile, "delta": self.delta, "period": OVERALL}
        for dim, wanted in chosen.items():
            offered = {_spelling(value): value for value in self.fields[dim].data.tolist()}
            if _spelling(wanted) not in offered:
                choices = ", ".join(map(str, offered.values()))
                raise SettingsError(f"This run has no {dim} {wanted!r}. Choose from: {choices}.")
            case[dim] = offered[_spelling(wanted)]
        return case

    def field(self, name: str, scenario: str | list[str] = PAPER, **chosen: Any) -> np.ndarray:
        """Return one case of a variable, (y, x), or of several scenarios, (scenarios, y, x)."""
        case = self.case(**chosen) | {"scenario": scenario}
        return select(self.fields[name], case).transpose(..., "y", "x").to_numpy()

    def spans_zero(
        self, prefix: str = "", scenarios: Iterable[str] = (PAPER,), **chosen: Any
    ) -> np.ndarray:
        """Return the cells where any scenario's interval, from `{prefix}lower`, holds zero."""
        lower = self.field(f"{prefix}lower", list(scenarios), **chosen)
        upper = self.field(f"{prefix}upper", list(scenarios), **chosen)
        spans = (lower <= 0) & (upper >= 0)
        return np.max(spans.reshape(-1, *self.filled.shape), axis=0)

    def supported(self, delta: float | None = None) -> np.ndarray:
        delta = self.delta if delta is None else delta
        return self.filled & (self.field("supported", delta=delta) == 1)

    def area_mean(self, field: np.ndarray, cells: np.ndarray | None = None) -> float:
        """Return a field's mean over some cells or all, each counting for its part of the region.

        For a field of true and false, that is a share of the area.
        """
        cells = self.grid.mask if cells is None else cells
        return float(np.average(field[cells], weights=self.grid.areas[cells] + 1e-9))

    def area_rows(self, areas: str, **chosen: Any) -> pd.DataFrame:
        """Return one case of a regional table, with a row for each area and scenario."""
        rows = rows_for(self.by_scenario(f"regions/{areas}"), self.case(**chosen))
        return rows[rows["scenario"].isin(self.scenarios)]

    def overall(self, **chosen: Any) -> dict[str, Estimate]:
        """Return the mean over the whole region, under each scenario."""
        rows = self.area_rows("overall", **chosen).set_index("scenario")
        return {name: Estimate(*rows.loc[name, BOUNDS]) for name in self.scenarios}

    def overall_days(self) -> pd.DataFrame:
        """Return the whole region's days above the standard, by scenario."""
        table = self.by_scenario("regions/overall-exceedances")
        return rows_for(table, {"delta": self.delta}).set_index("scenario")

    def day(self) -> str:
        """Return the headline's kind of day, with its season."""
        return day_name(self.quantile, self.season)

    def signed(self, value: float) -> str:
        """Return a change with its sign, to the decimals that tables show."""
        return signed(value, self.decimals)

    def amount(self, estimate: Estimate, label: str = "") -> str:
        """Return a change with its unit and interval."""
        interval = estimate.interval(self.decimals, label)
        return f"{self.signed(estimate.value)} {self.unit}{interval}"

    def when(self, period: str = OVERALL) -> str:
        """Return a period in words, with the year whose temperatures were warmed."""
        months = self.months if period == OVERALL else [period]
        first, last = months[0], months[-1]
        start, end = map(self._year_of, (first, last))
        if first == last:
            return f"{first} {start}"
        if start == end:
            return f"{first} to {last} {end}"
        return f"{first} {start} to {last} {end}"

    def _year_of(self, month: str) -> int:
        """Return a month's year. A season is named by the year that it starts in."""
        is_next_year = Season.parse(month).first < Season.parse(self.months[0]).first
        return self.record["settings"]["year"] + is_next_year

    def shift(self, delta: float | None = None, dated: bool = True) -> str:
        """Return a Δ as a short label. That of a pathway has its period if it is `dated`."""
        delta = self.delta if delta is None else delta
        if delta in self.futures:
            pathways = " or ".join(future.label for future in self.futures[delta])
            return f"{pathways}, {self.future_period}" if dated else pathways
        sign = "" if self.has_pattern and not self.is_global else "+"
        return f"{delta:{sign}g} {self.delta_unit}".replace("-", "−")

    def warming(self, delta: float | None = None) -> str:
        """Return a Δ as a phrase."""
        delta = self.delta if delta is None else delta
        if delta in self.futures:
            return f"the warming of {self.shift(delta, dated=False)} by {self.future_period}"
        if self.has_pattern and not self.is_global:
            times = "" if delta == 1 else f"{delta:g} times ".replace("-", "−")
            return f"{times}the given warming pattern"
        kind = "cooling" if delta < 0 else "warming"
        return f"{abs(delta):g} °C of {f'global {kind}' if self.is_global else kind}"

    def future_name(self, delta: float) -> str:
        """Return a Δ's pathways and their period for a file's name, if it has any."""
        futures = self.futures.get(delta, [])
        return "-".join([*(it.pathway for it in futures), *(it.period for it in futures[:1])])


def select(array: xr.DataArray, case: dict[str, Any]) -> xr.DataArray:
    """Select a case along those of its dimensions that the array has."""
    return array.sel({dim: value for dim, value in case.items() if dim in array.dims})


def rows_for(table: pd.DataFrame, case: dict[str, Any]) -> pd.DataFrame:
    """Return the rows of one case."""
    return table[np.all([table[name] == value for name, value in case.items()], axis=0)]


def _spelling(value: Any) -> str:
    return value.casefold() if isinstance(value, str) else f"{value:.10g}"
