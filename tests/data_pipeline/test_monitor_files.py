"""Kinds of monitor file, ambiguity, damage and limits."""

import gzip
import json

import pandas as pd
import pytest

from data_pipeline import DataError
from data_pipeline.monitors.reading import read_monitors
from data_pipeline.tables import containers
from tests.data_pipeline.made import (
    SITE,
    airdata_text,
    download_rows,
    own_table,
    row,
    write,
    zipped,
)

TEXT = airdata_text(row(15), row(16, top=0.06))
KEY = "s3cretkey"


def api_reply(status="Success", rows=(), **header):
    url = f"dailyData/bySite?email=a@example.org&key={KEY}"
    data = [
        {name.lower().replace("1st", "first").replace(" ", "_"): v for name, v in one.items()}
        for one in rows
    ]
    reply = {"Header": [{"status": status, "url": url, "rows": len(data), **header}]}
    return json.dumps(reply if status == "Failed" else {**reply, "Data": data})


def workbook(path):
    with pd.ExcelWriter(path.with_suffix(".xlsx")) as book:
        pd.DataFrame({"About": ["Summer data"]}).to_excel(book, sheet_name="Notes")
        table = own_table(pd.to_datetime(["2020-06-15", "2020-06-16"]), [52, 60], site=int(SITE))
        table.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
    return path.with_suffix(".xlsx").rename(path)


def download(old):
    rows = [("06/15/2020", "AQS", "0.052"), ("06/16/2020", "AirNow", "0.060")]
    return download_rows(*rows, ("06/17/2020", "AQS", "."), old=old).to_csv(index=False)


TWO_DAYS = own_table(["2020-06-15", "2020-06-16"], [52, 60])
STANDARDS = ["Ozone 1-hour 1979", "Ozone 8-Hour 1997", "Ozone 8-Hour 2008"]
KINDS = {
    "csv": lambda path: write(path, TEXT),
    "zip": lambda path: zipped(path, {"daily.csv": TEXT}),
    "zip with a folder": lambda path: zipped(
        path, {"daily/": "", "daily/daily.csv": TEXT, "__MACOSX/._daily.csv": b"\0\5"}
    ),
    "gzip": lambda path: write(path, gzip.compress(TEXT.encode())),
    "underscores": lambda path: write(path, TEXT.replace(" ", "_", 16)),
    "month first": lambda path: write(
        path, airdata_text(row(date="6/15/2020"), row(date="6/16/2020", top=0.06))
    ),
    "pasted twice": lambda path: write(path, TEXT + TEXT),
    "old download": lambda path: write(path, download(old=True)),
    "new download": lambda path: write(path, download(old=False)),
    "api": lambda path: write(
        path,
        api_reply(
            rows=[row(15), row(16, top=0.06), *(row(standard=s, top=0.09) for s in STANDARDS)]
        ),
    ),
    "list of api replies": lambda path: write(
        path, f"[{api_reply(rows=[row(15)])}, {api_reply(rows=[row(16, top=0.06)])}]"
    ),
    "api reply flattened by R": lambda path: TWO_DAYS.add_prefix("Data."),
    "BOM spelled out by R": lambda path: TWO_DAYS.rename(columns={"site": "X.U.FEFF.site"}),
    "BOM cleaned by janitor": lambda path: TWO_DAYS.rename(columns={"site": "i_site"}),
    "a prefix that tells columns apart": lambda path: TWO_DAYS.assign(i_lat=1, i_value=2),
    "parquet": lambda path: write(path, TWO_DAYS.to_parquet()),
    "xlsx": workbook,
    "indexed frame": lambda path: TWO_DAYS.set_index(["site", "date"]),
    "unit in the heading": lambda path: TWO_DAYS.assign(value=[0.052, 0.06]).rename(
        columns={"value": "Ozone (ppm)"}
    ),
    "windows text": lambda path: write(
        path, airdata_text(row(15, name="Cañon"), row(16, top=0.06)).encode("cp1252")
    ),
    "accountants' minus": lambda path: TWO_DAYS.assign(lon=["(87.881)", "87.881-"]),
    "padded with NUL": lambda path: write(path, TWO_DAYS.to_csv().replace(SITE, SITE + "\0")),
    "write.table": lambda path: write(
        path,
        '"site" "date" "lat" "lon" "value"\n"1" 10030010 2020-06-15 30.498 -87.881 52\n'
        '"2" 10030010 2020-06-16 30.498 -87.881 60\n',
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_known_by_its_content(tmp_path, kind):
    table = read_monitors(KINDS[kind](tmp_path / "misnamed.dat"))
    expected = TWO_DAYS.assign(date=pd.to_datetime(TWO_DAYS["date"]))
    assert table.to_dict("list") == expected.to_dict("list")


def test_a_folder_of_every_kind_counts_each_day_once(tmp_path):
    for number, make in enumerate(KINDS.values()):
        make(tmp_path / f"file{number}")
    write(tmp_path / "readme.txt", "Downloaded in June.")
    table = read_monitors(tmp_path)
    assert table["value"].tolist() == [52, 60]
    assert table.attrs["preliminary_rows"] == 2
    assert any("Skipped" in note and "readme.txt" in note for note in table.attrs["warnings"])


def test_a_download_of_another_pollutant_is_named():
    other = download_rows(("06/15/2020", "AQS", "9"), column="Daily Mean PM2.5 Concentration")
    with pytest.raises(DataError, match="read it with --pollutant pm25"):
        read_monitors(other)
    assert read_monitors([other, own_table()]).attrs["dropped"] == {"another pollutant": 1}


def test_the_api_key_is_never_repeated(tmp_path, caplog):
    empty = write(tmp_path / "empty.json", api_reply("No data matched your selection"))
    table = read_monitors([empty, write(tmp_path / "full.json", api_reply(rows=[row()]))])
    assert "no data matched" in caplog.text
    failed = api_reply("Failed", error=[f"bad request: key={KEY}&param=1"])
    with pytest.raises(DataError, match=r"failed AQS request.*bad request") as error:
        read_monitors(write(tmp_path / "failed.json", failed))
    assert KEY not in f"{table.attrs} {caplog.text} {error.value}"


def test_day_or_month_first_is_asked_and_never_guessed():
    table = own_table(["03/04/2020", "05/04/2020"])
    with pytest.raises(DataError, match=r"'03/04/2020' .* is ambiguous.*--date-order"):
        read_monitors(table)
    assert read_monitors(table, date_order="mdy")["date"].dt.month.tolist() == [3, 5]
    assert read_monitors(table, date_order="dmy")["date"].dt.day.tolist() == [3, 5]


def test_dates_that_a_spreadsheet_half_converted_are_refused():
    with pytest.raises(DataError, match="swapped day and month"):
        read_monitors(own_table(["2020-11-06", "2020-12-06", "06/13/2020", "06/14/2020"]))


@pytest.mark.parametrize(
    "date",
    [
        "20200615",
        "15.06.2020",
        "6/15/20",
        "15-Jun-20",
        "June 15, 2020",
        "43997",
        "2020-06-15T00:00Z",
    ],
)
def test_spellings_of_a_date(date):
    assert read_monitors(own_table([date]))["date"].tolist() == [pd.Timestamp("2020-06-15")]


def test_ppm_or_ppb_is_asked_and_never_guessed():
    with pytest.raises(DataError, match=r"looks like ppm.*--unit"):
        read_monitors(own_table(value=0.052))
    assert read_monitors(own_table(value=0.052), unit="ppm")["value"].tolist() == [52]
    converted = pd.DataFrame([row(top=52)]).drop(columns="Units of Measure")
    with pytest.raises(DataError, match=r"too high.*--unit"):
        read_monitors(converted)
    assert read_monitors(converted, unit="ppb")["value"].tolist() == [52]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (own_table(["2020-06-15", "2020-06-16"], [0.052, 60]), "mix ppm and ppb"),
        (own_table(["13/06/2020", "06/14/2020"]), "mix two orders"),
        (own_table(pd.date_range("2020-06-15", periods=24, freq="12h")), "several times of day"),
        (own_table(["2020-06-15"] * 24, range(30, 54)), "looks like hourly data"),
        (own_table(["2020-06-15"] * 2, [40, 50], lat=[30, 40]), "in two places"),
        (own_table(lon=87.881), "longitudes are negative"),
        (own_table(site="3.7E+08"), "site is '3.7E\\+08'"),
        (own_table().drop(columns="lat"), "no column for lat"),
        (own_table(site="720210010", lat=18.4, lon=-66.2), "Only the 48 contiguous states"),
        (own_table().assign(unit="AQI"), "cannot be converted to ppb"),
    ],
)
def test_tables_that_cannot_be_trusted(table, message):
    with pytest.raises(DataError, match=message):
        read_monitors(table)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda p: write(p, zipped(p, {"a.csv": TEXT}).read_bytes()[:-40]), "truncated or damaged"),
        (lambda p: write(p, gzip.compress(TEXT.encode())[:-9]), "truncated or damaged"),
        (lambda p: write(p, TWO_DAYS.to_parquet()[:-9]), "truncated or damaged"),
        (lambda p: zipped(p, {}), "empty zip"),
        (lambda p: write(p, ""), "is empty"),
        (lambda p: write(p, "<html>Not found</html>"), "web page"),
        (lambda p: write(p, TEXT.encode("utf-16")), "CSV UTF-8"),
        (lambda p: write(p, api_reply(rows=[row()])[:-9]), "not valid JSON"),
    ],
)
def test_a_damaged_file_among_good_ones_stops_the_reading(tmp_path, make, message):
    write(tmp_path / "a.csv", TEXT)
    make(tmp_path / "b.csv")
    with pytest.raises(DataError, match=f"b.csv.*{message}"):
        read_monitors(tmp_path)


@pytest.mark.parametrize("block_bytes", [700, 900, 1_000, 2**22])
def test_line_numbers_and_rows_survive_any_block_boundary(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(containers, "BLOCK_BYTES", block_bytes)
    rows = [
        row(day, top=(30 + day) / 1000, name="two\nlines" if day % 3 == 0 else "one")
        for day in range(1, 28)
    ]
    text = airdata_text(*rows, row(28, top="x"), row(29))
    table = read_monitors(write(tmp_path / "a.csv", f"A title\n\n{text}"))
    assert table["date"].dt.day.tolist() == [*range(1, 28), 29]
    assert "line 40:" in table.attrs["first_dropped"]["unreadable"]


def test_a_column_that_is_constant_only_within_each_block(tmp_path, monkeypatch):
    monkeypatch.setattr(containers, "BLOCK_BYTES", 40)
    table = own_table([f"2020-06-{day}" for day in range(13, 31)])
    for switch in range(1, 7):
        table["value"] = [40] * switch + [60] * (18 - switch)
        result = read_monitors(write(tmp_path / "a.csv", table.to_csv(index=False)))
        assert result["value"].tolist() == table["value"].tolist()


def test_a_very_long_row_at_the_end_of_a_block(tmp_path, monkeypatch):
    monkeypatch.setattr(containers, "BLOCK_BYTES", 900)
    rows = [row(day, top=day / 1000, name="x" * (70_000 if day % 2 else 1)) for day in range(2, 9)]
    table = read_monitors(write(tmp_path / "a.csv", airdata_text(*rows)))
    assert table["value"].tolist() == list(range(2, 9))


def test_rows_cut_short_or_too_long_are_counted(tmp_path):
    lines = ["site,date,lat,lon,value", "A,2020-06-15,30,-88,52", "A,2020-06-16,30,-88,52,5"]
    table = read_monitors(write(tmp_path / "a.csv", "\n".join([*lines, "A,2020-06-17,3"])))
    assert (len(table), table.attrs["dropped"]) == (1, {"unreadable": 2})
    assert "line 3: more cells" in table.attrs["first_dropped"]["unreadable"]


def test_a_quoted_cell_after_a_space_and_a_short_row_that_is_not_utf8(tmp_path):
    """pyarrow alone reads neither."""
    text = 'site, date, lat, lon, value, name, note\nA, 2020-06-15, 30, -88, 52, "Bay, north", x\n'
    text += "A, 2020-06-16, 30, -88, 60, Cañon\n"
    table = read_monitors(write(tmp_path / "a.csv", text.encode("cp1252")))
    assert table["value"].tolist() == [52, 60]


def test_an_open_quote_does_not_swallow_rows_in_silence(tmp_path):
    rows = "".join(f"A,2020-06-{day},30,-88,52,x\n" for day in (16, 17, 18))
    text = f'site,date,lat,lon,value,name\nA,2020-06-15,30,-88,52,"Bay\n{rows}'
    with pytest.raises(DataError, match="line 2 opens a quotation mark"):
        read_monitors(write(tmp_path / "a.csv", text))


@pytest.mark.parametrize(
    "make",
    [
        lambda path, text: write(path, text),
        lambda path, text: zipped(path, {"a.csv": text}),
        lambda path, text: write(path, gzip.compress(text.encode())),
    ],
)
def test_the_limit_on_unpacked_size(tmp_path, monkeypatch, make):
    monkeypatch.setattr(containers, "MAX_UNPACKED_BYTES", 10 * len(TEXT))
    assert len(read_monitors(make(tmp_path / "small", TEXT * 10))) == 2
    with pytest.raises(DataError, match="limit"):
        read_monitors(make(tmp_path / "large", TEXT * 11))


def test_the_limit_on_a_line(tmp_path, monkeypatch):
    monkeypatch.setattr(containers, "BLOCK_BYTES", 1_000)
    monkeypatch.setattr(containers, "MAX_LINE_BYTES", 1_000)
    with pytest.raises(DataError, match="a line past the limit"):
        read_monitors(write(tmp_path / "a.gz", gzip.compress(TEXT.encode() + b"0" * 10_000)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"events": "drop"}, "keep or drop-flagged"),
        ({"date_order": "ymd"}, "mdy"),
        ({"unit": "kg"}, "Cannot convert"),
        ({"pollutant": "lead"}, "Choose from ozone"),
        ({"exclude": "nowhere.csv"}, "no file or folder 'nowhere.csv'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(DataError, match=message):
        read_monitors(own_table(), **options)
