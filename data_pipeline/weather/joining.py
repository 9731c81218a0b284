"""Joining monitors to the weather, to give the table that models are fitted on.

The joined table, and keeping it in the cache as Parquet.
"""

import hashlib
import io
import json
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from data_pipeline.covariates import checked_variables
from data_pipeline.errors import CoverageError
from data_pipeline.files import read_checked, write_checked
from data_pipeline.monitors.exclusions import read_exclusions
from data_pipeline.monitors.reading import (
    checked_options,
    monitor_tables,
    site_days,
    site_text,
)
from data_pipeline.monitors.records import Origins
from data_pipeline.notes import Tally, some
from data_pipeline.pollutants import Pollutant
from data_pipeline.season import Season
from data_pipeline.tasks import run_each
from data_pipeline.weather.coverage import Vicinity, check_monitor_coverage, season_days
from data_pipeline.weather.gridded import WeatherFiles
from data_pipeline.weather.inputs import Inputs, checked_years, table_fingerprint
from data_pipeline.weather.source import GriddedWeather, WeatherSource

log = logging.getLogger(__name__)

FORMAT_VERSION = 9
"""Raise this whenever the layout, or any rule that shapes the table, changes."""
_KEY, _OBSERVED = b"data_pipeline", ".observed.parquet"


@dataclass(frozen=True)
class Joined:
    """Monitors joined to the weather, and how that came about."""

    table: pd.DataFrame
    """site, date, lat, lon, value and a float32 column per variable, sorted by site and date."""
    sites: pd.DataFrame
    """site, name ("" if unknown), lat, lon: one row per site in `table`, as last reported."""
    observed: pd.DataFrame
    """site (categorical), date, value: all days of the calendar years, excluded ones too, but
    none of a stuck or dead monitor."""
    record: dict[str, Any]
    """Input hashes, counts and warnings, as plain values."""

    @property
    def annual(self) -> pd.DataFrame:
        """site, year, days, fourth_highest: over all months of each calendar year."""
        days = self.observed.assign(site=self.observed["site"].astype(str))
        years = days.groupby(["site", days["date"].dt.year.rename("year")])["value"]
        fourth = years.agg(lambda values: values.nlargest(4).min() if len(values) > 3 else None)
        return pd.DataFrame({"days": years.size(), "fourth_highest": fourth}).reset_index()


def path_for(cache_dir: str | os.PathLike[str] | None, key: list[Any]) -> Path | None:
    """Where the table for these inputs and settings is kept; None without a cache."""
    if cache_dir is None:
        return None
    digest = hashlib.sha256(json.dumps(key, sort_keys=True, default=repr).encode()).hexdigest()
    return Path(cache_dir) / "tables" / f"v{FORMAT_VERSION}-{digest[:32]}.parquet"


def load(path: Path | None) -> Joined | None:
    """The kept table; None if there is none or it is damaged, so that it is built again."""
    if path is None:
        return None
    try:
        table, observed = _read(path), _read(path.with_suffix(_OBSERVED)).to_pandas()
        extra = json.loads(table.schema.metadata[_KEY])
        if extra["format_version"] != FORMAT_VERSION:
            return None
        sites = pd.DataFrame(extra["sites"])
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException):
        return None
    log.info("Using the joined table from the cache")
    return Joined(table.to_pandas(), sites, observed, extra["record"])


def _read(path: Path) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(read_checked(path) or b"")).read()


def save(path: Path | None, joined: Joined) -> list[str]:
    """Keep a table. A cache that cannot be written costs only time, and gives a warning."""
    if path is None:
        return []
    extra = {
        "format_version": FORMAT_VERSION,
        "sites": joined.sites.to_dict("list"),
        "record": joined.record,
    }
    table = pa.Table.from_pandas(joined.table, preserve_index=False)
    table = table.replace_schema_metadata({**table.schema.metadata, _KEY: json.dumps(extra)})
    try:
        observed = pa.Table.from_pandas(joined.observed, preserve_index=False)
        for target, content in {path.with_suffix(_OBSERVED): observed, path: table}.items():
            pq.write_table(content, buffer := io.BytesIO())
            write_checked(target, buffer.getvalue())
    except OSError as error:
        return [f"The joined table was not cached in {path.parent}: {error.strerror or error}."]
    return []


OUT_OF_SEASON = "outside the season or the training years"
NO_WEATHER = "no weather or covariate there that day"


def training_table(
    inputs: Inputs,
    pollutant: str | Pollutant,
    season: Season,
    years: Iterable[int],
    variables: Sequence[str] = ("tmmx", "tmmn"),
    *,
    cache_dir: str | os.PathLike[str] | None = None,
    events: str = "keep",
    exclude: Any = None,
    date_order: str | None = None,
    unit: str | None = None,
    client: Any = None,
    columns: Mapping[str, str] | None = None,
    position: tuple[float, float] | None = None,
    vicinity: Vicinity | None = None,
    weather: WeatherSource | None = None,
) -> Joined:
    """Read, clean and join the seasons of `years`; the options are those of `read_monitors`.

    The result is kept in `cache_dir`, keyed by the inputs' hashes and the settings. `client` is
    a local Dask cluster of single-threaded processes. Monitors outside `vicinity` are dropped
    before any weather is read, so the files need not cover them. `weather` takes the place of
    the inputs' grids and of `variables`.
    """
    options = checked_options(pollutant, events, date_order, unit, columns, position)
    season, years, notes = Season.parse(season), checked_years(years), list(inputs.notes)
    tables = monitor_tables(inputs.aqs, notes, columns)
    readings: list[str] = []
    exclusions = read_exclusions(exclude, options, readings)
    if weather is None:
        files = WeatherFiles(columns)
        grids = files.grids(inputs.gridmet, notes)
        weather = GriddedWeather(grids, checked_variables(variables), files, client)
    weather = weather.during(season_days(season, years))
    jobs = [(table,) for table in tables]
    hashes = list(run_each(table_fingerprint, jobs, None, "Hashing", thread_safe=True))
    study = [options.pollutant.to_mapping(), str(season), years, vicinity and vicinity.key]
    reading = [events, exclusions, date_order, unit, options.columns, options.position]
    key = [hashes, weather.key, weather.covariates, *study, *reading]
    path = path_for(cache_dir, key)
    if (joined := load(path)) is None:
        log.info("Reading %d monitor file(s)", len(tables))
        tally = Tally()
        monitors, origins = site_days(tables, options, exclusions, tally, client)
        observed = monitors
        if exclusions or events != "keep":
            observed = site_days(tables, replace(options, events="keep"), [], Tally(), client)[0]
        joined = _Join(options.pollutant, season, years, tally, origins, vicinity).run(
            monitors, observed, weather
        )
        joined.record.update(inputs=hashes + weather.inputs)
        notes += save(path, joined)
    joined.record["warnings"] = list(dict.fromkeys(notes + joined.record["warnings"]))
    joined.record["readings"] = readings + joined.record["readings"]
    return joined


@dataclass
class _Join:
    """The steps from cleaned site-days to a `Joined`, each adding to one tally."""

    pollutant: Pollutant
    season: Season
    years: list[int]
    tally: Tally
    origins: Origins
    vicinity: Vicinity | None

    def run(
        self,
        monitors: pd.DataFrame,
        observed: pd.DataFrame,
        weather: WeatherSource,
    ) -> Joined:
        label, dates = self.pollutant.label, monitors["date"]
        check_monitor_coverage(monitors, self.season, self.years, label, self.vicinity, self.tally)
        in_years = np.isin(self.season.year_of(dates), self.years)
        in_season = in_years & self.season.contains(dates)
        rows = self._keep(monitors, in_season, OUT_OF_SEASON)
        if near := self.vicinity:
            rows = self._keep(rows, near.holds(rows["lat"], rows["lon"]), near.rule)
            distant = set(monitors["site"].unique()) - set(rows["site"].unique())
            self.tally.stuck = [p for p in self.tally.stuck if p["site"] not in distant]
        log.info("Finding the weather at the monitors")
        found = weather.at_monitors(rows, season_days(self.season, self.years))
        self.tally.warnings += found.warnings
        self.tally.readings += found.readings
        known = np.isfinite(found.distance_km)
        if not known.any():
            raise CoverageError(f"No monitor has all of {some(weather.covariates, 9)} on any day.")
        rows = rows.assign(**{name: found.values[name] for name in weather.covariates})
        rows = self._keep(rows, known, NO_WEATHER)
        if near:
            observed = observed[observed["site"].isin(rows["site"].unique())]
        record = {
            **self.tally.to_record(),
            "max_cell_distance_km": round(float(found.distance_km[known].max()), 3),
            "weather_titles": found.titles,
        }
        table = (
            rows.drop(columns="name").assign(site=site_text(rows["site"])).reset_index(drop=True)
        )
        return Joined(table, _sites(rows), self._in_calendar_years(observed), record)

    def _keep(self, rows: pd.DataFrame, keep: np.ndarray, rule: str) -> pd.DataFrame:
        if keep.all():
            return rows
        self.tally.drop(rule, (~keep).sum(), self.origins.first(rows.index[~keep]))
        return rows[keep]

    def _in_calendar_years(self, days: pd.DataFrame) -> pd.DataFrame:
        years = {calendar for year in self.years for calendar in self.season.calendar_years(year)}
        kept = days.loc[days["date"].dt.year.isin(years), ["site", "date", "value"]]
        return kept.reset_index(drop=True)


def _sites(rows: pd.DataFrame) -> pd.DataFrame:
    """Each site's latest position and latest name."""
    latest = rows.drop_duplicates("site", keep="last")
    named = rows.loc[rows["name"] != "", ["site", "name"]].drop_duplicates("site", keep="last")
    names = dict(zip(named["site"], named["name"], strict=True))
    sites = list(latest["site"])
    position = {axis: latest[axis].to_numpy() for axis in ("lat", "lon")}
    return pd.DataFrame({"site": sites, "name": [names.get(s, "") for s in sites], **position})
