import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.dummy import DummyClassifier
from sklearn.metrics import average_precision_score

from rdml import evaluation


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("cameras", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("alone", [True, False])
def test_ranking_scores_match_a_loop_in_any_chunks(
    rng, monkeypatch, metric, alone, cameras
):
    monkeypatch.setattr(evaluation, "CHUNK_MB", 0.002)
    Q, y = rng.normal(size=(40, 3)), rng.choice(list("abcdefghijklmnop"), 40)
    G, y_G = (Q, y) if alone else (rng.normal(size=(25, 3)), rng.choice(y, 25))
    c = rng.choice(["door", "hall"], 40)
    c_G = c if alone else rng.choice(["yard", "door", "hall"], 25)
    options = {"metric": metric}
    if cameras:
        options |= {"query_cameras": c, "gallery_cameras": None if alone else c_G}
    ranks, precisions = [], []
    for i, distances in enumerate(cdist(Q, G, metric)):
        order = [j for j in np.argsort(distances) if j != i or not alone]
        if cameras:
            order = [j for j in order if (y_G[j], c_G[j]) != (y[i], c[i])]
        if (right := y_G[order] == y[i]).any():
            ranks.append(1 + right.argmax())
            precisions.append(average_precision_score(right, -distances[order]))
    assert len(ranks) < 40
    data = (Q, y) if alone else (Q, y, G, y_G)
    expected = [np.mean(np.array(ranks) <= k) for k in range(1, 51)]
    assert np.allclose(evaluation.cmc(*data, max_rank=50, **options), expected)
    assert evaluation.recall_at_k(*data, k=4, **options) == expected[3]
    found = evaluation.mean_average_precision(*data, **options)
    assert found == pytest.approx(np.mean(precisions))


def test_a_collapsed_embedding_gets_no_credit_from_its_row_order():
    assert evaluation.recall_at_k(np.zeros((10, 2)), np.arange(10) // 5) == 0


def test_nmi_of_perfect_and_of_crossed_clusters():
    Z = np.repeat([[0], [255]], 10, axis=0).astype(np.uint8)
    assert evaluation.kmeans_nmi(Z, np.arange(20) // 10) == pytest.approx(1)
    assert evaluation.kmeans_nmi(Z, np.arange(20) % 2) == pytest.approx(0)


def test_verification_trains_on_the_other_folds_alone():
    y, folds = [1, 1, 1, -1, -1, -1, -1, 1], ["a"] * 4 + ["b"] * 4
    result = evaluation.verification_accuracy(
        DummyClassifier(), np.zeros((8, 2)), y, folds
    )
    assert list(result.folds) == [0.25, 0.25]
    y[-1] = -1
    result = evaluation.verification_accuracy(
        DummyClassifier(), np.zeros((8, 2)), y, folds
    )
    assert result[:2] == pytest.approx((0.125, 0.125))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.eye(3), [0, 1, 2]), "No query"),
        ((np.eye(3), [0, 0, 1], np.eye(3)), "both gallery and gallery_labels"),
        ((np.eye(3), [0, 0, 1], np.eye(3), ["0", "0", "1"]), "No query"),
        ((np.ones((3, 2, 2)), [0, 0, 1]), "Flatten"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        evaluation.recall_at_k(*arguments)


def test_ties_and_precision_survive_a_change_of_units(rng):
    Z, y = rng.integers(3, size=(200, 4)), rng.integers(4, size=200)
    for score in (evaluation.cmc, evaluation.mean_average_precision):
        assert np.allclose(score(0.1 * Z, y), score(Z, y))
        assert np.allclose(score(Z + 1e9, y), score(Z, y))


SCORES = evaluation.recall_at_k, evaluation.cmc, evaluation.mean_average_precision


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("score", SCORES)
def test_queries_that_are_left_out_are_counted(score):
    Z, y = np.arange(100)[:, None], np.arange(100)
    with pytest.warns(UserWarning, match="95 of 100 queries") as caught:
        assert np.all(score(Z, y, Z[:5], y[:5]) == 1)
    assert [each.filename for each in caught] == [__file__]
    with pytest.warns(UserWarning, match="98 of 100 queries"):
        score(Z, np.maximum(y, 1))
    with pytest.warns(UserWarning, match="3 of 100 queries"):
        score(Z, y, Z, y, query_cameras=y >= 3, gallery_cameras=0 * y)
    score(Z, y, Z, y)


def test_a_camera_hides_only_the_own_person():
    data = [[0]], ["ann"], [[1], [2], [3]], ["ann", "bob", "ann"]
    cameras = {"query_cameras": [1], "gallery_cameras": [1, 1, 2]}
    assert list(evaluation.cmc(*data, max_rank=2, **cameras)) == [0, 1]
    assert evaluation.mean_average_precision(*data, **cameras) == 0.5


@pytest.mark.parametrize(
    ("n_arguments", "query", "gallery", "message"),
    [
        (4, [1, 2], None, "gallery_cameras each"),
        (4, None, [1, 2], "query_cameras must"),
        (4, [1], [1, 2], "query_cameras must"),
        (4, [1, np.nan], [1, 2], "missing"),
        (2, [1, 2], [2, 1], "needs a gallery"),
        (2, [1, 1], None, "No query"),
    ],
)
def test_bad_cameras_are_named(n_arguments, query, gallery, message):
    data = (np.eye(2), [0, 0], np.eye(2), [0, 0])[:n_arguments]
    with pytest.raises(ValueError, match=message):
        evaluation.cmc(*data, query_cameras=query, gallery_cameras=gallery)
