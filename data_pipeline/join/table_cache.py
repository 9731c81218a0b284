"""The joined table, and keeping it as one Parquet file."""

import hashlib
import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from data_pipeline.files import written_whole

FORMAT_VERSION = 4
"""Raise this whenever the layout, or any rule that shapes the table, changes."""
_KEY = b"data_pipeline"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Joined:
    """Monitors joined to the weather, and how that came about."""

    table: pd.DataFrame
    """site, date, lat, lon, value and a float32 column per variable, sorted by site and date."""
    sites: pd.DataFrame
    """site, name ("" if unknown), lat, lon: one row per site in `table`, as last reported."""
    annual: pd.DataFrame
    """site, year, days, fourth_highest: over all months of each calendar year."""
    record: dict[str, Any]
    """Input hashes, counts and warnings, as plain values."""
    origins: dict[str, str]
    """The file and line of each site's first row in `table`, in the order of reading."""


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
        with path.open("rb") as file:
            table = pq.ParquetFile(file, page_checksum_verification=True).read()
        extra = json.loads(table.schema.metadata[_KEY])
        if extra["format_version"] != FORMAT_VERSION:
            return None
        sites, annual = pd.DataFrame(extra["sites"]), pd.DataFrame(extra["annual"])
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException):
        return None
    log.info("Using the joined table from the cache")
    return Joined(table.to_pandas(), sites, annual, extra["record"], extra["origins"])


def save(path: Path | None, joined: Joined) -> list[str]:
    """Keep a table. A cache that cannot be written costs only time, and gives a warning."""
    if path is None:
        return []
    extra = {
        "format_version": FORMAT_VERSION,
        "sites": joined.sites.to_dict("list"),
        "annual": joined.annual.to_dict("list"),
        "record": joined.record,
        "origins": joined.origins,
    }
    table = pa.Table.from_pandas(joined.table, preserve_index=False)
    table = table.replace_schema_metadata({**table.schema.metadata, _KEY: json.dumps(extra)})
    try:
        with written_whole(path) as temporary:
            pq.write_table(table, temporary, write_page_checksum=True)
    except OSError as error:
        return [f"The joined table was not cached in {path.parent}: {error.strerror or error}."]
    return []
