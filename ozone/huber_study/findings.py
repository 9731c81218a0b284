"""Everything that follows from the replicates."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from ozone.huber_study import claims, tolerances
from ozone.huber_study.summary import Summary, paper, summarise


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
        claims.judge(replicates[is_paper], ours, published),
        tolerances.check(replicates, ours, published),
    )
