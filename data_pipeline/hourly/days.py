"""Hours laid out by day, and each day's value by an `HourlyRule`.

A day of one monitor or station has a key, and the next day's key is one more.
"""

import numpy as np

from data_pipeline.hourly.rules import HOURS_IN_A_DAY, HourlyRule

DAY_SPAN = 2**18
"""More than the days from 1900 to 2200."""
DAYS_AT_ONCE = 2**12
"""Few enough to stay in the processor's cache."""
_REDUCERS = {"max": np.fmax, "min": np.fmin}


def day_keys(series: np.ndarray | int, days: np.ndarray) -> np.ndarray:
    """The key for each pair of a series' number and a day, counted from 1970."""
    return np.multiply(series, DAY_SPAN, dtype=np.int64) + days


def daily_values(
    keys: np.ndarray, hours: np.ndarray, rule: HourlyRule, least_exceedance: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Each day's value, NaN if none of its windows counts, and whether the day is complete.

    `keys` are sorted and distinct. `hours` has a row for each, of 24 values with NaN for gaps.

    >>> from data_pipeline.hourly.rules import APPENDIX_U
    >>> hours = np.full((2, 24), 40.0)
    >>> hours[1, :3] = 81.9  # The windows of the first evening reach these.
    >>> daily_values(np.array([0, 1]), hours, APPENDIX_U)
    (array([55., 40.]), array([ True, False]))
    """
    values = np.empty(len(keys))
    complete = np.empty(len(keys), bool)
    for start in range(0, len(keys), DAYS_AT_ONCE):
        days = np.arange(start, min(start + DAYS_AT_ONCE, len(keys)))
        before = _neighbours(keys, hours[:, HOURS_IN_A_DAY - rule.hours_before :], days, -1)
        after = _neighbours(keys, hours[:, : rule.hours_after], days, 1)
        own = hours[days, max(rule.first_start, 0) : rule.last_start + rule.window]
        # An hour to a row, so that sums run over whole rows.
        in_reach = np.ascontiguousarray(np.hstack([before, own, after]).T)
        means = _window_means(in_reach, rule, least_exceedance)
        count = np.count_nonzero(~np.isnan(means), axis=0)
        complete[days] = count >= rule.fewest_windows
        if rule.of_windows in _REDUCERS:
            values[days] = _REDUCERS[rule.of_windows].reduce(means, axis=0)
        else:
            values[days] = np.nansum(means, axis=0) / np.where(count, count, np.nan)
    return values, complete


def _neighbours(keys: np.ndarray, hours: np.ndarray, days: np.ndarray, step: int) -> np.ndarray:
    """The hours of the day `step` days from each of `days`; NaN where there is no such day."""
    others = (days + step).clip(0, len(keys) - 1)
    is_there = keys[others] == keys[days] + step
    return np.where(is_there[:, None], hours[others], np.nan)


def _window_means(hours: np.ndarray, rule: HourlyRule, least_exceedance: float) -> np.ndarray:
    """The mean of each run of `rule.window` rows; NaN where it does not count."""
    known = ~np.isnan(hours)
    hours = np.where(known, hours, 0)
    if rule.truncated:
        hours = _to_decimals(hours, rule)
    windows = len(hours) - rule.window + 1
    sums = np.zeros((windows, hours.shape[1]))
    counts = np.zeros(sums.shape, np.int8)
    for hour in range(rule.window):
        sums += hours[hour : hour + windows]
        counts += known[hour : hour + windows]
    is_valid = counts >= rule.fewest_hours
    means = _to_decimals(sums / np.where(is_valid, counts, rule.window), rule)
    if rule.zero_filled:
        is_valid |= means >= least_exceedance
    return np.where(is_valid, means, np.nan)


def _to_decimals(values: np.ndarray, rule: HourlyRule) -> np.ndarray:
    scale = 10**rule.decimals
    # In binary, 0.3 + 0.6 falls just short of 0.9.
    scaled = (values * scale).round(6)
    return (np.trunc(scaled) if rule.truncated else np.floor(scaled + 0.5)) / scale
