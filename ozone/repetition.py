"""A saved study run again from its record, and checked against what it gave before."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from data_pipeline.errors import OzoneError
from data_pipeline.sources import (
    Sources,
    aqs_sources,
    as_tuple,
    gridmet_sources,
    is_url,
    without_secrets,
)
from ozone.pipeline import run_study
from ozone.report.comparison import input_changes, settings_table
from ozone.report.publishing import add_analysis
from ozone.report.sections import Section, TextTable
from ozone.settings import GENERAL_NAMES, PATH_FIELDS, Settings
from ozone.store.files import write_csv
from ozone.store.provenance import (
    NO_BEARING,
    differing_inputs,
    differing_settings,
    left_to_default,
    settings_in_force,
)
from ozone.store.record import FORMAT_VERSION
from ozone.store.saved_run import SavedRun
from ozone.study import Study, load

FOLDER = "rerun"
TOLERANCE = 0.01  # of a field's largest value
FIELDS = {
    "change": "Change",
    "lower": "Lower end of the interval",
    "upper": "Upper end of the interval",
    "scenario_change": "Change under the humidity scenarios",
    "exceedance_change": "Change in days above the standard",
}

log = logging.getLogger(__name__)


def rerun(
    run: str | Path | SavedRun, out: str | Path, *, command: str = "", **changes: Any
) -> Study:
    """Repeat a study into ``out``, training every network afresh, and open the result.

    ``changes`` replace recorded settings, such as ``monitors=`` for files that have moved. The new
    report, and ``rerun/agreement.csv``, say whether the numbers agree and which inputs changed.
    """
    first = run if isinstance(run, SavedRun) else SavedRun(run)
    if Path(out).expanduser().resolve() == first.path.resolve():
        raise OzoneError(f"A rerun would replace {first.path} itself. Choose another --out.")
    settings = Settings(**_settings(first, changes), out=out)
    run_study(
        settings, command=command or "ozone.rerun, from another run's record", reuse_fits=False
    )
    add_analysis(settings.folder, FOLDER, lambda second, folder: _check(first, second, folder))
    if changed := differing_inputs(first, load(settings.folder))["changed"]:
        log.warning("These inputs have changed since the first run: %s.", ", ".join(changed))
    return load(settings.folder)


def _settings(run: SavedRun, changes: dict[str, Any]) -> dict[str, Any]:
    """The settings as they were asked for, but for those of that day and that machine."""
    values = settings_in_force(run)
    values.update(dict.fromkeys(left_to_default(run)))
    values.update(refresh=False, scheduler=None)
    changes = {GENERAL_NAMES.get(name, name): value for name, value in changes.items()}
    del values["out"]
    if "aqs" in changes and values["gridmet"] and values["gridmet"] == values["aqs"]:
        changes.setdefault("gridmet", changes["aqs"])  # one table gave the weather too
    if values["cache"] and not Path(values["cache"]).is_dir():
        values["cache"] = None
    for name in set(PATH_FIELDS) - {*NO_BEARING, *changes}:
        for source in as_tuple(values[name]):
            _require(run, name, source)
    # The record has no passwords. An address in the environment may still have its own.
    whole = {
        without_secrets(str(s)): s for s in aqs_sources(Sources()) + gridmet_sources(Sources())
    }
    for name in GENERAL_NAMES.values():
        values[name] = [whole.get(source, source) for source in values[name]]
    return values | changes


def _require(run: SavedRun, name: str, source: str) -> None:
    name = next((general for general, own in GENERAL_NAMES.items() if own == name), name)
    if source == "DataFrame":
        raise OzoneError(
            f"{run.path} was made from a DataFrame, which its record does not hold. Give it again, "
            f"as in ozone.rerun(folder, out, {name}=table), or give --{name} a file."
        )
    if not (is_url(source) or (name, source) == ("weights", "census") or Path(source).exists()):
        raise OzoneError(
            f"{run.path} was made with --{name} {source}, which is not there. "
            f"Give --{name} again, with where it is now."
        )


def _check(first: SavedRun, second: SavedRun, folder: Path) -> Section:
    table = _agreement(first, second)
    write_csv(table, folder / "agreement.csv")
    settings = differing_settings({"First run": first, "Second run": second})
    before, after = (run.record["versions"] for run in (first, second))
    versions = [
        f"{name} {was} to {after[name]}"
        for name, was in before.items()
        if after.get(name, was) != was
    ]
    paragraphs = [
        f"This repeats {first.path.resolve().name}, made on {first.record['created'][:10]}. "
        + _verdict(table),
        *(input_changes(first, second) or ["Every input file has the same content as before."]),
    ]
    if len(settings):
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in settings["setting"])
        paragraphs.append(f"Settings that differ: {flags}.")
    if versions:
        paragraphs.append(f"Software that differs: {', '.join(versions)}.")
    if _is_earlier(first):
        paragraphs.append(
            "The first run is from an earlier release, which found the intervals and the days "
            "above the standard in another way, and mapped fewer cells. Only the change is "
            "checked, in the cells whose centre is in the region."
        )
    rows = [
        [FIELDS[row.field], f"{row.largest_difference:.3g}", "yes" if row.agrees else "no"]
        for row in table.itertuples()
    ]
    checked = TextTable("The two runs' maps", ["Field", "Largest difference", "Agrees"], rows)
    return Section("Rerun", paragraphs, [checked, *settings_table(settings)])


def _agreement(first: SavedRun, second: SavedRun) -> pd.DataFrame:
    """For each field of the first run, the largest difference in any cell and case of both.

    It is infinite where only one run has a value, and NaN if there is nothing to compare.
    """
    rows = []
    for name in ["change"] if _is_earlier(first) else FIELDS:
        if name not in first.response or first.response[name].isnull().all():
            continue
        one = first.response[name].reset_coords(drop=True)
        other = second.response.get(name, one * np.nan).reset_coords(drop=True)
        one, other = xr.align(one, other, join="inner")
        gap = abs(one - other).where(one.isnull() == other.isnull(), np.inf)
        if _is_earlier(first):
            centres = np.meshgrid(gap["x"], gap["y"])
            inside = shapely.contains_xy(first.grid.region.geometry, *centres)
            gap = gap.where(xr.DataArray(inside, dims=("y", "x")))
        largest = float(gap.max()) if gap.notnull().any() else np.nan
        rows.append((name, largest, largest <= TOLERANCE * float(abs(first.response[name]).max())))
    return pd.DataFrame(rows, columns=["field", "largest_difference", "agrees"])


def _is_earlier(run: SavedRun) -> bool:
    return run.record["format_version"] < FORMAT_VERSION


def _verdict(table: pd.DataFrame) -> str:
    gaps = table["largest_difference"]
    if gaps.isna().all():
        return "The runs have no cell and case in common, so their numbers cannot be checked."
    if (gaps == 0).all():
        return "The numbers agree exactly."
    if table["agrees"].all():
        return f"The numbers agree, to within {TOLERANCE:.0%} of each map's largest value."
    first = table[~table["agrees"]].iloc[0]
    gap = first["largest_difference"]
    how = f"differs by up to {gap:.3g}" if np.isfinite(gap) else "has gaps in only one of the runs"
    return f"The numbers do not agree: the {FIELDS[first['field']].lower()} {how}."
