"""The finding's sentences in order, for the report and the terminal alike."""

from dataclasses import dataclass

from ozone.present.finding import days, opening, places
from ozone.present.finding.numbers import amount, overall_answers
from ozone.present.view import PAPER, View, capitalised
from ozone.run_folder.saved_run import SavedRun

ASSUMPTIONS = {
    PAPER: "warmer days bring their usual humidity",
    "fixed-vapour": "the air warms but gains no moisture",
    "fixed-relative-humidity": "the air gains moisture as it warms",
}


@dataclass(frozen=True)
class Finding:
    """Sentences, of which any may be empty. `alert` must be read before all the rest.

    `answers` has the name, the meaning and the regional mean of each assumption about humidity.
    """

    alert: str
    headline: str
    where: str
    sureness: str
    data: str
    answers: list[tuple[str, str, str]]
    details: list[str]
    caution: str


def find(view: View) -> Finding:
    """Return the finding from the run's tables, so that it quotes the numbers in them."""
    answers = [
        (
            capitalised(view.answers[name]),
            ASSUMPTIONS.get(name, ""),
            amount(view, estimate, "90% interval "),
        )
        for name, estimate in overall_answers(view).items()
    ]
    details = [
        places.beyond_chance(view),
        places.states(view),
        places.newly_exceeding(view),
        days.extra_days(view),
        days.peaks_against_median(view),
        days.levels(view),
        days.conventional_slope(view),
        days.day_and_night(view),
    ]
    return Finding(
        alert=opening.lost_to_climatology(view),
        headline=opening.headline(view),
        where=f"{places.where(view)} {places.residents(view)}".strip(),
        sureness=opening.sureness(view),
        data=opening.data(view),
        answers=answers if view.has_humidity else [],
        details=[sentence for sentence in details if sentence],
        caution=(
            f"This is how {view.label} has gone with the weather in the past, not a projection of "
            "a future climate."
        ),
    )


def finding_text(study: SavedRun) -> str:
    """Return the report's finding as plain text, with a line for each point."""
    view = View(study)
    found = find(view)
    lines = [
        view.banner,
        found.alert,
        found.headline,
        *(f"  {name} ({meaning}): {value}" for name, meaning, value in found.answers),
        f"How sure: {found.sureness} {found.caution}",
        found.where,
        f"Data: {found.data}",
        *(f"- {line}" for line in found.details),
    ]
    return "\n".join(line for line in lines if line)
