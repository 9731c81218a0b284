"""A run's fitted models, held as the bytes of their files so that they travel to any worker.

A fitted network as one safetensors file: arrays, and a JSON tree that names them.

Opening one runs no code from it. The keys of ``KINDS`` and their fields are part of the format.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from data_pipeline.errors import OzoneError, SettingsError
from models.specs import from_dict, to_dict
from models.training import Network
from ozone.cluster import resolve_device
from ozone.fit.calibration import Calibration, SiteCorrections
from ozone.fit.designs import LocalDesign, StandardDesign
from ozone.fit.kriging import Kernel, SiteField
from ozone.fit.long_records import LongDesign
from ozone.fit.networks import NetworkModel
from ozone.fit.plan import TAIL_MODEL, Fit, Plan
from ozone.fit.site_regressions import SensitivityTrend, SiteRegressions
from ozone.rows import Model

FORMAT_VERSION = 2  # adds LongDesign; a model without one is still written as version 1
KINDS = {  # by their names in the files, which stay when a class is renamed
    "NetworkModel": NetworkModel,
    "LocalDesign": LocalDesign,
    "LongDesign": LongDesign,
    "StandardDesign": StandardDesign,
    "Background": SiteRegressions,
    "Drift": SensitivityTrend,
    "Calibration": Calibration,
    "Departures": SiteCorrections,
    "SiteField": SiteField,
    "Kernel": Kernel,
}
STORED_FIELDS = {"regressions": "background", "trend": "drift", "corrections": "departures"}


def dumps(model: NetworkModel) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    version = FORMAT_VERSION if isinstance(model.design, LongDesign) else 1
    tree = {"format_version": version, "model": _flatten(model, "model", arrays)}
    return save({**arrays, "tree": np.frombuffer(json.dumps(tree).encode(), np.uint8)})


def loads(content: bytes, source: object = "A saved model") -> NetworkModel:
    try:
        arrays = load(content)
        tree = json.loads(arrays["tree"].tobytes())
        if tree["format_version"] > FORMAT_VERSION:
            raise OzoneError(f"{source} is from a later release. Upgrade ozone-sensitivity.")
        return _restore(tree["model"], "model", arrays)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise OzoneError(f"{source} is damaged ({error}). Delete it and run again.") from error


def _flatten(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, Network):
        arrays |= {f"{name}.{key}": array for key, array in value.to_arrays().items()}
        specs = {"architecture": to_dict(value.architecture), "loss": to_dict(value.loss)}
        return {"kind": "Network", **specs}
    if is_dataclass(value):
        parts = {
            key: _flatten(getattr(value, field), f"{name}.{key}", arrays)
            for key, field in _fields_by_key(type(value)).items()
        }
        return {"kind": next(kind for kind in KINDS if KINDS[kind] is type(value)), **parts}
    if isinstance(value, np.ndarray) and value.dtype.kind == "U":
        return {"kind": "text", "values": value.tolist()}
    if isinstance(value, np.ndarray):
        arrays[name] = np.ascontiguousarray(value)
        return {"kind": "array"}
    return value


def _restore(node: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    match node:
        case {"kind": "array"}:
            return arrays[name]
        case {"kind": "text", "values": values}:
            return np.array(values, str)
        case {"kind": "Network", "architecture": architecture, "loss": loss}:
            own = {k[len(name) + 1 :]: a for k, a in arrays.items() if k.startswith(f"{name}.")}
            return Network.from_arrays(from_dict(architecture), from_dict(loss), own)
        case {"kind": kind, **parts}:
            field = _fields_by_key(KINDS[kind])
            values = {field[str(k)]: _restore(v, f"{name}.{k}", arrays) for k, v in parts.items()}
            return KINDS[kind](**values)
    return tuple(node) if isinstance(node, list) else node


def _fields_by_key(kind: Any) -> dict[str, str]:
    """A class's fields that are stored, by their names in the files."""
    names = [field.name for field in fields(kind) if field.name != "device"]
    return {STORED_FIELDS.get(name, name): name for name in names}


@dataclass(frozen=True, eq=False)
class FittedModels:
    """``networks`` names the files that make up each model, and ``covariates`` its inputs.

    ``parts`` are what each refit left out, such as ``"2019"`` or ``"dates-2-of-8"``.
    """

    networks: Mapping[str, tuple[str, ...]]
    covariates: Mapping[str, tuple[str, ...]]
    parts: tuple[str, ...]
    files: Mapping[str, bytes]

    @classmethod
    def of(cls, plan: Plan, files: Mapping[Fit, bytes]) -> FittedModels:
        return cls(
            {name: tuple(fit.name for fit in fits) for name, fits in plan.models.items()},
            {name: plan.covariates[fits[0].network] for name, fits in plan.models.items()},
            tuple(map(str, plan.parts)),
            {fit.name: content for fit, content in files.items()},
        )

    @property
    def names(self) -> list[str]:
        """The models that a user can ask for."""
        return [name for name in self.networks if name != TAIL_MODEL]

    def open(self, name: str, without: str | None = None, device: str = "cpu") -> Model:
        """A model, or its refit without one part. It takes its own columns from any rows."""
        from ozone.fit.networks import JoinedLevels

        if name not in self.networks:
            raise SettingsError(
                f"This run has no model {name!r}. Choose from: {', '.join(self.names)}."
            )
        stems = [stem + (f".without-{without}" if without else "") for stem in self.networks[name]]
        if not all(stem in self.files for stem in stems):
            raise SettingsError(f"This run has no refit of {name} without {without}.")
        networks = (loads(self.files[stem], f"The saved model {stem}") for stem in stems)
        parts = tuple(replace(network, device=resolve_device(device)) for network in networks)
        return JoinedLevels(parts, self.covariates[name])

    def refits(self, name: str) -> dict[str, Model]:
        """A model's refits, by the part of the record that each left out."""
        return {part: self.open(name, part) for part in self.parts}
