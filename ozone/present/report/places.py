"""The places that a reader can look up: areas and monitors, which have values, and cities."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import shapely

from maps import boundaries, project
from ozone.analyses.design_values import COMPLETE_YEAR
from ozone.present.finding import rows_for
from ozone.present.report.page_data import pack, pack_lines
from ozone.present.view import BOUNDS, View

AREAS = {"overall": "region", "states": "state", "custom": "area", "counties": "county"}
MOST_OWN_AREAS = 1000
_SUMMER_DAYS = 122  # June to September, when every state monitors.


class NamedPlaces:
    """A `frame` with a row for each area, in the order of `AREAS`, and then for each monitor."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.sets = [
            name for name in AREAS if name != "custom" or view.table("regions/custom") is not None
        ]
        parts = [*(_areas(view, name) for name in self.sets), _monitors(view)]
        self.frame = pd.concat(parts, ignore_index=True)

    def spread(
        self,
        tables: Mapping[str, pd.DataFrame | None],
        axes: Mapping[str, Sequence[Any]],
        columns: Sequence[str],
    ) -> np.ndarray:
        """Return `columns` from a table for each kind of place, as (*axes, columns, places)."""
        values = np.full((*map(len, axes.values()), len(columns), len(self.frame)), np.nan)
        for kind, table in tables.items():
            own = self.frame["id"][self.frame["kind"] == kind]
            if table is None or own.empty:
                continue
            keys = {**axes, "site" if kind == "monitor" else "region": own}
            at = np.array([_positions(table[name], labels) for name, labels in keys.items()])
            known = (at >= 0).all(axis=0)
            *case, place = at[:, known]
            found = table.reindex(columns=columns).to_numpy(dtype=float)[known]
            values[*case, :, own.index.to_numpy()[place]] = found
        return values

    def regional(self, suffix: str) -> dict[str, pd.DataFrame | None]:
        """Return one of the regional tables for each kind of area."""
        return {AREAS[name]: self.view.table(f"regions/{name}{suffix}") for name in self.sets}

    def changes(self, suffix: str, by: str) -> dict[str, pd.DataFrame | None]:
        """Return the tables of changes `by` model or by scenario, for each kind of place."""
        small = {AREAS[name]: f"regions/{name}{suffix}" for name in self.sets if name != "counties"}
        small["monitor"] = f"sites{suffix}"
        # The counties' half a million rows are read three times as fast without their other text.
        codes = dict.fromkeys(["region", by, "period"], pa.dictionary(pa.int32(), pa.string()))
        types = codes | dict.fromkeys(["quantile", "delta", *BOUNDS], pa.float64())
        options = pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types))
        with (self.view.regions_from / f"regions/counties{suffix}.csv").open("rb") as file:
            counties = pyarrow.csv.read_csv(file, convert_options=options).to_pandas()
        return {kind: self.view.needed(name) for kind, name in small.items()} | {"county": counties}

    def for_page(self) -> dict[str, Any]:
        frame, towns = self.frame, self.view.cities
        outlines = pd.concat([boundaries.states(), boundaries.counties()]).geometry
        shapes = outlines.reindex(frame["id"].where(frame["kind"].isin(["state", "county"])))
        return {
            "named": {
                name: column.astype(object).where(column.notna(), None).tolist()
                for name, column in frame.items()
            },
            "outlines": pack_lines(shapely.boundary(shapes.to_numpy())),
            "stateNames": dict(boundaries.states()[["state", "name"]].to_numpy()),
            "cities": {
                "name": towns["name"].tolist(),
                "state": towns["state"].tolist(),
                "county": pack(towns["county"].astype(int)),
                "x": pack(towns["x"]),
                "y": pack(towns["y"]),
            },
        }


def _positions(column: pd.Series, labels: Sequence[Any]) -> np.ndarray:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return pd.Index(labels).get_indexer(distinct)[codes]


def _areas(view: View, name: str) -> pd.DataFrame:
    rows = view.needed(f"regions/{name}-exceedances").drop_duplicates("region")
    rows = rows.head(MOST_OWN_AREAS) if name == "custom" else rows
    frame = rows.filter(["region", "name", "state", "monitors", "population"])
    frame = frame.rename(columns={"region": "id"}).round()
    may_be_cut = name == "custom" or not (view.grid.region.states or name == "overall")
    notes = {
        "nearest cell": rows["nearest_cell"],
        "part": may_be_cut & rows["mapped_share"].between(0, 0.8, "neither"),
    }
    frame["note"] = np.select(list(notes.values()), list(notes), "")
    if name in ("states", "counties"):
        shapes = (boundaries.states() if name == "states" else boundaries.counties()).geometry
        points = shapely.point_on_surface(shapes.loc[frame["id"]].to_numpy())
        frame[["x", "y"]] = (shapely.get_coordinates(points) / 1000).round(1)
    if name == "counties":
        frame["name"] = list(map(county_name, frame["id"], frame["name"]))
    return frame.assign(kind=AREAS[name])


def county_name(code: str, name: str) -> str:
    """Return a county's name as people say it.

    >>> county_name("39049", "Franklin"), county_name("51510", "Alexandria")
    ('Franklin County', 'Alexandria city')
    """
    if code[:2] == "11" or (code[2:] >= "510" and name.lower().endswith(" city")):
        return name
    return f"{name} {'city' if code[2:] >= '510' else 'Parish' if code[:2] == '22' else 'County'}"


def _monitors(view: View) -> pd.DataFrame:
    sites = view.own_monitors.set_index("site").sort_index()
    x, y = project(sites["lat"], sites["lon"])
    frame = sites[["name", "county"]].assign(
        kind="monitor",
        state=sites["county"].str[:2].map(boundaries.POSTAL_CODES),
        x=np.round(x / 1000, 1),
        y=np.round(y / 1000, 1),
    )
    frame = frame.join(_fourth_highest(view))
    if (values := view.table("design_values")) is not None:
        values = values.drop_duplicates("site").set_index("site")
        frame["design_value"] = values["design_value"].where(values["valid"])
        frame[["last_year", "current"]] = values[["last_year", "current"]]
    return frame.rename_axis("id").reset_index()


def _fourth_highest(view: View) -> pd.DataFrame:
    rows = rows_for(view.needed("exceedances"), {"delta": view.delta}).set_index("site")
    fourth = rows["fourth_highest"]
    if "completeness" not in rows:  # The first release gave a value however short the year was.
        whole = rows["days_reported"] >= COMPLETE_YEAR * _SUMMER_DAYS
        fourth = fourth.where(whole | (fourth > view.pollutant["standard"]))
    return rows[["year"]].assign(fourth_highest=fourth.map(lambda value: float(f"{value:.4g}")))
