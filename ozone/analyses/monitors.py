"""The tables that rest on the training rows, computed as Dask tasks and then labelled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ozone.analyses import fourth_highest
from ozone.analyses.curves import curves_table
from ozone.analyses.slopes import slopes_table
from ozone.baselines.simple import Climatology
from ozone.model.recipes import MAIN_MODEL
from ozone.model.rows import Model, Rows
from ozone.runtime.cluster import one_thread
from ozone.training.jobs import open_model
from ozone.training.plan import Fit, Fits, Plan, leaving_out
from ozone.training.skill import predict_levels, score

if TYPE_CHECKING:
    from distributed import Client, Future

    from data_pipeline import Joined

NOTE = "non-regulatory estimate"
OUT_OF_SEASON = f"{NOTE}; the highest days lie outside the season, so their change is left out"
SEASON_SHARE = 0.9  # of the year's fourth-highest value, for the season's to stand in for it


@dataclass(frozen=True, eq=False)
class MonitorTasks:
    """``pattern`` is the warming at the monitors, (months, places, 2)."""

    plan: Plan
    files: dict[Fit, bytes]
    levels: tuple[float, ...]
    deltas: tuple[float, ...]
    pattern: np.ndarray

    def submit(self, client: Client, rows: Future) -> dict[str, Future]:
        tasks = {
            "skill": self.skill,
            "slopes": self.slopes,
            "curves": self.curves,
            "fourth": self.fourth,
        }
        return {
            name: client.submit(partial(_alone, task), rows, pure=False, priority=-1)
            for name, task in tasks.items()
        }

    def skill(self, rows: Rows) -> pd.DataFrame:
        out, main = self.plan.scored.mask(rows), self.plan.main
        models = {name: self._open(leaving_out(main[name], self.plan.scored)) for name in main}
        models["climatology"], test = Climatology(self.levels).fit(rows[~out]), rows[out]
        scores = {
            (self.plan.split, name): score(
                predict_levels(model, test, self.levels), test.value, self.levels
            )
            for name, model in models.items()
        }
        return pd.concat(scores, names=["split", "model"]).reset_index(["split", "model"])

    def slopes(self, rows: Rows) -> pd.DataFrame:
        return slopes_table(self._open(self.plan.main[MAIN_MODEL]), rows)

    def curves(self, rows: Rows) -> pd.DataFrame:
        models = {name: self._open(model) for name, model in self.plan.main.items()}
        return curves_table(models, rows, self.levels)

    def fourth(self, rows: Rows) -> np.ndarray:
        return fourth_highest.change(self._open(self.plan.tail), rows, self.pattern, self.deltas)

    def _open(self, model: Fits) -> Model:
        return open_model(self.files[fit] for fit in model)


def _alone(task: Callable[[Rows], Any], rows: Rows) -> Any:
    with one_thread():
        return task(rows)


def monitor_tables(
    joined: Joined, estimates: xr.Dataset, computed: dict[str, Any]
) -> dict[str, pd.DataFrame]:
    """The CSV files by name, from the ``estimates`` at the monitors and the tasks' results."""
    sites, names = joined.sites, joined.sites[["site", "name"]]
    changes = _long(estimates[["change", "lower", "upper"]])
    renamed = {"exceedance_days": "days"} | {
        f"exceedance_{end}": f"days_{end}" for end in ("change", "lower", "upper")
    }
    days = estimates[list(renamed)].rename(renamed)
    days["fourth_highest_change"] = (("delta", "place"), computed["fourth"].astype("f4"))
    exceedances = _named(_long(days), names).join(
        fourth_highest.observed(joined.annual, joined.table), on="site"
    )
    seasonal = exceedances["season_fourth_highest"] >= SEASON_SHARE * exceedances["fourth_highest"]
    exceedances["fourth_highest_change"] = exceedances.pop("fourth_highest_change").where(seasonal)
    return {
        "skill": computed["skill"],
        "sites": _named(changes, sites),
        "exceedances": exceedances.assign(note=np.where(seasonal, NOTE, OUT_OF_SEASON)),
        "slopes": _named(computed["slopes"], names),
        "curves": _named(computed["curves"], names),
    }


def _long(variables: xr.Dataset) -> pd.DataFrame:
    order = [
        dim for dim in ("place", "model", "quantile", "delta", "period") if dim in variables.dims
    ]
    return variables.to_dataframe(order).reset_index()


def _named(table: pd.DataFrame, sites: pd.DataFrame) -> pd.DataFrame:
    """Replace the ``place`` column by the columns of ``sites``."""
    labels = sites.iloc[table["place"]].reset_index(drop=True)
    return labels.join(table.drop(columns="place").reset_index(drop=True))
