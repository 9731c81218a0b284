"""What is refused before anything is downloaded, and before the cluster starts."""

import pandas as pd
import pytest

import ozone
from data_pipeline import DataError
from data_pipeline.sources import GRIDMET_SERVER
from data_pipeline.synthetic import write_gridmet
from maps import MapError
from ozone import pipeline
from ozone.prepare.checks import check_inputs

REFUSALS = (DataError, MapError, ozone.OzoneError)


@pytest.fixture
def refused(settings, monkeypatch, tmp_path):
    monkeypatch.setattr(pipeline, "cluster_for", lambda *_: pytest.fail("The cluster was started."))

    def check(message, **changes):
        with pytest.raises(REFUSALS, match=message):
            ozone.run_study(settings(out=tmp_path / "out", **changes))

    return check


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"region": "Ohoi"}, "Did you mean Ohio"),
        ({"region": "Utah"}, "No monitor in the files lies within"),
        ({"polygons": "absent.gpkg"}, r"absent\.gpkg"),
        ({"weights": "absent.csv"}, r"absent\.csv"),
        ({"warming": "absent.nc"}, r"absent\.nc"),
        ({"exclude": pd.DataFrame({"date": ["soon"]})}, "soon"),
        ({"unit": "furlongs"}, "furlongs"),
        ({"weather_unit": "R"}, "--weather-unit"),
        ({"column": "tmax=TMAX"}, "no table has the role 'tmax'"),
        ({"column": "tmmx=Peak"}, "none of your files has that column"),
        ({"column": "date=Day", "weather": ()}, "none of your files has that column"),
        ({"covariates": "VOC"}, "covariate 'VOC'.*NOx"),
        ({"covariates": "TAVG"}, "is a temperature"),
        ({"covariates": "date"}, "cannot be called"),
        ({"year": 2024}, "season of 2024.*only for 2023, 2022, 2021.*--year"),
        ({"train_years": "2020-2022"}, "season of 2020.*--train-years"),
        ({"train_years": "2020-2022", "weather": ()}, "no ozone data for 2020"),
    ],
)
def test_a_wrong_flag_is_refused_first(refused, changes, message):
    refused(message, **changes)


def test_tables_that_do_not_suit_their_flag_are_refused_first(refused, tables, tmp_path):
    monitors, stations = tables
    refused("--position", monitors=monitors.drop(columns=["lat", "lon"]), weather=())
    refused("give it with --weather", monitors=stations, weather="gridmet")
    refused("column for the daily high", weather=stations.drop(columns="TMAX"))
    refused("different values", weather=[stations, stations.assign(TMAX=stations["TMAX"] + 1)])
    refused("in two places", weather=stations.assign(STATION="A"))
    refused("under 4 days.*July", weather=stations.query("DATE < '2023-07-03'"))
    write_gridmet(
        tmp_path, "tmmx", [[[20.0] * 2] * 2], pd.DatetimeIndex(["2021-07-01"]), [1, 2], [1, 2]
    )
    refused("Both the DataFrame and the grids.*--column tmmx", weather=[stations, tmp_path])
    refused("do not cover the season", weather=tmp_path)


def test_a_monitor_table_s_own_highs_are_used_unless_a_source_is_named(settings, tables):
    monitors = tables[0].assign(**{"High (°C)": 25 + tables[0]["NOx"] / 5, "height": 12})
    own = check_inputs(settings(monitors=monitors, weather=(), covariates="height"))
    assert (own.variables, own.gridded) == (("tmmx",), ())
    assert (
        "no daily lows" in own.notes.readings[0] and "height is left out" in own.notes.readings[1]
    )
    named = check_inputs(settings(monitors=monitors, weather="gridmet"))
    assert (named.gridded, named.sources.weather) == (("tmmx", "tmmn"), (GRIDMET_SERVER,))
    mixed = check_inputs(settings(monitors=[monitors, tables[0].assign(site="B")[:9]], weather=()))
    assert mixed.gridded == ("tmmx", "tmmn") and "--column tmmx" in mixed.notes.readings[0]
