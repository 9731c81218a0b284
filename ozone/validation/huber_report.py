"""The files of a finished Huber study: tables, Markdown, figures and a record of the run."""

import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import product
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
    Findings,
    Setting,
    SimulationDesign,
    Summary,
)

FORMAT_VERSION = 1
PACKAGES = ("torch", "numpy", "scipy", "pandas", "distributed")

DOTS_PER_INCH = 110
COLOURS = {  # Okabe and Ito's, which colour-blind readers can tell apart
    "relu-fnn": "#E69F00",
    "silu-fnn": "#56B4E9",
    "silu-resnet": "#009E73",
    "relu-wide": "#D55E00",
    "silu-wide": "#0072B2",
}
PAPER_MARK: dict[str, Any] = {"marker": "D", "ms": 5, "mfc": "white", "color": "black", "ls": ""}
CONSTANT_LINE: dict[str, Any] = {"color": "grey", "linestyle": "--", "linewidth": 1}
BOX_SPACING = 0.28


def write_results(
    folder: Path, findings: Findings, design: SimulationDesign, computation: Mapping[str, Any]
) -> None:
    """Fill `folder` with the tables, the figures, and a record that ends with `computation`."""
    means = findings.ours.errors["mean"].unstack("norm")[list(NORMS)]
    tables = {
        "errors": means.reset_index(),
        "replicates": findings.replicates,
        "exponents": findings.ours.exponents.reset_index(),
        "dimension": findings.dimension.errors.reset_index(),
        "claims": findings.claims,
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
    for norm in NORMS:
        boxplots(findings, norm).savefig(folder / f"boxplots-{norm}.png", dpi=DOTS_PER_INCH)
    dimension_curves(findings.dimension).savefig(folder / "dimension.png", dpi=DOTS_PER_INCH)
    (folder / "summary.md").write_text(document(findings), encoding="utf-8")
    record = {
        "format_version": FORMAT_VERSION,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "passed": findings.passed,
        "fits": len(findings.replicates),
        "diverged": int(findings.replicates["diverged"].sum()),
        "checks": json.loads(findings.checks.to_json(orient="records")),  # NaN becomes null
        "design": asdict(design),
        "methods": {name: asdict(method) for name, method in METHODS.items()},
        "platform": platform.platform(),
        "packages": {
            "ozone-sensitivity": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in PACKAGES},
        },
        **computation,
    }
    (folder / "validation.json").write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def document(findings: Findings) -> str:
    """`summary.md`: Tables 1 and 2, the dimension experiment and the verdicts."""
    parts = [
        "# The Huber study",
        "Errors are means over replicates. Exponents have their bootstrap deviation in brackets. "
        "A cell with two figures reads ours / **the paper's**.",
    ]
    for number, noise in enumerate(NOISES, 1):
        parts += [f"## Table {number}: {noise} noise", comparison_table(findings, noise)]
    parts += ["## Error against dimension", dimension_table(findings.dimension), verdicts(findings)]
    return "\n\n".join(parts) + "\n"


def comparison_table(findings: Findings, noise: str) -> str:
    """One of the paper's tables, with its figures beside ours."""
    curves = findings.ours.exponents.loc[noise].index
    rows = [["Threshold", "Model", *_curve_headings(SIZES)]]
    for threshold, model in product(curves.unique("threshold"), MODELS):
        if (threshold, model) in curves:
            ours, published = (
                _curve_cells(summary, (noise, threshold, model), SIZES)
                for summary in (findings.ours, findings.paper)
            )
            cells = [
                f"{our_cell} / **{paper_cell}**" if paper_cell else our_cell
                for our_cell, paper_cell in zip(ours, published, strict=True)
            ]
            rows.append([f"{threshold:g}", model, *cells])
    return _markdown_table(rows)


def dimension_table(summary: Summary) -> str:
    """The errors at the largest n, and the exponents, in each dimension."""
    largest = [summary.errors.index.unique("n").max()]
    rows = [["Dimension", "Model", *_curve_headings(largest)]]
    for dimension, model in product(summary.errors.index.unique("dimension"), WIDE_MODELS):
        rows.append([str(dimension), model, *_curve_cells(summary, (dimension, model), largest)])
    return _markdown_table(rows)


def verdicts(findings: Findings) -> str:
    """What the command ends with: diverged fits, our tolerances, and the paper's claims."""
    diverged = findings.replicates.query("diverged")
    divergence = f"{len(diverged)} of {len(findings.replicates):,} fits diverged."
    for (_, dimension, noise, threshold, model, n), fits in diverged.groupby(list(Setting._fields)):
        divergence += (
            f"\n- {len(fits)} left out of the mean of {model} at {noise}, "
            f"threshold {threshold:g}, n = {n}, dimension {dimension}"
        )
    checks = [["Check", "Value", "At most", "Result"]]
    for row in findings.checks.itertuples():
        limit = f"{row.limit:.2f}"
        if row.allowance:
            limit += f" + {row.allowance:.3f} for sampling"
        checks.append([row.check, f"{row.value:.3f}", limit, "passed" if row.passed else "FAILED"])
    claims = [["Claim", "Verdict", "Holds in", "Clearly", "Clearly not", "Paper"]]
    for claim, verdict, settings, holds, *other_counts in findings.claims.astype(str).to_numpy():
        claims.append([claim, verdict, f"{holds} of {settings}", *other_counts])
    parts = [
        "## Our tolerances",
        divergence,
        _markdown_table(checks),
        "## The paper's claims",
        _markdown_table(claims),
        "Clearly: by over two standard errors. Paper: the count in the paper's own tables.",
    ]
    return "\n\n".join(parts)


def boxplots(findings: Findings, norm: str) -> Figure:
    """The paper's Figures 3 and 4: every replicate's error, by noise and threshold."""
    fits = findings.replicates.query("target == 'paper'")
    thresholds = sorted(fits["threshold"].unique())
    errors = fits.groupby(["noise", "threshold", "model", "n"])[norm]
    constant_errors = fits.query("model == 'constant'").groupby("noise")[norm].mean()
    published = findings.paper.errors["mean"]
    figure = _wide_figure(len(thresholds), height=6.4)
    grid = figure.subplots(len(NOISES), len(thresholds), sharex=True, sharey=True, squeeze=False)
    for (noise, threshold), ax in zip(product(NOISES, thresholds), grid.flat, strict=True):
        for offset, model in enumerate(PAPER_MODELS, -1):
            positions = np.arange(len(SIZES)) + offset * BOX_SPACING
            ax.boxplot(
                [errors.get_group((noise, threshold, model, n)).dropna() for n in SIZES],
                positions=positions,
                widths=0.8 * BOX_SPACING,
                patch_artist=True,
                manage_ticks=False,
                boxprops={"facecolor": COLOURS[model], "linewidth": 0.6},
                medianprops={"color": "black"},
                flierprops={"marker": ".", "markersize": 3, "markeredgecolor": COLOURS[model]},
            )
            ax.plot(positions, published[noise, threshold, model, norm], zorder=3, **PAPER_MARK)
        ax.axhline(constant_errors[noise], **CONSTANT_LINE)
        ax.set_xticks(range(len(SIZES)), map(str, SIZES))
        _finish_panel(ax, f"{noise} noise, threshold {threshold:g}")
    handles = [
        *(Patch(color=COLOURS[model], label=model) for model in PAPER_MODELS),
        Line2D([], [], label="the paper's mean", **PAPER_MARK),
        Line2D([], [], label="a constant", **CONSTANT_LINE),
    ]
    _add_legend(figure, handles)
    figure.supylabel(f"{NORMS[norm]} error")
    return figure


def dimension_curves(summary: Summary) -> Figure:
    """Mean error against n with two standard errors, in a panel for each norm and dimension."""
    dimensions = summary.errors.index.unique("dimension")
    sizes = summary.errors.index.unique("n")
    figure = _wide_figure(len(dimensions), height=6)
    grid = figure.subplots(len(NORMS), len(dimensions), sharex=True, sharey="row", squeeze=False)
    for (norm, dimension), ax in zip(product(NORMS, dimensions), grid.flat, strict=True):
        for model, marker in zip(WIDE_MODELS, "so", strict=True):
            curve = summary.errors.xs((dimension, model, norm))
            ax.errorbar(
                curve.index,
                curve["mean"],
                2 * curve["se"],
                color=COLOURS[model],
                marker=marker,
                markersize=4,
                label=model,
            )
        ax.set_xscale("log")
        ax.set_xticks(sizes, map(str, sizes), fontsize="small")
        ax.xaxis.set_minor_locator(NullLocator())
        _finish_panel(ax, f"Dimension {dimension}")
        if dimension == dimensions[0]:
            ax.set_ylabel(f"{NORMS[norm]} error")
    _add_legend(figure, grid[0, 0].containers)
    return figure


def _curve_headings(sizes: Sequence[int]) -> list[str]:
    """The headings of `_curve_cells`."""
    errors = [f"{label}, n = {n}" for n, label in product(sizes, NORMS.values())]
    return errors + [f"{label} exponent" for label in NORMS.values()]


def _curve_cells(summary: Summary, curve: tuple, sizes: Sequence[int]) -> list[str]:
    """A curve's errors and exponents, with "" for those that the summary lacks."""
    cells = []
    for n, norm in product(sizes, NORMS):
        mean = summary.errors["mean"].get((*curve, norm, n))
        if mean is None:
            cells.append("")
        else:
            cells.append("diverged" if pd.isna(mean) else f"{mean:.3f}")
    for exponent, sd in summary.exponents.reindex([(*curve, norm) for norm in NORMS]).to_numpy():
        cells.append("" if pd.isna(exponent) else f"{exponent:.2f} ({sd:.2f})")
    return cells


def _markdown_table(rows: list[list[str]]) -> str:
    """A table under its first row, with padded columns so that it also reads well in a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header, *body = rows
    rule = ["-" * width for width in widths]
    lines = [" | ".join(map(str.ljust, row, widths)) for row in (header, rule, *body)]
    return "\n".join(f"| {line} |" for line in lines)


def _wide_figure(columns: int, height: float) -> Figure:
    """A figure with room for so many columns of panels, whose x is the sample size."""
    figure = Figure(figsize=(max(7.5, 2.7 * columns), height), layout="constrained")
    figure.supxlabel("Sample size n")
    return figure


def _add_legend(figure: Figure, handles: list) -> None:
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), frameon=False)


def _finish_panel(ax: Axes, title: str) -> None:
    """Give a panel its title and a logarithmic axis of errors."""
    ax.set_title(title, fontsize="medium")
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(NullLocator())
    ax.grid(axis="y", linewidth=0.3)
