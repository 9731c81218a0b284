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

    from ozone.data.checks import check_inputs, weather_plan
    from ozone.data.preparation import find_humidity, read_training
    from ozone.data.weights import load_population

    plan = check_inputs(settings) or weather_plan(settings)
    if settings.weights:
        load_population(settings.weights, settings.sources, settings.column)
    inputs, joined, _ = read_training(settings, plan)  # an unfinished year shows only when read
    humid, notes = find_humidity(settings, plan) if settings.humidity == "auto" else ({}, [])
    weather = {*inputs.gridmet, *(path for paths in humid.values() for path in paths)}
    count = len(weather) + sum(not table.of_monitors for table in plan.tables)
    lacking = "wind in the humidity scenarios" if humid else "humidity scenarios"
    for warning in joined.record["warnings"] + [f"There will be no {lacking}. {n}" for n in notes]:
        log.warning(warning)
    print(
        f"Ready: {len(inputs.aqs)} monitor file(s) and {count} weather file(s). "
        f"Downloads are kept in {settings.sources.cache_dir}.\n"
        "`ozone run --offline` with the same flags now needs no network."
    )
    return 0
