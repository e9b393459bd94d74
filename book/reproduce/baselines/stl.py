"""Raina's self-taught learning (STL), and the variants between it and RD-STL."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.decomposition import MiniBatchDictionaryLearning, sparse_encode
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from baselines.svm import best_svm, scalings
from baselines.tuning import tuning_folds
from rdml import RobustDictionaryLearning, irls, pursuit, residuals
from rdml._typing import Array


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


def ra_stl(X: Array, y: Array, pooled: Array, X_test: Array, cv: Any) -> Array:
    """Predict by an SVM on the codes of a dictionary that chooses its own size."""
    alphas = np.array([1.1, 1.5, 2]) / np.sqrt(len(pooled))
    learners = (RobustDictionaryLearning(256, alpha=a).fit(pooled) for a in alphas)
    inputs = (scalings(m.transform(X), m.transform(X_test))[0] for m in learners)
    return best_svm(LinearSVC(dual=False), inputs, y, cv)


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
    for train, held in tuning_folds(y).split(X, y):
        scores += [
            np.sum(predict(a, train, X[held]) == y[held], axis=1) for a in alphas
        ]
    best, rho = divmod(int(np.argmax(scores)), len(rhos))
    return predict(alphas[best], np.arange(len(y)), X_test)[rho]


def _svm_on_codes(choices: Iterable[Array], y: Array, cv: Any) -> Array:
    """Choose among codes of the training rows and then the test rows, and predict."""
    scaled = (A / np.sqrt(A[: len(y)].var(axis=0).sum()) for A in choices)
    inputs = ((A[: len(y)], A[len(y) :]) for A in scaled)
    return best_svm(LinearSVC(dual=False), inputs, y, cv)
