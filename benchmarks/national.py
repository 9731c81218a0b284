"""Time the national run. Run it on a quiet machine with two cores.

    python -m benchmarks.national run [--beside CHECKOUT] [--repeats 2]
    python -m benchmarks.national paper kernel

run      the whole command from an empty cache, without and with humidity, and its peak memory.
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
from collections.abc import Callable, Sequence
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


def timed(task: Callable[[], object]) -> float:
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def whole_run(checkout: Path, flags: Sequence[str]) -> tuple[dict[str, float], xr.DataArray]:
    """Seconds, the peak of all processes' summed resident memory and the stages; and the map."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        command = [sys.executable, "-m", "ozone.run", *flags]
        command += ["--delta", "0.5", "1.0", "1.5"]
        command += [f"--out={out}", f"--cache={folder}/cache"]
        environment = os.environ | {"PYTHONPATH": "."}
        peak = 0
        start = time.perf_counter()
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, cwd=checkout, env=environment)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.2)
        measures = {"seconds": time.perf_counter() - start, "peak_gb": peak / 1e9}
        stages = json.loads((out / "run.json").read_bytes())["timings"]
        return measures | stages, xr.load_dataset(out / "response.nc")["change"]


def run(arguments: argparse.Namespace) -> pd.DataFrame:
    flags = [f"--workers={arguments.workers}"]
    if not arguments.figures:
        flags.append("--no-figures")
    for name, value in study_from(arguments).items():
        if isinstance(value, list):
            flags += [flag(name), *map(str, value)]
        elif value is not None:
            flags += [flag(name), str(value)]
    cases = {"beside": (arguments.beside, [])} if arguments.beside else {}
    cases |= {choice: (HERE, ["--humidity", choice]) for choice in arguments.humidity}
    rows: list[dict[str, Any]] = []
    for _ in range(arguments.repeats):
        results = {name: whole_run(where, flags + more) for name, (where, more) in cases.items()}
        first, first_map = next(iter(results.values()))
        for name, (measures, change) in results.items():
            ratio = measures["seconds"] / first["seconds"]
            moved = abs(change - first_map).max()
            rows.append({"case": name, "ratio": ratio, "map_moved": float(moved), **measures})
    return pd.DataFrame(rows).set_index("case")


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
    parser.add_argument("--humidity", nargs="+", default=["off", "auto"])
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
