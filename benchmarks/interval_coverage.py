"""How often the intervals and the uniform band hold a planted truth.

    python benchmarks/interval_coverage.py [--first 200] [--worlds 40]
    python benchmarks/interval_coverage.py --national --worlds 1

Each world is one state with the monitors around it. Every other one has no temperature effect.
Worlds below 200 were used in development. A band is for one map: the median's is the one counted,
and all four levels' are reported too.
"""

import argparse
from functools import cache

import numpy as np
import pandas as pd
from national_data import LEVELS, Stage
from worlds import World

from ozone.model.networks import NetworkMethod
from ozone.model.recipes import MAIN_MODEL, RECIPES
from ozone.response.counterfactual import respond
from ozone.response.intervals import band_half_width, half_width
from ozone.response.mapping import REFIT_DAY_STEP
from ozone.runtime.cluster import one_thread
from ozone.training.holdouts import jackknife_parts

STATES = ("Colorado", "Louisiana", "Minnesota", "Washington", "Florida")

stage_for = cache(Stage.read)


def measure(seed: int, region: str | None) -> dict[str, object]:
    stage, null, recipe = stage_for(region), seed % 2 == 1, RECIPES["default"]
    rows, truth = stage.plant(World(seed, null=null))
    method = NetworkMethod(MAIN_MODEL, recipe, recipe.level_groups(LEVELS)[0])

    def field(keep: np.ndarray, step: int) -> np.ndarray:
        model = method.fit_kept(rows, keep)
        return respond(model, stage.target.every(step), LEVELS, [1.0]).change[:, 0, -1]

    error = np.abs(field(np.ones(len(rows), bool), 1) - truth)
    refits = np.array([field(~part.mask(rows), REFIT_DAY_STEP) for part in jackknife_parts(rows)])
    band = np.array([band_half_width(refits[:, level]) for level in range(len(LEVELS))])
    held = (error <= band).all(axis=1)
    result = {
        "world": seed,
        "region": region,
        "null": null,
        "coverage": np.mean(error <= half_width(refits)),
        "half_width": half_width(refits).mean(),
        "rmse": np.sqrt(np.mean(error**2)),
        "band_half_width": band.mean(),
        "median_band_holds": held[LEVELS.index(0.5)],
        "all_bands_hold": held.all(),
    }
    print(*(f"{v:.3f}" if isinstance(v, np.floating) else v for v in result.values()), flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=200)
    parser.add_argument("--worlds", type=int, default=40)
    parser.add_argument("--national", action="store_true")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.worlds)
    with one_thread():
        rows = [measure(s, None if arguments.national else STATES[s % len(STATES)]) for s in seeds]
    table = pd.DataFrame(rows).drop(columns=["world", "region"])
    print(table.groupby("null").mean().round(3).to_string())
    print(f"All {len(table)} worlds:\n{table.drop(columns='null').mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
