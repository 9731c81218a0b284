"""Laying panels out as a figure of a journal's page width, or as a slide, saved as PNG and PDF.

Sizes are in inches from the top left. Placing things directly is several times faster than
matplotlib's automatic layout, which draws every map twice.
"""

import io
import math
import textwrap
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import matplotlib.style
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from maps.boundaries import DATA_FOLDER
from maps.grid import Grid
from maps.panels import (
    LITERAL_TEXT,
    MANY_POINTS,
    Dots,
    Frame,
    Outlines,
    Panel,
    Scale,
    colours,
    legend_entries,
    paint,
)

# Inches
WIDTH = 7.2
MARGIN = 0.15
SLIDE = (WIDTH, WIDTH * 9 / 16)
_SLIDE_KEY_WIDTH = 1.45
_TEXT_WIDTH = WIDTH - 2 * MARGIN
_COLUMN_GAP = 0.08
_TALLEST_PANELS = 7.4
_SMALLEST_MAP = 1.1
_COLOUR_BAR_HEIGHT = 0.62
_KEY_HEIGHT = 0.22
_CITY_CLEARANCE = 0.1

_CITY_FONT_SIZE = 6.5
_MOST_CITIES = 28
_INK = "#111111"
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


class City(NamedTuple):
    """A name, at a point in metres of EPSG:5070."""

    name: str
    x: float
    y: float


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
    uncertain: str = "90% interval includes zero"
    monitors: np.ndarray | None = None  # (2, count), projected
    cities: Sequence[City] = ()  # Named, first come first served, on a map with county lines.
    is_slide: bool = False  # Whether its one panel is laid out at 16:9, with the key beside it.


def render(sheet: MapFigure, grid: Grid, outlines: Outlines) -> dict[str, bytes]:
    """Return a `png` at 300 dots per inch, and a `pdf` with vector lines and text."""
    with house_style():
        about = f"{sheet.banner} {sheet.subtitle} {sheet.credits}".strip()
        layout = compose_slide if sheet.is_slide else compose
        return as_files(layout(sheet, grid, outlines), sheet.title, about)


@contextmanager
def house_style() -> Iterator[None]:
    """Draw alike whatever the user's own matplotlib settings are."""
    with _STYLE_LOCK, matplotlib.style.context(["default", _STYLE]):
        _add_fonts()
        yield


def compose(sheet: MapFigure, grid: Grid, outlines: Outlines) -> Figure:
    """Return the figure: headings, panels, colour bars, key and credits, from the top down."""
    west, south, east, north = outlines.frame
    aspect = (north - south) / (east - west)
    names = [panel.title for panel in sheet.panels]
    layout = PanelLayout.fitting(names, aspect, sheet.columns, sheet.may_turn)
    marks = legend_entries(grid, sheet.panels, sheet.uncertain)
    if sheet.monitors is not None:
        marks.append(Line2D([], [], linestyle="", marker="o", ms=2, color=_INK, label="Monitor"))
    key_top = layout.total_height + _COLOUR_BAR_HEIGHT
    body_height = key_top + _KEY_HEIGHT if marks else key_top
    page = Page(sheet.title, sheet.subtitle, sheet.credits, sheet.banner, body_height)

    if sheet.cities:
        outlines = outlines.with_counties(grid)
    outlines = outlines.coarsened(layout.width * _DPI)
    pen = min(1, 0.35 + max(layout.width, layout.height) / 6)
    for place, index in enumerate(layout.order):
        ax = page.figure.add_axes(page.box(*layout.corner(place), layout.width, layout.height))
        paint(ax, grid, outlines, sheet.panels[index], pen)
        if sheet.monitors is not None:
            size = 1.3 if sheet.monitors.shape[1] > MANY_POINTS else 2.5
            ax.plot(*sheet.monitors, "o", ms=size, mew=0, c=_INK)
        ax.set(xlim=(west, east), ylim=(south, north))
        ax.set_axis_off()
        label_cities(ax, sheet.cities, metres_per_inch=(east - west) / layout.width)
        ax.set_title(layout.titles[place], y=1, pad=2, size=layout.font_size, **LITERAL_TEXT)

    _add_colour_bars(page, sheet.panels, top=layout.total_height + 0.1)
    if marks:
        page.figure.legend(
            handles=marks,
            ncols=len(marks),
            loc="upper center",
            bbox_to_anchor=page.box(0, key_top, WIDTH, 0),
            borderaxespad=0,
            borderpad=0,
            frameon=False,
            fontsize=7.5,
        )
    return page.figure


def compose_slide(sheet: MapFigure, grid: Grid, outlines: Outlines) -> Figure:
    """Return the slide: its title, the map with its key on the right, and the credits."""
    (panel,) = sheet.panels
    texts = Page.texts(sheet.title, "", sheet.credits, sheet.banner, small=5)
    room = SLIDE[1] - 2 * MARGIN - sum(text.height for text in texts)
    page = Page(sheet.title, "", sheet.credits, sheet.banner, room, small=5)

    west, south, east, north = outlines.frame
    aspect = (north - south) / (east - west)
    width = min(_TEXT_WIDTH - _SLIDE_KEY_WIDTH, (room - 0.1) / aspect)
    left = (WIDTH - _SLIDE_KEY_WIDTH - width) / 2
    ax = page.figure.add_axes(page.box(left, (room - width * aspect) / 2, width, width * aspect))
    paint(ax, grid, outlines.with_counties(grid).coarsened(width * _DPI), panel)
    ax.set(xlim=(west, east), ylim=(south, north))
    ax.set_axis_off()
    label_cities(ax, sheet.cities, metres_per_inch=(east - west) / width)

    key_left = left + width + 0.15
    letters = int((_SLIDE_KEY_WIDTH - 0.15) / _letter_width(7))
    top = 0.1
    if isinstance(panel, Dots) or (panel.shown & ~panel.split).any():
        label = _wrapped(panel.scale.label, letters)
        x, y, _, _ = page.box(key_left, top, 0, 0)
        page.figure.text(x, y, "\n".join(label), size=7, va="top", **LITERAL_TEXT)
        top += 0.12 * len(label) + 0.08
        _add_colour_bar(page, panel.scale, page.box(key_left, top, 0.13, 0.4 * room), "vertical")
        top += 0.4 * room + 0.1
    if marks := legend_entries(grid, [panel], sheet.uncertain):
        page.figure.legend(
            marks,
            ["\n".join(_wrapped(mark.get_label(), letters - 5)) for mark in marks],
            loc="upper left",
            bbox_to_anchor=page.box(key_left, top, 0, 0),
            borderaxespad=0,
            borderpad=0,
            frameon=False,
            fontsize=7,
        )
    return page.figure


def blank_chart(title: str, subtitle: str, credits: str, banner: str, height: float) -> Figure:
    """Return a figure with its headings and credits, and `height` inches between them for axes."""
    page = Page(title, subtitle, credits, banner, height)
    room = page.box(MARGIN, 0, _TEXT_WIDTH, height - 0.05)
    page.figure.set_layout_engine("constrained", rect=room)
    return page.figure


def as_files(figure: Figure, title: str, about: str) -> dict[str, bytes]:
    """Return a figure as `png` and `pdf`, each with the title and `about` in its metadata."""
    figure.set_dpi(_DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    # Without the transparency that savefig keeps, it is packed a third faster.
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    notes = PngInfo()
    notes.add_text("Title", title)
    notes.add_text("Description", about)
    png = io.BytesIO()
    image.save(png, "PNG", dpi=(_DPI, _DPI), pnginfo=notes, compress_level=3)

    figure.set_layout_engine("none")  # A chart was laid out for the PNG.
    pdf = io.BytesIO()
    tags = {"Title": title, "Subject": about, "CreationDate": None}
    figure.savefig(pdf, format="pdf", dpi=_DPI, metadata=tags)
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


class PanelLayout:
    """Maps of height ÷ width `aspect` over `columns`, as large as the page allows.

    `order` lists the positions in `names` as they are read, and `titles` has their letters and
    names, wrapped to fit a column. `width` and `height` are those of one map.
    """

    def __init__(
        self, names: Sequence[str], order: Sequence[int], columns: int, aspect: float
    ) -> None:
        self.order = order
        self.columns = columns
        self.rows = math.ceil(len(names) / columns)
        self.font_size = 8 if columns < 4 else 7
        column_width = (_TEXT_WIDTH + _COLUMN_GAP) / columns - _COLUMN_GAP
        letter_width = _letter_width(self.font_size)

        titles = [names[index] for index in order]
        if 1 < len(titles) <= 26:
            titles = [f"({chr(ord('a') + place)}) {title}" for place, title in enumerate(titles)]
        letters = int(column_width / letter_width)
        if max(map(len, titles)) > letters:  # Every title then breaks at its last comma.
            titles = ["\n".join(title.rsplit(", ", 1)) for title in titles]
        self.titles = ["\n".join(_wrapped(title, letters)) for title in titles]
        self.title_height = 0.22 + 0.12 * max(title.count("\n") for title in self.titles)

        row_height = min(2.4 + 2.2 * self.rows, _TALLEST_PANELS) / self.rows
        tallest_map = max(row_height - self.title_height, _SMALLEST_MAP)
        self.width = min(column_width, tallest_map / aspect)
        self.height = self.width * aspect
        self.total_height = self.rows * (self.height + self.title_height)
        longest_line = max(map(len, "\n".join(self.titles).split("\n")))
        roomy_spacing = max(self.width, longest_line * letter_width) + 0.3
        self.column_spacing = min(column_width + _COLUMN_GAP, roomy_spacing)

    @classmethod
    def fitting(
        cls, names: Sequence[str], aspect: float, columns: int | None, may_turn: bool
    ) -> "PanelLayout":
        """Choose the layout with the largest maps, with a preference for full rows.

        Panels that form a table have their `columns`, which become the rows if it `may_turn`.
        """
        count = len(names)
        choices = [columns] if columns else range(1, count + 1)
        layouts = [cls(names, range(count), across, aspect) for across in choices]
        if columns and may_turn:
            turned = sorted(range(count), key=lambda index: index % columns)
            layouts.append(cls(names, turned, layouts[0].rows, aspect))

        def merit(layout: PanelLayout) -> float:
            filled_share = count / (layout.rows * layout.columns)
            return layout.width * filled_share**2

        short_enough = [layout for layout in layouts if layout.total_height < _TALLEST_PANELS + 0.1]
        return max(short_enough, key=merit, default=layouts[-1])

    def corner(self, place: int) -> tuple[float, float]:
        """Return a map's left edge, and its top measured from above the first titles."""
        row, column = divmod(place, self.columns)
        centre = WIDTH / 2 + (column - (self.columns - 1) / 2) * self.column_spacing
        return centre - self.width / 2, row * (self.height + self.title_height) + self.title_height


class Paragraph:
    """Text wrapped to the page's width, with its font and its `height`."""

    def __init__(self, text: str, size: float, weight: str, colour: str) -> None:
        lines = _wrapped(text, int(_TEXT_WIDTH / _letter_width(size, bold=weight == "bold")))
        self.text = "\n".join(lines)
        self.font: dict = {"size": size, "weight": weight, "color": colour}
        self.height = len(lines) * size * 1.3 / 72 + 0.05 if lines else 0


class Page:
    """A figure with its headings and credits, and `body_height` inches left between them."""

    def __init__(
        self,
        title: str,
        subtitle: str,
        credits: str,
        banner: str,
        body_height: float,
        small: float = 6,
    ) -> None:
        texts = self.texts(title, subtitle, credits, banner, small)
        *headings, footer = texts
        self.height = round(2 * MARGIN + sum(text.height for text in texts) + body_height, 6)
        self.figure = Figure(figsize=(WIDTH, self.height))
        self.body_top = MARGIN
        for heading in headings:
            self.write(heading, 0)
            self.body_top += heading.height
        self.write(footer, body_height)

    @staticmethod
    def texts(
        title: str, subtitle: str, credits: str, banner: str, small: float
    ) -> list[Paragraph]:
        """Return the headings from the top down, and then the credits in `small` type."""
        return [
            Paragraph(banner, 9, "bold", "#b00020"),
            Paragraph(title, 11, "bold", _INK),
            Paragraph(subtitle, 8, "normal", "#333333"),
            Paragraph(credits, small, "normal", "#555555"),
        ]

    def box(
        self, left: float, top: float, width: float, height: float
    ) -> tuple[float, float, float, float]:
        """Return matplotlib's rectangle for a box whose `top` is measured from the body's."""
        bottom = 1 - (self.body_top + top + height) / self.height
        return left / WIDTH, bottom, width / WIDTH, height / self.height

    def write(self, paragraph: Paragraph, top: float) -> None:
        """Place text at the left margin, with its `top` measured from the body's."""
        x, y, _, _ = self.box(MARGIN, top, 0, 0)
        self.figure.text(
            x, y, paragraph.text, va="top", linespacing=1.3, **paragraph.font, **LITERAL_TEXT
        )


def _add_colour_bars(page: Page, panels: Sequence[Panel | Dots], top: float) -> None:
    """Draw one bar for each distinct scale, side by side."""
    scales = dict.fromkeys(panel.scale for panel in panels)
    width = 3.4 if len(scales) == 1 else 2.8
    for index, scale in enumerate(scales):
        centre = MARGIN + _TEXT_WIDTH * (index + 0.5) / len(scales)
        bar = _add_colour_bar(page, scale, page.box(centre - width / 2, top, width, 0.1))
        bar.set_label(scale.label, labelpad=2, **LITERAL_TEXT)


def _add_colour_bar(
    page: Page, scale: Scale, box: Frame, orientation: str = "horizontal"
) -> Colorbar:
    bar = page.figure.colorbar(
        colours(scale),
        cax=page.figure.add_axes(box),
        orientation=orientation,
        extend="both" if scale.diverging else "max",
    )
    if bar.solids:  # As an image in a PDF, it would cost a canvas the size of the page.
        bar.solids.set(rasterized=False, edgecolor="face", linewidth=0.3)
    shares = [-1, -0.5, 0, 0.5, 1] if scale.diverging else [0, 0.05, 0.2, 0.5, 1]
    ticks = [share * scale.limit for share in shares]
    bar.set_ticks(ticks, labels=[f"{tick:g}".replace("-", "−") for tick in ticks])
    bar.ax.tick_params(width=0.5, length=2, labelsize=7.5)
    return bar


def label_cities(
    ax: Axes, cities: Sequence[City], metres_per_inch: float, avoid: Sequence[shapely.Geometry] = ()
) -> None:
    """Mark and name each city whose name collides with no earlier one's, nor with `avoid`."""
    taken: list[shapely.Geometry] = []
    clearance = _CITY_CLEARANCE * metres_per_inch
    _, east = ax.get_xlim()
    for name, x, y in cities:
        width = len(name) * _letter_width(_CITY_FONT_SIZE) * metres_per_inch
        side = 1 if x + width < east else -1
        far_end = x + side * (width + clearance)
        room = shapely.box(x - side * clearance, y - clearance, far_end, y + clearance)
        if len(taken) < _MOST_CITIES and not shapely.intersects(room, [*taken, *avoid]).any():
            taken.append(room)
            ax.plot(x, y, "o", ms=3, mew=0.5, c=_INK, mec="white", zorder=4)
            ax.text(
                x + side * clearance / 2.5,
                y,
                name,
                size=_CITY_FONT_SIZE,
                ha="left" if side > 0 else "right",
                va="center",
                path_effects=[withStroke(linewidth=1.4, foreground="#ffffffd0")],
                zorder=4,
            )


def _wrapped(text: str, letters: int) -> list[str]:
    """Return the text's lines, each broken further so that none has more `letters`."""
    lines = []
    for line in text.splitlines():
        lines += textwrap.wrap(line, letters)
    return lines


def _letter_width(font_size: float, bold: bool = False) -> float:
    """Return a generous mean width of a letter, in inches."""
    return font_size / 72 * (0.62 if bold else 0.55)


@cache
def _add_fonts() -> None:
    """Map Sans is DejaVu Sans's Latin letters. Embedding the whole font is half a PDF's cost."""
    for path in DATA_FOLDER.glob("*.ttf"):
        fontManager.addfont(path)
