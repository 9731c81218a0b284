"""A small plot of each monitor's smoke days."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib.dates
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from data_pipeline.progress import progress_bars
from maps.plotting.figure import house_style
from ozone.present.view import View, capitalised

CLEAR_COLOUR, SMOKE_COLOUR, UNUSUAL_COLOUR = "#b0b0b0", "#e69f00", "#a01800"
_KINDS: dict[str, dict[str, Any]] = {
    "Clear": {"marker": "o", "ms": 1.8, "color": CLEAR_COLOUR},
    "Smoke": {"marker": "o", "ms": 2.8, "color": SMOKE_COLOUR},
    "Smoke, with an unusual excess": {"marker": "^", "ms": 4.5, "color": UNUSUAL_COLOUR},
}


def plot_names(sites: pd.Series) -> pd.Series:
    """A file name for each site that is safe on every system, and that no other has."""
    stems = sites.map(lambda site: re.sub(r"[^A-Za-z0-9-]", "_", site)[:60])
    repeat = stems.groupby(stems.str.lower()).cumcount()
    return "sites/site-" + stems.mask(repeat > 0, stems + "." + repeat.astype(str)) + ".png"


def write_site_plots(
    view: View, days: pd.DataFrame, titles: Mapping[str, tuple[Path, str]], credit: str
) -> None:
    """Draw each site of `titles` to its path.

    There may be 1,400. So all share their axes, which are drawn once, and only the dots and the
    title are drawn again.
    """
    when = matplotlib.dates.date2num(days["date"].to_numpy())
    value, expected = days["value"].to_numpy(), days["expected"].to_numpy()
    kind = days["smoke"].to_numpy(int) + days["unusual"].to_numpy(int)
    rows = days.groupby("site", observed=True).indices
    with house_style(), progress_bars() as bars:
        figure = _axes(view, days, credit)
        canvas, title = FigureCanvasAgg(figure), figure.text(0.01, 0.97, "", va="top", size=9)
        dots = [
            [
                ax.plot([], [], ls="", mew=0, label=name, **style)[0]
                for name, style in _KINDS.items()
            ]
            for ax in figure.axes
        ]
        figure.legend(handles=dots[0], loc=(0.06, 0.82), ncols=3, frameon=False, handletextpad=0)
        canvas.draw()
        blank = canvas.copy_from_bbox(figure.bbox)
        for site, (path, text) in bars.track(titles.items(), description="Plotting"):
            canvas.restore_region(blank)
            title.set_text(text)
            figure.draw_artist(title)
            for lines, x in zip(dots, (when, expected), strict=True):
                for which, line in enumerate(lines):
                    at = rows[site][kind[rows[site]] == which]
                    line.set_data(x[at], value[at])
                    figure.draw_artist(line)
            picture = Image.fromarray(np.asarray(canvas.buffer_rgba()))
            path.parent.mkdir(exist_ok=True)
            picture.quantize(255, Image.Quantize.FASTOCTREE).save(path, compress_level=1)


def _axes(view: View, days: pd.DataFrame, credit: str) -> Figure:
    figure = Figure(figsize=(8, 3.5), dpi=110)
    series = figure.add_axes((0.07, 0.2, 0.6, 0.6))
    against = figure.add_axes((0.72, 0.2, 0.265, 0.6), sharey=series)
    low, high = min(0, days["value"].min()), 1.03 * days["value"].max()
    margin = pd.Timedelta(days=5) + (days["date"].max() - days["date"].min()) / 50
    series.set_xlim(days["date"].min() - margin, days["date"].max() + margin)
    series.xaxis.set_major_formatter(
        matplotlib.dates.ConciseDateFormatter(series.xaxis.get_major_locator())
    )
    series.set(ylim=(low, high), ylabel=f"{capitalised(view.label)} ({view.unit})")
    against.set(xlim=(low, high), xlabel=f"Expected from the weather ({view.unit})")
    against.axline((0, 0), slope=1, color="#555555", linewidth=0.6)
    for ax in (series, against):
        ax.axhline(view.study.settings.daily_standard, color="#555555", linewidth=0.6, ls="--")
        ax.spines[["top", "right"]].set_visible(False)
    figure.text(
        0.99, 0.86, view.banner and "SYNTHETIC DATA", ha="right", color="#b00020", weight="bold"
    )
    note = " ".join(["The dashed line is the standard.", credit, *view.sources])
    figure.text(0.01, 0.01, note, size=6, color="#555555", va="bottom", wrap=True)
    return figure
