import geopandas as gpd
import numpy as np
import pytest
import shapely
import xarray as xr

from maps import Grid, MapError, Region, boundaries, project, states_at

COLUMBUS, DENVER = (39.96, -83.0), (39.74, -104.99)


@pytest.mark.parametrize(
    ("typed", "codes"),
    [
        (["Ohio"], {"OH"}),
        (["oh"], {"OH"}),
        (["39"], {"OH"}),
        (["6", "04"], {"CA", "AZ"}),
        (["4", "6"], {"AZ", "CA"}),
        (["Ohio 1 9"], {"OH", "AL", "CT"}),
        (["West", "Virginia"], {"WV"}),
        (["West Virginia", "Virginia"], {"WV", "VA"}),
        (["north-carolina,S. Carolina"], {"NC", "SC"}),
        (["Washington, D.C."], {"DC"}),
        (["Washington"], {"WA"}),
        (["OR and IN"], {"OR", "IN"}),
    ],
)
def test_states_as_people_type_them(typed, codes):
    assert set(Region.parse(typed).states) == codes


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (["Ohoi"], "Did you mean Ohio"),
        (["Alaska"], "outside the 48"),
        ([""], "empty"),
        (["4-6"], "not a state.*EPA region"),
        (["Ohio", "4.6"], "not a state"),
        (["3", "9"], "not a state"),
        (["-80,38,-85,42"], "west, south, east, north"),
        (["38,-85,42,-80"], "no land"),
        (["80,38,85,42"], "negative longitudes"),
        (["-85,38,-80"], "four numbers"),
        (["nowhere.gpkg"], "does not exist"),
    ],
)
def test_a_bad_region_names_its_cause(typed, cause):
    with pytest.raises(MapError, match=cause):
        Region.parse(typed)


@pytest.mark.parametrize("typed", [["-100,35,-90,40"], ["260", "35", "270", "40"]])
def test_a_box_follows_its_parallels(typed):
    inside = Region.parse(typed).contains([35.02, 34.98, 39.98, 40.02], [-95] * 4)
    assert inside.tolist() == [True, False, True, False]


def test_a_polygon_file_is_a_region(tmp_path):
    path = tmp_path / "my basin.gpkg"
    gpd.GeoSeries([shapely.box(-84, 39, -82, 41)], crs=4326).to_crs(3857).to_file(path)
    region = Region.parse([str(path)])
    assert region.name == "my basin"
    assert region.contains(*zip(COLUMBUS, DENVER, strict=True)).tolist() == [True, False]


def test_one_states_monitors_do_not_paint_the_country():
    on_the_state_line = (39.09, -84.51)  # Across the river from Cincinnati.
    assert Region.around(*zip(COLUMBUS, on_the_state_line, strict=True)).states == ("OH",)


def test_monitors_across_the_country_paint_it_all():
    centres = boundaries.states().drop(["46", "50"]).representative_point().to_crs(4269)
    assert len(Region.around(centres.y, centres.x).states) == 49


def test_a_point_at_sea_takes_the_nearest_state():
    assert states_at([39.96, 24.4], [-83.0, -81.8]).tolist() == ["OH", "FL"]


def test_the_national_grid():
    grid = Grid.covering(Region.conus())
    assert grid.mask.shape == (146, 231)
    assert abs(grid.mask.sum() - 19_520) < 20
    assert not np.any(np.array(grid.bounds) % 20_000)
    assert np.allclose(project(grid.lat, grid.lon), np.meshgrid(grid.x, grid.y), atol=0.01)


def test_a_region_smaller_than_a_cell_is_covered():
    grid = Grid.covering(Region.parse(["DC"]))
    assert shapely.union_all(grid.cells[grid.mask]).covers(grid.region.geometry)


@pytest.mark.parametrize("typed", ["Ohio,KY", "-85,38,-80,42"])
def test_a_grid_survives_netcdf(typed, tmp_path):
    grid = Grid.covering(Region.parse([typed]))
    grid.template().to_netcdf(tmp_path / "grid.nc")
    again = Grid.from_dataset(xr.load_dataset(tmp_path / "grid.nc"))
    assert (again.region.name, again.transform) == (grid.region.name, grid.transform)
    assert np.array_equal(again.mask, grid.mask)
    assert again.region.geometry.area == pytest.approx(grid.region.geometry.area, rel=1e-4)
