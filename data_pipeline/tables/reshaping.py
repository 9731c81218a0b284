"""Tables that are laid out otherwise than one row for each value, read as if they were not.

They have a column for each hour of the day, a table of their places above the header, or a date in
several columns.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import numpy as np

from data_pipeline.errors import FileError
from data_pipeline.notes import grouped
from data_pipeline.tables.cells import ALL_ROWS, Column, tidy
from data_pipeline.tables.sheet import Cells, Sheet
from data_pipeline.tables.specs import alphanumeric, is_named, words_in

FEWEST_HOUR_COLUMNS = 22
"""A pivot leaves out an hour that is always empty, such as that of the nightly calibration."""
MOST_TITLE_LINES = 20
MOST_TITLE_CELLS = 5
"""What may stand above a table of places."""
_TIME = r"(?:mid(?:night)?\b|noon|\d\d?(?:[:.]?00(?:[:.]00)?)?(?:[ ._]?[ap]\.?m\b\.?)?)"
_HOUR = re.compile(rf"(?i)(?<!\d)({_TIME})(?: ?(?:[-–]|to) ?(\d\d?:?59|{_TIME}))?(?!\d)")
_OF_THE_CLOCK = re.compile(r"h[be]|end(ing)?|begin(ning)?|start(ing)?|[lecmp][sd]t|utc|gmt|local")
_NOT_A_QUANTITY = re.compile(rf"0*|x|h|hrs?|hours?|time|{_OF_THE_CLOCK.pattern}")
_OF_MARKS = ("f", "q", "flg")
_DATE_PARTS = (("year", "month", "day"), ("year", "mo", "dy"), ("year", "doy"), ("year", "yday"))
_LATITUDE = "(site|station)?lat(itude)?(dec|dd)?"
_DATE = "(sample)?(date|time|datetime|timestamp)(local|[lecmp][sd]t|utc|gmt)?"


def hour_columns(header: Sequence[str]) -> dict[str, dict[int, int]]:
    """For each quantity that has a column an hour, {hour: position}, under its other words.

    >>> hours = hour_columns(["Date", *(f"O3_H{hour:02d}" for hour in range(1, 25))])
    >>> list(hours), hours["O3_H"][24]
    (['O3_H'], 24)
    """
    if len(header) < FEWEST_HOUR_COLUMNS:
        return {}
    candidates = []
    for at, heading in enumerate(header):
        heading = re.sub(r"^(1900-01-01 |1 day, )0?0:00:00$", "24", heading)  # Excel's 24:00
        for time in _HOUR.finditer(heading):
            words = f"{heading[: time.start()]} {heading[time.end() :]}".strip()
            if time[2]:
                words += " start"
            candidates.append((words, (_hour(time[1]), at)))
    found = {}
    for words, pairs in grouped(candidates).items():
        hours = [hour for hour, _ in pairs]
        if hours[-1] == 0 and hours[0] == 1:  # Midnight comes last.
            hours[-1] = 24
        is_one_day = max(hours) <= 24 and len(set(hours)) == len(hours) <= 24
        if is_one_day and len(hours) >= FEWEST_HOUR_COLUMNS:
            found[words] = dict(zip(hours, (at for _, at in pairs), strict=True))
    if not found:
        return {}

    # Columns that are all headed "Flag" go with the hours in turn. pandas numbers them from the
    # second on.
    hours = [*sorted(found.values(), key=len)[-1]]
    repeats = grouped((re.sub(r"\.\d+$", "", heading), at) for at, heading in enumerate(header))
    for words, positions in repeats.items():
        if words.strip() and len(positions) == len(hours) and header[positions[0]] == words:
            found.pop(f"{words}.", None)
            found[words] = dict(zip(hours, positions, strict=True))
    return found


def with_hour_rows(sheet: Sheet) -> Sheet:
    """A row for each hour of a sheet that has a column for each. Any other is returned as it is."""
    quantities = hour_columns(sheet.header)
    if not quantities:
        return sheet
    hours = sorted({hour for positions in quantities.values() for hour in positions})
    width = len(sheet.header)
    stacked = dict(enumerate(quantities.values(), width + 1))
    sources = sorted(at for positions in stacked.values() for at in positions.values())

    def read(positions: Sequence[int]) -> Cells:
        cells, lines = sheet.read(sorted({*(at for at in positions if at < width), *sources}))
        empty = Column([""], np.zeros(len(lines), np.int32))
        columns = {
            at: replace(cells[at], codes=cells[at].codes.repeat(len(hours)))
            for at in positions
            if at < width
        }
        columns[width] = Column([*map(str, hours)], np.tile(np.arange(len(hours)), len(lines)))
        for at, by_hour in stacked.items():
            columns[at] = _interleaved([cells.get(by_hour.get(hour, -1), empty) for hour in hours])
        # An empty cell gives no row, and neither does an empty or repeated line.
        is_row = np.any([columns[at].filled() for at in stacked], axis=0)
        is_header = [cells[at].map(sheet.header[at].__eq__, bool) for at in sources]
        is_row &= ~np.all(is_header, axis=0).repeat(len(hours))
        lines = lines.repeat(len(hours))[is_row]
        return {at: columns[at].select(is_row) for at in positions}, lines

    said = filter(_OF_THE_CLOCK.fullmatch, words_in(next(iter(quantities))))
    time = " ".join([f"the {len(hours)} columns of hours", *said])
    names = [*map(_quantity, quantities)]
    header = ["" if at in sources else heading for at, heading in enumerate(sheet.header)]
    choices = {"time": time}
    if "value" in names:
        choices["value"] = "value"
    return replace(
        sheet, header=[*header, time, *names], read=read, choices=sheet.choices | choices
    )


def places_above(rows: Iterable[Sequence[object]]) -> slice | None:
    """Where, among a file's first rows, a table of places stands above a table of dates."""
    cells = ([tidy(str(cell))[:200] for cell in row] for row in rows)

    def is_dated(row: list[str]) -> bool:
        return sum(map(bool, row)) > 1 and any(is_named(cell, _DATE) for cell in row)

    start = None
    stop = None
    for number, row in enumerate(cells):
        if start is None:
            if any(is_named(cell, _LATITUDE) for cell in row) and not is_dated(row):
                start = number
            elif number > MOST_TITLE_LINES or sum(map(bool, row)) > MOST_TITLE_CELLS:
                return None
        elif is_dated(row):
            stop = stop or number
            return slice(start, stop) if stop > start + 1 else None
        elif sum(map(bool, row)) < 2:
            stop = stop or number
    return None


def with_places(sheet: Sheet, places: Sequence[Sequence[object]]) -> Sheet:
    """The same rows with the columns of `places`, whose first row is its header.

    Several places are matched by the column that both tables have.
    """
    header, *rows = [[tidy(str(cell)) for cell in row] for row in places]
    ours = [*map(alphanumeric, sheet.header)]
    shared = [at for at, name in enumerate(map(alphanumeric, header)) if name and name in ours]
    if len(rows) > 1 and not shared:
        raise FileError(
            f"{sheet.name} lists several places above its values, but the two tables have no "
            "column in common. Add lat and lon to the rows, and delete the list."
        )
    source = ours.index(alphanumeric(header[shared[0]])) if shared else 0
    keys = [row[shared[0]] for row in rows] if shared else []
    twice = [key for key, count in Counter(keys).items() if count > 1]
    if twice:
        raise FileError(f"{sheet.name} lists the place {twice[0]!r} twice. Keep one row for it.")

    def column_of(at: int) -> Callable[[dict[int, Column]], Column]:
        texts = ["".join(row[at : at + 1]) for row in rows]
        by_key = dict(zip(keys, texts, strict=False))

        def make(cells: dict[int, Column]) -> Column:
            found = [by_key.get(key, "") if keys else texts[0] for key in cells[source].texts]
            return Column(found, cells[source].codes).merged()

        return make

    makers = {name: column_of(at) for at, name in enumerate(header) if name and at not in shared}
    joined = sheet.with_columns([source], makers)
    joined.header[source] = sheet.header[source]
    return joined


def with_whole_dates(sheet: Sheet) -> Sheet:
    """A sheet without a date gets one from its year, month and day, or year and day of year."""
    names = [*map(alphanumeric, sheet.header)]
    parts = next(filter(set(names).issuperset, _DATE_PARTS), None)
    if not parts or re.search("date|timestamp", " ".join(names)):
        return sheet
    sources = [*map(names.index, parts)]

    def whole_dates(cells: dict[int, Column]) -> Column:
        return Column.combining([cells[at] for at in sources], _whole_date)

    heading = f"date ({', '.join(sheet.header[at] for at in sources)})"
    return sheet.with_columns(sources, {heading: whole_dates})


def _hour(time: str) -> int:
    """The hour of a heading's time.

    >>> [_hour(time) for time in ("7", "0700", "700", "12 AM", "1:00 PM", "noon")]
    [7, 7, 7, 0, 13, 12]
    """
    time = re.sub("mid(night)?", "0", time.lower()).replace("noon", "12")
    digits = re.findall(r"\d+", time)[0]
    hour = int(digits[:-2] if len(digits) > 2 else digits)
    return hour % 12 + 12 * ("p" in time) if "m" in time else hour


def _quantity(words: str) -> str:
    """The heading for what a group of hour columns holds.

    >>> [_quantity(words) for words in ("HOUR_", "O3_H (ppb)", "F", "Hour ending (ppm)")]
    ['value', 'O3 ppb', 'flag', 'value ppm']
    """
    parts = re.findall(r"[^\s_()\[\]]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", words))
    kept = [part for part in parts if not _NOT_A_QUANTITY.fullmatch(alphanumeric(part))]
    name = " ".join(kept)
    if name.lower() in _OF_MARKS:
        return "flag"
    return f"value {name}".strip() if is_named(f"value {name}", "value(v|val|value)?") else name


def _interleaved(columns: list[Column]) -> Column:
    """The first cell of each column, then the second of each, and so on."""
    starts = np.cumsum([0, *(len(column.texts) for column in columns)])
    codes = np.stack([column.codes for column in columns], axis=1) + starts[:-1]
    texts = [text for column in columns for text in column.texts]
    return Column(texts, codes.ravel()).merged().select(ALL_ROWS)


def _whole_date(*parts: str) -> str:
    """As 2020-07-15, or else as the parts stand, so that a message can show them.

    >>> _whole_date("2020.0", "7", "15"), _whole_date("2020", "197"), _whole_date("2021", "366")
    ('2020-7-15', '2020-07-15', '2021-366')
    """
    text = "-".join(part.removesuffix(".0") for part in parts).strip("-")
    with suppress(ValueError):
        day = datetime.strptime(text, "%Y-%j")
        if len(parts) == 2 and day.year == int(text[:4]):
            return f"{day:%Y-%m-%d}"
    # Parts that are not a date must not pass for one of another form.
    return text if re.match(r"\d{4}-|$", text) else f"year {text}"
