"""The error of interpolating between monitors: its size, and its place in every interval."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from ozone.fit.kriging import SiteField
from ozone.fit.site_regressions import SLOPE_KERNEL
from ozone.response.interpolation import interpolation_errors, own_response, random_fields
from ozone.response.intervals import half_width, joint_half_width
from ozone.response.peaks import with_bounds
from ozone.response.scenarios import TEMPERATURE_ONLY, WarmingField
from ozone.rows import Rows
from tests.study import planted_rows

CELLS = np.mgrid[10:900:20, 10:900:20].reshape(2, -1).T.astype(float)
ALONE = [TEMPERATURE_ONLY]


@dataclass
class Kriged:
    """A map that is the kriging of each monitor's own slope."""

    slopes: SiteField
    levels = (0.5,)

    def predict(self, rows):
        return 50 + self.slopes.kriged(rows.places.km)[rows.place] * rows.anomaly()[:, :1]


def world(roughness, monitors=150, seed=0):
    """Rows whose slope has ripples some 250 km long, the map fitted to them, and its true error."""
    rng = np.random.default_rng(seed)
    waves = rng.normal(size=(2, 200)) / 40
    phases = rng.uniform(0, 2 * np.pi, 200)

    def slope(km):
        return 1 + km[:, 0] / 2000 + roughness * np.cos(km @ waves + phases).sum(axis=1) / 10

    sites = planted_rows.places(rng.uniform(0, 900, (monitors, 2)))
    grid = np.meshgrid(range(monitors), range(2001, 2011), range(planted_rows.DAYS))
    place, year, day = (values.ravel() for values in grid)
    anomaly = rng.normal(0, 3, (len(place), 2))
    value = 50 + slope(sites.km)[place] * anomaly[:, 0] + rng.normal(0, 6, len(place))
    weather = (anomaly + planted_rows.NORMAL).astype("f4")
    rows = Rows(sites, planted_rows.SEASON, place, year, day, weather, value)
    own = [np.polyfit(anomaly[place == at, 0], value[place == at], 1)[:1] for at in range(monitors)]
    model = Kriged(SiteField.fit(sites, np.array(own), np.bincount(place), SLOPE_KERNEL))
    return rows, model, model.slopes.kriged(CELLS)[:, 0] - slope(CELLS)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_a_monitors_own_response_and_its_noise():
    rows = planted_rows.rows(range(2001, 2011))
    response, folds = own_response(rows, rows.value, ALONE)
    error = response[0] - (0.5 + rows.places.km[:, 0] / 400)
    assert abs(error.mean()) < 0.06
    assert rms(half_width(folds)) / stats.t.ppf(0.95, 7) == pytest.approx(0.115, rel=0.2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("roughness", [0.25, 0.6])
def test_the_draws_are_as_large_as_the_maps_true_error(roughness, seed):
    rows, model, error = world(roughness, seed=seed)
    draws = interpolation_errors(model, rows, ALONE, CELLS)[:, 0]
    assert rms(draws) == pytest.approx(rms(error), rel=0.25)
    assert rms(draws.mean(axis=1)) < 0.4 * rms(draws)


def test_a_smooth_response_adds_little():
    rows, model, _ = world(0)
    assert rms(interpolation_errors(model, rows, ALONE, CELLS)) < 0.07


def test_one_monitor_says_less_the_farther_a_place_is():
    rows, model, _ = world(0, monitors=1)
    km = rows.places.km + np.array([[0, 0], [20, 0], [100, 0]])
    at_it, near, far = np.std(interpolation_errors(model, rows, ALONE, km)[:, 0], axis=0)
    assert at_it < 0.05 < near < far and far == pytest.approx(0.03 * 6 * 2**0.5, rel=0.15)


def test_the_error_follows_a_field_of_warming():
    rows, model, _ = world(0.3, monitors=60)
    uniform = interpolation_errors(model, rows, ALONE, CELLS)
    for degrees in (np.full(len(CELLS), 2.0), 1.0 * (CELLS[:, 0] < 450)):
        change = dict.fromkeys(rows.temperatures, np.tile(degrees, (2, 1)))
        scenario = replace(TEMPERATURE_ONLY, field=WarmingField(CELLS, change))
        errors = interpolation_errors(model, rows, [scenario], CELLS)
        assert not errors[..., degrees == 0].any()
        assert rms(errors) == pytest.approx(rms(uniform * degrees), rel=0.3)


def test_random_fields_have_the_correlation_asked_for():
    here, there = (random_fields(CELLS + np.array([gap, 0]), 45.0) for gap in (0, 45))
    assert np.mean(here**2) == pytest.approx(1, abs=0.03)
    assert np.mean(here * there) == pytest.approx(np.exp(-0.5), abs=0.04)


def joint(replicates, errors):
    """The interval as the manual gives it, for refits and draws along the first axis."""
    count = len(replicates)
    sampling = (count - 1) * np.var(replicates, axis=0)
    total = sampling + np.mean(np.square(errors), axis=0)
    both = stats.t.ppf(0.95, (count - 1) * (total / sampling) ** 2) * np.sqrt(total)
    return np.maximum(both, half_width(replicates))


def test_a_runs_intervals_have_both_errors(study):
    case = {"quantile": 0.5, "delta": 12, "period": "Overall"}
    refits = study.refits.sel(case)
    response = study.response.sel(model="silu-resnet", **case)
    cells = study.filled
    errors = 12 * refits["error"].data[:, cells]
    assert rms(errors) > 0
    pairs = {
        "": (refits["change"].data[:, cells], errors),
        "scenario_": (
            refits["scenario_change"].data[..., cells],
            12 * refits["scenario_error"].data[..., cells],
        ),
        "exceedance_": (
            refits["exceedance_change"].data[:, cells],
            errors * refits["days_per_unit"].data[cells],
        ),
    }
    pairs["scenario_exceedance_"] = (
        refits["scenario_exceedance_change"].data[..., cells],
        pairs["scenario_"][1] * refits["scenario_days_per_unit"].data[..., cells],
    )
    for prefix, (replicates, draws) in pairs.items():
        half = (response[f"{prefix}upper"] - response[f"{prefix}change"]).data[..., cells]
        assert half == pytest.approx(joint(replicates, draws), rel=0.01, abs=1e-3)
    assert (response["band_upper"] > response["upper"]).data[cells].all()

    areas = study.grid.cells[cells]
    weights = np.array([cell.intersection(study.grid.region.geometry).area for cell in areas])
    weights /= weights.sum()
    table = study.table("regions/states").query("model == 'silu-resnet'")
    (row,) = table[(table[list(case)] == list(case.values())).all(axis=1)].itertuples()
    expected = joint(pairs[""][0] @ weights, errors @ weights)
    assert row.upper - row.change == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("refits", [2, 3, 9])
def test_the_error_of_interpolation_never_narrows_an_interval(refits):
    widths = joint_half_width(np.ones(50), np.linspace(0, 5, 50), refits)
    assert widths[0] == pytest.approx(stats.t.ppf(0.95, refits - 1))
    assert (np.diff(widths) >= 0).all()


def test_each_months_error_follows_its_own_warming(small, run_quickly, tmp_path):
    field = xr.DataArray(
        np.array([0.2, 3.0])[:, None, None] * np.ones((2, 10, 10)),
        {"month": [6, 7], "lat": np.arange(36.0, 46), "lon": np.arange(-88.0, -78)},
        name="tas",
        attrs={"units": "K"},
    )
    field.to_netcdf(tmp_path / "warming.nc")
    more = {"warming": tmp_path / "warming.nc", "humidity": "off", "cache": tmp_path / "cache"}
    study = run_quickly(**small | {"epochs": 8}, **more, out=tmp_path / "run")
    case = {"quantile": 0.5, "delta": 1}
    response = study.response.sel(model="silu-resnet", **case)
    for period, scale in {"June": 0.2 / 1.6, "July": 3 / 1.6, "Overall": 1}.items():
        replicates = study.refits["change"].sel(period=period, **case).data[:, study.filled]
        expected = joint(replicates, scale * study.refits["error"].data[:, study.filled])
        half = (response["upper"] - response["change"]).sel(period=period).data[study.filled]
        assert half == pytest.approx(expected, rel=0.01)
    table = study.table("regions/overall").dropna(subset="upper").groupby("period")
    widths = table["upper"].mean() - table["lower"].mean()
    assert widths["June"] < widths["July"] / 4
    assert study.health(write_people(tmp_path), 900)["overall"]["upper"].notna().all()


def write_people(folder):
    (folder / "people.csv").write_text("fips,population\n39049,1000000\n")
    return folder / "people.csv"


def test_design_values_have_both_errors():
    axes = {"scenario": ["temperature-only", "fixed-vapour"], "delta": [1.0, -2.0]}
    change = xr.DataArray(np.ones((2, 2, 1)), axes, ("scenario", "delta", "place"))
    draws = xr.DataArray([[-0.1], [0.1]], dims=("draw", "place"))
    errors = draws * xr.DataArray([1, 3], {"scenario": axes["scenario"]})
    refits = xr.Dataset({"error": errors}, {"refit": range(9)})
    bounds = with_bounds(xr.Dataset({"change": change, "sampling": 0 * change}), refits)
    expected = 1.645 * np.array([[0.1, 0.2], [0.3, 0.6]])
    assert (bounds["upper"] - 1).data[..., 0] == pytest.approx(expected, rel=1e-3)
