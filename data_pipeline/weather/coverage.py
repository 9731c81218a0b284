"""Whether the files of weather and of monitors cover a study's seasons, judged from their dates."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from data_pipeline.errors import CoverageError
from data_pipeline.grids.daily import WeatherGrid
from data_pipeline.notes import Tally, first_few, year_runs
from data_pipeline.season import MONTH_NAMES, Season

MAX_MISSING_SHARE_OF_MONTH = 0.2
MAX_MONITOR_GAP_DAYS = 7
FEW_SITES = 5
"""So few monitors may all be down at once."""
_UNFINISHED = "If the year was unfinished when downloaded, --refresh fetches it again."
_LEAVE_OUT = f"Leave the year out of --train-years, or shorten --season. {_UNFINISHED}"


class Vicinity(Protocol):
    """A region and the area around it in which monitors count."""

    @property
    def key(self) -> str:
        """What tells it from any other, for the cache."""

    @property
    def name(self) -> str: ...

    @property
    def rule(self) -> str:
        """Why a row beyond it is dropped."""

    def holds(self, lat: pd.Series, lon: pd.Series) -> np.ndarray: ...

    def inside(self, sites: pd.DataFrame) -> np.ndarray:
        """Whether each row of site, lat and lon is in the region itself, and not just near it."""


def season_days(season: Season, years: Iterable[int]) -> np.ndarray:
    """Every day of the seasons of `years`, as sorted datetime64[D]."""
    return np.unique(np.concatenate([season.dates(year) for year in years])).astype("datetime64[D]")


def calendar_years(season: Season, years: Iterable[int]) -> list[int]:
    """The calendar years that the seasons of `years` touch."""
    return sorted({calendar for year in years for calendar in season.calendar_years(year)})


def require_weather_dates(
    grids: Sequence[WeatherGrid], variables: Sequence[str], days: np.ndarray
) -> None:
    """Refuse files whose time axes lack a variable, or too many of `days`."""
    for variable in variables:
        dates = [grid.dates for grid in grids if grid.variable == variable]
        if not dates:
            held = first_few(sorted(grid.variable for grid in grids), 9) or "no gridMET variable"
            raise CoverageError(
                f"The weather files hold {held} but no {variable}. "
                f"Add {variable}_YEAR.nc for each year to --gridmet."
            )
        require_weather_days(variable, days, ~np.isin(days, np.concatenate(dates)))


def require_weather_days(variable: str, days: np.ndarray, missing: np.ndarray) -> None:
    """Refuse when any month lacks more than a fifth of the days wanted from it."""
    months, month_of_day = np.unique(days.astype("datetime64[M]"), return_inverse=True)
    share = np.bincount(month_of_day, missing) / np.bincount(month_of_day)
    years = months[share > MAX_MISSING_SHARE_OF_MONTH].astype("datetime64[Y]")
    if len(years):
        raise CoverageError(
            f"The weather files do not cover the season in {first_few(years, 12)}: {variable} is "
            f"missing on {missing.sum():,} days, from {days[missing][0]} to {days[missing][-1]}. "
            f"Add {first_few(f'{variable}_{year}.nc' for year in years)} to --gridmet, or choose "
            f"other years or months. {_UNFINISHED}"
        )


def require_monitor_years(
    dates: pd.DatetimeIndex, needed: Iterable[int], season: Season, years: Sequence[int], label: str
) -> None:
    """Refuse `needed` calendar years of which the monitors have no `dates`.

    The advice names the seasons that they do cover: those among the training `years`, if any is.
    """
    held = sorted(set(dates.year))
    missing = sorted(set(needed) - set(held))
    if not missing:
        return
    dates = dates[season.contains(dates)]
    months = pd.Series(dates.month).groupby(season.year_of(dates)).nunique()
    whole = months.index[months == len(season.months)].tolist()
    advice = "Add the missing years to --monitors, or change --train-years and --season."
    if whole:
        usable = year_runs([year for year in whole if year in years] or whole, "-", ",")
        advice = f"Add the missing years to --monitors, or give --train-years {usable}."
    raise CoverageError(
        f"The monitor files have no {label} data for {first_few(missing, 12)}; they have "
        f"{first_few(held, 50) or 'none'}. {advice}"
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
    preface = ""
    if vicinity:
        rows = rows[vicinity.holds(rows["lat"], rows["lon"])]
        in_season = rows["date"].isin(season_days(season, years))
        sites = rows[in_season].drop_duplicates("site", keep="last").astype({"site": str})
        inside = sites["site"][vicinity.inside(sites)] if len(sites) else []
        if len(inside):
            rows = rows[rows["site"].isin(inside)]
        where = "in" if len(inside) else "near"
        preface = f"Counting only the monitors {where} {vicinity.name}. "
    try:
        warnings = _check_seasons(rows, season, years, label)
    except CoverageError as error:
        raise CoverageError(f"{preface}{error}", "".join(tally.stuck_warnings(3))) from None
    tally.warnings += [preface + warning for warning in warnings]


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
    every_day = pd.concat(counts.values())
    months_seen = set(every_day.index[every_day > 0].month)
    may_be_down = rows["site"].nunique() <= FEW_SITES and months_seen == set(season.months)
    held = set(per_day.index.year)
    needed = set(calendar_years(season, years))
    if may_be_down:
        needed -= set(range(min(held), max(held)))
    require_monitor_years(pd.DatetimeIndex(per_day.index), needed, season, years, label)

    warnings = []
    for year, daily in counts.items():
        monthly = daily.groupby(daily.index.month, sort=False).mean()
        monthly.index = [MONTH_NAMES[month - 1] for month in monthly.index]
        if empty := first_few(monthly.index[monthly == 0], 12):
            if not may_be_down:
                raise CoverageError(
                    f"The monitor files do not cover the season of {year}: they have no {label} "
                    f"data in {empty}. {_LEAVE_OUT}"
                )
            when = f"{empty} of {year}" if daily.any() else year
            warnings.append(f"There is no {label} data in {when}.")
        elif faults := _gaps(daily, monthly):
            warnings.append(f"The {label} season of {year} is partial: {' and '.join(faults)}.")

    weeks = {year: len(np.unique(np.flatnonzero(counts[year]) // 7)) for year in years}
    for year, daily in counts.items():
        if 0 < weeks[year] < max(weeks.values()) / 2:
            dates = daily.index[daily > 0]
            raise CoverageError(
                f"The monitor files do not cover the season of {year}: they have {label} data in "
                f"only {weeks[year]} of its weeks, from {dates[0]:%Y-%m-%d} to "
                f"{dates[-1]:%Y-%m-%d}. {_LEAVE_OUT}"
            )
    return warnings


def _gaps(daily: pd.Series, monthly: pd.Series) -> list[str]:
    """What makes a season partial, given its rows on each day and their mean in each month."""
    reported = np.flatnonzero(daily)
    # Days without a report: before the first, between each two, and after the last.
    gaps = np.diff(reported, prepend=-1, append=len(daily)) - 1
    faults = []
    # Some networks sample one day in six, so the last gap is judged against the others.
    if gaps[-1] > gaps[1:-1].max(initial=0):
        faults.append(f"the records stop on {daily.index[reported[-1]]:%Y-%m-%d}")
    longest = gaps[:-1].max()
    if longest > MAX_MONITOR_GAP_DAYS:
        faults.append(f"no site reports for {longest} days in a row")
    if thin := first_few(monthly.index[monthly < monthly.max() / 2], 12):
        faults.append(f"{thin} had under half the fullest month's records")
    return faults
