"""What the finding adds for a pattern of warming: each future's result, the spread between climate
models, what the records cannot support, and what is held as it was."""

from ozone.report.view import View, rows_for
from ozone.report.words import Estimate, capitalised, listed, percent, signed, span


def each_future(view: View) -> list[str]:
    """Return a point for each pathway, or else one for the headline Δ of a pattern."""
    if not view.has_pattern:
        return []
    deltas = list(view.futures) or [view.delta]
    return [
        " ".join(filter(None, (part(view, delta) for part in (_degrees, _change, _unsupported))))
        for delta in deltas
    ]


def between_models(view: View, scenario: str) -> str:
    """Return the range of a scenario's regional mean over the climate models, if it has one."""
    if scenario != view.spread_scenario:
        return ""
    row = _overall(view, view.delta, scenario)
    return Estimate(row["change"], row["models_lower"], row["models_upper"]).ends()


def caution(view: View) -> str:
    """Return what kind of statement the finding is, and what a future leaves out."""
    past = "This is a past association with the weather"
    if not view.has_pattern:
        return f"{past}, not a projection."
    sentences = [f"{past}, applied to that warming.", view.emissions_held]
    if view.pollutant["name"] == "ozone":
        sentences.append(
            "EPA's chemistry model finds the ozone penalty of warming at least halved with 2040's "
            "emissions in place of 2011's."
        )
    return " ".join(sentences)


def climate_models(view: View) -> str:
    """Return whose warming it is, and what that cannot show."""
    models = view.record["climate_models"]
    sentences = []
    if len(models) == 1 and models[0]:
        sentences.append(f"The warming is from one model alone, {models[0]}. Others may differ.")
    if view.spread_scenario:
        kind = "CMIP6" if view.is_global else "climate"
        sentences.append(
            f"The warming is the mean of {len(models)} {kind} models. The range between them is "
            "from the 10th to the 90th percentile, and is in addition to the 90% interval."
        )
    if any(scenario.projects_humidity for scenario in view.scenarios.values()):
        sentences.append("Projected humidity is one more scenario, and not a best estimate.")
    if view.is_global:
        sentences.append("The patterns are annual means, and so can miss summer drying.")
    ranges = [
        f"{future.lowest:g} to {future.highest:g} °C under {future.label}"
        for future in view.study.futures
    ]
    if ranges:
        sentences.append(
            "The global warming is the IPCC's best estimate. Its very likely range, which no "
            f"interval here includes, is {listed(ranges)}."
        )
    return " ".join(sentences)


def _overall(view: View, delta: float, scenario: str) -> dict:
    rows = view.area_rows("overall", delta=delta)
    return rows[rows["scenario"] == scenario].iloc[0].to_dict()


def _degrees(view: View, delta: float) -> str:
    row = _overall(view, delta, next(iter(view.scenarios)))
    if "local_warming" not in row:  # The tables are from an earlier release.
        return ""
    where = f"on average across {view.region}"
    if view.counts_people:
        where = "for the average resident"
    local = f"{signed(row['local_warming'], 1)} °C {where}"
    if delta in view.futures:
        return (
            f"{view.shift(delta)}, is {delta:g} °C of global warming since {view.train_years}, and "
            f"{local}."
        )
    since = f" since {view.train_years}" if view.is_global else ""
    return f"{capitalised(view.warming(delta))}{since} is {local}."


def _change(view: View, delta: float) -> str:
    """The headline's own case is given in full beside it."""
    if delta == view.delta:
        return ""
    ends = span(view.overall(delta=delta).values())
    return f"{capitalised(view.label)} on a {view.day()} changes by {ends} {view.unit}."


def _unsupported(view: View, delta: float) -> str:
    table = view.table("regions/overall-people")
    if table is None:
        share = view.area_mean(~view.supported(delta))
        whom = "area"
    else:
        row = rows_for(table, {"quantile": view.quantile, "delta": delta}).iloc[0]
        share = row["people_unsupported"] / max(row["population"], 1)
        whom = "people"
    if not share:
        return f"The records support the result for all of the {whom}."
    text = f"The records cannot support the result for {percent(share)} of the {whom}."
    return f"{text} For the share of people, give --weights census." if table is None else text
