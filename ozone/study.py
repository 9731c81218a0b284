"""A saved run, opened for use in a script or a notebook."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from data_pipeline import Sources
from ozone.settings import parse_columns
from ozone.store.saved_run import SavedRun

if TYPE_CHECKING:
    from cartopy.mpl.geoaxes import GeoAxes


class Study(SavedRun):
    """The results in a run folder, and the questions that can be asked of them.

    Get one from :func:`load` or :func:`ozone.run_study`. Each question's code loads on first use.
    """

    def predict(self, frame: pd.DataFrame, model: str = "silu-resnet") -> pd.DataFrame:
        """Quantiles of the pollutant, one column for each level, in ascending order.

        ``frame`` has lat, lon, date, tmmx and tmmn in °C, any other covariates of the run, and
        optionally site. The model ``"silu-resnet-humidity"`` also takes sph in kg/kg and vs in m/s.
        A row with a gap, out of season or outside the run's area gets NaN.
        """
        from ozone.analyses.prediction import predict_frame

        return predict_frame(self, frame, model)

    def draw(
        self,
        ax: GeoAxes | None = None,
        *,
        model: str = "silu-resnet",
        quantile: float = 0.5,
        delta: float | None = None,
        period: str = "Overall",
    ) -> Any:
        """Draw one map of the change, onto cartopy axes of any projection or onto new ones."""
        from ozone.report.figures import draw

        return draw(self, ax, model=model, quantile=quantile, delta=delta, period=period)

    def at(self, lat: float, lon: float) -> pd.DataFrame:
        """The change and its interval in the cell that holds a point."""
        from ozone.analyses.prediction import response_at

        return response_at(self, lat, lon)

    def trends(self) -> dict[str, pd.DataFrame]:
        """Weather-adjusted trends and the sensitivity to heat by year, as ``ozone trends`` writes.

        The tables are ``overall``, ``states``, ``sites``, ``sensitivity`` and ``rates``.
        """
        from ozone.report.trends import add_trends

        return add_trends(self)[0]

    def health(
        self,
        weights: str | Path | None = None,
        mortality: str | Path | float | pd.DataFrame | None = None,
        function: str | None = None,
        *,
        risk: Sequence[float] | None = None,
        per: float | None = None,
        daily: bool = False,
        months: str | None = None,
        group: str | None = None,
        columns: Mapping[str, str] | None = None,
        cache: str | Path | None = None,
        offline: bool = False,
    ) -> dict[str, pd.DataFrame]:
        """Screen the change in deaths a year: the tables ``overall``, ``states`` and ``counties``.

        It does what ``ozone health`` does, and so writes ``health/`` and the report. ``weights``
        is "census" or a file, by default the run's. ``mortality`` is a table by county, or deaths
        per 100,000 a year. ``function`` names a published risk; or ``risk`` is your own relative
        risk and its 95% interval, for a rise of ``per`` (10), and ``daily`` if of same-day deaths.
        ``months``, such as "1-12", are those that your risk is for, by default the run's season.
        ``group`` says who the people are, where both deaths and weights are of some people only.
        """
        from ozone.analyses.mortality import risk_function
        from ozone.report.health import add_health

        chosen = risk_function(function, risk, per, daily, months)
        sources = Sources(cache=cache, offline=offline)
        return add_health(self, weights, mortality, chosen, sources, parse_columns(columns), group)

    def smoke(
        self,
        smoke: str | Path | pd.DataFrame | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        date_order: str | None = None,
        cache: str | Path | None = None,
        offline: bool = False,
    ) -> dict[str, pd.DataFrame]:
        """Flag smoke days and find their excess: the tables ``days``, ``sites`` and others.

        It does what ``ozone smoke`` does, and so writes ``smoke/`` and the report. ``smoke`` is a
        folder or address of NOAA's HMS files or your own table, by default $OZONE_SMOKE or NOAA's.
        """
        from ozone.report.smoke import add_smoke

        sources = Sources(cache=cache, offline=offline)
        return add_smoke(self, smoke, sources, parse_columns(columns), date_order)


def load(out_dir: str | Path) -> Study:
    """Open a run folder. No code from the folder is run: models are JSON and safetensors."""
    return Study(out_dir)
