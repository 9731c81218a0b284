"""Back-test the outlook on EPA's published fourth-highest values.

    python -m benchmarks.outlook RUN FOURTH_HIGHEST.csv AREAS.csv

RUN is a national run, for the monitors' positions. The first table has `site, year,
fourth_highest_ppb`, and the second `site, area`. From each starting year, the design value of the
next three is forecast from the years up to it. There is no daily weather to take out here.
"""

import argparse

import numpy as np
import pandas as pd

import ozone
from data_pipeline.forms import FOURTH_HIGHEST, YEARS
from ozone.analyses.outlook import RECENT_YEARS, forecast
from ozone.rows import kilometres

STANDARD = 70
FIRST_START = 1995


def back_test(yearly: pd.DataFrame, km: pd.DataFrame, areas: pd.Series, start: int) -> pd.DataFrame:
    """Scores for each monitor, area and state with a design value at `start` and three years on.

    `yearly` is (sites, years), and `km` and `areas` are by site.
    """

    def design_value(last: int) -> pd.Series:
        three = yearly.reindex(columns=range(last + 1 - YEARS, last + 1))
        return FOURTH_HIGHEST.rounded(three.mean(axis=1, skipna=False))

    values = pd.DataFrame(
        {"now": design_value(start), "later": design_value(start + YEARS)}
    ).dropna()
    past = yearly.loc[values.index, start + 1 - RECENT_YEARS : start]
    draws = forecast(past, past, km.loc[values.index].to_numpy(), FOURTH_HIGHEST).draws.T
    states = values.index.str[:2]
    levels = {
        "monitors": (values, draws),
        "areas": (values.groupby(areas).max(), draws.groupby(areas).max()),
        "states": (values.groupby(states).max(), draws.groupby(states).max()),
    }
    tables = []
    for level, (known, drawn) in levels.items():
        lower, upper = np.quantile(drawn, [0.05, 0.95], axis=1)
        error = drawn.mean(axis=1) - known["later"]
        exceeds = known["later"] > STANDARD
        scores = {
            "bias": error,
            "rmse": error**2,
            "rmse_carried": (known["now"] - known["later"]) ** 2,
            "brier": ((drawn >= STANDARD + 0.5).mean(axis=1) - exceeds) ** 2,
            "brier_carried": (known["now"] > STANDARD) != exceeds,
            "coverage": known["later"].between(lower, upper),
        }
        tables.append(pd.DataFrame(scores).assign(level=level, start=start))
    return pd.concat(tables)


def summary(scores: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The mean scores, with the roots of the squared errors."""
    means = scores.groupby(by).mean().drop(columns="start", errors="ignore")
    means[["rmse", "rmse_carried"]] **= 0.5
    return means.assign(count=scores.groupby(by).size())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("run", "fourth_highest", "areas"):
        parser.add_argument(name)
    args = parser.parse_args()
    monitors = ozone.load(args.run).monitors.set_index("site")
    km = pd.DataFrame(kilometres(monitors["lat"], monitors["lon"]), monitors.index)
    yearly = pd.read_csv(args.fourth_highest, dtype={"site": str})
    yearly = yearly.pivot(index="site", columns="year", values="fourth_highest_ppb")
    yearly = yearly[yearly.index.isin(monitors.index)]
    areas = pd.read_csv(args.areas, dtype=str).set_index("site")["area"]
    starts = range(FIRST_START, yearly.columns.max() - YEARS + 1)
    scores = pd.concat(back_test(yearly, km, areas, start) for start in starts)
    print(summary(scores, ["level", "start"]).round(3).to_string())
    print("\nAll starting years")
    print(summary(scores, ["level"]).round(3).to_string())
    print("\nFrom 2001 on, whose outcomes are later than the years that set the constants")
    print(summary(scores[scores["start"] >= 2001], ["level"]).round(3).to_string())


if __name__ == "__main__":
    main()
