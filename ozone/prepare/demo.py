"""Synthetic AirData and gridMET files from a known law, for a run with no network."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy

from data_pipeline.pollutants import WHOLE_YEAR
from data_pipeline.synthetic import write_airdata, write_gridmet
from maps import Region
from ozone.prepare.region import Surroundings
from ozone.settings import Settings

LAT = np.arange(24.0, 50.1, 1.0)
LON = np.arange(-126.0, -65.9, 1.0)
NIGHT_SLOPE = -0.6
"""ppb for a °C of the daily low."""
DEW_POINT_FOLLOWS = 0.7
"""°C of dew point for a °C of the daily low."""
DEW_POINT_SLOPE = -1.0
"""ppb for a °C of dew point."""
NOISE_PPB = 5.5
OFF_SEASON_PPB = 32.0
STANDARD_PPB = 70.0
"""The law is of ozone. Another pollutant's values are scaled by its standard over this."""
EMPTY_QUARTER = (44.0, -108.0, 3.5)
"""Latitude, longitude and radius in degrees of an area without monitors, to show the map's grey."""

log = logging.getLogger(__name__)


def true_response(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """The law's change in ozone for 1 °C on both temperatures, in ppb, at every level.

    It includes the humidity that follows warm nights. Holding the vapour gives 0.7 more, and
    holding the relative humidity about 0.3 less.
    """
    return 0.6 + 0.09 * (lat - 38) + 0.6 * np.cos((lon + 80) / 6.5)


@contextmanager
def with_inputs(settings: Settings) -> Iterator[Settings]:
    """The settings as they are, or for a demo with freshly written files as their sources."""
    if not settings.demo:
        yield settings
        return
    log.info("Writing synthetic monitor and weather files")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        write_inputs(folder, settings)
        yield replace(
            settings, demo=False, monitors=(folder / "aqs",), weather=(folder / "gridmet",)
        )


def write_inputs(folder: Path, settings: Settings) -> None:
    """Write `aqs` and `gridmet` folders for the settings' years, season and region."""
    rng = np.random.default_rng(0)
    season = settings.season
    years = sorted({*settings.train_years, settings.year})
    dates = pd.DatetimeIndex(np.concatenate([season.dates(year) for year in years]))

    # The weather's anomalies, each (days, latitudes, longitudes), and the files that hold them.
    hot = 3.5 * _episodes(rng, len(dates))
    warm_night = 0.5 * hot + 2.0 * _episodes(rng, len(dates))
    humid = 2.0 * _episodes(np.random.default_rng(1), len(dates))
    windy = _episodes(np.random.default_rng(2), len(dates))
    dew_point = DEW_POINT_FOLLOWS * warm_night + humid
    summer = np.cos(2 * np.pi * (dates.day_of_year.to_numpy() - 200) / 365)[:, None, None]
    normal = 20 + 11 * summer - 0.5 * (LAT[:, None] - 38)
    grids = folder / "gridmet"
    write_gridmet(grids, "tmmx", normal + hot, dates, LAT, LON)
    write_gridmet(grids, "tmmn", normal - 13 + warm_night, dates, LAT, LON)
    write_gridmet(grids, "sph", 0.01 * np.exp(0.062 * (normal - 30 + dew_point)), dates, LAT, LON)
    write_gridmet(grids, "vs", 3.5 * np.exp(0.25 * windy), dates, LAT, LON)

    # Ozone at the monitors, (days, monitors).
    row, column = _monitor_cells(settings)
    count = len(row)
    lat = LAT[row] + rng.uniform(-0.2, 0.2, count)
    lon = LON[column] + rng.uniform(-0.2, 0.2, count)
    day_slope = true_response(lat, lon) - NIGHT_SLOPE
    ozone = day_slope * hot[:, row, column] + NIGHT_SLOPE * warm_night[:, row, column]
    ozone += (DEW_POINT_SLOPE * humid - windy)[:, row, column]
    ozone += 44 + 6 * summer[:, 0] + 4 * np.cos(lon / 8) + rng.normal(0, 2, count)
    regional_noise = _episodes(rng, len(dates))[:, row, column]
    ozone += NOISE_PPB * (0.5 * regional_noise + 0.87 * rng.normal(size=ozone.shape))
    values = pd.DataFrame(ozone * settings.pollutant.standard / STANDARD_PPB, dates)
    values = values[np.isin(season.year_of(dates), settings.train_years)]
    if settings.pollutant.name == "ozone":
        # A design value needs the whole monitoring season.
        whole_years = np.concatenate(
            [WHOLE_YEAR.dates(year) for year in values.index.year.unique()]
        )
        other_dates = pd.DatetimeIndex(whole_years).difference(dates)
        off_season = rng.normal(OFF_SEASON_PPB, NOISE_PPB, (len(other_dates), count))
        off_season *= settings.pollutant.standard / STANDARD_PPB
        values = pd.concat([values, pd.DataFrame(off_season, other_dates)]).sort_index()

    numbers = range(1, count + 1)
    sites = pd.DataFrame(
        {
            "site": [f"01999{number:04d}" for number in numbers],
            "name": [f"Synthetic monitor {number}" for number in numbers],
            "lat": lat.round(4),
            "lon": lon.round(4),
        }
    )
    table = pd.DataFrame({"date": values.index}).merge(sites, how="cross")
    write_airdata(folder / "aqs", table.assign(value=values.to_numpy().ravel()), settings.pollutant)


def _episodes(rng: np.random.Generator, days: int) -> np.ndarray:
    """Noise of variance one that lasts a few days and spans a few degrees."""
    noise = scipy.ndimage.gaussian_filter(
        rng.normal(size=(days, len(LAT), len(LON))), (0, 2, 2), mode="wrap"
    )
    noise = scipy.signal.lfilter([1.0], [1.0, -0.5], noise, axis=0)
    return noise / noise.std()


def _monitor_cells(settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of every other weather cell in and near the region, as on a chessboard."""
    row, column = np.indices((len(LAT), len(LON))).reshape(2, -1)
    lat = LAT[row]
    lon = LON[column]
    chosen = (row + column) % 2 == 0
    if vicinity := Surroundings.of(settings):
        chosen &= vicinity.region.contains(lat, lon, 100)
    else:
        north, east, radius = EMPTY_QUARTER
        chosen &= Region.conus().contains(lat, lon, 10)
        chosen &= np.hypot(lat - north, lon - east) > radius
    return row[chosen], column[chosen]
