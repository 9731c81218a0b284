"""Tables as a source of weather: each place takes one station's values."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.covariates import COVARIATES, HIGH, TEMPERATURES
from data_pipeline.errors import CoverageError
from data_pipeline.grids.nearest import nearest_cells
from data_pipeline.notes import some
from data_pipeline.season import MONTH_NAMES, Season
from data_pipeline.weather.coverage import season_days
from data_pipeline.weather.gridded import Weather
from data_pipeline.weather.source import MonitorWeather
from data_pipeline.weather.station_tables import StationTable, check_repeats

STATION_KM = 50.0
ANY_DISTANCE_KM, SAME_PLACE_KM = 10_000.0, 0.01
IN_THE_CELL_KM = 14.2
"""From a 20 km cell's centre to its corner: however short the reach, a station serves its cell."""
WELL_KEPT = 0.5
"""The share of every season's days that a station must have to be preferred."""
MOST_ROWS_LACKING = 0.5
FEWEST_DAYS_IN_A_MONTH = 4


@dataclass(frozen=True)
class StationSeries:
    """Variables that must come from one station, such as the high and the low."""

    values: pd.DataFrame
    """A column for each variable, indexed by station (its row in `stations`) and date."""
    stations: pd.DataFrame
    """station, lat, lon; whether it is a `monitor` itself, and whether it is `well_kept`."""

    @classmethod
    def of(
        cls, tables: Sequence[StationTable], names: list[str], season: Season, years: Sequence[int]
    ) -> "StationSeries":
        """The days of these seasons on which a station has all the variables."""
        parts = [t.rows.assign(monitor=t.of_monitors, file=t.name) for t in tables]
        rows = pd.concat(parts, ignore_index=True).dropna(subset=names, how="all")
        rows = rows[rows["date"].isin(season_days(season, years))].sort_values("date")
        check_repeats(rows[~rows["monitor"]], names)
        places = rows.groupby("station")[["lat", "lon", "monitor"]].last()
        days = rows.groupby(["station", "date"], as_index=False)[names].mean().dropna()
        kept = pd.crosstab(days["station"], season.year_of(days["date"]))
        share = kept / len(season.dates(years[0]))
        stations = places.loc[kept.index].assign(well_kept=share.min(axis=1) >= WELL_KEPT)
        days["station"] = stations.index.get_indexer(days["station"])
        return cls(days.set_index(["station", "date"]), stations.reset_index())

    def nearest(self, lat: Any, lon: Any, km: float, among: Any = True) -> tuple[np.ndarray, ...]:
        """Each place's station, or -1, and its distance.

        A place keeps one station throughout, since a step from one to another would pass for
        weather. A well-kept station is preferred, and a monitor's own record to that.
        """
        chosen, distance, stations = np.full(len(lat), -1), np.full(len(lat), np.inf), self.stations
        ranks = [(True, km), (stations["well_kept"], km), (stations["monitor"], SAME_PLACE_KM)]
        for rank, reach in ranks:
            if len(these := stations[np.ones(len(stations), bool) & rank & among]):
                index, found = nearest_cells(these["lat"], these["lon"], lat, lon, reach)
                near = np.isfinite(found)
                chosen[near], distance[near] = these.index[index[near]], found[near]
        return chosen, distance

    def take(self, station: np.ndarray, dates: Any) -> pd.DataFrame:
        """The values for pairs of a station and a date."""
        return self.values.reindex(pd.MultiIndex.from_arrays([station, dates])).astype("f4")


@dataclass(frozen=True)
class StationWeather:
    """Weather and other covariates from tables, for the seasons of ``years``.

    Weather reaches ``km`` from its station. A user's own covariate is held by the shift and only
    sets the scene, so a cell takes the nearest however far; a monitor takes no other monitor's.
    """

    tables: Sequence[StationTable]
    covariates: tuple[str, ...]
    inputs: list[dict[str, str]]
    season: Season
    years: Sequence[int]
    km: float = STATION_KM
    options: Any = None
    """Whatever else decided how the tables were read."""

    @cached_property
    def _series(self) -> list[StationSeries]:
        temperatures = [name for name in self.covariates if name in TEMPERATURES]
        groups = [temperatures, *([name] for name in self.covariates if name not in TEMPERATURES)]
        return [
            StationSeries.of(self._having(names), names, self.season, self.years)
            for names in filter(None, groups)
        ]

    def _having(self, names: Sequence[str]) -> list[StationTable]:
        return [table for table in self.tables if table.variables.keys() & set(names)]

    @property
    def key(self) -> Any:
        read = [sorted(table.variables.items()) for table in self.tables]
        return [self.inputs, read, str(self.season), list(self.years), self.km, repr(self.options)]

    @property
    def credits(self) -> list[str]:
        return list(dict.fromkeys(table.credit for table in self._having(self.covariates)))

    @property
    def readings(self) -> list[str]:
        names: dict[str, list[str]] = {}
        for table in self._having(self.covariates):
            for name in filter(table.variables.__contains__, self.covariates):
                read = (
                    f"{'Weather' if name in COVARIATES else 'Covariate'}: {table.variables[name]}"
                )
                names.setdefault(read, []).append(PurePath(table.name).name)
        return [f"{read} in {some(files, 1)}." for read, files in names.items()]

    def during(self, days: np.ndarray) -> "StationWeather":
        return self

    def require(self, train_years: Sequence[int], target_year: int | None) -> None:
        """Refuse tables that lack a training year, or temperatures in a month of the target."""
        for series in self._series:
            names, dates = list(series.values), series.values.index.unique("date")
            years = self.season.year_of(dates)
            # A year inside the record may be one without monitors too. The join will see.
            span = range(years.min(), years.max() + 1) if len(years) else ()
            if absent := [year for year in train_years if year not in span]:
                raise CoverageError(f"{self._lacking(names, absent)} Change --train-years.")
            if HIGH not in names or target_year is None:
                continue
            if target_year not in years:
                advice = "Choose one of those as --year: it may also be a training year."
                raise CoverageError(f"{self._lacking(names, [target_year])} {advice}")
            days = dates[years == target_year].month.value_counts()
            days = days.reindex(self.season.months, fill_value=0)
            if thin := [MONTH_NAMES[m - 1] for m in days.index[days < FEWEST_DAYS_IN_A_MONTH]]:
                raise CoverageError(
                    f"The tables have under {FEWEST_DAYS_IN_A_MONTH} days of {some(names)} in "
                    f"{some(thin, 12)} of {target_year}. Change --year or --season."
                )

    def _lacking(self, names: list[str], years: list[int]) -> str:
        tables = self._having(names[:1])
        dates = pd.concat(table.rows["date"][table.rows[names[0]].notna()] for table in tables)
        held = np.unique(self.season.year_of(dates[self.season.contains(dates)]))[::-1]
        return (
            f"There is no {some(names)} for the season of {some(years, 12)} in "
            f"{some(table.name for table in tables)}, only for {some(held, 30) or 'other months'}."
        )

    @property
    def positions(self) -> pd.DataFrame:
        """lat and lon of the stations that have the first of the covariates."""
        return self._series[0].stations[["lat", "lon"]]

    def at(
        self, lat: np.ndarray, lon: np.ndarray, periods: Iterable[pd.DatetimeIndex]
    ) -> Iterator[Weather]:
        reaches = [self.km if _is_weather(s) else ANY_DISTANCE_KM for s in self._series]
        chosen = [s.nearest(lat, lon, km)[0] for s, km in zip(self._series, reaches, strict=True)]
        chosen = [
            np.where(station < 0, series.nearest(lat, lon, IN_THE_CELL_KM)[0], station)
            for series, station in zip(self._series, chosen, strict=True)
        ]
        for dates in periods:
            values = {}
            for series, station in zip(self._series, chosen, strict=True):
                used, place = np.unique(station, return_inverse=True)
                found = series.take(np.tile(used, len(dates)), dates.repeat(len(used)))
                for name in found:
                    values[name] = found[name].to_numpy().reshape(len(dates), -1)[:, place]
            missing = dates[np.isnan(values[HIGH]).all(axis=1)] if HIGH in values else dates[:0]
            yield Weather(values, missing, dates[:0], [], self.inputs, self.credits)

    def at_monitors(self, rows: pd.DataFrame, asked: np.ndarray) -> MonitorWeather:
        sites = rows.drop_duplicates("site", keep="last").astype({"site": str})
        place = pd.Index(sites["site"]).get_indexer(rows["site"].astype(str))
        values, farthest = dict[str, np.ndarray](), np.zeros(len(rows))
        warnings, readings = list[str](), list[str]()
        for series in self._series:
            names, (station, km) = some(series.values), self._stations_of(sites, series)
            found = series.take(station[place], rows["date"])
            lacking = found.isna().any(axis=1).to_numpy()
            self._check_years(
                rows["date"][station[place] >= 0], lacking[station[place] >= 0], names
            )
            values |= {name: found[name].to_numpy() for name in found}
            farthest = np.maximum(farthest, np.where(lacking, np.inf, km[place]))
            if len(lost := sites["site"][station < 0]):
                where = (
                    f"within {self.km:g} km (--station-km)"
                    if _is_weather(series)
                    else "in the tables"
                )
                warnings.append(
                    f"{len(lost):,} site(s) have no {names} {where} and are left out: {some(lost)}."
                )
            pairs = zip(
                sites["site"], series.stations["station"].array.take(station), km, strict=True
            )
            if taken := [f"{b} for {a} ({far:.0f} km)" for a, b, far in pairs if 0 < far < np.inf]:
                readings.append(f"Stations for {names}: {some(taken, 4)}.")
        return MonitorWeather(values, farthest, warnings, readings=readings)

    def _stations_of(self, sites: pd.DataFrame, series: StationSeries) -> tuple[np.ndarray, ...]:
        """A monitor's own record is found by its name, so that neighbours keep theirs apart."""
        stations, place = series.stations, (sites["lat"].to_numpy(), sites["lon"].to_numpy())
        among = _is_weather(series) | ~stations["monitor"]
        chosen, km = series.nearest(*place, self.km, among)
        own = stations["station"][stations["monitor"]]
        codes = {name.lstrip("0"): at for at, name in own.items() if len(name) == 8}
        codes |= {name: at for at, name in own.items()}
        named = np.array([codes.get(s, codes.get(s.removeprefix("0"), -1)) for s in sites["site"]])
        chosen, km = np.where(named < 0, chosen, named), np.where(named < 0, km, 0)
        if (chosen < 0).all():
            distance = series.nearest(*place, ANY_DISTANCE_KM)[1].min()
            raise CoverageError(
                f"No station with {some(series.values)} is within {self.km:g} km of a monitor: the "
                f"nearest is {distance:,.0f} km away. Check the positions, or raise --station-km."
            )
        return chosen, km

    def _check_years(self, dates: pd.Series, lacking: np.ndarray, names: str) -> None:
        share = pd.Series(lacking).groupby(self.season.year_of(dates)).mean()
        if len(thin := share[share > MOST_ROWS_LACKING]):
            raise CoverageError(
                f"The tables lack {names} on {thin.min():.0%} or more of the monitors' days in "
                f"{some(thin.index, 12)}. Add the values, or change --train-years."
            )


def _is_weather(series: StationSeries) -> bool:
    return series.values.columns[0] in COVARIATES
