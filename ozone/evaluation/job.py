"""A whole evaluation: read, fit every method in every trial, and write the scores."""

import logging
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from ozone.data.demo import with_inputs
from ozone.data.preparation import prepare_training
from ozone.errors import SettingsError
from ozone.evaluation.figures import write_figures
from ozone.evaluation.methods import BOOSTED, DEFAULT_NAMES
from ozone.evaluation.scoring import ScoringTask, exceedance_table, pooled, skill_table
from ozone.evaluation.splits import plan_trials
from ozone.pipeline import local, working
from ozone.response.exceedance import threshold_for
from ozone.run_folder.record import Stopwatch, describe, write_record
from ozone.run_folder.tables import write_csv
from ozone.runtime.cluster import completed, share
from ozone.runtime.staging import check_writable, staged
from ozone.settings import Settings
from ozone.training.plan import recipe_for

INSTALL = 'install it with `pip install ".[lightgbm]"` in the clone'

log = logging.getLogger(__name__)


def evaluate(
    settings: Settings,
    out: Path,
    models: Sequence[str] | None,
    splits: tuple[str, ...],
    test_years: tuple[int, ...] | None,
    command: str = "",
) -> pd.DataFrame:
    """Write the evaluation's files into ``out``, and return the table of skill."""
    clock, models = Stopwatch(), _available(models)
    check_writable(out)
    with working(settings) as (client, device):
        with clock.stage("read"), with_inputs(settings) as sourced:
            training = prepare_training(sourced, local(client, settings), target=False)
        record, rows = describe(settings, training, command), training.rows
        trials = plan_trials(rows, splits, test_years, settings.seed)
        skipped = [split for split in splits if all(trial.split != split for trial in trials)]
        record["warnings"] += [f"There are too few monitors for the split {s}." for s in skipped]
        for warning in record["warnings"]:
            log.warning(warning)
        standard, recipe = record["pollutant"]["standard"], recipe_for(settings, settings.recipe)
        options = (settings.quantiles, recipe, settings.seed, device)
        threshold, data = threshold_for(standard, rows.value), share(client, (rows, training.cells))
        attempts = [ScoringTask(m, trial, *options, threshold) for trial in trials for m in models]
        tasks = {client.submit(attempt, data, pure=False): attempt for attempt in attempts}
        with clock.stage("fit"):
            found = {tasks[task]: task.result() for task in completed(tasks, "Fitting and scoring")}
    outcomes = pooled({attempt: found[attempt] for attempt in attempts})
    skill = skill_table(outcomes, rows.places, settings.quantiles)
    exceedances = exceedance_table(outcomes, standard)
    with staged(out, owner="evaluate", whole=True) as folder:
        write_csv(skill, folder / "evaluation.csv")
        write_csv(exceedances, folder / "evaluation-exceedances.csv")
        write_figures(skill, exceedances, record, folder)
        record |= {"models": models, "splits": splits, "timings": clock.read()}
        write_record(record, folder / "evaluation.json")
    return skill


def _available(models: Sequence[str] | None) -> list[str]:
    chosen = list(dict.fromkeys(models or DEFAULT_NAMES))
    if find_spec("lightgbm") or not set(chosen) & set(BOOSTED):
        return chosen
    if models:
        raise SettingsError(f"LightGBM is not installed: {INSTALL}.")
    log.warning("LightGBM is left out: %s.", INSTALL)
    return [name for name in chosen if name not in BOOSTED]
