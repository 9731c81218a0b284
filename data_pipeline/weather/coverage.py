"""Whether files cover a season, judged from their dates."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from data_pipeline.errors import CoverageError
from data_pipeline.grids.daily import WeatherGrid
from data_pipeline.notes import Tally, some
from data_pipeline.season import MONTH_NAMES, Season

MAX_MISSING_SHARE_OF_MONTH = 0.2
MAX_MONITOR_GAP_DAYS = 7
FEW_SITES = 5
_UNFINISHED = "If the year was unfinished when downloaded, --refresh fetches it again."


class Vicinity(Protocol):
    """Where monitors count. `key` tells one from another, and `rule` says why a row is dropped."""

    @property
    def key(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def rule(self) -> str: ...

    def holds(self, lat: pd.Series, lon: pd.Series) -> np.ndarray: ...

    def inside(self, sites: pd.DataFrame) -> np.ndarray:
        """Whether each row of site, lat and lon is in the region itself, and not just near it."""


def season_days(season: Season, years: Sequence[int]) -> np.ndarray:
    """Every day of the seasons of `years`, as sorted datetime64[D]."""
    days = [season.dates(year).to_numpy().astype("datetime64[D]") for year in years]
    return np.unique(np.concatenate(days))


def require_weather_dates(
    grids: Sequence[WeatherGrid], variables: Sequence[str], days: np.ndarray
) -> None:
    """Refuse files whose time axes lack a variable, or too many of `days`."""
    for variable in variables:
        held = [grid.dates for grid in grids if grid.variable == variable]
        if not held:
            found = some(sorted({grid.variable for grid in grids}), 9) or "no gridMET variable"
            raise CoverageError(
                f"The weather files hold {found} but no {variable}. "
                f"Add {variable}_YEAR.nc for each year to --gridmet."
            )
        require_weather_days(variable, days, ~np.isin(days, np.concatenate(held)))


def require_weather_days(variable: str, days: np.ndarray, missing: np.ndarray) -> None:
    """Refuse when any month lacks more than a fifth of the days wanted from it."""
    months, month = np.unique(days.astype("datetime64[M]"), return_inverse=True)
    share = np.bincount(month, missing) / np.bincount(month)
    short = months[share > MAX_MISSING_SHARE_OF_MONTH]
    if len(short):
        years = sorted({str(month)[:4] for month in short})
        raise CoverageError(
            f"The weather files do not cover the season in {some(years, 12)}: {variable} is "
            f"missing on {missing.sum():,} days, from {days[missing][0]} to {days[missing][-1]}. "
            f"Add {some(f'{variable}_{year}.nc' for year in years)} to --gridmet, or choose "
            f"other years or months. {_UNFINISHED}"
        )


def require_monitor_years(held: Sequence[int], years: Sequence[int], label: str) -> None:
    """Refuse calendar years of which the monitor files have nothing."""
    if missing := sorted(set(years) - set(held)):
        raise CoverageError(
            f"The monitor files have no {label} data for {some(missing, 12)}; they have "
            f"{some(sorted(held), 50)}. Add the missing years to --aqs, or change --train-years."
        )


def check_monitor_coverage(
    rows: pd.DataFrame,
    season: Season,
    years: Sequence[int],
    label: str,
    vicinity: Vicinity | None,
    tally: Tally,
) -> None:
    """Judge the seasons by the region's own monitors, or by those near it if it has none.

    Distant monitors would hide a gap. Warnings go in the tally.
    """
    where = ""
    if vicinity:
        rows = rows[vicinity.holds(rows["lat"], rows["lon"])]
        used = rows[np.isin(rows["date"].to_numpy("datetime64[D]"), season_days(season, years))]
        sites = used.drop_duplicates("site", keep="last").astype({"site": str})
        own = sites["site"][vicinity.inside(sites)] if len(sites) else []
        if len(own):
            rows = rows[rows["site"].isin(own)]
        where = f"Counting only the monitors {'in' if len(own) else 'near'} {vicinity.name}. "
    try:
        warnings = _check_seasons(rows, season, years, label)
    except CoverageError as error:
        raise CoverageError(" ".join([f"{where}{error}", *tally.stuck_warnings(3)])) from None
    tally.warnings += [f"{where}{warning}" for warning in warnings]


def _check_seasons(
    rows: pd.DataFrame, season: Season, years: Sequence[int], label: str
) -> list[str]:
    """Refuse a season with an empty month; return a warning for each that is thin or has a gap.

    A network's empty month means a missing file. A few monitors may just have been down, so that
    is a warning if another year has the month, as is an empty year inside their record. A
    fragment of a season is always refused: its weather would stand for that year's.
    """
    per_day = rows["date"].value_counts()
    counts = {year: per_day.reindex(season.dates(year), fill_value=0) for year in years}
    seen = pd.concat(counts.values()).loc[lambda count: count > 0].index
    down = rows["site"].nunique() <= FEW_SITES and set(seen.month) == set(season.months)
    held = set(per_day.index.year)
    holes = set(range(min(held), max(held))) - held if down else set()
    needed = [c for year in years for c in season.calendar_years(year) if c not in holes]
    require_monitor_years(sorted(held), needed, label)
    warnings = [note for year in years for note in _check_season(counts[year], year, label, down)]
    weeks = {year: len(np.unique(np.flatnonzero(counts[year]) // 7)) for year in years}
    for year in years:
        if 0 < weeks[year] < max(weeks.values()) / 2:
            dates = counts[year].index[counts[year] > 0]
            raise CoverageError(
                f"The monitor files do not cover the season of {year}: they have {label} data in "
                f"only {weeks[year]} of its weeks, from {dates[0]:%Y-%m-%d} to "
                f"{dates[-1]:%Y-%m-%d}. Leave the year out of --train-years, or shorten --season. "
                f"{_UNFINISHED}"
            )
    return warnings


def _check_season(counts: pd.Series, year: int, label: str, down: bool) -> list[str]:
    monthly = counts.groupby(counts.index.month, sort=False).mean()
    if empty := [MONTH_NAMES[month - 1] for month in monthly.index[monthly == 0]]:
        if down:
            months = f"{some(empty, 12)} of " if counts.any() else ""
            return [f"There is no {label} data in {months}{year}."]
        raise CoverageError(
            f"The monitor files do not cover the season of {year}: they have no {label} data in "
            f"{some(empty, 12)}. Leave the year out of --train-years, or shorten --season. "
            f"{_UNFINISHED}"
        )
    reported = np.flatnonzero(np.r_[True, counts.to_numpy() > 0, True])
    gaps = np.diff(reported) - 1
    thin = [MONTH_NAMES[month - 1] for month in monthly.index[monthly < monthly.max() / 2]]
    faults = []
    # Some networks sample one day in six, so the last gap is judged against the others.
    if gaps[-1] > gaps[1:-1].max(initial=0):
        faults.append(f"the records stop on {counts.index[reported[-2] - 1]:%Y-%m-%d}")
    if (gap := gaps[:-1].max()) > MAX_MONITOR_GAP_DAYS:
        faults.append(f"no site reports for {gap} days in a row")
    faults += [f"{some(thin, 12)} had under half the fullest month's records"] if thin else []
    return [f"The {label} season of {year} is partial: {' and '.join(faults)}."] if faults else []
