"""What a monitor table says of its values outside their heading: in a title, or a row of units."""

import re
import unicodedata

from data_pipeline.monitors.marks import is_of_another_measurement
from data_pipeline.pollutants import Pollutant
from data_pipeline.tables.table import UserTable

_UNITS = {
    "ppb": r"ppbv?|parts per billion",
    "ppm": r"ppmv?|parts per million",
    "ug/m3": r"[uμ]g(\W*m\W*3)?|micrograms?",
    "mg/m3": r"mg\W*m\W*3|milligrams?",
}


def declarations(table: UserTable, pollutant: Pollutant) -> list[str]:
    """The title's phrases that may be about the values, and any text under their heading."""
    phrases = re.split(r"[;,]|\. ", table.sheet.title)
    own = [phrase for phrase in phrases if not is_of_another_measurement(phrase, pollutant)]
    first_cell = table.text("value").text(0)
    return [*own, first_cell] if re.match(r"\W*[^\W\d]", first_cell) else own


def declared_units(table: UserTable, pollutant: Pollutant) -> list[str]:
    """The units that the heading names anywhere, or else the `declarations`.

    A unit after a number, as in "the standard is 0.070 ppm", is not that of the values.
    """
    for texts in ([table.headings["value"]], declarations(table, pollutant)):
        text = unicodedata.normalize("NFKC", "; ".join(texts)).lower().replace("_", " ")
        text = re.sub(r"(?<![\w.])[\d.]+ ?(pp[bm]|[uμm]g)", "", text)
        if found := [unit for unit, names in _UNITS.items() if re.search(rf"\b({names})\b", text)]:
            return found
    return []
