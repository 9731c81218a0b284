"""Writing CSV files in which a user's text stays text when a spreadsheet opens them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

_TEXT = ("site", "region", "name", "half", "county", "county_name")
_KEYS = ("quantile", "delta")  # Rows are matched on these, and pandas 2 may misread a last digit.
# Text that a spreadsheet would run. Plain numbers such as -0.5 are harmless.
_FORMULA = re.compile(r"(?![-+]?[\d.]+$)'*(\s*[=+\-@]|[\t\r])")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a table as UTF-8 without its index, with an apostrophe before any formula-like text."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    names = [_as_text(name) for name in frame.columns]
    table = pa.table([_column(column) for _, column in frame.items()], names=names)
    with path.open("wb") as file:
        pd.DataFrame(columns=names).to_csv(file, index=False, lineterminator="\n")
        # pyarrow writes the half a million county rows several times faster than pandas.
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))


def read_csv(path: Path) -> pd.DataFrame:
    """Read a table that `write_csv` wrote, with codes and names as they were first typed."""
    frame = pd.read_csv(
        path, dtype=dict.fromkeys(_TEXT + _KEYS, str), keep_default_na=False, na_values=[""]
    )
    text = {name: _as_typed(frame[name].fillna("")) for name in _TEXT if name in frame}
    return frame.assign(**text, **{name: _exact(frame[name]) for name in _KEYS if name in frame})


def _exact(column: pd.Series) -> pd.Series:
    """Return numbers, unless the column has words too, as the level "all" of a score."""
    codes, texts = pd.factorize(column)
    try:
        return pd.Series(np.array([*map(float, texts), np.nan])[codes], column.index)
    except ValueError:
        return column


def _as_typed(column: pd.Series) -> pd.Series:
    quoted = [text for text in column.unique() if text.startswith("'") and _FORMULA.match(text[1:])]
    return column.mask(column.isin(quoted), column.str[1:]) if quoted else column


def _as_text(value: object) -> str:
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _column(column: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column, from_pandas=True)
    codes, values = pd.factorize(column)
    texts = pa.array([_as_text(value) for value in values.astype(str)], pa.string())
    return texts.take(pa.array(codes, mask=codes < 0))
