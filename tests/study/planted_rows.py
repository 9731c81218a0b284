"""Small tables from a law that is simple enough to check by hand."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from data_pipeline import Season
from ozone.prepare.target import Target
from ozone.rows import Places, Rows

SEASON = Season(6, 7)
DAYS = 61
NORMAL = (28.0, 16.0)


def places(km, monitors=True):
    """Monitors, or else cells, at these positions, with the same normal weather all season."""
    km = np.array(km, float)
    normal = np.zeros((len(km), 2, 2), "f4")
    normal[:, 0] = NORMAL
    site = np.array([f"{n + 1:09d}" if monitors else "" for n in range(len(km))])
    return Places(site, 40 + km[:, 1] / 111, -90 + km[:, 0] / 85, km, normal)


@dataclass(frozen=True)
class Law:
    """A model and the truth: the tmmx slope rises eastward, and the spread rises with tmmx."""

    levels: tuple = (0.1, 0.3, 0.5, 0.7, 0.87, 0.95, 0.99)

    def parts(self, rows):
        """The mean and the standard deviation of each row's normal distribution."""
        hot, warm = (rows.weather[:, :2] - NORMAL).T
        east = rows.places.km[rows.place, 0]
        return 55 + (1 + east / 400) * hot - 0.5 * warm, 6 + 0.2 * hot

    def predict(self, rows):
        mean, sd = self.parts(rows)
        return (mean[:, None] + sd[:, None] * stats.norm.ppf(self.levels)).astype("f4")


def rows(years=(2001, 2002, 2003), sites=16, seed=0):
    """Every day of those years, drawn from the law, at monitors on a grid of 100 km."""
    rng = np.random.default_rng(seed)
    monitors = places([(100 * (n % 4), 100 * (n // 4)) for n in range(sites)])
    place, year, day = (a.ravel() for a in np.meshgrid(range(sites), years, range(DAYS)))
    weather = (NORMAL + rng.normal(0, 3, (len(place), 2))).astype("f4")
    value = np.zeros(len(place), "f4")
    table = Rows(monitors, SEASON, place, year.astype("i2"), day.astype("i2"), weather, value)
    value[:] = rng.normal(*Law().parts(table))
    return table


def shifted(table, shift):
    """The rows with so many degrees added to their weather, and their values as they were."""
    return replace(table, weather=(table.weather + shift).astype("f4"))


def target(km, seed=0):
    """A season to map, at cells in these positions."""
    weather = NORMAL + np.random.default_rng(seed).normal(0, 2, (DAYS, len(km), 2))
    cells = places(km, monitors=False)
    return Target(cells, SEASON, 2004, np.arange(DAYS), weather.astype("f4"))
