"""A state's study from the files that EPA's web form gives."""

from pathlib import Path

import pytest

import ozone
from ozone.prepare.demo import write_inputs

SAMPLES = Path(__file__).parents[3] / "shared" / "data" / "samples" / "aqs"


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="../shared/data is absent")
def test_north_carolina_finds_no_response_to_made_up_weather(tmp_path, run_quickly):
    years = {"year": 2019, "train_years": "2017,2019"}
    write_inputs(tmp_path, ozone.Settings(**years, region="NC"))
    sources = {"aqs": sorted(SAMPLES.glob("download_ozone_nc_*")), "gridmet": tmp_path / "gridmet"}
    folders = {"out": tmp_path / "out", "cache": tmp_path / "cache"}
    study = run_quickly(**years, **sources, **folders, humidity="off", quantiles=0.5)
    assert (study.record["region"], study.record["training_sites"]) == ("North Carolina", 40)
    assert study.record["synthetic"]
    state = study.table("regions/states").dropna(subset="lower")
    median = state.query("quantile == 0.5 and period == 'Overall'").iloc[0]
    assert median["region"] == "37" and median["lower"] < 0 < median["upper"]
