"""The benchmarks of the model, at a tiny size, on the demo's inputs."""

import pytest

from benchmarks import interval_coverage, national, planted, state_agreement


@pytest.fixture
def benchmark(python, inputs):
    data = f"--aqs {inputs / 'aqs'} --gridmet {inputs / 'gridmet'} --year 2025 --season 7-7"

    def run(module, words):
        return module.main(f"{words} {data} --train-years 2021-2024".split())

    return run


def test_planted(benchmark):
    options = "--features humidity step city --models silu-resnet-humidity --noise --worlds 3"
    errors = benchmark(planted, options)
    assert len(errors) == 2 and (errors[["rmse", "noise_alone"]] < 1).all(axis=None)


def test_interval_coverage(benchmark):
    table = benchmark(interval_coverage, "--worlds 1 --regions Ohio --refits 2")
    assert len(table) == 3 and (table["cells_width"] > 0).all() and (table["rmse"] < 1).all()


def test_national(benchmark):
    tables = benchmark(
        national, "run paper kernel --humidity off --refits 0 --no-figures --workers 1"
    )
    assert tables["run"].loc[("new delta", "here"), "peak_gb"] > 0.1 and len(tables["paper"]) == 2
    assert (tables["kernel"]["rows_a_second"] > 0).all()


def test_state_agreement(python, study):
    table = state_agreement.main([str(study.path), "--states", "Ohio"])
    assert table.loc["Ohio", "alone"] == pytest.approx(table.loc["Ohio", "within"], abs=0.2)
