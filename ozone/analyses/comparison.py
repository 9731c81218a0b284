"""One run's change less another's, by cell and by area, with an interval where one is valid."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from data_pipeline.errors import OzoneError
from maps import boundaries
from maps.zones import Zones
from ozone.analyses.regions import in_region, zonal_means
from ozone.recipes import MAIN_MODEL
from ozone.response.intervals import CONFIDENCE, half_width, standard_error
from ozone.response.scenarios import TEMPERATURE_ONLY
from ozone.store.saved_run import SavedRun

CASE = ("scenario", "quantile", "delta", "period")


class Basis(Enum):
    """What an interval on a difference rests on, or why there is none."""

    PAIRED = (
        "The runs' refits left out the same dates, so the 90% interval comes from their "
        "differences, refit by refit."
    )
    INDEPENDENT = (
        "The runs share no training day, so the 90% interval joins their independent errors."
    )
    NO_REFITS = "There is no interval on the difference, because a run has no refits."
    OTHER_SEED = (
        "There is no interval on the difference. The runs have different seeds, and refits do not "
        "measure what a seed changes."
    )
    UNMATCHED = (
        "There is no interval on the difference. The runs share training years, so their errors "
        "are related, and their refits left out different dates, so they cannot be paired."
    )

    @classmethod
    def of(cls, first: SavedRun, second: SavedRun) -> Basis:
        one, other = first.settings, second.settings
        if first.refits is None or second.refits is None:
            return cls.NO_REFITS
        if not _months(first) & _months(second):
            return cls.INDEPENDENT
        parts = first.refits["refit"].data.tolist()
        alike = parts == second.refits["refit"].data.tolist()
        if "dates" in parts[0]:  # blocks are counted along the dates that have rows
            alike &= first.record["training_rows"] == second.record["training_rows"]
            alike &= _months(first) == _months(second)
        if not alike:
            return cls.UNMATCHED
        return cls.PAIRED if one.seed == other.seed else cls.OTHER_SEED


@dataclass(frozen=True)
class RunPair:
    """``second`` less ``first``, on the first's grid, in the cells and cases that both have."""

    first: SavedRun
    second: SavedRun

    def __post_init__(self) -> None:
        one, other = (run.record["pollutant"] for run in self.runs)
        names = f"{self.first.path} and {self.second.path}"
        if (one["name"], one["unit"]) != (other["name"], other["unit"]):
            raise OzoneError(
                f"{names} map {one['label']} in {one['unit']} and {other['label']} in "
                f"{other['unit']}. Compare runs of one pollutant, in one unit."
            )
        if not self.shared.any():
            raise OzoneError(f"{names} have no cell in common. Compare runs whose regions overlap.")
        for dim, flag in {"quantile": "--quantiles", "delta": "--delta"}.items():
            if not self.cases[dim]:
                raise OzoneError(
                    f"{names} have no value of {flag} in common. `ozone rerun {self.second.path} "
                    f"{flag} ... --out NEW_FOLDER` repeats a run with other values."
                )

    @property
    def runs(self) -> tuple[SavedRun, SavedRun]:
        return self.first, self.second

    @cached_property
    def basis(self) -> Basis:
        return Basis.of(*self.runs)

    @cached_property
    def cases(self) -> dict[str, list]:
        one, other = (_answers(run.response) for run in self.runs)
        return {dim: [v for v in one[dim].data.tolist() if v in other[dim].data] for dim in CASE}

    @cached_property
    def shared(self) -> np.ndarray:
        """The cells that both runs give a value: (y, x)."""
        filled = self.second.response["mask"].copy(data=self.second.filled)
        return self.first.filled & (self._aligned(filled) == 1).to_numpy()

    @cached_property
    def supported(self) -> xr.DataArray:
        """The cells that both runs' data support: (delta, y, x)."""
        one, other = (self._aligned(run.response["supported"].astype("f4")) for run in self.runs)
        return ((one == 1) & (other == 1)).sel(delta=self.cases["delta"]) & self.shared

    def estimates(self, reduce: Callable[[xr.DataArray], xr.DataArray] = lambda a: a) -> xr.Dataset:
        """``first, second, difference, lower, upper``, of the fields as ``reduce`` sums them up."""
        first, second = map(reduce, self._changes)
        difference, refits = second - first, [reduce(field) for field in self._refits]
        half = xr.full_like(difference, np.nan)
        if self.basis is Basis.PAIRED:
            half = (refits[1] - refits[0]).reduce(half_width, "refit")
        elif self.basis is Basis.INDEPENDENT:  # Welch's interval
            errors = [(r.reduce(standard_error, "refit") ** 2, r.sizes["refit"]) for r in refits]
            total = errors[0][0] + errors[1][0]
            freedom = 1 / sum((variance / total) ** 2 / (count - 1) for variance, count in errors)
            half = stdtrit(freedom, (1 + CONFIDENCE) / 2) * total**0.5
        columns = {"first": first, "second": second, "difference": difference}
        return xr.Dataset(columns | {"lower": difference - half, "upper": difference + half})

    def area_tables(self) -> dict[str, pd.DataFrame]:
        """Means by area over the shared cells, for the whole overlap, its states and counties."""
        counties = in_region(in_region(boundaries.counties(), self.first), self.second)
        states = in_region(in_region(boundaries.states(), self.first), self.second)
        overlap = self.first.grid.region.geometry & self.second.grid.region.geometry
        overall = type(states)({"name": "Both runs' area"}, ["all"], geometry=[overlap.buffer(0)])
        sets = {"overall": overall, "states": states, "counties": counties}
        return {name: self._area_table(areas) for name, areas in sets.items()}

    def own_slopes(self) -> tuple[float, float]:
        """Each run's conventional slope from its own days, at the monitors that both have."""
        slopes = []
        for run in self.runs:
            table = run.table("slopes").dropna(subset="conventional")
            table = table.assign(total=table["conventional"] * table["days"])
            sums = table.groupby("site")[["total", "days"]].sum()
            inside = run.monitors["site"][run.monitors["inside"]]
            slopes.append((sums["total"] / sums["days"])[sums.index.isin(inside)])
        first, second = pd.concat(slopes, axis=1, join="inner").mean()
        return first, second

    def _area_table(self, areas: pd.DataFrame) -> pd.DataFrame:
        zones = Zones.of(areas.geometry, self.first.grid, self.shared)
        values = self.estimates(lambda field: zonal_means(zones, field))
        values["supported_share"] = zonal_means(zones, self.supported.astype("f4"))
        table = values.to_dataframe(["region", *CASE]).reset_index()
        labels = areas.drop(columns="geometry").rename_axis("region").reset_index()
        table = labels.iloc[table.pop("region")].reset_index(drop=True).join(table)
        return table.dropna(subset="difference")

    @cached_property
    def _changes(self) -> list[xr.DataArray]:
        return [self._shared_part(run.response) for run in self.runs]

    @cached_property
    def _refits(self) -> list[xr.DataArray]:
        valid = self.basis in (Basis.PAIRED, Basis.INDEPENDENT)
        return [self._shared_part(run.refits) for run in self.runs if valid and run.refits]

    def _shared_part(self, fields: xr.Dataset) -> xr.DataArray:
        return self._aligned(_answers(fields).sel(self.cases)).where(self.shared)

    def _aligned(self, field: xr.DataArray) -> xr.DataArray:
        """Every grid is a window on the same cells."""
        grid = self.first.grid
        return field.reset_coords(drop=True).reindex(y=grid.y, x=grid.x).transpose(..., "y", "x")


def _answers(fields: xr.Dataset) -> xr.DataArray:
    """The SiLU ResNet's change under the paper's shift and any humidity scenarios."""
    change = fields["change"]
    change = change.sel(model=MAIN_MODEL, drop=True) if "model" in change.dims else change
    answers = [change.expand_dims(scenario=[TEMPERATURE_ONLY.name])]
    answers += [fields["scenario_change"]] if "scenario_change" in fields else []
    return xr.concat([answer.reset_coords(drop=True) for answer in answers], "scenario")


def _months(run: SavedRun) -> set[pd.Period]:
    season, years = run.settings.season, run.settings.train_years
    return {month for year in years for month in season.dates(year).to_period("M").unique()}
