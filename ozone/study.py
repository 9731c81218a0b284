"""A saved run, opened for use in a script or a notebook."""

from __future__ import annotations

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from ozone.errors import OzoneError, SettingsError
from ozone.run_folder.tables import read_csv

if TYPE_CHECKING:
    from cartopy.mpl.geoaxes import GeoAxes

FORMAT_VERSION = 1


class Study:
    """The results in a run folder. Get one from :func:`load` or :func:`ozone.run_study`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.record: dict[str, Any] = _read_record(self.path)

    def __repr__(self) -> str:
        return f"ozone.load({str(self.path)!r})"

    @cached_property
    def response(self) -> xr.Dataset:
        """``response.nc``, in memory."""
        return xr.load_dataset(self.path / "response.nc")

    @cached_property
    def refits(self) -> xr.Dataset | None:
        """The SiLU ResNet's field from each refit, or None for a run without intervals."""
        path = self.path / "refits.nc"
        return xr.load_dataset(path) if self.record["settings"]["refits"] else None

    def table(self, name: str) -> pd.DataFrame:
        """One of the run's CSV files, such as ``"skill"`` or ``"regions/states"``."""
        path = self.path / f"{name.removesuffix('.csv')}.csv"
        if not path.is_file():
            found = (p.relative_to(self.path).with_suffix("") for p in self.path.rglob("*.csv"))
            names = ", ".join(sorted(p.as_posix() for p in found))
            raise SettingsError(f"{self.path} has no table {name!r}. It has: {names}.")
        return read_csv(path)

    def predict(self, frame: pd.DataFrame, model: str = "silu-resnet") -> pd.DataFrame:
        """Quantiles of the pollutant, one column for each level, in ascending order.

        ``frame`` has lat, lon, date, tmmx and tmmn in °C, any other covariates of the run, and
        optionally site. A row with a gap, out of season or outside the run's area gets NaN.
        """
        from data_pipeline import Season
        from ozone.analyses.prediction import predict_frame
        from ozone.run_folder.model_files import read_model, read_normals
        from ozone.settings import TEMPERATURES

        settings = self.record["settings"]
        fitted, normals = read_model(self.path, model), read_normals(self.path)
        season, variables = (
            Season.parse(settings["season"]),
            [*TEMPERATURES, *settings["covariates"]],
        )
        return predict_frame(frame, fitted, normals, season, variables, settings["quantiles"])

    def draw(
        self,
        ax: GeoAxes | None = None,
        *,
        model: str = "silu-resnet",
        quantile: float = 0.5,
        delta: float | None = None,
        period: str = "Overall",
    ) -> Any:
        """Draw one map of the change, onto cartopy axes of any projection or onto new ones."""
        from ozone.present.notebook import draw

        return draw(self, ax, model=model, quantile=quantile, delta=delta, period=period)

    def at(self, lat: float, lon: float) -> pd.DataFrame:
        """The change and its interval in the cell that holds a point."""
        from ozone.analyses.lookup import response_at

        return response_at(self, lat, lon)


def load(out_dir: str | Path) -> Study:
    """Open a run folder. No code from the folder is run: models are JSON and safetensors."""
    return Study(out_dir)


def _read_record(folder: Path) -> dict[str, Any]:
    path = folder / "run.json"
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        version = int(record["format_version"])
    except OSError as error:
        raise OzoneError(f"{folder} holds no run.json. Give the --out folder of a run.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise OzoneError(f"{path} is damaged or is not from ozone. Repeat the run.") from error
    if version > FORMAT_VERSION:
        raise OzoneError(
            f"{folder} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade ozone-sensitivity."
        )
    return record
