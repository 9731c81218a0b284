"""One climate model's change at places, from a field of change or from a projection.

Every kind of file comes down to one weighted sum of its fields. For a month m,

    change(m) = Σ weight(step) × value(step)

A field of change is one step of weight 1. In a projection, each of the n steps of that month in
one of the Y future years weighs 1 / (n Y), and each step of the baseline likewise, negated.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipeline.covariates import KELVIN, RELATIVE_HUMIDITY, TEMPERATURES, VAPOUR
from data_pipeline.errors import FileError
from data_pipeline.grids.fields import GridField, open_field
from data_pipeline.grids.nearest import CellSampler
from data_pipeline.grids.variables import (
    HIGH_CHANGE,
    HUMIDITY_CHANGES,
    LOW_CHANGE,
    MEAN_CHANGE,
    meanings,
)
from data_pipeline.grids.warming_layers import BOTH, WarmingLayer, with_months
from data_pipeline.notes import Notes, first_few, value_span
from data_pipeline.season import MONTH_NAMES
from data_pipeline.units import conversion
from data_pipeline.vapour import saturation_humidity

LARGEST_CHANGE = 15.0
NOTABLE_CHANGE = 10.0
NOTABLE_COOLING = -1.0
"""In °C. Past the first a file is refused, and past the others it must be vouched for."""
LARGEST_HUMIDITY_CHANGE = 40.0
LARGEST_MEDIAN_HUMIDITY_CHANGE = 20.0
"""In points of relative humidity. Past either a file is refused."""
ISLAND_KM = 200.0
ISLAND_SHARE = 0.01
"""This share of the places may be beyond the grid's reach, if they are within that distance."""
FEWEST_DAYS_IN_MONTH = 25

Term = tuple[WarmingLayer, pd.DataFrame]
"""A layer, and its steps in the sum: `step`, `month` and `weight`."""
Change = dict[str, np.ndarray]
LABELS = {
    variable.name: variable.label
    for variable in (HIGH_CHANGE, LOW_CHANGE, MEAN_CHANGE, *HUMIDITY_CHANGES.values())
}
UNITS = dict.fromkeys(TEMPERATURES, "°C") | {RELATIVE_HUMIDITY: "points"}
"""Of a `Change`."""


@dataclass(frozen=True)
class Periods:
    """The season's `months`, and what the --warming flags say of the files' dates."""

    months: Sequence[int]
    baseline: list[int]
    future: list[int]
    layer_months: Sequence[int]


class Projection:
    """One run of one model. Making it finds the `terms` of its sums, and reads no value.

    It must have a change for each of `temperatures`. Its doubts go in `notes`.
    """

    def __init__(
        self,
        layers: list[WarmingLayer],
        model: str,
        periods: Periods,
        temperatures: Sequence[str],
        notes: Notes,
    ) -> None:
        files = first_few(layer.path for layer in layers)
        self.name = f"model {model} in {files}" if model else files
        self.periods = periods
        self.baseline = periods.baseline
        self.temperatures = temperatures
        self.notes = notes
        held = {layer.quantity for layer in layers}
        self.humidity = next((name for name in HUMIDITY_CHANGES if name in held), "")
        quantities = list(temperatures) if held & {*TEMPERATURES} else [BOTH]
        if self.humidity:
            quantities.append(self.humidity)
        notes.ignored += [layer.name for layer in layers if layer.quantity not in quantities]

        self.terms: list[Term] = []
        for quantity in quantities:
            group = [layer for layer in layers if layer.quantity == quantity]
            if not group:
                raise self._lacking(quantity, layers)
            self.terms += self._terms_of(with_months(group, periods.layer_months))
        if self.humidity:
            self._require_matching_humidity()

    @property
    def future_years(self) -> str:
        """The years that the change is for, or "" if the files do not say."""
        steps = pd.concat(steps for _, steps in self.terms)
        steps = steps[(steps["weight"] > 0) & (steps["first_year"] > 0)]
        if self.periods.future:
            return ""
        if steps.empty:
            return self.terms[0][0].origin.years
        return _year_span(sorted({steps["first_year"].min(), steps["last_year"].max()}))

    @property
    def readings(self) -> Iterator[tuple[tuple[str, str], Path]]:
        """What was read and how, for each file that it was read from."""
        for quantity in dict.fromkeys(layer.quantity for layer, _ in self.terms):
            terms = [term for term in self.terms if term[0].quantity == quantity]
            layers = [layer for layer, _ in terms]
            steps = pd.concat(steps for _, steps in terms)
            period = first_few(steps.loc[steps["first_year"] > 0, "label"], 12)
            if self.periods.future:
                period = f"mean of {_year_span(self.periods.future)}"
            if self.baseline:
                period += f" less that of {_year_span(self.baseline)}"
            when = "month by month" if steps["month"].any() else "one field for the whole season"
            if period:
                when += f" ({period})"
            units = first_few(layer.unit or "no stated unit" for layer in layers)
            subject = "Change in" if layers[0].is_humidity else "Warming of the"
            what = f"{subject} {LABELS[quantity]}: {first_few(layers, 5)}"
            for layer in layers:
                yield (what, f"({units}), {when}"), layer.path

    def change(self, parts: Sequence[np.ndarray], usual: Change | None) -> Change:
        """The change in each temperature and any in relative humidity, (months, places).

        `parts` are the terms' `weighted_sums`.
        """
        sums: Change = {}
        for (layer, _), part in zip(self.terms, parts, strict=True):
            for name in self.temperatures if layer.quantity == BOTH else [layer.quantity]:
                sums[name] = sums.get(name, 0) + part
        # Rounding drops single precision's last digits, so that a field of 1.1 is --delta 1.1.
        change = {name: sums[name][0].round(5) for name in self.temperatures}
        both = np.concatenate(list(change.values()))
        self._require_credible(both)
        self._require_unit()
        self.notes.doubts += self._doubts(both)

        if self.humidity == RELATIVE_HUMIDITY:
            change[RELATIVE_HUMIDITY] = sums[RELATIVE_HUMIDITY][0]
        elif self.humidity:
            past = {name: values[1] for name, values in sums.items()}
            change |= self._relative_humidity(change, sums[VAPOUR][0], past, usual)
        if RELATIVE_HUMIDITY in change:
            change[RELATIVE_HUMIDITY] = change[RELATIVE_HUMIDITY].round(5)
            self._require_credible_humidity(change[RELATIVE_HUMIDITY])
        return change

    def weighted_sums(
        self, layer: WarmingLayer, steps: pd.DataFrame, lat: np.ndarray, lon: np.ndarray
    ) -> np.ndarray:
        """A layer's part of the change, and of the baseline's mean: (2, months, places)."""
        steps = steps.assign(past=-steps["weight"].clip(upper=0))
        weights = steps.groupby(["step", "month"])[["weight", "past"]].sum().reset_index("month")
        sums = np.zeros((2, 13, len(lat)))  # the whole season's, and then each month's
        unread = set(weights.index)
        with open_field(layer.path, layer.key) as field:
            reach = field.cells.reach_km()
            sampler = CellSampler(field, lat, lon, layer.at, ISLAND_KM)
            for step, stored, km, _ in sampler.sample(weights.index.to_numpy()):
                far = km > reach
                if far.mean() > ISLAND_SHARE or np.isinf(km).any():
                    raise _misses_region(field, str(layer), lat[far], lon[far], len(lat))
                values = self._in_our_unit(field.unpack(stored), layer)
                if self.baseline:
                    _require_possible(values, field, layer, layer.steps.at[step, "label"])
                month = weights.at[step, "month"]
                sums[0, month] += weights.at[step, "weight"] * values
                sums[1, month] += weights.at[step, "past"] * values
                unread.remove(step)
            if unread:
                empty_step = f"{layer} {layer.steps.at[min(unread), 'label']}".strip()
                raise _misses_region(field, empty_step, lat, lon, len(lat))
        return sums[:, list(self.periods.months)] + sums[:, :1]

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
                stored = sample.stored[np.isfinite(sample.km)]
                values = self._in_our_unit(field.unpack(stored), layer)
            is_change = not self.baseline and not layer.is_humidity
            if is_change and (abs(values) > LARGEST_CHANGE).all():
                self._require_credible(values)
        self._require_unit()

    def _lacking(self, temperature: str, layers: list[WarmingLayer]) -> FileError:
        if temperature == BOTH:
            return FileError(
                f"{self.name} has humidity and no temperature. Add tas, or tasmax and tasmin."
            )
        other = next(layer for layer in layers if layer.quantity in TEMPERATURES)
        return FileError(
            f"{self.name} has a change for one temperature and none for {temperature}. Add its "
            f"file, or apply this one to both: --warming-variable {other.name}."
        )

    def _require_matching_humidity(self) -> None:
        """Humidity goes with the temperatures of its own model and, if specific, its own months."""
        if len({layer.origin.model for layer, _ in self.terms if layer.origin.model}) > 1:
            self.notes.doubts.append(
                f"The humidity and the temperatures in {self.name} are from different models."
            )
        by_month = {steps["month"].any() for _, steps in self.terms}
        if self.humidity == VAPOUR and len(by_month) > 1:
            raise FileError(
                f"Of specific humidity and temperature, {self.name} has one by month and the other "
                "for the whole year or season. Give both by month."
            )

    def _relative_humidity(
        self, warming: Change, moistening: np.ndarray, past: Change, usual: Change | None
    ) -> Change:
        """Its change from one in specific humidity q: 100 times that in q / qs(T).

        T is the mean of the high and the low. The change starts from the model's own `past` if that
        has such a mean, and otherwise from the `usual` weather, without which there is none.
        """
        temperature, _ = self.terms[0]
        humidity, _ = self.terms[-1]
        is_one_extreme = temperature.quantity == BOTH and meanings(
            [temperature.name, temperature.path.stem], (HIGH_CHANGE, LOW_CHANGE)
        )
        if not self.baseline or is_one_extreme:
            if usual is None:
                return {}
            if self.baseline:
                moistening = moistening / past[VAPOUR] * usual[VAPOUR]
            elif conversion(humidity.unit, ("%",)) == (1, 0):  # as a percentage of itself
                moistening = moistening * usual[VAPOUR]
            past = usual
        held = [name for name in warming if name in past]
        before = np.mean([past[name] for name in held], axis=0)
        after = before + np.mean([warming[name] for name in held], axis=0)
        share_before = past[VAPOUR] / saturation_humidity(before)
        share_after = (past[VAPOUR] + moistening) / saturation_humidity(after)
        # A place with no usual weather is not mapped.
        return {RELATIVE_HUMIDITY: np.nan_to_num(100 * (share_after - share_before))}

    def _terms_of(self, layers: list[WarmingLayer]) -> list[Term]:
        """Find and weigh the steps that make up one quantity's change.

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
        for month in self.periods.months if monthly else [0]:
            in_month = steps[steps["month"] == month]
            month_name = MONTH_NAMES[month - 1] if month else ""
            if in_month.empty:
                raise FileError(
                    f"{self.name} has no {first_few(layer.name for layer in layers)} for "
                    f"{month_name}. Give every month of the season, or one field for all of it "
                    "(--warming-layer chooses one)."
                )
            if future := self.periods.future:
                terms.append(self._mean_over(in_month, future, "--warming-future", month_name))
            elif len(in_month) > 1:
                raise self._several_fields(in_month, month_name)
            else:
                terms.append(in_month.assign(weight=1.0))
            if self.baseline:
                past = self._mean_over(in_month, self.baseline, "--warming-baseline", month_name)
                terms.append(past.assign(weight=-past["weight"]))
        steps = pd.concat(terms)
        used = list(steps["layer"].unique())
        if self.baseline and len({(layer.origin.model, layer.grid) for layer in used}) > 1:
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
        spans = {
            layer.path.name: (layer.steps["first_year"].min(), layer.steps["last_year"].max())
            for layer in layers
        }
        starts, ends = zip(*sorted(spans.values()), strict=True)
        if len(spans) == 2 and 0 < starts[0] < starts[1] and ends[0] < ends[1]:
            earlier, later = sorted(spans, key=spans.__getitem__)
            return FileError(
                f"{earlier} runs to {ends[0]} and {later} starts in {starts[1]}, so they overlap "
                f"and both have {when or 'the season'}. Cut {earlier} to end in {starts[1] - 1}, "
                "or choose periods that leave the shared years out."
            )
        if len(layers) > 1:
            held = first_few((f"{layer} in {layer.path.name}" for layer in layers), 6)
            advice = (
                "If they are different models, name them with --warming-models. Otherwise give one "
                "scenario, or choose with --warming-layer or -variable."
            )
        elif self.periods.future:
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

    def _in_our_unit(self, values: np.ndarray, layer: WarmingLayer) -> np.ndarray:
        """Temperatures take the unit's scale and offset. A change takes only its scale."""
        if layer.is_humidity:
            scale_and_offset = conversion(layer.unit, HUMIDITY_CHANGES[layer.quantity].units)
            assert scale_and_offset
            return values * scale_and_offset[0]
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

    def _require_credible_humidity(self, points: np.ndarray) -> None:
        too_large = abs(points).max() > LARGEST_HUMIDITY_CHANGE
        if too_large or abs(np.median(points)) > LARGEST_MEDIAN_HUMIDITY_CHANGE:
            raise FileError(
                f"{self.name} changes relative humidity by {value_span(points, 'points')} over the "
                "region, which is not credible. Check the humidity's unit and fill value, and that "
                "it is a change if the temperatures are. Or name only those, with "
                "--warming-variable."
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


def _require_possible(values: np.ndarray, field: GridField, layer: WarmingLayer, when: str) -> None:
    """Refuse one step of a projection that cannot be the weather itself."""
    what, unit, (low, high) = "temperature", "°C", (-70.0, 80.0)
    if variable := HUMIDITY_CHANGES.get(layer.quantity):
        what, unit, (low, high) = variable.label, variable.units[0], variable.limits
    impossible = values[(values < low) | (values > high)]
    if layer.quantity == RELATIVE_HUMIDITY and values.max() <= 1:  # a fraction, labelled as %
        impossible = values
    if impossible.size:
        raise FileError(
            f"{field} has a {what} of {impossible[0]:.6g} {unit} on {when}. Check its unit and its "
            "fill value. If it holds changes, give --warming-future without --warming-baseline."
        )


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
