"""``ozone fetch``: fill the cache with what the same ``ozone run`` would download, and stop."""

import argparse
import logging

from data_pipeline.covariates import VAPOUR
from data_pipeline.errors import SettingsError
from ozone.cli.flags import add_study_arguments, settings_from

log = logging.getLogger(__name__)

add_arguments = add_study_arguments


def execute(args: argparse.Namespace) -> int:
    """Run the command and return its exit code."""
    settings = settings_from(args)
    if settings.demo:
        raise SettingsError("The demo downloads nothing. Run `ozone run --demo`.")

    # Imported here so that --help stays quick.
    from ozone.prepare.checks import check_inputs
    from ozone.prepare.preparation import read_training
    from ozone.prepare.weights import load_population

    plan = check_inputs(settings)
    assert plan, "Only a demo has no plan."
    if settings.weights:
        load_population(settings.weights, settings.sources, settings.column)
    inputs, joined = read_training(settings, plan)  # an unfinished year shows only when read
    weather = inputs.weather
    for reading in plan.readings + weather.select(weather.optional).readings:
        log.info(reading)
    for warning in joined.record["warnings"]:
        log.warning(warning)
    if settings.humidity == "auto" and VAPOUR not in weather.names:
        log.warning("There will be no humidity scenarios: the weather has no sph.")
    weather_files = len(inputs.gridmet) + sum(not table.of_monitors for table in plan.tables)
    print(
        f"Ready: {len(inputs.aqs)} monitor file(s) and {weather_files} weather file(s). "
        f"Downloads are kept in {settings.sources.cache_dir}.\n"
        "`ozone run --offline` with the same flags now needs no network."
    )
    return 0
