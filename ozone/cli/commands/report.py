"""`ozone report DIR`: redraw the report and the figures of a saved run, with no refit."""

import argparse
from pathlib import Path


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
        type=Path,
        help="weight regional means by population: a raster of counts or a table by county",
    )


def execute(args: argparse.Namespace) -> int:
    """Run the command and return its exit code."""
    from ozone.present.redraw import redraw

    redraw(args.folder, polygons=args.polygons, weights=args.weights)
    print(f"Report: {args.folder / 'report.html'}\nFigures: {args.folder / 'maps'}")
    return 0
