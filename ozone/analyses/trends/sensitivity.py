"""The slope on the daily high in each area and year, from that year's own days and no model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from data_pipeline.covariates import HIGH
from ozone.analyses.slopes import monthly_anomalies
from ozone.model.rows import Rows
from ozone.response.intervals import half_width

BLOCK_DAYS, FEWEST_BLOCKS = 10, 6
SWEEPS = 50


def yearly_sensitivity(rows: Rows, areas: Sequence[pd.Series]) -> pd.DataFrame:
    """``region, year, slope, lower, upper``. Each of ``areas`` gives the places' regions.

    The slope is the mean of the monitors' conventional slopes. Its interval leaves out blocks of
    dates at all monitors at once, because they share their weather episodes.
    """
    high, value = monthly_anomalies(rows, np.column_stack([rows.column(HIGH), rows.value])).T
    days = int(rows.day.max()) + 1
    block = rows.day.astype(int) * max(FEWEST_BLOCKS, days // BLOCK_DAYS) // days
    products = pd.DataFrame({"xy": high * value, "xx": high**2})
    sums = products.groupby([rows.place, rows.year, block]).sum().unstack(fill_value=0)
    sums = sums[(sums["xx"] > 0).sum(axis=1) > 1].rename_axis(["place", "year"])
    xy, xx = sums["xy"], sums["xx"]
    slopes = xy.sum(axis=1) / xx.sum(axis=1)
    without = xy.rsub(xy.sum(axis=1), axis=0) / xx.rsub(xx.sum(axis=1), axis=0)
    tables = []
    for regions in areas:
        slope, keys = area_means(slopes, regions), area_keys(without.index, regions)
        half = half_width(without.groupby(keys).mean().to_numpy(), axis=1)
        tables.append(pd.DataFrame({"slope": slope, "lower": slope - half, "upper": slope + half}))
    return pd.concat(tables).reset_index()


def area_keys(index: pd.Index, regions: pd.Series) -> list[pd.Index]:
    """The region and the year of each (place, year)."""
    return [index.get_level_values(0).map(regions).rename("region"), index.get_level_values(1)]


def area_means(values: pd.Series, regions: pd.Series) -> pd.Series:
    """Means by region and year, from values by place and year.

    A monitor that misses a year is taken to be as far from the others as it usually is, so that a
    high or a low one's absence is no change.

    >>> values = pd.Series({(0, 2001): 40.0, (0, 2002): 38.0, (1, 2001): 60.0})
    >>> area_means(values, pd.Series(["a", "a"])).round(3).tolist()
    [50.0, 48.0]
    """
    means = {}
    for region, own in values.groupby(area_keys(values.index, regions)[0]):
        table = own.unstack()
        known, yearly = table.to_numpy(), table.mean().to_numpy()
        for _ in range(SWEEPS):
            offset = np.nanmean(known - yearly, axis=1, keepdims=True)
            yearly = np.nanmean(known - (offset - offset.mean()), axis=0)
        means[region] = pd.Series(yearly, table.columns)
    return pd.concat(means, names=["region", "year"]).sort_index()
