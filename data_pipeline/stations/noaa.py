"""GHCN daily in the layouts that are not ordinary tables, as a row for each element."""

import gzip
import re
from pathlib import Path
from typing import IO, cast

import pandas as pd

from data_pipeline.errors import FileError
from data_pipeline.files import unreadable
from data_pipeline.tables.cells import decoded
from data_pipeline.tables.sheets import Sheet, frame_sheet

STATION_ID = r"[A-Z]{2}[0-9A-Z]{9}"
_FIELDS = ["STATION", "DATE", "ELEMENT", "VALUE", "M_FLAG", "Q_FLAG", "S_FLAG", "OBS_TIME"]
_BY_STATION = re.compile(rf"(ID,DATE,ELEMENT,DATA_VALUE,.*\s+)?{STATION_ID},\d{{8}},\w{{4}},")
_DLY = re.compile(rf"{STATION_ID}\d{{6}}[A-Z]\w{{3}}[ \d-]{{5}}")
_IN_TENTHS = {"TMAX": "tenths of °C", "TMIN": "tenths of °C"}


def element_sheet(path: Path) -> Sheet | None:
    """The table of a .dly file or of a CSV "by station"; None for any other file."""
    try:
        with _open(path) as stream:
            start = decoded(stream.read(200))
            stream.seek(0)
            if found := _BY_STATION.match(start):
                rows = pd.read_csv(stream, names=_FIELDS, header=0 if found[1] else None, dtype=str)
            elif _DLY.match(start):
                rows = _dly_rows(pd.Series(decoded(stream.read()).splitlines()))
            else:
                return None
    except (gzip.BadGzipFile, EOFError, ValueError) as error:
        raise FileError(f"{path} is truncated or damaged ({error}). Download it again.") from None
    except OSError as error:
        raise unreadable(path, error) from None
    rows["unit"] = rows["ELEMENT"].map(_IN_TENTHS)
    return frame_sheet(rows, str(path), "value")


def _open(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if path.suffix == ".gz" else path.open("rb")


def _dly_rows(lines: pd.Series) -> pd.DataFrame:
    """A line is a month of one element: 21 characters, then 5 and three flags for each day."""
    days = [
        pd.DataFrame(
            {
                "STATION": lines.str[:11],
                "DATE": lines.str[11:17] + f"{day + 1:02d}",
                "ELEMENT": lines.str[17:21],
                "VALUE": lines.str[at : at + 5].str.strip(),
                "Q_FLAG": lines.str[at + 6 : at + 7].str.strip(),
            }
        )
        for day, at in enumerate(range(21, 269, 8))
    ]
    rows = pd.concat(days)
    return rows[~rows["VALUE"].isin(["-9999", ""])].reset_index(drop=True)
