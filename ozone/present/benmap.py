"""Ozone surfaces and their grid, as EPA's BenMAP imports them."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from maps.projection import albers
from ozone.present.view import View
from ozone.response.scenarios import along_scenarios

METRICS = {
    "Metric": "D8HourMax",
    "Seasonal Metric": "WarmSeason_D8HourMax",
    "Annual Metric": "Mean",
}
_README = """{banner}Mean daily maximum 8-hour ozone in ppb, {when}, on 20 km cells over {region}.

grid.shp       Add it as a grid definition. COL and ROW count from 1 at the south-west.
baseline.csv   Ozone without warming.
{surfaces}

BenMAP reports the deaths avoided by going from its baseline to its control. For the deaths that
warming adds, load a warmed surface as BenMAP's baseline and baseline.csv as its control.

The seasonal metric is named WarmSeason_D8HourMax, as BenMAP expects. Its season is April to
September, and these are means of {when}.
Older set-ups call that metric Apr_Sep_D8HourMax: replace the name if yours does.

{sources}
"""


def write_benmap(view: View, folder: Path) -> None:
    """Write the grid, and surfaces with one row for each of its cells."""
    folder.mkdir()
    baseline = view.response["mean_baseline"].to_numpy()
    changes = along_scenarios(view.response, "mean_change")
    valid = view.filled & np.isfinite(baseline) & changes.notnull().all(("scenario", "delta")).data
    down, across = np.nonzero(valid)
    column, row = across + 1, len(view.grid.y) - down
    grid = gpd.GeoDataFrame(
        {"COL": column.astype("i4"), "ROW": row.astype("i4")},
        geometry=view.grid.cells[valid],
        crs=albers(),
    )
    grid.to_crs(albers().geodetic_crs).to_file(folder / "grid.shp")
    surfaces, listed = {"baseline.csv": baseline}, []
    for scenario in view.study.scenarios:
        for delta in view.deltas:
            name = f"{scenario.name}_{delta:g}.csv"
            surfaces[name] = baseline + changes.sel(scenario=scenario.name, delta=delta).to_numpy()
            listed.append(f"{name}   With {view.scenario(delta)}, {scenario.label}.")
    for name, values in surfaces.items():
        table = pd.DataFrame({"Column": column, "Row": row, **METRICS, "Values": values[valid]})
        table.to_csv(folder / name, index=False, float_format="%.5f", lineterminator="\r\n")
    readme = _README.format(
        banner=view.banner and f"{view.banner}\n\n",
        when=view.when(),
        region=view.region,
        surfaces="\n".join(listed),
        sources=" ".join(view.sources),
    )
    (folder / "README.txt").write_text(readme, encoding="utf-8")
