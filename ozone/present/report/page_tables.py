"""The report's fixed tables, as text."""

import numpy as np
import pandas as pd

from ozone.present.finding.numbers import Estimate, amount, area_answers, percent, signed
from ozone.present.sections import TextTable
from ozone.present.view import BOUNDS, View, capitalised, day_name, level_name, model_name

_SPLITS = {
    "last-year": "a fit that left out the last training year, scored on that year",
    "date-blocks": "a fit that left out blocks of dates, scored on those dates",
}
_DECIMALS = 4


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
    scores = view.needed("skill").dropna(subset="value")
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
            *(signed(rows[name].median(), view.scale.decimals) for name in view.slope_names),
        ]
        for half, rows in view.slopes.groupby("half")
    ]
    caption = f"Median slope over monitors, {view.unit} per °C"
    return (
        [TextTable(caption, ["Training period", "Monitors", *view.slope_names.values()], rows)]
        if rows
        else []
    )


def states(view: View) -> TextTable:
    """Return the finding's case by state, for a reader whose viewer runs no scripts."""
    rows = [
        [str(name), *(amount(view, Estimate(*row)) for row in own[list(BOUNDS)].to_numpy())]
        for name, own in area_answers(view, "states").groupby("name")
    ]
    caption = f"Change on a {day_name(view.quantile)} with {view.scenario()} (90% interval)"
    return TextTable(caption, ["State", *map(capitalised, view.answers.values())], rows)


def settings(view: View) -> TextTable:
    """Return the settings that shape the result. The command is left out: it names folders."""
    record = view.record
    shown = {
        "Made on": record["created"][:10],
        "Version": record.get("versions", {}).get("ozone-sensitivity"),
        "Training years": view.train_years,
        "Weather warmed": view.when(),
        "Warming": ", ".join(map(view.shift, view.deltas)),
        "Quantiles": ", ".join(map(level_name, view.quantiles)),
        "Standard": view.standard,
    }
    shown |= {
        capitalised(name): record["settings"].get(name)
        for name in ("events", "recipe", "epochs", "refits", "seed")
    }
    rows = [[name, str(value)] for name, value in shown.items() if value is not None]
    return TextTable("How this run was made", ["Setting", "Value"], rows)


def coverage(view: View) -> TextTable:
    """Return how well the monitors cover the region."""
    mask = view.grid.mask
    distance = view.field("monitor_distance")
    rows = [
        ["Monitors in or near the region", f"{view.record['training_sites']:,}"],
        ["Monitor-days used for training", f"{view.record['training_rows']:,}"],
        ["Cells mapped, 20 km square", f"{mask.sum():,}"],
        ["Cells with no weather, left without a value", f"{(mask & ~view.filled).sum():,}"],
    ]
    rows += [
        [f"Area within {km} km of a monitor", percent(view.area_mean(distance <= km))]
        for km in (25, 100)
    ]
    rows += [
        [f"Area supported at {view.shift(delta)}", percent(view.area_mean(view.supported(delta)))]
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
