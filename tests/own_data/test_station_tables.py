"""Tables of weather: their layouts, units and flags."""

import gzip

import numpy as np
import pandas as pd
import pytest

from data_pipeline import DataError
from data_pipeline.options import Options
from data_pipeline.weather.station_tables import read_stations

DAYS = pd.date_range("2020-07-01", "2020-07-31")
HIGH = np.linspace(20, 35, 31)
PLACE = {"station": "Airport", "lat": 40.0, "lon": -83.0, "date": DAYS}
GHCN = {**PLACE, "station": "USW00014821"}


def read(table, names=("tmmx",), **options):
    source = pd.DataFrame(table) if isinstance(table, dict) else table
    (found,) = read_stations(source, names, Options(**options))
    return found


@pytest.mark.parametrize(
    ("column", "options", "said"),
    [
        ({"High (°F)": HIGH * 1.8 + 32}, {}, "(°F)"),
        ({"temp_max_K": HIGH + 273.15}, {}, "(K)"),
        ({"Max Temperature": HIGH}, {}, "°C, the only unit"),
        ({"TMAX": HIGH * 1.8 + 32}, {}, "°F, the only unit"),
        ({"T2MAX": HIGH + 273.15}, {}, "K, the only unit"),
        ({"tmax": HIGH * 10}, {}, "tenths of °C, the only unit"),
        ({"tmax": HIGH * 1.8 + 32, "units": "degF"}, {}, "(°F)"),
        (
            {"Peak": HIGH * 1.8 + 32},
            {"columns": {"tmmx": "Peak"}, "weather_unit": "°F"},
            "--weather-unit",
        ),
    ],
)
def test_highs_come_in_celsius_and_the_reading_says_how(column, options, said):
    found = read(PLACE | column, **options)
    np.testing.assert_allclose(found.rows["tmmx"], HIGH, atol=1e-4)
    assert said in found.variables["tmmx"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"date": DAYS - pd.DateOffset(months=6), "tmax": HIGH + 0.1}, "°C or °F.*--weather-unit"),
        ({"tmax": (HIGH + 273).round()}, "K or tenths.*--weather-unit"),
        ({"tmax (°C)": HIGH * 1.8 + 42}, "impossible at Airport in 2020"),
        ({"tmax (°F)": HIGH}, "impossible at Airport in 2020"),
        ({"tmax": HIGH, "high": HIGH + 1}, "--column tmmx=NAME"),
        ({"tmax": HIGH - 8, "tmin": HIGH}, "low is at or above the high"),
        ({"tmax": HIGH, "unit": ["C"] * 30 + ["F"]}, "not one unit"),
        ({"tmax": HIGH, "end_date": DAYS + pd.Timedelta(days=6)}, "several days"),
        ({"tmax": HIGH, "qc": "S"}, "Cannot tell what 'S'"),
        ({"tmax": HIGH, "wind": 5.0}, r"states no unit.*wind \(m/s\)"),
        ({"tmax": HIGH, "NOx": "high"}, "NOx must be a number"),
    ],
)
def test_what_could_be_read_two_ways_or_none_is_refused(changes, message):
    with pytest.raises(DataError, match=message):
        read(PLACE | changes, ["tmmx", "tmmn", "vs", "NOx"])


def test_one_year_in_another_unit_is_named():
    years = [pd.DataFrame(PLACE | {"tmax": HIGH * 1.8 + 32}) for _ in range(3)]
    years[1] = years[1].assign(date=DAYS + pd.DateOffset(years=1), tmax=HIGH)
    with pytest.raises(DataError, match="impossible at Airport in 2021"):
        read(pd.concat(years))


@pytest.mark.parametrize(
    ("high", "wind", "rain"), [(86, 10 / 0.44704, 1), (30, 10, 25.4), (300, 100, 254)]
)
def test_noaa_s_three_systems_of_units_agree(high, wind, rain):
    table = GHCN | {"TMAX": high, "AWND": wind, "PRCP": [str(rain)] * 30 + ["T"]}
    rows = read(table, ["tmmx", "vs", "pr"]).rows[["tmmx", "vs", "pr"]]
    np.testing.assert_allclose(rows.iloc[[0, -1]], [[30, 10, 25.4], [30, 10, 0]], atol=1e-4)


def test_codes_for_no_value_and_failed_checks_are_left_out_and_counted():
    highs = ["-9999", "M", "hot", "999", "30", "30", *["30"] * 25]
    flags = [*[",,W"] * 4, ",X,W", "H,,7,1700", *[",,W,2400"] * 25]
    found = read(GHCN | {"TMAX": highs, "TMAX_ATTRIBUTES": flags})
    assert found.rows["tmmx"].isna().tolist() == [True] * 5 + [False] * 26
    notes = " ".join(found.notes.warnings + found.notes.readings)
    for words in ("not numbers", "codes for no value", "quality check", "impossible"):
        assert words in notes
    assert "GHCN" in found.credit


def test_ghcn_by_station_and_dly_files_equal_the_wide_table(tmp_path):
    tenths = {"TMAX": (HIGH * 10).astype(int), "TMIN": (HIGH * 10 - 90).astype(int)}
    flags = ["I", *[""] * 30]
    long = "".join(
        f"USW00014821,{day:%Y%m%d},{element},{value},,{flag},W,2400\n"
        for element, values in tenths.items()
        for day, value, flag in zip(DAYS, values, flags, strict=True)
    )
    dly = "".join(
        f"USW00014821202007{element}"
        + "".join(f"{value:5d} {flag:1}W" for value, flag in zip(values, flags, strict=True))
        + "\n"
        for element, values in tenths.items()
    )
    header = "ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME\n"
    files = {"a.csv.gz": gzip.compress(long.encode()), "a.csv": (header + long).encode()}
    for name, content in (files | {"a.dly": dly.encode()}).items():
        (tmp_path / name).write_bytes(content)
        rows = read(tmp_path / name, ["tmmx", "tmmn"], position=(40, -83)).rows
        assert rows["date"].tolist() == DAYS[1:].tolist()
        expected = np.c_[HIGH, HIGH - 9][1:]
        np.testing.assert_allclose(rows[["tmmx", "tmmn"]], expected, atol=1e-4)
        with pytest.raises(DataError, match="--position"):
            read(tmp_path / name)


def test_humidity_comes_from_grams_or_from_a_dew_point():
    for column in ({"QV2M": 14.5}, {"sph": 0.0145}, {"DewP": 68}, {"dew point (°C)": 20}):
        rows = read(PLACE | {"Tmax": HIGH * 1.8 + 32} | column, ["tmmx", "sph"]).rows
        np.testing.assert_allclose(rows["sph"], 0.0145, atol=1e-4)


def test_a_description_names_columns_units_and_what_is_ignored():
    table = pd.DataFrame(PLACE | {"High (°F)": [68, 95, *[80] * 29], "wind": 3, "sky": "clear"})
    found = read(table).notes
    assert found.contents == ["tmmx from High (°F) (°F): 20 to 35 °C"]
    assert found.ignored == ["wind", "sky"]
