import geopandas as gpd
import numpy as np
import pytest
import shapely
import xarray as xr

from maps import Grid, MapError, Region, boundaries, project, states_at
from maps.boundaries import unproject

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
    assert shapely.coverage_union_all(grid.cells[grid.mask]).buffer(1).covers(grid.region.geometry)
    assert not np.any(np.array(grid.bounds) % 20_000)
    assert np.allclose(project(grid.lat, grid.lon), np.meshgrid(grid.x, grid.y), atol=0.01)


@pytest.mark.parametrize("typed", ["Illinois", "Washington", "-122.6,37.2,-121.5,38.2"])
def test_each_cell_stands_on_the_regions_land(typed):
    grid = Grid.covering(Region.parse([typed]))
    points = shapely.points(*project(*grid.land))
    assert shapely.dwithin(grid.region.geometry, points, 0.01).all()
    assert shapely.dwithin(grid.cells[grid.mask], points, 0.01).all()
    centres = shapely.centroid(grid.cells[grid.mask])
    inland = shapely.contains(grid.region.geometry, centres)
    assert 0 < inland.mean() < 1 and shapely.dwithin(points, centres, 0.01)[inland].all()


@pytest.mark.parametrize(
    ("state", "lat", "lon"),
    [("IL", 41.882, -87.628), ("CA", 37.779, -122.419), ("WA", 47.606, -122.332),
     ("TX", 31.759, -106.487), ("FL", 25.790, -80.135), ("MA", 41.283, -70.099)],
)  # fmt: skip
def test_cities_on_a_shore_or_a_border_have_a_cell(state, lat, lon):
    grid = Grid.covering(Region.parse([state]))
    assert shapely.contains_xy(grid.cells[grid.mask], *project(lat, lon)).sum() == 1


def test_the_allowance_for_the_shoreline_is_only_at_sea(tmp_path):
    drawn = shapely.box(*project(41.7, -87.9), *project(42.0, -87.4))
    on_land = drawn.intersection(boundaries.nation())
    gpd.GeoSeries([on_land], crs=5070).to_file(tmp_path / "chicago.gpkg")
    region = Region.parse([str(tmp_path / "chicago.gpkg")])
    west, south, east, north = drawn.bounds
    middle = (south + north) / 2
    shore = on_land.intersection(shapely.LineString([(west, middle), (east, middle)])).bounds[2]
    x = np.array([west - 2000, west + 2000, shore + 2000, shore + 9000])
    lat, lon = unproject(x, np.full(4, middle))
    assert region.holds(lat, lon).tolist() == [False, True, True, False]


def test_a_place_off_the_coast_that_one_area_holds_is_not_in_its_neighbour_too():
    boxes = [
        Region.parse([box]) for box in ("-71.2,42.2,-70.985,42.45", "-70.985,42.2,-70.8,42.45")
    ]
    harbour = shapely.points([project(42.3174, -70.9684)])
    assert not shapely.intersects(boundaries.nation(), harbour).any()
    held = boundaries.held_by([box.drawn[0] for box in boxes], harbour)
    assert held.tolist() == [[False], [True]]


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
