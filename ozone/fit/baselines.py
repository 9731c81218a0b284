"""LightGBM as a baseline. It runs in a process of its own: its OpenMP can clash with torch's.

Simpler methods to hold the networks against.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from data_pipeline.errors import OzoneError
from ozone.fit.calibration import Calibration
from ozone.fit.designs import DAY, YEAR, LocalDesign, plain_columns
from ozone.rows import Rows

FEWEST_SITE_ROWS = 100
REWEIGHTINGS = 40


@dataclass(frozen=True)
class Climatology:
    """One quantile of all monitors for each month."""

    levels: tuple[float, ...]

    def fit(self, rows: Rows) -> MonthlyQuantiles:
        month = rows.month()
        groups = (rows.value[month == index] for index in range(len(rows.season.months)))
        table = [np.quantile(group if len(group) else rows.value, self.levels) for group in groups]
        return MonthlyQuantiles(self.levels, np.array(table, "f4"))


@dataclass(frozen=True)
class MonthlyQuantiles:
    levels: tuple[float, ...]
    table: np.ndarray

    def predict(self, rows: Rows) -> np.ndarray:
        return self.table[rows.month()]


@dataclass(frozen=True)
class LinearBySite:
    """Linear quantile regression at each monitor, on the weather and a quadratic in the day.

    Any other place takes the regression of the nearest monitor with enough rows.
    """

    levels: tuple[float, ...]

    def fit(self, rows: Rows) -> SiteLines:
        counts = np.bincount(rows.place)
        groups = np.split(np.argsort(rows.place, kind="stable"), np.cumsum(counts)[:-1])
        sites, x = np.flatnonzero(counts >= min(FEWEST_SITE_ROWS, counts.max())), _regressors(rows)
        lines = [
            quantile_regression(x[groups[s]], rows.value[groups[s]], self.levels) for s in sites
        ]
        return SiteLines(self.levels, rows.places.km[sites], np.array(lines))


@dataclass(frozen=True)
class SiteLines:
    levels: tuple[float, ...]
    km: np.ndarray
    coefficients: np.ndarray

    def predict(self, rows: Rows) -> np.ndarray:
        nearest = KDTree(self.km).query(rows.places.km)[1][rows.place]
        return np.einsum("rc,rlc->rl", _regressors(rows), self.coefficients[nearest])


def quantile_regression(x: np.ndarray, y: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """Coefficients, (levels, columns), by reweighted least squares.

    That comes within 0.1% of the linear programme's loss, in a small part of its time.
    """
    level, floor = np.array(levels)[:, None], 1e-3 * y.std() + 1e-12
    weights = np.ones((len(levels), len(y)))
    pull = np.zeros((len(levels), x.shape[1]))
    for _ in range(REWEIGHTINGS):
        weighted = x.T * weights[:, None]
        right = (weighted @ y + pull)[..., None]
        lines = np.linalg.solve(weighted @ x + 1e-6 * np.eye(x.shape[1]), right)[..., 0]
        weights, pull = 1 / np.maximum(np.abs(y - lines @ x.T), floor), (2 * level - 1) * x.sum(0)
    return lines


def _regressors(rows: Rows) -> np.ndarray:
    day = rows.day / 100
    return np.column_stack([np.ones(len(rows)), day, day**2, rows.weather])


DAY_JITTER, YEAR_JITTER = 6.0, 2.0


@dataclass(frozen=True)
class Trees:
    """One booster for each level, as LightGBM's own text."""

    boosters: tuple[str, ...]

    @classmethod
    def grow(cls, x: np.ndarray, y: np.ndarray, levels: tuple[float, ...], seed: int) -> Trees:
        return cls(tuple(_call(x=x, y=y, levels=np.array(levels), seed=np.array(seed)).tolist()))

    def predict(self, x: np.ndarray) -> np.ndarray:
        return _call(x=x, boosters=np.array(self.boosters))


@dataclass(frozen=True)
class Boosting:
    """300 trees of 63 leaves a level, on the paper's inputs with the day and year jittered."""

    levels: tuple[float, ...]
    seed: int = 0

    def fit(self, rows: Rows) -> PlainTrees:
        x, rng = plain_columns(rows), np.random.default_rng(self.seed)
        x[:, YEAR] += rng.normal(0, YEAR_JITTER, len(x))
        x[:, DAY] += rng.normal(0, DAY_JITTER, len(x))
        return PlainTrees(self.levels, Trees.grow(x, rows.value, self.levels, self.seed))


@dataclass(frozen=True)
class PlainTrees:
    levels: tuple[float, ...]
    trees: Trees

    def predict(self, rows: Rows) -> np.ndarray:
        return self.trees.predict(plain_columns(rows))


@dataclass(frozen=True)
class LocalBoosting:
    """The same trees with the default recipe's inputs, background and calibration."""

    levels: tuple[float, ...]
    seed: int = 0

    def fit(self, rows: Rows) -> LocalTrees:
        design = LocalDesign.fit(rows, np.ones(len(rows), bool))
        x, offset = design.encoder(rows)(rows.weather)
        y = rows.value - offset
        x += np.random.default_rng(self.seed).normal(0, design.jitter, x.shape)
        levels = tuple(sorted({*self.levels, 0.1, 0.5, 0.87}))
        model = LocalTrees(levels, design, Trees.grow(x, y, levels, self.seed))
        return replace(model, calibration=Calibration.fit(rows, model))


@dataclass(frozen=True)
class LocalTrees:
    levels: tuple[float, ...]
    design: LocalDesign
    trees: Trees
    calibration: Calibration | None = None

    def predict(self, rows: Rows) -> np.ndarray:
        x, offset = self.design.encoder(rows)(rows.weather)
        quantiles = self.trees.predict(x) + offset[:, None]
        if self.calibration is None:
            return quantiles
        return self.calibration.adjuster(rows)(quantiles, rows.weather)


def _call(**arrays: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        request, answer = Path(folder, "request.npz"), Path(folder, "answer.npy")
        np.savez(request, allow_pickle=False, **arrays)
        script = Path(__file__).with_name("boosting_process.py")
        command = [sys.executable, "-P", str(script), str(request), str(answer)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            reason = (done.stderr.strip().splitlines() or [f"exit code {done.returncode}"])[-1]
            raise OzoneError(f"LightGBM failed ({reason}). Leave it out with --models.")
        return np.load(answer)
