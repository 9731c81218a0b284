"""A run folder with planted fields, made without any training."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import ozone
from maps import Grid, Region
from ozone.response.intervals import half_width
from ozone.run_folder.tables import write_csv

MODELS = ["silu-resnet", "relu-fnn"]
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

    def write(self, folder: Path) -> ozone.Study:
        folder.mkdir(parents=True, exist_ok=True)
        grid = Grid.covering(Region.parse(self.region))
        self._response(grid, folder).to_netcdf(folder / "response.nc")
        for name, table in self._tables(grid).items():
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
        main, days = change.sel(model=MODELS[0], drop=True), data.delta * wave / self.size
        half = days_half = np.nan
        if self.refits:
            # Refits tilt east against west, so their errors cancel in a regional mean.
            tilt = xr.DataArray(np.linspace(-0.1, 0.1, self.refits), dims="refit")
            error = tilt * data.delta * (0.1 + np.cos(data.lon * 1.5))
            refits = {"change": main + self.size * error, "exceedance_change": days + error}
            xr.Dataset(refits).transpose("refit", ...).astype("float32").to_netcdf(
                folder / "refits.nc"
            )
            days_half = error.reduce(half_width, "refit")
            half = (self.size * days_half).where(data.model == MODELS[0])
        north_east = (data.lat > data.lat.quantile(0.7).item()) & (data.lon > data.lon.mean())
        if self.pattern:
            parts = xr.DataArray([2.0, 3.0], {"temperature": ["tmmx", "tmmn"]})
            data["warming"] = (parts + 0 * wave).expand_dims(month=list(self.months), axis=1)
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
        periods, metrics = [*self.months, "Overall"], ["SR", "EVF"]
        levels = [*map(str, self.quantiles), "all"]
        lat, lon = grid.lat[grid.mask][::40], grid.lon[grid.mask][::40]
        codes = [f"{number:09d}" for number in range(len(lat))]
        curves = _product(
            name=HOSTILE, kind=["observed", *MODELS], quantile=self.quantiles, tmmx=range(15, 35)
        )
        return {
            "sites": pd.DataFrame({"site": codes, "name": "A monitor", "lat": lat, "lon": lon}),
            "exceedances": _product(site=codes, delta=self.deltas).assign(
                name=HOSTILE[1],
                days=2.0,
                days_change=lambda rows: rows["delta"],
                year=2013,
                fourth_highest=lambda rows: 60 + rows["site"].astype(int),
                fourth_highest_mean=lambda rows: rows["fourth_highest"] + 0.5,
                fourth_highest_change=lambda rows: 2 * rows["delta"],
                note="non-regulatory",
            ),
            "slopes": _product(
                site=codes, name=["A monitor"], half=["2011-2012", "2013-2013"]
            ).assign(
                conventional=1.5, network_conventional=1.4, network_tmmx=2.0, network_both=-0.5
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
                site=curves["name"], value=curves["tmmx"] * (1 + curves["quantile"])
            ),
        }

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


def _product(**columns) -> pd.DataFrame:
    return pd.MultiIndex.from_product(columns.values(), names=list(columns)).to_frame(index=False)
