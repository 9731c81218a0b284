"""A study's weather at its cells and monitors: in the training years, and in the target season.

The training years give each place's normals and a sample of its days. The target season only
supplies the days over which a change is averaged, so its gaps are filled. No filled value is ever
fitted to.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from data_pipeline import Season
from data_pipeline.cache import digest, read_arrays, write_whole
from data_pipeline.covariates import HIGH, TEMPERATURES
from data_pipeline.weather.coverage import season_days
from data_pipeline.weather.source import StudyWeather
from data_pipeline.weather.stations import FEWEST_DAYS_IN_A_MONTH
from ozone.prepare.target import Target
from ozone.rows import Rows, seasonal_basis

FORMAT_VERSION = 4
"""Of the cached result of `read_past`."""
FEWEST_DAYS_SHARE = 0.5
SAMPLED_PLACE_DAYS = 3_200_000
FEWEST_SAMPLED_DAYS = 15

log = logging.getLogger(__name__)


def read_past(
    weather: StudyWeather,
    season: Season,
    years: Sequence[int],
    lat: np.ndarray,
    lon: np.ndarray,
    monitors: int,
    cache: Path,
) -> dict[str, np.ndarray]:
    """Read the seasons of `years` at some places, of which the last so many are `monitors`.

    The result, which is cached, has `normal` (places, terms, variables); `series`, the optional
    variables on every day at the monitors (years, days, monitors, optional); and `sample_days` of
    all the variables, one year after another.
    """
    weather = weather.during(season_days(season, years))
    count = days_to_sample(len(lat), len(years))
    key = digest(weather.key, season, years, lat, lon, monitors, count)
    path = cache / "normals" / f"v{FORMAT_VERSION}-{key}.safetensors"
    if cached := read_arrays(path):
        return cached
    shape = (len(years), len(seasonal_basis(season)), monitors, len(weather.optional))
    series = np.full(shape, np.nan, "f4")
    samples = []
    required = len(weather.covariates)

    def seasons() -> Iterator[np.ndarray]:
        for index, year in enumerate(years):
            values = weather.at(lat, lon, season.dates(year)).values
            daily = np.stack([values.pop(name) for name in weather.names], axis=-1)
            high = daily[..., weather.names.index(HIGH)]
            samples.append(sample_days(daily, high, year, count))
            series[index, : len(daily)] = daily[:, -monitors:, required:]
            # The required variables share their days. An optional one's gaps change no other.
            daily[np.isnan(daily[..., :required]).any(axis=2), :required] = np.nan
            yield daily

    log.info("Finding the normal weather of %s places", f"{len(lat):,}")
    normal = fit_normals(seasons(), season)
    past = {"normal": normal, "series": series, **concatenated(samples)}
    write_whole(path, save(past))
    return past


def fit_normals(seasons: Iterable[np.ndarray], season: Season) -> np.ndarray:
    """Least-squares coefficients of the seasonal basis, (places, terms, covariates).

    Each of `seasons` is one year's weather, (days, places, covariates), with NaN for gaps. The
    coefficients c of a place and covariate solve BᵀNB c = Bᵀt, for the basis B, the number of years
    N that have a value on each day, and their total t. They are NaN where half of the season's days
    were never seen.
    """
    basis = seasonal_basis(season).astype(float)
    total: Any = None
    for weather in seasons:
        if total is None:
            total = np.zeros((len(basis), *weather.shape[1:]))
            count = np.zeros(total.shape, "i2")
        present = np.isfinite(weather)
        total[: len(weather)] += np.where(present, weather, 0)
        count[: len(weather)] += present
    enough = (count > 0).mean(axis=0) >= FEWEST_DAYS_SHARE
    gram = np.tensordot(count, basis[:, :, None] * basis[:, None], (0, 0))
    moments = np.tensordot(total, basis[..., None], (0, 0))
    normal = np.full(moments.shape, np.nan, "f4")
    normal[enough] = np.linalg.solve(gram[enough], moments[enough])
    return normal[..., 0].swapaxes(1, 2).copy()


def days_to_sample(places: int, years: int) -> int:
    """Days a year: all of them for a state, and for the nation as many as one season has in all."""
    return max(FEWEST_SAMPLED_DAYS, SAMPLED_PLACE_DAYS // (places * (years + 1)))


def sample_days(
    weather: np.ndarray, high: np.ndarray, year: int, count: int
) -> dict[str, np.ndarray]:
    """`count` of one season's days at each place, as the fields of a `WeatherYears`.

    `weather` is (days, places, covariates) and `high` (days, places). Each place's days are ranked
    by their high and cut into strata, which are smallest at the hot end, where exceedances lie.
    One day is drawn from each stratum and weighs as the stratum does, so means are unbiased.
    """
    days, places = high.shape
    count = min(count, days)
    cuts = np.arange(count + 1)
    edges = cuts + np.round((days - count) * (cuts / count) ** 2).astype(int)
    rank = np.random.default_rng(year).integers(edges[:-1, None], edges[1:, None], (count, places))
    day = np.take_along_axis(np.argsort(-high, axis=0), rank, axis=0)
    return {
        "day": day.astype("i2"),
        "weather": np.take_along_axis(weather, day[..., None], axis=0),
        "source": np.full(count, year),
        "weight": np.diff(edges),
    }


def concatenated(samples: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Several results of `sample_days` as one."""
    return {name: np.concatenate([sample[name] for sample in samples]) for name in samples[0]}


def fill_tabled(target: Target, names: Sequence[str]) -> list[str]:
    """Fill the gaps that tables leave in these required covariates, and say what was done.

    A covariate that is held fixed takes its normal for the place and day. A day without
    temperatures repeats the place's nearest day of that month, unless the place has too few days
    in some month.
    """
    notes = []
    has_high = np.isfinite(target.column(HIGH))
    for name in names:
        if name in TEMPERATURES:
            continue
        values = target.column(name)
        normal = _normal(target, name)
        gaps = np.isnan(values) & np.isfinite(normal)
        values[gaps] = normal[gaps]
        if lacking := (gaps & has_high).any(axis=1).sum():
            notes.append(
                f"{name} is lacking on {lacking} day(s) of {target.year}, at some or all places, "
                "and is held at its usual value there."
            )
    if HIGH not in names:
        return notes

    month = target.month
    most_filled = 0
    for place in np.flatnonzero(has_high.any(axis=0) & ~has_high.all(axis=0)):
        known = np.flatnonzero(has_high[:, place])
        absent = np.flatnonzero(~has_high[:, place])
        if np.bincount(month[known], minlength=month.max() + 1).min() >= FEWEST_DAYS_IN_A_MONTH:
            apart = np.abs(target.day[absent, None] - target.day[known])
            apart += len(month) * (month[absent, None] != month[known])
            target.weather[absent, place] = target.weather[known[apart.argmin(axis=1)], place]
            most_filled = max(most_filled, len(absent))
    if most_filled:
        notes.append(
            f"Some stations lack up to {most_filled} more day(s) of {target.year}. In the "
            "averages, the station's nearest day of that month counts in place of each."
        )
    return notes


def fill_optional(target: Target, names: Sequence[str], rows: Rows) -> list[str]:
    """Fill humidity and wind with what the training `rows` have at such temperatures.

    A value is normal × (1 + b · the temperatures' anomalies), with b by least squares. The normal
    alone would pair warm nights with air drier than they have, and so bias the scenarios.
    """
    notes = []
    for name in names:
        values = target.column(name)
        normal = _normal(target, name)
        gaps = np.isnan(values) & np.isfinite(target.column(HIGH)) & np.isfinite(normal)
        if not gaps.any():
            continue
        known = rows.complete([*rows.temperatures, name])
        known = known[known.normal()[:, -1] > 0]
        anomaly = known.anomaly()
        slopes = np.linalg.lstsq(anomaly[:, :-1], anomaly[:, -1] / known.normal()[:, -1])[0]
        factor = np.ones(gaps.sum())
        for temperature, slope in zip(rows.temperatures, slopes, strict=True):
            factor += slope * (target.column(temperature) - _normal(target, temperature))[gaps]
        values[gaps] = np.maximum(normal[gaps] * factor, 0)
        notes.append(
            f"{name} is lacking on {gaps.any(axis=1).sum()} day(s) of {target.year}, at some or "
            "all places, and takes its usual value for the place, the day and its temperatures."
        )
    return notes


def _normal(target: Target, name: str) -> np.ndarray:
    """A covariate's usual value on each of the target's days, (days, places)."""
    return seasonal_basis(target.season)[target.day] @ target.places.select([name]).normal[..., 0].T
