"""Time the national run beside the paper's recipe. Run it on a quiet machine with two cores.

    python benchmarks/national.py [run] [workers] [kernel]

run      the whole command from an empty cache, with and without intervals, and its peak memory
workers  the refits on two workers against one, three times over
kernel   training and prediction as shares of one core's matrix-multiply rate
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

import psutil
import torch
from national_data import LEVELS, STUDY

from ozone.data.preparation import prepare_target, prepare_training
from ozone.model.networks import NetworkMethod
from ozone.model.recipes import MAIN_MODEL, NETWORKS, RECIPES
from ozone.model.rows import Rows
from ozone.response.counterfactual import respond
from ozone.runtime.cluster import connect, one_thread, preload, share
from ozone.settings import Settings
from ozone.training.jobs import FitCache, train_all
from ozone.training.plan import Plan

WORKERS, REPEATS = 2, 3


def timed(task: Callable[[], object]) -> float:
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def paper_seconds(rows: Rows) -> float:
    """One epoch of each network, scaled to 200 epochs of four levels, shared by the workers."""
    recipe = RECIPES["paper"]

    def fit(name: str, epochs: int) -> float:
        return timed(lambda: NetworkMethod(name, replace(recipe, epochs=epochs), (0.5,)).fit(rows))

    with one_thread():
        epochs = [fit(name, 2) - fit(name, 1) for name in NETWORKS]  # without the set-up
    print("Paper recipe, one epoch:", ", ".join(f"{seconds:.1f} s" for seconds in epochs))
    return sum(epochs) * (recipe.epochs or 0) * len(LEVELS) / WORKERS


def whole_run(folder: Path, *flags: str) -> tuple[float, float, dict[str, float]]:
    """Seconds, the peak of all processes' summed resident memory in GB, and the run's stages."""
    study = [f"--{name.replace('_', '-')}={value}" for name, value in STUDY.items()]
    places = [f"--out={folder / 'out'}", f"--cache={folder / 'cache'}"]
    command = [sys.executable, "-m", "ozone.run", *study, "--delta", "0.5", "1.0", "1.5"]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([*command, *places, *flags], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.2)
    seconds = time.perf_counter() - start
    record = json.loads((folder / "out" / "run.json").read_text(encoding="utf-8"))
    return seconds, peak / 1e9, record["timings"]


def run(settings: Settings) -> None:
    paper = paper_seconds(prepare_training(settings).rows)
    print(f"Paper recipe on {WORKERS} workers: {paper:,.0f} s")
    for label, flags in {"With intervals": (), "--refits 0": ("--refits", "0")}.items():
        with tempfile.TemporaryDirectory() as folder:
            options = (f"--workers={WORKERS}", "--device=cpu", *flags)
            seconds, peak, stages = whole_run(Path(folder), *options)
        added = stages["regions"] + stages["report"]
        print(f"{label}: {seconds:.0f} s = 1/{paper / seconds:.0f} of it, peak {peak:.2f} GB")
        print(f"  regions and report add at most {added / (seconds - added):.1%}: {stages}")


def refit_seconds(settings: Settings, rows: Rows, count: int) -> float:
    """The refits on so many workers. Imports and the table's transfer are done beforehand."""
    plan = Plan.of(settings, rows)
    fits = [fit for model in plan.refits(plan.main[MAIN_MODEL]) for fit in model]
    brief = [
        replace(fits[0], recipe=replace(fits[0].recipe, steps=1), seed=s) for s in range(count)
    ]
    with connect(count) as client, tempfile.TemporaryDirectory() as cache:
        table, fit_cache = share(client, rows), FitCache.of(rows, Path(cache))
        preload(client, "ozone.model.storage")
        train_all(client, table, brief, fit_cache, "cpu")
        return timed(lambda: train_all(client, table, fits, fit_cache, "cpu"))


def workers(settings: Settings) -> None:
    rows = prepare_training(settings).rows
    pairs = [[refit_seconds(settings, rows, n) for n in (1, 2)] for _ in range(REPEATS)]
    for one, two in pairs:
        print(
            f"Refits: {one:.0f} s on one worker, {two:.0f} s on two: {one / two:.2f} times faster"
        )
    print(f"  median: {median(one / two for one, two in pairs):.2f} (target: 1.7)")


def kernel(settings: Settings) -> None:
    training, recipe = prepare_training(settings), RECIPES["default"]
    rows, target = training.rows, prepare_target(settings, training)[0]
    method, models, square = NetworkMethod(MAIN_MODEL, recipe, LEVELS), [], torch.randn(1024, 1024)
    with one_thread():
        rate = 2 * 1024**3 / min(timed(lambda: square @ square) for _ in range(20))
        fit = timed(lambda: models.append(method.fit(rows)))
        shift = timed(lambda: respond(models[0], target, LEVELS, [1.0]))
    flops = 2 * sum(weight.size for weight, _ in models[0].parts[0].network.parameters)
    schedule = recipe.schedule(len(rows), ())
    print(f"Matrix multiply: {rate / 1e9:.0f} GFLOP/s on one core")
    for label, count, work, seconds in (
        ("Whole fit", schedule.steps * schedule.batch_size, 3 * flops, fit),
        ("Counterfactual", 2 * target.weather[..., 0].size, flops, shift),
    ):
        print(f"{label}: {count / seconds:,.0f} rows/s, {count * work / seconds / rate:.0%} of it")


if __name__ == "__main__":
    parts = {"run": run, "workers": workers, "kernel": kernel}
    for name in sys.argv[1:] or parts:
        parts[name](Settings(**STUDY))
