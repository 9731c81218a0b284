"""Faults that leave every value readable and the map wrong: found by comparing years and sites.

One that would spoil the map is noted as a doubt, and a lesser one as a reading. The thresholds lie
beyond what EPA's ozone records of 2005 to 2013 show in any state.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from data_pipeline.covariates import COVARIATES, HIGH
from data_pipeline.grids.nearest import EARTH_RADIUS_KM, on_sphere
from data_pipeline.notes import Notes, first_few
from data_pipeline.pollutants import Pollutant
from data_pipeline.season import Season

OZONE_FACTOR = 1.6
"""How far two years' or two neighbours' means may differ. Ozone in µg/m³ is 1.96 times its ppb."""
OTHER_FACTOR = 30.0
"""The same for other pollutants."""
UNIT_FACTOR = 300.0
"""Beside a smelter a site may read 30 times its neighbours. Another unit gives about 1,000."""
HIGH_OZONE = 65.0
"""ppb. A site's mean is compared with its neighbours' only above this."""
IMPLAUSIBLE_OZONE = 85.0
"""ppb. The median site's mean is not above this in every year."""
MOST_DEGREES = 8.0
"""°C. How far the mean daily high may change from one year to the next."""
MOVED_KM = 10.0
CORRECTED_KM = 25.0
"""EPA gives a relocated monitor a new code, so a small change under one code is a correction."""
FEWEST_DAYS = 20
NEIGHBOURS = 8
LONGEST_SHIFT = 31
SPOILING_SHARE_SHIFTED = 0.25
"""The share of sites whose weather must seem shifted for that to spoil any pollutant's map."""
STRONG = 0.3
"""A strong correlation between two variables' changes from day to day."""
TWIN = 0.9
"""One so strong that they are the same variable."""


def check_values(table: pd.DataFrame, pollutant: Pollutant, season: Season, notes: Notes) -> None:
    """Note what is wrong with rows of site, date, lat, lon and value, judging by the season's."""
    table = table[season.contains(table["date"])]
    if len(table):
        _check_means(_SiteDays(table, season), pollutant, notes)
        _check_moves(table, notes)


def check_training_table(
    table: pd.DataFrame,
    pollutant: Pollutant,
    season: Season,
    covariates: Sequence[str],
    notes: Notes,
) -> None:
    """`check_values` for a training table, and note what is wrong with its weather too."""
    days = _SiteDays(table, season)
    _check_means(days, pollutant, notes)
    _check_moves(table, notes)
    _check_shift(days, pollutant, notes)
    steps = days.means(HIGH).diff(axis=1).median()
    for before, year in pairwise(days.years):
        if abs(steps[year]) > MOST_DEGREES:
            notes.doubts.append(
                f"The daily highs change by {steps[year]:+.0f} °C from {before} to {year}. Check "
                "the unit of each year's weather."
            )

    for name in covariates:
        if name in COVARIATES:
            continue
        changes = days.changes(name)
        for column, label in {HIGH: "the high", "value": pollutant.label}.items():
            other = days.changes(column)
            size = np.sqrt((changes**2).sum() * (other**2).sum())
            if abs((changes * other).sum()) > TWIN * size:
                notes.doubts.append(
                    f"The covariate {name} rises and falls with {label}, so holding it fixed hides "
                    "the effect of warming. Leave it out of --covariates."
                )


class _SiteDays:
    """Rows of site, date, lat and lon, laid out by site, season and day."""

    def __init__(self, table: pd.DataFrame, season: Season) -> None:
        date_of_row, dates = pd.factorize(table["date"])
        site, self.sites = pd.factorize(table["site"])
        self.years, year = np.unique(season.year_of(dates), return_inverse=True)
        day = season.day_of(dates)
        day = day - day.min()
        self.table = table
        self.index = (site, year[date_of_row], day[date_of_row])
        self.shape = (len(self.sites), len(self.years), day.max() + 1)

    def column(self, name: str) -> np.ndarray:
        """(sites, years, days), with NaN for gaps."""
        values = np.full(self.shape, np.nan, "f4")
        values[self.index] = self.table[name].to_numpy()
        return values

    def changes(self, name: str) -> np.ndarray:
        """From one day to the next, which leaves little of the season or of slow episodes.

        A change is 0 where either day is missing.
        """
        return np.nan_to_num(np.diff(self.column(name)), copy=False)

    def means(self, name: str) -> pd.DataFrame:
        """By site and year, where the site has enough of that year to stand for it."""
        values = self.column(name)
        counts = np.isfinite(values).sum(axis=2)
        enough = counts >= max(FEWEST_DAYS, np.median(counts[counts > 0]) / 3)
        means = np.nansum(values, axis=2) / np.where(enough, counts, np.nan)
        return pd.DataFrame(means, self.sites, self.years)


def _check_means(days: _SiteDays, pollutant: Pollutant, notes: Notes) -> None:
    """Note the years, or else sites, whose mean suggests another unit."""
    is_ozone = pollutant.is_ozone_in_ppb
    factor = OZONE_FACTOR if is_ozone else OTHER_FACTOR
    means = days.means("value")

    # Each year is compared with the one before, since emissions move far over decades. The ratio
    # is the median site's or, where no site reports in both years, that of the networks' means.
    positive = means.dropna(axis=1, how="all").clip(lower=1e-9)
    level = positive.mean()
    ratio = (positive / positive.shift(axis=1)).median().fillna(level / level.shift())
    steps = [
        f"{level[before]:.3g} in {before} to {level[year]:.3g} in {year}"
        for before, year in pairwise(level.index)
        if ratio[year] > factor or ratio[year] < 1 / factor
    ]
    if steps:
        notes.doubts.append(
            f"The mean {pollutant.label} ({pollutant.unit}) goes from {first_few(steps, 4)}, as if "
            "a year were in another unit or filled with zeros. Convert that year, or leave it out "
            "of --train-years."
        )
    elif len(means) > 1:
        _check_sites(days, means.to_numpy(), factor, pollutant, notes)

    usual = means.median().min()
    if is_ozone and usual > IMPLAUSIBLE_OZONE:
        notes.doubts.append(
            f"Ozone averages {usual:.0f} ppb or more in every year. Is it in µg/m³, not ppb? If "
            "so, correct the unit that the file or --unit states."
        )


def _check_sites(
    days: _SiteDays, means: np.ndarray, factor: float, pollutant: Pollutant, notes: Notes
) -> None:
    """Compare each of the `means` (sites, years) with the median of its nearest neighbours'."""
    count = len(means)
    position = np.empty((count, 2))
    position[days.index[0]] = days.table[["lat", "lon"]].to_numpy()
    points = on_sphere(*position.T)
    neighbours = KDTree(points).query(points, min(NEIGHBOURS + 1, count))[1][:, 1:]
    site = np.arange(count).repeat(neighbours.shape[1])
    around = pd.DataFrame(means[neighbours.ravel()]).groupby(site).median().to_numpy()

    odd = means > factor * np.maximum(around, 1e-9)
    if pollutant.is_ozone_in_ppb:
        # It is often low beside traffic or the sea, so only a high site is suspect.
        odd &= means > HIGH_OZONE
    else:
        odd |= (means > 0) & (around > factor * means)
    if not odd.any():
        return
    lower, higher = np.sort([means[odd], around[odd]], axis=0)
    in_another_unit = (lower > 0) & (higher > UNIT_FACTOR * lower)
    sites = days.sites[odd.any(axis=1)]
    where = "every site" if len(sites) == count else f"site {first_few(sites, 5)}"
    years = first_few(days.years[odd.any(axis=0)], 12)
    text = (
        f"The mean {pollutant.label} at {where} in {years} is {np.median(means[odd]):.3g} "
        f"{pollutant.unit}, against {np.median(around[odd]):.3g} at the nearest sites"
    )
    if pollutant.is_ozone_in_ppb or in_another_unit.any():
        notes.doubts.append(
            f"{text}, as if in another unit. Convert it, or leave it out with --exclude."
        )
    else:
        notes.readings.append(f"{text}.")


def _check_moves(table: pd.DataFrame, notes: Notes) -> None:
    """A site has one level and one normal, so a long move would pass for an effect of weather."""
    positions = table[["site", "lat", "lon"]].drop_duplicates()
    projected = pd.DataFrame(EARTH_RADIUS_KM * on_sphere(positions["lat"], positions["lon"]))
    by_site = projected.groupby(positions["site"].to_numpy())
    diagonal = ((by_site.max() - by_site.min()) ** 2).sum(axis=1) ** 0.5
    moved = diagonal[diagonal > MOVED_KM]
    corrected = moved.index.astype(str).str.fullmatch(r"\d{9}") & (moved <= CORRECTED_KM)
    for site, km in moved[corrected].items():
        notes.readings.append(
            f"The coordinates of site {site} change by {km:.0f} km between its rows."
        )
    moved = moved[~corrected]
    if len(moved):
        notes.doubts.append(
            f"{len(moved):,} site(s) moved more than {MOVED_KM:g} km, such as {moved.idxmax()} by "
            f"{moved.max():,.0f} km, which can bias the response near them. Give each position a "
            "site name of its own, or leave the earlier dates out with --exclude."
        )


def _check_shift(days: _SiteDays, pollutant: Pollutant, notes: Notes) -> None:
    """Find the lag at which the values' changes follow those of the high most closely.

    With x the values' daily changes and y the high's, r(lag) = Σ x(t) y(t + lag) / √(Σx² Σy²). It
    is taken over everything, then for each year, then for each site. The dates seem shifted where
    max r − |r(0)| > 0.1 + k / √days, for k standard errors: chance gives about 1 / √days, and in
    the desert Southwest the next day's high truly leads by up to 0.15. Other pollutants than ozone
    may truly lag the heat, so for them a weak or local lead does not spoil the map.
    """
    rising = days.changes("value")
    warming = days.changes(HIGH)
    length = rising.shape[2]
    if length < FEWEST_DAYS:
        return
    reach = min(LONGEST_SHIFT, length // 4)  # also the position of lag 0
    padded = np.pad(warming, [(0, 0), (0, 0), (reach, reach)])
    lagged = np.lib.stride_tricks.sliding_window_view(padded, length, axis=2)
    products = np.einsum("syd,syld->lsy", rising, lagged)  # lag, site, year
    squares = np.stack([np.einsum("syd,syd->sy", x, x) for x in (rising, warming)])

    def correlations(*over: int) -> np.ndarray:
        return products.sum(over) / np.sqrt(squares.sum(over).prod(axis=0) + 1e-9)

    def leads(r: np.ndarray, count: np.ndarray, errors: float) -> np.ndarray:
        chance = errors / np.sqrt(np.maximum(count, 1))
        return r.max(axis=0) - np.abs(r[reach]) > 0.1 + chance

    known = np.isfinite(np.diff(days.column("value")))
    dates_by_year = known.any(axis=0).sum(axis=1)
    overall = correlations(1, 2)
    by_year = correlations(1)
    by_site = correlations(2)
    # A year is judged more readily where another shows how closely the two go together.
    odd_years = leads(by_year, dates_by_year, 2.0 if by_year[reach].max() > STRONG + 0.1 else 4.0)
    odd_sites = leads(by_site, known.sum(axis=(1, 2)), 4.0) & (by_site.max(axis=0) > STRONG)
    if leads(overall, dates_by_year.sum(), 2.5):
        r = overall
        where = ""
        spoils = r.max() > STRONG
    elif odd_years.any():
        r = by_year[:, odd_years].mean(axis=1)
        where = f" in {first_few(days.years[odd_years], 12)}"
        spoils = r.max() > STRONG + 0.1
    elif odd_sites.any():
        r = by_site[:, odd_sites.argmax()]
        where = f" at site {first_few(days.sites[odd_sites], 5)}"
        spoils = odd_sites.mean() >= SPOILING_SHARE_SHIFTED
    else:
        return

    lag = r.argmax() - reach
    text = (
        f"The weather seems shifted by {abs(lag)} day(s){where}: {pollutant.label} follows the "
        f"high dated so much {'later' if lag > 0 else 'earlier'} (r = {r.max():.2f} between "
        f"daily changes), and not the same day's (r = {r[reach]:.2f}). Check both files' dates."
    )
    if lag == 1:
        text += " If the weather is read in the morning, give --weather-day-ends morning."
    if spoils or pollutant.name == "ozone":
        notes.doubts.append(text)
    else:
        notes.readings.append(text)
