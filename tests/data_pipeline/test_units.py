"""Units as files spell them. The factors are those of UDUNITS, or of the unit's definition."""

import pytest

from data_pipeline.grids.variables import WEATHER
from data_pipeline.units import conversion

FACTORS = [
    ("rmin", 1, "%|percent|Percent|pct|0.01"),
    ("rmin", 100, "1|fraction"),
    ("sph", 1, "kg/kg|kg kg-1|kg kg**-1|kg.kg^-1|Kg/Kg|g/g|1|Mass fraction"),
    ("sph", 0.001, "g/kg|g kg-1|grams per kilogram|1e-3"),
    ("vpd", 0.001, "Pa|Pascals|N m-2"),
    ("vpd", 0.1, "hPa|mb|mbar|millibars|hectopascal"),
    ("vpd", 3.386389, "inHg|in Hg"),
    ("srad", 1, "W/m2|W/m²|W m-2|W m**-2|Wm-2|Watts/m^2|watt meter-2|J/m2/s"),
    ("srad", 1e6 / 86400, "MJ/m2/day|MJ m-2 d-1|MJ/(m2 day)"),
    ("srad", 1000 / 24, "kW-hr/m^2/day"),
    ("srad", 41840 / 86400, "langleys/day"),
    ("vs", 1, "m/s|m s-1|m s**-1|m.s-1|ms-1|m/sec|Meters/Second|metres per second"),
    ("vs", 1 / 3.6, "km/h|km hr-1|kilometers per hour"),
    ("vs", 0.44704, "mph|mi/h|miles per hour"),
    ("vs", 1852 / 3600, "kt|kts|Knots|nmile/h"),
    ("vs", 0.00508, "ft/min"),
    ("pr", 1, "mm|MM|Millimeters|mm/day|mm d-1|mm/(24 h)|kg m-2|kg/m^2|L m-2"),
    ("pr", 86400, "mm/s|kg m-2 s-1|kg/m2/s|kg/(m^2*s)|kg m**-2 s**-1"),
    ("pr", 0.1, "0.1 mm|.1 mm|1/10 mm|10^-1 mm|mm/10"),
    ("pr", 25.4, "in|Inches|in/day"),
    ("pr", 1000, "m|m/day"),
]
REFUSED = {
    "tmmx": "m|K/decade|K year-1|100/K|degree|",
    "srad": "MJ/m2|J m**-2|W/m2/sr",
    "vs": "m|m s-2|m2 s-2|furlongs/h",
    "pr": "kg/m2 s|mm/24h|0 mm|mm/0|-1 mm|(m|m/|m^99999|unknown|",
    "sph": "g/m3|0-1",
}


@pytest.mark.parametrize(("variable", "factor", "spellings"), FACTORS)
def test_every_spelling_gives_its_factor(variable, factor, spellings):
    for unit in spellings.split("|"):
        assert conversion(unit, WEATHER[variable].units) == pytest.approx((factor, 0)), unit


@pytest.mark.parametrize(
    ("unit", "stored"),
    [("degK", 303.15), ("C", 30), ("℃", 30), ("degF", 86), ("0.01 K", 30315), ("0.1 degC", 300)],
)
def test_temperatures_take_their_scale_and_offset(unit, stored):
    scale, offset = conversion(unit, ("°C",))
    assert stored * scale + offset == pytest.approx(30)


@pytest.mark.parametrize("variable", REFUSED)
def test_a_unit_of_another_kind_or_none_at_all_is_not_converted(variable):
    for unit in REFUSED[variable].split("|"):
        assert conversion(unit, WEATHER[variable].units) is None, unit
