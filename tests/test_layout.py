"""The rules that keep the code easy to find one's way in. ``make lint`` holds its layers."""

import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("ozone", "data_pipeline", "models", "maps")
MODULES = [path for name in PACKAGES for path in (ROOT / name).rglob("[!_]*.py")]


def test_no_class_name_is_used_twice():
    nodes = (node for path in MODULES for node in ast.parse(path.read_bytes()).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
