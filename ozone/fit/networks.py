"""Fitting the quantile networks to rows, and predicting with them.

Spread coarsely rounded values over their reporting step before a fit.

A quantile of CO reported to 0.1 ppm sticks to one step as the temperature rises, and then jumps. A
network fitted to such values shows a slope of nothing, or of twice the truth.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from models.specs import Quantile
from models.training import Network, Sample, fit_stack
from ozone.fit.calibration import Calibration
from ozone.fit.designs import Design, LocalDesign, StandardDesign
from ozone.fit.long_records import LongDesign, is_long
from ozone.recipes import Recipe
from ozone.rows import Model, Rows

COARSE_TIE_CHANCE = 0.15  # that two days agree; whole ppb of ozone give about 0.03
FEWEST_ROWS = 30
COMMON_SHARE = 0.1


def dithered(rows: Rows) -> Rows:
    """The rows with uniform noise of one step added, in each site-year that is coarsely rounded."""
    group = rows.place.astype(np.int64) * (int(np.ptp(rows.year)) + 1) + rows.year - rows.year.min()
    bits = (rows.value.astype("f4") + 0).view(np.uint32)
    keys, counts = np.unique(group << 32 | bits, return_counts=True)
    owner, values = keys >> 32, keys.astype(np.uint32).view("f4")
    size, ties = np.bincount(owner, counts), np.bincount(owner, counts * (counts - 1))
    coarse = (size >= FEWEST_ROWS) & (ties > COARSE_TIE_CHANCE * size * (size - 1))
    steps = np.zeros(len(size), "f4")
    for index in np.flatnonzero(coarse):
        own = slice(*np.searchsorted(owner, [index, index + 1]))
        steps[index] = _step(values[own], counts[own])
    noise = np.random.default_rng(0).random(len(rows), np.float32) - 0.5
    return replace(rows, value=rows.value + steps[group] * noise)


def _step(values: np.ndarray, counts: np.ndarray) -> float:
    """The least gap between common values, which an odd average of two monitors does not halve."""
    common = values[counts >= COMMON_SHARE * counts.max()]
    gaps = np.diff(np.sort(common if len(common) > 1 else values))
    return float(gaps.min()) if len(gaps) else 0.0


@dataclass(frozen=True)
class NetworkModel:
    """One fitted network, with what turns rows into its inputs and its outputs into ppb."""

    levels: tuple[float, ...]
    design: Design
    network: Network
    calibration: Calibration | None = None
    device: str = "cpu"

    def predict(self, rows: Rows) -> np.ndarray:
        return self.predict_each(rows, [rows.weather])[0]

    def predict_each(self, rows: Rows, weathers: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The rows' quantiles in each of several weathers, for much less than as many calls."""
        encode, predictions = self.design.encoder(rows), []
        adjust = self.calibration.adjuster(rows) if self.calibration else None
        for weather in weathers:
            inputs, offset = encode(weather)
            quantiles = self.network.predict(inputs, self.device)
            quantiles *= self.design.scale
            quantiles = adjust(quantiles, weather) if adjust else quantiles
            quantiles += offset[:, None]
            predictions.append(quantiles)
        return predictions


@dataclass(frozen=True)
class JoinedLevels:
    """Networks of different levels, predicting as one from the columns that they were fitted to."""

    parts: tuple[NetworkModel, ...]
    covariates: tuple[str, ...]

    @property
    def levels(self) -> tuple[float, ...]:
        return tuple(level for part in self.parts for level in part.levels)

    def predict(self, rows: Rows) -> np.ndarray:
        return self.predict_each(rows, [rows.weather])[0]

    def predict_each(self, rows: Rows, weathers: Sequence[np.ndarray]) -> list[np.ndarray]:
        if rows.covariates != self.covariates:
            own = rows.places.positions(self.covariates)
            rows, weathers = rows.select(self.covariates), [w.take(own, axis=1) for w in weathers]
        columns = [part.predict_each(rows, weathers) for part in self.parts]
        return columns[0] if len(columns) == 1 else list(map(np.hstack, zip(*columns, strict=True)))


@dataclass(frozen=True)
class NetworkMethod:
    """One of the two networks under a recipe.

    A fit has three stages: ``design``, ``train`` and ``calibrate``. Each takes dithered rows, and
    only ``train`` gains from a GPU.
    """

    network: str
    recipe: Recipe
    levels: tuple[float, ...]
    seed: int = 0
    device: str = "cpu"

    def fit(self, rows: Rows) -> Model:
        everything = np.ones(len(rows), bool)
        groups = (replace(self, levels=group) for group in self.recipe.level_groups(self.levels))
        parts = tuple(method.fit_kept(rows, everything) for method in groups)
        return JoinedLevels(parts, rows.covariates)

    def fit_kept(self, rows: Rows, keep: np.ndarray) -> NetworkModel:
        """One network of exactly these levels, fitted to the rows that ``keep`` marks."""
        rows = dithered(rows)
        (model,) = self.train(rows, [keep], [self.design(rows, keep)])
        return self.calibrate(rows, keep, model)

    def design(self, rows: Rows, keep: np.ndarray) -> Design:
        if not self.recipe.local:
            return StandardDesign.fit(rows, keep)
        return (LongDesign if is_long(rows) else LocalDesign).fit(rows, keep)

    def train(
        self,
        rows: Rows,
        keeps: Sequence[np.ndarray],
        designs: Sequence[Design],
        progress: Callable[[float], None] = lambda share: None,
    ) -> list[NetworkModel]:
        """Train one network for each mask and its design, all as one stack.

        Left-out rows are drawn but weigh nothing. Fits then share their batches, and differ by
        the data left out and not by the luck of the draw.
        """
        schedule = self.recipe.schedule(len(rows), designs[0].jitter)
        networks = fit_stack(
            [_sample(design, rows, keep) for design, keep in zip(designs, keeps, strict=True)],
            self.recipe.architecture(self.network),
            Quantile(self.levels),
            schedule,
            [self.seed] * len(keeps),
            self.device,
            lambda steps: progress(steps / schedule.steps),
        )
        return [NetworkModel(self.levels, *pair) for pair in zip(designs, networks, strict=True)]

    def calibrate(self, rows: Rows, keep: np.ndarray, model: NetworkModel) -> NetworkModel:
        if not self.recipe.local:
            return model
        return replace(model, calibration=Calibration.fit(rows[keep], model))


def _sample(design: Design, rows: Rows, keep: np.ndarray) -> Sample:
    inputs, offset = design.encoder(rows)(rows.weather)
    target = (rows.value - offset) / np.float32(design.scale)
    return Sample(inputs, np.where(keep, target, 0), keep.astype("f4"))
