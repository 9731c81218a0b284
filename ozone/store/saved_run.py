"""What a run folder holds, read on first use."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import xarray as xr
from safetensors import SafetensorError

from data_pipeline.errors import OzoneError, SettingsError
from data_pipeline.files import sha256
from maps import Grid
from maps.files import read_netcdf
from ozone.fit.fitted import FittedModels
from ozone.pathways import Future
from ozone.prepare.region import locate_monitors
from ozone.recipes import HUMIDITY_MODEL
from ozone.response.scenarios import SCENARIOS, Scenario
from ozone.rows import Normals, Rows
from ozone.settings import FIELDS, Settings
from ozone.store import tables, upgrades
from ozone.store.contents import is_from_earlier_run
from ozone.store.fields import join_scenarios
from ozone.store.models import PLACES, read_models, read_normals
from ozone.store.record import FORMAT_VERSION, Record
from ozone.store.staging import manifest_hashes, recover


class SavedRun:
    """The stored part of a :class:`ozone.Study`, which analyses and figures start from.

    Everything comes from the run that was in the folder when it was opened. If another has
    replaced it since, reading raises :class:`OzoneError`.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        recover(self.path)
        self._opened = self._record_file()
        try:
            stored = json.loads(self._opened)
            if stored["format_version"] > FORMAT_VERSION:
                raise OzoneError(
                    f"{self.path} has format version {stored['format_version']}, and this release "
                    f"reads up to {FORMAT_VERSION}. Upgrade ozone-sensitivity."
                )
            self.record = cast(Record, upgrades.record(stored))
            dict(self.record["pollutant"])
        except (ValueError, KeyError, TypeError) as error:
            raise OzoneError(
                f"{self.path / 'run.json'} is damaged or is not from ozone. Repeat the run."
            ) from error

    def __repr__(self) -> str:
        return f"ozone.load({str(self.path)!r})"

    @cached_property
    def settings(self) -> Settings:
        """The settings that the run was made with."""
        saved = self.record["settings"]
        return Settings(**{name: saved[name] for name in FIELDS if name in saved})

    @cached_property
    def response(self) -> xr.Dataset:
        """``response.nc`` as the file has it."""
        with self._reading("response.nc") as path:
            return read_netcdf(path)

    @cached_property
    def refits(self) -> xr.Dataset | None:
        """``refits.nc`` as the file has it, or None for a run without intervals."""
        return self._read_refits()

    @cached_property
    def fields(self) -> xr.Dataset:
        """The variables of ``response``, with every scenario on the one axis ``scenario``."""
        return upgrades.response(join_scenarios(self.response), self.record["settings"]["year"])

    @cached_property
    def refit_fields(self) -> xr.Dataset | None:
        """The variables of ``refits``, likewise."""
        stored = self._read_refits()
        return None if stored is None else upgrades.refits(join_scenarios(stored))

    @cached_property
    def model_changes(self) -> xr.DataArray | None:
        """The change by ``climate_model`` behind ``models_lower``, or None without several."""
        if "models_lower" not in self.fields:
            return None
        with self._reading("ensemble.nc") as path:
            return read_netcdf(path)["model_change"].reset_coords(drop=True)

    def table(self, name: str) -> pd.DataFrame:
        """Read one of the run's CSV files.

        Parameters
        ----------
        name : str
            Its path in the run's folder, with or without ``.csv``.

        Returns
        -------
        pandas.DataFrame
            The table, with codes as text, so that a FIPS code keeps its leading zero. Changes are
            in the pollutant's unit.

        Examples
        --------
        >>> list(study.table("regions/states"))[:7]
        ['region', 'name', 'model', 'quantile', 'delta', 'period', 'change']
        """
        self.check_not_replaced()
        file = f"{name.removesuffix('.csv')}.csv"
        if self.has_table(name):
            with self._reading(file) as path:
                return tables.read_csv(path)
        if (self.path / file).is_file():
            raise SettingsError(
                f"{self.path / file} is from an earlier run, and not from the one that the folder "
                "now holds. Repeat that analysis for this run."
            )
        files = (path.relative_to(self.path).as_posix() for path in self.path.rglob("*.csv"))
        names = sorted(file.removesuffix(".csv") for file in files if self.has_table(file))
        raise SettingsError(f"{self.path} has no table {name!r}. It has: {', '.join(names)}.")

    def has_table(self, name: str) -> bool:
        """Say whether this run, or an analysis of it, has a table.

        Parameters
        ----------
        name : str
            As for :meth:`table`.

        Returns
        -------
        bool
            False also for a table that was left in the folder by an earlier run.

        Examples
        --------
        >>> study.has_table("skill"), study.has_table("health/overall")
        (True, False)
        """
        file = f"{name.removesuffix('.csv')}.csv"
        if not (self.path / file).is_file():
            return False
        return not is_from_earlier_run(self.path, file, self.record)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The training rows: site, date, lat, lon, value and a column for each covariate.

        A site is at its last position. Humidity and wind are NaN on days without them.
        """
        rows = self._data(tables.ROWS).astype({"site": str})
        monitors = self.monitors.set_index("site")
        rows.insert(2, "lat", rows["site"].map(monitors["lat"]))
        rows.insert(3, "lon", rows["site"].map(monitors["lon"]))
        return rows

    @cached_property
    def training_rows(self) -> Rows:
        """The same rows as arrays, for ``models``. Their places are ``monitors``, in order."""
        table = self._data(tables.ROWS)
        places = self.normals.places
        return Rows.of(table, places[places.site != ""], self.settings.season)

    @cached_property
    def observed(self) -> pd.DataFrame:
        """Site, date and value of every day that the monitors reported, in any month.

        It keeps the days that ``--exclude`` and ``--events`` leave out of the fit.
        """
        return self._data(tables.OBSERVED)

    @cached_property
    def monitors(self) -> pd.DataFrame:
        """Each monitor's site, name, lat, lon and county, and if it is ``inside`` the region."""
        if (self.path / tables.SITES).is_file():
            return self._data(tables.SITES)
        sites = self.table("sites").drop_duplicates("site", ignore_index=True)
        return locate_monitors(sites[["site", "name", "lat", "lon"]], self.grid.region)

    @cached_property
    def all_monitors(self) -> pd.DataFrame:
        """``monitors``, and then any that were not trained on, which still set design values."""
        is_stored = (
            upgrades.has_all_monitors(self.record) and (self.path / tables.ALL_SITES).is_file()
        )
        return self._data(tables.ALL_SITES) if is_stored else self.monitors

    @cached_property
    def design_value_tables(self) -> dict[str, pd.DataFrame]:
        """Those that it has of ``design_values`` and its ``_counties`` and ``_nearby`` tables."""
        names = ("design_values", "design_values_counties", "design_values_nearby")
        standard = self.record["pollutant"]["standard"]
        return {
            name: tables.with_form(self.table(name), standard)
            for name in filter(self.has_table, names)
        }

    @cached_property
    def models(self) -> FittedModels:
        """The fitted networks and their refits."""
        with self._reading("models"):
            return read_models(self.path, self.settings.variables)

    @cached_property
    def normals(self) -> Normals:
        """The usual weather at the cells and the monitors."""
        with self._reading(PLACES) as path:
            return read_normals(path, self.settings.variables)

    @cached_property
    def grid(self) -> Grid:
        """The 20 km cells that are mapped, and their region."""
        return Grid.from_dataset(self.response)

    @cached_property
    def filled(self) -> np.ndarray:
        """The grid's valid cells that have weather, and so a value: (y, x)."""
        change = self.fields["change"].isel(scenario=0)
        return self.grid.mask & change.notnull().any(("quantile", "delta", "period")).to_numpy()

    @cached_property
    def scenarios(self) -> list[Scenario]:
        """The run's scenarios, each with a ``name``, a ``label`` and a ``meaning``."""
        known = {scenario.name: scenario for scenario in SCENARIOS}
        return [
            known.get(name) or Scenario(name, name, "the run's own code decides", "the scenario")
            for name in self.fields["scenario"].data.tolist()
        ]

    @cached_property
    def futures(self) -> list[Future]:
        """Each ``pathway`` with its ``period`` and its ``delta``. Most runs have none."""
        return [Future(**future) for future in self.record["futures"]]

    @property
    def has_humidity(self) -> bool:
        """Whether the run has the network that sees humidity, and its scenarios."""
        return any(scenario.model == HUMIDITY_MODEL for scenario in self.scenarios)

    def check_not_replaced(self) -> None:
        """Raise :class:`OzoneError` if the folder now holds another run.

        Every read does this. Call it before you combine what you read with files of the folder.

        Examples
        --------
        >>> study.check_not_replaced()
        """
        if self._record_file() != self._opened:
            raise OzoneError(
                f"Another run has replaced the one in {self.path} since it was opened. "
                "Open the folder again with ozone.load, or give each run its own --out."
            )

    def _read_refits(self) -> xr.Dataset | None:
        if not self.record["settings"]["refits"]:
            return None
        with self._reading("refits.nc") as path:
            return read_netcdf(path)

    def _data(self, name: str) -> pd.DataFrame:
        if not upgrades.has_rows(self.record):
            raise upgrades.lacking(self.path, "store its training rows")
        with self._reading(name) as path:
            return tables.read_data(path)

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        """Yield a file's or a folder's path, and name it in any error."""
        try:
            for file, written in manifest_hashes(self.path).items():
                # The other formats carry checksums of their own.
                is_checked = file.startswith(name) and file.endswith(".safetensors")
                if is_checked and sha256(self.path / file) != written:
                    raise ValueError(f"{file} has changed since it was written")
            yield self.path / name
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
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


def opened(run: str | Path | SavedRun) -> SavedRun:
    """A run, given as itself or as its folder."""
    return run if isinstance(run, SavedRun) else SavedRun(run)
