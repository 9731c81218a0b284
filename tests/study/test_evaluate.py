import numpy as np
import pandas as pd
import pytest

from ozone.cli.main import main
from ozone.prepare.demo import true_response
from ozone.validation.scoring import BLOCK_KM, SPLITS, plan_trials
from tests.study import planted_rows


def test_no_trial_sees_its_test_year_or_its_held_out_sites():
    rows = planted_rows.rows(range(2001, 2007))
    trials = plan_trials(rows, SPLITS, None, seed=0)
    assert [str(trial.dates) for trial in trials] == ["2004", "2005", "2006", "2006", "2006"]
    for trial in trials:
        train, test = trial.training(rows), trial.test(rows, rows.places[:0])
        assert train.year.max() == test.year.min() - 1
        assert bool(set(train.place) & set(test.place)) == (trial.split == "years")
    blocks = [set(map(tuple, r.places.km[r.place] // BLOCK_KM)) for r in (train, test)]
    assert not blocks[0] & blocks[1]


def test_a_test_year_needs_a_past():
    with pytest.raises(ValueError, match="at least one before"):
        plan_trials(planted_rows.rows(), SPLITS, (2001,), seed=0)


def test_the_command_scores_every_method(python, quick, inputs, tmp_path):
    sources = ["--aqs", inputs / "aqs", "--gridmet", inputs / "gridmet"]
    options = ["--train-years", "2021-2024", "--standard", 58, "--epochs", 25]
    command = ["evaluate", "--season", "6-7", *map(str, [*sources, *options])]
    assert main([*command, "--models", "silu-resnet", "climatology", "--out", "splits"]) == 0
    skill = pd.read_csv("splits/evaluation.csv")
    assert set(skill["split"]) == set(SPLITS) and "Ohio Valley" in set(skill["region"])
    monitors = pd.read_csv("splits/evaluation-monitors.csv")
    assert set(monitors["split"]) == {"random-sites", "site-blocks"}
    assert (abs(monitors["own"] - monitors["map"]) < 4 * monitors["allowed_gap"]).all()
    assert monitors["own"].mean() == pytest.approx(true_response(40, -83), abs=0.3)
    summary = pd.read_csv("splits/evaluation-response.csv")
    assert len(summary) == 2 and (summary["inside"] > 0.6).all()
    assert main([*command, "--splits", "years", "--test-years", "2024"]) == 0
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
