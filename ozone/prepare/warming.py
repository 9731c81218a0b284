"""The field of warming that --warming gives, at a study's cells."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from data_pipeline import DataError
from data_pipeline.grids.warming import WarmingFiles
from maps import Grid, MapError, Region
from maps.boundaries import albers
from ozone.prepare.target import WarmingField
from ozone.rows import Places
from ozone.settings import Settings


def check_warming(settings: Settings) -> None:
    """Refuse warming files that cannot be used, before anything is downloaded."""
    if not settings.warming:
        return
    with _reading(settings) as files:
        if settings.region:
            files.check(*Grid.covering(Region.parse(settings.region)).land)
        else:  # the monitors will decide the region, somewhere in the contiguous US
            files.check_any(*np.mgrid[24.5:49.5:0.25, -125:-66.5:0.25].reshape(2, -1))


def warming_field(
    settings: Settings, cells: Places
) -> tuple[WarmingField | None, list[str], list[str]]:
    """The field, or None for uniform warming; notes on how it was read; and warnings."""
    if not settings.warming:
        return None, [], []
    with _reading(settings) as files:
        warming = files.at(cells.lat, cells.lon)
    change = {name: values.astype("f4") for name, values in warming.values.items()}
    return WarmingField(cells.km, change), warming.notes, warming.warnings


@contextmanager
def _reading(settings: Settings) -> Iterator[WarmingFiles]:
    """The warming files. A fault in them is a `MapError`, which is what users' programs catch."""
    albers()  # a broken PROJ is named as such, and not blamed on the file
    try:
        yield WarmingFiles(
            settings.warming_files,
            settings.season.months,
            baseline=settings.warming_baseline or (),
            future=settings.warming_future or (),
            variables=settings.warming_variable,
            layers=settings.warming_layer,
            unit=settings.warming_unit,
            layer_months=settings.warming_months,
            implausible=settings.implausible,
        )
    except DataError as error:
        raise MapError(str(error)) from None
