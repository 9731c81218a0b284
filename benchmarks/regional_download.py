"""The bytes that one state fetches, from a file of gridMET's full size served on loopback.

    python -m benchmarks.regional_download [STATE ...]

The weather at each state's cells, and at places 100 km outside it, must equal that
from the whole file.
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from benchmarks.ingestion import DATES, YEAR, build_weather
from data_pipeline import Sources, weather_at
from data_pipeline.download.cache import download_all
from data_pipeline.download.remotes import gridmet_remotes
from data_pipeline.download.window import Window
from maps import Grid, Region
from maps.projection import unproject
from ozone.response.support import NEAR_KM
from tests.data_pipeline.loopback import Server

STATES = ("Delaware", "Ohio", "Georgia", "Florida", "Colorado", "California", "Texas")


def compare(whole: Path, states: Sequence[str]) -> pd.DataFrame:
    """For each state, from an empty cache: what was fetched of `whole`, a file of `YEAR`'s tmmx."""
    rows = {}
    for state in states:
        region = Region.parse([state])
        lat, lon = unproject(*shapely.get_coordinates(region.geometry).T)
        window = Window((lon.min(), lat.min(), lon.max(), lat.max()), DATES.to_numpy(), NEAR_KM)
        with Server() as server, tempfile.TemporaryDirectory() as cache:
            server.files[whole.name], start = whole.read_bytes(), time.process_time()
            wanted = gridmet_remotes([server.url], ["tmmx"], [YEAR], window)
            (part,) = download_all(wanted, Sources(cache=cache))
            seconds, places = time.process_time() - start, _places(region)
            found = [weather_at(p, ["tmmx"], *places, DATES).values["tmmx"] for p in (part, whole)]
        rows[state] = {
            "share of bytes": server.sent / whole.stat().st_size,
            "requests": len(server.gets),
            "CPU seconds": seconds,
            "values": np.isfinite(found[1]).sum(),
            "the same": np.array_equal(*found, equal_nan=True),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _places(region: Region) -> tuple[np.ndarray, np.ndarray]:
    """The region's cells, and places every 5 km along the farthest line where monitors count."""
    grid, edge = Grid.covering(region), region.geometry.buffer(1000 * NEAR_KM).segmentize(5000)
    lat, lon = unproject(*shapely.get_coordinates(edge).T)
    return np.r_[grid.lat[grid.mask], lat], np.r_[grid.lon[grid.mask], lon]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = build_weather(Path(folder))[0]
        print(f"May to September, from a file of {path.stat().st_size / 1e6:.0f} MB")
        print(compare(path, sys.argv[1:] or STATES).round(3).to_string())
