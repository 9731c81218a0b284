"""Set each state's answer in a saved run beside the answer from that state's monitors alone.

    python -m benchmarks.state_agreement RUN [--states Florida Ohio]

Both are the change in the median for each degree, from the temperatures alone, averaged over the
state's cells within 100 km of a monitor.
"""

import argparse
from collections.abc import Sequence

import pandas as pd
import xarray as xr

import ozone
from benchmarks.national_data import Stage
from ozone.cluster import one_thread
from ozone.response.intervals import field_half_width
from ozone.response.scenarios import SCENARIOS

STATES = ("Florida", "Louisiana", "Georgia", "North Carolina", "Ohio", "Wisconsin")


def _half_width_of_mean(refits: xr.Dataset) -> float:
    return field_half_width(refits, "change", lambda field: field.mean("place")).item()


def main(words: Sequence[str] | None = None) -> pd.DataFrame:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--states", nargs="+", default=STATES)
    arguments = parser.parse_args(words)
    run = ozone.load(arguments.run)
    shift = SCENARIOS[0]
    names = ("aqs", "gridmet", "year", "train_years", "season", "refits")
    study = {name: getattr(run.settings, name) for name in names} | {"humidity": "off"}
    delta = min(run.settings.delta, key=lambda delta: abs(delta - 1))
    table = pd.DataFrame(index=list(arguments.states))
    refits = run.refits.sel(quantile=0.5, delta=[delta], period="Overall")
    for state in arguments.states:
        stage = Stage.read(study, state)
        with one_thread():
            alone = stage.mapped(stage.rows, [shift])[shift.name].sel(quantile=0.5)
        x, y = (xr.DataArray(1000 * km, dims="place") for km in stage.target.places.km.T)
        within = refits[["change", "error"]].sel(x=x, y=y, method="nearest")
        table.loc[state, "within"] = float(within["change"].mean()) / delta
        table.loc[state, "within_half_width"] = _half_width_of_mean(within) / delta
        table.loc[state, "alone"] = float(alone["estimate"].mean())
        table.loc[state, "alone_half_width"] = _half_width_of_mean(alone)
        print(state, *table.loc[state].round(2), flush=True)
    print(table.round(2).to_string())
    return table


if __name__ == "__main__":
    main()
