"""Faults that leave every value readable and the map wrong: found by comparing years and sites.

The thresholds lie beyond what EPA's ozone records of 2005 to 2013 show in any state.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from data_pipeline.covariates import COVARIATES, HIGH
from data_pipeline.grids.nearest import on_sphere
from data_pipeline.notes import some
from data_pipeline.pollutants import Pollutant
from data_pipeline.season import Season

OZONE_FACTOR, OTHER_FACTOR = 1.6, 30.0
"""How far two years' or two neighbours' means may differ. Ozone in µg/m³ is 1.96 times its ppb."""
UNIT_FACTOR = 300.0
"""Beside a smelter a site may read 30 times its neighbours. Another unit gives about 1,000."""
HIGH_OZONE, IMPLAUSIBLE_OZONE = 65.0, 85.0
"""ppb: two levels of a site's mean."""
MOST_DEGREES = 8.0
FEWEST_DAYS = 20
NEIGHBOURS = 8
SPOILING_SHARE_SHIFTED = 0.25
LONGEST_SHIFT = 31
STRONG, TWIN = 0.3, 0.9
"""Correlations of day-to-day changes."""


@dataclass(frozen=True)
class Suspicion:
    """Something that is unlikely to be true, and whether fitting to it `spoils` the map."""

    text: str
    spoils: bool


class SiteDays:
    """Rows of site, date, lat and lon, laid out by site, season and day."""

    def __init__(self, table: pd.DataFrame, season: Season) -> None:
        codes, dates = pd.factorize(table["date"])
        site, self.sites = pd.factorize(table["site"])
        self.years, year = np.unique(season.year_of(dates), return_inverse=True)
        day = season.day_of(dates)
        day = day - day.min()
        self.table, self.at = table, (site, year[codes], day[codes])
        self.shape = (len(self.sites), len(self.years), day.max() + 1)

    def column(self, name: str) -> np.ndarray:
        """(sites, years, days), with NaN for gaps."""
        values = np.full(self.shape, np.nan, "f4")
        values[self.at] = self.table[name].to_numpy()
        return values

    def means(self, values: np.ndarray) -> pd.DataFrame:
        """By site and year, where the site has enough of that year to stand for it."""
        counts = np.isfinite(values).sum(axis=2)
        enough = counts >= max(FEWEST_DAYS, np.median(counts[counts > 0]) / 3)
        means = np.nansum(values, axis=2) / np.where(enough, counts, np.nan)
        return pd.DataFrame(means, self.sites, self.years)

    def neighbours(self) -> np.ndarray:
        """The nearest other sites of each, (sites, neighbours)."""
        place = np.empty((len(self.sites), 2))
        place[self.at[0]] = self.table[["lat", "lon"]].to_numpy()
        points = on_sphere(*place.T)
        return KDTree(points).query(points, min(NEIGHBOURS + 1, len(points)))[1][:, 1:]

    def named(self, cases: np.ndarray) -> str:
        """Words for a mask of (sites, years)."""
        sites, years = self.sites[cases.any(axis=1)], self.years[cases.any(axis=0)]
        where = "every site" if 1 < len(sites) == len(self.sites) else f"site {some(sites, 5)}"
        return f"{where} in {some(years, 12)}"


def value_findings(table: pd.DataFrame, pollutant: Pollutant, season: Season) -> list[Suspicion]:
    """What is wrong with rows of site, date, lat, lon and value, judging by the season's."""
    table = table[season.contains(table["date"])]
    return list(_of_values(SiteDays(table, season), pollutant)) if len(table) else []


def findings(
    table: pd.DataFrame, pollutant: Pollutant, season: Season, covariates: Sequence[str]
) -> list[Suspicion]:
    """`value_findings` for a training table, and what is wrong with its weather."""
    days = SiteDays(table, season)
    highs = days.column(HIGH)
    found = [*_of_values(days, pollutant), *_shifts(days, _changes(highs), pollutant)]
    steps = days.means(highs).diff(axis=1).median().dropna()
    for year, step in steps[steps.abs() > MOST_DEGREES].items():
        text = f"The daily highs change by {step:+.0f} °C from {_before(days, year)} to {year}."
        found.append(Suspicion(f"{text} Check the unit of each year's weather.", True))
    own = [name for name in covariates if name not in COVARIATES]
    for name, (other, label) in product(own, {HIGH: "the high", "value": pollutant.label}.items()):
        one, two = _changes(days.column(name)), _changes(days.column(other))
        if abs((one * two).sum()) > TWIN * np.sqrt((one**2).sum() * (two**2).sum()):
            text = (
                f"The covariate {name} rises and falls with {label}, so holding it fixed hides "
                "the effect of warming. Leave it out of --covariates."
            )
            found.append(Suspicion(text, True))
    return found


def _before(days: SiteDays, year: int) -> int:
    return int(days.years[days.years < year].max())


def _of_values(days: SiteDays, pollutant: Pollutant) -> Iterator[Suspicion]:
    values, is_ozone = days.column("value"), (pollutant.name, pollutant.unit) == ("ozone", "ppb")
    means, factor = days.means(values), OZONE_FACTOR if is_ozone else OTHER_FACTOR
    if odd := list(_odd_years(means, factor, pollutant)):
        yield from odd
    elif len(means) > 1:
        yield from _odd_sites(days, means, factor, pollutant, is_ozone)
    if is_ozone and (usual := means.median().min()) > IMPLAUSIBLE_OZONE:
        text = f"Ozone averages {usual:.0f} ppb or more in every year. Is it in µg/m³, not ppb?"
        yield Suspicion(f"{text} If so, correct the unit that the file or --unit states.", True)


def _odd_years(means: pd.DataFrame, factor: float, pollutant: Pollutant) -> Iterator[Suspicion]:
    """Compare each year with the one before, since emissions move far over decades."""
    means = means.dropna(axis=1, how="all").clip(lower=1e-9)
    ratios = means / means.shift(axis=1)
    level = means.mean()
    # Where no site reports in both years, the networks' means are compared.
    steps = ratios.median().fillna(level / level.shift()).dropna()
    if len(steps := steps[(steps > factor) | (steps < 1 / factor)]):
        before = level.index.to_series().shift()
        changes = [
            f"{level[before[year]]:.3g} in {before[year]:.0f} to {level[year]:.3g} in {year}"
            for year in steps.index
        ]
        yield Suspicion(
            f"The mean {pollutant.label} ({pollutant.unit}) goes from {some(changes, 4)}, as if a "
            "year were in another unit or filled with zeros. Convert that year, or leave it out "
            "of --train-years.",
            True,
        )


def _odd_sites(
    days: SiteDays, means: pd.DataFrame, factor: float, pollutant: Pollutant, is_ozone: bool
) -> Iterator[Suspicion]:
    """Ozone is often low beside traffic or the sea, so only a high site is suspect."""
    own, near = means.to_numpy(), days.neighbours()
    around = pd.DataFrame(own[near.ravel()]).groupby(np.arange(len(own)).repeat(near.shape[1]))
    usual = around.median().to_numpy()
    cases = own > factor * np.maximum(usual, 1e-9)
    cases = cases & (own > HIGH_OZONE) if is_ozone else cases | ((own > 0) & (usual > factor * own))
    if cases.any():
        higher = np.maximum(own, usual)[cases]
        lower = np.minimum(own, usual)[cases]
        spoils = is_ozone or bool(((lower > 0) & (higher > UNIT_FACTOR * lower)).any())
        advice = ", as if in another unit. Convert it, or leave it out with --exclude."
        yield Suspicion(
            f"The mean {pollutant.label} at {days.named(cases)} is {np.median(own[cases]):.3g} "
            f"{pollutant.unit}, against {np.median(usual[cases]):.3g} at the nearest sites"
            f"{advice if spoils else '.'}",
            spoils,
        )


def _changes(values: np.ndarray) -> np.ndarray:
    """From one day to the next, which leaves little of the season or of slow episodes."""
    return np.nan_to_num(np.diff(values, axis=2), copy=False)


def _shifts(days: SiteDays, warming: np.ndarray, pollutant: Pollutant) -> Iterator[Suspicion]:
    """Find the lag at which the values' changes follow those of the high most closely.

    A lag's lead is its correlation less the size of that at no lag. Chance gives about 1 / √days,
    and in the desert Southwest the next day's high truly leads by up to 0.15. Other pollutants
    may truly lag the heat, so for them a weak or local lead does not spoil the map.
    """
    label = pollutant.label
    values = days.column("value")
    pairs, rising = np.isfinite(np.diff(values, axis=2)), _changes(values)
    if (length := rising.shape[2]) < FEWEST_DAYS:
        return
    reach = min(LONGEST_SHIFT, length // 4)
    padded = np.pad(warming, [(0, 0), (0, 0), (reach, reach)])
    lags = range(2 * reach + 1)
    products = np.stack(
        [np.einsum("syd,syd->sy", rising, padded[..., k : k + length]) for k in lags]
    )
    squares = np.stack([np.einsum("syd,syd->sy", a, a) for a in (rising, warming)])

    def correlations(*over: int) -> np.ndarray:
        return products.sum(over) / np.sqrt(squares.sum(over).prod(axis=0) + 1e-9)

    def leads(r: np.ndarray, dates: np.ndarray, errors: float) -> np.ndarray:
        return r.max(axis=0) - np.abs(r[reach]) > 0.1 + errors / np.sqrt(np.maximum(dates, 1))

    def finding(r: np.ndarray, where: str, spoils: bool) -> Suspicion:
        lag = int(r.argmax()) - reach
        advice = "Check both files' dates."
        if lag == 1:
            advice += " If the weather is read in the morning, give --weather-day-ends morning."
        return Suspicion(
            f"The weather seems shifted by {abs(lag)} day(s){where}: {label} follows the high "
            f"dated so much {'later' if lag > 0 else 'earlier'} (r = {r.max():.2f} between daily "
            f"changes), and not the same day's (r = {r[reach]:.2f}). {advice}",
            spoils or pollutant.name == "ozone",
        )

    whole, by_year, by_site = correlations(1, 2), correlations(1), correlations(2)
    dates = pairs.any(axis=0).sum(axis=1)
    # A year is judged more readily where another shows how closely the two go together.
    odd_years = leads(by_year, dates, 2.0 if by_year[reach].max() > STRONG + 0.1 else 4.0)
    odd_sites = leads(by_site, pairs.sum(axis=(1, 2)), 4.0) & (by_site.max(axis=0) > STRONG)
    if leads(whole, dates.sum(), 2.5):
        yield finding(whole, "", bool(whole.max() > STRONG))
    elif odd_years.any():
        r = by_year[:, odd_years].mean(axis=1)
        yield finding(r, f" in {some(days.years[odd_years], 12)}", bool(r.max() > STRONG + 0.1))
    elif odd_sites.any():
        where = f" at site {some(days.sites[odd_sites], 5)}"
        yield finding(
            by_site[:, odd_sites][:, 0], where, bool(odd_sites.mean() >= SPOILING_SHARE_SHIFTED)
        )
