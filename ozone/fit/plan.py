"""Scores of predicted quantiles against observations.

Which networks a run fits, and what each is for.

Parts of the record to leave out: for the jackknife, and for scoring.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from data_pipeline.errors import SettingsError
from ozone.recipes import HUMIDITY_MODEL, MAIN_MODEL, PAPER_MODELS, RECIPES, Recipe
from ozone.rows import Model, Rows
from ozone.settings import Settings

FEWEST_YEARS, MOST_DEFAULT_REFITS = 5, 10
DEFAULT_BLOCK_GROUPS, BLOCK_DAYS = 8, 10


@dataclass(frozen=True)
class Years:
    """Whole seasons."""

    years: tuple[int, ...]

    def __str__(self) -> str:
        return "+".join(map(str, self.years))

    def mask(self, rows: Rows) -> np.ndarray:
        return np.isin(rows.year, self.years)


@dataclass(frozen=True)
class DateBlocks:
    """One of ``groups`` that take turns at blocks of dates, each longer than a weather episode."""

    group: int
    groups: int

    def __str__(self) -> str:
        return f"dates-{self.group + 1}-of-{self.groups}"

    def mask(self, rows: Rows) -> np.ndarray:
        dates, rank = np.unique(rows.dates(), return_inverse=True)
        turns = max(
            1, round((np.ptp(rows.day) + 1) * len(np.unique(rows.year)) / BLOCK_DAYS / self.groups)
        )
        blocks = self.groups * min(turns, len(dates) // self.groups)
        return rank * blocks // len(dates) % self.groups == self.group


Holdout = Years | DateBlocks


def jackknife_parts(rows: Rows, refits: int | None = None) -> list[Holdout]:
    """Parts that cover the record once: years where there are enough, and else blocks of dates."""
    years = np.unique(rows.year).tolist()
    if refits is None:
        enough = len(years) >= FEWEST_YEARS
        refits = min(len(years), MOST_DEFAULT_REFITS) if enough else DEFAULT_BLOCK_GROUPS
    if refits <= len(years):
        return [Years(tuple(years[start::refits])) for start in range(refits)]
    if refits > (dates := len(np.unique(rows.dates()))):
        raise SettingsError(f"--refits {refits} is more than the {dates} dates with data.")
    return [DateBlocks(group, refits) for group in range(refits)]


def skill_split(rows: Rows) -> tuple[str, Holdout]:
    """What an ordinary run scores on: its last year, or blocks of dates if it has only one."""
    if rows.year.min() < rows.year.max():
        return "last-year", Years((int(rows.year.max()),))
    return "date-blocks", DateBlocks(DEFAULT_BLOCK_GROUPS // 2, DEFAULT_BLOCK_GROUPS)


TAIL_MODEL = "tail"
"""The SiLU ResNet with the high levels that peaks need. By default it is the main one itself."""


@dataclass(frozen=True)
class Fit:
    """One network to train. Its ``repr`` is its key in the cache."""

    network: str
    recipe: Recipe
    levels: tuple[float, ...]
    seed: int
    without: Holdout | None = None

    @property
    def name(self) -> str:
        """Its file's stem in a run folder."""
        level = "" if self.recipe.local else f".q{self.levels[0]!r}"
        return self.network + level + (f".without-{self.without}" if self.without else "")


Fits = tuple[Fit, ...]
"""The networks that together predict all of a model's levels."""


@dataclass(frozen=True)
class Plan:
    """A run's models by name, and the inputs of each network. A fit that serves twice is one fit.

    ``parts`` are what the refits leave out, and ``scored`` what the fits for ``skill.csv`` do.
    """

    models: dict[str, Fits]
    covariates: dict[str, tuple[str, ...]]
    parts: list[Holdout]
    split: str
    scored: Holdout

    @classmethod
    def of(cls, settings: Settings, rows: Rows, covariates: dict[str, tuple[str, ...]]) -> Plan:
        def model(network: str, name: str) -> Fits:
            recipe = recipe_for(settings, name)
            groups = recipe.level_groups(settings.quantiles)
            return tuple(Fit(network, recipe, levels, settings.seed) for levels in groups)

        models = {network: model(network, settings.recipe) for network in PAPER_MODELS}
        local = settings.recipe if RECIPES[settings.recipe].local else "default"
        models[TAIL_MODEL] = model(MAIN_MODEL, local)
        if HUMIDITY_MODEL in covariates:
            models[HUMIDITY_MODEL] = model(HUMIDITY_MODEL, local)
        refits = settings.refits if settings.recipe == local else settings.refits or 0
        return cls(models, covariates, jackknife_parts(rows, refits), *skill_split(rows))

    @property
    def fits(self) -> list[Fit]:
        """Every fit once. A refit trains as long as the whole fit: a shorter one varies less."""
        whole = [fit for model in self.models.values() for fit in model]
        scored = [fit for name in self.models if name != TAIL_MODEL for fit in self.models[name]]
        refitted = [fit for fit in whole if fit.network in (MAIN_MODEL, HUMIDITY_MODEL)]
        held_out = [replace(fit, without=self.scored) for fit in scored]
        refits = [replace(fit, without=part) for fit in refitted for part in self.parts]
        return list(dict.fromkeys([*whole, *held_out, *refits]))


def recipe_for(settings: Settings, name: str) -> Recipe:
    """A recipe by name. ``--epochs`` changes only the one that was asked for."""
    changed = settings.epochs and name == settings.recipe
    return replace(RECIPES[name], epochs=settings.epochs) if changed else RECIPES[name]


ALL = "all"


def predict_levels(model: Model, rows: Rows, levels: Sequence[float]) -> np.ndarray:
    """The model's predictions at these of its levels, (rows, levels)."""
    return model.predict(rows)[:, [model.levels.index(level) for level in levels]]


def score(predicted: np.ndarray, observed: np.ndarray, levels: Sequence[float]) -> pd.DataFrame:
    """``metric, quantile, value``: check loss and coverage by level, and the share of rows whose
    quantiles cross. Coverage is the share of observations at or below the prediction.

    >>> score(np.array([[1.0], [1.0]]), np.array([0.0, 5.0]), [0.25])["value"].tolist()
    [0.875, 0.875, 0.5, 0.0]
    """
    residual = observed[:, None].astype(float) - predicted
    losses = (residual * (np.array(levels) - (residual < 0))).mean(axis=0)
    names = [repr(level) for level in levels]
    rows = [
        ("check_loss", ALL, losses.mean()),
        *(("check_loss", *pair) for pair in zip(names, losses, strict=True)),
        *(("coverage", *pair) for pair in zip(names, (residual <= 0).mean(axis=0), strict=True)),
        ("crossing", ALL, (np.diff(predicted, axis=1) < 0).any(axis=1).mean()),
    ]
    return pd.DataFrame(rows, columns=["metric", "quantile", "value"])
