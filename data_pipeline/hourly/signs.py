"""What a table's times and values show of its clock: daylight saving, and the afternoon's peak."""

import numpy as np
import pandas as pd

from data_pipeline.hourly.rules import HOURS_IN_A_DAY
from data_pipeline.hourly.stamps import DAY, EARLIEST, HOUR, as_text

AFTERNOON = (11.0, 18.0)
"""The hours of standard time between which ozone and temperature peak, as a rule."""
FEWEST_DAYS_FOR_A_CYCLE = 7
CLEAR_CYCLE = 0.3
"""The least amplitude of a daily cycle, in standard deviations of the values."""
_ANY_AMERICAN_ZONE = "America/New_York"


def sign_of_daylight_saving(minutes: np.ndarray, are_ends: bool) -> str:
    """An hour that is skipped every spring or repeated in autumn, in words; "" if none is."""
    hours = minutes // HOUR
    present = pd.unique(hours[minutes > EARLIEST])
    skipped, repeated = changes_of_clock(present)
    # Hours that are numbered by their end skip 3 and repeat 2.
    later = (0, 1) if are_ends else (0,)
    if np.all([np.isin(skipped + step, present) for step in later], axis=0).any():
        return ""
    for hour in np.setdiff1d(np.add.outer(skipped, later), present):
        if np.isin(hour + np.array([-1, 1, -HOURS_IN_A_DAY, HOURS_IN_A_DAY]), present).all():
            return f"skips {as_text(hour * HOUR)}"
    for hour in np.add.outer(repeated, later).ravel():
        around = [np.count_nonzero(hours == hour + step) for step in (-1, 1)]
        if min(around) and np.count_nonzero(hours == hour) >= 2 * max(around):
            return f"repeats {as_text(hour * HOUR)}"
    return ""


def first_and_last_time(minutes: np.ndarray) -> tuple[int, int]:
    """The times of day at which a record starts and ends."""
    known = minutes[minutes > EARLIEST]
    return (known.min() % DAY, known.max() % DAY) if len(known) else (0, 0)


def changes_of_clock(hours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each year of some hours, the hour that wall clocks skip and the one that they repeat."""
    years = np.unique(hours.astype("datetime64[h]").astype("datetime64[Y]"))
    days = [np.arange(year, year + 1, dtype="datetime64[D]") for year in years]
    midnights = pd.DatetimeIndex(np.concatenate([np.array([], "datetime64[D]"), *days]))
    in_utc = midnights.tz_localize(_ANY_AMERICAN_ZONE).tz_convert(None)
    lengths = np.diff(in_utc) // np.timedelta64(1, "h")
    starts = midnights[:-1].to_numpy("datetime64[h]").astype(np.int64)
    return starts[lengths == HOURS_IN_A_DAY - 1] + 2, starts[lengths == HOURS_IN_A_DAY + 1] + 1


def peak_hour(minutes: np.ndarray, values: np.ndarray | None) -> float:
    """The phase of the daily cycle of each hour's median, from 0 to 24; NaN if there is none."""
    if values is None:
        return np.nan
    known = np.isfinite(values) & (minutes > EARLIEST)
    by_hour = pd.Series(values[known]).groupby(minutes[known] // HOUR % HOURS_IN_A_DAY)
    counts = by_hour.size()
    if (counts >= FEWEST_DAYS_FOR_A_CYCLE).sum() < HOURS_IN_A_DAY - 2:
        return np.nan
    medians = by_hour.median()
    turns = np.exp(2j * np.pi * medians.index.to_numpy() / HOURS_IN_A_DAY)
    cycle = 2 * np.mean((medians - medians.mean()).to_numpy() * turns)
    spread = np.subtract(*np.percentile(values[known], [84, 16])) / 2
    by_chance = 6 * np.sqrt(2 / known.sum())
    if abs(cycle) <= spread * max(CLEAR_CYCLE, by_chance):
        return np.nan
    return float(np.angle(cycle) / (2 * np.pi) * HOURS_IN_A_DAY % HOURS_IN_A_DAY)


def is_afternoon(hour: float, margin: float = 0) -> bool:
    return bool(AFTERNOON[0] - margin <= hour % HOURS_IN_A_DAY <= AFTERNOON[1] + margin)
