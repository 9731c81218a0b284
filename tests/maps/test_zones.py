"""Regional means against cases worked by hand, on four cells in Kansas:

1 2
3 4
"""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from maps import Grid, Region, boundaries
from maps.zones import CountyWeights, RasterWeights, Zones

WEST, SOUTH = -200_000, 1_700_000
FIELD = np.array([[1.0, 2.0], [3.0, 4.0]])


def box(west, south, east, north):
    """A box in km from the grid's south-west corner."""
    return shapely.box(*(np.array([west, south, east, north]) * 1000 + [WEST, SOUTH] * 2))


def zones(*shapes, field=FIELD, weights=None):
    x, y = WEST + np.array([10e3, 30e3]), SOUTH + np.array([30e3, 10e3])
    grid = Grid(x, y, np.ones((2, 2), bool), Region("test", (box(0, 0, 200, 40),)))
    return Zones.of(gpd.GeoSeries(shapes), grid, np.isfinite(field), weights)


def test_cells_count_by_their_overlap():
    triangle = shapely.Polygon(np.array([(0, 0), (40e3, 0), (0, 40e3)]) + np.array([WEST, SOUTH]))
    means = zones(box(0, 0, 40, 40), box(15, 20, 35, 40), box(21, 1, 22, 2), triangle).mean(FIELD)
    assert means == pytest.approx([2.5, (5 * 1 + 15 * 2) / 20, 4, (1 / 2 + 3 + 4 / 2) / 2])


def test_a_cell_with_no_value_is_left_out_and_reported():
    field = np.array([[1.0, np.nan], [3.0, 4.0]])
    whole = zones(box(0, 0, 40, 40), field=field)
    assert whole.mean(field) == pytest.approx([8 / 3])
    assert whole.coverage["mapped_share"].tolist() == [0.75]


def test_an_area_off_the_cells_takes_the_nearest_only_if_that_is_near():
    apart = zones(box(45, 25, 50, 30), box(150, 25, 160, 30), box(0, 45, 10, 50))
    np.testing.assert_array_equal(apart.mean(FIELD), [2, np.nan, np.nan])
    assert apart.coverage["nearest_cell"].tolist() == [True, False, False]


def test_a_population_raster_weights_cells_by_the_people_inside_the_area():
    counts = np.zeros((20, 20))
    counts[2, 2], counts[15, 12], counts[15, 18] = 300, 100, 5000
    people = RasterWeights(counts, rasterio.Affine(2000, 0, WEST, 0, -2000, SOUTH + 40_000))
    weighted = zones(box(0, 0, 30, 40), box(0, 0, 20, 20), weights=people)
    assert weighted.mean(FIELD) == pytest.approx([(300 * 1 + 100 * 4) / 400, 3])
    assert weighted.coverage["weighting"].tolist() == ["population", "area"]


def test_a_county_table_weights_each_countys_mean():
    grid = Grid.covering(Region.parse(["Ohio"]))
    people = pd.Series({"39035": 3.0, "39061": 1.0})
    counties = Zones.of(boundaries.counties().geometry[people.index], grid, grid.mask)
    state = Zones.of(
        boundaries.states().geometry[["39"]], grid, grid.mask, CountyWeights(people, ())
    )
    cleveland, cincinnati = counties.mean(grid.lat)
    assert (cleveland, cincinnati) == pytest.approx((41.42, 39.2), abs=0.05)
    assert state.mean(grid.lat) == pytest.approx([(3 * cleveland + cincinnati) / 4])
    assert state.population == pytest.approx([4])


def test_states_added_up_from_counties_equal_states_measured_whole():
    grid = Grid.covering(Region.parse(["VA", "DC"]))  # Falls Church has no area, and DC no cell.
    filled, states = (grid.mask & (grid.lon > -82), boundaries.states().geometry[["11", "51"]])
    counties = boundaries.counties().query("state in ('VA', 'DC')").geometry
    people = CountyWeights(pd.Series(np.arange(len(counties)) + 1.0, counties.index), ())
    for weights in (None, people):
        whole = Zones.of(states, grid, filled, weights)
        added = Zones.of(counties, grid, filled, weights).joined(states, counties.index.str[:2])
        assert added.mean(grid.lat) == pytest.approx(whole.mean(grid.lat), abs=1e-4)
        pd.testing.assert_frame_equal(added.coverage, whole.coverage, atol=1e-4)
    assert added.population.sum() == people.counts.sum()


def test_no_other_cell_stands_in_for_one_without_weather():
    field = np.array([[1.0, np.nan], [3.0, 4.0]])
    found = zones(box(22, 22, 24, 24), field=field)
    assert np.isnan(found.mean(field)).all() and not found.coverage["nearest_cell"].any()


@pytest.mark.parametrize("state", ["CA", "VA", "MA", "WA"])
def test_every_county_has_cells_of_its_own(state):
    grid = Grid.covering(Region.parse([state]))
    counties = boundaries.counties().query("state == @state")
    facts = Zones.of(counties.geometry, grid, grid.mask).coverage
    assert (facts["mapped_share"] > 0.99).all() and not facts["nearest_cell"].any()
