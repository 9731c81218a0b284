"""`ozone smoke DIR`: which days had smoke, and how much higher ozone was on them."""

import argparse
from pathlib import Path

from ozone.cli.flags import add_later_inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add("folder", metavar="DIR", type=Path, help="the --out folder of a run")
    add(
        "--smoke",
        metavar="SOURCE",
        help="a folder or base URL of HMS files, or your own table of smoke days "
        "(default: $OZONE_SMOKE, else NOAA's server)",
    )
    add("--date-order", choices=("mdy", "dmy"), help="whether the month or the day comes first")
    add_later_inputs(parser)


def execute(args: argparse.Namespace) -> int:
    """Run the command and return its exit code."""
    from ozone.report.sections import read_section
    from ozone.report.view import SYNTHETIC
    from ozone.study import load

    study = load(args.folder)
    options = {name: getattr(args, name) for name in ("date_order", "cache", "offline")}
    study.smoke(args.smoke, columns=args.column, **options)
    folder = study.path / "smoke"
    banner = [SYNTHETIC] if study.record["synthetic"] else []
    print(*banner, *read_section(folder).paragraphs, sep="\n\n")
    print(f"\nTables and plots: {folder}\nReport: {study.path / 'report.html'}")
    return 0
