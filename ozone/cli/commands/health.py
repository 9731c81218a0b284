"""`ozone health DIR`: a screening estimate of deaths a year, and surfaces for BenMAP."""

import argparse
from pathlib import Path

from ozone.cli.flags import add_later_inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add("folder", metavar="DIR", type=Path, help="the --out folder of a run")
    add(
        "--weights",
        metavar="FILE",
        help="census, a table by county, or a population raster (default: the run's)",
    )
    add(
        "--mortality",
        metavar="FILE|RATE",
        required=True,
        help="a CDC WONDER export, a table by county, or deaths per 100,000 a year",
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
    add_later_inputs(parser)


def execute(args: argparse.Namespace) -> int:
    """Run the command and return its exit code."""
    from ozone.report.sections import read_section
    from ozone.report.view import SYNTHETIC
    from ozone.study import load

    study = load(args.folder)
    names = ("function", "risk", "per", "daily", "months", "group", "cache", "offline")
    options = {name: getattr(args, name) for name in names}
    study.health(args.weights, args.mortality, columns=args.column, **options)
    folder = study.path / "health"
    banner = [SYNTHETIC] if study.record["synthetic"] else []
    print(*banner, *read_section(folder).paragraphs, sep="\n\n")
    print(f"\nTables: {folder}\nReport: {study.path / 'report.html'}")
    return 0
