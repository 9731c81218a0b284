"""A run's tables by monitor: the change, extra days, peaks, skill, slopes and curves."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial.distance import cdist

from data_pipeline.covariates import HIGH
from data_pipeline.forms import FOURTH_HIGHEST
from ozone.cluster import one_thread
from ozone.fit.baselines import Climatology
from ozone.fit.calibration import recent_rows
from ozone.fit.fitted import FittedModels
from ozone.fit.plan import Plan, predict_levels, score
from ozone.fit.site_regressions import pooled_ridge, products_by_part
from ozone.prepare.preparation import Training
from ozone.recipes import MAIN_MODEL, PAPER_MODELS
from ozone.response import peaks
from ozone.response.design_values import design_values, with_counties
from ozone.response.mapping import range_of_years, with_compared_network
from ozone.response.scenarios import DAY_ONLY, TEMPERATURE_ONLY, Scenario
from ozone.rows import Model, Rows
from ozone.settings import Settings

if TYPE_CHECKING:
    from distributed import Client, Future

CURVE_MONITORS = 6
CURVE_POINTS = 25
FEWEST_SLOPE_ROWS = 30
SHIFTED_ROWS = 150_000  # a sample of the rows is enough for the network's own slopes
PRIOR_ROWS = (30, 1, 1)
"""A monitor's pull to its neighbours, theirs to all, and that of all to the network."""
CLIPPED_SHARE = 0.001


class MonitorTables:
    """Starts the tasks that the tables need, so that they run beside those of the maps."""

    def __init__(
        self,
        client: Client,
        models: Future,
        rows: Future,
        plan: Plan,
        training: Training,
        settings: Settings,
        scenarios: Sequence[Scenario],
    ) -> None:
        def submit(task: Callable, *inputs: Any) -> Future:
            return client.submit(task, models, rows, *inputs, pure=False)

        self.sites = training.sites
        self.settings = settings
        self.all_sites = training.all_sites
        observed = with_counties(training.joined.observed, self.all_sites)
        forms = settings.pollutant.forms
        ranks = {FOURTH_HIGHEST: np.array(FOURTH_HIGHEST.rank)}
        for form in forms:
            if form not in ranks and not form.is_mean:
                ranks[form] = peaks.ranks_at(form, observed, self.all_sites)[: len(self.sites)]
        self.peaks = {
            form: submit(peaks.peak_changes, scenarios, settings.delta, ranks[form])
            for form in ranks
        }
        self.skill = submit(_skill, plan, settings.quantiles)
        self.slopes = submit(_slopes)
        self.curves = submit(_curves, self.sites["inside"].to_numpy(), settings.quantiles)

        self.fourth_highest = peaks.last_fourth_highest(observed, settings)
        self.design_values = None
        if forms:
            self.design_values = design_values(observed, settings.standard, settings.pollutant)

    def tables(self, fields: xr.Dataset, refits: xr.Dataset | None) -> dict[str, pd.DataFrame]:
        """The tables by name, given the run's fields and refits at the monitors."""
        changes = {
            form: peaks.with_bounds(task.result(), refits) for form, task in self.peaks.items()
        }
        tables = {
            "skill": self.skill.result(),
            "sites": self._named(_long(with_compared_network(fields)), "lat", "lon"),
            "exceedances": self._exceedances(fields, changes[FOURTH_HIGHEST]),
            "slopes": self._named(self.slopes.result()),
            "curves": self._named(self.curves.result()),
        }
        if self.design_values is None:
            return tables
        parts = []
        for form in self.settings.pollutant.forms:
            if form.is_mean:
                whole_year = len(self.settings.season.months) == 12
                changes[form] = peaks.mean_changes(fields, refits, whole_year)
            values = self.design_values[self.design_values["form"] == form.name]
            standard = form.level(self.settings.daily_standard)
            parts.append(
                peaks.design_value_table(values, self.all_sites, changes[form], form, standard)
            )
        table = pd.concat(parts, ignore_index=True)
        inside = table.pop("inside")
        tables["design_values"] = table[inside]
        tables["design_values_counties"] = peaks.county_table(table[inside])
        if not inside.all():
            tables["design_values_nearby"] = table[~inside]
        return tables

    def _exceedances(self, fields: xr.Dataset, peak_changes: xr.Dataset) -> pd.DataFrame:
        by_year = fields["exceedance_change_by_year"]
        columns = {
            "days": fields["exceedance_days"],
            "days_change": fields["exceedance_change"],
            "days_lower": fields["exceedance_lower"],
            "days_upper": fields["exceedance_upper"],
            **{f"days_{name}": end for name, end in range_of_years(by_year).items()},
            "fourth_highest_change": peak_changes["change"],
        }
        table = self._named(_long(xr.Dataset(columns)))
        table = table.join(self.fourth_highest, on="site")
        least = peaks.SEASON_SHARE * table["fourth_highest"]
        seasonal = table["season_fourth_highest"] >= least
        change = table.pop("fourth_highest_change")
        table["fourth_highest_change"] = change.where(seasonal)
        table["note"] = np.select(
            [table["fourth_highest"].isna(), seasonal],
            [peaks.INCOMPLETE, peaks.UNOFFICIAL],
            peaks.OUT_OF_SEASON,
        )
        return table

    def _named(self, table: pd.DataFrame, *more: str) -> pd.DataFrame:
        """The table with each monitor's site, name and ``more``, in place of its ``place``."""
        labels = self.sites[["site", "name", *more]].iloc[table["place"]]
        values = table.drop(columns="place")
        return labels.reset_index(drop=True).join(values.reset_index(drop=True))


def slopes_table(model: Model, rows: Rows) -> pd.DataFrame:
    """For each monitor and half of the training years, four slopes of the median, per kelvin.

    ``conventional`` regresses the observed anomaly on the tmmx anomaly, both from the monitor's
    mean of that month and year. ``network_conventional`` does the same to the network's
    predictions. ``network_tmmx`` shifts tmmx alone, and ``network_both`` is what the maps show.

    The network has one drift for all places, which says little of how one place has changed. So
    its slopes keep their mean over the record, and differ between halves as the days themselves do.
    """
    level = min(model.levels, key=lambda level: abs(level - 0.5))

    def median(days: Rows) -> np.ndarray:
        return predict_levels(model, days, [level])[:, 0]

    halves = [years for years in np.array_split(np.unique(rows.year), 2) if len(years)]
    half = (rows.year > halves[0][-1]).astype(int)
    predicted = median(rows)
    anomaly = monthly_anomalies(rows, np.column_stack([rows.value, predicted, rows.weather]))
    high = anomaly[:, 2 + rows.covariates.index(HIGH)]
    columns = {"conventional": anomaly[:, 0], "network_conventional": anomaly[:, 1], "high": high}
    products = pd.DataFrame(columns).mul(high, axis=0).groupby([rows.place, half])
    sums = products.sum()
    squares = sums.pop("high")
    table = sums.div(squares.where(squares > 0), axis=0)

    step = 1 + len(rows) // SHIFTED_ROWS
    sample = rows[::step]
    for name, scenario in (("network_tmmx", DAY_ONLY), ("network_both", TEMPERATURE_ONLY)):
        shift = pd.Series(median(scenario.warm(sample, 1)) - predicted[::step])
        table[name] = shift.groupby([sample.place, half[::step]]).mean()
    if len(halves) > 1:
        residual = anomaly[:, 0] - anomaly[:, 1]
        departures = _departures_by_half(rows, half, anomaly[:, 2:], residual)
        table[departures.columns] += departures.reindex(table.index)

    table = table.astype("f4").rename_axis(["place", "half"])
    table.insert(0, "days", products.size().to_numpy())
    table = table[table["days"] >= FEWEST_SLOPE_ROWS].reset_index()
    names = np.array([f"{years[0]}-{years[-1]}" for years in halves])
    return table.assign(half=names[table["half"]])


def monthly_anomalies(rows: Rows, columns: np.ndarray) -> np.ndarray:
    """Each column minus its mean at that monitor in that month and year."""
    frame = pd.DataFrame(columns, dtype=float)
    month = (rows.place.astype(int) * 10_000 + rows.year) * 12 + rows.month()
    return (frame - frame.groupby(month).transform("mean")).to_numpy()


def curves_table(models: Mapping[str, Model], rows: Rows, levels: Sequence[float]) -> pd.DataFrame:
    """The pollutant against tmmx at a few monitors, over the last few years.

    The columns are ``place, kind, quantile, tmmx, value``, where the kind is "observed" or a
    model's name. A curve averages the model over the monitor's dates, with tmmx set to each value
    in turn and the other weather following it as it does at that monitor.
    """
    rows = recent_rows(rows)
    tables = []
    for place in spread_out(rows):
        days = rows[rows.place == place]
        days = replace(days, places=days.places[np.array([place])], place=0 * days.place)
        high = days.column(HIGH)
        observed = {"kind": "observed", "quantile": np.nan, "tmmx": high, "value": days.value}
        tables.append(pd.DataFrame({"place": place, **observed}))

        steps = np.linspace(np.quantile(high, 0.01), np.quantile(high, 0.99), CURVE_POINTS)
        inputs = np.column_stack([np.ones(len(high)), high])
        intercept, slope = np.linalg.lstsq(inputs, days.weather, rcond=None)[0]
        # Each step takes the third of the dates whose high was nearest, so the season follows too.
        count = 1 + len(high) // 3
        by_nearness = np.argsort(np.abs(high - steps[:, None]), axis=1, kind="stable")
        nearest = days[by_nearness[:, :count].ravel()]
        weather = (intercept + steps[:, None] * slope).astype("f4")
        stepped = replace(nearest, weather=weather.repeat(count, axis=0))
        for name, model in models.items():
            predicted = predict_levels(model, stepped, levels)
            predicted = predicted.reshape(CURVE_POINTS, count, -1)
            curves = {
                "quantile": np.tile(levels, CURVE_POINTS),
                "tmmx": steps.repeat(len(levels)).round(2),
                "value": predicted.mean(axis=1).ravel(),
            }
            tables.append(pd.DataFrame({"place": place, "kind": name, **curves}))
    return pd.concat(tables, ignore_index=True)


def spread_out(rows: Rows) -> list[int]:
    """Monitors with full records: the one with the highest mean, then each far from the rest."""
    by_place = pd.Series(rows.value).groupby(rows.place).agg(["size", "mean"])
    full = by_place[by_place["size"] >= by_place["size"].median()]
    km = rows.places.km[full.index]
    chosen = [int(full["mean"].argmax())]
    while len(chosen) < CURVE_MONITORS:
        distance = cdist(km[chosen], km).min(axis=0)
        if not distance.any():
            break
        chosen.append(int(distance.argmax()))
    return full.index[chosen].tolist()


def _departures_by_half(
    rows: Rows, half: np.ndarray, weather: np.ndarray, residual: np.ndarray
) -> pd.DataFrame:
    """The slopes of the network's residuals in each half, minus their mean over the two."""
    spread = np.maximum(weather.std(axis=0), 1e-9)
    residual = residual.clip(*np.quantile(residual, [CLIPPED_SHARE, 1 - CLIPPED_SHARE]))
    table = np.column_stack([np.ones(len(rows)), weather / spread, residual])
    products = products_by_part(table.astype("f4", "C"), rows.place, half, 2)
    places = np.unique(rows.place)

    def slopes_on(names: tuple[str, ...]) -> dict[str, np.ndarray]:
        at = np.array(rows.places.positions(names))
        chosen = [0, *(at + 1), -1]
        priors = np.repeat(np.array(PRIOR_ROWS)[:, None], len(at), axis=1)
        slopes = pooled_ridge(products[:, :, chosen][..., chosen], rows.places.km[places], priors)
        slopes = slopes[..., 1:] / spread[at]
        slopes -= np.average(slopes, axis=0, weights=np.bincount(half))
        return dict(zip(names, slopes.reshape(-1, len(at)).T, strict=True))

    partial = slopes_on(rows.covariates)
    columns = {
        "network_conventional": slopes_on((HIGH,))[HIGH],
        "network_tmmx": partial[HIGH],
        "network_both": sum(partial[name] for name in rows.temperatures),
    }
    return pd.DataFrame(columns, pd.MultiIndex.from_product([[0, 1], places]).swaplevel())


@one_thread()
def _skill(fitted: FittedModels, rows: Rows, plan: Plan, levels: tuple[float, ...]) -> pd.DataFrame:
    """Each model is scored on the held-out rows that have its inputs."""
    held_out = plan.scored.mask(rows)
    models = {name: fitted.open(name, str(plan.scored)) for name in fitted.names}
    models["climatology"] = Climatology(levels).fit(rows[~held_out])
    scores = {}
    for name, model in models.items():
        test = rows[held_out].complete(fitted.covariates.get(name, fitted.covariates[MAIN_MODEL]))
        if len(test):
            predicted = predict_levels(model, test, levels)
            scores[plan.split, name] = score(predicted, test.value, levels)
    return pd.concat(scores, names=["split", "model"]).reset_index(["split", "model"])


@one_thread()
def _slopes(fitted: FittedModels, rows: Rows) -> pd.DataFrame:
    return slopes_table(fitted.open(MAIN_MODEL), rows.select(fitted.covariates[MAIN_MODEL]))


@one_thread()
def _curves(
    fitted: FittedModels, rows: Rows, inside: np.ndarray, levels: tuple[float, ...]
) -> pd.DataFrame:
    """Monitors outside the region are drawn only if it has none of its own."""
    if inside.any():
        rows = rows[inside[rows.place]]
    models = {name: fitted.open(name) for name in PAPER_MODELS}
    return curves_table(models, rows.select(fitted.covariates[MAIN_MODEL]), levels)


def _long(variables: xr.Dataset) -> pd.DataFrame:
    order = ("place", "scenario", "quantile", "delta", "period")
    dims = [dim for dim in order if dim in variables.dims]
    return variables.to_dataframe(dims).reset_index()
