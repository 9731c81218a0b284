"""``ozone compare DIR DIR... --out DIR``: runs side by side, and their differences."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    about = "the --out folders of runs; the first is taken from each of the others"
    parser.add_argument("folders", metavar="DIR", nargs="+", type=Path, help=about)
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="a new folder")


def execute(args: argparse.Namespace) -> int:
    """Run the command and return its exit code."""
    from ozone.report.comparison import Comparison

    comparison = Comparison(args.folders, args.out)
    comparison.write(args.out.expanduser())
    for section in comparison.sections():
        print("", section.title, *section.paragraphs, sep="\n")
    print(f"\nReport: {args.out / 'report.html'}")
    return 0
