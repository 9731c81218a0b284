"""The report in headless Chromium."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from PIL import Image
from pypdf import PdfReader

from maps import boundaries, project
from maps.panels import GREY, MIXED
from ozone.analyses.regions import write_regions
from ozone.report.figures import briefing
from ozone.report.finding import finding_text
from ozone.report.page import write_report
from ozone.report.view import SYNTHETIC, View, rows_for
from ozone.store.tables import write_csv
from tests.present.browsing import PHONE, choose, downloaded, on_screen, opened, pin, share_of_frame
from tests.present.fake_run import HOSTILE, SCENARIOS, FakeRun
from tests.present.reading import BOUNDS, HEADLINE, THREE, about, answers_in, numbers, row_of

playwright = pytest.importorskip("playwright.sync_api")


def extra_days(study, areas, code, delta):
    """An area's rows of extra days, with one for each scenario."""
    name = f"regions/{areas}-exceedances"
    table = pd.concat([study.table(name), study.table(f"{name}-scenarios")])
    return table[(table["region"] == code) & (table["delta"] == delta)]


def test_the_first_screen_has_the_finding_and_a_map_and_no_jargon(page, full):
    assert page.inner_text("body").startswith(SYNTHETIC)
    for part in (".headline", "#sureness", "#provenance", "#search", "#map"):
        playwright.expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    assert "Not real" in page.inner_text("#provenance")
    assert not re.search("quantile|SiLU|ReLU|warning", page.inner_text("#finding"), re.IGNORECASE)
    printed = finding_text(full)
    assert page.inner_text(".headline") in printed
    details = page.locator("#details p").all_inner_texts()[2:]
    assert details == [line[2:] for line in printed.splitlines() if line.startswith("- ")]


def test_the_map_is_coloured_only_where_the_sign_is_robust(page, full):
    cells = full.response.sel(HEADLINE)
    answers = [cells["change"].sel(model="silu-resnet"), *cells["scenario_change"]]
    least = np.min([abs(it.transpose("y", "x")) for it in answers], axis=0) * cells[
        "robust_sign"
    ].transpose("y", "x")
    limit = float(page.inner_text("#ticks :last-child").split("+")[1])
    assert limit == briefing(View(full)).panels[0].scale.limit
    expected = colormaps["RdBu_r"](0.5 + least / limit / 2)[..., :3]
    expected[cells["robust_sign"].transpose("y", "x") == 0] = to_rgb(MIXED)
    expected[~View(full).supported()] = to_rgb(GREY)
    image = np.asarray(Image.open(io.BytesIO(page.locator("#map").screenshot())))[..., :3] / 255
    across, down = share_of_frame(full, *np.meshgrid(full.grid.x, full.grid.y))
    seen = image[(down * image.shape[0]).astype(int), (across * image.shape[1]).astype(int)]
    agrees = np.isclose(seen, expected, atol=0.03).all(axis=-1)[full.grid.mask]
    assert agrees.mean() > 0.7  # Lines, names and hatching cover the rest.
    assert "Direction depends on humidity" in page.inner_text("#keys")


def test_each_control_moves_the_readout_and_every_table(page, full):
    cell, case, seen = full.response.isel(y=12, x=14), dict(HEADLINE), set()
    for control, value in {"quantile": 0.1, "period": "June", "delta": 0.5}.items():
        case[control] = value
        choose(page, **{control: value})
        page.mouse.move(*on_screen(page, full, cell.x, cell.y))
        readout = page.inner_text("#readout")
        assert numbers(readout) == about([cell.lat, -cell.lon, *answers_in(cell, case)])
        seen.add(readout)
        for table, name, file, code in [
            ("states", "Ohio", "regions/states", "39"),
            ("counties", "Clark County, OH", "regions/counties", "39023"),
            ("custom", HOSTILE[1], "regions/custom", None),
            ("sites", "Monitor 3 ", "sites", "000000003"),
        ]:
            if table == "counties" and page.is_visible("#counties .all"):
                page.click("#counties .all")
            shown = numbers(page.locator(f"#{table} tr", has_text=name).inner_text())
            stated = row_of(full, file, code or name, case)
            assert shown[:9] == about(stated)
    assert len(seen) == 3
    days = extra_days(full, "states", "39", 0.5)
    shown = numbers(page.locator("#states tr", has_text="Ohio").inner_text())
    changes = days[["days_change", "lower", "upper"]].to_numpy().ravel()
    assert shown[9:] == about([days["days"].iloc[0], *changes])
    peak = page.locator("#peaks tr", has_text="Monitor 3 ").inner_text()
    assert numbers(peak)[:3] == [1.0, 0.5, 1.5]
    assert "Yes, in 1 of 3" in peak  # 69 ppb, and 2 more with water vapour held.
    assert "Incomplete" in page.locator("#peaks tr", has_text="000000001").inner_text()

    page.mouse.move(*on_screen(page, full, cell.x, cell.y))
    at = cell.sel(case)
    paper_days = [at[f"exceedance_{end}"] for end in BOUNDS]
    humid_days = [
        at[f"scenario_exceedance_{end}"].sel(scenario=name) for name in SCENARIOS for end in BOUNDS
    ]
    for show, values in {
        SCENARIOS[1]: [at[f"scenario_{it}"].sel(scenario=SCENARIOS[1]) for it in BOUNDS],
        "relu-fnn": [at["change"].sel(model="relu-fnn")],
        "days": paper_days + humid_days,
        "days-temperature-only": paper_days,
        f"days-{SCENARIOS[1]}": humid_days[3:],
    }.items():
        choose(page, show=show)
        page.mouse.move(*on_screen(page, full, cell.x, cell.y))
        assert numbers(page.inner_text("#readout"))[2:] == about(values)


def test_what_does_not_follow_the_controls_says_so_and_headings_stay(page):
    unlabelled = """[...document.querySelectorAll("table, figure, img")].filter((it) =>
        !/(Follows|not follow) the map's controls/.test(it.closest("section").innerText)
    ).length"""
    assert page.evaluate(unlabelled) == 0
    page.locator("#counties .scroll").scroll_into_view_if_needed()
    page.eval_on_selector("#counties .scroll", "it => it.scrollTop = 900")
    tops = [page.locator(f"#counties {it}").first.bounding_box()["y"] for it in (".scroll", "th")]
    assert tops[1] == pytest.approx(tops[0], abs=1)


def test_off_the_map_the_readout_clears_and_an_old_runs_shore_takes_the_nearest_cell(tab, tmp_path):
    study = FakeRun(released=True).write(tmp_path)
    write_regions(study, tmp_path)
    write_report(study, tmp_path)
    with opened(tab, study) as page:
        check_the_shore(page, study)


def check_the_shore(page, full):
    towns = View(full).cities
    uncovered = towns[~full.grid.mask[cell_index(full, towns)]]
    town = uncovered.query("population > 15000").iloc[0]
    hint = page.inner_text("#readout")
    page.mouse.move(*on_screen(page, full, town.x, town.y))
    assert "(nearest cell)" in page.inner_text("#readout")
    page.mouse.move(*on_screen(page, full, *project(38.3, -84.0)))  # Kentucky.
    assert page.inner_text("#readout") == hint
    page.mouse.move(*on_screen(page, full, town.x, town.y))
    page.mouse.move(1, 1)
    assert page.inner_text("#readout") == hint

    card = pin(page, f"{town['name']} {town.state}")
    nearest = full.at(town.lat, town.lon).set_index(["model", *HEADLINE])
    nearest = nearest.loc["silu-resnet", *HEADLINE.values()]
    assert f"nearest cell, whose centre is {nearest['distance_km']:.0f} km away" in card
    shown = numbers(page.locator("#place tr", has_text="Typical day").inner_text())
    assert shown[:3] == about(nearest[list(BOUNDS)])


def cell_index(study, towns):
    return tuple(
        np.abs(axis - towns[[name]].to_numpy()).argmin(axis=1)
        for axis, name in ((study.grid.y, "y"), (study.grid.x, "x"))
    )


def test_a_national_run_has_every_county_and_its_coastal_and_border_cities(tab, tmp_path):
    study = FakeRun(("conus",), (0.5,), (1.0,), ("July",), refits=0, size=0.5).write(tmp_path)
    write_regions(study, tmp_path)
    write_report(study, tmp_path)
    with opened(tab, study) as page:
        for name in ("Chicago", "San Francisco", "Seattle", "El Paso"):
            town = boundaries.cities().query("name == @name").iloc[0]
            card = pin(page, name)
            assert card.startswith(f"{name}, {town.state}")
            assert "cell that holds it" in card
            nearest = study.at(town.lat, town.lon).query("period == 'Overall'")["change"][:1]
            assert numbers(page.inner_text("#place tbody")) == about(nearest)
        assert pin(page, "orleans parish").startswith("Orleans Parish, LA")
        assert "of 3,108 rows" in page.inner_text("#counties .shown")


def test_places_are_found_as_people_type_them(page):
    for text, first in {
        "columbus": "Columbus, OH",
        "Columbus, Indiana": "Columbus, IN",
        "ft. wayne": "Fort Wayne, IN",
        "cincin": "Cincinnati, OH",
        "saint joseph county": "St. Joseph County, IN",
        "franklin county oh": "Franklin County, OH",
        "39049": "Franklin County, OH",
        "OH": "Ohio",
        "00-000-0004": "Monitor 4 (000000004)",
        "=1+1": "=1+1",
    }.items():
        page.fill("#search", text)
        assert page.locator("#matches li").first.inner_text().startswith(first), text
    page.fill("#search", "Chicago, IL")
    assert "This report covers Indiana and Ohio" in page.inner_text("#search-status")


def test_a_place_shows_all_that_the_run_knows_of_it(page, full):
    monitor = full.monitors.set_index("site").loc["000000003"]
    county = boundaries.counties().loc[monitor["county"]]
    card = pin(page, monitor["county"])
    assert page.inner_text("#place-title") == f"{county['name']} County, {county['state']}"
    for level, name in ((0.1, "Low day (10th percentile)"), (0.5, "Typical day")):
        shown = numbers(page.locator("#place tr", has_text=name).inner_text())
        case = HEADLINE | {"quantile": level}
        assert shown == about(row_of(full, "regions/counties", county.name, case))
    days = extra_days(full, "counties", county.name, 1.0).loc[:, "days":"highest_year"]
    shown = page.locator("#place table", has_text="Extra days").locator("tbody")
    assert numbers(shown.inner_text()) == about(days.to_numpy().ravel())
    assert "69 ppb for 2011–2013, at the highest monitor, Monitor 3" in card
    row = page.locator("#place tr", has_text="Water vapour held").last.inner_text()
    cells = "Water vapour held +4.00 (+3.50 to +4.50) 73 0.5 °C 1 of 1"
    assert row.split() == cells.split()
    assert "1,000 residents" in card

    choose(page, delta=0.5)
    assert "with 0.5 °C of warming" in page.inner_text("#place")
    assert "too incomplete" in pin(page, "000000001")
    assert "88,000 residents" in pin(page, "ohio")


def test_the_pin_is_drawn_at_the_place(page, full):
    town = View(full).cities.query("name == 'Kokomo'").iloc[0]
    darkness = """([across, down]) => {
        const map = document.getElementById("map");
        const at = [across * map.width + 6, down * map.height];
        return map.getContext("2d").getImageData(...at, 1, 1).data[0];
    }"""
    spot = list(map(float, share_of_frame(full, town.x, town.y)))
    before = page.evaluate(darkness, spot)
    pin(page, "kokomo")
    assert page.evaluate(darkness, spot) == 0x11 != before
    page.check("#zoom")
    page.wait_for_selector("body[aria-busy=false]")
    assert page.evaluate(darkness, [0.5, 0.5]) == 0x11


def test_a_link_reopens_the_case_and_the_place(browser, page, full):
    choose(page, show=SCENARIOS[0], quantile=0.1, delta=0.5, period="July")
    card = pin(page, "Dayton OH")
    page.click("nav a[href='#methods']")
    with opened(browser.new_page(offline=True), full, "#" + page.url.split("#")[1]) as again:
        assert again.inner_text("#place") == card
        assert again.inner_text("#explorer") == page.inner_text("#explorer")
        assert again.input_value("#show") == SCENARIOS[0]
        again.evaluate("location.hash = 'delta=1&quantile=0.9&place=city:<b>Paris'")
        playwright.expect(again.locator("#link-note")).to_contain_text("0.9, city <b>Paris")
        assert (again.input_value("#delta"), again.input_value("#quantile")) == ("1.0", "0.5")
        playwright.expect(again.locator("#place")).to_be_hidden()


def test_the_map_is_saved_with_its_title_and_legend(page):
    choose(page, period="July")
    page.evaluate(
        """() => { const pen = CanvasRenderingContext2D.prototype, write = pen.fillText;
        window.written = [];
        pen.fillText = function (...all) { written.push(all[0]); write.apply(this, all); }; }"""
    )
    name, file = downloaded(page, "#save-image")
    words = " ".join(page.evaluate("written"))
    assert name.startswith("synthetic-indiana-and-ohio-change-in-ozone-on-a-typical-day")
    for part in ("#map-title", "#scale-label", "#keys li", ".banner"):
        assert page.inner_text(part) in words
    assert "July 2014" in words
    assert "Monitors: planted" in words
    pixels = np.asarray(Image.open(file))[..., :3] / 255
    assert pixels.shape[1] == 1800
    assert np.isclose(pixels, to_rgb(MIXED), atol=0.01).all(axis=-1).mean() > 0.03


def test_every_table_downloads_whole_with_text_as_text(page, full):
    pin(page, "ohio")
    assert page.locator("table").count() == page.locator("button.csv").count()
    choose(page, period="June")
    table = pd.read_csv(downloaded(page, "#counties .csv")[1], dtype={"Code": str})
    assert len(table) == 180 == page.locator("#counties tbody tr").count()
    franklin = table.set_index("Code").loc["39049"]
    stated = row_of(full, "regions/counties", "39049", HEADLINE | {"period": "June"})
    assert franklin.filter(like=", ppb").tolist() == about(stated)
    assert (franklin["Period"], franklin["People"]) == ("June 2014", 1000)
    own = pd.read_csv(downloaded(page, "#custom .csv")[1])
    assert set(own["Name"]) == {HOSTILE[0], "'=1+1", HOSTILE[2]}
    planted = pd.read_csv(downloaded(page, "#analysis-planted .csv")[1]).iloc[:, :3]
    assert planted.to_numpy().tolist() == [
        ["'=1+1", -1.5, "1200"],
        ['Say "@x", twice', 0.25, "'-2+3"],
    ]
    assert len(pd.read_csv(downloaded(page, "#place .csv >> nth=0")[1])) == 2


def test_names_stay_text_and_an_analysis_is_shown(page):
    assert set(page.locator("#custom tbody button").all_inner_texts()) == set(HOSTILE)
    captions = page.locator("#curves figcaption").all_inner_texts()
    assert [text.rsplit(" ", 1)[0] for text in captions] == HOSTILE
    assert pin(page, "alert").startswith(HOSTILE[0])
    assert HOSTILE[0] in page.inner_text("#analysis-planted")
    assert page.eval_on_selector("img[alt='A teal box']", "it => it.naturalWidth") == 30


def test_a_place_prints_on_one_page(page):
    def pages(paper):
        return len(PdfReader(io.BytesIO(page.pdf(format=paper))).pages)

    assert pages("Letter") > 3
    pin(page, "Monitor 3")
    assert (pages("Letter"), pages("A4")) == (1, 1)
    page.emulate_media(media="print")
    for part in (".banner", "#place", "#map", "#keys", "#map-credits"):
        assert page.is_visible(part)


def test_everything_works_by_keyboard(page, full):
    keys = page.keyboard
    for key in ("Tab", "Tab", "ArrowUp"):
        keys.press(key)
    first = numbers(page.inner_text("#readout"))
    keys.press("ArrowUp")
    moved = numbers(page.inner_text("#readout"))
    assert moved[0] - first[0] == pytest.approx(0.18, abs=0.02)  # 20 km north.
    nearest = np.hypot(full.response.lat - moved[0], full.response.lon + moved[1]).argmin(...)
    assert moved[2:] == about(answers_in(full.response.isel(nearest), HEADLINE))

    for key in ("Tab", "ArrowDown"):
        keys.press(key)
    assert "show=temperature-only" in page.url
    for _ in range(2):
        keys.press("Shift+Tab")
    keys.type("columbus")
    for key in ("ArrowDown", "Enter"):
        keys.press(key)
    playwright.expect(page.locator("#place")).to_be_focused()
    assert page.inner_text("#place-title") == "Columbus, IN"

    page.focus("#custom thead button >> text=Temperatures alone")
    for descending in (True, False):
        keys.press("Enter")
        cells = page.locator("#custom td:nth-child(3)").all_inner_texts()
        changes = [numbers(cell)[0] for cell in cells]
        assert changes == sorted(set(changes), reverse=descending)
        assert len(changes) == 3


def test_it_fits_a_phone_and_works_by_touch(browser, full):
    with opened(browser.new_page(offline=True, **PHONE), full) as page:
        playwright.expect(page.locator("#provenance")).to_be_in_viewport()
        page.touchscreen.tap(*on_screen(page, full, *project(39.96, -83.0)))
        assert ", OH" in page.inner_text("#readout")
        page.fill("#search", "toledo")
        page.tap("#matches li")
        playwright.expect(page.locator("#place-title")).to_have_text("Toledo, OH")
        playwright.expect(page.locator("#place-title")).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_place_with_every_quantile_and_no_estimate_of_its_peaks(tab, tmp_path):
    levels = tuple(np.arange(1, 20) / 20)
    study = FakeRun(("Delaware",), levels, (1.0,), ("July",), humidity=True).write(tmp_path)
    values = study.table("design_values").assign(change=np.nan, warmed_design_value=np.nan)
    write_csv(values, tmp_path / "design_values.csv")
    write_regions(study, tmp_path)
    write_report(study, tmp_path)
    with opened(tab, study) as page:
        assert "No change is estimated" in pin(page, "Delaware")
        assert "Not estimated" in page.inner_text("#peaks tbody")
        assert len(PdfReader(io.BytesIO(page.pdf(format="Letter"))).pages) == 1


def test_without_scripts_the_finding_and_the_states_still_show(browser, full):
    plain = browser.new_page(offline=True, java_script_enabled=False)
    with opened(plain, full, scripts=False) as page:
        assert page.is_visible(".headline")
        shown = numbers(page.inner_text("#beside table").split("Ohio")[1])
        assert shown == about(row_of(full, "regions/states", "39", HEADLINE))


def test_a_released_run_with_one_monitor_and_no_refits_works_too(tab, tmp_path):
    study = FakeRun(("Delaware",), (0.9,), refits=0, released=True).write(tmp_path)
    write_regions(study, tmp_path)
    write_report(study, tmp_path)
    with opened(tab, study) as page:
        card = pin(page, "000000000")
        assert "The fourth-highest day of 2013 had 66 ppb" in card
        assert "High day (90th percentile)" in card
        pin(page, "Dover")
        assert not re.search(r"NaN|undefined|null|Design value", page.inner_text("body"))
        assert "90% interval" not in page.inner_text("#opening")


def test_a_page_follows_whatever_scenarios_the_run_has(tab, other_scenarios):
    study, words = other_scenarios
    with opened(tab, study) as page:
        texts = [pin(page, "Dover"), page.inner_text("body")]
        for show in page.locator("#show option").all():
            choose(page, show=show.get_attribute("value"))
            texts += [page.inner_text("#map-note"), page.inner_text("#scale-label")]
        extra_days = page.locator("#place table", has_text="Extra days")
        assert extra_days.locator("tbody tr").count() == len(study.scenarios)
    text = " ".join(texts)
    assert f"Red or blue only where {words} agree" in text
    assert not re.search(f"NaN|undefined|null|{THREE}", text)


def test_a_future_is_named_and_has_its_range_between_models(tab, future):
    case = {"quantile": 0.5, "delta": 1.07, "period": "Overall", "scenario": "projected-humidity"}
    row = rows_for(future.table("regions/states-scenarios"), case).iloc[0]
    ends = row[["models_lower", "models_upper"]].tolist()
    with opened(tab, future) as page:
        menu = page.locator("#delta option")
        assert menu.all_inner_texts() == ["SSP2-4.5, 2041–2060", "SSP5-8.5, 2041–2060"]
        assert page.input_value("#delta") == "1.07"
        cell = page.locator("#states tbody td").nth(5)
        assert numbers(cell.inner_text()) == pytest.approx(ends, abs=0.006)
        page.click("#states tbody button")
        card = page.inner_text("#place-facts")
        assert f"ranges from {cell.inner_text()} ppb between climate models" in card
        page.select_option("#period", "June")
        page.wait_for_selector("#place-facts h3:has-text('June 2025')")
        assert "between climate models" not in page.inner_text("#place-facts")
