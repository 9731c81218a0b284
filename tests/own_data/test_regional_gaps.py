"""A gap in a region's own monitors is judged as if the files held no others."""

import numpy as np
import pandas as pd
import pytest

from data_pipeline import DataError, Season, Sources
from data_pipeline.options import Options
from data_pipeline.synthetic import write_gridmet
from data_pipeline.weather.joining import training_table
from maps import Region
from ozone.prepare.checks import check_inputs
from ozone.prepare.region import Surroundings
from tests.data_pipeline.made import fetched

SUMMER = Season(5, 9)
YEARS = [2021, 2022, 2023]
DAYS = SUMMER.dates(2021).append([SUMMER.dates(2022), SUMMER.dates(2023)])
DELAWARE = Surroundings(Region.parse("Delaware"))


def network(name, count, lat, lon):
    sites = pd.DataFrame({"site": [f"{name}{number}" for number in range(count)], "lon": lon})
    sites["lat"] = lat + np.arange(count) / 50
    days = pd.DataFrame({"date": DAYS, "value": 35 + np.arange(len(DAYS)) * 7 % 23})
    return sites.merge(days, how="cross")


NEARBY = network("Maryland ", 6, 39.0, -76.1)
DISTANT = network("Far ", 6, 40.0, -78.5)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """A study's refusal, or else its warnings."""
    folder = tmp_path_factory.mktemp("weather")
    lat = np.arange(39.5, 38.5, -0.1)
    lon = np.arange(-76.3, -75.2, 0.1)
    write_gridmet(folder, "tmmx", np.full((len(DAYS), len(lat), len(lon)), 25.0), DAYS, lat, lon)

    def join(tables, vicinity=None):
        inputs = fetched(Sources(tables, folder), SUMMER, YEARS, variables=["tmmx"])
        try:
            joined = training_table(inputs, Options(), SUMMER, YEARS, vicinity=vicinity)
        except DataError as error:
            return "stops", str(error)
        return "warns", " ".join(joined.notes.warnings)

    return join


@pytest.mark.parametrize(
    ("sites", "first", "last", "verdict", "words"),
    [
        (3, "2023-06-01", "2023-09-30", "stops", "only 5 of its weeks"),
        (3, "2022-08-01", "2022-08-31", "warns", "no ozone data in August of 2022"),
        (3, "2022-05-01", "2022-09-30", "warns", "no ozone data in 2022"),
        (7, "2022-08-01", "2022-08-31", "stops", "no ozone data in August"),
        (7, "2021-05-01", "2021-09-30", "stops", "no ozone data for 2021"),
        (7, "2022-07-03", "2022-07-14", "warns", "no site reports for 12 days"),
    ],
)
def test_other_monitors_do_not_hide_a_gap(outcome, sites, first, last, verdict, words):
    own = network("Own ", sites, 38.8, -75.55)
    own = own[~own["date"].between(first, last)]
    alone = outcome([own])
    assert alone[0] == verdict and words in alone[1]
    said = f"Counting only the monitors in Delaware. {alone[1]}"
    assert outcome([own, NEARBY, DISTANT], DELAWARE) == (verdict, said)


def test_a_region_without_monitors_is_judged_by_those_near_it(outcome):
    assert outcome([NEARBY, DISTANT], DELAWARE) == ("warns", "")
    verdict, said = outcome([NEARBY[NEARBY["date"] < "2023-09"], DISTANT], DELAWARE)
    assert verdict == "stops" and "near Delaware" in said and "September" in said


def test_a_distant_fault_is_not_the_regions(outcome):
    distant = DISTANT[DISTANT["date"] < "2023-06"].copy()
    distant.loc[distant["date"] < "2021-06", "value"] = 95
    assert outcome([network("Own ", 3, 38.8, -75.55), distant], DELAWARE) == ("warns", "")


def test_a_gap_that_a_dead_monitor_leaves_is_named_as_such(outcome):
    own = network("Own ", 1, 38.8, -75.55)
    own.loc[own["date"] > "2023-06", "value"] = 0
    verdict, said = outcome([own])
    assert verdict == "stops" and "read 0 from 2023-06-02 to 2023-09-30" in said


def test_the_gap_is_refused_before_any_download(settings):
    own = network("Own ", 3, 38.8, -75.55).query("date < '2022-06'")
    with pytest.raises(DataError, match=r"in Delaware.*season of 2022"):
        check_inputs(settings(monitors=[own, NEARBY], weather=(), region="Delaware"))
