"""LightGBM as a baseline. It runs in a process of its own: its OpenMP can clash with torch's."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ozone.errors import OzoneError
from ozone.model.calibration import Calibration
from ozone.model.designs import DAY, YEAR, LocalDesign, plain_columns
from ozone.model.rows import Rows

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
