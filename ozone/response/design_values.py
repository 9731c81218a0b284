"""Ozone design values, on which attainment turns (40 CFR 50, Appendix U). Ours are unofficial.

A value is valid if its monitor reported on enough days of its monitoring season. Those seasons are
from Table D-3 of 40 CFR 58, Appendix D.
"""

import logging

import numpy as np
import pandas as pd

from data_pipeline import POLLUTANTS, Season
from data_pipeline.errors import SettingsError
from data_pipeline.monitors.cleaning import LATITUDES, LONGITUDES, stuck_periods
from maps import boundaries
from ozone.prepare.region import monitor_counties

log = logging.getLogger(__name__)

RANK = 4  # a year counts by its fourth-highest day
YEARS = 3
COMPLETE_YEAR = 0.75  # of the season's days, in each year
COMPLETE_PERIOD = 0.90  # and on average over the three
FEWEST_CHANGES = 60  # from one day to the next, in a real monitor's record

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


def design_values(table: pd.DataFrame, standard: float = 70.0) -> pd.DataFrame:
    """Compute each monitor's ozone design value for each period of three years.

    A year's fourth-highest day, in whole ppb, is averaged with those of the two years before, and
    the mean is truncated. Days on which a monitor is stuck or dead are left out, and logged. The
    values are unofficial: EPA takes each site's primary monitor and drops concurred exceptional
    events, so some of its values differ.

    Parameters
    ----------
    table : pandas.DataFrame
        ``site``, ``date`` and ``value``, the daily maximum 8-hour mean in ppb, for all months, as
        :func:`ozone.read_monitors` gives them. A site's monitoring season is the regulation's for
        its place, which comes from ``lat`` and ``lon`` or from its AQS code. With neither, it is
        that of most states.
    standard : float, default 70.0
        The level of the standard, in ppb.

    Returns
    -------
    pandas.DataFrame
        A row for each ``site`` and ``last_year``, with:

        - ``design_value``, in ppb, which is NaN if a year has no fourth-highest;
        - ``valid``: the monitor has 90% of its season's days over the three years and 75% in each,
          or the value is above ``standard``;
        - ``mean``, in ppb, before truncation;
        - ``completeness``, the three years' mean share of the season's days;
        - ``critical_value``, in ppb: the least fourth-highest that would make next year's value
          exceed the standard.

    Raises
    ------
    OzoneError
        If a column is missing, or the values seem to be in ppm.

    Examples
    --------
    >>> dates = pd.date_range("2021-01-01", "2023-12-31")
    >>> table = pd.DataFrame({"site": "A", "date": dates, "value": dates.year - 1953.0})
    >>> design_values(table).iloc[-1][["design_value", "valid", "critical_value"]].tolist()
    [np.float64(69.0), np.True_, np.float64(74.0)]
    """
    for name in ("site", "date", "value"):
        if name not in table:
            raise SettingsError(f"The table has no {name}. Read it with ozone.read_monitors.")
    if len(table) and table["value"].max() < 1:
        raise SettingsError("Every value is under 1, as in ppm. Give ozone in ppb.")
    table = _without_stuck_days(table)
    # 0.057 ppm can be 56.99999 ppb
    whole_ppb = np.floor(table["value"].astype(float).round(3))
    annual = annual_values(table.assign(value=whole_ppb))
    fourth = last_years(annual, "fourth_highest")
    mean = fourth.mean(axis=1)
    yearly_share = np.nan_to_num(last_years(annual, "completeness"))
    share = _to_whole_percent(yearly_share.mean(axis=1))
    complete = (share >= COMPLETE_PERIOD) & (yearly_share.min(axis=1) >= COMPLETE_YEAR)
    columns = {
        "site": annual["site"],
        "last_year": annual["year"],
        "design_value": np.floor(mean),
        "valid": (complete & np.isfinite(mean)) | (np.floor(mean) > standard),
        "mean": mean.round(3),
        "completeness": share,
        "critical_value": YEARS * (np.floor(standard) + 1) - fourth[:, 1:].sum(axis=1),
    }
    return pd.DataFrame(columns)


def annual_values(
    table: pd.DataFrame, season: Season | None = None, every: int = 1
) -> pd.DataFrame:
    """``site, year, days, fourth_highest, completeness`` from ``site, date, value``.

    ``completeness`` is the share of the monitoring season's days with a value, or of its runs of
    ``every`` days, for samplers that do not run daily. It is rounded to a whole percent, as EPA's
    is. ``season`` is for other pollutants: ozone's depends on the site and the year.
    """
    table = table.dropna(subset=["date", "value"])
    place, sites = pd.factorize(table["site"], sort=True)
    day = table["date"].to_numpy("datetime64[D]")
    year = day.astype("datetime64[Y]")
    site_years, row = np.unique(place * 10_000 + year.astype(int) + 1970, return_inverse=True)
    annual = pd.DataFrame(
        {"site": sites.astype(str)[site_years // 10_000], "year": site_years % 10_000}
    )
    calendar = np.full((len(annual), 366), -np.inf)
    np.maximum.at(calendar, (row, (day - year).astype(int)), table["value"].to_numpy(float))
    reported = np.isfinite(calendar)
    fourth = np.partition(calendar, -RANK, axis=1)[:, -RANK]

    if season:
        required = days_in_season(annual["year"], season)
    else:
        required = days_due(annual.join(counties_of(table), on="site"), reported)
    runs = np.arange(0, 366, every)
    seen = np.logical_or.reduceat(reported & required, runs, axis=1)
    due = np.logical_or.reduceat(required, runs, axis=1)
    return annual.assign(
        days=reported.sum(axis=1),
        fourth_highest=np.where(np.isfinite(fourth), fourth, np.nan),
        completeness=_to_whole_percent(seen.sum(axis=1) / due.sum(axis=1)),
    )


def last_years(annual: pd.DataFrame, column: str) -> np.ndarray:
    """A column in each row's year and the two before, (rows, 3): NaN for a year without a row."""
    values = annual.set_index(["site", "year"])[column]
    keys = ([annual["site"], annual["year"] - age] for age in reversed(range(YEARS)))
    return np.column_stack([values.reindex(pd.MultiIndex.from_arrays(key)) for key in keys])


def with_counties(observed: pd.DataFrame, sites: pd.DataFrame) -> pd.DataFrame:
    """The observed days at a run's ``sites``, each with the county that sets its season."""
    observed = observed[observed["site"].isin(sites["site"])]
    counties = sites.set_index("site")["county"].astype("category")
    return observed.assign(**{KNOWN_COUNTY: observed["site"].map(counties)})


def season_days(county: str, site: str, year: int) -> Days:
    """The season of a monitor in a county, given by its FIPS code or as "" if it is unknown.

    >>> season_days("55059", "550590019", 2013), season_days("55059", "550590019", 2024)
    (('04-15', '10-15'), ('04-01', '10-15'))
    """
    current = year >= FIRST_YEAR_OF_CURRENT
    state = boundaries.POSTAL_CODES.get(county[:2])
    states = CURRENT if current else EARLIER
    for key, table in ((site, SITES), (county, COUNTIES), (state, states)):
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


def _without_stuck_days(table: pd.DataFrame) -> pd.DataFrame:
    """One row for each site-day, but for those of a stuck or dead monitor.

    A table in which no site varies from day to day is a worked example, and is taken as given.
    """
    table = table.reset_index(drop=True).dropna(subset=["date", "value"])
    table = table.sort_values(["site", "date", "value"])
    table = table.drop_duplicates(["site", "date"], keep="last")
    site, _ = pd.factorize(table["site"])
    day = table["date"].to_numpy("datetime64[D]")
    value = table["value"].to_numpy(float)
    changes = np.bincount(site[1:], np.diff(value) != 0)
    if changes.max(initial=0) < FEWEST_CHANGES:
        return table
    stuck = np.zeros(len(table), bool)
    for period in stuck_periods(site, day.astype(int), value, POLLUTANTS["ozone"]):
        stuck[period] = True
        name = table["site"].iloc[period.start]
        first, last = day[period][[0, -1]]
        log.warning("Site %s is stuck or dead from %s to %s: left out.", name, first, last)
    return table[~stuck]


def _to_whole_percent(share: np.ndarray) -> np.ndarray:
    """Round a share to a whole percent, with halves going up."""
    return np.floor(np.round(100 * share, 6) + 0.5) / 100
