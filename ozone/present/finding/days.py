"""How the change differs from day to day, and how it compares with the usual measure."""

from ozone.present.finding.numbers import (
    Estimate,
    amount,
    counted,
    overall_answers,
    percent,
    rows_for,
    signed,
)
from ozone.present.view import PAPER, View, day_name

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
