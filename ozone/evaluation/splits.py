"""What to hold out. Test dates are always new: sites alone would reward memorised episodes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ozone.errors import SettingsError
from ozone.model.normals import Normals
from ozone.model.rows import Places, Rows
from ozone.training.holdouts import Holdout, Years, skill_split

SPLITS = ("years", "random-sites", "site-blocks")
HELD_SHARE = 0.15
BLOCK_KM = 200.0
DEFAULT_TEST_YEARS, FEWEST_EARLIER_YEARS = 4, 3
FEWEST_SITES = 3


@dataclass(frozen=True, eq=False)
class Fold:
    """One fit and its test. ``held`` marks the sites left out of the fit, if any."""

    split: str
    dates: Holdout
    held: np.ndarray | None = None

    def training(self, rows: Rows) -> Rows:
        """Only earlier years, as in real use; or the other dates of a single year."""
        if isinstance(self.dates, Years):
            keep = rows.year < min(self.dates.years)
        else:
            keep = ~self.dates.mask(rows)
        return rows[keep if self.held is None else keep & ~self.held[rows.place]]

    def test(self, rows: Rows, cells: Places) -> Rows:
        """A held-out site's normal comes from its surroundings, as for any unmonitored place."""
        if self.held is None:
            return rows[self.dates.mask(rows)]
        sites, normals = rows.places, Normals.of(cells + rows.places[~self.held])
        around = normals.locate(sites.lat, sites.lon).normal
        replaced = self.held[:, None, None] & np.isfinite(around)
        rows = replace(rows, places=replace(sites, normal=np.where(replaced, around, sites.normal)))
        return rows[self.dates.mask(rows) & self.held[rows.place]]


def plan_trials(
    rows: Rows, splits: tuple[str, ...], test_years: tuple[int, ...] | None, seed: int
) -> list[Fold]:
    """Each test year at all sites, and the last of them at held-out sites."""
    periods = _periods(rows, test_years)
    trials = [Fold("years", dates) for dates in periods if "years" in splits]
    tested = np.bincount(rows.place[periods[-1].mask(rows)], minlength=len(rows.places)) > 0
    blocks = np.unique(np.floor(rows.places.km / BLOCK_KM), axis=0, return_inverse=True)[1].ravel()
    for split, groups in (("random-sites", np.arange(len(tested))), ("site-blocks", blocks)):
        if split in splits and len(np.unique(groups[tested])) >= FEWEST_SITES:
            trials.append(Fold(split, periods[-1], _draw(groups, tested, seed)))
    if not trials:
        raise SettingsError("There are too few monitors to hold some out. Use --splits years.")
    return trials


def _periods(rows: Rows, test_years: tuple[int, ...] | None) -> list[Holdout]:
    years = np.unique(rows.year).tolist()
    if test_years is None:
        late = years[FEWEST_EARLIER_YEARS:][-DEFAULT_TEST_YEARS:]
        return [Years((year,)) for year in late] or [skill_split(rows)[1]]
    if unusable := [year for year in test_years if year not in years[1:]]:
        raise SettingsError(
            f"--test-years {unusable[0]} must be one of --train-years, with at least one before it."
        )
    return [Years((year,)) for year in test_years]


def _draw(groups: np.ndarray, tested: np.ndarray, seed: int) -> np.ndarray:
    """Whole groups in random order, until they hold a share of the sites that can be tested."""
    order = np.random.default_rng(seed).permutation(np.unique(groups[tested]))
    reached = np.cumsum(np.bincount(groups[tested])[order]) / tested.sum()
    return np.isin(groups, order[: min(np.searchsorted(reached, HELD_SHARE) + 1, len(order) - 1)])
