"""``ozone evaluate``: score the networks and the baselines on held-out years and sites."""

import argparse
from pathlib import Path

from ozone.cli.flags import add_study_arguments, settings_from
from ozone.settings import parse_years
from ozone.validation.scoring import SPLITS, method_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags of a run, and what to score on what."""
    add_study_arguments(parser)
    add = parser.add_argument_group("evaluation").add_argument
    add(
        "--models",
        nargs="+",
        choices=method_names(),
        help="default: all but the lightgbm-local ones",
    )
    add("--splits", nargs="+", choices=SPLITS, default=SPLITS, help="default: all")
    add(
        "--test-years",
        nargs="+",
        metavar="YEARS",
        help="each is predicted from the training years before it (default: the last four)",
    )


def execute(args: argparse.Namespace) -> int:
    """Run the command and return its exit code."""
    if args.year is None and args.train_years and not args.config:
        args.year = parse_years(args.train_years)[-1] + 1  # no target season is read
    settings = settings_from(args)
    test_years = parse_years(args.test_years) if args.test_years else None
    out = settings.folder if settings.out else Path(f"{settings.folder}-evaluation")

    from ozone.cli.summary import skill_text
    from ozone.validation.evaluation import evaluate

    splits = tuple(args.splits)
    skill, responses = evaluate(settings, out, args.models, splits, test_years, args.command_line)
    overall = skill[(skill["region"] == "all") & (skill["test"] != "all")]
    for (split, test), scores in overall.groupby(["split", "test"], sort=False):
        print(f"\nSplit {split}, tested on {test} ({scores['rows'].iloc[0]:,} rows)")
        print(skill_text(scores, settings.pollutant.unit))
    if len(responses):
        unit = settings.pollutant.unit
        print(f"\nHeld-out monitors' own response against the map (scatter in {unit} per °C)")
        print(responses.to_string(index=False, float_format="{:.2f}".format))
    print(f"\nTables and figures: {out}")
    return 0
