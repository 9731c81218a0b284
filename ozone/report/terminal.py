"""What the terminal says when a run ends: the finding, and with ``--verbose`` the checks."""

import math
import textwrap

import pandas as pd

from ozone.fit.plan import ALL
from ozone.prepare.target import OVERALL
from ozone.report.finding import finding_text
from ozone.store.saved_run import SavedRun

FILES = {"Report": "report.html", "Slide": "maps/briefing.png", "Numbers": "summary.csv"}
WIDTH = 100
INDENTS = {"- ": "  ", "  ": "    "}  # of a wrapped line, by how it starts


def finding_lines(study: SavedRun, in_full: bool) -> str:
    """The finding, wrapped."""
    return "\n".join(
        textwrap.fill(line, WIDTH, subsequent_indent=INDENTS.get(line[:2], ""))
        for line in finding_text(study, in_full).splitlines()
    )


def checks_text(study: SavedRun) -> str:
    """What the cleaning dropped, the skill, and the paper's Table 3."""
    blocks = [_data(study), _skill(study), _table_3(study)]
    return "\n\n".join("\n".join(block) for block in blocks)


def files_text(study: SavedRun) -> str:
    """Where the report, the slide and the finding's numbers are."""
    paths = {name: study.path / file for name, file in FILES.items()}
    return "\n".join(f"{name}: {path}" for name, path in paths.items() if path.exists())


def _data(study: SavedRun) -> list[str]:
    record = study.record
    lines = ["SYNTHETIC DATA: a demonstration, not a finding."] if record["synthetic"] else []
    lines += [
        f"{record['training_rows']:,} training rows at {record['training_sites']:,} sites, "
        f"from {record['rows_read']:,} rows read"
    ]
    for rule, count in record["dropped"].items():
        first = record["first_dropped"].get(rule)
        line = f"  {count:>10,} {rule}"
        lines.append(f"{line} (first: {first})" if first else line)
    lines += [f"     skipped {rule}" for rule in record["skipped_rules"]]
    if (share := record["exceedances_outside_season"]) is not None:
        pollutant = record["pollutant"]
        standard = f"{pollutant['standard']:g} {pollutant['unit']}"
        lines += [f"The season leaves out {share:.1%} of the region's days above {standard}."]
    if empty := record["cells_without_weather"]:
        lines += [f"{empty:,} cell(s) have no weather near, and no value."]
    return lines + record["credits"]


def _skill(study: SavedRun) -> list[str]:
    skill = study.table("skill")
    unit = study.record["pollutant"]["unit"]
    held = "the last training year" if skill["split"].iloc[0] == "last-year" else "blocks of dates"
    return [f"Skill on {held}, left out of the fit", skill_text(skill, unit)]


def skill_text(skill: pd.DataFrame, unit: str) -> str:
    """One line for each model: its check loss, the share of days below each level, and crossing."""
    shown = skill[(skill["metric"] == "coverage") | (skill["quantile"] == ALL)]
    names = {"check_loss": f"check loss, {unit}", "crossing": "crossing"}
    column = shown["metric"].map(names).fillna("below " + shown["quantile"])
    table = shown.assign(column=column).pivot_table("value", "model", "column", sort=False)
    return _text(table.map("{:.4f}".format))


def _table_3(study: SavedRun) -> list[str]:
    values = study.table("diagnostics")
    pollutant = study.record["pollutant"]
    rough = values.query("metric == 'SR'")["value"].max()
    digits = max(4, 2 - math.floor(math.log10(rough))) if rough > 0 else 4
    cells = [f"{row.value:.{digits}f} ({row.sd:.{digits}f})" for row in values.itertuples()]
    values = values.assign(cell=cells, column=values["metric"] + " " + values["model"])
    values = values.sort_values("metric", ascending=False, kind="stable")
    table = values.pivot_table("cell", "period", "column", aggfunc="first", sort=False)
    gap = study.table("differences").set_index(["period", "metric"]).loc[OVERALL, "SR"]
    whose = ", our convention" if pollutant["evf_source"] == "convention" else ""
    return [
        f"Table 3. Spatial roughness (SR, {pollutant['unit']}) and extreme value fraction (EVF, "
        f"above {pollutant['evf_threshold']:.3g} {pollutant['unit']}{whose}); "
        "bootstrap SD in brackets",
        _text(table),
        f"Overall SR, SiLU minus ReLU: {gap['value']:.{digits}f} "
        f"(90% interval {gap['lower']:.{digits}f} to {gap['upper']:.{digits}f})",
    ]


def _text(table: pd.DataFrame) -> str:
    return table.rename_axis(index=None, columns=None).to_string()
