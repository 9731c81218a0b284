"""`ozone validate --out DIR`: repeat the paper's Huber study, and compare with its tables."""

import argparse
from dataclasses import replace
from pathlib import Path

from ozone.cluster import add_cluster_arguments
from ozone.validation.huber_design import QUICK, SimulationDesign


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="where the tables and figures go"
    )
    parser.add_argument(
        "--quick", action="store_true", help="threshold 1 and few replicates: about a minute"
    )
    parser.add_argument(
        "--replicates",
        type=int,
        metavar="N",
        help=f"for each setting (default: {SimulationDesign.replicates}; "
        f"{QUICK.replicates} with --quick)",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="for data and networks (default: 0)"
    )
    add_cluster_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    """Run the command. The exit code is 1 if one of our tolerances fails."""
    design = replace(QUICK if args.quick else SimulationDesign(), seed=args.seed)
    if args.replicates is not None:
        design = replace(design, replicates=args.replicates)

    # These load torch and matplotlib, which --help and a bad flag should not wait for.
    from ozone.validation.huber import run_validation
    from ozone.validation.huber_report import verdicts

    findings = run_validation(
        design,
        args.out,
        workers=args.workers,
        scheduler=args.scheduler,
        device=args.device,
        command=args.command_line,
    )
    print(f"Tables and figures: {args.out / 'summary.md'}\n\n{verdicts(findings)}")
    return 0 if findings.passed else 1
