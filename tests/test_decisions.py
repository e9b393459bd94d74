"""The classifier's probabilities, strangers and new classes; weights and groups."""

import pickle

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    accuracy_score,
    balanced_accuracy_score,
    log_loss,
    make_scorer,
    roc_auc_score,
    top_k_accuracy_score,
)
from sklearn.model_selection import GroupKFold, cross_val_score, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import SelfTrainingClassifier

from rdml import RDML, RDSTL, RDMLClassifier, datasets, posterior

FACES, PERSON = datasets.load_orl(return_X_y=True)
FACES = FACES.reshape(400, 28, 2, 23, 2).mean(axis=(2, 4)).reshape(400, -1)
FIRST, LATER = datasets.split_per_class(PERSON, 5, random_state=0)
DIGITS, DIGIT = load_digits(return_X_y=True)


def test_nearest_members_are_those_of_a_sorted_list_with_repeats(rng):
    squares, y = np.sort(rng.random((5, 12))), rng.integers(3, size=(5, 12))
    weights = rng.integers(1, 4, size=(5, 12))
    found = posterior.nearest_members(squares, y, weights, np.array([1, 5, 9]))
    for i, k in np.ndindex(5, 3):
        count = [1, 5, 9][k]
        members = np.repeat(squares[i, y[i] == k], weights[i, y[i] == k])
        padded = np.r_[members, np.full(count, squares[i, -1])]
        assert found[i, k] == pytest.approx(padded[:count].mean())


def test_the_fit_recovers_its_own_model_and_agrees_with_a_generic_solver(rng):
    scores, truth = rng.normal(size=(6000, 4, 3)), np.array([3, 1, -1.0])
    true = np.argmax(scores @ truth + rng.gumbel(size=(6000, 4)), axis=1)
    y = np.where(rng.random(6000) < 0.3, rng.integers(4, size=6000), true)
    coef, noise = posterior.likeliest(scores, y, np.ones(6000))
    assert [*coef, noise] == pytest.approx([*truth, 0.3], rel=0.15)

    def loss(theta):
        return log_loss(y, posterior.probabilities(scores, theta[:3], theta[3]))

    best = minimize(loss, [1, 1, 0, 0.5], bounds=[(None, None)] * 3 + [(0.01, 0.9)])
    assert loss(np.r_[coef, noise]) == pytest.approx(best.fun, abs=1e-4)
    chances = posterior.chance_of_wrong_label(scores, y, coef, noise)
    for band in (chances < 0.5, chances >= 0.5):
        assert chances[band].mean() == pytest.approx(
            np.mean((y != true)[band]), abs=0.03
        )


def test_probabilities_are_calibrated_never_zero_and_agree_with_predict():
    X, y = load_breast_cancer(return_X_y=True)
    model = RDMLClassifier().fit(X[::2], y[::2])
    P, predicted = model.predict_proba(X[1::2]), model.predict(X[1::2])
    assert log_loss(y[1::2], P) < 0.25 and P.min() > 0
    assert np.array_equal(P.argmax(axis=1), predicted)
    assert P.max(axis=1).mean() == pytest.approx(
        np.mean(predicted == y[1::2]), abs=0.03
    )


def test_the_top_five_is_useful():
    train, test = datasets.split_per_class(PERSON, 2, random_state=0)
    P = RDMLClassifier().fit(FACES[train], PERSON[train]).predict_proba(FACES[test])
    first, five = (top_k_accuracy_score(PERSON[test], P, k=k) for k in (1, 5))
    assert 1 - five < (1 - first) / 2


@pytest.mark.parametrize("settings", [{}, {"n_neighbors": 25}])
def test_repeated_rows_with_noisy_labels_give_the_best_rule_in_any_order(rng, settings):
    X = rng.integers(2, size=(600, 3))
    y = X[:, 0] ^ (rng.random(600) < 0.2)
    for order in (np.arange(600), np.argsort(y)):
        model = RDMLClassifier(**settings).fit(X[order], y[order])
        assert np.array_equal(model.predict(X), X[:, 0])
        assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("d", [2, 5, 20])
@pytest.mark.parametrize("seed", range(3))
def test_a_tiny_class_far_from_two_large_ones_is_predicted(d, seed):
    rng, y = np.random.default_rng(seed), np.repeat([0, 1, 2], [300, 300, 55])
    X = (
        rng.normal(size=(655, d))
        + np.pad([[0, 0], [1, 0], [0, 10]], ((0, 0), (0, d - 2)))[y]
    )
    assert RDMLClassifier().fit(X[:605], y[:605]).score(X[605:], y[605:]) > 0.85


def test_wrong_labels_are_found_and_counted():
    train, test = datasets.split_per_class(DIGIT, 40, random_state=0)
    labels = datasets.wrong_labels(DIGIT[train], 0.3, random_state=0)
    model, wrong = RDMLClassifier().fit(DIGITS[train], labels), labels != DIGIT[train]
    assert model.label_noise_ == pytest.approx(0.3, abs=0.06)
    assert np.mean(model.suspects_ == wrong) > 0.93
    assert model.score(DIGITS[test], DIGIT[test]) > 0.93
    assert "set aside" in model.explain()


def test_strangers_noise_and_nothing_are_rejected(rng):
    enrolled, known = FIRST[PERSON[FIRST] < 20], PERSON[LATER] < 20
    model = RDMLClassifier().fit(FACES[enrolled], PERSON[enrolled])
    assert roc_auc_score(known, model.score_samples(FACES[LATER])) > 0.93
    odd = np.vstack([rng.random((20, 644)), np.full(644, np.nan)])
    assert not model.is_known(odd).any()
    gapped = np.where(rng.random((100, 644)) < 0.1, np.nan, FACES[LATER[known]])
    assert model.is_known(gapped).mean() > 0.85
    with pytest.warns(UserWarning, match="100 held-out samples support"):
        model.is_known(odd, 0.001)
    with pytest.raises(ValueError, match="false_reject_rate"):
        model.is_known(odd, 5)


def test_with_two_classes_strangers_are_found_as_by_euclidean_distance():
    enrolled = FIRST[PERSON[FIRST] < 2]
    model = RDMLClassifier().fit(FACES[enrolled], PERSON[enrolled])
    ours, plain = (
        roc_auc_score(PERSON[LATER] < 2, scores)
        for scores in (
            model.score_samples(FACES[LATER]),
            -cdist(FACES[LATER], FACES[enrolled]).min(axis=1),
        )
    )
    assert ours >= plain - 1e-9


def test_the_rate_of_false_rejects_is_about_the_one_asked_for():
    train, test = datasets.split_per_class(DIGIT, 60, random_state=0)
    model = pickle.loads(
        pickle.dumps(RDMLClassifier().fit(DIGITS[train], DIGIT[train]))
    )
    for rate in (0.05, 0.3):
        got = 1 - model.is_known(DIGITS[test], rate).mean()
        assert got == pytest.approx(rate, rel=0.4)


def test_partial_fit_ends_near_a_refit():
    old, new = (FIRST[side] for side in (PERSON[FIRST] < 10, PERSON[FIRST] >= 10))
    model = RDMLClassifier().partial_fit(FACES[old], PERSON[old], classes=range(40))
    assert not model.is_known(FACES[new]).all()
    model = pickle.loads(pickle.dumps(model)).partial_fit(FACES[new], PERSON[new])
    refit = RDMLClassifier().fit(FACES[FIRST], PERSON[FIRST])
    scores = [each.score(FACES[LATER], PERSON[LATER]) for each in (model, refit)]
    assert scores[0] >= scores[1] - 0.02 and model.is_known(FACES[new]).all()
    assert np.array_equal(model.kneighbors(FACES[new], 1)[1][:, 0], np.arange(50, 200))


@pytest.mark.parametrize("make", [RDML, RDMLClassifier])
def test_fractional_weights_keep_their_ratio_across_batches(make, rng):
    X, y = load_wine(return_X_y=True)
    w = np.where(np.arange(len(y)) % 2, 0.3, 0.01) * rng.uniform(1, 2, len(y))
    model = make(shrinkage=0.1, strength=0.5, scale_features=True)
    if make is RDMLClassifier:
        model.set_params(repair=None, power=1, distance="euclidean", n_neighbors=1)
    whole = clone(model).fit(X, y, w)
    model.fit(X[::2], y[::2], w[::2])
    model.partial_fit(X[1::2], y[1::2], sample_weight=w[1::2])
    assert np.allclose(pdist(model.transform(X)), pdist(whole.transform(X)))


def test_one_example_makes_a_class_and_a_bad_batch_changes_nothing():
    names, old = np.array(list("abcdefghij"))[DIGIT], np.flatnonzero(DIGIT > 0)[:200]
    model = RDMLClassifier().fit(DIGITS[old], names[old])
    before = model.predict_proba(DIGITS)
    for X, y, more, message in [
        (DIGITS[:1], [0], {}, "mixes strings"),
        (DIGITS[:1, :9], ["a"], {}, "9 features"),
        (DIGITS[:1], ["a"], {"classes": ["b"]}, "not in classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(X, y, **more)
    assert np.array_equal(model.predict_proba(DIGITS), before)
    model.partial_fit(DIGITS[:1], ["a"])
    assert np.mean(model.predict(DIGITS[DIGIT == 0]) == "a") > 0.5


def test_a_model_keeps_its_own_copy_of_the_training_data():
    X, y = load_wine(return_X_y=True)
    model, queries = RDMLClassifier().fit(X, y), X * 1.01
    before, X[:] = model.score_samples(queries), 0
    assert np.array_equal(model.score_samples(queries), before)


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "predict") else model.transform(X)


@pytest.mark.parametrize("model", [RDML(), RDMLClassifier(), RDSTL()], ids=repr)
def test_a_weight_of_zero_drops_a_row_and_the_unit_of_weights_is_nothing(model, rng):
    X, y = load_wine(return_X_y=True)
    weights = rng.random(178) * (np.arange(178) % 4 > 0)
    junk, kept = np.where(weights[:, None] > 0, X, 1e4), weights > 0
    found = outputs(clone(model).fit(junk, y, sample_weight=1e-3 * weights), X)
    expected = outputs(
        clone(model).fit(X[kept], y[kept], sample_weight=weights[kept]), X
    )
    assert np.allclose(found, expected, atol=1e-5)
    assert not np.allclose(found, outputs(clone(model).fit(X[kept], y[kept]), X))
    with pytest.raises(ValueError, match="sample_weight"):
        clone(model).fit(X, y, sample_weight=-weights)


@pytest.mark.parametrize("make", [RDMLClassifier, RDSTL])
def test_balanced_classes_match_weighted_logistic_regression(make, rng):
    y = rng.random(5000) < 0.1
    X = rng.normal(size=(5000, 10)) + 1.8 * np.outer(y, np.eye(10)[0])
    ours, baseline = (
        balanced_accuracy_score(
            y[1000:], model.fit(X[:1000], y[:1000]).predict(X[1000:])
        )
        for model in (
            each(class_weight="balanced") for each in (make, LogisticRegression)
        )
    )
    assert ours > baseline - 0.02


def videos(rng):
    """Frames that are too unlike to be near-copies, and labels that mean nothing."""
    video = np.tile(np.arange(30), 8)
    return rng.normal(size=(30, 20))[video] + 0.5 * rng.normal(size=(240, 20)), video


@pytest.mark.parametrize("cv", ["auto", 3, GroupKFold(3)], ids=str)
@pytest.mark.parametrize("make", [RDML, RDMLClassifier, RDSTL])
def test_groups_stay_in_one_fold(make, cv, rng):
    X, video = videos(rng)
    column = "score" if make is RDSTL else "accuracy"
    grouped = make(cv=cv).fit(X, video % 2, groups=video.astype(str))
    assert grouped.cv_results_[column].max() < 0.8
    assert make().fit(X, video % 2).cv_results_[column].max() > 0.9


@pytest.mark.parametrize("make", [RDML, RDMLClassifier, RDSTL])
def test_groups_and_weights_are_routed_through_cross_validation(make, rng):
    (X, video), split = videos(rng), GroupKFold(3)
    with config_context(enable_metadata_routing=True):
        model = make(cv=split).set_fit_request(sample_weight=True)
        if make is RDML:
            model = make_pipeline(model, KNeighborsClassifier())
        data = {"groups": video, "sample_weight": 1 + video % 3}
        found = cross_validate(
            model,
            X,
            video % 2,
            cv=split,
            params=data,
            scoring=make_scorer(accuracy_score).set_score_request(sample_weight=False),
            error_score="raise",
        )
    assert found["test_score"].mean() < 0.75
    if make is not RDML:
        given = {"groups": video, "params": {"groups": video}, "error_score": "raise"}
        assert (
            cross_val_score(make(cv=split), X, video % 2, cv=split, **given).mean()
            < 0.75
        )


def test_self_training_gains_from_unlabelled_faces():
    labelled, rest = datasets.split_per_class(PERSON, 2, random_state=0)
    model, y = RDMLClassifier(repair=None, edges=None), PERSON.copy()
    y[rest] = -1
    alone = model.fit(FACES[labelled], y[labelled]).score(FACES[rest], PERSON[rest])
    taught = SelfTrainingClassifier(model, max_iter=3).fit(FACES, y)
    assert taught.score(FACES[rest], PERSON[rest]) > alone + 0.02
