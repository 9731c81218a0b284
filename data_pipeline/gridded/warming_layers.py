"""Which layers of a warming file are for which temperature and month, without reading values."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipeline.covariates import TEMPERATURES
from data_pipeline.errors import FileError, SettingError
from data_pipeline.gridded.fields import GridField, fields_in
from data_pipeline.gridded.opening import open_raw
from data_pipeline.gridded.units import checked_unit, conversion
from data_pipeline.gridded.variables import (
    HIGH_CHANGE,
    LOW_CHANGE,
    MEAN_CHANGE,
    meanings,
    plain,
    words,
)
from data_pipeline.season import MONTH_NAMES
from data_pipeline.tally import some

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
            raise SettingError("--warming-variable takes one name, or the high's and the low's.")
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
