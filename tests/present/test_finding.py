import numpy as np
import pytest

from ozone.analyses.regions import write_regions
from ozone.present.report import page_data, page_tables
from ozone.present.report.page import write_report
from ozone.present.view import View
from ozone.run_folder.tables import write_csv
from tests.present.fake_run import FakeRun


def page(tmp_path, change, errors=(-0.1, 0.1), **options):
    """The report of a run whose change is the same everywhere, and off by `errors` in refits."""
    study = FakeRun(("Delaware",), refits=len(errors), **options).write(tmp_path)
    study.response["change"] = study.response["change"] * 0 + change
    for refit, error in enumerate(errors):
        study.refits["change"][refit] = change + error
    write_regions(study, tmp_path)
    write_report(study, tmp_path)
    return (tmp_path / "report.html").read_text(encoding="utf-8")


# Two refits 0.1 either side give a standard error of 0.1, and Student's t is then 6.314.
@pytest.mark.parametrize(
    ("change", "words", "interval"),
    [
        (0.9, "a rise of 0.90 ppb", "+0.27 to +1.53"),
        (-2.0, "a fall of 2.00 ppb", "−2.63 to −1.37"),
        (0.5, "no clear change", "−0.131 to +1.131"),
    ],
)
def test_the_headline_follows_the_results(change, words, interval, tmp_path):
    text = page(tmp_path, change)
    assert f"across Delaware, 1 °C of warming goes with {words}" in text
    assert f"(90% interval {interval})" in text


def test_a_run_without_refits_says_so(tmp_path):
    text = page(tmp_path, 2.0, errors=(), synthetic=False)
    assert "a rise of 2.00 ppb in the median daily maximum 8-hour average ozone." in text
    assert "This run has no intervals" in text
    assert "SYNTHETIC" not in text


def test_small_values_in_another_unit_keep_their_digits(tmp_path):
    assert "a rise of 0.00420 ppm" in page(tmp_path, 0.0042, errors=(), unit="ppm")


def test_cooling_and_patterns_are_not_called_degrees_of_warming(tmp_path):
    assert "2 °C of cooling goes with" in page(tmp_path / "a", 2.0, deltas=(-2.0,))
    assert ", the given warming pattern goes with" in page(tmp_path / "b", 2.0, pattern=True)


def test_a_winter_spans_two_years(tmp_path):
    view = View(FakeRun(months=("December", "January", "February")).write(tmp_path))
    assert view.when() == "December 2014 to February 2015"
    assert (view.when("December"), view.when("January")) == ("December 2014", "January 2015")


def test_a_page_that_would_be_too_large_keeps_the_headline_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(page_data, "BUDGET", 1)
    text = page(tmp_path, 2.0, deltas=tuple(np.arange(1, 11) / 2))
    assert "it leaves out some periods or shifts" in text
    assert '<option value="1.0" selected>' in text
    assert '<option value="June"' not in text


def test_the_highest_monitors_are_the_regions_own(tmp_path):
    study = FakeRun().write(tmp_path)
    sites = study.table("sites")
    sites.loc[sites.index[-1], ["lat", "lon"]] = 38.04, -84.5  # Lexington, Kentucky.
    write_csv(sites, tmp_path / "sites.csv")
    (table,) = page_tables.fourth_highest(View(study))
    number = len(sites) - 2  # The planted values rise with the site's number.
    expected = [
        f"=1+1 ({number:09d})",
        "2013",
        f"{60 + number}",
        f"{60.5 + number}",
        "+2.0",
        "+1.0",
    ]
    assert table.rows[0] == expected


@pytest.mark.parametrize(("refits", "by_blocks"), [(3, False), (8, True)])
def test_the_limits_say_when_refits_could_not_leave_out_years(refits, by_blocks, tmp_path):
    text = page(tmp_path, 2.0, errors=np.linspace(-1, 1, refits))  # Of three training years.
    assert f"fitted {refits} more times" in text
    assert ("miss differences between years" in text) == by_blocks
