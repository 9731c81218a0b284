import argparse
from dataclasses import fields

import numpy as np
import pytest

import ozone
from ozone.cli.flags import add_study_arguments, settings_from


def parse(*words):
    parser = argparse.ArgumentParser()
    add_study_arguments(parser)
    return settings_from(parser.parse_args(list(map(str, words))))


def test_defaults():
    settings = parse("--year", 2025)
    assert settings.train_years == tuple(range(2015, 2025))
    assert (settings.delta, settings.quantiles) == ((1.0,), (0.1, 0.3, 0.5, 0.87))
    assert (str(settings.folder), str(settings.season)) == ("ozone-2025", "5-9")
    assert str(parse("--year", 2025, "--pollutant", "PM2.5").season) == "1-12"
    assert str(parse("--demo").folder) == "ozone-demo"


def test_numbers_in_quotes_are_numbers():
    settings = ozone.Settings(year=2025, standard="65", delta="−1")
    assert (settings.standard, settings.delta) == (65.0, (-1.0,))


def test_levels_from_linspace_are_the_numbers_meant():
    settings = ozone.Settings(year=2025, quantiles=np.linspace(0.1, 0.9, 9))
    assert settings.quantiles == (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def test_the_general_names_are_the_same_settings():
    assert parse("--year", 2025, "--monitors", "a", "--weather", "b", "c") == ozone.Settings(
        year=2025, aqs="a", weather=["b", "c"]
    )
    with pytest.raises(ozone.OzoneError, match="one setting"):
        ozone.Settings(year=2025, aqs="a", monitors="b")


def test_every_setting_is_a_flag():
    parser = argparse.ArgumentParser()
    add_study_arguments(parser)
    shown = parser.format_help()
    assert all(f"--{field.name.replace('_', '-')} " in shown for field in fields(ozone.Settings))


@pytest.mark.parametrize(
    "typed", [["2017-2019"], ["2017–2019"], ["2019,2017,2018"], ["2017,", "2018", "-", "2019"]]
)
def test_years_as_typed(typed):
    assert parse("--year", 2025, "--train-years", *typed).train_years == (2017, 2018, 2019)


def test_values_may_begin_with_a_minus():
    settings = parse("--year", 2025, "--delta", "1", "-.5", "1.0", "--region", "-85,38,-80,42")
    assert (settings.delta, settings.region) == ((-0.5, 1.0), ("-85,38,-80,42",))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        *(({"delta": bad}, "finite") for bad in ("nan", "-inf", "1e999", "0,5", "warm", True)),
        ({"delta": 274.15}, "not a temperature"),
        ({"delta": range(21)}, "1 to 20 values"),
        ({"train_years": "2019-2015"}, "2015-2024"),
        ({"quantiles": [50]}, "0.87"),
        ({"covariates": ["wind"]}, "vs"),
        ({"refits": 1}, "--refits 0"),
        ({"seed": -1}, "whole number"),
        ({"standard": 0}, "above zero"),
        ({"year": None}, "--year"),
        ({"offline": "false"}, "true, false"),
        ({"demo": True, "aqs": "files"}, "its own data"),
    ],
)
def test_bad_values_name_their_cause(values, cause):
    with pytest.raises(ozone.OzoneError, match=cause):
        ozone.Settings(**{"year": 2025, **values})


def test_a_file_saved_on_windows_and_overridden_by_a_flag(tmp_path):
    path = tmp_path / "study.toml"
    path.write_bytes(
        b'\xef\xbb\xbfyear = 2020\r\ntrain-years = "2018"\r\nseed = 3\r\naqs = "in"\r\n'
    )
    settings = parse("--config", path, "--seed", 0)
    assert (settings.year, settings.train_years, settings.seed) == (2020, (2018,), 0)
    assert settings.aqs == (str(tmp_path / "in"),)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"yeer = 2020", "Did you mean year"),
        (b"season = 5-9", "quotes"),
        ("year = 2020".encode("utf-16"), "UTF-8"),
        (b"out = 3", "path in quotes"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, content, cause):
    (tmp_path / "study.toml").write_bytes(content)
    with pytest.raises(ozone.OzoneError, match=cause):
        parse("--config", tmp_path / "study.toml")


def test_a_pollutant_from_its_own_file(tmp_path):
    (tmp_path / "x.toml").write_text('name = "benzene"\nunit = "ppb"\nstandard = 7')
    assert parse("--year", 2025, "--pollutant", tmp_path / "x.toml").pollutant.evf_threshold == 0.3


def test_the_record_keeps_no_password():
    record = ozone.Settings(year=2025, aqs="http://me:secret@127.0.0.1/aqs").to_record()
    assert record["monitors"] == ["http://127.0.0.1/aqs"]
