"""Days of one's own, warmed: the change with its interval, and the chance of exceeding."""

import logging
from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd

from data_pipeline.covariates import RELATIVE_HUMIDITY, TEMPERATURES
from data_pipeline.errors import SettingsError
from ozone.analyses.prediction import days_of, lacking_columns
from ozone.prepare.warming import WarmingField
from ozone.response.counterfactual import predict_warmed, probability_above, threshold_for
from ozone.response.interpolation import interpolation_errors
from ozone.response.intervals import joint_half_width, standard_error
from ozone.response.scenarios import Scenario
from ozone.response.support import Seen
from ozone.rows import Model, Rows
from ozone.store.saved_run import SavedRun

MOST_DAYS = 200_000
LARGEST_DELTA = 20
COLUMNS = ["value", "warmed_value", "change", "lower", "upper", "chance", "warmed_chance"]

log = logging.getLogger(__name__)


def warm_days(
    run: SavedRun,
    frame: pd.DataFrame,
    delta: float,
    scenario: str | None,
    quantile: float,
    by: Sequence[str],
) -> pd.DataFrame:
    """What :meth:`ozone.Study.what_if` describes."""
    if not (isinstance(delta, Real) and abs(delta) <= LARGEST_DELTA):
        raise SettingsError(f"delta is one number of °C, within ±{LARGEST_DELTA}, not {delta}.")
    if not 0 < len(frame) <= MOST_DAYS:
        raise SettingsError(f"Give from 1 to {MOST_DAYS:,} days at a time, not {len(frame):,}.")
    if absent := [name for name in by if name not in (*frame.columns, *frame.index.names)]:
        raise SettingsError(f"The frame has no column {absent[0]!r} to group by.")
    group = np.arange(len(frame))
    index = frame.index
    if by:
        groups = frame.groupby(list(by), dropna=False, observed=True)
        group = groups.ngroup().to_numpy()
        index = groups.size().index

    tables = []
    days: dict[str, tuple[np.ndarray, Rows]] = {}
    for chosen in _scenarios(run, frame, scenario):
        if chosen.model not in days:
            days[chosen.model] = days_of(run, frame, chosen.model)
        at, rows = days[chosen.model]
        means = pd.DataFrame(columns=[*COLUMNS, "days", "supported"], dtype=float)
        if len(at):
            means = _means(run, rows, group[at], _in_local_degrees(run, chosen), delta, quantile)
        means = means.reindex(range(len(index))).set_axis(index)
        means["days"] = means["days"].fillna(0).astype(int)
        means["supported"] = means["supported"] == 1
        case = pd.DataFrame({"scenario": chosen.name, "quantile": quantile, "delta": delta}, index)
        tables.append(case.assign(**{name: means[name].to_numpy() for name in means}))
    table = pd.concat(tables)
    if doubtful := (~table["supported"] & (table["days"] > 0)).sum():
        log.warning(f"{doubtful:,} row(s) are beyond what the fit saw: `supported` is False there.")
    return table


def _scenarios(run: SavedRun, frame: pd.DataFrame, name: str | None) -> list[Scenario]:
    """The one that is named, or else all that the frame has the weather for."""
    by_name = {scenario.name: scenario for scenario in run.scenarios}
    if name is not None:
        if name not in by_name:
            raise SettingsError(
                f"This run has no scenario {name!r}. Choose from: {', '.join(by_name)}."
            )
        return [by_name[name]]
    first, *others = run.scenarios
    lacking = {it.name: lacking_columns(frame, run.models.covariates[it.model]) for it in others}
    if left_out := [name for name, columns in lacking.items() if columns]:
        columns = " or ".join(lacking[left_out[0]])
        log.warning("The frame has no %s, so these are left out: %s.", columns, ", ".join(left_out))
    return [first, *(other for other in others if other.name not in left_out)]


def _in_local_degrees(run: SavedRun, scenario: Scenario) -> Scenario:
    """The scenario for a Δ in °C. Projected humidity moves as it does for each local degree."""
    if not scenario.projects_humidity:
        return scenario
    grid = run.grid
    degrees = run.fields["warming"].mean("temperature").transpose("month", "y", "x").to_numpy()
    points = run.fields["humidity_change"].transpose("month", "y", "x").to_numpy()
    per_degree = np.divide(points, degrees, out=np.zeros_like(points), where=degrees != 0)
    per_degree = per_degree[:, grid.mask]
    change = dict.fromkeys(TEMPERATURES, np.ones_like(per_degree))
    km = np.stack(np.meshgrid(grid.x, grid.y), axis=-1)[grid.mask] / 1000
    return scenario.over(WarmingField(km, change | {RELATIVE_HUMIDITY: per_degree}))


def _means(
    run: SavedRun, rows: Rows, group: np.ndarray, scenario: Scenario, delta: float, level: float
) -> pd.DataFrame:
    """The means over each group's days. The interval is the mean's, made as the map's is."""
    models = run.models
    model = models.open(scenario.model)
    if level not in model.levels:
        choices = ", ".join(map(str, model.levels))
        raise SettingsError(f"This run has no quantile {level}. Choose from: {choices}.")

    def quantiles(network: Model) -> np.ndarray:
        """(before and after, rows, levels)."""
        before, after = predict_warmed(network, rows, [scenario], [delta])
        return np.array([before, after[0, 0]])

    def by_group(values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values.T, dtype=float).groupby(group).mean()

    def values_by(network: Model) -> np.ndarray:
        return quantiles(network)[..., network.levels.index(level)]

    trained = run.training_rows.complete(rows.covariates)
    tail = models.open(scenario.tail_model)
    threshold = threshold_for(run.settings.least_exceedance, run.training_rows.value)
    chances = probability_above(quantiles(tail), tail.levels, threshold)
    means = by_group(np.vstack([values_by(model), chances]))
    means.columns = pd.Index(["value", "warmed_value", "chance", "warmed_chance"])
    means["change"] = means["warmed_value"] - means["value"]

    half = np.full(len(means), np.nan)
    if refits := models.refits(scenario.model):
        changes = [np.diff(values_by(refit), axis=0)[0] for refit in refits.values()]
        sampling = standard_error(by_group(np.array(changes)), axis=1)
        errors = interpolation_errors(tail, trained, [scenario], rows.places.km)[:, 0]
        interpolation = np.sqrt((by_group(errors[:, rows.place]) ** 2).mean(axis=1))
        half = joint_half_width(sampling, abs(delta) * interpolation.to_numpy(), len(refits))
    means["lower"] = means["change"] - half
    means["upper"] = means["change"] + half

    seen = Seen.around(trained, rows.places.km)
    supported = pd.Series(seen.supports(rows) & seen.supports(scenario.warm(rows, delta)))
    counts = supported.groupby(group).agg(days="size", supported="all")
    return means[COLUMNS].join(counts)
