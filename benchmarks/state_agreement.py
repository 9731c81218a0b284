"""Set each state's answer in a saved run beside the answer from that state's monitors alone.

    python benchmarks/state_agreement.py RUN [--states Florida Ohio]

Both are the change in the median for each degree, from the temperatures alone, averaged over the
state's cells within 100 km of a monitor.
"""

import argparse
from collections.abc import Sequence

import pandas as pd
import xarray as xr
from national_data import LEVELS, SCENARIOS, Stage

import ozone
from ozone.response.intervals import half_width
from ozone.runtime.cluster import one_thread

STATES = ("Florida", "Louisiana", "Georgia", "North Carolina", "Ohio", "Wisconsin")


def main(words: Sequence[str] | None = None) -> pd.DataFrame:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--states", nargs="+", default=STATES)
    arguments = parser.parse_args(words)
    run, shift, median = ozone.load(arguments.run), SCENARIOS[0], LEVELS.index(0.5)
    names = ("aqs", "gridmet", "year", "train_years", "season", "refits")
    study = {name: getattr(run.settings, name) for name in names} | {"humidity": "off"}
    delta, table = (
        min(run.settings.delta, key=lambda delta: abs(delta - 1)),
        pd.DataFrame(index=list(arguments.states)),
    )
    within = run.refits["change"].sel(quantile=0.5, delta=delta, period="Overall") / delta
    for state in arguments.states:
        stage = Stage.read(study, state)
        with one_thread():
            change, refits = stage.mapped(stage.rows, [shift])[shift.name]
        x, y = (xr.DataArray(1000 * km) for km in stage.target.places.km.T)
        means = within.sel(x=x, y=y, method="nearest").mean("dim_0").to_numpy()
        table.loc[state, ["within", "within_half_width"]] = means.mean(), half_width(means)
        alone = change[median].mean(), half_width(refits[:, median].mean(axis=1))
        table.loc[state, ["alone", "alone_half_width"]] = alone
        print(state, *table.loc[state].round(2), flush=True)
    print(table.round(2).to_string())
    return table


if __name__ == "__main__":
    main()
