"""Saving an analysis's figure as PNG and PDF, with the credits and any synthetic banner."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matplotlib.figure import Figure

from maps.plotting.figure import MapFigure, as_files, blank_chart, house_style, render
from maps.plotting.outlines import Outlines
from maps.plotting.panels import Dots, Panel
from ozone.present.view import View


@contextmanager
def saved_chart(
    view: View, path: Path, title: str, subtitle: str = "", *, height: float = 3.5, credit: str = ""
) -> Iterator[Figure]:
    """Yield a figure with ``height`` inches of room for ``figure.subplots()``, then save it.

    ``path`` has no suffix. ``credit`` names any source beyond the run's own.
    """
    credits = " ".join([*view.sources, credit]).strip()
    with house_style():
        figure = blank_chart(title, subtitle, credits, view.banner, height)
        yield figure
        write_files(path, as_files(figure, title, f"{view.banner} {subtitle} {credits}".strip()))


def save_map(
    view: View,
    path: Path,
    title: str,
    subtitle: str,
    panels: Sequence[Panel | Dots],
    *,
    credit: str = "",
) -> None:
    """Save panels over the run's grid. ``path`` has no suffix."""
    credits = " ".join([*view.credits, credit]).strip()
    sheet = MapFigure(title, subtitle, panels, credits, view.banner)
    write_files(path, render(sheet, view.grid, Outlines.around(view.grid)))


def write_files(path: Path, files: dict[str, bytes]) -> None:
    """Write each content to ``path`` with its suffix added."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for suffix, content in files.items():
        path.with_name(f"{path.name}.{suffix}").write_bytes(content)
