"""Areas' design values against hand calculations, and the briefing as its readers get it."""

import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from pypdf import PdfReader

import ozone
from ozone.analyses.attainment import find_attainment
from ozone.cli.main import main
from ozone.report.attainment import render_attainment
from ozone.report.view import View
from ozone.store.contents import read_section
from tests.present.browsing import opened
from tests.present.conftest import browser, tab  # noqa: F401
from tests.present.fake_run import HOSTILE

RELEASED = Path(__file__).parents[1] / "study/released"
CASE = "scenario == 'fixed-vapour' and delta == 0.7"


def planted(study, fourth_highest, changes):
    """The run with only these monitors' days, {site: three years' values}, and these changes."""
    run = ozone.load(study.path)
    dates = pd.date_range("2022-01-01", "2024-12-31")
    run.observed = pd.concat(
        pd.DataFrame({"site": site, "date": dates, "value": np.take(values, dates.year - 2022)})
        for site, values in fourth_highest.items()
    )
    for table in run.design_value_tables.values():
        if "lower" in table:
            table["change"] = table["site"].map(changes)
            table["lower"] = table["change"] - 0.5
            table["upper"] = table["change"] + 0.5
    return run


@pytest.fixture(scope="module")
def sites(study):
    """Two monitors in the region and one just outside it."""
    inside = study.monitors["inside"]
    return *study.monitors["site"][inside][:2], study.monitors["site"][~inside].iloc[0]


def rows(result, table="areas", key="name"):
    return result.tables[table].query(CASE).set_index(key)


def test_the_highest_monitor_controls_and_another_may_once_warmed(study, sites):
    first, second, _ = sites
    run = planted(study, {first: [72, 73, 73], second: [71, 71, 72]}, {first: 0.5, second: 3.0})
    result = find_attainment(run)
    area = rows(result, key="region").loc["all"]
    assert (area["design_value"], area["site"], area["last_year"]) == (72, first, 2024)
    assert (area["warmed_design_value"], area["warmed_site"]) == (74, second)
    assert (area["cut_needed_now"], area["cut_needed"]) == (2, 4)
    change = 214 / 3 + 3 - 218 / 3
    assert area[["change", "lower", "upper"]].tolist() == pytest.approx(
        [change, change - 0.5, change + 0.5], abs=2e-3
    )
    monitors = rows(result, "monitors", "site")
    assert monitors.loc[second, "response_factor"] == pytest.approx(1 + 9 / 214, abs=1e-4)
    assert monitors["chance"].max() < area["chance"] < 1 - (1 - monitors["chance"]).prod()
    assert (monitors["warmed_chance"] > monitors["chance"]).all()
    assert area["expected_lower"] < monitors["expected"].max() < area["expected"]


def test_a_monitor_at_the_edge_of_the_standard_has_an_even_chance(study, sites):
    record = {sites[0]: [71] * 3, sites[1]: [70] * 3}
    monitors = rows(
        find_attainment(planted(study, record, dict.fromkeys(sites, 0.0))), "monitors", "site"
    )
    assert monitors.loc[sites[1], "chance"] < 0.5 < monitors.loc[sites[0], "chance"]
    to_the_edge = (70.5 - monitors["expected"]).to_dict()
    monitors = rows(find_attainment(planted(study, record, to_the_edge)), "monitors", "site")
    np.testing.assert_allclose(monitors["warmed_chance"], 0.5, atol=0.001)


def test_an_unknown_change_at_the_controlling_monitor_is_not_taken_for_none(study, sites):
    run = planted(study, {sites[0]: [80] * 3, sites[1]: [60] * 3}, {sites[1]: 2.0})
    area = rows(find_attainment(run), key="region").loc["all"]
    assert area["design_value"] == 80 and "not known" in area["note"]
    assert area[["change", "warmed_design_value", "warmed_chance", "cut_needed"]].isna().all()


def test_years_of_progress_need_a_clear_fall(study, sites):
    run = planted(study, {sites[0]: [130, 100, 70], sites[1]: [70] * 3}, dict.fromkeys(sites, 3.0))
    areas = rows(find_attainment(run, pd.DataFrame({"area": ["falls", "flat"], "site": sites[:2]})))
    assert areas.loc["falls", "years_of_progress"] == pytest.approx(3 / 30, rel=0.15)
    assert np.isnan(areas.loc["flat", "years_of_progress"])


def test_a_monitor_beyond_the_region_controls_its_own_area_and_not_the_region(study, sites):
    first, _, outside = sites
    run = planted(study, {first: [65] * 3, outside: [82] * 3}, dict.fromkeys(sites, 1.0))
    at = study.monitors.set_index("site").loc[outside]
    table = pd.DataFrame(
        [("listed", first, ""), ("listed", outside, ""), ("far", first, ""), ("far", "", "06037")],
        columns=["area", "site", "fips"],
    )
    result = find_attainment(run, table)
    assert rows(result, key="region").loc[["all", "39"], "design_value"].tolist() == [65, 65]
    assert rows(result, key="region").loc["listed", "warmed_design_value"] == 83
    assert rows(result, key="region").loc["far", "name"] == "far (part)"
    around = [shapely.Point(at["lon"], at["lat"]).buffer(0.01)]
    drawn = gpd.GeoDataFrame({"name": ["drawn"]}, geometry=around, crs=4326)
    assert rows(find_attainment(run, drawn)).loc["drawn", "site"] == outside
    wide = drawn.set_geometry([around[0].buffer(5)], crs=4326)
    assert rows(find_attainment(run, wide)).loc["drawn (part)", "site"] == outside


def test_a_monitor_that_was_not_trained_on_still_controls_its_area(smallest, run_quickly, tmp_path):
    days = ozone.read_monitors(smallest["aqs"])
    never_in_july = (
        pd.date_range("2022-01-01", "2024-12-31").to_series().loc[lambda d: d.dt.month != 7]
    )
    values = np.random.default_rng(0).integers(20, 60, len(never_in_july))
    values[::30] = 150
    winter = pd.DataFrame({"date": never_in_july, "value": values, "lat": 40.0, "lon": -83.0})
    days = pd.concat([days, winter.assign(site="390490001", name="Roof")], ignore_index=True)
    folders = {"out": tmp_path / "out", "cache": tmp_path / "cache"}
    for _ in ("read", "from the cache"):
        run = run_quickly(**smallest | folders | {"aqs": days}, unit="ppb")
        assert (
            run.table("design_values_counties").set_index("region").loc["39049", "design_value"]
            == 150
        )
    ohio = run.attainment()["areas"].iloc[0]
    assert (ohio["site"], ohio["design_value"]) == ("390490001", 150) and np.isnan(ohio["change"])
    assert "has no weather for that monitor" in read_section(run.path / "attainment").paragraphs[2]


def test_rows_without_an_area_are_counted(study, sites):
    table = pd.DataFrame({"area": ["A", "", "A"], "site": sites})
    assert "passed over: 1, first row 2" in find_attainment(study, table).notes[0]


def test_what_cannot_be_judged_is_refused_with_its_cause(study, sites):
    with pytest.raises(ozone.OzoneError, match="None of the areas"):
        find_attainment(study, pd.DataFrame({"area": ["LA"], "fips": ["06037"]}))
    run = planted(study, {sites[0]: [60] * 3}, {})
    run.observed = run.observed[run.observed["date"].dt.month == 7]
    with pytest.raises(ozone.OzoneError, match="all months"):
        find_attainment(run)
    with pytest.raises(ozone.OzoneError, match="ozone rerun"):
        find_attainment(ozone.load(RELEASED / "v1"))


@pytest.fixture(scope="module")
def briefed(study, sites, tmp_path_factory):
    folder = tmp_path_factory.mktemp("briefed")
    shutil.copytree(study.path, folder / "run")
    names = ["Lake Shore", *HOSTILE, "../Lake/shore"]
    pd.DataFrame({"area": names, "site": sites[0]}).to_csv(folder / "areas.csv", index=False)
    assert main(["attainment", str(folder / "run"), "--areas", str(folder / "areas.csv")]) == 0
    return ozone.load(folder / "run")


def test_the_briefing_is_one_page_with_the_numbers_of_the_tables(briefed):
    areas = briefed.table("attainment/areas")
    ohio = areas.query(f"region == 'all' and {CASE}").iloc[0]
    own = briefed.table("design_values").query(f"current and {CASE}")
    assert ohio["design_value"] == own["design_value"].max()
    assert ohio["warmed_design_value"] == own["warmed_design_value"].max()
    (page,) = PdfReader(briefed.path / "attainment/briefing.pdf").pages
    text = " ".join(page.extract_text().split())
    assert f"of Ohio for 2022–2024 is {ohio['design_value']:.0f} ppb" in text
    assert f"we expect {ohio['expected']:.0f} ppb for 2025–2027" in text
    assert ohio["site"] in text and "SYNTHETIC" in text and "unofficial" in text

    assert set(HOSTILE) < set(areas["name"])
    assert "'=1+1" in (briefed.path / "attainment/areas.csv").read_text(encoding="utf-8")
    assert len(list(briefed.path.glob("attainment/briefings/*.pdf"))) == 5


def test_the_report_finds_an_area_and_prints_it_on_one_page(tab, briefed):  # noqa: F811
    with opened(tab, briefed) as page:
        page.fill("#search", "lake shore")
        page.click("#matches li:has-text('Lake Shore briefing')")
        page.wait_for_selector("#place img")
        assert "The ozone design value of Lake Shore" in page.inner_text("#place")
        link = "#" + page.url.partition("#")[2]
        assert page.pdf().count(b"/Type /Page\n") == 1
    with opened(tab, briefed, link) as page:
        assert page.inner_text("#place-title") == "Lake Shore"


def test_a_run_without_its_neighbours_changes_gives_their_values_alone(study, sites):
    """As a released run is."""
    run = planted(study, {sites[0]: [65] * 3, sites[2]: [82] * 3}, dict.fromkeys(sites, 1.0))
    del run.design_value_tables["design_values_nearby"]
    area = rows(find_attainment(run, pd.DataFrame({"area": "both", "site": sites}))).loc["both"]
    assert area["design_value"] == 82 and np.isnan(area["change"])


@pytest.mark.parametrize(
    ("level", "words"),
    [(30, "be less than 1%"), (59, "be up to "), (70, "% to "), (150, "be more than 99%")],
)
def test_a_range_of_chances_reads_plainly_at_its_ends(study, sites, tmp_path, level, words):
    run = planted(study, {sites[0]: [level] * 3}, {sites[0]: 0.0})
    values = run.design_value_tables["design_values"]
    values.loc[values["scenario"] == "fixed-vapour", "change"] += 6
    section = render_attainment(find_attainment(run), View(run), tmp_path)
    assert words in section.paragraphs[2].partition("that chance")[2][:28]
