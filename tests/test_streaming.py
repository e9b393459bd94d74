import pickle
import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import load_digits

from rdml import RDML


@pytest.mark.filterwarnings("ignore:The batches so far")
@pytest.mark.parametrize("order", ["sorted", "shuffled"])
@pytest.mark.parametrize(
    "settings",
    [
        {"strength": 1},
        {"strength": 0.5, "n_components": 20},
        {"strength": 0.5, "cv": "classes", "scale_features": False},
        {"strength": 1, "solver": "alm"},
    ],
)
def test_batches_in_any_order_give_the_metric_of_one_fit(rng, order, settings):
    X, y = load_digits(return_X_y=True)
    X, y = X[:400] + 1e6, np.array(list("abcdefghij"))[y[:400]]
    rows = np.argsort(y) if order == "sorted" else rng.permutation(400)
    streamed = RDML(shrinkage=1, **settings)
    for batch in np.split(rows, [1, 3, 50, 51, 300]):
        streamed.partial_fit(X[batch], y[batch])
    whole = RDML(shrinkage=1, **settings).fit(X, y)
    assert np.allclose(streamed.transform(X), whole.transform(X), atol=1e-5)


def test_partial_fit_continues_a_fit_with_its_settings():
    X, y = load_digits(return_X_y=True)
    model = RDML().fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    whole = RDML(shrinkage=model.shrinkage_, strength=model.strength_).fit(X, y)
    assert np.allclose(model.get_mahalanobis_matrix(), whole.get_mahalanobis_matrix())


def test_no_earlier_rows_are_ever_lost(rng):
    X, y = rng.normal(size=(30, 300)), np.arange(30) % 3
    with pytest.raises(ValueError, match="cannot be continued"):
        RDML().fit(X, y).partial_fit(X, y)
    model = RDML(shrinkage=1, strength=1)
    with pytest.warns(UserWarning, match="only one class"):
        model.partial_fit(X[y == 0], y[y == 0])
    with pytest.raises(ValueError, match="mixes strings"):
        model.partial_fit(X, y.astype(str))
    assert np.allclose(model.partial_fit(X[y > 0], y[y > 0]).mean_, X.mean(axis=0))


def test_a_memory_map_is_not_copied_and_gives_the_dense_metric(tmp_path, rng):
    y = np.arange(100_000) % 5
    X = np.memmap(tmp_path / "pixels", np.uint8, "w+", shape=(100_000, 64))
    X[:] = rng.integers(200, size=X.shape) + rng.integers(50, size=(5, 64))[y]
    tracemalloc.start()
    model = RDML(shrinkage=0, strength=0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.size / 4
    S = np.mean([np.cov(X[y == k].T, bias=True) for k in range(5)], axis=0)
    assert np.allclose(model.get_mahalanobis_matrix() @ S, np.eye(64), atol=1e-5)


@pytest.mark.parametrize(
    "cv", ["auto", [(np.arange(39_990), np.arange(39_990, 40_000))]]
)
def test_tall_data_is_tuned_for_a_very_rare_class(rng, cv):
    X, y = rng.normal(size=(40_000, 3)), np.isin(np.arange(40_000), [5, 6, 7])
    X[y, 0] += 9
    assert np.argmax(np.abs(RDML(1, cv=cv).fit(X, y).components_)) == 0


def test_only_a_streamed_model_is_pickled_with_its_sums(rng):
    X, y = rng.normal(size=(30, 4)), np.array(["Secret", "b", "c"] * 10)
    assert b"S\0\0\0e\0\0\0c" not in pickle.dumps(RDML().fit(X, y))
    stored = pickle.dumps(RDML().partial_fit(X[:15], y[:15]))
    assert b"S\0\0\0e\0\0\0c" in stored
    assert np.allclose(
        pickle.loads(stored).partial_fit(X[15:], y[15:]).mean_, X.mean(0)
    )


def test_a_default_model_waits_for_batches_that_it_can_tune_on():
    X, y = load_digits(return_X_y=True)
    model = RDML()
    with pytest.warns(UserWarning, match="only one class"):
        model.partial_fit(X[y == 0], y[y == 0])
    model = pickle.loads(pickle.dumps(model)).partial_fit(X[y > 0], y[y > 0])
    assert np.allclose(model.transform(X), RDML().fit_transform(X, y), atol=1e-6)
    assert len(pickle.dumps(model)) < X.nbytes / 5  # the rows that waited are gone
