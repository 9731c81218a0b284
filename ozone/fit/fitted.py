"""A run's fitted models, held as the bytes of their files so that they travel to any worker.

A network's file is safetensors: its arrays, and a JSON tree of dataclasses that names them. Opening
one runs no code from it. The names of those classes and their fields are part of the format: to
change one, raise ``FORMAT_VERSION`` and add the old name to ``ozone.store.upgrades``.

Torch is imported only when a model is opened, which the Dask client never does.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from data_pipeline.errors import OzoneError, SettingsError
from models.specs import from_dict, to_dict
from ozone.cluster import resolve_device
from ozone.fit.plan import TAIL_MODEL, Fit, Plan
from ozone.rows import Model

if TYPE_CHECKING:
    from ozone.fit.networks import NetworkModel

FORMAT_VERSION = 3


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
        parts = []
        for network in self.networks[name]:
            stem = f"{network}.without-{without}" if without else network
            if stem not in self.files:
                raise SettingsError(f"This run has no refit of {name} without {without}.")
            model = loads(self.files[stem], f"The saved model {stem}")
            parts.append(replace(model, device=resolve_device(device)))
        return JoinedLevels(tuple(parts), self.covariates[name])

    def refits(self, name: str) -> dict[str, Model]:
        """A model's refits, by the part of the record that each left out."""
        return {part: self.open(name, part) for part in self.parts}


def dumps(model: NetworkModel) -> bytes:
    """A fitted network's file."""
    from models.network import Network

    arrays = {}

    def flatten(value: Any, path: str) -> Any:
        if isinstance(value, Network):
            arrays.update({f"{path}.{key}": array for key, array in value.to_arrays().items()})
            return {
                "kind": "Network",
                "architecture": to_dict(value.architecture),
                "loss": to_dict(value.loss),
            }
        if is_dataclass(value):
            names = [field.name for field in fields(value) if field.name != "device"]
            parts = {name: flatten(getattr(value, name), f"{path}.{name}") for name in names}
            return {"kind": type(value).__name__, **parts}
        if isinstance(value, np.ndarray) and value.dtype.kind == "U":
            return {"kind": "text", "values": value.tolist()}
        if isinstance(value, np.ndarray):
            arrays[path] = np.ascontiguousarray(value)
            return {"kind": "array"}
        return value

    tree = {"format_version": FORMAT_VERSION, "model": flatten(model, "model")}
    return save({**arrays, "tree": np.frombuffer(json.dumps(tree).encode(), np.uint8)})


def loads(content: bytes, source: str = "A saved model") -> NetworkModel:
    """The reverse of :func:`dumps`. ``source`` names the file in an error."""
    from models.network import Network
    from ozone.fit import calibration, designs, kriging, long_records, networks, site_regressions

    classes = (
        networks.NetworkModel,
        designs.LocalDesign,
        designs.StandardDesign,
        long_records.LongDesign,
        site_regressions.SiteRegressions,
        site_regressions.SensitivityTrend,
        calibration.Calibration,
        calibration.SiteCorrections,
        kriging.SiteField,
        kriging.Kernel,
    )
    by_name = {kind.__name__: kind for kind in classes}

    def restore(node: Any, path: str) -> Any:
        match node:
            case {"kind": "array"}:
                return arrays[path]
            case {"kind": "text", "values": values}:
                return np.array(values, str)
            case {"kind": "Network", "architecture": architecture, "loss": loss}:
                keys = [key for key in arrays if key.startswith(f"{path}.")]
                weights = {key.removeprefix(f"{path}."): arrays[key] for key in keys}
                return Network.from_arrays(from_dict(architecture), from_dict(loss), weights)
            case {"kind": kind, **parts}:
                values = {str(key): restore(part, f"{path}.{key}") for key, part in parts.items()}
                return by_name[kind](**values)
        return tuple(node) if isinstance(node, list) else node

    try:
        arrays = load(content)
        tree = json.loads(arrays["tree"].tobytes())
        if tree["format_version"] > FORMAT_VERSION:
            raise OzoneError(f"{source} is from a later release. Upgrade ozone-sensitivity.")
        return restore(tree["model"], "model")
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise OzoneError(f"{source} is damaged ({error}). Delete it and run again.") from error
