"""What the page says to someone who reads it without the run's files beside it."""

import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import ozone
from maps import project
from ozone.analyses.regions import write_regions
from ozone.report.page import write_report
from ozone.report.view import SYNTHETIC, View
from ozone.store.tables import write_csv
from tests.present.browsing import PHONE, choose, downloaded, on_screen, opened, pin
from tests.present.fake_run import HOSTILE, FakeRun
from tests.present.reading import HEADLINE, about, numbers, row_of

expect = pytest.importorskip("playwright.sync_api").expect

BROKEN = r"NaN|undefined|null|\[object"
FOCUS_IS_SEEN = """() => {
    const focused = document.activeElement;
    const box = focused.getClientRects()[0];
    const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
    const x = (left + Math.min(box.right, innerWidth)) / 2;
    const y = (top + Math.min(box.bottom, innerHeight)) / 2;
    return focused.contains(document.elementFromPoint(x, y)) ? "" : focused.outerHTML.slice(0, 90);
}"""


def reported(study, weights=None):
    write_regions(study, study.path, weights=weights)
    write_report(study, study.path)
    return study


def words_saved_with_the_map(page):
    page.evaluate(
        """() => { const pen = CanvasRenderingContext2D.prototype, write = pen.fillText;
        window.written = [];
        pen.fillText = function (...all) { written.push(all[0]); write.apply(this, all); }; }"""
    )
    name, _ = downloaded(page, "#save-image")
    return name, " ".join(page.evaluate("written"))


def test_expected_days_are_said_to_be_and_stand_beside_those_recorded(
    tab, fitted, hostile_polygons, tmp_path
):
    run = ozone.load(shutil.copytree(fitted / "out", tmp_path / "out"))
    write_regions(run, run.path, hostile_polygons)
    write_report(run, run.path)
    inside = run.monitors.query("inside")["site"]
    days = run.observed[run.observed["site"].isin(inside)].query("date.dt.month in (6, 7)")
    recorded = 61 * (days["value"] >= 71).groupby(days["site"], observed=True).mean().mean()
    assert recorded > 0
    with opened(tab, run) as page:
        assert "expected at 2024's emissions. The average monitor recorded" in page.inner_text(
            "#days"
        )
        card = pin(page, "Ohio")
        assert "expected in a summer at 2024's emissions" in card
        assert f"recorded {recorded:.1f} a summer in 2022–2024" in card
        states = pd.read_csv(downloaded(page, "#states .csv")[1])
        assert states["Days above 70 ppb recorded, 2022–2024"].tolist() == about([recorded])
        assert "Days above 70 ppb expected at 2024's emissions" in states
        own = pd.read_csv(downloaded(page, "#custom .csv")[1])
        assert own.filter(like="recorded").iloc[:, 0].notna().equals(own["Monitors"] > 0)


def test_a_share_of_people_is_worded_as_one_and_a_share_of_area_as_that(page, full, tab, tmp_path):
    row = full.table("regions/states-people").query("name == 'Ohio' and delta == 1").iloc[0]
    assert f"{1 - row['supported_share']:.0%} of its people live in places" in pin(page, "ohio")
    assert "Supported, % of people" in page.inner_text("#states thead")
    study = reported(FakeRun(("Ohio",)).write(tmp_path))
    with opened(tab.context.browser.new_page(offline=True), study) as by_area:
        assert re.search(r"\d% of its area is far", pin(by_area, "state ohio"))
        assert "Supported, % of area" in by_area.inner_text("#states thead")


@pytest.mark.parametrize(
    ("sign", "words"),
    [(0, "all live where the direction depends on humidity"), (1, "all live where all three")],
)
def test_everyone_is_counted_once(tab, tmp_path, sign, words):
    study = FakeRun(("Delaware",), humidity=True).write(tmp_path / "run")
    study.fields["robust_sign"] = study.fields["robust_sign"] * 0 + sign
    study.fields["supported"] = study.fields["supported"] * 0 + 1
    (tmp_path / "people.csv").write_text("fips,population\n10001,11883302\n10003,1\n10005,1\n")
    with opened(tab, reported(study, tmp_path / "people.csv")) as page:
        people = pin(page, "Delaware").split("People")[1]
    assert "11,883,304 residents" in people and words in people
    assert not re.search("none|11,900,000", people)


def test_a_monitor_is_as_supported_as_its_cell_and_gets_a_sentence(page, full):
    monitors = View(full).monitors
    is_supported = [full.at(it.lat, it.lon)["supported"].all() for it in monitors.itertuples()]
    grey = set(monitors["site"][~np.array(is_supported)])
    rows = page.locator("#sites tr.unsupported").all_inner_texts()
    assert {re.search(r"\d{9}", row)[0] for row in rows} == grey != set()
    assert all("Not supported" in row for row in rows)
    assert "The data do not support this place" in pin(page, min(grey))
    assert (
        "do not support" in pd.read_csv(downloaded(page, "#place .csv >> nth=0")[1])["Caveats"][0]
    )
    pin(page, monitors["site"][is_supported].iloc[-1])
    assert "ozone on a typical day" in page.inner_text("#place .verdict").lower()


def test_a_row_of_design_values_is_of_one_monitor(tab, tmp_path):
    study = FakeRun(("Ohio",)).write(tmp_path)
    values = study.table("design_values").astype({"change": float})
    values[["design_value", "warmed_design_value"]] = 60.0
    planted = ["design_value", "change", "lower", "upper", "warmed_design_value"]
    values.loc[values["site"] == "000000003", planted] = [71, -0.02, -0.5, 0.5, 70]
    values.loc[values["site"] == "000000004", planted] = [70, 2.0, 1.5, 2.5, 72]
    write_csv(values, tmp_path / "design_values.csv")
    with opened(tab, reported(study)) as page:
        assert "71 ppb for 2011–2013, at the highest monitor, Monitor 3" in pin(page, "state ohio")
        row = page.locator("#place table", has_text="Highest once warmed").locator("tbody")
        assert "Monitor 4 (000000004) 70 +2.00 (+1.50 to +2.50) 72" in " ".join(
            row.inner_text().split()
        )


@pytest.mark.parametrize("options", [{}, PHONE], ids=["desktop", "phone"])
def test_a_link_into_the_demo_keeps_its_banner_in_sight(browser, full, options):
    with opened(browser.new_page(offline=True, **options), full, "#place=county:39049") as page:
        assert page.evaluate("scrollY") > 100
        expect(page.locator(".banner")).to_be_in_viewport(ratio=0.99)
        banner, title = (page.locator(it).bounding_box() for it in (".banner", "#place-title"))
        assert title["y"] >= banner["y"] + banner["height"]
        assert page.title().startswith("Franklin County, OH · Synthetic")


def test_what_is_saved_names_its_place_and_case_and_keeps_its_caveats(page, full):
    choose(page, delta=0.5)
    pin(page, "39049")
    name, words = words_saved_with_the_map(page)
    assert "franklin-county-oh" in name and "0.5" in name
    for part in (SYNTHETIC, "Franklin County, OH", "0.5 °C of warming", "not a projection"):
        assert part in words
    for button in page.locator("button.csv").all():
        page.wait_for_timeout(150)  # Chromium drops more than ten downloads in a second.
        with page.expect_download() as download:
            button.click()
        assert download.value.suggested_filename.startswith("synthetic-indiana-and-ohio-")
        table = pd.read_csv(download.value.path(), dtype=str).fillna("")
        assert table["Caveats"].str.contains(f"{SYNTHETIC} .*not a projection").all()
        assert set(table["Study"]) == {"Indiana and Ohio"}
        assert not table.stack().str.match(r"'?[+−]?[\d.]+ (\(|to )").any()

    table = pd.read_csv(downloaded(page, "#place .csv >> nth=0")[1])
    assert table["Table"][0].startswith("Franklin County, OH: Change in ozone with 0.5 °C")
    assert list(table)[1:4] == [f"Temperatures alone{end}" for end in ("", ", lower", ", upper")]
    stated = row_of(full, "regions/counties", "39049", HEADLINE | {"delta": 0.5})
    assert table.iloc[1, 1:10].tolist() == about(stated)


def test_search_puts_the_largest_first_and_says_when_there_are_more(tab, tmp_path):
    study = FakeRun(("conus",), (0.5,), (1.0,), ("July",), refits=0).write(tmp_path)
    with opened(tab, reported(study)) as page:
        page.fill("#search", "Franklin County")
        assert page.locator("#matches li").first.inner_text().startswith("Franklin County, OH")
        assert re.match(r"The first 10 of 2\d matches", page.inner_text("#search-status"))
        page.fill("#search", "Denver")
        assert page.locator("#matches li").first.inner_text() == "Denver, CO city"
        assert "The first 70 of 3,108" in page.inner_text("#counties .shown")


def test_the_readout_names_the_largest_city_near_and_a_click_pins_it(page, full):
    page.mouse.move(*on_screen(page, full, *project(40.05, -82.93)))  # Among its suburbs.
    readout = page.inner_text("#readout")
    assert readout.startswith("Near Columbus, OH")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#place-title")).to_have_text(readout.split(" · ")[0])
    assert "in Franklin County, OH" in page.inner_text("#place")
    typical = page.locator("#place tr", has_text="Typical day").inner_text()
    assert numbers(typical) == numbers(readout)[2:]
    card = page.inner_text("#place")
    page.reload()
    page.wait_for_selector("body[data-ready]")
    assert page.inner_text("#place") == card


def test_a_sort_shows_its_top_stays_in_the_address_and_back_returns_to_it(page):
    frame = page.locator("#counties .scroll")
    frame.evaluate("it => it.scrollTop = 2000")
    page.click("#counties thead button >> text=Temperatures alone, ppb")
    assert frame.evaluate("it => it.scrollTop") == 0
    cells = page.locator("#counties td:nth-child(3)").all_inner_texts()
    assert numbers(cells[0])[0] == max(numbers(cell)[0] for cell in cells)
    page.reload()
    page.wait_for_selector("body[data-ready]")
    assert page.locator("#counties td:nth-child(3)").all_inner_texts() == cells

    row = page.locator("#counties tbody button").nth(40)
    row.click()
    expect(page.locator("#place-title")).to_have_text(row.inner_text())
    expect(row).not_to_be_in_viewport()
    page.go_back()
    expect(row).to_be_focused()
    expect(row).to_be_in_viewport()
    assert page.locator("#counties td:nth-child(3)").all_inner_texts() == cells


def test_a_states_report_prints_all_its_counties(tab, tmp_path):
    study = reported(FakeRun(("Ohio",)).write(tmp_path))
    with opened(tab, study) as page:
        sheets = PdfReader(io.BytesIO(page.pdf(format="Letter"))).pages
    text = "".join("".join(sheet.extract_text().split()) for sheet in sheets)
    assert text.count("County,OH") == 88


@pytest.mark.parametrize(
    "options", [{"viewport": {"width": 1100, "height": 500}}, PHONE], ids=["laptop", "phone"]
)
def test_the_focus_is_never_hidden(browser, full, options):
    with opened(browser.new_page(offline=True, **options), full) as page:
        hidden = []
        for start, key in (("#search", "Tab"), ("#counties .csv", "Shift+Tab")):
            page.focus(start)
            for _ in range(45):
                page.keyboard.press(key)
                hidden.append(page.evaluate(FOCUS_IS_SEEN))
    assert list(filter(None, hidden)) == []


def test_on_a_phone_the_search_is_on_the_first_screen(browser, future):
    with opened(browser.new_page(offline=True, **PHONE), future) as page:
        expect(page.locator("#search")).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize(
    ("options", "caveat", "verdict"),
    [
        ({}, "This run has no humidity", "rises by temperatures alone"),
        ({"humidity": True, "refits": 0}, "establishes no direction", "has no intervals"),
    ],
    ids=["no humidity", "no intervals"],
)
def test_a_page_says_what_its_run_lacks(tab, tmp_path, options, caveat, verdict):
    with opened(tab, reported(FakeRun(("Indiana",), **options).write(tmp_path))) as page:
        assert caveat in page.inner_text("#sureness")
        assert verdict in pin(page, "Kokomo")
        assert not re.search(BROKEN, page.inner_text("body"))
        assert caveat in words_saved_with_the_map(page)[1]
        assert caveat in pd.read_csv(downloaded(page, "#states .csv")[1])["Caveats"][0]
        if "refits" in options:
            assert not {"Rises", "Falls"} & set(page.locator("td.text").all_inner_texts())


def test_an_area_of_ones_own_has_a_card_and_a_link(page, full):
    page.click(f"#custom tbody button >> text='{HOSTILE[1]}'")
    expect(page.locator("#place-title")).to_have_text(HOSTILE[1])
    typical = page.locator("#place tr", has_text="Typical day").inner_text()
    assert numbers(typical) == about(row_of(full, "regions/custom", HOSTILE[1], HEADLINE))
    assert "place=area" in page.url and not re.search(BROKEN, page.inner_text("#place"))


def test_the_alert_on_poor_skill_goes_wherever_the_result_does(tab, tmp_path):
    study = FakeRun(("Delaware",), synthetic=False).write(tmp_path)
    skill = study.table("skill")
    skill.loc[skill["model"] == "climatology", "value"] = 0.3
    write_csv(skill, tmp_path / "skill.csv")
    with opened(tab, reported(study)) as page:
        assert "worse than the climatology" in page.inner_text("#alert")
        page.click("nav a[href='#methods']")
        expect(page.locator(".banner")).to_be_in_viewport()
        assert "Do not rely" in page.inner_text(".banner")
        assert "Do not rely" in words_saved_with_the_map(page)[1]
        assert "Do not rely" in pd.read_csv(downloaded(page, "#states .csv")[1])["Caveats"][0]
