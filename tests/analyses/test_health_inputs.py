"""What headings, hidden years and a risk's months do to deaths, against hand calculations."""

import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozone
from data_pipeline.people import read_county_counts, read_death_rates
from ozone.analyses.health import estimate_deaths
from ozone.analyses.mortality import risk_function
from ozone.prepare.weights import load_population
from tests.present.fake_run import FakeRun

KENT = "10001"
SUSSEX = "10005"
KNOWN = (KENT, SUSSEX)
RELEASED = Path(__file__).parents[1] / "study/released/v2"


def people(heading, value, columns=None):
    table = pd.DataFrame({"fips": [KENT], heading: [value]})
    return read_county_counts(table, KNOWN, columns).counts[KENT]


@pytest.mark.parametrize(
    ("heading", "value"),
    [
        ("Population (thousands)", 180),
        ("Population ('000)", 180),
        ("Population (2020, 1,000s)", 180),
        ("Population (x1000)", 180),
        ("pop_in_thousands", 180),
        ("pop_k", 180),
        ("Population (millions)", 0.18),
        ("Population (July 1, 2020)", 180_000),
        ("Population (2018-2022 ACS 5-year estimate)", 180_000),
        ("POP100", 180_000),
        ("pop10", 180_000),
    ],
)
def test_people_are_counted_in_the_unit_of_their_heading(heading, value):
    assert people(heading, value) == pytest.approx(180_000)


@pytest.mark.parametrize("chosen", [False, True])
@pytest.mark.parametrize(
    "heading",
    ["Population (per sq mi)", "Population (%)", "Population (share)", "pop/km2", "PopDensity"],
)
def test_a_density_or_a_share_is_not_people_even_by_name(heading, chosen):
    with pytest.raises(ozone.DataError, match=r"not a count of people|Cannot tell"):
        people(heading, 310, {"population": heading} if chosen else None)


def test_an_unknown_qualifier_or_small_fractions_are_not_taken_for_people():
    with pytest.raises(ozone.DataError, match=r"'lakh'.*--column population"):
        people("Population (lakh)", 2)
    assert people("Population (DPH)", 2000, {"population": "Population (DPH)"}) == 2000
    with pytest.raises(ozone.DataError, match="small fractions"):
        people("population", 181.9)
    assert people("weight (%)", 18.4) == 18.4


def rate(row, columns=None):
    table = pd.DataFrame([{"fips": KENT} | row])
    return read_death_rates(table, KNOWN, columns).counties["rate"][KENT]


@pytest.mark.parametrize(
    "row",
    [
        {"Rate (per million)": 9000},
        {"Rate (per 1M)": 9000},
        {"Rate (per ten thousand)": 90},
        {"Rate (per thousand)": 9},
        {"Rate (per 100)": 0.9},
        {"Rate (‰)": 9},
        {"Rate (per capita)": 0.009},
        {"Rate (crude, 2018-2022)": 900},
        {"Rate (per 100,000 person-years)": 900},
        {"Deaths": 900, "Population (thousands)": 100},
        {"Deaths (thousands)": 9, "Population (millions)": 1},
        {"Deaths (2018-2022 average)": 900, "Population (2020)": 100_000},
        {"Deaths (2018-2022)": 4500, "Person-years": 500_000},
    ],
)
def test_a_death_rate_is_read_in_the_unit_of_its_headings(row):
    assert rate(row) == pytest.approx(900)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"Rate (age-adjusted)": 700}, "age-adjusted"),
        ({"Rate (age standardised, per 100,000)": 700}, "age-adjusted"),
        ({"Rate (per county)": 700}, "how many people"),
        ({"Rate (monthly)": 75}, "part of a year"),
        ({"Deaths (2021-22)": 1800, "Population (2022)": 100_000}, "same number of years"),
        ({"Deaths (two years)": 1800, "Population": 100_000}, "same number of years"),
        ({"Deaths (2018-2022)": 4500, "Population (2018-2022)": 100_000}, "same number of years"),
        ({"Deaths (per year)": 900, "Person-years": 500_000}, "same number of years"),
        ({"Deaths (per 100,000)": 900, "Population": 200_000}, "not a count"),
    ],
)
def test_headings_that_give_no_crude_yearly_rate_are_refused(row, cause):
    with pytest.raises(ozone.DataError, match=cause):
        rate(row)


def test_a_row_of_units_counts_as_part_of_the_heading(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(f"fips,population\n,thousands\n10000,1000\n{KENT},180\n")
    assert read_county_counts(path, KNOWN).counts[KENT] == 180_000
    path.write_text(f"fips,rate\ncode,per million\n{KENT},9000\n")
    assert read_death_rates(path, KNOWN).counties["rate"][KENT] == pytest.approx(900)


def test_an_adjusted_rate_is_refused_even_by_name():
    with pytest.raises(ozone.DataError, match="age-adjusted"):
        rate({"Age Adjusted Rate": 700}, {"rate": "Age Adjusted Rate"})


def wonder(rows, *notes):
    table = pd.DataFrame(rows, columns=["County Code", "Year", "Deaths", "Population"])
    table = pd.concat([table.astype(str), pd.DataFrame({"Notes": notes})])
    return read_death_rates(table, KNOWN).counties["rate"]


WHOLE = [(KENT, year, 300, 30_000) for year in (2018, 2019, 2020)]
WORST = [(SUSSEX, 2019, 14, 700), (SUSSEX, 2020, 14, 700)]


@pytest.mark.parametrize(
    ("rows", "notes"),
    [
        (WHOLE + WORST, ["Show Suppressed: False"]),
        (WHOLE + WORST, []),
        ([*WHOLE, *WORST, (SUSSEX, 2018, "Suppressed", "Suppressed")], ["Show Suppressed: True"]),
    ],
)
def test_a_county_with_a_hidden_year_counts_as_suppressed(rows, notes):
    np.testing.assert_allclose(wonder(rows, *notes)[[KENT, SUSSEX]], [1000, np.nan])


def test_a_year_that_is_hidden_in_every_county_is_known_from_the_query():
    hidden = "Show Suppressed: False"
    assert wonder(WORST, "Year/Month: 2019; 2020", hidden)[SUSSEX] == pytest.approx(2000)
    for years in ("Year/Month: 2018; 2019; 2020", "Dataset: Underlying Cause, 2018-2020"):
        with pytest.raises(ozone.DataError, match="has a death rate"):
            wonder(WORST, years, hidden)


def test_a_large_county_keeps_its_rate_in_your_own_table_with_a_year_missing():
    assert wonder([*WHOLE, (SUSSEX, 2020, 800, 100_000)])[SUSSEX] == pytest.approx(800)


def planted(folder, season):
    """The mean rises by 1 ppb in January, 2 in February, and so on. Refits are ±10% of that."""
    months = ozone.Season.parse(season)
    study = FakeRun(("Delaware",), (0.5,), (1.0,), months.month_names, refits=3).write(folder)
    study.record["settings"]["season"] = season
    overall = np.mean(months.dates(2014).month)
    periods = {"period": [*months.month_names, "Overall"]}
    change = (
        xr.DataArray([*months.months, overall], periods) + 0 * study.fields["exceedance_change"]
    )
    for fields, factor in (
        (study.fields, 1),
        (study.refit_fields, xr.DataArray([0.9, 1, 1.1], dims="refit")),
    ):
        fields["period_mean_change"] = factor * change
        fields["mean_change"] = factor * change.sel(period="Overall", drop=True)
    return study


def overall(study, function, mortality=900, heading="population", group=None):
    (study.path / "people.csv").write_text(f"fips,{heading}\n{KENT},1000000\n")
    weights = load_population(study.path / "people.csv")
    found = estimate_deaths(study, weights, mortality, function, group=group)
    return found.tables["overall"].iloc[0]


def published(name=None):
    return risk_function(name, None, None, False)


SUMMER = 6 * 30 + 7 * 31 + 8 * 31  # ppb-days
MAY_TO_SEPTEMBER = 5 * 31 + SUMMER + 9 * 30
APRIL_TO_SEPTEMBER = 4 * 30 + MAY_TO_SEPTEMBER


@pytest.mark.parametrize(
    ("name", "season", "change", "days"),
    [
        ("sun-2022", "5-9", MAY_TO_SEPTEMBER / 153, 365),
        ("sun-2022", "4-9", APRIL_TO_SEPTEMBER / 183, 365),
        ("sun-2022", "1-12", APRIL_TO_SEPTEMBER / 183, 365),
        ("sun-2022", "6-8", SUMMER / 153, 365),
        ("turner-2016", "5-9", MAY_TO_SEPTEMBER / 365, 365),
        ("turner-2016", "12-1", (12 * 31 + 31) / 365, 365),
        ("zanobetti-2008", "5-9", SUMMER / 92, 92),
        ("zanobetti-2008", "8-10", 8, 31),
    ],
)
def test_each_risk_takes_the_months_that_it_is_for(name, season, change, days, tmp_path):
    function = published(name)
    row = overall(planted(tmp_path, season), function)

    def deaths(ppb):
        return 9000 * days / 365 * (function.risk ** (ppb / 10) - 1)

    assert row[["change", "deaths"]].tolist() == pytest.approx([change, deaths(change)], rel=1e-5)
    # The refits take the same months: t(2) × √(2 × variance), with β's error in quadrature.
    from_refits = 2.92 * math.sqrt(2 * np.var([deaths(change * f) for f in (0.9, 1, 1.1)]))
    from_beta = 1.645 * function.beta_error * change * (deaths(change) + 9000 * days / 365)
    assert row["upper"] - row["deaths"] == pytest.approx(math.hypot(from_refits, from_beta), 1e-3)


def test_your_own_risk_takes_its_months_and_a_run_without_them_is_refused(tmp_path):
    study = planted(tmp_path, "9-10")
    annual = risk_function(None, (1.02, 1.01, 1.04), None, False, "1-12")
    assert overall(study, annual)["change"] == pytest.approx((9 * 30 + 10 * 31) / 365, abs=1e-5)
    with pytest.raises(ozone.OzoneError, match="is for June to August"):
        overall(study, published("zanobetti-2008"))


def test_a_released_run_gives_what_its_seasons_mean_can_and_else_asks_for_a_rerun(tmp_path):
    study = ozone.load(shutil.copytree(RELEASED, tmp_path / "july"))
    july = overall(study, published("zanobetti-2008"))["change"]
    assert overall(study, published())["change"] == pytest.approx(july * 31 / 153, abs=1e-5)
    study = ozone.load(study.path)
    study.record["settings"]["season"] = "5-9"
    assert overall(study, published())["change"] == july
    with pytest.raises(ozone.OzoneError, match="ozone rerun"):
        overall(study, published("zanobetti-2008"))


@pytest.mark.parametrize(
    ("mortality", "heading"),
    [
        (4000, "population"),
        (300, "population"),
        (900, "Population (65+)"),
        (pd.DataFrame({"fips": [KENT], "Rate (ages 30 and over)": [1400]}), "population"),
    ],
)
def test_deaths_and_weights_that_may_be_of_different_people_need_a_group(
    mortality, heading, tmp_path
):
    study = planted(tmp_path, "5-9")
    with pytest.raises(ozone.OzoneError, match="--group"):
        overall(study, published(), mortality, heading)
    assert overall(study, published(), mortality, heading, "the same people")["deaths"] > 0


def test_one_causes_deaths_need_that_causes_risk(tmp_path):
    study = planted(tmp_path, "5-9")
    deaths = pd.DataFrame({"fips": [KENT], "Rate (circulatory)": [450]})
    with pytest.raises(ozone.OzoneError, match=r"circulatory.*--risk"):
        overall(study, published(), deaths)
    own = risk_function(None, (1.03, 1.01, 1.05), None, False)
    assert overall(study, own, deaths)["baseline_deaths"] == 4500
