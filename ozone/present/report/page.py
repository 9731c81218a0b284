"""`report.html`: one self-contained page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from plotly.offline import get_plotlyjs

from maps import boundaries
from ozone.analyses.regions import current_warnings, in_region, latest, read_about
from ozone.model.rows import NEAR_KM
from ozone.present.finding import find, rows_for, signed
from ozone.present.report import page_data, page_tables
from ozone.present.sections import read_sections
from ozone.present.view import OVERALL, View, capitalised, level_name, model_name
from ozone.run_folder.saved_run import SavedRun
from ozone.run_folder.tables import read_csv

_LISTED = {"states": "States", "custom": "Your areas", "counties": "Counties"}
_MOST_AREAS = 260  # Enough for the counties of Texas.


def write_report(study: SavedRun, folder: str | Path) -> None:
    """Write `report.html` into `folder`, from the regional tables there or else the study's."""
    view, folder = View(study), Path(folder)
    source = latest(study, folder)
    tables, about = _regional_tables(view, source), read_about(source)
    areas = _listed_areas(tables)
    fields = page_data.fields(view, areas)
    page = _template().render(
        view=view,
        record=study.record,
        near_km=NEAR_KM,
        finding=find(view, tables),
        warnings=current_warnings(study, about),
        weights=about["weights"] and Path(about["weights"]).name,
        controls=_controls(view, fields),
        thinned=(fields.deltas, fields.periods) != (view.deltas, view.periods),
        area_tables=[_area_table(view, name, tables, areas) for name in _LISTED if name in tables],
        diagnostics=page_tables.diagnostics(view),
        skill=page_tables.skill(view),
        slopes=page_tables.slopes(view),
        fourth_highest=page_tables.fourth_highest(view),
        coverage=page_tables.coverage(view),
        cleaning=page_tables.cleaning(view),
        data=_script_data(view, fields, areas),
        sections=read_sections(study.path, folder),
        plotly=get_plotlyjs(),
    )
    (folder / "report.html").write_text(page, encoding="utf-8", newline="\n")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ozone.present.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"capitalised": capitalised, "picture": page_data.picture}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html")


def _regional_tables(view: View, folder: Path) -> dict[str, pd.DataFrame]:
    """Return the tables that the page uses: counties only if it can list them all."""
    sets = ["overall", *_LISTED]
    if len(in_region(boundaries.counties(), view.study)) > _MOST_AREAS:
        sets.remove("counties")
    names = [name + kind for name in sets for kind in ("", "-exceedances")]
    paths = {name: folder / "regions" / f"{name}.csv" for name in names}
    required = ("overall", "states")
    return {
        name: read_csv(path) for name, path in paths.items() if name in required or path.exists()
    }


def _listed_areas(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the rows that the page lists, with each area's `table` and its `row` on the page."""
    frames = []
    for name in [name for name in _LISTED if name in tables]:
        frame = tables[name][pd.factorize(tables[name]["region"])[0] < _MOST_AREAS]
        if (days := tables.get(f"{name}-exceedances")) is not None:
            frame = frame.merge(days[["region", "delta", "days", "days_change"]], "left")
        if name == "counties" and frame["state"].nunique() > 1:
            frame = frame.assign(name=frame["name"] + ", " + frame["state"])
        frames.append(frame.assign(table=name))
    areas = pd.concat(frames, ignore_index=True)
    return areas.assign(row=areas.groupby(["table", "region"], sort=False).ngroup())


def _controls(view: View, fields: page_data.PackedFields) -> list[dict[str, Any]]:
    shift = "Warming" if view.has_pattern else "Temperature shift"
    menus: dict[str, tuple[str, list[Any], Callable[[Any], str]]] = {
        "model": ("Network", view.models, model_name),
        "quantile": ("Quantile", view.quantiles, level_name),
        "delta": (shift, fields.deltas, view.shift),
        "period": ("Period", fields.periods, lambda it: "Whole season" if it == OVERALL else it),
    }
    return [
        {
            "id": dim,
            "label": label,
            "options": [(value, word(value), value == view.case()[dim]) for value in values],
        }
        for dim, (label, values, word) in menus.items()
    ]


def _area_table(
    view: View, name: str, tables: dict[str, pd.DataFrame], areas: pd.DataFrame
) -> dict[str, Any]:
    """Return a table as it stands for the headline case, which is what shows without scripts."""
    rows = rows_for(areas, view.case() | {"table": name}).sort_values("name", kind="stable")
    return {
        "id": name,
        "title": _LISTED[name],
        "left_out": tables[name]["region"].nunique() - len(rows),
        "rows": [_area_row(view, row) for _, row in rows.iterrows()],
    }


def _area_row(view: View, row: pd.Series) -> dict[str, Any]:
    change, lower, upper = (signed(row[name], view.scale.decimals) for name in page_data.BOUNDS)
    known = not np.isnan(row["change"])
    is_whole = row["table"] != "custom" and view.grid.region.states
    return {
        "row": row["row"],
        "name": row["name"],
        "partial": not is_whole and 0 < row["mapped_share"] < 0.8,
        "borrowed": row["nearest_cell"],
        "change": change,
        "interval": "–" if np.isnan(row["lower"]) else f"{lower} to {upper}",
        "days": f"{row['days']:.2f}" if known and "days" in row else "–",
        "days_change": signed(row.get("days_change", np.nan), 2),
        "supported": f"{row['supported_share']:.0%}" if known else "–",
        "monitors": row["monitors"],
    }


def _script_data(view: View, fields: page_data.PackedFields, areas: pd.DataFrame) -> dict[str, Any]:
    return {
        "unit": view.unit,
        "label": capitalised(view.label),
        "decimals": view.scale.decimals,
        "fields": fields.packed,
        "map": page_data.map_data(view, fields.deltas),
        "areas": [_area_facts(view, delta, areas) for delta in fields.deltas],
        "curves": page_data.curve_data(view),
    }


def _area_facts(view: View, delta: float, areas: pd.DataFrame) -> dict[str, str]:
    """Return the listed areas' columns that depend on Δ alone, packed in the page's order."""
    rows = rows_for(areas, view.case(delta=delta)).sort_values("row")
    names = [name for name in ("supported_share", "days", "days_change") if name in rows]
    return {name: page_data.pack(rows[name].to_numpy(), 2) for name in names}
