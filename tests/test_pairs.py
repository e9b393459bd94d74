import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cosine, mahalanobis
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, fbeta_score, recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from rdml import RDML, RDMLPairs, datasets, scatter
from rdml.selection.folds import PairTest
from rdml.selection.splits import Split, of_pairs

FIXED = {
    "shrinkage": 0.5,
    "strength": 0.8,
    "distance": "euclidean",
    "scale_features": False,
}


def people(n, d=300, seed=0):
    """Two noisy views of each person, paired with each other and with the next's."""
    rng, shared = np.random.default_rng(seed), np.random.default_rng(99)
    identity, light = shared.normal(size=(2, 15, d))
    X = np.repeat(rng.normal(size=(n, 15)) @ identity, 2, axis=0)
    X += 1.5 * rng.normal(size=(2 * n, 15)) @ light + 6 * rng.normal(size=X.shape)
    first = 2 * np.arange(n)
    pairs = np.r_[np.c_[first, first + 1], np.c_[first, np.roll(first, 1) + 1]]
    return X, pairs, np.repeat([1, -1], n)


@pytest.fixture(scope="module")
def small():
    X, pairs, y = people(40, d=35)
    return X, pairs, y, RDMLPairs(preprocessor=X).fit(pairs, y)


@pytest.mark.parametrize(("d", "n", "m"), [(4, 30, 10), (4, 30, 200), (40, 9, 200)])
def test_pair_factors_match_the_definition(rng, d, n, m):
    X, pairs = rng.normal(size=(d, n)) + 5, rng.integers(n, size=(m, 2))
    R, H = scatter.pair_factors(X, pairs)
    a, b = X[:, pairs[:, 0]], X[:, pairs[:, 1]]
    assert np.allclose(R @ R.T, (a - b) @ (a - b).T / (4 * m))
    assert np.allclose(H @ H.T, np.cov((a + b) / 2, bias=True))
    assert R.size <= X.size


@pytest.mark.parametrize("d", [10, 300])
def test_disjoint_pairs_give_the_metric_of_classes_of_two(d):
    X, pairs, y = people(30, d)
    by_pairs = RDMLPairs(**FIXED).fit(X[pairs], y)
    by_labels = RDML(shrinkage=0.5, strength=0.8, scale_features=False, cv="classes")
    by_labels.fit(X, np.arange(60) // 2)
    assert np.allclose(by_pairs.components_, by_labels.components_)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize("k", [None, 5])
def test_fold_distances_are_those_of_a_real_fit(distance, k):
    X, pairs, y = people(30)
    settings = FIXED | {"distance": distance}
    model = RDMLPairs(k, preprocessor=X, **settings).fit(pairs[:50], y[:50])
    held = np.c_[np.arange(59), np.arange(1, 60)]
    X = np.vstack([X, people(30, seed=1)[0]])
    every, split = np.r_[pairs[:30], 60 + held], Split(np.arange(30), np.arange(30, 89))
    test = PairTest.of((X - model.mean_).T, 300, every, np.arange(89) < 39, split, k)
    (found,) = test.distances(0.5, np.array([0.8]), distance == "cosine")
    assert np.allclose(found, model.pair_distance(X[60 + held]))


@pytest.mark.parametrize("distance", ["auto", "euclidean"])
def test_default_threshold_is_right_for_new_people_on_wide_features(distance):
    (X, pairs, y), (X_new, new, y_new) = people(120, 1000), people(500, 1000, seed=1)
    model = RDMLPairs(distance=distance).fit(X[pairs], y)
    accuracy = accuracy_score(y_new, model.predict(X_new[new]))
    model.calibrate_threshold(X_new[new], y_new)
    assert accuracy > max(0.9, accuracy_score(y_new, model.predict(X_new[new])) - 0.02)


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_linked_samples_together(seed):
    person = np.arange(200) // 4
    pairs = np.transpose(np.triu_indices(200, 1))
    y = person[pairs[:, 0]] == person[pairs[:, 1]]
    splits = of_pairs(pairs, y > 0, 5, seed)
    assert len(splits) == 5
    for train, held in splits:
        assert not np.intersect1d(person[pairs[train]], person[pairs[held]]).size


def test_two_classes_are_split_by_sample():
    X, y = load_digits(n_class=2, return_X_y=True)
    pairs, labels = datasets.draw_pairs(y[:60], 500, random_state=0)
    with pytest.warns(UserWarning, match="too few groups"):
        model = RDMLPairs(preprocessor=X).fit(pairs, labels)
    pairs, labels = datasets.draw_pairs(y[60:], 200, random_state=0)
    assert model.cv_results_ is not None
    assert accuracy_score(labels, model.predict(60 + pairs)) > 0.93


def test_four_pairs_are_enough():
    pairs = [[[1, 7], [1, 2]], [[6, 3], [6, 9]], [[1, 5], [4, 5]], [[8, 2], [5, 3]]]
    assert list(RDMLPairs().fit(pairs, [1, 1, -1, -1]).predict(pairs)) == [1, 1, -1, -1]


@pytest.mark.parametrize("labels", [(0, 1), (False, True), (-1.0, 1.0)])
def test_labels_come_back_as_they_were_given(small, labels):
    _, pairs, y, model = small
    predicted = clone(model).fit(pairs, np.take(labels, y > 0)).predict(pairs)
    assert predicted.dtype == np.array(labels).dtype
    assert np.array_equal(predicted, np.take(labels, model.predict(pairs) > 0))


def test_every_way_of_giving_pairs_agrees(small, rng):
    X, pairs, y, model = small
    order, names = rng.permutation(len(y)), np.array([f"{i}.png" for i in range(80)])
    by_name = RDMLPairs(preprocessor=lambda files: X[[int(f[:-4]) for f in files]])
    for other, given in [
        (RDMLPairs().fit(X[pairs][order, ::-1], y[order]), X[pairs]),
        (by_name.fit(names[pairs], y), names[pairs]),
        (pickle.loads(pickle.dumps(model)), pairs.tolist()),
    ]:
        assert np.allclose(other.pair_distance(given), model.pair_distance(pairs))
        assert other.threshold_ == pytest.approx(model.threshold_)
    assert np.allclose(model.transform([3, 5]), model.transform(X[[3, 5]]))


def test_uint8_pairs_do_not_wrap_round(small):
    X, pairs, y, _ = small
    pixels = (128 + 3 * X).clip(0, 255).astype(np.uint8)[pairs]
    found, expected = (
        RDMLPairs().fit(P, y).pair_distance(P) for P in (pixels, pixels.astype(float))
    )
    assert np.allclose(found, expected)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize("d", [10, 200])
def test_all_distance_methods_agree(distance, d):
    X, pairs, y = people(30, d)
    model = RDMLPairs(preprocessor=X, **FIXED | {"distance": distance}).fit(pairs, y)
    (u, v), M, L = X[:2], model.get_mahalanobis_matrix(), model.components_
    expected = mahalanobis(u, v, M)
    if distance == "cosine":
        expected = np.sqrt(2 * cosine(L @ (u - model.mean_), L @ (v - model.mean_)))
    metric, Z = model.get_metric(), model.transform(X[:2])
    for found in (
        *model.pair_distance([[0, 1]]),
        *model.pair_distance([[u, v]]),
        *-model.decision_function([[0, 1]]),
        np.linalg.norm(Z[0] - Z[1]),
    ):
        assert found == pytest.approx(expected)
    assert not model.pair_distance(np.stack([X, X], axis=1)).any()
    model.fit(pairs[10:], y[10:])
    assert metric(u, v) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:The similar pairs link")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("strategy", ["accuracy", "f_beta", "max_tpr", "max_tnr"])
def test_calibration_is_optimal_and_ignores_the_order_of_ties(strategy, seed):
    rng = np.random.default_rng(seed)
    y = rng.choice([-1, 1], 60)
    pairs = np.zeros((60, 2, 1))
    pairs[:, 0, 0] = rng.integers(9, size=60)
    pairs[:, 1, 0] = pairs[:, 0, 0] + rng.integers(6, size=60) + 2 * (y < 0)
    model = RDMLPairs(**FIXED).fit(pairs, y)

    def merit(predicted):
        tnr, tpr = recall_score(y, predicted, average=None)
        return {
            "accuracy": accuracy_score(y, predicted),
            "f_beta": fbeta_score(y, predicted, beta=2, zero_division=0),
            "max_tpr": tpr if tnr >= 0.7 else -1,
            "max_tnr": tnr if tpr >= 0.7 else -1,
        }[strategy]

    best = max(
        merit(np.where(np.ptp(pairs, axis=1)[:, 0] < t, 1, -1)) for t in range(9)
    )
    first = model.calibrate_threshold(pairs, y, strategy, 0.7, 2).threshold_
    assert merit(model.predict(pairs)) == pytest.approx(best)
    order = rng.permutation(60)
    model.calibrate_threshold(pairs[order], y[order], strategy, 0.7, 2)
    assert model.threshold_ == pytest.approx(first)


def test_a_rate_asked_of_fit_holds_for_new_people():
    (X, pairs, y), (X_new, new, y_new) = people(400, 100), people(1000, 100, seed=1)
    model = RDMLPairs().fit(X[pairs], y, {"strategy": "max_tpr", "min_rate": 0.97})
    assert recall_score(-y_new, -model.predict(X_new[new])) == pytest.approx(
        0.97, abs=0.02
    )
    assert np.all(model.set_threshold(1e9).predict(X_new[new]) == 1)


def test_scikit_learn_can_score_and_search(small):
    _, pairs, y, model = small
    folds = KFold(3, shuffle=True, random_state=0)
    by_name = cross_val_score(model, pairs, y, cv=folds, scoring="roc_auc")
    assert np.allclose(by_name, cross_val_score(model, pairs, y, cv=folds))
    assert model.score(pairs, y > 0) == roc_auc_score(y, model.pair_score(pairs))
    search = GridSearchCV(clone(model).set_params(cv=folds), {"n_components": [2, 9]})
    assert search.fit(pairs, y).transform([0]).shape[1] in (2, 9)


def test_memory_follows_the_samples_and_not_the_pairs_or_the_square():
    X = people(30, d=30_000)[0]
    pairs, y = datasets.draw_pairs(np.arange(60) // 2, 20_000, random_state=0)
    tracemalloc.start()
    RDMLPairs(preprocessor=X).fit(pairs, y).predict(pairs[:3000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * X.nbytes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p, y: (p, -np.ones_like(y)), "both similar and dissimilar"),
        (lambda p, y: (p, np.arange(len(y)) % 3 - 1), "either -1 or 0"),
        (lambda p, y: (p, y[1:]), "80 pairs, but 79 labels"),
        (lambda p, y: (p + 1, y), "Index 80 is not among the 80 rows"),
        (lambda p, y: (p / 1, y), "must be integers"),
        (lambda p, y: (p[:, [0, 0]], y), "No dissimilar pair's two members differ"),
        (lambda p, y: (p[:, [0, 1, 1]], y), r"got \(80, 3\)"),
        (lambda p, y: (np.full((80, 2, 3), np.nan), y), "NaN"),
        (lambda p, y: (p, y, {"strategy": "max_tpr"}), "min_rate"),
    ],
)
def test_bad_input_is_named_and_keeps_the_last_fit(small, change, message):
    _, pairs, y, model = small
    before = model.pair_distance(pairs)
    with pytest.raises(ValueError, match=message):
        model.fit(*change(pairs, y))
    assert np.array_equal(model.pair_distance(pairs), before)


def test_unfitted_use_is_named():
    with pytest.raises(NotFittedError):
        RDMLPairs().predict(np.zeros((1, 2, 3)))


def test_drawn_pairs_are_of_the_kinds_that_they_claim():
    y = np.array(list("abacabcd"))
    pairs, labels = datasets.draw_pairs(y, 500, random_state=0)
    assert np.array_equal(y[pairs[:, 0]] == y[pairs[:, 1]], labels > 0)
    assert len(np.unique(pairs, axis=0)) == 8 * 7
    assert np.all(pairs[:, 0] != pairs[:, 1])


def test_one_much_photographed_person_does_not_make_the_folds_leak():
    person = np.r_[np.zeros(60), np.arange(40) // 4 + 1]
    pairs = np.transpose(np.triu_indices(100, 1))
    y = person[pairs[:, 0]] == person[pairs[:, 1]]
    for train, held in of_pairs(pairs, y, "auto", 0):
        assert not np.intersect1d(person[pairs[train]], person[pairs[held]]).size
        assert 0 in person[pairs[train]]


def test_a_data_frames_columns_are_checked(small):
    X, pairs, y, model = small
    frame = pd.DataFrame(X).add_prefix("x")
    named = RDMLPairs(preprocessor=frame).fit(pairs, y)
    assert np.allclose(named.transform(frame), model.transform(X))
    with pytest.raises(ValueError, match="same order"):
        named.transform(frame.iloc[:, ::-1])


@pytest.mark.parametrize("labels", [None, np.ones(120, bool)])
def test_similar_pairs_alone_are_enough(labels):
    (X, pairs, y), (X_new, new, y_new) = people(120, 100), people(300, 100, seed=1)
    both = accuracy_score(y_new, RDMLPairs().fit(X[pairs], y).predict(X_new[new]))
    model = RDMLPairs().fit(X[pairs[:120]], labels)
    assert list(model.classes_) == ([-1, 1] if labels is None else [False, True])
    assert accuracy_score(y_new > 0, model.predict(X_new[new]) > 0) > both - 0.03


def test_triplets_become_pairs(rng):
    triplets = rng.normal(size=(4, 3, 5))
    pairs, y = datasets.pairs_from_triplets(triplets)
    assert np.array_equal(pairs[y > 0], triplets[:, :2])
    assert np.array_equal(pairs[y < 0], triplets[:, ::2])
    with pytest.raises(ValueError, match=r"got \(4, 2, 5\)"):
        datasets.pairs_from_triplets(triplets[:, :2])


def test_score_takes_weights_and_there_is_no_fit_transform(small):
    _, pairs, y, model = small
    weights = np.arange(80) % 3
    repeated = model.score(pairs.repeat(weights, axis=0), y.repeat(weights))
    assert model.score(pairs, y, sample_weight=weights) == pytest.approx(repeated)
    assert not hasattr(model, "fit_transform")


@pytest.mark.parametrize("seed", range(5))
def test_the_cosine_is_not_chosen_in_one_dimension(seed):
    rng, y = np.random.default_rng(seed), np.repeat([1, -1], 100)
    pairs = rng.uniform(1, 9, (200, 2, 1)) * np.c_[np.ones(200), y][..., None]
    pairs *= rng.choice([-1, 1], (200, 1, 1))
    assert RDMLPairs().fit(pairs, y).distance_ == "euclidean"


def test_dissimilar_pairs_must_differ(small):
    X, pairs, y, _ = small
    with pytest.raises(ValueError, match="No dissimilar pair's two members differ"):
        RDMLPairs().fit(X[np.where(y[:, None] > 0, pairs, pairs[:, :1])], y)


def test_a_rate_that_the_pairs_cannot_show_is_named(small):
    _, pairs, y, model = small
    model = clone(model)
    with pytest.warns(UserWarning, match="needs 9,999 or more"):
        model.fit(pairs, y, {"strategy": "max_tpr", "min_rate": 0.9999})
    with pytest.warns(UserWarning, match="40 similar pairs .* at most 0.9756"):
        model.calibrate_threshold(pairs, y, "max_tnr", 0.99)
