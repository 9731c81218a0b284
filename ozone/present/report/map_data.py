"""What the page's map is drawn from, and the choices that its controls offer."""

from typing import Any

import numpy as np
from matplotlib import colormaps, colors

from maps.grid import CELL
from maps.plotting.outlines import Outlines
from maps.plotting.scales import GREY, MIXED, Scale
from ozone.model.recipes import MAIN_MODEL
from ozone.present.report.cases import Cases
from ozone.present.report.page_data import pack, pack_lines
from ozone.present.view import OVERALL, View, capitalised, day_name, model_name


def map_data(view: View) -> dict[str, Any]:
    """Return the grid and its outlines in km, and the colours."""
    grid, outlines = view.grid, Outlines.around(view.grid)
    ramp = colormaps[view.scale.colormap](np.linspace(0, 1, 11))
    extra = view.response["exceedance_change"].where(view.response["supported"] == 1)
    return {
        "west": grid.bounds[0] / 1000,
        "north": grid.bounds[3] / 1000,
        "columns": grid.x.size,
        "rows": grid.y.size,
        "cell": CELL / 1000,
        "frame": [edge / 1000 for edge in outlines.frame],
        "cells": pack(np.flatnonzero(grid.mask)),
        "filled": pack(view.filled[grid.mask]),
        "lat": pack(grid.lat[grid.mask], 2),
        "lon": pack(grid.lon[grid.mask], 2),
        "lines": pack_lines([outlines.states, outlines.region]),
        "colours": [colors.to_hex(colour) for colour in ramp],
        "grey": GREY,
        "mixed": MIXED,
        "limit": view.scale.limit,
        "daysLimit": Scale.fitting("", extra.to_numpy()).limit,
    }


def answer_names(view: View) -> dict[str, str]:
    """Return the three answers, or the one, and then the network that the paper compares with."""
    others = {name: f"{model_name(name)}, to compare" for name in view.models if name != MAIN_MODEL}
    return {name: capitalised(label) for name, label in view.answers.items()} | others


def controls(view: View, cases: Cases) -> list[dict[str, Any]]:
    """Return the menus. An option has a value, a text, and a phrase for use within a sentence."""
    names = answer_names(view)
    layers = {"agreed": "What all three answers share"} if view.has_humidity else {}
    layers |= {name: names.pop(name) for name in view.answers}
    layers |= {"days": f"Extra days above {view.standard}"} if view.has_exceedances else {}
    menus = {
        "show": ("Map", [(name, text, text) for name, text in (layers | names).items()]),
        "quantile": (
            "Kind of day",
            [(level, capitalised(day_name(level)), day_name(level)) for level in view.quantiles],
        ),
        "delta": ("Warming", [(it, view.shift(it), view.scenario(it)) for it in cases.deltas]),
        "period": (
            "Period",
            [(it, "Whole season" if it == OVERALL else it, view.when(it)) for it in cases.periods],
        ),
    }
    first = view.case() | {"show": next(iter(layers))}
    return [
        {"id": name, "label": label, "options": options, "first": first[name]}
        for name, (label, options) in menus.items()
    ]
