"""What `report.html` holds, and must not hold, read without a browser."""

import json
import re

import numpy as np
import pytest

from ozone.analyses.regions import write_regions
from ozone.report import page
from ozone.report.finding import finding_text
from ozone.report.words import public
from ozone.store.tables import write_csv
from tests.present.fake_run import FakeRun


def written(study):
    write_regions(study, study.path)
    page.write_report(study, study.path)
    return (study.path / "report.html").read_text(encoding="utf-8")


def monitors_in(text):
    named = json.loads(re.search(r'id="data">(.*?)</script>', text)[1])["named"]
    rows = [dict(zip(named, row, strict=True)) for row in zip(*named.values(), strict=True)]
    return {int(row["id"]): row for row in rows if row["kind"] == "monitor"}


@pytest.mark.parametrize(("loss", "loses"), [(0.3, True), (0.4, False)])
def test_a_model_that_loses_to_climatology_says_so_first(loss, loses, tmp_path):
    study = FakeRun(("Delaware",), synthetic=False).write(tmp_path)
    skill = study.table("skill")
    skill.loc[skill["model"] == "climatology", "value"] = loss
    write_csv(skill, tmp_path / "skill.csv")
    above_the_headline = written(study).split("<body>")[1].split('class="headline"')[0]
    assert ("worse than the climatology" in above_the_headline) == loses
    assert finding_text(study).startswith("Do not rely on this result") == loses


@pytest.mark.parametrize("released", [False, True])
def test_only_the_regions_monitors_and_their_whole_years_are_shown(released, tmp_path):
    study = FakeRun(("Ohio",), released=released).write(tmp_path)
    sites = study.table("sites")
    sites.loc[sites["site"] == "000000002", ["lat", "lon"]] = (38.04, -84.5)  # Lexington, Kentucky.
    write_csv(sites, tmp_path / "sites.csv")
    text = written(study)
    monitors = monitors_in(text)
    assert [monitors[number]["peak"] for number in (0, 1, 3)] == [66, None, 69]
    assert [monitors[it].get("design_value") for it in (0, 1)] == [None if released else 66, None]
    assert "000000002" not in text
    assert text.count("<figcaption>") == 2


def test_no_folder_user_or_secret_is_in_the_page(tmp_path):
    study = FakeRun(("Delaware",)).write(tmp_path)
    study.record["command"] = "ozone run --aqs /home/jdoe/a.csv --out jdoe"
    study.record["directory"] = "/home/jdoe"
    study.record["settings"] |= {"monitors": ["jdoe's files/2020/b.csv"], "cache": "jdoe/"}
    study.record["credits"] = [r"Weather: C:\Users\jdoe\My Documents\w.nc"]
    study.record["warnings"] = [
        "/home/jdoe/a.csv, line 3, and jdoe's files/2020/b.csv differ.",
        "jdoe/aqs/d.zip is old.",
        f"https://jdoe:hunter2@example.org/c.csv?token=hunter2 was kept in {tmp_path}.",
    ]
    text = written(study)
    assert not [word for word in ("jdoe", "hunter2", str(tmp_path)) if word in text]
    assert "a.csv, line 3, and b.csv differ." in text
    assert "Weather: w.nc." in text
    assert "EPA Air Quality" not in text


@pytest.mark.parametrize(
    "text",
    ["12 µg/m³ on 5/6/2020", "doi:10.1002/joc.3413", "https://example.org/a/b", "day / night"],
)
def test_what_is_no_path_is_kept(text):
    assert public(text) == text


def test_a_page_that_would_be_too_large_drops_months_first_and_says_so(tmp_path, monkeypatch):
    study = FakeRun(("Delaware",), deltas=tuple(np.arange(1, 11) / 2)).write(tmp_path)
    whole = len(written(study).encode())
    assert whole < page.MOST_BYTES / 50
    monkeypatch.setattr(page, "MOST_BYTES", 520_000)
    text = written(study)
    assert len(text.encode()) < whole
    assert "it leaves out some periods or shifts" in text
    assert re.search(r'<option value="1.0" [^>]* selected>', text)
    assert '<option value="June"' not in text


@pytest.mark.parametrize(("refits", "by_blocks"), [(3, False), (8, True)])
def test_the_limits_say_when_refits_could_not_leave_out_years(refits, by_blocks, tmp_path):
    text = written(FakeRun(("Delaware",), refits=refits).write(tmp_path))  # Of three years.
    assert f"fitted {refits} more times" in text
    assert ("miss differences between years" in text) == by_blocks
