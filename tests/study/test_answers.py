"""The short answers: the terminal, summary.csv, and a notebook's own areas and days."""

import logging
import re
import shutil
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import ozone
from maps import boundaries
from ozone.cli.main import main
from ozone.cli.messages import Terminal
from ozone.report.view import View
from ozone.store.tables import write_csv

DAY = {"lat": 39.96, "lon": -83.0, "date": "2025-07-15", "tmmx": 29.0, "tmmn": 17.0}


@pytest.fixture(scope="module")
def july(study, inputs):
    """One cell, and its weather in July."""
    cell = study.fields.isel(x=8, y=8).sel(delta=0.7, period="July", quantile=0.5)
    place = {"lat": study.grid.lat[8, 8], "lon": study.grid.lon[8, 8], "month": "July"}
    days = pd.DataFrame({"date": pd.date_range("2025-07-01", "2025-07-31"), **place})
    return cell, ozone.sample_weather(inputs / "gridmet", days)


@pytest.mark.parametrize("verbose", [False, True])
def test_the_terminal_gives_the_finding_and_the_rest_only_if_asked(
    verbose, fitted, flags, cluster, tmp_path, capsys
):
    cache = shutil.copytree(fitted / "cache", tmp_path / "cache")
    given = [*flags, "--no-figures", "--out", str(tmp_path / "out"), "--cache", str(cache)]
    assert main(["run", *given, *["--verbose"] * verbose], cluster) == 0
    out, err = capsys.readouterr()
    for words in ("Table 3", "rows read", "Skill on", "Beyond chance", "Weather: tmmx from"):
        assert (words in out + err) == verbose
    assert "typical summer day" in out and "warning: With 3 refits" in err
    assert out.splitlines()[-2] == f"Report: {tmp_path / 'out/report.html'}"
    assert verbose or (len(out.split()) < 150 and "quantile" not in out)


def test_many_warnings_are_left_to_the_report_unless_the_run_fails(capsys):
    def warn():
        for _ in range(10):
            logging.getLogger("ozone").warning("word " * 40)

    terminal = Terminal(verbose=False)
    with terminal.warnings_last():
        warn()
        assert not capsys.readouterr().err
    assert "7 more in the report" in capsys.readouterr().err
    with pytest.raises(ZeroDivisionError), terminal.warnings_last():
        warn()
        raise ZeroDivisionError
    assert capsys.readouterr().err.count("warning: word") == 10


def test_the_summary_has_a_row_for_each_scenario_and_delta(future):
    summary = future.table("summary")
    assert len(summary) == 4 * 2 and set(summary["pathway"]) == {"ssp245", "ssp585"}
    keys = ["scenario", "delta"]
    rows = (
        View(future).by_scenario("regions/overall").query("quantile == 0.5 and period == 'Overall'")
    )
    columns = ["change", "lower", "upper", "models_lower", "local_warming", "population"]
    expected = rows.set_index(keys).loc[summary.set_index(keys).index, columns]
    pd.testing.assert_frame_equal(summary.set_index(keys)[columns], expected, check_dtype=False)
    days = future.table("regions/overall-exceedances")
    paper = summary.query("scenario == 'temperature-only'")
    assert paper["days_upper"].tolist() == days["upper"].tolist()
    assert summary["caveat"].str.startswith("SYNTHETIC").all()


def test_both_tables_of_slopes_take_the_same_monitors(fitted, tmp_path):
    run = ozone.load(shutil.copytree(fitted / "out", tmp_path / "out"))
    slopes = run.table("slopes")
    inside = run.monitors.query("inside")["site"]
    is_late = slopes["half"] == slopes["half"].max()
    slopes["conventional"] = np.where(slopes["site"] == inside.iloc[0], 1.0 - len(inside), 1.0)
    # The monitor with the odd slope opens late, which is no change in the region's.
    write_csv(slopes[is_late | (slopes["site"] != inside.iloc[0])], run.path / "slopes.csv")
    run.trends()
    page = (run.path / "report.html").read_text(encoding="utf-8")
    checks, trends = (
        re.findall(r"<td>(.*?)</td>", page.split(f"<caption>{caption}")[1].split("</table>")[0])
        for caption in ("Mean slope at", "Sensitivity in")
    )
    assert checks[1] == checks[6] == trends[0] == trends[1]


def test_a_states_outline_gives_its_row_and_nothing_is_written(future):
    before = {path: path.stat().st_mtime_ns for path in future.path.rglob("*")}
    means = future.over(boundaries.states().query("state == 'OH'"))
    keys = ["scenario", "quantile", "delta", "period"]
    stored = means[keys].merge(View(future).by_scenario("regions/states"))
    assert len(stored) == len(means) == 4 * 4 * 2 * 3
    for name in ("change", "lower", "upper"):
        assert means[name].tolist() == pytest.approx(stored[name].tolist(), abs=1e-3)
    assert set(means["weighting"]) == {"population"} and means["days_upper"].notna().all()
    assert before == {path: path.stat().st_mtime_ns for path in future.path.rglob("*")}


def test_an_area_off_the_map_has_no_mean(future):
    boxes = [shapely.box(-84, 39.5, -83, 40.5), shapely.box(-110, 39, -109, 40)]
    areas = gpd.GeoDataFrame({"name": ["in", "out"]}, geometry=boxes, crs=4326)
    means = future.over(areas, weights="area").set_index("name")
    assert means.loc["in", "change"].notna().all() and means.loc["out", "change"].isna().all()
    assert set(means["weighting"]) == {"area"}


def test_a_months_days_give_the_maps_change_and_about_its_interval(study, july):
    cell, days = july
    means = study.what_if(days, delta=0.7, by="month")
    assert means["scenario"].tolist() == cell["scenario"].data.tolist()
    assert means["change"].tolist() == pytest.approx(cell["change"].data, abs=1e-3)
    widths = (means["upper"] - means["lower"]).to_numpy()
    assert widths == pytest.approx((cell["upper"] - cell["lower"]).data, rel=0.25)
    daily = study.what_if(days, delta=0.7, scenario="temperature-only")
    assert daily["value"].tolist() == pytest.approx(study.predict(days)[0.5].tolist(), abs=1e-4)
    assert (daily["upper"] - daily["lower"]).mean() >= widths[0]


def test_the_chance_of_exceeding_follows_the_quantiles(fitted):
    run = ozone.load(fitted / "out")
    day = pd.DataFrame([DAY])
    run.settings = replace(run.settings, standard=int(run.predict(day)[0.87].iloc[0]))
    row = run.what_if(day, 3, "temperature-only").iloc[0]
    assert row["chance"] == pytest.approx(0.13, abs=0.03) and row["warmed_chance"] > row["chance"]


def test_days_without_an_answer_keep_their_place(study, caplog):
    odd = [{}, {"tmmx": np.nan}, {"date": "2025-01-01"}, {"lon": -120.0}, {"tmmx": 51.0}]
    frame = pd.DataFrame([DAY | change for change in odd], index=list("aabcd"))
    result = study.what_if(frame, delta=1)
    assert "The frame has no sph" in caplog.text
    assert "1 row(s) are beyond what the fit saw" in caplog.text
    assert result.index.equals(frame.index)
    assert result["change"].notna().tolist() == [True, False, False, False, True]
    assert result["supported"].tolist() == [True, False, False, False, False]
    assert not study.what_if(frame[:1], delta=15)["supported"].item()


def test_projected_humidity_is_for_local_degrees(future, july):
    cell = future.fields.isel(x=8, y=8).sel(delta=1.07, period="July", quantile=0.5)
    degrees = 1.07 * cell["warming"].sel(month="July").mean().item()
    mean = future.what_if(july[1], degrees, "projected-humidity", by="month")
    expected = cell["change"].sel(scenario="projected-humidity").item()
    assert mean["change"].item() == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scenario": "wet"}, "Choose from: temperature-only"),
        ({"scenario": "fixed-vapour"}, "has no sph"),
        ({"delta": float("nan")}, "one number of °C"),
        ({"quantile": 0.42}, "no quantile 0.42"),
        ({"by": "week"}, "no column 'week'"),
    ],
)
def test_what_cannot_be_answered_is_refused(study, options, cause):
    with pytest.raises(ozone.OzoneError, match=cause):
        study.what_if(pd.DataFrame([DAY]), **options)


def test_predict_marks_weather_that_the_fit_never_saw(study, caplog):
    assert study.predict(pd.DataFrame([DAY])).attrs["unsupported"] == ()
    assert not caplog.text
    predicted = study.predict(pd.DataFrame([DAY, DAY | {"tmmx": 51.0}]))
    assert predicted.attrs["unsupported"] == (1,)
    assert "row 2, counting from 1, with tmmx of 51, where monitors saw" in caplog.text
