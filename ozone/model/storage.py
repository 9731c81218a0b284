"""A fitted network as one safetensors file: arrays, and a JSON tree that names them.

Opening one runs no code from it. The keys of ``KINDS`` and their fields are part of the format.
"""

import json
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from models.specs import from_dict, to_dict
from models.training import Network
from ozone.errors import OzoneError
from ozone.model.calibration import Calibration
from ozone.model.designs import LocalDesign, StandardDesign
from ozone.model.kriging import Kernel, SiteField
from ozone.model.long_records import LongDesign
from ozone.model.networks import NetworkModel
from ozone.model.sensitivity_trend import SensitivityTrend
from ozone.model.site_corrections import SiteCorrections
from ozone.model.site_regressions import SiteRegressions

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
