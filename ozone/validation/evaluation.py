"""A whole evaluation: read, fit every method in every fold, and write the scores."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from data_pipeline.errors import SettingsError
from ozone.cluster import completed, share
from ozone.fit.jobs import client_if_local, cluster_for
from ozone.fit.plan import ALL, recipe_for
from ozone.prepare.checks import check_inputs
from ozone.prepare.demo import with_inputs
from ozone.prepare.preparation import Training, prepare_training
from ozone.recipes import HUMIDITY_MODEL, MAIN_MODEL
from ozone.response.counterfactual import threshold_for
from ozone.settings import Settings
from ozone.store.record import Stopwatch, describe, write_json
from ozone.store.staging import check_writable, staged
from ozone.store.tables import write_csv
from ozone.validation.figures import write_figures
from ozone.validation.held_out import held_out_responses, response_summary
from ozone.validation.scoring import (
    BASELINES,
    Fold,
    Outcomes,
    exceedance_table,
    method_named,
    method_names,
    plan_folds,
    predict_fold,
    skill_table,
    takes_humidity,
)

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

INSTALL = 'install it with `pip install ".[lightgbm]"` in the clone'


def evaluate(
    settings: Settings,
    out: Path,
    models: Sequence[str] | None,
    splits: tuple[str, ...],
    test_years: tuple[int, ...] | None,
    command: str = "",
    client: Client | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Write the evaluation's files into ``out``. A ``client`` that is given is used and left open.

    Returns the table of skill, and the summary of held-out monitors' responses, which is empty if
    no split holds out monitors or no SiLU ResNet is among the models.
    """
    clock = Stopwatch()
    names = _installed(models)
    if not any(map(takes_humidity, names)):
        settings = replace(settings, humidity="off")
    check_writable(out)
    plan = check_inputs(settings, target=False)
    with cluster_for(settings, client) as (client, device):
        with clock.stage("read"), with_inputs(settings) as sourced:
            training = prepare_training(
                sourced, client_if_local(client, settings), target=False, plan=plan
            )
        record = describe(settings, training, command)
        rows = training.rows

        covariates = {}
        for name in names:
            network = HUMIDITY_MODEL if takes_humidity(name) else MAIN_MODEL
            if network in training.covariates:
                covariates[name] = training.covariates[network]
            elif models:
                raise SettingsError(
                    "The humidity models need sph among the weather, and --humidity auto. "
                    + " ".join(record["warnings"][-1:])
                )
        folds = plan_folds(rows, splits, test_years, settings.seed)
        for split in splits:
            if all(fold.split != split for fold in folds):
                record["warnings"].append(f"There are too few monitors for the split {split}.")
        for warning in record["warnings"]:
            log.warning(warning)

        with clock.stage("fit"):
            outcomes = _predict_folds(client, device, settings, training, covariates, folds)
        networks = {n: covariates[n] for n in (MAIN_MODEL, HUMIDITY_MODEL) if n in covariates}
        with clock.stage("response"):
            by_split = {
                fold.split: held_out_responses(client, settings, rows, fold.held, networks, device)
                for fold in folds
                if networks and fold.held is not None
            }

    skill = skill_table(outcomes, rows.places, settings.quantiles)
    exceedances = exceedance_table(outcomes, settings.least_exceedance)
    responses = summary = pd.DataFrame()
    with staged(out, owner="evaluate", whole=True) as folder:
        write_csv(skill, folder / "evaluation.csv")
        write_csv(exceedances, folder / "evaluation-exceedances.csv")
        if any(map(len, by_split.values())):
            responses = pd.concat(by_split, names=["split"]).reset_index("split")
            summary = response_summary(responses)
            write_csv(responses.round(4), folder / "evaluation-monitors.csv")
            write_csv(summary.round(4), folder / "evaluation-response.csv")
        write_figures(skill, exceedances, responses, record, folder)
        about = {"models": list(covariates), "splits": splits, "timings": clock.read()}
        write_json({**record, **about}, folder / "evaluation.json")
    return skill, summary


def _installed(models: Sequence[str] | None) -> list[str]:
    """The methods that were asked for, or else the default ones that can run here."""
    usual = [name for name in method_names() if name not in BASELINES or BASELINES[name].by_default]
    chosen = list(dict.fromkeys(models or usual))
    without_lightgbm = [name for name in chosen if not name.startswith("lightgbm")]
    if without_lightgbm == chosen or find_spec("lightgbm"):
        return chosen
    if models:
        raise SettingsError(f"LightGBM is not installed: {INSTALL}.")
    log.warning("LightGBM is left out: %s.", INSTALL)
    return without_lightgbm


def _predict_folds(
    client: Client,
    device: str,
    settings: Settings,
    training: Training,
    covariates: dict[str, tuple[str, ...]],
    folds: list[Fold],
) -> Outcomes:
    """Fit each method in each fold, as a task each. ``covariates`` has the methods' inputs."""
    recipe = recipe_for(settings, settings.recipe)
    threshold = threshold_for(settings.least_exceedance, training.rows.value)
    data = share(client, (training.rows, training.cells))
    tasks = {}
    for fold in folds:
        for name, inputs in covariates.items():
            method = method_named(name, settings.quantiles, recipe, settings.seed, device)
            arguments = (method, fold, data, inputs, settings.quantiles, threshold)
            tasks[client.submit(predict_fold, *arguments, pure=False)] = (fold, name)
    results = {task: task.result() for task in completed(tasks, "Fitting and scoring")}

    tables = defaultdict(list)
    for task, (fold, name) in tasks.items():
        for period in (ALL, str(fold.dates)):
            tables[fold.split, period, name].append(results[task])
    return {key: pd.concat(parts) for key, parts in tables.items()}
