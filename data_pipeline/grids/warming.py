"""The change in temperature at places, from a field of change or from a projection.

Every kind of file comes down to one weighted sum of its fields. For a month m,

    change(m) = Σ weight(step) × value(step)

A field of change is one step of weight 1. In a projection, each of the n steps of that month in
one of the Y future years weighs 1 / (n Y), and each step of the baseline likewise, negated.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.covariates import KELVIN, TEMPERATURES
from data_pipeline.errors import FileError, SettingsError
from data_pipeline.grids.fields import GridField, open_field
from data_pipeline.grids.nearest import CellSampler
from data_pipeline.grids.variables import HIGH_CHANGE, LOW_CHANGE, MEAN_CHANGE
from data_pipeline.grids.warming_layers import BOTH, LayerChooser, WarmingLayer, with_months
from data_pipeline.notes import file_names, first_few, unique, value_span
from data_pipeline.season import MONTH_NAMES
from data_pipeline.sources import as_tuple
from data_pipeline.tasks import run_each
from data_pipeline.units import conversion

LARGEST_CHANGE = 15.0
NOTABLE_CHANGE = 10.0
NOTABLE_COOLING = -1.0
"""In °C. Past the first a file is refused, and past the others it must be vouched for."""
ISLAND_KM = 200.0
ISLAND_SHARE = 0.01
"""This share of the places may be beyond the grid's reach, if they are within that distance."""
FEWEST_DAYS_IN_MONTH = 25

Term = tuple[WarmingLayer, pd.DataFrame]
"""A layer, and its steps in the sum: `step`, `month` and `weight`."""
_LABELS = {variable.name: variable.label for variable in (HIGH_CHANGE, LOW_CHANGE, MEAN_CHANGE)}


class WarmingFiles:
    """NetCDF or GeoTIFF files of warming. Making one chooses their layers.

    They hold a change, by month or for the season, for both temperatures or for each. With the
    years `future` and `baseline` they hold temperatures, and a month's change is its mean over
    the first less its mean over the second. With `future` alone they hold a series of changes.
    `layer_months` is --warming-months, and the other options are those of the flags of their
    names. What is unlikely to be a change goes among the doubts of `notes`.

    Example: ``WarmingFiles(["tasmax.nc", "tasmin.nc"], [6, 7, 8], baseline=range(1995, 2015),
    future=range(2041, 2061)).at(lat, lon)["tmmx"]``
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
    ) -> None:
        paths = unique(Path(path).expanduser() for path in as_tuple(paths))
        self.name = first_few(paths)
        self.months = months
        self.baseline = sorted(baseline)
        self.future = sorted(future)
        self.layer_months = layer_months
        self.temperatures: Sequence[str] = TEMPERATURES
        """Those that the files must have a change for."""
        for path in paths:
            if not path.is_file():
                fault = "is a folder" if path.is_dir() else "does not exist"
                raise FileError(f"The warming file {path} {fault}. Give NetCDF or GeoTIFF files.")
        if self.baseline and self.future in ([], self.baseline):
            raise SettingsError("--warming-baseline needs other years in --warming-future.")
        chooser = LayerChooser(variables, layers, unit)
        self.layers = chooser.layers(paths)
        self.notes = chooser.notes

    @cached_property
    def terms(self) -> list[Term]:
        """Each layer that is used, with its steps in the sum. No value is read to find them."""
        first = self.layers[0]
        terms = []
        for temperature in [BOTH] if first.temperature == BOTH else self.temperatures:
            group = [layer for layer in self.layers if layer.temperature == temperature]
            if not group:
                raise FileError(
                    f"{self.name} has a change for one temperature and none for "
                    f"{temperature}. Add its file, or apply this one to both: "
                    f"--warming-variable {first.name}."
                )
            terms += self._terms_of(with_months(group, self.layer_months))
        return terms

    def at(self, lat: Any, lon: Any) -> dict[str, np.ndarray]:
        """The change in tmmx and tmmn, in °C, of shape (months, places).

        Places are in degrees, and each takes the nearest cell that has a value.
        """
        lat = np.ravel(lat).astype(float)
        lon = np.ravel(lon).astype(float)
        change = {name: np.zeros((len(self.months), len(lat))) for name in self.temperatures}
        arguments = [(*term, lat, lon) for term in self.terms]
        parts = run_each(self._weighted_sums, arguments, None, "Warming")
        for (layer, _), part in zip(self.terms, parts, strict=True):
            for name in change:
                if layer.temperature in (name, BOTH):
                    change[name] += part
        # Rounding drops single precision's last digits, so that a field of 1.1 is --delta 1.1.
        change = {name: values.round(5) for name, values in change.items()}
        both = np.concatenate(list(change.values()))
        self._require_credible(both)
        self._require_unit()
        notes = self.notes
        notes.doubts += self._doubts(both)
        if notes.ignored:
            notes.readings.append(f"Not used from the warming: {first_few(notes.ignored, 9)}.")
        spans = (f"{_LABELS[name]} {value_span(change[name], '°C')}" for name in change)
        notes.readings.append(f"Warming as read: {', '.join(spans)}.")
        return change

    def check(self, lat: np.ndarray, lon: np.ndarray) -> None:
        """Refuse files that would fail at these places. Of a projection's files, read one step."""
        if self.baseline:
            for layer, steps in self.terms:
                self._weighted_sums(layer, steps[:1], lat, lon)
        else:
            self.at(lat, lon)

    def check_any(self, lat: np.ndarray, lon: np.ndarray) -> None:
        """Refuse files that would fail whichever of these places are mapped."""
        for layer, steps in self.terms:
            with open_field(layer.path, layer.key) as field:
                samples = CellSampler(field, lat, lon, layer.at).sample(
                    steps["step"].to_numpy()[:1]
                )
                sample = next(samples, None)
                if sample is None or np.isinf(sample.km).all():
                    raise _misses_region(field, str(layer), lat, lon, len(lat))
                values = self._in_celsius(
                    field.unpack(sample.stored[np.isfinite(sample.km)]), layer
                )
            if not self.baseline and (abs(values) > LARGEST_CHANGE).all():
                self._require_credible(values)
        self._require_unit()

    def _terms_of(self, layers: list[WarmingLayer]) -> list[Term]:
        """Find and weigh the steps that make up one temperature's change, and say which they are.

        A step of month 0 counts for the whole season.
        """
        steps = pd.concat(
            layer.steps.assign(layer=layer, step=layer.steps.index) for layer in layers
        )
        years = steps["first_year"]
        one_a_year = years.is_unique and steps["month"].nunique() == 1
        if one_a_year and (len(steps) > 1 or years.any()):
            steps["month"] = 0
        monthly = steps["month"].any()
        terms = []
        for month in self.months if monthly else [0]:
            in_month = steps[steps["month"] == month]
            month_name = MONTH_NAMES[month - 1] if month else ""
            if in_month.empty:
                raise FileError(
                    f"{self.name} has no {first_few(layer.name for layer in layers)} for "
                    f"{month_name}. Give every month of the season, or one field for all of it "
                    "(--warming-layer chooses one)."
                )
            if self.future:
                terms.append(self._mean_over(in_month, self.future, "--warming-future", month_name))
            elif len(in_month) > 1:
                raise self._several_fields(in_month, month_name)
            else:
                terms.append(in_month.assign(weight=1.0))
            if self.baseline:
                past = self._mean_over(in_month, self.baseline, "--warming-baseline", month_name)
                terms.append(past.assign(weight=-past["weight"]))
        steps = pd.concat(terms)
        used = list(steps["layer"].unique())

        period = first_few(steps.loc[steps["first_year"] > 0, "label"], 12)
        if self.future:
            period = f"mean of {_year_span(self.future)}"
        if self.baseline:
            period += f" less that of {_year_span(self.baseline)}"
        files = file_names(layer.path for layer in used)
        units = first_few(layer.unit or "no stated unit" for layer in used)
        when = "month by month" if monthly else "one field for the whole season"
        if period:
            when += f" ({period})"
        self.notes.readings.append(
            f"Warming of the {_LABELS[used[0].temperature]}: {first_few(used, 5)} in {files} "
            f"({units}), {when}."
        )
        if self.baseline and len({layer.source for layer in used}) > 1:
            self.notes.doubts.append(
                f"{self.name} are from different models or grids, so the change includes the "
                "difference between their biases."
            )
        return [(layer, steps[steps["layer"] == layer]) for layer in layers if layer in used]

    def _mean_over(
        self, steps: pd.DataFrame, years: list[int], flag: str, month: str
    ) -> pd.DataFrame:
        """Weights that count each year alike, whether it has one value or one for each day."""
        if not steps["first_year"].all():
            raise FileError(
                f"{self.name} has no dates, so {flag} cannot be applied. Drop it, and give "
                "one field of change: the future less the baseline."
            )
        inside = steps[steps["first_year"].isin(years) & steps["last_year"].isin(years)]
        share = np.zeros(len(inside))
        for year in years:
            spans_year = ((inside["first_year"] <= year) & (year <= inside["last_year"])).to_numpy()
            in_year = inside[spans_year]
            count = len(in_year)
            if not count:
                raise FileError(
                    f"{flag} needs {month or 'the year'} {year}, which is not a step of "
                    f"{first_few(steps['layer'].unique())} in {self.name} "
                    f"({steps['first_year'].min()} to {steps['last_year'].max()}). Add the files "
                    "for it, or change the years."
                )
            layers = in_year["layer"].unique()
            if in_year["day"].duplicated().any() or count == len(layers) == 2:
                raise self._several_fields(in_year, f"{month} {year}".strip())
            is_daily = count > 1 or layers[0].steps["day"].nunique() >= FEWEST_DAYS_IN_MONTH
            if is_daily and count < FEWEST_DAYS_IN_MONTH:
                raise FileError(
                    f"{self.name} has only {count} day(s) of {month} {year}. Give at least "
                    f"{FEWEST_DAYS_IN_MONTH}, or the month's mean, or change {flag}."
                )
            share[spans_year] += 1 / count
        return inside.assign(weight=share / len(years))

    def _several_fields(self, steps: pd.DataFrame, when: str) -> FileError:
        layers = steps["layer"].unique()
        held = first_few(steps["label"], 6)
        if len(layers) > 1:
            held = first_few((f"{layer} in {layer.path.name}" for layer in layers), 6)
            advice = "Give one model and scenario, or choose with --warming-layer or -variable."
        elif self.future:
            advice = "Reduce it to one value for each day or month."
        else:
            held = f"{layers[0].name} at the years or dates {held}"
            advice = (
                "If they are changes, choose with --warming-future YEARS or --warming-layer; if "
                "temperatures, give --warming-baseline YEARS and --warming-future YEARS."
            )
        return FileError(
            f"{self.name} has several fields for {when or 'the season'}: {held}. {advice}"
        )

    def _weighted_sums(
        self, layer: WarmingLayer, steps: pd.DataFrame, lat: np.ndarray, lon: np.ndarray
    ) -> np.ndarray:
        """A layer's part of the change, of shape (months, places)."""
        weights = steps.groupby(["step", "month"])["weight"].sum().reset_index("month")
        sums = np.zeros((13, len(lat)))  # the whole season's, and then each month's
        unread = set(weights.index)
        with open_field(layer.path, layer.key) as field:
            reach = field.cells.reach_km()
            sampler = CellSampler(field, lat, lon, layer.at, ISLAND_KM)
            for step, stored, km, _ in sampler.sample(weights.index.to_numpy()):
                far = km > reach
                if far.mean() > ISLAND_SHARE or np.isinf(km).any():
                    raise _misses_region(field, str(layer), lat[far], lon[far], len(lat))
                values = self._in_celsius(field.unpack(stored), layer)
                impossible = values[(values < -70) | (values > 80)]
                if self.baseline and impossible.size:
                    raise FileError(
                        f"{field} has a temperature of {impossible[0]:.6g} °C on "
                        f"{layer.steps.at[step, 'label']}. Check its unit and its fill value. If "
                        "it holds changes, give --warming-future without --warming-baseline."
                    )
                sums[weights.at[step, "month"]] += weights.at[step, "weight"] * values
                unread.remove(step)
            if unread:
                empty_step = f"{layer} {layer.steps.at[min(unread), 'label']}".strip()
                raise _misses_region(field, empty_step, lat, lon, len(lat))
        return sums[list(self.months)] + sums[0]

    def _in_celsius(self, values: np.ndarray, layer: WarmingLayer) -> np.ndarray:
        """Temperatures take the unit's scale and offset. A change takes only its scale."""
        # A change with no unit is read as it is, so that a worse fault is named before that one.
        as_kelvin = not layer.unit and (not self.baseline or np.median(values) > 150)
        scale_and_offset = conversion("K" if as_kelvin else layer.unit, MEAN_CHANGE.units)
        if not scale_and_offset:
            raise FileError(
                f"{layer.name} in {layer.path} states no unit, and could be in °C or °F. Say which "
                "with --warming-unit."
            )
        scale, offset = scale_and_offset
        return values * scale + (offset if self.baseline else 0)

    def _require_unit(self) -> None:
        """Temperatures in kelvin show their unit. A change in °C cannot be told from one in °F."""
        if not self.baseline and not all(layer.unit for layer, _ in self.terms):
            raise FileError(
                f"{self.name} states no unit, and a change could be in °C or °F. Say which "
                "with --warming-unit C or F."
            )

    def _require_credible(self, change: np.ndarray) -> None:
        """Refuse what cannot be a change, and name its likely cause."""
        largest = abs(change).max()
        if largest <= LARGEST_CHANGE:
            return
        median = np.median(change)
        if abs(median + KELVIN) <= LARGEST_CHANGE:
            cause = (
                "a change from which the kelvin offset, 273.15, was subtracted. A change in K "
                "is the same in °C: add it back"
            )
        elif largest >= 999 or change.min() <= -99 or abs(median) <= NOTABLE_CHANGE:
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
            f"{self.name} gives a change from {change.min():.6g} to {change.max():.6g} °C "
            f"over the region, where at most {LARGEST_CHANGE:g} is credible. It looks like {cause}."
        )

    def _doubts(self, change: np.ndarray) -> list[str]:
        """What is unlikely in a change of shape (temperatures × months, places)."""
        doubts = []
        places = change.shape[1]
        zero = change == 0
        if not zero.all():
            # A layer of nothing but zeros, beside others, warms only the days or some months.
            zero = zero[~zero.all(axis=1)]
        if zero.any():
            doubts.append(
                f"The warming is exactly zero at {zero.any(axis=0).sum():,} of {places:,} "
                f"cells. If {self.name} was clipped, set 0 as its nodata value: as it is, "
                "those cells count as not warming."
            )
        if change.min() <= NOTABLE_COOLING:
            doubts.append(
                f"{self.name} cools {(change < 0).any(axis=0).sum():,} of {places:,} cells, "
                f"by up to {-change.min():g} °C. Check its sign, and that any fill value is nodata."
            )
        # Whole numbers are doubted sooner, since they are more often tenths of a degree.
        notable = NOTABLE_CHANGE if (change % 1).any() else NOTABLE_CHANGE / 2
        median = np.median(change)
        if median > notable:
            doubts.append(
                f"The median warming is {median:.1f} °C, more than most projections give. Check "
                f"the unit and the scale factor of {self.name}."
            )
        return doubts


def _year_span(years: list[int]) -> str:
    return f"{years[0]}-{years[-1]}" if len(years) > 1 else str(years[0])


def _misses_region(
    field: GridField, layer: str, lat: np.ndarray, lon: np.ndarray, total: int
) -> FileError:
    """The error for a layer with no value near these places, out of `total`."""
    return FileError(
        f"{field.path} misses the region: {layer} has no value near {len(lat):,} of the "
        f"{total:,} places to map, such as latitude {lat[0]:.2f}, longitude {lon[0]:.2f}. Its "
        f"grid spans {field.cells.extent()}. Give a file that covers the region, or a smaller "
        "--region."
    )
