"""Which networks a run fits, and what each is for."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ozone.model.recipes import HUMIDITY_MODEL, MAIN_MODEL, PAPER_MODELS, RECIPES, Recipe
from ozone.model.rows import Rows
from ozone.settings import Settings
from ozone.training.holdouts import Holdout, jackknife_parts, skill_split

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
