"""What every output says about a run: its labels, its headline case and its colour scale.

Text as it may leave the machine: with no local folder, user name or secret of an address.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from data_pipeline import Season
from data_pipeline.covariates import LOW
from data_pipeline.errors import SettingsError
from data_pipeline.sources import without_secrets
from data_pipeline.weather.station_layouts import is_humidity
from maps.boundaries import CREDIT, cities
from maps.panels import Scale
from ozone.analyses.regions import latest
from ozone.prepare.target import OVERALL
from ozone.recipes import MAIN_MODEL
from ozone.response.scenarios import TEMPERATURE_ONLY
from ozone.store.files import read_csv
from ozone.store.saved_run import SavedRun

_WORD_START = r"""(?<![^\s'"`(=\[,])"""
_PATH = re.compile(
    _WORD_START
    + r"""
    (?: [A-Za-z]: | ~[\w.-]* | \.\.? | \\ | file:/{0,2} )?  # a drive, a home or a share,
    [/\\]
    (?: (?:[^\s/\\.,;:]+\ ){0,4} [^\s/\\]+ [/\\]+ )*    # folders, whose names may have spaces,
    (?<=[/\\]) [^\s/\\'"`]*? (?=[.,;:)\]]*(?:[\s'"`]|$))  # and the last name
    """,
    re.VERBOSE,
)


def public(text: str, paths: Iterable[str] = ()) -> str:
    r"""Return text in which each path is cut to its file's name, and addresses have no secrets.

    ``paths`` are known to be paths, though they may be relative or have spaces anywhere.

    >>> public(r"See /home/Jo Doe/in/a.csv, C:\Users\jo\b.nc or ~/jo (1 ppb / °C, highs/lows).")
    'See a.csv, b.nc or a folder (1 ppb / °C, highs/lows).'
    >>> public("From https://jo:word@example.org/a.csv?key=1 and jo/my data/c", ["jo/my data/c"])
    'From https://example.org/a.csv and a folder'
    """
    text = without_secrets(text)
    for path in sorted(paths, key=len, reverse=True):
        if path and "://" not in path:
            # A single word is taken for the path only where more of a path follows it.
            within = r"(?:[/\\][^\s'\"`,;:)]*\w)" + "?" * (len(PureWindowsPath(path).parts) > 1)
            whole = _WORD_START + re.escape(path.rstrip("/\\")) + within + r"(?![\w-])"
            text = re.sub(whole, _shortened, text)
    return _PATH.sub(_shortened, text)


def _shortened(found: re.Match[str]) -> str:
    """A folder's own name may be a user's, so only a file's is kept."""
    if not re.search(r"\w", found[0]):
        return found[0]
    path = PureWindowsPath(found[0])
    is_file = path.suffix and path.parent.name.lower() not in ("home", "users")
    return path.name if is_file else "a folder"


CASE = ("model", "quantile", "delta", "period")
BOUNDS = ("change", "lower", "upper")
SYNTHETIC = "SYNTHETIC DATA: a demonstration from made-up inputs, not a finding."
_SLOPES = {
    "conventional": "Conventional, observed",
    "network_conventional": "Conventional, network",
    "network_tmmx": "Highs shifted",
    "network_both": "Both shifted",
}
PAPER = TEMPERATURE_ONLY.name
_MODEL_NAMES = {
    "silu-resnet": "SiLU ResNet",
    "relu-fnn": "ReLU FNN",
    "silu-resnet-humidity": "SiLU ResNet with humidity",
    "climatology": "Climatology",
}


class View:
    """A study, with the choices that keep its tables, figures and report in agreement.

    Regional tables are those in `folder`, if they were just written there, or else the study's.
    """

    def __init__(self, study: SavedRun, folder: Path | None = None) -> None:
        self.study = study
        self.regions_from = latest(study, folder or study.path)
        self._tables: dict[str, pd.DataFrame | None] = {}
        self.record = study.record
        self.response, self.grid, self.filled = study.response, study.grid, study.filled
        self.monitors = study.monitors[["site", "lat", "lon"]]
        self.own_monitors = study.monitors[study.monitors["inside"]]
        self.answers = {scenario.name: scenario.label for scenario in study.scenarios}
        self.pollutant: dict[str, Any] = study.record["pollutant"]
        self.unit: str = self.pollutant["unit"]
        self.models, self.quantiles, self.deltas, self.periods = (
            self.response[dim].to_numpy().tolist() for dim in CASE
        )
        self.months = [period for period in self.periods if period != OVERALL]
        self.quantile: float = min(self.quantiles, key=lambda level: abs(level - 0.5))
        self.delta: float = min(self.deltas, key=lambda delta: (delta == 0, abs(delta - 1), -delta))

    def table(self, name: str) -> pd.DataFrame | None:
        """Return a table of the run, read only once, or None if the run has none of that name."""
        if name not in self._tables:
            folder = self.regions_from if name.startswith("regions/") else self.study.path
            path = folder / f"{name}.csv"
            self._tables[name] = read_csv(path) if path.is_file() else None
        return self._tables[name]

    def needed(self, name: str) -> pd.DataFrame:
        """Return a table that every run has."""
        table = self.table(name)
        return self.study.table(name) if table is None else table

    @cached_property
    def cities(self) -> pd.DataFrame:
        """The region's cities and towns, largest first."""
        region, towns = self.grid.region, cities()
        if region.states:
            return towns[towns["state"].isin(region.states)]
        return towns[region.holds(towns["lat"], towns["lon"])]

    @cached_property
    def slopes(self) -> pd.DataFrame:
        """`slopes.csv` for the region's monitors, with their places."""
        slopes = self.study.table("slopes").dropna(subset="conventional")
        halves = slopes["half"].map(lambda half: "–".join(dict.fromkeys(half.split("-"))))
        return slopes.assign(half=halves).merge(self.own_monitors[["site", "lat", "lon"]])

    @property
    def slope_names(self) -> dict[str, str]:
        """The columns of `slopes` to show. With no lows, shifting both is shifting the highs."""
        return {k: name for k, name in _SLOPES.items() if self.has_lows or k != "network_both"}

    @cached_property
    def has_intervals(self) -> bool:
        return "lower" in self.response and bool(self.response["lower"].notnull().any())

    @property
    def has_humidity(self) -> bool:
        return len(self.answers) > 1

    @property
    def held_humidity(self) -> str:
        """The covariates that are measures of humidity, which even temperatures alone hold."""
        return ", ".join(filter(is_humidity, self.study.settings.covariates))

    @property
    def has_lows(self) -> bool:
        return LOW in self.record.get("variables", [LOW])

    @cached_property
    def has_exceedances(self) -> bool:
        days = self.response.get("exceedance_days")
        return days is not None and bool(days.notnull().any())

    @property
    def has_pattern(self) -> bool:
        """Whether Δ multiplies a field of warming, and is not itself in °C."""
        return "warming" in self.response

    def case(self, **chosen: Any) -> dict[str, Any]:
        """Return the headline model, level, Δ and period, with any that are `chosen` instead."""
        case = dict(zip(CASE, (MAIN_MODEL, self.quantile, self.delta, OVERALL), strict=True))
        return case | {dim: self._offered(dim, value) for dim, value in chosen.items()}

    def _offered(self, dim: str, wanted: Any) -> Any:
        offered = self.response[dim].to_numpy().tolist()
        for value in offered:
            if _spelling(value) == _spelling(wanted):
                return value
        choices = ", ".join(map(str, offered))
        raise SettingsError(f"This run has no {dim} {wanted!r}. Choose from: {choices}.")

    def field(self, name: str, **chosen: Any) -> np.ndarray:
        """Return a variable over (y, x) for one case. One that the run lacks is all NaN."""
        if name not in self.response:
            return np.full(self.grid.mask.shape, np.nan)
        return select(self.response[name], self.case(**chosen)).transpose("y", "x").to_numpy()

    def answer(self, scenario: str, name: str = "change", **chosen: Any) -> np.ndarray:
        """Return `change`, `lower` or `upper` under one of the `answers`."""
        if scenario == PAPER:
            return self.field(name, **chosen)
        return self.field(f"scenario_{name}", scenario=scenario, **chosen)

    def area_mean(self, field: np.ndarray, cells: np.ndarray | None = None) -> float:
        """Return a field's mean over some cells or all, each counting for its part of the region.

        For a field of true and false, that is a share of the area.
        """
        cells = self.grid.mask if cells is None else cells
        return float(np.average(field[cells], weights=self.grid.areas[cells] + 1e-9))

    def supported(self, delta: float | None = None) -> np.ndarray:
        chosen = {} if delta is None else {"delta": delta}
        return self.filled & (self.field("supported", **chosen) == 1)

    def spans_zero(self, lower: str = "lower", upper: str = "upper", **chosen: Any) -> np.ndarray:
        return (self.field(lower, **chosen) <= 0) & (self.field(upper, **chosen) >= 0)

    @cached_property
    def scale(self) -> Scale:
        """The one colour scale of the response, for every model, level, Δ and period."""
        changes = [self.response["change"].sel(model=MAIN_MODEL)]
        changes += [self.response["scenario_change"]] if self.has_humidity else []
        supported = self.response["supported"] == 1
        values = [change.where(supported) if supported.any() else change for change in changes]
        return Scale.fitting(
            f"Change in {self.label} ({self.unit})", np.concatenate(values, axis=None)
        )

    @property
    def label(self) -> str:
        """The pollutant as it reads within a sentence: ozone, but PM2.5."""
        return _in_sentence(self.pollutant["label"])

    @property
    def measure(self) -> str:
        """The pollutant with its daily statistic."""
        return f"{_in_sentence(self.pollutant['statistic'])} {self.label}"

    @property
    def standard(self) -> str:
        return f"{self.pollutant['standard']:g} {self.unit}"

    @property
    def region(self) -> str:
        name = self.grid.region.name
        return f"the {name}" if name.startswith("District of") else name

    @property
    def sources(self) -> list[str]:
        """Where the monitors' values and the weather came from, as sentences."""
        return [public(line).rstrip(".") + "." for line in self.record["credits"]]

    @property
    def credits(self) -> list[str]:
        return [*self.sources, f"{CREDIT}."]

    @property
    def banner(self) -> str:
        return SYNTHETIC if self.record["synthetic"] else ""

    @property
    def train_years(self) -> str:
        return year_runs(self.record["settings"]["train_years"])

    @property
    def weather_years(self) -> str:
        """The years over whose weather the days above the standard are averaged."""
        years = self.response.coords.get("year")
        return year_runs([self.record["settings"]["year"]] if years is None else years.data)

    def when(self, period: str = OVERALL) -> str:
        """Return a period in words, with the year whose temperatures were warmed."""
        first, last = (self.months[0], self.months[-1]) if period == OVERALL else (period, period)
        start, end = self._year_of(first), self._year_of(last)
        if first == last:
            return f"{first} {start}"
        return f"{first} to {last} {end}" if start == end else f"{first} {start} to {last} {end}"

    def _year_of(self, month: str) -> int:
        """Return a month's year. A season is named by the year that it starts in."""
        return self.record["settings"]["year"] + (
            Season.parse(month).first < Season.parse(self.months[0]).first
        )

    def shift(self, delta: float | None = None) -> str:
        """Return a Δ as a short label."""
        delta = self.delta if delta is None else delta
        text = f"{delta:g} × pattern" if self.has_pattern else f"{delta:+g} °C"
        return text.replace("-", "−")

    def scenario(self, delta: float | None = None) -> str:
        """Return a Δ as a phrase."""
        delta = self.delta if delta is None else delta
        if self.has_pattern:
            times = "" if delta == 1 else f"{delta:g} times ".replace("-", "−")
            return f"{times}the given warming pattern"
        return f"{abs(delta):g} °C of {'cooling' if delta < 0 else 'warming'}"


def select(array: xr.DataArray, case: dict[str, Any]) -> xr.DataArray:
    """Select a case along those of its dimensions that the array has."""
    return array.sel({dim: value for dim, value in case.items() if dim in array.dims})


def model_name(model: str) -> str:
    return _MODEL_NAMES.get(model, model)


def level_name(level: float) -> str:
    """Return a level with two decimals, or more if it has them.

    >>> level_name(0.5), level_name(0.975)
    ('0.50', '0.975')
    """
    return f"{level:g}".ljust(4, "0")


def day_name(level: float) -> str:
    """Return a level for readers who do not know quantiles.

    >>> day_name(0.5), day_name(0.87), day_name(0.025)
    ('typical day', 'high day (87%)', 'low day (2.5%)')
    """
    if level == 0.5:
        return "typical day"
    return f"{'high' if level > 0.5 else 'low'} day ({100 * level:g}%)"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def year_runs(years: Iterable[int]) -> str:
    """Return years with consecutive ones as ranges.

    >>> year_runs([2005, 2006, 2007, 2010])
    '2005–2007, 2010'
    """
    ordered = np.array(sorted(years))
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)


def _in_sentence(text: str) -> str:
    first = text.split(" ")[0]
    return text[:1].lower() + text[1:] if first.isalpha() and first.istitle() else text


def _spelling(value: Any) -> str:
    return value.casefold() if isinstance(value, str) else f"{value:.10g}"
