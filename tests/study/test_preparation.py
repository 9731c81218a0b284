"""What preparing a study refuses in the monitors, once they are joined to the weather."""

import pandas as pd
import pytest

import ozone
from data_pipeline import DataError
from ozone.prepare.preparation import prepare_training


@pytest.fixture(scope="module")
def prepare(small, tmp_path_factory):
    """The quick study with changed monitors, from no more files than its temperatures need."""
    table = ozone.read_monitors(sorted(small["aqs"].glob("*_202[2-4].zip")))
    temperatures = sorted(small["gridmet"].glob("tmm?_202[2-5].nc"))
    study = small | {"gridmet": temperatures, "humidity": "off"}
    cache = tmp_path_factory.mktemp("cache")

    def run(change, **changes):
        settings = ozone.Settings(**study | {"aqs": change(table)} | changes, cache=cache)
        return prepare_training(settings)

    return run


def moved(degrees, name="019990007"):
    def move(table):
        early = (table["site"] == "019990007") & (table["date"] < "2023")
        return table.assign(lat=table["lat"] + degrees * early).replace("019990007", name)

    return move


def test_a_site_that_moves_stops_the_run(prepare):
    with pytest.raises(ozone.OzoneError, match=r"019990007 by 56 km.*--exclude"):
        prepare(moved(0.5))
    with pytest.raises(ozone.OzoneError, match="Roof by 17 km"):
        prepare(moved(0.15, "Roof"))
    (warning,) = prepare(moved(0.5), implausible="warn").joined.notes.warnings
    assert "019990007 by 56 km" in warning


def test_a_small_change_under_one_aqs_code_is_a_correction(prepare):
    record = prepare(moved(0.15)).joined.notes.to_record()
    assert not record["warnings"] and "019990007 change by 17 km" in record["readings"][-1]


def test_a_year_that_only_far_monitors_have_is_refused(prepare):
    def thin(table):
        far = table[table["site"] == "019990007"].assign(site="far", lon=-110.0)
        return [table[table["date"].dt.year != 2023], far]

    with pytest.raises(DataError, match=r"monitors in Ohio.*no ozone data for 2023"):
        prepare(thin)


def test_rows_outside_the_region_are_named_by_the_first_that_was_read(prepare):
    def add_far(table):
        late = table.query("site == '019990007' and date.dt.year == 2024").assign(lon=-110.0)
        late = late[late["date"].dt.month == 7]
        return [table, pd.concat([late.assign(site="z")[::-1], late.assign(site="a")])]

    first = prepare(add_far).joined.notes.first_dropped
    assert first["more than 100 km outside the region"] == "the DataFrame, row 1"


def test_too_little_data_is_refused(prepare):
    with pytest.raises(ozone.OzoneError, match="Only 90 site-days"):
        prepare(lambda table: table.query("site == '019990007' and date.dt.day <= 15"))
