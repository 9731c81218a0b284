"""Recover a planted slope from four monitors and four weather stations, saved as users' tables.

    python benchmarks/stations.py [--worlds 0 1 2 3 4] [--years 5]

Ozone gains 1.5 ppb for a °C, and 0.8 for a ppb of NOx, which itself gains 1 for a °C. So the right
answer is 1.5 with NOx held, and 2.3 without.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal

from ozone import Settings
from ozone.cluster import one_thread
from ozone.fit.networks import NetworkMethod
from ozone.fit.plan import recipe_for
from ozone.prepare.preparation import prepare_target, prepare_training
from ozone.recipes import MAIN_MODEL
from ozone.response.counterfactual import respond

SLOPE = 1.5
NOX_SLOPE = 0.8
NOX_FOLLOWS = 1.0
NOISE_PPB = 6.0
TRUTH = {(): SLOPE + NOX_SLOPE * NOX_FOLLOWS, ("NOx",): SLOPE}
PLACES = [(39.96, -83.00), (39.76, -84.19), (39.10, -84.51), (40.80, -81.38)]
YEAR = 2023


def planted_tables(seed: int, years: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The monitors' table, and the stations' as NOAA gives it: in whole °F, with a few gaps."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range(f"{YEAR - years}", f"{YEAR}-12-31")

    def episodes() -> np.ndarray:
        return signal.lfilter([0.8], [1, -0.6], rng.normal(size=len(dates)))

    summer = np.cos(2 * np.pi * (dates.day_of_year.to_numpy() - 200) / 365)
    shared = episodes()
    monitors = []
    stations = []
    for number, (lat, lon) in enumerate(PLACES):
        hot = 2.8 * shared + 2.0 * episodes()
        high = 16 + 13 * summer + hot
        low = high - 11 - 0.5 * hot + 2 * episodes()
        nox = 20 + NOX_FOLLOWS * hot + 4 * episodes()
        ozone = 40 + 8 * summer + SLOPE * hot + NOX_SLOPE * (nox - 20) + NOISE_PPB * episodes()
        site = {"site": f"Site {number}", "date": dates, "lat": lat, "lon": lon}
        monitors.append(pd.DataFrame({**site, "ozone": ozone.round(), "NOx": nox.round(1)}))
        station = {"STATION": f"USW0000000{number}", "LATITUDE": lat + 0.1, "LONGITUDE": lon}
        degrees = {"TMAX": (high * 1.8 + 32).round(), "TMIN": (low * 1.8 + 32).round()}
        table = pd.DataFrame({**station, "DATE": dates, **degrees})
        stations.append(table[rng.random(len(dates)) > 0.02])
    return pd.concat(monitors), pd.concat(stations)


def errors(seed: int, years: int, epochs: int | None = None) -> pd.DataFrame:
    """The median's change for 1 °C less the truth, by monitor, with and without NOx held."""
    by_holding = {}
    with tempfile.TemporaryDirectory() as name, one_thread():
        files = [Path(name, "monitors.csv"), Path(name, "stations.csv")]
        for table, file in zip(planted_tables(seed, years), files, strict=True):
            table.to_csv(file, index=False)
        for held, truth in TRUTH.items():
            settings = Settings(
                year=YEAR,
                train_years=tuple(range(YEAR - years, YEAR)),
                monitors=(files[0],),
                weather=(files[1],),
                covariates=held,
                epochs=epochs,
                cache=name,
            )
            training = prepare_training(settings)
            method = NetworkMethod(MAIN_MODEL, recipe_for(settings, "default"), settings.quantiles)
            target = prepare_target(settings, training)[0]
            change = respond(method.fit(training.rows), target, [0.5], [1.0])
            by_holding["NOx held" if held else "not held"] = (
                change[0, 0, 0, -1, -len(PLACES) :] - truth
            )
    return pd.DataFrame(by_holding)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", nargs="+", type=int, default=[0, 1, 2, 3, 4])
    parser.add_argument("--years", type=int, default=5)
    arguments = parser.parse_args()
    by_world = pd.concat({seed: errors(seed, arguments.years) for seed in arguments.worlds})
    print("Error of the four monitors' mean, in ppb for a °C, by world")
    print(by_world.groupby(level=0).mean().round(3).to_string())
    print("Largest error at one monitor", by_world.abs().max().round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
