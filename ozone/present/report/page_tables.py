"""The report's fixed tables, as text."""

import numpy as np
import pandas as pd

from ozone.present.finding import percent, rows_for, signed
from ozone.present.sections import TextTable
from ozone.present.view import SLOPES, View, capitalised, level_name, model_name
from ozone.run_folder.tables import read_csv

_SPLITS = {
    "last-year": "a fit that left out the last training year, scored on that year",
    "date-blocks": "a fit that left out blocks of dates, scored on those dates",
}
_DECIMALS = 4
_MOST_MONITORS = 10


def diagnostics(view: View) -> list[TextTable]:
    """Return the paper's Table 3 for this run, with the paired difference between networks."""
    values = view.study.table("diagnostics").set_index(["metric", "period", "model"])
    differences = view.study.table("differences").set_index(["metric", "period"])
    threshold = f"{view.pollutant['evf_threshold']:.3g} {view.unit}"
    ours = " (not the paper's threshold)" * (view.pollutant["evf_source"] != "paper")
    decimals = {"SR": max(_DECIMALS, view.scale.decimals + 2), "EVF": _DECIMALS}
    captions = {
        "SR": f"Spatial roughness (SR): mean difference between neighbouring cells, {view.unit}",
        "EVF": f"Extreme value fraction (EVF): share of cells changing by over {threshold}{ours}",
    }
    header = ["Period", *map(model_name, view.models), "SiLU − ReLU"]
    return [
        TextTable(
            caption,
            header,
            [
                [
                    period,
                    *(
                        _with_sd(values.loc[metric, period, model], decimals[metric])
                        for model in view.models
                    ),
                    _with_interval(differences.loc[metric, period], decimals[metric]),
                ]
                for period in view.periods
            ],
        )
        for metric, caption in captions.items()
    ]


def _with_sd(row: pd.Series, decimals: int) -> str:
    return f"{row['value']:.{decimals}f} ({row['sd']:.{decimals}f})"


def _with_interval(row: pd.Series, decimals: int) -> str:
    value, lower, upper = (signed(row[name], decimals) for name in ("value", "lower", "upper"))
    return f"{value} ({lower}\u00a0to {upper})"


def skill(view: View) -> list[TextTable]:
    """Return held-out check loss, coverage of each level, and crossing, for each split."""
    scores = view.study.table("skill").dropna(subset="value")
    tables = []
    for split, rows in scores.groupby("split", sort=False):
        models = list(rows["model"].unique())
        wide = rows.astype({"quantile": str}).pivot(
            index=["metric", "quantile"], columns="model", values="value"
        )
        body = [
            [name, *(_score(metric, value) for value in values[models])]
            for (metric, level), values in wide.iterrows()
            if (name := _score_name(view, metric, level))
        ]
        caption = f"Skill of {_SPLITS.get(split, split)}"
        tables.append(TextTable(caption, ["Score", *map(model_name, models)], body))
    return tables


def _score_name(view: View, metric: str, level: str) -> str:
    if level != "all":
        coverage = metric == "coverage"
        return f"Share of days at or below quantile {level_name(float(level))}" * coverage
    names = {"check_loss": f"Check loss, {view.unit}", "crossing": "Days with crossed quantiles"}
    return names.get(metric, "")


def _score(metric: str, value: float) -> str:
    if np.isnan(value):
        return "–"
    return {"check_loss": f"{value:#.4g}", "crossing": f"{value:.1%}"}.get(metric, f"{value:.3f}")


def slopes(view: View) -> list[TextTable]:
    """Return the median over monitors of each kind of slope, in each half of the record."""
    rows = [
        [
            half,
            f"{len(rows):,}",
            *(signed(rows[name].median(), view.scale.decimals) for name in SLOPES),
        ]
        for half, rows in view.slopes.groupby("half")
    ]
    caption = f"Median slope over monitors, {view.unit} per °C"
    return (
        [TextTable(caption, ["Training period", "Monitors", *SLOPES.values()], rows)]
        if rows
        else []
    )


def fourth_highest(view: View) -> list[TextTable]:
    """Return the monitors whose three-year mean, or else last, fourth-highest value is greatest."""
    table = rows_for(read_csv(view.study.path / "exceedances.csv"), {"delta": view.delta})
    table = table[table["site"].isin(view.own_monitors["site"])].dropna(subset="fourth_highest")
    ranked = table.sort_values(["fourth_highest_mean", "fourth_highest"], ascending=False)
    decimals = max(0, view.scale.decimals - 1)
    rows = [
        [
            monitor_name(row.site, row.name),
            f"{row.year:.0f}",
            f"{row.fourth_highest:.4g}",
            "–" if np.isnan(row.fourth_highest_mean) else f"{row.fourth_highest_mean:.{decimals}f}",
            signed(row.fourth_highest_change, decimals),
            signed(row.days_change, 1),
        ]
        for row in ranked.head(_MOST_MONITORS).itertuples()
    ]
    header = ["Monitor", "Year", "Fourth-highest", "Three-year mean", "Change"]
    caption = (
        f"Fourth-highest day of the year, {view.unit}, and how it and the days above "
        f"{view.standard} change with {view.scenario()}"
    )
    return [TextTable(caption, [*header, "Change in days"], rows)] if rows else []


def monitor_name(site: str, name: str) -> str:
    return site if name in ("", site) else f"{name} ({site})"


def coverage(view: View) -> TextTable:
    """Return how well the monitors cover the region."""
    mask = view.grid.mask
    distance = view.field("monitor_distance")[mask]
    rows = [
        ["Monitors", f"{view.record['training_sites']:,}"],
        ["Monitor-days used for training", f"{view.record['training_rows']:,}"],
        ["Cells mapped, 20 km square", f"{mask.sum():,}"],
        ["Cells with no weather, left without a value", f"{(mask & ~view.filled).sum():,}"],
    ]
    rows += [
        [f"Area within {km} km of a monitor", percent((distance <= km).mean())] for km in (25, 100)
    ]
    rows += [
        [f"Area supported at {view.shift(delta)}", percent(view.supported(delta)[mask].mean())]
        for delta in view.deltas
    ]
    if (share := view.record["exceedances_outside_season"]) is not None:
        rows += [
            [f"Observed days above {view.standard} that fall outside the season", percent(share)]
        ]
    return TextTable("Monitor coverage", ["Measure", "Value"], rows)


def cleaning(view: View) -> TextTable:
    """Return the rows read, and those that each rule dropped."""
    record = view.record
    rows = [["Rows read", f"{record['rows_read']:,}"]]
    rows += [
        [_rule(rule), f"−{count:,}" if count else "0"] for rule, count in record["dropped"].items()
    ]
    rows += [[_rule(rule), "skipped"] for rule in record["skipped_rules"]]
    rows += [["Monitor-days kept", f"{record['training_rows']:,}"]]
    return TextTable("What the cleaning dropped", ["Rule", "Rows"], rows)


def _rule(name: str) -> str:
    return capitalised(name.replace("_", " "))
