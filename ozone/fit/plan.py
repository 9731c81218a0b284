"""Which networks a run fits, what each leaves out, and how the held-out rows are scored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from data_pipeline.errors import SettingsError
from ozone.recipes import HUMIDITY_MODEL, MAIN_MODEL, PAPER_MODELS, RECIPES, Recipe
from ozone.rows import Model, Rows
from ozone.settings import Settings

FEWEST_YEARS = 5  # for refits to leave out whole years by default
MOST_DEFAULT_REFITS = 10
DEFAULT_BLOCK_GROUPS = 8
BLOCK_DAYS = 10  # longer than a weather episode

TAIL_MODEL = "tail"
"""The SiLU ResNet with the high levels that peaks need. By default it is the main one itself."""

ALL = "all"
"""In a table of scores, the row for every level, region or period together."""


@dataclass(frozen=True)
class Years:
    """Whole seasons to leave out."""

    years: tuple[int, ...]

    def __str__(self) -> str:
        return "+".join(map(str, self.years))

    def mask(self, rows: Rows) -> np.ndarray:
        return np.isin(rows.year, self.years)


@dataclass(frozen=True)
class DateBlocks:
    """Dates to leave out: those of one of ``groups`` that take turns at blocks of dates."""

    group: int
    groups: int

    def __str__(self) -> str:
        return f"dates-{self.group + 1}-of-{self.groups}"

    def mask(self, rows: Rows) -> np.ndarray:
        dates, rank = np.unique(rows.dates(), return_inverse=True)
        days = (np.ptp(rows.day) + 1) * len(np.unique(rows.year))
        turns = max(1, round(days / BLOCK_DAYS / self.groups))
        blocks = self.groups * min(turns, len(dates) // self.groups)
        block = rank * blocks // len(dates)
        return block % self.groups == self.group


Holdout = Years | DateBlocks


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
        name = self.network
        if not self.recipe.local:
            name += f".q{self.levels[0]!r}"
        if self.without:
            name += f".without-{self.without}"
        return name

    def keeps(self, rows: Rows) -> np.ndarray:
        """Which of the rows it is fitted to."""
        return ~self.without.mask(rows) if self.without else np.ones(len(rows), bool)


@dataclass(frozen=True)
class Plan:
    """A run's models by name, each as the fits that together predict all of its levels.

    ``covariates`` are the inputs of each network. ``parts`` are what the refits leave out, and
    ``scored`` what the fits for ``skill.csv`` do, under the name ``split``. The table has so
    many ``rows``.
    """

    models: dict[str, tuple[Fit, ...]]
    covariates: dict[str, tuple[str, ...]]
    parts: list[Holdout]
    split: str
    scored: Holdout
    rows: int

    @classmethod
    def of(cls, settings: Settings, rows: Rows, covariates: dict[str, tuple[str, ...]]) -> Plan:
        """The paper's two networks take the recipe that was asked for, and the rest a local one."""

        def model(network: str, recipe_name: str) -> tuple[Fit, ...]:
            recipe = recipe_for(settings, recipe_name)
            groups = recipe.level_groups(settings.quantiles)
            return tuple(Fit(network, recipe, levels, settings.seed) for levels in groups)

        local_recipe = settings.recipe
        refits = settings.refits
        if not RECIPES[settings.recipe].local:
            local_recipe = "default"
            refits = refits or 0  # they are slow, so they must be asked for
        models = {network: model(network, settings.recipe) for network in PAPER_MODELS}
        models[TAIL_MODEL] = model(MAIN_MODEL, local_recipe)
        if HUMIDITY_MODEL in covariates:
            models[HUMIDITY_MODEL] = model(HUMIDITY_MODEL, local_recipe)
        return cls(models, covariates, jackknife_parts(rows, refits), *skill_split(rows), len(rows))

    @property
    def fits(self) -> list[Fit]:
        """Every fit once, even if it serves twice.

        A refit trains as long as the whole fit, since a shorter one would vary less.
        """
        whole: list[Fit] = []
        scored = []
        refits = []
        for name, model in self.models.items():
            whole += model
            for fit in model:
                if name != TAIL_MODEL:
                    scored.append(replace(fit, without=self.scored))
                if fit.network in (MAIN_MODEL, HUMIDITY_MODEL):
                    refits += [replace(fit, without=part) for part in self.parts]
        return list(dict.fromkeys(whole + scored + refits))


def recipe_for(settings: Settings, name: str) -> Recipe:
    """A recipe by name. ``--epochs`` changes only the one that was asked for."""
    if settings.epochs and name == settings.recipe:
        return replace(RECIPES[name], epochs=settings.epochs)
    return RECIPES[name]


def jackknife_parts(rows: Rows, refits: int | None = None) -> list[Holdout]:
    """Parts that cover the record once: years where there are enough, and else blocks of dates."""
    years = np.unique(rows.year).tolist()
    if refits is None:
        enough = len(years) >= FEWEST_YEARS
        refits = min(len(years), MOST_DEFAULT_REFITS) if enough else DEFAULT_BLOCK_GROUPS
    if refits <= len(years):
        return [Years(tuple(years[start::refits])) for start in range(refits)]
    dates = len(np.unique(rows.dates()))
    if refits > dates:
        raise SettingsError(f"--refits {refits} is more than the {dates} dates with data.")
    return [DateBlocks(group, refits) for group in range(refits)]


def skill_split(rows: Rows) -> tuple[str, Holdout]:
    """What an ordinary run scores on: its last year, or blocks of dates if it has only one."""
    if rows.year.min() < rows.year.max():
        return "last-year", Years((int(rows.year.max()),))
    return "date-blocks", DateBlocks(DEFAULT_BLOCK_GROUPS // 2, DEFAULT_BLOCK_GROUPS)


def predict_levels(model: Model, rows: Rows, levels: Sequence[float]) -> np.ndarray:
    """The model's predictions at these of its levels, (rows, levels)."""
    return model.predict(rows)[:, [model.levels.index(level) for level in levels]]


def score(predicted: np.ndarray, observed: np.ndarray, levels: Sequence[float]) -> pd.DataFrame:
    """``metric, quantile, value`` for predicted quantiles, (rows, levels).

    With r = observed − predicted, ``check_loss`` is the mean of r × (level − [r < 0]) and
    ``coverage`` the share with r ≤ 0. ``crossing`` is the share of rows whose quantiles cross.

    >>> score(np.array([[1.0], [1.0]]), np.array([0.0, 5.0]), [0.25])["value"].tolist()
    [0.875, 0.875, 0.5, 0.0]
    """
    residual = observed[:, None].astype(float) - predicted
    losses = (residual * (np.array(levels) - (residual < 0))).mean(axis=0)
    coverage = (residual <= 0).mean(axis=0)
    crossing = (np.diff(predicted, axis=1) < 0).any(axis=1).mean()
    names = [repr(level) for level in levels]
    columns = {
        "metric": ["check_loss"] * (1 + len(levels)) + ["coverage"] * len(levels) + ["crossing"],
        "quantile": [ALL, *names, *names, ALL],
        "value": [losses.mean(), *losses, *coverage, crossing],
    }
    return pd.DataFrame(columns)
