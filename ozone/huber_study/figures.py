"""The boxplots of the paper's Figures 3 and 4, and error against n in each dimension."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullLocator

from ozone.huber_study.design import NOISES, NORMS, PAPER_MODELS, SIZES, WIDE_MODELS
from ozone.huber_study.findings import Findings
from ozone.huber_study.summary import Summary

COLOURS = {  # Okabe and Ito's, which colour-blind readers can tell apart
    "relu-fnn": "#E69F00",
    "silu-fnn": "#56B4E9",
    "silu-resnet": "#009E73",
    "relu-wide": "#D55E00",
    "silu-wide": "#0072B2",
}
PAPER_MARK: dict[str, Any] = {
    "marker": "D",
    "markersize": 5,
    "markerfacecolor": "white",
    "color": "black",
}
CONSTANT_LINE: dict[str, Any] = {"color": "grey", "linestyle": "--", "linewidth": 1}
BOX_SPACING = 0.28


def boxplots(findings: Findings, norm: str) -> Figure:
    """Every replicate's error, in a panel for each noise and threshold."""
    fits = findings.replicates.query("target == 'paper'")
    thresholds = sorted(fits["threshold"].unique())
    figure = Figure(figsize=(max(7.5, 2.7 * len(thresholds)), 6.4), layout="constrained")
    grid = figure.subplots(len(NOISES), len(thresholds), sharex=True, sharey=True, squeeze=False)
    for noise, axes in zip(NOISES, grid, strict=True):
        of_noise = fits[fits["noise"] == noise]
        constant = of_noise.loc[of_noise["model"] == "constant", norm].mean()
        for threshold, ax in zip(thresholds, axes, strict=True):
            published = findings.paper.errors["mean"].xs((noise, threshold))
            _boxes(ax, of_noise[of_noise["threshold"] == threshold], published, norm)
            ax.axhline(constant, **CONSTANT_LINE)
            ax.set_title(f"{noise} noise, threshold {threshold:g}", fontsize="medium")
            ax.set_xticks(range(len(SIZES)), map(str, SIZES))
            _log_errors(ax)
    handles = [
        *(Patch(color=COLOURS[model], label=model) for model in PAPER_MODELS),
        Line2D([], [], linestyle="", label="the paper's mean", **PAPER_MARK),
        Line2D([], [], label="a constant", **CONSTANT_LINE),
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), frameon=False)
    figure.supxlabel("Sample size n")
    figure.supylabel(f"{NORMS[norm]} error")
    return figure


def dimension_curves(summary: Summary) -> Figure:
    """Mean error against n with two standard errors, in a panel for each norm and dimension."""
    dimensions, sizes = (summary.errors.index.unique(level) for level in ("dimension", "n"))
    figure = Figure(figsize=(max(7.5, 2.7 * len(dimensions)), 6), layout="constrained")
    grid = figure.subplots(len(NORMS), len(dimensions), sharex=True, sharey="row", squeeze=False)
    for (norm, label), axes in zip(NORMS.items(), grid, strict=True):
        axes[0].set_ylabel(f"{label} error")
        for dimension, ax in zip(dimensions, axes, strict=True):
            for model, marker in zip(WIDE_MODELS, "so", strict=True):
                curve = summary.errors.xs((dimension, model, norm))
                style = {"color": COLOURS[model], "marker": marker, "markersize": 4, "label": model}
                ax.errorbar(curve.index, curve["mean"], 2 * curve["se"], **style)
            ax.set_title(f"Dimension {dimension}", fontsize="medium")
            ax.set_xscale("log")
            ax.set_xticks(sizes, map(str, sizes), fontsize="small")
            ax.xaxis.set_minor_locator(NullLocator())
            _log_errors(ax)
    handles = grid[0, 0].get_legend_handles_labels()[0]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), frameon=False)
    figure.supxlabel("Sample size n")
    return figure


def _boxes(ax: Axes, fits: pd.DataFrame, published: pd.Series, norm: str) -> None:
    for place, model in enumerate(PAPER_MODELS, -1):
        errors = fits[fits["model"] == model].set_index("n")[norm]
        positions = np.arange(len(SIZES)) + place * BOX_SPACING
        ax.boxplot(
            [errors[[n]].dropna() for n in SIZES],
            positions=positions,
            widths=0.8 * BOX_SPACING,
            patch_artist=True,
            manage_ticks=False,
            boxprops={"facecolor": COLOURS[model], "linewidth": 0.6},
            medianprops={"color": "black"},
            flierprops={"marker": ".", "markersize": 3, "markeredgecolor": COLOURS[model]},
        )
        means = [published[model, norm, n] for n in SIZES]
        ax.plot(positions, means, linestyle="", zorder=3, **PAPER_MARK)


def _log_errors(ax: Axes) -> None:
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(NullLocator())
    ax.grid(axis="y", linewidth=0.3)
