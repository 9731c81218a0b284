import pandas as pd
import pytest

import ozone
from ozone.data.preparation import prepare_training


@pytest.fixture
def prepare(small, tmp_path):
    table = ozone.read_monitors(small["aqs"])

    def run(change):
        return prepare_training(ozone.Settings(**small | {"aqs": change(table)}, cache=tmp_path))

    return run


def test_a_site_that_moves_is_named(prepare):
    def move(table):
        early = (table["site"] == "019990007") & (table["date"] < "2023")
        return table.assign(lat=table["lat"] + 0.5 * early)

    (warning,) = prepare(move).joined.record["warnings"]
    assert "019990007 by 56 km" in warning


def test_a_year_that_only_far_monitors_have_is_named(prepare):
    def thin(table):
        far = table[table["site"] == "019990007"].assign(site="far", lon=-110.0)
        return [table[table["date"].dt.year != 2023], far]

    record = prepare(thin).joined.record
    assert record["dropped"]["more than 100 km outside the region"] == 3 * 61
    assert "no data in 2023" in record["warnings"][-1]


def test_rows_outside_the_region_are_named_by_the_first_that_was_read(prepare):
    def add_far(table):
        late = table.query("site == '019990007' and date.dt.year == 2024").assign(lon=-110.0)
        late = late[late["date"].dt.month == 7]
        return [table, pd.concat([late.assign(site="z")[::-1], late.assign(site="a")])]

    first = prepare(add_far).joined.record["first_dropped"]
    assert first["more than 100 km outside the region"] == "the DataFrame, row 1"


def test_too_little_data_is_refused(prepare):
    with pytest.raises(ozone.OzoneError, match="Only 90 site-days"):
        prepare(lambda table: table.query("site == '019990007' and date.dt.day <= 15"))
