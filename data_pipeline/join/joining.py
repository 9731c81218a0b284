"""Joining monitors to the weather, to give the table that models are fitted on."""

import hashlib
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from data_pipeline.covariates import checked_variables
from data_pipeline.errors import CoverageError
from data_pipeline.files import fingerprint
from data_pipeline.gridded.grids import WeatherGrid
from data_pipeline.gridded.weather import (
    date_notes,
    grid_paths,
    needed_grids,
    nowhere_near,
    points_from,
    sample_points,
    titles,
    weather_grids,
)
from data_pipeline.join import table_cache
from data_pipeline.join.coverage import check_monitor_seasons, require_weather_days, season_days
from data_pipeline.join.inputs import Inputs, checked_years
from data_pipeline.join.table_cache import Joined
from data_pipeline.monitors.exclusions import read_exclusions
from data_pipeline.monitors.origins import Origins
from data_pipeline.monitors.reading import (
    Table,
    checked_options,
    monitor_tables,
    site_days,
    site_text,
)
from data_pipeline.pollutants import Pollutant
from data_pipeline.season import Season
from data_pipeline.tally import Tally, some
from data_pipeline.tasks import run_each

OUT_OF_SEASON = "outside the season or the training years"
NO_WEATHER = "no weather at a near cell that day"
log = logging.getLogger(__name__)


class Vicinity(Protocol):
    """Where monitors count. `key` tells one from another, and `rule` says why a row is dropped."""

    @property
    def key(self) -> str: ...

    @property
    def rule(self) -> str: ...

    def holds(self, lat: pd.Series, lon: pd.Series) -> np.ndarray: ...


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
    vicinity: Vicinity | None = None,
) -> Joined:
    """Read, clean and join the seasons of `years`; the options are those of `read_monitors`.

    The result is kept in `cache_dir`, keyed by the inputs' hashes and the settings. `client` is
    a local Dask cluster of single-threaded processes. Monitors outside `vicinity` are dropped
    before any weather is read, so the files need not cover them.
    """
    options = checked_options(pollutant, events, date_order, unit)
    season, years = Season.parse(season), checked_years(years)
    variables, notes = checked_variables(variables), list(inputs.notes)
    tables, exclusions = monitor_tables(inputs.aqs, notes), read_exclusions(exclude, options, notes)
    grids = weather_grids(inputs.gridmet, notes)
    grids = needed_grids(grids, variables, season_days(season, years))
    files = [(file,) for file in (*tables, *grid_paths(grids))]
    hashes = list(run_each(_fingerprint, files, None, "Hashing", thread_safe=True))
    settings = [
        options.pollutant.to_mapping(),
        str(season),
        years,
        variables,
        vicinity and vicinity.key,
    ]
    path = table_cache.path_for(
        cache_dir, [hashes, *settings, events, exclusions, date_order, unit]
    )
    if (joined := table_cache.load(path)) is None:
        log.info("Reading %d monitor file(s)", len(tables))
        tally = Tally()
        monitors, origins = site_days(tables, options, exclusions, tally, client)
        observed = monitors
        if exclusions or events != "keep":
            observed = site_days(tables, replace(options, events="keep"), [], Tally(), client)[0]
        joined = _Join(options.pollutant, season, years, tally, origins, vicinity).run(
            monitors, observed, grids, variables, client
        )
        joined.record.update(inputs=hashes)
        notes += table_cache.save(path, joined)
    joined.record["warnings"] = list(dict.fromkeys(notes + joined.record["warnings"]))
    return joined


def _fingerprint(table: Table) -> dict[str, str]:
    if isinstance(table, Path):
        return fingerprint(table)
    digest = hashlib.sha256(repr([*table.index.names, *table.dtypes.items()]).encode())
    digest.update(pd.util.hash_pandas_object(table.astype(str)).to_numpy().tobytes())
    return {"name": "DataFrame", "sha256": digest.hexdigest()}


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
        grids: list[WeatherGrid],
        variables: Sequence[str],
        client: Any,
    ) -> Joined:
        label, dates = self.pollutant.label, monitors["date"]
        self.tally.warnings += check_monitor_seasons(dates, self.season, self.years, label)
        in_years = np.isin(self.season.year_of(dates), self.years)
        in_season = in_years & self.season.contains(dates)
        log.info("Sampling %d weather file(s) at the monitors", len(grid_paths(grids)))
        rows = self._keep(monitors, in_season, OUT_OF_SEASON)
        if near := self.vicinity:
            rows = self._keep(rows, near.holds(rows["lat"], rows["lon"]), near.rule)
        rows, farthest = self._with_weather(rows, grids, variables, client)
        if near:
            observed = observed[observed["site"].isin(rows["site"].unique())]
        record = {
            **self.tally.to_record(),
            "max_cell_distance_km": farthest,
            "weather_titles": titles(grids),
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

    def _with_weather(
        self, rows: pd.DataFrame, grids: list[WeatherGrid], variables: Sequence[str], client: Any
    ) -> tuple[pd.DataFrame, float]:
        days = rows["date"].to_numpy().astype("datetime64[D]")
        sample = sample_points(
            grids, variables, points_from(rows["lat"], rows["lon"], days), client
        )
        found = np.isfinite(sample.distance_km)
        for name, values in sample.values.items():
            if np.isnan(values).all():
                raise nowhere_near(grids, name)
        if not found.any():
            raise CoverageError("No monitor has every weather variable. Use crops of one area.")
        asked = season_days(self.season, self.years)
        missing = np.isin(asked, np.setdiff1d(pd.unique(days), pd.unique(days[found])))
        require_weather_days(" or ".join(variables), asked, missing)
        self.tally.warnings += date_notes(asked[missing].tolist(), sample.provisional.tolist())
        if lost := sorted(set(rows["site"][~found].unique()) - set(rows["site"][found].unique())):
            self.tally.warnings.append(
                f"{len(lost):,} site(s) have no weather cell near and are left out: {some(lost)}."
            )
        joined = self._keep(rows.assign(**sample.values), found, NO_WEATHER)
        return joined, round(float(sample.distance_km[found].max()), 3)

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
