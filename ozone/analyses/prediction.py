"""A saved run asked about places of one's own: its response at a point, and its predictions."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from data_pipeline import COVARIATES, DataError, Season
from data_pipeline.errors import SettingsError
from data_pipeline.monitors.layouts import LAT, LON, OPTIONAL_DATE, SITE
from data_pipeline.tables.cells import known_site
from data_pipeline.tables.specs import ColumnSpec, TableSpec, alphanumeric
from data_pipeline.tables.table import read_table
from data_pipeline.units import conversion
from data_pipeline.vapour import saturation_humidity, saturation_pressure
from maps import project
from maps.grid import CELL
from maps.zones import NEAREST_METRES
from ozone.fit.plan import predict_levels
from ozone.recipes import COMPARED_MODEL
from ozone.response.mapping import with_compared_network
from ozone.response.scenarios import TEMPERATURE_ONLY
from ozone.response.support import Seen
from ozone.rows import NEAR_KM, REACH_KM, Normals, Rows
from ozone.store import upgrades
from ozone.store.saved_run import SavedRun
from ozone.store.tables import with_pathways

ROWS_AT_ONCE = 2**18
LOWEST_PRESSURE_HPA = 600
"""As on the highest summits, where air of a given temperature holds the most vapour."""
RECORDS = pd.Series({"tmmx": 57, "tmmn": 45})
"""In °C, rounded up: Death Valley's hottest day and night."""
RECORD_RANGE = 56
"""In °C: one day's fall in Montana."""
STRAY_SHARE = 0.01
"""Interpolated weather has a few impossible days. More than this share is a mistake."""

log = logging.getLogger(__name__)


def response_at(study: SavedRun, lat: float, lon: float) -> pd.DataFrame:
    """The change and the extra days in the cell that holds a point, for every case.

    A point of the region that lies in none of its cells, as just off the simplified coast, takes
    the nearest.
    """
    if not (abs(lat) <= 90 and abs(lon) <= 360):
        raise SettingsError(f"({lat}, {lon}) is not a place. Give latitude, then longitude.")
    grid = study.grid
    x, y = project(lat, lon)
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

    cell = study.fields.isel(y=at[0], x=at[1], drop=True)
    columns = with_compared_network(cell)
    for name in ("band_lower", "band_upper"):
        columns[name] = cell[name].expand_dims(scenario=[TEMPERATURE_ONLY.name])
    columns["supported"] = cell["supported"] == 1
    columns["days"] = cell["exceedance_days"]
    for name in ("change", "lower", "upper"):
        columns[f"days_{name}"] = cell[f"exceedance_{name}"]
    table = columns.to_dataframe(["scenario", "quantile", "delta", "period"]).reset_index()
    models = {scenario.name: scenario.model for scenario in study.scenarios}
    table.insert(1, "model", table["scenario"].replace(models))
    return with_pathways(table, study.futures).assign(
        scenario=table["scenario"].replace(COMPARED_MODEL, TEMPERATURE_ONLY.name),
        cell_lat=float(grid.lat[at]),
        cell_lon=float(grid.lon[at]),
        distance_km=distance[at] / 1000,
    )


def predict_frame(run: SavedRun, frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """The levels for each row, or NaN. ``attrs["unsupported"]`` has the positions to doubt."""
    model = run.models.open(name)
    levels = run.settings.quantiles
    at, rows = days_of(run, frame, name)
    result = np.full((len(frame), len(levels)), np.nan)
    for start in range(0, len(at), ROWS_AT_ONCE):
        batch = slice(start, start + ROWS_AT_ONCE)
        result[at[batch]] = predict_levels(model, rows[batch], levels)

    unsupported = at[:0]
    if len(at) and upgrades.has_rows(run.record):
        unsupported = at[_extrapolated(run, rows, at)]
    table = pd.DataFrame(result, frame.index, list(levels))
    table.attrs["unsupported"] = tuple(unsupported.tolist())
    return table


def days_of(run: SavedRun, frame: pd.DataFrame, name: str) -> tuple[np.ndarray, Rows]:
    """The frame's days that a model can answer for: their positions, and their rows.

    The others have a gap, or are out of season or out of reach.
    """
    variables = run.models.covariates[name]
    normals = run.normals.select(variables)
    season = run.settings.season
    table = read_frame(frame, variables)
    numbers = table[["lat", "lon", *variables]].to_numpy(float)
    dates = pd.DatetimeIndex(table["date"])
    whole = np.isfinite(numbers).all(axis=1) & dates.notna() & ~impossible_rows(table)
    for variable in variables:
        if variable not in COVARIATES:
            whole &= ~far_outside_training(table[variable], run.rows[variable])
    at = np.flatnonzero(whole & season.contains(dates))
    _warn(whole.sum() - len(at), f"lie outside the run's season, months {season}")

    codes, named = pd.factorize(table["site"].astype(object).fillna(""))
    known = set(normals.places.site)
    sites = np.array([known_site(site, known) for site in named], str)[codes]
    rows = _rows(numbers[at], dates[at], sites[at], normals, season)
    reached = np.isfinite(rows.places.normal[rows.place, 0, 0])
    _warn((~reached).sum(), f"lie more than {REACH_KM:g} km from the run's cells and monitors")
    return at[reached], rows[reached]


def lacking_columns(frame: pd.DataFrame, variables: Sequence[str]) -> list[str]:
    """Those of lat, lon, date and the variables that the frame does not have."""
    spec, roles = _spec(variables)
    matched = spec.match([str(name) for name in (*frame.columns, *frame.index.names)], roles)
    return [role for role in list(roles)[1:] if role not in matched]


def read_frame(frame: pd.DataFrame, variables: Sequence[str]) -> pd.DataFrame:
    """Site, lat, lon, date and the variables in the run's units, with a row for each of `frame`."""
    spec, roles = _spec(variables)
    needed = list(roles)[1:]
    if missing := lacking_columns(frame, variables):
        raise SettingsError(f"The frame has no {', '.join(missing)}. It needs {', '.join(needed)}.")
    try:
        table = read_table(frame, spec, roles)
        typed = table.frame().reindex(index=range(1, len(frame) + 1), columns=list(roles))
    except DataError as error:
        # The reader's advice names flags, which predict does not have.
        needs = f"predict takes {', '.join(needed)}, with dates like 2025-07-31."
        raise SettingsError(f"{error.cause} {needs}") from None
    for variable in (COVARIATES[name] for name in variables if name in COVARIATES):
        name = variable.name
        low, high = variable.limits
        if unit := table.units[name]:
            if (change := conversion(unit, (variable.unit,))) is None:
                raise SettingsError(f"The column {name} is in {unit}. Give it in {variable.unit}.")
            typed[name] = typed[name] * change[0] + change[1]
        outside = typed[name][(typed[name] < low) | (typed[name] > high)]
        if len(outside):
            raise SettingsError(
                f"The column {name} holds {outside.iloc[0]:g}, outside {low:g} to {high:g}. "
                f"Give it in {variable.unit}."
            )
    return typed


def impossible_rows(table: pd.DataFrame) -> np.ndarray:
    """The few rows whose weather contradicts itself. Many such rows are refused."""
    day = table.reindex(columns=["tmmx", "tmmn", "rmax", "rmin", "sph", "vpd"])
    hpa = saturation_pressure(day["tmmx"].to_numpy())
    too_hot = (day[RECORDS.index] > RECORDS).any(axis=1)
    daily_range = day["tmmx"] - day["tmmn"]
    most_vapour = saturation_humidity(day["tmmx"].to_numpy(), LOWEST_PRESSURE_HPA)
    faults = {
        "tmmn above tmmx": daily_range < 0,
        "more heat than the US has ever had (°F?)": too_hot,
        "a wider daily range than the US has ever had": daily_range > RECORD_RANGE,
        "rmin above rmax": day["rmin"] > day["rmax"],
        "more sph than air at tmmx can hold": day["sph"] > most_vapour,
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


def far_outside_training(values: pd.Series, trained: pd.Series) -> np.ndarray:
    """A user's covariate has no limits but its training values' range, widened by itself."""
    low, high = trained.agg(["min", "max"])
    far = ((values < 2 * low - high) | (values > 2 * high - low)).to_numpy()
    _warn(far.sum(), f"have {values.name} far outside the run's {low:g} to {high:g}")
    return far


def _extrapolated(run: SavedRun, rows: Rows, at: np.ndarray) -> np.ndarray:
    """Which rows the training data do not support. A warning counts them, and names the first."""
    seen = Seen.around(run.training_rows.complete(rows.covariates), rows.places.km)
    is_doubtful = ~seen.supports(rows)
    if not is_doubtful.any():
        return is_doubtful
    first = is_doubtful.argmax()
    place = rows.place[first]
    cause = f"no monitor within {NEAR_KM:g} km in that month"
    if len(columns := np.flatnonzero(seen.is_beyond(rows)[first])):
        column = columns[0]
        cause = (
            f"{rows.covariates[column]} of {rows.weather[first, column]:.3g}, where monitors saw "
            f"{seen.lowest[place, column]:.3g} to {seen.highest[place, column]:.3g}"
        )
    log.warning(
        f"{is_doubtful.sum():,} row(s) are beyond what the fit saw, and are extrapolated. The "
        f"first is row {at[first] + 1}, counting from 1, with {cause}. The result's "
        "attrs['unsupported'] has their positions."
    )
    return is_doubtful


def _spec(variables: Sequence[str]) -> tuple[TableSpec, dict[str, str]]:
    """A frame's columns. One with just the role's name is the one meant, whatever else it has."""
    covariates = [
        ColumnSpec(name, re.escape(alphanumeric(name)), "number", yes_no=True) for name in variables
    ]
    spec = TableSpec("predict", [SITE, LAT, LON, OPTIONAL_DATE, *covariates])
    return spec, {column.role: column.role for column in spec.columns}


def _rows(
    numbers: np.ndarray,
    dates: pd.DatetimeIndex,
    sites: np.ndarray,
    normals: Normals,
    season: Season,
) -> Rows:
    """Rows to predict, from `numbers`: lat, lon and then the variables."""
    keys = pd.DataFrame({"site": sites, "lat": numbers[:, 0], "lon": numbers[:, 1]})
    place = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    keys = keys.drop_duplicates()
    places = normals.locate(keys["lat"].to_numpy(), keys["lon"].to_numpy())

    # A row is at a monitor when it names one and lies near it.
    monitors = normals.places[normals.places.site != ""]
    index = pd.Index(monitors.site).get_indexer(keys["site"])
    named = monitors[index]
    is_monitor = (index >= 0) & (np.linalg.norm(named.km - places.km, axis=1) <= REACH_KM)
    places.km[is_monitor] = named.km[is_monitor]
    places.normal[is_monitor] = named.normal[is_monitor]
    return Rows(
        replace(places, site=np.where(is_monitor, named.site, "")),
        season,
        place,
        season.year_of(dates).astype("i2"),
        season.day_of(dates).astype("i2"),
        numbers[:, 2:].astype("f4"),
        np.full(len(place), np.nan, "f4"),
    )


def _warn(count: int, reason: str) -> None:
    if count:
        log.warning("%s row(s) %s, and get NaN.", f"{count:,}", reason)
