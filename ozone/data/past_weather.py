"""The training years' weather at every place: its normals, and a sample of its days."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from data_pipeline import Season
from data_pipeline.covariates import HIGH
from data_pipeline.join.weather_source import WeatherSource
from ozone.model.rows import seasonal_basis
from ozone.runtime.cache import digest, read_arrays, write_whole

FORMAT_VERSION = 2
FEWEST_DAYS_SHARE = 0.5
SAMPLED_PLACE_DAYS, FEWEST_SAMPLED_DAYS = 3_200_000, 15

log = logging.getLogger(__name__)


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
