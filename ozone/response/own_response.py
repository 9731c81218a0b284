"""What a monitor's own days say of its response, with no help from its neighbours."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ozone.model.ridge import products_by_part, ridge
from ozone.model.rows import Rows
from ozone.response.scenarios import Scenario

FOLDS = 8
BLOCK_DAYS = 10  # longer than a weather episode
CLIPPED_SHARE = 0.001


def own_response(
    rows: Rows, values: np.ndarray, scenarios: Sequence[Scenario]
) -> tuple[np.ndarray, np.ndarray]:
    """How ``values`` change for a Δ of 1, by a straight line at each monitor that has rows.

    The values are regressed on the weather's anomalies within each year, and the
    slopes are multiplied by how far each scenario moves that weather.

    Returns the response, (scenarios, monitors), and the same without each of ``FOLDS`` folds of
    the days, (folds, scenarios, monitors), from which the jackknife gives its noise.
    """
    columns = pd.DataFrame(np.column_stack([rows.anomaly(), values]), dtype=float)
    yearly_means = columns.groupby([rows.place, rows.year]).transform("mean")
    table = np.array(columns - yearly_means, order="C")
    limits = np.quantile(table[:, -1], [CLIPPED_SHARE, 1 - CLIPPED_SHARE])
    table[:, -1] = table[:, -1].clip(*limits)

    fold = rows.dates().astype(int) // BLOCK_DAYS % FOLDS
    products = products_by_part(table, rows.place, fold, FOLDS)
    whole = products.sum(axis=0)
    one_row = table[:, :-1].var(axis=0) + 1e-12  # a prior that only keeps a short record solvable
    slopes = [ridge(sample, one_row, np.zeros(1)) for sample in (whole, *(whole - products))]

    shifts = []
    for scenario in scenarios:
        moved = scenario.warm(rows, 1.0).weather - rows.weather
        shifts.append(pd.DataFrame(moved).groupby(rows.place).mean())
    response = np.einsum("fmc,smc->fsm", slopes, shifts)
    return response[0], response[1:]
