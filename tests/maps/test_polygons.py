import geopandas as gpd
import pytest
import shapely

from maps import MapError, project, read_polygons

BOXES = [shapely.box(-84, 39, -83, 40), shapely.box(-83, 39, -81, 40)]


def areas(geometry=BOXES, crs=4326, **columns):
    return gpd.GeoDataFrame(columns, geometry=geometry, crs=crs)


@pytest.mark.parametrize(
    ("suffix", "crs"), [("gpkg", 26917), ("geojson", 4326), ("shp", 3735), ("shp.zip", 3857)]
)
def test_any_format_in_any_crs(suffix, crs, tmp_path):
    path = tmp_path / f"areas.{suffix}"
    areas(NAME=["Cañon", "East"], GEOID=["007", "008"]).to_crs(crs).to_file(path)
    read = read_polygons(path)
    assert read["name"].to_dict() == {"007": "Cañon", "008": "East"}
    assert read.contains(shapely.Point(*project(39.5, -83.5))).tolist() == [True, False]
    assert (read.area / 1e6).tolist() == pytest.approx([9548, 19096], rel=0.01)


def test_areas_that_share_a_name_stay_apart(tmp_path):
    areas(name=["Union", "Union"]).to_file(tmp_path / "areas.gpkg")
    assert read_polygons(tmp_path / "areas.gpkg")["name"].to_dict() == {"1": "Union", "2": "Union"}


def test_a_ring_that_crosses_itself_keeps_both_lobes(tmp_path):
    bow_tie = shapely.Polygon([(-84, 39), (-83, 40), (-83, 39), (-84, 40)])
    areas([bow_tie]).to_file(tmp_path / "areas.geojson")
    assert read_polygons(tmp_path / "areas.geojson").area.iloc[0] == pytest.approx(4774e6, rel=0.01)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (areas([shapely.Point(-83, 40)]), "no polygons"),
        (areas([BOXES[0], shapely.Point(-83, 40)]), "Feature 2 .* not a polygon"),
        (areas([shapely.box(39, -84, 40, -83)]), "longitude comes before latitude"),
        (areas([shapely.box(1e6, 1e6, 2e6, 2e6)]), "not degrees"),
    ],
)
def test_unusable_shapes_name_the_cause(frame, cause, tmp_path):
    frame.to_file(tmp_path / "areas.geojson")
    with pytest.raises(MapError, match=cause):
        read_polygons(tmp_path / "areas.geojson")


def test_a_shapefile_without_its_prj_is_refused(tmp_path):
    areas().to_file(tmp_path / "areas.shp")
    (tmp_path / "areas.prj").unlink()
    with pytest.raises(MapError, match=r"\.prj"):
        read_polygons(tmp_path / "areas.shp")


def test_no_layer_is_guessed(tmp_path):
    for layer in ("basins", "districts"):
        areas().to_file(tmp_path / "areas.gpkg", layer=layer)
    with pytest.raises(MapError, match="basins, districts"):
        read_polygons(tmp_path / "areas.gpkg")


def test_a_file_cut_short_is_refused(tmp_path):
    (tmp_path / "areas.geojson").write_text(areas().to_json()[:-40])
    with pytest.raises(MapError, match="cannot be read"):
        read_polygons(tmp_path / "areas.geojson")


def test_no_feature_is_skipped_in_silence(tmp_path):
    (tmp_path / "areas.geojson").write_text(areas().to_json().replace('"Feature"', '"feature"', 1))
    with pytest.raises(MapError, match="Only 1 of the 2 features"):
        read_polygons(tmp_path / "areas.geojson")
