"""Fit the quantile networks to rows, and predict with them.

torch is imported only where a network is trained, so a Dask client can import this module.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from models.specs import Quantile
from ozone.fit.calibration import Calibration
from ozone.fit.designs import Design, LocalDesign, StandardDesign
from ozone.fit.long_records import MOST_SHORT_YEARS, LongDesign
from ozone.fit.site_regressions import site_year_of
from ozone.recipes import Recipe
from ozone.rows import Model, Rows

if TYPE_CHECKING:
    from models.training import Network

# A site-year is coarsely rounded if it has so many rows, and two of them agree with this chance.
FEWEST_ROWS = 30
COARSE_TIE_CHANCE = 0.15  # whole ppb of ozone give about 0.03
COMMON_SHARE = 0.1  # a value is common if it has this share of the commonest one's days


@dataclass(frozen=True)
class NetworkMethod:
    """One of the networks under a recipe.

    A fit has three stages: ``design``, ``train`` and ``calibrate``. Each takes dithered rows, and
    only ``train`` gains from a GPU.
    """

    network: str
    recipe: Recipe
    levels: tuple[float, ...]
    seed: int = 0
    device: str = "cpu"

    def fit(self, rows: Rows) -> Model:
        """As many networks as the recipe needs for the levels, fitted to all the rows."""
        every_row = np.ones(len(rows), bool)
        parts = tuple(
            replace(self, levels=levels).fit_kept(rows, every_row)
            for levels in self.recipe.level_groups(self.levels)
        )
        return JoinedLevels(parts, rows.covariates)

    def fit_kept(self, rows: Rows, keep: np.ndarray) -> NetworkModel:
        """One network of exactly these levels, fitted to the rows that ``keep`` marks."""
        rows = dithered(rows)
        (model,) = self.train(rows, [keep], [self.design(rows, keep)])
        return self.calibrate(rows, keep, model)

    def design(self, rows: Rows, keep: np.ndarray) -> Design:
        """What turns rows into the network's inputs."""
        if not self.recipe.local:
            return StandardDesign.fit(rows, keep)
        if len(np.unique(rows.year)) > MOST_SHORT_YEARS:
            return LongDesign.fit(rows, keep)
        return LocalDesign.fit(rows, keep)

    def train(
        self,
        rows: Rows,
        keeps: Sequence[np.ndarray],
        designs: Sequence[Design],
        progress: Callable[[float], None] = lambda share: None,
    ) -> list[NetworkModel]:
        """Train one network for each mask and its design, all as one stack.

        Each minimises the check loss of (value − offset) / scale. Left-out rows are drawn but weigh
        nothing. Fits then share their batches, and differ by the data left out and not by the luck
        of the draw. ``progress`` is given each further share of the steps that is done.
        """
        from models.training import Sample, fit_stack

        samples = []
        for design, keep in zip(designs, keeps, strict=True):
            inputs, offset = design.encoder(rows)(rows.weather)
            target = (rows.value - offset) / np.float32(design.scale)
            samples.append(Sample(inputs, np.where(keep, target, 0), keep.astype("f4")))
        schedule = self.recipe.schedule(len(rows), designs[0].jitter)
        networks = fit_stack(
            samples,
            self.recipe.architecture(self.network),
            Quantile(self.levels),
            schedule,
            [self.seed] * len(keeps),
            self.device,
            lambda steps: progress(steps / schedule.steps),
        )
        return [NetworkModel(self.levels, *pair) for pair in zip(designs, networks, strict=True)]

    def calibrate(self, rows: Rows, keep: np.ndarray, model: NetworkModel) -> NetworkModel:
        """The model with a calibration by monitor, if the recipe has one."""
        if not self.recipe.local:
            return model
        return replace(model, calibration=Calibration.fit(rows[keep], model))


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
        encode = self.design.encoder(rows)
        adjust = self.calibration.adjuster(rows) if self.calibration else None
        predictions = []
        for weather in weathers:
            inputs, offset = encode(weather)
            quantiles = self.network.predict(inputs, self.device)
            quantiles *= self.design.scale
            if adjust:
                quantiles = adjust(quantiles, weather)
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
            columns = rows.places.positions(self.covariates)
            weathers = [weather.take(columns, axis=1) for weather in weathers]
            rows = rows.select(self.covariates)
        by_part = [part.predict_each(rows, weathers) for part in self.parts]
        if len(by_part) == 1:  # which saves a copy
            return by_part[0]
        return [np.hstack(quantiles) for quantiles in zip(*by_part, strict=True)]


def dithered(rows: Rows) -> Rows:
    """The rows with uniform noise of one step added, in each site-year that is coarsely rounded.

    A quantile of CO reported to 0.1 ppm sticks to one step as the temperature rises, and then
    jumps. A network fitted to such values shows a slope of nothing, or of twice the truth.

    The step is the least gap between common values, so that an odd average of two monitors does
    not halve it.
    """
    # One sort counts each site-year's distinct values: a key is the site-year and the value's bits.
    # pandas' value_counts took 2 to 15 times as long.
    site_year = site_year_of(rows)
    bits = (rows.value.astype("f4") + 0).view(np.uint32)  # adding 0 turns −0 into 0
    keys, counts = np.unique(site_year << 32 | bits, return_counts=True)
    owner = keys >> 32
    values = keys.astype(np.uint32).view("f4")

    size = np.bincount(owner, counts)
    ties = np.bincount(owner, counts * (counts - 1))
    coarse = (size >= FEWEST_ROWS) & (ties > COARSE_TIE_CHANCE * size * (size - 1))
    steps = np.zeros(len(size), "f4")
    for index in np.flatnonzero(coarse):
        span = slice(*np.searchsorted(owner, [index, index + 1]))
        common = values[span][counts[span] >= COMMON_SHARE * counts[span].max()]
        gaps = np.diff(np.sort(common if len(common) > 1 else values[span]))
        steps[index] = min(gaps, default=0)
    noise = np.random.default_rng(0).random(len(rows), np.float32) - 0.5
    return replace(rows, value=rows.value + steps[site_year] * noise)
