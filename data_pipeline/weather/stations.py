"""Tables as a source of weather: each place takes one station's values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.covariates import COVARIATES, HIGH, TEMPERATURES
from data_pipeline.errors import CoverageError
from data_pipeline.grids.nearest import nearest_cells
from data_pipeline.notes import Notes, file_names, first_few, grouped
from data_pipeline.options import Options
from data_pipeline.season import MONTH_NAMES, Season
from data_pipeline.tables.cells import known_site
from data_pipeline.weather.coverage import season_days
from data_pipeline.weather.gridded import Weather
from data_pipeline.weather.station_tables import StationTable, check_repeats

STATION_KM = 50.0
ANY_DISTANCE_KM = 10_000.0
SAME_PLACE_KM = 0.01
IN_THE_CELL_KM = 14.2
"""From a 20 km cell's centre to its corner: however short the reach, a station serves its cell."""
WELL_KEPT = 0.5
"""The share of every season's days that a station must have to be preferred."""
MOST_ROWS_LACKING = 0.5
"""The share of a year's monitor-days that may lack a variable."""
FEWEST_DAYS_IN_A_MONTH = 4


@dataclass(frozen=True, eq=False)
class StationWeather:
    """Weather and other covariates from tables, for the seasons of `years`, as a `WeatherSource`.

    Weather reaches `km` from its station. A user's own covariate is held fixed under warming and
    only sets the scene, so a cell takes the nearest however far. A monitor never takes it from
    another monitor.
    """

    tables: Sequence[StationTable]
    covariates: tuple[str, ...]
    inputs: list[dict[str, str]]
    season: Season
    years: Sequence[int]
    km: float
    options: Options

    @property
    def key(self) -> Any:
        read_as = [table.variables for table in self.tables]
        return [self.inputs, read_as, self.season, self.years, self.km, self.options]

    @property
    def notes(self) -> Notes:
        notes = Notes(inputs=self.inputs)
        read_as = []
        for table in self.tables:
            for name in filter(table.variables.get, self.covariates):
                kind = "Weather" if name in COVARIATES else "Covariate"
                read_as.append((f"{kind}: {table.variables[name]}", table.name))
                notes.credits.append(table.credit)
        for reading, paths in grouped(read_as).items():
            notes.readings.append(f"{reading} in {file_names(paths, 1)}.")
        return notes

    @property
    def positions(self) -> pd.DataFrame:
        """lat and lon of the stations that have the first of the covariates."""
        return self._series[0].stations[["lat", "lon"]]

    def require(self, train_years: Sequence[int], target_year: int | None) -> None:
        """Refuse tables that lack a training year, or temperatures in a month of the target."""
        for series in self._series:
            names = series.names
            dates = series.values.index.unique("date")
            years = self.season.year_of(dates)
            # A year inside the record may be one without monitors too. The join will see.
            span = range(years.min(), years.max() + 1) if len(years) else ()
            if absent := [year for year in train_years if year not in span]:
                raise self._lacking(names, absent, "Change --train-years.")
            if HIGH not in names or target_year is None:
                continue
            if target_year not in years:
                advice = "Choose one of those as --year: it may also be a training year."
                raise self._lacking(names, [target_year], advice)
            months = dates[years == target_year].month
            thin = [
                MONTH_NAMES[month - 1]
                for month in self.season.months
                if (months == month).sum() < FEWEST_DAYS_IN_A_MONTH
            ]
            if thin:
                raise CoverageError(
                    f"The tables have under {FEWEST_DAYS_IN_A_MONTH} days of {first_few(names)} in "
                    f"{first_few(thin, 12)} of {target_year}. Change --year or --season."
                )

    def select(self, names: Sequence[str]) -> "StationWeather":
        return self

    def during(self, days: np.ndarray) -> "StationWeather":
        return self

    def at(self, lat: np.ndarray, lon: np.ndarray, dates: pd.DatetimeIndex) -> Weather:
        values: dict[str, np.ndarray] = {}
        for series in self._series:
            station, _ = series.nearest(lat, lon, self.km if series.is_weather else ANY_DISTANCE_KM)
            in_the_cell, _ = series.nearest(lat, lon, IN_THE_CELL_KM)
            station = np.where(station < 0, in_the_cell, station)
            used, place = np.unique(station, return_inverse=True)
            daily = series.take(np.tile(used, len(dates)), dates.repeat(len(used)))
            for name in series.names:
                values[name] = daily[name].to_numpy().reshape(len(dates), -1)[:, place]
        missing = dates[np.isnan(values[HIGH]).all(axis=1)] if HIGH in values else dates[:0]
        return Weather(values, missing, dates[:0], Notes())

    def at_monitors(
        self, rows: pd.DataFrame, days: np.ndarray, notes: Notes
    ) -> dict[str, np.ndarray]:
        sites = rows.drop_duplicates("site", keep="last").astype({"site": str})
        place = pd.Index(sites["site"]).get_indexer(rows["site"].astype(str))
        years = self.season.year_of(rows["date"])
        values: dict[str, np.ndarray] = {}

        for series in self._series:
            names = first_few(series.names)
            station, km = series.of_monitors(sites, self.km)
            daily = series.take(station[place], rows["date"])
            lacking = daily.isna().any(axis=1).to_numpy()
            served = station[place] >= 0
            share = pd.Series(lacking[served]).groupby(years[served]).mean()
            thin = share[share > MOST_ROWS_LACKING]
            if len(thin):
                raise CoverageError(
                    f"The tables lack {names} on {thin.min():.0%} or more of the monitors' days in "
                    f"{first_few(thin.index, 12)}. Add the values, or change --train-years."
                )
            values |= {name: daily[name].to_numpy() for name in series.names}

            lost = sites["site"][station < 0]
            if len(lost):
                where = "in the tables"
                if series.is_weather:
                    where = f"within {self.km:g} km (--station-km)"
                notes.warnings.append(
                    f"{len(lost):,} site(s) have no {names} {where} and are left out: "
                    f"{first_few(lost)}."
                )
            station_names = series.stations["station"].to_numpy()[station]
            pairs = [
                f"{name} for {site} ({distance:.0f} km)"
                for name, site, distance in zip(station_names, sites["site"], km, strict=True)
                if 0 < distance < np.inf
            ]
            if pairs:
                notes.readings.append(f"Stations for {names}: {first_few(pairs, 4)}.")
        return values

    @cached_property
    def _series(self) -> list["StationSeries"]:
        """The temperatures together, then each other covariate alone."""
        temperatures = [name for name in self.covariates if name in TEMPERATURES]
        others = [[name] for name in self.covariates if name not in TEMPERATURES]
        return [
            StationSeries.of(self._having(names), names, self.season, self.years)
            for names in [temperatures, *others]
            if names
        ]

    def _having(self, names: Sequence[str]) -> list[StationTable]:
        return [table for table in self.tables if table.variables.keys() & names]

    def _lacking(self, names: list[str], years: list[int], advice: str) -> CoverageError:
        """The error for seasons that the tables lack, which lists those that they have."""
        tables = self._having(names[:1])
        dates = pd.concat(table.rows.dropna(subset=names[0])["date"] for table in tables)
        held = np.unique(self.season.year_of(dates[self.season.contains(dates)]))[::-1]
        return CoverageError(
            f"There is no {first_few(names)} for the season of {first_few(years, 12)} in "
            f"{first_few(table.name for table in tables)}, only for "
            f"{first_few(held, 30) or 'other months'}. {advice}"
        )


@dataclass(frozen=True)
class StationSeries:
    """Variables that must come from one station, such as the high and the low."""

    names: list[str]
    values: pd.DataFrame
    """A column for each variable, indexed by station (its row in `stations`) and date."""
    stations: pd.DataFrame
    """station, lat, lon; whether it is a `monitor` itself, and whether it is `well_kept`."""

    @classmethod
    def of(
        cls, tables: Sequence[StationTable], names: list[str], season: Season, years: Sequence[int]
    ) -> "StationSeries":
        """The days of these seasons on which a station has all the variables."""
        frames = [table.rows.assign(monitor=table.of_monitors, file=table.name) for table in tables]
        rows = pd.concat(frames, ignore_index=True).dropna(subset=names, how="all")
        rows = rows[rows["date"].isin(season_days(season, years))].sort_values("date")
        check_repeats(rows[~rows["monitor"]], names)
        days = rows.groupby(["station", "date"], as_index=False)[names].mean().dropna()
        per_year = pd.crosstab(days["station"], season.year_of(days["date"]))
        stations = rows.groupby("station")[["lat", "lon", "monitor"]].last().loc[per_year.index]
        stations["well_kept"] = per_year.min(axis=1) >= WELL_KEPT * len(season.dates(years[0]))
        days["station"] = stations.index.get_indexer(days["station"])
        return cls(names, days.set_index(["station", "date"]), stations.reset_index())

    @property
    def is_weather(self) -> bool:
        """Whether it is weather, and not a covariate of the user's own."""
        return self.names[0] in COVARIATES

    def nearest(
        self, lat: np.ndarray, lon: np.ndarray, km: float, *, monitors: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each place's station within `km`, or -1, and its distance.

        A place keeps one station throughout, since a step from one to another would pass for
        weather. A well-kept station is preferred, and a monitor's own record to that. Without
        `monitors`, their records are not used.
        """
        stations = self.stations if monitors else self.stations[~self.stations["monitor"]]
        chosen = np.full(len(lat), -1)
        distance = np.full(len(lat), np.inf)
        for group, reach in [  # each overrides those before it
            (stations, km),
            (stations[stations["well_kept"]], km),
            (stations[stations["monitor"]], SAME_PLACE_KM),
        ]:
            if len(group):
                index, apart = nearest_cells(group["lat"], group["lon"], lat, lon, reach)
                near = np.isfinite(apart)
                chosen[near] = group.index[index[near]]
                distance[near] = apart[near]
        return chosen, distance

    def of_monitors(self, sites: pd.DataFrame, km: float) -> tuple[np.ndarray, np.ndarray]:
        """As `nearest`, for rows of site, lat and lon.

        A monitor's own record is found by its name, so that neighbours keep theirs apart.
        """
        lat, lon = sites[["lat", "lon"]].to_numpy().T
        chosen, distance = self.nearest(lat, lon, km, monitors=self.is_weather)
        monitors = self.stations["station"][self.stations["monitor"]]
        # A spreadsheet may have dropped the leading zero of an AQS code.
        by_name = {name.lstrip("0"): row for row, name in monitors.items() if len(name) == 8}
        by_name |= {name: row for row, name in monitors.items()}
        for place, site in enumerate(sites["site"]):
            row = by_name.get(known_site(site, by_name), by_name.get(site.removeprefix("0")))
            if row is not None:
                chosen[place] = row
                distance[place] = 0
        if (chosen < 0).all():
            _, distance = self.nearest(lat, lon, ANY_DISTANCE_KM)
            raise CoverageError(
                f"No station with {first_few(self.names)} is within {km:g} km of a monitor: the "
                f"nearest is {distance.min():,.0f} km away. Check the positions, or raise "
                "--station-km."
            )
        return chosen, distance

    def take(self, station: np.ndarray, dates: Any) -> pd.DataFrame:
        """The values for pairs of a station and a date."""
        return self.values.reindex(pd.MultiIndex.from_arrays([station, dates])).astype("f4")
