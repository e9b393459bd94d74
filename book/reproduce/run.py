"""Measure RDML on the benchmarks in a folder; print each table, and save it as JSON."""

import argparse
import os
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import bags
import benchmarks
import harness
import outside
import scoreboard
import selftaught
import unseen
import unseen_rivals
from benchmarks import (
    LABEL_TASKS,
    PAPER_TASKS,
    PEER_TASKS,
    REPAIR_TASKS,
    Rows,
    accuracies,
)
from peers import median_filtered, peers, tuned_neighbours
from rdml import RDMLClassifier
from scoreboard import DEFAULT


def peer_table(folder: Path, trials: int | None) -> Rows:
    """Compare default RDML with tuned peers on five small sets."""
    models = {**peers(), "RDML": DEFAULT}
    return [
        row for task in PEER_TASKS for row in accuracies(task, models, folder, trials)
    ]


def repair_table(folder: Path, trials: int | None) -> Rows:
    """Damage four image sets in many ways, and classify with and without repair."""
    models = {
        "no repair": RDMLClassifier(repair=None),
        "median filter": median_filtered(RDMLClassifier(repair=None)),
        "RDMLClassifier": RDMLClassifier(),
    }
    return [
        {"data": task.data, **row}
        for task in REPAIR_TASKS
        for row in accuracies(task, models, folder, trials)
    ]


def label_table(folder: Path, trials: int | None) -> Rows:
    """Compare the classifier with tuned k-NN and RDML, on right and wrong labels."""
    models = {
        "k-NN": tuned_neighbours(),
        "RDML": DEFAULT,
        "RDMLClassifier": RDMLClassifier(),
    }
    return [
        {"wrong labels": task.wrong_labels, **row}
        for task in LABEL_TASKS
        for row in accuracies(task, models, folder, trials)
    ]


def data_of(tasks: Iterable[Any]) -> set[str]:
    """Return the names of the data sets that some tasks read."""
    return {task.data for task in tasks}


TABLES: dict[str, tuple[Callable[[Path, int | None], Rows], set[str]]] = {
    "paper": (scoreboard.paper_table, data_of(PAPER_TASKS)),
    "rivals": (scoreboard.rival_table, data_of(PAPER_TASKS)),
    "metric-learn": (scoreboard.metric_learn_table, data_of(PAPER_TASKS)),
    "ablation": (scoreboard.ablation_table, data_of(PAPER_TASKS)),
    "corruption": (scoreboard.corruption_table, {"COIL-100"}),
    "figures": (scoreboard.figure_table, {"PIE"}),
    "peers": (peer_table, data_of(PEER_TASKS)),
    "repair": (repair_table, data_of(REPAIR_TASKS)),
    "labels": (label_table, data_of(LABEL_TASKS)),
    "selftaught": (selftaught.accuracy_table, data_of(selftaught.TASKS)),
    "bags": (bags.bag_table, {"Caltech-101", "MSRC-v2"}),
    "solvers": (selftaught.solver_table, {"PIE"}),
    "kinship": (unseen.kinship_table, {"KinFaceW-I", "KinFaceW-II"}),
    "lfw": (unseen.lfw_table, {"LFWcrop"}),
    "viper": (unseen.viper_table, {"VIPeR"}),
    "pair-rivals": (
        unseen_rivals.pair_table,
        {"KinFaceW-I", "KinFaceW-II", "LFWcrop", "VIPeR"},
    ),
    "retrieval-rivals": (unseen_rivals.retrieval_table, set(unseen.RETRIEVAL_SETS)),
    "retrieval": (unseen.retrieval_table, set(unseen.RETRIEVAL_SETS)),
    "caltech": (unseen.caltech_table, {"Caltech-101"}),
}


def obstacle(table: str, folder: Path) -> str | None:
    """Say why a table cannot run, if it cannot."""
    try:
        for data in sorted(TABLES[table][1] - set(benchmarks.BUNDLED)):
            benchmarks.locate(data, folder)
    except FileNotFoundError as error:
        return str(error)
    if table == "caltech" and not all(map(find_spec, ("torch", "transformers"))):
        return 'Caltech-101 needs a network: pip install ".[network]".'
    if (
        table in ("metric-learn", "pair-rivals")
        and outside.PEER_PYTHON not in os.environ
    ):
        return f"Set {outside.PEER_PYTHON} to a Python that runs metric-learn."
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
    if not ready or (args.tables and len(ready) < len(obstacles)):
        parser.error(" ".join(dict.fromkeys(filter(None, obstacles.values()))))

    for name, why in obstacles.items():
        if why:
            print(f"Skipping {name}. {why}")
    with harness.resumable((args.folder.resolve(), ready, args.trials), args.n_jobs):
        for name in ready:
            rows = harness.remembered(TABLES[name][0])(args.folder, args.trials)
            harness.report(name, rows, args.output)
            if args.output and name == "corruption":
                scoreboard.draw_corruption(rows, args.output / "corruption.png")


if __name__ == "__main__":
    main()
