"""The RD-STL paper's experiments, on bags of dense gradient descriptors."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import benchmarks
import features
import harness
import readers
import selftaught
from benchmarks import Rows
from rdml import RobustDictionaryLearning, datasets, pursuit, residuals
from rdml._typing import Array
from rivals import HOLD_OUT

# The subsets of Dueck and Frey, as the supplement lists them.
SEVEN = (
    "Faces",
    "Motorbikes",
    "dollar_bill",
    "garfield",
    "snoopy",
    "stop_sign",
    "windsor_chair",
)
TWENTY = (
    *SEVEN,
    *("Leopards", "binocular", "brain", "camera", "car_side", "ferry", "hedgehog"),
    *("pagoda", "rhino", "stapler", "water_lilly", "wrench", "yin_yang"),
)
SETS = ("Caltech-7", "Caltech-20", "Caltech-101", "MSRC-v1")
PUBLISHED = {
    "RDSTL": (92.1, 84.2, 78.4, 89.1),
    "no unlabelled": (81.3, 75.4, 73.2, 82.1),
    "random unlabelled": (82.1, 75.2, 73.0, 82.4),
    "STL": (67.2, 58.6, 57.6, 82.0),
}
OURS = ("RDSTL", "no unlabelled", "random unlabelled")
METHODS = (
    "RBF SVM",
    "linear SVM",
    "STL",
    "J-STL",
    "R-STL",
    "RA-STL",
    "D-STL",
    "RD-STL",
    "paper's route",
    *OURS,
)
MOST_OF_A_CLASS = 30

Sets = dict[str, tuple[Array, Array, Array]]


def describe(folder: Path) -> Sets:
    """Return each set's bags and labels, and the other collection's bags."""
    caltech = readers.quietly(benchmarks.locate("Caltech-101", folder), size=128)
    drawn, spare = datasets.split_per_class(
        caltech.target, MOST_OF_A_CLASS, random_state=0
    )
    drawn = drawn[caltech.target[drawn] != "BACKGROUND_Google"]
    path = benchmarks.locate("MSRC-v2", folder)
    msrc = readers.quietly(path, size=128, pattern=r"Images/(.+)")
    tags = pd.read_csv(io.BytesIO(readers.read(path, "labels.csv")), index_col="file")

    images = np.vstack([caltech.images[drawn], msrc.images])
    some = features.describe(
        features.gradient_patches, caltech.images[spare[::30]]
    ).reshape(-1, 128)
    words = MiniBatchKMeans(300, random_state=0).fit(some[::3])
    counts = [
        np.bincount(words.predict(patches), minlength=300)
        for batch in np.array_split(images, 20)
        for patches in features.describe(features.gradient_patches, batch)
    ]
    A, B = np.split(normalize(np.sqrt(counts)), [len(drawn)])
    y, scene = (
        caltech.target[drawn],
        np.array([int(name.split("_")[0]) for name in msrc.target]),
    )
    seven, twenty, v1 = (
        np.isin(y, SEVEN),
        np.isin(y, TWENTY),
        (scene >= 2) & (scene <= 8),
    )
    return {
        "Caltech-7": (A[seven], y[seven], B),
        "Caltech-20": (A[twenty], y[twenty], B),
        "Caltech-101": (A, y, B),
        "MSRC-v1": (B[v1], scene[v1], A),
        "MSRC-v2": (B, tags.loc[msrc.target].to_numpy(), A),
    }


def by_energy(squared: bool, X: Array, y: Array, X_test: Array) -> Array:
    """Predict by each class's plain energy, under the squared or the ℓ2,1 loss."""
    classes, rhos = np.unique(y), (0.001, 0.01, 0.1, 1)
    plain = residuals.Metric(X[:0].T, np.zeros(0))

    def predict(alpha: float, train: Array, queries: Array) -> Array:
        factors = []
        for k in classes:
            Q, R = np.linalg.qr(X[train][y[train] == k].T)
            lam = alpha * len(R) ** 0.5
            Z = (
                pursuit.threshold(R, lam / 3)[0]
                if squared
                else pursuit.outlier_pursuit(R, lam).Z
            )
            factors.append(residuals.root_factor(Q @ Z, len(R)))
        models = residuals.prepare(factors, plain)
        return classes[residuals.energies(queries.T, models, rhos).argmin(axis=1)]

    alphas, scores = (0.15, 0.3, 0.35, 0.45, 0.55), np.zeros((5, len(rhos)))
    for train, held in _folds(y).split(X, y):
        scores += [
            np.sum(predict(a, train, X[held]) == y[held], axis=1) for a in alphas
        ]
    best, rho = divmod(int(np.argmax(scores)), len(rhos))
    return predict(alphas[best], np.arange(len(y)), X_test)[rho]


def _folds(y: Array) -> Any:
    """Return five folds, or one if that holds out 200 samples."""
    return HOLD_OUT if len(y) >= 1000 else StratifiedKFold(5)


def predict(method: str, X: Array, y: Array, others: Array, X_test: Array) -> Array:
    """Return a method's predictions."""
    if method in ("D-STL", "RD-STL"):
        return by_energy(method == "D-STL", X, y, X_test)
    pooled = np.random.RandomState(0).permutation(np.vstack([X, others]))
    if method == "RA-STL":
        alphas = np.array([1.1, 1.5, 2]) / np.sqrt(len(pooled))
        learners = (RobustDictionaryLearning(256, alpha=a).fit(pooled) for a in alphas)
        inputs = (
            selftaught.scalings(m.transform(X), m.transform(X_test))[0]
            for m in learners
        )
        return selftaught.best_of(LinearSVC(dual=False), inputs, y, _folds(y))
    if method in ("J-STL", "R-STL"):
        method, others = method.removeprefix("J-"), pooled
    return selftaught.predict(method, X, y, others, X_test, _folds(y))


def score(
    method: str, data: tuple[Array, Array, Array], wrong: float, trial: int
) -> list[float]:
    """Train on a random half; return the accuracy, or the macro and micro F1."""
    X, y, others = data
    strata = y if y.ndim == 1 else None
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.5, stratify=strata, random_state=trial
    )
    y = datasets.wrong_labels(y, wrong, random_state=trial) if wrong else y
    predicted = predict(method, X, y, others, X_test)
    if y.ndim == 1:
        return [100 * np.mean(predicted == y_test)]
    return [
        100 * f1_score(y_test, predicted, average=kind, zero_division=0)
        for kind in ("macro", "micro")
    ]


def bag_table(folder: Path, trials: int | None) -> Rows:
    """Run the single-label, multi-label and wrong-label experiments."""
    sets, rows = harness.remembered(describe)(folder), []

    def run(
        name: str, tasks: list[str], methods: Sequence[str], most: int, wrong: float = 0
    ) -> Rows:
        calls = [
            (m, sets[name], wrong, t)
            for t in range(min(trials or most, most))
            for m in methods
        ]
        scores = np.transpose(harness.gather(score, calls, tasks[0]))
        return [
            row
            for task, each in zip(tasks, scores, strict=True)
            for row in benchmarks.summarise(task, methods, list(each))
        ]

    for i, name in enumerate(SETS):
        large = name == "Caltech-101"
        methods = [m for m in METHODS if not (large and m == "paper's route")]
        found = run(name, [name], methods, 1 if large else 3)
        rows += [
            row | {"published": PUBLISHED.get(str(row["method"]), [None] * 4)[i]}
            for row in found
        ]
    rows += run(
        "MSRC-v2", ["MSRC-v2, macro F1", "MSRC-v2, micro F1"], ("RBF SVM", *OURS), 2
    )
    for percent in (0, 20, 40, 60):
        rows += run(
            "Caltech-7",
            [f"{percent}% wrong"],
            ("RBF SVM", "STL", "RDSTL"),
            3,
            percent / 100,
        )
    return rows
