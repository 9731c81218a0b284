"""`ozone report DIR`: redraw the report and the figures of a saved run, with no refit."""

import argparse
from pathlib import Path

from data_pipeline import Sources
from ozone.cli.flags import add_later_inputs
from ozone.settings import parse_columns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("folder", metavar="DIR", type=Path, help="the --out folder of a run")
    parser.add_argument(
        "--polygons",
        metavar="FILE",
        type=Path,
        help="also tabulate your own areas: a GeoPackage, GeoJSON or shapefile",
    )
    parser.add_argument(
        "--weights",
        metavar="FILE",
        help="weight regional means by population: census, a table by county, or a raster",
    )
    add_later_inputs(parser)


def execute(args: argparse.Namespace) -> int:
    """Run the command and return its exit code."""
    from ozone.report.publishing import redraw

    sources = Sources(cache=args.cache, offline=args.offline)
    redraw(args.folder, args.polygons, args.weights, sources, parse_columns(args.column))
    print(f"Report: {args.folder / 'report.html'}\nFigures: {args.folder / 'maps'}")
    return 0
