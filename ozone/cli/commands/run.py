"""``ozone run``: fit the networks and map the response to warming."""

import argparse

from ozone.cli.flags import add_study_arguments, settings_from

add_arguments = add_study_arguments


def execute(args: argparse.Namespace) -> int:
    """Run the command and return its exit code."""
    settings = settings_from(args)

    from ozone.cli.summary import summarise
    from ozone.pipeline import run_study

    print(summarise(run_study(settings, command=args.command_line)))
    return 0
