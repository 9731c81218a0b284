"""The change in temperature at places, from a field of change or from a projection.

Which layers of a warming file are for which temperature and month, without reading values.
"""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.covariates import KELVIN, TEMPERATURES
from data_pipeline.errors import FileError, SettingsError
from data_pipeline.grids.daily import CellSampler
from data_pipeline.grids.fields import GridField, fields_in, open_field, open_raw
from data_pipeline.grids.variables import (
    HIGH_CHANGE,
    LOW_CHANGE,
    MEAN_CHANGE,
    meanings,
    plain,
    words,
)
from data_pipeline.notes import some, value_span, vouched_for
from data_pipeline.season import MONTH_NAMES
from data_pipeline.sources import as_tuple
from data_pipeline.tasks import run_each
from data_pipeline.units import checked_unit, conversion

BOTH = MEAN_CHANGE.name
_EXTREMES = (HIGH_CHANGE, LOW_CHANGE)
_BARE_EXTREME = r"\b(max|min)(imum)?\b"
_ENSEMBLE = r"\b(ensemble|model|member|realization)s?"
_SPREAD = r"\b(std|stdev|stddev|sd|spread|deviation|uncertainty|error)\b"
_EDGE = (
    rf"{_SPREAD}|\b(percentile|quantile|[pq] \d+|\d+ p)\b"
    rf"|{_ENSEMBLE} (max|min)|(max|min)(imum)? (\w+ )*(models|members|ensemble)\b"
)
_CHANGE = r"(warming|change|delta|diff|anomaly|dt)"
_COUNTER = (
    rf"(\w*(band|time|date)s?|counter|layer|lyr|months?|mon|[bmtxz]|\d+|{_CHANGE}|mean|temp\w*|tas"
    r"|tavg|tmean)?"
)
_MONTH_AXIS = r"month|\bn?mon\b"
_UNDATED = {"label": [""], "first_year": 0, "last_year": 0, "month": 0, "day": 0}


@dataclass(frozen=True, eq=False)
class WarmingLayer:
    """One grid of a file or, if it has dates, a series of them."""

    path: Path
    key: str
    at: dict[str, int]
    """Its place along each dimension but the grid's and the dates'."""
    name: str
    label: str
    """What tells it from the variable's other layers, such as "month 7"."""
    temperature: str
    """tmmx, tmmn, or BOTH."""
    unit: str
    source: str
    """The model and grid that it is from."""
    steps: pd.DataFrame
    """As `read_steps` gives them, indexed by their place in the file. Year 0 is undated."""

    def __str__(self) -> str:
        return f"{self.name} {self.label}".strip()


class LayerChooser:
    """Applies --warming-variable, --warming-layer and --warming-unit to files, one by one."""

    def __init__(
        self, variables: Sequence[str] = (), layers: Sequence[str] = (), unit: str | None = None
    ) -> None:
        if len(variables) > 2:
            raise SettingsError("--warming-variable takes one name, or the high's and the low's.")
        self.variables = dict(zip(variables, TEMPERATURES, strict=False))
        if len(self.variables) == 1:
            self.variables = dict.fromkeys(self.variables, BOTH)
        self.unit = checked_unit(unit, "--warming-unit")
        self.used: dict[str, set[str]] = {label: set() for label in layers}
        self.offered: list[str] = []
        self.ignored: list[str] = []

    def layers(self, paths: Sequence[Path]) -> list[WarmingLayer]:
        """The layers of the files that the flags, or else the files' own labels, choose."""
        layers = []
        for path in paths:
            with open_raw(path) as dataset:
                fields = fields_in(dataset, path)
                chosen = self._fields(fields, path, several=len(paths) > 1)
                self.ignored += [field.name for field in fields if field not in chosen]
                for field, temperature in chosen.items():
                    layers += self._split(field, temperature)
        for label, dims in self.used.items():
            if not dims:
                raise FileError(
                    f"--warming-layer {label} matches no layer of {some(paths)}, among "
                    f"{some(self.offered, 12)}. Give one of those."
                )
            if len(dims) > 1:
                raise FileError(
                    f"--warming-layer {label} could be for {' or '.join(sorted(dims))}. "
                    f"Say which, as in {min(dims)}={label}."
                )
        specific = [layer for layer in layers if layer.temperature != BOTH]
        self.ignored += [layer.name for layer in layers if specific and layer not in specific]
        return specific or layers

    def _fields(self, fields: list[GridField], path: Path, several: bool) -> dict[GridField, str]:
        """The variables or bands to read, each with its temperature."""
        names = [field.name for field in fields]
        if not fields:
            raise FileError(f"{path} has no grid of numbers. Give a field of temperature change.")
        fields = [fields[at] for at in self._narrow("variable", names)]
        if self.variables:
            chosen = {
                fields[at]: temperature
                for name, temperature in self.variables.items()
                for at in _matching(name, [f.name for f in fields], in_part=fields[0].is_band)
            }
            if not chosen:
                raise FileError(
                    f"{path} has no {' or '.join(self.variables)}, only {some(names, 12)}. "
                    "Correct --warming-variable."
                )
            return chosen
        alone = len(fields) == 1 and not several
        temperatures = {field: _temperature(field, alone, several) for field in fields}
        central = [field for field in fields if not _is_edge(field)]
        extremes = [field for field in central if temperatures[field] != BOTH]
        means = [field for field in central if MEAN_CHANGE.matches(_without_month(field.name))]
        found = extremes or means or fields
        rivals = [f for f in central if f not in found and _has(rf"^{_CHANGE}$", f.name)]
        if (
            (rivals and not any(_has(_CHANGE, f.name) and f not in extremes for f in found))
            or any(_could_be_range(f, temperatures[f]) for f in found)
            or any(f not in central and (len(fields) > 1 or _has(_SPREAD, f.name)) for f in found)
        ):
            raise FileError(
                f"Cannot tell which variable of {path} is the warming (found: {some(names, 12)}). "
                "Name it with --warming-variable NAME, or the high's and the low's with two names."
            )
        return {field: temperatures[field] for field in found}

    def _narrow(self, dim: str, labels: list[str]) -> list[int]:
        """Which of a dimension's labels --warming-layer leaves."""
        kept = list(range(len(labels)))
        self.offered += labels
        for wanted, dims in self.used.items():
            named, _, label = wanted.rpartition("=")
            found = _matching(label, [labels[at] for at in kept], in_part=True)
            if found and plain(named) in ("", plain(dim)):
                kept = [kept[at] for at in found]
                dims.add(dim)
        return kept

    def _split(self, field: GridField, temperature: str) -> list[WarmingLayer]:
        """One layer for each place along the dimensions that are not dates."""
        steps, choices = pd.DataFrame(_UNDATED), {}
        if field.steps is not None:
            steps = field.steps.iloc[self._narrow(str(field.time), list(field.steps["label"]))]
        for dim in field.other_dims:
            if dim != field.time_dim or field.steps is None:
                axis, labels = _axis_labels(field, dim)
                kept = self._narrow(dim, labels)
                telling = len(kept) > 1 or plain(axis) == "month" or meanings(labels, _EXTREMES)
                choices[dim] = [(at, f"{axis} {labels[at]}" if telling else "") for at in kept]
        unit = field.temperature_unit(self.unit, "--warming-unit")
        if unit and not conversion(unit, MEAN_CHANGE.units):
            raise FileError(f"{field} is in {unit!r}, not a temperature change in K, °C or °F.")
        if self.unit and (unit == "°F") != (self.unit == "°F"):
            raise FileError(
                f"{field} states its unit as {unit}, and --warming-unit says {self.unit}. "
                "Drop the flag, or correct the file."
            )
        model = field.dataset.attrs.get("source_id", field.dataset.attrs.get("model_id", ""))
        source, layers = f"{model} {field.cells.shape}", []
        for choice in itertools.product(*choices.values()):
            at = {dim: place for dim, (place, _) in zip(choices, choice, strict=True)}
            label = " ".join(filter(None, (label for _, label in choice)))
            own = (meanings([label], _EXTREMES) or [temperature])[0]
            layers.append(
                WarmingLayer(field.path, field.key, at, field.name, label, own, unit, source, steps)
            )
        return layers


def _matching(wanted: str, labels: list[str], in_part: bool) -> list[int]:
    """The labels that are `wanted` or, failing that and if `in_part`, have it among their words."""
    whole = [at for at, label in enumerate(labels) if words(label) == words(wanted)]
    part = [at for at, label in enumerate(labels) if f" {words(wanted)} " in f" {words(label)} "]
    return whole or (part if in_part else [])


def _has(pattern: str, text: object) -> bool:
    return bool(re.search(pattern, words(text)))


def _without_month(name: str) -> str:
    return " ".join(word for word in re.split(r"[ _]", name) if not _months_named(word))


def _temperature(field: GridField, alone: bool, several: bool) -> str:
    """By its name, then its descriptions and, among several files, the file's name."""
    sources = [[field.name]]
    if plain(field.name) != "warming" and not alone:
        sources += [field.descriptions, [field.path.stem] if several else []]
    found = next(filter(None, (meanings(texts, _EXTREMES) for texts in sources)), [])
    return found[0] if len(found) == 1 else BOTH


def _without_extremes(text: object) -> str:
    return re.sub("|".join(variable.pattern for variable in _EXTREMES), "", words(text))


def _is_edge(field: GridField) -> bool:
    """Whether it says that it is the spread or an edge of an ensemble, as `tasmax_min` does."""
    texts = field.name, *field.descriptions, field.stored.attrs.get("cell_methods", "")
    return any(_has(_EDGE, _without_extremes(text)) for text in texts) or (
        bool(meanings([field.name], _EXTREMES))
        and _has(_BARE_EXTREME, _without_extremes(field.name))
    )


def _could_be_range(field: GridField, temperature: str) -> bool:
    """Whether its "max" or "min" may be over an ensemble as well as over a day."""
    texts = [field.name, *field.descriptions]
    if temperature != BOTH and _has(r"daily|t(as)?(max|min)|tmm[xn]|\btm?[xn]\b", texts):
        return False
    in_name = _has(_BARE_EXTREME, _without_extremes(field.name))
    return in_name or (temperature != BOTH and _has(_ENSEMBLE, texts))


def _axis_labels(field: GridField, dim: str) -> tuple[str, list[str]]:
    """What a dimension counts, and its labels: text for choice, else its own coordinate."""
    along = {str(name): v for name, v in field.dataset.variables.items() if v.dims == (dim,)}
    counted = [str(at + 1) for at in range(field.stored.sizes[dim])]
    if not along:
        return "layer" if _has(_MONTH_AXIS, dim) else dim, counted
    name = min(along, key=lambda n: (along[n].dtype.kind not in "OUS", n != "month", n != dim))
    values, attrs = along[name].to_numpy(), along[name].attrs
    unit, title = (str(attrs.get(key, "")) for key in ("units", "long_name"))
    if len(values) > 1 and _has(r"\b(since|after)\b", unit):
        raise FileError(
            f"{field.path}: the dates of {name} cannot be read from {unit!r}. Give it units like "
            "'days since 2050-01-01', or a month axis."
        )
    texts = [f"{value:.10g}" for value in values] if values.dtype.kind == "f" else values
    labels = [label.strip() for label in np.astype(np.array(texts), str)]
    if "".join(labels) == "JFMAMJJASOND":
        return "month", counted
    by_day = values.dtype.kind in "iuf" and (abs(np.diff(values) - 30) <= 2).all()
    if len(values) == 12 and by_day and values[0] <= 31:
        return "layer", counted
    if _has(_MONTH_AXIS, name):
        return "month", labels
    if plain(unit) in ("", "1", "unknown", "none"):
        other = _has(rf"decade|period|scenario|^years?$|{_ENSEMBLE}$", title)
        unit = title if other and not _has("month", title) else ""
    return f"{name} {unit}".strip(), labels


def _months_named(text: str) -> list[int]:
    spelled = set(re.sub(r"\bsept\b", "sep", words(text)).split())
    names = enumerate((name.lower() for name in MONTH_NAMES), 1)
    return [month for month, name in names if spelled & {name, name[:3]}]


def _month_in(label: str, dates: bool) -> int:
    """The one month that a label names, by word, number or (if `dates`) date; else 0."""
    patterns = [r"\b(?:months?|mon|mo) (\d\d?)\b"]
    patterns += [r"\b(?:19|20|21)\d\d ?([01]\d)(?: ?[0-3]\d)?\b"] if dates else []
    numbers = [int(n) for pattern in patterns for n in re.findall(pattern, words(label))]
    found = {*_months_named(label), *numbers}
    return found.pop() if len(found) == 1 and found <= set(range(1, 13)) else 0


def with_months(layers: list[WarmingLayer], given: Sequence[int]) -> list[WarmingLayer]:
    """One temperature's layers, with each step's month. `given` is from --warming-months."""
    if all(layer.steps["month"].all() for layer in layers):
        return [_with_settled_stamps(layer, given) for layer in layers]
    found = [_month_in(str(layer), dates=len(layers) > 1) for layer in layers]
    if len(layers) > 1 and not all(found) and not any(x.steps["first_year"].any() for x in layers):
        positions = _positions(layers)
        if len(given) != len(layers):
            raise FileError(
                f"{layers[0].path} has {len(layers)} unlabelled layers. If they are months, give "
                "the month of each in order, as with --warming-months 1-12 or 5-9. If they are "
                "scenarios or periods, choose one with --warming-layer NUMBER. Or label them, as "
                "in 'tmmx July'."
            )
        found = [given[position] for position in positions]
    elif given and found != list(given):
        raise FileError(
            f"--warming-months does not fit the {len(layers)} layer(s) of {layers[0].path}: "
            f"{some(layers, 12)}. It is for several layers that do not name their months."
        )
    return [
        layer if layer.steps["month"].any() else replace(layer, steps=layer.steps.assign(month=m))
        for layer, m in zip(layers, found, strict=True)
    ]


def _with_settled_stamps(layer: WarmingLayer, given: Sequence[int]) -> WarmingLayer:
    """Without bounds, a stamp on the first of a month may mark the end of the month before."""
    steps = layer.steps
    stamped = steps["month"].to_numpy()
    on_the_first = (steps["day"] == 1).all()
    if not given:
        if on_the_first and len(steps) % 12 == 0 and stamped[0] == 2:
            raise FileError(
                f"{layer.path} runs from 1 February to 1 January with no time bounds. If each "
                "month is stamped at its end, as CESM's are, give --warming-months 1-12. If it "
                "does begin with February, give --warming-months 2-1."
            )
        return layer
    months = np.resize(given, len(steps))
    if (months == stamped).all():
        return layer
    if not on_the_first or (months % 12 + 1 != stamped).any():
        raise FileError(
            f"--warming-months does not fit the dates of {layer.path}, which are "
            f"{some(steps['label'])}. Drop the flag, or correct the dates."
        )
    years = steps["first_year"] - (months == 12)
    labels = [f"{year:04d}-{month:02d}" for year, month in zip(years, months, strict=True)]
    return replace(
        layer, steps=steps.assign(month=months, first_year=years, last_year=years, label=labels)
    )


def _positions(layers: list[WarmingLayer]) -> list[int]:
    """Each layer's place in order. Only layers labelled alike, or numbered, can be months."""
    count = len(layers)
    paths = {layer.path for layer in layers}
    parts = [re.fullmatch(r"(.*?) ?(\d*)", words(layer)) for layer in layers]
    stems = {part[1] for part in parts if part}
    numbers = [int(part[2]) for part in parts if part and part[2]]
    last = words(min(stems)).rpartition(" ")[2]
    counted = len(numbers) == count and (
        re.fullmatch(_COUNTER, last) or meanings([last], _EXTREMES)
    )
    if len(paths) == len(stems) == 1 and (counted or len({str(x) for x in layers}) == 1):
        numbers = numbers if len(set(numbers)) == count else list(range(count))
        if max(numbers) <= max(count, 12):
            return [sorted(numbers).index(number) for number in numbers]
    shown = [str(x) if len(paths) == 1 else f"{x} in {x.path.name}" for x in layers]
    flag = "--warming-layer" if layers[0].label else "--warming-variable"
    raise FileError(
        f"Cannot tell which of these in {some(x.path for x in layers)} is the warming, and they "
        f"are not months: {some(shown, 12)}. Choose with {flag} NAME, or average them first."
    )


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
            raise SettingsError("--warming-baseline needs other years in --warming-future.")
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
