"""``ozone inspect``: say what each file would be read as, without running a study."""

import argparse
import shutil
import textwrap
from dataclasses import fields

from data_pipeline.notes import FileDescription, some
from ozone.cli import flags
from ozone.inspection import KINDS, describe_files
from ozone.settings import DEMO_YEAR, HUMIDITY_CHOICES, IMPLAUSIBLE_CHOICES, Settings

MOST_IGNORED = 25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags. All but --as mean what they do in a run."""
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="files or folders; name them before any flag")
    add("--as", dest="kind", choices=KINDS, help="the flag to read them for (default: by content)")
    add("--pollutant", metavar="NAME", help="default: ozone")
    add("--season", metavar="MONTHS", help="first and last month, such as 5-9")
    add("--covariates", nargs="+", metavar="NAME", help="further columns to read")
    add("--humidity", choices=HUMIDITY_CHOICES, help="off leaves humidity and wind unread")
    add("--implausible", choices=IMPLAUSIBLE_CHOICES, help="whether values that look wrong stop")
    flags.add_reading_arguments(parser)
    flags.add_warming_reading(parser.add_argument_group("settling what a warming file means"))
    parser.set_defaults(config=None, **dict.fromkeys(field.name for field in fields(Settings)))


def execute(args: argparse.Namespace) -> int:
    """Run the command. The exit code is 1 if any file would be refused."""
    args.year, args.aqs, args.warming = DEMO_YEAR, args.files, args.files
    settings, refused = flags.settings_from(args), False
    for name, descriptions in describe_files(args.files, settings, args.kind):
        print(name, *map(_text, descriptions), sep="\n", end="\n\n", flush=True)
        refused |= any(found.refusal for found in descriptions)
    return int(refused)


def _text(found: FileDescription) -> str:
    parts = {
        "kind": [found.kind],
        "reads": found.variables,
        "dates": [found.dates],
        "places": [found.places],
        "ignores": [some(found.ignored, MOST_IGNORED)],
        "note": found.notes,
        "REFUSED": [found.refusal],
    }
    width = shutil.get_terminal_size((100, 0)).columns
    wrapper = textwrap.TextWrapper(
        width, "", " " * 11, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(
        wrapper.fill(f"  {label:<9}{text}")
        for label, texts in parts.items()
        for text in texts
        if text
    )
