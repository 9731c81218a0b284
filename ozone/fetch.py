"""``ozone fetch``: fill the cache with what the same ``ozone run`` would download, and stop."""

import argparse
import sys

from ozone.arguments import add_study_arguments, settings_from
from ozone.errors import SettingsError

add_arguments = add_study_arguments


def execute(args: argparse.Namespace) -> int:
    """Run the command and return its exit code."""
    settings = settings_from(args)
    if settings.demo:
        raise SettingsError("The demo downloads nothing. Run `ozone run --demo`.")

    from data_pipeline import fetch

    study = (settings.pollutant, settings.season, settings.train_years, settings.year)
    inputs = fetch(settings.sources, *study, settings.variables)
    print(
        f"Ready: {len(inputs.aqs)} monitor file(s) and {len(inputs.gridmet)} weather file(s). "
        f"Downloads are kept in {settings.sources.cache_dir}.\n"
        "`ozone run --offline` with the same flags now needs no network."
    )
    return 0


if __name__ == "__main__":
    from ozone.cli import main

    sys.exit(main(["fetch", *sys.argv[1:]]))
