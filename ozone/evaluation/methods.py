"""The methods that can be scored, by name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ozone.baselines.boosting import Boosting, LocalBoosting
from ozone.baselines.simple import Climatology, LinearBySite
from ozone.model.recipes import HUMIDITY_MODEL, MAIN_MODEL, NETWORKS, PAPER_MODELS, RECIPES, Recipe
from ozone.model.rows import Method, Model, Rows

WITHOUT_TEMPERATURE = "no-temperature"


@dataclass(frozen=True)
class Baseline:
    """``make(levels, seed)`` gives the method. With ``humidity`` it takes that model's inputs."""

    make: Callable[[tuple[float, ...], int], Method]
    humidity: bool = False
    by_default: bool = True


BASELINES = {
    "climatology": Baseline(lambda levels, seed: Climatology(levels)),
    "linear-by-site": Baseline(lambda levels, seed: LinearBySite(levels)),
    "lightgbm": Baseline(Boosting),
    "lightgbm-local": Baseline(LocalBoosting, by_default=False),
    "lightgbm-humidity": Baseline(Boosting, humidity=True),
    "lightgbm-local-humidity": Baseline(LocalBoosting, humidity=True, by_default=False),
}


def method_names() -> list[str]:
    return [*PAPER_MODELS, HUMIDITY_MODEL, *BASELINES, WITHOUT_TEMPERATURE]


def takes_humidity(name: str) -> bool:
    return BASELINES[name].humidity if name in BASELINES else name == HUMIDITY_MODEL


def method_named(
    name: str,
    levels: tuple[float, ...],
    recipe: Recipe = RECIPES["default"],
    seed: int = 0,
    device: str = "cpu",
) -> Method:
    if name == WITHOUT_TEMPERATURE:
        return WithoutTemperature(method_named(MAIN_MODEL, levels, recipe, seed, device))
    if name not in NETWORKS:
        return BASELINES[name].make(levels, seed)

    from ozone.model.networks import NetworkMethod

    return NetworkMethod(name, recipe, levels, seed, device)


@dataclass(frozen=True)
class WithoutTemperature:
    """The same method, shown each day's normal temperatures in place of its own."""

    method: Method

    def fit(self, rows: Rows) -> ModelWithoutTemperature:
        return ModelWithoutTemperature(self.method.fit(_at_normal(rows)))


@dataclass(frozen=True)
class ModelWithoutTemperature:
    model: Model

    @property
    def levels(self) -> tuple[float, ...]:
        return self.model.levels

    def predict(self, rows: Rows) -> np.ndarray:
        return self.model.predict(_at_normal(rows))


def _at_normal(rows: Rows) -> Rows:
    normal = dict(zip(rows.covariates, rows.normal().T, strict=True))
    return rows.with_columns({name: normal[name] for name in rows.temperatures})
