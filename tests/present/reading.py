"""What a page says, and what the run's own files say that it should."""

import re

import pytest

from tests.present.fake_run import SCENARIOS

BOUNDS = ("change", "lower", "upper")
HEADLINE = {"quantile": 0.5, "delta": 1.0, "period": "Overall"}
THREE = r"(?i:three(?! years)| of 3\b(?! counties))"
"""A count of three, but for the years of a design value and Delaware's counties."""


def numbers(text):
    return [float(number.replace("−", "-")) for number in re.findall(r"[+−]?\d+\.\d\d+", text)]


def about(values):
    """The same values, once rounded to two decimals."""
    return pytest.approx([float(value) for value in values], abs=0.00501)


def answers_in(cell, case):
    """A cell's three answers, each with its bounds."""
    at = cell.sel(case | {"model": "silu-resnet"})
    humid = [at[f"scenario_{end}"].sel(scenario=name) for name in SCENARIOS for end in BOUNDS]
    return [*(at[end] for end in BOUNDS), *humid]


def row_of(study, table, place, case):
    """The same from a table, for the place of that code or name."""
    values = []
    for suffix, by, names in (
        ("", "model", ["silu-resnet"]),
        ("-scenarios", "scenario", SCENARIOS),
    ):
        rows = study.table(table + suffix)
        rows = rows[(rows.iloc[:, :2] == place).any(axis=1)].set_index([by, *case])
        values += [rows.loc[(name, *case.values()), end] for name in names for end in BOUNDS]
    return values
