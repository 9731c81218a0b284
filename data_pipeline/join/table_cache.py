"""The joined table, and keeping it in the cache as Parquet."""

import hashlib
import io
import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from data_pipeline.files import read_checked, write_checked

FORMAT_VERSION = 9
"""Raise this whenever the layout, or any rule that shapes the table, changes."""
_KEY, _OBSERVED = b"data_pipeline", ".observed.parquet"
log = logging.getLogger(__name__)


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
