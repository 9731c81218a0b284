"""Small inputs, written without the package's own writers."""

import csv
import zipfile

import numpy as np
import pandas as pd
import xarray as xr

from data_pipeline.options import Options
from data_pipeline.weather.inputs import fetch
from data_pipeline.weather.plan import plan_weather

SITE = "010030010"
OZONE_ROW = {
    "State Code": "01",
    "County Code": "003",
    "Site Num": "0010",
    "Parameter Code": "44201",
    "POC": 1,
    "Latitude": 30.498,
    "Longitude": -87.881,
    "Datum": "NAD83",
    "Parameter Name": "Ozone",
    "Sample Duration": "8-HR RUN AVG BEGIN HOUR",
    "Pollutant Standard": "Ozone 8-hour 2015",
    "Date Local": "2020-06-15",
    "Units of Measure": "Parts per million",
    "Event Type": "None",
    "Observation Count": 17,
    "Observation Percent": 100.0,
    "Arithmetic Mean": 0.031,
    "1st Max Value": 0.052,
    "AQI": 48,
    "Local Site Name": "Bay, north shore",
    "State Name": "Alabama",
}
_SHORT = {
    "state": "State Code",
    "number": "Site Num",
    "code": "Parameter Code",
    "poc": "POC",
    "lat": "Latitude",
    "lon": "Longitude",
    "datum": "Datum",
    "duration": "Sample Duration",
    "standard": "Pollutant Standard",
    "date": "Date Local",
    "unit": "Units of Measure",
    "event": "Event Type",
    "percent": "Observation Percent",
    "mean": "Arithmetic Mean",
    "top": "1st Max Value",
    "name": "Local Site Name",
}


def row(day=15, **changes):
    """An AirData row of June 2020."""
    changes = {_SHORT[key]: value for key, value in changes.items()}
    return {**OZONE_ROW, "Date Local": f"2020-06-{day:02d}", **changes}


def airdata_text(*rows):
    return pd.DataFrame(rows).to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def own_table(dates=("2020-06-15",), value=52.0, site=SITE, lat=30.498, lon=-87.881):
    return pd.DataFrame({"site": site, "date": dates, "lat": lat, "lon": lon, "value": value})


def download_rows(*rows, column="Daily Max 8-hour Ozone Concentration", old=False):
    """A "Download Daily Data" table from (date, source, value) rows."""
    names = ["Units", "Percent Complete", "AQS Parameter Code", "Site Latitude", "Site Longitude"]
    names = [name.upper().replace(" ", "_") if old else name for name in names]
    rest = dict(zip(names, ["ppm", "100.0000", "44201", "30.498", "-87.881"], strict=True))
    return pd.DataFrame(
        {"Date": date, "Source": source, "Site ID": SITE, "POC": "1", column: value, **rest}
        for date, source, value in rows
    )


def grid(celsius, lat, lon, dates=("2020-06-15",), variable="tmmx"):
    """A dataset in kelvin with an annual file's names; `celsius` broadcasts to (day, lat, lon)."""
    kelvin = np.broadcast_to(np.asarray(celsius, float), (len(dates), len(lat), len(lon))) + 273.15
    field = (("day", "lat", "lon"), kelvin, {"units": "K", "long_name": variable})
    axes = {"lat": np.asarray(lat, float), "lon": np.asarray(lon, float)}
    return xr.Dataset({"air_temperature": field}, {"day": pd.to_datetime(list(dates)), **axes})


def saved(dataset, path, **options):
    dataset.to_netcdf(path, **options)
    return path


def points(lat, lon, date="2020-06-15"):
    return pd.DataFrame({"lat": np.atleast_1d(lat), "lon": lon, "date": date})


def brute_force(values, grid_lat, grid_lon, lat, lon, reach=25.0):
    """The value of the nearest cell with data, by the haversine distance to every cell."""
    a, b = np.radians(np.asarray(grid_lat))[:, None], np.radians(lat)
    across = np.sin(np.radians(np.asarray(grid_lon) - lon) / 2) ** 2
    half = np.sin((a - b) / 2) ** 2 + np.cos(a) * np.cos(b) * across
    km = np.where(np.isnan(values), np.inf, 2 * 6371.0088 * np.arcsin(np.sqrt(half)))
    return values.flat[km.argmin()] if km.min() <= reach else np.nan


def fetched(sources, season, years, target=None, variables=("tmmx", "tmmn")):
    """A study's files, found or downloaded as a run does it, without humidity."""
    return fetch(plan_weather(sources, variables, season, years, target, Options(), humidity=False))
