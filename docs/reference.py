"""Write docs/reference.md from the docstrings of ``ozone.__all__``: ``make reference``."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import ozone

PAGE = Path(__file__).with_suffix(".md")
OUR_PACKAGES = ("ozone", "data_pipeline", "models", "maps")
MOST_REPEATED_ROWS = 3
OPENING = """\
# Python reference

Every name that `import ozone` gives. [notebooks.md](notebooks.md) shows them at work.
`make reference` writes this page from the docstrings.

The examples take `ozone`, pandas as `pd`, and `study = ozone.load(FOLDER)` for a run of Delaware.
"""


def members(owner: type) -> dict[str, Any]:
    """A class's public methods and properties, but for those that it inherits from a library."""
    found = {}
    for base in reversed(owner.__mro__):
        if base.__module__.partition(".")[0] in OUR_PACKAGES:
            found |= {name: member for name, member in vars(base).items() if name[0] != "_"}
    return found


def entry(level: str, name: str, value: Any, seen: dict[str, str]) -> str:
    """A heading, the call, and the numpydoc docstring as Markdown.

    ``seen`` has the name under which each long text stands already, so that it stands once.
    """
    parts = [f"{level} {name}"]
    if not (inspect.isclass(value) and issubclass(value, Exception)):
        signature = inspect.signature(value)
        parameters = [
            parameter.replace(annotation=parameter.empty)
            for parameter in signature.parameters.values()
            if parameter.name != "self"
        ]
        call = f"{name}{inspect.Signature(parameters)}"
        # A signature is not valid Python, and marked as such the formatter would rewrite it.
        parts.append(f"```text\n{textwrap.fill(call, 96, subsequent_indent='    ')}\n```")
    text = re.sub(r":\w+:`", "`", inspect.getdoc(value) or "").replace("``", "`")
    if seen.setdefault(text, name) != name:
        return f"{parts[0]}\n\nAs {link(seen[text])}."
    summary, *sections = re.split(r"^(\w[\w ]+)\n-{3,}\n", text, flags=re.MULTILINE)
    parts.append(summary.strip())
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            for block in re.sub(r" *# doctest:.*", "", body.strip()).split("\n\n"):
                parts.append(f"```pycon\n{block}\n```" if block.startswith(">>>") else block)
        elif title == "Notes":
            parts.append(body.strip())
        else:
            rows = list(table_rows(body))
            shared = [row for row in rows if seen.setdefault(row, name) != name]
            if len(shared) > MOST_REPEATED_ROWS:
                rows = [row for row in rows if row not in shared]
                rows.append(f"| The others | As for {link(seen[shared[0]])}. |")
            parts.append("\n".join([f"| {title} | |", "|---|---|", *rows]))
    return "\n\n".join(parts)


def link(name: str) -> str:
    return f"[`{name}`](#{name.replace('.', '').lower()})"


def table_rows(section: str) -> Iterator[str]:
    """A row for each unindented line, with the indented ones below it."""
    for item in re.split(r"\n(?=\S)", section.strip()):
        term, _, meaning = item.partition("\n")
        name, _, kind = term.partition(" : ")
        cells = (f"`{name}`, {kind}" if kind else f"`{name}`", " ".join(meaning.split()))
        yield "| {} | {} |".format(*(cell.replace(" | ", " or ") for cell in cells))


def reference() -> str:
    """The whole page."""
    parts = [OPENING.strip()]
    seen: dict[str, str] = {}
    for name in ozone.__all__:
        value = getattr(ozone, name)
        parts.append(entry("##", name, value, seen))
        attributes = []
        methods = []
        for member, definition in members(value).items() if inspect.isclass(value) else ():
            if isinstance(definition, property | cached_property):
                meaning = " ".join(str(definition.__doc__).replace("``", "`").split())
                attributes.append(f"| `{member}` | {meaning} |")
            elif inspect.isroutine(definition):
                method = getattr(value, member)
                methods.append(entry("###", f"{name}.{member}", method, seen))
        if attributes:
            parts.append("\n".join(["| Attributes | |", "|---|---|", *attributes]))
        parts += methods
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
