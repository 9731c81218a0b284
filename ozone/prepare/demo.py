"""Synthetic AirData and gridMET files from a known law, for a run with no network."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage, signal

from data_pipeline.pollutants import WHOLE_YEAR
from data_pipeline.synthetic import write_airdata, write_gridmet
from maps import Region
from ozone.settings import Settings

LAT, LON = np.arange(24.0, 50.1, 1.0), np.arange(-126.0, -65.9, 1.0)
NIGHT_SLOPE = -0.6
DEW_POINT_FOLLOWS, DEW_POINT_SLOPE = 0.7, -1.0  # °C for a °C of the low; ppb for a °C
NOISE_PPB, STANDARD_PPB = 5.5, 70.0
OFF_SEASON_PPB = 32.0
EMPTY_QUARTER = (44.0, -108.0, 3.5)  # no monitors within so many degrees, to show the grey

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
        write_inputs(folder := Path(name), settings)
        yield replace(settings, demo=False, aqs=(folder / "aqs",), gridmet=(folder / "gridmet",))


def write_inputs(folder: Path, settings: Settings) -> None:
    """Write ``aqs`` and ``gridmet`` folders for the settings' years, season and region."""
    rng, season = np.random.default_rng(0), settings.season
    years = sorted({*settings.train_years, settings.year})
    dates = pd.DatetimeIndex(np.concatenate([season.dates(year) for year in years]))
    hot = 3.5 * _episodes(rng, len(dates))
    warm_night = 0.5 * hot + 2.0 * _episodes(rng, len(dates))
    summer = np.cos(2 * np.pi * (dates.day_of_year.to_numpy() - 200) / 365)[:, None, None]
    normal = 20 + 11 * summer - 0.5 * (LAT[:, None] - 38)
    write_gridmet(folder / "gridmet", "tmmx", normal + hot, dates, LAT, LON)
    write_gridmet(folder / "gridmet", "tmmn", normal - 13 + warm_night, dates, LAT, LON)

    humid, windy = (_episodes(np.random.default_rng(seed), len(dates)) for seed in (1, 2))
    dew_point = DEW_POINT_FOLLOWS * warm_night + 2.0 * humid  # its anomaly, in °C
    vapour = 0.01 * np.exp(0.062 * (normal - 30 + dew_point))
    write_gridmet(folder / "gridmet", "sph", vapour, dates, LAT, LON)
    write_gridmet(folder / "gridmet", "vs", 3.5 * np.exp(0.25 * windy), dates, LAT, LON)

    row, column = _monitor_cells(settings)
    lat, lon = (axis + rng.uniform(-0.2, 0.2, len(row)) for axis in (LAT[row], LON[column]))
    day_slope = true_response(lat, lon) - NIGHT_SLOPE
    ozone = day_slope * hot[:, row, column] + NIGHT_SLOPE * warm_night[:, row, column]
    ozone += (DEW_POINT_SLOPE * 2.0 * humid - windy)[:, row, column]
    ozone += 44 + 6 * summer[:, 0] + 4 * np.cos(lon / 8) + rng.normal(0, 2, len(row))
    shared, own = _episodes(rng, len(dates))[:, row, column], rng.normal(size=ozone.shape)
    ozone += NOISE_PPB * (0.5 * shared + 0.87 * own)
    values = ozone * settings.pollutant.standard / STANDARD_PPB
    trained = np.isin(season.year_of(dates), settings.train_years)
    table = _table(lat, lon, dates[trained], values[trained])
    if settings.pollutant.name == "ozone":  # a design value needs the whole monitoring season
        years = sorted(set(dates[trained].year))
        whole_years = np.concatenate([WHOLE_YEAR.dates(year) for year in years])
        others = pd.DatetimeIndex(whole_years).difference(dates)
        low = rng.normal(OFF_SEASON_PPB, NOISE_PPB, (len(others), len(row)))
        low *= settings.pollutant.standard / STANDARD_PPB
        table = pd.concat([table, _table(lat, lon, others, low)]).sort_values("date", kind="stable")
    write_airdata(folder / "aqs", table, settings.pollutant)


def _episodes(rng: np.random.Generator, days: int) -> np.ndarray:
    """Noise of variance one that lasts a few days and spans a few degrees."""
    noise = ndimage.gaussian_filter(
        rng.normal(size=(days, len(LAT), len(LON))), (0, 2, 2), mode="wrap"
    )
    noise = signal.lfilter([1.0], [1.0, -0.5], noise, axis=0)
    return noise / noise.std()


def _monitor_cells(settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Every other weather cell of the region, as on a chessboard."""
    region = Region.parse(settings.region) if settings.region else Region.conus()
    row, column = np.indices((len(LAT), len(LON))).reshape(2, -1)
    lat, lon, (north, east, radius) = LAT[row], LON[column], EMPTY_QUARTER
    chosen = region.contains(lat, lon, 100 if settings.region else 10) & ((row + column) % 2 == 0)
    if not settings.region:
        chosen &= np.hypot(lat - north, lon - east) > radius
    return row[chosen], column[chosen]


def _table(
    lat: np.ndarray, lon: np.ndarray, dates: pd.DatetimeIndex, values: np.ndarray
) -> pd.DataFrame:
    numbers = range(1, len(lat) + 1)
    sites = pd.DataFrame(
        {
            "site": [f"01999{number:04d}" for number in numbers],
            "name": [f"Synthetic monitor {number}" for number in numbers],
            "lat": lat.round(4),
            "lon": lon.round(4),
        }
    )
    return pd.DataFrame({"date": dates}).merge(sites, how="cross").assign(value=values.ravel())
