"""``ozone fetch``: fill the cache with what the same ``ozone run`` would download, and stop."""

import argparse
import logging

from ozone.cli.flags import add_study_arguments, settings_from
from ozone.errors import SettingsError

log = logging.getLogger(__name__)

add_arguments = add_study_arguments


def execute(args: argparse.Namespace) -> int:
    """Run the command and return its exit code."""
    settings = settings_from(args)
    if settings.demo:
        raise SettingsError("The demo downloads nothing. Run `ozone run --demo`.")

    from ozone.data.preparation import read_training

    inputs, joined = read_training(settings)  # a year that is not finished shows only when read
    for warning in joined.record["warnings"]:
        log.warning(warning)
    print(
        f"Ready: {len(inputs.aqs)} monitor file(s) and {len(inputs.gridmet)} weather file(s). "
        f"Downloads are kept in {settings.sources.cache_dir}.\n"
        "`ozone run --offline` with the same flags now needs no network."
    )
    return 0
