"""The classification tasks: which set, how many training samples, and what damage."""

from dataclasses import dataclass, replace

from data.damage import DAMAGE


@dataclass(frozen=True)
class Task:
    """A data set, the training samples a class, and the damage done to it.

    `data` is a name that `sets.load` knows, `damage` a key of `DAMAGE`, and `paper` the
    published accuracy. With `clean_training`, only the test samples are damaged.
    """

    name: str
    data: str
    n_train: int
    trials: int
    damage: str = "none"
    paper: float | None = None
    clean_training: bool = False
    wrong_labels: float = 0.0
    n_classes: int | None = None


# Ding et al. (2019), Tables I to III, with their numbers of trials.
COIL_FIGURES = {
    "none": (93.14, 93.16, 92.16, 90.49, 87.48),
    "10% zeroed": (87.42, 87.12, 86.12, 84.84, 83.26),
}
PIE_FIGURES = (75.72, 85.24, 92.16, 95.43, 96.26, 96.84)
ALL_PAPER_TASKS = (
    *(
        Task(
            f"COIL, {n} objects" + f", {damage}" * (damage != "none"),
            "COIL-100",
            10,
            20,
            damage,
            figure,
            n_classes=n,
        )
        for damage, figures in COIL_FIGURES.items()
        for n, figure in zip(range(20, 101, 20), figures, strict=True)
    ),
    *(
        Task(f"PIE, {n} a person", "PIE", n, 50, paper=figure)
        for n, figure in zip(range(10, 61, 10), PIE_FIGURES, strict=True)
    ),
)
PAPER_TASKS = tuple(ALL_PAPER_TASKS[i] for i in (4, 9, 10, 13))
SMALL_TASKS = (
    Task("digits, 20 a class", "digits", 20, 20),
    Task("wine, 20 a class", "wine", 20, 20),
    Task("ORL, 5 a person", "ORL", 5, 20),
    Task("Yale, 6 a person", "Yale", 6, 20),
    Task("CUB features, 20 a class", "CUB", 20, 20),
)
IMAGE_SETS = {"COIL-100": 10, "PIE": 10, "ORL": 5, "Yale": 6}
REPAIR_TASKS = tuple(
    Task(
        damage + ", queries only" * clean,
        data,
        n_train,
        5,
        damage,
        clean_training=clean,
    )
    for data, n_train in IMAGE_SETS.items()
    for damage, clean in [
        (damage, False)
        for damage in DAMAGE
        if damage not in ("0% zeroed", "5% zeroed", "20% zeroed")
    ]
    + [("20% salt and pepper", True), ("10% white block", True)]
)
LABEL_TASKS = tuple(
    replace(task, trials=5 if task.paper else 20, wrong_labels=share)
    for share in (0, 0.2)
    for task in (
        PAPER_TASKS[0],
        PAPER_TASKS[2],
        *SMALL_TASKS,
        Task("breast cancer, 60 a class", "breast cancer", 60, 20),
    )
)
