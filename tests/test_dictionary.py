import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from rdml import RobustDictionaryLearning


def subspace(n, seed=0, noise=0.01):
    rng = np.random.default_rng(seed)
    basis = rng.normal(size=(3, 40))
    return rng.normal(size=(n, 3)) @ basis + noise * rng.normal(size=(n, 40)), basis


@parametrize_with_checks(
    [RobustDictionaryLearning(), RobustDictionaryLearning(class_blocks=True)]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_atoms", [3, 12])
@pytest.mark.parametrize("size", [1, 30, 1e4])
def test_outliers_capture_no_atoms(n_atoms, size):
    X, basis = subspace(200)
    X[:20] = size * np.random.default_rng(1).normal(size=(20, 40))
    model = RobustDictionaryLearning(n_atoms).fit(X)
    assert subspace_angles(model.components_[:3].T, basis.T).max() < 0.05
    kept = np.linalg.norm(model.inverse_transform(model.transform(X[:20])), axis=1)
    assert np.all(kept < 0.7 * np.linalg.norm(X[:20], axis=1))
    unexplained = model.residuals_ / np.linalg.norm(X, axis=1)
    assert unexplained[:20].min() > 2 * unexplained[20:].max()


def test_history_descends_to_the_objective_of_the_transformed_codes():
    X, _ = subspace(100, noise=0.3)
    model = RobustDictionaryLearning(8, alpha=0.2, tol=1e-7).fit(X)
    codes, history = model.transform(X), model.history_["objective"]
    loss = np.linalg.norm(X - model.inverse_transform(codes), axis=1).sum()
    assert np.all(np.diff(history) <= 0)
    penalty = 0.2 * 10 * np.linalg.norm(codes, axis=0).sum()
    assert loss + penalty == pytest.approx(history[-1], rel=1e-3)


def test_a_code_depends_on_neither_batch_nor_route_nor_unit():
    X, _ = subspace(60, noise=0.3)
    model = RobustDictionaryLearning(6)
    codes = model.fit_transform(X)
    assert np.allclose(np.vstack([model.transform([x]) for x in X]), codes)
    assert np.allclose(model.fit_transform(1e6 * X), 1e6 * codes, atol=1)


def test_each_class_selects_atoms_that_span_it():
    parts = [subspace(n, seed) for seed, n in enumerate([20, 70, 40])]
    X, y = np.vstack([X for X, _ in parts]), np.repeat(["a", "b", "c"], [20, 70, 40])
    model = RobustDictionaryLearning(9, class_blocks=True).fit(X, y)
    for used, (_, basis) in zip(model.support_, parts, strict=True):
        assert used.sum() == 3
        assert subspace_angles(model.components_[used].T, basis.T).max() < 0.02


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": 1}, "makes every code zero"),
        ({"alpha": 0}, "above 0"),
        ({"n_atoms": 31}, "limit of 30"),
        ({"class_blocks": True}, "requires y"),
    ],
)
def test_bad_settings_are_named_and_keep_the_last_fit(settings, message):
    X, _ = subspace(30)
    model = RobustDictionaryLearning(3).fit(X)
    before = model.transform(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(X[:, :20])
    assert np.array_equal(model.transform(X), before)


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        RobustDictionaryLearning(max_iter=2).fit(subspace(30)[0])


def test_spare_atoms_are_switched_off():
    model = RobustDictionaryLearning().fit(subspace(200, noise=0)[0])
    assert model.support_.sum() == 3
    assert not model.components_[3:].any()


@pytest.mark.parametrize("offset", [10, 100, 1e6])
def test_an_offset_costs_one_atom_and_nothing_else(offset):
    X = subspace(200, noise=0)[0] + offset
    model = RobustDictionaryLearning().fit(X)
    assert model.support_.sum() == 4
    assert r2_score(X, model.inverse_transform(model.transform(X))) > 0.99


def test_the_default_tolerance_rebuilds_as_much_as_a_tight_one():
    X = load_digits().data[:400]
    default, tight = (
        r2_score(
            X[200:].ravel(), model.inverse_transform(model.transform(X[200:])).ravel()
        )
        for tol in (1e-4, 1e-7)
        for model in [RobustDictionaryLearning(tol=tol).fit(X[:200])]
    )
    assert default > tight - 0.002


def test_features_that_are_always_zero_change_nothing():
    X, _ = subspace(50, noise=0.3)
    model = RobustDictionaryLearning(8, alpha=0.3, tol=1e-9)
    narrow = model.fit(X).components_
    wide = model.fit(np.pad(X, ((0, 0), (0, 60)))).components_  # now d > n
    assert np.allclose(wide, np.pad(narrow, ((0, 0), (0, 60))), atol=1e-3)
