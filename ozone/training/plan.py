"""Which networks a run fits, and what each is for."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ozone.model.recipes import MAIN_MODEL, NETWORKS, RECIPES, Recipe
from ozone.model.rows import Rows
from ozone.settings import Settings
from ozone.training.holdouts import Holdout, jackknife_parts, skill_split


@dataclass(frozen=True)
class Fit:
    """One network to train."""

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
    """The models by role. A fit that serves two roles is trained once.

    ``tail`` reaches the levels that exceedances need. Under the default recipe it is the main
    SiLU ResNet itself.
    """

    main: dict[str, Fits]
    tail: Fits
    parts: list[Holdout]
    split: str
    scored: Holdout

    @classmethod
    def of(cls, settings: Settings, rows: Rows) -> Plan:
        def model(network: str, name: str) -> Fits:
            recipe = recipe_for(settings, name)
            groups = recipe.level_groups(settings.quantiles)
            return tuple(Fit(network, recipe, levels, settings.seed) for levels in groups)

        main = {network: model(network, settings.recipe) for network in NETWORKS}
        refits = settings.refits if settings.recipe == "default" else settings.refits or 0
        parts = jackknife_parts(rows, refits)
        return cls(main, model(MAIN_MODEL, "default"), parts, *skill_split(rows))

    def refits(self, model: Fits) -> list[Fits]:
        return [leaving_out(model, part) for part in self.parts]

    @property
    def fits(self) -> list[Fit]:
        scored = [leaving_out(model, self.scored) for model in self.main.values()]
        refits = self.refits(self.main[MAIN_MODEL]) + self.refits(self.tail)
        models = [*self.main.values(), self.tail, *scored, *refits]
        return list(dict.fromkeys(fit for model in models for fit in model))


def recipe_for(settings: Settings, name: str) -> Recipe:
    """A recipe by name. ``--epochs`` changes only the one that was asked for."""
    changed = settings.epochs and name == settings.recipe
    return replace(RECIPES[name], epochs=settings.epochs) if changed else RECIPES[name]


def leaving_out(model: Fits, part: Holdout) -> Fits:
    return tuple(replace(fit, without=part) for fit in model)
