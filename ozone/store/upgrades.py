"""All that opens what earlier releases stored. Each function gives it today's shape, in memory.

| Run folder | Added |
|---|---|
| 2 | ``data/``, design values, the humidity scenarios, extra days over all years' weather |
| 3 | Every cell that the region touches, each month's mean, the error of interpolation, each scenario's extra days, other pollutants' design values, climate models' spread, and the run's ``id`` |

| Model files | Added |
|---|---|
| 2 | The design for long records, and each network's covariates |
| 3 | Classes and fields under the names that the code gives them |
"""  # noqa: E501

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from safetensors.numpy import load, save

from data_pipeline.covariates import TEMPERATURES
from data_pipeline.errors import OzoneError
from data_pipeline.files import read_manifest
from maps import Region
from maps.files import read_netcdf
from ozone.response.design_values import COMPLETE_YEAR
from ozone.settings import ALIASES, Settings

MODEL_CLASSES = {
    "Background": "SiteRegressions",
    "Drift": "SensitivityTrend",
    "Departures": "SiteCorrections",
}
MODEL_FIELDS = {"background": "regressions", "drift": "trend", "departures": "corrections"}
REGIONAL_WARNINGS = ("Weights:", "Weights are ignored", "Counties that the weights", "Areas ")
SUMMER_DAYS = 122  # June to September, when every state monitors


def record(stored: dict[str, Any]) -> dict[str, Any]:
    """``run.json``."""
    settings = {"humidity": "off"} | stored["settings"]
    sources = stored.get("sources", {})
    for values in (settings, sources):
        for old, new in ALIASES.items():
            if old in values:
                values[new] = values.pop(old)
    warnings = stored["warnings"]
    defaults = {
        "id": stored["created"],
        "variables": [*TEMPERATURES, *settings.get("covariates", [])],
        "futures": [],
        "climate_models": [],
        "readings": [],
        "regional_warnings": [text for text in warnings if text.startswith(REGIONAL_WARNINGS)],
    }
    return defaults | stored | {"settings": settings, "sources": sources}


def requested(stored: Any, settings: Settings) -> dict[str, Any]:
    """The settings whose default follows from others, as they were asked for: None if left out.

    Before format 3 the record held only the outcome, and its command may tell. Failing that, a
    value counts as given unless it is the one that the default then gave.
    """
    if "requested" in stored:
        return stored["requested"]
    usual = Settings(year=settings.year, pollutant=settings.pollutant, demo=settings.demo)
    years = len(settings.train_years)
    refits = min(years, 10) if years >= 5 else 8
    defaults = {
        "refits": 0 if settings.recipe == "paper" else refits,
        "train_years": usual.train_years,
        "season": usual.season,
    }
    flags = {flag.replace("-", "_") for flag in re.findall(r"(?<=\s--)[a-z-]+", stored["command"])}
    command_tells = stored["command"].startswith("ozone run ") and "config" not in flags
    return {
        name: None
        for name, default in defaults.items()
        if name not in flags and (command_tells or getattr(settings, name) == default)
    }


def response(fields: xr.Dataset, year: int) -> xr.Dataset:
    """``response.nc``. Format 1 counted extra days in the weather of the target ``year`` alone."""
    if "exceedance_change_by_year" in fields:
        return fields
    unknown = xr.full_like(fields["exceedance_change"], np.nan)
    return fields.assign(exceedance_change_by_year=unknown.expand_dims(year=[year]))


def refits(fields: xr.Dataset) -> xr.Dataset:
    """``refits.nc``. Before format 3, intervals took the error of interpolation to be zero."""
    if "error" in fields:
        return fields
    zero = xr.zeros_like(fields["exceedance_change"].isel(refit=0, drop=True))
    error = zero.isel(delta=0, drop=True).expand_dims("draw")
    return fields.assign(error=error, days_per_unit=zero)


def has_interpolation_error(stored: Any) -> bool:
    """Whether a run's intervals, extra days and cells are found as today's are."""
    return stored["format_version"] >= 3


def has_rows(stored: Any) -> bool:
    """Whether a run stored its training rows and its observed days. Format 1 did not."""
    return stored["format_version"] > 1


def has_all_monitors(stored: Any) -> bool:
    """Whether a run kept the monitors that it did not train on, and warmed its neighbours."""
    return stored["format_version"] >= 3


def comparable_cells(difference: xr.DataArray, region: Region) -> xr.DataArray:
    """The cells whose centre is in the region, which alone were mapped before format 3."""
    inside = shapely.contains_xy(region.geometry, *np.meshgrid(difference["x"], difference["y"]))
    return difference.where(xr.DataArray(inside, dims=("y", "x")))


def lacking(folder: Path, what: str) -> OzoneError:
    """The error for what an earlier release did not store, and no upgrade can give."""
    return OzoneError(
        f"{folder} is from a release that did not {what}. Run "
        f"`ozone rerun {folder} --out NEW_FOLDER`, and use the new folder."
    )


def fourth_highest(exceedances: pd.DataFrame, standard: float) -> pd.Series:
    """That column of ``exceedances.csv``. Format 1 gave a value however short the year was."""
    fourth = exceedances["fourth_highest"]
    if "completeness" in exceedances:
        return fourth
    complete = exceedances["days_reported"] >= COMPLETE_YEAR * SUMMER_DAYS
    return fourth.where(complete | (fourth > standard))


def regions_about(stored: dict[str, Any]) -> dict[str, Any]:
    """``regions/about.json``, or what stands for it in a folder that has none."""
    weights = stored.get("weights")
    defaults: dict[str, Any] = {
        "polygons": None,
        "weights": None,
        "weights_label": weights and Path(weights).name,
        "weights_sha256": None,
        "weights_columns": {},
        "custom_monitors": {},
        "counties_left_out": 0,
        "warnings": [],
    }
    return defaults | stored


def is_analysis_of(section: Path, stored: Any) -> bool:
    """Whether a ``section.json`` from before format 3, which names no run, is of this one.

    A manifest that lists the run lists all that came after it.
    """
    if stored["format_version"] >= 3:
        return False
    manifest = read_manifest(section.parents[1])
    return "run.json" not in manifest or f"{section.parent.name}/{section.name}" in manifest


def model_index(stored: dict[str, Any], folder: Path, variables: Sequence[str]) -> dict[str, Any]:
    """``models/index.json``. Format 1 named neither the covariates nor what the refits left out."""
    if stored["format_version"] > 1:
        return stored
    path = folder / "refits.nc"
    labels = read_netcdf(path)["refit"].data if path.is_file() else []
    return stored | {
        "covariates": dict.fromkeys(stored["models"], variables),
        "parts": [label.removeprefix("without ") for label in labels],
    }


def places(stored: dict[str, Any], variables: Sequence[str]) -> dict[str, Any]:
    """The header of ``models/places.safetensors``. Format 1 did not name the covariates."""
    return {"covariates": variables} | stored


def model_file(content: bytes) -> bytes:
    """A fitted network's file. Formats 1 and 2 had other names for three classes and fields."""

    def renamed(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("kind") in MODEL_CLASSES:
            node["kind"] = MODEL_CLASSES[node["kind"]]
        return {MODEL_FIELDS.get(key, key): value for key, value in node.items()}

    arrays = load(content)
    tree = json.loads(arrays["tree"].tobytes(), object_hook=renamed)
    if tree["format_version"] > 2:
        return content
    arrays["tree"] = np.frombuffer(json.dumps(tree).encode(), np.uint8)
    return save(
        {
            ".".join(MODEL_FIELDS.get(part, part) for part in path.split(".")): array
            for path, array in arrays.items()
        }
    )
