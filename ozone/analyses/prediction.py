"""Predicting a user's own frame with a saved model."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from data_pipeline import COVARIATES, Season
from ozone.errors import SettingsError
from ozone.model.normals import REACH_KM, Normals
from ozone.model.rows import Places, Rows
from ozone.run_folder.saved_run import SavedRun
from ozone.training.skill import predict_levels

ROWS_AT_ONCE = 2**18
COORDINATES = {"lat": (-90, 90), "lon": (-180, 360)}

log = logging.getLogger(__name__)


def predict_frame(run: SavedRun, frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """The levels for each row. A row with a gap, out of season or out of reach gets NaN."""
    model, variables = run.models.open(name), run.models.covariates[name]
    normals = run.normals.select(variables)
    season, levels = run.settings.season, run.settings.quantiles
    needed = [*COORDINATES, "date", *variables]
    if missing := [name for name in needed if name not in frame]:
        raise SettingsError(f"The frame has no {', '.join(missing)}. It needs {', '.join(needed)}.")
    limits = COORDINATES | {name: COVARIATES[name].limits for name in variables}
    numbers = np.column_stack([_numbers(frame[name], name, *limits[name]) for name in limits])
    numbers[numbers[:, 1] > 180, 1] -= 360
    dates = _dates(frame["date"])
    whole = np.isfinite(numbers).all(axis=1) & dates.notna()
    usable = np.flatnonzero(whole & season.contains(dates))
    _warn(whole.sum() - len(usable), f"lie outside the run's season, months {season}")
    result = np.full((len(frame), len(levels)), np.nan)
    sites = _site_codes(frame, normals)
    for start in range(0, len(usable), ROWS_AT_ONCE):
        at = usable[start : start + ROWS_AT_ONCE]
        rows = _rows(numbers[at], dates[at], sites[at], normals, season)
        reached = np.isfinite(rows.places.normal[rows.place, 0, :1])
        result[at] = np.where(reached, predict_levels(model, rows, levels), np.nan)
    far = np.isnan(result[usable, 0]).sum()
    _warn(far, f"lie more than {REACH_KM:g} km from the run's cells and monitors")
    return pd.DataFrame(result, frame.index, list(levels))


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


def _site_codes(frame: pd.DataFrame, normals: Normals) -> np.ndarray:
    """Sites as text, with the leading zero that a spreadsheet or a numeric column lost."""
    if "site" not in frame:
        return np.full(len(frame), "")
    index, found = pd.factorize(frame["site"], use_na_sentinel=False)
    typed = pd.Series([str(site).strip() for site in found], dtype=str)
    padded = typed.str.removesuffix(".0").str.replace("-", "").str.zfill(9)
    return typed.where(typed.isin(normals.places.site), padded).to_numpy(str)[index]


def _numbers(column: pd.Series, name: str, low: float, high: float) -> np.ndarray:
    try:
        values = pd.to_numeric(column).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise SettingsError(f"The column {name} must hold numbers: {error}") from error
    if (outside := (values < low) | (values > high)).any():
        unit = COVARIATES[name].unit if name in COVARIATES else "degrees"
        raise SettingsError(
            f"The column {name} holds {values[outside][0]:g}, outside {low:g} to {high:g}. "
            f"Give it in {unit}."
        )
    return values


def _dates(column: pd.Series) -> pd.DatetimeIndex:
    try:
        return pd.DatetimeIndex(pd.to_datetime(column, format="ISO8601"))
    except (TypeError, ValueError) as error:
        raise SettingsError(
            "The column date must hold dates, or text like 2025-07-31. Convert any other form "
            "with pandas.to_datetime and its format."
        ) from error


def _warn(count: int, reason: str) -> None:
    if count:
        log.warning("%s row(s) %s, and get NaN.", f"{count:,}", reason)
