"""Each group's exposure, against the counties' own values."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ozone
from data_pipeline.groups import read_groups
from maps import boundaries
from ozone.analyses.groups import exposure_by_group
from ozone.cli.main import main
from ozone.store.contents import read_section

REAL = Path(__file__).parents[3] / "shared/data/samples/people/SVI_2022_US_county.csv"
TABLE = "fips,place,north,south,both\n39035,Cuyahoga,3000,0,3000\n39061,Hamilton,0,1000,1000\n"
SVI = (
    "STATE,FIPS,E_TOTPOP,M_TOTPOP,E_HU,E_AGE65,EP_AGE65\n"
    "Ohio,39035,5000,10,2000,1000,20.0\nOhio,39061,4000,10,1500,-999,-999\n"
)


def written(tmp_path, text):
    (tmp_path / "groups.csv").write_text(text, encoding="utf-8")
    return tmp_path / "groups.csv"


def test_a_groups_exposure_is_that_of_the_counties_where_it_lives(study, tmp_path):
    folder = shutil.copytree(study.path, tmp_path / "run")
    table = written(tmp_path, TABLE)
    weights = ["--weights", str(table), "--column", "population=both", "--mortality", "900"]
    assert main(["health", str(folder), "--groups", str(table), "north", "south", *weights]) == 0
    run = ozone.load(folder)
    case = "scenario == 'fixed-vapour' and delta == 0.7"
    groups = run.table("health/groups").query(f"region == 'all' and {case}").set_index("group")
    counties = run.table("health/counties").query(case).set_index("region")["change"]
    assert groups["people"].to_dict() == {"north": 3000, "south": 1000}
    # The deaths are for June and July's share of May to September.
    np.testing.assert_allclose(groups["change"] * 61 / 153, counties[["39035", "39061"]], rtol=1e-4)

    groups = (
        run.health(groups=table)["groups"].query(f"region == '39' and {case}").set_index("group")
    )
    for column in ("baseline", "change"):
        north, south, both = groups[column]
        assert both == pytest.approx(0.75 * north + 0.25 * south, abs=1e-4)
    width = groups["upper"] - groups["lower"]
    assert 0 < width["both"] < 0.75 * width["north"] + 0.25 * width["south"]
    assert 25 < groups["baseline"].min() < groups["baseline"].max() < 75
    assert "Counties hide differences" in (folder / "report.html").read_text(encoding="utf-8")

    # Each half of the analysis outlives a repeat of the other.
    assert run.table("health/counties").query(case).set_index("region")["change"].equals(counties)
    assert (folder / "health/benmap/baseline.csv").is_file()
    both = read_section(folder / "health")
    run.health(table, mortality=900, columns={"population": "both"})
    assert read_section(folder / "health") == both
    assert set(run.table("health/groups")["group"]) == {"north", "south", "both"}


def test_the_cdcs_missing_counts_are_left_out_and_said_to_be(study, tmp_path):
    found = exposure_by_group(study, written(tmp_path, SVI))
    people = found.table.drop_duplicates("group").set_index("label")["people"]
    assert people.to_dict() == {"Everyone": 9000, "Aged 65 and over": 1000}
    assert "87 have no count" in found.notes[-1]


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        (SVI, ["EP_AGE65"], "not a count of people"),
        (SVI, ["M_TOTPOP"], "not a count of people"),
        (SVI, ["E_HU"], "not a count of people"),
        (SVI, ["E_KIDS"], "no column 'E_KIDS'"),
        ("fips,percent poor\n39035,12\n", [], "a share"),
        ("fips,poor\n39035,0.12\n39061,0.3456\n", [], "small fractions"),
        ("fips,poor\n39035,-5\n", [], "zero or more"),
    ],
)
def test_what_is_no_head_count_is_refused(tmp_path, text, columns, cause):
    with pytest.raises(ozone.DataError, match=cause):
        read_groups(written(tmp_path, text), boundaries.counties().index, columns)


@pytest.mark.skipif(not REAL.exists(), reason="../shared is absent")
def test_no_one_in_the_cdcs_index_is_lost():
    groups = read_groups(REAL, boundaries.counties().index, ["e_age65", "E_HISP"])
    plain = pd.read_csv(REAL).query("ST_ABBR not in ('AK', 'HI')")
    np.testing.assert_allclose(groups.counts.sum(), plain[["E_AGE65", "E_HISP"]].sum())
