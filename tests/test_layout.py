"""The rules that keep the code easy to find one's way in. ``make lint`` holds its layers."""

import ast
import inspect
from collections import Counter
from pathlib import Path

import pytest

import ozone

ROOT = Path(__file__).parents[1]
PACKAGES = ("ozone", "data_pipeline", "models", "maps")
MODULES = [path for name in PACKAGES for path in (ROOT / name).rglob("[!_]*.py")]


def test_no_class_name_is_used_twice():
    nodes = (node for path in MODULES for node in ast.parse(path.read_bytes()).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("name", ozone.__all__)
def test_every_public_name_and_method_has_an_example(name):
    value = getattr(ozone, name)
    documented = {name: value}
    if inspect.isclass(value):
        for method_name, method in inspect.getmembers(value, inspect.isroutine):
            package = (getattr(method, "__module__", None) or "").split(".")[0]
            if package in PACKAGES and not method_name.startswith("_"):
                documented[f"{name}.{method_name}"] = method
    for label, member in documented.items():
        assert ">>>" in (member.__doc__ or ""), f"{label} has no example"
