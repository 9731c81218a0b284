"""What a run folder keeps, and what it gives as the present run's."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import ozone
from data_pipeline.files import MANIFEST, sha256
from ozone.repetition import settings_again
from ozone.report.publishing import publish, redraw
from ozone.store.contents import Section
from ozone.store.saved_run import opened
from ozone.store.staging import staged

RELEASED = Path(__file__).parent / "released" / "v2"


@pytest.fixture
def folder(tmp_path):
    """A run over Delaware from the last release."""
    return shutil.copytree(RELEASED, tmp_path / "run")


def analyse(run, name="smoke", **tables):
    """Publish an analysis whose tables are these texts."""

    def render(_, fresh):
        for stem, text in tables.items():
            (fresh / f"{stem}.csv").write_text(text)
        return Section("Planted", [f"The finding of {name}."])

    publish(opened(run), name, {}, render)


def edit_record(folder, settings=None, **changes):
    record = json.loads((folder / "run.json").read_bytes()) | changes
    record["settings"] |= settings or {}
    with staged(folder, owner="run") as fresh:
        (fresh / "run.json").write_text(json.dumps(record))


def as_released(analysis):
    """Take out what the last release did not write."""
    stored = json.loads((analysis / "section.json").read_bytes())
    del stored["run"], stored["files"]
    (analysis / "section.json").write_text(json.dumps(stored))


def report(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def population(path, count):
    rows = (f"{code},{count},{2 * count}\n" for code in (10001, 10003, 10005))
    path.write_text("fips,population,later\n" + "".join(rows))
    return path


def test_later_runs_keep_analyses_and_inputs_and_never_give_them_as_their_own(
    smallest, run_quickly, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    settings = smallest | {"cache": tmp_path / "cache"}
    weights = tmp_path / "people.csv"
    weights.write_text("fips,population\n39049,1000\n")
    first = run_quickly(**settings, weights=weights)
    out = first.path
    listed = f"site,date\n{first.monitors['site'].iloc[0]},2023-06-07\n"
    analyse(first, exclude=listed)
    analyse(first, "trends", rates="trend\n1\n")
    as_released(out / "trends")
    added = {
        path: path.read_bytes() for name in ("smoke", "trends") for path in out.glob(f"{name}/*")
    }
    copy = shutil.copytree(out, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))

    # The same region, however it is typed, may replace a run in the default folder.
    for place, options in ((out, {"region": "OH"}), (copy, {"out": copy})):
        exclude = place / "smoke/exclude.csv"
        second = run_quickly(**settings | options, exclude=exclude.resolve())
        assert second.path == place
        assert second.record["requested"]["refits"] == 0
        assert exclude.read_text() == listed
        assert report(place).count("is from an earlier run") == 2
        redraw(place, figures=False)
        assert report(place).count("is from an earlier run") == 2
        assert "The finding of" not in report(place)
        assert not second.has_table("regions/overall-people")
        for name in ("smoke/exclude", "trends/rates"):
            with pytest.raises(ozone.OzoneError, match="from an earlier run"):
                second.table(name)
    assert {path: path.read_bytes() for path in added} == added

    # Polygons that are named alike, or other monitors, give another region the same default.
    boxed = settings | {"region": "-84,39,-82,41", "cache": tmp_path / "unused"}
    copy.rename(ozone.Settings(**boxed).folder)
    with pytest.raises(ozone.OzoneError, match=r"another region \(Ohio\).*--out"):
        run_quickly(**boxed)
    assert not list(tmp_path.glob("unused/fits/*"))


@pytest.mark.parametrize("moved", [False, True])
def test_an_analysis_leaves_the_runs_input_as_it_is(folder, moved):
    analyse(folder, exclude="day\n1\n", extra="day\n1\n")
    exclude = folder / "smoke/exclude.csv"
    inputs = [{"name": exclude.name, "sha256": sha256(exclude)}] if moved else []
    edit_record(folder, {"exclude": str(exclude)}, id="second", inputs=inputs)
    if moved:
        folder = folder.rename(folder.with_name("moved"))
    for _ in range(2):
        analyse(folder, exclude="day\n2\n")
        tables = {path.name: path.read_text() for path in folder.glob("smoke/*.csv")}
        assert tables == {"exclude.csv": "day\n1\n", "exclude.new.csv": "day\n2\n"}
    assert not ozone.load(folder).has_table("smoke/exclude")
    analyse(folder, exclude="day\n1\n")
    assert ozone.load(folder).table("smoke/exclude")["day"].item() == 1


def test_a_result_never_takes_the_place_of_an_input(tmp_path):
    (tmp_path / "sites.csv").write_text("mine")
    with (
        pytest.raises(ozone.OzoneError, match="is an input"),
        staged(tmp_path, inputs=[tmp_path / "sites.csv"]) as fresh,
    ):
        (fresh / "sites.csv").write_text("a result")
    assert [path.read_text() for path in tmp_path.glob("[!.]*")] == ["mine"]


@pytest.mark.parametrize("dot_files", [True, False])
def test_a_released_folder_opens_with_its_analyses(folder, dot_files):
    analyse(folder, days="day\n1\n")
    as_released(folder / "smoke")
    if not dot_files:
        (folder / MANIFEST).unlink()
    for _ in range(2):
        redraw(folder, figures=False)
        assert "The finding of smoke" in report(folder)
        assert ozone.load(folder).table("smoke/days")["day"].item() == 1


def test_a_released_run_that_was_written_over_a_copy_does_not_own_what_it_found(folder):
    analyse(folder, days="day\n1\n")
    as_released(folder / "smoke")
    (folder / MANIFEST).unlink()
    edit_record(folder, created="later")
    assert not ozone.load(folder).has_table("smoke/days")


def test_an_open_study_analyses_no_later_run(folder, tmp_path):
    study = ozone.load(folder)
    edit_record(folder, id="second")
    weights = population(tmp_path / "people.csv", 1000)
    days = pd.DataFrame({"date": ["2023-07-04"]})
    for ask in (study.trends, lambda: study.smoke(days), lambda: study.health(weights, 900)):
        with pytest.raises(ozone.OzoneError, match="Another run has replaced"):
            ask()
    assert not list(folder.glob("*/section.json"))


def test_a_report_has_one_population(folder, tmp_path):
    few = population(tmp_path / "few.csv", 1111)
    many = population(tmp_path / "many.csv", 2000)
    study = ozone.load(folder)
    study.health(few, 900)
    assert "The 3,333 people" in report(folder)
    for weights, columns in ((many, None), (few, {"population": "later"})):
        redraw(folder, weights=weights, columns=columns, figures=False)
        assert "3,333" not in report(folder)
        assert "counts another population" in report(folder)

    study.health(many, 900)
    assert set(study.table("regions/overall")["population"]) == {6000}
    assert "The 6,000 people" in report(folder)
    assert "another population" not in report(folder)

    population(many, 3000)
    study.health(mortality=900)
    assert set(study.table("regions/overall")["population"]) == {9000}
    assert "The 9,000 people" in report(folder)


TEN_YEARS = tuple(range(2015, 2025))
PYTHON = {"command": "ozone.run_study, with the settings in run.json"}


@pytest.mark.parametrize(
    ("record", "resolved", "asked"),
    [
        (PYTHON | {"requested": {"refits": None}}, 8, None),
        (PYTHON | {"requested": {"refits": 8}}, 8, 8),
        ({"command": "ozone run --demo --refits=8"}, 8, 8),
        ({"command": "ozone run --demo"}, 8, None),
        ({"command": "ozone run --config study.toml"}, 3, 3),
        (PYTHON, 3, 3),
        (PYTHON, 8, None),
    ],
)
def test_a_rerun_asks_for_the_refits_that_the_run_asked_for(folder, record, resolved, asked):
    edit_record(folder, {"refits": resolved}, **record)
    assert rerun(folder, train_years="2015-2024").refits == asked
    assert rerun(folder, refits=4).refits == 4


def test_a_rerun_works_out_again_the_years_and_season_that_were_not_given(folder):
    resolved = {"train_years": TEN_YEARS, "season": "5-9", "demo": False}
    edit_record(folder, resolved, command="ozone run --year 2025")
    assert rerun(folder, year=2020).train_years == tuple(range(2010, 2020))
    assert str(rerun(folder, pollutant="pm25").season) == "1-12"
    edit_record(folder, command="ozone run --year 2025 --train-years 2015-2024 --season 5-9")
    assert rerun(folder, year=2020).train_years == TEN_YEARS
    assert str(rerun(folder, pollutant="pm25").season) == "5-9"


def rerun(folder, **changes):
    """The settings that a rerun would have."""
    return settings_again(ozone.load(folder), **changes)
