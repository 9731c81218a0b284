"""How often the intervals and the uniform band hold a planted truth.

    python benchmarks/interval_coverage.py [--first 300] [--worlds 30]
    python benchmarks/interval_coverage.py --regions national --worlds 3

Each world is one state with the monitors around it. Humidity drives ozone in all of them, and they
take turns at having nothing more, a step in emissions and a city. Worlds below 300 were used in
development. A band is for one map, the median's.
"""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from national_data import LEVELS, SCENARIOS, Stage, add_data_arguments, study_from
from worlds import World

from ozone.response.intervals import band_half_width, half_width
from ozone.runtime.cluster import one_thread

STATES = ("Colorado", "Louisiana", "Minnesota", "Washington", "Florida")
KINDS = ("humidity", "step", "city")
MEDIAN = LEVELS.index(0.5)


def measure(stage: Stage, seeds: Sequence[int]) -> Iterator[dict[str, object]]:
    sites, past = stage.history(stage.rows.places), stage.history(stage.target.places)
    for seed in seeds:
        kind = KINDS[seed % len(KINDS)]
        world = World(seed, sites, {"humidity", kind})
        maps = stage.mapped(stage.plant(world), SCENARIOS)
        for scenario in SCENARIOS:
            change, refits = maps[scenario.name]
            error, half = np.abs(change - stage.truth(world, past, scenario)), half_width(refits)
            scores = {
                "coverage": np.mean(error <= half),
                "half_width": half.mean(),
                "rmse": np.sqrt(np.mean(error**2)),
                "band_holds": np.all(error[MEDIAN] <= band_half_width(refits[:, MEDIAN])),
            }
            print(seed, kind, scenario.name, *(f"{v:.3f}" for v in scores.values()), flush=True)
            yield {"kind": kind, "scenario": scenario.name, **scores}


def main(words: Sequence[str] | None = None) -> pd.DataFrame:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=300)
    parser.add_argument("--worlds", type=int, default=30)
    parser.add_argument("--regions", nargs="+", default=STATES)
    add_data_arguments(parser)
    arguments, rows = parser.parse_args(words), []
    seeds, regions = range(arguments.first, arguments.first + arguments.worlds), arguments.regions
    for turn, region in enumerate(regions[: len(seeds)]):
        stage = Stage.read(study_from(arguments), None if region == "national" else region)
        with one_thread():
            rows += measure(stage, seeds[turn :: len(regions)])
    table = pd.DataFrame(rows)
    for by in (["kind", "scenario"], ["scenario"]):
        print(table.groupby(by, sort=False).mean(numeric_only=True).round(3).to_string())
    return table


if __name__ == "__main__":
    main()
