"""``ozone trends DIR``: weather-adjusted trends, and the sensitivity to heat year by year."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("folder", metavar="DIR", type=Path, help="the --out folder of a run")


def execute(args: argparse.Namespace) -> int:
    """Run the command and return its exit code."""
    from ozone.report.trends import FOLDER, add_trends

    print(*add_trends(args.folder)[1].paragraphs, sep="\n\n")
    print(f"\nTables and figures: {args.folder / FOLDER}\nReport: {args.folder / 'report.html'}")
    return 0
