"""A saved run, opened for use in a script or a notebook."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ozone.run_folder.saved_run import SavedRun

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
        from ozone.present.notebook import draw

        return draw(self, ax, model=model, quantile=quantile, delta=delta, period=period)

    def at(self, lat: float, lon: float) -> pd.DataFrame:
        """The change and its interval in the cell that holds a point."""
        from ozone.analyses.lookup import response_at

        return response_at(self, lat, lon)

    def trends(self) -> dict[str, pd.DataFrame]:
        """Weather-adjusted trends and the sensitivity to heat by year, as ``ozone trends`` writes.

        The tables are ``overall``, ``states``, ``sites``, ``sensitivity`` and ``rates``.
        """
        from ozone.present.trends import add_trends

        return add_trends(self.path)[0]


def load(out_dir: str | Path) -> Study:
    """Open a run folder. No code from the folder is run: models are JSON and safetensors."""
    return Study(out_dir)
