"""Where each area stands against the standard: now, once warmed, and three years on.

An area's design value is that of its highest valid monitor, which controls it. That monitor may lie
just outside the run's region, so every monitor of the run counts.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from data_pipeline import Sources
from data_pipeline.errors import SettingsError
from data_pipeline.forms import Form
from data_pipeline.notes import first_few
from data_pipeline.tables.specs import Choices
from maps import boundaries, project
from maps.grid import CELL
from ozone.analyses import outlook
from ozone.analyses.regions import in_region
from ozone.analyses.trends import WHOLE_REGION, area_means, weather_effects, yearly_rate
from ozone.prepare.areas import Area, load_areas, members, site_key
from ozone.response.design_values import (
    COMPLETE_YEAR,
    check_forms,
    three_year_values,
    with_counties,
    yearly_values,
)
from ozone.response.intervals import BOUNDS, CONFIDENCE
from ozone.response.peaks import warmed_value
from ozone.rows import NEAR_KM, kilometres
from ozone.settings import AREA_KINDS
from ozone.store import upgrades
from ozone.store.saved_run import SavedRun

CASE = ["scenario", "delta"]
EXPECTED = ["expected", "expected_lower", "expected_upper"]
TAILS = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
PART = " (part)"
SLIVER_SHARE = 0.01
SLIVER_SQUARE_METRES = 1e7
"""The lesser of these is as much of an area as simplified outlines can put in the next county."""
AREA_COLUMNS = [
    *("region", "name", "last_year", "design_value", "site", "chance", *CASE, *BOUNDS),
    *("warmed_design_value", "warmed_chance", "cut_needed", "years_of_progress", "warmed_site"),
    *("cut_needed_now", *EXPECTED, "warmed_expected", "yearly_fall", "supported", "monitors"),
    *("kind", "form", "standard", "note"),
]
MONITOR_COLUMNS = [
    *("site", "design_value", *EXPECTED, "chance", *CASE, "warmed_chance", "response_factor"),
    *(*BOUNDS, "warmed_design_value", "supported", "name", "county", "last_year", "form"),
]
BEYOND = "The area reaches beyond this run, and its highest monitor may lie there."
NO_MONITOR = "No monitor has a valid design value."
NO_CHANGE = "The controlling monitor's change is not known."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Judged:
    """An area with the run's monitors in it. Its `kind` is "region", "state" or "area".

    `gap` says which of its monitors the run may lack.
    """

    area: Area
    kind: str
    sites: pd.Index
    gap: str = ""


@dataclass(frozen=True)
class Attainment:
    """The tables `areas`, `monitors` and `history`, and what they were made from.

    `history` has each monitor's valid design values. `source` is the file of areas, if any.
    """

    tables: dict[str, pd.DataFrame]
    areas: list[Judged]
    source: Path | None
    notes: list[str]


def find_attainment(
    study: SavedRun, areas: Any = None, sources: Sources | None = None, columns: Choices = None
) -> Attainment:
    """The standing of the region, its states and any `areas`, under each form of the standard."""
    pollutant = study.settings.pollutant
    check_forms(pollutant)
    if not study.design_value_tables:
        raise upgrades.lacking(study.path, f"warm the design values of {pollutant.label}")
    judged = _region_and_states(study)
    notes = []
    if not upgrades.has_all_monitors(study.record):
        notes.append(
            "This run is from a release that kept no monitor without weather, and no change for "
            f"one outside the region. `ozone rerun {study.path} --out NEW_FOLDER` gives both."
        )
    source = None
    if areas is not None:
        given, source = load_areas(areas, pollutant, sources or Sources(), columns, notes)
        is_catalogue = isinstance(areas, str) and areas.lower() in AREA_KINDS
        kept = _given_areas(study, given, is_users=not is_catalogue)
        judged += kept
        if len(kept) < len(given) and not is_catalogue:
            notes.append(f"{len(given) - len(kept):,} of the areas lie beyond this run's monitors.")

    records = [_Record(study, form) for form in pollutant.forms]
    if not any(len(record.current) for record in records):
        raise SettingsError(
            f"No monitor of {study.path} has a valid design value for its last three years. Repeat "
            "the run with three or more --train-years in a row, from files that have all months."
        )
    effects = weather_effects(study)
    if effects.empty:
        notes.append("No monitor's record is full enough to take the weather out of the outlook.")
    log.info("Finding the outlook for %s areas", f"{len(judged):,}")
    standings = [_Standing(record, effects) for record in records]
    wanted = {site for one in judged for site in one.sites}
    tables = {
        "areas": [standing.area(one) for one in judged for standing in standings],
        "monitors": [standing.monitors() for standing in standings if len(standing.sites)],
        "history": [record.history for record in records],
    }
    joined = {name: pd.concat(parts, ignore_index=True) for name, parts in tables.items()}
    joined["areas"] = joined["areas"].reindex(columns=AREA_COLUMNS)
    for name in ("monitors", "history"):
        joined[name] = joined[name][joined[name]["site"].isin(wanted)].reset_index(drop=True)
    return Attainment(joined, judged, source, notes)


class _Record:
    """What the monitors observed, in one form of the standard."""

    def __init__(self, study: SavedRun, form: Form) -> None:
        self.study = study
        self.form = form
        self.standard = form.level(study.settings.daily_standard)
        yearly = yearly_values(with_counties(study.observed, study.all_monitors), form)
        values = three_year_values(yearly, form, self.standard)
        self.last_year = int(yearly["year"].max())
        valid = values[values["valid"]]
        self.history = valid[["site", "last_year", "design_value", "form"]]
        self.current = valid[valid["last_year"] == self.last_year].set_index("site")

        # An incomplete year counts if it is above the standard, where the regulation counts it.
        has_fewest = yearly["fewest_in_quarter"] >= form.fewest_if_above
        is_above = has_fewest & (form.rounded(yearly["value"]) > self.standard)
        usable = yearly[(yearly["completeness"] >= COMPLETE_YEAR) | is_above]
        years = range(self.last_year + 1 - outlook.RECENT_YEARS, self.last_year + 1)
        self.yearly = usable.pivot(index="site", columns="year", values="value")
        self.yearly = self.yearly.reindex(columns=years)


class _Standing:
    """One form's values at the monitors with a current design value, and those of any area."""

    def __init__(self, record: _Record, effects: pd.DataFrame) -> None:
        self.record = record
        self.study = record.study
        self.form = record.form
        self.sites = record.current.index
        self.cases = pd.MultiIndex.from_product(
            [self.study.fields[name].data.tolist() for name in CASE], names=CASE
        )
        tables = self.study.design_value_tables
        stored = pd.concat([tables["design_values"], tables.get("design_values_nearby")])
        stored = stored[stored["form"] == self.form.name]
        self.bounds = {
            name: stored.pivot(index=CASE, columns="site", values=name)
            .reindex(index=self.cases, columns=self.sites)
            .astype(float)
            for name in BOUNDS
        }
        """Each is (cases, sites)."""

        # The run's weather bears on a yearly value only where the season decides that value.
        in_season = stored["site"][stored["change"].notna()]
        statistic = "mean" if self.form.is_mean else "p98"
        effects = effects[effects["site"].isin(in_season) & (effects["statistic"] == statistic)]
        effects = effects.pivot(index="site", columns="year", values="effect")
        self.effects = effects.reindex_like(record.yearly).astype(float)

    @cached_property
    def outlook(self) -> outlook.Outlook:
        observed = self.record.yearly.loc[self.sites]
        adjusted = observed - self.effects.loc[self.sites].fillna(0)
        places = self.study.all_monitors.set_index("site").loc[self.sites]
        km = kilometres(places["lat"], places["lon"])
        return outlook.forecast(observed, adjusted, km, self.form)

    @cached_property
    def limit(self) -> float:
        """The least value of the outlook that rounds to above the standard."""
        return replace(self.form, truncated=False).least_above(self.record.standard)

    @cached_property
    def supported(self) -> pd.DataFrame:
        """Whether the map supports each monitor's cell, (cases, sites); NaN beyond the map."""
        places = self.study.all_monitors.set_index("site").loc[self.sites]
        x, y = (xr.DataArray(axis, dims="site") for axis in project(places["lat"], places["lon"]))
        field = self.study.fields["supported"].astype(float).where(self.study.filled)
        nearest = field.sel(x=x, y=y, method="nearest")
        in_cell = np.maximum(abs(nearest["x"] - x), abs(nearest["y"] - y)) <= CELL / 2
        by_case = nearest.where(in_cell).sel(delta=self.cases.get_level_values("delta").to_numpy())
        return pd.DataFrame(by_case.transpose("delta", "site").data, self.cases, self.sites)

    def monitors(self) -> pd.DataFrame:
        """This form's rows of ``monitors.csv``."""
        draws = self.outlook.draws.to_numpy()
        half = ndtri(TAILS[1]) * self.outlook.error
        facts = self.record.current.join(self.study.all_monitors.set_index("site")).assign(
            expected=self.outlook.expected,
            expected_lower=self.outlook.expected - half,
            expected_upper=self.outlook.expected + half,
            chance=(draws >= self.limit).mean(axis=0),
        )
        parts = []
        for case, change in self.bounds["change"].iterrows():
            warmed_chance = (draws + change.to_numpy() >= self.limit).mean(axis=0)
            parts.append(
                facts.assign(
                    **dict(zip(CASE, case, strict=True)),
                    **{name: self.bounds[name].loc[case] for name in BOUNDS},
                    warmed_chance=np.where(change.isna(), np.nan, warmed_chance),
                    warmed_design_value=warmed_value(self.form, facts["mean"], change),
                    response_factor=1 + change / facts["mean"].where(facts["mean"] > 0),
                    supported=self.supported.loc[case].astype("boolean"),
                )
            )
        table = pd.concat(parts).sort_index(kind="stable").rename_axis("site").reset_index()
        return _rounded(table[MONITOR_COLUMNS])

    def area(self, judged: Judged) -> pd.DataFrame:
        """An area's rows of ``areas.csv``, one for each case."""
        standard = self.record.standard
        current = self.record.current.loc[self.sites.intersection(judged.sites)]
        rows = pd.DataFrame(index=self.cases).assign(
            region=judged.area.code,
            name=judged.area.name,
            kind=judged.kind,
            form=self.form.name,
            standard=standard,
            last_year=self.record.last_year,
            monitors=len(current),
            note=f"{NO_MONITOR} {judged.gap}".strip(),
        )
        if current.empty:
            return rows.reset_index()
        site = current["mean"].idxmax()
        mean = current["mean"][site]
        design_value = current["design_value"][site]
        draws = self.outlook.draws[current.index].to_numpy()
        highest = draws.max(axis=1)
        lower, upper = np.quantile(highest, TAILS)
        fall = self._yearly_fall(judged.sites)

        # A lower monitor whose change is not known stays where it is.
        known = {name: self.bounds[name][site].notna() for name in BOUNDS}
        moves = {name: self.bounds[name][current.index].fillna(0) for name in BOUNDS}
        warmed = {name: current["mean"] + moves[name] for name in BOUNDS}
        for name in BOUNDS:
            rows[name] = (warmed[name].max(axis=1) - mean).where(known[name])
        warmed_draws = np.array([(draws + move).max(axis=1) for move in moves["change"].to_numpy()])
        with_warming = pd.DataFrame(
            {
                "warmed_site": warmed["change"].idxmax(axis=1),
                "warmed_design_value": warmed_value(self.form, mean, rows["change"]),
                "warmed_chance": (warmed_draws >= self.limit).mean(axis=1),
                "warmed_expected": warmed_draws.mean(axis=1),
            }
        )
        rows = rows.join(with_warming[known["change"]]).assign(
            site=site,
            design_value=design_value,
            chance=(highest >= self.limit).mean(),
            expected=highest.mean(),
            expected_lower=lower,
            expected_upper=upper,
            cut_needed_now=max(design_value - standard, 0),
            cut_needed=lambda rows: (rows["warmed_design_value"] - standard).clip(lower=0),
            yearly_fall=fall,
            years_of_progress=rows["change"] / fall,
            supported=self.supported[site].astype("boolean"),
            note=np.where(known["change"], judged.gap, f"{NO_CHANGE} {judged.gap}".strip()),
        )
        return _rounded(rows.reset_index())

    def _yearly_fall(self, sites: pd.Index) -> float:
        """That of the monitors' mean weather-adjusted value, or NaN if its interval holds zero."""
        adjusted = (self.record.yearly - self.effects).reindex(sites).stack().dropna()
        if adjusted.empty:
            return np.nan
        means = area_means(adjusted, pd.Series(WHOLE_REGION, sites))[WHOLE_REGION]
        rate, _, upper = yearly_rate(means.index.to_numpy(float), means.to_numpy())
        return -rate if upper < 0 else np.nan


def _region_and_states(study: SavedRun) -> list[Judged]:
    """Each has the region's own monitors, so a state that it cuts is named as a part."""
    region = study.grid.region
    monitors = study.all_monitors[study.all_monitors["inside"]].set_index("site")
    whole = Area(WHOLE_REGION, region.name, shape=region.geometry)
    states = in_region(boundaries.states(), study)
    unread = states["name"][~states.index.isin(study.all_monitors["county"].str[:2])]
    gap = f"The run has no monitor in {first_few(unread, 4)}." if len(unread) else ""
    judged = [Judged(whole, "region", monitors.index, gap)]
    for code, state in states.iterrows():
        shape = state.geometry
        if not region.states:
            shape = state.geometry.intersection(region.geometry).buffer(0)
        is_part = shape.area < 0.999 * state.geometry.area
        sites = monitors.index[monitors["county"].str[:2] == code]
        area = Area(str(code), state["name"], shape=shape)
        judged.append(_marked(Judged(area, "state", sites), is_part))
    return judged


def _given_areas(study: SavedRun, areas: Sequence[Area], is_users: bool) -> list[Judged]:
    """The areas with their monitors. One that the run cannot see whole is named as a part.

    A run has the monitors within `NEAR_KM` of its region, in the states that its files cover. Of
    an agency's list, only areas with a monitor in the region are kept.
    """
    monitors = study.all_monitors
    counties = boundaries.counties()
    region = study.grid.region.geometry
    reach = region.simplify(1000).buffer(1000 * NEAR_KM)
    is_read = counties.index.str[:2].isin(monitors["county"].str[:2])
    is_seen = (is_read & counties.covered_by(reach)) | counties.covered_by(region.buffer(1000))
    unseen = counties.geometry[~is_seen]

    judged = []
    for area, held in zip(areas, members(areas, monitors), strict=True):
        coded = [site_key(site)[:5] for site in area.sites if len(site_key(site)) == 9]
        is_part = unseen.index.isin([*area.counties, *coded]).any()
        if area.shape is not None:
            beyond = unseen[unseen.intersects(area.shape)].intersection(area.shape)
            sliver = min(SLIVER_SHARE * area.shape.area, SLIVER_SQUARE_METRES)
            is_part = (beyond.area > sliver).any()
        is_near = held.any() or not is_part
        if (held & monitors["inside"]).any() or (is_users and is_near):
            listed = set(map(site_key, area.sites))
            gap = ""
            if absent := sorted(listed - set(monitors["site"][held].map(site_key))):
                gap = (
                    f"The run has no record of {len(absent):,} of the {len(listed):,} monitors "
                    f"listed for it: {first_few(absent, 3)}."
                )
            sites = pd.Index(monitors["site"][held])
            judged.append(_marked(Judged(area, "area", sites, gap), is_part))
    if not any(len(one.sites) for one in judged):
        raise SettingsError(
            f"None of the areas ({first_few([area.name for area in areas], 3)}) has a monitor of "
            f"this run, which covers {study.grid.region.name}."
        )
    return judged


def _marked(judged: Judged, is_part: bool) -> Judged:
    """An area of which the run has only a part says so in its name."""
    if not is_part:
        return judged
    area = replace(judged.area, name=judged.area.name + PART)
    return replace(judged, area=area, gap=f"{BEYOND} {judged.gap}".strip())


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    """To well within what the numbers can tell, and with a user's Δ left as it is."""
    return table.round(dict.fromkeys(table.columns.difference(CASE), 4))
