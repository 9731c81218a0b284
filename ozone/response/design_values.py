"""Design values, on which attainment turns (40 CFR 50). Ours are unofficial.

An ozone value is valid if its monitor reported on enough days of its monitoring season. Those
seasons are from Table D-3 of 40 CFR 58, Appendix D. Other pollutants go by calendar quarter.
"""

import logging

import numpy as np
import pandas as pd

from data_pipeline import POLLUTANTS, Pollutant, Season, get_pollutant
from data_pipeline.errors import SettingsError
from data_pipeline.forms import FOURTH_HIGHEST, NOT_MADE, YEARS, Form
from data_pipeline.monitors.cleaning import LATITUDES, LONGITUDES, stuck_periods
from maps import boundaries
from ozone.prepare.region import monitor_counties

log = logging.getLogger(__name__)

COMPLETE_YEAR = 0.75  # of the season's days in each year, or of each quarter's scheduled days
COMPLETE_PERIOD = 0.90  # and on average over the three
FEWEST_CHANGES = 60  # from one day to the next, in a real monitor's record

FIRST_YEAR_OF_CURRENT = 2017
"""The 2015 standard lengthened most states' seasons from this year on."""

WINTER = Season(12, 2)
QUARTERS = [Season(month, month + 2) for month in (1, 4, 7, 10)]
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


def design_values(
    table: pd.DataFrame, standard: float | None = None, pollutant: str | Pollutant = "ozone"
) -> pd.DataFrame:
    """Compute each monitor's design values for each period of three years.

    For ozone, a year's fourth-highest day, in whole ppb, is averaged with those of the two years
    before, and the mean is truncated. PM2.5 has two forms: the three-year mean of the 98th
    percentile, and that of the mean of quarterly means. NO2 takes the 98th percentile and SO2 the
    99th. Days on which a monitor is stuck or dead are left out, and logged. The values are
    unofficial: EPA takes each site's primary monitor and drops concurred exceptional events, so
    some of its values differ.

    Parameters
    ----------
    table : pandas.DataFrame
        ``site``, ``date`` and ``value``, for all months and in the pollutant's unit, as
        :func:`ozone.read_monitors` gives them. A site's ozone season is the regulation's for its
        place, which comes from ``lat`` and ``lon`` or from its AQS code. With neither, it is that
        of most states.
    standard : float, optional
        The level of the daily standard. By default the pollutant's, which is 70 ppb for ozone.
    pollutant : str or Pollutant, default "ozone"
        What the table holds.

    Returns
    -------
    pandas.DataFrame
        A row for each ``site``, ``last_year`` and ``form``, with:

        - ``design_value``, which is NaN if a year has no value;
        - ``valid``: for ozone, the monitor has 90% of its season's days over the three years and
          75% in each; for the others, 75% of its scheduled days in each quarter. As the regulation
          has it, an ozone or PM2.5 value above the standard counts with fewer;
        - ``mean``, before truncation or rounding;
        - ``completeness``: for ozone the three years' mean share, and else the least quarter's;
        - ``critical_value``: the least value of next year that would make its design value exceed
          the standard;
        - ``form``, such as "annual" or "24-hour", its ``standard``, and the ``last_year_value``.

    Raises
    ------
    OzoneError
        If a column is missing, ozone seems to be in ppm, or daily values cannot give the
        pollutant's design value, as for CO and PM10.

    Examples
    --------
    >>> dates = pd.date_range("2021-01-01", "2023-12-31")
    >>> table = pd.DataFrame({"site": "A", "date": dates, "value": dates.year - 1953.0})
    >>> design_values(table).iloc[-1][["design_value", "valid", "critical_value"]].tolist()
    [np.float64(69.0), np.True_, np.float64(74.0)]
    >>> fine = design_values(table.assign(value=table["value"] / 8), pollutant="pm25")
    >>> fine.query("last_year == 2023").set_index("form")["design_value"].to_dict()
    {'24-hour': 9.0, 'annual': 8.6}
    """
    pollutant = get_pollutant(pollutant)
    check_forms(pollutant)
    for name in ("site", "date", "value"):
        if name not in table:
            raise SettingsError(f"The table has no {name}. Read it with ozone.read_monitors.")
    read_as = table.attrs.get("pollutant", pollutant.name)
    if read_as != pollutant.name and read_as in POLLUTANTS:
        raise SettingsError(f"The table was read as {read_as}. Give pollutant={read_as!r}.")
    if pollutant.is_ozone_in_ppb and len(table) and table["value"].max() < 1:
        raise SettingsError("Every value is under 1, as in ppm. Give ozone in ppb.")
    table = _without_stuck_days(table, pollutant)
    daily_standard = pollutant.standard if standard is None else standard
    tables = [
        three_year_values(yearly_values(table, form), form, form.level(daily_standard))
        for form in pollutant.forms
    ]
    return pd.concat(tables, ignore_index=True)


def check_forms(pollutant: Pollutant) -> None:
    """Refuse a pollutant that has no design value, and say why."""
    if not pollutant.forms:
        reason = NOT_MADE.get(pollutant.name, "Define the pollutant with its standard's `forms`.")
        raise SettingsError(
            f"There is no design value for {pollutant.label} in {pollutant.unit}. {reason}"
        )


def three_year_values(yearly: pd.DataFrame, form: Form, standard: float) -> pd.DataFrame:
    """One form's rows of :func:`design_values`, from its :func:`yearly_values`."""
    values = last_years(yearly, "value")
    mean = values.mean(axis=1)
    design_value = form.rounded(mean)
    shares = np.nan_to_num(last_years(yearly, "completeness"))
    has_fewest = last_years(yearly, "fewest_in_quarter") >= form.fewest_if_above
    if form.by_season:
        share = _to_whole_percent(shares.mean(axis=1))
        complete = (share >= COMPLETE_PERIOD) & (shares.min(axis=1) >= COMPLETE_YEAR)
    else:
        share = shares.min(axis=1).round(3)
        counts_anyway = has_fewest & (form.rounded(values) > standard)
        complete = ((shares >= COMPLETE_YEAR) | counts_anyway).all(axis=1)
    is_above = has_fewest.all(axis=1) & (design_value > standard)
    critical = YEARS * form.least_above(standard) - values[:, 1:].sum(axis=1)
    columns = {
        "site": yearly["site"],
        "last_year": yearly["year"],
        "design_value": design_value,
        "valid": (complete & np.isfinite(mean)) | is_above,
        "mean": mean.round(5 if form.decimals else 3),
        "completeness": share,
        "critical_value": critical.round(3),
        "form": form.name,
        "standard": float(standard),
        "last_year_value": yearly["value"].round(3),
    }
    return pd.DataFrame(columns)


def yearly_values(table: pd.DataFrame, form: Form) -> pd.DataFrame:
    """``site, year, days, value, completeness, fewest_in_quarter`` from ``site, date, value``.

    ``completeness`` is the share of the ozone season's days with a value, rounded to a whole
    percent as EPA's is, or else the least share of a quarter's scheduled days.
    """
    yearly, calendar = _calendars(table)
    if form.truncated:
        calendar = form.rounded(calendar.round(3))  # 0.057 ppm can be 56.99999 ppb
    reported = np.isfinite(calendar)
    quarters = np.array([days_in_season(yearly["year"], quarter) for quarter in QUARTERS])
    samples = (quarters & reported).sum(axis=-1)
    if form.is_mean:
        sums = (quarters * np.nan_to_num(calendar)).sum(axis=-1)
        value = np.nanmean(sums / np.where(samples, samples, np.nan), axis=0)
    else:
        value = _of_rank(calendar, form.rank_among(yearly["days"].to_numpy()))
    if form.by_season:
        due = days_due(yearly.join(counties_of(table), on="site"), reported)
        completeness = _share_of_season(reported, due)
    else:
        completeness = _shares_of_schedule(yearly, reported, quarters, form.schedules).min(axis=0)
    return yearly.assign(
        value=value, completeness=completeness, fewest_in_quarter=samples.min(axis=0)
    )


def annual_values(
    table: pd.DataFrame, season: Season | None = None, every: int = 1
) -> pd.DataFrame:
    """``site, year, days, fourth_highest, completeness`` from ``site, date, value``.

    ``completeness`` is the share of the monitoring season's days with a value, or of its runs of
    ``every`` days, for samplers that do not run daily. It is rounded to a whole percent, as EPA's
    is. ``season`` is for other pollutants: ozone's depends on the site and the year.
    """
    annual, calendar = _calendars(table)
    reported = np.isfinite(calendar)
    if season:
        required = days_in_season(annual["year"], season)
    else:
        required = days_due(annual.join(counties_of(table), on="site"), reported)
    return annual.assign(
        fourth_highest=_of_rank(calendar, np.full(len(annual), FOURTH_HIGHEST.rank)),
        completeness=_share_of_season(reported, required, every),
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


def _calendars(table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Each ``site, year, days``, and its values by day of the year, (rows, 366), or NaN."""
    table = table.dropna(subset=["date", "value"])
    place, sites = pd.factorize(table["site"], sort=True)
    day = table["date"].to_numpy("datetime64[D]")
    year = day.astype("datetime64[Y]")
    site_years, row = np.unique(place * 10_000 + year.astype(int) + 1970, return_inverse=True)
    calendar = np.full((len(site_years), 366), np.nan)
    np.fmax.at(calendar, (row, (day - year).astype(int)), table["value"].to_numpy(float))
    columns = {
        "site": sites.astype(str)[site_years // 10_000],
        "year": site_years % 10_000,
        "days": np.isfinite(calendar).sum(axis=1),
    }
    return pd.DataFrame(columns), calendar


def _of_rank(calendar: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Each row's value of its rank from the top, or NaN if it has too few."""
    descending = -np.sort(-calendar, axis=1)
    return descending[np.arange(len(calendar)), ranks.astype(int) - 1]


def _share_of_season(reported: np.ndarray, required: np.ndarray, every: int = 1) -> np.ndarray:
    """The share of the required days, or of their runs of ``every``, that have a value."""
    runs = np.arange(0, 366, every)
    seen = np.logical_or.reduceat(reported & required, runs, axis=1)
    due = np.logical_or.reduceat(required, runs, axis=1)
    return _to_whole_percent(seen.sum(axis=1) / due.sum(axis=1))


def _shares_of_schedule(
    site_years: pd.DataFrame, reported: np.ndarray, quarters: np.ndarray, schedules: tuple[int, ...]
) -> np.ndarray:
    """Each quarter's samples as a share of its scheduled days: (4, site-years).

    Daily files do not give a sampler's schedule, so it is the longest of ``schedules`` within the
    median gap between the quarter's samples. A quarter that is sparser than both its neighbours has
    lost samples, and is held to their schedule. One in which the schedule may have changed needs
    only to cover the sparser of the two throughout.
    """
    row, day = np.nonzero(reported)
    samples = pd.DataFrame(
        {"row": row, "quarter": quarters[:, row, day].argmax(axis=0), "day": day}
    )
    keys = [samples["row"], samples["quarter"]]
    every_quarter = pd.MultiIndex.from_product([range(len(reported)), range(len(quarters))])
    gap = samples.groupby(keys)["day"].diff().groupby(keys).median().reindex(every_quarter)
    longest = (np.searchsorted(schedules, gap.fillna(1), side="right") - 1).clip(0)
    own = pd.Series(np.take(schedules, longest)).where(gap.notna().to_numpy())
    by_site = own.groupby(site_years["site"].to_numpy().repeat(len(quarters)))
    before = by_site.shift(1)
    after = by_site.shift(-1)
    sparser = np.fmax(before, after)
    quarter = samples["quarter"].to_numpy()

    def shares(schedule: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Of the days in step with most samples: as many as are taken, and as have one in turn."""
        every = schedule.fillna(1).to_numpy(int).reshape(-1, len(quarters)).T
        on_phase = np.zeros((*every.shape, max(schedules)), int)
        np.add.at(on_phase, (quarter, row, day % every[quarter, row]), 1)
        phase = on_phase.argmax(axis=-1)
        scheduled = (quarters & (np.arange(366) % every[..., None] == phase[..., None])).sum(
            axis=-1
        )
        turns = np.zeros((*every.shape, 367), bool)
        turns[quarter, row, (day - phase[quarter, row]) // every[quarter, row]] = True
        return on_phase.sum(axis=-1) / scheduled, turns.sum(axis=-1) / scheduled

    taken, _ = shares(np.fmin(own, sparser))
    _, covered = shares(sparser.where(abs(before - after) > 0))
    return np.maximum(taken, covered).clip(max=1)


def _without_stuck_days(table: pd.DataFrame, pollutant: Pollutant) -> pd.DataFrame:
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
    for period in stuck_periods(site, day.astype(int), value, pollutant):
        stuck[period] = True
        name = table["site"].iloc[period.start]
        first, last = day[period][[0, -1]]
        log.warning("Site %s is stuck or dead from %s to %s: left out.", name, first, last)
    return table[~stuck]


def _to_whole_percent(share: np.ndarray) -> np.ndarray:
    """Round a share to a whole percent, with halves going up."""
    return np.floor(np.round(100 * share, 6) + 0.5) / 100
