"""Input as people really have it, given to every estimator."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine

import rdml

pytestmark = pytest.mark.filterwarnings("error")
MODELS = [
    rdml.RDML(),
    rdml.RDML(cv="classes"),
    rdml.RDMLPairs(),
    rdml.LowRankDenoiser(),
    rdml.RDMLClassifier(),
    rdml.RobustDictionaryLearning(),
    rdml.RDSTL(),
]


@pytest.fixture(params=MODELS, ids=repr)
def output(request):
    def fit_and_apply(X, y, new=None):
        model = clone(request.param)
        if isinstance(model, rdml.RDMLPairs):
            model.set_params(preprocessor=X)
            model.fit(*rdml.datasets.draw_pairs(y, 150, random_state=0))
        else:
            model.fit(X, y)
        apply = getattr(model, "transform", None) or model.decision_function
        return apply(X if new is None else new)

    return fit_and_apply


@pytest.fixture
def table(rng):
    y = np.arange(100) % 10
    return rng.normal(size=(100, 20)) + 2 * rng.normal(size=(10, 20))[y], y


def test_dependent_and_constant_columns_and_duplicate_rows(output, table):
    X, y = table
    X[:, :2], X[:, 6], X[50:60] = X[:, 2:4] + X[:, 4:6], 3, X[:10]
    Z = output(X, y)
    assert np.isrealobj(Z) and np.isfinite(Z).all() and Z.any()


def test_storage_changes_nothing_and_is_not_changed(output, table):
    X, y = table
    expected, frozen = output(X.copy(), y), X.copy()
    frozen.flags.writeable = False
    for stored in (np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], frozen):
        assert np.allclose(output(stored, y), expected, atol=1e-5)
        assert np.array_equal(stored, X)


def test_unusable_forms_say_what_to_do(output, table):
    X, y = table
    with pytest.raises(TypeError, match="toarray"):
        output(csr_array(X), y)
    with pytest.raises(ValueError, match="reshape"):
        output(X, y, X.reshape(100, 4, 5))
    frame = pd.DataFrame(X).add_prefix("x")
    with pytest.raises(ValueError, match="same order"):
        output(frame, y, frame.iloc[:, ::-1])


@pytest.mark.parametrize("k", [5, 30])
def test_two_wide_float32_rows_a_person(rng, k):
    y = np.arange(40) // 2
    X = np.float32(rng.normal(size=(40, 500)) + rng.normal(size=(20, 500))[y])
    pairs = rdml.datasets.draw_pairs(y, 150, random_state=0)
    for model in (
        rdml.RDML(k).fit(X, y),
        rdml.RDMLPairs(k, preprocessor=X).fit(*pairs),
        rdml.RobustDictionaryLearning(k).fit(X),
    ):
        Z = model.transform(X)
        assert (Z.shape, Z.dtype) == ((40, k), np.float32) and np.isfinite(Z).all()


def test_a_feature_that_varies_most_within_similar_pairs(rng):
    pairs, y = rng.normal(size=(200, 2, 4)), np.repeat([1, -1], 100)
    pairs[:100, 1] = pairs[:100, 0] * [-5, 1, 1, 1] + 0.1 * rng.normal(size=(100, 4))
    model = rdml.RDMLPairs(distance="euclidean").fit(pairs, y)
    assert np.linalg.eigvalsh(model.get_mahalanobis_matrix()).min() > -1e-12
    assert model.score(pairs, y) > 0.95


FIXED = {"shrinkage": 0.3, "strength": 0.5}
STL = {"alpha": 0.4, "rho": 0.01, "background": 100, "focus": 3, "centre": True}
LEARNED = [
    (rdml.RDML(**FIXED), lambda m: m.components_),
    (rdml.RDML(**FIXED, cv="classes"), lambda m: m.components_),
    (rdml.LowRankDenoiser(), lambda m: m.model_.Q),
    (rdml.RobustDictionaryLearning(12, class_blocks=True), lambda m: m.components_),
    (rdml.RDSTL(**STL), lambda m: np.vstack(m.dictionaries_)),
    (
        rdml.RDMLClassifier(
            **FIXED, repair="huber", power=1, edges=3, distance="cosine", n_neighbors=1
        ),
        lambda m: m.metric_.components_,
    ),
]


@pytest.mark.parametrize(("model", "learned"), LEARNED)
@pytest.mark.parametrize(("seed", "size"), [(0, 4), (1, 8), (2, 16)])
def test_neither_a_refit_nor_the_order_of_rows_changes_a_sign(
    model, learned, seed, size
):
    X, y = rdml.datasets.make_lit_surfaces(4, 15, size=size, random_state=seed)
    order = np.random.default_rng(seed).permutation(60)
    model = clone(model)
    first = learned(model.fit(X, y)).copy()
    assert first.any() and np.array_equal(learned(model.fit(X, y)), first)
    shuffled = learned(model.fit(X[order], y[order]))
    assert np.allclose(shuffled, first, atol=1e-6 * np.abs(first).max())


def test_the_rows_that_a_denoiser_draws_do_not_depend_on_their_order(rng):
    X = rng.normal(size=(5000, 2)) @ rng.normal(size=(2, 8))
    X[rng.random(X.shape) < 0.1] = np.nan
    Q, shuffled = (rdml.LowRankDenoiser().fit(rows).model_.Q for rows in (X, X[::-1]))
    assert Q.size and np.array_equal(Q, shuffled)


@pytest.mark.parametrize("d", [6, 200])
@pytest.mark.parametrize("seed", range(3))
def test_distances_ignore_units_origin_and_the_order_of_features(d, seed):
    rng, y = np.random.default_rng(seed), np.arange(40) % 4
    X = rng.normal(size=(40, d)) + rng.normal(size=(4, d))[y]
    moved = (X * 10 ** rng.uniform(-4, 4, d) + rng.normal(size=d))[:, ::-1]
    model = rdml.RDML(scale_features=True)
    assert np.allclose(*(pdist(model.fit_transform(rows, y)) for rows in (X, moved)))


@pytest.mark.parametrize("strength", [0.5, 1])
def test_wide_data_is_not_copied(rng, monkeypatch, strength):
    monkeypatch.setattr(rdml.coordinates, "BLOCK_ENTRIES", 2**16)
    X, y = rng.random((100, 20_000), np.float32), np.arange(100) % 4
    tracemalloc.start()
    model = rdml.RDML(strength=strength).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < model.components_.nbytes + X.nbytes / 2


@pytest.mark.parametrize("seed", range(3))
def test_the_last_bit_decides_nothing(output, seed):
    X, y = rdml.datasets.make_lit_surfaces(30, 4, size=8, noise=0.1, random_state=seed)
    X = 1 + X.clip(0.01, 0.99) + np.random.default_rng(seed).normal(0, 0.003, X.shape)
    X[:, 0] = 0.3
    rounded = np.nextafter(X, np.random.default_rng(seed).choice([-9, 9], X.shape))
    found, expected = pdist(output(rounded, y, X)), pdist(output(X, y))
    assert np.allclose(found, expected, rtol=1e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("load", [load_iris, load_wine])
@pytest.mark.parametrize(
    "model", [m for m in MODELS if m.get_params().get("cv") == "auto"], ids=repr
)
def test_neither_the_order_of_rows_nor_the_names_of_classes_matter(model, load, seed):
    (X, y), rng = load(return_X_y=True), np.random.default_rng(seed)
    y = rdml.datasets.wrong_labels(y, 0.1 * seed, random_state=seed)
    order, names = rng.permutation(len(y)), rng.permutation(["x", "y", "z"])
    if isinstance(model, rdml.RDMLPairs):
        pairs, same = rdml.datasets.draw_pairs(y, 40, random_state=seed)
        order = rng.permutation(80)
        with warnings.catch_warnings(action="ignore"):  # of few groups
            first = clone(model).fit(X[pairs], same)
            second = clone(model).fit(X[pairs[order, ::-1]], same[order])
        assert first.threshold_ == pytest.approx(second.threshold_)
    else:
        first, second = (
            clone(model).fit(X, y),
            clone(model).fit(X[order], names[y[order]]),
        )
    if hasattr(first, "predict_proba"):
        found = second.predict_proba(X)[:, np.searchsorted(second.classes_, names)]
        assert np.allclose(found, first.predict_proba(X), atol=1e-4)
    else:
        assert np.allclose(pdist(first.transform(X)), pdist(second.transform(X)))


def test_a_sample_of_tall_data_does_not_depend_on_its_order(rng):
    y = np.arange(50_000) % 3
    X, order = rng.normal(size=(50_000, 4)) + y[:, None], rng.permutation(50_000)
    first, second = rdml.RDML().fit(X, y), rdml.RDML().fit(X[order], 9 - y[order])
    assert np.allclose(first.cv_results_["score"], second.cv_results_["score"])


def test_a_masked_entry_is_missing(output, table):
    X, y = table
    masked, gapped = np.ma.masked_greater(X, 5), np.where(X > 5, np.nan, X)
    try:
        expected = output(gapped, y)
    except ValueError:
        with pytest.raises(ValueError, match="NaN"):
            output(masked, y)
    else:
        assert np.array_equal(output(masked, y), expected)
    assert np.array_equal(output(np.ma.array(X), y), output(X, y))


def test_queries_in_another_unit_are_named(output):
    X, y = rdml.datasets.make_lit_surfaces(10, 8, size=6, random_state=0)
    one_column = X * np.where(np.arange(36) == 7, 1000, 1)
    for training, queries in [
        (X, 255 * X),
        (X, 255 * X[:1]),
        (255 * X, X),
        (X, one_column),
    ]:
        with pytest.warns(UserWarning, match="far outside the range"):
            output(training, y, queries)
    output(X, y, X + 1e6 * (np.random.default_rng(0).random(X.shape) < 0.05))


def test_minus_one_is_a_class_but_draws_a_warning_beside_others(table):
    X, y = table
    for fit in (
        rdml.RDML().fit,
        rdml.RDMLClassifier().fit,
        lambda X, y: rdml.datasets.draw_pairs(y, 9),
    ):
        with pytest.warns(UserWarning, match="label -1 is taken as a class") as caught:
            fit(X, y - 1)
        assert len(caught) == 1
        fit(X, np.where(y < 5, -1, 1))
        fit(X, y - 2)
