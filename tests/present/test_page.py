"""The report in headless Chromium."""

import re
import shutil

import numpy as np
import pytest

from ozone.present.view import SYNTHETIC
from ozone.run_folder.tables import read_csv
from tests.present.fake_run import HOSTILE

playwright = pytest.importorskip("playwright.sync_api")

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge")
NUMBER = r"[+−]?\d+\.\d+"
PIXEL = """([x, y]) => {
  const map = document.getElementById("map"), box = map.getBoundingClientRect();
  const [[west, east], [south, north]] = [map.layout.xaxis.range, map.layout.yaxis.range];
  return [box.left + box.width * (x - west) / (east - west),
          box.top + box.height * (north - y) / (north - south)];
}"""


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip("No Chromium is on PATH.")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser, study):
    """The open report, which must make no request, log no error and raise no dialog."""
    address, faults = (study.path / "report.html").as_uri(), []
    page = browser.new_page(offline=True)
    page.on("request", lambda it: it.url.startswith((address, "data:")) or faults.append(it.url))
    page.on("console", lambda it: it.type == "error" and faults.append(it.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.goto(address)
    page.wait_for_selector("body[data-ready]")
    yield page
    page.close()
    assert faults == []


def numbers(text):
    return [float(number.replace("−", "-")) for number in re.findall(NUMBER, text)]


def choose(page, control, value):
    page.select_option(f"#{control}", str(value))
    page.wait_for_selector("body[aria-busy=false]")


def stated(cell):
    """What the readout should say of a cell of `response.nc`."""
    values = [float(cell[name]) for name in ("lat", "lon", "change", "lower", "upper")]
    values[1] *= -1
    return pytest.approx([value for value in values if np.isfinite(value)], abs=0.00501)


def test_each_control_leads_to_the_value_in_response_nc(page, study):
    cell, states = study.response.isel(y=12, x=14), read_csv(study.path / "regions" / "states.csv")
    case = {"model": "silu-resnet", "quantile": 0.5, "delta": 1.0, "period": "Overall"}
    counties = study.table("regions/counties")
    franklin, seen = counties[counties["region"] == "39049"].set_index(list(case))["change"], set()
    for control, value in {
        "quantile": 0.1,
        "period": "June",
        "delta": 0.5,
        "model": "relu-fnn",
    }.items():
        case[control] = value
        choose(page, control, value)
        page.locator("#map").scroll_into_view_if_needed()
        page.mouse.move(0, 0)
        page.mouse.move(*page.evaluate(PIXEL, [float(cell.x) / 1000, float(cell.y) / 1000]))
        playwright.expect(page.locator("#readout")).to_contain_text("Ohio")
        readout = page.inner_text("#readout")
        assert numbers(readout) == stated(cell.sel(case))
        ohio = states.set_index(["name", *case]).loc[("Ohio", *case.values()), "change"]
        row = page.inner_text("#states tr:has-text('Ohio') .change")
        assert numbers(row) == pytest.approx([ohio], abs=0.00501)
        row = page.inner_text("#counties tr:has-text('Franklin, OH') .change")
        assert numbers(row) == pytest.approx([franklin[tuple(case.values())]], abs=0.00501)
        seen.add(readout)
    assert len(seen) == 4


def test_the_map_and_the_table_work_by_keyboard(page, study):
    page.focus("#monitors")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowUp")
    first = numbers(page.inner_text("#readout"))
    page.keyboard.press("ArrowUp")
    moved = numbers(page.inner_text("#readout"))
    assert moved[0] - first[0] == pytest.approx(0.18, abs=0.02)  # 20 km north.
    cells = study.response.sel(model="silu-resnet", quantile=0.5, delta=1.0, period="Overall")
    nearest = np.hypot(cells.lat - moved[0], cells.lon + moved[1]).argmin(...)
    assert moved == stated(cells.isel(nearest))

    page.focus("#custom [data-column=change] button")
    for descending in (False, True):
        page.keyboard.press("Enter")
        changes = numbers(" ".join(page.locator("#custom td.change").all_inner_texts()))
        assert changes == sorted(set(changes), reverse=descending)
        assert len(changes) == 3


def test_the_page_keeps_names_as_text_and_fits_a_phone(page):
    assert page.inner_text("body").startswith(SYNTHETIC)
    assert set(page.locator("#custom .name").all_inner_texts()) == set(HOSTILE)
    assert page.locator("#curves figcaption").all_inner_texts() == HOSTILE
    assert HOSTILE[0] in page.inner_text("pre")
    assert page.inner_text("#highest tbody th").startswith(HOSTILE[1])
    page.set_viewport_size({"width": 360, "height": 740})
    page.wait_for_selector("#map .main-svg[width='328']")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
