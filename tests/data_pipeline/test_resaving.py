"""Seeded properties: how a table was saved, ordered or divided never changes the result."""

import csv
import re

import numpy as np
import pandas as pd
import pytest

from data_pipeline.monitors.reading import read_monitors
from tests.data_pipeline.made import download_rows, own_table, row, write, zipped

UNREAD = ["Datum", "Parameter Name", "Observation Count", "Arithmetic Mean", "AQI", "State Name"]
UNREAD += ["Local Site Name"]
CODES = ["State Code", "County Code", "Site Num", "Site ID", "site"]
HEADINGS = [
    str,
    str.upper,
    lambda name: re.sub(r"\W", ".", re.sub(r"^(?=\d)", "X", name)),
    lambda name: re.sub(r"\W", "_", re.sub(r"^(?=\d)", "x", name.lower())),
]
DATES = ["%Y-%m-%d", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%Y/%m/%d 00:00", "%Y%m%d"]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_airdata(rng):
    """Rows that exercise every rule. Days past the 12th show which way the dates run."""
    return pd.DataFrame(
        row(
            pick(rng, [13, 14, 15, 28]),
            state=pick(rng, ["01", "06", "37", "80"]),
            number=pick(rng, ["0010", "9991"]),
            code=pick(rng, ["44201"] * 9 + ["42602"]),
            duration=pick(rng, ["8-HR RUN AVG BEGIN HOUR"] * 9 + ["1 HOUR"]),
            poc=pick(rng, [1, 2]),
            standard=pick(rng, ["Ozone 8-hour 2015", "Ozone 8-Hour 2008"]),
            event=pick(rng, ["None", "None", "Included", "Excluded"]),
            percent=pick(rng, [100.0, 75.0, 70.5]),
            top=rng.integers(-3, 95) / 1000,
        )
        for _ in range(120)
    )


def by_plain_loops(table):
    monitors = {}
    for one in table.to_dict("records"):
        if one["Parameter Code"] == "44201" and one["Sample Duration"].startswith("8-HR"):
            site = one["State Code"] + one["County Code"] + one["Site Num"]
            monitors.setdefault((site, one["Date Local"], one["POC"]), []).append(one)
    days = {}
    for (site, date, _), rows in monitors.items():
        newest = max(one["Pollutant Standard"][-4:] for one in rows)
        values = [
            round(one["1st Max Value"] * 1000)
            for one in rows
            if one["Pollutant Standard"].endswith(newest) and one["Event Type"] != "Excluded"
            if one["Observation Percent"] >= 75 or one["1st Max Value"] > 0.0705
        ]
        if values and not site.startswith("80"):
            days.setdefault((site, date), []).append(max(values))
    return {key: sum(values) / len(values) for key, values in days.items()}


def random_case(kind, rng):
    """A table and its right answer."""
    if kind == "airdata":
        table = random_airdata(rng)
        return table, by_plain_loops(table)
    dates, ppb = [f"2020-06-{day}" for day in range(13, 31)], rng.integers(5, 95, 18)
    rows = [(date, "AQS", value / 1000) for date, value in zip(dates, ppb, strict=True)]
    table = own_table(dates, ppb + 0.5) if kind == "own" else download_rows(*rows)
    table = table.astype({name: float for name in table if name.endswith("itude")})
    truth = ppb + 0.5 * (kind == "own")
    return table, {("010030010", date): value for date, value in zip(dates, truth, strict=True)}


def respelled(table, rng):
    table = table.drop(columns=[name for name in UNREAD if name in table and rng.random() < 0.5])
    if rng.random() < 0.5:
        table = table.astype({name: int for name in CODES if name in table})
    date = next(name for name in table if name.lower().startswith("date"))
    table[date] = pd.to_datetime(table[date]).dt.strftime(pick(rng, DATES))
    return table[rng.permutation(table.columns)].rename(columns=pick(rng, HEADINGS))


def resaved(table, rng, path):
    table, index = respelled(table, rng), rng.random() < 0.5
    form = pick(rng, ["csv"] * 4 + ["zip", "parquet", "xlsx", "frame"])
    if form == "frame":
        return table
    if form == "parquet":
        return write(path, table.to_parquet(index=index))
    if form == "xlsx":
        table.to_excel(path.with_suffix(".xlsx"), index=index, startrow=int(rng.integers(3)))
        return path.with_suffix(".xlsx")
    sep, decimal = pick(rng, [(",", "."), (";", ","), ("\t", ".")])
    quoting = pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    lines = table.to_csv(sep=sep, decimal=decimal, index=index, quoting=quoting).splitlines()
    for _ in range(rng.integers(3)):
        lines.insert(rng.integers(len(lines) + 1), pick(rng, ["", sep * (table.shape[1] - 1)]))
    title = pick(rng, [[], ["Ozone by site and date, 2020"], [f"Exported{sep}{sep}", ""]])
    text = pick(rng, ["", "\ufeff"]) + pick(rng, ["\n", "\r\n", "\r"]).join(title + lines)
    return zipped(path, {"daily.csv": text}) if form == "zip" else write(path, text)


def answer(sources):
    table = read_monitors(sources)
    assert table.attrs["rows_read"] - sum(table.attrs["dropped"].values()) == len(table)
    assert set(zip(table["lat"], table["lon"], strict=True)) == {(30.498, -87.881)}
    keys = zip(table["site"], table["date"].dt.strftime("%Y-%m-%d"), strict=True)
    return dict(zip(keys, table["value"], strict=True))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("kind", ["airdata", "download", "own"])
def test_resaving_shuffling_and_splitting_change_nothing(tmp_path, kind, seed):
    rng = np.random.default_rng([seed, len(kind)])
    table, expected = random_case(kind, rng)
    assert answer(resaved(table, rng, tmp_path / "whole")) == expected
    parts = np.array_split(rng.permutation(len(table)), rng.integers(1, 4))
    parts.append(rng.choice(len(table), 9))  # overlaps the others
    files = [resaved(table.iloc[rows], rng, tmp_path / f"{n}") for n, rows in enumerate(parts)]
    assert answer(files) == expected
