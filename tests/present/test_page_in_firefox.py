"""The report's main behaviours in headless Firefox."""

import base64
import io
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from PIL import Image
from pypdf import PdfReader

from maps.panels import MIXED
from tests.present.fake_run import HOSTILE
from tests.present.firefox import firefox
from tests.present.reading import HEADLINE, about, answers_in, numbers, row_of


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("No Firefox is on PATH.")
    with firefox(program, tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture
def tab(browser, full):
    browser.open((full.path / "report.html").as_uri())
    yield browser
    assert browser.faults == []


def test_search_controls_link_and_print(tab, full):
    tab.press("#search", *"franklin county oh", "Enter")
    tab.press("#period", "ArrowUp")
    stated = row_of(full, "regions/counties", "39049", HEADLINE | {"period": "July"})
    assert numbers(tab.text("#place tbody tr:last-child")) == about(stated)
    card = tab.text("#place")
    tab.open(tab.evaluate("location.href"))
    assert tab.text("#place") == card
    paper = base64.b64decode(tab.do("browsingContext.print")["data"])
    assert len(PdfReader(io.BytesIO(paper)).pages) == 1


def test_the_map_is_read_by_keyboard_and_saved_and_so_is_a_table(tab, full):
    tab.press("#map", "ArrowUp")
    lat, west, *shown = numbers(tab.text("#readout"))
    nearest = np.hypot(full.response.lat - lat, full.response.lon + west).argmin(...)
    assert shown == about(answers_in(full.response.isel(nearest), HEADLINE))
    pixels = np.asarray(Image.open(tab.download("#save-image", "png")))[..., :3] / 255
    assert np.isclose(pixels, to_rgb(MIXED), atol=0.01).all(axis=-1).mean() > 0.03
    own = pd.read_csv(tab.download("#custom .csv", "csv"))
    assert set(own["Name"]) == {HOSTILE[0], "'=1+1", HOSTILE[2]}


def test_it_fits_a_phone(tab):
    tab.do("browsingContext.setViewport", viewport={"width": 360, "height": 740})
    tab.press("#search", *"toledo", "Enter")
    assert tab.text("#place-title") == "Toledo, OH"
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
