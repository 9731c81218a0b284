"""The change in the exposure that a risk is for, from the months that a run has."""

import calendar
from collections.abc import Iterable
from dataclasses import dataclass

import xarray as xr

from data_pipeline import Season
from data_pipeline.pollutants import WHOLE_YEAR
from data_pipeline.season import MONTH_NAMES
from ozone.analyses.mortality import RiskFunction
from ozone.errors import SettingsError
from ozone.response.scenarios import along_scenarios

_COMMON_YEAR = 2001


@dataclass(frozen=True)
class Exposure:
    """The months that are `counted`: those both in the run's `season` and in the risk's `period`.

    Other months are taken not to change. So a long-term risk sees the counted days' share of the
    change in its period's mean, and a `daily` one sees all of it, on those days' deaths.
    """

    season: Season
    period: Season
    counted: tuple[int, ...]
    daily: bool

    @classmethod
    def of(cls, function: RiskFunction, season: Season) -> "Exposure":
        """Take the first of the risk's periods that holds the most of the run's months."""
        periods = function.periods or (season,)
        period = max(periods, key=lambda period: len(set(period.months) & set(season.months)))
        counted = tuple(month for month in period.months if month in season.months)
        if not counted:
            raise SettingsError(
                f"{function.name} is for {_span(period)}, and this run's season is "
                f"{_span(season)}. Give a risk for those months with --risk."
            )
        return cls(season, period, counted, function.daily)

    @property
    def needs_months(self) -> bool:
        """Whether only some of the run's months count, so that the season's mean will not do."""
        return len(self.counted) < len(self.season.months)

    @property
    def share_of_change(self) -> float:
        """How much of the change in the counted months reaches the exposure."""
        return 1 if self.daily else _days(self.counted) / _days(self.period.months)

    @property
    def share_of_deaths(self) -> float:
        """How much of a year's deaths the risk acts on."""
        return _days(self.counted) / _days(WHOLE_YEAR.months) if self.daily else 1

    def change(self, fields: xr.Dataset) -> xr.DataArray:
        """The change in the exposure under every scenario, from a run's response or refits."""
        if not self.needs_months:
            return self.share_of_change * along_scenarios(fields, "mean_change")
        return self._over_counted_months(along_scenarios(fields, "period_mean_change"))

    def errors(self, refits: xr.Dataset) -> xr.DataArray:
        """Draws of the error of interpolation in that change, for a Δ of 1."""
        errors = along_scenarios(refits, "error")
        if "error_scale" in refits:
            return errors * self._over_counted_months(refits["error_scale"])
        return errors * self.share_of_change

    def _over_counted_months(self, monthly: xr.DataArray) -> xr.DataArray:
        by_month = monthly.sel(period=[MONTH_NAMES[month - 1] for month in self.counted])
        days = xr.DataArray([_days([month]) for month in self.counted], dims="period")
        mean = (by_month * days).sum("period", skipna=False) / days.sum()
        return self.share_of_change * mean

    def describe(self) -> str:
        """What was counted, for the result."""
        period = _span(self.period)
        counted = ", ".join(MONTH_NAMES[month - 1] for month in self.counted)
        if self.daily:
            return (
                f"It is for days in {period}, and is applied to the deaths on the "
                f"{_days(self.counted)} days of {counted}."
            )
        if self.share_of_change == 1:
            return f"It is applied to the change in the mean of {period}."
        return (
            f"It is for the mean of {period}. The run's change in {counted} counts for "
            f"{_days(self.counted)} of those {_days(self.period.months)} days, and the other days "
            "are taken not to change."
        )


def _days(months: Iterable[int]) -> int:
    return sum(calendar.monthrange(_COMMON_YEAR, month)[1] for month in months)


def _span(season: Season) -> str:
    first, *others = season.month_names
    return f"{first} to {others[-1]}" if others else first
