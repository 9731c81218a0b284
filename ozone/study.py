"""A saved run, opened for use in a script or a notebook, and the questions that it answers.

Each question's code loads on first use, so that opening a run is quick.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from data_pipeline import Sources
from data_pipeline.errors import OzoneError, SettingsError
from data_pipeline.sources import as_tuple
from ozone.recipes import MAIN_MODEL
from ozone.settings import parse_columns
from ozone.store.contents import Section, has_other_population, regions_about
from ozone.store.saved_run import SavedRun
from ozone.store.staging import check_writable

if TYPE_CHECKING:
    from cartopy.mpl.geoaxes import GeoAxes
    from geopandas import GeoDataFrame

    from ozone.analyses.comparison import Comparison
    from ozone.report.view import View

Run = str | Path | SavedRun

log = logging.getLogger(__name__)


class Study(SavedRun):
    """The results in a run folder, and the questions that can be asked of them.

    Get one from :func:`load` or :func:`run_study`. Changes are in the pollutant's unit, which is
    ppb for ozone, and Δ is in °C.

    Parameters
    ----------
    path : str or Path
        The run's folder.

    Attributes
    ----------
    path : Path
        The run's folder.
    record : dict
        ``run.json``: how the run was made.

    Examples
    --------
    >>> [scenario.name for scenario in study.scenarios]
    ['temperature-only', 'fixed-vapour', 'fixed-relative-humidity']
    >>> study.fields["change"].dims
    ('scenario', 'quantile', 'delta', 'period', 'y', 'x')
    """

    def at(self, lat: float, lon: float) -> pd.DataFrame:
        """Give the response in the 20 km cell that holds a point, under every scenario.

        Parameters
        ----------
        lat, lon : float
            In degrees. Longitudes in the US are negative.

        Returns
        -------
        pandas.DataFrame
            A row for each ``scenario``, ``model``, ``quantile``, ``delta`` and ``period``.
            ``change`` is in the pollutant's unit, with its 90% interval in ``lower`` and ``upper``
            and the paper's band in ``band_lower`` and ``band_upper``. ``days`` above the standard
            and ``days_change``, with ``days_lower`` and ``days_upper``, are for the whole season.
            ``supported`` says whether the data support the cell, and ``cell_lat``, ``cell_lon``
            and ``distance_km`` which cell it is.

        Examples
        --------
        >>> dover = study.at(39.16, -75.52)
        >>> dover.query("quantile == 0.5 and period == 'Overall'")[["scenario", "model"]].values
        array([['temperature-only', 'silu-resnet'],
               ['fixed-vapour', 'silu-resnet-humidity'],
               ['fixed-relative-humidity', 'silu-resnet-humidity'],
               ['temperature-only', 'relu-fnn']], dtype=object)
        """
        from ozone.analyses.prediction import response_at

        return response_at(self, lat, lon)

    def draw(
        self,
        ax: GeoAxes | None = None,
        *,
        scenario: str | None = None,
        model: str | None = None,
        quantile: float | None = None,
        delta: float | None = None,
        period: str = "Overall",
        days: bool = False,
    ) -> GeoAxes:
        """Draw one map of the change, with its colour bar and key.

        Parameters
        ----------
        ax : cartopy GeoAxes, optional
            Axes of any projection, which keep an extent that was set on them. By default new ones.
        scenario : str, optional
            One scenario's name. By default the map shows what all of them share: the smallest
            change where they agree on its sign, and yellow where they do not.
        model : str, optional
            "silu-resnet" or "relu-fnn", for that network's map by temperatures alone.
        quantile : float, optional
            One of the run's levels. By default the nearest to 0.5.
        delta : float, optional
            One of the run's Δ, in °C. By default the nearest to 1.
        period : str
            A month's name, or "Overall" for the whole season.
        days : bool
            Draw the extra days a season above the standard instead.

        Returns
        -------
        cartopy GeoAxes

        Examples
        --------
        >>> axes = study.draw(scenario="fixed-vapour", quantile=0.87)
        >>> axes.get_title().splitlines()[-2]
        'SiLU ResNet, water vapour held'
        """
        from ozone.report.figures import draw

        case = {"quantile": quantile, "delta": delta, "period": period}
        return draw(self, ax, scenario=scenario, model=model, days=days, **case)

    def predict(self, frame: pd.DataFrame, model: str = MAIN_MODEL) -> pd.DataFrame:
        """Predict the pollutant's quantiles on days of your own.

        Parameters
        ----------
        frame : pandas.DataFrame
            With ``lat`` and ``lon`` in degrees, ``date``, ``tmmx`` and ``tmmn`` in °C, and the
            run's other covariates by name. With ``site``, a monitor that the run knows gets its own
            level, slopes and calibration.
        model : str
            "silu-resnet", "relu-fnn", or "silu-resnet-humidity", which also needs ``sph`` in kg/kg
            and ``vs`` in m/s.

        Returns
        -------
        pandas.DataFrame
            A column for each quantile level, in the pollutant's unit, with the frame's index. A row
            gets NaN if it has a gap, lies outside the season, or is more than 60 km from the run's
            cells and monitors. Impossible weather, such as a low above the high, is refused.
            Rows that :meth:`what_if` would not call ``supported`` are predicted, but a warning
            counts them and ``attrs["unsupported"]`` has their positions.

        Examples
        --------
        >>> day = {"lat": 39.16, "lon": -75.52, "date": "2025-07-15", "tmmn": 19.0}
        >>> median = study.predict(pd.DataFrame({**day, "tmmx": [27.0, 33.0]}))[0.5]
        >>> bool(median[1] > median[0])
        True
        """
        from ozone.analyses.prediction import predict_frame

        return predict_frame(self, frame, model)

    def what_if(
        self,
        frame: pd.DataFrame,
        delta: float = 1.0,
        scenario: str | None = None,
        *,
        quantile: float = 0.5,
        by: str | Sequence[str] = (),
    ) -> pd.DataFrame:
        """Warm days of your own, and give the change and the chance of exceeding the standard.

        Parameters
        ----------
        frame : pandas.DataFrame
            Up to 200,000 days, as for :meth:`predict`. The scenarios that hold humidity also need
            ``sph`` in kg/kg, and ``vs`` in m/s if the run has wind.
        delta : float
            The °C added to each day's high and low. They are local degrees, even in a run whose own
            Δ is global or multiplies a pattern.
        scenario : str, optional
            One scenario's name. By default every one that the frame has the weather for.
        quantile : float
            The level that ``value`` and ``change`` are for. By default the median.
        by : str or list of str, optional
            Columns of the frame, such as a week's name. The result then has the means over each
            group's days, and the interval of the mean change.

        Returns
        -------
        pandas.DataFrame
            For each ``scenario`` in turn, a row for each day with the frame's index, or for each
            group. ``value``, ``warmed_value`` and ``change`` are in the pollutant's unit, with the
            change's 90% interval in ``lower`` and ``upper``. ``chance`` and ``warmed_chance`` are
            those of a day above the standard, from 0 to 1, and ``days`` counts the days answered.
            ``supported`` says that a monitor lies within 100 km, and that the weather, warmed and
            not, is within what such monitors saw.

        Examples
        --------
        >>> dates = pd.date_range("2025-07-14", periods=7)
        >>> place = {"week": "hot", "lat": 39.16, "lon": -75.52, "tmmx": 30.0, "tmmn": 19.0}
        >>> week = pd.DataFrame({**place, "date": dates})
        >>> mean = study.what_if(week, delta=3, scenario="temperature-only", by="week").loc["hot"]
        >>> int(mean["days"]), bool(mean["warmed_chance"] > mean["chance"])
        (7, True)
        """
        from ozone.analyses.what_if import warm_days

        return warm_days(self, frame, delta, scenario, quantile, as_tuple(by))

    def over(
        self, polygons: str | Path | GeoDataFrame, weights: str | Path | None = None
    ) -> pd.DataFrame:
        """Average the response over areas of your own, with intervals. Nothing is written.

        Parameters
        ----------
        polygons : str, Path or geopandas.GeoDataFrame
            A file of polygons, as for ``--polygons``, or a frame that has a coordinate system.
        weights : str or Path, optional
            "area", "census", a table by county or a population raster. By default those of the
            run's regional tables, so that a state's outline gives the state's row.

        Returns
        -------
        pandas.DataFrame
            A row for each area (``region`` and ``name``), ``scenario``, ``quantile``, ``delta`` and
            ``period``. ``change`` is in the pollutant's unit, with the 90% interval of the mean in
            ``lower`` and ``upper``. The ``days`` columns are as for :meth:`at`. ``mapped_share`` is
            the part of the area that the run maps, and ``supported_share`` the part of that, by
            ``weighting``, which the data support. An area off the map has NaN.

        Examples
        --------
        >>> import geopandas, shapely
        >>> box = shapely.box(-75.7, 39.0, -75.4, 39.3)
        >>> dover = geopandas.GeoDataFrame({"name": ["Dover"]}, geometry=[box], crs=4326)
        >>> means = study.over(dover).query("quantile == 0.5 and period == 'Overall'")
        >>> means["scenario"].tolist()
        ['temperature-only', 'fixed-vapour', 'fixed-relative-humidity']
        """
        from ozone.analyses.regions import means_over, own_areas, population_for

        people = None if weights == "area" else population_for(self.path, weights)
        return means_over(own_areas(self, polygons, people))

    def attainment(
        self,
        areas: str | Path | pd.DataFrame | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        cache: str | Path | None = None,
        offline: bool = False,
    ) -> dict[str, pd.DataFrame]:
        """Give each area's design value, what warming does to it, and its chance of attaining.

        It does what ``ozone attainment`` does, and so writes ``attainment/``, with a one-page
        briefing for each area, and the report.

        Parameters
        ----------
        areas : str, Path or pandas.DataFrame, optional
            Areas besides the region and its states: "metro" or "nonattainment", one of them by
            name, as in "metro:Chicago", polygons, or a table of ``area`` with ``fips`` or ``site``.
        columns, cache, offline
            As for :meth:`smoke`.

        Returns
        -------
        dict of pandas.DataFrame
            ``areas`` and ``monitors`` for each scenario and Δ, in the pollutant's unit and with
            chances from 0 to 1, and the ``history`` of the monitors' valid design values.

        Examples
        --------
        >>> study.attainment("nonattainment")["areas"]  # doctest: +SKIP
        """
        from ozone.analyses.attainment import find_attainment
        from ozone.report.attainment import render_attainment
        from ozone.report.publishing import publish

        check_writable(self.path)
        sources = Sources(cache=cache, offline=offline)
        result = find_attainment(self, areas, sources, parse_columns(columns))
        render = partial(render_attainment, result)
        return publish(self, "attainment", result.tables, render, [result.source])

    def trends(self) -> dict[str, pd.DataFrame]:
        """Take the weather out of the trends, and follow the sensitivity to heat by year.

        It does what ``ozone trends`` does, and so writes ``trends/`` and the report.

        Returns
        -------
        dict of pandas.DataFrame
            ``overall``, ``states`` and ``sites`` by year, in the pollutant's unit; ``sensitivity``,
            in that unit per °C; and the ``rates`` of change a year.

        Examples
        --------
        >>> list(study.trends())  # doctest: +SKIP
        ['overall', 'states', 'sites', 'sensitivity', 'rates']
        """
        from ozone.analyses.trends import find_trends
        from ozone.report.publishing import publish
        from ozone.report.trends import render_trends, rounded_tables

        check_writable(self.path)
        trends = find_trends(self)
        tables = rounded_tables(trends)
        publish(self, "trends", tables, partial(render_trends, trends))
        return tables

    def smoke(
        self,
        smoke: str | Path | pd.DataFrame | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        date_order: str | None = None,
        cache: str | Path | None = None,
        offline: bool = False,
    ) -> dict[str, pd.DataFrame]:
        """Flag the days with smoke, and find how far the pollutant lay above what is expected.

        It does what ``ozone smoke`` does, and so writes ``smoke/`` and the report.

        Parameters
        ----------
        smoke : str, Path or pandas.DataFrame, optional
            A folder or address of NOAA's HMS files, or your own table of smoke days. By default
            $OZONE_SMOKE, or else NOAA's server.
        columns : dict, optional
            Your table's headings by role, as ``{"date": "Day"}``.
        date_order : {"mdy", "dmy"}, optional
            Whether the month or the day comes first, where your dates do not show it.
        cache : str or Path, optional
            Where downloads are kept.
        offline : bool
            Use only what is in the cache.

        Returns
        -------
        dict of pandas.DataFrame
            ``days``, ``sites``, ``years``, ``design_values``, and the lists ``exclude`` and
            ``exclude-unusual``. The excess is in the pollutant's unit.

        Examples
        --------
        >>> study.smoke("smoke_days.csv")["years"]  # doctest: +SKIP
        """
        from ozone.analyses.smoke import screen_days
        from ozone.report.publishing import publish
        from ozone.report.smoke import render_smoke

        check_writable(self.path)
        sources = Sources(cache=cache, offline=offline)
        screen = screen_days(self, smoke, sources, parse_columns(columns), date_order)
        publish(self, "smoke", screen.tables, partial(render_smoke, screen), [smoke])
        return screen.tables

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
        groups: str | Path | pd.DataFrame | None = None,
        group_columns: Sequence[str] = (),
        columns: Mapping[str, str] | None = None,
        cache: str | Path | None = None,
        offline: bool = False,
    ) -> dict[str, pd.DataFrame]:
        """Screen the change in deaths a year, and give each group's exposure and its change.

        It does what ``ozone health`` does, and so writes ``health/`` and the report. Regional
        tables that have other weights are made again with these.

        Parameters
        ----------
        weights : str or Path, optional
            "census", a table by county or a population raster. By default the run's.
        mortality : str, Path, float or pandas.DataFrame
            A CDC WONDER export, a table by county, or deaths per 100,000 people a year.
        function : {"sun-2022", "turner-2016", "zanobetti-2008"}, optional
            A published risk. By default the first.
        risk : three floats, optional
            Your own relative risk, and the two ends of its 95% interval.
        per : float, optional
            The rise that your risk is for, in the pollutant's unit. By default 10.
        daily : bool
            Your risk is of death on the same day.
        months : str, optional
            The months that your risk is for, such as "1-12". By default the run's season.
        group : str, optional
            Who the people are, where both deaths and weights are of some people only.
        groups : str, Path or pandas.DataFrame, optional
            A table by county of head counts, such as the CDC's Social Vulnerability Index. It needs
            no ``mortality`` and no ``weights``.
        group_columns : list of str, optional
            Its columns to use. By default the CDC's main groups, or all another's numbers.
        columns, cache, offline
            As for :meth:`smoke`.

        Returns
        -------
        dict of pandas.DataFrame
            With ``mortality``: ``overall``, ``states`` and ``counties``, with ``deaths`` a year and
            their 90% interval for each scenario and Δ. With ``groups``: that table, with each one's
            ``baseline`` and ``change`` in the pollutant's unit.

        Examples
        --------
        >>> study.health("census", mortality=900)["overall"]  # doctest: +SKIP
        """
        from ozone.analyses.groups import exposure_by_group
        from ozone.analyses.health import check_run, estimate_deaths
        from ozone.analyses.mortality import risk_function
        from ozone.analyses.regions import population_for
        from ozone.report.health import render_health
        from ozone.report.publishing import publish, redraw

        chosen = risk_function(function, risk, per, daily, months)
        if mortality is None and (groups is None or function or risk):
            raise SettingsError(
                "Give --mortality, a table by county or deaths per 100,000 a year. Only --groups "
                "goes without it."
            )
        check_writable(self.path)
        sources = Sources(cache=cache, offline=offline)
        columns = parse_columns(columns)
        tables = {}
        exposure = None
        if groups is not None:
            exposure = exposure_by_group(self, groups, as_tuple(group_columns), columns)
            tables["groups"] = exposure.table
        estimate = None
        if mortality is not None:
            check_run(self, chosen)
            people = population_for(self.path, weights, sources, columns)
            if people is None:
                raise SettingsError(
                    "Give --weights: census, a table by county or a population raster."
                )
            estimate = estimate_deaths(self, people, mortality, chosen, columns, group)
            tables |= estimate.tables
        elif weights:
            log.warning("--weights is for deaths, and is not used without --mortality.")

        def render(view: View, folder: Path) -> Section:
            section = render_health(estimate, exposure, view, folder)
            polygons = regions_about(self.path)["polygons"]
            is_gone = polygons and not Path(polygons).exists()
            if estimate and is_gone and has_other_population(folder, self.path):
                raise SettingsError(
                    "The regional tables have other weights, and cannot be made again without "
                    f"{polygons}. First run `ozone report {self.path}` with these --weights and "
                    "with --polygons."
                )
            return section

        tables = publish(self, "health", tables, render, [weights, mortality, groups])
        if estimate and has_other_population(self.path / "health", self.path):
            log.info("Writing the regional tables, figures and report again, with the same weights")
            has_figures = (self.path / "maps").is_dir()
            redraw(self, None, weights, sources, columns, tabulate=True, figures=has_figures)
        return tables


def load(out_dir: str | Path) -> Study:
    """Open a run folder, of this release or an earlier one.

    No code from the folder is run: its models are JSON and safetensors.

    Parameters
    ----------
    out_dir : str or Path
        The ``--out`` folder of a run.

    Returns
    -------
    Study

    Examples
    --------
    >>> ozone.load(study.path).settings.year
    2025
    """
    return Study(out_dir)


def compare(*runs: Run | Iterable[Run], out: str | Path | None = None) -> dict[str, pd.DataFrame]:
    """Subtract the first run's change from each other's.

    Parameters
    ----------
    *runs : str, Path or Study
        Two to eight runs of one pollutant, or one list of them.
    out : str or Path, optional
        A folder for the tables, the maps, ``difference.nc`` and ``report.html``.

    Returns
    -------
    dict of pandas.DataFrame
        ``overall``, ``states`` and ``counties`` have the ``difference`` and its 90% interval, in
        the pollutant's unit, and ``days`` that in the extra days. ``design_values`` has both runs'
        at each monitor. ``settings`` has those that differ, and ``intervals`` what each
        interval rests on, or why there is none.

    Examples
    --------
    >>> ozone.compare("with-smoke", "without-smoke")["states"]  # doctest: +SKIP
    """
    listed = [run for given in runs for run in ([given] if isinstance(given, Run) else given)]
    return compared(listed, out).tables


def compared(runs: Sequence[Run], out: str | Path | None) -> Comparison:
    """The whole comparison that :func:`compare` gives the tables of."""
    from ozone.analyses.comparison import Comparison
    from ozone.report.comparison import ComparisonReport

    folder = None if out is None else Path(out).expanduser()
    if folder and (folder / "run.json").exists():
        raise OzoneError(f"{out} holds a run, whose report would be lost. Choose another --out.")
    comparison = Comparison(runs)
    if folder:
        ComparisonReport(comparison).write(folder)
    return comparison
