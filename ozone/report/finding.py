"""The finding in about a hundred words, for the terminal, the slide and the report alike.

Every number comes from the run's tables, rounded to what its interval allows. A function returns
"" where the run has nothing to say on its subject.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ozone.recipes import HUMIDITY_MODEL, MAIN_MODEL
from ozone.report import details, future
from ozone.report.directions import Direction, named_places
from ozone.report.view import PAPER, View, rows_for
from ozone.report.words import (
    Estimate,
    capitalised,
    counted,
    day_name,
    listed,
    model_name,
    percent,
    span,
)
from ozone.store.saved_run import SavedRun

NEARLY_ALL = 0.9
NOTABLE_SHARE = 0.01
MUCH_OUTSIDE = 0.25
DO_NOT_RELY = "Do not rely on this result."


@dataclass(frozen=True)
class Finding:
    """Sentences, of which any may be empty. `alert` must be read before all the rest.

    `futures` has one for each pathway.
    """

    alert: str
    headline: str
    futures: list[str]
    where: str
    days: str
    sureness: str
    caution: str
    data: str


def find(view: View) -> Finding:
    """Return the finding for the view's Δ."""
    return Finding(
        alert=lost_to_climatology(view),
        headline=headline(view),
        futures=future.each_future(view),
        where=where(view),
        days=days_above(view),
        sureness=sureness(view),
        caution=future.caution(view),
        data=data(view),
    )


def finding_text(study: SavedRun, in_full: bool = True) -> str:
    """Return the finding as plain text with a line for each point, and `in_full` its details."""
    view = View(study)
    finding = find(view)
    lines = [
        view.banner,
        finding.alert,
        finding.headline,
        *finding.futures,
        finding.where,
        finding.days,
        f"How sure: {finding.sureness}",
        f"{finding.data} {finding.caution}",
    ]
    if in_full:
        lines += [f"  {name} ({meaning}): {mean}" for name, meaning, mean in details.answers(view)]
        lines += [f"- {topic}. {text}" for topic, text in details.by_topic(view).items()]
    return "\n".join(filter(None, lines))


def title(view: View) -> str:
    """Return one sentence for a slide: where the directions lie, or else the region's mean."""
    places = named_places(view)
    if len(places) < 2 or not places.keys() & {Direction.RISES, Direction.FALLS}:
        return headline(view)
    basis = "" if view.has_scenarios else f" and {_basis(view)}"
    return f"With {view.warming()}{basis}, {_clauses(view, places, view.seasonal_label)}."


def headline(view: View) -> str:
    means = list(view.overall().values())
    direction = Direction.of(means)
    basis = _basis(view)
    if direction in (Direction.RISES, Direction.FALLS):
        sizes = means
        if direction == Direction.FALLS:
            sizes = [Estimate(-mean.value, -mean.upper, -mean.lower) for mean in means]
        outcome = f"{direction.value} by {span(sizes).replace('+', '')} {view.unit}"
    elif all(mean.spans_zero for mean in means):
        outcome = f"shows no clear change (estimated at {span(means)} {view.unit})"
        if view.has_scenarios:
            basis = f"under {view.all} assumptions about {view.topic}"
    elif direction == Direction.DEPENDS:
        outcome = f"could rise or fall, by {span(means)} {view.unit},"
    else:
        outcome = f"changes by {span(means)} {view.unit}"
    subject = f"{view.label} on a {view.day()}"
    return f"With {view.warming()}, {subject} {outcome} {_whose(view)}, {basis}."


def where(view: View) -> str:
    """Return the places where it rises, falls or depends on the scenario."""
    clauses = _clauses(view, named_places(view), "it")
    if not clauses:
        return ""
    return f"{capitalised(clauses)}." if view.has_scenarios else f"On that basis, {clauses}."


def days_above(view: View) -> str:
    """Return the change in the days above the standard, unless there are next to none."""
    rows = view.overall_days()
    changes = details.day_changes(rows)
    if details.has_no_days(rows):
        return ""
    opening = "Days" if len(changes) == len(view.scenarios) else "By temperatures alone, days"
    expected = details.count_of_days(rows.loc[PAPER, "days"])
    amount = f"{span(changes.values())} {view.per_season}"
    if any(change.spans_zero for change in changes.values()):
        amount += " (a 90% interval includes zero)"
    text = (
        f"{opening} above {view.standard} change by {amount}, from the {expected} expected at "
        f"{view.last_year}'s emissions."
    )
    if len(view.observed_days):
        recorded = details.count_of_days(view.observed_days.mean())
        text += f" The average monitor recorded {recorded} in {view.train_years}."
    if (outside := view.record["exceedances_outside_season"] or 0) >= MUCH_OUTSIDE:
        text += f" The season leaves out {percent(outside)} of such days."
    return text


def lacks(view: View) -> list[str]:
    """Return a sentence for each of intervals and humidity that the run is without."""
    sentences = []
    if not view.has_intervals:
        sentences.append("This run has no intervals, and so establishes no direction.")
    if not view.study.has_humidity:
        caveat = "This run has no humidity, which"
        if view.held_humidity:
            caveat = f"{capitalised(view.scenarios[PAPER].meaning)}. Another assumption about it"
        sentences.append(f"{caveat} can alter the size and even the direction.")
    return sentences


def sureness(view: View) -> str:
    sentences = [_intervals(view)] if view.has_intervals else []
    sentences += lacks(view)
    if grey := view.area_mean(~view.supported()):
        empty = view.area_mean(~view.filled)
        reason = f": {percent(empty)} has no weather near it, and so no value"
        sentences.append(
            f"The data are too thin to support {percent(grey)} of the area"
            f"{reason if empty >= NOTABLE_SHARE else ''}."
        )
    return " ".join(sentences)


def data(view: View) -> str:
    count = view.record["training_sites"]
    monitors = counted(count, "monitor")
    if len(view.monitors) < count:
        monitors += f" in or near {view.region}"
    opening = "Not real: made-up values for" if view.banner else "Measured at"
    return f"{opening} {monitors}, in {view.train_years}."


def banners(view: View) -> list[str]:
    """Return what must stay in sight above a result: that it is synthetic, or unreliable."""
    return list(filter(None, [view.banner, lost_to_climatology(view) and DO_NOT_RELY]))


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
        f"{DO_NOT_RELY} On {held} held out to test it, the model predicted "
        f"{view.label} worse than the climatology, which ignores the weather. Its error (check "
        f"loss) was {errors}, against {usual:#.4g} {view.unit}."
    )


def _intervals(view: View) -> str:
    """Return what the 90% intervals of the region's mean say."""
    means = view.overall()
    opening = f"For the {day_name(view.quantile)}, the 90% interval"
    if not view.has_scenarios:
        return f"{opening} is {means[PAPER].ends()} {view.unit}."

    def labels(chosen: Iterable[bool]) -> str:
        pairs = zip(view.labels.values(), chosen, strict=True)
        return listed([label for label, is_chosen in pairs if is_chosen])

    above = [mean.lower > 0 for mean in means.values()]
    below = [mean.upper < 0 for mean in means.values()]
    sides = {
        "is above zero": above,
        "is below zero": below,
        "includes zero": [not (up or down) for up, down in zip(above, below, strict=True)],
    }
    clauses = []
    for side, chosen in sides.items():
        if all(chosen):
            return f"{opening} {side} under {view.all} assumptions about {view.topic}."
        if any(chosen):
            clauses.append(f"{side} with {labels(chosen)}")
    return f"{opening} {'; it '.join(clauses)}."


def _clauses(view: View, places: dict[Direction, str], subject: str) -> str:
    """Return text such as "it rises in Ohio; in Georgia the direction depends on humidity"."""
    moves = [
        f"{direction.value} {places[direction]}"
        for direction in (Direction.RISES, Direction.FALLS)
        if direction in places
    ]
    undecided = places.get(Direction.DEPENDS)
    if not moves:
        whether = f"whether {subject} rises or falls {undecided} depends on {view.topic}"
        return whether if undecided else ""
    clauses = f"{subject} {' and '.join(moves)}"
    if undecided:
        return f"{clauses}; {undecided} the direction depends on {view.topic}"
    if unclear := places.get(Direction.UNCLEAR):
        return f"{clauses}; {unclear} the direction is not clear"
    return clauses


def _basis(view: View) -> str:
    if view.has_scenarios:
        return f"depending on {view.topic}"
    return "humidity being held" if view.held_humidity else "judging by temperatures alone"


def _whose(view: View) -> str:
    """Return whose mean the region's is: that of its people or its area, or of a part of them."""
    region = view.region
    if view.area_mean(view.filled) <= NEARLY_ALL:
        region = f"the mapped part of {region}"
    if not view.is_weighted:
        return f"on average across {region}"
    if left_out := view.regions_about["counties_left_out"]:
        counties = view.regions_about["counties"]
        region = f"{counties - left_out:,} of the {counties:,} counties of {region}"
    if view.counts_people:
        return f"for the average resident of {region}"
    return f"on a weighted average across {region}"
