"""The flags that settle what a user's files leave open, checked once for every reader."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from data_pipeline.day_end import DAY_ENDS
from data_pipeline.errors import SettingsError
from data_pipeline.hourly.rules import CLOCKS, HOUR_STAMPS, utc_offset
from data_pipeline.pollutants import POLLUTANTS, Pollutant
from data_pipeline.tables.cells import check_date_order
from data_pipeline.units import concentration_factor, station_temperature_unit


@dataclass(frozen=True)
class Options:
    """How monitors and weather are read. `read_monitors` and `sample_weather` describe each."""

    pollutant: Pollutant = POLLUTANTS["ozone"]
    events: str = "keep"
    date_order: str | None = None
    unit: str | None = None
    """Of the pollutant's values."""
    columns: Mapping[str, str] = field(default_factory=dict)
    position: tuple[float, float] | None = None
    drop_stuck: bool = True
    weather_unit: str | None = None
    """Of temperatures that state none."""
    day_ends: str | None = None
    """Of days of weather whose end is not declared: "morning" or "midnight"."""
    utc_offset: float | None = None
    """The hours from UTC of the sites' standard time."""
    clock: str | None = None
    """Of hourly times that name none: one of `CLOCKS`."""
    hour_stamps: str | None = None
    """Which side of its hour a time is, where the table does not show it."""

    def __post_init__(self) -> None:
        values = vars(self)  # The instance is frozen, but its dictionary is not.
        pollutant = self.pollutant
        if self.events not in ("keep", "drop-flagged"):
            raise SettingsError(f"Unknown events choice {self.events!r}. Use keep or drop-flagged.")
        check_date_order(self.date_order)
        if self.unit is not None and math.isnan(concentration_factor(self.unit, pollutant)):
            raise SettingsError(
                f"Cannot convert {pollutant.label} from {self.unit!r} to {pollutant.unit}. "
                f"Convert the values to {pollutant.unit} and leave --unit out."
            )
        if not isinstance(self.columns, Mapping) or not all(
            isinstance(heading, str) for heading in self.columns.values()
        ):
            raise SettingsError(
                f"Cannot use the columns {self.columns!r}. Give them like {{'value': 'MDA8'}}."
            )
        if self.position is not None:
            numbers = pd.to_numeric(pd.Series(self.position), errors="coerce").tolist()
            if len(numbers) != 2 or not (abs(numbers[0]) <= 90 and -180 <= numbers[1] <= 360):
                raise SettingsError(
                    f"Cannot use the position {self.position}. Give LAT LON, like 40.74 -111.87."
                )
            lat, lon = map(float, numbers)
            values["position"] = (lat, round(lon - 360 if lon > 180 else lon, 10))
        if self.weather_unit:
            name = station_temperature_unit(self.weather_unit)
            if not name:
                raise SettingsError(
                    f"--weather-unit is {self.weather_unit!r}. Give C, F, K, or tenths (of a °C)."
                )
            values["weather_unit"] = name
        if self.utc_offset is not None:
            values["utc_offset"] = utc_offset(self.utc_offset)
        choices = {
            "--weather-day-ends": (self.day_ends, DAY_ENDS),
            "--clock": (self.clock, CLOCKS),
            "--hour-stamps": (self.hour_stamps, HOUR_STAMPS),
        }
        for flag, (given, known) in choices.items():
            if given not in (None, *known):
                raise SettingsError(f"{flag} is {' or '.join(known)}, not {given!r}.")
