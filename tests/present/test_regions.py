import csv

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr

from maps import Region
from ozone.analyses.regions import write_regions
from ozone.prepare.region import locate_monitors
from ozone.store.tables import read_csv, write_csv
from tests.present.fake_run import HOSTILE, FakeRun

CASE = {"model": "silu-resnet", "quantile": 0.5, "delta": 1.0, "period": "Overall"}


def headline(study, name):
    table = read_csv(study.path / "regions" / f"{name}.csv")
    return table[(table[list(CASE)] == pd.Series(CASE)).all(axis=1)].set_index("region")


def test_a_national_run_has_every_state_and_county(tmp_path):
    study = FakeRun(("conus",), (0.5,), (1.0,), ("July",), refits=2).write(tmp_path)
    assert write_regions(study, tmp_path) == []
    for name, count, digits in (("states", 49, 2), ("counties", 3108, 5)):
        table = study.table(f"regions/{name}")
        assert table.groupby(list(CASE))["region"].nunique().tolist() == [count] * 4
        assert table["region"].str.fullmatch(rf"\d{{{digits}}}").all()
        assert table["change"].notna().all()
        assert headline(study, name)["monitors"].sum() == len(study.monitors)
    counties = headline(study, "counties")
    assert not counties["nearest_cell"].any() and (counties["mapped_share"] > 0.99).all()


def test_in_an_old_run_a_county_without_a_cell_takes_the_nearest(tmp_path):
    study = FakeRun(("California",), (0.5,), (1.0,), ("July",), released=True).write(tmp_path)
    write_regions(study, tmp_path)
    counties = headline(study, "counties")
    assert counties.index[counties["nearest_cell"]].tolist() == ["06075"]  # San Francisco
    assert counties["change"].notna().all()


def test_an_interval_comes_from_the_refits_means_and_not_the_cells_bounds(tmp_path):
    study = FakeRun(refits=3).write(tmp_path)
    x, y = float(study.response.x[10]), float(study.response.y[10])
    pair = {"x": [x, x + 20_000], "y": y}
    study.response["change"].loc[pair] = [1, 5]
    study.response["supported"].loc[pair] = [1, 0]
    refits = study.refit_fields["change"].transpose(..., "refit", "y", "x")
    refits.loc[pair] = [[0, 5], [2, 2], [4, -1]]
    # All of the first cell and a third of the second, so the refits' means are 1.25, 2 and 2.75.
    area = shapely.box(x - 10_000, y - 10_000, x + 10_000 + 20_000 / 3, y + 10_000)
    gpd.GeoSeries([area], crs=5070).to_file(tmp_path / "area.gpkg")
    write_regions(study, tmp_path, tmp_path / "area.gpkg")
    half = 2.919986 * np.sqrt(2 / 3 * 2 * 0.75**2)  # Student's t, 2 degrees of freedom.
    row = headline(study, "custom").iloc[0]
    expected = [2, 2 - half, 2 + half, 0.75]
    assert row[["change", "lower", "upper", "supported_share"]].tolist() == pytest.approx(
        expected, abs=1e-3
    )


def test_only_the_refitted_network_has_intervals(study):
    known = study.table("regions/states").groupby("model")["lower"].count()
    assert known.to_dict() == {"relu-fnn": 0, "silu-resnet": 2 * 2 * 2 * 3}


def test_exceedance_days_are_averaged_like_the_change(study):
    days = study.table("regions/states-exceedances").query("delta == 1").set_index("region")
    # In the planted run the change in days is the headline field.
    for theirs, ours in (("change", "days_change"), ("lower", "lower"), ("upper", "upper")):
        np.testing.assert_allclose(days[ours], headline(study, "states")[theirs], atol=1e-4)


def test_weights_move_the_mean_and_name_what_they_miss(tmp_path):
    study = FakeRun().write(tmp_path)
    (tmp_path / "people.csv").write_text("fips,population\n39049,7\n99999,1\n")
    unmatched, left_out, by_area = write_regions(study, tmp_path, None, tmp_path / "people.csv")
    assert unmatched.endswith(": 99999.")
    assert left_out.endswith("and 167 more.")  # 92 + 88 counties, less one given and 12 named.
    assert by_area.endswith(": Indiana.")
    states, franklin = (
        headline(study, "states"),
        headline(study, "counties").loc["39049", "change"],
    )
    assert states.loc["39", "change"] == pytest.approx(franklin)
    assert states["weighting"].to_dict() == {"18": "area", "39": "population"}


def test_people_are_counted_where_the_sign_is_robust_and_supported(tmp_path):
    study = FakeRun(("Ohio",)).write(tmp_path)
    response = study.response
    # Cleveland rises, Cincinnati falls, and Columbus rises where nothing supports it.
    sign = xr.where(response.lat > 39.6, 1, -1).broadcast_like(response["daytime"])
    response["robust_sign"] = sign
    response["supported"] = (abs(response.lat - 40) > 0.45).broadcast_like(response["supported"])
    newly = {"region": ["39035", "39061"], "scenario": "a", "delta": 1, "newly_exceeds": [1, 0]}
    write_csv(pd.DataFrame(newly), tmp_path / "design_values_counties.csv")
    (tmp_path / "people.csv").write_text("fips,population\n39035,700\n39061,50\n39049,3\n")
    write_regions(study, tmp_path, None, tmp_path / "people.csv")
    columns = ["population", "people_rising", "people_falling", "people_unsupported"]
    for name in ("overall", "states"):
        table = study.table(f"regions/{name}-people")
        assert table[columns].drop_duplicates().to_numpy().tolist() == [[753, 700, 50, 3]]
    assert study.table("regions/newly-exceeding").to_numpy().tolist() == [["a", 1, 1, 700]]
    write_csv(pd.DataFrame(newly)[:0], tmp_path / "design_values_counties.csv")
    write_regions(study, tmp_path, None, tmp_path / "people.csv")
    assert study.table("regions/newly-exceeding").empty


def test_an_area_outside_the_run_has_no_value(tmp_path):
    study = FakeRun(region=("Ohio",)).write(tmp_path)
    indiana = [shapely.box(-85.4, 40, -85, 40.4)]
    gpd.GeoDataFrame({"name": ["Muncie"]}, geometry=indiana, crs=4326).to_file(tmp_path / "a.gpkg")
    (warning,) = write_regions(study, tmp_path, tmp_path / "a.gpkg")
    assert "Muncie" in warning
    assert study.table("regions/custom")["change"].isna().all()


def test_names_stay_text_in_a_spreadsheet(study):
    with (study.path / "regions" / "custom.csv").open(encoding="utf-8", newline="") as file:
        written = {row["name"] for row in csv.DictReader(file)}
    assert written == {HOSTILE[0], "'=1+1", HOSTILE[2]}
    assert set(headline(study, "custom")["name"]) == set(HOSTILE)


@pytest.mark.parametrize("name", ["=1+1", "+cmd", "-a", "@SUM(A1)", " =1", "'=1", "NA", 'é,"x"\ny'])
def test_any_name_comes_back_as_typed(name, tmp_path):
    write_csv(pd.DataFrame({"name": [name], "change": [-0.5]}), tmp_path / "t.csv")
    raw = pd.read_csv(tmp_path / "t.csv", keep_default_na=False)["name"][0]
    assert raw.strip()[0] not in "=+-@"
    assert read_csv(tmp_path / "t.csv").iloc[0].tolist() == [name, -0.5]


def test_an_area_has_the_same_monitors_in_every_table(tmp_path):
    area = shapely.box(-83.8, 39.2, -81.9, 40.9)
    path = tmp_path / "area.geojson"
    gpd.GeoDataFrame({"name": ["Area"]}, geometry=[area], crs=4326).to_file(path)
    study = FakeRun((str(path),), refits=0).write(tmp_path / "run")
    sites = pd.DataFrame({"site": ["in", "out"], "lat": 40.0, "lon": [-83.77, -83.83]})
    study.monitors = locate_monitors(sites, Region.parse([str(path)]))
    assert study.monitors["inside"].tolist() == [True, False]
    assert study.monitors["county"].nunique() == 1
    write_regions(study, study.path, path)
    for name in ("overall", "states", "counties", "custom"):
        assert study.table(f"regions/{name}").drop_duplicates("region")["monitors"].sum() == 1
