"""Everything that follows from the replicates.

The checks that set the exit code. Each is an upper limit, so a smaller error never fails.

In how many settings each claim of the paper's section 6.1 holds. None sets the exit code.

Means and convergence exponents from the replicates, and the paper's in the same layout.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import pandas as pd

from ozone.validation.huber_design import (
    HEADLINE_NOISE,
    HEADLINE_SIZE,
    HEADLINE_THRESHOLD,
    NORMS,
    PAPER_MODELS,
    PAPER_REPLICATES,
    SIZES,
)

RESAMPLES = 1000
CURVE = ["noise", "threshold", "model"]
"""What names one curve of error against n in the paper's study."""


@dataclass(frozen=True)
class Summary:
    """`errors` has `mean` and `se` by curve, norm and n; `exponents` has `exponent` and `sd`."""

    errors: pd.DataFrame
    exponents: pd.DataFrame


def summarise(replicates: pd.DataFrame, curve: Sequence[str] = CURVE, seed: int = 0) -> Summary:
    """Summarise each curve. A diverged fit has NaN errors, and adds to `diverged` alone."""
    long = replicates.melt([*curve, "n"], list(NORMS), var_name="norm", value_name="error")
    errors = long.groupby([*curve, "norm", "n"])["error"].agg(
        mean="mean", se="sem", diverged=lambda values: values.isna().sum()
    )
    rng = np.random.default_rng(seed)
    exponents = {
        key: exponent({n: at_n.dropna().to_numpy() for n, at_n in rows.groupby("n")["error"]}, rng)
        for key, rows in long.groupby([*curve, "norm"])
    }
    index = pd.MultiIndex.from_tuples(exponents, names=[*curve, "norm"])
    return Summary(errors, pd.DataFrame(exponents.values(), index, ["exponent", "sd"]))


def exponent(errors: dict[int, np.ndarray], rng: np.random.Generator) -> tuple[float, float]:
    """The b of mean error ∝ n^-b, and its deviation when replicates are resampled within each n.

    >>> halving = {100: np.array([0.4, 0.4]), 400: np.array([0.2, 0.2])}
    >>> np.round(exponent(halving, np.random.default_rng(0)), 6).tolist()
    [0.5, 0.0]
    """
    if len(errors) < 2 or min(map(len, errors.values())) == 0:
        return np.nan, np.nan
    means = [
        [values.mean(), *rng.choice(values, (RESAMPLES, len(values))).mean(axis=1)]
        for values in errors.values()
    ]
    slopes = -np.polyfit(np.log(list(errors)), np.log(means), 1)[0]
    return float(slopes[0]), float(slopes[1:].std(ddof=1))


def paper() -> Summary:
    """Tables 1 and 2 as published. They give no standard errors for the means."""
    with (files("ozone.validation") / "data" / "paper.csv").open("rb") as stream:
        table = pd.read_csv(stream, comment="#").set_index([*CURVE, "norm"]).sort_index()
    errors = table[[str(n) for n in SIZES]].rename(columns=int).rename_axis(columns="n").stack()
    return Summary(errors.to_frame("mean"), table[["exponent", "sd"]])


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


@dataclass(frozen=True)
class Findings:
    """`replicates` has every fit; `ours` and `dimension` summarise the two experiments."""

    replicates: pd.DataFrame
    ours: Summary
    paper: Summary
    dimension: Summary
    claims: pd.DataFrame
    checks: pd.DataFrame

    @property
    def passed(self) -> bool:
        return bool(self.checks["passed"].all())


def analyse(replicates: pd.DataFrame, seed: int = 0) -> Findings:
    """Summarise the rows of `replicates.csv`, and set them against the paper."""
    is_paper = replicates["target"] == "paper"
    ours, published = summarise(replicates[is_paper], seed=seed), paper()
    return Findings(
        replicates,
        ours,
        published,
        summarise(replicates[~is_paper], ["dimension", "model"], seed),
        judge(replicates[is_paper], ours, published),
        check(replicates, ours, published),
    )
