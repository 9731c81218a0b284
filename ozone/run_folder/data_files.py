"""A run's ``data`` folder: the rows that it was trained on, and all that its monitors observed."""

from pathlib import Path

import pandas as pd

from ozone.model.rows import Rows

ROWS, OBSERVED, SITES = (f"data/{name}.parquet" for name in ("rows", "observed", "sites"))


def write_data(folder: Path, rows: Rows, observed: pd.DataFrame, sites: pd.DataFrame) -> None:
    (folder / "data").mkdir()
    table = pd.DataFrame(
        {
            "site": pd.Categorical.from_codes(rows.place, rows.places.site),
            "date": rows.dates(),
            "value": rows.value,
            **{name: rows.column(name) for name in rows.covariates},
        }
    )
    for name, frame in {ROWS: table, OBSERVED: observed, SITES: sites}.items():
        with (folder / name).open("wb") as file:
            frame.to_parquet(file, index=False, write_page_checksum=True)


def read_data(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        return pd.read_parquet(file, page_checksum_verification=True)
