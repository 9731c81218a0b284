"""The report's section on who bears the change."""

from collections.abc import Callable

import pandas as pd

from maps.panels import Scale
from ozone.analyses.groups import GroupExposure
from ozone.analyses.trends import WHOLE_REGION
from ozone.report.view import PAPER, View, rows_for
from ozone.report.words import Estimate, capitalised
from ozone.response.intervals import BOUNDS
from ozone.store.contents import Section, TextTable

HIDDEN = (
    "Counties hide differences within them. Each group is taken to live evenly over its county, so "
    "these figures miss every difference between neighbourhoods, and groups can differ by more "
    "than is shown. The groups' intervals share most of their error."
)


def groups_section(exposure: GroupExposure, view: View) -> Section:
    """Return the finding and the table for the whole region."""
    rows = rows_for(exposure.table, {"region": WHOLE_REGION, "delta": view.delta})
    rows = rows.dropna(subset="change")
    today = rows_for(rows, {"scenario": PAPER}).set_index("label")
    decimals = Scale.fitting("", today["baseline"].to_numpy()).decimals

    def between(values: pd.Series, text: Callable[[float], str]) -> str:
        """The lowest and the highest group, or the one value if they read the same."""
        low, high = text(values.min()), text(values.max())
        if low == high:
            return f"{low} {view.unit}"
        return f"{low} {view.unit} ({values.idxmin()}) to {high} ({values.idxmax()})"

    level = f"{{:.{decimals}f}}".format
    changes = [
        f"{between(scenario.set_index('label')['change'], view.signed)} with {view.labels[name]}"
        for name, scenario in rows.groupby("scenario", sort=False)
    ]
    finding = (
        f"By group, the mean {view.label} of {view.when()} where people live in {view.region} is "
        f"{between(today['baseline'], level)}. {capitalised(view.warming())} changes it by "
        f"{'; '.join(changes)}."
    )
    lines = []
    for _, cases in rows.groupby("group", sort=False):
        first = cases.iloc[0]
        estimates = (view.amount(Estimate(*row)) for row in cases[BOUNDS].to_numpy())
        lines.append(
            [first["label"], f"{first['people']:,.0f}", level(first["baseline"]), *estimates]
        )
    caption = f"Mean {view.label} by group, and its change with {view.warming()}"
    header = ["Group", "People", f"Today, {view.unit}", *map(capitalised, view.labels.values())]
    paragraphs = [finding, " ".join([HIDDEN, *exposure.notes])]
    return Section("Who bears it", paragraphs, [TextTable(caption, header, lines)])
