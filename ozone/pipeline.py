"""The whole study: fetch → read → join → fit → shift → summarise → write."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from maps import read_polygons, read_weights
from ozone.analyses.monitors import MonitorTasks, monitor_tables
from ozone.analyses.regions import write_regions
from ozone.data.demo import with_inputs
from ozone.data.preparation import Training, prepare_target, prepare_training
from ozone.present.figures import drawing_figures
from ozone.present.rasters import write_rasters
from ozone.present.report.page import write_report
from ozone.response.counterfactual import Target
from ozone.response.diagnostics import diagnostics_table, differences_table
from ozone.response.exceedance import threshold_for
from ozone.response.mapping import MappingTask, map_all
from ozone.response.support import find_support
from ozone.run_folder.fields import Results
from ozone.run_folder.model_files import earlier_fits, write_models
from ozone.run_folder.record import Stopwatch, describe, write_record
from ozone.run_folder.tables import write_csv
from ozone.runtime.cluster import connect, preload, resolve_device, share
from ozone.runtime.staging import check_writable, staged
from ozone.settings import Settings
from ozone.study import Study, load
from ozone.training.jobs import FitCache, train_all
from ozone.training.plan import Fit, Plan

if TYPE_CHECKING:
    from distributed import Client, Future

FEWEST_SOUND_REFITS = 5

log = logging.getLogger(__name__)


def run_study(settings: Settings, *, command: str = "") -> Study:
    """Run a study, write its folder and open it. ``command`` is kept in the record."""
    clock = Stopwatch()
    check_writable(settings.folder)
    if settings.polygons:
        read_polygons(settings.polygons)
    if settings.weights:
        read_weights(settings.weights)
    with working(settings) as (client, device):
        with clock.stage("read"), with_inputs(settings) as sourced:
            training = prepare_training(sourced, local(client, settings))
            target, found = prepare_target(sourced, training, local(client, settings))
        record = describe(settings, training, command, found)
        _Run(settings, client, device, training, target, record, clock).finish()
    return load(settings.folder)


@contextmanager
def working(settings: Settings) -> Iterator[tuple[Client, str]]:
    """The cluster, and the device that its workers will use."""
    with connect(settings.workers, settings.scheduler) as client:
        preload(client, "ozone.model.storage")
        device = client.submit(resolve_device, settings.device, pure=False).result()
        yield client, device


def local(client: Client, settings: Settings) -> Client | None:
    """The client, if its workers can open this machine's files."""
    return None if settings.scheduler else client


class _Run:
    """The stages after reading."""

    def __init__(
        self,
        settings: Settings,
        client: Client,
        device: str,
        training: Training,
        target: Target,
        record: dict[str, Any],
        clock: Stopwatch,
    ) -> None:
        self.settings, self.client, self.device = settings, client, device
        self.training, self.target, self.record, self.clock = training, target, record, clock
        self.plan = Plan.of(settings, training.rows)
        self.support = find_support(training.rows, target, settings.delta)
        earlier = earlier_fits(settings.folder)
        self.fit_cache = FitCache.of(training.rows, settings.sources.cache_dir, earlier)

    def finish(self) -> None:
        self._announce()
        rows = share(self.client, self.training.rows)
        with self.clock.stage("fit"):
            files, reused = train_all(
                self.client, rows, self.plan.fits, self.fit_cache, self.device
            )
        self.record |= {"device": self.device, "fits": len(files), "fits_reused": reused}
        self.record["settings"]["refits"] = len(self.plan.parts)
        with self.clock.stage("map"):
            results, tables = self._map(rows, files)
        if local(self.client, self.settings):
            preload(self.client, "maps.plotting.figure", "matplotlib.backends.backend_pdf")
        with staged(self.settings.folder, owner="run", whole=True) as folder:
            with self.clock.stage("write"):
                self._write(folder, results, tables, files)
            del results, tables, rows
            self._present(folder)

    def _announce(self) -> None:
        record = self.record
        record["warnings"] += self.support.warnings(self.settings.delta, len(self.training.cells))
        if 0 < len(self.plan.parts) < FEWEST_SOUND_REFITS:
            record["warnings"].append(
                f"With {len(self.plan.parts)} refits the intervals are wide, and the uniform band "
                f"too wide to use. Use --refits {FEWEST_SOUND_REFITS} or more for a report."
            )
        for warning in record["warnings"]:
            log.warning(warning)
        rows, sites = f"{record['training_rows']:,}", f"{record['training_sites']:,}"
        log.info("Training on %s rows at %s sites, to map %s", rows, sites, record["region"])

    def _map(
        self, rows: Future, files: dict[Fit, bytes]
    ) -> tuple[Results, dict[str, pd.DataFrame]]:
        settings, target, grid = self.settings, self.target, self.training.grid
        pattern = target.pattern[:, len(self.training.cells) :]
        tasks = MonitorTasks(self.plan, files, settings.quantiles, settings.delta, pattern)
        pending = tasks.submit(self.client, rows)
        sweep = MappingTask(
            files=(),
            device=self.device,
            levels=settings.quantiles,
            deltas=settings.delta,
            threshold=threshold_for(self.record["pollutant"]["standard"], self.training.rows.value),
            mask=grid.mask,
            extreme=settings.pollutant.evf_threshold,
            seed=settings.seed,
        )
        size = target.weather[..., 0].size
        fields = map_all(self.client, share(self.client, target), size, self.plan, files, sweep)
        results = Results.gather(settings, grid, target, self.plan, fields, self.support)
        silu, relu = fields.resampled.values()
        return results, {
            "diagnostics": diagnostics_table(fields.resampled, target.periods),
            "differences": differences_table(silu - relu, target.periods),
            **monitor_tables(
                self.training.joined, results.at_monitors, self.client.gather(pending)
            ),
        }

    def _write(
        self,
        folder: Path,
        results: Results,
        tables: dict[str, pd.DataFrame],
        files: dict[Fit, bytes],
    ) -> None:
        log.info("Writing the results")
        record, label = self.record, self.settings.pollutant.label
        title = f"Response of {label} to warming in {record['region']}, {self.settings.year}"
        about = {
            "title": ("SYNTHETIC DATA. " if record["synthetic"] else "") + title,
            "history": f"{record['created']} {record['command']}",
            "references": "; ".join(record["credits"]),
        }
        results.write(folder, about)
        for name, table in tables.items():
            write_csv(table, folder / f"{name}.csv")
        write_models(folder, self.plan, files, self.fit_cache, self.training.normals)
        self._write_record(folder)

    def _present(self, folder: Path) -> None:
        settings, study = self.settings, load(folder)
        log.info("Writing the regional tables, rasters, figures and report")
        with self.clock.stage("regions"):
            warnings = write_regions(study, folder, settings.polygons, settings.weights)
        for warning in warnings:
            log.warning(warning)
        self.record["warnings"] += warnings
        with (
            self.clock.stage("figures"),
            drawing_figures(study, folder, local(self.client, settings)),
        ):
            with self.clock.stage("rasters"):
                write_rasters(study, folder)
            with self.clock.stage("report"):
                write_report(study, folder)
        self._write_record(folder)

    def _write_record(self, folder: Path) -> None:
        write_record(self.record | {"timings": self.clock.read()}, folder / "run.json")
