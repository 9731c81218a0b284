"""The change in temperature at places, from a field of change or from a projection."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.covariates import KELVIN, TEMPERATURES
from data_pipeline.description import value_span, vouched_for
from data_pipeline.errors import FileError, SettingError
from data_pipeline.gridded.fields import open_field
from data_pipeline.gridded.sampling import CellSampler
from data_pipeline.gridded.units import conversion
from data_pipeline.gridded.variables import HIGH_CHANGE, LOW_CHANGE, MEAN_CHANGE
from data_pipeline.gridded.warming_layers import BOTH, LayerChooser, WarmingLayer, with_months
from data_pipeline.season import MONTH_NAMES
from data_pipeline.sources import as_tuple
from data_pipeline.tally import some
from data_pipeline.tasks import run_each

LARGEST_CHANGE = 15.0  # °C
NOTABLE_CHANGE, NOTABLE_COOLING = 10.0, -1.0
ISLAND_KM, ISLAND_SHARE = 200.0, 0.01
FEWEST_DAYS_IN_MONTH = 25
_LABELS = {variable.name: variable.label for variable in (HIGH_CHANGE, LOW_CHANGE, MEAN_CHANGE)}


@dataclass(frozen=True)
class TemperatureChange:
    """The change at each place, what was read, and what the user should check."""

    values: dict[str, np.ndarray]
    """For tmmx and tmmn, in °C, of shape (months, places)."""
    notes: list[str]
    warnings: list[str]


class WarmingFiles:
    """NetCDF or GeoTIFF files of warming. Making one checks all that needs no values read.

    They hold a change, by month or for the season, for both temperatures or for each. With the
    years `future` and `baseline` they hold temperatures, and a month's change is its mean over
    the first less its mean over the second. With `future` alone they hold a series of changes.
    `layer_months` is --warming-months, and the other options are those of the flags of their
    names. What is unlikely to be a change is refused, unless `implausible` is "warn".

    Example: ``WarmingFiles(["tasmax.nc", "tasmin.nc"], [6, 7, 8], baseline=range(1995, 2015),
    future=range(2041, 2061)).at(lat, lon).values["tmmx"]``
    """

    def __init__(
        self,
        paths: Any,
        months: Sequence[int],
        *,
        baseline: Iterable[int] = (),
        future: Iterable[int] = (),
        variables: Sequence[str] = (),
        layers: Sequence[str] = (),
        unit: str | None = None,
        layer_months: Sequence[int] = (),
        implausible: str = "stop",
    ) -> None:
        self.implausible = implausible
        self.paths = list(dict.fromkeys(Path(path).expanduser() for path in as_tuple(paths)))
        self.months, self.baseline, self.future = months, sorted(baseline), sorted(future)
        self.named = some(self.paths)
        if absent := [path for path in self.paths if not path.is_file()]:
            raise FileError(
                f"The warming file {absent[0]} "
                f"{'is a folder' if absent[0].is_dir() else 'does not exist'}. "
                "Give NetCDF or GeoTIFF files."
            )
        if self.baseline and self.future in ([], self.baseline):
            raise SettingError("--warming-baseline needs other years in --warming-future.")
        chooser = LayerChooser(variables, layers, unit)
        found = chooser.layers(self.paths)
        self.layers: list[WarmingLayer] = []
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.ignored = list(dict.fromkeys(chooser.ignored))
        terms = []
        for temperature in [BOTH] if found[0].temperature == BOTH else TEMPERATURES:
            if not (own := [layer for layer in found if layer.temperature == temperature]):
                raise FileError(
                    f"{self.named} has a change for one temperature and none for {temperature}. "
                    f"Add its file, or apply this one to both: --warming-variable {found[0].name}."
                )
            terms.append(self._terms(with_months(own, layer_months)))
        self.terms = pd.concat(terms)
        """A step of a layer in each row. The change is the sum of `weight` × its values."""

    def _terms(self, layers: list[WarmingLayer]) -> pd.DataFrame:
        """The steps that make up one temperature's change in each month, with their weights."""
        numbered = enumerate(layers, len(self.layers))
        steps = pd.concat(x.steps.assign(layer=at, step=x.steps.index) for at, x in numbered)
        self.layers += layers
        yearly = len(steps) > 1 and steps["first_year"].is_unique and steps["month"].nunique() == 1
        if yearly or (len(steps) == 1 and steps["first_year"].any()):
            steps["month"] = 0
        monthly, what = steps["month"].any(), some(layer.name for layer in layers)
        terms = []
        for month in self.months if monthly else [0]:
            own, when = steps[steps["month"] == month], MONTH_NAMES[month - 1] if month else ""
            if own.empty:
                raise FileError(
                    f"{self.named} has no {what} for {when}. Give every month of the season, or "
                    "one field for all of it (--warming-layer chooses one)."
                )
            if self.future:
                terms.append(self._mean_over(own, self.future, "--warming-future", when))
            elif len(own) > 1:
                raise self._several(own, when)
            else:
                terms.append(own.assign(weight=1.0))
            if self.baseline:
                past = self._mean_over(own, self.baseline, "--warming-baseline", when)
                terms.append(past.assign(weight=-past["weight"]))
        used = pd.concat(terms)
        self._describe([self.layers[at] for at in used["layer"].unique()], used, monthly)
        return used

    def _mean_over(
        self, steps: pd.DataFrame, years: list[int], flag: str, month: str
    ) -> pd.DataFrame:
        """Weights that count each year alike, whether it has one value or one for each day."""
        if not steps["first_year"].all():
            raise FileError(
                f"{self.named} has no dates, so {flag} cannot be applied. Drop it, and give one "
                "field of change: the future less the baseline."
            )
        inside = steps[steps["first_year"].isin(years) & steps["last_year"].isin(years)]
        share = np.zeros(len(inside))
        for year in years:
            held = ((inside["first_year"] <= year) & (year <= inside["last_year"])).to_numpy()
            found = inside[held]
            if found.empty:
                span = steps["first_year"].min(), steps["last_year"].max()
                raise FileError(
                    f"{flag} needs {month or 'the year'} {year}, which is not a step of "
                    f"{some(self.layers[at] for at in steps['layer'].unique())} in {self.named} "
                    f"({span[0]} to {span[1]}). Add the files for it, or change the years."
                )
            if found["day"].duplicated().any() or (len(found) == 2 == found["layer"].nunique()):
                raise self._several(found, f"{month} {year}".strip())
            if 1 < len(found) < FEWEST_DAYS_IN_MONTH or (len(found) == 1 and self._daily(found)):
                raise FileError(
                    f"{self.named} has only {len(found)} day(s) of {month} {year}. Give at least "
                    f"{FEWEST_DAYS_IN_MONTH}, or the month's mean, or change {flag}."
                )
            share[held] += 1 / len(found)
        return inside.assign(weight=share / len(years))

    def _daily(self, steps: pd.DataFrame) -> bool:
        return self.layers[steps["layer"].iloc[0]].steps["day"].nunique() >= FEWEST_DAYS_IN_MONTH

    def _several(self, steps: pd.DataFrame, when: str) -> FileError:
        layers = [self.layers[at] for at in steps["layer"].unique()]
        if len(layers) > 1:
            held = some((f"{layer} in {layer.path.name}" for layer in layers), 6)
            advice = "Give one model and scenario, or choose with --warming-layer or -variable."
        elif self.future:
            held, advice = some(steps["label"], 6), "Reduce it to one value for each day or month."
        else:
            held = f"{layers[0].name} at the years or dates {some(steps['label'], 6)}"
            advice = (
                "If they are changes, choose with --warming-future YEARS or --warming-layer; if "
                "temperatures, give --warming-baseline YEARS and --warming-future YEARS."
            )
        return FileError(
            f"{self.named} has several fields for {when or 'the season'}: {held}. {advice}"
        )

    def _describe(self, layers: list[WarmingLayer], steps: pd.DataFrame, monthly: bool) -> None:
        units = some(layer.unit or "no stated unit" for layer in layers)
        when = "month by month" if monthly else "one field for the whole season"
        years = [f"{y[0]}-{y[-1]}" if len(y) > 1 else f"{y[0]}" for y in self._periods()]
        dated = some(steps.loc[steps["first_year"] > 0, "label"], 12)
        period = f"mean of {' less that of '.join(years)}" if years else dated
        self.notes.append(
            f"Warming of the {_LABELS[layers[0].temperature]}: {some(layers, 5)} in "
            f"{some(layer.path.name for layer in layers)} ({units}), {when}"
            + (f" ({period})." if period else ".")
        )
        if self.baseline and len({layer.source for layer in layers}) > 1:
            doubt = (
                f"{self.named} are from different models or grids, so the change includes the "
                "difference between their biases."
            )
            self.warnings += vouched_for([doubt], self.implausible)

    def _periods(self) -> list[list[int]]:
        return [years for years in (self.future, self.baseline) if years]

    def at(self, lat: Any, lon: Any) -> TemperatureChange:
        """The change at places given in degrees. Each takes the nearest cell that has a value."""
        lat, lon = np.ravel(lat).astype(float), np.ravel(lon).astype(float)
        jobs = [
            (self.layers[at], terms, lat, lon, bool(self.baseline))
            for at, terms in self.terms.groupby("layer")
        ]
        change = {name: np.zeros((len(self.months), len(lat))) for name in TEMPERATURES}
        for job, sums in zip(jobs, run_each(_weighted_sums, jobs, None, "Warming"), strict=True):
            for name in TEMPERATURES if job[0].temperature == BOTH else [job[0].temperature]:
                change[name] += sums[list(self.months)] + sums[0]
        # Rounding drops single precision's last digits, so that a field of 1.1 is --delta 1.1.
        change = {name: np.round(values, 5) for name, values in change.items()}
        doubts = self._doubts(np.concatenate(list(change.values())))
        self._require_unit()
        doubts = vouched_for(doubts, self.implausible)
        spans = (f"{_LABELS[name]} {value_span(change[name], '°C')}" for name in change)
        unused = [f"Not used from the warming: {some(self.ignored, 9)}."] * bool(self.ignored)
        notes = [*self.notes, *unused, f"Warming as read: {', '.join(spans)}."]
        return TemperatureChange(change, notes, list(dict.fromkeys(self.warnings + doubts)))

    def check(self, lat: np.ndarray, lon: np.ndarray) -> None:
        """Refuse files that would fail at these places. Of a projection's files, read one step."""
        if not self.baseline:
            self.at(lat, lon)
            return
        for at, terms in self.terms.groupby("layer"):
            _weighted_sums(self.layers[at], terms[:1], lat, lon, absolute=True)

    def check_any(self, lat: np.ndarray, lon: np.ndarray) -> None:
        """Refuse files that would fail whichever of these places are mapped."""
        for at, terms in self.terms.groupby("layer"):
            layer = self.layers[at]
            with open_field(layer.path, layer.key) as field:
                sampler = CellSampler(field, layer.at, lat, lon, field.cells.reach_km())
                first = sampler.sample(terms["step"].to_numpy()[:1])
                near = [stored[np.isfinite(km)] for _, stored, km in first]
                if not near or not len(near[0]):
                    raise _missed(layer, np.ones(len(lat), bool), lat, lon, field.cells.extent())
                values = _in_celsius(field.unpack(near[0]), layer, bool(self.baseline))
            if not self.baseline and (np.abs(values) > LARGEST_CHANGE).all():
                self._doubts(values)
        self._require_unit()

    def _require_unit(self) -> None:
        """Temperatures in kelvin show their unit. A change in °C cannot be told from one in °F."""
        used = [self.layers[at] for at in self.terms["layer"].unique()]
        if not self.baseline and not all(layer.unit for layer in used):
            raise FileError(
                f"{self.named} states no unit, and a change could be in °C or °F. Say which with "
                "--warming-unit C or F."
            )

    def _doubts(self, change: np.ndarray) -> list[str]:
        """Refuse what cannot be a change, and name what is unlikely to be one."""
        low, high, middle = change.min(), change.max(), np.median(change)
        if max(-low, high) > LARGEST_CHANGE:
            if abs(middle + KELVIN) <= LARGEST_CHANGE:
                cause = (
                    "a change from which the kelvin offset, 273.15, was subtracted. A change in K "
                    "is the same in °C: add it back"
                )
            elif max(-low, high) >= 999 or low <= -99 or abs(middle) <= NOTABLE_CHANGE:
                cause = (
                    "an undeclared fill value, or a missing scale factor. Declare it as nodata or "
                    "_FillValue, or as scale_factor"
                )
            else:
                cause = (
                    "absolute temperatures, a change stored without its scale factor (200 for 2 "
                    "°C), or one converted with an offset (273.15 for kelvin, 32 for °F). For "
                    "temperatures, name the years with --warming-baseline and --warming-future"
                )
            raise FileError(
                f"{self.named} gives a change from {low:.6g} to {high:.6g} °C over the region, "
                f"where at most {LARGEST_CHANGE:g} is credible. It looks like {cause}."
            )
        doubts, zero = [], change == 0
        # A layer of nothing but zeros, beside others, is how one warms only the days or a month.
        if (zero := zero if zero.all() else zero[~zero.all(axis=1)]).any():
            doubts.append(
                f"The warming is exactly zero at {zero.any(axis=0).sum():,} of {zero.shape[1]:,} "
                f"cells. If {self.named} was clipped, set 0 as its nodata value: as it is, those "
                "cells count as not warming."
            )
        if low <= NOTABLE_COOLING:
            doubts.append(
                f"{self.named} cools {(change < 0).any(axis=0).sum():,} of {change.shape[1]:,} "
                f"cells, by up to {-low:g} °C. Check its sign, and that any fill value is nodata."
            )
        # Whole numbers that large are more often tenths of a degree.
        if middle > (NOTABLE_CHANGE if (change % 1).any() else NOTABLE_CHANGE / 2):
            doubts.append(
                f"The median warming is {middle:.1f} °C, more than most projections give. Check "
                f"the unit and the scale factor of {self.named}."
            )
        return doubts


def _weighted_sums(
    layer: WarmingLayer, terms: pd.DataFrame, lat: np.ndarray, lon: np.ndarray, absolute: bool
) -> np.ndarray:
    """A layer's part of the change, of shape (13, places): the whole season's, then by month."""
    weights = terms.groupby(["step", "month"])["weight"].sum().reset_index("month")
    sums, left = np.zeros((13, len(lat))), set(weights.index)
    with open_field(layer.path, layer.key) as field:
        reach, extent = field.cells.reach_km(), field.cells.extent()
        sampler = CellSampler(field, layer.at, lat, lon, max(reach, ISLAND_KM))
        for step, stored, km in sampler.sample(weights.index.to_numpy()):
            if (km > reach).mean() > ISLAND_SHARE or np.isinf(km).any():
                raise _missed(layer, km > reach, lat, lon, extent)
            values = _in_celsius(field.unpack(stored), layer, absolute)
            if absolute and (odd := values[np.abs(values - 5) > 75]).size:
                raise FileError(
                    f"{field} has a temperature of {odd[0]:.6g} °C on "
                    f"{layer.steps.at[step, 'label']}. Check its unit and its fill value. If it "
                    "holds changes, give --warming-future without --warming-baseline."
                )
            sums[weights.at[step, "month"]] += weights.at[step, "weight"] * values
            left.remove(step)
    if left:
        raise _missed(layer, np.ones(len(lat), bool), lat, lon, extent, min(left))
    return sums


def _in_celsius(values: np.ndarray, layer: WarmingLayer, absolute: bool) -> np.ndarray:
    """A change takes the unit's scale but not its offset."""
    unit = layer.unit or ("K" if not absolute or np.median(values) > 150 else "")
    if not (found := conversion(unit, MEAN_CHANGE.units)):
        raise FileError(
            f"{layer.name} in {layer.path} states no unit, and could be in °C or °F. Say which "
            "with --warming-unit."
        )
    return values * found[0] + (found[1] if absolute else 0)


def _missed(
    layer: WarmingLayer,
    missed: np.ndarray,
    lat: np.ndarray,
    lon: np.ndarray,
    extent: str,
    step: int | None = None,
) -> FileError:
    when = f"{layer} {layer.steps['label'].get(step, '')}".strip()
    return FileError(
        f"{layer.path} misses the region: {when} has no value near {missed.sum():,} of the "
        f"{missed.size:,} places to map, such as latitude {lat[missed][0]:.2f}, longitude "
        f"{lon[missed][0]:.2f}. Its grid spans {extent}. Give a file that covers the region, or a "
        "smaller --region."
    )
