"""Where it rises or falls, and for whom. Only what all three answers share is called either."""

import numpy as np

from ozone.present.finding.numbers import (
    Estimate,
    amount,
    area_answers,
    counted,
    listed,
    people,
    percent,
    rows_for,
)
from ozone.present.view import PAPER, View
from ozone.response.signs import FALSE_DISCOVERY_RATE, clear_sign, shared_sign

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
