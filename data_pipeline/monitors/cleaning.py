"""The cleaning rules that see all files together, and the average that ends them.

No rule looks at which file or line a row came from, so the result does not depend on how the
rows are ordered or divided among files.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from data_pipeline.errors import FileError
from data_pipeline.hourly.days import day_keys
from data_pipeline.monitors.exclusions import Exclusion
from data_pipeline.monitors.records import (
    EVENT_EXCLUDED,
    MOST_MONITORS,
    NO_EVENT,
    NO_POC,
    Origins,
    Records,
)
from data_pipeline.notes import STUCK, Tally
from data_pipeline.options import Options
from data_pipeline.pollutants import POLLUTANTS, Pollutant
from data_pipeline.tables.cells import known_site

INCOMPLETE = "under 75% complete"
OUTSIDE = "outside the contiguous US"
LATITUDES = (24.0, 50.0)
LONGITUDES = (-125.5, -66.0)
MAX_SITE_SPREAD_DEGREES = 0.25
# Sites, days and POCs are packed into one integer to sort by, each with room for all its values.
_POC_SPAN = 2**10

# A stuck or dead monitor. Days are counted as a monitor's reports in a row, so a missing day does
# not end a period and a sampler that runs one day in six is judged like any other.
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


def clean(
    parts: Sequence[Records], options: Options, exclusions: Sequence[Exclusion], tally: Tally
) -> tuple[pd.DataFrame, Origins]:
    """One row per site-day, sorted: site and name (both categorical), date, lat, lon, value.

    The index is each row's number among the origins. To save memory, `parts` are emptied.
    """
    origins = Origins(parts)
    rows = _Pool(parts)
    kept = rows.kept  # which `drop` clears in place
    site_days = rows.site_days
    monitor_days = rows.monitor_days
    pollutant = options.pollutant

    def drop(rule: str, failing: np.ndarray) -> None:
        failing = np.flatnonzero(failing & kept)
        if len(failing):
            tally.drop(rule, len(failing), origins.first(failing))
            kept[failing] = False

    drop("repeated under an older standard", monitor_days.outranked(rows.take("standard"), kept))
    event = rows.take("event")
    drop("computed with events excluded", event == EVENT_EXCLUDED)
    excused = pollutant.exceedance_is_complete & (rows.value > pollutant.standard)
    drop(INCOMPLETE, ~rows.take("complete") & ~excused)
    lat = rows.take("lat")
    lon = rows.take("lon")
    inside = pd.Series(lat).between(*LATITUDES) & pd.Series(lon).between(*LONGITUDES)
    drop(OUTSIDE, rows.take("abroad") | ~inside)

    # A monitor-day keeps one row: final before preliminary, then the larger value. Rows without a
    # POC yield to rows with one. Among themselves, equal values count once and different values
    # are taken for different monitors.
    has_poc = rows.poc != NO_POC
    best = kept & ~site_days.outranked(has_poc, kept)
    best &= ~monitor_days.outranked(~rows.take("preliminary"), best)
    best &= ~monitor_days.outranked(rows.value, best & has_poc)
    drop("repeat of a monitor-day", ~best | monitor_days.repeated(rows.value, best))

    # Before the user's choices, so that the same days are stuck whatever else is left out.
    stuck = _stuck_rows(rows, pollutant, tally)
    if options.drop_stuck:
        drop(STUCK, stuck)
    if options.events == "drop-flagged":
        # A flag on any row, kept or not, covers its site-day.
        flagged = event != NO_EVENT
        flagged |= site_days.outranked(flagged, np.ones_like(flagged))
        drop("flagged for an exceptional event", flagged)
    if exclusions:
        drop("on the exclusion list", _listed_rows(rows, exclusions, tally))

    # The rows that share a site-day must be monitors that stand side by side. They take their
    # mean value, and one position and name.
    for degrees in (lat, lon):
        shared, highest = site_days.reduce(degrees, kept, "max")
        far = shared[highest - degrees[shared] > MAX_SITE_SPREAD_DEGREES]
        if len(far):
            raise FileError(
                f"Site {rows.site[far[0]]} is in two places on one day ({origins.first(far[0])}). "
                "Give each site its own name, or correct the coordinates."
            )
        degrees[shared] = highest
    shared, count = monitor_days.reduce(rows.value, kept, "size")
    crowded = shared[count > MOST_MONITORS]
    if len(crowded):
        raise FileError(
            f"A site has {count.max()} different values for one day ({origins.first(crowded)}), "
            "which looks like hourly data. Put a day's hours in one table, and say which "
            "column has the hour with --column time=NAME, or keep one value for each site and day."
        )
    shared, mean = site_days.reduce(rows.value, kept, "mean")
    rows.value[shared] = mean.round(9)  # so that the order of summing leaves no trace
    name = rows.take("name")
    shared, last_name = site_days.reduce(name.codes, kept, "max")
    name[shared] = name.categories[last_name]
    drop("averaged with another monitor at the site", site_days.repeated(rows.date, kept))

    order = rows.kept_in_order()
    columns = {
        "site": rows.site[order],
        "date": (rows.date[order] * np.int64(86_400 * 10**9)).view("datetime64[ns]"),
        "lat": lat[order],
        "lon": lon[order],
        "value": rows.value[order],
        "name": name[order],
    }
    return pd.DataFrame(columns, order, copy=False), origins


def stuck_periods(
    monitor: np.ndarray, day: np.ndarray, value: np.ndarray, pollutant: Pollutant
) -> list[slice]:
    """The periods in which a monitor is stuck at one value, or dead.

    They are slices of the reports, which must be sorted by monitor and then by day.
    """
    starts = np.ones(len(value), bool)
    starts[1:] = (monitor[1:] != monitor[:-1]) | (np.diff(day) > LONGEST_GAP_DAYS)
    record = np.cumsum(starts, dtype=np.int32)

    def runs(mask: np.ndarray) -> list[slice]:
        """Each stretch of one record in which the mask is true."""
        rows = np.flatnonzero(mask)
        breaks = (np.diff(rows) > 1) | (np.diff(record[rows]) != 0)
        stretches = np.split(rows, np.flatnonzero(breaks) + 1)
        return [slice(run[0], run[-1] + 1) for run in stretches if len(run)]

    def flat_periods(days: int, share: float = 0, step: float = 0) -> list[slice]:
        """Where every `days` reports in a row have max − min ≤ step + share × |max|."""
        count = max(len(value) - days + 1, 0)
        highest = maximum_filter1d(value, days, origin=-(days // 2))[:count]
        lowest = minimum_filter1d(value, days, origin=-(days // 2))[:count]
        starts_flat = highest - lowest <= step + share * abs(highest)
        starts_flat &= record[:count] == record[days - 1 :]
        return [slice(run.start, run.stop + days - 1) for run in runs(starts_flat)]

    flat = flat_periods(STUCK_DAYS)
    # Another gas, such as methane, may truly vary that little.
    if pollutant.name in POLLUTANTS:
        for days, share in FLICKERS.items():
            flat += flat_periods(days, share)
        for days, share in FLICKERS_ABOVE_STANDARD.items():
            flat += [
                run for run in flat_periods(days, share) if min(value[run]) > pollutant.standard
            ]
    if pollutant.whole_numbers:
        flat += flat_periods(LAST_DIGIT_DAYS, step=1)
    stuck = np.zeros(len(value), bool)
    for period in flat:
        before = max(period.start - NEARBY_DAYS, 0)
        after = min(period.stop + NEARBY_DAYS, len(value))
        nearby = np.r_[before : period.start, period.stop : after]
        nearby = nearby[record[nearby] == record[period.start]]
        stuck[period] |= _is_stuck(value[period], value[nearby], pollutant)

    if pollutant.is_ozone_in_ppb:
        for period in runs(value <= DEAD_OZONE_PPB):
            stuck[period] |= period.stop - period.start >= DEAD_OZONE_DAYS
        zeros = np.flatnonzero(value < ZERO_OZONE_PPB)
        year = day[zeros].astype("datetime64[D]").astype("datetime64[Y]").astype(int)
        zeros_that_year = pd.Series(zeros).groupby([monitor[zeros], year]).transform("size")
        stuck[zeros[zeros_that_year >= ZERO_OZONE_DAYS_IN_A_YEAR]] = True
    return runs(stuck)


def _is_stuck(flat: np.ndarray, nearby: np.ndarray, pollutant: Pollutant) -> bool:
    """Whether a flat period is a fault, given what the monitor read just before and after it.

    Low or coarsely reported values repeat by chance.
    """
    always_present = pollutant.name in ALWAYS_PRESENT
    if always_present and len(flat) >= STUCK_DAYS_AT_ANY_LEVEL:
        return True
    step = min(np.diff(np.union1d(flat, nearby)), default=pollutant.rounding)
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


class _Pool:
    """Every file's records, in the order read, with the rows that share a site or monitor and day.

    Rules clear `kept`. `order` sorts the rows by site, date and POC.
    """

    def __init__(self, parts: Sequence[Records]) -> None:
        self.parts = parts
        self.site, self.date, self.poc, self.value = map(
            self.take, ("site", "date", "poc", "value")
        )
        self.kept = np.ones(len(self.date), bool)
        key = day_keys(self.site.codes, self.date)
        key *= _POC_SPAN
        key += self.poc - NO_POC
        self.order = key.argsort(kind="stable")
        key = key[self.order]
        self.monitor_days = _Groups(key, self.order)
        self.site_days = _Groups(key // _POC_SPAN, self.order)

    def take(self, role: str) -> Any:
        """One column of all the files, which is taken out of them to save memory."""
        columns = [part.rows.pop(role) for part in self.parts]
        if columns[0].dtype == "category":
            return union_categoricals(columns, sort_categories=True)
        return np.concatenate(columns)

    def kept_in_order(self) -> np.ndarray:
        """The numbers of the rows that remain, sorted by site, date and POC."""
        return self.order[self.kept[self.order]]


class _Groups:
    """The runs of equal keys that have more than one row.

    Most rows are alone, so grouping only the others is much quicker than grouping all.
    """

    def __init__(self, sorted_key: np.ndarray, order: np.ndarray) -> None:
        repeats = np.zeros(len(order) + 1, bool)
        repeats[1:-1] = sorted_key[1:] == sorted_key[:-1]
        shared = repeats[:-1] | repeats[1:]
        self.rows = order[shared]
        self.keys = sorted_key[shared]

    def reduce(self, values: np.ndarray, kept: np.ndarray, how: str) -> tuple[np.ndarray, ...]:
        """The kept rows of these groups, and for each its group's "max", "mean" or the like."""
        inside = kept[self.rows]
        rows = self.rows[inside]
        groups = pd.Series(values[rows]).groupby(self.keys[inside])
        return rows, groups.transform(how).to_numpy()

    def outranked(self, rank: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Whether a row's group has a kept row of higher rank."""
        rows, best = self.reduce(rank, kept, "max")
        mask = np.zeros_like(kept)
        mask[rows] = rank[rows] < best
        return mask

    def repeated(self, values: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Whether a row follows a kept row of its group that has the same value."""
        inside = kept[self.rows]
        rows = self.rows[inside]
        mask = np.zeros_like(kept)
        mask[rows] = pd.DataFrame({"key": self.keys[inside], "value": values[rows]}).duplicated()
        return mask


def _stuck_rows(rows: _Pool, pollutant: Pollutant, tally: Tally) -> np.ndarray:
    """Days of a stuck or dead monitor, each judged apart from the others at its site.

    Their periods go in the tally.
    """
    instrument = rows.take("instrument")
    monitor = rows.site.codes.astype(np.int64) * len(instrument.categories) + instrument.codes
    monitor *= _POC_SPAN
    monitor += rows.poc
    order = rows.kept_in_order()
    order = order[monitor[order].argsort(kind="stable")]
    stuck = np.zeros_like(rows.kept)
    for period in stuck_periods(monitor[order], rows.date[order], rows.value[order], pollutant):
        days = order[period]
        stuck[days] = True
        dates = rows.date[days].astype("datetime64[D]")
        row = days[0]
        poc = "" if rows.poc[row] == NO_POC else str(rows.poc[row])
        tally.stuck.append(
            {
                "site": rows.site[row],
                "monitor": instrument[row] or poc,
                "first": str(dates[0]),
                "last": str(dates[-1]),
                "days": len(days),
                "lowest": float(rows.value[days].min()),
                "highest": float(rows.value[days].max()),
            }
        )
    return stuck


def _listed_rows(rows: _Pool, exclusions: Sequence[Exclusion], tally: Tally) -> np.ndarray:
    """Rows on the user's list.

    A list of AQS codes may cover more than the files do. Any other unknown site is refused.
    """
    sites = rows.site.categories
    files_have_codes = sites.str.fullmatch(r"\d{9}").any()
    sorted_key = day_keys(rows.site.codes, rows.date)[rows.order]
    listed = np.zeros_like(rows.kept)
    unknown = []
    for entry in exclusions:
        site = known_site(entry.site or "", sites)
        if not site:
            covered = np.flatnonzero((rows.date >= entry.first) & (rows.date <= entry.last))
        elif site in sites:
            ends = day_keys(sites.get_loc(site), np.array([entry.first, entry.last + 1]))
            covered = rows.order[slice(*sorted_key.searchsorted(ends))]
        elif files_have_codes and re.fullmatch(r"\d{8,9}", site):
            unknown.append(entry)
            continue
        else:
            raise FileError(
                f"{entry.where}: the site {site!r} is not in the monitor files, so nothing "
                "would be left out for it. Spell it as they do, or delete the row."
            )
        if entry.poc is not None:
            covered = covered[np.isin(rows.poc[covered], (entry.poc, NO_POC))]
        listed[covered] = True
    if unknown:
        tally.warnings.append(
            f"{len(unknown):,} of the entries to exclude name a site that is not in the monitor "
            f"files, first {unknown[0].site!r} at {unknown[0].where}."
        )
    return listed
