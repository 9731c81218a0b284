"""Add humidity and wind to a study's weather, as further columns that may have gaps.

The paper's model does not take them, so its rows and its map are the same with them or without.

Filling the gaps that tables, humidity and wind leave in the season that is warmed.

That season only supplies the days over which a change is averaged. No filled value is fitted to.

The training years' weather at every place: its normals, and a sample of its days.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from data_pipeline import DataError, Season
from data_pipeline.cache import digest, read_arrays, write_whole
from data_pipeline.covariates import HIGH, TEMPERATURES, VAPOUR, WIND
from data_pipeline.notes import some
from data_pipeline.weather.inputs import fetch_humidity
from data_pipeline.weather.plan import WITHOUT_HUMIDITY, WeatherPlan
from data_pipeline.weather.source import GriddedWeather, WeatherSource
from data_pipeline.weather.station_layouts import is_humidity
from data_pipeline.weather.stations import FEWEST_DAYS_IN_A_MONTH
from ozone.fit.plan import jackknife_parts, skill_split
from ozone.prepare.region import weather_window
from ozone.prepare.target import Target
from ozone.rows import Places, Rows, seasonal_basis
from ozone.settings import Settings

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
FEWEST_DAYS_SHARE = 0.5
SAMPLED_PLACE_DAYS, FEWEST_SAMPLED_DAYS = 3_200_000, 15


def fit_normals(seasons: Iterable[np.ndarray], season: Season) -> np.ndarray:
    """Coefficients of the seasonal basis, (places, terms, covariates).

    Each of ``seasons`` is one year's weather, (days, places, covariates), with NaN for gaps.
    A place that has never seen half of the season's days gets NaN.
    """
    basis = seasonal_basis(season).astype(float)
    total: Any = None
    for weather in seasons:
        if total is None:
            total = np.zeros((len(basis), *weather.shape[1:]))
            count = np.zeros(total.shape[:2], "f4")
        present = np.isfinite(weather).all(axis=2)
        total[: len(weather)] += np.where(present[..., None], weather, 0)
        count[: len(weather)] += present
    enough = (count > 0).mean(axis=0) >= FEWEST_DAYS_SHARE
    gram = np.tensordot(count, basis[:, :, None] * basis[:, None], (0, 0))
    moments = np.tensordot(basis, total, (0, 0)).swapaxes(0, 1)
    normal = np.full(moments.shape, np.nan, "f4")
    normal[enough] = np.linalg.solve(gram[enough], moments[enough])
    return normal


def sample_days(
    weather: np.ndarray, high: np.ndarray, year: int, count: int
) -> dict[str, np.ndarray]:
    """``count`` of one season's days at each place, as the fields of a ``WeatherYears``.

    ``weather`` is (days, places, covariates) and ``high`` (days, places). Each place's days are
    ranked by their high and cut into groups, which are smallest at the hot end, where exceedances
    lie. One day is drawn from each group and weighs as the group does, so means are unbiased.
    """
    days, count = len(high), min(count, len(high))
    cuts = np.arange(count + 1)
    edges = cuts + np.round((days - count) * (cuts / count) ** 2).astype(int)
    shape = (count, high.shape[1])
    rank = np.random.default_rng(year).integers(edges[:-1, None], edges[1:, None], shape)
    day = np.take_along_axis(np.argsort(-high, axis=0), rank, axis=0)
    return {
        "day": day.astype("i2"),
        "weather": np.take_along_axis(weather, day[..., None], axis=0),
        "source": np.full(count, year),
        "weight": np.diff(edges),
    }


def days_to_sample(places: int, years: int) -> int:
    """Days a year: all of them for a state, and for the nation as many as one season has in all."""
    return max(FEWEST_SAMPLED_DAYS, SAMPLED_PLACE_DAYS // (places * (years + 1)))


def read_past(
    source: WeatherSource,
    season: Season,
    years: Sequence[int],
    points: tuple[np.ndarray, np.ndarray],
    cache: Path,
    monitors: int = 0,
) -> dict[str, np.ndarray]:
    """One pass over the years at ``points`` (lat, lon), kept in the cache.

    It gives ``normal``; :func:`sample_days` of every year, if the source has daily highs; and for
    the last so many points, which are ``monitors``, every day as ``series``:
    (years, days, monitors, covariates).
    """
    names, count = source.covariates, days_to_sample(len(points[0]), len(years))
    key = digest(source.key, names, str(season), years, *points, monitors, count)
    path = cache / "normals" / f"v{FORMAT_VERSION}-{key}.safetensors"
    if stored := read_arrays(path):
        return stored
    log.info("Finding the normal %s of %s places", " and ".join(names), f"{len(points[0]):,}")
    series = np.full((len(years), len(seasonal_basis(season)), monitors, len(names)), np.nan, "f4")
    samples = []

    def seasons() -> Iterator[np.ndarray]:
        for index, found in enumerate(source.at(*points, map(season.dates, years))):
            weather = np.stack([found.values[name] for name in names], axis=-1)
            series[index, : len(weather)] = weather[:, weather.shape[1] - monitors :]
            if HIGH in names:
                samples.append(sample_days(weather, found.values[HIGH], years[index], count))
            yield weather

    past = {"normal": fit_normals(seasons(), season), "series": series}
    for name in samples[0] if samples else ():
        past[name] = np.concatenate([sample[name] for sample in samples])
    write_whole(path, save(past))
    return past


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


LEAST_SHARE = 0.5
"""Of the monitors' days in the years that have humidity, and of the parts that refits leave out."""


@contextmanager
def naming_humidity_off() -> Iterator[None]:
    """A fault in the humidity or the wind stops the run, and says how to do without them."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"{error} {WITHOUT_HUMIDITY}") from None


def find_humidity(
    settings: Settings, plan: WeatherPlan, client: Any = None, *, target: bool = True
) -> dict[str, WeatherSource]:
    """The sources of sph and of vs, for those that the inputs have and the main model does not."""
    found: dict[str, WeatherSource] = {}
    if plan.humidity:
        for name in plan.humidity.covariates:
            found[name] = replace(plan.humidity, covariates=(name,))
    elif plan.sources.gridmet and VAPOUR not in plan.tabled:
        years = [*settings.train_years, settings.year] if target else settings.train_years
        window = weather_window(settings)
        with naming_humidity_off():
            grids = fetch_humidity(plan.sources, settings.season, years, window, plan.files)
        for name in grids:
            found[name] = GriddedWeather(grids[name], (name,), plan.files, client, gaps=True)
    return {name: source for name, source in found.items() if name not in plan.variables}


def years_without(rows: Rows, name: str) -> list[int]:
    """The years in which no row has a value of this covariate."""
    return np.setdiff1d(rows.year, rows.year[np.isfinite(rows.column(name))]).tolist()


def shortfall(rows: Rows, refits: int | None) -> str:
    """Why the rows that have every covariate are too few for the humidity model, or else ""."""
    complete = rows.complete(rows.covariates)
    years = np.unique(complete.year)
    if not len(complete) or len(complete) < LEAST_SHARE * np.isin(rows.year, years).sum():
        return f"is known for only {len(complete):,} of the monitors' {len(rows):,} days"
    left_out = [part.mask(complete) for part in jackknife_parts(rows, refits)]
    scored = skill_split(rows)[1].mask(complete)
    nothing_to_fit = any(mask.all() for mask in (scored, *left_out))
    telling_refits = sum(mask.any() for mask in left_out)
    if nothing_to_fit or telling_refits < LEAST_SHARE * len(left_out):
        return (
            f"is known only for {some(years, 12)}, too few of the training years to score the "
            "fit and give its intervals"
        )
    return ""


def humidity_covariates(own: tuple[str, ...], available: tuple[str, ...]) -> tuple[str, ...]:
    """The humidity model's inputs. Other measures of humidity could not be held while sph moves.

    >>> humidity_covariates(("tmmx", "tmmn", "rmin", "vs"), ("tmmx", "tmmn", "rmin", "vs", "sph"))
    ('tmmx', 'tmmn', 'vs', 'sph')
    """
    kept = [name for name in own if name == VAPOUR or not is_humidity(name)]
    return tuple(dict.fromkeys([*kept, *(name for name in (VAPOUR, WIND) if name in available)]))


def add_to_training(
    source: WeatherSource, rows: Rows, cells: Places, years: tuple[int, ...], cache: Path
) -> tuple[Rows, Places]:
    """The rows and the cells with the source's covariates too, at sites' last positions."""
    places = cells + rows.places
    past = read_past(source, rows.season, years, (places.lat, places.lon), cache, len(rows.places))
    places = replace(
        places,
        normal=np.concatenate([places.normal, past["normal"]], axis=-1),
        covariates=places.covariates + source.covariates,
    )
    added = past["series"][np.searchsorted(years, rows.year), rows.day, rows.place]
    rows = replace(rows, places=places[len(cells) :], weather=np.hstack([rows.weather, added]))
    return rows, places[: len(cells)]


def add_to_target(source: WeatherSource, target: Target, places: Places) -> Target:
    """The target with the source's covariates too, whose normals ``places`` already has."""
    found = next(source.at(places.lat, places.lon, [target.season.dates(target.year)]))
    added = np.stack([found.values[name][target.day] for name in source.covariates], axis=-1)
    return replace(target, places=places, weather=np.concatenate([target.weather, added], axis=-1))
