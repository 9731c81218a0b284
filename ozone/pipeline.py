"""The whole study: read → fit → map the response → write → report."""

from __future__ import annotations

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from data_pipeline.covariates import RELATIVE_HUMIDITY, TEMPERATURES
from data_pipeline.errors import OzoneError, SettingsError
from data_pipeline.files import fingerprint
from maps import MapError, Region
from ozone.analyses.regions import write_regions
from ozone.cluster import preload, return_freed_memory, share
from ozone.fit.fitted import FittedModels
from ozone.fit.jobs import FitCache, client_if_local, cluster_for, train_all
from ozone.fit.plan import Plan
from ozone.prepare.checks import check_inputs
from ozone.prepare.demo import with_inputs
from ozone.prepare.preparation import Training, prepare_target, prepare_training
from ozone.prepare.target import Target, WeatherYears
from ozone.prepare.warming import Ensemble, read_warming, warming_paths
from ozone.prepare.weights import CENSUS, Population, load_population
from ozone.report.figures import drawing_figures
from ozone.report.page import write_report
from ozone.report.rasters import write_rasters
from ozone.report.summary import write_summary
from ozone.response.counterfactual import threshold_for
from ozone.response.diagnostics import diagnostics_table, differences_table
from ozone.response.intervals import with_intervals
from ozone.response.mapping import Mapper, map_fields
from ozone.response.monitors import MonitorTables
from ozone.response.scenarios import Scenario, scenarios_for
from ozone.response.spread import model_range
from ozone.response.support import Support, find_support
from ozone.settings import Settings
from ozone.store.contents import OPTIONAL_FILES, analysis_folders, matching
from ozone.store.fields import on_grid, write_fields
from ozone.store.models import earlier_fits, write_models
from ozone.store.provenance import files_read
from ozone.store.record import Record, Stopwatch, describe, write_json
from ozone.store.saved_run import SavedRun
from ozone.store.staging import check_writable, staged
from ozone.store.tables import (
    with_pathways,
    without_ozone_form,
    write_by_scenario,
    write_csv,
    write_data,
)
from ozone.study import Study

if TYPE_CHECKING:
    from distributed import Client, Future

FEWEST_SOUND_REFITS = 5
MOST_READINGS_SHOWN = 4
OUTLINE_METRES = 25  # A region's stored outline is simplified by less than this.

log = logging.getLogger(__name__)


def run_study(
    settings: Settings,
    *,
    client: Client | None = None,
    figures: bool = True,
    reuse_fits: bool = True,
    command: str = "",
) -> Study:
    """Run a study, write its folder whole, and open it.

    Parameters
    ----------
    settings : Settings
        The study.
    client : distributed.Client, optional
        A Dask client to work on, which is left open. Its workers need one thread each and, unless
        the settings name a ``scheduler``, this machine's files. By default a cluster is started.
    figures : bool
        Draw ``maps/``, which is most of a small run's time. ``ozone report`` can draw them later.
    reuse_fits : bool
        Take the fits that the cache or the folder already has for the same rows and seed.
    command : str
        How the run was started, for its record.

    Returns
    -------
    Study

    Examples
    --------
    >>> settings = ozone.Settings(demo=True, region="Ohio", out="ohio")
    >>> study = ozone.run_study(settings, figures=False)  # doctest: +SKIP
    """
    clock = Stopwatch()
    out = settings.folder
    check_writable(out)
    weather_plan = check_inputs(settings)
    patterns = warming_paths(settings)
    people = None
    if settings.weights:
        people = load_population(settings.weights, settings.sources, settings.column)

    with cluster_for(settings, client) as (client, device):
        local_client = client_if_local(client, settings)
        with clock.stage("read"), with_inputs(settings) as sourced:
            training = prepare_training(sourced, local_client, plan=weather_plan)
            _check_default_folder(settings, training.grid.region)
            ensemble, warming_notes = read_warming(settings, patterns, training.cells)
            target, years, target_notes = prepare_target(sourced, training)
        record = describe(settings, training, command, target_notes, warming_notes)
        record["cells_without_weather"] = target.cells_without_weather
        record["device"] = device
        record["climate_models"] = ensemble.models if ensemble else []
        if people and people.source == CENSUS:
            record["inputs"].append(fingerprint(people.path))

        scenarios = scenarios_for(training.covariates, ensemble.mean if ensemble else None)
        support = find_support(training.rows, target, settings.delta, scenarios[0])
        plan = Plan.of(settings, training.rows, training.covariates)
        run = _Run(
            settings, client, training, target, years, ensemble, scenarios, support, plan, record
        )
        run.announce()
        return_freed_memory()
        rows = share(client, training.rows)
        with clock.stage("fit"):
            models, keys = run.fit(rows, reuse_fits)
        with clock.stage("map"):
            fields, tables = run.map(rows, models)
        del rows
        return_freed_memory()
        client.run(return_freed_memory, on_error="ignore")
        if figures and local_client:
            preload(client, "maps.figure", "matplotlib.backends.backend_pdf")

        with staged(
            out,
            owner="run",
            whole=True,
            outdated=lambda: matching(out, OPTIONAL_FILES),
            inputs=files_read(record),
        ) as folder:
            # Another run may have ended since the first check.
            _check_default_folder(settings, training.grid.region)
            with clock.stage("write"):
                fields = {name: on_grid(field, training.grid) for name, field in fields.items()}
                refits = fields.pop("refits", None)
                run.write(folder, fields, tables)
                write_models(folder, models, training.normals, keys)
            del fields, tables
            saved = SavedRun(folder)
            drawing = drawing_figures(saved, folder, local_client)
            with clock.stage("figures"), drawing if figures else nullcontext():
                with ThreadPoolExecutor(1) as beside, clock.stage("regions"):
                    # The largest file is written while it is used, and is not read back.
                    saved.refit_fields = refits
                    written = beside.submit(run.write_netcdf, folder, "refits", refits)
                    run.tabulate(saved, people)
                    written.result()
                del refits, saved.refit_fields
                run.present(saved, clock)
            write_json(record | {"timings": clock.read()}, folder / "run.json")
    return Study(out)


@dataclass(frozen=True)
class _Run:
    """What was read and planned. Its methods are the later stages, in their order."""

    settings: Settings
    client: Client
    training: Training
    target: Target
    years: WeatherYears
    ensemble: Ensemble | None
    scenarios: list[Scenario]
    support: Support
    plan: Plan
    record: Record

    def announce(self) -> None:
        """Say how the inputs were read, and what is in doubt, before the long work."""
        record = self.record
        refits = record["settings"]["refits"] = len(self.plan.parts)
        record["warnings"] += self.support.warnings(self.settings.delta, len(self.training.cells))
        if 0 < refits < FEWEST_SOUND_REFITS:
            record["warnings"].append(
                f"With {refits} refits the intervals are wide, and the uniform band "
                f"too wide to use. Use --refits {FEWEST_SOUND_REFITS} or more for a report."
            )
        # A user's own table can be misread, so how it was read is shown without being asked for.
        is_own = not all(table["from_epa"] for table in record["monitor_tables"])
        shown = MOST_READINGS_SHOWN if is_own else 0
        for count, reading in enumerate(record["readings"]):
            log.log(logging.INFO if count < shown else logging.DEBUG, reading)
        for warning in record["warnings"]:
            log.warning(warning)
        log.info(
            f"Training on {record['training_rows']:,} rows at {record['training_sites']:,} sites, "
            f"to map {record['region']}"
        )

    def fit(self, rows: Future, reuse: bool) -> tuple[FittedModels, dict[str, str]]:
        """The models, and their files' names by their keys in the cache."""
        settings = self.settings
        tables = {
            name: self.training.rows.complete(inputs)
            for name, inputs in self.plan.covariates.items()
        }
        earlier = earlier_fits(settings.folder)
        cache = FitCache.of(tables, settings.sources.cache_dir, earlier)
        del tables
        files, reused = train_all(self.client, rows, self.plan, cache, self.record["device"], reuse)
        self.record["fits"] = len(files)
        self.record["fits_reused"] = reused
        keys = {cache.key(fit): fit.name for fit in files}
        return FittedModels.of(self.plan, files), keys

    def map(
        self, rows: Future, models: FittedModels
    ) -> tuple[dict[str, xr.Dataset], dict[str, pd.DataFrame]]:
        """The NetCDF files' variables and the CSV files' tables, each by its file's stem."""
        settings = self.settings
        training = self.training
        periods = self.target.periods
        mapper = Mapper(
            self.scenarios,
            settings.quantiles,
            settings.delta,
            threshold=threshold_for(settings.least_exceedance, training.rows.value),
            mask=training.grid.mask,
            extreme=settings.pollutant.evf_threshold,
            seed=settings.seed,
        )
        shared = share(self.client, models)
        monitors = MonitorTables(
            self.client, shared, rows, self.plan, training, settings, self.scenarios
        )
        mapped = map_fields(
            self.client,
            mapper,
            models,
            shared,
            rows,
            self.target,
            self.years,
            self.ensemble,
            self.record["device"],
        )

        cells = len(training.cells)
        estimates = with_intervals(mapped.estimates, mapped.refits, cells)
        estimates["supported"] = (("delta", "place"), self.support.supported)
        estimates["monitor_distance"] = ("place", self.support.distance_km.astype("f4"))
        fields = {}
        if mapped.by_model is not None:
            estimates.update(model_range(mapped.by_model, self.scenarios))
            fields["ensemble"] = xr.Dataset({"model_change": mapped.by_model})
        response = fields["response"] = estimates.isel(place=slice(cells))
        if self.ensemble:
            change = self.ensemble.mean.change
            axes = {"temperature": list(TEMPERATURES), "month": periods[:-1]}
            warming = [change[name] for name in TEMPERATURES]
            response["warming"] = xr.DataArray(warming, axes, (*axes, "place"))
            if RELATIVE_HUMIDITY in change:
                response["humidity_change"] = (("month", "place"), change[RELATIVE_HUMIDITY])

        at_monitors = {"place": slice(cells, None)}
        refits_at_monitors = None
        if mapped.refits is not None:
            fields["refits"] = mapped.refits
            refits_at_monitors = mapped.refits.isel(at_monitors)
        silu, relu = mapped.resampled.values()
        tables = {
            "diagnostics": diagnostics_table(mapped.resampled, periods),
            "differences": differences_table(silu - relu, periods),
            **monitors.tables(estimates.isel(at_monitors), refits_at_monitors),
        }
        return fields, tables

    def write(
        self, folder: Path, fields: dict[str, xr.Dataset], tables: dict[str, pd.DataFrame]
    ) -> None:
        """Write the results, from which all the rest can be made again."""
        log.info("Writing the results, the figures and the report")
        training = self.training
        pollutant = self.settings.pollutant
        for name, variables in fields.items():
            self.write_netcdf(folder, name, variables)
        for name, table in tables.items():
            table = with_pathways(table, self.settings.futures)
            if name in ("sites", "exceedances"):
                write_by_scenario(table, folder, name)
            else:
                write_csv(without_ozone_form(table, pollutant), folder / f"{name}.csv")
        write_data(folder, training.rows, training.joined.observed, training.all_sites)
        write_json(self.record, folder / "run.json")

    def write_netcdf(self, folder: Path, name: str, variables: xr.Dataset | None) -> None:
        if variables is None:
            return
        record = self.record
        label = self.settings.pollutant.label
        title = f"Response of {label} to warming in {record['region']}, {self.settings.year}"
        about = {
            "title": f"SYNTHETIC DATA. {title}" if record["synthetic"] else title,
            "history": f"{record['created']} {record['command']}",
            "references": "; ".join(record["credits"]),
        }
        write_fields(variables, self.training.grid, folder / f"{name}.nc", self.settings, about)

    def tabulate(self, saved: SavedRun, people: Population | None) -> None:
        """Write the regional tables."""
        warnings = write_regions(saved, saved.path, self.settings.polygons, people)
        for warning in warnings:
            log.warning(warning)
        self.record["warnings"] += warnings
        self.record["regional_warnings"] = warnings

    def present(self, saved: SavedRun, clock: Stopwatch) -> None:
        """Write the rasters, the summary and the report, from the saved results alone."""
        with clock.stage("rasters"):
            write_rasters(saved, saved.path)
        with clock.stage("report"):
            write_summary(saved, saved.path)
            write_report(saved, saved.path, earlier=analysis_folders(self.settings.folder))


def _check_default_folder(settings: Settings, region: Region) -> None:
    """Refuse to replace a study of another region in a folder that the user did not choose."""
    if settings.out:
        return
    try:
        held = SavedRun(settings.folder).grid.region
    except (OzoneError, MapError):
        return  # No run is there, or a damaged one, which is mended by repeating it.
    if held.states and region.states:
        is_same = set(held.states) == set(region.states)
    else:
        is_same = all(
            outer.geometry.buffer(OUTLINE_METRES).covers(inner.geometry)
            for outer, inner in ((held, region), (region, held))
        )
    if not is_same:
        raise SettingsError(
            f"{settings.folder} holds a study of another region ({held.name}), which this one "
            f"({region.name}) would replace. Give --out a new folder, or --out {settings.folder} "
            "to replace it."
        )
