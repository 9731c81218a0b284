"""The finding's sentences in order, for the report and the terminal alike.

How the change differs from day to day, and how it compares with the usual measure.

Where it rises or falls, and for whom. Only what all three answers share is called either.

What a director reads: the result, how sure it is, and where the data came from.

The numbers that the finding quotes, and how they are written.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ozone.analyses.regions import read_about
from ozone.recipes import HUMIDITY_MODEL, MAIN_MODEL
from ozone.report.view import PAPER, View, capitalised, day_name, model_name
from ozone.response.intervals import FALSE_DISCOVERY_RATE, clear_sign, shared_sign
from ozone.store.saved_run import SavedRun


@dataclass(frozen=True)
class Estimate:
    """A value and its 90% interval, whose ends are NaN in a run without refits."""

    value: float
    lower: float
    upper: float

    @property
    def has_interval(self) -> bool:
        return bool(np.isfinite(self.lower))

    @property
    def spans_zero(self) -> bool:
        return self.lower <= 0 <= self.upper

    def interval(self, decimals: int, label: str = "") -> str:
        if not self.has_interval:
            return ""
        return f" ({label}{signed(self.lower, decimals)} to {signed(self.upper, decimals)})"


def signed(value: float, decimals: int) -> str:
    """Return a number with its sign, and with none when it rounds to zero.

    >>> signed(0.456, 2), signed(-0.456, 2), signed(-0.001, 2)
    ('+0.46', '−0.46', '0.00')
    """
    if np.isnan(value):
        return "–"
    if round(value, decimals) == 0:
        return f"{0:.{decimals}f}"
    return f"{value:+.{decimals}f}".replace("-", "−")


def percent(share: float) -> str:
    """Return a share that never rounds to all or none unless it is.

    >>> percent(0.5), percent(0.999), percent(0.001), percent(1)
    ('50%', 'more than 99%', 'less than 1%', '100%')
    """
    if 0 < share <= 0.005:
        return "less than 1%"
    return "more than 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def rows_for(table: pd.DataFrame, case: dict[str, Any]) -> pd.DataFrame:
    """Return the rows of one case."""
    return table[np.all([table[name] == value for name, value in case.items()], axis=0)]


def area_answers(view: View, areas: str, **chosen: Any) -> pd.DataFrame:
    """Return one case of a regional table, with a row for each area and `scenario`."""
    case = view.case(**chosen)
    frames = [rows_for(view.needed(f"regions/{areas}"), case).assign(scenario=PAPER)]
    if view.has_humidity:
        del case["model"]
        frames.append(rows_for(view.needed(f"regions/{areas}-scenarios"), case))
    return pd.concat(frames, ignore_index=True)


def overall_answers(view: View, **chosen: Any) -> dict[str, Estimate]:
    """Return the mean over the whole region, under each of the view's answers."""
    rows = area_answers(view, "overall", **chosen).set_index("scenario")
    return {name: Estimate(*rows.loc[name, ["change", "lower", "upper"]]) for name in view.answers}


def amount(view: View, estimate: Estimate, label: str = "") -> str:
    """Return a change with its unit and interval."""
    decimals = view.scale.decimals
    return f"{signed(estimate.value, decimals)} {view.unit}{estimate.interval(decimals, label)}"


def counted(count: float, one: str, many: str = "") -> str:
    """Return a count with its noun.

    >>> counted(1, "county", "counties"), counted(1200, "monitor"), counted(0, "monitor")
    ('1 county', '1,200 monitors', '0 monitors')
    """
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"


def people(count: float) -> str:
    """Return a number of people, to three figures.

    >>> people(337_924_709), people(3_675_069), people(41_260), people(0)
    ('338 million people', '3.68 million people', '41,300 people', '0 people')
    """
    rounded = float(f"{count:.3g}")
    return f"{rounded / 1e6:g} million people" if rounded >= 1e6 else f"{rounded:,.0f} people"


def listed(names: list[str], most: int = 8) -> str:
    """Return names as a list within a sentence.

    >>> listed(["a"]), listed(["a", "b", "c"]), listed(["a", "b", "c", "d"], 2)
    ('a', 'a, b and c', 'a, b and 2 more')
    """
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


_NEARLY_ALL = 0.9


def direction(view: View) -> int:
    """Return the sign of the regional mean: 0 if the answers differ or none is told from zero."""
    answers = overall_answers(view).values()
    if all(answer.spans_zero for answer in answers):
        return 0
    return int(shared_sign(np.nan_to_num([round(it.value, view.scale.decimals) for it in answers])))


def _is_split(view: View) -> bool:
    """Whether one answer rises and another falls, and chance does not explain them all."""
    answers = overall_answers(view).values()
    values = [round(answer.value, view.scale.decimals) for answer in answers]
    return min(values) < 0 < max(values) and not all(answer.spans_zero for answer in answers)


def title(view: View) -> str:
    """Return the finding with no numbers, for the top of a figure."""
    sign, warming = direction(view), view.scenario()
    if _is_split(view):
        return (
            f"Whether {warming} raises or lowers {view.label} on average across {_mapped(view)} "
            "depends on humidity"
        )
    outcome = {1: "more", -1: "less", 0: "no clear change in"}[sign]
    opening = capitalised(warming) if view.has_humidity else f"By temperatures alone, {warming}"
    return f"{opening} goes with {outcome} {view.label} on average across {_mapped(view)}"


def headline(view: View) -> str:
    sign, decimals = direction(view), view.scale.decimals
    values = sorted(answer.value for answer in overall_answers(view).values())
    ends = [values[0], values[-1]] if view.has_humidity else values
    by_people = area_answers(view, "overall")["weighting"].iloc[0] == "population"
    opening = f"On average across {_mapped(view)}"
    if by_people:
        opening = f"For the average resident of {_peopled(view)}"
    what = f"{view.label} on a {day_name(view.quantile)}"
    rests = "judging by temperatures alone"
    if view.has_humidity:
        rests = "depending on humidity"
    elif view.held_humidity:
        rests = "with humidity held"
    if sign:
        size = " to ".join(f"{abs(end):.{decimals}f}" for end in ends[::sign])
        change = f"a {'rise' if sign > 0 else 'fall'} of {size} {view.unit} in {what}"
        return f"{opening}, {view.scenario()} goes with {change}, {rests}."
    size = " to ".join(signed(end, decimals) for end in ends)
    verb = "could raise or lower" if _is_split(view) else "goes with no clear change in"
    return f"{opening}, {view.scenario()} {verb} {what}: {size} {view.unit}, {rests}."


def sureness(view: View) -> str:
    answers = overall_answers(view)
    doubtful = sum(answer.spans_zero for answer in answers.values())
    if not view.has_humidity:
        interval = answers[PAPER].interval(view.scale.decimals).strip(" ()")
        notes = [
            f"Allowing for chance, the change is {interval} {view.unit} (the 90% interval)."
            * view.has_intervals,
            _without_scenarios(view),
        ]
    elif direction(view):
        chance = f", though chance could explain {('one', 'two')[doubtful - 1]} of them"
        notes = [
            "We tried three assumptions about humidity. For the average they agree on the direction"
            + (chance if doubtful else ", each by more than chance" * view.has_intervals)
            + "."
        ]
    elif _is_split(view):
        notes = ["We tried three assumptions about humidity, and they disagree on the direction."]
    else:
        notes = [
            "We tried three assumptions about humidity, and they do not establish a direction."
        ]
    if not view.has_intervals:
        notes.append("This run has no intervals: it was made without refits.")
    return " ".join(filter(None, [*notes, _unsupported(view)]))


def _without_scenarios(view: View) -> str:
    if view.held_humidity:
        return (
            f"Humidity is held, as the covariate {view.held_humidity}. Another assumption about it "
            "can alter the size and even the direction."
        )
    return "This run has no humidity, which can alter the size and even the direction."


def _unsupported(view: View) -> str:
    empty = view.area_mean(~view.filled)
    grey = view.area_mean(~view.supported())
    if not grey:
        return ""
    reason = f": {percent(empty)} has no weather near it, and so no value" * bool(empty >= 0.01)
    return f"The data are too thin to support {percent(grey)} of the area, which is grey{reason}."


def _mapped(view: View) -> str:
    """Return the region, or its part with values if that is notably less."""
    share = view.area_mean(view.filled)
    return view.region if share > _NEARLY_ALL else f"the mapped part of {view.region}"


def _peopled(view: View) -> str:
    """Return the region, or those of its counties that the weights have."""
    about = read_about(view.regions_from)
    if not (left_out := about.get("counties_left_out")):
        return _mapped(view)
    counties = about["counties"]
    return f"{counties - left_out:,} of the {counties:,} counties of {_mapped(view)}"


def data(view: View) -> str:
    count = view.record["training_sites"]
    where = f" in or near {view.region}" * (len(view.own_monitors) < count)
    monitors = f"{counted(count, 'monitor')}{where}, in {view.train_years}"
    if view.banner:
        return f"Not real: made-up values for {monitors}."
    return f"Measurements at {monitors}."


def lost_to_climatology(view: View) -> str:
    """Return a warning if a network that the finding rests on did worse than ignoring weather."""
    skill = view.needed("skill")
    losses = skill[(skill["metric"] == "check_loss") & (skill["quantile"] == "all")]
    loss = losses.drop_duplicates("model").set_index("model")["value"]
    usual = loss.get("climatology", np.nan)
    losers = [name for name in (MAIN_MODEL, HUMIDITY_MODEL) if loss.get(name, np.nan) > usual]
    if not losers:
        return ""
    held = "the year" if losses["split"].iloc[0] == "last-year" else "the days"
    errors = " and ".join(f"{loss[name]:#.4g} for the {model_name(name)}" for name in losers)
    return (
        f"Do not rely on this result. On {held} held out to test it, the model predicted "
        f"{view.label} worse than the climatology, which ignores the weather. Its error (check "
        f"loss) was {errors}, against {usual:#.4g} {view.unit}."
    )


_MOSTLY = 0.5


def where(view: View) -> str:
    """Return the shares of the area in which the sign is robust, and is not."""
    supported = view.supported()
    if not (view.has_humidity and supported.any()) or view.delta == 0:
        return ""
    sign = view.field("robust_sign")
    shares = {value: view.area_mean(sign == value, supported) for value in (1, 0, -1)}
    moves = [
        f"{verb} in {_share(shares[value])}"
        for verb, value in (("rises", 1), ("falls", -1))
        if shares[value]
    ]
    if not moves:
        return "In all of the supported area, the direction depends on humidity."
    moves[0] += " of the supported area"
    rest = f" In the other {percent(shares[0])} the direction depends on humidity."
    agreed = f"Under all three assumptions, {view.label} {' and '.join(moves)}."
    return agreed + (rest if shares[0] else "") + _by_chance(view, supported)


def _by_chance(view: View, supported: np.ndarray) -> str:
    robust = supported & (view.field("robust_sign") != 0)
    spans = [view.answer(it, "lower") * view.answer(it, "upper") <= 0 for it in view.answers]
    share = view.area_mean(np.any(spans, axis=0), robust)
    return f" Chance could explain {_share(share)} of the agreement (hatched)." if share else ""


def beyond_chance(view: View) -> str:
    """Return the shares in which every answer's sign holds, with false discoveries controlled."""
    supported = view.supported()
    if not (view.has_intervals and supported.any()) or view.delta == 0:
        return ""
    sign = np.zeros(supported.shape)
    sign[supported] = shared_sign(
        [
            clear_sign(
                view.answer(name)[supported],
                view.answer(name, "upper")[supported],
                view.record["settings"]["refits"],
            )
            for name in view.answers
        ]
    )
    robust = view.has_humidity
    verbs = ("clearly rises", "clearly falls")
    if not robust:
        verbs = ("is clearly above zero", "is clearly below zero")
    moves = [
        f"{verb} in {_share(view.area_mean(sign == value, supported))}"
        for verb, value in zip(verbs, (1, -1), strict=True)
        if (sign == value).any()
    ]
    under = "Under all three assumptions" if robust else "By temperatures alone"
    if not moves:
        return f"{under}, no place has a {'shared ' * robust}direction that stands out from chance."
    moves[0] += " of the supported area"
    return (
        f"{under}, {view.label if robust else 'the change'} {' and '.join(moves)}. “Clearly” holds "
        f"the expected share of chance findings among those places to {FALSE_DISCOVERY_RATE:.0%}."
    )


def _share(share: float) -> str:
    return "all" if share == 1 else percent(share)


def states(view: View) -> str:
    rows = area_answers(view, "states")
    paper = rows[rows["scenario"] == PAPER].set_index("name")
    kept = paper[(paper["supported_share"] >= _MOSTLY) & (paper["mapped_share"] >= _MOSTLY)]
    if kept["change"].nunique() < 2:
        return ""
    among = "By state" if len(kept) == len(paper) else "Among states that the data mostly cover"
    if not view.has_humidity:
        low, high = (
            f"{amount(view, Estimate(*kept.loc[name, ['change', 'lower', 'upper']]))} in {name}"
            for name in (kept["change"].idxmin(), kept["change"].idxmax())
        )
        return f"{among}, the change runs from {low} to {high}."
    changes = rows.pivot(index="name", columns="scenario", values="change").loc[kept.index]
    changes = changes.loc[changes.abs().min(axis=1).sort_values(ascending=False).index]
    sign = shared_sign(changes.to_numpy().T)
    parts = [
        f"{verb} in {_named(list(changes.index[sign == value]))}"
        for verb, value in (("rises", 1), ("falls", -1))
        if (sign == value).any()
    ]
    agreed = f"{view.label} {' and '.join(parts)} under all three assumptions" * bool(parts)
    split = sorted(changes.index[sign == 0])
    unsettled = f"the direction depends on humidity in {listed(split, 14)}" if split else ""
    return f"{among}, {'; '.join(filter(None, [agreed, unsettled]))}."


def _named(names: list[str]) -> str:
    """Return a few states by name, or many by number with the first three."""
    return (
        listed(names) if len(names) <= 5 else f"{len(names)} states (most in {listed(names[:3])})"
    )


def residents(view: View) -> str:
    table = view.table("regions/overall-people")
    if table is None or not view.has_humidity or view.delta == 0:
        return ""
    row = rows_for(table, {"quantile": view.quantile, "delta": view.delta}).iloc[0]
    if np.isnan(row["people_rising"]):
        return ""
    fewer = row["people_falling"]
    falling = f", and {people(fewer)} where it falls" if fewer else ""
    return (
        f"Of {people(row['population'])}, {people(row['people_rising']).removesuffix(' people')} "
        f"live where {view.label} rises under all three assumptions{falling}."
    )


def newly_exceeding(view: View) -> str:
    """Return how many monitors and counties would pass the standard, with their people."""
    monitors, counties = view.table("design_values"), view.table("design_values_counties")
    if monitors is None or counties is None or monitors.empty:
        return ""
    monitors = rows_for(monitors, {"delta": view.delta, "current": True})
    now = monitors[monitors["scenario"] == PAPER]
    if now.empty:
        return "No monitor has three years complete enough for a design value."
    living, counts = view.table("regions/newly-exceeding"), []
    for name, label in view.answers.items():
        case = {"scenario": name, "delta": view.delta}
        new = [rows_for(table, case)["newly_exceeds"].sum() for table in (monitors, counties)]
        count = f"{counted(new[0], 'monitor')} and {counted(new[1], 'county', 'counties')}"
        if living is not None and new[1]:
            count += f" ({people(rows_for(living, case)['population'].sum())})"
        counts.append(f"{count if new[0] else 'none'} with {label}")
    last, above = int(now["last_year"].max()), now["design_value"] > view.pollutant["standard"]
    unknown = (now["change"].isna() & ~above).sum()
    left_out = (
        f" That leaves out {counted(unknown, 'monitor')} whose highest days could not be warmed, "
        "as when they lie outside the season."
    )
    return (
        f"Of {counted(len(now), 'monitor')} with a valid design value for {last - 2}–{last}, "
        f"{above.sum():,} already exceeded {view.standard}. With {view.scenario()}, these would "
        f"newly exceed it: {'; '.join(counts)}.{left_out if unknown else ''} Design values here "
        "are unofficial."
    )


_NOTABLE_DAYS, _NOTABLE_SHARE, _NOTABLE_OUTSIDE = 0.01, 0.01, 0.1


def extra_days(view: View) -> str:
    table = view.table("regions/overall-exceedances")
    if table is None or not view.has_exceedances:
        return ""
    row = rows_for(table, {"delta": view.delta}).iloc[0]
    extra = Estimate(row["days_change"], row["lower"], row["upper"])
    who = "resident" if row["weighting"] == "population" else "place"
    opening = f"In the weather of {view.weather_years}, the average {who} can expect"
    if max(row["days"], abs(extra.value)) < 0.005:
        return f"{opening} almost no days above {view.standard}, warmed or not."
    decimals = 1 if abs(extra.value) >= 1 else 2
    years = ""
    if "lowest_year" in row:
        low, high = (signed(row[end], decimals) for end in ("lowest_year", "highest_year"))
        years = f" From one year's weather to another it ranges from {low} to {high}."
    if (outside := view.record["exceedances_outside_season"] or 0) >= _NOTABLE_OUTSIDE:
        years += (
            f" The season leaves out {percent(outside)} of the days observed above the standard."
        )
    return (
        f"{opening} {row['days']:.{decimals}f} days a season above {view.standard}. By "
        f"temperatures alone, {view.scenario()} changes that by {signed(extra.value, decimals)} "
        f"days{extra.interval(decimals, '90% interval ')}.{years}"
    )


def peaks_against_median(view: View) -> str:
    """Return where the typical day goes down while the highest go up, and why both can be."""
    supported, found = view.supported(), []
    opposed = (view.field("change") < 0) & (view.field("exceedance_change") >= _NOTABLE_DAYS)
    if supported.any() and (share := view.area_mean(opposed, supported)) >= _NOTABLE_SHARE:
        found.append(
            f"days above {view.standard} increase in {percent(share)} of the supported area"
        )
    typical = rows_for(view.needed("sites"), view.case()).set_index("site")["change"]
    peaks = rows_for(view.needed("exceedances"), {"delta": view.delta}).set_index("site")
    sites = view.own_monitors["site"]
    up = (typical.reindex(sites) < 0) & (peaks["fourth_highest_change"].reindex(sites) > 0)
    if up.any() and up.mean() >= _NOTABLE_SHARE:
        found.append(f"the year's fourth-highest day goes up at {counted(up.sum(), 'monitor')}")
    if not found:
        return ""
    return (
        f"In places the peaks go up although the {day_name(view.quantile)} goes down. There, by "
        f"temperatures alone, {', and '.join(found)}. They are different days: the "
        f"{day_name(view.quantile)} is averaged over all of the season's weather, while peaks come "
        f"only in the weather that most favours {view.label}, which responds differently."
    )


def levels(view: View) -> str:
    if len(view.quantiles) < 2 or view.delta == 0:
        return ""
    ends = min(view.quantiles), max(view.quantiles)
    low, high = (
        f"{amount(view, overall_answers(view, quantile=level)[PAPER])} on a {day_name(level)}"
        for level in ends
    )
    return (
        f"By temperatures alone, the change is {low} and {high}. The latter has more {view.label} "
        f"than {100 * ends[1]:g}% of days with the same weather."
    )


def conventional_slope(view: View) -> str:
    slopes = view.slopes.dropna(subset="network_both")
    if slopes.empty:
        return ""
    names, days = ["conventional", "network_both"], slopes["days"]
    sums = slopes[names].mul(days, axis=0).groupby(slopes["site"]).sum()
    means = sums.div(days.groupby(slopes["site"]).sum(), axis=0).median()
    theirs, ours = (signed(means[name], view.scale.decimals) for name in names)
    nights = ", which warms the nights too," * view.has_lows
    return (
        f"The conventional slope, of observed {view.label} on the daily high, is {theirs} "
        f"{view.unit} per °C at the median monitor over {view.train_years}. Ours by temperatures "
        f"alone{nights} is {ours} over the same years."
    )


def day_and_night(view: View) -> str:
    if "daytime" not in view.response or not view.has_lows or view.delta == 0:
        return ""
    day, night = (
        view.area_mean(view.field(name), view.filled) for name in ("daytime", "nighttime")
    )
    decimals = view.scale.decimals
    opposed = (
        " The two pull against each other, so the result depends on how warming divides "
        "between day and night."
    )
    return (
        f"Averaged by area, shifting only the daily highs gives {signed(day, decimals)} "
        f"{view.unit}, and shifting the nightly lows too adds {signed(night, decimals)} "
        f"{view.unit}.{opposed if day * night < 0 else ''}"
    )


ASSUMPTIONS = {
    PAPER: "warmer days bring their usual humidity",
    "fixed-vapour": "the air warms but gains no moisture",
    "fixed-relative-humidity": "the air gains moisture as it warms",
}


@dataclass(frozen=True)
class Finding:
    """Sentences, of which any may be empty. `alert` must be read before all the rest.

    `answers` has the name, the meaning and the regional mean of each assumption about humidity.
    `details` are by topic.
    """

    alert: str
    headline: str
    where: str
    sureness: str
    data: str
    answers: list[tuple[str, str, str]]
    details: dict[str, str]
    caution: str


def meaning_of(view: View, scenario: str) -> str:
    """Return what a scenario assumes of humidity."""
    if scenario == PAPER and view.held_humidity:
        return f"humidity is held, as the covariate {view.held_humidity}"
    return ASSUMPTIONS.get(scenario, "")


def find(view: View) -> Finding:
    """Return the finding from the run's tables, so that it quotes the numbers in them."""
    answers = [
        (
            capitalised(view.answers[name]),
            meaning_of(view, name),
            amount(view, estimate, "90% interval "),
        )
        for name, estimate in overall_answers(view).items()
    ]
    details = {
        "The standard": newly_exceeding(view),
        "Extra days": extra_days(view),
        "Peaks": peaks_against_median(view),
        "States": states(view),
        "Beyond chance": beyond_chance(view),
        "Low and high days": levels(view),
        "Beside the usual measure": conventional_slope(view),
        "Day and night": day_and_night(view),
    }
    return Finding(
        alert=lost_to_climatology(view),
        headline=headline(view),
        where=f"{where(view)} {residents(view)}".strip(),
        sureness=sureness(view),
        data=data(view),
        answers=answers if view.has_humidity else [],
        details={topic: text for topic, text in details.items() if text},
        caution=(
            f"This is how {view.label} has gone with the weather in the past, not a projection of "
            "a future climate."
        ),
    )


def finding_text(study: SavedRun) -> str:
    """Return the report's finding as plain text, with a line for each point."""
    view = View(study)
    found = find(view)
    lines = [
        view.banner,
        found.alert,
        found.headline,
        *(f"  {name} ({meaning}): {value}" for name, meaning, value in found.answers),
        f"How sure: {found.sureness} {found.caution}",
        found.where,
        f"Data: {found.data}",
        *(f"- {topic}. {text}" for topic, text in found.details.items()),
    ]
    return "\n".join(line for line in lines if line)
