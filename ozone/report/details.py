"""The finding in full, by topic: for the report, and for the terminal with ``--verbose``.

A function returns "" where the run has nothing to say on its subject.
"""

import numpy as np
import pandas as pd

from data_pipeline.forms import NOT_MADE, Form
from data_pipeline.notes import grouped, year_runs
from ozone.analyses.trends import WHOLE_REGION
from ozone.report import future
from ozone.report.directions import Direction, by_state
from ozone.report.view import PAPER, View, rows_for
from ozone.report.words import (
    Estimate,
    capitalised,
    counted,
    day_name,
    listed,
    ordinal,
    people,
    percent,
    period,
    signed,
)
from ozone.response.intervals import BOUNDS, FALSE_DISCOVERY_RATE, clear_sign, shared_sign
from ozone.store.tables import with_form

NO_DAYS = 0.005
NOTABLE_DAYS = 0.01
NOTABLE_SHARE = 0.01
NOTABLE_OUTSIDE = 0.1
MOST_STATES_LISTED = 14
STRICTER = "By a stricter test than the intervals, which allows for testing every cell at once"


def answers(view: View) -> list[tuple[str, str, str]]:
    """Return each scenario's label, meaning and regional mean, unless the headline has it all."""
    rows = []
    for name, mean in view.overall().items():
        amount = mean.text(view.unit, "90% interval ")
        if spread := future.between_models(view, name):
            amount += f"; {spread} between climate models"
        rows.append((capitalised(view.labels[name]), view.scenarios[name].meaning, amount))
    return rows if view.has_scenarios or view.spread_scenario else []


def by_topic(view: View) -> dict[str, str]:
    """Return a paragraph on each topic that the run can speak of."""
    paragraphs = {
        "Climate models": future.climate_models(view),
        "Area and people": f"{shares_of_area(view)} {residents(view)}".strip(),
        "The standard": the_standard(view),
        "Extra days": extra_days(view),
        "Peaks": peaks_against_median(view),
        "States": states(view),
        "Beyond chance": beyond_chance(view),
        "Low and high days": levels(view),
        "Beside the usual measure": conventional_slope(view),
        "Day and night": day_and_night(view),
    }
    return {topic: text for topic, text in paragraphs.items() if text}


def shares_of_area(view: View) -> str:
    """Return the shares of the area in which the scenarios agree on the sign, and do not."""
    supported = view.supported()
    if not (view.has_scenarios and supported.any()) or view.delta == 0:
        return ""
    sign = view.field("robust_sign")
    moves = _shares_by_sign(view, sign, "a rise", "a fall")
    if not moves:
        return f"In all of the supported area, the direction depends on {view.topic}."
    text = f"{capitalised(view.all)} assumptions give {moves}."
    if split := view.area_mean(sign == 0, supported):
        text += f" In the other {percent(split)} the direction depends on {view.topic}."
    doubtful = view.spans_zero(scenarios=view.scenarios)
    if share := view.area_mean(doubtful, supported & (sign != 0)):
        text += f" In {_share(share)} of the area where they agree, a 90% interval includes zero."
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
        opening = f"{STRICTER}, under {view.all} assumptions, "
        nowhere = "no place has a shared direction that stands out from chance."
        subject = view.label
        moves = _shares_by_sign(view, sign, "clearly rises", "clearly falls")
    else:
        opening = f"{STRICTER}, and by temperatures alone, "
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
    directions = by_state(view)
    rows = view.area_rows("states")
    paper = rows[rows["scenario"] == PAPER].set_index("name")
    covered = paper.loc[list(directions)]
    if covered["change"].nunique() < 2:
        return ""
    among = "By state"
    if len(covered) < len(paper):
        among = "Among states that the data mostly cover"
    if not (view.has_scenarios and view.has_intervals):
        low, high = (
            f"{Estimate(*covered.loc[name, BOUNDS]).text(view.unit)} in {name}"
            for name in (covered["change"].idxmin(), covered["change"].idxmax())
        )
        return f"{among}, the change by temperatures alone runs from {low} to {high}."

    least = rows["change"].abs().groupby(rows["name"]).min()
    going = grouped((direction, name) for name, direction in directions.items())
    clauses = []
    for direction in filter(going.__contains__, (Direction.RISES, Direction.FALLS)):
        names = sorted(going[direction], key=least.__getitem__, reverse=True)
        named = listed(names)
        if len(names) > 5:
            named = f"{len(names)} states (most in {listed(names[:3])})"
        clauses.append(f"{view.label} {direction.value} in {named} under {view.all} assumptions")
    for direction, words in {
        Direction.DEPENDS: f"the direction depends on {view.topic}",
        Direction.UNCLEAR: "a 90% interval includes zero",
    }.items():
        if direction in going:
            clauses.append(f"{words} in {listed(going[direction], MOST_STATES_LISTED)}")
    return f"{among}, {'; '.join(clauses)}."


def residents(view: View) -> str:
    table = view.table("regions/overall-people")
    if table is None or not view.has_scenarios or view.delta == 0:
        return ""
    row = rows_for(table, {"quantile": view.quantile, "delta": view.delta}).iloc[0]
    if np.isnan(row["people_rising"]) or not row["population"]:
        return ""
    counts = {
        f"{view.all} assumptions give a rise": row["people_rising"],
        f"{view.all} assumptions give a fall": row["people_falling"],
        "the data are too thin": row["people_unsupported"],
    }
    rest = row["population"] - sum(counts.values())
    if rest > len(counts):  # Each count was rounded.
        counts[f"the direction depends on {view.topic}"] = rest
    shares = [
        f"{percent(min(count / row['population'], 1))} where {place}"
        for place, count in sorted(counts.items(), key=lambda item: -item[1])
        if count
    ]
    shares[0] = shares[0].replace(" where ", " live where ", 1)
    return f"Of {people(row['population'])}, {listed(shares)}."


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
        f"{above.sum():,} already exceeded {standard}."
    )
    unknown = (now["change"].isna() & ~above).sum()
    if unknown < (~above).sum():
        text += f" With {view.warming()}, these would newly exceed it: {'; '.join(counts)}."
    if unknown:
        reason = "whose highest days lie outside the season or have no weather"
        if form.is_mean:
            reason = "whose change is not known for the whole year"
        text += f" No change is estimated for {counted(unknown, 'monitor')} {reason}."
    return text


def monitors_newly_exceeding(view: View) -> pd.Series | None:
    """Return, by scenario, how many monitors would pass the daily standard: NaN if unknown."""
    if not view.forms:
        return None
    current = rows_for(view.design_values(view.forms[0]), {"delta": view.delta, "current": True})
    below = current[current["design_value"] <= current["standard"]].groupby("scenario")
    counts = current.groupby("scenario")["newly_exceeds"].sum()
    return counts.mask((below["change"].count() == 0).reindex(counts.index, fill_value=False))


def day_changes(rows: pd.DataFrame) -> dict[str, Estimate]:
    """Return the extra days by scenario, from the rows of `View.overall_days`."""
    return {
        str(name): Estimate(row["days_change"], row["lower"], row["upper"])
        for name, row in rows.iterrows()
    }


def has_no_days(rows: pd.DataFrame) -> bool:
    """Return whether those rows have next to no days above the standard, warmed or not."""
    return not max(rows["days"].iloc[0], rows["days_change"].abs().max()) >= NO_DAYS


def count_of_days(days: float) -> str:
    """Return a mean number of days.

    >>> count_of_days(12.34), count_of_days(3.42), count_of_days(0.042)
    ('12', '3.4', '0.04')
    """
    return f"{days:.{0 if days >= 10 else 1 if days >= 0.1 else 2}f}"


def extra_days(view: View) -> str:
    rows = view.overall_days()
    paper = rows.loc[PAPER]
    who = "resident" if view.counts_people else "place"
    opening = (
        f"At {view.last_year}'s emissions, in the weather of {view.weather_years}, the average "
        f"{who} can expect"
    )
    observed = ""
    if not np.isnan(days := view.observed_days.mean()):
        at_monitors = rows_for(view.by_scenario("exceedances"), {"scenario": PAPER})
        expected = at_monitors.loc[
            at_monitors["site"].isin(view.observed_days.index), "days"
        ].mean()
        observed = (
            f" The average monitor can expect {count_of_days(expected)}, and recorded "
            f"{count_of_days(days)} in {view.train_years}, at each year's own emissions."
        )
    if has_no_days(rows):
        return f"{opening} almost no days above {view.standard}, warmed or not.{observed}"

    changes = day_changes(rows)
    amounts = [
        f"{change.text('days', '90% interval ' if name == PAPER else '')} with {view.labels[name]}"
        for name, change in changes.items()
    ]
    text = (
        f"{opening} {count_of_days(paper['days'])} days {view.per_season} above {view.standard}."
        f"{observed} {capitalised(view.warming())} changes the expected days by "
        f"{'; '.join(amounts)}."
    )
    if "lowest_year" in paper.dropna():
        years = Estimate(*paper[["days_change", "lowest_year", "highest_year"]])
        text += (
            " From one year's weather to another, the change by temperatures alone ranges from "
            f"{years.ends()}."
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
    low, high = (
        f"{view.overall(quantile=level)[PAPER].text(view.unit)} at the {ordinal(100 * level)}"
        for level in (min(view.quantiles), max(view.quantiles))
    )
    return (
        f"By temperatures alone, the change is {low} percentile of {view.label} for the day's "
        f"weather, and {high}."
    )


def conventional_slope(view: View) -> str:
    if view.slopes.empty or view.mean_slopes.empty:
        return ""
    halves = view.mean_slopes.loc[WHOLE_REGION].dropna(subset="network_both")
    if halves.empty:
        return ""
    theirs, ours = (
        np.average(halves[name], weights=halves["days"])
        for name in ("conventional", "network_both")
    )
    decimals = Estimate(theirs).decimals
    nights = ", which warms the nights too," if view.has_lows else ""
    return (
        f"The conventional slope, of observed {view.label} on the daily high, is "
        f"{signed(theirs, decimals)} {view.unit} per °C at the average monitor over "
        f"{view.train_years}. Ours by temperatures alone{nights} is {signed(ours, decimals)} for "
        "the same period."
    )


def day_and_night(view: View) -> str:
    if not view.has_lows or view.delta == 0:
        return ""
    day = view.area_mean(view.field("daytime"), view.filled)
    night = view.area_mean(view.field("nighttime"), view.filled)
    decimals = Estimate(max(abs(day), abs(night))).decimals
    text = (
        f"Averaged by area, shifting only the daily highs gives {signed(day, decimals)} "
        f"{view.unit}, and shifting the nightly lows too adds {signed(night, decimals)} "
        f"{view.unit}."
    )
    if day * night < 0:
        text += (
            " The two pull against each other, so the result depends on how warming divides "
            "between day and night."
        )
    return text


def _shares_by_sign(view: View, sign: np.ndarray, rises: str, falls: str) -> str:
    """Return text such as "rises in 60% of the supported area and falls in 5%"."""
    supported = view.supported()
    moves = [
        f"{verb} in {_share(share)}"
        for verb, value in {rises: 1, falls: -1}.items()
        if (share := view.area_mean(sign == value, supported))
    ]
    if moves:
        moves[0] += " of the supported area"
    return " and ".join(moves)


def _share(share: float) -> str:
    return "all" if share == 1 else percent(share)
