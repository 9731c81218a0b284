"""The checks that set the exit code. Each is an upper limit, so a smaller error never fails."""

from __future__ import annotations

import pandas as pd

from ozone.huber_study.design import (
    HEADLINE_NOISE,
    HEADLINE_SIZE,
    HEADLINE_THRESHOLD,
    NORMS,
    PAPER_MODELS,
    PAPER_REPLICATES,
)
from ozone.huber_study.summary import Summary

WORST_RATIO, MEDIAN_RATIO = 1.30, 1.05
BEST_LIMITS = {"l2": 0.16, "linf": 0.75}
DIVERGED_SHARE = 0.01
SHORT_RUN_ALLOWANCE = 2.0  # standard errors


def check(replicates: pd.DataFrame, ours: Summary, paper: Summary) -> pd.DataFrame:
    """One row a check. A run with fewer replicates than the paper's gets a sampling `allowance`."""
    short = replicates["replicate"].nunique() < PAPER_REPLICATES
    means = ours.errors["mean"]
    plain = _values(means, paper)
    lenient = _values(means - SHORT_RUN_ALLOWANCE * ours.errors["se"], paper) if short else plain
    table = pd.DataFrame(
        [(name, value, limit, value - lenient[name][0]) for name, (value, limit) in plain.items()]
        + [("share of fits that diverged", replicates["diverged"].mean(), DIVERGED_SHARE, 0.0)],
        columns=["check", "value", "limit", "allowance"],
    )
    return table.assign(passed=table["value"] <= table["limit"] + table["allowance"])


def _values(means: pd.Series, paper: Summary) -> dict[str, tuple[float, float]]:
    """Each check's value and limit. A setting with no mean gives NaN, which fails."""
    shared = means[means.index.isin(PAPER_MODELS, level="model")]
    ratios = shared / paper.errors["mean"][shared.index]
    median = ratios.xs(HEADLINE_SIZE, level="n").median(skipna=False)
    values = {
        "largest ratio of our error to the paper's": (ratios.max(skipna=False), WORST_RATIO),
        f"median ratio at n = {HEADLINE_SIZE}": (median, MEDIAN_RATIO),
    }
    where = f"{HEADLINE_NOISE}, threshold {HEADLINE_THRESHOLD:g}, n = {HEADLINE_SIZE}"
    for norm, limit in BEST_LIMITS.items():
        value = means[HEADLINE_NOISE, HEADLINE_THRESHOLD, "silu-best", norm, HEADLINE_SIZE]
        values[f"silu-best {NORMS[norm]} at {where}"] = (value, limit)
    return values
