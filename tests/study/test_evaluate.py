"""`ozone evaluate`: what each fold holds out, and the files that it writes."""

import numpy as np
import pandas as pd
import pytest

from ozone import Settings
from ozone.cli.main import main
from ozone.prepare.demo import true_response
from ozone.validation.evaluation import evaluate
from ozone.validation.scoring import BLOCK_KM, SPLITS, plan_folds
from tests.study import planted_rows


def test_no_fold_sees_its_test_year_or_its_held_out_sites():
    rows = planted_rows.rows(range(2001, 2007))
    folds = plan_folds(rows, SPLITS, None, seed=0)
    assert [str(fold.dates) for fold in folds] == ["2004", "2005", "2006", "2006", "2006"]
    for fold in folds:
        train, test = fold.training(rows), fold.test(rows, rows.places[:0])
        assert train.year.max() == test.year.min() - 1
        assert bool(set(train.place) & set(test.place)) == (fold.split == "years")
    blocks = [set(map(tuple, r.places.km[r.place] // BLOCK_KM)) for r in (train, test)]
    assert not blocks[0] & blocks[1]


def test_a_test_year_needs_a_past():
    with pytest.raises(ValueError, match="at least one before"):
        plan_folds(planted_rows.rows(), SPLITS, (2001,), seed=0)


def test_held_out_monitors_bear_out_the_map(cluster, small, tmp_path):
    options = {"train_years": "2021-2024", "epochs": 25, "refits": None, "region": None}
    settings = Settings(**small | options, cache=tmp_path / "cache")
    out = tmp_path / "splits"
    evaluate(settings, out, ["silu-resnet", "climatology"], SPLITS, None, client=cluster)
    assert cluster.status == "running"
    skill = pd.read_csv(out / "evaluation.csv")
    assert set(skill["split"]) == set(SPLITS) and "Ohio Valley" in set(skill["region"])
    monitors = pd.read_csv(out / "evaluation-monitors.csv")
    assert set(monitors["split"]) == {"random-sites", "site-blocks"}
    assert (abs(monitors["own"] - monitors["map"]) < 4 * monitors["allowed_gap"]).all()
    assert monitors["own"].mean() == pytest.approx(true_response(40, -83), abs=0.3)
    summary = pd.read_csv(out / "evaluation-response.csv")
    assert len(summary) == 2 and (summary["inside"] > 0.6).all()


def test_the_command_scores_every_method(python, cluster, inputs, tmp_path):
    sources = ["--aqs", inputs / "aqs", "--gridmet", inputs / "gridmet"]
    study = ["--season", "6-7", "--train-years", "2021-2024", "--standard", 58, "--epochs", 25]
    scoring = ["--splits", "years", "--test-years", 2024, "--scheduler", cluster.scheduler.address]
    assert main(["evaluate", *map(str, sources + study + scoring)]) == 0
    out = tmp_path / "ozone-2025-evaluation"
    skill = pd.read_csv(out / "evaluation.csv")
    chosen = "split == 'years' and test == 'all' and region == 'all' and metric == 'check_loss'"
    loss = skill.query(f"{chosen} and quantile == 'all'").set_index("model")["value"]
    blind = ["climatology", "no-temperature"]
    assert loss["silu-resnet-humidity"] < min(loss["lightgbm-humidity"], loss["silu-resnet"])
    assert len(loss) == 8 and loss.drop(blind).max() < loss[blind].min()
    days = pd.read_csv(out / "evaluation-exceedances.csv").query(
        "split == 'years' and test == 'all'"
    )
    days = days[days["anomaly"] == "all"].set_index("model")
    assert days.loc["silu-resnet", "brier"] < days.loc["no-temperature", "brier"]
    assert np.allclose(days["predicted"], days["observed"], rtol=0.35)
    assert len(list(out.glob("figures/*"))) == 6
