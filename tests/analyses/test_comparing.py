"""Comparing runs, and repeating one from its record."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import ozone
from ozone.analyses.comparison import Basis, RunPair
from ozone.cli.main import main
from ozone.repetition import settings_again
from ozone.report.comparison import ComparisonReport
from ozone.report.publishing import redraw
from ozone.study import compared

RELEASED = Path(__file__).parents[1] / "study/released/v1"
HEADLINE = (
    "scenario == 'temperature-only' and quantile == 0.5 and delta == 0.7 and period == 'Overall'"
)


def edited(study, folder, record=None, **settings):
    """A copy of the run whose record says something else."""
    shutil.copytree(study.path, folder)
    content = study.record | {"settings": study.record["settings"] | settings} | (record or {})
    (folder / "run.json").write_text(json.dumps(content), encoding="utf-8")
    return ozone.load(folder)


def raised(run, by, refits_by):
    """The run, with its change by temperatures alone raised."""
    paper = {"scenario": "temperature-only"}
    run.fields["change"].loc[paper] += by
    by_refit = xr.DataArray(np.array(refits_by, "f4"), dims="refit")
    run.refit_fields["change"].loc[paper] += by + by_refit
    return run


def test_paired_refits_cancel_the_error_that_runs_share(study, tmp_path):
    other = raised(edited(study, tmp_path / "other", year=2024), 0.5, [-0.1, 0, 0.1])
    tables = ozone.compare(study, other)
    half = stats.t.ppf(0.95, 2) * np.sqrt(2 / 3 * 0.02)
    for name, count in {"overall": 1, "states": 1, "counties": 88}.items():
        rows = tables[name].query(HEADLINE)
        assert len(rows) == count
        assert np.allclose(
            rows[["difference", "lower", "upper"]], [0.5, 0.5 - half, 0.5 + half], atol=1e-4
        )
    own = (
        study.table("regions/states")
        .query("model == 'silu-resnet'")
        .assign(scenario="temperature-only")
    )
    assert tables["states"].query(HEADLINE)["baseline_change"].item() == pytest.approx(
        own.query(HEADLINE)["change"].item(), abs=1e-4
    )
    assert (tables["states"].query("scenario == 'fixed-vapour'")["difference"] == 0).all()
    assert tables["settings"].to_numpy().tolist() == [["year", "2025", "2024"]]


def test_separate_periods_join_their_errors(study, tmp_path):
    other = edited(study, tmp_path / "other", train_years=[2015, 2016, 2017])
    raised(other, 0.5, [-0.1, 0, 0.1])
    paper = {"scenario": "temperature-only"}
    estimates = RunPair(study, other).estimates().sel(paper)
    # Welch's interval, from the jackknife variances of three refits each
    first, second = (
        2 * run.refit_fields["change"].sel(paper).var("refit") for run in (study, other)
    )
    freedom = 2 * (first + second) ** 2 / (first**2 + second**2)
    half = stats.t.ppf(0.95, freedom) * np.sqrt(first + second)
    np.testing.assert_allclose(estimates["upper"], 0.5 + half, rtol=1e-3)
    np.testing.assert_allclose(estimates["lower"], 0.5 - half, atol=2e-3)


@pytest.mark.parametrize(
    ("settings", "basis"),
    [({"seed": 1}, Basis.OTHER_SEED), ({"refits": 0}, Basis.NO_REFITS), ({}, Basis.UNMATCHED)],
)
def test_an_interval_that_would_not_be_valid_is_not_given(study, tmp_path, settings, basis):
    other = edited(study, tmp_path / "other", **settings)
    if basis is Basis.UNMATCHED:
        other.refit_fields["refit"] = [f"without {year}" for year in (2021, 2022, 2023)]
    pair = RunPair(study, other)
    assert pair.basis is basis and "no interval" in basis.value
    assert pair.estimates()["lower"].isnull().all()


def test_runs_on_different_windows_meet_in_the_same_cells(study):
    part = ozone.load(study.path)
    window = {"x": slice(3, None), "y": slice(2, -4)}
    part.response = study.response.isel(window)
    part.refit_fields = study.refit_fields.isel(window)
    for pair in (RunPair(study, part), RunPair(part, study)):
        assert pair.shared.sum() == part.filled.sum() < study.filled.sum()
        assert float(abs(pair.estimates()["difference"]).max()) == 0


def test_the_command_writes_a_page_that_warns_of_periods(study, tmp_path, capsys):
    other = edited(study, tmp_path / "<b>=old", train_years=[2015, 2016, 2017])
    third = edited(study, tmp_path / "seeded", seed=1)
    out = tmp_path / "compared"
    folders = [str(run.path) for run in (study, other, third)]
    assert main(["compare", *folders, "--out", str(out)]) == 0
    printed = capsys.readouterr().out
    page = (out / "report.html").read_text(encoding="utf-8")
    for words in ("can have the opposite sign", "--train-years", "different seeds"):
        assert words in printed and words in page
    assert "&lt;b&gt;=old" in page and "<b>" not in page and page.count("<img") == 2
    with xr.open_dataset(out / "difference.nc") as fields:
        assert fields["lower"].notnull().any(fields["lower"].dims[1:]).data.tolist() == [
            True,
            False,
        ]


def test_runs_that_cannot_be_compared_say_why(study, tmp_path):
    gas = study.record["pollutant"] | {"name": "no2", "label": "NO2"}
    other = edited(study, tmp_path / "other")
    other.response["delta"] = [2.0, 3.0]
    for runs, out, words in [
        ([study], None, "Give 2 to 8 runs"),
        ([study, study.path], None, "given twice"),
        ([study, RELEASED], None, "no cell in common"),
        ([study, other], None, "no value of --delta"),
        ([study, edited(study, tmp_path / "no2", {"pollutant": gas})], None, "one pollutant"),
        ([study, other], other.path, "holds a run"),
    ]:
        with pytest.raises(ozone.OzoneError, match=words):
            ozone.compare(runs, out=out)


def test_a_rerun_finds_its_sources_from_anywhere(study, inputs, tmp_path):
    where = {"directory": str(inputs), "sources": {"monitors": ["aqs"], "weather": ["gridmet"]}}
    first = edited(study, tmp_path / "a", where, monitors=[], weather=[], refresh=True)
    changes = {"out": "again", "workers": 2}
    again = settings_again(first, **changes)
    assert again.to_record() == study.settings.to_record() | changes


def test_a_rerun_names_a_changed_input_and_a_changed_number(
    smallest, run_quickly, cluster, tmp_path
):
    folders = {"out": tmp_path / "run", "cache": tmp_path / "cache"}
    run = run_quickly(**smallest | {"refits": 2}, **folders)
    changed, *same = run.record["inputs"]
    inputs = [changed | {"sha256": "0"}, *same]
    first = edited(run, tmp_path / "first", {"inputs": inputs})
    first.response["change"] += 0.5
    again = ozone.rerun(first, tmp_path / "again", client=cluster, figures=False)
    assert again.table("rerun/agreement").set_index("field")["agrees"].to_dict() == {
        "change": False,
        "lower": True,
        "upper": True,
        "exceedance_change": True,
    }
    page = (again.path / "report.html").read_text(encoding="utf-8")
    assert f"content differs: {changed['name']}." in page
    assert "differs by up to 0.5." in page


def test_a_rerun_that_lacks_an_input_says_how_to_give_it(study, inputs, tmp_path):
    for name, words in {
        "moved": "--monitors moved, which is not there",
        "DataFrame": "monitors=table",
    }.items():
        sources = {"sources": {"monitors": [name]}}
        first = edited(study, tmp_path / name, sources, out="elsewhere")
        with pytest.raises(ozone.OzoneError, match=words):
            ozone.rerun(first, tmp_path / "again")
    with pytest.raises(ozone.OzoneError, match="another --out"):
        ozone.rerun(first, first.path)
    assert not (tmp_path / "again").exists()
    assert settings_again(first, aqs=inputs / "aqs").monitors == (inputs / "aqs",)


def test_a_released_folder_is_repeated_and_gains_its_rows(cluster, tmp_path):
    before = ozone.load(RELEASED)
    options = {"cache": tmp_path / "cache", "client": cluster, "figures": False}
    again = ozone.rerun(RELEASED, tmp_path / "again", **options)
    assert len(again.rows) == before.record["training_rows"] and not again.has_humidity
    gap = float(abs(again.response["change"] - before.response["change"]).max())
    assert again.table("rerun/agreement")["largest_difference"].tolist() == pytest.approx([gap])
    assert "earlier release" in (again.path / "report.html").read_text(encoding="utf-8")


def weighted(study, folder, table):
    run = edited(study, folder)
    (folder / "people.csv").write_text(f"fips,population\n{table}")
    redraw(run, weights=folder / "people.csv", figures=False)
    return ozone.load(folder)


def test_runs_with_weights_are_compared_as_their_findings_speak(study, tmp_path):
    first = weighted(study, tmp_path / "first", "39035,3000\n39061,1000\n")
    second = weighted(study, tmp_path / "second", "39061,1000\n")
    own = first.table("regions/overall").query("model == 'silu-resnet'")
    own = own.assign(scenario="temperature-only").query(HEADLINE)["change"].item()
    days = first.table("regions/overall-exceedances")["days_change"]
    for _ in ("with the file of weights", "without it"):
        comparison = compared([first, second], None)
        overall = comparison.tables["overall"].query(HEADLINE)
        assert overall["change"].item() == pytest.approx(own, abs=1e-4)
        extra = comparison.tables["days"].query(
            "region == 'all' and scenario == 'temperature-only'"
        )
        np.testing.assert_allclose(extra["baseline_days_change"], days, atol=1e-3)
        (first.path / "people.csv").unlink(missing_ok=True)
    assert (
        "those of first are used for both"
        in ComparisonReport(comparison).sections()[0].paragraphs[0]
    )
    by_area = ozone.compare(first, study)["overall"].query(HEADLINE)
    assert by_area["weighting"].item() == "area" and abs(by_area["change"].item() - own) > 0.01


def test_extra_days_and_design_values_are_compared(study, tmp_path):
    other = edited(study, tmp_path / "other")
    other.fields["exceedance_change"] += 2
    other.refit_fields["exceedance_change"] += xr.DataArray([1.9, 2, 2.1], dims="refit")
    other.design_value_tables["design_values"][["design_value", "change"]] += [-3, 0.25]
    tables = ozone.compare(study, other)
    half = stats.t.ppf(0.95, 2) * np.sqrt(2 / 3 * 0.02)
    assert np.allclose(tables["days"][["difference", "upper"]], [2, 2 + half], atol=1e-3)
    assert set(tables["days"]["region"]) > {"all", "39", "39049"}
    values = tables["design_values"].dropna(subset="difference")
    assert len(values) and np.allclose(
        values[["design_value_difference", "difference"]], [-3, 0.25]
    )

    stricter = {"pollutant": study.record["pollutant"] | {"standard": 65}}
    comparison = compared([study, edited(study, tmp_path / "stricter", stricter)], None)
    assert "days" not in comparison.tables
    assert "above 70 and 65 ppb" in ComparisonReport(comparison).sections()[0].paragraphs[1]
