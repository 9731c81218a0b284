"""The whole study: fetch → read → join → fit → shift → summarise → write."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from data_pipeline.errors import OzoneError, SettingsError
from data_pipeline.files import fingerprint
from maps import MapError, Region
from ozone.analyses.regions import write_regions
from ozone.cluster import give_back_memory, preload, share
from ozone.fit.fitted import FittedModels
from ozone.fit.jobs import FitCache, local, train_all, working
from ozone.fit.plan import Plan
from ozone.prepare.checks import check_inputs
from ozone.prepare.demo import with_inputs
from ozone.prepare.preparation import Training, prepare_target, prepare_training
from ozone.prepare.target import Target, WeatherYears
from ozone.prepare.warming import warming_field
from ozone.prepare.weights import CENSUS, Population, load_population
from ozone.recipes import HUMIDITY_MODEL
from ozone.report.figures import drawing_figures
from ozone.report.page import write_report
from ozone.report.rasters import write_rasters
from ozone.response.counterfactual import threshold_for
from ozone.response.diagnostics import diagnostics_table, differences_table
from ozone.response.mapping import Mapper, label_fields, map_all, with_uncertainty
from ozone.response.monitors import monitor_tables, observed_tables, submit_monitor_tasks
from ozone.response.peaks import with_bounds
from ozone.response.scenarios import HUMIDITY_SCENARIOS, TEMPERATURE_ONLY, WarmingField
from ozone.response.support import find_support
from ozone.settings import Settings
from ozone.store.contents import OPTIONAL_FILES, analysis_folders, matching
from ozone.store.files import earlier_fits, write_csv, write_data, write_fields, write_models
from ozone.store.provenance import files_read
from ozone.store.record import Record, Stopwatch, describe, write_record
from ozone.store.saved_run import SavedRun
from ozone.store.staging import check_writable, staged
from ozone.study import Study, load

if TYPE_CHECKING:
    from distributed import Client, Future

FEWEST_SOUND_REFITS = 5
OUTLINE_METRES = 25  # A region's stored outline is simplified by less than this.

log = logging.getLogger(__name__)


def run_study(settings: Settings, *, command: str = "", reuse_fits: bool = True) -> Study:
    """Run a study, write its folder and open it. ``command`` is kept in the record.

    Without ``reuse_fits`` every network is trained, even if the cache or the folder has it.
    """
    clock = Stopwatch()
    check_writable(settings.folder)
    plan, people = check_inputs(settings), None
    if settings.weights:
        people = load_population(settings.weights, settings.sources, settings.column)
    with working(settings) as (client, device):
        with clock.stage("read"), with_inputs(settings) as sourced:
            training = prepare_training(sourced, local(client, settings), plan=plan)
            _check_default_folder(settings, training.grid.region)
            field, readings, doubts = warming_field(settings, training.cells)
            target, years, found = prepare_target(sourced, training)
        record = describe(settings, training, command, found)
        record["readings"] += readings
        record["warnings"] += doubts
        record["device"] = device
        if people and people.source == CENSUS:
            record["inputs"].append(fingerprint(people.path))
        _Run(settings, client, training, target, years, field, record, clock, reuse_fits).finish(
            people
        )
    return load(settings.folder)


def _check_default_folder(settings: Settings, region: Region) -> None:
    """Refuse to replace a study of another region in a folder that the user did not choose."""
    if settings.out:
        return
    try:
        held = SavedRun(settings.folder).grid.region
    except (OzoneError, MapError):
        return  # No run is there, or a damaged one, which is mended by repeating it.
    if not (_covers(held, region) and _covers(region, held)):
        raise SettingsError(
            f"{settings.folder} holds a study of another region ({held.name}), which this one "
            f"({region.name}) would replace. Give --out a new folder, or --out {settings.folder} "
            "to replace it."
        )


def _covers(outer: Region, inner: Region) -> bool:
    if outer.states and inner.states:
        return set(outer.states) >= set(inner.states)
    return bool(outer.geometry.buffer(OUTLINE_METRES).covers(inner.geometry))


@dataclass
class _Run:
    """The stages after reading."""

    settings: Settings
    client: Client
    training: Training
    target: Target
    years: WeatherYears
    field: WarmingField | None
    record: Record
    clock: Stopwatch
    reuse_fits: bool

    def __post_init__(self) -> None:
        rows, scenario = self.training.rows, TEMPERATURE_ONLY.over(self.field)
        self.plan = Plan.of(self.settings, rows, self.training.covariates)
        self.support = find_support(rows, self.target, self.settings.delta, scenario)

    def finish(self, people: Population | None) -> None:
        self._announce()
        rows = share(self.client, self.training.rows)
        with self.clock.stage("fit"):
            models, keys = self._fit(rows)
        with self.clock.stage("map"):
            fields, tables = self._map(rows, models)
        del rows
        give_back_memory(self.client)
        if local(self.client, self.settings):
            preload(self.client, "maps.figure", "matplotlib.backends.backend_pdf")
        out = self.settings.folder
        with staged(
            out,
            owner="run",
            whole=True,
            outdated=lambda: matching(out, OPTIONAL_FILES),
            inputs=files_read(self.record),
        ) as folder:
            _check_default_folder(self.settings, self.training.grid.region)  # a run may have ended
            with self.clock.stage("write"):
                self._write(folder, fields, tables)
                write_models(folder, models, self.training.normals, keys)
            del fields, tables
            give_back_memory(self.client)
            self._present(folder, people)

    def _announce(self) -> None:
        record, refits = self.record, len(self.plan.parts)
        record["settings"]["refits"] = refits
        record["warnings"] += self.support.warnings(self.settings.delta, len(self.training.cells))
        if 0 < refits < FEWEST_SOUND_REFITS:
            record["readings"].append(
                f"With {refits} refits the intervals are wide, and the uniform band "
                f"too wide to use. Use --refits {FEWEST_SOUND_REFITS} or more for a report."
            )
        for reading in record["readings"]:
            log.info(reading)
        for warning in record["warnings"]:
            log.warning(warning)
        rows, sites = f"{record['training_rows']:,}", f"{record['training_sites']:,}"
        log.info("Training on %s rows at %s sites, to map %s", rows, sites, record["region"])

    def _fit(self, rows: Future) -> tuple[FittedModels, dict[str, str]]:
        """The models, and their files' names by their keys in the cache."""
        settings, covariates = self.settings, self.plan.covariates
        tables = {name: self.training.rows.complete(covariates[name]) for name in covariates}
        cache = FitCache.of(tables, settings.sources.cache_dir, earlier_fits(settings.folder))
        del tables
        files, reused = train_all(
            self.client, rows, self.plan, cache, self.record["device"], self.reuse_fits
        )
        self.record["fits"], self.record["fits_reused"] = len(files), reused
        return FittedModels.of(self.plan, files), {cache.key(fit): fit.name for fit in files}

    def _map(
        self, rows: Future, models: FittedModels
    ) -> tuple[dict[str, xr.Dataset], dict[str, pd.DataFrame]]:
        """The NetCDF files' variables and the CSV files' tables, each by its file's stem."""
        settings, client, training, target = self.settings, self.client, self.training, self.target
        humid = HUMIDITY_SCENARIOS if HUMIDITY_MODEL in models.names else []
        scenarios = [scenario.over(self.field) for scenario in (TEMPERATURE_ONLY, *humid)]
        mapper = Mapper(
            settings.quantiles,
            settings.delta,
            self.field,
            threshold=threshold_for(settings.least_exceedance, training.rows.value),
            mask=training.grid.mask,
            extreme=settings.pollutant.evf_threshold,
            seed=settings.seed,
            device=self.record["device"],
        )
        shared, inside = share(client, models), training.sites["inside"].to_numpy()
        mapping = map_all(client, mapper, models, shared, rows, target, self.years)
        pending = submit_monitor_tasks(client, shared, rows, self.plan, settings, scenarios, inside)
        observed = observed_tables(training.joined.observed, training.sites, settings)
        fields = label_fields(mapping, mapper, target, self.years.years, models.parts)
        del mapping
        give_back_memory(client)
        cells = len(training.cells)
        estimates = with_uncertainty(fields, self.support, cells)
        monitors = {"place": slice(cells, None)}
        at_monitors = estimates.isel(monitors)
        computed = client.gather(pending)
        errors = None if fields.refits is None else fields.refits.isel(monitors)
        computed["peaks"] = with_bounds(computed["peaks"], errors)
        silu, relu = fields.resampled.values()
        tables = {
            "diagnostics": diagnostics_table(fields.resampled, target.periods),
            "differences": differences_table(silu - relu, target.periods),
            **monitor_tables(
                training.sites, at_monitors, computed | observed, settings.daily_standard
            ),
        }
        response = estimates.isel(place=slice(cells))
        if self.field:
            axes = {"temperature": list(self.field.change), "month": target.periods[:-1]}
            warming = list(self.field.change.values())
            response["warming"] = xr.DataArray(warming, axes, (*axes, "place"))
        refits = {} if fields.refits is None else {"refits": fields.refits}
        return {"response": response, **refits}, tables

    def _write(
        self, folder: Path, fields: dict[str, xr.Dataset], tables: dict[str, pd.DataFrame]
    ) -> None:
        log.info("Writing the results")
        record, training, pollutant = self.record, self.training, self.settings.pollutant
        title = (
            f"Response of {pollutant.label} to warming in {record['region']}, {self.settings.year}"
        )
        about = {
            "title": ("SYNTHETIC DATA. " if record["synthetic"] else "") + title,
            "history": f"{record['created']} {record['command']}",
            "references": "; ".join(record["credits"]),
        }
        for name, variables in fields.items():
            path, scaled = folder / f"{name}.nc", self.field is not None
            write_fields(
                variables, training.grid, path, unit=pollutant.unit, scaled=scaled, about=about
            )
        for name, table in tables.items():
            write_csv(table, folder / f"{name}.csv")
        write_data(folder, training.rows, training.joined.observed, training.sites)
        self._write_record(folder)

    def _present(self, folder: Path, people: Population | None) -> None:
        settings, run = self.settings, SavedRun(folder)
        log.info("Writing the regional tables, rasters, figures and report")
        with (
            self.clock.stage("figures"),
            drawing_figures(run, folder, local(self.client, settings)),
        ):
            with self.clock.stage("regions"):
                warnings = write_regions(run, folder, settings.polygons, people)
            for warning in warnings:
                log.warning(warning)
            self.record["warnings"] += warnings
            with self.clock.stage("rasters"):
                write_rasters(run, folder)
            with self.clock.stage("report"):
                write_report(run, folder, earlier=analysis_folders(settings.folder))
        self._write_record(folder)

    def _write_record(self, folder: Path) -> None:
        self.record["timings"] = self.clock.read()
        write_record(self.record, folder / "run.json")
