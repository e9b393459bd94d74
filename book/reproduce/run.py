"""Measure RDML on the benchmarks in a folder; print each table, and save it as JSON."""

import argparse
import os
from collections.abc import Callable, Iterable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import harness
from baselines.metric_learn_bridge import PYTHON_VARIABLE
from data.sets import BUNDLED, locate
from data.stacks import TASKS as STACK_TASKS
from data.tasks import LABEL_TASKS, PAPER_TASKS, REPAIR_TASKS, SMALL_TASKS, Task
from experiments import images, self_taught
from experiments.ablation import ablation_table
from experiments.bags_of_words import bag_table
from experiments.classification import (
    baseline_table,
    metric_learn_table,
    paper_table,
    small_set_table,
)
from experiments.decisions import probability_table, stranger_table
from experiments.figures import figure_table
from experiments.network import network_table
from experiments.pair_baselines import pair_baseline_table
from experiments.patch_pairs import patch_pair_table
from experiments.reidentification import viper_table
from experiments.retrieval import (
    RETRIEVAL_SETS,
    retrieval_table,
)
from experiments.robustness import (
    corruption_table,
    draw_corruption,
    label_table,
    repair_table,
)
from experiments.same_features import same_feature_table
from experiments.verification import kinship_table, lfw_table
from harness import Rows
from timing.solvers import solver_table


def data_of(tasks: Iterable[Task]) -> set[str]:
    """Return the names of the data sets that some tasks read."""
    return {task.data for task in tasks}


class Table(NamedTuple):
    """The function that makes a table, and the data sets that it reads."""

    make: Callable[[Path, int | None], Rows]
    data: set[str]


TABLES = {
    "paper": Table(paper_table, data_of(PAPER_TASKS)),
    "baselines": Table(baseline_table, data_of(PAPER_TASKS)),
    "metric-learn": Table(metric_learn_table, data_of(PAPER_TASKS)),
    "same-features": Table(same_feature_table, data_of(PAPER_TASKS)),
    "ablation": Table(ablation_table, data_of(PAPER_TASKS)),
    "corruption": Table(corruption_table, {"COIL-100"}),
    "figures": Table(figure_table, {"PIE"}),
    "small-sets": Table(small_set_table, data_of(SMALL_TASKS)),
    "repair": Table(repair_table, data_of(REPAIR_TASKS)),
    "labels": Table(label_table, data_of(LABEL_TASKS)),
    "probabilities": Table(probability_table, {"tables", "COIL-100", "PIE"}),
    "strangers": Table(stranger_table, {"COIL-100", "PIE"}),
    "selftaught": Table(self_taught.self_taught_table, data_of(self_taught.TASKS)),
    "bags": Table(bag_table, {"Caltech-101", "MSRC-v2"}),
    "solvers": Table(solver_table, {"PIE"}),
    "kinship": Table(kinship_table, {"KinFaceW-I", "KinFaceW-II"}),
    "lfw": Table(lfw_table, {"LFWcrop"}),
    "viper": Table(viper_table, {"VIPeR"}),
    "pair-algorithm-1": Table(
        pair_baseline_table,
        {"KinFaceW-I", "KinFaceW-II", "LFWcrop", "VIPeR"},
    ),
    "retrieval": Table(retrieval_table, set(RETRIEVAL_SETS)),
    "images": Table(images.image_table, data_of(STACK_TASKS)),
    "queries": Table(images.query_table, data_of(STACK_TASKS[:3])),
    "one-shot": Table(images.one_shot_table, set()),
    "network": Table(network_table, {"PIE", "Caltech-101"}),
    "patch-bags": Table(partial(bag_table, patches=True), {"Caltech-101", "MSRC-v2"}),
    "patch-pairs": Table(patch_pair_table, {"KinFaceW-I", "KinFaceW-II", "VIPeR"}),
}


def obstacle(table: str, folder: Path) -> str | None:
    """Say why a table cannot run, if it cannot."""
    try:
        for data in sorted(TABLES[table].data - set(BUNDLED)):
            locate(data, folder)
    except FileNotFoundError as error:
        return str(error)
    if table == "network" and not all(map(find_spec, ("torch", "transformers"))):
        return f'{table} needs a network: pip install ".[network]".'
    if table == "metric-learn" and PYTHON_VARIABLE not in os.environ:
        return f"Set {PYTHON_VARIABLE} to a Python that runs metric-learn."
    return None


def main(argv: list[str] | None = None) -> None:
    """Run the tables named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the data sets are")
    parser.add_argument(
        "--tables", nargs="+", choices=TABLES, help="by default, all that can run"
    )
    parser.add_argument("--trials", type=int, help="fewer trials, for a quick look")
    parser.add_argument("--output", type=Path, help="a folder for the JSON files")
    parser.add_argument("--n-jobs", type=int, default=-1, help="by default, all cores")
    args = parser.parse_args(argv)
    if args.trials is not None and args.trials < 2:
        parser.error("--trials must be at least 2, to give a standard error")
    obstacles = {name: obstacle(name, args.folder) for name in args.tables or TABLES}
    ready = [name for name, why in obstacles.items() if not why]
    found = any(TABLES[name].data for name in ready)  # or the folder must be wrong
    if len(ready) < len(obstacles) if args.tables else not found:
        parser.error(" ".join(dict.fromkeys(filter(None, obstacles.values()))))

    for name, why in obstacles.items():
        if why:
            print(f"Skipping {name}. {why}")
    with harness.resumable((args.folder.resolve(), ready, args.trials), args.n_jobs):
        for name in ready:
            rows = harness.remembered(TABLES[name].make)(args.folder, args.trials)
            harness.report(name, rows, args.output)
            if args.output and name == "corruption":
                draw_corruption(rows, args.output / "corruption.png")


if __name__ == "__main__":
    main()
