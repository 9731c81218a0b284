"""Pollutants, declared as data."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from numbers import Real
from typing import Any

from data_pipeline.errors import SettingsError
from data_pipeline.forms import FINE_PARTICLES, FOURTH_HIGHEST, Form
from data_pipeline.hourly.rules import (
    APPENDIX_U,
    BY_STATISTIC,
    HIGHEST_HOUR,
    MEAN_OF_HOURS,
    HourlyRule,
)
from data_pipeline.season import Season

MAXIMUM = "1st Max Value"
MEAN = "Arithmetic Mean"
"""The two columns of an AirData file that can hold a daily statistic."""
EVF_SHARE_OF_STANDARD = 3 / 70
"""The paper calls a change of 3 ppb extreme, and ozone's standard is 70 ppb."""
EVF_SOURCES = ("paper", "convention", "user")
WHOLE_YEAR = Season(1, 12)
ANY_STATISTIC = "daily value"
POLLUTANTS: dict[str, Pollutant] = {}
"""The built-in ones by name, which are added below."""


@dataclass(frozen=True, kw_only=True)
class Pollutant:
    """What to read and how to label it.

    Only `name`, `unit` and `standard` are required. Reading EPA's files also needs `code` and,
    where EPA reports several, `durations`.

    Parameters
    ----------
    name : str
        One word without slashes, since it names folders.
    unit : str
        The unit of all values and results, such as "ppb" or "µg/m³".
    standard : float
        The daily standard, in `unit`.
    label : str, optional
        The name as used mid-sentence. Default: `name`.
    statistic : str, default "daily value"
        What a day's value is, such as "daily maximum 8-hour average" or "daily mean".
    season : Season or str, default the whole year
        The months that a study covers unless it is given others.
    evf_threshold : float, optional
        For the extreme value fraction, the change above which a cell is extreme, in `unit`.
        Default: 3/70 of the standard.
    evf_source : {"paper", "convention", "user"}, optional
        Whose threshold that is. Default: "user" if one is given, and otherwise "convention".
    code : str, optional
        EPA's five-digit parameter code.
    durations : tuple of str, optional
        The `Sample Duration` labels to keep.
    column : str, default "Arithmetic Mean"
        The AirData column that holds the statistic. The other is "1st Max Value".
    download_column : str, optional
        The same column in a "Download Daily Data" file.
    file_unit : str, optional
        The unit of an EPA file whose unit column was deleted. Default: `unit`.
    limits : (float, float), default (-90, 1e6)
        Values outside these, in `unit`, are taken for missing-value codes.
    whole_numbers : bool, default False
        Values are as a rule whole in `unit`, so one converted from another keeps three decimals.
    exceedance_is_complete : bool, default False
        A day above the standard counts however few hours it has.
    rounding : float, default 0
        Values are rounded to a multiple of this, in `unit` and halves up, before they meet the
        standard. 0 leaves them as they are.
    truncated : bool, default False
        They are cut down to that multiple instead.
    forms : tuple of dict, optional
        How its design values are made, with the daily standard's first. Each has a `name`, and a
        `rank` or a `percentile` of the year's days, or neither for the mean of its quarters. It may
        have a `standard` of its own, and the `decimals` to which it is rounded. Default: EPA's, for
        a built-in `name` with its own `unit` and `statistic`.
    hourly : dict, optional
        How a day's value is made from hourly data. Hours are averaged in windows of `window` hours,
        which need `fewest_hours` and start at each hour from `first_start` to `last_start`. The day
        takes the "max", "min" or "mean" `of_windows`, and needs `fewest_windows`. Means are rounded
        to `decimals` or, with their hours, `truncated`. If `zero_filled`, a window with too few
        hours counts when it exceeds the standard with zero for the rest. Keys left out, and the
        default, are EPA's for a built-in `name` with its own `unit` and `statistic`, and otherwise
        those of the statistics "daily mean" and "daily maximum 1-hour average".

    Raises
    ------
    DataError
        If a value is not usable.

    Examples
    --------
    >>> benzene = Pollutant(name="benzene", unit="ppb", standard=7)
    >>> benzene.evf_threshold, str(benzene.season)
    (0.3, '1-12')
    """

    name: str
    unit: str
    standard: float
    label: str = ""
    statistic: str = ANY_STATISTIC
    season: Season = WHOLE_YEAR
    evf_threshold: float = 0.0
    evf_source: str = ""
    code: str = ""
    durations: tuple[str, ...] = ()
    column: str = MEAN
    download_column: str = ""
    file_unit: str = ""
    limits: tuple[float, float] = (-90.0, 1e6)
    whole_numbers: bool = False
    exceedance_is_complete: bool = False
    rounding: float = 0.0
    truncated: bool = False
    forms: tuple[Form, ...] = ()
    hourly: HourlyRule | None = None

    def __post_init__(self) -> None:
        values = vars(self)  # The instance is frozen, but its dictionary is not.

        def require(key: str, holds: object, need: str) -> None:
            if not holds:
                raise SettingsError(f"The pollutant's {key} is {values[key]!r}. It must be {need}.")

        durations = self.durations if isinstance(self.durations, list | tuple) else [self.durations]
        limits = tuple(self.limits) if isinstance(self.limits, list | tuple) else ()
        values.update(
            season=Season.parse(self.season),
            code=str(self.code),
            durations=tuple(durations),
            limits=limits,
        )
        for field in fields(self):
            if field.type == "str":
                require(field.name, isinstance(values[field.name], str), "text in quotes")
            if field.type == "bool":
                require(field.name, isinstance(values[field.name], bool), "true or false")
        is_word = re.fullmatch(r"\w[\w.+-]*", self.name)
        require("name", is_word, "a word without spaces or slashes, since it names folders")
        require("unit", self.unit.strip(), "a unit such as ppb")
        require("standard", _finite(self.standard) > 0, "a positive number")
        require("evf_threshold", _finite(self.evf_threshold) >= 0, "a positive number")
        require("rounding", _finite(self.rounding) >= 0, "0 or more")
        require("evf_source", self.evf_source in ("", *EVF_SOURCES), f"in {EVF_SOURCES}")
        require("code", re.fullmatch(r"(\d{5})?", self.code), "five digits")
        require("durations", all(isinstance(label, str) for label in durations), "text")
        is_range = len(limits) == 2 and _finite(limits[0]) < _finite(limits[1])
        require("limits", is_range, "[lowest, highest]")
        require("forms", isinstance(self.forms, list | tuple), "a list of tables")
        forms = tuple(map(Form.of, self.forms))
        hourly = BY_STATISTIC.get(self.statistic)
        base = POLLUTANTS.get(self.name)
        if base and self.unit == base.unit and self.statistic in (base.statistic, ANY_STATISTIC):
            forms = forms or base.forms
            hourly = base.hourly
        if self.hourly is not None:
            hourly = (hourly or HIGHEST_HOUR).changed(self.hourly)
        require("forms", len({form.name for form in forms}) == len(forms), "named differently")

        conventional = f"{self.standard * EVF_SHARE_OF_STANDARD:.12g}"
        values.update(
            forms=forms,
            hourly=hourly,
            label=self.label or self.name,
            file_unit=self.file_unit or self.unit,
            standard=float(self.standard),
            rounding=float(self.rounding),
            evf_source=self.evf_source or ("user" if self.evf_threshold else "convention"),
            evf_threshold=float(self.evf_threshold or conventional),
        )

    @property
    def is_ozone_in_ppb(self) -> bool:
        """Whether the checks that are made for ozone, whose thresholds are in ppb, apply.

        Examples
        --------
        >>> Pollutant(name="ozone", unit="ppm", standard=0.07).is_ozone_in_ppb
        False
        """
        return self.name == "ozone" and self.unit == "ppb"

    def least_exceedance(self, standard: float | None = None) -> float:
        """The least daily value that exceeds a standard. Compare values to it with `>=`.

        The rounding is that of 40 CFR Part 50: the result is standard + rounding / 2, or
        standard + rounding where values are truncated. A standard that is not a multiple of
        `rounding` is some other body's, and any value above it exceeds it.

        Parameters
        ----------
        standard : float, optional
            In `unit`. Default: the pollutant's own.

        Returns
        -------
        float
            In `unit`.

        Examples
        --------
        >>> Pollutant.from_mapping({"name": "ozone"}).least_exceedance()
        71.0
        >>> Pollutant.from_mapping({"name": "pm10"}).least_exceedance(100)
        105.0
        """
        level = float(self.standard if standard is None else standard)
        if not self.rounding or not round(level / self.rounding, 9).is_integer():
            return math.nextafter(level, math.inf)
        return round(level + self.rounding * (1 if self.truncated else 0.5), 9)

    @classmethod
    def from_mapping(cls, table: Mapping[str, Any]) -> Pollutant:
        """Build one from a mapping, such as a table of a TOML file.

        Parameters
        ----------
        table : mapping
            The parameters of `Pollutant`. A built-in `name` supplies those left out, unless the
            table gives it another `unit`.

        Returns
        -------
        Pollutant

        Examples
        --------
        >>> stricter = Pollutant.from_mapping({"name": "pm25", "standard": 14})
        >>> stricter.code, stricter.evf_threshold
        ('88101', 0.6)
        """
        known = [field.name for field in fields(cls)]
        for key in table:
            if key not in known:
                raise SettingsError(
                    f"A pollutant has no setting {key!r}. Use only: {', '.join(known)}."
                )
        values: dict[str, Any] = {}
        base = POLLUTANTS.get(str(table.get("name")))
        if base and table.get("unit", base.unit) == base.unit:
            values = base.to_mapping() | {"forms": (), "hourly": None}
            if "evf_threshold" in table or base.evf_source == "convention":
                del values["evf_threshold"], values["evf_source"]
        values.update(table)
        missing = [key for key in ("name", "unit", "standard") if key not in values]
        if missing:
            raise SettingsError(f"The pollutant's table needs {' and '.join(missing)}.")
        return cls(**values)

    def to_mapping(self) -> dict[str, Any]:
        """The pollutant's parameters as plain values.

        Returns
        -------
        dict
            JSON can hold it, and `from_mapping` reads it back.

        Examples
        --------
        >>> Pollutant(name="benzene", unit="ppb", standard=7).to_mapping()["season"]
        '1-12'
        """
        return dict(
            vars(self),
            durations=list(self.durations),
            limits=list(self.limits),
            forms=[asdict(form) | {"schedules": list(form.schedules)} for form in self.forms],
            hourly=self.hourly and asdict(self.hourly),
            season=str(self.season),
        )


def _finite(value: Any) -> float:
    """A finite number as it is, and NaN, which fails every comparison, for anything else."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return value if is_number and math.isfinite(value) else math.nan


_BUILT_IN = (
    Pollutant(
        name="ozone",
        statistic="daily maximum 8-hour average",
        unit="ppb",
        standard=70,
        season=Season(5, 9),
        evf_threshold=3.0,
        evf_source="paper",
        code="44201",
        durations=("8-HR RUN AVG BEGIN HOUR",),
        column=MAXIMUM,
        download_column="Daily Max 8-hour Ozone Concentration",
        file_unit="ppm",
        limits=(-8, 600),
        whole_numbers=True,
        exceedance_is_complete=True,
        rounding=1,
        truncated=True,
        forms=(FOURTH_HIGHEST,),
        hourly=APPENDIX_U,
    ),
    Pollutant(
        name="pm25",
        label="PM2.5",
        statistic="daily mean",
        unit="µg/m³",
        standard=35,
        code="88101",
        durations=("24 HOUR", "24-HR BLK AVG"),
        download_column="Daily Mean PM2.5 Concentration",
        limits=(-20, 5000),
        rounding=1,
        forms=FINE_PARTICLES,
        hourly=replace(MEAN_OF_HOURS, decimals=1, truncated=True, zero_filled=True),
    ),
    Pollutant(
        name="pm10",
        label="PM10",
        statistic="daily mean",
        unit="µg/m³",
        standard=150,
        code="81102",
        durations=("24 HOUR", "24-HR BLK AVG"),
        download_column="Daily Mean PM10 Concentration",
        limits=(-60, 50_000),
        rounding=10,
        hourly=replace(MEAN_OF_HOURS, decimals=0, truncated=True, zero_filled=True),
    ),
    Pollutant(
        name="no2",
        label="NO2",
        statistic="daily maximum 1-hour average",
        unit="ppb",
        standard=100,
        code="42602",
        durations=("1 HOUR",),
        column=MAXIMUM,
        download_column="Daily Max 1-hour NO2 Concentration",
        limits=(-8, 990),
        rounding=1,
        forms=(Form(name="1-hour", percentile=98),),
        hourly=replace(HIGHEST_HOUR, decimals=1, truncated=True),
    ),
    Pollutant(
        name="co",
        label="CO",
        statistic="daily maximum 8-hour average",
        unit="ppm",
        standard=9,
        code="42101",
        durations=("8-HR RUN AVG END HOUR",),
        column=MAXIMUM,
        download_column="Daily Max 8-hour CO Concentration",
        limits=(-2, 60),
        rounding=1,
        # A window belongs to the day on which it ends.
        hourly=HourlyRule(window=8, fewest_hours=6, first_start=-7, last_start=16, decimals=1),
    ),
    Pollutant(
        name="so2",
        label="SO2",
        statistic="daily maximum 1-hour average",
        unit="ppb",
        standard=75,
        code="42401",
        durations=("1 HOUR",),
        column=MAXIMUM,
        download_column="Daily Max 1-hour SO2 Concentration",
        limits=(-8, 9000),
        rounding=1,
        forms=(Form(name="1-hour", percentile=99),),
        hourly=replace(HIGHEST_HOUR, decimals=1, truncated=True),
    ),
)
POLLUTANTS.update({pollutant.name: pollutant for pollutant in _BUILT_IN})


def get_pollutant(pollutant: str | Pollutant) -> Pollutant:
    """Look a name up, as typed ("PM2.5", "O3"); a `Pollutant` is returned as it is."""
    if isinstance(pollutant, Pollutant):
        return pollutant
    name = re.sub(r"[\s._-]", "", str(pollutant).lower())
    name = "ozone" if name == "o3" else name
    if name not in POLLUTANTS:
        raise SettingsError(
            f"Unknown pollutant {pollutant!r}. Choose from {', '.join(POLLUTANTS)}, "
            "or define your own in a settings file."
        )
    return POLLUTANTS[name]
