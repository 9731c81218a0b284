"""Time the national run. Run it on a quiet machine with two cores.

    python -m benchmarks.national run [--beside CHECKOUT] [--repeats 2] [--region Ohio --delta 1]
    python -m benchmarks.national paper kernel

run      the whole command from an empty cache and then at a new Δ, and its peak memory.
         --beside also runs the code in another checkout, and compares its time and its map
paper    an epoch of the paper's recipe, scaled to the whole recipe on --workers
kernel   training and prediction as shares of one core's matrix-multiply rate
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
import torch
import xarray as xr

from benchmarks.national_data import LEVELS, Stage, add_data_arguments, study_from
from ozone.cluster import one_thread
from ozone.fit.networks import NetworkMethod
from ozone.recipes import MAIN_MODEL, PAPER_MODELS, RECIPES
from ozone.response.counterfactual import respond
from ozone.settings import flag

HERE = Path(__file__).resolve().parents[1]
Outcome = tuple[dict[str, float], xr.DataArray]


def timed(task: Callable[[], object]) -> float:
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def whole_run(checkout: Path, flags: Sequence[str], folder: Path) -> Outcome:
    """Seconds, the peak memory of all processes and the stages; and the map.

    `peak_gb` counts a library that processes share once, where the system can tell, and
    `summed_gb` once for each.
    """
    out = folder / "out"
    command = [sys.executable, "-m", "ozone.run", *flags, f"--out={out}", f"--cache={folder}/cache"]
    environment = os.environ | {"PYTHONPATH": "."}
    peak = summed = 0
    start = time.perf_counter()
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, cwd=checkout, env=environment)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [member.memory_info() for member in (process, *process.children(True))]
            shared = [getattr(memory, "shared", 0) for memory in family]
            resident = sum(memory.rss for memory in family)
            summed = max(summed, resident)
            peak = max(peak, resident - sum(shared) + max(shared))
        time.sleep(0.2)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise SystemExit(f"The run in {checkout} failed.")
    measures = {"seconds": seconds, "peak_gb": peak / 1e9, "summed_gb": summed / 1e9}
    stages = json.loads((out / "run.json").read_bytes())["timings"]
    return measures | stages, xr.load_dataset(out / "response.nc")["change"]


def run(arguments: argparse.Namespace) -> pd.DataFrame:
    flags = [f"--workers={arguments.workers}", f"--humidity={arguments.humidity}"]
    if not arguments.figures:
        flags.append("--no-figures")
    for name, value in (study_from(arguments) | {"region": arguments.region}).items():
        if isinstance(value, list):
            flags += [flag(name), *map(str, value)]
        elif value is not None:
            flags += [flag(name), str(value)]
    checkouts = {"beside": arguments.beside, "here": HERE} if arguments.beside else {"here": HERE}
    steps = {"empty cache": arguments.delta, "new delta": [2.0]}
    rows: list[dict[str, Any]] = []
    for _ in range(arguments.repeats):
        with tempfile.TemporaryDirectory() as scratch:
            for step, deltas in steps.items():
                given = [*flags, "--delta", *map(str, deltas)]
                results = {
                    name: whole_run(checkout, given, Path(scratch, name))
                    for name, checkout in checkouts.items()
                }
                rows += _compared(step, results)
    return pd.DataFrame(rows).groupby(["step", "case"], sort=False).median()


def _compared(step: str, results: dict[str, Outcome]) -> Iterator[dict[str, Any]]:
    """Each checkout's measures, with its time over the first's and how far its map is from that."""
    first, first_map = next(iter(results.values()))
    for name, (measures, change) in results.items():
        ratio = measures["seconds"] / first["seconds"]
        moved = float(abs(change - first_map).max())
        yield {"step": step, "case": name, "ratio": ratio, "map_moved": moved, **measures}


def paper(arguments: argparse.Namespace) -> pd.DataFrame:
    stage = Stage.read(study_from(arguments))
    recipe = RECIPES["paper"]
    rows = stage.rows.select(stage.covariates[MAIN_MODEL])

    def fit(name: str, epochs: int) -> float:
        method = NetworkMethod(name, replace(recipe, epochs=epochs), (0.5,))
        return timed(lambda: method.fit(rows))

    with one_thread():
        epoch = pd.Series({name: fit(name, 2) - fit(name, 1) for name in PAPER_MODELS})
    whole = epoch * (recipe.epochs or 0) * len(LEVELS) / arguments.workers
    return pd.DataFrame({"epoch_seconds": epoch, "recipe_seconds": whole})


def kernel(arguments: argparse.Namespace) -> pd.DataFrame:
    stage = Stage.read(study_from(arguments))
    recipe = RECIPES["default"]
    rows = stage.rows.select(stage.covariates[MAIN_MODEL])
    target = stage.target.select(stage.covariates[MAIN_MODEL])
    method = NetworkMethod(MAIN_MODEL, recipe, LEVELS)
    models = []
    square = torch.randn(1024, 1024)
    with one_thread():
        rate = 2 * 1024**3 / min(timed(lambda: square @ square) for _ in range(10))
        fit = timed(lambda: models.append(method.fit(rows)))
        shift = timed(lambda: respond(models[0], target, LEVELS, [0.5, 1.0, 1.5]))
    flops = 2 * sum(weight.size for weight, _ in models[0].parts[0].network.parameters)
    schedule = recipe.schedule(len(rows), ())
    speed = pd.Series(
        {
            "whole fit": schedule.steps * schedule.batch_size / fit,
            "counterfactual": 4 * target.weather[..., 0].size / shift,
        }
    )
    share = speed * [3 * flops, flops] / rate
    return pd.DataFrame({"rows_a_second": speed, "share": share, "core_gflops": rate / 1e9})


def main(words: Sequence[str] | None = None) -> dict[str, pd.DataFrame]:
    parts = {"run": run, "paper": paper, "kernel": kernel}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--beside", type=Path)
    parser.add_argument("--humidity", default="auto")
    parser.add_argument("--region")
    parser.add_argument("--delta", nargs="+", type=float, default=[0.5, 1.0, 1.5])
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--no-figures", dest="figures", action="store_false")
    add_data_arguments(parser)
    arguments = parser.parse_args(words)
    tables = {name: parts[name](arguments) for name in arguments.parts}
    for table in tables.values():
        print(table.round(4).to_string())
    return tables


if __name__ == "__main__":
    main()
