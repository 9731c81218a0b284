"""The commands: each has a function that adds its arguments, and one that runs it.

They hold no logic. Each imports what it needs when it runs, so that ``--help`` is quick.
"""

import shutil
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_pipeline import Sources
from data_pipeline.covariates import VAPOUR
from data_pipeline.errors import SettingsError
from ozone.cli.flags import add_settings, add_study_arguments, given_settings, settings_from
from ozone.settings import DEMO_YEAR, FIELDS, READING, WARMING, parse_columns, parse_years

if TYPE_CHECKING:
    from ozone.study import Study

MOST_IGNORED = 25


@dataclass(frozen=True)
class Command:
    """``execute`` may return an exit code. Its docstring is the command's line in ``--help``."""

    add_arguments: Callable[[ArgumentParser], None]
    execute: Callable[[Namespace], int | None]


def _run_arguments(parser: ArgumentParser) -> None:
    add_study_arguments(parser)
    about = "leave out maps/, which `ozone report` can draw later"
    parser.add_argument("--no-figures", dest="figures", action="store_false", help=about)


def run(args: Namespace) -> None:
    """fit the networks and map the response to warming"""
    settings = settings_from(args)

    from ozone.cluster import import_quickly

    import_quickly("ozone.pipeline", "distributed")

    from ozone.pipeline import run_study
    from ozone.report.terminal import checks_text, files_text, finding_lines

    with args.terminal.warnings_last():
        study = run_study(settings, **_given(args, "client", "figures", "command"))
        if args.verbose:
            print(f"\n{checks_text(study)}")
        print(f"\n{finding_lines(study, args.verbose)}\n", flush=True)
    print(files_text(study))


def fetch(args: Namespace) -> None:
    """fill the download cache and stop"""
    settings = settings_from(args)

    from ozone.prepare.checks import check_inputs
    from ozone.prepare.preparation import read_training
    from ozone.prepare.region import Surroundings
    from ozone.prepare.warming import warming_paths
    from ozone.prepare.weights import load_population

    plan = check_inputs(settings)
    if plan is None:
        raise SettingsError("The demo downloads nothing. Run `ozone run --demo`.")
    if settings.weights:
        load_population(settings.weights, settings.sources, settings.column)
    warming = warming_paths(settings)
    # An unfinished year shows only when it is read.
    inputs, joined = read_training(settings, plan, Surroundings.of(settings))
    weather = inputs.weather
    notes = joined.notes.add(weather.select(weather.optional).notes)
    if settings.humidity == "auto" and VAPOUR not in weather.names:
        notes.warnings.append("There will be no humidity scenarios: the weather has no sph.")
    notes.log()
    weather_files = len(inputs.grids) + sum(not table.of_monitors for table in plan.tables)
    patterns = f", {len(warming)} CMIP6 pattern file(s)" if settings.is_cmip6 else ""
    print(
        f"Ready: {len(inputs.monitors)} monitor file(s){patterns} and {weather_files} weather "
        f"file(s). Downloads are kept in {settings.sources.cache_dir}.\n"
        "`ozone run --offline` with the same flags now needs no network."
    )


def _inspect_arguments(parser: ArgumentParser) -> None:
    from ozone.inspection import KINDS

    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="files or folders; name them before any flag")
    add("--as", dest="kind", choices=KINDS, help="the flag to read them for (default: by content)")
    reading = [name for name in FIELDS if FIELDS[name].metadata["group"] in (READING, WARMING)]
    reading.remove("warming")
    reading.remove("pathway")
    add_settings(parser, ["pollutant", "season", "covariates", "humidity", "implausible", *reading])


def inspect(args: Namespace) -> int:
    """say what each file would be read as, or why it would be refused"""
    from data_pipeline.notes import first_few, unique
    from ozone.inspection import inspect_files

    args.year = DEMO_YEAR
    args.monitors = args.warming = args.files
    width = shutil.get_terminal_size((100, 0)).columns
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent=" " * 11, break_long_words=False, break_on_hyphens=False
    )
    refused = False
    for name, notes, refusal in inspect_files(args.files, settings_from(args), args.kind):
        print(name)
        in_states = [reading for _, reading in notes.state_readings]
        parts = {
            "kind": notes.kinds,
            "reads": notes.contents,
            "dates": ["; ".join(unique(notes.dates))],
            "places": notes.places,
            "ignores": [first_few(notes.ignored, MOST_IGNORED)],
            "note": notes.readings + in_states + notes.warnings + notes.doubts,
            "REFUSED": [refusal],
        }
        for label, texts in parts.items():
            for text in unique(filter(None, texts)):
                print(wrapper.fill(f"  {label:<9}{text}"))
        refused |= bool(refusal)
        print(flush=True)
    return int(refused)


def _evaluate_arguments(parser: ArgumentParser) -> None:
    from ozone.validation.scoring import SPLITS, method_names

    add_study_arguments(parser)
    add = parser.add_argument_group("evaluation").add_argument
    add("--models", nargs="+", choices=method_names(), help="default: all but lightgbm-local ones")
    add("--splits", nargs="+", choices=SPLITS, default=SPLITS, help="default: all")
    add(
        "--test-years",
        nargs="+",
        metavar="YEARS",
        help="each is predicted from the training years before it (default: the last four)",
    )


def evaluate(args: Namespace) -> None:
    """score the networks and the baselines on held-out years and sites"""
    if args.year is None and args.train_years and not args.config:
        args.year = parse_years(args.train_years)[-1] + 1  # no target season is read
    settings = settings_from(args)
    test_years = parse_years(args.test_years) if args.test_years else None
    out = settings.folder if settings.out else Path(f"{settings.folder}-evaluation")

    from ozone.report.terminal import skill_text
    from ozone.validation import evaluation

    skill, responses = evaluation.evaluate(
        settings, out, args.models, tuple(args.splits), test_years, args.command, args.client
    )
    unit = settings.pollutant.unit
    overall = skill[(skill["region"] == "all") & (skill["test"] != "all")]
    for (split, test), scores in overall.groupby(["split", "test"], sort=False):
        print(f"\nSplit {split}, tested on {test} ({scores['rows'].iloc[0]:,} rows)")
        print(skill_text(scores, unit))
    if len(responses):
        print(f"\nHeld-out monitors' own response against the map (scatter in {unit} per °C)")
        print(responses.to_string(index=False, float_format="{:.2f}".format))
    print(f"\nTables and figures: {out}")


def _saved_run_arguments(parser: ArgumentParser, *settings: str) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="the --out folder of a run")
    add_settings(parser, settings)


def _report_arguments(parser: ArgumentParser) -> None:
    _saved_run_arguments(parser, "polygons", "weights", "column", "cache", "offline")


def report(args: Namespace) -> None:
    """redraw the report and the figures of a saved run"""
    from ozone.report.publishing import redraw

    sources = Sources(cache=args.cache, offline=bool(args.offline))
    redraw(args.folder, args.polygons, args.weights, sources, parse_columns(args.column))
    print(f"Report: {args.folder / 'report.html'}\nFigures: {args.folder / 'maps'}")


def _attainment_arguments(parser: ArgumentParser) -> None:
    _saved_run_arguments(parser, "column", "cache", "offline")
    parser.add_argument(
        "--areas",
        metavar="SOURCE",
        help="besides the region and its states: metro, nonattainment, one by name as in "
        "metro:Chicago, polygons, or a table of area with fips or site",
    )


def attainment(args: Namespace) -> None:
    """give each area's design value, its outlook and a one-page briefing"""
    from ozone.study import load

    study = load(args.folder)
    study.attainment(args.areas, columns=args.column, **_given(args, "cache", "offline"))
    _print_analysis(study, "attainment")


def trends(args: Namespace) -> None:
    """take the weather out of a run's trends, and follow its sensitivity to heat"""
    from ozone.study import load

    study = load(args.folder)
    study.trends()
    _print_analysis(study, "trends")


def _smoke_arguments(parser: ArgumentParser) -> None:
    _saved_run_arguments(parser, "column", "date_order", "cache", "offline")
    parser.add_argument(
        "--smoke",
        metavar="SOURCE",
        help="a folder or base URL of HMS files, or your own table of smoke days "
        "(default: $OZONE_SMOKE, else NOAA's server)",
    )


def smoke(args: Namespace) -> None:
    """flag a saved run's smoke days, and find the excess on them"""
    from ozone.study import load

    study = load(args.folder)
    study.smoke(columns=args.column, **_given(args, "smoke", "date_order", "cache", "offline"))
    _print_analysis(study, "smoke")


def _health_arguments(parser: ArgumentParser) -> None:
    _saved_run_arguments(parser, "weights", "column", "cache", "offline")
    add = parser.add_argument
    add(
        "--mortality",
        metavar="FILE|RATE",
        help="a CDC WONDER export, a table by county, or deaths per 100,000 a year",
    )
    add(
        "--groups",
        nargs="+",
        metavar=("FILE", "COLUMN"),
        help="each group's exposure, from a county table of head counts such as the CDC's SVI",
    )
    add("--function", metavar="NAME", help="sun-2022 (default), turner-2016 or zanobetti-2008")
    add(
        "--group",
        metavar="WHO",
        help="who both the deaths and the weights are of, such as 'ages 65 and over'",
    )
    add = parser.add_argument_group("your own risk").add_argument
    add(
        "--risk",
        nargs=3,
        type=float,
        metavar=("RISK", "LOWER", "UPPER"),
        help="a relative risk and its 95%% interval, such as 1.014 1.009 1.019",
    )
    add("--per", type=float, metavar="RISE", help="the rise that the risk is for (default: 10)")
    add("--daily", action="store_true", help="the risk is of death on the same day")
    add("--months", help="the months that the risk is for, such as 1-12 (default: the run's)")


def health(args: Namespace) -> None:
    """screen the deaths a year that a saved run implies, and who bears the change"""
    from ozone.study import load

    study = load(args.folder)
    names = ("function", "risk", "per", "daily", "months", "group", "cache", "offline")
    options = _given(args, *names)
    if args.groups:
        options |= {"groups": args.groups[0], "group_columns": args.groups[1:]}
    study.health(args.weights, args.mortality, columns=args.column, **options)
    _print_analysis(study, "health")


def _compare_arguments(parser: ArgumentParser) -> None:
    about = "the --out folders of runs; the first is taken from each of the others"
    parser.add_argument("folders", metavar="DIR", nargs="+", type=Path, help=about)
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="a new folder")


def compare(args: Namespace) -> None:
    """set runs side by side, and map their differences"""
    from ozone.report.comparison import ComparisonReport
    from ozone.study import compared

    for section in ComparisonReport(compared(args.folders, args.out)).sections():
        print("", section.title, *section.paragraphs, sep="\n")
    print(f"\nReport: {args.out / 'report.html'}")


def _rerun_arguments(parser: ArgumentParser) -> None:
    parser.usage = "ozone rerun DIR --out DIR [flags of `ozone run`, to replace recorded settings]"
    _saved_run_arguments(parser)
    _run_arguments(parser)


def rerun(args: Namespace) -> None:
    """repeat a study from its record, and say whether the numbers agree"""
    changes = given_settings(args)
    if "out" not in changes:
        raise SettingsError("Give --out, a new folder for the rerun.")

    from ozone import repetition

    study = repetition.rerun(args.folder, **changes, **_given(args, "client", "figures", "command"))
    _print_analysis(study, repetition.FOLDER)


def _validate_arguments(parser: ArgumentParser) -> None:
    from ozone.validation.huber_design import QUICK, SimulationDesign

    add = parser.add_argument
    add("--out", metavar="DIR", type=Path, required=True, help="where the tables and figures go")
    add("--quick", action="store_true", help="threshold 1 and few replicates: about a minute")
    add(
        "--replicates",
        type=int,
        metavar="N",
        help=f"for each setting (default: {SimulationDesign.replicates}; "
        f"{QUICK.replicates} with --quick)",
    )
    add_settings(parser, ["seed", "workers", "scheduler", "device"])


def validate(args: Namespace) -> int:
    """repeat the paper's Huber simulation study"""
    from ozone.validation.huber_design import QUICK, SimulationDesign

    design = QUICK if args.quick else SimulationDesign()
    design = replace(design, seed=args.seed or 0, **_given(args, "replicates"))

    from ozone.validation.huber import run_validation
    from ozone.validation.huber_report import verdicts

    computing = _given(args, "workers", "scheduler", "device")
    findings = run_validation(design, args.out, command=args.command, **computing)
    print(f"Tables and figures: {args.out / 'summary.md'}\n\n{verdicts(findings)}")
    return 0 if findings.passed else 1


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    """Those of the named flags that were given."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _print_analysis(study: "Study", name: str) -> None:
    from ozone.report.view import SYNTHETIC
    from ozone.store.contents import read_section

    if study.record["synthetic"]:
        print(SYNTHETIC, end="\n\n")
    section = read_section(study.path / name)
    print(*filter(None, [*section.paragraphs, section.footnote]), sep="\n\n")
    print(f"\nFiles: {study.path / name}\nReport: {study.path / 'report.html'}")


COMMANDS = {
    "run": Command(_run_arguments, run),
    "fetch": Command(add_study_arguments, fetch),
    "inspect": Command(_inspect_arguments, inspect),
    "evaluate": Command(_evaluate_arguments, evaluate),
    "report": Command(_report_arguments, report),
    "attainment": Command(_attainment_arguments, attainment),
    "trends": Command(_saved_run_arguments, trends),
    "compare": Command(_compare_arguments, compare),
    "rerun": Command(_rerun_arguments, rerun),
    "smoke": Command(_smoke_arguments, smoke),
    "health": Command(_health_arguments, health),
    "validate": Command(_validate_arguments, validate),
}
