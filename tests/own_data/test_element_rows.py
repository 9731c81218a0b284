"""Tables of weather with a row for each element."""

import json

import numpy as np
import pandas as pd
import pytest

from data_pipeline.options import Options
from data_pipeline.weather.station_tables import read_stations
from ozone.cli.main import main

DAYS = pd.date_range("2021-07-01", periods=12)
HIGHS = np.arange(12) + 25.0
PLACE = (40.0, -83.0)


def long(element="datatype", value="value", names=("TMIN", "TMAX"), scale=10, **more):
    """Lows come first, and rain lies among them."""
    values = dict(zip(names, [(HIGHS - 9) * scale, HIGHS * scale], strict=True)) | {"PRCP": 0}
    wide = pd.DataFrame({"date": DAYS.strftime("%Y-%m-%dT00:00:00"), **values})
    rows = wide.melt("date", var_name=element, value_name=value).sort_values("date", kind="stable")
    return rows.assign(**{"station": "GHCND:USW00014821"} | more).reset_index(drop=True)


def read(source, **options):
    (table,) = read_stations(source, ["tmmx", "tmmn"], Options(position=PLACE, **options))
    return table.rows


def check(rows):
    assert rows["date"].tolist() == DAYS.tolist()
    np.testing.assert_allclose(rows[["tmmx", "tmmn"]], np.c_[HIGHS, HIGHS - 9], atol=1e-4)


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        (long(fl_m="", fl_q="NA", fl_so="W", fl_t="2400"), {}),
        (long(attributes=",,W,2400"), {}),
        (long(), {"tmmx": "value"}),
        (long("element", "data_value", scale=1).rename(columns={"station": "id"}), {}),
        (long("Variable", "Value (°C)", ("Min Temp", "Max Temp"), 1, station="Roof"), {}),
        (long("parameter", "amount", ("tmin", "tmax"), 1), {"tmmx": "amount"}),
        (long("variable", names=("night", "noon"), scale=1), {"tmmx": "noon", "tmmn": "night"}),
    ],
)
def test_each_element_is_its_own_variable(table, columns, tmp_path):
    table.to_csv(tmp_path / "a.csv", sep=";")
    check(read(table, columns=columns))
    check(read(tmp_path / "a.csv", columns=columns))


def test_a_saved_reply_of_noaa_s_service(tmp_path):
    reply = {"metadata": {}, "results": long(attributes=",,W,2400").to_dict("records")}
    (tmp_path / "a.json").write_text(json.dumps(reply))
    check(read(tmp_path / "a.json"))


def test_each_element_has_its_own_unit():
    table = long(scale=1)
    lows = table["datatype"] == "TMIN"
    table.loc[lows, "value"] = table["value"] * 1.8 + 32
    check(read(table.assign(units=table["datatype"].map({"TMIN": "F", "TMAX": "C", "PRCP": "mm"}))))


def test_flags_and_times_apply_to_their_own_row():
    table = long(fl_q="", fl_t="0700")
    table.loc[(table["datatype"] == "TMAX") & (table["value"] == 300), "fl_q"] = "I"
    rows = read(table).set_index("date")
    np.testing.assert_allclose(rows["tmmn"][DAYS], HIGHS - 9, atol=1e-4)
    highs = rows["tmmx"][DAYS - pd.Timedelta(days=1)]
    np.testing.assert_allclose(highs, np.where(HIGHS == 30, np.nan, HIGHS), atol=1e-4)


def test_lows_alone_are_never_highs_and_two_highs_for_a_day_are_refused(tmp_path, capsys):
    lows = long().query("datatype == 'TMIN'")
    rows = read(lows, columns={"tmmx": "value"}, weather_unit="tenths of °C")
    assert "tmmx" not in rows
    twice = pd.concat([long(), long(scale=11)])
    twice.to_csv(tmp_path / "a.csv", index=False)
    assert main(["inspect", str(tmp_path / "a.csv"), "--position", "40", "-83"]) == 1
    assert "different values" in " ".join(capsys.readouterr().out.split())


def test_inspect_takes_it_for_weather(tmp_path, capsys):
    long().to_csv(tmp_path / "a.csv", index=False)
    assert main(["inspect", str(tmp_path / "a.csv"), "--position", "40", "-83"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "station weather" in said
    assert "25 to 36 °C" in said
    assert "16 to 27 °C" in said
