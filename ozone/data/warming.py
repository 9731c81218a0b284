"""The field of warming that ``--warming`` gives, at a study's cells."""

from data_pipeline.covariates import TEMPERATURES
from maps import read_warming
from ozone.model.rows import Places
from ozone.response.scenarios import WarmingField
from ozone.settings import Settings


def check_warming(settings: Settings) -> None:
    """Refuse a warming file that cannot be read, before anything is downloaded."""
    for path in settings.warming_files:
        path.open("rb").close()


def warming_field(settings: Settings, cells: Places) -> tuple[WarmingField | None, list[str]]:
    """The field, or None for uniform warming; and notes on how it was read."""
    if not settings.warming:
        return None, []
    field = read_warming(str(settings.warming), cells.lat, cells.lon, settings.season.months)
    return WarmingField(cells.km, {name: field[name].astype("f4") for name in TEMPERATURES}), []
