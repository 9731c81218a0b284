"""The methods that can be scored, by name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ozone.baselines.boosting import Boosting, LocalBoosting
from ozone.baselines.simple import Climatology, LinearBySite
from ozone.model.recipes import MAIN_MODEL, NETWORKS, RECIPES, Recipe
from ozone.model.rows import Method, Model, Rows

BLIND = "no-temperature"
BOOSTED: dict[str, Callable[..., Method]] = {"lightgbm": Boosting, "lightgbm-local": LocalBoosting}
PLAIN: dict[str, Callable[..., Method]] = {
    "climatology": Climatology,
    "linear-by-site": LinearBySite,
}
NAMES = (*NETWORKS, *PLAIN, *BOOSTED, BLIND)
DEFAULT_NAMES = tuple(name for name in NAMES if name != "lightgbm-local")


def method_named(
    name: str,
    levels: tuple[float, ...],
    recipe: Recipe = RECIPES["default"],
    seed: int = 0,
    device: str = "cpu",
) -> Method:
    if name in PLAIN:
        return PLAIN[name](levels)
    if name in BOOSTED:
        return BOOSTED[name](levels, seed)
    if name == BLIND:
        return WithoutTemperature(method_named(MAIN_MODEL, levels, recipe, seed, device))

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
    weather = rows.weather.copy()
    weather[:, :2] = rows.normal()[:, :2]
    return replace(rows, weather=weather)
