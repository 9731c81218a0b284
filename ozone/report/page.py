"""`report.html`: one self-contained page, with its fixed tables and its curves."""

import base64
import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from data_pipeline.forms import FOURTH_HIGHEST, Form
from data_pipeline.sources import as_tuple
from maps.boundaries import CITIES_CREDIT
from ozone.analyses.trends import WHOLE_REGION
from ozone.recipes import MAIN_MODEL, PAPER_MODELS
from ozone.report import details, future, page_data
from ozone.report.finding import banners, find, lacks
from ozone.report.view import View, rows_for
from ozone.report.words import (
    Estimate,
    capitalised,
    day_name,
    level_name,
    model_name,
    percent,
    public,
    signed,
)
from ozone.response.intervals import BOUNDS
from ozone.response.peaks import SEARCHED_DELTAS
from ozone.rows import NEAR_KM
from ozone.settings import PATH_FIELDS
from ozone.store import upgrades
from ozone.store.contents import (
    Section,
    TextTable,
    analysis_folders,
    has_other_population,
    made_from,
    read_section,
)
from ozone.store.saved_run import SavedRun

MOST_BYTES = 15_000_000
MARKUP_BYTES = 500_000  # for the text, the fixed tables, the curves and the scripts
CURVE_BOX = (46, 6, 294, 202)  # left, top, right and bottom of the axes, in 300 by 240
MOST_OBSERVATIONS = 1500  # drawn with a curve
DIAGNOSTIC_DECIMALS = 4
SPLITS = {
    "last-year": "a fit that left out the last training year, scored on that year",
    "date-blocks": "a fit that left out blocks of dates, scored on those dates",
}

log = logging.getLogger(__name__)


def write_report(study: SavedRun, folder: str | Path, earlier: Iterable[str] = ()) -> None:
    """Write `report.html` into `folder`, from the tables and analyses there or else the study's.

    `earlier` names the analyses in the folder that a new run is about to move into.
    """
    folder = Path(folder)
    view = View(study, folder)
    record = view.record
    about = view.regions_about
    sections = _sections(view, folder, earlier)
    pictures = {
        path / name: Markup(page_data.picture(path / name))
        for path, section in sections.items()
        for part in (section, *section.parts)
        for name in part.figures
    }
    places = page_data.NamedPlaces(view)
    daily_form = view.forms[0] if view.forms else FOURTH_HIGHEST
    data = {
        "region": view.region,
        "label": view.label,
        "unit": view.unit,
        "decimals": view.decimals,
        "dayDecimals": page_data.DAY_DECIMALS,
        "standard": view.standard,
        "standardValue": view.pollutant["standard"],
        "deltaUnit": view.delta_unit,
        "spreadOf": view.spread_scenario,
        "mostSearched": SEARCHED_DELTAS[-1],
        "weatherYears": view.weather_years,
        "trainYears": view.train_years,
        "lastYear": view.last_year,
        "perSeason": view.per_season,
        "caveats": _caveats(view),
        "answers": list(view.scenarios),
        "answerNames": page_data.answer_names(view),
        "withDays": view.with_days,
        "count": view.count,
        "all": view.all,
        "topic": view.topic,
        "hasDesignValues": bool(view.forms),
        "designValueName": view.design_value_name(daily_form),
        "peakName": daily_form.statistic,
        "synthetic": bool(view.banner),
        "map": page_data.map_data(view),
        **places.for_page(),
    }
    taken = len(json.dumps([data, list(pictures.values()), str(sections) * 2]))  # with markup
    cases = page_data.pack_cases(view, places, MOST_BYTES - MARKUP_BYTES - taken)
    custom = view.table("regions/custom")
    custom_count = 0 if custom is None else custom["region"].nunique()

    # The regional tables may have been made again since the run, with warnings of their own.
    warnings = [text for text in record["warnings"] if text not in record["regional_warnings"]]
    given = [record["settings"].get(name) for name in (*PATH_FIELDS, "region")]
    given += [record.get("directory"), about["polygons"], about["weights"], str(study.path)]
    render_page(
        "report.html",
        folder,
        [path for value in given for path in as_tuple(value)],
        view=view,
        record=record,
        has_interpolation_error=upgrades.has_interpolation_error(record),
        near_km=NEAR_KM,
        finding=find(view),
        banners=banners(view),
        by_blocks=record["settings"]["refits"] > len(record["settings"]["train_years"]),
        answers=details.answers(view),
        details=details.by_topic(view),
        warnings=warnings + about["warnings"],
        weights=about["weights_label"],
        credits=[*view.credits, f"{CITIES_CREDIT}."],
        controls=page_data.controls(view, cases),
        thinned=(cases.deltas, cases.periods) != (view.deltas, view.periods),
        kinds=set(places.frame["kind"]),
        areas_left_out=custom_count - page_data.MOST_OWN_AREAS,
        tables={
            "states": _states(view),
            "forms": [_design_values(view, form) for form in view.forms[1:]],
            "skill": _skill(view),
            "slopes": _slopes(view),
            "diagnostics": _diagnostics(view),
            "coverage": _coverage(view),
            "cleaning": _cleaning(view),
            "settings": _settings(view),
        },
        curves=_curves(view),
        curve_box=CURVE_BOX,
        sections=sections,
        pictures=pictures,
        data=data | {"changes": cases.changes, "rest": cases.rest},
        scripts={  # each as an address that holds it, by the name that the others import
            path.name: "data:text/javascript;base64," + base64.b64encode(path.read_bytes()).decode()
            for path in sorted((Path(__file__).parent / "scripts").glob("*.js"))
        },
    )


def render_page(template: str, folder: Path, paths: list[str] | None, **values: Any) -> None:
    """Fill a template, and write it as `report.html`.

    With `paths`, every text that it prints loses those, and any other local folder.
    """

    def without_paths(value: Any) -> Any:
        is_text = isinstance(value, str) and not isinstance(value, Markup)
        if paths is not None and is_text and ("/" in value or "\\" in value):
            return public(value, paths)
        return value

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ozone.report"),
        autoescape=True,
        finalize=without_paths,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["capitalised"] = capitalised
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.get_template(template).render(values)
    (folder / "report.html").write_text(page, encoding="utf-8", newline="\n")


def _caveats(view: View) -> str:
    """Return what goes with anything that is saved or printed from the page, after the banners."""
    return " ".join([*lacks(view), f"Trained on {view.train_years}.", future.caution(view)])


def _sections(view: View, fresh: Path, earlier: Iterable[str]) -> dict[Path, Section]:
    """Return the analyses' sections by folder, and one that says why any other is left out."""
    sections = {}
    left_out = []
    stale = list(earlier)
    analyses = analysis_folders(view.study.path) | analysis_folders(fresh)
    for name, analysis in sorted(analyses.items()):
        if not made_from(analysis, view.record):
            stale.append(name)
        elif has_other_population(analysis, view.regions_from):
            left_out.append(
                f"The analysis in the folder {name!r} counts another population than the regional "
                f"tables, so the report leaves it out. Repeat `ozone {name}` to include it."
            )
        else:
            sections[analysis] = read_section(analysis)
    left_out += [
        f"The analysis in the folder {name!r} is from an earlier run. Its files are kept, and the "
        "report leaves it out."
        for name in stale
    ]
    if left_out:
        sections[Path("left-out")] = Section("Analyses that are left out", left_out)
        log.info("\n".join(left_out))
    return sections


def _states(view: View) -> TextTable:
    """Return the finding's case by state, for a reader whose viewer runs no scripts."""
    rows = [
        [str(name), *(view.amount(Estimate(*row)) for row in state[BOUNDS].to_numpy())]
        for name, state in view.area_rows("states").groupby("name")
    ]
    caption = f"Change on a {day_name(view.quantile)} with {view.warming()} (90% interval)"
    return TextTable(caption, ["State", *map(capitalised, view.labels.values())], rows)


def _design_values(view: View, form: Form) -> TextTable:
    """Return the monitors' values of a form other than the daily standard's, highest first."""
    values = rows_for(view.design_values(form), {"delta": view.delta})
    values = values.sort_values(["current", "mean"], ascending=False, kind="stable")
    rows = []
    for site, cases in values.groupby("site", sort=False):
        first = cases.iloc[0]
        estimates = cases.set_index("scenario").loc[list(view.scenarios), BOUNDS].to_numpy()
        changes = [view.amount(Estimate(*row)) if first["valid"] else "–" for row in estimates]
        value = form.text(first["design_value"]) if first["valid"] else "Incomplete"
        name = f"{first['name']} ({site})" if first["name"] not in ("", site) else str(site)
        rows.append([name, value, f"{first['last_year']:.0f}", *changes])
    caption = (
        f"{capitalised(view.design_value_name(form))}s, against {view.standard_of(form)}, and "
        f"their change with {view.warming()}"
    )
    header = ["Monitor", f"Design value, {view.unit}", "Last year"]
    return TextTable(caption, [*header, *map(capitalised, view.labels.values())], rows)


def _skill(view: View) -> list[TextTable]:
    """Return held-out check loss, coverage of each level, and crossing, for each split."""
    tables = []
    for split, scores in view.study.table("skill").dropna(subset="value").groupby("split"):
        models = list(scores["model"].unique())
        wide = scores.astype({"quantile": str}).pivot(
            index=["metric", "quantile"], columns="model", values="value"
        )
        rows = []
        for (metric, level), values in wide[models].iterrows():
            if metric == "coverage" and level != "all":
                name = f"Share of days at or below quantile {level_name(float(level))}"
                form = ".3f"
            elif (metric, level) == ("check_loss", "all"):
                name = f"Check loss, {view.unit}"
                form = "#.4g"
            elif (metric, level) == ("crossing", "all"):
                name = "Days with crossed quantiles"
                form = ".1%"
            else:
                continue
            cells = ("–" if np.isnan(value) else format(value, form) for value in values)
            rows.append([name, *cells])
        header = ["Score", *map(model_name, models)]
        tables.append(TextTable(f"Skill of {SPLITS[split]}", header, rows))
    return tables


def _slopes(view: View) -> TextTable:
    """Return the mean over monitors of each kind of slope, in each half of the record."""
    rows = []
    if len(view.slopes) and len(view.mean_slopes):
        for half, means in view.mean_slopes.loc[WHOLE_REGION].iterrows():
            slopes = map(view.signed, means[list(view.slope_names)])
            rows.append([half, f"{means['monitors']:,.0f}", *slopes])
    header = ["Training period", "Monitors", *view.slope_names.values()]
    return TextTable(f"Mean slope at the long-running monitors, {view.unit} per °C", header, rows)


def _diagnostics(view: View) -> list[TextTable]:
    """Return the paper's Table 3 for this run, with the paired difference between networks."""
    values = view.study.table("diagnostics").set_index(["metric", "period", "model"])
    differences = view.study.table("differences").set_index(["metric", "period"])
    threshold = f"{view.pollutant['evf_threshold']:.3g} {view.unit}"
    if view.pollutant["evf_source"] != "paper":
        threshold += " (not the paper's threshold)"
    captions = {
        "SR": f"Spatial roughness (SR): mean difference between neighbouring cells, {view.unit}",
        "EVF": f"Extreme value fraction (EVF): share of cells changing by over {threshold}",
    }
    tables = []
    for metric, caption in captions.items():
        decimals = DIAGNOSTIC_DECIMALS
        if metric == "SR":
            decimals = max(decimals, view.decimals + 2)
        rows = []
        for period in view.periods:
            row = [period]
            for model in PAPER_MODELS:
                value, sd = values.loc[(metric, period, model), ["value", "sd"]]
                row.append(f"{value:.{decimals}f} ({sd:.{decimals}f})")
            ends = differences.loc[(metric, period), ["value", "lower", "upper"]]
            value, lower, upper = (signed(end, decimals) for end in ends)
            rows.append([*row, f"{value} ({lower}\u00a0to {upper})"])
        header = ["Period", *map(model_name, PAPER_MODELS), "SiLU − ReLU"]
        tables.append(TextTable(caption, header, rows))
    return tables


def _coverage(view: View) -> TextTable:
    """Return how well the monitors cover the region."""
    mask = view.grid.mask
    rows = [
        ["Monitors in or near the region", f"{view.record['training_sites']:,}"],
        ["Monitor-days used for training", f"{view.record['training_rows']:,}"],
        ["Cells mapped, 20 km square", f"{mask.sum():,}"],
        ["Cells with no weather, left without a value", f"{(mask & ~view.filled).sum():,}"],
    ]
    for km in (25, 100):
        share = view.area_mean(view.field("monitor_distance") <= km)
        rows.append([f"Area within {km} km of a monitor", percent(share)])
    for delta in view.deltas:
        share = view.area_mean(view.supported(delta))
        rows.append([f"Area supported at {view.shift(delta)}", percent(share)])
    if (outside := view.record["exceedances_outside_season"]) is not None:
        name = f"Observed days above {view.standard} that fall outside the season"
        rows.append([name, percent(outside)])
    return TextTable("Monitor coverage", ["Measure", "Value"], rows)


def _cleaning(view: View) -> TextTable:
    """Return the rows read, and those that each rule dropped."""
    record = view.record
    rules = {rule: f"−{count:,}" if count else "0" for rule, count in record["dropped"].items()}
    rules |= dict.fromkeys(record["skipped_rules"], "skipped")
    rows = [
        ["Rows read", f"{record['rows_read']:,}"],
        *([capitalised(rule.replace("_", " ")), count] for rule, count in rules.items()),
        ["Monitor-days kept", f"{record['training_rows']:,}"],
    ]
    return TextTable("What the cleaning dropped", ["Rule", "Rows"], rows)


def _settings(view: View) -> TextTable:
    """Return the settings that shape the result. The command is left out: it names folders."""
    record = view.record
    shown = {
        "Made on": record["created"][:10],
        "Version": record.get("versions", {}).get("ozone-sensitivity"),
        "Training years": view.train_years,
        "Weather warmed": view.when(),
        "Warming": "; ".join(map(view.shift, view.deltas)),
        "Quantiles": ", ".join(map(level_name, view.quantiles)),
        "Standard": view.standard,
    }
    for name in ("events", "recipe", "epochs", "refits", "seed"):
        shown[capitalised(name)] = record["settings"].get(name)
    rows = [[name, str(value)] for name, value in shown.items() if value is not None]
    return TextTable("How this run was made", ["Setting", "Value"], rows)


def _curves(view: View) -> list[dict[str, Any]]:
    """Return the observations, fitted lines and ticks of the region's monitors, laid out as SVG."""
    left, top, right, bottom = CURVE_BOX
    table = view.study.table("curves").dropna(subset=["tmmx", "value"])
    table = table[table["site"].isin(view.monitors["site"])]
    curves = []
    for site, rows in table.groupby("site", sort=False):
        x, across = _axis(rows["tmmx"], left, right)
        y, up = _axis(rows["value"], bottom, top)
        points = pd.Series(map("{:.1f} {:.1f}".format, x, y), rows.index)
        observed = points[rows["kind"] == "observed"]
        thinned = observed.iloc[:: len(observed) // MOST_OBSERVATIONS + 1]
        fitted = rows[rows["kind"] != "observed"].sort_values("tmmx")
        lines = [
            {
                "label": f"{model_name(kind)}, quantile {level_name(level)}",
                "is_main": kind == MAIN_MODEL,
                "lightness": round(62 - 40 * level),
                "path": "M" + "L".join(points[line.index]),
            }
            for (kind, level), line in fitted.groupby(["kind", "quantile"])
        ]
        curves.append(
            {
                "site": site,
                "name": rows["name"].iloc[0],
                "dots": "".join(f"M{point}h0" for point in thinned),
                "lines": lines,
                "across": across,
                "up": up,
            }
        )
    return curves


def _axis(values: pd.Series, start: float, end: float) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """Return the values' positions between two ends, and each tick's position and text."""
    ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(values.min(), values.max()))
    positions = np.interp(values, ticks[[0, -1]], (start, end))
    marks = np.linspace(start, end, len(ticks))
    return positions, [
        (f"{mark:.1f}", f"{tick:g}") for mark, tick in zip(marks, ticks, strict=True)
    ]
