"""The classification tasks: which set, how many training samples, and what damage."""

from dataclasses import dataclass, replace

from data.damage import DAMAGE

# A set has the same splits in every table, so the same method gets the same figure.
# A large set has thousands of test samples, and needs fewer trials than a small one.
FEW, MANY = 3, 10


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


# Ding et al. (2019), Tables I to III.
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
            FEW,
            damage,
            figure,
            n_classes=n,
        )
        for damage, figures in COIL_FIGURES.items()
        for n, figure in zip(range(20, 101, 20), figures, strict=True)
    ),
    *(
        Task(f"PIE, {n} a person", "PIE", n, FEW, paper=figure)
        for n, figure in zip(range(10, 61, 10), PIE_FIGURES, strict=True)
    ),
)
PAPER_TASKS = tuple(ALL_PAPER_TASKS[i] for i in (4, 9, 10, 13))
SMALL_TASKS = (
    Task("digits, 20 a class", "digits", 20, MANY),
    Task("wine, 20 a class", "wine", 20, MANY),
    Task("ORL, 5 a person", "ORL", 5, MANY),
    Task("Yale, 6 a person", "Yale", 6, MANY),
    Task("CUB features, 20 a class", "CUB", 20, MANY),
)
COIL, PIE, YALE = PAPER_TASKS[0], PAPER_TASKS[2], SMALL_TASKS[3]
REPAIR_TASKS = tuple(
    replace(
        task,
        name=damage + ", queries only" * clean,
        damage=damage,
        clean_training=clean,
    )
    for task in (COIL, PIE, YALE)
    for damage, clean in [
        (damage, False)
        for damage in DAMAGE
        if damage not in ("0% zeroed", "5% zeroed", "20% zeroed")
    ]
    + [("20% salt and pepper", True), ("10% white block", True)]
)
LABEL_TASKS = tuple(
    replace(task, wrong_labels=fraction)
    for fraction in (0, 0.2)
    for task in (
        COIL,
        PIE,
        *SMALL_TASKS,
        Task("breast cancer, 60 a class", "breast cancer", 60, MANY),
    )
)
