"""The field of warming that --warming gives, at a study's cells."""

import numpy as np

from data_pipeline.grids.warming import WarmingFiles
from maps import Grid, Region
from maps.boundaries import albers
from ozone.prepare.target import WarmingField
from ozone.rows import Places
from ozone.settings import Settings


def check_warming(settings: Settings) -> None:
    """Refuse warming files that cannot be used, before anything is downloaded."""
    if not settings.warming:
        return
    files = _warming_files(settings)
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
    warming = _warming_files(settings).at(cells.lat, cells.lon)
    change = {name: values.astype("f4") for name, values in warming.values.items()}
    return WarmingField(cells.km, change), warming.notes, warming.warnings


def _warming_files(settings: Settings) -> WarmingFiles:
    albers()  # a broken PROJ is named as such, and not blamed on the file
    return WarmingFiles(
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
