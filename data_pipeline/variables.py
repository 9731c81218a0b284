"""gridMET's variables, declared as data."""

from collections.abc import Iterable
from dataclasses import dataclass

from .errors import SettingError

KELVIN = 273.15


@dataclass(frozen=True)
class Variable:
    """One daily weather variable. `unit` and `limits` are as users get the values."""

    name: str
    label: str
    unit: str
    limits: tuple[float, float]
    annual_name: str
    """Its name inside an annual file, which two variables may share."""
    aliases: tuple[str, ...]
    """Other names and descriptions that mean this variable alone."""


_ALL = (
    Variable(
        "tmmx",
        "daily maximum temperature",
        "°C",
        (-52, 62),
        "air_temperature",
        ("tmax", "tasmax", "max_air_temperature", "maximum_temperature"),
    ),
    Variable(
        "tmmn",
        "daily minimum temperature",
        "°C",
        (-62, 52),
        "air_temperature",
        ("tmin", "tasmin", "min_air_temperature", "minimum_temperature"),
    ),
    Variable("rmax", "daily maximum relative humidity", "%", (0, 110), "relative_humidity", ()),
    Variable("rmin", "daily minimum relative humidity", "%", (0, 110), "relative_humidity", ()),
    Variable(
        "sph",
        "daily mean specific humidity",
        "kg/kg",
        (0, 0.06),
        "specific_humidity",
        ("specific_humidity",),
    ),
    Variable(
        "vpd",
        "daily mean vapor pressure deficit",
        "kPa",
        (-1, 15),
        "mean_vapor_pressure_deficit",
        ("mean_vapor_pressure_deficit",),
    ),
    Variable(
        "srad",
        "daily mean shortwave radiation",
        "W/m²",
        (0, 600),
        "surface_downwelling_shortwave_flux_in_air",
        ("surface_downwelling_shortwave_flux_in_air", "daily_mean_shortwave_radiation_at_surface"),
    ),
    Variable("vs", "daily mean wind speed", "m/s", (0, 60), "wind_speed", ("wind_speed",)),
    Variable(
        "pr",
        "daily precipitation",
        "mm",
        (0, 1500),
        "precipitation_amount",
        ("precipitation_amount",),
    ),
)
VARIABLES = {variable.name: variable for variable in _ALL}


def checked_variables(names: Iterable[str]) -> tuple[str, ...]:
    """The names without repeats, or an error for one that gridMET does not have."""
    unique = (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))
    if unknown := [name for name in unique if name not in VARIABLES]:
        raise SettingError(
            f"Unknown weather variable {unknown[0]!r}. Choose from {', '.join(VARIABLES)}."
        )
    return unique
