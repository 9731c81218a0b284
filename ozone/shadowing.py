"""Detect a user's module that hides one of ours: ``models`` and ``maps`` are common names."""

from importlib.util import find_spec
from pathlib import Path

SIBLINGS = ("data_pipeline", "models", "maps")


def find_shadow() -> str | None:
    """Describe the first file or folder that Python would import in place of our packages."""
    root = Path(__file__).resolve().parent.parent
    for name in SIBLINGS:
        spec = find_spec(name)
        if spec is None:
            continue
        # A folder without an __init__.py has no origin.
        folders = spec.submodule_search_locations or [name]
        path = Path(spec.origin or folders[0])
        if path.resolve() != root / name / "__init__.py":
            return (
                f"{path} hides the package '{name}' that ozone needs. "
                "Rename it, or run from another folder."
            )
    return None
