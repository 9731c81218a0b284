"""The days on which an ozone monitor must run: Table D-3 of 40 CFR 58, Appendix D."""

import numpy as np
import pandas as pd

from data_pipeline import Season
from data_pipeline.monitors.cleaning import LATITUDES, LONGITUDES
from maps import boundaries
from ozone.data.homes import monitor_counties

FIRST_YEAR_OF_CURRENT = 2017
"""The 2015 standard lengthened most states' seasons from this year on."""

WINTER = Season(12, 2)
KNOWN_COUNTY = "ozone.county"  # a name that no user's column has

Days = tuple[str, str]
"""A season's first and last day, as month and day."""

WHOLE_YEAR: Days = ("01-01", "12-31")
APRIL_TO_OCTOBER: Days = ("04-01", "10-31")
MARCH_TO_OCTOBER: Days = ("03-01", "10-31")

# A state that is not listed has the usual season: March to October, and earlier April to October.
CURRENT: dict[Days, str] = {
    WHOLE_YEAR: "AZ CA CO FL LA NM NV UT",
    ("01-01", "09-30"): "WY",
    ("03-01", "09-30"): "CT MA ND NH RI",
    ("03-01", "11-30"): "AR OK TX",
    ("04-01", "09-30"): "ID ME MT VT",
    ("04-01", "10-15"): "WI",
    ("05-01", "09-30"): "OR WA",
}
EARLIER: dict[Days, str] = {
    WHOLE_YEAR: "AZ CA LA NM NV",
    ("03-01", "09-30"): "CO",
    MARCH_TO_OCTOBER: "AL FL GA KY MS TN TX",
    ("03-01", "11-30"): "AR OK",
    ("04-01", "09-30"): "CT IN MA ME MI NH RI VT",
    ("04-15", "10-15"): "WI",
    ("05-01", "09-30"): "ID ND OR UT WA",
    ("06-01", "09-30"): "MT SD",
}
# Counties with monitors in the parts of Louisiana and Texas that differ from the rest. We add
# Uintah County, Utah, whose highest days come in winter.
COUNTIES: dict[Days, str] = {
    MARCH_TO_OCTOBER: "22015 22017 22073",
    WHOLE_YEAR: "48039 48043 48061 48109 48141 48167 48201 48215 48245 48339 48355 48361 48373 "
    "48469 48479 49047",
}
# Sites for which EPA had approved a shorter season, as of 2021.
SITES: dict[Days, str] = {
    APRIL_TO_OCTOBER: "040137003 040217001 060012001 060170012 060170020 060430006 060570007 "
    "060850002 060851001 060852006 060950005 061010004 061030004 370110002 370750001 370870035 "
    "370870036 371990004",
    ("05-01", "10-31"): "471550102",
}


def season_days(county: str, site: str, year: int) -> Days:
    """The season of a monitor in a county, given by its FIPS code or as "" if it is unknown.

    >>> season_days("55059", "550590019", 2013), season_days("55059", "550590019", 2024)
    (('04-15', '10-15'), ('04-01', '10-15'))
    """
    current = year >= FIRST_YEAR_OF_CURRENT
    state = boundaries.POSTAL_CODES.get(county[:2])
    for key, table in ((site, SITES), (county, COUNTIES), (state, CURRENT if current else EARLIER)):
        for days, members in table.items():
            if key in members.split():
                return days
    return MARCH_TO_OCTOBER if current else APRIL_TO_OCTOBER


def days_due(site_years: pd.DataFrame, reported: np.ndarray) -> np.ndarray:
    """Which days of each ``site, year, county`` lie in its season, (rows, 366) like ``reported``.

    Under the earlier seasons, EPA let many sites in the year-round states run from April to
    October, and we have no list of them. A site counts as one in a year when it has no winter day
    though others in its state do. So a table that was cut to the summer shortens no season.
    """
    ran_in_winter = pd.Series((reported & days_in_season(site_years["year"], WINTER)).any(axis=1))
    state_years = [site_years["county"].str[:2], site_years["year"]]
    paused = ~ran_in_winter & ran_in_winter.groupby(state_years).transform("any")
    due = np.zeros_like(reported)
    for row, (site, year, county) in enumerate(site_years[["site", "year", "county"]].to_numpy()):
        days = season_days(county, site, year)
        if days == WHOLE_YEAR and paused[row] and year < FIRST_YEAR_OF_CURRENT:
            days = APRIL_TO_OCTOBER
        first, last = (np.datetime64(f"{year}-{day}") - np.datetime64(f"{year}") for day in days)
        due[row, first.astype(int) : last.astype(int) + 1] = True
    return due


def days_in_season(years: pd.Series, season: Season) -> np.ndarray:
    """Which days of each calendar year lie in the season's months, (years, 366)."""
    within = np.zeros((len(years), 366), bool)
    for year in years.unique():
        dates = pd.date_range(f"{year}-01-01", f"{year}-12-31")
        within[(years == year).to_numpy(), : len(dates)] = season.contains(dates)
    return within


def counties_of(table: pd.DataFrame) -> pd.Series:
    """Each site's county: as a run found it, else from its position or its AQS code, else ""."""
    sites = table.drop_duplicates("site", keep="last").astype({"site": str})
    if KNOWN_COUNTY in sites:
        return sites.set_index("site")[KNOWN_COUNTY].astype(str).rename("county")
    codes = sites["site"].str.replace("-", "").str.extract(r"^(\d{8,9})$")[0].str.zfill(9)
    counties = codes.str[:5].fillna("")
    if {"lat", "lon"} <= set(sites):
        placed = sites["lat"].between(*LATITUDES) & sites["lon"].between(*LONGITUDES)
        counties[placed] = monitor_counties(sites[placed])
    return counties.set_axis(sites["site"]).rename("county")


def with_counties(observed: pd.DataFrame, sites: pd.DataFrame) -> pd.DataFrame:
    """The observed days at a run's ``sites``, each with the county that sets its season."""
    observed = observed[observed["site"].isin(sites["site"])]
    counties = sites.set_index("site")["county"].astype("category")
    return observed.assign(**{KNOWN_COUNTY: observed["site"].map(counties)})
