"""The pollutant against temperature at a few monitors, laid out for drawing as SVG."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from ozone.model.recipes import MAIN_MODEL
from ozone.present.view import View, level_name, model_name

BOX = (46, 6, 294, 202)  # Left, top, right and bottom of the axes, in a picture of 300 by 240.
_MOST_OBSERVATIONS = 1500


def curves(view: View) -> list[dict[str, Any]]:
    """Return the observations, fitted lines and ticks of each of the region's own monitors."""
    table = view.needed("curves").dropna(subset=["tmmx", "value"])
    own = table[table["site"].isin(view.own_monitors["site"])]
    return [_curve(str(site), rows) for site, rows in own.groupby("site", sort=False)]


def _curve(site: str, rows: pd.DataFrame) -> dict[str, Any]:
    left, top, right, bottom = BOX
    x, across = _axis(rows["tmmx"], left, right)
    y, up = _axis(rows["value"], bottom, top)
    points = pd.Series([f"{a:.1f} {b:.1f}" for a, b in zip(x, y, strict=True)], rows.index)
    observed = points[rows["kind"] == "observed"]
    fits = rows[rows["kind"] != "observed"].sort_values("tmmx").groupby(["kind", "quantile"])
    lines = [
        {
            "label": f"{model_name(kind)}, quantile {level_name(level)}",
            "is_main": kind == MAIN_MODEL,
            "lightness": round(62 - 40 * level),
            "path": "M" + "L".join(points[line.index]),
        }
        for (kind, level), line in fits
    ]
    thinned = observed.iloc[:: len(observed) // _MOST_OBSERVATIONS + 1]
    return {
        "site": site,
        "name": rows["name"].iloc[0],
        "dots": "".join(f"M{point}h0" for point in thinned),
        "lines": lines,
        "across": across,
        "up": up,
    }


def _axis(values: pd.Series, start: float, end: float) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """Return the values' positions between two ends, and each tick's position and text."""
    ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(values.min(), values.max()))
    at, marks = (np.interp(it, ticks[[0, -1]], (start, end)) for it in (values, ticks))
    return at, [(f"{mark:.1f}", f"{tick:g}") for mark, tick in zip(marks, ticks, strict=True)]
