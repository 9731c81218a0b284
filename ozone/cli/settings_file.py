"""Reading settings, or one pollutant, from TOML."""

import difflib
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

from ozone.errors import SettingsError
from ozone.settings import PATH_FIELDS, SOURCE_FIELDS, Settings


def read_settings(path: Path) -> dict[str, Any]:
    """Arguments for :class:`Settings`. Keys are the flags; paths are relative to the file."""
    values = {key.replace("-", "_"): value for key, value in _read_toml(path).items()}
    known = [field.name for field in fields(Settings)]
    for key in values:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, n=1)
            advice = f"Did you mean {close[0]}?" if close else f"Use only: {', '.join(known)}."
            raise SettingsError(f"{path} has the unknown setting {key!r}. {advice}")
    for key in set(values) & set(PATH_FIELDS):
        values[key] = _beside(path, key, values[key])
    for key in ("region", "pollutant"):
        if isinstance(values.get(key), str) and (path.parent / values[key]).is_file():
            values[key] = _beside(path, key, values[key])
    return values


def read_pollutant(path: Path) -> Any:
    """A pollutant's keys, from the top of a file or from its ``[pollutant]`` table."""
    values = _read_toml(path)
    if "pollutant" in values and len(values) > 1:
        raise SettingsError(f"{path} holds other settings too. Pass it as --config {path}.")
    return values.get("pollutant", values)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, as in "
            "season = \"5-9\", and a Windows path single ones, as in aqs = 'C:\\data'."
        ) from error


def _beside(path: Path, key: str, value: Any) -> Any:
    if isinstance(value, list) and key in SOURCE_FIELDS:
        return [_beside(path, key, item) for item in value]
    if not isinstance(value, str):
        raise SettingsError(f"In {path}, {key} must be a path in quotes, not {value!r}.")
    is_path = "://" not in value and (key, value) != ("weights", "census")
    return str(path.parent / Path(value).expanduser()) if is_path else value
