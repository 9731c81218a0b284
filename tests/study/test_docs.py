"""The manual's examples, run as written."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ozone
from data_pipeline.synthetic import write_gridmet
from ozone.cli.settings_file import read_settings
from ozone.data import demo

ROOT = Path(__file__).parents[2]


def block(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.search(f"```{language}\n(.*?)```", text, re.DOTALL)[1]


def test_the_notebook_example_runs_as_a_script_with_no_guard(python, tmp_path):
    checks = "assert median.count() > 200 and len(columbus) and set(states['region']) == {'39'}"
    (tmp_path / "example.py").write_text(block("notebooks.md", "python") + checks)
    done = python("example.py")
    assert done.returncode == 0, done.stderr
    cool, hot = (float(line.split()[3]) for line in done.stdout.splitlines()[1:])
    assert hot - cool == pytest.approx(6 * (demo.true_response(40, -83) - demo.NIGHT_SLOPE), abs=2)
    assert (tmp_path / "july.png").stat().st_size > 10_000


def test_a_new_pollutant_in_winter_with_covariates(python, tmp_path):
    (tmp_path / "nox.toml").write_text(block("extending.md", "toml"))
    settings = ozone.Settings(**read_settings(tmp_path / "nox.toml"))
    demo.write_inputs(tmp_path, settings)
    dates = pd.DatetimeIndex(np.concatenate([settings.season.dates(y) for y in (2022, 2023, 2024)]))
    for seed, name in enumerate(settings.covariates):
        values = np.random.default_rng(seed).uniform(
            1, 20, (len(dates), demo.LAT.size, demo.LON.size)
        )
        write_gridmet(tmp_path / "gridmet", name, values, dates, demo.LAT, demo.LON)
    done = python("-m", "ozone.run", "--config", "nox.toml", "--aqs", "aqs", "--gridmet", "gridmet")
    assert done.returncode == 0, done.stderr
    assert "above 6.43 ppb, our convention" in done.stdout
    data = ozone.load("nox-2024").response.sel(model="silu-resnet", quantile=0.5, delta=1)
    assert data["period"].values.tolist() == ["December", "January", "Overall"]
    truth = demo.true_response(data["lat"], data["lon"]) * 150 / demo.STANDARD_PPB
    assert abs(float((data["change"] - truth).mean())) < 0.8


def test_the_python_form_defines_the_same_study():
    names = {}
    exec(block("extending.md", "python"), names)
    assert names["settings"].variables == ("tmmx", "tmmn", "vs", "rmin")


def test_every_link_leads_to_a_file():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
