"""Simpler methods to hold the networks against. Each one's ``fit`` returns itself, fitted."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from data_pipeline.errors import OzoneError
from ozone.fit.calibration import SPREAD_LEVELS, Calibration
from ozone.fit.designs import DAY, JITTER_DAYS, YEAR, LocalDesign, paper_columns
from ozone.fit.site_regressions import monitors_of, rows_by_site
from ozone.rows import Rows

FEWEST_SITE_ROWS = 100
REWEIGHTINGS = 40
JITTER_YEARS = 2.0


@dataclass
class _Baseline:
    levels: tuple[float, ...]
    seed: int = 0


class Climatology(_Baseline):
    """The quantiles of all monitors together in each month, or of the season for an empty month."""

    def fit(self, rows: Rows) -> Self:
        month = rows.month()
        months = (rows.value[month == index] for index in range(len(rows.season.months)))
        table = [np.quantile(days if len(days) else rows.value, self.levels) for days in months]
        self.by_month = np.array(table, "f4")
        return self

    def predict(self, rows: Rows) -> np.ndarray:
        return self.by_month[rows.month()]


class LinearBySite(_Baseline):
    """Linear quantile regression at each monitor, on the weather and a quadratic in the day.

    Any other place takes the regression of the nearest monitor with enough rows.
    """

    def fit(self, rows: Rows) -> Self:
        sites, counts = monitors_of(rows)
        enough = min(FEWEST_SITE_ROWS, counts.max())
        x = self._regressors(rows)
        lines = [
            quantile_regression(x[days], rows.value[days], self.levels)
            for days in rows_by_site(rows.place)
            if len(days) >= enough
        ]
        self.coefficients = np.array(lines)
        self.sites = KDTree(sites.km[counts >= enough])
        return self

    def predict(self, rows: Rows) -> np.ndarray:
        _, nearest = self.sites.query(rows.places.km)
        return np.einsum(
            "rc,rlc->rl", self._regressors(rows), self.coefficients[nearest[rows.place]]
        )

    def _regressors(self, rows: Rows) -> np.ndarray:
        day = rows.day / 100
        return np.column_stack([np.ones(len(rows)), day, day**2, rows.weather])


class Boosting(_Baseline):
    """LightGBM's quantile trees on the paper's inputs, with the day and the year jittered."""

    def fit(self, rows: Rows) -> Self:
        rng = np.random.default_rng(self.seed)
        x = paper_columns(rows)
        x[:, YEAR] += rng.normal(0, JITTER_YEARS, len(x))
        x[:, DAY] += rng.normal(0, JITTER_DAYS, len(x))
        self.boosters = _lightgbm(x=x, y=rows.value, levels=self.levels, seed=self.seed)
        return self

    def predict(self, rows: Rows) -> np.ndarray:
        return _lightgbm(x=paper_columns(rows), boosters=self.boosters)


class LocalBoosting(_Baseline):
    """The same trees with the default recipe's inputs, offset and calibration."""

    def fit(self, rows: Rows) -> Self:
        self.levels = tuple(sorted({*self.levels, 0.5, *SPREAD_LEVELS}))
        self.design = LocalDesign.fit(rows, np.ones(len(rows), bool))
        x, offset = self.design.encoder(rows)(rows.weather)
        x += np.random.default_rng(self.seed).normal(0, self.design.jitter, x.shape)
        self.boosters = _lightgbm(x=x, y=rows.value - offset, levels=self.levels, seed=self.seed)
        self.calibration: Calibration | None = None  # the next line needs raw predictions
        self.calibration = Calibration.fit(rows, self)
        return self

    def predict(self, rows: Rows) -> np.ndarray:
        x, offset = self.design.encoder(rows)(rows.weather)
        quantiles = _lightgbm(x=x, boosters=self.boosters) + offset[:, None]
        if self.calibration is None:
            return quantiles
        return self.calibration.adjuster(rows)(quantiles, rows.weather)


def quantile_regression(x: np.ndarray, y: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """Coefficients, (levels, columns), by iteratively reweighted least squares.

    After a least-squares start, each round solves XᵀWX β = XᵀWy + (2 level − 1) Σ x, with weights
    of 1 / |residual|. That comes within 0.1% of the linear programme's loss, in a small part of
    its time.
    """
    least_residual = 1e-3 * y.std() + 1e-12
    weights = np.ones((len(levels), len(y)))
    tilt = 0
    for _ in range(REWEIGHTINGS):
        weighted = x.T * weights[:, None]
        right = (weighted @ y + tilt)[..., None]
        lines = np.linalg.solve(weighted @ x + 1e-6 * np.eye(x.shape[1]), right)[..., 0]
        weights = 1 / np.maximum(np.abs(y - lines @ x.T), least_residual)
        tilt = (2 * np.array(levels)[:, None] - 1) * x.sum(axis=0)
    return lines


def _lightgbm(**request: Any) -> np.ndarray:
    """Run ``boosting_process.py``. In this process, its OpenMP could clash with torch's."""
    with tempfile.TemporaryDirectory() as folder:
        request_file = Path(folder, "request.npz")
        answer_file = Path(folder, "answer.npy")
        np.savez(request_file, allow_pickle=False, **request)
        script = Path(__file__).with_name("boosting_process.py")
        command: list[str | Path] = [sys.executable, "-P", script, request_file, answer_file]
        process = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if process.returncode:
            last_line = process.stderr.strip().rpartition("\n")[-1]
            reason = last_line or f"exit code {process.returncode}"
            raise OzoneError(f"LightGBM failed ({reason}). Leave it out with --models.")
        return np.load(answer_file)
