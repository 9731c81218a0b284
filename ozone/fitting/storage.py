"""A fitted network as one safetensors file: arrays, and a JSON tree that names them.

Opening one runs no code from it. The field names of ``KINDS`` are part of the format.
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
from ozone.fitting.background import Background
from ozone.fitting.calibration import Calibration
from ozone.fitting.departures import Departures
from ozone.fitting.designs import LocalDesign, StandardDesign
from ozone.fitting.drift import Drift
from ozone.fitting.kriging import Kernel, SiteField
from ozone.fitting.networks import NetworkModel

FORMAT_VERSION = 1
KINDS = (
    NetworkModel,
    LocalDesign,
    StandardDesign,
    Background,
    Drift,
    Calibration,
    Departures,
    SiteField,
    Kernel,
)


def dumps(model: NetworkModel) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    tree = {"format_version": FORMAT_VERSION, "model": _flatten(model, "model", arrays)}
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
        names = [field.name for field in fields(value) if field.name != "device"]
        parts = {key: _flatten(getattr(value, key), f"{name}.{key}", arrays) for key in names}
        return {"kind": type(value).__name__, **parts}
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
            build = {cls.__name__: cls for cls in KINDS}[kind]
            return build(**{str(k): _restore(v, f"{name}.{k}", arrays) for k, v in parts.items()})
    return tuple(node) if isinstance(node, list) else node
