"""Each place's usual weather through the season, over the training years."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from data_pipeline import Season, weather_by_period
from ozone.model.rows import seasonal_basis
from ozone.runtime.cache import digest, read_arrays, write_whole

FORMAT_VERSION = 1
FEWEST_DAYS_SHARE = 0.5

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


def cached_normals(
    files: Sequence[Path],
    hashes: Any,
    variables: Sequence[str],
    season: Season,
    years: Sequence[int],
    points: tuple[np.ndarray, np.ndarray],
    cache: Path,
    client: Any,
) -> np.ndarray:
    """Normals at ``points`` (lat, lon), kept in the cache under the files' ``hashes``."""
    key = digest(hashes, variables, str(season), years, *points)
    path = cache / "normals" / f"v{FORMAT_VERSION}-{key}.safetensors"
    if stored := read_arrays(path):
        return stored["normal"]
    log.info("Finding the normal weather of %s places", f"{len(points[0]):,}")
    read = weather_by_period(files, variables, *points, map(season.dates, years), client=client)
    normal = fit_normals((np.stack([w.values[v] for v in variables], -1) for w in read), season)
    write_whole(path, save({"normal": normal}))
    return normal
