"""Reading a table of one number per county, as the Census Bureau or a spreadsheet saved it."""

import csv
import io
import itertools
import re
import zipfile
from pathlib import Path

import pandas as pd

from maps.boundaries import counties
from maps.errors import MapError

_CODE_HEADERS = (
    "fips", "geoid", "countyfips", "fipscode", "countyfipscode", "stcofips", "geoid10", "geoid20",
    "countycode", "region", "code", "id", "county",
)  # fmt: skip
_SPLIT_HEADERS = (
    ("statefp", "countyfp"),
    ("statefips", "countyfips"),
    ("statecode", "countycode"),
    ("state", "county"),
)
_WEIGHT_HEADERS = ("weight", "weights", "population", "pop", "totalpopulation")
_EXAMPLE = "Give a column `fips` of five-digit county codes and a column `population`."


def read_county_table(path: Path) -> tuple[pd.Series, tuple[str, ...]]:
    """Return weights by FIPS code, and the codes that name no county of the contiguous US."""
    table = _below_header(_cells(path), path)
    codes, used = _codes(table, path)
    # Census files also hold a total for each state, as county 000.
    codes = codes[~codes.str.fullmatch(r"\d\d000")]
    known = codes.isin(counties().index)
    if not known.any():
        raise MapError(f"No code in {path} names a county of the contiguous US. {_EXAMPLE}")
    repeated = codes[known & codes.duplicated()]
    if len(repeated):
        raise MapError(
            f"County {repeated.iloc[0]} comes again on row {repeated.index[0]} of {path}. "
            "Keep one row per county."
        )
    column = _weight_column(table.drop(columns=used), path)
    counts = _numbers(table.loc[codes[known].index, column], path)
    if not counts.any():
        raise MapError(f"Every weight in {path} is zero.")
    return counts.set_axis(codes[known]), tuple(codes[~known].replace("", "(blank)").unique())


def _key(header: object) -> str:
    return re.sub(r"[^a-z0-9]", "", str(header).lower())


def _cells(path: Path) -> pd.DataFrame:
    """Return every cell as trimmed text, indexed by row number."""
    try:
        if path.suffix.lower() in {".xlsx", ".xlsm"}:
            cells = _only_sheet(path)
        elif path.suffix.lower() == ".parquet":
            table = pd.read_parquet(path).astype("string")
            cells = pd.DataFrame([list(table.columns), *table.to_numpy()])
        else:
            cells = _split(path.read_text(encoding="utf-8-sig", errors="replace"))
    except (OSError, ValueError, KeyError, csv.Error, zipfile.BadZipFile) as error:
        raise MapError(f"{path} cannot be read as a table ({error}). {_EXAMPLE}") from error
    cells = cells.fillna("").map(lambda cell: str(cell).strip())
    return cells.set_axis(range(1, len(cells) + 1))


def _only_sheet(path: Path) -> pd.DataFrame:
    """Return the workbook's one sheet that has county codes."""
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, keep_default_na=False)
    found = [name for name, cells in sheets.items() if any(map(_is_header, cells.to_numpy()))]
    if len(found) > 1:
        raise MapError(f"{path} has county codes on several sheets ({', '.join(found)}). Keep one.")
    return sheets[found[0]] if found else pd.DataFrame()


def _split(text: str) -> pd.DataFrame:
    """Split on the separator that the header row uses."""
    for separator in ",;\t|":
        rows = list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
        if any(map(_is_header, rows)):
            return pd.DataFrame(itertools.zip_longest(*rows)).T
    return pd.DataFrame()


def _is_header(row: list[str]) -> bool:
    keys = [key for key in map(_key, row) if key]
    split = any(set(pair) <= set(keys) for pair in _SPLIT_HEADERS)
    return len(keys) > 1 and (split or bool(set(keys) & set(_CODE_HEADERS)))


def _below_header(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    at = next((row for row, *values in cells.itertuples() if _is_header(values)), None)
    if at is None:
        raise MapError(
            f"{path} has no header row that names the county codes, or is not UTF-8. {_EXAMPLE}"
        )
    header, table = cells.loc[at], cells.loc[at + 1 :]
    last = header[header != ""].index[-1]
    spilled = (table.loc[:, last + 1 :] != "").any(axis=1)
    if spilled.any():
        raise MapError(
            f"Row {spilled.idxmax()} of {path} has more values than the header has names. "
            "Quote any value that holds the separator."
        )
    table = table.loc[(table != "").any(axis=1) & (table != header).any(axis=1), header != ""]
    names = header[header != ""].map(_key)
    if names.duplicated().any():
        raise MapError(f"{path} has two columns named {names[names.duplicated()].iloc[0]}.")
    return table.set_axis(names, axis=1)


def _digits(column: pd.Series) -> pd.Series:
    """Strip what spreadsheets and the Census put around a code: ="01001", 1001.0, 0500000US."""
    pattern = r"""^(?:=?["']|\d{7}US)?(\d+)(?:[.,]0+)?"?$"""
    return column.astype(str).str.replace(pattern, r"\1", regex=True)


def _codes(table: pd.DataFrame, path: Path) -> tuple[pd.Series, list[str]]:
    """Return five-digit codes from whichever column, or pair of columns, matches most counties."""
    options = [([name], _digits(table[name])) for name in _CODE_HEADERS if name in table]
    options += [
        ([state, county], _digits(table[state]) + _digits(table[county]).str.zfill(3))
        for state, county in _SPLIT_HEADERS
        if state in table and county in table
    ]
    padded = [codes.mask(codes.str.isdigit(), codes.str.zfill(5)) for _, codes in options]
    best = max(padded, key=lambda codes: codes.isin(counties().index).sum())
    return best, [name for names, _ in options for name in names]


def _weight_column(table: pd.DataFrame, path: Path) -> str:
    numeric = [name for name in table if table[name].str.fullmatch(r"[-+\d.,\seE]+").mean() > 0.5]
    exact = [name for name in _WEIGHT_HEADERS if name in table]
    found = exact[:1] or [name for name in numeric if "pop" in name] or numeric
    if len(found) != 1:
        raise MapError(
            f"Cannot tell which column of {path} holds the weights (numbers are in: "
            f"{', '.join(found) or 'none'}). Name that column `population` or `weight`."
        )
    return str(found[0])


def _numbers(text: pd.Series, path: Path) -> pd.Series:
    """Parse a column with whichever of point and comma can be its decimal mark throughout."""
    text = text.astype(str).str.replace("[\\s\u00a0\u202f'’]", "", regex=True)
    point, comma = _parse(text, ".", ","), _parse(text, ",", ".")
    numbers = comma if comma.count() > point.count() else point
    if numbers.isna().any():
        row = numbers.isna().idxmax()
        raise MapError(
            f"Row {row} of {path} has the weight {text[row]!r}. Give a number of zero or more."
        )
    # Where both readings fit, they must agree on the proportions, which are all that count.
    if comma.count() == point.count() and (comma / point).round(6).nunique() > 1:
        row = text.str.contains("[.,]").idxmax()
        if "," in text[row]:
            return point
        raise MapError(
            f"Row {row} of {path} has the weight {text[row]!r}, whose point may mark thousands "
            "or decimals. Save the weights as whole numbers with no separator."
        )
    return numbers


def _parse(text: pd.Series, decimal: str, group: str) -> pd.Series:
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)"
    fits = text.str.fullmatch(rf"\+?{whole}(?:[{decimal}]\d*)?(?:[eE][-+]?\d{{1,2}})?")
    plain = text.where(fits).str.replace(group, "").str.replace(decimal, ".")
    return pd.to_numeric(plain, errors="coerce").astype(float)
