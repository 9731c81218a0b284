"""Checks of the joined table, before anything is fitted to it."""

import pandas as pd

from data_pipeline import Joined
from data_pipeline.plausibility import Suspicion, findings
from ozone.errors import OzoneError
from ozone.model.normals import kilometres
from ozone.settings import Settings

MOST_SITES = 5000
FEWEST_ROWS, FEWEST_DATES = 100, 20
MOVED_KM = 10.0
CORRECTED_KM = 25.0
"""EPA gives a relocated monitor a new code, so a small change under one code is a correction."""


def screened(joined: Joined, settings: Settings, covariates: tuple[str, ...]) -> Joined:
    """The table that a study may be fitted to. One that would spoil the map is refused."""
    _check_size(joined)
    found = findings(joined.table, settings.pollutant, settings.season, covariates)
    found += _moved_sites(joined)
    spoiling = [finding.text for finding in found if finding.spoils]
    if spoiling and settings.implausible == "stop":
        raise OzoneError(f"{' '.join(spoiling)} If the data are right, give --implausible warn.")
    joined.record["warnings"] += spoiling
    joined.record["readings"] += [finding.text for finding in found if not finding.spoils]
    return joined


def _check_size(joined: Joined) -> None:
    rows, dates, sites = len(joined.table), joined.table["date"].nunique(), len(joined.sites)
    if rows < FEWEST_ROWS or dates < FEWEST_DATES:
        raise OzoneError(
            f"Only {rows} site-days on {dates} dates are left to train on; a fit needs "
            f"{FEWEST_ROWS} on {FEWEST_DATES}. Add years or monitors, or widen --season."
        )
    if sites > MOST_SITES:
        raise OzoneError(
            f"There are {sites:,} sites, and the limit is {MOST_SITES:,}. Use a smaller --region."
        )


def _moved_sites(joined: Joined) -> list[Suspicion]:
    """A site has one level and one normal, so a long move would pass for an effect of weather."""
    seen = joined.table[["site", "lat", "lon"]].drop_duplicates()
    km = pd.DataFrame(kilometres(seen["lat"], seen["lon"])).groupby(seen["site"].to_numpy())
    span = ((km.max() - km.min()) ** 2).sum(axis=1) ** 0.5
    moved = span[span > MOVED_KM]
    corrected = moved.index.astype(str).str.fullmatch(r"\d{9}") & (moved <= CORRECTED_KM)
    found = [
        Suspicion(f"The coordinates of site {site} change by {km:.0f} km between its rows.", False)
        for site, km in moved[corrected].items()
    ]
    moved = moved[~corrected]
    if len(moved):
        text = (
            f"{len(moved):,} site(s) moved more than {MOVED_KM:g} km, such as {moved.idxmax()} by "
            f"{moved.max():,.0f} km, which can bias the response near them. Give each position a "
            "site name of its own, or leave the earlier dates out with --exclude."
        )
        found.append(Suspicion(text, True))
    return found
