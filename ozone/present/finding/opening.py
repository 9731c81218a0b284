"""What a director reads: the result, how sure it is, and where the data came from."""

import numpy as np

from ozone.analyses.regions import read_about
from ozone.model.recipes import HUMIDITY_MODEL, MAIN_MODEL
from ozone.present.finding.numbers import area_answers, counted, overall_answers, percent, signed
from ozone.present.view import PAPER, View, capitalised, day_name, model_name
from ozone.response.signs import shared_sign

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
