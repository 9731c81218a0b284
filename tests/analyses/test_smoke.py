"""Smoke flags from made plumes and tables, and a planted excess."""

import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import ozone
from data_pipeline import Sources
from data_pipeline.errors import FileError
from data_pipeline.monitors.exclusions import read_exclusions
from data_pipeline.options import Options
from data_pipeline.smoke import (
    plume_day,
    plume_files,
    plume_flags,
    read_plumes,
    read_smoke_table,
    table_flags,
)
from ozone.analyses import smoke
from ozone.cli.main import main
from tests.data_pipeline.loopback import Server

REAL = Path(__file__).parents[3] / "shared/data"
DAYS = pd.date_range("2023-06-06", periods=4)
SITES = pd.Index(["010030010", "Roof"])


def plume_file(folder, day, shapes, density=None, lose_shapes=False):
    """A zip as NOAA's early ones are, with no .prj."""
    stem = folder / "loose" / f"hms_smoke{day:%Y%m%d}"
    stem.parent.mkdir(parents=True, exist_ok=True)
    frame = gpd.GeoDataFrame(
        {"Density": density or ""}, range(len(shapes)), geometry=shapes, crs=4326
    )
    frame.to_file(stem.with_suffix(".shp"))
    table = stem.with_suffix(".dbf").read_bytes()
    if lose_shapes:
        frame[:0].to_file(stem.with_suffix(".shp"), geometry_type="Polygon")
    with zipfile.ZipFile(path := folder / f"{stem.name}.zip", "w") as archive:
        archive.writestr(f"{stem.name}.dbf", table)
        for suffix in (".shp", ".shx"):
            archive.write(stem.with_suffix(suffix), stem.name + suffix)
    shutil.rmtree(stem.parent)
    return path


def test_a_place_takes_its_densest_plume_and_a_lost_file_is_unknown_not_clear(tmp_path):
    near, wide = shapely.box(-84, 39, -82, 41), shapely.box(-90, 35, -80, 45)
    overlapping = shapely.MultiPolygon([near, shapely.box(-83.5, 38, -82.5, 42)])
    plume_file(tmp_path, DAYS[0], [wide, overlapping], ["5.000", "Heavy"])
    plume_file(tmp_path, DAYS[1], [])
    damaged = plume_file(tmp_path, DAYS[2], [wide], lose_shapes=True)
    files = plume_files(tmp_path, DAYS, Sources())
    flags, bad = plume_flags(files, DAYS, np.array([40, 36, 30]), np.array([-83, -89, -100]))
    assert flags.tolist() == [[4, 2, 0], [0, 0, 0], [-1, -1, -1], [-1, -1, -1]]
    assert bad == [damaged]
    with pytest.raises(FileError, match="lists 1 plumes"):
        read_plumes(damaged)


def test_plumes_are_downloaded_once_and_a_day_not_published_is_remembered(tmp_path):
    made = plume_file(tmp_path, DAYS[1], [shapely.box(-84, 39, -82, 41)])
    with Server() as server:
        server.files[made.name] = made.read_bytes()
        plume_files(server.url, DAYS, Sources(cache=tmp_path / "cache"))
        files = plume_files(server.url, DAYS, Sources(cache=tmp_path / "cache", offline=True))
    assert len(server.gets) == len(DAYS)
    assert "/2023/06/hms_smoke20230607.zip" in dict(server.gets)
    assert plume_flags(files, DAYS, [40], [-83])[0].ravel().tolist() == [-1, 1, -1, -1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("site,date\n10030010,6/7/2023\nRoof,6/13/2023\n", [[0, 1, 0, 0], [0, 0, 0, 0]]),
        ("start date,end date,fire\n2023-06-07,2023-06-08,Quebec\n", [[0, 1, 1, 0]] * 2),
        (
            "site;date;Smoke;ozone\nRoof;2023-06-06;no;1\nRoof;2023-06-07;Heavy;1\n"
            "Roof;2023-06-08;;1\nall;2023-06-09;1;1\n",
            [[-1, -1, -1, 1], [0, 4, -1, 1]],
        ),
    ],
)
def test_a_users_table(text, expected, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    assert table_flags(tmp_path / "a.csv", DAYS, SITES)[0].T.tolist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,Event_type\n2023-06-07,no-smoke day\n", "--column smoke=NAME"),
        ("date,smoke,Monitor\n2023-06-07,1,Roof\n", "--column site=NAME"),
        ("site,date,smoke\nRoof,2023-06-07,maybe\n", "'maybe'"),
        ("site,date\n,2023-06-07\n", "needs a site"),
        ("date,end\n2023-06-07,2023-06-01\n", "not before"),
    ],
)
def test_a_table_with_two_meanings_is_refused(text, cause, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(FileError, match=cause):
        table_flags(tmp_path / "a.csv", DAYS, SITES)


def test_the_command_recovers_a_planted_excess_on_hot_days(study, tmp_path, capsys):
    """Smoke comes with heat, and in a year of lower emissions, so raw means would mislead."""
    folder = shutil.copytree(study.path, tmp_path / "run")
    rows = study.rows
    heat = rows.groupby("date")["tmmx"].mean()
    chance = heat.rank(pct=True) * np.where(heat.index.year == 2023, 0.8, 0.3)
    smoky = heat.index[np.random.default_rng(0).random(len(heat)) < chance]
    for name in ("rows", "observed"):
        table = pd.read_parquet(path := folder / f"data/{name}.parquet")
        dates = pd.to_datetime(table["date"])
        table["value"] += 8 * dates.isin(smoky) - 5 * (dates.dt.year == 2023)
        table.to_parquet(path)
    pd.DataFrame({"date": smoky}).to_csv(tmp_path / "fires.csv", index=False)
    assert main(["smoke", str(folder), "--smoke", str(tmp_path / "fires.csv")]) == 0
    assert "flagged as smoke" in capsys.readouterr().out
    assert "Smoke days" in (folder / "report.html").read_text(encoding="utf-8")

    run = ozone.load(folder)
    days, sites = run.table("smoke/days"), run.table("smoke/sites")
    assert days["smoke"].tolist() == pd.to_datetime(days["date"]).isin(smoky).tolist()
    excess = days.groupby("smoke")["excess"].mean()
    assert excess[True] == pytest.approx(8, abs=1)
    assert excess[False] == pytest.approx(0, abs=0.5)
    assert set(sites["site"]) == set(run.monitors.query("inside")["site"])
    assert all((folder / "smoke" / name).read_bytes()[1:4] == b"PNG" for name in sites["plot"])
    values = run.table("smoke/design_values")
    assert (values["without_smoke"] < values["design_value"]).all()
    listed = read_exclusions(folder / "smoke/exclude.csv", Options(run.settings.pollutant))
    flagged = days[days["smoke"]]
    numbers = flagged["date"].to_numpy("datetime64[D]").astype(int)
    assert [entry[:3] for entry in listed] == list(
        zip(flagged["site"], numbers, numbers, strict=True)
    )


def test_the_fit_sees_no_flagged_day(study):
    rows = study.training_rows.complete(("tmmx", "tmmn"))
    rows = rows[(rows.place < 6) & (rows.day < 30)]
    clear = rows.day % 4 > 0
    spoiled = replace(rows, value=np.where(clear, rows.value, 999).astype("f4"))
    one, two = (smoke.expected_values(study, r, clear, "silu-resnet") for r in (rows, spoiled))
    np.testing.assert_array_equal(one, two)


def test_an_excess_is_ranked_among_its_own_monitors_clear_days():
    excess = [*range(100), 25, *range(0, 1000, 10), 25, 25]
    days = pd.DataFrame({"site": [*"A" * 101, *"B" * 101, "C"], "excess": excess})
    days["smoke"] = days.index.isin([100, 201, 202])
    assert smoke.clear_percentiles(days)[days["smoke"]].tolist() == [25, 3, 14]


def test_design_values_without_the_flagged_days(study):
    run, site = ozone.load(study.path), study.monitors.query("inside")["site"].iloc[0]
    dates = pd.date_range("2022-01-01", "2024-12-31")
    # Each year's highest days are 80, 79, 78 and so on.
    values = np.maximum(81.0 - dates.day_of_year, 40)
    run.observed = pd.DataFrame({"site": site, "date": dates, "value": values})
    days = run.observed.assign(smoke=values > 75, unusual=values > 79)
    (row,) = smoke.design_values_without(run, days).to_dict("records")
    assert [row[k] for k in ("design_value", "without_unusual", "without_smoke")] == [77, 76, 72]


def test_a_run_that_cannot_be_screened_is_told_why(study, tmp_path, monkeypatch):
    def screen(source):
        smoke.smoke_days(study, smoke.find_flags(study, source, Sources(offline=True)))

    monkeypatch.setenv("OZONE_SMOKE", str(tmp_path))
    for source, cause in (
        (None, "no smoke file"),
        (pd.DataFrame({"site": ["Roof"], "date": "2023-06-07"}), "flags no day.*Roof"),
        (pd.DataFrame({"date": ["2022-01-01"], "end": "2025-01-01"}), "known to be clear"),
    ):
        with pytest.raises(ozone.OzoneError, match=cause):
            screen(source)
    released = ozone.load(Path(__file__).parents[1] / "study/released/v1")
    with pytest.raises(ozone.OzoneError, match="ozone rerun"):
        smoke.find_flags(released, tmp_path, Sources())


def test_every_site_has_a_safe_file_name_of_its_own():
    names = smoke.plot_names(pd.Series(["../a", "..\\A", "390490029"])).tolist()
    assert names == ["sites/site-___a.png", "sites/site-___A.1.png", "sites/site-390490029.png"]


@pytest.mark.skipif(not REAL.exists(), reason="../shared is absent")
def test_real_files():
    files = {plume_day(path): path for path in (REAL / "samples/smoke").iterdir()}
    for day in ("20080903", "20060630"):
        path = REAL / f"conus-2005-2014/smoke/{day[:4]}/{day[4:6]}/hms_smoke{day}.zip"
        files[plume_day(path)] = path
    lat, lon = [40.71, 33.75, 32.78, 39.74], [-74.01, -84.39, -96.80, -104.99]
    flags, damaged = plume_flags(files, pd.DatetimeIndex(sorted(files)), lat, lon)
    assert (flags[-1].tolist(), flags[2].tolist(), len(damaged)) == ([4, 3, 2, 0], [0] * 4, 2)
    salt_lake = REAL / "samples/own/smokelyze_salt_lake_490353006.csv"
    *_, notes = read_smoke_table(salt_lake, {"smoke": "Event_type"}, None)
    assert notes.contents == ["smoke in 232 of 2,448 rows"]
