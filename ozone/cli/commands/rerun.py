"""``ozone rerun DIR --out DIR``: the same study again, from its record."""

import argparse
from pathlib import Path

from data_pipeline.errors import SettingsError
from ozone.cli.flags import add_study_arguments, given_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.usage = "ozone rerun DIR --out DIR [flags of `ozone run`, to replace recorded settings]"
    parser.add_argument("folder", metavar="DIR", type=Path, help="the --out folder of a run")
    add_study_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    """Run the command and return its exit code."""
    changes = given_settings(args)
    if "out" not in changes:
        raise SettingsError("Give --out, a new folder for the rerun.")

    from ozone.repetition import FOLDER, rerun
    from ozone.report.sections import read_section

    path = rerun(args.folder, command=args.command_line, **changes).path
    print("", *read_section(path / FOLDER).paragraphs, sep="\n")
    print(f"\nReport: {path / 'report.html'}")
    return 0
