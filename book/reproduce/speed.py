"""Time every estimator beside its baselines; print each table, and save it as JSON."""

import argparse
from functools import partial
from pathlib import Path

import harness
from data.sets import locate
from timing.calls import call_table
from timing.coil import coil_table
from timing.features import feature_table
from timing.imputers import imputer_table
from timing.memory import memory_table
from timing.races import race_table
from timing.shapes import shape_table


def main(argv: list[str] | None = None) -> None:
    """Run the tables named on the command line, one method at a time."""
    names = "shapes", "races", "memory", "features", "calls", "imputers", "coil"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with COIL-100, for coil")
    parser.add_argument("--tables", nargs="+", choices=names)
    parser.add_argument("--output", type=Path, help="a folder for the JSON files")
    args = parser.parse_args(argv)
    wanted = args.tables or (names if args.data else names[:-1])
    if "coil" in wanted:
        try:
            locate("COIL-100", args.data or Path())
        except FileNotFoundError as error:
            parser.error(f"{error} Name its folder with --data.")
    tables = (
        shape_table,
        race_table,
        memory_table,
        feature_table,
        call_table,
        imputer_table,
        partial(coil_table, args.data),
    )
    for name in wanted:
        harness.report(f"speed-{name}", tables[names.index(name)](), args.output)


if __name__ == "__main__":
    main()
