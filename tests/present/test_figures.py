import cartopy.crs as ccrs
import geopandas as gpd
import numpy as np
import pytest
import shapely
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.text import Text

from maps.plotting.figure import compose
from maps.plotting.outlines import Outlines
from maps.plotting.panels import projection
from maps.plotting.scales import GREY
from ozone.errors import SettingsError
from ozone.present.figures import sheets
from ozone.present.view import SYNTHETIC, View
from tests.present.fake_run import HOSTILE, FakeRun

pytestmark = pytest.mark.usefixtures("offline")


def composed(study, name):
    view = View(study)
    return compose(dict(sheets(view))[name], view.grid, Outlines.around(view.grid))


def own_axes(crs):
    return Figure(figsize=(8, 8)).add_subplot(projection=crs)


def check_colours(study, ax, **case):
    """Compare the pixels at cells' centres with the colours that `response.nc` calls for."""
    canvas = FigureCanvasAgg(ax.figure)
    for artist in [*ax.lines, *ax.patches, *(it for it in ax.collections if it.get_zorder() > 1)]:
        artist.set_visible(False)
    if ax.get_legend():
        ax.get_legend().remove()
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255
    cells = study.response.sel(model="silu-resnet", **case).to_dataframe().query("mask == 1")
    places = ax.projection.transform_points(
        ccrs.Geodetic(), cells["lon"].values, cells["lat"].values
    )
    column, row = ax.transData.transform(places[:, :2]).astype(int).T
    expected = colormaps["RdBu_r"](0.5 + cells["change"] / View(study).scale.limit / 2)[:, :3]
    expected[cells["supported"] == 0] = to_rgb(GREY)
    assert 0 < cells["supported"].mean() < 1
    np.testing.assert_allclose(pixels[row, column], expected, atol=0.02)


def test_each_panel_shows_the_case_that_its_title_names(study):
    panels = [ax for ax in composed(study, "levels").axes if ax.get_title()]
    assert panels[1].get_title() == "(b) Quantile 0.10, +1 °C"
    check_colours(study, panels[1], quantile=0.1, delta=1.0, period="Overall")


def test_exactly_the_supported_cells_whose_interval_spans_zero_are_hatched(study):
    (hatching,) = [
        it for it in composed(study, "response").axes[0].patches if isinstance(it, PathPatch)
    ]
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
    drawn = dict(sheets(View(FakeRun(refits=0, synthetic=False).write(tmp_path))))
    assert {sheet.banner for sheet in drawn.values()} == {""}
    assert "intervals" not in drawn
    assert not drawn["response"].panels[0].hatched.any()


def test_many_shifts_run_over_several_figures(tmp_path):
    study = FakeRun(quantiles=(0.5,), deltas=(-1.0, 0.0, 1.0, 2.0, 3.0, 4.0)).write(tmp_path)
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
