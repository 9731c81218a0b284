"""The places whose normal weather a run knows, and normals for the places between them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from scipy.spatial import KDTree

from maps import project
from ozone.errors import OzoneError
from ozone.model.rows import Places

FORMAT_VERSION = 2
NEIGHBOURS = 4
REACH_KM = 60.0


def kilometres(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Equal-area coordinates, (places, 2)."""
    return np.column_stack(project(lat, lon)) / 1000


@dataclass(frozen=True)
class Normals:
    """The usual weather at a run's monitors and cells."""

    places: Places

    @classmethod
    def of(cls, places: Places) -> Normals:
        """Those of the places that have a normal of every covariate."""
        return cls(places[np.isfinite(places.normal).all(axis=(1, 2))])

    def select(self, names: Sequence[str]) -> Normals:
        """The places that have a normal of each of these covariates."""
        return Normals.of(self.places.select(names))

    def locate(self, lat: np.ndarray, lon: np.ndarray) -> Places:
        """Unmonitored places, with normals by inverse distance. They are NaN out of reach."""
        km = kilometres(lat, lon)
        ranks = range(1, min(NEIGHBOURS, len(self.places)) + 1)
        distance, nearest = KDTree(self.places.km).query(km, k=list(ranks))
        weights = 1 / (distance**2 + 1e-6)
        weights /= weights.sum(axis=1, keepdims=True)
        normal = np.einsum("pn,pntc->ptc", weights, self.places.normal[nearest]).astype("f4")
        normal[distance[:, 0] > REACH_KM] = np.nan
        return Places(np.full(len(km), ""), lat, lon, km, normal, self.places.covariates)

    def save(self, path: Path) -> None:
        arrays = {name: np.ascontiguousarray(a) for name, a in self.places.arrays.items()}
        about = {"format_version": FORMAT_VERSION, "site": arrays.pop("site").tolist()}
        about["covariates"] = self.places.covariates
        path.write_bytes(save(arrays, metadata={"ozone": json.dumps(about)}))

    @classmethod
    def load(cls, path: Path, covariates: Sequence[str]) -> Normals:
        """``covariates`` names the columns of a version 1 file, which does not name them."""
        try:
            with safe_open(path, "numpy") as file:
                about = json.loads(file.metadata()["ozone"])
                site, names = np.array(about["site"], str), about.get("covariates", covariates)
                arrays = {name: file.get_tensor(name) for name in ("lat", "lon", "km", "normal")}
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise OzoneError(f"{path} is missing or damaged. Repeat the run.") from error
        return cls(Places(site, **arrays, covariates=tuple(names)))
