"""The charts of an evaluation."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ozone.fit.plan import ALL
from ozone.store.record import Record
from ozone.validation.scoring import method_names

# Okabe and Ito's colours, with a shape each so that they also differ in grey.
_COLOURS = ("#0072B2", "#E69F00", "#777777", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
_MARKERS = "osD^vPX<>"
_TITLES = {"years": "All sites", "random-sites": "Random new sites", "site-blocks": "New blocks"}


def write_figures(
    skill: pd.DataFrame,
    exceedances: pd.DataFrame,
    responses: pd.DataFrame,
    record: Record,
    folder: Path,
) -> None:
    """Write ``figures/*.png`` and ``.pdf``, from the tables of the same names."""
    pollutant = record["pollutant"]
    skill = skill[skill["test"] == ALL]
    loss = f"Check loss ({pollutant['unit']})"
    figures = {"skill": _by_split(skill, loss), "regions": _by_region(skill, loss)}
    if len(exceedances):
        figures["reliability"] = _reliability(exceedances, pollutant)
    if len(responses):
        figures["response"] = _own_against_map(responses, pollutant["unit"])
    (folder / "figures").mkdir()
    title = f"Held-out skill for {pollutant['label']} in {record['region']}"
    if record["synthetic"]:
        title = f"SYNTHETIC DATA. {title}"
    credits = textwrap.fill(". ".join(record["credits"]), 130)
    for name, figure in figures.items():
        figure.suptitle(title, parse_math=False)
        figure.supxlabel(credits, fontsize=7, color="0.35", parse_math=False)
        for suffix in ("png", "pdf"):
            figure.savefig(folder / "figures" / f"{name}.{suffix}", dpi=200)


def _by_split(skill: pd.DataFrame, loss: str) -> Figure:
    """For each split, the check loss above and the coverage of each level below."""
    splits = skill[skill["region"] == ALL].groupby("split", sort=False)
    figure = Figure((max(7.5, 2.5 + 2.6 * len(splits)), 6), layout="constrained")
    axes = figure.subplots(2, len(splits), sharey="row", squeeze=False)
    for (split, scores), (top, bottom) in zip(splits, axes.T, strict=True):
        totals = _losses(scores)
        colours = [_style(model)["color"] for model in totals["model"]]
        bars = top.barh(totals["model"], totals["value"], color=colours)
        top.bar_label(bars, fmt="%#.4g", padding=2)
        top.set(title=_TITLES[str(split)], xlabel=loss, ylim=(len(totals) - 0.4, -0.6))
        top.margins(x=0.22)
        for model, coverage in scores[scores["metric"] == "coverage"].groupby("model", sort=False):
            level = coverage["quantile"].astype(float)
            bottom.plot(level, coverage["value"] - level, linewidth=1, **_style(model))
        bottom.axhline(0, color="black", linewidth=0.6)
        bottom.set(xlabel="Quantile level", xlim=(0, 1))
    axes[1, 0].set_ylabel("Coverage minus level")
    _legend(axes[1, -1])
    return figure


def _by_region(skill: pd.DataFrame, loss: str) -> Figure:
    """The check loss in each climate region, for the first split."""
    split = skill["split"].iloc[0]
    totals = _losses(skill[skill["split"] == split])
    regions = pd.Index(totals["region"].unique())
    models = totals.groupby("model", sort=False)
    figure = Figure((8, 2.2 + 0.5 * len(regions)), layout="constrained")
    axes = figure.subplots()
    for nudge, (model, losses) in zip(np.linspace(-0.3, 0.3, len(models)), models, strict=True):
        heights = regions.get_indexer(losses["region"]) + nudge
        axes.plot(losses["value"], heights, ls="", **_style(model))
    for row in range(0, len(regions), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    axes.set_yticks(range(len(regions)), regions)
    axes.set(title=_TITLES[split], xlabel=loss, ylim=(len(regions) - 0.5, -0.5))
    _legend(axes)
    return figure


def _reliability(table: pd.DataFrame, pollutant: dict[str, Any]) -> Figure:
    """The observed and the predicted share of exceedances by tmmx anomaly, for the first split."""
    in_first_split = table["split"] == table["split"].iloc[0]
    table = table[in_first_split & (table["test"] == ALL) & (table["anomaly"] != ALL)]
    bands = table.drop_duplicates("anomaly")
    positions = range(len(bands))
    figure = Figure((8, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.bar(positions, 100 * bands["observed"] / bands["rows"], color="0.85", label="observed")
    for model, days in table.groupby("model", sort=False):
        axes.plot(positions, 100 * days["predicted"] / days["rows"], linewidth=1, **_style(model))
    axes.set_xticks(positions, bands["anomaly"], fontsize=8)
    axes.set_xlabel("tmmx less its normal (°C)")
    label = f"Days above {pollutant['standard']:g} {pollutant['unit']} (%)"
    axes.set_ylabel(label, parse_math=False)
    _legend(axes)
    return figure


def _own_against_map(responses: pd.DataFrame, unit: str) -> Figure:
    """Each held-out monitor's own response against the map's, by split and scenario."""
    rows, columns = responses[["split", "scenario"]].nunique()
    figure = Figure((max(7.5, 3.6 * columns), 1 + 3.6 * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    groups = responses.groupby(["split", "scenario"], sort=False)
    for ((split, scenario), table), axes in zip(groups, panels.flat, strict=False):
        half = table["upper"] - table["map"]
        axes.axline((0, 0), slope=1, color="black", linewidth=0.6)
        axes.errorbar(table["map"], table["own"], xerr=half, fmt="o", markersize=2.5, ecolor="0.8")
        axes.set_title(f"{_TITLES[split]}, {scenario}", fontsize=9)
        axes.set_xlabel(f"The map, with its 90% interval ({unit} per °C)", parse_math=False)
        axes.set_ylabel(f"The monitor's own response ({unit} per °C)", parse_math=False)
        axes.label_outer()
    return figure


def _style(model: Any) -> dict[str, Any]:
    """A method's colour, marker and label, which are the same in every chart."""
    turn = method_names().index(model)
    colour = _COLOURS[turn % len(_COLOURS)]
    marker = _MARKERS[turn % len(_MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 5, "label": model}


def _losses(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows with the check loss over all levels."""
    return scores[(scores["metric"] == "check_loss") & (scores["quantile"] == ALL)]


def _legend(axes: Axes) -> None:
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8)
