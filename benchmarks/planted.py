"""Recover planted laws on the real monitors and temperatures, beside LightGBM.

    python benchmarks/planted.py [--worlds 10 11 12] [--models silu-resnet lightgbm]

The recipe was tuned on worlds 0 to 5 and 20 to 29, so report others. The CPU time of each fit
includes any process that it starts.
"""

import argparse
import os

import numpy as np
import pandas as pd
from national_data import LEVELS, Stage
from worlds import World

from ozone.evaluation.methods import NAMES, method_named
from ozone.response.counterfactual import respond
from ozone.runtime.cluster import one_thread

PEER = "lightgbm"
DAY_STEP = 4


def measure(stage: Stage, seed: int, name: str) -> dict[str, object]:
    rows, truth = stage.plant(World(seed))
    before = sum(os.times()[:4])
    model = method_named(name, LEVELS).fit(rows)
    seconds = sum(os.times()[:4]) - before
    error = respond(model, stage.target.every(DAY_STEP), LEVELS, [1.0]).change[:, 0, -1] - truth
    scores = {"rmse": np.sqrt(np.mean(error**2)), "worst": np.abs(error).max(), "cpu_s": seconds}
    print(seed, name, *(f"{key} {value:.3f}" for key, value in scores.items()), flush=True)
    return {"world": seed, "model": name, **scores}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", nargs="+", type=int, default=[10, 11, 12, 13])
    parser.add_argument(
        "--models", nargs="+", choices=NAMES, default=["silu-resnet", "relu-fnn", PEER]
    )
    arguments, stage = parser.parse_args(), Stage.read()
    with one_thread():
        rows = [
            measure(stage, seed, name) for seed in arguments.worlds for name in arguments.models
        ]
    means = pd.DataFrame(rows).drop(columns="world").groupby("model", sort=False).mean()
    if PEER in means.index:
        means = means.join((means / means.loc[PEER]).add_suffix("_ratio"))
    print(means.round(3).to_string())


if __name__ == "__main__":
    main()
