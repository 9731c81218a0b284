"""A whole evaluation: read, fit every method in every trial, and write the scores."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from data_pipeline.errors import SettingsError
from ozone.cluster import completed, share
from ozone.fit.jobs import local, working
from ozone.fit.plan import recipe_for
from ozone.prepare.checks import check_inputs
from ozone.prepare.demo import with_inputs
from ozone.prepare.preparation import prepare_training
from ozone.recipes import HUMIDITY_MODEL, MAIN_MODEL
from ozone.response.counterfactual import threshold_for
from ozone.settings import Settings
from ozone.store.files import write_csv
from ozone.store.record import Stopwatch, describe, write_record
from ozone.store.staging import check_writable, staged
from ozone.validation.figures import write_figures
from ozone.validation.held_out import held_out_responses, response_summary
from ozone.validation.scoring import (
    BASELINES,
    ScoringTask,
    exceedance_table,
    method_names,
    plan_trials,
    pooled,
    skill_table,
    takes_humidity,
)

INSTALL = 'install it with `pip install ".[lightgbm]"` in the clone'

log = logging.getLogger(__name__)


def evaluate(
    settings: Settings,
    out: Path,
    models: Sequence[str] | None,
    splits: tuple[str, ...],
    test_years: tuple[int, ...] | None,
    command: str = "",
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Write the evaluation's files into ``out``.

    Returns the table of skill, and the summary of held-out monitors' responses, which is empty if
    no split holds out monitors or no SiLU ResNet is among the models.
    """
    clock, asked, models = Stopwatch(), models, _available(models)
    if not any(map(takes_humidity, models)):
        settings = replace(settings, humidity="off")
    check_writable(out)
    plan = check_inputs(settings, target=False)
    with working(settings) as (client, device):
        with clock.stage("read"), with_inputs(settings) as sourced:
            training = prepare_training(sourced, local(client, settings), target=False, plan=plan)
        record, rows = describe(settings, training, command), training.rows
        inputs = {m: HUMIDITY_MODEL if takes_humidity(m) else MAIN_MODEL for m in models}
        models = [name for name in models if inputs[name] in training.covariates]
        if asked and len(models) < len(inputs):
            raise SettingsError(
                "The humidity models need sph among the weather, and --humidity auto. "
                + " ".join(record["warnings"][-1:])
            )
        trials = plan_trials(rows, splits, test_years, settings.seed)
        skipped = [split for split in splits if all(trial.split != split for trial in trials)]
        record["warnings"] += [f"There are too few monitors for the split {s}." for s in skipped]
        for warning in record["warnings"]:
            log.warning(warning)
        least, recipe = settings.least_exceedance, recipe_for(settings, settings.recipe)
        options = (settings.quantiles, recipe, settings.seed, device)
        threshold, data = threshold_for(least, rows.value), share(client, (rows, training.cells))
        attempts = [
            ScoringTask(m, training.covariates[inputs[m]], trial, *options, threshold)
            for trial in trials
            for m in models
        ]
        tasks = {client.submit(attempt, data, pure=False): attempt for attempt in attempts}
        with clock.stage("fit"):
            found = {tasks[task]: task.result() for task in completed(tasks, "Fitting and scoring")}
        networks = {m: training.covariates[m] for m in (MAIN_MODEL, HUMIDITY_MODEL) if m in models}
        with clock.stage("response"):
            by_split = {
                trial.split: held_out_responses(
                    client, settings, rows, trial.held, networks, device
                )
                for trial in trials
                if networks and trial.held is not None
            }
    responses = summary = pd.DataFrame()
    if any(map(len, by_split.values())):
        responses = pd.concat(by_split, names=["split"]).reset_index("split")
        summary = response_summary(responses)
    outcomes = pooled({attempt: found[attempt] for attempt in attempts})
    skill = skill_table(outcomes, rows.places, settings.quantiles)
    exceedances = exceedance_table(outcomes, least)
    with staged(out, owner="evaluate", whole=True) as folder:
        write_csv(skill, folder / "evaluation.csv")
        write_csv(exceedances, folder / "evaluation-exceedances.csv")
        if len(responses):
            write_csv(responses.round(4), folder / "evaluation-monitors.csv")
            write_csv(summary.round(4), folder / "evaluation-response.csv")
        write_figures(skill, exceedances, responses, record, folder)
        about = {"models": models, "splits": splits, "timings": clock.read()}
        write_record({**record, **about}, folder / "evaluation.json")
    return skill, summary


def _available(models: Sequence[str] | None) -> list[str]:
    usual = [name for name in method_names() if name not in BASELINES or BASELINES[name].by_default]
    chosen = list(dict.fromkeys(models or usual))
    others = [name for name in chosen if not name.startswith("lightgbm")]
    if others == chosen or find_spec("lightgbm"):
        return chosen
    if models:
        raise SettingsError(f"LightGBM is not installed: {INSTALL}.")
    log.warning("LightGBM is left out: %s.", INSTALL)
    return others
