"""The national inputs that the benchmarks share, and worlds planted on them."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from worlds import History, World, kilometres

from data_pipeline import weather_by_period
from ozone.data.preparation import prepare_target, prepare_training
from ozone.model.rows import NEAR_KM, Places, Rows
from ozone.response.mapping import Mapper
from ozone.response.scenarios import HUMIDITY_SCENARIOS, TEMPERATURE_ONLY, Scenario
from ozone.response.target import Target
from ozone.settings import Settings
from ozone.training import stages
from ozone.training.fitted import FittedModels
from ozone.training.plan import Plan

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "conus-2005-2014"
LEVELS = (0.1, 0.3, 0.5, 0.87)
SCENARIOS = (TEMPERATURE_ONLY, *HUMIDITY_SCENARIOS)


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--aqs", default=DATA / "aqs")
    add("--gridmet", nargs="+", default=[DATA / "gridmet", DATA / "humidity-wind"])
    add("--year", type=int, default=2014)
    add("--train-years", default="2005-2013")
    add("--season", default="5-9")
    add("--refits", type=int)


def study_from(arguments: argparse.Namespace) -> dict[str, Any]:
    names = ("aqs", "gridmet", "year", "train_years", "season", "refits")
    return {name: getattr(arguments, name) for name in names}


@dataclass(frozen=True)
class Stage:
    """Real monitors and weather, and the cells within 100 km of a monitor in the target year."""

    settings: Settings
    covariates: dict[str, tuple[str, ...]]
    rows: Rows
    target: Target

    @classmethod
    def read(cls, study: dict[str, Any], region: str | None = None) -> "Stage":
        settings = Settings(**study, region=region)
        training = prepare_training(settings)
        target, rows = prepare_target(settings, training)[0], training.rows
        near = KDTree(rows.places.km).query(target.places.km)[0] <= NEAR_KM
        near &= (target.places.site == "") & np.isfinite(target.weather).all(axis=(0, 2))
        target = replace(target, places=target.places[near], weather=target.weather[:, near])
        return cls(settings, training.covariates, rows, target)

    def history(self, places: Places) -> History:
        settings, names = self.settings, places.covariates
        seasons = map(settings.season.dates, settings.train_years)
        years = list(weather_by_period(settings.gridmet, names, places.lat, places.lon, seasons))
        values = {name: np.stack([year.values[name] for year in years]) for name in names}
        return History(kilometres(places.lat, places.lon), np.array(settings.train_years), values)

    def plant(self, world: World) -> Rows:
        """The rows with the world's ozone."""
        rows, sites = self.rows, world.sites
        at = (np.searchsorted(sites.years, rows.year), rows.day, rows.place)
        rows = rows.with_columns({name: values[at] for name, values in sites.values.items()})
        return replace(rows, value=world.observe()[at].astype("f4"))

    def truth(self, world: World, past: History, scenario: Scenario) -> np.ndarray:
        """The world's map at Δ = 1, (levels, cells). ``past`` is the cells' history."""
        target = self.target.select(self.covariates[scenario.model])
        rows, shape = target.rows(slice(None)), (1, *target.weather.shape[:2])
        before, after = (
            {name: weather.column(name).reshape(shape) for name in rows.covariates}
            for weather in (rows, scenario.warm(rows, 1.0))
        )
        return world.truth(past, target.year, before, after, LEVELS)

    def mapped(
        self, rows: Rows, scenarios: Sequence[Scenario]
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """By scenario, the map at Δ = 1, (levels, cells), and its refits', as a run makes them."""
        plan, found = Plan.of(self.settings, rows, self.covariates), {}
        mapper = Mapper(LEVELS, (1.0,), None, np.nan, np.zeros(0, bool), np.nan)
        for name in dict.fromkeys(scenario.model for scenario in scenarios):
            table, target = (
                stages.prepare(rows, self.covariates[name]),
                self.target.select(self.covariates[name]),
            )
            files = {
                fit: stages.train_and_finish([fit], table, [stages.design(fit, table)])[0]
                for fit in plan.fits
                if fit.network == name and fit.without in (None, *plan.parts)
            }
            models = FittedModels.of(replace(plan, models={name: plan.models[name]}), files)
            own = [scenario for scenario in scenarios if scenario.model == name]
            maps = [mapper.change(models.open(name), target, own)]
            maps += [mapper.refit_change(m, target, own) for m in models.refits(name).values()]
            seasons = np.stack(maps, axis=1)[:, :, :-1, 0, -1]
            found |= {s.name: (each[0], each[1:]) for s, each in zip(own, seasons, strict=True)}
        return found
