import numpy as np
import pytest
from scipy import ndimage

from ozone.fit.plan import DateBlocks, Years, jackknife_parts, skill_split
from ozone.response.intervals import band_half_width, half_width
from tests.study import planted_rows


def leave_one_out(years):
    return (years.sum(axis=0) - years) / (len(years) - 1)


def test_the_jackknife_of_a_mean_is_students_interval():
    years = np.array([1.0, 2.0, 4.0, 7.0, 11.0])
    assert half_width(leave_one_out(years)) == pytest.approx(2.1318468 * years.std(ddof=1) / 5**0.5)


@pytest.mark.parametrize("smoothness", [3, 30])
def test_the_band_holds_whole_fields_where_intervals_do_not(smoothness):
    rng, band, pointwise = np.random.default_rng(0), [], []
    for _ in range(300):
        years = ndimage.gaussian_filter1d(rng.normal(size=(9, 200)), smoothness, mode="wrap")
        error, refits = np.abs(years.mean(axis=0)), leave_one_out(years)
        band.append((error <= band_half_width(refits)).all())
        pointwise.append((error <= half_width(refits)).all())
    assert np.mean(band) >= 0.9
    assert np.mean(pointwise) < 0.7


def test_the_band_is_the_interval_where_all_cells_move_as_one():
    refits = np.random.default_rng(0).normal(size=(9, 1)) + np.arange(50)
    assert band_half_width(refits) == pytest.approx(half_width(refits), rel=0.08)


def test_the_band_is_no_narrower_where_refits_happen_to_agree():
    refits = np.random.default_rng(0).normal(size=(9, 1)) * [0.01, 1, 1, 1, 3]
    band = band_half_width(refits)
    assert band / band[1] == pytest.approx([1, 1, 1, 1, 3])


@pytest.mark.parametrize("count", [2, 3, 9])
def test_the_band_contains_the_interval_and_keeps_gaps(count):
    refits = np.random.default_rng(0).normal(size=(count, 50))
    refits[:, 0], refits[:, 1] = np.nan, 1.0
    band = band_half_width(refits)
    assert np.isnan(band[0]) and band[1] > 0
    assert np.isfinite(band[1:]).all() and (band[2:] > half_width(refits)[2:]).all()


@pytest.mark.parametrize(
    ("years", "refits", "kind", "count"),
    [
        (1, None, DateBlocks, 8),
        (4, None, DateBlocks, 8),
        (5, None, Years, 5),
        (14, None, Years, 10),
        (9, 3, Years, 3),
        (3, 20, DateBlocks, 20),
    ],
)
def test_parts_cover_the_record_once(years, refits, kind, count):
    rows = planted_rows.rows(range(2001, 2001 + years), sites=2)
    parts = jackknife_parts(rows, refits)
    masks = np.array([part.mask(rows) for part in parts])
    assert [type(part) for part in parts] == [kind] * count
    assert (masks.sum(axis=0) == 1).all() and masks.any(axis=1).all()


def test_a_single_year_is_scored_on_runs_of_days():
    rows = planted_rows.rows([2001], sites=1)
    name, part = skill_split(rows)
    assert name == "date-blocks" and (np.diff(rows.day[part.mask(rows)]) == 1).sum() >= 5
    assert skill_split(planted_rows.rows()) == ("last-year", Years((2003,)))
