"""In how many settings each claim of the paper's section 6.1 holds. None sets the exit code."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from ozone.huber_study.design import NORMS
from ozone.huber_study.summary import Summary

COMPARABLE = 2 / 3
"""Exponents are comparable down to this ratio, and below it one is much smaller."""

CLEAR = 2.0  # standard errors
RANKINGS = (("silu-fnn", "relu-fnn"), ("silu-resnet", "relu-fnn"), ("silu-resnet", "silu-fnn"))
SMOOTH = ("silu-fnn", "silu-resnet")


def judge(replicates: pd.DataFrame, ours: Summary, paper: Summary) -> pd.DataFrame:
    """One row a claim. `clearly` and `clearly_not` count margins of over two standard errors."""
    published, deviations = dict(_margins(paper)), dict(_deviations(replicates, ours))
    rows = []
    for claim, margins in _margins(ours):
        # Only the paper's settings that this run has too, which in a quick run is not all.
        theirs, noise = published[claim][margins.index], CLEAR * deviations[claim][margins.index]
        holds = int((margins > 0).sum())
        rows.append(
            {
                "claim": claim,
                "verdict": verdict(holds, len(margins)),
                "settings": len(margins),
                "holds": holds,
                "clearly": int((margins > noise).sum()),
                "clearly_not": int((margins < -noise).sum()),
                "holds_in_paper": int((theirs > 0).sum()),
            }
        )
    return pd.DataFrame(rows)


def verdict(holds: int, settings: int) -> str:
    """A word for the share of settings.

    >>> [verdict(holds, 30) for holds in (30, 20, 15, 10, 0)]
    ['holds', 'mostly holds', 'mixed', 'mostly fails', 'fails']
    """
    if holds in (0, settings):
        return "holds" if holds else "fails"
    if 3 * holds >= 2 * settings:
        return "mostly holds"
    return "mostly fails" if 3 * holds <= settings else "mixed"


def _ranking_claims() -> Iterator[tuple[str, str, str, str]]:
    for better, worse in RANKINGS:
        for norm, label in NORMS.items():
            yield f"{better} beats {worse} in {label}", better, worse, norm


def _exponent_claims() -> Iterator[tuple[str, str, str, int]]:
    for model in SMOOTH:
        yield f"relu-fnn's L2 exponent is comparable to {model}'s", model, "l2", 1
    for model in SMOOTH:
        yield f"relu-fnn's L∞ exponent is much smaller than {model}'s", model, "linf", -1


def _margins(summary: Summary) -> Iterator[tuple[str, pd.Series]]:
    """For each claim and setting, a number that is positive where the claim holds."""
    means, rates = summary.errors["mean"], summary.exponents["exponent"]
    for claim, better, worse, norm in _ranking_claims():
        yield claim, _of(means, worse, norm) - _of(means, better, norm)
    for claim, model, norm, sign in _exponent_claims():
        relu, smooth = _of(rates, "relu-fnn", norm), _of(rates, model, norm)
        margin = relu - COMPARABLE * smooth
        yield claim, margin.clip(upper=smooth - COMPARABLE * relu) if sign > 0 else -margin


def _deviations(replicates: pd.DataFrame, ours: Summary) -> Iterator[tuple[str, pd.Series]]:
    """Each margin's standard error. The models share their draws, so errors are paired."""
    setting = ["noise", "threshold", "n"]
    paired = replicates.pivot(index=[*setting, "replicate"], columns="model", values=list(NORMS))
    for claim, better, worse, norm in _ranking_claims():
        yield claim, (paired[norm, worse] - paired[norm, better]).groupby(setting).sem()
    for claim, model, norm, _ in _exponent_claims():
        relu, smooth = (_of(ours.exponents["sd"], name, norm) for name in ("relu-fnn", model))
        yield claim, (relu**2 + (COMPARABLE * smooth) ** 2) ** 0.5


def _of(values: pd.Series, model: str, norm: str) -> pd.Series:
    return values.xs((model, norm), level=("model", "norm"))
