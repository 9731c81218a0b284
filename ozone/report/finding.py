"""The finding in sentences, for the report, the briefing figure and the terminal alike.

Every number comes from the run's tables. A place is said to rise or fall only where all the
scenarios agree. A function returns "" where the run has nothing to say on its subject.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from data_pipeline.forms import NOT_MADE, Form
from data_pipeline.notes import year_runs
from ozone.recipes import HUMIDITY_MODEL, MAIN_MODEL
from ozone.report import future
from ozone.report.view import PAPER, View, rows_for
from ozone.report.words import (
    Estimate,
    capitalised,
    counted,
    day_name,
    listed,
    model_name,
    people,
    percent,
    period,
    signed,
    spelt,
)
from ozone.response.intervals import BOUNDS, FALSE_DISCOVERY_RATE, clear_sign, shared_sign
from ozone.store.saved_run import SavedRun
from ozone.store.tables import with_form

NEARLY_ALL = 0.9
MOSTLY = 0.5
NOTABLE_DAYS = 0.01
NOTABLE_SHARE = 0.01
NOTABLE_OUTSIDE = 0.1


@dataclass(frozen=True)
class Finding:
    """Sentences, of which any may be empty. `alert` must be read before all the rest.

    `answers` has the label, the meaning and the regional mean of each scenario. `details` are by
    topic, and `futures` by pathway.
    """

    alert: str
    headline: str
    where: str
    sureness: str
    data: str
    answers: list[tuple[str, str, str]]
    details: dict[str, str]
    futures: list[str]
    caution: str


def find(view: View) -> Finding:
    """Return the whole finding."""
    answers = []
    for name, mean in view.overall().items():
        amount = view.amount(mean, "90% interval ")
        if spread := future.between_models(view, name):
            amount += f"; {spread} between climate models"
        answers.append((capitalised(view.labels[name]), view.scenarios[name].meaning, amount))
    details = {
        "Climate models": future.climate_models(view),
        "The standard": the_standard(view),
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
        answers=answers if view.has_scenarios or view.spread_scenario else [],
        details={topic: text for topic, text in details.items() if text},
        futures=future.each_future(view),
        caution=future.caution(view),
    )


def finding_text(study: SavedRun) -> str:
    """Return the finding as plain text, with a line for each point."""
    view = View(study)
    finding = find(view)
    lines = [
        view.banner,
        finding.alert,
        finding.headline,
        *(f"  {label} ({meaning}): {mean}" for label, meaning, mean in finding.answers),
        *finding.futures,
        f"How sure: {finding.sureness} {finding.caution}",
        finding.where,
        f"Data: {finding.data}",
        *(f"- {topic}. {text}" for topic, text in finding.details.items()),
    ]
    return "\n".join(filter(None, lines))


def direction(view: View) -> int | None:
    """Return the sign of the regional mean, as it is shown.

    It is 0 if no scenario's is told from zero, and None if one rises and another falls.
    """
    means = view.overall().values()
    if all(mean.spans_zero for mean in means):
        return 0
    values = np.nan_to_num([round(mean.value, view.scale.decimals) for mean in means])
    return None if values.min() < 0 < values.max() else int(shared_sign(values))


def title(view: View) -> str:
    """Return the finding with no numbers, for the top of a figure."""
    sign = direction(view)
    warming = view.warming()
    subject = f"{view.label} on average across {_mapped(view)}"
    if sign is None:
        return f"Whether {warming} raises or lowers {subject} depends on {view.topic}"
    outcome = {1: "more", -1: "less", 0: "no clear change in"}[sign]
    sentence = f"{warming} goes with {outcome} {subject}"
    if view.has_scenarios:
        return capitalised(sentence)
    return f"By temperatures alone, {sentence}"


def headline(view: View) -> str:
    opening = f"On average across {_mapped(view)}"
    if view.area_rows("overall")["weighting"].iloc[0] == "population":
        whose = _mapped(view)
        if left_out := view.regions_about["counties_left_out"]:
            counties = view.regions_about["counties"]
            whose = f"{counties - left_out:,} of the {counties:,} counties of {whose}"
        opening = f"For the average resident of {whose}"

    values = sorted(mean.value for mean in view.overall().values())
    ends = [values[0], values[-1]] if view.has_scenarios else values
    subject = f"{view.label} on a {day_name(view.quantile)}"
    sign = direction(view)
    if sign:
        size = " to ".join(f"{abs(end):.{view.scale.decimals}f}" for end in ends[::sign])
        outcome = f"goes with a {'rise' if sign > 0 else 'fall'} of {size} {view.unit} in {subject}"
    else:
        verb = "could raise or lower" if sign is None else "goes with no clear change in"
        outcome = f"{verb} {subject}: {' to '.join(map(view.signed, ends))} {view.unit}"

    basis = "judging by temperatures alone"
    if view.has_scenarios:
        basis = f"depending on {view.topic}"
    elif view.held_humidity:
        basis = "with humidity held"
    return f"{opening}, {view.warming()} {outcome}, {basis}."


def sureness(view: View) -> str:
    means = view.overall()
    sentences = []
    if view.has_scenarios:
        sign = direction(view)
        doubtful = sum(mean.spans_zero for mean in means.values())
        tried = f"We tried {view.count} assumptions about {view.topic}"
        agree = f"{tried}. For the average they agree on the direction"
        if sign is None:
            sentences.append(f"{tried}, and they disagree on the direction.")
        elif sign == 0:
            sentences.append(f"{tried}, and they do not establish a direction.")
        elif doubtful:
            sentences.append(f"{agree}, though chance could explain {spelt(doubtful)} of them.")
        elif view.has_intervals:
            sentences.append(f"{agree}, each by more than chance.")
        else:
            sentences.append(f"{agree}.")
    elif view.has_intervals:
        interval = means[PAPER].interval(view.scale.decimals).strip(" ()")
        sentences.append(
            f"Allowing for chance, the change is {interval} {view.unit} (the 90% interval)."
        )

    if not view.study.has_humidity:
        caveat = "This run has no humidity, which"
        if view.held_humidity:
            caveat = f"{capitalised(view.scenarios[PAPER].meaning)}. Another assumption about it"
        sentences.append(f"{caveat} can alter the size and even the direction.")
    if not view.has_intervals:
        sentences.append("This run has no intervals: it was made without refits.")
    if grey := view.area_mean(~view.supported()):
        empty = view.area_mean(~view.filled)
        reason = f": {percent(empty)} has no weather near it, and so no value"
        sentences.append(
            f"The data are too thin to support {percent(grey)} of the area, which is grey"
            f"{reason if empty >= NOTABLE_SHARE else ''}."
        )
    return " ".join(sentences)


def data(view: View) -> str:
    count = view.record["training_sites"]
    monitors = counted(count, "monitor")
    if len(view.monitors) < count:
        monitors += f" in or near {view.region}"
    opening = "Not real: made-up values for" if view.banner else "Measurements at"
    return f"{opening} {monitors}, in {view.train_years}."


def lost_to_climatology(view: View) -> str:
    """Return a warning if a network that the finding rests on did worse than ignoring weather."""
    losses = rows_for(view.study.table("skill"), {"metric": "check_loss", "quantile": "all"})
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


def where(view: View) -> str:
    """Return the shares of the area in which the scenarios agree on the sign, and do not."""
    supported = view.supported()
    if not (view.has_scenarios and supported.any()) or view.delta == 0:
        return ""
    sign = view.field("robust_sign")
    moves = _shares_by_sign(view, sign, "rises", "falls")
    if not moves:
        return f"In all of the supported area, the direction depends on {view.topic}."
    text = f"Under {view.all} assumptions, {view.label} {moves}."
    if split := view.area_mean(sign == 0, supported):
        text += f" In the other {percent(split)} the direction depends on {view.topic}."
    doubtful = view.spans_zero(scenarios=view.scenarios)
    if share := view.area_mean(doubtful, supported & (sign != 0)):
        text += f" Chance could explain {_share(share)} of the agreement (hatched)."
    return text


def beyond_chance(view: View) -> str:
    """Return the shares in which every scenario's sign holds, with false discoveries controlled."""
    supported = view.supported()
    if not (view.has_intervals and supported.any()) or view.delta == 0:
        return ""
    refits = view.record["settings"]["refits"]
    signs = [
        clear_sign(
            view.field("change", name)[supported], view.field("upper", name)[supported], refits
        )
        for name in view.scenarios
    ]
    sign = np.zeros(supported.shape)
    sign[supported] = shared_sign(signs)
    if view.has_scenarios:
        opening = f"Under {view.all} assumptions, "
        nowhere = "no place has a shared direction that stands out from chance."
        subject = view.label
        moves = _shares_by_sign(view, sign, "clearly rises", "clearly falls")
    else:
        opening = "By temperatures alone, "
        nowhere = "no place has a direction that stands out from chance."
        subject = "the change"
        moves = _shares_by_sign(view, sign, "is clearly above zero", "is clearly below zero")
    if not moves:
        return opening + nowhere
    return (
        f"{opening}{subject} {moves}. “Clearly” holds the expected share of chance findings among "
        f"those places to {FALSE_DISCOVERY_RATE:.0%}."
    )


def states(view: View) -> str:
    rows = view.area_rows("states")
    paper = rows[rows["scenario"] == PAPER].set_index("name")
    covered = paper[(paper["supported_share"] >= MOSTLY) & (paper["mapped_share"] >= MOSTLY)]
    if covered["change"].nunique() < 2:
        return ""
    among = "By state"
    if len(covered) < len(paper):
        among = "Among states that the data mostly cover"
    if not view.has_scenarios:
        low, high = (
            f"{view.amount(Estimate(*covered.loc[name, BOUNDS]))} in {name}"
            for name in (covered["change"].idxmin(), covered["change"].idxmax())
        )
        return f"{among}, the change runs from {low} to {high}."

    changes = rows.pivot(index="name", columns="scenario", values="change")
    changes = changes.loc[covered.index]
    changes = changes.loc[changes.abs().min(axis=1).sort_values(ascending=False).index]
    sign = shared_sign(changes.to_numpy().T)

    def named(chosen: np.ndarray) -> str:
        names = list(changes.index[chosen])
        if len(names) <= 5:
            return listed(names)
        return f"{len(names)} states (most in {listed(names[:3])})"

    clauses = []
    if moves := _by_sign(sign, "rises", "falls", named):
        clauses.append(f"{view.label} {' and '.join(moves)} under {view.all} assumptions")
    if split := sorted(changes.index[sign == 0]):
        clauses.append(f"the direction depends on {view.topic} in {listed(split, 14)}")
    return f"{among}, {'; '.join(clauses)}."


def residents(view: View) -> str:
    table = view.table("regions/overall-people")
    if table is None or not view.has_scenarios or view.delta == 0:
        return ""
    row = rows_for(table, {"quantile": view.quantile, "delta": view.delta}).iloc[0]
    if np.isnan(row["people_rising"]):
        return ""
    rising = people(row["people_rising"]).removesuffix(" people")
    text = (
        f"Of {people(row['population'])}, {rising} live where {view.label} rises under {view.all} "
        "assumptions"
    )
    if row["people_falling"]:
        text += f", and {people(row['people_falling'])} where it falls"
    return f"{text}."


def the_standard(view: View) -> str:
    """Return what warming does to each form's design values, and which forms cannot be made."""
    sentences = list(filter(None, (newly_exceeding(view, form) for form in view.forms)))
    if any(view.design_values(form)["current"].any() for form in view.forms):
        sentences.append("Design values here are unofficial.")
    return " ".join([*sentences, NOT_MADE.get(view.pollutant["name"], "")]).strip()


def newly_exceeding(view: View, form: Form) -> str:
    """Return how many monitors and counties would pass a standard, with their people."""
    monitors = view.design_values(form)
    counties = view.design_values(form, "design_values_counties")
    if monitors.empty:
        return ""
    monitors = rows_for(monitors, {"delta": view.delta, "current": True})
    now = monitors[monitors["scenario"] == PAPER]
    value_name = view.design_value_name(form)
    standard = view.standard_of(form)
    if now.empty:
        article = "an" if value_name.startswith("a") else "a"
        against = f", against {standard}" if len(view.forms) > 1 else ""
        return f"No monitor has three years complete enough for {article} {value_name}{against}."

    living = view.table("regions/newly-exceeding")
    if living is not None:
        living = with_form(living, view.pollutant["standard"])
    counts = []
    for name, label in view.labels.items():
        case = {"scenario": name, "delta": view.delta, "form": form.name}
        new_monitors = rows_for(monitors, case)["newly_exceeds"].sum()
        new_counties = rows_for(counties, case)["newly_exceeds"].sum()
        count = counted(new_monitors, "monitor")
        count += f" and {counted(new_counties, 'county', 'counties')}"
        if living is not None and new_counties:
            count += f" ({people(rows_for(living, case)['population'].sum())})"
        counts.append(f"{count if new_monitors else 'none'} with {label}")

    last = int(now["last_year"].max())
    above = now["design_value"] > now["standard"]
    text = (
        f"Of {counted(len(now), 'monitor')} with a valid {value_name} for {period(last)}, "
        f"{above.sum():,} already exceeded {standard}. With {view.warming()}, these would "
        f"newly exceed it: {'; '.join(counts)}."
    )
    if unknown := (now["change"].isna() & ~above).sum():
        reason = "whose highest days lie outside the season or have no weather"
        if form.is_mean:
            reason = "whose change is not known for the whole year"
        text += f" That leaves out {counted(unknown, 'monitor')} {reason}."
    return text


def extra_days(view: View) -> str:
    table = view.by_scenario("regions/overall-exceedances")
    rows = rows_for(table, {"delta": view.delta}).set_index("scenario")
    paper = rows.loc[PAPER]
    who = "resident" if paper["weighting"] == "population" else "place"
    opening = f"In the weather of {view.weather_years}, the average {who} can expect"
    largest = rows["days_change"].abs().max()
    if max(paper["days"], largest) < 0.005:
        return f"{opening} almost no days above {view.standard}, warmed or not."

    decimals = 1 if largest >= 1 else 2
    changes = []
    for name, row in rows.iterrows():
        extra = Estimate(row["days_change"], row["lower"], row["upper"])
        interval = extra.interval(decimals, "90% interval " if name == PAPER else "")
        changes.append(f"{signed(extra.value, decimals)} days{interval} with {view.labels[name]}")
    text = (
        f"{opening} {paper['days']:.{decimals}f} days a season above {view.standard}. "
        f"{capitalised(view.warming())} changes that by {'; '.join(changes)}."
    )
    if "lowest_year" in paper.dropna():
        low, high = (signed(paper[end], decimals) for end in ("lowest_year", "highest_year"))
        text += (
            " From one year's weather to another, the change by temperatures alone ranges from "
            f"{low} to {high}."
        )
    for name in view.with_days[1:]:
        by_year = view.field("exceedance_change_by_year", name)
        lacking = view.fields["year"].data[np.isnan(by_year).all(axis=(1, 2))]
        if lacking.size:
            text += (
                f" With {view.labels[name]} it leaves out {year_runs(lacking)}, for lack of "
                "weather."
            )
    outside = view.record["exceedances_outside_season"] or 0
    if outside >= NOTABLE_OUTSIDE:
        text += (
            f" The season leaves out {percent(outside)} of the days observed above the standard."
        )
    return text


def peaks_against_median(view: View) -> str:
    """Return where the typical day goes down while the highest go up, and why both can be."""
    clauses = []
    supported = view.supported()
    more_days = view.field("exceedance_change") >= NOTABLE_DAYS
    opposed = (view.field("change") < 0) & more_days
    share = view.area_mean(opposed, supported) if supported.any() else 0
    if share >= NOTABLE_SHARE:
        clauses.append(
            f"days above {view.standard} increase in {percent(share)} of the supported area"
        )

    def at_monitors(table: str, column: str, case: dict) -> np.ndarray:
        rows = rows_for(view.by_scenario(table), case | {"scenario": PAPER})
        return rows.set_index("site")[column].reindex(view.monitors["site"]).to_numpy()

    typical = at_monitors("sites", "change", view.case())
    peak = at_monitors("exceedances", "fourth_highest_change", {"delta": view.delta})
    up = (typical < 0) & (peak > 0)
    if view.shows_fourth_highest and up.any() and up.mean() >= NOTABLE_SHARE:
        clauses.append(f"the year's fourth-highest day goes up at {counted(up.sum(), 'monitor')}")
    if not clauses:
        return ""
    day = day_name(view.quantile)
    return (
        f"In places the peaks go up although the {day} goes down. There, by temperatures alone, "
        f"{', and '.join(clauses)}. They are different days: the {day} is averaged over all of "
        "the season's weather, while peaks come only in the weather that most favours "
        f"{view.label}, which responds differently."
    )


def levels(view: View) -> str:
    if len(view.quantiles) < 2 or view.delta == 0:
        return ""
    highest = max(view.quantiles)
    low, high = (
        f"{view.amount(view.overall(quantile=level)[PAPER])} on a {day_name(level)}"
        for level in (min(view.quantiles), highest)
    )
    return (
        f"By temperatures alone, the change is {low} and {high}. The latter has more {view.label} "
        f"than {100 * highest:g}% of days with the same weather."
    )


def conventional_slope(view: View) -> str:
    slopes = view.slopes.dropna(subset="network_both").set_index("site")
    if slopes.empty:
        return ""
    sums = (
        slopes[["conventional", "network_both"]].mul(slopes["days"], axis=0).groupby("site").sum()
    )
    theirs, ours = sums.div(slopes["days"].groupby("site").sum(), axis=0).median()
    nights = ", which warms the nights too," if view.has_lows else ""
    return (
        f"The conventional slope, of observed {view.label} on the daily high, is "
        f"{view.signed(theirs)} {view.unit} per °C at the median monitor over {view.train_years}. "
        f"Ours by temperatures alone{nights} is {view.signed(ours)} over the same years."
    )


def day_and_night(view: View) -> str:
    if not view.has_lows or view.delta == 0:
        return ""
    day = view.area_mean(view.field("daytime"), view.filled)
    night = view.area_mean(view.field("nighttime"), view.filled)
    text = (
        f"Averaged by area, shifting only the daily highs gives {view.signed(day)} {view.unit}, "
        f"and shifting the nightly lows too adds {view.signed(night)} {view.unit}."
    )
    if day * night < 0:
        text += (
            " The two pull against each other, so the result depends on how warming divides "
            "between day and night."
        )
    return text


def _mapped(view: View) -> str:
    """Return the region, or its part with values if that is notably less."""
    share = view.area_mean(view.filled)
    return view.region if share > NEARLY_ALL else f"the mapped part of {view.region}"


def _by_sign(
    sign: np.ndarray, rises: str, falls: str, name: Callable[[np.ndarray], str]
) -> list[str]:
    """Return a clause for the places that rise and one for those that fall, if there are any."""
    places = {rises: sign == 1, falls: sign == -1}
    return [f"{verb} in {name(chosen)}" for verb, chosen in places.items() if chosen.any()]


def _shares_by_sign(view: View, sign: np.ndarray, rises: str, falls: str) -> str:
    """Return text such as "rises in 60% of the supported area and falls in 5%"."""
    supported = view.supported()
    moves = _by_sign(
        np.where(supported, sign, 0),
        rises,
        falls,
        lambda cells: _share(view.area_mean(cells, supported)),
    )
    if moves:
        moves[0] += " of the supported area"
    return " and ".join(moves)


def _share(share: float) -> str:
    return "all" if share == 1 else percent(share)
