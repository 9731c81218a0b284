"""How well trends, sensitivities and maps are recovered when emissions change in a step.

    python -m benchmarks.trends [adjustments sensitivity long] [--worlds 20 21 22]
    python -m benchmarks.trends --epa RUN

The planted worlds have made-up weather and monitors, and the laws of worlds.py. The methods were
developed on worlds 0 to 17, so report others. --epa compares a national run with EPA's series.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import interpolate, signal
from scipy.spatial.distance import cdist

import ozone
from benchmarks.worlds import KM_PER_DEGREE, History, World
from data_pipeline import Season
from ozone.analyses.trends import site_years, yearly_sensitivity
from ozone.cluster import one_thread
from ozone.fit.networks import NetworkMethod
from ozone.prepare.target import Target
from ozone.recipes import MAIN_MODEL, RECIPES
from ozone.response.counterfactual import respond
from ozone.response.monitors import slopes_table
from ozone.rows import Method, Places, Rows, seasonal_basis

EPA = Path(__file__).resolve().parents[2] / "shared/data/reference/epa_adjusted_trends.csv"
SEASON = Season(5, 9)
LAST_YEAR = 2013
LEVELS = (0.1, 0.5, 0.87)
STATES = (3, 2)  # rows and columns
STATE_KM = 400.0
STEP_PPB = -8.0
SLOPE_STEP = 0.6  # ppb a °C
WARMING_A_YEAR = 0.04  # °C, as are the two deviations
SEASON_SD = 1.0
DAY_SD = 3.2


@dataclass(frozen=True)
class Planted:
    """Monitors in six square states, their weather, and the ozone of one world."""

    world: World
    ozone: np.ndarray

    @classmethod
    def of(cls, seed: int, years: int, sites: int, features: tuple[str, ...] = ()) -> "Planted":
        """Weather with a correlation of 0.65 from one day to the next, and exp(−km / 900)."""
        rng = np.random.default_rng([7, seed])
        days = len(seasonal_basis(SEASON))
        corners = np.array(list(np.ndindex(STATES)))[np.arange(sites) % np.prod(STATES)]
        km = STATE_KM * (corners + rng.random((sites, 2)))
        root = np.linalg.cholesky(np.exp(-cdist(km, km) / 900) + 1e-6 * np.eye(sites))
        shocks = rng.standard_normal((2, years, days, sites)) @ root.T
        hot, night = signal.lfilter([np.sqrt(1 - 0.65**2)], [1, -0.65], shocks, axis=2)
        calendar = np.arange(LAST_YEAR + 1 - years, LAST_YEAR + 1)
        hot = DAY_SD * hot + SEASON_SD * rng.standard_normal((years, 1, sites)) @ root.T
        hot += WARMING_A_YEAR * (calendar - calendar.mean())[:, None, None]
        normal = 30 - 6 * np.linspace(-1, 1, days)[:, None] ** 2 - km[:, 0] / 300
        values = {"tmmx": normal + hot, "tmmn": normal - 12 + 0.6 * hot + 2 * night}
        world = World(seed, History(km, calendar, values), features)
        world.follows = 0.0  # a monitor's own weather is all that there is to take out
        return cls(world, world.observe())

    @property
    def weather(self) -> History:
        return self.world.sites

    @property
    def state(self) -> np.ndarray:
        return np.arange(len(self.weather.km)) % np.prod(STATES)

    def stepped(self, year: int, level: float = 0, slope: np.ndarray | float = 0) -> "Planted":
        """From ``year`` on, ozone is higher by about ``level``, and ``slope`` more for each °C."""
        weather = self.weather
        change = level * (1 + 0.4 * self.world.trend(weather.km))
        change = change + slope * weather.anomaly("tmmx")
        return replace(self, ozone=self.ozone + (weather.years >= year)[:, None, None] * change)

    def rows(self, years: int = 0) -> Rows:
        """The last so many years or else all, with the normals that they give."""
        km = self.weather.km
        last = slice(-years, None)
        weather = np.stack(list(self.weather.values.values()), axis=-1)[last].astype("f4")
        normal = np.einsum("td,dpc->ptc", np.linalg.pinv(seasonal_basis(SEASON)), weather.mean(0))
        places = Places(np.arange(len(km)).astype(str), *(km / KM_PER_DEGREE).T, km, normal)
        season, day, place = np.indices(weather.shape[:3]).reshape(3, -1)
        year = self.weather.years[last][season].astype("i2")
        values = self.ozone[last].ravel().astype("f4")
        return Rows(places, SEASON, place, year, day.astype("i2"), weather.reshape(-1, 2), values)

    def heat_effect(self, law_years: np.ndarray) -> np.ndarray:
        """The weather's effect without noise, each season under the law of the year given."""
        return self.world._heat(self.weather, self.weather.values, law_years)[0]

    def true_adjustments(self) -> np.ndarray:
        """Under each year's law, its own weather's mean effect less all years': (years, sites)."""
        years = self.weather.years
        laws = [self.heat_effect(np.full_like(years, year)) for year in years]
        return np.array([law[n].mean(0) - law.mean((0, 1)) for n, law in enumerate(laws)])


def spline_adjustments(rows: Rows) -> np.ndarray:
    """A regression at each site on the year as a factor, and natural splines of the day and each
    temperature with three degrees of freedom, as in Wells et al. 2021: (years, sites).
    """

    def spline(values: np.ndarray) -> np.ndarray:
        knots = np.quantile(values, np.linspace(0, 1, 4))
        return interpolate.CubicSpline(knots, np.eye(4), bc_type="natural")(values)[:, 1:]

    by_site = []
    for site in range(len(rows.places)):
        days = rows[rows.place == site]
        years = days.year[:, None] == np.unique(days.year)
        weather = np.hstack([spline(column) for column in days.weather.T])
        terms = np.hstack([weather, spline(days.day), years])
        effect = weather @ np.linalg.lstsq(terms, days.value)[0][: weather.shape[1]]
        by_site.append((effect - effect.mean()) @ years / years.sum(axis=0))
    return np.transpose(by_site)


def adjustments(seed: int, sites: int, method: Method) -> dict[str, float]:
    """RMS error of state-year adjustments over nine years, and of the step that they leave."""
    planted = Planted.of(seed, 9, sites).stepped(LAST_YEAR - 3, STEP_PPB)
    rows = planted.rows()
    truth = planted.true_adjustments()
    means = site_years(method.fit(rows), rows).query("statistic == 'mean'")
    means = means.set_index(["year", "place"])
    ours = (means["observed"] - means["adjusted"]).unstack().to_numpy()
    scores = {}
    for name, estimate in {"ours": ours, "spline": spline_adjustments(rows), "none": 0}.items():
        by_state = pd.DataFrame((estimate - truth).T).groupby(planted.state).mean().to_numpy()
        scores[name] = np.sqrt(np.mean(by_state**2))
    error = ours - truth
    scores["step_error"] = abs(error[-4:].mean() - error[:-4].mean())
    return scores


def sensitivity(seed: int, sites: int, method: Method) -> dict[str, float]:
    """The error in a step of one state's slope, up in even worlds and down in odd ones, and how
    often the yearly intervals of every state hold the slope that the law gives without noise.
    """
    planted = Planted.of(seed, 10, sites)
    planted.world.decline = 0.0
    step = SLOPE_STEP * (-1) ** seed
    states = pd.Series(planted.state)

    def with_step(values: np.ndarray) -> Rows:
        world = replace(planted, ozone=values)
        return world.stepped(LAST_YEAR - 4, slope=step * (planted.state == 0)).rows()

    rows = with_step(planted.world.observe())
    yearly = yearly_sensitivity(rows, [states])
    slopes = yearly.query("region == 0")["slope"].to_numpy()
    table = slopes_table(method.fit(rows), rows)
    halves = table[planted.state[table["place"]] == 0].groupby("half").mean().diff().iloc[-1]
    noiseless = with_step(planted.heat_effect(planted.weather.years))
    truth = yearly_sensitivity(noiseless, [states])["slope"]
    return {
        "yearly": abs(slopes[5:].mean() - slopes[:5].mean() - step),
        "network_tmmx": abs(halves["network_tmmx"] - step),
        "network_both": abs(halves["network_both"] - step),
        "coverage": truth.between(yearly["lower"], yearly["upper"]).mean(),
    }


def long(seed: int, sites: int, method: Method) -> dict[str, float]:
    """RMS error of the map from 25 years, and from the last nine.

    ``level`` steps down twelve years back. In ``slope`` the southern third's slope does too, and
    the last nine years are those of ``level``. In ``recent`` both step within the last nine.
    """
    planted = Planted.of(seed, 25, sites)
    south = SLOPE_STEP * np.clip(1.5 - planted.weather.km[:, 0] / STATE_KM, 0, 1)
    level = planted.stepped(LAST_YEAR - 11, STEP_PPB)
    slope = level.stepped(0, slope=south).stepped(LAST_YEAR - 11, slope=-south)
    recent = Planted.of(seed, 25, sites, ("step",))
    return {
        "level_25": map_error(level, 25, method),
        "level_9": map_error(level, 9, method),
        "slope_25": map_error(slope, 25, method),
        "recent_25": map_error(recent, 25, method),
        "recent_9": map_error(recent, 9, method),
    }


def map_error(planted: Planted, years: int, method: Method) -> float:
    """For the year after the record, in the last year's weather, where the monitors are."""
    rows = planted.rows(years)
    before = {name: values[-1:] for name, values in planted.weather.values.items()}
    days = np.stack(list(before.values()), axis=-1)[0].astype("f4")
    cells = replace(rows.places, site=np.full(len(rows.places), ""))
    target = Target(cells, SEASON, LAST_YEAR + 1, np.arange(len(days)), days)
    after = {name: values + 1 for name, values in before.items()}
    truth = planted.world.truth(planted.weather, target.year, before, after, LEVELS)
    change = respond(method.fit(rows), target, LEVELS, [1.0])[0, :, 0, -1]
    return np.sqrt(np.mean((change - truth) ** 2))


def against_epa(run: Path) -> dict[str, float]:
    """National adjustments of the mean beside EPA's, whose urban and rural series are averaged.

    Ours average to zero over the run's years. EPA's do not: ``rms`` is without that ``offset``.
    """
    ours = ozone.load(run).trends()["overall"].query("statistic == 'mean'").set_index("year")
    epa = pd.read_csv(EPA).groupby("year")[["observed_ppb", "adjusted_ppb"]].mean()
    our_adjustment = ours["observed"] - ours["adjusted"]
    epa_adjustment = epa["observed_ppb"] - epa["adjusted_ppb"]
    gap = our_adjustment - epa_adjustment
    return {"r": our_adjustment.corr(epa_adjustment), "rms": gap.std(ddof=0), "offset": gap.mean()}


CHECKS = {check.__name__: check for check in (adjustments, sensitivity, long)}


@one_thread()
def main(words: list[str] | None = None) -> dict[str, pd.DataFrame]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=list(CHECKS), help=", ".join(CHECKS))
    parser.add_argument("--worlds", nargs="+", type=int, default=range(20, 32))
    parser.add_argument("--sites", type=int, default=90)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--epa", type=Path, metavar="RUN")
    arguments = parser.parse_args(words)
    if arguments.epa:
        print(pd.Series(against_epa(arguments.epa)).round(3).to_string())
        return {}
    recipe = replace(RECIPES["default"], epochs=arguments.epochs)
    method = NetworkMethod(MAIN_MODEL, recipe, LEVELS)
    tables = {}
    for name in arguments.checks:
        scores = {seed: CHECKS[name](seed, arguments.sites, method) for seed in arguments.worlds}
        table = tables[name] = pd.DataFrame(scores).T.rename_axis("world")
        print(name, pd.concat([table, table.agg(["mean"])]).round(3).to_string(), sep="\n")
    return tables


if __name__ == "__main__":
    main()
