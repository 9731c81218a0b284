"""What `predict` makes of a user's frame."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ozone
from ozone.analyses.prediction import far_outside_training, impossible_rows, read_frame

DAY = pd.DataFrame({"lat": [39.15], "lon": -75.55, "date": "2024-07-15", "tmmx": 30, "tmmn": 20})


@pytest.fixture(scope="module")
def predict():
    return ozone.load(Path(__file__).parent / "released" / "v1").predict


@pytest.mark.parametrize(
    "frame",
    [
        DAY.rename(columns=str.upper).assign(DATE="7/15/2024", LON=284.45),
        DAY.assign(tmmx=86, tmmn=293.15).rename(columns={"tmmx": "tmmx (°F)", "tmmn": "tmmn_K"}),
        DAY.assign(latitude=0, time="2020-01-01", lat="39,15"),
        DAY.set_index("date"),
    ],
)
def test_other_spellings_of_a_frame_predict_the_same(predict, frame):
    assert predict(frame).to_numpy() == pytest.approx(predict(DAY).to_numpy(), abs=1e-4)


def test_swapped_temperatures_are_refused_and_a_stray_day_is_nan(predict, caplog):
    swapped = DAY.assign(tmmx=20, tmmn=32)
    with pytest.raises(ozone.OzoneError, match="tmmn above tmmx, first row 2"):
        predict(pd.concat([DAY, swapped]))
    found = predict(pd.concat([DAY.map(lambda _: None), *[DAY] * 150, swapped]))
    assert np.flatnonzero(found.isna().all(axis=1)).tolist() == [0, 151]
    assert "1 row(s) have tmmn above tmmx" in caplog.text


@pytest.mark.parametrize(
    ("possible", "change", "fault"),
    [
        ({"rmin": 40, "rmax": 90}, {"rmin": 95}, "rmin above rmax"),
        ({"sph": 0.02}, {"tmmx": 10, "tmmn": 5}, "more sph"),
        ({"tmmx": 52, "tmmn": 38}, {"tmmx": 56, "tmmn": 48}, "°F"),
        ({"tmmx": 35, "tmmn": 2}, {"tmmn": -25}, "daily range"),
        ({"vpd": 3.0}, {"vpd": 5.0}, "vpd above"),
    ],
)
def test_other_weather_that_cannot_be(possible, change, fault):
    assert not impossible_rows(DAY.assign(**possible)).any()
    with pytest.raises(ozone.OzoneError, match=fault):
        impossible_rows(DAY.assign(**possible | change))


def test_own_covariates_go_by_name_and_need_no_daily_low():
    frame = DAY.drop(columns="tmmn").assign(Smoke=True, NOx=900.0, **{"sph (g/kg)": 12})
    read = read_frame(frame, ["tmmx", "NOx", "smoke", "sph"])
    assert read.iloc[0, 4:].tolist() == pytest.approx([30, 900, 1, 0.012])
    assert not impossible_rows(read).any()
    with pytest.raises(ozone.OzoneError, match="has no NOy"):
        read_frame(frame, ["tmmx", "NOy"])


def test_an_own_covariate_in_another_unit_or_coded_as_missing_is_not_extrapolated(caplog):
    given = pd.Series([-999, 0, 25, 70, 25_000, np.nan], name="NOx")
    assert np.flatnonzero(far_outside_training(given, pd.Series([10, 50]))).tolist() == [0, 4]
    assert "2 row(s) have NOx far outside the run's 10 to 50" in caplog.text
