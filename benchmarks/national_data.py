"""The national inputs that the benchmarks share, and worlds planted on them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from worlds import Weather, World, kilometres

from data_pipeline import weather_by_period
from ozone.data.preparation import prepare_target, prepare_training
from ozone.model.rows import Places, Rows
from ozone.response.counterfactual import Target
from ozone.response.support import NEAR_KM
from ozone.settings import TEMPERATURES, Settings

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "conus-2005-2014"
STUDY: dict[str, Any] = {
    "year": 2014,
    "train_years": "2005-2013",
    "aqs": DATA / "aqs",
    "gridmet": DATA / "gridmet",
}
LEVELS = (0.1, 0.3, 0.5, 0.87)


@dataclass(frozen=True)
class Stage:
    """Real monitors and weather, and the cells within 100 km of a monitor in the target year."""

    rows: Rows
    target: Target
    sites: Weather
    past: Weather

    @classmethod
    def read(cls, region: str | None = None) -> "Stage":
        settings = Settings(**STUDY, region=region)
        training = prepare_training(settings)
        target, rows = prepare_target(settings, training)[0], training.rows
        near = KDTree(rows.places.km).query(target.places.km)[0] <= NEAR_KM
        near &= (target.places.site == "") & np.isfinite(target.weather[0, :, 0])
        arrays = {"weather": target.weather[:, near], "pattern": target.pattern[:, near]}
        target = replace(target, places=target.places[near], **arrays)
        return cls(rows, target, _history(settings, rows.places), _history(settings, target.places))

    def plant(self, world: World) -> tuple[Rows, np.ndarray]:
        """The rows with the world's ozone, and its true map at Δ = 1, (levels, cells)."""
        rows, sites = self.rows, self.sites
        at = (rows.year - sites.years[0], rows.day, rows.place)
        weather = np.column_stack([sites.tmmx[at], sites.tmmn[at]])
        planted = replace(rows, weather=weather, value=world.observe(sites)[at].astype("f4"))
        days = np.moveaxis(self.target.weather, -1, 0)[:, None]
        season = Weather(self.past.km, np.array([self.target.year]), *days)
        return planted, world.truth(sites, self.past, season, LEVELS)


def _history(settings: Settings, places: Places) -> Weather:
    points = (settings.gridmet, TEMPERATURES, places.lat, places.lon)
    seasons = map(settings.season.dates, settings.train_years)
    years = [weather.values for weather in weather_by_period(*points, seasons)]
    tmmx, tmmn = (np.stack([year[name] for year in years]) for name in TEMPERATURES)
    return Weather(kilometres(places.lat, places.lon), np.array(settings.train_years), tmmx, tmmn)
