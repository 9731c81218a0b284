"""Comparing runs, and repeating one from its record."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import ozone
from ozone import repetition
from ozone.analyses.comparison import Basis, RunPair
from ozone.cli.main import main

RELEASED = Path(__file__).parents[1] / "study/released/v1"
HEADLINE = "scenario == 'temperature-only' and quantile == 0.5 and delta == 0.7 and period == 'Overall'"


def edited(study, folder, record=None, **settings):
    """A copy of the run whose record says something else."""
    shutil.copytree(study.path, folder)
    content = (
        study.record
        | {"settings": study.record["settings"] | settings}
        | (record or {})
    )
    (folder / "run.json").write_text(json.dumps(content), encoding="utf-8")
    return ozone.load(folder)


def raised(run, by, refits_by):
    run.response["change"] += by
    run.refits["change"] += by + xr.DataArray(np.array(refits_by, "f4"), dims="refit")
    return run


def test_paired_refits_cancel_the_error_that_runs_share(study, tmp_path):
    other = raised(edited(study, tmp_path / "other", year=2024), 0.5, [-0.1, 0, 0.1])
    tables = ozone.compare(study, other)
    half = stats.t.ppf(0.95, 2) * np.sqrt(2 / 3 * 0.02)
    for name, count in {"overall": 1, "states": 1, "counties": 88}.items():
        rows = tables[name].query(HEADLINE)
        assert len(rows) == count
        assert np.allclose(
            rows[["difference", "lower", "upper"]],
            [0.5, 0.5 - half, 0.5 + half],
            atol=1e-4,
        )
    own = (
        study.table("regions/states")
        .query("model == 'silu-resnet'")
        .assign(scenario="temperature-only")
    )
    assert tables["states"].query(HEADLINE)["baseline_change"].item() == pytest.approx(
        own.query(HEADLINE)["change"].item(), abs=1e-4
    )
    assert (
        tables["states"].query("scenario == 'fixed-vapour'")["difference"] == 0
    ).all()
    assert tables["settings"].to_numpy().tolist() == [["year", "2025", "2024"]]


def test_separate_periods_join_their_errors(study, tmp_path):
    other = edited(study, tmp_path / "other", train_years=[2015, 2016, 2017])
    found = RunPair(study, other).estimates().sel(scenario="temperature-only")
    own = np.sqrt(2) * study.refits["change"].std(
        "refit"
    )  # the jackknife's, of three refits
    expected = own * np.sqrt(2) * stats.t.ppf(0.95, 4)
    np.testing.assert_allclose(found["upper"], expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "basis"),
    [
        ({"seed": 1}, Basis.OTHER_SEED),
        ({"refits": 0}, Basis.NO_REFITS),
        ({}, Basis.UNMATCHED),
    ],
)
def test_an_interval_that_would_not_be_valid_is_not_given(
    study, tmp_path, settings, basis
):
    other = edited(study, tmp_path / "other", **settings)
    if basis is Basis.UNMATCHED:
        other.refits["refit"] = [f"without {year}" for year in (2021, 2022, 2023)]
    pair = RunPair(study, other)
    assert pair.basis is basis and "no interval" in basis.value
    assert pair.estimates()["lower"].isnull().all()


def test_runs_on_different_windows_meet_in_the_same_cells(study):
    part = ozone.load(study.path)
    window = {"x": slice(3, None), "y": slice(2, -4)}
    part.response, part.refits = study.response.isel(window), study.refits.isel(window)
    for pair in (RunPair(study, part), RunPair(part, study)):
        assert pair.shared.sum() == part.filled.sum() < study.filled.sum()
        assert float(abs(pair.estimates()["difference"]).max()) == 0


def test_the_command_writes_a_page_that_warns_of_periods(study, tmp_path, capsys):
    other = edited(study, tmp_path / "<b>=old", train_years=[2015, 2016, 2017])
    third = edited(study, tmp_path / "seeded", seed=1)
    out = tmp_path / "compared"
    assert (
        main(
            [
                "compare",
                *(str(run.path) for run in (study, other, third)),
                "--out",
                str(out),
            ]
        )
        == 0
    )
    printed, page = (
        capsys.readouterr().out,
        (out / "report.html").read_text(encoding="utf-8"),
    )
    for words in ("can have the opposite sign", "--train-years", "different seeds"):
        assert words in printed and words in page
    assert "&lt;b&gt;=old" in page and "<b>" not in page and page.count("<img") == 2
    with xr.open_dataset(out / "difference.nc") as fields:
        assert fields["lower"].notnull().any(
            fields["lower"].dims[1:]
        ).data.tolist() == [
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
        (
            [study, edited(study, tmp_path / "no2", {"pollutant": gas})],
            None,
            "one pollutant",
        ),
        ([study, other], other.path, "holds a run"),
    ]:
        with pytest.raises(ozone.OzoneError, match=words):
            ozone.compare(runs, out=out)


@pytest.fixture
def asked(study, monkeypatch):
    """The settings of each rerun, which gives the shared study again without a fit."""
    calls = []

    def run_study(settings, *, command, reuse_fits):
        assert not reuse_fits
        calls.append(settings)
        shutil.copytree(study.path, settings.folder)

    monkeypatch.setattr(repetition, "run_study", run_study)
    return calls


def test_a_rerun_finds_its_sources_from_anywhere(
    study, inputs, tmp_path, asked, capsys
):
    where = {
        "directory": str(inputs),
        "sources": {"aqs": ["aqs"], "gridmet": ["gridmet"]},
    }
    first = edited(study, tmp_path / "first", where, aqs=[], gridmet=[], refresh=True)
    assert (
        main(
            [
                "rerun",
                str(first.path),
                "--out",
                str(tmp_path / "again"),
                "--workers",
                "2",
            ]
        )
        == 0
    )
    expected = study.settings.to_record() | {
        "out": str(tmp_path / "again"),
        "workers": 2,
    }
    assert asked[0].to_record() == expected
    printed = capsys.readouterr().out
    assert (
        "agree exactly" in printed
        and "same content" in printed
        and "differ" not in printed
    )


def test_a_rerun_names_a_changed_input_and_a_changed_number(study, tmp_path, asked):
    changed, *same = study.record["inputs"]
    first = edited(
        study, tmp_path / "first", {"inputs": [changed | {"sha256": "0"}, *same]}
    )
    again = ozone.rerun(raised(first, 0.5, [0, 0, 0]), tmp_path / "again")
    assert again.table("rerun/agreement")["agrees"].tolist() == [
        False,
        True,
        True,
        True,
        True,
    ]
    page = (again.path / "report.html").read_text(encoding="utf-8")
    assert (
        f"content differs: {changed['name']}." in page
        and "differs by up to 0.5." in page
    )


def test_a_rerun_that_lacks_an_input_says_how_to_give_it(
    study, inputs, tmp_path, asked
):
    for name, words in {
        "moved": "--monitors moved, which is not there",
        "DataFrame": "monitors=table",
    }.items():
        first = edited(
            study, tmp_path / name, {"sources": {"aqs": [name]}}, out="elsewhere"
        )
        with pytest.raises(ozone.OzoneError, match=words):
            ozone.rerun(first, tmp_path / "again")
    with pytest.raises(ozone.OzoneError, match="another --out"):
        ozone.rerun(first, first.path)
    assert not asked
    ozone.rerun(first, tmp_path / "again", monitors=inputs / "aqs")
    assert asked[0].aqs == (inputs / "aqs",)


def test_a_released_folder_is_repeated_and_gains_its_rows(tmp_path, quick, monkeypatch):
    monkeypatch.setenv("OZONE_CACHE", str(tmp_path / "cache"))
    again, before = ozone.rerun(RELEASED, tmp_path / "again"), ozone.load(RELEASED)
    assert len(again.rows) == before.record["training_rows"] and not again.has_humidity
    gap = float(abs(again.response["change"] - before.response["change"]).max())
    assert again.table("rerun/agreement")[
        "largest_difference"
    ].tolist() == pytest.approx([gap])
    assert "earlier release" in (again.path / "report.html").read_text(encoding="utf-8")
