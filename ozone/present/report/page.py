"""`report.html`: one self-contained page."""

import base64
import json
import logging
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from maps.boundaries import CITIES_CREDIT
from ozone.analyses.peaks import SEARCHED_DELTAS
from ozone.analyses.regions import current_warnings, read_about
from ozone.model.rows import NEAR_KM
from ozone.present.finding import find
from ozone.present.privacy import public
from ozone.present.report import curves, page_tables
from ozone.present.report.cases import DAY_DECIMALS, pack_cases
from ozone.present.report.map_data import answer_names, controls, map_data
from ozone.present.report.page_data import picture
from ozone.present.report.places import MOST_OWN_AREAS, NamedPlaces
from ozone.present.sections import Section, from_earlier_run, report_sections
from ozone.present.view import View, capitalised
from ozone.run_folder.saved_run import SavedRun
from ozone.settings import PATH_FIELDS

MOST_BYTES = 15_000_000
_MARKUP_BYTES = 500_000  # For the text, the fixed tables, the curves and the scripts.

log = logging.getLogger(__name__)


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
        tables=page_tables,
        curves=curves.curves(view),
        curve_box=curves.BOX,
        sections=sections,
        pictures=pictures,
        data=data | {"changes": cases.changes, "rest": cases.rest},
        scripts=_scripts(),
    )
    (Path(folder) / "report.html").write_text(page, encoding="utf-8", newline="\n")


def _template(paths: list[str]) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ozone.present.report"),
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
