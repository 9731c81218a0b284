"""Joining the monitors to the weather, to give the table that models are fitted to.

The table is kept in the cache as two Parquet files: its rows, with the sites and the notes as
JSON in their metadata, and the observed days.
"""

import io
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from data_pipeline.cache import digest, write_whole
from data_pipeline.errors import CoverageError
from data_pipeline.files import read_checked
from data_pipeline.monitors.exclusions import read_exclusions
from data_pipeline.monitors.reading import fingerprints, site_days, without_categories
from data_pipeline.monitors.records import Origins
from data_pipeline.notes import Tally, first_few
from data_pipeline.options import Options
from data_pipeline.season import Season
from data_pipeline.weather.coverage import (
    Vicinity,
    calendar_years,
    check_monitor_coverage,
    season_days,
)
from data_pipeline.weather.inputs import Inputs
from data_pipeline.weather.source import StudyWeather

FORMAT_VERSION = 14
"""Raise this whenever the layout, or any rule that shapes the table, changes."""
METADATA_KEY = b"data_pipeline"
OBSERVED_SUFFIX = ".observed.parquet"
OUT_OF_SEASON = "outside the season or the training years"
NO_WEATHER = "no weather or covariate there that day"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Joined:
    """Monitors joined to the weather, and how that came about."""

    table: pd.DataFrame
    """site, date, lat, lon, value and a float32 column for each required variable, sorted by site
    and date."""
    sites: pd.DataFrame
    """site, name ("" if unknown), lat, lon: one row for each site in `table`, as last reported."""
    observed: pd.DataFrame
    """site (categorical), date, value: all days of the calendar years, excluded ones too, but
    none of a stuck or dead monitor."""
    notes: Tally
    untrained: pd.DataFrame = field(default_factory=pd.DataFrame)
    """As `sites`, for those near the region that have observed days but none in `table`, for lack
    of weather or of days in the season. They still have design values."""


def training_table(
    inputs: Inputs,
    options: Options,
    season: Season,
    years: Sequence[int],
    *,
    cache_dir: Path | None = None,
    exclude: Any = None,
    vicinity: Vicinity | None = None,
    client: Any = None,
) -> Joined:
    """Read and clean the monitors' seasons of `years`, and join the required weather to them.

    `exclude` is as in `read_monitors`. Monitors outside `vicinity` are dropped before any weather
    is read, so the files need not cover them. The result is kept in `cache_dir`, keyed by the
    inputs' hashes and the settings. `client` is a local Dask cluster of single-threaded processes.
    """
    notes = Tally().add(inputs.notes)
    exclusions = read_exclusions(exclude, options, notes)
    weather = inputs.weather.select(inputs.weather.covariates).during(season_days(season, years))
    hashes = fingerprints(inputs.monitors)
    key = [hashes, weather.key, options, exclusions, season, years, vicinity and vicinity.key]
    path = path_for(cache_dir, key) if cache_dir else None

    joined = load(path) if path else None
    if joined is None:
        log.info("Reading %d monitor file(s)", len(inputs.monitors))
        weather_notes = weather.notes
        tally = Tally(inputs=hashes + weather_notes.inputs, titles=weather_notes.titles)
        monitors, origins = site_days(inputs.monitors, options, exclusions, tally, client)
        observed = monitors
        if exclusions or options.events != "keep":
            observed, _ = site_days(
                inputs.monitors, replace(options, events="keep"), [], Tally(), client
            )
        check_monitor_coverage(monitors, season, years, options.pollutant.label, vicinity, tally)
        joined = _join(monitors, observed, weather, season, years, vicinity, tally, origins)
        if path and not save(path, joined):
            notes.warnings.append(f"The joined table was not cached in {path.parent}.")
    return replace(joined, notes=notes.add(joined.notes))


def path_for(cache_dir: Path, key: list[Any]) -> Path:
    """Where the table for these inputs and settings is kept."""
    return Path(cache_dir, "tables", f"v{FORMAT_VERSION}-{digest(*key)}.parquet")


def load(path: Path) -> Joined | None:
    """The cached table; None if there is none or it is damaged, so that it is built again."""
    tables = []
    for file in (path, path.with_suffix(OBSERVED_SUFFIX)):
        content = read_checked(file)
        if content is None:
            return None
        tables.append(pq.ParquetFile(pa.BufferReader(content)).read())
    log.debug("Using the joined table from the cache")
    rows, observed = tables
    sites, notes, untrained = json.loads(rows.schema.metadata[METADATA_KEY])
    return Joined(
        rows.to_pandas(),
        pd.DataFrame(sites),
        observed.to_pandas(),
        Tally(**notes),
        pd.DataFrame(untrained),
    )


def save(path: Path, joined: Joined) -> bool:
    """Cache a table, and say whether that could be done."""
    parts = [joined.sites.to_dict("list"), joined.notes, joined.untrained.to_dict("list")]
    about = json.dumps(parts, default=vars)
    rows = pa.Table.from_pandas(joined.table, preserve_index=False)
    rows = rows.replace_schema_metadata(rows.schema.metadata | {METADATA_KEY: about})
    buffer = io.BytesIO()
    pq.write_table(rows, buffer)
    observed = joined.observed.to_parquet(index=False)
    return write_whole(path.with_suffix(OBSERVED_SUFFIX), observed) and write_whole(
        path, buffer.getvalue()
    )


def _join(
    monitors: pd.DataFrame,
    observed: pd.DataFrame,
    weather: StudyWeather,
    season: Season,
    years: Sequence[int],
    vicinity: Vicinity | None,
    tally: Tally,
    origins: Origins,
) -> Joined:
    """From cleaned site-days to a `Joined`. Each row that is dropped is counted in `tally`."""

    def keeping(rows: pd.DataFrame, kept: Any, rule: str) -> pd.DataFrame:
        if kept.all():
            return rows
        tally.drop(rule, (~kept).sum(), origins.first(rows.index[~kept]))
        return rows[kept]

    days = season_days(season, years)
    rows = keeping(monitors, monitors["date"].isin(days), OUT_OF_SEASON)
    if vicinity:
        rows = keeping(rows, vicinity.holds(rows["lat"], rows["lon"]), vicinity.rule)
        distant = set(monitors["site"].unique()) - set(rows["site"].unique())
        tally.stuck = [period for period in tally.stuck if period["site"] not in distant]

    log.debug("Finding the weather at the monitors")
    values: dict[str, np.ndarray] = {}
    for part in weather.parts:
        values |= part.at_monitors(rows, days, tally)
    known = np.isfinite(sum(values.values()))
    if not known.any():
        raise CoverageError(f"No monitor has all of {first_few(weather.covariates, 9)} on any day.")
    rows = rows.assign(**{name: values[name] for name in weather.covariates})
    rows = keeping(rows, known, NO_WEATHER)

    calendar = calendar_years(season, years)
    trained = _sites(rows)
    others = monitors[~monitors["site"].isin(trained["site"])]
    untrained = _sites(others[others["date"].dt.year.isin(calendar)])
    if vicinity:
        every_site = pd.concat([trained, untrained])
        untrained = untrained[vicinity.holds(every_site["lat"], every_site["lon"])[len(trained) :]]
        observed = observed[observed["site"].isin([*trained["site"], *untrained["site"]])]
    in_years = observed["date"].dt.year.isin(calendar)
    observed = observed.loc[in_years, ["site", "date", "value"]].reset_index(drop=True)
    tally.warnings += tally.stuck_warnings()
    return Joined(
        without_categories(rows), trained, observed, tally, untrained.reset_index(drop=True)
    )


def _sites(rows: pd.DataFrame) -> pd.DataFrame:
    """Each site's latest position, and the latest name that it gave."""
    latest = rows.drop_duplicates("site", keep="last")
    named = rows.loc[rows["name"] != "", ["site", "name"]].drop_duplicates("site", keep="last")
    names = dict(named.to_numpy())
    return pd.DataFrame(
        {
            "site": list(latest["site"]),
            "name": [names.get(site, "") for site in latest["site"]],
            "lat": latest["lat"].to_numpy(),
            "lon": latest["lon"].to_numpy(),
        }
    )
