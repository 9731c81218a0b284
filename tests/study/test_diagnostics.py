"""The paper's two measures and their bootstrap, against hand calculations and plain loops."""

import numpy as np
import pytest
import xarray as xr
from scipy import ndimage

import ozone
from ozone.response.diagnostics import diagnostics_table, differences_table, draw_dates, resample

NAN = np.nan
FIELD = [[0, 1, NAN], [4, -4, 3], [NAN, NAN, 3.5]]
MONTH = np.repeat([0, 1, 2], [5, 7, 4])


def test_roughness_by_hand():
    across, down = [1, 8, 7], [4, 5, 0.5]
    assert ozone.spatial_roughness(FIELD) == pytest.approx(np.mean(across + down))


def test_extremes_count_both_signs_and_not_the_threshold_itself():
    assert ozone.extreme_value_fraction(FIELD) == 3 / 6
    assert ozone.extreme_value_fraction(FIELD, threshold=0.5) == 5 / 6


def test_masked_and_labelled_fields_equal_plain_ones():
    masked = np.ma.masked_equal(np.nan_to_num(FIELD, nan=-9999), -9999)
    for field in (masked, xr.DataArray(FIELD)):
        assert ozone.spatial_roughness(field) == ozone.spatial_roughness(FIELD)
        assert ozone.extreme_value_fraction(field) == 0.5


def test_an_empty_field_has_no_measure_and_a_stack_is_refused():
    assert np.isnan(ozone.spatial_roughness([[1, NAN], [NAN, 2]]))
    assert np.isnan(ozone.extreme_value_fraction([[NAN]]))
    with pytest.raises(ValueError, match="two dimensions"):
        ozone.spatial_roughness(np.zeros((2, 3, 3)))


def test_dates_are_drawn_within_their_month():
    counts = draw_dates(MONTH, seed=1)
    assert counts.shape == (1001, 16) and (counts[0] == 1).all()
    for month, days in enumerate([5, 7, 4]):
        assert (counts[:, month == MONTH].sum(axis=1) == days).all()
    assert counts[1:].mean(axis=0) == pytest.approx(1, abs=0.12)
    assert np.array_equal(counts, draw_dates(MONTH, seed=1))


def test_bootstrap_equals_a_plain_loop():
    rng = np.random.default_rng(0)
    mask = rng.random((14, 15)) < 0.8
    daily = rng.normal(0, 3, (16, mask.sum())).astype("f4")
    daily[:, 3], daily[:, 7] = NAN, 0.1
    counts = draw_dates(MONTH, seed=0, resamples=20)
    measures = resample(daily, mask, MONTH, counts, threshold=1.5)
    for row, drawn in enumerate(counts):
        days = np.repeat(np.arange(16), drawn.astype(int))
        for period, chosen in enumerate([*(days[MONTH[days] == m] for m in range(3)), days]):
            field = np.full(mask.shape, NAN)
            field[mask] = daily[chosen].mean(axis=0)
            expected = [ozone.spatial_roughness(field), ozone.extreme_value_fraction(field, 1.5)]
            assert measures[:, period, row] == pytest.approx(expected, rel=1e-5)


def test_a_sample_of_a_large_maps_pairs_gives_its_deviation():
    side = 125  # 31,000 pairs, of which a sixth are resampled
    noise = np.random.default_rng(0).normal(0, 30, (16, side, side))
    maps = ndimage.gaussian_filter(noise, (0, 5, 5)).astype("f4")
    counts = draw_dates(MONTH, seed=0, resamples=60)
    sample = resample(maps.reshape(16, -1), np.ones((side, side), bool), MONTH, counts, 1.5)[0]
    for period, days in enumerate([MONTH == 0, MONTH == 1, MONTH == 2, MONTH >= 0]):
        means = np.tensordot(counts[:, days], maps[days], 1) / days.sum()
        every_pair = np.array([ozone.spatial_roughness(mean) for mean in means])
        assert sample[period, 0] == pytest.approx(every_pair[0], rel=1e-5)
        assert sample[period].std() == pytest.approx(every_pair.std(), rel=0.05)
        assert sample[period] != pytest.approx(every_pair, rel=1e-4)


def test_tables_hold_the_season_and_the_spread_of_the_resamples():
    values = np.array([[[5.0, *range(101)]], [[0.0] * 102]])
    first = diagnostics_table({"net": values}, ["Overall"]).iloc[0]
    assert first.tolist() == ["Overall", "net", "SR", 5.0, np.std(range(101), ddof=1)]
    assert differences_table(values, ["Overall"]).iloc[0].tolist()[2:] == [5.0, -40.0, 50.0]
