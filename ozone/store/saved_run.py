"""What a run folder holds, read on first use."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from data_pipeline.errors import OzoneError, SettingsError
from data_pipeline.files import sha256
from maps import Grid
from maps.files import read_netcdf
from ozone.fit.fitted import FittedModels
from ozone.prepare.region import monitor_homes
from ozone.recipes import HUMIDITY_MODEL, MAIN_MODEL
from ozone.response.scenarios import HUMIDITY_SCENARIOS, TEMPERATURE_ONLY, Scenario, WarmingField
from ozone.rows import Normals, Rows, kilometres
from ozone.settings import Settings
from ozone.store import files as data_files
from ozone.store import files as model_files
from ozone.store.contents import is_from_earlier_run
from ozone.store.files import read_csv
from ozone.store.record import FORMAT_VERSION
from ozone.store.staging import manifest_hashes, recover

if TYPE_CHECKING:
    from ozone.store.record import Record


class SavedRun:
    """The stored part of a :class:`ozone.Study`, which analyses and figures start from.

    Everything comes from the run that was in the folder when it was opened. If another has
    replaced it since, reading raises :class:`OzoneError`.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        recover(self.path)
        self._opened = self._record_file()
        self.record: Record = _parse_record(self._opened, self.path)

    def __repr__(self) -> str:
        return f"ozone.load({str(self.path)!r})"

    @cached_property
    def settings(self) -> Settings:
        """The settings that the run was made with."""
        saved = self.record["settings"]
        return Settings(**{f.name: saved[f.name] for f in fields(Settings) if f.name in saved})

    @cached_property
    def response(self) -> xr.Dataset:
        """``response.nc``, in memory."""
        with self._reading("response.nc") as path:
            return read_netcdf(path)

    @cached_property
    def refits(self) -> xr.Dataset | None:
        """The SiLU ResNets' fields from each refit, or None for a run without intervals."""
        if not self.record["settings"]["refits"]:
            return None
        with self._reading("refits.nc") as path:
            return read_netcdf(path)

    def table(self, name: str) -> pd.DataFrame:
        """One of the run's CSV files, such as ``"skill"`` or ``"regions/states"``."""
        self.check_not_replaced()
        file = f"{name.removesuffix('.csv')}.csv"
        if self.has_table(name):
            with self._reading(file) as path:
                return read_csv(path)
        if (self.path / file).is_file():
            raise SettingsError(
                f"{self.path / file} is from an earlier run, and not from the one that the folder "
                "now holds. Repeat that analysis for this run."
            )
        found = (path.relative_to(self.path).as_posix() for path in self.path.rglob("*.csv"))
        names = sorted(table.removesuffix(".csv") for table in found if self.has_table(table))
        raise SettingsError(f"{self.path} has no table {name!r}. It has: {', '.join(names)}.")

    def has_table(self, name: str) -> bool:
        """Whether this run, or an analysis of it, has that table."""
        file = f"{name.removesuffix('.csv')}.csv"
        if not (self.path / file).is_file():
            return False
        return not is_from_earlier_run(self.path, file, self.record)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The training rows: site, date, lat, lon, value and a column for each covariate.

        A site is at its last position. Humidity and wind are NaN on days without them.
        """
        rows = self._data(data_files.ROWS).astype({"site": str})
        place = self.monitors.set_index("site").loc[rows["site"], ["lat", "lon"]]
        return pd.concat([rows.iloc[:, :2], place.reset_index(drop=True), rows.iloc[:, 2:]], axis=1)

    @cached_property
    def training_rows(self) -> Rows:
        """The same rows as arrays, for ``models``. Their places are ``monitors``, in order."""
        table, places = self._data(data_files.ROWS), self.normals.places
        return Rows.of(table, places[places.site != ""], self.settings.season)

    @cached_property
    def observed(self) -> pd.DataFrame:
        """Site, date and value of every day that the monitors reported, in any month.

        It keeps the days that ``--exclude`` and ``--events`` leave out of the fit.
        """
        return self._data(data_files.OBSERVED)

    @cached_property
    def models(self) -> FittedModels:
        """The fitted networks and their refits."""
        parts: list[str] = []
        if self.record["format_version"] == 1 and self.refits is not None:
            parts = [label.removeprefix("without ") for label in self.refits["refit"].data]
        with self._reading("models"):
            return model_files.read_models(self.path, self.settings.variables, parts)

    @cached_property
    def normals(self) -> Normals:
        """The usual weather at the cells and the monitors."""
        with self._reading(model_files.PLACES) as path:
            return Normals.load(path, self.settings.variables)

    @cached_property
    def grid(self) -> Grid:
        return Grid.from_dataset(self.response)

    @cached_property
    def filled(self) -> np.ndarray:
        """The grid's valid cells that have weather, and so a value: (y, x)."""
        change = self.response["change"].sel(model=MAIN_MODEL)
        return self.grid.mask & change.notnull().any(("quantile", "delta", "period")).to_numpy()

    @cached_property
    def monitors(self) -> pd.DataFrame:
        """Each monitor's site, name, lat, lon and county, and if it is ``inside`` the region."""
        if (self.path / data_files.SITES).is_file():
            return self._data(data_files.SITES)
        sites = self.table("sites").drop_duplicates("site")[["site", "name", "lat", "lon"]]
        return monitor_homes(sites.reset_index(drop=True), self.grid.region)

    @cached_property
    def scenarios(self) -> list[Scenario]:
        """The paper's shift, then any humidity scenarios, each over the run's warming field."""
        field, response, mask = None, self.response, self.grid.mask
        if "warming" in response:
            warming = response["warming"].transpose("temperature", "month", "y", "x")
            change = zip(warming["temperature"].data, warming.data[..., mask], strict=True)
            field = WarmingField(kilometres(self.grid.lat[mask], self.grid.lon[mask]), dict(change))
        mapped = response["scenario"].data if "scenario" in response.coords else []
        humid = [scenario for scenario in HUMIDITY_SCENARIOS if scenario.name in mapped]
        return [scenario.over(field) for scenario in (TEMPERATURE_ONLY, *humid)]

    @property
    def has_humidity(self) -> bool:
        """Whether the run has the model :data:`HUMIDITY_MODEL`, and its scenarios."""
        return any(scenario.model == HUMIDITY_MODEL for scenario in self.scenarios)

    def check_not_replaced(self) -> None:
        """Raise :class:`OzoneError` if the folder now holds another run."""
        if self._record_file() != self._opened:
            raise OzoneError(
                f"Another run has replaced the one in {self.path} since it was opened. "
                "Open the folder again with ozone.load, or give each run its own --out."
            )

    def _data(self, name: str) -> pd.DataFrame:
        if self.record["format_version"] == 1:
            raise OzoneError(
                f"{self.path} is from a release that did not store its training rows. To get them, "
                f"run `ozone rerun {self.path} --out NEW_FOLDER`, and use the new folder."
            )
        with self._reading(name) as path:
            return data_files.read_data(path)

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            for file, written in manifest_hashes(self.path).items():
                unguarded = file.startswith(name) and file.endswith(".safetensors")
                if unguarded and sha256(self.path / file) != written:
                    raise ValueError(f"{file} has changed since it was written")
            yield self.path / name
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            raise OzoneError(
                f"{self.path / name} is missing or damaged ({error}). Repeat the run."
            ) from error
        finally:
            self.check_not_replaced()

    def _record_file(self) -> bytes:
        try:
            return (self.path / "run.json").read_bytes()
        except OSError as error:
            raise OzoneError(
                f"{self.path} holds no run.json. Give the --out folder of a run."
            ) from error


def _parse_record(content: bytes, folder: Path) -> Record:
    try:
        record = json.loads(content)
        if (version := int(record["format_version"])) > FORMAT_VERSION:
            raise OzoneError(
                f"{folder} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade ozone-sensitivity."
            )
        dict(record["settings"]), dict(record["pollutant"])
    except (ValueError, KeyError, TypeError) as error:
        raise OzoneError(
            f"{folder / 'run.json'} is damaged or is not from ozone. Repeat the run."
        ) from error
    return record
