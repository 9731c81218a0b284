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

    from ozone.prepare.checks import check_inputs, weather_plan
    from ozone.prepare.preparation import read_training
    from ozone.prepare.weather import find_humidity
    from ozone.prepare.weights import load_population

    plan = check_inputs(settings) or weather_plan(settings)
    if settings.weights:
        load_population(settings.weights, settings.sources, settings.column)
    inputs, joined, _ = read_training(settings, plan)  # an unfinished year shows only when read
    for reading in plan.readings:
        log.info(reading)
    for warning in joined.record["warnings"]:
        log.warning(warning)
    count = len(inputs.gridmet) + sum(not table.of_monitors for table in plan.tables)
    if settings.humidity == "auto":
        humidity = find_humidity(settings, plan)
        if VAPOUR not in (*humidity, *plan.variables):
            log.warning("There will be no humidity scenarios: the weather has no sph.")
        for source in humidity.values():
            for reading in source.readings:
                log.info(reading)
        if not plan.humidity:
            added = {entry["name"] for source in humidity.values() for entry in source.inputs}
            count += len(added - {path.name for path in inputs.gridmet})
    print(
        f"Ready: {len(inputs.aqs)} monitor file(s) and {count} weather file(s). "
        f"Downloads are kept in {settings.sources.cache_dir}.\n"
        "`ozone run --offline` with the same flags now needs no network."
    )
    return 0
