"""The manual's examples, run as written."""

import re
import runpy
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozone
from data_pipeline.synthetic import write_gridmet
from ozone.cli.flags import read_settings
from ozone.cli.main import main
from ozone.prepare import demo
from ozone.report.terminal import checks_text

ROOT = Path(__file__).parents[2]


def block(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.search(f"```{language}\n(.*?)```", text, re.DOTALL)[1] if language else text


def test_the_notebook_example_runs_as_a_script_with_no_guard(python, tmp_path):
    checks = "assert median.count() > 200 and len(columbus) and set(states['region']) == {'39'}"
    checks += "; assert study.has_humidity"
    example = block("notebooks.md", "python")
    example = example.replace("run_study(settings)", "run_study(settings, figures=False)")
    (tmp_path / "example.py").write_text(example + checks)
    done = python("example.py")
    assert done.returncode == 0, done.stderr
    cool, hot = (float(line.split()[3]) for line in done.stdout.splitlines()[1:3])
    assert "Central Ohio" in done.stdout and "mid-July" in done.stdout
    assert hot - cool == pytest.approx(6 * (demo.true_response(40, -83) - demo.NIGHT_SLOPE), abs=2)
    assert (tmp_path / "july.png").stat().st_size > 10_000


def test_a_new_pollutant_in_winter_with_covariates(python, cluster, tmp_path, capsys):
    (tmp_path / "nox.toml").write_text(block("extending.md", "toml"))
    settings = ozone.Settings(**read_settings(tmp_path / "nox.toml"))
    demo.write_inputs(tmp_path, settings)
    dates = pd.DatetimeIndex(np.concatenate([settings.season.dates(y) for y in (2022, 2023, 2024)]))
    for seed, name in enumerate(settings.covariates):
        values = np.random.default_rng(seed).uniform(
            1, 20, (len(dates), demo.LAT.size, demo.LON.size)
        )
        write_gridmet(tmp_path / "gridmet", name, values, dates, demo.LAT, demo.LON)
    sources = ["--monitors", str(tmp_path / "aqs"), "--weather", str(tmp_path / "gridmet")]
    assert main(["run", "--config", "nox.toml", "--no-figures", *sources], cluster) == 0
    assert "NOx on a typical winter day" in capsys.readouterr().out
    assert "above 6.43 ppb, our convention" in checks_text(ozone.load("nox-2024-ohio"))
    data = ozone.load("nox-2024-ohio").response.sel(model="silu-resnet", quantile=0.5, delta=1)
    assert data["period"].values.tolist() == ["December", "January", "Overall"]
    truth = demo.true_response(data["lat"], data["lon"]) * 150 / demo.STANDARD_PPB
    assert abs(float((data["change"] - truth).mean())) < 0.8
    vapour, relative = data["scenario_change"].mean(["period", "y", "x"])
    assert vapour - relative > 0.5


def test_the_forms_of_an_earlier_standard_can_be_given():
    text = re.findall("```toml\n(.*?)```", block("extending.md", None), re.DOTALL)[1]
    daily, annual = ozone.Pollutant.from_mapping(tomllib.loads(text)["pollutant"]).forms
    built_in = ozone.Pollutant.from_mapping({"name": "pm25"}).forms
    assert (daily, replace(annual, standard=9.0)) == built_in and annual.standard == 12


def test_the_python_form_defines_the_same_study():
    names = {}
    exec(block("extending.md", "python"), names)
    assert names["settings"].variables == ("tmmx", "tmmn", "vs", "srad")


@pytest.fixture
def extended(python, tmp_path, monkeypatch):
    """A copy of the source, with each example of developing.md added to the file that it names."""
    for package in ("ozone", "data_pipeline", "models", "maps"):
        shutil.copytree(ROOT / package, tmp_path / "source" / package)
    page = (ROOT / "docs" / "developing.md").read_text(encoding="utf-8")
    for code, name in re.findall(r"```python\n(# (\S+\.py).*?)```", page, re.DOTALL):
        with (tmp_path / "source" / name).open("a", encoding="utf-8") as file:
            file.write(code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "source"))
    return python


def test_a_new_recipe_and_baseline_are_scored(extended, inputs):
    (command,) = re.findall(r"^ozone (evaluate.*)", block("developing.md", None), re.MULTILINE)
    sources = ["--monitors", inputs / "aqs", "--weather", inputs / "gridmet", "--workers", 1]
    brief = ["--train-years", "2023-2024", "--season", "7-7", "--splits", "years"]
    done = extended("-m", "ozone", *command.split(), *sources, *brief)
    assert done.returncode == 0, done.stderr
    skill = pd.read_csv("ozone-2025-evaluation/evaluation.csv")
    loss = skill.query("metric == 'check_loss'").groupby("model")["value"].mean()
    assert loss["silu-resnet"] < loss["constant"]


def test_a_new_variable_scenario_and_analysis_are_run(extended, flags, inputs, tmp_path):
    (tmp_path / "more").mkdir()
    for year in range(2022, 2026):
        wind = xr.load_dataset(inputs / "gridmet" / f"vs_{year}.nc")["wind_speed"]
        values = np.random.default_rng(year).uniform(1, 9, wind.shape)
        pet = xr.DataArray(values, wind.coords, wind.dims, attrs={"units": "mm"})
        pet.rename("potential_evapotranspiration").to_netcdf(tmp_path / "more" / f"pet_{year}.nc")
    options = ["--weather", inputs / "gridmet", "more", "--covariates", "pet", "--recipe", "wide"]
    options += ["--refits", 2, "--epochs", 20, "--workers", 1, "--no-figures"]
    done = extended("-m", "ozone.run", *flags, *options)
    assert done.returncode == 0, done.stderr
    study = ozone.load("ozone-2025-ohio")
    assert study.rows["pet"].mean() == pytest.approx(5, abs=0.3)
    change = study.response["scenario_change"].mean(["quantile", "delta", "period", "y", "x"])
    assert change.sel(scenario="calmer") > change.sel(scenario="fixed-vapour") + 0.1
    calmer = study.at(40, -83).query("scenario == 'calmer'")
    assert (calmer["days_lower"] < calmer["days_upper"]).all() and len(calmer)

    page = block("developing.md", None)
    (publishing,) = re.findall(r"```python\n(import ozone.*?)```", page, re.DOTALL)
    done = extended("-c", publishing)
    assert done.returncode == 0, done.stderr
    assert study.table("weekends/sites")["effect"].count() == len(study.monitors)
    report = (study.path / "report.html").read_text(encoding="utf-8")
    assert "Weekends differ by" in report and "with less wind" in report
    assert "there are four scenarios" in report and "what humidity and wind will do" in report
    assert not re.search("three (answers|assumptions|scenarios)|all three", report)


def test_a_new_layout_is_read(extended, tmp_path):
    (tmp_path / "export.csv").write_text(block("developing.md", "csv"))
    with pytest.raises(ozone.DataError):
        ozone.read_monitors(tmp_path / "export.csv")
    read = "import ozone; print(ozone.read_monitors('export.csv')[['date', 'value']].to_csv())"
    assert extended("-c", read).stdout.split()[1:] == ["0,2023-06-07,71.0", "1,2023-06-08,64.0"]


def test_the_reference_is_what_the_docstrings_give():
    generator = runpy.run_path(str(ROOT / "docs" / "reference.py"))
    assert block("reference.md", None) == generator["reference"](), "Run `make reference`."


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
        for name, anchor in links:
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in slugs, f"{page.name}: {name}#{anchor}"
