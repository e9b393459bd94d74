import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh
from scipy.spatial.distance import mahalanobis, pdist
from sklearn.datasets import load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from rdml import RDML
from rdml.datasets import make_lit_surfaces, split_per_class

FIXED = {"shrinkage": 0.5, "strength": 0.7}


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return X[:300], y[:300]


def accuracy(X, y, n_train, *steps):
    train, test = split_per_class(y, n_train, random_state=0)
    model = make_pipeline(*steps, KNeighborsClassifier(1))
    return model.fit(X[train], y[train]).score(X[test], y[test])


@pytest.mark.parametrize(
    "model", [RDML(), RDML(1, **FIXED), RDML(solver="alm")], ids=str
)
def test_scikit_learn_contract(model):
    check_estimator(model, on_skip=None)


@pytest.mark.parametrize("scale", [True, False])
def test_metric_equals_the_dense_formula(classes, scale):
    X, y = classes()
    units = np.ptp(X, axis=0) if scale else np.ones(8)
    Z = X / units
    S = sum(np.mean(y == k) * np.cov(Z[y == k].T, bias=True) for k in set(y))
    noise = 0.5 * np.trace(S) / 8 * np.eye(8)
    w, P = eigh(np.cov(Z.T, bias=True) + noise, S + noise)
    M = P * (1 - 0.63 / np.sqrt(w) - 0.07 / w**2) @ P.T / np.outer(units, units)
    model = RDML(**FIXED, scale_features=scale).fit(X, y)
    assert_allclose(model.get_mahalanobis_matrix(), M, atol=1e-10)


@pytest.mark.parametrize("strength", [0, 0.01, 0.6, 1])
@pytest.mark.parametrize("shrinkage", [0, 1e-4, 1])
@pytest.mark.parametrize("shape", [(60, 8, 3), (15, 40, 4)])
def test_solvers_agree(classes, shape, shrinkage, strength):
    X, y = classes(*shape)
    exact, iterated = (
        RDML(shrinkage=shrinkage, strength=strength, solver=solver)
        .fit(X, y)
        .components_
        for solver in ("spectral", "alm")
    )
    assert_allclose(iterated, exact, atol=1e-4 * np.abs(exact).max())


def test_alm_records_its_history_and_warns_if_cut_short(classes):
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        model = RDML(**FIXED, solver="alm", max_iter=3).fit(*classes())
    assert model.n_iter_ == len(model.history_["residual"]) == 3


def test_defaults_beat_euclidean_distance():
    for X, y in (make_lit_surfaces(random_state=0), load_wine(return_X_y=True)):
        assert accuracy(X, y, 10, RDML()) > max(0.9, accuracy(X, y, 10) + 0.15)


@pytest.mark.parametrize("k", [None, 3, 20])
@pytest.mark.parametrize("shape", [(300, 30, 10), (60, 200, 10)])
def test_tuning_scores_are_those_of_real_refits(rng, shape, k):
    n, d, c = shape
    y = np.arange(n) % c
    X = (rng.normal(size=(n, d)) + 0.4 * rng.normal(size=(c, d))[y]) / np.arange(
        1, d + 1
    )
    cv = StratifiedKFold(3)
    model = RDML(k, cv=cv, scale_features=False).fit(X, y)
    table = pd.DataFrame(model.cv_results_)
    assert table.score[0] >= table.score.max() - 0.003
    assert (model.shrinkage_, model.strength_) == (
        table.shrinkage[0],
        table.strength[0],
    )
    for row in table.iloc[::11].itertuples():
        refit = RDML(k, shrinkage=row.shrinkage, strength=row.strength)
        pipeline = make_pipeline(
            refit.set_params(scale_features=False), KNeighborsClassifier(1)
        )
        scores = [pipeline.fit(X[a], y[a]).score(X[b], y[b]) for a, b in cv.split(X, y)]
        assert row.accuracy == pytest.approx(np.mean(scores))


def test_chosen_settings_reproduce_the_metric(digits):
    tuned = RDML().fit(*digits)
    fixed = RDML(shrinkage=tuned.shrinkage_, strength=tuned.strength_).fit(*digits)
    assert_allclose(fixed.components_, tuned.components_)
    assert fixed.cv_results_ is None


def test_repeated_rows_do_not_mislead_the_tuning():
    X, y = make_lit_surfaces(10, 8, random_state=0)
    for rows in (X, PCA().fit_transform(X)):
        once = RDML().fit(rows, y)
        repeated = RDML().fit(np.tile(rows, (5, 1)), np.tile(y, 5))
        assert_allclose(pdist(repeated.transform(rows)), pdist(once.transform(rows)))


def test_a_very_rare_class_can_be_tuned_for(rng):
    X, y = rng.normal(size=(200_000, 2)), np.arange(200_000) < 2
    X[y, 0] += 20
    first_axis = RDML().fit(X, y).components_[0]
    assert abs(first_axis[0]) > 5 * abs(first_axis[1])


def test_one_setting_can_be_tuned_alone(digits):
    assert set(RDML(shrinkage=2).fit(*digits).cv_results_["shrinkage"]) == {2}
    assert set(RDML(strength=0.3).fit(*digits).cv_results_["strength"]) == {0.3}


def test_columns_beyond_the_classes_are_useful(digits):
    X, y = digits
    model = RDML(12).fit(X, y % 2)
    Z = model.transform(X)
    assert np.linalg.matrix_rank(Z) == Z.shape[1] == 12
    # Told only odd from even, they still separate the ten digits.
    assert accuracy(Z, y, 10) > max(0.85, accuracy(Z[:, :1], y, 10) + 0.3)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X * 1e-150,
        lambda X: X * 1e150,
        lambda X: X + 1e9,
        lambda X: X * np.logspace(-9, 9, 64),
        lambda X: (X - np.arange(64)) * (-1) ** np.arange(64),
        lambda X: (15 * X).astype(np.uint8),
        lambda X: (X + 1000).astype(np.float32),
        lambda X: np.c_[X, np.where(X[:, 20] > 8, 0.1 + 0.2, 0.3)],
        lambda X: np.asfortranarray(X[:, ::-1]),
    ],
)
def test_geometry_ignores_units_and_storage(digits, change):
    X, y = digits
    changed = change(X)
    changed.flags.writeable = False
    expected = pdist(RDML().fit_transform(X, y))
    assert_allclose(pdist(RDML().fit_transform(changed, y)), expected, rtol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_principal_component_scores_keep_their_scales(dtype):
    X, y = load_digits(return_X_y=True)
    model = RDML()
    assert accuracy(X.astype(dtype), y, 5, PCA(), model) > 0.8
    assert not model.scale_features_


@pytest.mark.parametrize("shape", [(60, 8, 3), (15, 40, 4)])
def test_row_order_does_not_matter_with_fixed_settings(classes, rng, shape):
    X, y = classes(*shape)
    order = rng.permutation(len(y))
    expected = RDML(**FIXED).fit(X, y).components_
    assert_allclose(
        RDML(**FIXED).fit(X[order], y[order]).components_, expected, atol=1e-8
    )


def test_label_names_do_not_matter(digits):
    X, y = digits
    names = np.array(list("qwertyuiop"))[y]
    expected = RDML().fit(X, y).components_
    for labels in (names, pd.Series(names), pd.Categorical(names), list(names)):
        assert_array_equal(RDML().fit(X, labels).components_, expected)


def test_awkward_data_gives_finite_output(rng):
    X = rng.normal(size=(40, 6))
    cases = [
        (np.c_[X, X[:, 0] + X[:, 1], np.ones(40)], np.arange(40) % 3, 6),
        (np.tile(X[:4], (5, 1)), np.tile(np.arange(4), 5), 3),  # no scatter in a class
        (rng.normal(size=(40, 500)).astype("f4"), np.arange(40) // 2, 30),
        (X[:3], [0, 0, 1], 2),
        (np.eye(9, 1), np.arange(9) % 2, 1),  # one fold trains on equal rows
        (X[:6], [0, 0, 1, 2, 3, 3], 5),
        ([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1], 2),  # the class means coincide
    ]
    for rows, labels, k in cases:
        Z = RDML(k).fit_transform(rows, labels)
        assert np.linalg.matrix_rank(Z) == Z.shape[1] == k
        assert np.isfinite(RDML().fit_transform(rows, labels)).all()


def test_distance_methods_agree_with_scipy(digits):
    X, y = digits
    X = X.astype(np.uint8)  # differences must not wrap round
    model = RDML().fit(X, y)
    pairs, M = X[:10].reshape(5, 2, 64), model.get_mahalanobis_matrix()
    expected = np.array([mahalanobis(u, v, M) for u, v in pairs.astype(float)])
    assert_allclose(model.pair_distance(pairs), expected)
    assert_allclose(model.pair_score(pairs), -expected)
    assert model.pair_distance([[X[0], X[0]]]) == 0
    metric = pickle.loads(pickle.dumps(model.get_metric()))
    model.fit(X, y % 2)
    assert_allclose([metric(u, v) for u, v in pairs], expected)
    assert metric(*pairs[0], squared=True) == pytest.approx(expected[0] ** 2)
    with pytest.raises(ValueError, match=r"\(n_pairs, 2, 64\)"):
        model.pair_distance(X)
    with pytest.raises(NotFittedError):
        RDML().get_metric()


def test_data_frames_grid_search_and_pickling():
    X, y = load_wine(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(
        RDML().set_output(transform="pandas"), KNeighborsClassifier()
    )
    search = GridSearchCV(pipeline, {"rdml__n_components": [1, 2]}, cv=3).fit(X, y)
    model = pickle.loads(pickle.dumps(search.best_estimator_[0]))
    assert list(model.transform(X).columns) == ["rdml0", "rdml1"]
    with pytest.raises(ValueError, match="same order"):
        model.transform(X[X.columns[::-1]])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"shrinkage": -1}, "shrinkage must"),
        ({"shrinkage": np.inf}, "shrinkage must"),
        ({"shrinkage": "best"}, "shrinkage must"),
        ({"strength": 1.1}, "strength must"),
        ({"strength": np.nan}, "strength must"),
        ({"n_components": 0}, "n_components must"),
        ({"n_components": 2.5}, "n_components must"),
        ({"n_components": 9}, "limit of 8"),
        ({"n_components": 3, "strength": 1}, "only the 2 axes"),
        ({"solver": "svd"}, "solver must"),
        ({"scale_features": "yes"}, "scale_features must"),
        ({"max_iter": 0}, "max_iter must"),
        ({"tol": -1}, "tol must"),
        ({"cv": "people"}, "cv must"),
        ({"cv": 1}, "cv must"),
        ({"cv": [([0, 1], [2])]}, "No split of cv"),
    ],
)
def test_bad_settings_name_their_cause(classes, settings, cause):
    with pytest.raises(ValueError, match=cause):
        RDML(**settings).fit(*classes())


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[0], [np.nan], [2]], [0, 0, 1], "NaN"),
        (np.eye(3), [0, np.nan, 1], "NaN"),
        (np.eye(3), ["a", None, "a"], "missing labels"),
        (np.eye(3), [0, 0, 0], "one class"),
        (np.eye(3), [0, 1, 2], "No class in y has two"),
        (np.eye(3), [0, 0, 1, 1], "inconsistent numbers of samples"),
        (np.eye(3), [0.5, 0.5, 1.5], "continuous"),
        (np.ones((3, 2)), [0, 0, 1], "All rows of X are the same"),
        (np.ones((3, 2, 2)), [0, 0, 1], "reshape"),
    ],
)
def test_bad_data_names_its_cause_and_spares_the_last_fit(classes, X, y, cause):
    good, labels = classes()
    model = RDML(**FIXED)
    before = model.fit_transform(good, labels)
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y)
    assert_array_equal(model.transform(good), before)
