"""The finding's words follow the numbers."""

import re
from dataclasses import replace

import numpy as np
import pytest
import shapely
import xarray as xr

from maps import boundaries
from ozone.analyses.regions import write_regions
from ozone.report import finding as opening
from ozone.report.directions import PARTS_OF_THE_COUNTRY
from ozone.report.finding import finding_text
from ozone.report.summary import write_summary
from ozone.report.view import View
from ozone.store.tables import write_csv
from tests.present.fake_run import OFFSETS, FakeRun


def level_run(folder, change, humid=(), errors=(-0.1, 0.1), **options):
    """A run whose answers are the same everywhere, and off by `errors` in its refits."""
    run = FakeRun(("Delaware",), refits=len(errors), humidity=bool(humid), **options)
    study = run.write(folder)
    fields = study.fields
    answers = fields["scenario"].copy(data=[change, *humid])
    half = 6.314 * np.ptp(errors) / 2 if errors else np.nan
    for name, shift in (("change", 0), ("lower", -half), ("upper", half)):
        fields[name] = fields[name] * 0 + answers + shift
    if errors:
        refits = study.refit_fields
        by_refit = xr.DataArray(list(errors), dims="refit")
        refits["change"] = refits["change"] * 0 + answers + by_refit
    if humid:
        sign = np.trunc(np.sign([change, *humid]).mean())
        fields["robust_sign"] = fields["robust_sign"] * 0 + sign
    write_regions(study, folder)
    return study


# Two refits 0.1 either side give a standard error of 0.1, and Student's t is then 6.314.
@pytest.mark.parametrize(
    ("change", "words", "interval"),
    [
        (0.94, "rises by 0.9 ppb", "+0.3 to +1.6"),
        (-2.0, "falls by 2.0 ppb", "−2.6 to −1.4"),
        (0.5, "shows no clear change (estimated at +0.5 ppb)", "−0.1 to +1.1"),
    ],
)
def test_without_humidity_the_headline_says_what_it_rests_on(change, words, interval, tmp_path):
    text = finding_text(level_run(tmp_path, change))
    assert (
        f"With 1 °C of warming, ozone on a typical summer day {words} on average across Del" in text
    )
    assert f"the 90% interval is {interval} ppb." in text
    assert "judging by temperatures alone" in text
    assert "rises in" not in text
    assert "falls in" not in text


@pytest.mark.parametrize(
    ("answers", "headline", "area"),
    [
        ((1.2, 1.9, 0.9), "rises by 0.9 to 1.9 ppb", "give a rise in all of the supported"),
        ((-1.2, -0.8, -2.1), "falls by 0.8 to 2.1 ppb", "give a fall in all of the supported"),
        ((-1.2, 1.4, -2.1), "could rise or fall", "In all of the supported area, the direction"),
    ],
)
def test_all_three_answers_are_given_and_only_a_shared_sign_is_named(
    answers, headline, area, tmp_path
):
    study = level_run(tmp_path, answers[0], answers[1:])
    text = finding_text(study)
    assert headline in text
    assert area in text
    for name, value in zip(("Temperatures", "Water", "Relative"), answers, strict=True):
        (line,) = [line for line in text.splitlines() if line.strip().startswith(name)]
        assert f"{value:+.1f} ppb (90% interval".replace("-", "−") in line
    is_split = min(answers) < 0 < max(answers)
    assert ("could rise or fall" in opening.title(View(study))) == is_split
    assert ("clearly falls" in text) == (max(answers) < 0)


def test_an_answer_within_chance_is_owned_up_to(tmp_path):
    study = level_run(tmp_path, 1.2, (1.9, 0.1))
    text = finding_text(study)
    assert "it includes zero with relative humidity held" in text
    assert "In all of the area where they agree, a 90% interval includes zero" in text
    title = opening.title(View(study))
    assert "changes by +0.1 to +1.9 ppb" in title and "rise" not in title
    assert "clearly" not in text


def test_one_cell_in_many_whose_interval_misses_zero_is_not_clear(tmp_path):
    study = level_run(tmp_path, 0.01)
    row, column = np.argwhere(View(study).supported())[0]
    for name in ("change", "lower", "upper"):
        study.fields[name][{"y": row, "x": column}] += 0.7
    assert (study.fields["lower"] > 0).any()
    assert "no place has a direction that stands out from chance" in finding_text(study)


def test_monitors_counties_and_people_are_counted(full):
    text, number = finding_text(full), full.monitors["site"].astype(int)
    valid = full.monitors.assign(value=66 + number % 8)[(number != 1) & full.monitors["inside"]]
    highest = valid.groupby("county")["value"].max()
    above = (valid["value"] > 70).sum()
    assert f"Of {len(valid)} monitors with a valid design value for 2011–2013, {above} " in text
    for label, least in (("temperatures alone", 69), ("water vapour held", 67)):
        monitors, counties = (it.between(least, 70).sum() for it in (valid["value"], highest))
        assert monitors > 1
        people = f"({counties},000 people)"
        assert f"{monitors} monitors and {counties} counties {people} with {label}" in text
    assert "none with relative humidity held" in text
    row = full.table("regions/overall-people").query("quantile == 0.5 and delta == 1").iloc[0]
    assert (
        f"{row['people_rising'] / 180_000:.0%} where all three assumptions give a rise"
        in text.replace(" live ", " ")
    )


def test_a_monitor_whose_peaks_could_not_be_warmed_is_not_counted_as_safe(tmp_path):
    study = level_run(tmp_path, 1.0)
    write_csv(study.table("design_values").assign(change=np.nan), tmp_path / "design_values.csv")
    assert "No change is estimated for 1 monitor whose highest days" in finding_text(study)
    assert "would newly exceed" not in finding_text(study)
    write_summary(study, tmp_path)
    assert study.table("summary")["monitors_newly_exceeding"].isna().all()


def test_extra_days_have_their_years_interval_and_range(full):
    row = full.table("regions/overall-exceedances").query("delta == 1").iloc[0]
    bounds = row[["days_change", "lower", "upper"]].to_numpy(float)
    ends = np.sort([0.5 * bounds[0], 1.75 * bounds[0]])
    (text,) = [line for line in finding_text(full).splitlines() if line.startswith("- Extra days")]
    assert "At 2013's emissions, in the weather of 2011–2014, the average resident" in text
    stated = [float(number.replace("−", "-")) for number in re.findall(r"[+−]\d\.\d+", text)]
    assert stated[:9] == pytest.approx(
        [*bounds, *bounds + OFFSETS[0], *bounds + OFFSETS[1]], abs=0.05
    )
    assert stated[9:11] == pytest.approx(ends, abs=0.05)


def test_one_training_year_gives_no_range_between_years(tmp_path):
    study = FakeRun(("Delaware",)).write(tmp_path)
    study.fields = study.fields.isel(year=[2, 3])
    write_regions(study, tmp_path)
    assert "one year's weather to another" not in finding_text(study)
    assert study.table("regions/overall-exceedances")["lowest_year"].isnull().all()


@pytest.mark.parametrize(
    ("months", "words"),
    [
        (("May", "June", "July", "August", "September"), "typical summer day"),
        (("December", "January"), "typical winter day"),
        (("April", "May"), "typical April–May day"),
    ],
)
def test_only_summer_is_called_summer(months, words, tmp_path):
    assert words in finding_text(level_run(tmp_path, 1.0, months=months))


def planted_states(folder, region, by_state):
    """A run whose answers in each state are `by_state`'s, or else all 1, within ±0.5."""
    study = FakeRun(region, (0.5,), (1.0,), ("July",), humidity=True).write(folder)
    study.fields["supported"] = study.fields["supported"] * 0 + 1
    write_regions(study, folder)
    view = View(study)
    rows = view.by_scenario("regions/states")
    for scenario, values in zip(view.scenarios, zip(*by_state.values(), strict=True), strict=True):
        change = rows["state"].map(dict(zip(by_state, values, strict=True))).fillna(1)
        for name, shift in (("change", 0), ("lower", -0.5), ("upper", 0.5)):
            rows.loc[rows["scenario"] == scenario, name] = change + shift
    return view


def test_parts_of_the_country_are_named_by_their_states(tmp_path):
    south = dict.fromkeys(PARTS_OF_THE_COUNTRY["the South"].split()[:11], (-1, 2, -1))
    west = dict.fromkeys(PARTS_OF_THE_COUNTRY["the Mountain West"].split()[:6], (1, 1, 0.2))
    view = planted_states(tmp_path, ("conus",), south | west)
    cells = boundaries.states_at(view.grid.lat, view.grid.lon)
    is_mixed = np.isin(cells, [*south, "CA", "WA"])  # California rises only on average.
    change = np.array([np.where(is_mixed, value, 1) for value in (-1, 2, -1)])
    for name, shift in (("change", 0), ("lower", -0.5), ("upper", 0.5)):
        view.fields[name] = view.fields[name] * 0 + xr.Variable(
            ("scenario", "y", "x"), change + shift
        )
    assert opening.title(view) == (
        "With 1 °C of warming, summer ozone rises across the Northeast, the Midwest and parts of "
        "the Pacific states; across most of the South the direction depends on humidity."
    )


def test_extra_days_that_could_be_none_are_said_to_be(tmp_path):
    view = View(level_run(tmp_path, 1.0))
    table = view.by_scenario("regions/overall-exceedances")
    for lower, is_said in ((0.1, False), (-0.1, True)):
        table[["days_change", "lower", "upper"]] = 1, lower, 2
        assert ("interval includes zero" in opening.days_above(view)) == is_said


def test_a_few_states_are_named_and_one_states_cities(tmp_path):
    view = planted_states(
        tmp_path / "a", ("OH", "IN", "KY"), {"IN": (-1, -1, -1), "KY": (1, 1, 0.2)}
    )
    expected = (
        "It rises on average in Ohio and falls on average in Indiana; on average in Kentucky the "
        "direction is not clear."
    )
    assert opening.where(view) == expected
    view = View(level_run(tmp_path / "b", 1.0, (2.0, 3.0)))
    assert re.fullmatch(r"It rises around .*Dover.*\.", opening.where(view))


@pytest.mark.parametrize("change", [-1.0, 1.0])
def test_peaks_that_go_against_the_median_are_explained(change, tmp_path):
    study = level_run(tmp_path, change)
    study.fields["exceedance_change"] = study.fields["exceedance_change"] * 0 + 0.5
    write_csv(study.table("sites").assign(change=change), tmp_path / "sites.csv")
    text = finding_text(study)
    said = ["days above 70 ppb increase in 100%", "goes up at 1 monitor", "They are different days"]
    assert [words in text for words in said] == [change < 0] * 3


def test_the_conventional_slope_stands_beside_ours(study):
    text = finding_text(study)
    assert "on the daily high, is +1.5 ppb per °C" in text
    assert "is −0.5 for the same period" in text


def test_a_run_without_refits_or_lows_says_nothing_of_them(tmp_path):
    study = level_run(tmp_path, 2.0, errors=(), synthetic=False)
    study.record["variables"] = ["tmmx"]
    text = finding_text(study)
    assert "This run has no intervals" in text
    assert not [word for word in ("SYNTHETIC", "90%", "clearly", "night") if word in text]


def test_a_region_that_is_mostly_without_weather_is_not_spoken_for(tmp_path):
    study = FakeRun(("Ohio",)).write(tmp_path)
    study.response["change"] = study.response["change"].where(study.response["lat"] < 39.5)
    write_regions(study, tmp_path)
    text = finding_text(study)
    assert "across the mapped part of Ohio" in text
    region = study.grid.region.geometry
    mapped = region.intersection(shapely.union_all(study.grid.cells[study.filled]))
    assert f"{1 - mapped.area / region.area:.0%} has no weather near it" in text


def test_small_values_in_another_unit_keep_their_digits(tmp_path):
    study = level_run(tmp_path, 0.0042, errors=(), unit="ppm")
    assert "changes by +0.0042 ppm" in finding_text(study)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"deltas": (-2.0,)}, "2 °C of cooling"), ({"pattern": True}, "the given warming pattern")],
)
def test_cooling_and_patterns_are_not_called_degrees_of_warming(options, words, tmp_path):
    assert f"With {words}, ozone" in finding_text(level_run(tmp_path, 2.0, **options))


def test_a_winter_spans_two_years(tmp_path):
    view = View(FakeRun(months=("December", "January", "February")).write(tmp_path))
    assert view.when() == "December 2014 to February 2015"
    assert (view.when("December"), view.when("January")) == ("December 2014", "January 2015")


@pytest.mark.parametrize("covariate", ["sph", "rmin", "vpd"])
@pytest.mark.parametrize("humid", [(), (2.0, 0.5)])
def test_humidity_that_is_a_covariate_is_said_to_be_held(tmp_path, covariate, humid):
    study = level_run(tmp_path, 1.0, humid)
    moves = "bring their usual humidity" if humid else "has no humidity"
    assert moves in finding_text(study)
    study.settings = replace(study.settings, covariates=("vs", covariate))
    text = finding_text(study)
    assert moves not in text and f"is held, as the covariate {covariate}" in text


def test_the_average_resident_is_of_the_counties_that_the_weights_have(tmp_path):
    study = level_run(tmp_path, 1.0)
    (tmp_path / "people.csv").write_text("fips,population\n10001,5000\n10003,9000\n")
    write_regions(study, tmp_path, weights=tmp_path / "people.csv")
    assert "average resident of 2 of the 3 counties of Delaware" in finding_text(study)


def test_a_cell_on_the_edge_counts_for_its_part_of_the_area(tmp_path):
    study = level_run(tmp_path, 1.0)
    west = study.response["x"] < study.grid.x[2]
    study.fields["supported"] = (study.fields["supported"] * 0 + 1).where(~west, 0)
    region = study.grid.region.geometry
    share = region.intersection(shapely.box(0, 0, study.grid.x[2] - 10_000, 1e7)).area / region.area
    assert abs(share - study.grid.mask[:, :2].sum() / study.grid.mask.sum()) > 0.03
    assert f"too thin to support {share:.0%} of the area" in finding_text(study)
