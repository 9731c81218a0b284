"""The analysis, on made-up replicates whose right answers are known."""

import numpy as np
import pandas as pd
import pytest

from ozone.validation.huber_design import (
    CURVE,
    Findings,
    SimulationDesign,
    check_tolerances,
    exponent,
    published_summary,
    summarise,
)
from ozone.validation.huber_report import boxplots, comparison_table, document

PAPER = published_summary()


def like_the_paper(count=100):
    """Replicates whose means are the paper's, and 0.1 for the models that it lacks."""
    means, wobble, frames = (PAPER.errors["mean"].to_dict(), np.linspace(0.8, 1.2, count), [])
    for setting in SimulationDesign(dimensions=(2,), dimension_sizes=(512, 1024)).settings():
        errors = {
            norm: wobble * means.get((*setting[2:5], norm, setting.n), 0.1)
            for norm in ("l2", "linf")
        }
        frames.append(pd.DataFrame({**setting._asdict(), "replicate": range(count), **errors}))
    return pd.concat(frames, ignore_index=True).assign(diverged=False)


@pytest.fixture(scope="module")
def fits():
    return like_the_paper()


@pytest.fixture(scope="module")
def findings(fits):
    return Findings(fits)


def changed(fits, query, factor):
    fits = fits.copy()
    fits.loc[fits.eval(query), ["l2", "linf"]] *= factor
    return fits.assign(diverged=fits["l2"].isna())


def failures(fits):
    papers_problem = fits.query("target == 'paper'")
    checks = check_tolerances(fits, summarise(papers_problem, CURVE, seed=0), PAPER)
    return [name.split()[0] for name in checks.loc[~checks["passed"], "check"]]


def test_the_papers_errors_give_the_papers_exponents(findings):
    assert len(PAPER.errors) == 180
    ours = findings.ours.exponents["exponent"][PAPER.exponents.index]
    np.testing.assert_allclose(ours, PAPER.exponents["exponent"], atol=5e-4)


def test_the_bootstrap_deviation_matches_the_delta_method():
    rng = np.random.default_rng(0)
    errors = {n: n**-0.5 * rng.normal(1, 0.2, 400) for n in (512, 1024, 2048)}
    rate, deviation = exponent(errors, rng)
    assert deviation == pytest.approx(0.2 / 20 * np.sqrt(2) / np.log(4), rel=0.1)
    assert rate == pytest.approx(0.5, abs=3 * deviation)


def test_the_claims_on_the_papers_own_figures(findings):
    claims = findings.claims.set_index("claim")
    assert (claims["holds"] == claims["holds_in_paper"]).all()
    columns = ["verdict", "settings", "holds", "clearly", "clearly_not"]
    row = claims.loc["silu-fnn beats relu-fnn in L2", columns]
    assert row.tolist() == ["mostly fails", 30, 10, 10, 20]  # it loses at n = 512 and 1024
    assert claims.loc["relu-fnn's L∞ exponent is much smaller than silu-resnet's", "holds"] == 10
    assert claims.loc["relu-fnn's L2 exponent is comparable to silu-resnet's", "holds"] == 10


def test_a_failed_claim_or_a_smaller_error_fails_no_check(fits):
    findings = Findings(changed(fits, "model == 'relu-fnn'", 0.01))
    assert findings.claims["verdict"][:4].tolist() == ["fails"] * 4
    assert findings.passed


ONE = "model == 'silu-fnn' and noise == 't2' and threshold == 4 and n == 512"


@pytest.mark.parametrize(
    ("query", "factor", "expected"),
    [
        (ONE, 1.29, []),
        (ONE, 1.31, ["largest"]),
        ("n == 2048", 1.06, ["median"]),
        ("model == 'silu-best'", 1.7, ["silu-best"]),
        ("model == 'silu-best'", 7.6, ["silu-best", "silu-best"]),
        (ONE, np.nan, ["largest"]),
        ("replicate < 2", np.nan, ["share"]),
    ],
)
def test_each_tolerance_can_fail(fits, query, factor, expected):
    assert failures(changed(fits, query, factor)) == expected


def test_a_short_run_is_allowed_its_sampling_error():
    few = like_the_paper(5)
    assert failures(changed(few, ONE, 1.4)) == []
    assert failures(changed(few, ONE, 1.6)) == ["largest"]


def test_diverged_fits_are_counted_and_left_out_of_the_mean(fits):
    findings = Findings(changed(fits, f"{ONE} and replicate in [0, 99]", np.nan))
    row = findings.ours.errors.loc["t2", 4.0, "silu-fnn", "l2", 512]
    assert (row["mean"], row["diverged"]) == (pytest.approx(0.7489), 2)
    text = document(findings)
    assert f"2 of {len(fits):,} fits diverged" in text
    assert "2 left out of the mean of silu-fnn at t2, threshold 4, n = 512" in text


def test_a_setting_that_diverged_wholly_is_still_shown(fits):
    findings = Findings(changed(fits, ONE, np.nan))
    assert "diverged / **0.749**" in comparison_table(findings, "t2")
    assert len(boxplots(findings, "l2").axes) == 10


def test_the_tables_set_our_figure_before_the_papers(fits):
    lines = comparison_table(Findings(changed(fits, "n == 512", 0.5)), "t4").splitlines()
    rows = {
        tuple(row[:2]): row[2:] for row in ([c.strip() for c in s.split("|")[1:-1]] for s in lines)
    }
    assert rows["1", "relu-fnn"][:3] == [
        "0.346 / **0.692**",
        "1.047 / **2.094**",
        "0.473 / **0.473**",
    ]
    assert rows["1", "relu-fnn"][6].endswith("/ **0.63 (0.05)**")
    assert rows["1", "constant"][0] == "0.050"
