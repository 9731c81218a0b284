"""Laying panels out as a figure of a journal's page width, saved as PNG and PDF.

Sizes are in inches from the top left. Placing things directly is several times faster than
matplotlib's automatic layout, which draws every map twice.

Naming cities on a map, without names that collide.

Arranging panels within a journal's page width. Sizes are in inches from the top left.
"""

import io
import math
import textwrap
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.patheffects import Normal, Stroke
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from maps.grid import Grid
from maps.panels import PLAIN, Dots, Outlines, Panel, Scale, colours, key, paint

WIDTH = 7.2
MARGIN = 0.15
_GAP = 0.08
_TALLEST = 7.4
_SMALLEST_MAP = 1.1


def letter_width(points: float, bold: bool = False) -> float:
    """Return a generous mean width of a letter."""
    return points / 72 * (0.62 if bold else 0.55)


@dataclass(frozen=True)
class PanelLayout:
    """Panels, of height ÷ width `shape`, over `columns`. `order` lists them as they are read."""

    names: Sequence[str]
    order: Sequence[int]
    columns: int
    shape: float

    @classmethod
    def fitting(
        cls, names: Sequence[str], shape: float, columns: int | None, may_turn: bool
    ) -> "PanelLayout":
        """Choose the layout with the largest maps, with a preference for full rows.

        Panels that form a table have their `columns`, which become the rows if it `may_turn`.
        """
        count = len(names)
        choices = [columns] if columns else range(1, count + 1)
        options = [cls(names, range(count), across, shape) for across in choices]
        if columns and may_turn:
            turned = sorted(range(count), key=lambda index: index % columns)
            options.append(cls(names, turned, options[0].rows, shape))
        fitting = [option for option in options if option.total < _TALLEST + 0.1] or options[-1:]
        return max(fitting, key=lambda it: it.width * (count / (it.rows * it.columns)) ** 2)

    @property
    def rows(self) -> int:
        return math.ceil(len(self.names) / self.columns)

    @property
    def font_size(self) -> float:
        return 8 if self.columns < 4 else 7

    @cached_property
    def titles(self) -> list[str]:
        """Each panel's letter and name, in reading order, wrapped to fit its column."""
        names = [self.names[index] for index in self.order]
        if 1 < len(names) <= 26:
            names = [f"({chr(ord('a') + index)}) {name}" for index, name in enumerate(names)]
        room = int(self._across / letter_width(self.font_size))
        if max(map(len, names)) > room:
            names = ["\n".join(name.rsplit(", ", 1)) for name in names]
        return ["\n".join(textwrap.fill(line, room) for line in name.split("\n")) for name in names]

    @property
    def width(self) -> float:
        down = min(2.4 + 2.2 * self.rows, _TALLEST) / self.rows - self._heading
        return min(self._across, max(down, _SMALLEST_MAP) / self.shape)

    @property
    def height(self) -> float:
        return self.width * self.shape

    @property
    def total(self) -> float:
        return self.rows * (self.height + self._heading)

    def corner(self, place: int) -> tuple[float, float]:
        """Return a panel's left edge, and its top measured from above the first titles."""
        row, column = divmod(place, self.columns)
        letters = max(len(line) for title in self.titles for line in title.split("\n"))
        wanted = max(self.width, letters * letter_width(self.font_size)) + 0.3
        centre = WIDTH / 2 + (column - (self.columns - 1) / 2) * min(self._across + _GAP, wanted)
        return centre - self.width / 2, row * (self.height + self._heading) + self._heading

    @property
    def _across(self) -> float:
        return (WIDTH - 2 * MARGIN + _GAP) / self.columns - _GAP

    @property
    def _heading(self) -> float:
        return 0.22 + 0.12 * max(title.count("\n") for title in self.titles)


_POINTS, _MOST = 6.5, 28
_CLEAR = 0.1  # inches around each name


class City(NamedTuple):
    """A name, at a point in metres of EPSG:5070."""

    name: str
    x: float
    y: float


def label_cities(ax: Axes, cities: Sequence[City], metres_per_inch: float) -> None:
    """Mark and name each city that has room, the earlier first."""
    taken: list[shapely.Geometry] = []
    clear, east = _CLEAR * metres_per_inch, ax.get_xlim()[1]
    halo = [Stroke(linewidth=1.4, foreground="#ffffffd0"), Normal()]
    for name, x, y in cities:
        width = len(name) * letter_width(_POINTS) * metres_per_inch
        side = 1 if x + width < east else -1
        room = shapely.box(x - side * clear, y - clear, x + side * (width + clear), y + clear)
        if len(taken) < _MOST and not shapely.intersects(room, taken).any():
            taken.append(room)
            ax.plot(x, y, "o", ms=3, mew=0.5, c="#111111", mec="white", zorder=4)
            align = "left" if side > 0 else "right"
            text = ax.text(x + side * clear / 2.5, y, name, size=_POINTS, ha=align, va="center")
            text.set(path_effects=halo, zorder=4)


_COLOUR_BAR = 0.62
_KEY = 0.22
_DPI = 300
_STYLE = {
    "text.parse_math": False,
    "font.family": ["Map Sans", "DejaVu Sans"],
    "font.size": 8,
    "pdf.fonttype": 42,
    "hatch.linewidth": 0.3,
    "axes.linewidth": 0.5,
}
_STYLE_LOCK = threading.Lock()  # matplotlib's settings are global.


@dataclass(frozen=True, eq=False)
class MapFigure:
    """One figure. Panels run in reading order, over `columns` or as many as suit the region."""

    title: str
    subtitle: str
    panels: Sequence[Panel | Dots]
    credits: str
    banner: str = ""
    columns: int | None = None
    may_turn: bool = False  # Whether those columns may become rows, for larger maps.
    uncertain: str = "90% interval spans zero"
    monitors: np.ndarray | None = None  # (2, count), projected
    cities: Sequence[City] = ()  # Named, first come first served, on a map with county lines.


@dataclass(frozen=True)
class _Text:
    lines: list[str]
    size: float
    weight: str = "normal"
    colour: str = "#111111"

    @classmethod
    def wrapped(cls, text: str, size: float, weight: str, colour: str) -> "_Text":
        letter = letter_width(size, bold=weight == "bold")
        room = int((WIDTH - 2 * MARGIN) / letter)
        lines = [line for part in text.splitlines() for line in textwrap.wrap(part, room)]
        return cls(lines, size, weight, colour)

    @property
    def height(self) -> float:
        return len(self.lines) * self.size * 1.3 / 72 + (0.05 if self.lines else 0)


def render(sheet: MapFigure, grid: Grid, outlines: Outlines) -> dict[str, bytes]:
    """Return a `png` at 300 dots per inch, and a `pdf` with vector lines and text."""
    with house_style():
        about = f"{sheet.banner} {sheet.subtitle} {sheet.credits}".strip()
        return as_files(compose(sheet, grid, outlines), sheet.title, about)


@contextmanager
def house_style() -> Iterator[None]:
    """Draw alike whatever the user's own matplotlib settings are."""
    with _STYLE_LOCK, matplotlib.style.context(["default", _STYLE]):
        _add_fonts()
        yield


@cache
def _add_fonts() -> None:
    """Map Sans is DejaVu Sans's Latin letters. Embedding the whole font is half a PDF's cost."""
    for path in (Path(__file__).parent / "data").glob("*.ttf"):
        fontManager.addfont(path)


def blank_chart(title: str, subtitle: str, credits: str, banner: str, height: float) -> Figure:
    """Return a figure with its headings and credits, and `height` inches between them for axes."""
    headings, footer = (
        _headings(banner, title, subtitle),
        _Text.wrapped(credits, 6, "normal", "#555555"),
    )
    total = 2 * MARGIN + sum(text.height for text in [*headings, footer]) + height
    page = _Page(Figure(figsize=(WIDTH, total)))
    for text in headings:
        page.write(text)
    room = page.box(MARGIN, 0, WIDTH - 2 * MARGIN, height - 0.05)
    page.figure.set_layout_engine("constrained", rect=room)
    page.top += height
    page.write(footer)
    return page.figure


def _headings(banner: str, title: str, subtitle: str) -> list[_Text]:
    return [
        _Text.wrapped(banner, 9, "bold", "#b00020"),
        _Text.wrapped(title, 11, "bold", "#111111"),
        _Text.wrapped(subtitle, 8, "normal", "#333333"),
    ]


def as_files(figure: Figure, title: str, about: str) -> dict[str, bytes]:
    """Return a figure as `png` and `pdf`."""
    png, pdf = io.BytesIO(), io.BytesIO()
    notes, canvas = PngInfo(), FigureCanvasAgg(figure)
    notes.add_text("Title", title)
    notes.add_text("Description", about)
    figure.set_dpi(_DPI)
    canvas.draw()
    # Without the transparency that savefig keeps, it is packed a third faster.
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.save(png, "PNG", dpi=(_DPI, _DPI), pnginfo=notes, compress_level=3)
    figure.set_layout_engine("none")
    tags = {"Title": title, "Subject": about, "CreationDate": None}
    figure.savefig(pdf, format="pdf", dpi=_DPI, metadata=tags)
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def compose(sheet: MapFigure, grid: Grid, outlines: Outlines) -> Figure:
    """Return the figure: headings, panels, colour bars, key and credits, from the top down."""
    headings = _headings(sheet.banner, sheet.title, sheet.subtitle)
    credits = _Text.wrapped(sheet.credits, 6, "normal", "#555555")
    west, south, east, north = outlines.frame
    names, shape = [panel.title for panel in sheet.panels], (north - south) / (east - west)
    layout = PanelLayout.fitting(names, shape, sheet.columns, sheet.may_turn)
    marks = _marks(sheet, grid)
    body = layout.total + _COLOUR_BAR + _KEY * bool(marks)
    height = 2 * MARGIN + sum(text.height for text in [*headings, credits]) + body
    page = _Page(Figure(figsize=(WIDTH, height)))
    for text in headings:
        page.write(text)
    page.add_panels(sheet, grid, outlines, layout)
    page.add_colour_bars(list(dict.fromkeys(panel.scale for panel in sheet.panels)))
    page.add_key(marks)
    page.write(credits)
    return page.figure


def _marks(sheet: MapFigure, grid: Grid) -> list:
    dot = Line2D([], [], linestyle="", marker="o", markersize=2, color="#111111", label="Monitor")
    return [*key(grid, sheet.panels, sheet.uncertain), *([] if sheet.monitors is None else [dot])]


class _Page:
    """A figure that is filled from the top down."""

    def __init__(self, figure: Figure) -> None:
        self.figure = figure
        self.top = MARGIN

    def box(
        self, left: float, down: float, width: float, height: float
    ) -> tuple[float, float, float, float]:
        tall = self.figure.get_figheight()
        return left / WIDTH, 1 - (self.top + down + height) / tall, width / WIDTH, height / tall

    def write(self, text: _Text) -> None:
        x, y, _, _ = self.box(MARGIN, 0, 0, 0)
        font = {"size": text.size, "weight": text.weight, "color": text.colour, **PLAIN}
        self.figure.text(x, y, "\n".join(text.lines), va="top", linespacing=1.3, **font)
        self.top += text.height

    def add_panels(
        self, sheet: MapFigure, grid: Grid, outlines: Outlines, layout: PanelLayout
    ) -> None:
        west, south, east, north = outlines.frame
        outlines = outlines.with_counties(grid) if sheet.cities else outlines
        outlines = outlines.coarsened(layout.width * _DPI)
        for place, index in enumerate(layout.order):
            panel, title = sheet.panels[index], layout.titles[place]
            box = self.box(*layout.corner(place), layout.width, layout.height)
            ax = self.figure.add_axes(box)
            paint(
                ax, grid, outlines, panel, pen=min(1, 0.35 + max(layout.width, layout.height) / 6)
            )
            if sheet.monitors is not None:
                size = 1.3 if sheet.monitors.shape[1] > 300 else 2.5
                ax.plot(*sheet.monitors, "o", ms=size, mew=0, c="#111111")
            ax.set(xlim=(west, east), ylim=(south, north))
            ax.set_axis_off()
            label_cities(ax, sheet.cities, (east - west) / layout.width)
            ax.set_title(title, y=1, pad=2, size=layout.font_size, **PLAIN)
        self.top += layout.total

    def add_colour_bars(self, scales: list[Scale]) -> None:
        width = 3.4 if len(scales) == 1 else 2.8
        for index, scale in enumerate(scales):
            centre = MARGIN + (WIDTH - 2 * MARGIN) * (index + 0.5) / len(scales)
            bar = self.figure.colorbar(
                colours(scale),
                cax=self.figure.add_axes(self.box(centre - width / 2, 0.1, width, 0.1)),
                orientation="horizontal",
                extend="both" if scale.diverging else "max",
            )
            steps = np.array([-1, -0.5, 0, 0.5, 1] if scale.diverging else [0, 0.05, 0.2, 0.5, 1])
            ticks = list(steps * scale.limit)
            bar.set_ticks(ticks, labels=[f"{tick:g}".replace("-", "−") for tick in ticks])
            bar.ax.tick_params(width=0.5, length=2, labelsize=7.5)
            bar.set_label(scale.label, labelpad=2, **PLAIN)
        self.top += _COLOUR_BAR

    def add_key(self, marks: list) -> None:
        if marks:
            _, y, _, _ = self.box(0, 0, 0, 0)
            place: dict[str, Any] = {
                "loc": "upper center",
                "bbox_to_anchor": (0.5, y),
                "borderaxespad": 0,
            }
            self.figure.legend(
                handles=marks, ncols=len(marks), frameon=False, fontsize=7.5, borderpad=0, **place
            )
            self.top += _KEY
