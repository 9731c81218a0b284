"""How warming moves each monitor's highest days, and with them its design value."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from data_pipeline.forms import FOURTH_HIGHEST, YEARS, Form
from maps import boundaries
from ozone.cluster import one_thread
from ozone.fit.fitted import FittedModels
from ozone.response.counterfactual import predict_warmed
from ozone.response.design_values import COMPLETE_YEAR, annual_values, last_years
from ozone.response.intervals import (
    at_whole_degrees,
    field_half_width,
    joint_half_width,
    root_mean_square,
    standard_error,
)
from ozone.response.scenarios import Scenario, by_model
from ozone.rows import Model, Rows
from ozone.settings import Settings

RUNNERS_UP = 8
"""So many days below the one that counts may overtake it once they are warmed."""
SEARCHED_DELTAS = (1.0, 2.0, 3.5, 5.0)
SEASON_SHARE = 0.9
"""The season's value of a rank stands in for the year's if it is this share of it."""
SPARSEST_SAMPLING_DAYS = 6
UNOFFICIAL = "non-regulatory estimate"
OUT_OF_SEASON = (
    f"{UNOFFICIAL}; the highest days lie outside the season, so their change is left out"
)
PART_OF_YEAR = f"{UNOFFICIAL}; the season is not the whole year, so the change is left out"
UNTRAINED = f"{UNOFFICIAL}; the monitor has no day with weather in the season, and so no change"
INCOMPLETE = f"{UNOFFICIAL}; the year is too incomplete for a fourth-highest value"


def ranks_at(form: Form, observed: pd.DataFrame, sites: pd.DataFrame) -> np.ndarray:
    """The rank of the day that counts in each monitor's last three years: (sites, year % 3)."""
    days = observed.groupby(["site", observed["date"].dt.year], observed=True).size()
    site, year = (days.index.get_level_values(level) for level in (0, 1))
    ranks = np.full((len(sites), YEARS), form.rank_among(1), int)
    # The years ascend, so the last three remain.
    ranks[pd.Index(sites["site"]).get_indexer(site), year % YEARS] = form.rank_among(days)
    return ranks


def highest_days(rows: Rows, ranks: ArrayLike = FOURTH_HIGHEST.rank) -> Rows:
    """The candidates for the day that counts, in each monitor's last three seasons."""
    last = np.zeros(len(rows.places), rows.year.dtype)
    np.maximum.at(last, rows.place, rows.year)
    rows = rows[rows.year > last[rows.place] - YEARS]
    rank = pd.Series(rows.value).groupby([rows.place, rows.year]).rank("first", ascending=False)
    return rows[rank.to_numpy() <= np.max(ranks) + RUNNERS_UP]


def ranked_change(
    model: Model,
    days: Rows,
    scenarios: Sequence[Scenario],
    deltas: Sequence[float],
    ranks: ArrayLike = FOURTH_HIGHEST.rank,
) -> np.ndarray:
    """The change in the value of a rank, averaged over years: (scenarios, Δ, places).

    Each observed day keeps its rank among the days of its weather, and so moves as the quantile
    at that rank does. A year in which one of the days lacks a covariate is left out.
    """
    before, after = predict_warmed(model, days, scenarios, deltas)
    passed = (days.value[:, None] - before[:, :-1]) / np.maximum(np.diff(before), 1e-12)
    moves = after - before
    moved = days.value + moves[..., 0] + (passed.clip(0, 1) * np.diff(moves)).sum(axis=-1)
    change = _ranked(days, moved, ranks) - _ranked(days, days.value, ranks)
    known = np.isfinite(change).sum(axis=-1)
    return np.nansum(change, axis=-1) / np.where(known, known, np.nan)


@one_thread()
def peak_changes(
    models: FittedModels,
    rows: Rows,
    scenarios: Sequence[Scenario],
    deltas: Sequence[float],
    ranks: ArrayLike,
) -> xr.Dataset:
    """By ``scenario`` and ``place``: the ``change`` in the value of a rank with its ``sampling``
    standard error at each Δ, its change at each of ``SEARCHED_DELTAS``, and its ``season_value``.
    """
    days = highest_days(rows, ranks)
    change_in = partial(ranked_change, ranks=ranks)
    parts = []
    for group in by_model(scenarios).values():
        name = group[0].tail_model
        changes = change_in(models.open(name), days, group, [*deltas, *SEARCHED_DELTAS])
        change, searched = np.split(changes, [len(deltas)], axis=1)
        refits = [
            at_whole_degrees(partial(change_in, refit, days, group), deltas, axis=1)
            for refit in models.refits(name).values()
        ]
        sampling = standard_error(refits) if refits else np.full_like(change, np.nan)
        variables = {
            "change": (("scenario", "delta", "place"), change),
            "sampling": (("scenario", "delta", "place"), sampling),
            "searched": (("scenario", "searched_delta", "place"), searched),
        }
        names = [scenario.name for scenario in group]
        parts.append(xr.Dataset(variables, {"scenario": names, "delta": list(deltas)}))
    peaks = xr.concat(parts, "scenario").sel(scenario=[scenario.name for scenario in scenarios])
    season_value = pd.DataFrame(_ranked(days, days.value, ranks)).mean(axis=1).to_numpy()
    return peaks.astype("f4").assign(season_value=("place", season_value))


def with_bounds(peaks: xr.Dataset, refits: xr.Dataset | None) -> xr.Dataset:
    """``peaks`` with ``lower`` and ``upper``. ``refits`` has the run's errors at the monitors."""
    half = peaks["sampling"]
    if refits is not None:
        interpolation = root_mean_square(refits["error"]) * abs(peaks["delta"])
        half = xr.apply_ufunc(joint_half_width, half, interpolation, refits.sizes["refit"])
    half = half.astype("f4")
    return peaks.assign(lower=peaks["change"] - half, upper=peaks["change"] + half)


def mean_changes(fields: xr.Dataset, refits: xr.Dataset | None, whole_year: bool) -> xr.Dataset:
    """The like of :func:`with_bounds` for an annual mean, from the run's fields at the monitors.

    It is searched in proportion to the largest Δ, and has no change unless the season is the
    ``whole_year``.
    """
    change = fields["mean_change"].reset_coords(drop=True)
    half = np.nan if refits is None else field_half_width(refits, "mean_change")
    largest = change.isel(delta=abs(change["delta"]).argmax("delta"))
    searched = xr.DataArray(list(SEARCHED_DELTAS), dims="searched_delta")
    searched = (largest / largest["delta"] * searched).reset_coords(drop=True)
    variables = {
        "change": change,
        "lower": change - half,
        "upper": change + half,
        "searched": searched.transpose("scenario", "searched_delta", "place"),
        "season_value": np.inf if whole_year else -np.inf,
    }
    return xr.Dataset(variables)


def design_value_table(
    values: pd.DataFrame, sites: pd.DataFrame, peaks: xr.Dataset, form: Form, standard: float
) -> pd.DataFrame:
    """One form's rows of ``design_values.csv``: each monitor, in its latest three years.

    ``values`` is from ``design_values``, and ``sites`` begin with the places of ``peaks``. The rest
    were not trained on, and have no change. Only a valid value for the record's last year can be
    ``newly_exceeds``: at or below the standard now, and above it once warmed.
    """
    trained = peaks.sizes["place"]
    peaks = peaks.pad(place=(0, len(sites) - trained))
    latest = values.drop_duplicates("site", keep="last")
    sites = sites.merge(latest, "left", on="site").assign(form=form.name, standard=standard)
    counties = boundaries.counties().loc[sites["county"]]
    sites = sites.assign(
        county_name=counties["name"].to_numpy(), state=counties["state"].to_numpy()
    )
    seasonal = ~(peaks["season_value"].to_numpy() < SEASON_SHARE * sites["mean"].to_numpy())
    peaks = peaks.where(xr.DataArray(seasonal, dims="place"))
    limit = form.least_above(standard)
    peaks["warming_to_exceed"] = (
        ("scenario", "place"),
        _first_reached(peaks["searched"].to_numpy(), limit - sites["mean"].to_numpy()),
    )
    cases = peaks[["change", "lower", "upper", "warming_to_exceed"]]
    table = cases.to_dataframe(["place", "scenario", "delta"]).reset_index().join(sites, on="place")
    table["current"] = table["valid"] & (table["last_year"] == sites["last_year"].max())
    table["warmed_design_value"] = warmed_value(form, table["mean"], table["change"])
    table["newly_exceeds"] = _newly_exceeds(table) & table["current"]
    left_out = PART_OF_YEAR if form.is_mean else OUT_OF_SEASON
    table["note"] = np.where(seasonal[table["place"]], UNOFFICIAL, left_out)
    table.loc[table["place"] >= trained, "note"] = UNTRAINED
    table = table[(table["place"] < trained) | table["current"]]
    first = ["site", "name", "county", "last_year", "design_value", "valid", "scenario", "delta"]
    last = ["form", "standard", "last_year_value"]
    return table[[*first, *table.columns.difference(["place", *first, *last], sort=False), *last]]


def warmed_value(form: Form, mean: pd.Series, change: pd.Series) -> pd.Series:
    """The design value after a change in the three years' mean."""
    return form.rounded(mean + change.astype(float).round(3))


def county_table(monitors: pd.DataFrame) -> pd.DataFrame:
    """Each county's highest valid monitor, now and once warmed, from ``design_values.csv``."""
    current = monitors[monitors["current"]].sort_values("mean", ascending=False, kind="stable")
    warmed = current["warmed_design_value"].fillna(current["design_value"])
    table = (
        current.assign(warmed_design_value=warmed)
        .groupby(["county", "county_name", "state", "scenario", "delta", "form"], as_index=False)
        .agg(
            site=("site", "first"),
            last_year=("last_year", "first"),
            design_value=("design_value", "max"),
            warmed_design_value=("warmed_design_value", "max"),
            warming_to_exceed=("warming_to_exceed", "min"),
            standard=("standard", "first"),
        )
        .rename(columns={"county": "region", "county_name": "name"})
    )
    table = table.assign(newly_exceeds=_newly_exceeds(table))
    last = ["form", "standard"]
    return table[[*table.columns.difference(last, sort=False), *last]]


def last_fourth_highest(observed: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """By site, for any pollutant: its last ``year``, that year's ``fourth_highest`` day over all
    months and within the season, and the mean of the last three years'.

    A year with under 75% of its monitoring season has no value, unless it exceeds the standard:
    the days that are missing could only have raised it.
    """
    if settings.pollutant.name == "ozone":
        annual = annual_values(observed)
    else:
        annual = annual_values(observed, settings.pollutant.season, SPARSEST_SAMPLING_DAYS)
    fourth = annual["fourth_highest"]
    is_complete = annual["completeness"] >= COMPLETE_YEAR
    exceeds = fourth >= settings.least_exceedance
    annual["fourth_highest"] = fourth.where(is_complete | exceeds)
    annual["fourth_highest_mean"] = last_years(annual, "fourth_highest").mean(axis=1)
    in_season = annual_values(observed[settings.season.contains(observed["date"])])
    in_season = in_season.set_index(["site", "year"])["fourth_highest"]
    last = annual.drop_duplicates("site", keep="last").rename(columns={"days": "days_reported"})
    last = last.join(in_season.rename("season_fourth_highest"), on=["site", "year"])
    return last.astype({"year": "Int64", "days_reported": "Int64"}).set_index("site")


def _newly_exceeds(table: pd.DataFrame) -> pd.Series:
    meets_now = table["design_value"] <= table["standard"]
    return meets_now & (table["warmed_design_value"] > table["standard"])


def _first_reached(changes: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """The least Δ at which ``changes``, (scenarios, searched Δ, places), reach what is needed.

    It is 0 where nothing is needed, and NaN where the largest Δ searched is not enough.
    """
    least = np.where(needed <= 0, 0, np.nan)
    last_delta = 0.0
    last_change = np.zeros_like(changes[:, 0])
    for delta, change in zip(SEARCHED_DELTAS, changes.swapaxes(0, 1), strict=True):
        share = (needed - last_change) / np.maximum(change - last_change, 1e-9)
        reached = np.isnan(least) & (change >= needed)
        least = np.where(reached, last_delta + share * (delta - last_delta), least)
        last_delta = delta
        last_change = change
    return least.round(2)


def _ranked(days: Rows, values: np.ndarray, ranks: ArrayLike) -> np.ndarray:
    """The one of ``values``, (..., days), that has its rank in each season: (..., places, 3)."""
    order = pd.Series(days.value).groupby([days.place, days.year]).cumcount().to_numpy()
    candidates = np.max(ranks) + RUNNERS_UP
    table = np.full((*values.shape[:-1], len(days.places), YEARS, candidates), -np.inf)
    table[..., days.place, days.year % YEARS, order] = values
    from_top = np.broadcast_to(np.negative(ranks), table.shape[:-1])[..., None]
    value = np.take_along_axis(np.sort(table, axis=-1), from_top, axis=-1)[..., 0]
    return np.where(np.isfinite(value) & ~np.isnan(table).any(axis=-1), value, np.nan)
