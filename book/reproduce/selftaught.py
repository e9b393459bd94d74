"""RD-STL's tasks, the methods that it is compared with, and its solvers' times."""

import timeit
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import (
    DictionaryLearning,
    MiniBatchDictionaryLearning,
    sparse_encode,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler, normalize
from sklearn.svm import SVC, LinearSVC

import benchmarks
import harness
from benchmarks import Rows
from peers import Rescale
from rdml import RDSTL, datasets, irls, pursuit
from rdml._typing import Array

Split = tuple[Array, Array, Array | None, Array, Array]


@dataclass(frozen=True)
class Task:
    """A data set, and the methods to try on it."""

    name: str
    data: str
    n_train: int
    trials: int
    methods: tuple[str, ...] = ("RBF SVM", "linear SVM", "RDSTL")
    wrong_labels: float = 0.0


ALL = (
    "RBF SVM",
    "linear SVM",
    "STL",
    "RDSTL",
    "no unlabelled",
    "random unlabelled",
    "paper's route",
)
TASKS = (
    Task("PIE, 5 labels", "PIE", 5, 8, ALL),
    Task("PIE, 20 labels, 40% wrong", "PIE", 20, 4, ALL, 0.4),
    Task("COIL-100, 10 a class", "COIL-100", 10, 4, ("RBF SVM", "RDSTL")),
    Task("MSRC-v1, 15 a class", "MSRC-v1", 15, 20),
    Task("digits, 20 a class", "digits", 20, 20),
    Task("scene, macro F1", "scene", 0, 1),
)


def draw(task: Task, folder: Path, trial: int) -> Split:
    """Return X, y, the unlabelled rows if any, X_test and y_test."""
    X, y = benchmarks.load(task.data, folder)
    if task.data == "scene":
        with np.load(benchmarks.locate("scene", folder)) as stored:
            given = stored["is_train"] == 1
        return X[given], y[given], None, X[~given], y[~given]
    rng, unlabelled = np.random.RandomState(trial), None
    if task.data == "PIE":
        known = np.isin(y, rng.permutation(np.unique(y))[:20])
        unlabelled, X, y = rng.permutation(X[~known]), X[known], y[known]
    train, test = datasets.split_per_class(y, task.n_train, random_state=rng)
    labels = datasets.wrong_labels(y[train], task.wrong_labels, random_state=rng)
    return X[train], labels, unlabelled, X[test], y[test]


def scalings(X: Array, X_test: Array) -> list[tuple[Array, Array]]:
    """Return four scalings of the features, each with a total variance of 1."""
    scalers = "passthrough", Normalizer(), StandardScaler(), MinMaxScaler()
    fitted = (make_pipeline(scaler, Rescale()).fit(X) for scaler in scalers)
    return [(each.transform(X), each.transform(X_test)) for each in fitted]


def in_span(X: Array, X_test: Array) -> tuple[Array, Array]:
    """Rotate into the span of X, which changes only the time of a linear fit."""
    axes = np.linalg.svd(X, full_matrices=False).Vh.T
    return X @ axes, X_test @ axes


def best_of(
    model: BaseEstimator, inputs: Iterable[tuple[Array, Array]], y: Array, cv: Any
) -> Array:
    """Choose the settings and an input by `cv`, and predict its test part."""
    grid: dict[str, list] = {"C": [1, 10, 100, 1000]}
    if isinstance(model, LinearSVC):
        grid["fit_intercept"] = [False, True]
    search = GridSearchCV(model, grid, cv=cv)
    if y.ndim > 1:
        search = GridSearchCV(
            OneVsRestClassifier(model.set_params(class_weight="balanced")),
            {"estimator__C": [0.1, 0.3, *grid["C"]]},
            cv=KFold(5, shuffle=True, random_state=0),
            scoring="f1_macro",
        )
    fitted = ((clone(search).fit(X, y), X_test) for X, X_test in inputs)
    winner, X_test = max(fitted, key=lambda pair: pair[0].best_score_)
    return winner.predict(X_test)


def kernel_svm(X: Array, y: Array, X_test: Array, cv: Any) -> Array:
    """Predict by scikit-learn's SVC, one class against one, with RBF kernels."""
    kernels = (
        (rbf_kernel(A, gamma=gamma), rbf_kernel(B, A, gamma=gamma))
        for A, B in scalings(X, X_test)
        for gamma in (0.01, 0.1, 0.3, 1, 3)
    )
    return best_of(SVC(kernel="precomputed"), kernels, y, cv)


def linear_svm(X: Array, y: Array, X_test: Array, cv: Any) -> Array:
    """Predict by scikit-learn's LinearSVC, which is one class against the rest."""
    inputs = (in_span(*pair) for pair in scalings(X, X_test))
    return best_of(LinearSVC(dual=False), inputs, y, cv)


def stl(X: Array, y: Array, unlabelled: Array, X_test: Array, cv: Any) -> Array:
    """Predict by Raina's method: atoms from unlabelled data, lasso codes, an SVM."""
    learner = MiniBatchDictionaryLearning(
        256,
        alpha=0.03,
        max_iter=2,
        fit_algorithm="cd",
        transform_max_iter=100,
        random_state=0,
    )
    learner.fit(normalize(unlabelled[:2000])).set_params(transform_algorithm="lasso_cd")
    rows, penalties = normalize(np.vstack([X, X_test])), (0.001, 0.01, 0.1)
    codes = (learner.set_params(transform_alpha=p).transform(rows) for p in penalties)
    return _svm_on_codes(codes, y, cv)


def root_lasso(X: Array, D: Array, lam: float, A: Array, n_rounds: int) -> Array:
    """Lower ‖x − Da‖ + λ‖a‖₁ for each column of X, from the (m, n) codes A.

    Reweighting leaves a lasso whose penalty is λ times the last residual's length.
    """
    for _ in range(n_rounds):
        r = irls.smooth_lengths(X - D @ A, 1e-8)
        start = {"init": np.ascontiguousarray((A / r).T), "max_iter": 30}
        A = (
            r
            * sparse_encode((X / r).T, D.T, algorithm="lasso_cd", alpha=lam, **start).T
        )
    return A


def r_stl(X: Array, y: Array, pooled: Array, X_test: Array, cv: Any) -> Array:
    """Predict as `stl` does, but with a loss that is not squared."""
    samples = normalize(pooled[:2000]).T
    # Atoms that started as single samples would never leave them.
    D = normalize(samples[:, :256] + samples[:, -256:], axis=0)
    A = np.zeros((256, samples.shape[1]))
    for _ in range(10):
        A = root_lasso(samples, D, 0.1, A, 1)
        u = irls.l21_weights(samples - D @ A, 1e-8)
        D = irls.dictionary_step(samples, A, u, D)
    columns = normalize(np.vstack([X, X_test])).T
    zeros = np.zeros((256, columns.shape[1]))
    codes = (root_lasso(columns, D, lam, zeros, 4).T for lam in (0.003, 0.03, 0.3))
    return _svm_on_codes(codes, y, cv)


def _svm_on_codes(choices: Iterable[Array], y: Array, cv: Any) -> Array:
    """Choose among codes of the training rows and then the test rows, and predict."""
    scaled = (A / np.sqrt(A[: len(y)].var(axis=0).sum()) for A in choices)
    inputs = ((A[: len(y)], A[len(y) :]) for A in scaled)
    return best_of(LinearSVC(dual=False), inputs, y, cv)


def predict(
    method: str, X: Array, y: Array, unlabelled: Any, X_test: Array, cv: Any = 5
) -> Array:
    """Return a method's predictions; `cv` tunes the peers."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if method == "RBF SVM":
            return kernel_svm(X, y, X_test, cv)
        if method == "linear SVM":
            return linear_svm(X, y, X_test, cv)
        if method == "STL":
            return stl(X, y, unlabelled, X_test, cv)
        if method == "R-STL":
            return r_stl(X, y, unlabelled, X_test, cv)
        noise = np.random.RandomState(0).uniform(0, X.max(), (2000, X.shape[1]))
        swaps = {"no unlabelled": None, "random unlabelled": noise}
        model = RDSTL(solver="irls" if method == "paper's route" else "convex")
        return model.fit(X, y, swaps.get(method, unlabelled)).predict(X_test)


def score(method: str, task: Task, folder: Path, trial: int) -> float:
    """Return a method's test accuracy, or macro F1, in percent."""
    X, y, unlabelled, X_test, y_test = draw(task, folder, trial)
    predicted = predict(method, X, y, unlabelled, X_test)
    if y_test.ndim > 1:
        return 100 * f1_score(y_test, predicted, average="macro")
    return 100 * np.mean(predicted == y_test)


def accuracy_table(folder: Path, trials: int | None) -> Rows:
    """Score RDSTL and its peers on the same draws of every task."""
    rows: Rows = []
    for task in TASKS:
        n = min(trials or task.trials, task.trials)
        calls = [(method, task, folder, t) for t in range(n) for method in task.methods]
        scores = harness.gather(score, calls, task.name)
        rows += benchmarks.summarise(task.name, task.methods, scores)
    return rows


def per_sample_iteration(
    X: Array, D: Array, u: Array, v: Array, lam: float
) -> tuple[Array, Array]:
    """Take one iteration with a solve for each sample, as the supplement writes it."""
    gram, target, V = D.T @ D, D.T @ X, np.diag(v)
    A = np.column_stack(
        [
            np.linalg.solve(u_i * gram + lam * V, u_i * b)
            for u_i, b in zip(u, target.T, strict=True)
        ]
    )
    return irls.dictionary_step(X, A, u, D), A


def solver_table(folder: Path, trials: int | None) -> Rows:
    """Time the solvers on 2,000 PIE images in 300 dimensions, with 512 atoms."""
    images = np.random.RandomState(0).permutation(benchmarks.load("PIE", folder)[0])
    axes = np.linalg.svd(images[:2000], full_matrices=False).Vh[:300]
    X = normalize(images[:2000] @ axes.T).T
    D, u, v, lam = X[:, :512], np.full(2000, 0.5), np.full(512, 0.5), 0.1 * 2000**0.5

    def seconds(work: Callable[..., Any], *args: Any) -> float:
        runs = timeit.repeat(lambda: work(*args), number=1, repeat=trials or 3)
        return float(np.median(runs))

    def irls_objective(n_iter: int) -> float:
        *_, (atoms, (A,), _) = islice(irls.iterate([X], [lam], D, [v], 1e-10), n_iter)
        return irls.block_objective(X, atoms, A, lam)

    def lasso_iteration(algorithm: str) -> None:
        start = {"dict_init": D.T.copy(), "code_init": np.zeros((2000, 512))}
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            DictionaryLearning(
                512, alpha=0.1, max_iter=1, fit_algorithm=algorithm, **start
            ).fit(X.T)

    # Both kinds of iteration give the same iterates, so the fast one finds the 50th.
    slow, fifty = seconds(per_sample_iteration, X, D, u, v, lam), irls_objective(50)
    convex = pursuit.outlier_pursuit(X, lam, 1e-8).objective
    needed = min(1 + int(np.sum(np.minimum.accumulate(convex) >= fifty)), len(convex))
    timed = {
        "IRLS iteration": (seconds(irls_objective, 5) / 5, None),
        "IRLS iteration, a solve for each sample": (slow, None),
        "DictionaryLearning iteration, lars": (seconds(lasso_iteration, "lars"), None),
        "DictionaryLearning iteration, cd": (seconds(lasso_iteration, "cd"), None),
        "50 per-sample iterations": (50 * slow, fifty),
        "convex, until it is lower": (
            seconds(pursuit.outlier_pursuit, X, lam, 0, needed),
            convex[needed - 1],
        ),
        "convex, to a gap of 0.1%": (
            seconds(pursuit.outlier_pursuit, X, lam),
            pursuit.outlier_pursuit(X, lam).objective[-1],
        ),
    }
    return [
        {"method": name, "seconds": round(time, 3), "objective": J and round(J, 3)}
        for name, (time, J) in timed.items()
    ]
