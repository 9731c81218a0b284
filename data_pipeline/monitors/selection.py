"""The first cleaning rule: which rows of a table are the pollutant, at its sample duration."""

import re
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from data_pipeline.errors import FileError
from data_pipeline.monitors.layouts import DOWNLOAD, Match, plain
from data_pipeline.monitors.stacked import data_rows, merge_twins
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.cells import Column, digits, is_missing, rows_where, tidy
from data_pipeline.tables.sheets import Sheet
from data_pipeline.tally import Tally, some

OTHER_POLLUTANT = "another pollutant"
OTHER_DURATION = "another sample duration"
DISTINCT_SHARE = 0.05
"""Two values of a monitor-day that differ by more than this share are not one value rounded."""
MIN_MIXED_DAYS = 5
_NAMES = {
    "44201": ("ozone", "o3"),
    "88101": ("pm25", "pm25localconditions"),
    "88502": ("acceptablepm25", "acceptablepm25aqispeciationmass"),
    "81102": ("pm10", "pm10total010umstp"),
    "42602": ("no2", "nitrogendioxide", "nitrogendioxideno2"),
    "42401": ("so2", "sulfurdioxide", "sulphurdioxide"),
    "42101": ("co", "carbonmonoxide"),
}


def selected_rows(
    sheet: Sheet, found: Match, pollutant: Pollutant, tally: Tally
) -> pa.Table | None:
    """The rows of the pollutant and duration, or None. No others are held past their batch."""
    account = Tally()
    wanted = found.columns | {key: twin.position for key, twin in found.twins.items()}
    batches = [
        _select(b, sheet, found, pollutant, account) for b in sheet.batches(wanted) if len(b)
    ]
    table = pa.concat_tables(batches) if sum(map(len, batches)) else None
    if table is not None and "parameter_name" in found.columns:
        table = _one_parameter(table, sheet, found, pollutant, account)
    if table is not None and found.layout is DOWNLOAD and OTHER_POLLUTANT in account.dropped:
        count, first = account.dropped[OTHER_POLLUTANT], account.first_dropped[OTHER_POLLUTANT]
        account.warnings.append(_not_the_pollutant(count, pollutant, first))
    tally.add(account)
    return table


def _not_the_pollutant(count: int, pollutant: Pollutant, first: str) -> str:
    return f"Dropped {count:,} row(s) not coded or named as {pollutant.label}, first at {first}."


def _select(
    batch: pa.Table, sheet: Sheet, found: Match, pollutant: Pollutant, tally: Tally
) -> pa.Table:
    keep = data_rows(batch, sheet, found)
    batch = merge_twins(batch, sheet, found, keep)
    tally.rows_read += int(keep.sum())
    for role, rule, is_other in _selectors(found, pollutant):
        other = keep & rows_where(batch[role], is_other)
        if other.any():
            tally.drop(rule, other.sum(), _first(other, batch, role, sheet, found))
            keep &= ~other
    return batch if keep.all() else batch.filter(keep)


def _first(rows: np.ndarray, table: pa.Table, role: str, sheet: Sheet, found: Match) -> str:
    row = rows.argmax()
    cell = f"{sheet.header[found.columns[role]]} is {tidy(table[role][row].as_py())[:40]!r}"
    return f"{sheet.where(table['line'][row].as_py())}: {cell}"


def _selectors(found: Match, pollutant: Pollutant) -> list[tuple[str, str, Callable[[str], bool]]]:
    durations = {"", *map(plain, pollutant.durations)}
    hours = _hours(pollutant.durations)
    other_name = partial(_names_another, pollutant=pollutant, from_epa=found.layout.from_epa)
    selectors: list[tuple[str, str, Callable[[str], bool]]] = [
        ("parameter", OTHER_POLLUTANT, lambda text: digits(text, 5) not in ("", pollutant.code)),
        ("parameter_name", OTHER_POLLUTANT, other_name),
        ("duration", OTHER_DURATION, lambda t: len(durations) > 1 and plain(t) not in durations),
    ]
    if hours and "duration" not in found.columns:
        selectors.append(("standard", OTHER_DURATION, lambda text: bool(_hours([text]) - hours)))
    return [selector for selector in selectors if selector[0] in found.columns]


def _hours(labels: Iterable[str]) -> set[str]:
    """The averaging times that durations or standards name.

    >>> sorted(_hours(["8-HR RUN AVG END HOUR", "CO 1-hour 1971", "PM25 Annual 2012"]))
    ['1', '8']
    """
    return {n for label in labels for n in re.findall(r"(\d+)[-_ ]?(?:hour|hr)", label.lower())}


def _names_it(text: str, pollutant: Pollutant) -> bool:
    own = map(plain, (pollutant.name, pollutant.label, pollutant.code or pollutant.name))
    return plain(text) in (*own, *_NAMES.get(pollutant.code, ()))


def _names_another(text: str, pollutant: Pollutant, from_epa: bool) -> bool:
    if is_missing(text) or _names_it(text, pollutant):
        return False
    if (from_epa and pollutant.code in _NAMES) or (pollutant.code and digits(text, 5)):
        return digits(text, 5) != pollutant.code
    name = plain(text)
    others = (other for code in _NAMES.keys() - {pollutant.code} for other in _NAMES[code])
    return any(name == other or (other != "co" and name.startswith(other)) for other in others)


def _one_parameter(
    table: pa.Table, sheet: Sheet, found: Match, pollutant: Pollutant, tally: Tally
) -> pa.Table:
    """Settle the parameter names that are neither the pollutant's nor known to be another's."""
    names = Column.of(table["parameter_name"])
    given = [text for text in names.texts if not is_missing(text)]
    unknown = dict.fromkeys(text for text in given if not _names_it(text, pollutant))
    if not unknown:
        return table
    if any(text not in unknown for text in given):
        other = names.map(lambda text: text in unknown, bool)
        first = _first(other, table, "parameter_name", sheet, found)
        tally.drop(OTHER_POLLUTANT, other.sum(), first)
        tally.warnings.append(_not_the_pollutant(other.sum(), pollutant, first))
        return table.filter(~other)
    if len(set(map(plain, unknown))) > 1:
        raise FileError(
            f"{sheet.name} has several parameters ({some(unknown)}), and none is named "
            f"{pollutant.label}. Keep only its rows, or restore the Parameter Code column."
        )
    tally.warnings.append(f"Took the parameter {given[0]!r} in {sheet.name} for {pollutant.label}.")
    return table


def check_unmixed(columns: dict[str, np.ndarray], sheet: Sheet, found: Match) -> None:
    """Refuse a table whose monitor-days mostly have several values, with nothing to choose by."""
    lacking = [] if "duration" in found.columns else ["Sample Duration"]
    lacking += [] if found.columns.keys() & {"parameter", "parameter_name"} else ["Parameter Code"]
    if not lacking or "poc" not in found.columns or found.layout is DOWNLOAD:
        return
    keys = ["site", "date", "poc", "standard", "event", "preliminary"]
    rows = pd.DataFrame({role: columns[role] for role in (*keys, "value", "line")})
    days = rows.groupby(keys).agg(low=("value", "min"), top=("value", "max"), line=("line", "min"))
    mixed = days["top"] - days["low"] > DISTINCT_SHARE * days["top"].abs()
    if mixed.sum() >= MIN_MIXED_DAYS and mixed.mean() > 0.5:
        raise FileError(
            f"Most monitor-days have several different values, first at "
            f"{sheet.where(days['line'][mixed].min())}, and there is no {' or '.join(lacking)} "
            "column to choose by. Use a copy that has it, or reduce hourly data to one value a day."
        )
