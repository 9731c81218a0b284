"""Predicting a user's own frame with a saved model.

The response at one place.
"""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from data_pipeline import COVARIATES, DataError, Season
from data_pipeline.errors import SettingsError
from data_pipeline.monitors.layouts import DATE, LAT, LON, SITE
from data_pipeline.tables.cells import known_site
from data_pipeline.tables.specs import ColumnSpec, TableSpec, plain
from data_pipeline.tables.table import read_table
from data_pipeline.units import conversion
from maps import project
from maps.grid import CELL
from maps.zones import NEAREST_METRES
from ozone.fit.plan import predict_levels
from ozone.response.scenarios import saturation_pressure
from ozone.rows import REACH_KM, Normals, Places, Rows
from ozone.store.saved_run import SavedRun

log = logging.getLogger(__name__)

_COLUMNS = ("change", "lower", "upper", "band_lower", "band_upper", "supported")


def response_at(study: SavedRun, lat: float, lon: float) -> pd.DataFrame:
    """Return the change and its bounds for each model, level, Δ and period at a point.

    A point of the region that lies in none of its cells, as just off the simplified coast, takes
    the nearest. `cell_lat`, `cell_lon` and `distance_km` say which cell that was.
    """
    row, column, metres = _cell(study, lat, lon)
    cell = study.response.isel(y=row, x=column).reset_coords()
    table = cell[[name for name in _COLUMNS if name in cell]].to_dataframe(
        ["model", "quantile", "delta", "period"]
    )
    return table.reset_index().assign(
        supported=table["supported"].to_numpy() == 1,
        cell_lat=float(cell["lat"]),
        cell_lon=float(cell["lon"]),
        distance_km=metres / 1000,
    )


def _cell(study: SavedRun, lat: float, lon: float) -> tuple[int, int, float]:
    if not (abs(lat) <= 90 and abs(lon) <= 360):
        raise SettingsError(f"({lat}, {lon}) is not a place. Give latitude, then longitude.")
    grid, (x, y) = study.grid, project(lat, lon)
    across, down = np.meshgrid(grid.x - x, grid.y - y)
    distance = np.where(grid.mask, np.hypot(across, down), np.inf)
    at = np.unravel_index(np.argmin(distance), distance.shape)
    in_cell = max(abs(across[at]), abs(down[at])) <= CELL / 2
    near = distance[at] <= NEAREST_METRES and grid.region.holds(lat, lon)
    if not (in_cell or near):
        raise SettingsError(
            f"Latitude {lat}, longitude {lon} is outside the cells mapped for {grid.region.name}. "
            "Longitudes in the US are negative."
        )
    if not study.filled[at]:
        raise SettingsError(
            f"The run has no weather, and so no value, at latitude {lat}, longitude {lon}."
        )
    return int(at[0]), int(at[1]), float(distance[at])


ROWS_AT_ONCE = 2**18
LOWEST_PRESSURE_HPA = 600
"""As on the highest summits, where air of a given temperature holds the most vapour."""
RECORDS, RECORD_RANGE = {"tmmx": 57, "tmmn": 45}, 56
"""In °C, rounded up: Death Valley's hottest day and night, and one day's fall in Montana."""
STRAY_SHARE = 0.01
"""Interpolated weather has a few impossible days. More than this share is a mistake."""


def predict_frame(run: SavedRun, frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """The levels for each row. A row with a gap, out of season or out of reach gets NaN."""
    model, variables = run.models.open(name), run.models.covariates[name]
    normals = run.normals.select(variables)
    season, levels = run.settings.season, run.settings.quantiles
    table = _read(frame, variables)
    numbers = table[["lat", "lon", *variables]].to_numpy(float)
    dates = pd.DatetimeIndex(table["date"])
    whole = np.isfinite(numbers).all(axis=1) & dates.notna() & ~_impossible(table)
    for own in (variable for variable in variables if variable not in COVARIATES):
        whole &= ~_far_outside(table[own], run.rows[own])
    usable = np.flatnonzero(whole & season.contains(dates))
    _warn(whole.sum() - len(usable), f"lie outside the run's season, months {season}")
    result = np.full((len(frame), len(levels)), np.nan)
    codes, named = pd.factorize(table["site"].astype(object).fillna(""))
    known = set(normals.places.site)
    sites = np.array([known_site(site, known) for site in named], str)[codes]
    for start in range(0, len(usable), ROWS_AT_ONCE):
        at = usable[start : start + ROWS_AT_ONCE]
        rows = _rows(numbers[at], dates[at], sites[at], normals, season)
        reached = np.isfinite(rows.places.normal[rows.place, 0, :1])
        result[at] = np.where(reached, predict_levels(model, rows, levels), np.nan)
    far = np.isnan(result[usable, 0]).sum()
    _warn(far, f"lie more than {REACH_KM:g} km from the run's cells and monitors")
    return pd.DataFrame(result, frame.index, list(levels))


def _read(frame: pd.DataFrame, variables: Sequence[str]) -> pd.DataFrame:
    """Site, lat, lon, date and the variables in the run's units, with a row for each of `frame`."""
    covariates = [ColumnSpec(v, re.escape(plain(v)), "number", yes_no=True) for v in variables]
    spec = TableSpec("predict", [SITE, LAT, LON, replace(DATE, required=False), *covariates])
    # A column with just the role's name is the one meant, whatever else the frame has.
    roles = {column.role: column.role for column in spec.columns}
    found = spec.match([str(name) for name in (*frame.columns, *frame.index.names)], roles)
    needed = list(roles)[1:]
    if missing := [role for role in needed if role not in found]:
        raise SettingsError(f"The frame has no {', '.join(missing)}. It needs {', '.join(needed)}.")
    try:
        table = read_table(frame, spec, roles)
        typed = table.frame().reindex(index=range(1, len(frame) + 1), columns=list(roles))
    except DataError as error:
        # The reader's flags are not predict's.
        cause = re.sub(r" (Pass --date-order|Say which to read with).*", "", str(error))
        needs = f"predict takes {', '.join(needed)}, with dates like 2025-07-31."
        raise SettingsError(f"{cause} {needs}") from None
    for variable in (COVARIATES[name] for name in variables if name in COVARIATES):
        name, (low, high) = variable.name, variable.limits
        if unit := table.units[name]:
            if (change := conversion(unit, (variable.unit,))) is None:
                raise SettingsError(f"The column {name} is in {unit}. Give it in {variable.unit}.")
            typed[name] = typed[name] * change[0] + change[1]
        if len(outside := typed[name][(typed[name] < low) | (typed[name] > high)]):
            raise SettingsError(
                f"The column {name} holds {outside.iloc[0]:g}, outside {low:g} to {high:g}. "
                f"Give it in {variable.unit}."
            )
    return typed


def _impossible(table: pd.DataFrame) -> np.ndarray:
    """The few rows whose weather contradicts itself. Many such rows are refused."""
    day = table.reindex(columns=["tmmx", "tmmn", "rmax", "rmin", "sph", "vpd"])
    hpa = saturation_pressure(day["tmmx"].to_numpy())
    faults = {
        "tmmn above tmmx": day["tmmn"] > day["tmmx"],
        "more heat than the US has ever had (°F?)": (day[[*RECORDS]] > pd.Series(RECORDS)).any(
            axis=1
        ),
        "a wider daily range than the US has ever had": day["tmmx"] - day["tmmn"] > RECORD_RANGE,
        "rmin above rmax": day["rmin"] > day["rmax"],
        "more sph than air at tmmx can hold": day["sph"] > 0.622 * hpa / LOWEST_PRESSURE_HPA,
        "a vpd above that of dry air at tmmx": day["vpd"] > hpa / 10,
    }
    for fault, rows in faults.items():
        if rows.mean() > STRAY_SHARE:
            raise SettingsError(
                f"{rows.sum():,} row(s) have {fault}, first row {rows.idxmax()}, counting from 1. "
                "Check the units, and that the columns are not swapped."
            )
        _warn(rows.sum(), f"have {fault}")
    return np.any(list(faults.values()), axis=0)


def _far_outside(values: pd.Series, trained: pd.Series) -> np.ndarray:
    """A user's covariate has no limits but its training values' range, widened by itself."""
    low, high = trained.min(), trained.max()
    far = ((values < 2 * low - high) | (values > 2 * high - low)).to_numpy()
    _warn(far.sum(), f"have {values.name} far outside the run's {low:g} to {high:g}")
    return far


def _rows(
    numbers: np.ndarray,
    dates: pd.DatetimeIndex,
    sites: np.ndarray,
    normals: Normals,
    season: Season,
) -> Rows:
    keys = pd.DataFrame({"site": sites, "lat": numbers[:, 0], "lon": numbers[:, 1]})
    place = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    return Rows(
        _places(keys.drop_duplicates(), normals),
        season,
        place,
        season.year_of(dates).astype("i2"),
        season.day_of(dates).astype("i2"),
        numbers[:, 2:].astype("f4"),
        np.full(len(place), np.nan, "f4"),
    )


def _places(keys: pd.DataFrame, normals: Normals) -> Places:
    """A row is at a monitor when it names one and lies near it."""
    places = normals.locate(keys["lat"].to_numpy(), keys["lon"].to_numpy())
    monitors = normals.places[normals.places.site != ""]
    index = pd.Index(monitors.site).get_indexer(keys["site"])
    known = (index >= 0) & (np.linalg.norm(monitors.km[index] - places.km, axis=1) <= REACH_KM)
    places.km[known], places.normal[known] = (
        monitors.km[index[known]],
        monitors.normal[index[known]],
    )
    return replace(places, site=np.where(known, monitors.site[index], ""))


def _warn(count: int, reason: str) -> None:
    if count:
        log.warning("%s row(s) %s, and get NaN.", f"{count:,}", reason)
