"""Writing made-up data in EPA's and gridMET's own layouts, for the demo and for tests."""

import csv
import os
import zipfile
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas as pd

from data_pipeline.covariates import COVARIATES, KELVIN
from data_pipeline.errors import SettingsError
from data_pipeline.files import written_whole
from data_pipeline.pollutants import MAXIMUM, MEAN, Pollutant, get_pollutant
from data_pipeline.tables.containers import SYNTHETIC_MARK
from data_pipeline.units import concentration_factor

LABEL = f"{SYNTHETIC_MARK} monitor data, not EPA measurements"
FILL = 32767
CHUNKS = (61, 98, 231)
"""gridMET's own, in days, latitudes and longitudes."""
_PACKING = {
    "tmmx": ("K", 0.1, 220.0),
    "tmmn": ("K", 0.1, 210.0),
    "rmax": ("Percent", 0.1, 0.0),
    "rmin": ("Percent", 0.1, 0.0),
    "sph": ("kg/kg", 1e-5, 0.0),
    "vpd": ("kPa", 0.01, 0.0),
    "srad": ("W m-2", 0.1, 0.0),
    "vs": ("m/s", 0.1, 0.0),
    "pr": ("mm", 0.1, 0.0),
}
"""Each variable's unit in the file, scale and offset."""
_UNIT_NAMES = {
    "ppm": "Parts per million",
    "ppb": "Parts per billion",
    "µg/m³": "Micrograms/cubic meter (LC)",
}


def write_airdata(
    folder: str | os.PathLike[str], table: pd.DataFrame, pollutant: str | Pollutant = "ozone"
) -> list[Path]:
    """Write daily_CODE_YEAR.zip for each year, marked as synthetic.

    `table` has site (nine digits), date, lat, lon, value (in the pollutant's unit) and
    optionally name. Ozone is rounded to whole ppb, as EPA reports it.
    """
    pollutant = get_pollutant(pollutant)
    site = table["site"].astype(str)
    if not pollutant.code or not site.str.fullmatch(r"\w\w\d{7}").all():
        raise SettingsError(
            "AirData needs nine-digit sites and a pollutant with a code. Give both."
        )
    dates = pd.DatetimeIndex(table["date"])
    value = table["value"].astype(float).round(0 if pollutant.whole_numbers else 6)
    value /= concentration_factor(pollutant.file_unit, pollutant)
    # The column that must not be read differs, as it does in real files.
    statistics = {MEAN: 0.6 * value, MAXIMUM: 1.5 * value, pollutant.column: value}
    columns = {
        "State Code": site.str[:2],
        "County Code": site.str[2:5],
        "Site Num": site.str[5:],
        "Parameter Code": pollutant.code,
        "POC": 1,
        "Latitude": table["lat"],
        "Longitude": table["lon"],
        "Datum": "WGS84",
        "Parameter Name": pollutant.label,
        "Sample Duration": (*pollutant.durations, "24 HOUR")[0],
        "Pollutant Standard": f"{pollutant.label} 2015",
        "Date Local": dates.to_numpy("datetime64[D]").astype(str),
        "Units of Measure": _UNIT_NAMES.get(pollutant.file_unit, pollutant.file_unit),
        "Event Type": "None",
        "Observation Count": 17,
        "Observation Percent": 100.0,
        MEAN: statistics[MEAN].round(9),
        MAXIMUM: statistics[MAXIMUM].round(9),
        "1st Max Hour": 11,
        **dict.fromkeys(("AQI", "Method Code", "Method Name"), ""),
        "Local Site Name": table.get("name", ""),
        **dict.fromkeys(("Address", "State Name", "County Name", "City Name", "CBSA Name"), ""),
        "Date of Last Change": "",
    }
    paths = []
    for year, rows in pd.DataFrame(columns).groupby(dates.year.to_numpy()):
        path = Path(folder, f"daily_{pollutant.code}_{year}.zip")
        text = rows.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        with written_whole(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            archive.comment = LABEL.encode()
            archive.writestr(zipfile.ZipInfo(f"{path.stem}.csv"), text, zipfile.ZIP_DEFLATED, 1)
        paths.append(path)
    return paths


def write_gridmet(
    folder: str | os.PathLike[str],
    variable: str,
    values: Any,
    dates: Any,
    lat: Any,
    lon: Any,
    title: str = "Synthetic weather in the layout of gridMET",
) -> list[Path]:
    """Write VARIABLE_YEAR.nc for each year, with gridMET's names, packing and chunks.

    `values` has shape (dates, lat, lon), in users' units (°C), and is NaN where there is no
    land. Latitude is stored descending whichever way it is given.
    """

    days = pd.DatetimeIndex(dates)
    values = np.asarray(values)
    if values.shape != (len(days), len(lat), len(lon)):
        raise SettingsError(f"values has the shape {values.shape}. Make it (dates, lat, lon).")
    lat = np.asarray(lat, float)
    north_first = np.argsort(-lat)
    covariate = COVARIATES[variable]
    units, scale, offset = _PACKING[variable]
    attributes = {
        "units": units,
        "description": covariate.label.title(),
        "long_name": variable,
        "standard_name": variable,
        "_Unsigned": "true",
        "missing_value": np.uint16(FILL),
        "scale_factor": scale,
        "add_offset": offset,
    }

    def packed(step: int) -> np.ndarray:
        layer = values[step, north_first].astype(float) + (KELVIN if units == "K" else 0)
        counts = np.round((layer - offset) / scale)
        if ((counts < 0) | (counts >= FILL)).any():
            raise SettingsError(
                f"A {variable} value does not fit gridMET's packing. Give {covariate.unit}."
            )
        return np.nan_to_num(counts, nan=FILL).astype(np.uint16)

    paths = []
    for year in days.year.unique():
        steps = np.flatnonzero(days.year == year)
        day_numbers = (days[steps] - pd.Timestamp("1900-01-01")).days
        axes = [
            ("lon", lon, "degrees_east", "longitude"),
            ("lat", lat[north_first], "degrees_north", "latitude"),
            ("day", day_numbers, "days since 1900-01-01 00:00:00", "time"),
        ]
        path = Path(folder, f"{variable}_{year}.nc")
        with written_whole(path) as temporary, netCDF4.Dataset(temporary, "w") as file:
            if title:
                file.title = title
            for name, points, axis_units, standard_name in axes:
                file.createDimension(name, len(points))
                axis = file.createVariable(name, "f8", name)
                axis.setncatts({"units": axis_units, "standard_name": standard_name})
                axis[:] = points
            file.createDimension("crs", 1)
            file.createVariable("crs", "u2", "crs")[:] = 3
            field = file.createVariable(
                covariate.annual_name,
                "u2",
                ("day", "lat", "lon"),
                zlib=True,
                complevel=1,
                chunksizes=[*map(min, CHUNKS, (len(steps), len(lat), len(lon)))],
                fill_value=FILL,
            )
            field.setncatts(attributes)
            field.set_auto_maskandscale(False)
            # A chunk of days at a time, so that a national year need not fit in memory.
            for start in range(0, len(steps), CHUNKS[0]):
                block = steps[start : start + CHUNKS[0]]
                field[start : start + len(block)] = np.stack([*map(packed, block)])
        paths.append(path)
    return paths
