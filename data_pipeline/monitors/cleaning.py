"""The cleaning rules that see all files together, and the average that ends them.

No rule looks at which file or line a row came from, so the result does not depend on how the
rows are ordered or divided among files.

Days on which a monitor is stuck at one value, or dead.

Days are counted as a monitor's reports in a row, so a missing day does not end a period and a
sampler that runs one day in six is judged like any other.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from data_pipeline.errors import FileError
from data_pipeline.monitors.exclusions import Exclusion
from data_pipeline.monitors.records import (
    EVENT_EXCLUDED,
    NO_EVENT,
    NO_POC,
    Options,
    Origins,
    Records,
)
from data_pipeline.notes import STUCK, Tally
from data_pipeline.pollutants import POLLUTANTS, Pollutant
from data_pipeline.tables.cells import known_site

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


LATITUDES, LONGITUDES = (24.0, 50.0), (-125.5, -66.0)
MAX_SITE_SPREAD_DEGREES = 0.25
MAX_UNNAMED_MONITORS = 9
OUTSIDE = "outside the contiguous US"
AVERAGED = "averaged with another monitor at the site"
_DAY_SPAN, _DAY_ORIGIN, _POC_SPAN = 2**18, 2**17, 2**10


class PooledRecords:
    """Every file's records, in the order read. Rules clear `kept`."""

    def __init__(self, parts: Sequence[Records]) -> None:
        self.origins = Origins(parts)

        def joined(role: str) -> np.ndarray:
            return np.concatenate([part.columns.pop(role) for part in parts])

        self.sites, self.site = _merge_codes([(p.sites, p.columns.pop("site")) for p in parts])
        self.names, self.name = _merge_codes([(p.names, p.columns.pop("name")) for p in parts])
        self.instruments, self.instrument = _merge_codes(
            [(part.instruments, part.columns.pop("instrument")) for part in parts]
        )
        self.date, self.poc = joined("date"), joined("poc")
        self.lat, self.lon, self.value = map(joined, ("lat", "lon", "value"))
        self.standard, self.event, self.abroad = map(joined, ("standard", "event", "abroad"))
        self.complete, self.preliminary = joined("complete"), joined("preliminary")
        self._sort()
        self.kept = np.ones(len(self.order), bool)

    def _sort(self) -> None:
        """Find the order by site, date and monitor, and the rows that share them."""
        key = _site_day_key(self.site, self.date)
        key *= _POC_SPAN
        key += self.poc - NO_POC
        self.order = np.argsort(key, kind="stable")
        key = key.take(self.order)
        self.monitor_days = Groups(key, self.order)
        key //= _POC_SPAN
        self.site_days = Groups(key, self.order)


class Groups:
    """The runs of equal keys that have more than one row. Most rows are alone."""

    def __init__(self, sorted_key: np.ndarray, order: np.ndarray) -> None:
        repeats = np.zeros(len(order) + 1, bool)
        repeats[1:-1] = sorted_key[1:] == sorted_key[:-1]
        inside = np.flatnonzero(repeats[:-1] | repeats[1:])
        self.rows, self.ids = order[inside], np.cumsum(~repeats[inside])

    def reduce(self, values: np.ndarray, kept: np.ndarray, how: str) -> tuple[np.ndarray, ...]:
        """The kept rows of these groups, and for each its group's "max", "mean" or the like."""
        inside = kept[self.rows]
        rows = self.rows[inside]
        return rows, pd.Series(values[rows]).groupby(self.ids[inside]).transform(how).to_numpy()

    def outranked(self, rank: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Whether a row's group has a kept row of higher rank."""
        rows, best = self.reduce(rank, kept, "max")
        return _mask(rows[rank[rows] < best], len(rank))

    def repeated(self, kept: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Whether a row follows a kept row of its group (with the same value, if given)."""
        inside = kept[self.rows]
        rows = self.rows[inside]
        keys = pd.DataFrame(
            {"id": self.ids[inside], "value": 0 if values is None else values[rows]}
        )
        return _mask(rows[keys.duplicated().to_numpy()], len(kept))


def older_standard(rows: PooledRecords) -> np.ndarray:
    """Rows of a monitor-day that is also given under a newer standard."""
    return rows.monitor_days.outranked(rows.standard, rows.kept)


def event_excluded(rows: PooledRecords) -> np.ndarray:
    """Rows computed with an exceptional event's hours left out."""
    return rows.event == EVENT_EXCLUDED


def event_flagged(rows: PooledRecords) -> np.ndarray:
    """Every row of a site-day on which any monitor has an event flag."""
    flagged = rows.event != NO_EVENT
    return flagged | rows.site_days.outranked(flagged, np.ones_like(flagged))


def incomplete(rows: PooledRecords, pollutant: Pollutant) -> np.ndarray:
    """Days under 75% complete, except ozone above the standard."""
    excused = pollutant.exceedance_is_complete & (rows.value > pollutant.standard)
    return ~rows.complete & ~excused


def outside(rows: PooledRecords) -> np.ndarray:
    """Sites outside the contiguous US by their state code or, failing that, their position."""
    inside = (rows.lat >= LATITUDES[0]) & (rows.lat <= LATITUDES[1])
    inside &= (rows.lon >= LONGITUDES[0]) & (rows.lon <= LONGITUDES[1])
    return rows.abroad | ~inside


def listed(rows: PooledRecords, exclusions: Sequence[Exclusion], tally: Tally) -> np.ndarray:
    """Rows on the user's list.

    A list of AQS codes may cover more than the files do. Any other unknown site is refused.
    """
    codes = {site: code for code, site in enumerate(rows.sites)}
    found, unknown = np.zeros(len(rows.site), bool), []
    sorted_key = _site_day_key(rows.site, rows.date).take(rows.order)
    for entry in exclusions:
        if entry.site is None:
            at = np.flatnonzero((rows.date >= entry.first) & (rows.date <= entry.last))
        elif (code := codes.get(known_site(entry.site, codes))) is None:
            unknown.append(entry)
            continue
        else:
            ends = _site_day_key(np.full(2, code), np.array([entry.first, entry.last + 1]))
            at = rows.order[slice(*np.searchsorted(sorted_key, ends))]
        found[at if entry.poc is None else at[np.isin(rows.poc[at], (entry.poc, NO_POC))]] = True
    files_have_codes = any(re.fullmatch(r"\d{9}", site) for site in rows.sites)
    for entry in unknown:
        if not (files_have_codes and re.fullmatch(r"\d{8,9}", entry.site or "")):
            raise FileError(
                f"{entry.where}: the site {entry.site!r} is not in the monitor files, so nothing "
                "would be left out for it. Spell it as they do, or delete the row."
            )
    if unknown:
        tally.warnings.append(
            f"{len(unknown):,} of the entries to exclude name a site that is not in the monitor "
            f"files, first {unknown[0].site!r} at {unknown[0].where}."
        )
    return found


def duplicate(rows: PooledRecords) -> np.ndarray:
    """All but one row of a monitor-day: final before preliminary, then the larger value.

    Rows without a POC yield to rows with one. Among themselves, equal values count once and
    different values are taken for different monitors.
    """
    named = rows.poc != NO_POC
    kept = rows.kept & ~rows.site_days.outranked(named, rows.kept)
    kept &= ~rows.monitor_days.outranked(~rows.preliminary, kept)
    kept &= ~rows.monitor_days.outranked(rows.value, kept & named)
    return ~kept | rows.monitor_days.repeated(kept, rows.value)


def stuck(rows: PooledRecords, options: Options, tally: Tally) -> np.ndarray:
    """Days of a stuck or dead monitor, each judged apart from the others at its site.

    Their periods go in the tally, also where the options keep the days.
    """
    pollutant = options.pollutant
    kept = rows.order[rows.kept.take(rows.order)]
    monitor = rows.site[kept].astype(np.int64) * len(rows.instruments) + rows.instrument[kept]
    monitor = monitor * _POC_SPAN + rows.poc[kept]
    by_monitor = np.argsort(monitor, kind="stable")
    kept = kept[by_monitor]
    found = np.zeros(len(rows.kept), bool)
    for period in stuck_periods(monitor[by_monitor], rows.date[kept], rows.value[kept], pollutant):
        days = kept[period]
        first = days[0]
        found[days] = options.drop_stuck
        poc = "" if rows.poc[first] == NO_POC else str(rows.poc[first])
        tally.stuck.append(
            {
                "site": rows.sites[rows.site[first]],
                "monitor": rows.instruments[rows.instrument[first]] or poc,
                "first": str(rows.date[first].astype("datetime64[D]")),
                "last": str(rows.date[days[-1]].astype("datetime64[D]")),
                "days": len(days),
                "lowest": float(rows.value[days].min()),
                "highest": float(rows.value[days].max()),
            }
        )
    return found


def clean(
    parts: Sequence[Records], options: Options, exclusions: Sequence[Exclusion], tally: Tally
) -> tuple[pd.DataFrame, Origins]:
    """One row per site-day, sorted: site and name (both categorical), date, lat, lon, value.

    The index is each row's number among the origins.
    """
    rows = PooledRecords(parts)
    for description, rule in _rules(options, exclusions, tally).items():
        _drop(rows, description, rule(rows), tally)
    _check_site_days(rows)
    _average_monitors(rows)
    _drop(rows, AVERAGED, rows.site_days.repeated(rows.kept), tally)
    return _table(rows), rows.origins


def _table(rows: PooledRecords) -> pd.DataFrame:
    kept = rows.order[rows.kept.take(rows.order)]
    sources = (rows.site, rows.date, rows.lat, rows.lon, rows.value, rows.name)
    site, date, lat, lon, value, name = (column.take(kept) for column in sources)
    columns = {
        "site": pd.Categorical.from_codes(site, rows.sites),
        "date": (date * np.int64(86_400 * 10**9)).view("datetime64[ns]"),
        "lat": lat,
        "lon": lon,
        "value": value,
        "name": pd.Categorical.from_codes(name, rows.names),
    }
    return pd.DataFrame(columns, kept, copy=False)


def _rules(
    options: Options, exclusions: Sequence[Exclusion], tally: Tally
) -> dict[str, Callable[[PooledRecords], np.ndarray]]:
    flagged = {"flagged for an exceptional event": event_flagged}
    by_user = {"on the exclusion list": partial(listed, exclusions=exclusions, tally=tally)}
    return {
        "repeated under an older standard": older_standard,
        "computed with events excluded": event_excluded,
        "under 75% complete": partial(incomplete, pollutant=options.pollutant),
        OUTSIDE: outside,
        "repeat of a monitor-day": duplicate,
        # Before the user's choices, so that the same days are stuck whatever else is left out.
        STUCK: partial(stuck, options=options, tally=tally),
        **(flagged if options.events == "drop-flagged" else {}),
        **(by_user if exclusions else {}),
    }


def _drop(rows: PooledRecords, description: str, failing: np.ndarray, tally: Tally) -> None:
    failing = failing & rows.kept
    if failing.any():
        tally.drop(description, failing.sum(), rows.origins.first(failing.argmax()))
        rows.kept &= ~failing


def _check_site_days(rows: PooledRecords) -> None:
    """Refuse to average rows that cannot be monitors standing side by side."""
    for degrees in (rows.lat, rows.lon):
        at, top = rows.site_days.reduce(degrees, rows.kept, "max")
        if len(far := at[top - degrees[at] > MAX_SITE_SPREAD_DEGREES][:1]):
            raise FileError(
                f"Site {rows.sites[rows.site[far[0]]]} is in two places on one day "
                f"({rows.origins.first(far)}). Give each site its own name, or correct the "
                "coordinates."
            )
    at, count = rows.monitor_days.reduce(rows.value, rows.kept, "size")
    if len(many := at[count > MAX_UNNAMED_MONITORS]):
        raise FileError(
            f"A site has {count.max()} different values for one day ({rows.origins.first(many)}), "
            "which looks like hourly data. Reduce the table to one value per site and day."
        )


def _average_monitors(rows: PooledRecords) -> None:
    """Give every row of a site-day the mean value, and one position and name."""
    at, mean = rows.site_days.reduce(rows.value, rows.kept, "mean")
    rows.value[at] = np.round(mean, 9)  # so that the order of summing leaves no trace
    for column in (rows.lat, rows.lon, rows.name):
        at, top = rows.site_days.reduce(column, rows.kept, "max")
        column[at] = top


def _merge_codes(parts: list[tuple[list[str], np.ndarray]]) -> tuple[list[str], np.ndarray]:
    merged = sorted({text for texts, _ in parts for text in texts})
    position = {text: code for code, text in enumerate(merged)}
    narrow = np.min_scalar_type(-len(merged))
    recoded = [np.array([position[t] for t in texts], narrow).take(codes) for texts, codes in parts]
    return merged, np.concatenate(recoded)


def _site_day_key(site: np.ndarray, day: np.ndarray) -> np.ndarray:
    key = np.multiply(site, _DAY_SPAN, dtype=np.int64)
    key += day + _DAY_ORIGIN
    return key


def _mask(rows: np.ndarray, length: int) -> np.ndarray:
    mask = np.zeros(length, bool)
    mask[rows] = True
    return mask
