"""A screening estimate of the deaths a year that the change in mean exposure would bring."""

import calendar
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from data_pipeline import Season
from data_pipeline.errors import SettingsError
from data_pipeline.people import PER
from data_pipeline.pollutants import WHOLE_YEAR
from data_pipeline.season import MONTH_NAMES
from maps import boundaries
from maps.zones import Zones
from ozone.analyses.mortality import (
    FUNCTIONS,
    BaselineRates,
    RiskFunction,
    baseline_rates,
    check_match,
)
from ozone.analyses.regions import (
    area_table,
    in_region,
    weights_readings,
    weights_warnings,
    zonal_means,
)
from ozone.prepare.weights import Population
from ozone.response.intervals import CONFIDENCE, joint_half_width, root_mean_square, standard_error
from ozone.store import upgrades
from ozone.store.saved_run import SavedRun

log = logging.getLogger(__name__)

_COMMON_YEAR = 2001


@dataclass(frozen=True)
class Exposure:
    """The months that are `counted`: those both in the run's `season` and in the risk's `period`.

    Other months are taken not to change. So a long-term risk sees the counted days' share of the
    change in its period's mean, and a `daily` one sees all of it, on those days' deaths.
    """

    season: Season
    period: Season
    counted: tuple[int, ...]
    daily: bool

    @classmethod
    def of(cls, function: RiskFunction, season: Season) -> "Exposure":
        """Take the first of the risk's periods that holds the most of the run's months."""
        periods = function.periods or (season,)
        period = max(periods, key=lambda period: len(set(period.months) & set(season.months)))
        counted = tuple(month for month in period.months if month in season.months)
        if not counted:
            raise SettingsError(
                f"{function.name} is for {_span(period)}, and this run's season is "
                f"{_span(season)}. Give a risk for those months with --risk."
            )
        return cls(season, period, counted, function.daily)

    @property
    def needs_months(self) -> bool:
        """Whether only some of the run's months count, so that the season's mean will not do."""
        return len(self.counted) < len(self.season.months)

    @property
    def share_of_change(self) -> float:
        """How much of the change in the counted months reaches the exposure."""
        return 1 if self.daily else _days(self.counted) / _days(self.period.months)

    @property
    def share_of_deaths(self) -> float:
        """How much of a year's deaths the risk acts on."""
        return _days(self.counted) / _days(WHOLE_YEAR.months) if self.daily else 1

    def change(self, fields: xr.Dataset) -> xr.DataArray:
        """The change in the exposure under every scenario, from a run's fields or refits."""
        if not self.needs_months:
            return self.share_of_change * fields["mean_change"]
        return self._over_counted_months(fields["period_mean_change"])

    def errors(self, refits: xr.Dataset) -> xr.DataArray:
        """Draws of the error of interpolation in that change, for a Δ of 1."""
        if "error_scale" in refits:
            return refits["error"] * self._over_counted_months(refits["error_scale"])
        return refits["error"] * self.share_of_change

    def _over_counted_months(self, monthly: xr.DataArray) -> xr.DataArray:
        by_month = monthly.sel(period=[MONTH_NAMES[month - 1] for month in self.counted])
        days = xr.DataArray([_days([month]) for month in self.counted], dims="period")
        mean = (by_month * days).sum("period", skipna=False) / days.sum()
        return self.share_of_change * mean

    def describe(self) -> str:
        """What was counted, for the result."""
        period = _span(self.period)
        counted = ", ".join(MONTH_NAMES[month - 1] for month in self.counted)
        if self.daily:
            return (
                f"It is for days in {period}, and is applied to the deaths on the "
                f"{_days(self.counted)} days of {counted}."
            )
        if self.share_of_change == 1:
            return f"It is applied to the change in the mean of {period}."
        return (
            f"It is for the mean of {period}. The run's change in {counted} counts for "
            f"{_days(self.counted)} of those {_days(self.period.months)} days, and the other days "
            "are taken not to change."
        )


def _days(months: Iterable[int]) -> int:
    return sum(calendar.monthrange(_COMMON_YEAR, month)[1] for month in months)


def _span(season: Season) -> str:
    first, *others = season.month_names
    return f"{first} to {others[-1]}" if others else first


@dataclass(frozen=True)
class HealthEstimate:
    """The tables `overall`, `states` and `counties`, and what they were made from."""

    tables: dict[str, pd.DataFrame]
    function: RiskFunction
    exposure: Exposure
    people: Population
    baseline: BaselineRates
    notes: list[str]


def check_run(study: SavedRun, function: RiskFunction) -> Exposure:
    """Refuse a run that the function cannot be applied to, or find the months that count."""
    if "mean_change" not in study.fields:
        raise upgrades.lacking(study.path, "map the season's mean, which deaths follow")
    pollutant = study.settings.pollutant
    if function.name in FUNCTIONS and (pollutant.name != "ozone" or pollutant.unit != "ppb"):
        raise SettingsError(
            f"{function.name} is a risk of ozone in ppb, and this run maps {pollutant.label} in "
            f"{pollutant.unit}. Give your own with --risk."
        )
    exposure = Exposure.of(function, study.settings.season)
    if exposure.needs_months and "period_mean_change" not in study.fields:
        raise upgrades.lacking(
            study.path, f"map each month's mean, and {function.name} is for only some of its months"
        )
    return exposure


def estimate_deaths(
    study: SavedRun,
    people: Population,
    mortality: Any,
    function: RiskFunction,
    columns: Mapping[str, str] | None = None,
    group: str | None = None,
) -> HealthEstimate:
    """Deaths a year = population × baseline rate × (exp(β × change) − 1), county by county.

    The 90% interval adds in quadrature the map's half-width, from the refits and the draws of the
    error of interpolation, each summed over the area first, and that from β, whose error all
    counties share. It is NaN without refits.
    """
    exposure = check_run(study, function)
    notes = weights_readings(study, people) + weights_warnings(study, people)
    if not people.are_people:
        raise SettingsError(
            f"The weights in {people.label} are not said to be people. If they are, name their "
            "column `population`, or give --column population=NAME."
        )
    counties = in_region(boundaries.counties(), study)
    log.info("Estimating deaths in %s counties", f"{len(counties):,}")
    zones = Zones.of(counties.geometry, study.grid, study.filled, people.weights)
    population = pd.Series(zones.population, counties.index)
    if not population.any():
        raise SettingsError(f"No one in {people.label} lives in this run's region.")
    baseline = baseline_rates(mortality, population, columns)
    notes += check_match(function, baseline, people, population, group) + baseline.notes
    by_county = _by_county(study, zones, function, exposure, baseline)
    unmapped = by_county["change"].isnull().all(("scenario", "delta"))
    if lost := population[unmapped.data].sum():
        notes.append(f"The {lost:,.0f} people in counties with no mapped cell near are left out.")
    if not study.has_humidity:
        notes.append(
            "This run has no humidity scenarios. What warming does to humidity can change the "
            "answer's size and sign, and the intervals do not show that."
        )
    if study.refit_fields is None:
        notes.append("This run has no refits, so there are no intervals.")
    overall = pd.DataFrame({"name": [study.grid.region.name]}, ["all"])
    states = boundaries.states().loc[counties.index.str[:2].unique(), ["name", "state"]]
    tables = {
        "overall": _table(_summed(by_county, ["all"] * len(counties)), overall, function),
        "states": _table(_summed(by_county, counties.index.str[:2]), states, function),
        "counties": _table(
            by_county, counties[["name", "state"]].join(baseline.counties.round(2)), function
        ),
    }
    return HealthEstimate(tables, function, exposure, people, baseline, notes)


def _by_county(
    study: SavedRun,
    zones: Zones,
    function: RiskFunction,
    exposure: Exposure,
    baseline: BaselineRates,
) -> xr.Dataset:
    """Each county's `change`, and the quantities that add up over counties."""
    usual = zones.population * baseline.counties["rate"].to_numpy() / PER
    exposed = xr.DataArray(usual * exposure.share_of_deaths, dims="region")
    change = zonal_means(zones, exposure.change(study.fields))
    supported = zonal_means(zones, (study.fields["supported"] == 1)).fillna(0)
    source = baseline.counties["rate_source"]
    quantities = xr.Dataset(
        {
            "change": change,
            "population": ("region", zones.population),
            "supported_people": supported * zones.population,
            "baseline_deaths": ("region", usual),
            "substituted_counties": ("region", source.isin(["suppressed", "absent"]).astype(int)),
            "deaths": exposed * np.expm1(function.beta * change),
            "by_beta": exposed * change * np.exp(function.beta * change),
        }
    )
    if study.refit_fields is not None:
        refits = zonal_means(zones, exposure.change(study.refit_fields))
        quantities["refits"] = exposed * np.expm1(function.beta * refits)
        errors = zonal_means(zones, exposure.errors(study.refit_fields))
        deaths_per_unit = exposed * function.beta * np.exp(function.beta * change)
        quantities["errors"] = deaths_per_unit * change["delta"] * errors
    return quantities


def _summed(by_county: xr.Dataset, areas: Any) -> xr.Dataset:
    """Sums over the counties of each of `areas`, with the mean change that their people see."""
    change = by_county["change"]
    people = by_county["population"]
    parts = by_county.assign(change=change * people, mapped=people * change.notnull())
    sums = parts.assign_coords(region=list(areas)).groupby("region").sum(min_count=1)
    mean = sums["change"] / sums["mapped"].where(sums["mapped"] > 0)
    return sums.assign(change=mean).drop_vars(["region", "mapped"])


def _table(sums: xr.Dataset, areas: pd.DataFrame, function: RiskFunction) -> pd.DataFrame:
    from_map = xr.full_like(sums["deaths"], np.nan)
    if "refits" in sums:
        sampling = sums["refits"].reduce(standard_error, "refit")
        interpolation = root_mean_square(sums["errors"])
        from_map = xr.apply_ufunc(joint_half_width, sampling, interpolation, sums.sizes["refit"])
    from_beta = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * function.beta_error * sums["by_beta"]
    deaths = sums["deaths"]
    half = np.hypot(from_map, from_beta)
    people = sums["population"].where(sums["population"] > 0)
    columns = {
        "population": sums["population"].round(),
        "change": sums["change"].round(6),
        "deaths": deaths.round(6),
        "lower": (deaths - half).round(6),
        "upper": (deaths + half).round(6),
        "deaths_per_million": (1e6 * deaths / people).round(3),
        "baseline_deaths": sums["baseline_deaths"].round(2),
        "substituted_counties": sums["substituted_counties"],
        "supported_share": (sums["supported_people"] / people).round(4),
    }
    return area_table(xr.Dataset(columns), ["scenario", "delta"], areas)
