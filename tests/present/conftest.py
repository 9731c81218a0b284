import shutil
import socket

import geopandas as gpd
import pytest
import shapely
from PIL import Image

from maps import boundaries
from ozone.analyses.regions import write_regions
from ozone.recipes import HUMIDITY_MODEL
from ozone.report.publishing import publish, redraw
from ozone.response.scenarios import SCENARIOS, Scenario
from ozone.store.contents import Section, TextTable
from tests.present.browsing import opened
from tests.present.fake_run import HOSTILE, FakeRun
from tests.present.fake_run import SCENARIOS as HUMID

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge")
NO_NETWORK = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip("No Chromium is on PATH.")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=NO_NETWORK)


@pytest.fixture(scope="module")
def tab(browser):
    """One tab for all the tests that need no options of their own: a new one takes a second."""
    return browser.new_page(offline=True)


@pytest.fixture
def page(tab, full):
    with opened(tab, full) as page:
        yield page


@pytest.fixture(scope="session")
def hostile_polygons(tmp_path_factory):
    """Three boxes in Ohio, named as code that a page, a spreadsheet or a plot might run."""
    path = tmp_path_factory.mktemp("polygons") / "areas.geojson"
    boxes = [shapely.box(west, 39.5, west + 1, 40.5) for west in (-84.5, -83.5, -82.5)]
    gpd.GeoDataFrame({"name": HOSTILE}, geometry=boxes, crs=4326).to_file(path)
    return path


@pytest.fixture(scope="session")
def study(tmp_path_factory, hostile_polygons):
    """A run over Ohio and Indiana, with its regional tables."""
    study = FakeRun().write(tmp_path_factory.mktemp("run"))
    write_regions(study, study.path, hostile_polygons)
    return study


@pytest.fixture(scope="session")
def full(tmp_path_factory, hostile_polygons):
    """The same with humidity, 1,000 people in each county, an analysis, and its report."""
    study = FakeRun(humidity=True).write(tmp_path_factory.mktemp("full"))
    people = tmp_path_factory.mktemp("weights") / "people.csv"
    counties = boundaries.counties().query("state in ('OH', 'IN')").index
    people.write_text("fips,population\n" + "".join(f"{code},1000\n" for code in counties))
    write_regions(study, study.path, hostile_polygons, people)

    def render(_, folder):
        Image.new("RGB", (30, 20), "teal").save(folder / "chart.png")
        rows = [[HOSTILE[1], "−1.50", "1,200"], ['Say "@x", twice', "+0.25", "-2+3"]]
        table = TextTable("Planted", ["Name", "Change", "Count"], rows)
        return Section("An analysis", [HOSTILE[0]], [table], {"chart.png": "A teal box"})

    publish(study, "planted", {}, render)
    return study


@pytest.fixture(
    params=[
        (["calmer"], "both assumptions about wind"),
        ([*HUMID, "calmer"], "all four assumptions about humidity and wind"),
        ([*HUMID, "calmer", "gusty"], "all five assumptions about humidity and wind"),
    ],
    ids=["two", "four", "five"],
)
def other_scenarios(request, tmp_path):
    """A run with scenarios of a developer's own, and how its report must speak of them all."""
    names, words = request.param
    SCENARIOS.append(Scenario("calmer", "less wind", "it drops", "wind", HUMIDITY_MODEL))
    SCENARIOS.append(Scenario("gusty", "more wind", "it rises", "wind", HUMIDITY_MODEL))
    try:
        run = FakeRun(("Delaware",), (0.5,), (1.0,), humidity=True, scenarios=names)
        study = run.write(tmp_path)
        redraw(study, figures=False)
        yield study, words
    finally:
        del SCENARIOS[-2:]


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """Block sockets, and give cartopy an empty data folder that must stay empty."""
    import cartopy

    def refuse(*address):
        raise AssertionError(f"Drawing used the network: {address}")

    folder = tmp_path / "cartopy"
    folder.mkdir()
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    for key in ("data_dir", "pre_existing_data_dir"):
        monkeypatch.setitem(cartopy.config, key, folder)
    yield
    assert not list(folder.iterdir())
