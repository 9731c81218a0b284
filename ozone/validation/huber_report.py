"""The files of a finished study.

The boxplots of the paper's Figures 3 and 4, and error against n in each dimension.

The findings as Markdown.
"""

from __future__ import annotations

import json
import platform
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullLocator

from models.simulation import METHODS
from ozone import __version__
from ozone.validation.huber_design import (
    MODELS,
    NOISES,
    NORMS,
    PAPER_MODELS,
    SIZES,
    WIDE_MODELS,
    Setting,
    SimulationDesign,
)
from ozone.validation.huber_findings import Findings, Summary

RESULTS = {True: "passed", False: "FAILED"}


def document(findings: Findings) -> str:
    """`summary.md`: Tables 1 and 2, the dimension experiment and the verdicts."""
    parts = [
        "# The Huber study",
        "Errors are means over replicates. Exponents have their bootstrap deviation in brackets. "
        "A cell with two figures reads ours / **the paper's**.",
    ]
    for number, noise in enumerate(NOISES, 1):
        parts += [f"## Table {number}: {noise} noise", comparison(findings, noise)]
    parts += ["## Error against dimension", dimension(findings.dimension), verdicts(findings)]
    return "\n\n".join(parts) + "\n"


def comparison(findings: Findings, noise: str) -> str:
    """One of the paper's tables, with its figures beside ours."""
    header = [
        *("Threshold", "Model"),
        *(f"{label}, n = {n}" for n in SIZES for label in NORMS.values()),
        *(f"{label} exponent" for label in NORMS.values()),
    ]
    curves = {key[:3] for key in findings.ours.exponents.index if key[0] == noise}
    rows = []
    for curve in sorted(curves, key=lambda curve: (curve[1], MODELS.index(curve[2]))):
        pairs = zip(_cells(findings.ours, curve), _cells(findings.paper, curve), strict=True)
        cells = [f"{ours} / **{theirs}**" if theirs else ours for ours, theirs in pairs]
        rows.append([f"{curve[1]:g}", curve[2], *cells])
    return _markdown(header, rows)


def dimension(summary: Summary) -> str:
    """The errors at the largest n, and the exponents, in each dimension."""
    n = summary.errors.index.unique("n").max()
    header = ["Dimension", "Model", *(f"{label}, n = {n}" for label in NORMS.values())]
    rows = [
        [str(d), model, *_cells(summary, (d, model), [n])]
        for d in summary.errors.index.unique("dimension")
        for model in WIDE_MODELS
    ]
    return _markdown([*header, *(f"{label} exponent" for label in NORMS.values())], rows)


def verdicts(findings: Findings) -> str:
    """What the command ends with: diverged fits, our tolerances, and the paper's claims."""
    checks = [
        [row.check, f"{row.value:.3f}", _limit(row.limit, row.allowance), RESULTS[row.passed]]
        for row in findings.checks.itertuples()
    ]
    claims = [
        [row.claim, row.verdict, f"{row.holds} of {row.settings}"]
        + [str(count) for count in (row.clearly, row.clearly_not, row.holds_in_paper)]
        for row in findings.claims.itertuples()
    ]
    parts = [
        "## Our tolerances",
        _divergence(findings.replicates),
        _markdown(["Check", "Value", "At most", "Result"], checks),
        "## The paper's claims",
        _markdown(["Claim", "Verdict", "Holds in", "Clearly", "Clearly not", "Paper"], claims),
        "Clearly: by over two standard errors. Paper: the count in the paper's own tables.",
    ]
    return "\n\n".join(parts)


def _limit(limit: float, allowance: float) -> str:
    return f"{limit:.2f} + {allowance:.3f} for sampling" if allowance else f"{limit:.2f}"


def _divergence(replicates: pd.DataFrame) -> str:
    failed = replicates[replicates["diverged"]]
    lines = [f"{len(failed)} of {len(replicates):,} fits diverged."]
    for (_, d, noise, threshold, model, n), rows in failed.groupby(list(Setting._fields)):
        lines.append(
            f"- {len(rows)} left out of the mean of {model} at {noise}, "
            f"threshold {threshold:g}, n = {n}, dimension {d}"
        )
    return "\n".join(lines)


def _cells(summary: Summary, curve: tuple, sizes: Sequence[int] = SIZES) -> list[str]:
    """A curve's errors and exponents, with "" for those that the summary lacks."""
    means = [summary.errors["mean"].get((*curve, norm, n)) for n in sizes for norm in NORMS]
    rates = summary.exponents.reindex([(*curve, norm) for norm in NORMS]).to_numpy()
    return [
        *("" if mean is None else "diverged" if pd.isna(mean) else f"{mean:.3f}" for mean in means),
        *("" if pd.isna(rate) else f"{rate:.2f} ({sd:.2f})" for rate, sd in rates),
    ]


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table with its columns padded, so that it also reads well in a terminal."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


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


FORMAT_VERSION = 1
PACKAGES = ("torch", "numpy", "scipy", "pandas", "distributed")
DOTS_PER_INCH = 110


def write(
    folder: Path, findings: Findings, design: SimulationDesign, how: Mapping[str, Any]
) -> None:
    """Fill `folder` with the tables, the figures, and a record that includes `how`."""
    means = findings.ours.errors["mean"].unstack("norm")[list(NORMS)]
    frames = {
        "errors": means.reset_index(),
        "replicates": findings.replicates,
        "exponents": findings.ours.exponents.reset_index(),
        "dimension": findings.dimension.errors.reset_index(),
        "claims": findings.claims,
    }
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
    drawings = {f"boxplots-{norm}": boxplots(findings, norm) for norm in NORMS}
    drawings["dimension"] = dimension_curves(findings.dimension)
    for name, drawing in drawings.items():
        drawing.savefig(folder / f"{name}.png", dpi=DOTS_PER_INCH)
    (folder / "summary.md").write_text(document(findings), encoding="utf-8")
    record = json.dumps({**_record(findings, design), **how}, indent=1)
    (folder / "validation.json").write_text(record + "\n", encoding="utf-8")


def _record(findings: Findings, design: SimulationDesign) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "passed": findings.passed,
        "fits": len(findings.replicates),
        "diverged": int(findings.replicates["diverged"].sum()),
        "checks": json.loads(findings.checks.to_json(orient="records")),  # NaN becomes null
        "design": asdict(design),
        "methods": {name: asdict(method) for name, method in METHODS.items()},
        "platform": platform.platform(),
        "packages": {"ozone-sensitivity": __version__, "python": platform.python_version()}
        | {name: version(name) for name in PACKAGES},
    }
