"""Means and convergence exponents from the replicates, and the paper's in the same layout."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import pandas as pd

from ozone.huber_study.design import NORMS, SIZES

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
    with (files("ozone.huber_study") / "data" / "paper.csv").open("rb") as stream:
        table = pd.read_csv(stream, comment="#").set_index([*CURVE, "norm"]).sort_index()
    errors = table[[str(n) for n in SIZES]].rename(columns=int).rename_axis(columns="n").stack()
    return Summary(errors.to_frame("mean"), table[["exponent", "sd"]])
