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
    `details` are by topic.
    """

    alert: str
    headline: str
    where: str
    sureness: str
    data: str
    answers: list[tuple[str, str, str]]
    details: dict[str, str]
    caution: str


def meaning_of(view: View, scenario: str) -> str:
    """Return what a scenario assumes of humidity."""
    if scenario == PAPER and view.held_humidity:
        return f"humidity is held, as the covariate {view.held_humidity}"
    return ASSUMPTIONS.get(scenario, "")


def find(view: View) -> Finding:
    """Return the finding from the run's tables, so that it quotes the numbers in them."""
    answers = [
        (
            capitalised(view.answers[name]),
            meaning_of(view, name),
            amount(view, estimate, "90% interval "),
        )
        for name, estimate in overall_answers(view).items()
    ]
    details = {
        "The standard": places.newly_exceeding(view),
        "Extra days": days.extra_days(view),
        "Peaks": days.peaks_against_median(view),
        "States": places.states(view),
        "Beyond chance": places.beyond_chance(view),
        "Low and high days": days.levels(view),
        "Beside the usual measure": days.conventional_slope(view),
        "Day and night": days.day_and_night(view),
    }
    return Finding(
        alert=opening.lost_to_climatology(view),
        headline=opening.headline(view),
        where=f"{places.where(view)} {places.residents(view)}".strip(),
        sureness=opening.sureness(view),
        data=opening.data(view),
        answers=answers if view.has_humidity else [],
        details={topic: text for topic, text in details.items() if text},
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
        *(f"- {topic}. {text}" for topic, text in found.details.items()),
    ]
    return "\n".join(line for line in lines if line)
