"""Days on which a monitor is stuck at one value, or dead.

Days are counted as a monitor's reports in a row, so a missing day does not end a period and a
sampler that runs one day in six is judged like any other.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from data_pipeline.pollutants import POLLUTANTS, Pollutant

LONGEST_GAP_DAYS = 31
"""After a longer silence, a monitor's record starts afresh."""
STUCK_DAYS = 7
STUCK_DAYS_IF_INTERMITTENT = 10
STUCK_DAYS_AT_ANY_LEVEL = 20
ALWAYS_PRESENT = ("ozone", "pm25", "pm10")
"""The others are intermittent: they can sit at zero, or at a detection limit, for months."""
FLICKERS = {14: 0.04, 21: 0.07}
"""For so many days, the share of its value by which a stuck monitor may flicker."""
FLICKERS_ABOVE_STANDARD = {7: 0.03, 10: 0.05}
LAST_DIGIT_DAYS = 14
COARSE_STEPS = 10
NEAR_ZERO_SHARE_OF_STANDARD = 0.05
NEARBY_DAYS = 30
DEAD_OZONE_PPB = 5.0
DEAD_OZONE_DAYS = 14
ZERO_OZONE_PPB = 1.0
ZERO_OZONE_DAYS_IN_A_YEAR = 5


def stuck_periods(
    monitor: np.ndarray, day: np.ndarray, value: np.ndarray, pollutant: Pollutant
) -> list[slice]:
    """The periods to drop, as slices of reports that are sorted by monitor and then by day."""
    starts = np.ones(len(value), bool)
    starts[1:] = (monitor[1:] != monitor[:-1]) | (np.diff(day) > LONGEST_GAP_DAYS)
    record = np.cumsum(starts, dtype=np.int32)

    flat = _flat_periods(record, value, STUCK_DAYS)
    if pollutant.name in POLLUTANTS:  # Another gas, such as methane, may truly vary that little.
        for days, share in FLICKERS.items():
            flat += _flat_periods(record, value, days, share=share)
        for days, share in FLICKERS_ABOVE_STANDARD.items():
            level = _flat_periods(record, value, days, share=share)
            flat += [period for period in level if value[period].min() > pollutant.standard]
    if pollutant.whole_numbers:
        flat += _flat_periods(record, value, LAST_DIGIT_DAYS, step=1)
    stuck = np.zeros(len(value), bool)
    for period in flat:
        if _is_stuck(value[period], _nearby(record, value, period), pollutant):
            stuck[period] = True

    if pollutant.name == "ozone" and pollutant.unit == "ppb":
        for period in _runs(value <= DEAD_OZONE_PPB, record):
            if period.stop - period.start >= DEAD_OZONE_DAYS:
                stuck[period] = True
        zeros = np.flatnonzero(value < ZERO_OZONE_PPB)
        year = day[zeros].astype("datetime64[D]").astype("datetime64[Y]").astype(int)
        monitor_years = np.column_stack([monitor[zeros], year])
        _, group, count = np.unique(monitor_years, axis=0, return_inverse=True, return_counts=True)
        stuck[zeros[count[group.ravel()] >= ZERO_OZONE_DAYS_IN_A_YEAR]] = True
    return _runs(stuck, record)


def _runs(mask: np.ndarray, record: np.ndarray) -> list[slice]:
    """Each stretch of one record in which the mask is true."""
    rows = np.flatnonzero(mask)
    breaks = (np.diff(rows) > 1) | (np.diff(record[rows]) != 0)
    runs = np.split(rows, np.flatnonzero(breaks) + 1)
    return [slice(run[0], run[-1] + 1) for run in runs if len(run)]


def _flat_periods(
    record: np.ndarray, value: np.ndarray, days: int, *, share: float = 0, step: float = 0
) -> list[slice]:
    """Where every `days` reports in a row differ by at most a step, or a share of the highest."""
    count = len(value) - days + 1
    if count < 1:
        return []
    highest = maximum_filter1d(value, days, origin=-(days // 2))[:count]
    lowest = minimum_filter1d(value, days, origin=-(days // 2))[:count]
    starts_flat = highest - lowest <= step + share * np.abs(highest)
    starts_flat &= record[:count] == record[days - 1 :]
    return [slice(run.start, run.stop + days - 1) for run in _runs(starts_flat, record)]


def _nearby(record: np.ndarray, value: np.ndarray, period: slice) -> np.ndarray:
    """What the monitor read just before and just after a period."""
    before = np.arange(max(period.start - NEARBY_DAYS, 0), period.start)
    after = np.arange(period.stop, min(period.stop + NEARBY_DAYS, len(value)))
    rows = np.concatenate([before, after])
    return value[rows[record[rows] == record[period.start]]]


def _is_stuck(flat: np.ndarray, nearby: np.ndarray, pollutant: Pollutant) -> bool:
    """Whether a flat period is a fault. Low or coarsely reported values repeat by chance."""
    always_present = pollutant.name in ALWAYS_PRESENT
    if always_present and len(flat) >= STUCK_DAYS_AT_ANY_LEVEL:
        return True
    steps = np.diff(np.unique(np.concatenate([flat, nearby])))
    step = steps.min() if len(steps) else pollutant.rounding
    low = max(round(COARSE_STEPS * step, 9), NEAR_ZERO_SHARE_OF_STANDARD * pollutant.standard)
    level = flat.max()
    if level > max(low, pollutant.standard):
        return True
    if not always_present and len(flat) < STUCK_DAYS_IF_INTERMITTENT:
        return False
    if level > low:
        return True
    # A low value is a fault only at a monitor that otherwise reads well above it.
    return len(nearby) > 0 and bool(np.mean(nearby > max(low, 2 * level)) >= 0.9)
