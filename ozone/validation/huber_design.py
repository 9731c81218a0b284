"""The design of the paper's Huber study: which settings are run, and how the results are judged.

Results are judged twice. The paper's claims (its section 6.1) are counted over the settings, and
set no exit code. Our own tolerances do. Each is an upper limit, so a smaller error never fails.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from data_pipeline.errors import SettingsError

NOISES = ("t2", "t4")
SIZES = (512, 1024, 2048)
PAPER_MODELS = ("relu-fnn", "silu-fnn", "silu-resnet")
BEST_MODELS = ("relu-best", "silu-best")
WIDE_MODELS = ("relu-wide", "silu-wide")
MODELS = (*PAPER_MODELS, *BEST_MODELS, "constant", *WIDE_MODELS)
NORMS = {"l2": "L2", "linf": "L∞"}
PAPER_REPLICATES = 100
HEADLINE_NOISE = "t4"
HEADLINE_THRESHOLD = 1.0
HEADLINE_SIZE = 2048
CURVE = ("noise", "threshold", "model")
"""What names one curve of error against n in the paper's study."""
RESAMPLES = 1000

# The paper's claims
RANKINGS = (("silu-fnn", "relu-fnn"), ("silu-resnet", "relu-fnn"), ("silu-resnet", "silu-fnn"))
SMOOTH_MODELS = ("silu-fnn", "silu-resnet")
EXPONENT_CLAIMS = {"l2": "comparable to", "linf": "much smaller than"}
COMPARABLE = 2 / 3
"""Exponents are comparable down to this ratio, and below it one is much smaller."""
CLEAR_MARGIN = 2.0  # standard errors

# Our tolerances
WORST_RATIO = 1.30
MEDIAN_RATIO = 1.05
BEST_LIMITS = {"l2": 0.16, "linf": 0.75}
DIVERGED_SHARE = 0.01
SHORT_RUN_ALLOWANCE = 2.0  # standard errors


class Setting(NamedTuple):
    """One model on one problem. `target` is "paper", or "two-coordinate" where dimension varies."""

    target: str
    dimension: int
    noise: str
    threshold: float
    model: str
    n: int


@dataclass(frozen=True)
class SimulationDesign:
    """The full study by default. Models other than the paper's run at threshold 1 only."""

    seed: int = 0
    replicates: int = PAPER_REPLICATES
    thresholds: tuple[float, ...] = (0.25, 0.5, 1.0, 2.0, 4.0)
    best_noises: tuple[str, ...] = NOISES
    best_sizes: tuple[int, ...] = SIZES
    dimensions: tuple[int, ...] = (2, 4, 8, 16, 32)
    dimension_sizes: tuple[int, ...] = (512, 1024, 2048, 4096, 8192)
    dimension_replicates: int = 30

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise SettingsError(f"--seed must be 0 or more, not {self.seed}.")
        if self.replicates < 2:
            raise SettingsError(f"--replicates must be 2 or more, not {self.replicates}.")

    def settings(self) -> dict[Setting, int]:
        """Each setting with its number of replicates."""
        counts = {}
        for values in (
            *product(NOISES, self.thresholds, PAPER_MODELS, SIZES),
            *product(self.best_noises, [HEADLINE_THRESHOLD], BEST_MODELS, self.best_sizes),
            *product(NOISES, [HEADLINE_THRESHOLD], ["constant"], SIZES),
        ):
            counts[Setting("paper", 8, *values)] = self.replicates
        for dimension, model, n in product(self.dimensions, WIDE_MODELS, self.dimension_sizes):
            wide = Setting(
                "two-coordinate", dimension, HEADLINE_NOISE, HEADLINE_THRESHOLD, model, n
            )
            counts[wide] = min(self.replicates, self.dimension_replicates)
        return counts


QUICK = SimulationDesign(
    replicates=8,
    thresholds=(HEADLINE_THRESHOLD,),
    best_noises=(HEADLINE_NOISE,),
    best_sizes=(HEADLINE_SIZE,),
    dimensions=(2, 16),
    dimension_sizes=(512, 4096),
    dimension_replicates=4,
)


class Summary(NamedTuple):
    """`errors` has `mean` and `se` by curve, norm and n; `exponents` has `exponent` and `sd`."""

    errors: pd.DataFrame
    exponents: pd.DataFrame


class Findings:
    """All that follows from `replicates`, the rows of `replicates.csv`.

    `ours` summarises the paper's experiment, `paper` is its published counterpart, and
    `dimension` summarises the experiment in which the dimension varies.
    """

    def __init__(self, replicates: pd.DataFrame, seed: int = 0) -> None:
        is_paper = replicates["target"] == "paper"
        self.replicates = replicates
        self.ours = summarise(replicates[is_paper], CURVE, seed)
        self.dimension = summarise(replicates[~is_paper], ["dimension", "model"], seed)
        self.paper = published_summary()
        self.claims = judge_claims(replicates[is_paper], self.ours, self.paper)
        self.checks = check_tolerances(replicates, self.ours, self.paper)
        self.passed = bool(self.checks["passed"].all())


def summarise(replicates: pd.DataFrame, curve: Sequence[str], seed: int) -> Summary:
    """Summarise each curve. A diverged fit has NaN errors, and adds to `diverged` alone."""
    long = replicates.melt([*curve, "n"], list(NORMS), var_name="norm", value_name="error")
    levels = [*curve, "norm"]
    errors = long.groupby([*levels, "n"])["error"].agg(
        mean="mean", se="sem", diverged=lambda values: values.isna().sum()
    )
    rng = np.random.default_rng(seed)
    exponents = {}
    for key, rows in long.groupby(levels):
        by_size = {n: values.dropna().to_numpy() for n, values in rows.groupby("n")["error"]}
        exponents[key] = exponent(by_size, rng)
    index = pd.MultiIndex.from_tuples(exponents, names=levels)
    return Summary(errors, pd.DataFrame(exponents.values(), index, ["exponent", "sd"]))


def exponent(errors: dict[int, np.ndarray], rng: np.random.Generator) -> tuple[float, float]:
    """The b of mean error ∝ n^-b, and its deviation when replicates are resampled within each n.

    b is minus the least-squares slope of log(mean error) on log n.

    >>> halving = {100: np.array([0.4, 0.4]), 400: np.array([0.2, 0.2])}
    >>> np.round(exponent(halving, np.random.default_rng(0)), 6).tolist()
    [0.5, 0.0]
    """
    if len(errors) < 2 or min(map(len, errors.values())) == 0:
        return np.nan, np.nan
    means = []
    for values in errors.values():
        resampled = rng.choice(values, (RESAMPLES, len(values)))
        means.append(np.append(values.mean(), resampled.mean(axis=1)))
    exponents = -np.polyfit(np.log(list(errors)), np.log(means), 1)[0]
    return exponents[0], exponents[1:].std(ddof=1)


def published_summary() -> Summary:
    """The paper's Tables 1 and 2. They give no standard errors for the means."""
    table = pd.read_csv(Path(__file__).parent / "data" / "paper.csv", comment="#")
    table = table.set_index([*CURVE, "norm"]).sort_index()
    means = table[list(map(str, SIZES))].rename(columns=int).rename_axis(columns="n")
    return Summary(means.stack().to_frame("mean"), table[["exponent", "sd"]])


def judge_claims(replicates: pd.DataFrame, ours: Summary, paper: Summary) -> pd.DataFrame:
    """One row a claim, with the number of settings in which it holds.

    In each setting a claim has a margin, which is positive where it holds. That of a ranking is
    the worse model's mean error minus the better one's. The models share their draws, so its
    standard error is that of the paired differences.
    """
    setting = ["noise", "threshold", "n"]
    paired = replicates.pivot(index=[*setting, "replicate"], columns="model", values=list(NORMS))
    rows = []
    for (better, worse), norm in product(RANKINGS, NORMS):
        claim = f"{better} beats {worse} in {NORMS[norm]}"
        our_margins, paper_margins = (
            _select(means, worse, norm) - _select(means, better, norm)
            for means in (ours.errors["mean"], paper.errors["mean"])
        )
        standard_errors = (paired[norm, worse] - paired[norm, better]).groupby(setting).sem()
        rows.append(_count_settings(claim, our_margins, standard_errors, paper_margins))
    for norm, model in product(EXPONENT_CLAIMS, SMOOTH_MODELS):
        claim = f"relu-fnn's {NORMS[norm]} exponent is {EXPONENT_CLAIMS[norm]} {model}'s"
        our_margins, paper_margins = (
            _exponent_margins(summary, model, norm) for summary in (ours, paper)
        )
        relu_sd, smooth_sd = (
            _select(ours.exponents["sd"], name, norm) for name in ("relu-fnn", model)
        )
        standard_errors = np.hypot(relu_sd, COMPARABLE * smooth_sd)
        rows.append(_count_settings(claim, our_margins, standard_errors, paper_margins))
    return pd.DataFrame(rows)


def verdict(holds: int, settings: int) -> str:
    """A word for the share of settings in which a claim holds.

    >>> [verdict(holds, 30) for holds in (30, 20, 15, 10, 0)]
    ['holds', 'mostly holds', 'mixed', 'mostly fails', 'fails']
    """
    if holds in (0, settings):
        return "holds" if holds else "fails"
    if 3 * holds >= 2 * settings:
        return "mostly holds"
    return "mostly fails" if 3 * holds <= settings else "mixed"


def check_tolerances(replicates: pd.DataFrame, ours: Summary, paper: Summary) -> pd.DataFrame:
    """One row a check, which has `passed` if its `value` is at most `limit` + `allowance`.

    A run with fewer replicates than the paper's has an allowance for sampling: how far the value
    falls when two standard errors are taken off each mean. A setting with no mean fails.
    """
    means = ours.errors["mean"]
    checks = _error_checks(means, paper)
    checks["allowance"] = 0.0
    if replicates["replicate"].nunique() < PAPER_REPLICATES:
        lowered = _error_checks(means - SHORT_RUN_ALLOWANCE * ours.errors["se"], paper)
        checks["allowance"] = checks["value"] - lowered["value"]
    diverged = replicates["diverged"].mean()
    checks.loc[len(checks)] = ["share of fits that diverged", diverged, DIVERGED_SHARE, 0.0]
    return checks.assign(passed=checks["value"] <= checks["limit"] + checks["allowance"])


def _error_checks(means: pd.Series, paper: Summary) -> pd.DataFrame:
    """The value and the limit of each check on the mean errors."""
    shared = means[means.index.isin(PAPER_MODELS, level="model")]
    ratios = shared / paper.errors["mean"][shared.index]
    median = ratios.xs(HEADLINE_SIZE, level="n").median(skipna=False)
    rows = [
        ("largest ratio of our error to the paper's", ratios.max(skipna=False), WORST_RATIO),
        (f"median ratio at n = {HEADLINE_SIZE}", median, MEDIAN_RATIO),
    ]
    where = f"{HEADLINE_NOISE}, threshold {HEADLINE_THRESHOLD:g}, n = {HEADLINE_SIZE}"
    for norm, limit in BEST_LIMITS.items():
        error = means[HEADLINE_NOISE, HEADLINE_THRESHOLD, "silu-best", norm, HEADLINE_SIZE]
        rows.append((f"silu-best {NORMS[norm]} at {where}", error, limit))
    return pd.DataFrame(rows, columns=["check", "value", "limit"])


def _exponent_margins(summary: Summary, smooth_model: str, norm: str) -> pd.Series:
    """How far ReLU's exponent is from breaking the claim of `EXPONENT_CLAIMS` for that norm."""
    relu = _select(summary.exponents["exponent"], "relu-fnn", norm)
    smooth = _select(summary.exponents["exponent"], smooth_model, norm)
    shortfall = COMPARABLE * smooth - relu  # positive where ReLU's is much smaller
    if norm == "linf":
        return shortfall
    return (-shortfall).clip(upper=smooth - COMPARABLE * relu)


def _count_settings(
    claim: str, margins: pd.Series, standard_errors: pd.Series, paper_margins: pd.Series
) -> dict[str, Any]:
    """A claim's row. Only the settings of this run count, which in a quick run is not all."""
    clear_margins = CLEAR_MARGIN * standard_errors[margins.index]
    holds = (margins > 0).sum()
    return {
        "claim": claim,
        "verdict": verdict(holds, len(margins)),
        "settings": len(margins),
        "holds": holds,
        "clearly": (margins > clear_margins).sum(),
        "clearly_not": (margins < -clear_margins).sum(),
        "holds_in_paper": (paper_margins[margins.index] > 0).sum(),
    }


def _select(values: pd.Series, model: str, norm: str) -> pd.Series:
    return values.xs((model, norm), level=("model", "norm"))
