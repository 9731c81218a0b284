"""``ozone run``: fit the networks and map the response to warming."""

import argparse
import sys

from ozone.arguments import add_study_arguments, settings_from

add_arguments = add_study_arguments


def execute(args: argparse.Namespace) -> int:
    """Run the command and return its exit code."""
    settings = settings_from(args)

    from ozone.pipeline import run_study
    from ozone.summary import summarise

    print(summarise(run_study(settings, command=args.command_line)))
    return 0


if __name__ == "__main__":
    from ozone.cli import main

    sys.exit(main(["run", *sys.argv[1:]]))
