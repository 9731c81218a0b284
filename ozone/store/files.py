"""A run's ``models`` folder: every fit, the places' normal weather, and an index.

A run's ``data`` folder: the rows that it was trained on, and all that its monitors observed.

``response.nc`` and ``refits.nc``: a run's fields on the grid, as CF NetCDF.

Writing CSV files in which a user's text stays text when a spreadsheet opens them.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import xarray as xr

from data_pipeline.files import read_checked
from maps import Grid
from maps.files import write_netcdf
from ozone import __version__
from ozone.fit.fitted import FittedModels
from ozone.fit.plan import TAIL_MODEL
from ozone.recipes import MAIN_MODEL
from ozone.rows import Normals, Rows
from ozone.store.record import FORMAT_VERSION
from ozone.store.staging import manifest_hashes, recover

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


# By variable: its description, and its unit if that is not the pollutant's.
MEANINGS = {
    "change": ("mean change in the daily quantile under the shift", None),
    "lower": ("lower end of the 90% interval of the change", None),
    "upper": ("upper end of the 90% interval of the change", None),
    "band_lower": ("lower end of the 90% band over all cells of one map", None),
    "band_upper": ("upper end of the 90% band over all cells of one map", None),
    "daytime": ("SiLU ResNet: change from shifting tmmx alone", None),
    "nighttime": ("SiLU ResNet: further change from also shifting tmmn", None),
    "scenario_change": ("mean change in the daily quantile under a humidity scenario", None),
    "scenario_lower": ("lower end of the 90% interval of the scenario's change", None),
    "scenario_upper": ("upper end of the 90% interval of the scenario's change", None),
    "mean_baseline": ("SiLU ResNet: the season's mean without warming", None),
    "mean_change": ("SiLU ResNet: change in the season's mean", None),
    "scenario_mean_change": ("change in the season's mean under a humidity scenario", None),
    "period_mean_change": ("SiLU ResNet: change in each period's mean", None),
    "scenario_period_mean_change": ("change in each period's mean under a scenario", None),
    "robust_sign": ("1 where all three answers rise, -1 where all fall, else 0", "1"),
    "exceedance_days": ("expected days a season above the standard, over all years' weather", "1"),
    "exceedance_change": ("change in the expected days above the standard", "1"),
    "exceedance_lower": ("lower end of the 90% interval of the change in days", "1"),
    "exceedance_upper": ("upper end of the 90% interval of the change in days", "1"),
    "exceedance_days_by_year": ("expected days above the standard in one year's weather", "1"),
    "exceedance_change_by_year": ("change in the expected days in one year's weather", "1"),
    "error": ("a draw of the error of interpolating between monitors, at a delta of 1", None),
    "scenario_error": ("a draw of that error under a humidity scenario", None),
    "error_scale": ("factor on those errors in each period, from its warming", "1"),
    "days_per_unit": ("expected days above the standard that one unit more would add", "1"),
    "monitor_distance": ("distance to the nearest monitor", "km"),
    "supported": ("near a monitor, and within the temperatures that near monitors saw", "1"),
    "warming": ("temperature change at a delta of 1", "K"),
}


def write_fields(
    variables: xr.Dataset, grid: Grid, path: Path, *, unit: str, scaled: bool, about: dict[str, str]
) -> None:
    """Write variables along ``place``, whose first places are the grid's valid cells.

    ``unit`` is the pollutant's, and ``scaled`` says that Δ multiplies a field of warming.
    """
    dataset = grid.template().assign_coords(variables.coords)
    for name, variable in variables.data_vars.items():
        field = grid.unflatten(variable.to_numpy()[..., : grid.mask.sum()])
        description, own_unit = MEANINGS[str(name)]
        dataset[name] = (
            (*variable.dims[:-1], "y", "x"),
            field == 1 if variable.dtype == bool else field,
            {"long_name": description, "units": own_unit or unit, "grid_mapping": "crs"},
        )
    shift = ("multiple of `warming`", "1") if scaled else ("warming", "K")
    dataset["delta"].attrs = dict(zip(("long_name", "units"), shift, strict=True))
    dataset["quantile"].attrs = {"long_name": "quantile level", "units": "1"}
    if "year" in dataset.coords:
        dataset["year"].attrs = {"long_name": "year whose weather is warmed", "units": "1"}
    dataset.attrs |= {
        "source": f"ozone-sensitivity {__version__}",
        "format_version": FORMAT_VERSION,
    }
    write_netcdf(dataset.assign_attrs(about), path)


ROWS, OBSERVED, SITES = (f"data/{name}.parquet" for name in ("rows", "observed", "sites"))


def write_data(folder: Path, rows: Rows, observed: pd.DataFrame, sites: pd.DataFrame) -> None:
    (folder / "data").mkdir()
    table = pd.DataFrame(
        {
            "site": pd.Categorical.from_codes(rows.place, rows.places.site),
            "date": rows.dates(),
            "value": rows.value,
            **{name: rows.column(name) for name in rows.covariates},
        }
    )
    for name, frame in {ROWS: table, OBSERVED: observed, SITES: sites}.items():
        with (folder / name).open("wb") as file:
            frame.to_parquet(file, index=False, write_page_checksum=True)


def read_data(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        return pd.read_parquet(file, page_checksum_verification=True)


MODELS_VERSION = 2
INDEX, PLACES = "models/index.json", "models/places.safetensors"


def write_models(
    folder: Path, models: FittedModels, normals: Normals, keys: Mapping[str, str]
) -> None:
    """``keys`` gives each file's name by its key in the cache."""
    (folder / "models").mkdir()
    for name, content in models.files.items():
        _path(folder, name).write_bytes(content)
    normals.save(folder / PLACES)
    index = {
        "format_version": MODELS_VERSION,
        "models": {name: models.networks[name] for name in models.names},
        "covariates": {name: models.covariates[name] for name in models.names},
        "parts": models.parts,
        "keys": keys,
    }
    (folder / INDEX).write_text(json.dumps(index, indent=1), encoding="utf-8")


def read_models(folder: Path, covariates: Sequence[str], parts: Sequence[str]) -> FittedModels:
    """``covariates`` and ``parts`` are for a version 1 index, which holds neither."""
    index = json.loads((folder / INDEX).read_text(encoding="utf-8"))
    networks = {name: tuple(stems) for name, stems in index["models"].items()}
    inputs = {name: tuple(index.get("covariates", {}).get(name, covariates)) for name in networks}
    return FittedModels(
        networks | {TAIL_MODEL: (MAIN_MODEL,)},
        inputs | {TAIL_MODEL: inputs[MAIN_MODEL]},
        tuple(index.get("parts", parts)),
        {name: _path(folder, name).read_bytes() for name in index["keys"].values()},
    )


def earlier_fits(folder: Path) -> dict[str, bytes]:
    """The sound fits of a run that is already in the folder, by their keys in the cache.

    Version 1 took fits from the cache unchecked, so its fits count only if it made them all.
    """
    recover(folder)
    hashes = manifest_hashes(folder)

    def sound(name: str) -> bytes:
        return read_checked(folder / name, hashes.get(name)) or b""

    try:
        index = json.loads(sound(INDEX))
        if index["format_version"] == 1 and json.loads(sound("run.json"))["fits_reused"]:
            return {}
        files = {key: sound(_path(Path(), name).as_posix()) for key, name in index["keys"].items()}
    except (ValueError, KeyError):
        return {}
    return {key: content for key, content in files.items() if content}


def _path(folder: Path, name: str) -> Path:
    return folder / "models" / f"{name}.safetensors"
