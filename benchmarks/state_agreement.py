"""Set each state's answer in a saved run beside the answer from that state's monitors alone.

    python benchmarks/state_agreement.py RUN [--states Florida Ohio]

Both are the state's mean change in the median for each degree, from the temperatures alone.
"""

import argparse
from collections.abc import Sequence

import numpy as np
import pandas as pd
from national_data import LEVELS, SCENARIOS, Stage

import ozone
from ozone.response.intervals import half_width
from ozone.runtime.cluster import one_thread

STATES = (
    *("Florida", "Louisiana", "Georgia", "North Carolina", "Tennessee", "Ohio", "Illinois"),
    *("Pennsylvania", "Massachusetts", "Wisconsin", "Oklahoma", "California"),
)


def main(words: Sequence[str] | None = None) -> pd.DataFrame:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--states", nargs="+", default=STATES)
    arguments = parser.parse_args(words)
    run, shift, median = ozone.load(arguments.run), SCENARIOS[0], LEVELS.index(0.5)
    names = ("aqs", "gridmet", "year", "train_years", "season", "refits")
    study = {name: getattr(run.settings, name) for name in names} | {"humidity": "off"}
    delta = min(run.settings.delta, key=lambda delta: abs(delta - 1))
    case = (
        f"model == 'silu-resnet' and quantile == 0.5 and delta == {delta} and period == 'Overall'"
    )
    states = run.table("regions/states").query(case).set_index("name")
    table = states.loc[list(arguments.states), ["change", "lower", "upper"]] / delta
    for state in table.index:
        stage = Stage.read(study, state)
        with one_thread():
            change, refits = stage.mapped(stage.rows, [shift])[shift.name]
        alone = change[median].mean(), half_width(refits[:, median].mean(axis=1))
        table.loc[state, ["alone", "alone_half_width"]] = np.array(alone)
        print(state, *table.loc[state].round(2), flush=True)
    table["held"] = table["alone"].between(table["lower"], table["upper"])
    table["holds"] = (table["alone"] - table["change"]).abs() <= table["alone_half_width"]
    print(table.round(2).to_string())
    return table


if __name__ == "__main__":
    main()
