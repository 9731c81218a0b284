"""Filling the gaps that tables, humidity and wind leave in the season that is warmed.

That season only supplies the days over which a change is averaged. No filled value is fitted to.
"""

from collections.abc import Sequence

import numpy as np

from data_pipeline.covariates import HIGH, TEMPERATURES
from data_pipeline.join.station_weather import FEWEST_DAYS_IN_A_MONTH
from ozone.model.rows import Rows, seasonal_basis
from ozone.response.target import Target


def fill_gaps(target: Target, names: Sequence[str]) -> list[str]:
    """Fill these covariates in the target's weather, and say what was done.

    A covariate that is held takes its normal for the place and day. A day without temperatures
    repeats the place's nearest day of that month.
    """
    weather, places, notes = target.weather, target.places, []
    has_high = np.isfinite(target.column(HIGH))
    for name in (name for name in names if name not in TEMPERATURES):
        (at,) = places.positions([name])
        usual = seasonal_basis(target.season)[target.day] @ places.normal[..., at].T
        gaps = np.isnan(weather[..., at]) & np.isfinite(usual)
        weather[..., at][gaps] = usual[gaps]
        if lacking := (gaps & has_high).any(axis=1).sum():
            notes.append(
                f"{name} is lacking on {lacking} day(s) of {target.year}, at some or all places, "
                "and is held at its usual value there."
            )
    if HIGH in names and (count := _repeat_nearest_days(target, has_high)):
        notes.append(
            f"Some stations lack up to {count} more day(s) of {target.year}. In the averages, the "
            "station's nearest day of that month counts in place of each."
        )
    return notes


def fill_humidity(target: Target, names: Sequence[str], rows: Rows) -> list[str]:
    """Fill humidity and wind with what the training `rows` have at such temperatures.

    A value is normal × (1 + b · the temperatures' anomalies), with b by least squares. The normal
    alone would pair warm nights with air drier than they have, and so bias the scenarios.
    """
    notes = []
    basis = seasonal_basis(target.season)[target.day]

    def normal(name: str) -> np.ndarray:
        return basis @ target.places.select([name]).normal[..., 0].T

    for name in names:
        values = target.column(name)
        usual = normal(name)
        gaps = np.isnan(values) & np.isfinite(target.column(HIGH)) & np.isfinite(usual)
        if not gaps.any():
            continue
        factor = np.ones(gaps.sum())
        for temperature, slope in _relative_slopes(rows, name).items():
            factor += slope * (target.column(temperature) - normal(temperature))[gaps]
        values[gaps] = np.maximum(usual[gaps] * factor, 0)
        notes.append(
            f"{name} is lacking on {gaps.any(axis=1).sum()} day(s) of {target.year}, at some or "
            "all places, and takes its usual value for the place, the day and its temperatures."
        )
    return notes


def _relative_slopes(rows: Rows, name: str) -> dict[str, float]:
    """The share by which a covariate exceeds its normal, for 1 °C of each temperature's anomaly."""
    rows = rows.complete([*rows.temperatures, name])
    rows = rows[rows.normal()[:, -1] > 0]
    anomaly = rows.anomaly()
    share = anomaly[:, -1] / rows.normal()[:, -1]
    slopes = np.linalg.lstsq(anomaly[:, :-1], share)[0]
    return dict(zip(rows.temperatures, slopes, strict=True))


def _repeat_nearest_days(target: Target, known: np.ndarray) -> int:
    """The most days filled at a place. One with too few days in a month keeps its gaps."""
    month = target.month
    for place in np.flatnonzero(known.any(axis=0) & ~known.all(axis=0)):
        have, lack = np.flatnonzero(known[:, place]), np.flatnonzero(~known[:, place])
        if np.bincount(month[have], minlength=month.max() + 1).min() >= FEWEST_DAYS_IN_A_MONTH:
            apart = np.abs(target.day[lack, None] - target.day[have])
            apart += len(month) * (month[lack, None] != month[have])
            target.weather[lack, place] = target.weather[have[apart.argmin(axis=1)], place]
    return int((np.isfinite(target.column(HIGH)) & ~known).sum(axis=0).max())
