"""What a health estimate starts from: a risk function, and each county's baseline death rate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any

import pandas as pd

from data_pipeline import Season
from data_pipeline.errors import SettingsError
from data_pipeline.notes import first_few
from data_pipeline.people import DeathRates, read_death_rates
from maps import boundaries
from ozone.prepare.weights import Population

PLAUSIBLE_RISKS = (0.75, 1.35)
ALL_CAUSE_RATES = (100, 20_000)  # per 100,000 a year, from the young to those over 85
USUAL_RATES = (400, 2_000)
_NAME_GROUP = "say who they are with --group, such as --group 'ages 65 and over'."


@dataclass(frozen=True)
class RiskFunction:
    """A relative risk of death for a rise of `per` units, with its 95% interval.

    `periods` holds the months that it is for. There are several where its sources define them in
    several ways, shortest first, and none where they are the run's own season. A `daily` risk is
    for deaths on the same day, and any other for the mean over those months.
    """

    name: str
    outcome: str
    risk: float
    lower: float
    upper: float
    per: float = 10.0
    daily: bool = False
    youngest: int = 0
    periods: tuple[Season, ...] = ()

    @property
    def beta(self) -> float:
        """The logarithm of the risk for one unit."""
        return math.log(self.risk) / self.per

    @property
    def beta_error(self) -> float:
        """Its standard error."""
        return math.log(self.upper / self.lower) / self.per / (2 * NormalDist().inv_cdf(0.975))


FUNCTIONS = {
    function.name: function
    for function in (
        RiskFunction(
            "sun-2022",
            "all-cause deaths, long term",
            risk=1.014,
            lower=1.009,
            upper=1.019,
            periods=(Season(5, 9), Season(4, 9)),
        ),
        RiskFunction(
            "turner-2016",
            "all-cause deaths at ages 30 and over, long term",
            risk=1.02,
            lower=1.01,
            upper=1.04,
            youngest=30,
            periods=(Season(1, 12),),
        ),
        RiskFunction(
            "zanobetti-2008",
            "all-cause deaths, same day",
            risk=1.003,
            lower=1.002,
            upper=1.004,
            daily=True,
            periods=(Season(6, 8),),
        ),
    )
}


def risk_function(
    name: str | None,
    risk: Sequence[float] | None,
    per: float | None,
    daily: bool,
    months: str | Season | None = None,
) -> RiskFunction:
    """A published function by name (sun-2022 by default), or the user's own `risk`."""
    if risk is None:
        if per is not None or daily or months is not None:
            raise SettingsError(
                "--per, --daily and --months describe your own --risk. Give that too."
            )
        name = name or "sun-2022"
        if name not in FUNCTIONS:
            raise SettingsError(f"--function is one of {', '.join(FUNCTIONS)}, not {name!r}.")
        return FUNCTIONS[name]
    if name:
        raise SettingsError("Give --function or your own --risk, not both.")
    values = pd.to_numeric(pd.Series(risk), errors="coerce").tolist()
    least, most = PLAUSIBLE_RISKS
    if len(values) != 3 or not 0 < values[1] <= values[0] <= values[2] < math.inf:
        raise SettingsError(
            "--risk takes a relative risk, then the lower and upper ends of its 95% interval: "
            "1.014 1.009 1.019"
        )
    if not least <= values[0] <= most:
        raise SettingsError(
            f"--risk {values[0]:g} is outside {least} to {most}. It is a relative risk, not a "
            "percentage or a coefficient: write 1.014 for 1.4% more deaths."
        )
    if per is not None and not 0 < per < math.inf:
        raise SettingsError("--per is the rise that --risk is for, and must be above zero.")
    outcome = "deaths, same day" if daily else "deaths, long term"
    periods = () if months is None else (Season.parse(months),)
    estimate, lower, upper = values
    return RiskFunction(
        "your own risk", outcome, estimate, lower, upper, per or 10, daily, periods=periods
    )


@dataclass(frozen=True)
class BaselineRates:
    """By county, the `rate` per 100,000 a year and its `rate_source`; and what to say of them."""

    counties: pd.DataFrame
    label: str
    notes: list[str]
    table: DeathRates | None = None
    path: Path | None = None


def baseline_rates(
    mortality: Any, population: pd.Series, columns: Mapping[str, str] | None = None
) -> BaselineRates:
    """Rates for the counties of `population`, from one rate or from a table.

    A county that the table suppresses or lacks takes the pooled rate of its state's other
    counties, or of the whole table if there are none.
    """
    if (rate := _one_rate(mortality)) is not None:
        filled = pd.DataFrame({"rate": rate, "rate_source": "one rate"}, population.index)
        return BaselineRates(filled, f"one rate of {rate:,g} per 100,000", [])
    table = read_death_rates(mortality, boundaries.counties().index, columns)
    path = None if isinstance(mortality, pd.DataFrame) else Path(mortality).expanduser()
    label = path.name if path else "your table"
    known = table.counties.dropna(subset="rate")
    weight = known["person_years"].fillna(population).fillna(0) + 1e-9
    sums = pd.DataFrame({"deaths": known["rate"] * weight, "people": weight})
    states = sums.groupby(sums.index.str[:2]).sum()
    state = (states["deaths"] / states["people"]).reindex(population.index.str[:2])
    whole_table = sums["deaths"].sum() / sums["people"].sum()
    substitute = state.fillna(whole_table).set_axis(population.index)
    rates = known["rate"].reindex(population.index)
    source = pd.Series("absent", population.index)
    source[source.index.isin(table.counties.index)] = "suppressed"
    source[rates.notna()] = "county"
    if population[rates.isna()].sum() > population.sum() / 2:
        raise SettingsError(
            f"{label} has no death rate for most of this run's people, as in the counties "
            f"{first_few(rates.index[rates.isna()])}. Give a table that covers the region, or one "
            "rate."
        )
    notes = []
    for kind, problem in (
        ("suppressed", "with suppressed or missing deaths"),
        ("absent", "that the table leaves out"),
    ):
        affected = population[source == kind]
        if len(affected):
            counties = "county" if len(affected) == 1 else "counties"
            notes.append(
                f"{len(affected):,} {counties} {problem} ({affected.sum():,.0f} people) took the "
                "pooled rate of the same state's other counties."
            )
    if state.isna().any():
        names = first_few(boundaries.states().loc[state.index[state.isna()], "name"], 6)
        notes.append(f"No county has a rate in {names}, so the whole table's rate is used there.")
    notes += table.notes.warnings
    filled = pd.DataFrame({"rate": rates.fillna(substitute), "rate_source": source})
    return BaselineRates(filled, label, notes, table, path)


def _one_rate(mortality: Any) -> float | None:
    try:
        rate = float(mortality)
    except (TypeError, ValueError):
        return None
    if not 1 <= rate <= 100_000:
        raise SettingsError(
            f"--mortality {mortality} is not a rate of deaths per 100,000 people a year. For all "
            "causes and ages in the US, that is about 900."
        )
    return rate


def check_match(
    function: RiskFunction,
    baseline: BaselineRates,
    people: Population,
    population: pd.Series,
    group: str | None = None,
) -> list[str]:
    """Refuse a function, rates and people that may not belong together, and say who is counted.

    `group` is the user's word that the deaths and the weights are both of those people.
    """
    mean = (baseline.counties["rate"] * population).sum() / population.sum()
    groups = baseline.table.groups if baseline.table else []
    causes = baseline.table.causes if baseline.table else []
    published = function.name in FUNCTIONS
    if groups and people.everyone:
        raise SettingsError(
            f"The deaths are for some people only ({groups[0]}), and the Census Bureau's estimates "
            "count everyone. Export all people's deaths, or give --weights for the same group."
        )
    if causes and published:
        raise SettingsError(
            f"{function.name} is a risk for all causes, and the deaths are limited ({causes[0]}). "
            "Give all deaths, with no such qualifier, or give the risk for those with --risk."
        )
    if mean < 1 or (published and not ALL_CAUSE_RATES[0] <= mean <= ALL_CAUSE_RATES[1]):
        raise SettingsError(
            f"The baseline comes to {mean:,.3g} deaths per 100,000 people a year, where all causes "
            f"give about 900. Check its unit. For one cause of death, give that cause's --risk."
        )
    if group:
        return [f"The deaths and the people are both of the group: {group}."]
    if groups or people.group:
        limited = "deaths" if groups else "weights"
        raise SettingsError(
            f"The {limited} are for some people only ({groups[0] if groups else people.group}). "
            f"Give deaths and --weights for the same people, and {_NAME_GROUP}"
        )
    if mean > USUAL_RATES[1] or (published and mean < USUAL_RATES[0]):
        raise SettingsError(
            f"The baseline of {mean:,.0f} deaths per 100,000 a year is unusual for people of all "
            "ages, who have about 900. Check that its deaths and population cover the same years. "
            f"If it is right for the people in --weights, {_NAME_GROUP}"
        )
    if function.youngest:
        return [
            f"The risk is for ages {function.youngest} and over. Rates and people of all ages also "
            "count the few deaths that are younger."
        ]
    return []
