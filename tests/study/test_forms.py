"""Each pollutant's form of its standard, against hand calculations."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ozone
from data_pipeline.forms import Form
from ozone.analyses.attainment import find_attainment
from ozone.prepare import demo
from ozone.report.finding import finding_text
from ozone.response import peaks

DAYS = pd.date_range("2021-01-01", "2023-12-31")
REAL = Path(__file__).parents[3] / "shared/data/samples/aqs/daily_88101_2014.zip"


def record(dates, by_quarter=(6.0, 7.0, 8.0, 11.0), highest=(40, 33.5, 31, 30, 29, 28, 27, 26.5)):
    """Each quarter has one level, but for the first days of each year."""
    table = pd.DataFrame({"site": "A", "date": dates})
    table["value"] = np.take(by_quarter, dates.quarter - 1)
    for _, rows in table.groupby(dates.year):
        table.loc[rows.index[: len(highest)], "value"] = highest
    return table


def last(table, pollutant="pm25", **options):
    values = ozone.design_values(table, pollutant=pollutant, **options)
    return values[values["last_year"] == 2023].set_index("form")


def test_a_daily_sampler_takes_its_eighth_day_and_the_mean_of_its_quarters():
    values = last(record(DAYS))
    first_quarter = (245 + 82 * 6) / 90
    assert values["mean"].to_dict() == pytest.approx(
        {"24-hour": 26.5, "annual": (first_quarter + 7 + 8 + 11) / 4}, abs=1e-4
    )
    assert values["design_value"].to_dict() == {"24-hour": 27, "annual": 8.5}  # Halves go up.
    assert values["valid"].all()
    assert values["standard"].to_dict() == {"24-hour": 35, "annual": 9}
    assert values.loc["24-hour", "critical_value"] == 3 * 35.5 - 2 * 26.5


@pytest.mark.parametrize(("every", "value"), [(3, 31), (6, 34)])
def test_a_sampler_on_a_schedule_is_complete_and_takes_a_higher_rank(every, value):
    values = last(record(DAYS[1::every], by_quarter=(1.0, 1.5, 2.0, 2.5)))
    assert values.loc["24-hour", "design_value"] == value
    assert values["valid"].all() and (values["completeness"] == 1).all()


@pytest.mark.parametrize(
    ("every", "kept", "valid"), [(1, 69, True), (1, 68, False), (3, 22, False)]
)
def test_each_quarter_needs_three_quarters_of_its_scheduled_days(every, kept, valid):
    dates = DAYS[::every]
    summer = dates[(dates.year == 2022) & (dates.quarter == 3)]
    values = last(record(dates.difference(summer[kept:]), highest=(20,)))
    assert values["valid"].tolist() == [valid, valid]
    assert values["completeness"].tolist() == [round(kept / len(summer), 3)] * 2


def test_a_short_quarter_weighs_as_much_as_a_full_one():
    dates = DAYS[(DAYS.quarter != 4) | ((DAYS.month == 10) & (DAYS.day <= 20))]
    assert last(record(dates, highest=())).loc["annual", "mean"] == 8


def test_a_quarter_that_lost_every_other_sample_is_no_sparser_schedule():
    dates = DAYS[::3]
    summer = dates[(dates.year == 2022) & (dates.quarter == 3)]
    assert not last(record(dates.difference(summer[::2]), highest=()))["valid"].any()


@pytest.mark.parametrize("day", [480, 504, 520, 546])
def test_a_change_of_schedule_loses_no_quarter_but_a_gap_beside_it_does(day):
    for dates in (DAYS[:day:3].union(DAYS[day:]), DAYS[:day].union(DAYS[day::3])):
        assert last(record(dates, highest=()))["valid"].all()
        gap = dates.difference(pd.date_range("2022-07-01", "2022-07-31"))
        assert not last(record(gap, highest=()))["valid"].any()


@pytest.mark.parametrize(("kept", "valid"), [(11, True), (10, False)])
def test_an_annual_value_above_the_standard_counts_with_eleven_samples_a_quarter(kept, valid):
    summer = DAYS[(DAYS.year == 2022) & (DAYS.quarter == 3)]
    values = last(record(DAYS.difference(summer[kept:]), by_quarter=(12.0,) * 4))
    assert values["valid"].to_dict() == {"24-hour": False, "annual": valid}


def test_the_gases_take_their_own_percentiles_and_must_run_daily():
    assert last(record(DAYS), "no2")["design_value"].to_dict() == {"1-hour": 27}
    assert last(record(DAYS), "so2")["design_value"].to_dict() == {"1-hour": 30}
    assert not last(record(DAYS[::3]), "no2")["valid"].any()


@pytest.mark.parametrize(("name", "cause"), [("co", "do not overlap"), ("pm10", "expected number")])
def test_a_form_that_daily_values_cannot_give_is_named(name, cause):
    with pytest.raises(ozone.OzoneError, match=cause):
        ozone.design_values(record(DAYS), pollutant=name)


def test_another_statistic_does_not_take_the_standards_form():
    assert ozone.Pollutant.from_mapping({"name": "no2", "standard": 80}).forms
    assert not ozone.Pollutant.from_mapping({"name": "no2", "statistic": "daily mean"}).forms


def test_a_pollutant_can_be_given_forms_of_its_own():
    forms = [{"name": "yearly", "standard": 5, "decimals": 2}, {"name": "peak", "rank": 2}]
    benzene = ozone.Pollutant(name="benzene", unit="ppb", standard=7, forms=forms)
    assert ozone.Pollutant.from_mapping(benzene.to_mapping()) == benzene
    assert last(record(DAYS), benzene)["design_value"].to_dict() == {"yearly": 8.55, "peak": 34}
    for bad in (
        {"rank": 2},
        {"name": "a", "rank": "2"},
        {"name": "a", "rank": 2, "percentile": 98},
    ):
        with pytest.raises(ozone.OzoneError, match="form"):
            ozone.Pollutant(name="benzene", unit="ppb", standard=7, forms=[bad])


def by_hand(days):
    """One site's 24-hour and annual means over its years, as Appendix N reads."""
    yearly = []
    for _, year in days.groupby(days["date"].dt.year):
        ranked = sorted(year["value"], reverse=True)
        quarters = [rows["value"].mean() for _, rows in year.groupby(year["date"].dt.quarter)]
        yearly.append([ranked[math.ceil(len(ranked) / 50) - 1], sum(quarters) / len(quarters)])
    return np.mean(yearly, axis=0)


@pytest.mark.parametrize("seed", range(8))
def test_any_record_matches_a_plain_reading(seed):
    rng = np.random.default_rng(seed)
    dates = DAYS[:: rng.choice([1, 3, 6])]
    dates = dates[rng.random(len(dates)) < rng.uniform(0.5, 1)]
    table = pd.DataFrame(
        {"site": "A", "date": dates, "value": rng.gamma(3, 3, len(dates)).round(1)}
    )
    np.testing.assert_allclose(last(table.sample(frac=1))["mean"], by_hand(table), atol=1e-3)


@pytest.mark.skipif(not REAL.exists(), reason="../shared is absent")
def test_epas_fine_particles_of_2014():
    days = ozone.read_monitors(REAL, pollutant="pm25", drop_stuck=True)
    with pytest.raises(ozone.OzoneError, match="pollutant='pm25'"):
        ozone.design_values(days)
    values = ozone.design_values(days, pollutant="pm25")
    values = values.pivot(index="site", columns="form", values="last_year_value")
    for site in values.index[::20]:
        np.testing.assert_allclose(values.loc[site], by_hand(days[days["site"] == site]), atol=1e-3)


def test_the_day_that_is_warmed_has_the_rank_of_its_own_year():
    dates = DAYS[DAYS.year == 2021].union(DAYS[DAYS.year > 2021][::3])
    observed = pd.DataFrame({"site": "A", "date": dates})
    sites = pd.DataFrame({"site": ["B", "A"]})
    ranks = peaks.ranks_at(Form(name="24-hour", percentile=98), observed, sites)
    assert [ranks[1, year % 3] for year in (2021, 2022, 2023)] == [8, 3, 3]


def test_a_study_of_fine_particles_speaks_of_both_its_standards(run_quickly, tmp_path):
    study = {"year": 2025, "train_years": "2022-2024", "region": "Indiana", "pollutant": "pm25"}
    demo.write_inputs(tmp_path, ozone.Settings(**study))
    run = run_quickly(
        **study,
        monitors=tmp_path / "aqs",
        weather=tmp_path / "gridmet",
        humidity="off",
        quantiles=0.5,
        refits=2,
        epochs=20,
        cache=tmp_path / "cache",
        out=tmp_path / "out",
    )
    values = pd.concat([run.table("design_values"), run.table("design_values_nearby")])
    for site, rows in values.groupby("site"):
        days = run.observed[run.observed["site"] == site]
        np.testing.assert_allclose(rows["mean"], by_hand(days), atol=1e-3)
    annual = values[values["form"] == "annual"]
    truth = demo.true_response(annual["lat"], annual["lon"]) * 35 / demo.STANDARD_PPB
    assert (annual["change"] - truth).abs().mean() < 0.3
    assert (values["lower"] < values["change"]).all()

    # A new monitor's few high days are no annual mean.
    site = run.monitors.query("inside")["site"].iloc[0]
    before = find_attainment(run).tables["monitors"].query("form == 'annual' and site == @site")
    few = pd.DataFrame(
        {"site": site, "date": pd.date_range("2021-12-29", periods=3), "value": 90.0}
    )
    longer = ozone.load(run.path)
    longer.observed = pd.concat([few, run.observed])
    after = find_attainment(longer).tables["monitors"].query("form == 'annual' and site == @site")
    assert after["expected"].tolist() == before["expected"].tolist()

    areas = run.attainment()["areas"].query("region == 'all'").set_index("form")
    assert areas["standard"].to_dict() == {"24-hour": 35, "annual": 9}
    own = run.table("design_values").groupby("form")["design_value"].max()
    assert areas["design_value"].to_dict() == own.to_dict()
    page = (run.path / "report.html").read_text(encoding="utf-8")
    assert "annual design value" in finding_text(run) and "9.0 µg/m³" in finding_text(run)
    assert "98th percentile" in page and "fourth-highest" not in page.lower()
