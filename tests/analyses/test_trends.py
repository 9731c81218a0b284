"""Weather-adjusted trends, and fits to long records."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load
from scipy import stats

import ozone
from benchmarks import trends as benchmark
from ozone.analyses.trends import find_trends, site_years, yearly_rate
from ozone.cli.main import main
from ozone.fit import fitted as storage
from ozone.fit.designs import LocalDesign
from ozone.fit.jobs import METHOD_VERSION, FitCache
from ozone.fit.long_records import LongDesign
from ozone.fit.networks import NetworkMethod
from ozone.fit.plan import Fit
from ozone.recipes import MAIN_MODEL, RECIPES
from tests.study import planted_rows
from tests.study.planted_rows import Law

ROOT = Path(__file__).parents[2]
HEAT = np.array([0, 2, -1, -2, 1, 0], "f4")  # of each summer, in °C
METHOD = NetworkMethod(MAIN_MODEL, replace(RECIPES["default"], epochs=1), (0.1, 0.5, 0.87))


def drawn(rows):
    values = np.random.default_rng(5).normal(*Law().parts(rows))
    return replace(rows, value=values.astype("f4"))


def adjustments(rows, statistic):
    table = site_years(Law(), rows).query("statistic == @statistic")
    return (table["observed"] - table["adjusted"]).groupby(table["year"]).mean().to_numpy()


@pytest.fixture(scope="module")
def summers():
    rows = planted_rows.rows(range(2001, 2007))
    return drawn(planted_rows.shifted(rows, HEAT[rows.year - 2001, None] * [1, 0]))


def test_hot_summers_are_taken_out_and_a_step_stays(summers):
    stepped = replace(summers, value=summers.value - 8 * (summers.year > 2003))
    truth = pd.Series(Law().parts(summers)[0]).groupby(summers.year).mean()
    assert adjustments(stepped, "mean") == pytest.approx(truth - truth.mean(), abs=0.2)
    adjusted = site_years(Law(), stepped).query("statistic == 'mean'").groupby("year")["adjusted"]
    assert adjusted.mean().tolist() == pytest.approx([55, 55, 55, 47, 47, 47], abs=0.6)


def test_the_98th_percentile_follows_the_spread_as_well_as_the_mean(summers):
    draws = np.random.default_rng(0).normal(*Law().parts(summers), (300, len(summers)))
    seasons = draws.reshape(300, 6, 16, 61).transpose(1, 2, 0, 3).reshape(6, 16, -1)
    truth = np.quantile(seasons, 0.98, axis=2).mean(axis=1)
    assert adjustments(summers, "p98") == pytest.approx(truth - truth.mean(), abs=0.35)
    assert np.ptp(truth) > np.ptp(adjustments(summers, "mean")) + 0.8


def test_a_missing_month_is_compared_with_the_same_dates(summers):
    """June is cool in every year, so a year without it was not hot."""
    rows = drawn(planted_rows.shifted(summers, -6.0 * (summers.day[:, None] < 30) * [1, 0]))
    gappy = rows[(rows.year != 2001) | (rows.day >= 30)]
    for statistic in ("mean", "p98"):
        assert abs(adjustments(gappy, statistic)[0]) < 0.6


def test_a_rate_is_least_squares_and_a_step_widens_its_interval():
    year = np.arange(2000.0, 2020)
    for values, wider in [(year + (-1) ** year, False), (8.0 * (year > 2009), True)]:
        line, (rate, lower, upper) = (stats.linregress(year, values), yearly_rate(year, values))
        plain = stats.t.ppf(0.95, 18) * line.stderr
        assert rate == pytest.approx(line.slope) == (lower + upper) / 2
        assert upper - rate > 1.5 * plain if wider else upper - rate == pytest.approx(plain)


def test_the_command_writes_tables_figures_and_a_section(study, tmp_path, capsys):
    folder = shutil.copytree(study.path, tmp_path / "run")
    assert main(["trends", str(folder)]) == 0
    assert "humidity, wind" in capsys.readouterr().out
    copy = ozone.load(folder)
    own = copy.rows.merge(copy.monitors.query("inside")["site"])
    by_site = own.groupby(["site", own["date"].dt.year])["value"]
    for statistic, expected in {"mean": by_site.mean(), "p98": by_site.quantile(0.98)}.items():
        sites, states, overall = (
            copy.table(f"trends/{name}").groupby("statistic").get_group(statistic)
            for name in ("sites", "states", "overall")
        )
        assert sites["observed"].tolist() == pytest.approx(expected.tolist(), abs=1e-3)
        assert set(zip(states["region"], states["name"], strict=True)) == {("39", "Ohio")}
        means = sites.groupby("year")["adjusted"].mean()
        assert overall["adjusted"].tolist() == pytest.approx(means.tolist(), abs=1e-3)
    sensitivity = copy.table("trends/sensitivity")
    assert sensitivity.columns.tolist() == ["region", "name", "year", "slope", "lower", "upper"]
    assert sensitivity["slope"].mean() == pytest.approx(1.4, abs=0.5)
    assert {path.stem for path in folder.glob("trends/*.png")} == {
        "overall",
        "sensitivity",
        "sites",
    }
    assert "With the weather taken out" in (folder / "report.html").read_text(encoding="utf-8")


def keeping(study, chosen):
    copy = ozone.load(study.path)
    copy.training_rows = study.training_rows[chosen(study.training_rows)]
    return copy


def test_monitors_need_most_of_their_sampling_days_in_most_years(study):
    first, second, *_ = inside = np.flatnonzero(study.monitors["inside"])

    def chosen(rows):
        short = (rows.place == first) & (rows.year == 2023) & (rows.day < 20)
        return ~short & ((rows.place != second) | (rows.day % 3 == 0))

    used = set(find_trends(keeping(study, chosen)).tables["sites"]["region"])
    assert used == set(study.monitors["site"][inside[1:]])


def test_a_run_that_cannot_support_a_trend_says_why(study, tmp_path):
    with pytest.raises(ozone.OzoneError, match=r"needs 3 years.*have 1\b.*--train-years"):
        find_trends(keeping(study, lambda rows: rows.year == 2024))
    with pytest.raises(ozone.OzoneError, match=r"75% of its sampling days.*--season"):
        find_trends(keeping(study, lambda rows: rows.day < 30))
    released = shutil.copytree(ROOT / "tests/study/released/v1", tmp_path / "v1")
    with pytest.raises(ozone.OzoneError, match="ozone rerun"):
        ozone.load(released).trends()
    assert not (released / "trends").exists()


@pytest.fixture(scope="module")
def decades():
    """From 2013 ozone is 12 ppb lower, and its slope on the daily high is 1 less steep."""
    rows = planted_rows.rows(range(2000, 2025), sites=4)
    return replace(rows, value=rows.value + (rows.year < 2013) * (12 + rows.anomaly()[:, 0]))


def test_a_long_record_follows_steps_in_level_and_slope(decades):
    model = replace(METHOD, recipe=RECIPES["default"]).fit_kept(decades, decades.year != 2005)
    restored = storage.loads(storage.dumps(model))
    error = pd.Series(restored.predict(decades)[:, 1] - decades.value).groupby(decades.year).mean()
    assert error.abs().max() < 2  # 2005 too, which the fit never saw
    later = decades[decades.year == 2024]
    later = replace(later, year=later.year + 3)
    warmed = planted_rows.shifted(later, np.array([1, 0]))
    assert np.array_equal(restored.predict(later), model.predict(later))
    assert model.predict(later)[:, 1].mean() == pytest.approx(55, abs=1.5)
    assert (model.predict(warmed) - model.predict(later))[:, 1].mean() == pytest.approx(
        1.375, abs=0.25
    )


def test_a_long_record_reads_no_value_that_is_left_out(decades):
    keep = decades.year != 2024
    spoiled = replace(decades, value=np.where(keep, decades.value, 500))
    offsets = [
        LongDesign.fit(rows, keep).encoder(rows)(rows.weather)[1] for rows in (decades, spoiled)
    ]
    assert np.array_equal(*offsets)


@pytest.mark.parametrize(("years", "kind"), [(11, LocalDesign), (12, LongDesign)])
def test_only_long_records_have_the_long_design_and_all_have_one_version(
    decades, tmp_path, years, kind
):
    rows = decades[decades.year < 2000 + years]
    model = METHOD.fit_kept(rows, rows.year != 2000)
    assert type(model.design) is kind
    tree = json.loads(load(storage.dumps(model))["tree"].tobytes())
    assert tree["format_version"] == 3
    cache = FitCache.of({MAIN_MODEL: rows}, tmp_path)
    for recipe in RECIPES.values():
        key = cache.key(Fit(MAIN_MODEL, recipe, (0.5,), 0))
        assert key.startswith(f"v{METHOD_VERSION}-")


def test_the_benchmark_recovers_its_planted_truths_at_a_tiny_size():
    tables = benchmark.main(["--worlds", "0", "--sites", "6", "--epochs", "1"])
    assert all(table.notna().all(axis=None) for table in tables.values())
    adjustments, sensitivity, long = (table.iloc[0] for table in tables.values())
    assert adjustments["ours"] < adjustments["none"] / 2
    assert sensitivity["yearly"] < benchmark.SLOPE_STEP / 2
    assert sensitivity["coverage"] > 0.75
    assert (long < 1).all()
