"""`report.html`: one self-contained page.

The report's fixed tables, as text.

The pollutant against temperature at a few monitors, laid out for drawing as SVG.
"""

import base64
import json
import logging
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from maps.boundaries import CITIES_CREDIT
from ozone.analyses.regions import current_warnings, read_about
from ozone.recipes import MAIN_MODEL
from ozone.report.finding import Estimate, amount, area_answers, find, percent, signed
from ozone.report.page_data import (
    DAY_DECIMALS,
    MOST_OWN_AREAS,
    NamedPlaces,
    answer_names,
    controls,
    map_data,
    pack_cases,
    picture,
)
from ozone.report.sections import Section, TextTable, from_earlier_run, report_sections
from ozone.report.view import BOUNDS, View, capitalised, day_name, level_name, model_name, public
from ozone.response.peaks import SEARCHED_DELTAS
from ozone.rows import NEAR_KM
from ozone.settings import PATH_FIELDS
from ozone.store.saved_run import SavedRun

log = logging.getLogger(__name__)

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


_SPLITS = {
    "last-year": "a fit that left out the last training year, scored on that year",
    "date-blocks": "a fit that left out blocks of dates, scored on those dates",
}
_DECIMALS = 4


def diagnostics(view: View) -> list[TextTable]:
    """Return the paper's Table 3 for this run, with the paired difference between networks."""
    values = view.study.table("diagnostics").set_index(["metric", "period", "model"])
    differences = view.study.table("differences").set_index(["metric", "period"])
    threshold = f"{view.pollutant['evf_threshold']:.3g} {view.unit}"
    ours = " (not the paper's threshold)" * (view.pollutant["evf_source"] != "paper")
    decimals = {"SR": max(_DECIMALS, view.scale.decimals + 2), "EVF": _DECIMALS}
    captions = {
        "SR": f"Spatial roughness (SR): mean difference between neighbouring cells, {view.unit}",
        "EVF": f"Extreme value fraction (EVF): share of cells changing by over {threshold}{ours}",
    }
    header = ["Period", *map(model_name, view.models), "SiLU − ReLU"]
    return [
        TextTable(
            caption,
            header,
            [
                [
                    period,
                    *(
                        _with_sd(values.loc[metric, period, model], decimals[metric])
                        for model in view.models
                    ),
                    _with_interval(differences.loc[metric, period], decimals[metric]),
                ]
                for period in view.periods
            ],
        )
        for metric, caption in captions.items()
    ]


def _with_sd(row: pd.Series, decimals: int) -> str:
    return f"{row['value']:.{decimals}f} ({row['sd']:.{decimals}f})"


def _with_interval(row: pd.Series, decimals: int) -> str:
    value, lower, upper = (signed(row[name], decimals) for name in ("value", "lower", "upper"))
    return f"{value} ({lower}\u00a0to {upper})"


def skill(view: View) -> list[TextTable]:
    """Return held-out check loss, coverage of each level, and crossing, for each split."""
    scores = view.needed("skill").dropna(subset="value")
    tables = []
    for split, rows in scores.groupby("split", sort=False):
        models = list(rows["model"].unique())
        wide = rows.astype({"quantile": str}).pivot(
            index=["metric", "quantile"], columns="model", values="value"
        )
        body = [
            [name, *(_score(metric, value) for value in values[models])]
            for (metric, level), values in wide.iterrows()
            if (name := _score_name(view, metric, level))
        ]
        caption = f"Skill of {_SPLITS.get(split, split)}"
        tables.append(TextTable(caption, ["Score", *map(model_name, models)], body))
    return tables


def _score_name(view: View, metric: str, level: str) -> str:
    if level != "all":
        coverage = metric == "coverage"
        return f"Share of days at or below quantile {level_name(float(level))}" * coverage
    names = {"check_loss": f"Check loss, {view.unit}", "crossing": "Days with crossed quantiles"}
    return names.get(metric, "")


def _score(metric: str, value: float) -> str:
    if np.isnan(value):
        return "–"
    return {"check_loss": f"{value:#.4g}", "crossing": f"{value:.1%}"}.get(metric, f"{value:.3f}")


def slopes(view: View) -> list[TextTable]:
    """Return the median over monitors of each kind of slope, in each half of the record."""
    rows = [
        [
            half,
            f"{len(rows):,}",
            *(signed(rows[name].median(), view.scale.decimals) for name in view.slope_names),
        ]
        for half, rows in view.slopes.groupby("half")
    ]
    caption = f"Median slope over monitors, {view.unit} per °C"
    return (
        [TextTable(caption, ["Training period", "Monitors", *view.slope_names.values()], rows)]
        if rows
        else []
    )


def states(view: View) -> TextTable:
    """Return the finding's case by state, for a reader whose viewer runs no scripts."""
    rows = [
        [str(name), *(amount(view, Estimate(*row)) for row in own[list(BOUNDS)].to_numpy())]
        for name, own in area_answers(view, "states").groupby("name")
    ]
    caption = f"Change on a {day_name(view.quantile)} with {view.scenario()} (90% interval)"
    return TextTable(caption, ["State", *map(capitalised, view.answers.values())], rows)


def settings(view: View) -> TextTable:
    """Return the settings that shape the result. The command is left out: it names folders."""
    record = view.record
    shown = {
        "Made on": record["created"][:10],
        "Version": record.get("versions", {}).get("ozone-sensitivity"),
        "Training years": view.train_years,
        "Weather warmed": view.when(),
        "Warming": ", ".join(map(view.shift, view.deltas)),
        "Quantiles": ", ".join(map(level_name, view.quantiles)),
        "Standard": view.standard,
    }
    shown |= {
        capitalised(name): record["settings"].get(name)
        for name in ("events", "recipe", "epochs", "refits", "seed")
    }
    rows = [[name, str(value)] for name, value in shown.items() if value is not None]
    return TextTable("How this run was made", ["Setting", "Value"], rows)


def coverage(view: View) -> TextTable:
    """Return how well the monitors cover the region."""
    mask = view.grid.mask
    distance = view.field("monitor_distance")
    rows = [
        ["Monitors in or near the region", f"{view.record['training_sites']:,}"],
        ["Monitor-days used for training", f"{view.record['training_rows']:,}"],
        ["Cells mapped, 20 km square", f"{mask.sum():,}"],
        ["Cells with no weather, left without a value", f"{(mask & ~view.filled).sum():,}"],
    ]
    rows += [
        [f"Area within {km} km of a monitor", percent(view.area_mean(distance <= km))]
        for km in (25, 100)
    ]
    rows += [
        [f"Area supported at {view.shift(delta)}", percent(view.area_mean(view.supported(delta)))]
        for delta in view.deltas
    ]
    if (share := view.record["exceedances_outside_season"]) is not None:
        rows += [
            [f"Observed days above {view.standard} that fall outside the season", percent(share)]
        ]
    return TextTable("Monitor coverage", ["Measure", "Value"], rows)


def cleaning(view: View) -> TextTable:
    """Return the rows read, and those that each rule dropped."""
    record = view.record
    rows = [["Rows read", f"{record['rows_read']:,}"]]
    rows += [
        [_rule(rule), f"−{count:,}" if count else "0"] for rule, count in record["dropped"].items()
    ]
    rows += [[_rule(rule), "skipped"] for rule in record["skipped_rules"]]
    rows += [["Monitor-days kept", f"{record['training_rows']:,}"]]
    return TextTable("What the cleaning dropped", ["Rule", "Rows"], rows)


def _rule(name: str) -> str:
    return capitalised(name.replace("_", " "))


MOST_BYTES = 15_000_000
_MARKUP_BYTES = 500_000  # For the text, the fixed tables, the curves and the scripts.


def write_report(study: SavedRun, folder: str | Path, earlier: Iterable[str] = ()) -> None:
    """Write `report.html` into `folder`, from the regional tables there or else the study's.

    `earlier` names the analyses in the folder that a new run is about to move into.
    """
    view = View(study, Path(folder))
    about, places = read_about(view.regions_from), NamedPlaces(view)
    sections, left_out = report_sections(study, Path(folder))
    left_out += map(from_earlier_run, earlier)
    if left_out:
        sections[Path("left-out")] = Section("Analyses that are left out", left_out)
        log.info("\n".join(left_out))
    pictures = {
        path / name: Markup(picture(path / name))
        for path, section in sections.items()
        for name in section.figures
    }
    data = {**_words(view), "map": map_data(view), **places.for_page()}
    taken = sum(len(json.dumps(part)) for part in (data, list(pictures.values()), str(sections)))
    cases = pack_cases(view, places, MOST_BYTES - _MARKUP_BYTES - taken)
    own_areas = view.table("regions/custom")
    page = _template(_known_paths(view, about)).render(
        view=view,
        record=study.record,
        near_km=NEAR_KM,
        finding=find(view),
        warnings=current_warnings(study, about),
        weights=about["weights_label"],
        credits=[*view.credits, f"{CITIES_CREDIT}."],
        controls=controls(view, cases),
        thinned=(cases.deltas, cases.periods) != (view.deltas, view.periods),
        kinds=set(places.frame["kind"]),
        areas_left_out=0 if own_areas is None else own_areas["region"].nunique() - MOST_OWN_AREAS,
        tables={
            table.__name__: table
            for table in (states, skill, slopes, diagnostics, coverage, cleaning, settings)
        },
        curves=curves(view),
        curve_box=BOX,
        sections=sections,
        pictures=pictures,
        data=data | {"changes": cases.changes, "rest": cases.rest},
        scripts=_scripts(),
    )
    (Path(folder) / "report.html").write_text(page, encoding="utf-8", newline="\n")


def _template(paths: list[str]) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ozone.report"),
        autoescape=True,
        finalize=partial(_without_paths, paths),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["capitalised"] = capitalised
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html")


def _without_paths(paths: list[str], value: Any) -> Any:
    """Every text that a template prints passes through here, whoever wrote it."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return public(value, paths) if is_text and ("/" in value or "\\" in value) else value


def _known_paths(view: View, about: dict[str, Any]) -> list[str]:
    given = [view.record["settings"].get(name) for name in (*PATH_FIELDS, "region")]
    given += [
        view.record.get("directory"),
        about["polygons"],
        about["weights"],
        str(view.study.path),
    ]
    lists = [value if isinstance(value, list) else [value] for value in given]
    return [path for paths in lists for path in paths if isinstance(path, str)]


def _scripts() -> dict[str, str]:
    """Return each script as an address that holds it, by the name that the others import."""
    return {
        path.name: "data:text/javascript;base64," + base64.b64encode(path.read_bytes()).decode()
        for path in sorted((Path(__file__).parent / "scripts").glob("*.js"))
    }


def _words(view: View) -> dict[str, Any]:
    return {
        "region": view.region,
        "label": view.label,
        "unit": view.unit,
        "decimals": view.scale.decimals,
        "dayDecimals": DAY_DECIMALS,
        "standard": view.standard,
        "standardValue": view.pollutant["standard"],
        "deltaUnit": "× pattern" if view.has_pattern else "°C",
        "mostSearched": SEARCHED_DELTAS[-1],
        "weatherYears": view.weather_years,
        "answers": list(view.answers),
        "answerNames": answer_names(view),
        "hasDays": view.has_exceedances,
        "hasDesignValues": view.table("design_values") is not None,
        "synthetic": bool(view.banner),
    }
