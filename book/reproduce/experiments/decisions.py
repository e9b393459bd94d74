"""How good the classifier's probabilities are, and how well it tells strangers."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, pairwise_distances_argmin_min, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import harness
from data.sets import table_names
from data.splits import Split, split
from data.tasks import COIL, FEW, PIE, Task
from data.wide_suite import FIRST_SEED, draw
from experiments.scores import summarise
from harness import Rows
from rdml import RDMLClassifier

IMAGE_TASKS = COIL, PIE
MEASURES = ("accuracy", "confidence", "log loss")


def logistic(first_steps: list[Any], penalties: list[float]) -> GridSearchCV:
    """Return logistic regression that chooses its penalty, and the step before it."""
    model = Pipeline([("first", None), ("last", LogisticRegression(max_iter=300))])
    grid = {"first": first_steps, "last__alpha": penalties}
    return GridSearchCV(model, grid, scoring="neg_log_loss", cv=3)


def platt_svm() -> Pipeline:
    """Return an RBF SVM that chooses its cost, with Platt's probabilities."""
    svm = GridSearchCV(SVC(), {"C": [0.3, 1, 3, 10, 100]}, cv=3)
    calibrated = CalibratedClassifierCV(svm, cv=3, ensemble=False)
    return make_pipeline(StandardScaler(), calibrated)


def measure(model: Any, data: Split) -> tuple[float, float, float]:
    """Return the accuracy and mean confidence in percent, and the log loss."""
    with warnings.catch_warnings(action="ignore"):
        fitted = clone(model).fit(data.X_train, data.y_train)
        P = fitted.predict_proba(data.X_test)
    right = fitted.classes_[P.argmax(axis=1)] == data.y_test
    loss = log_loss(data.y_test, P, labels=fitted.classes_)
    return 100 * right.mean(), 100 * P.max(axis=1).mean(), loss


def table_split(name: str, folder: Path, trial: int) -> Split:
    """Split a table as the wide suite does, but from the trial's own seed."""
    X, _, y, _, train, test = draw(name, "clean", trial - FIRST_SEED, folder)
    return Split(X[train], y[train], X[test], y[test])


def probability_table(folder: Path, trials: int | None) -> Rows:
    """Score the probabilities on each table, and on two image sets."""
    names, each = table_names(folder), range(trials or FEW)
    on_tables = {
        "logistic regression": logistic([StandardScaler()], [100, 10, 1, 0.1, 0.01]),
        "RBF SVM": platt_svm(),
    }
    pcas = [PCA(k, whiten=k < 400, random_state=0) for k in (400, 200, 50)]
    on_images = {"logistic regression": logistic(pcas, [1, 0.1, 0.01])}
    tasks = [
        (name, on_tables, [table_split(name, folder, t) for t in each])
        for name in names
    ] + [
        (task.data, on_images, [split(task, folder, t) for t in each])
        for task in IMAGE_TASKS
    ]
    rows: Rows = []
    for task, models, splits in tasks:
        for method, model in (models | {"RDMLClassifier": RDMLClassifier()}).items():
            found = harness.gather(measure, [(model, s) for s in splits], task)
            means = zip(MEASURES, np.mean(found, axis=0).round(3), strict=True)
            rows.append(
                {"task": task, "method": method, **dict(means), "trials": len(each)}
            )
    return rows


def tell_strangers(
    task: Task, n_enrolled: int, folder: Path, trial: int
) -> tuple[float, float, float]:
    """Return both ROC areas, and the known samples rejected when 5% are asked for."""
    X, y, queries, truth = split(task, folder, trial)
    classes = np.random.RandomState(trial).permutation(np.unique(y))[:n_enrolled]
    enrolled, known = np.isin(y, classes), np.isin(truth, classes)
    model = RDMLClassifier().fit(X[enrolled], y[enrolled])
    distances = pairwise_distances_argmin_min(queries, X[enrolled])[1]
    return (
        100 * roc_auc_score(known, -distances),
        100 * roc_auc_score(known, model.score_samples(queries)),
        100 * np.mean(~model.is_known(queries[known], 0.05)),
    )


def stranger_table(folder: Path, trials: int | None) -> Rows:
    """Enrol half of the classes, or two, and take the others as strangers."""
    rows: Rows = []
    for task, half in zip(IMAGE_TASKS, (50, 34), strict=True):
        for n in (half, 2):
            calls = [(task, n, folder, t) for t in range(trials or task.trials)]
            found = np.array(harness.gather(tell_strangers, calls, task.name))
            areas = list(found[:, :2].ravel())
            plain, ours = summarise(
                f"{task.data}, {n} enrolled", ["Euclidean", "RDMLClassifier"], areas
            )
            rows += [plain, ours | {"rejected": round(found[:, 2].mean(), 1)}]
    return rows
