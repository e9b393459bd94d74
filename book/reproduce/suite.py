"""Score the defaults on the wide suite, and show what a change or a rule is worth.

To judge a change, run this with --save before it, and with --against after it.
"""

import argparse
from pathlib import Path

import joblib
import pandas as pd

import harness
from data.wide_suite import CONDITIONS, WRONG
from experiments import wide_suite
from experiments.rules import RULES


def main(argv: list[str] | None = None) -> None:
    """Run the suite as the command line asks."""
    parser = argparse.ArgumentParser(description=__doc__)
    add, everyone = parser.add_argument, list(wide_suite.SCORERS)
    add("folder", type=Path, help="where the data sets are")
    add("--estimators", nargs="+", choices=everyone, default=everyone)
    add(
        "--conditions", nargs="+", choices=[*CONDITIONS[:2], *WRONG], default=CONDITIONS
    )
    add("--trials", type=int, default=3)
    add("--save", type=Path, help="a CSV file for every score")
    add("--against", type=Path, help="such a file, to compare with")
    add("--without", nargs="*", choices=RULES, help="switch off these rules, or each")
    add("--output", type=Path, help="a folder for the JSON file of --without")
    add("--n-jobs", type=int, default=-1, help="by default, all cores")
    args = parser.parse_args(argv)

    def run(estimators: list[str], rule: str | None = None) -> pd.DataFrame:
        with joblib.parallel_config(n_jobs=args.n_jobs):
            return wide_suite.run(
                args.folder, estimators, args.trials, rule, args.conditions
            )

    defaults = run(args.estimators)
    means = defaults.pivot_table("score", "estimator", "condition", margins=True)
    print(means.iloc[:-1].round(2), end="\n\n")
    if args.save:
        defaults.to_csv(args.save, index=False)
    if args.against:
        harness.report(
            "", wide_suite.compare(defaults, pd.read_csv(args.against)), None
        )
    if args.without is not None:
        rows = [
            {"rule": name, **row}
            for name in args.without or RULES
            if (reached := [e for e in RULES[name].estimators if e in args.estimators])
            for row in wide_suite.compare(run(reached, name), defaults)
        ]
        harness.report("rules", rows, args.output)


if __name__ == "__main__":
    main()
