"""A run folder with planted fields, made without any training."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
import xarray as xr

import ozone
from data_pipeline.forms import FOURTH_HIGHEST
from maps import Grid, Region
from ozone.prepare.region import locate_monitors
from ozone.response import peaks
from ozone.response.intervals import half_width
from ozone.store.tables import write_csv

MODELS = ["silu-resnet", "relu-fnn"]
SCENARIOS = ["fixed-vapour", "fixed-relative-humidity"]
PEAK_CHANGES = {"temperature-only": 2.0, "fixed-vapour": 4.0, "fixed-relative-humidity": -1.0}
OFFSETS = (0.05, -0.5, 0.1, 0.2)
"""What each further scenario adds to the paper's change and extra days, for a Δ of 1."""
YEARS = xr.DataArray([0.5, 0.75, 1.0, 1.75], {"year": [2011, 2012, 2013, 2014]})
"""The extra days in each year's weather, over their mean."""
HOSTILE = ["<script>alert(1)</script>", "=1+1", r"$\frac{$"]


@dataclass(frozen=True)
class FakeRun:
    """The change is Δ × a smooth pattern that differs by model, level and period."""

    region: tuple[str, ...] = ("Ohio", "Indiana")
    quantiles: tuple[float, ...] = (0.1, 0.5)
    deltas: tuple[float, ...] = (0.5, 1.0)
    months: tuple[str, ...] = ("June", "July")
    refits: int = 4
    unit: str = "ppb"
    size: float = 1.0
    synthetic: bool = True
    pattern: bool = False
    humidity: bool = False
    scenarios: tuple[str, ...] = tuple(SCENARIOS)  # The further ones, with `humidity`.
    released: bool = False  # Whether it lacks what the first release did not write.

    def write(self, folder: Path) -> ozone.Study:
        folder.mkdir(parents=True, exist_ok=True)
        grid = Grid.covering(Region.parse(self.region))
        if self.released:
            grid.mask[:] = _centres_inside(grid)
        response = self._response(grid, folder)
        response.to_netcdf(folder / "response.nc")
        tables = self._tables(grid) | self._monitor_tables(grid, response)
        for name, table in tables.items():
            write_csv(table, folder / f"{name}.csv")
        (folder / "run.json").write_text(json.dumps(self._record(grid)), encoding="utf-8")
        return ozone.load(folder)

    def _response(self, grid: Grid, folder: Path) -> xr.Dataset:
        periods = [*self.months, "Overall"]
        data = grid.template().assign_coords(
            model=MODELS, quantile=list(self.quantiles), delta=list(self.deltas), period=periods
        )
        wave = np.sin(data.lon / 2) * np.cos(data.lat / 3) + (data.lat - data.lat.mean()) / 9 + 0.3
        wave = self.size * wave.where(data["mask"] == 1)
        model = xr.DataArray([1.0, 1.3], {"model": MODELS})
        period = xr.DataArray(np.linspace(1.4, 1, len(periods)), {"period": periods})
        change = (model * (0.5 + data["quantile"]) * data.delta * period * wave).astype("float32")
        main = change.sel(model=MODELS[0], drop=True)
        days = data.delta * wave / self.size
        names = list(self.scenarios)
        more_days = data.delta * xr.DataArray(list(OFFSETS[: len(names)]), {"scenario": names})
        offset = self.size * more_days
        half = days_half = np.nan
        if self.refits:
            # Refits tilt east against west, so their errors cancel in a regional mean.
            tilt = xr.DataArray(np.linspace(-0.1, 0.1, self.refits), dims="refit")
            error = tilt * data.delta * (0.1 + np.cos(data.lon * 1.5))
            refits = {"change": main + self.size * error, "exceedance_change": days + error}
            if self.humidity:
                refits["scenario_change"] = refits["change"] + offset
                refits["scenario_exceedance_change"] = days + error + more_days
            xr.Dataset(refits).transpose("refit", ...).astype("float32").to_netcdf(
                folder / "refits.nc"
            )
            days_half = error.reduce(half_width, "refit")
            half = (self.size * days_half).where(data.model == MODELS[0])
        north_east = (data.lat > data.lat.quantile(0.7).item()) & (data.lon > data.lon.mean())
        if self.pattern:
            parts = xr.DataArray([2.0, 3.0], {"temperature": ["tmmx", "tmmn"]})
            data["warming"] = (parts + 0 * wave).expand_dims(month=list(self.months), axis=1)
        if self.humidity:
            humid = (offset + main).transpose("scenario", "quantile", ...).astype("f4")
            around = self.size * days_half
            humid_days = days + more_days
            signs = np.sign(main) + np.sign(humid).sum("scenario")
            data = data.assign(
                scenario_change=humid,
                scenario_lower=(humid - around).astype("float32"),
                scenario_upper=(humid + around).astype("float32"),
                robust_sign=np.trunc(signs / (1 + len(names))),
                scenario_exceedance_days=(5 * (wave / self.size) ** 2).expand_dims(scenario=names),
                scenario_exceedance_change=humid_days,
                scenario_exceedance_lower=humid_days - days_half,
                scenario_exceedance_upper=humid_days + days_half,
                scenario_exceedance_change_by_year=YEARS * humid_days,
            )
        if not self.released:
            data["exceedance_change_by_year"] = YEARS * days
        return data.assign(
            change=change.assign_attrs(units=self.unit, grid_mapping="crs"),
            lower=(change - half).astype("float32"),
            upper=(change + half).astype("float32"),
            band_lower=(change - 2 * half).astype("float32"),
            band_upper=(change + 2 * half).astype("float32"),
            daytime=3 * main,
            nighttime=-2 * main,
            supported=np.isfinite(days) & ~north_east,
            monitor_distance=abs(wave) * 50 / self.size,
            exceedance_days=4 * (wave / self.size) ** 2,
            exceedance_change=days,
            exceedance_lower=days - days_half,
            exceedance_upper=days + days_half,
        )

    def _tables(self, grid: Grid) -> dict[str, pd.DataFrame]:
        periods = [*self.months, "Overall"]
        metrics = ["SR", "EVF"]
        levels = [*map(str, self.quantiles), "all"]
        codes = _sites(grid)["site"]
        curves = _product(
            site=codes[:3], kind=["observed", *MODELS], quantile=self.quantiles, tmmx=range(15, 35)
        )
        return {
            "slopes": _product(
                site=codes, name=["A monitor"], half=["2011-2012", "2013-2013"]
            ).assign(
                days=100,
                conventional=1.5,
                network_conventional=1.4,
                network_tmmx=2.0,
                network_both=-0.5,
            ),
            "diagnostics": _product(
                period=periods, model=MODELS, metric=metrics, value=[0.0625], sd=[0.002]
            ),
            "differences": _product(
                period=periods, metric=metrics, value=[-0.02], lower=[-0.03], upper=[-0.01]
            ),
            "skill": _product(
                split=["last-year"],
                model=[*MODELS, "climatology"],
                metric=["check_loss", "coverage", "crossing"],
                quantile=levels,
                value=[0.375],
            ),
            "curves": curves.assign(
                name=curves["site"].map(dict(zip(codes, HOSTILE, strict=False))),
                value=curves["tmmx"] * (1 + curves["quantile"]),
            ),
        }

    def _monitor_tables(self, grid: Grid, response: xr.Dataset) -> dict[str, pd.DataFrame]:
        """Each monitor has its cell's values. Its peaks are 66 ppb and its number, up to 73."""
        sites, cells = _sites(grid), np.flatnonzero(_centres_inside(grid))[::40]
        row, column = np.unravel_index(cells, _centres_inside(grid).shape)
        at = response.isel(y=xr.DataArray(row, dims="site"), x=xr.DataArray(column, dims="site"))
        at = at.reset_coords(drop=True).assign_coords(site=sites["site"].to_numpy())

        def table(**columns):
            frame = at[list(columns.values())].to_dataframe().set_axis(list(columns), axis=1)
            return sites.merge(frame.reset_index())

        bounds = ("change", "lower", "upper")
        days = table(days="exceedance_days", **{f"days_{it}": f"exceedance_{it}" for it in bounds})
        number = days["site"].astype(int)
        tables = {
            "sites": table(**{name: name for name in bounds}),
            "exceedances": days.assign(
                year=2013,
                days_reported=np.where(number == 1, 21, 150),
                fourth_highest=66 + number % 8,
                fourth_highest_change=2 * days["delta"],
            ),
        }
        if self.humidity:
            tables["sites-scenarios"] = table(**{name: f"scenario_{name}" for name in bounds})
            tables["exceedances-scenarios"] = table(
                days="scenario_exceedance_days",
                **{f"days_{name}": f"scenario_exceedance_{name}" for name in bounds},
            )
        if self.released:
            return tables
        tables["exceedances"] = tables["exceedances"].assign(
            completeness=np.where(number == 1, 0.1, 1),
            fourth_highest=lambda rows: rows["fourth_highest"].where(number != 1),
        )
        return tables | self._design_values(locate_monitors(sites, grid.region))

    def _design_values(self, sites: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Monitor 1 has too few days for a valid value."""
        number = sites["site"].astype(int)
        values = sites[["site"]].assign(
            last_year=2013,
            design_value=66.0 + number % 8,
            valid=number != 1,
            mean=66.0 + number % 8,
        )
        names = ["temperature-only", *(self.scenarios if self.humidity else ())]
        slopes = [PEAK_CHANGES.get(name, 1.0) for name in names]
        slope = xr.DataArray(slopes, {"scenario": names})
        slope = slope.expand_dims(place=len(sites), axis=1)
        change = xr.DataArray(list(self.deltas), {"delta": list(self.deltas)}) * slope
        searched = xr.DataArray(list(peaks.SEARCHED_DELTAS), dims="searched_delta") * slope
        changes = xr.Dataset(
            {
                "change": change,
                "lower": change - 0.5,
                "upper": change + 0.5,
                "searched": searched.transpose("scenario", ...),
                "season_value": ("place", values["mean"].to_numpy()),
            }
        )
        values["last_year_value"] = values["mean"]
        table = peaks.design_value_table(values, sites, changes, FOURTH_HIGHEST, 70.0)
        table = table[table.pop("inside")]
        return {"design_values": table, "design_values_counties": peaks.county_table(table)}

    def _record(self, grid: Grid) -> dict:
        return {
            "format_version": 1,
            "created": "2020-01-02T03:04:05",
            "command": f"ozone run --region '{HOSTILE[0]}'",
            "settings": {
                "year": 2014,
                "train_years": [2011, 2012, 2013],
                "recipe": "default",
                "refits": self.refits,
            },
            "pollutant": {
                "name": "ozone",
                "label": "ozone",
                "statistic": "daily maximum 8-hour average",
                "unit": self.unit,
                "standard": 70.0,
                "evf_threshold": 3.0,
                "evf_source": "paper",
            },
            "region": grid.region.name,
            "synthetic": self.synthetic,
            "credits": ["Monitors: planted", f"Weather: {HOSTILE[2]}"],
            "training_rows": 900,
            "training_sites": 12,
            "rows_read": 1000,
            "dropped": {"incomplete_day": 100},
            "skipped_rules": [],
            "exceedances_outside_season": 0.125,
            "warnings": [],
        }


def _centres_inside(grid: Grid) -> np.ndarray:
    return shapely.contains_xy(grid.region.geometry, *np.meshgrid(grid.x, grid.y))


def _sites(grid: Grid) -> pd.DataFrame:
    inland = _centres_inside(grid)
    lat, lon = grid.lat[inland][::40], grid.lon[inland][::40]
    codes = [f"{number:09d}" for number in range(len(lat))]
    names = [*HOSTILE, *(f"Monitor {number}" for number in range(3, len(lat)))][: len(lat)]
    return pd.DataFrame({"site": codes, "name": names, "lat": lat, "lon": lon})


def _product(**columns) -> pd.DataFrame:
    return pd.MultiIndex.from_product(columns.values(), names=list(columns)).to_frame(index=False)
