"""The findings as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import pandas as pd

from ozone.huber_study.design import MODELS, NOISES, NORMS, SIZES, WIDE_MODELS, Setting
from ozone.huber_study.findings import Findings
from ozone.huber_study.summary import Summary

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
