import re
from pathlib import Path

import cartopy.crs as ccrs
import geopandas as gpd
import numpy as np
import pytest
import shapely
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text

import ozone
from data_pipeline.errors import SettingsError
from maps import Grid, Region, boundaries
from maps.figure import compose, compose_slide
from maps.panels import GREY, MIXED, Outlines
from ozone.analyses.regions import write_regions
from ozone.report import finding as opening
from ozone.report.figures import briefing, projection, sheets
from ozone.report.view import SYNTHETIC, View
from tests.present.fake_run import HOSTILE, SCENARIOS, FakeRun
from tests.present.reading import HEADLINE, THREE

VERSION_2 = Path(__file__).parents[1] / "study/released/v2"
pytestmark = pytest.mark.usefixtures("offline")


def composed(study, name):
    view = View(study)
    sheet = briefing(view) if name == "briefing" else dict(sheets(view))[name]
    return (compose_slide if sheet.is_slide else compose)(
        sheet, view.grid, Outlines.around(view.grid)
    )


def own_axes(crs):
    return Figure(figsize=(8, 8)).add_subplot(projection=crs)


def painted(ax, cells):
    """Return the colour of the pixel at each cell's centre."""
    canvas = FigureCanvasAgg(ax.figure)
    for artist in [*ax.lines, *ax.patches, *ax.texts]:
        artist.set_visible(False)
    if ax.get_legend():
        ax.get_legend().remove()
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255
    crs = getattr(ax, "projection", projection())
    places = crs.transform_points(ccrs.Geodetic(), cells["lon"].values, cells["lat"].values)
    column, row = ax.transData.transform(places[:, :2]).astype(int).T
    return pixels[row, column]


def cells_of(study, names, **case):
    return study.response.sel(case)[[*names, "supported", "mask"]].to_dataframe().query("mask == 1")


def check_colours(study, ax, name="change", **case):
    """Compare the pixels at cells' centres with the colours that `response.nc` calls for."""
    cells = cells_of(study, [name], model="silu-resnet", **case)
    limit = ax.figure.axes[-1].get_xlim()[1]
    expected = colormaps["RdBu_r"](0.5 + cells[name] / limit / 2)[:, :3]
    expected[cells["supported"] == 0] = to_rgb(GREY)
    assert 0 < cells["supported"].mean() < 1
    np.testing.assert_allclose(painted(ax, cells), expected, atol=0.02)


def with_regions(run, folder):
    study = run.write(folder)
    write_regions(study, folder)
    return study


def test_the_three_panels_are_the_three_answers(full):
    panels = [ax for ax in composed(full, "scenarios").axes if ax.get_title()]
    assert [ax.get_title()[4:] for ax in panels] == [
        "Temperatures alone",
        "Water vapour held",
        "Relative humidity held",
    ]
    check_colours(full, panels[0], **HEADLINE)
    check_colours(full, panels[2], "scenario_change", scenario=SCENARIOS[1], **HEADLINE)


@pytest.mark.parametrize(("name", "sign"), [("robust", -1), ("briefing", 1)])
def test_red_and_blue_are_only_where_the_sign_is_robust(name, sign, tmp_path):
    study = with_regions(FakeRun(("Ohio",), size=sign, humidity=True), tmp_path)
    cells = cells_of(study, ["robust_sign"], **HEADLINE).query("supported")
    colours = painted(composed(study, name).axes[0], cells)
    is_mixed = np.isclose(colours, to_rgb(MIXED), atol=0.01).all(axis=1)
    assert np.array_equal(is_mixed, cells["robust_sign"] == 0)
    leaning = np.sign(colours[:, 0] - colours[:, 2])[~is_mixed]
    assert (leaning == cells["robust_sign"][~is_mixed]).mean() > 0.95  # The rest are near white.
    assert set(cells["robust_sign"]) >= {0, sign}


def test_the_briefing_states_the_finding_over_cities_and_counties(full):
    figure = composed(full, "briefing")
    words = " ".join(text.get_text() for text in figure.texts).replace("\n", " ")
    assert opening.title(View(full)) in words and SYNTHETIC in words
    assert figure.get_figwidth() / figure.get_figheight() == pytest.approx(16 / 9)
    assert ". " not in opening.title(View(full))
    assert "GeoNames" in words
    names = {text.get_text() for text in figure.axes[0].texts}
    assert {"Columbus", "Indianapolis", "Cleveland"} <= names
    assert "Chicago" not in names


def test_each_figures_scale_fits_its_own_case(tmp_path):
    study = with_regions(FakeRun(("Ohio",), deltas=(1.0, 10.0)), tmp_path)
    limits = {name: sheet.panels[0].scale.limit for name, sheet in sheets(View(study))}
    largest = abs(cells_of(study, ["change"], model="silu-resnet", **HEADLINE)["change"]).max()
    assert largest / 1.5 < limits["response"] < 1.5 * largest < limits["levels"] / 4


def test_a_national_briefing_has_county_lines_too():
    grid = Grid.covering(Region.conus())
    outlines = Outlines.around(grid)
    assert outlines.counties.is_empty
    franklin = boundaries.counties().geometry["39049"].boundary
    assert outlines.with_counties(grid).counties.distance(franklin.centroid) < 25_000


def test_a_run_with_no_daily_lows_has_no_figure_of_them(tmp_path):
    study = FakeRun(("Delaware",), pattern=True).write(tmp_path)
    study.record["variables"] = ["tmmx"]
    drawn = dict(sheets(View(study)))
    assert "day-night" not in drawn
    assert [panel.title for panel in drawn["warming"].panels] == ["Daily highs"]


def test_each_panel_shows_the_case_that_its_title_names(study):
    panels = [ax for ax in composed(study, "levels").axes if ax.get_title()]
    assert panels[1].get_title() == "(b) Quantile 0.10, +1 °C"
    check_colours(study, panels[1], quantile=0.1, delta=1.0, period="Overall")


def test_exactly_the_supported_cells_whose_interval_spans_zero_are_hatched(study):
    (hatching,) = [it for it in composed(study, "response").axes[0].patches if it.get_hatch()]
    cells = study.response.sel(model="silu-resnet", quantile=0.5, delta=1.0, period="Overall")
    spans = (cells["lower"] <= 0) & (cells["upper"] >= 0) & (cells["supported"] == 1)
    area = shapely.build_area(shapely.MultiLineString(hatching.get_path().to_polygons()))
    assert spans.any()
    assert np.array_equal(shapely.contains_xy(area, *np.meshgrid(cells.x, cells.y)), spans)


@pytest.mark.parametrize("crs", [ccrs.PlateCarree(), ccrs.LambertConformal(), projection()])
def test_drawing_onto_a_users_own_axes(study, crs):
    ax = own_axes(crs)
    assert study.draw(ax, quantile=0.1, delta=0.5, period="july") is ax
    assert SYNTHETIC in ax.get_title()
    check_colours(study, ax, quantile=0.1, delta=0.5, period="July")


def test_a_users_extent_is_kept(study):
    ax = own_axes(ccrs.PlateCarree())
    ax.set_extent([-84, -82, 39, 41], ccrs.PlateCarree())
    assert study.draw(ax).get_extent() == pytest.approx((-84, -82, 39, 41))


def test_a_case_or_axes_that_cannot_be_drawn_say_what_can(study):
    with pytest.raises(SettingsError, match=r"Choose from: 0\.1, 0\.5"):
        study.draw(own_axes(ccrs.PlateCarree()), quantile=0.9)
    with pytest.raises(SettingsError, match="cartopy axes"):
        study.draw(own_axes(None))


def test_every_figure_carries_the_credits(study):
    assert {HOSTILE[2] in sheet.credits for _, sheet in sheets(View(study))} == {True}


def test_a_real_run_has_no_synthetic_label_and_one_without_refits_no_intervals(tmp_path):
    drawn = dict(sheets(View(FakeRun(("Delaware",), refits=0, synthetic=False).write(tmp_path))))
    assert {sheet.banner for sheet in drawn.values()} == {""}
    assert "intervals" not in drawn
    assert not drawn["response"].panels[0].hatched.any()


def test_many_shifts_run_over_several_figures(tmp_path):
    study = with_regions(FakeRun(("Delaware",), (0.5,), (-1.0, 0.0, 1.0, 2.0, 3.0, 4.0)), tmp_path)
    panels = [p for name, sheet in sheets(View(study)) if "levels" in name for p in sheet.panels]
    assert [panel.title.split()[-2] for panel in panels] == ["−1", "+0", "+1", "+2", "+3", "+4"]


@pytest.mark.parametrize("name", ["=1+1", "$x^$"])
def test_a_regions_name_stays_text(name, tmp_path):
    path = tmp_path / f"{name}.geojson"
    gpd.GeoSeries([shapely.box(-84, 39, -82, 41)], crs=4326).to_file(path)
    study = FakeRun(region=(str(path),)).write(tmp_path)
    study.record["credits"] = HOSTILE
    figure = composed(study, "response")
    FigureCanvasAgg(figure).draw()  # Read as mathematics, the text would fail here.
    words = " ".join(text.get_text() for text in figure.findobj(Text))
    assert all(text in words for text in [name, *HOSTILE])


def drawn(study, **case):
    """What `study.draw` paints at each supported cell, its colour bar's limit, and its title."""
    ax = study.draw(own_axes(projection()), **case)
    limit = ax.figure.axes[-1].get_xlim()[1]
    cells = cells_of(study, [], delta=case.get("delta", View(study).delta))
    return painted(ax, cells[cells["supported"] == 1]), limit, ax.get_title()


def check_drawn(study, answers, **case):
    """The map has the answer nearest to zero where `answers` share a sign, and else yellow."""
    colours, limit, title = drawn(study, **case)
    supported = View(study).supported(case.get("delta"))
    values = np.array([field.transpose("y", "x").data[supported] for field in answers])
    nearest = np.take_along_axis(values, abs(values).argmin(axis=0)[None], axis=0)[0]
    expected = colormaps["RdBu_r"](0.5 + nearest / limit / 2)[:, :3]
    expected[(values.min(axis=0) < 0) & (values.max(axis=0) > 0)] = to_rgb(MIXED)
    np.testing.assert_allclose(colours, expected, atol=0.02)
    assert limit / 1.5 < abs(nearest).max() < 1.5 * limit
    return title


@pytest.mark.parametrize(("days", "delta"), [(False, 1.0), (True, 0.5)])
def test_a_map_is_drawn_for_one_scenario_or_for_what_all_share(full, days, delta):
    stored = full.response.sel(HEADLINE | {"delta": delta, "model": "silu-resnet"})
    name = "exceedance_change" if days else "change"
    humid = [stored[f"scenario_{name}"].sel(scenario=one) for one in SCENARIOS]
    assert (stored[name] * humid[1] < 0).any()
    case = {"days": days, "delta": delta}
    title = check_drawn(full, [stored[name], *humid], **case)
    assert "The scenario with the smallest change, where all three agree" in title
    assert ("Extra days above 70 ppb" in title) == days
    title = check_drawn(full, humid[1:], scenario=SCENARIOS[1], **case)
    assert "relative humidity held" in title
    title = check_drawn(full, [stored[name]], model="silu-resnet", **case)
    assert "SiLU ResNet, temperatures alone" in title


def test_the_other_network_is_drawn_and_has_neither_scenarios_nor_days(full):
    stored = full.response["change"].sel(HEADLINE | {"model": "relu-fnn"})
    assert "ReLU FNN" in check_drawn(full, [stored], model="relu-fnn")
    for case, cause in [
        ({"model": "relu-fnn", "days": True}, "no extra days"),
        ({"model": "relu-fnn", "scenario": SCENARIOS[0]}, "'temperature-only' alone"),
        ({"model": "silu-resnet-humidity"}, "go by their scenario"),
        ({"scenario": "wetter"}, "Choose from: temperature-only, fixed-vapour"),
    ]:
        with pytest.raises(SettingsError, match=cause):
            full.draw(own_axes(projection()), **case)


def test_version_2_draws_every_scenario_and_the_extra_days_that_it_has():
    study = ozone.load(VERSION_2)
    stored = study.response.sel(HEADLINE | {"model": "silu-resnet"})
    check_drawn(study, [stored["change"], *stored["scenario_change"]])
    check_drawn(study, [stored["scenario_change"][0]], scenario=SCENARIOS[0])
    title = check_drawn(study, [stored["exceedance_change"]], days=True)
    assert "temperatures alone" in title
    with pytest.raises(ozone.OzoneError, match=r"extra days under.*ozone rerun"):
        study.draw(own_axes(projection()), scenario=SCENARIOS[0], days=True)


def test_the_finding_and_the_figures_follow_whatever_scenarios_the_run_has(other_scenarios):
    study, words = other_scenarios
    view = View(study)
    figures = dict(sheets(view), briefing=briefing(view))
    count = len(study.scenarios)
    assert len(figures["scenarios"].panels) == count
    assert len(figures["exceedances"].panels) == 1 + count
    texts = [opening.finding_text(study), drawn(study)[2]]
    for name in ("scenarios", "robust", "exceedances", "briefing"):
        figure = compose(figures[name], view.grid, Outlines.around(view.grid))
        texts += [text.get_text() for text in figure.findobj(Text)]
    texts += [f"{sheet.title} {sheet.subtitle}" for sheet in figures.values()]
    assert words in figures["robust"].title
    assert "Less wind (it drops)" in texts[0]
    assert not re.search(THREE, " ".join(texts))
