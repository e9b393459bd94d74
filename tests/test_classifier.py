import pickle

import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_digits, load_wine
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from rdml import RDML, RDMLClassifier, datasets, edges, scatter
from rdml.estimators import steps

X, Y = datasets.make_lit_surfaces(random_state=0)
TRAIN, TEST = datasets.split_per_class(Y, 10, random_state=0)
WINE = load_wine(return_X_y=True)


@parametrize_with_checks(
    [
        *(RDMLClassifier(), RDMLClassifier(repair=None)),
        *(steps.GuardedRepair(), steps.SignedPower(), steps.UnitLength()),
        steps.EdgeFeatures(),
        steps.NeighbourVote(5, "calibrated", coef=(1, 1, 1, 1, 1, 1)),
    ]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_heavy_damage_is_nearly_free():
    damaged = datasets.zero_pixels(X, 0.5, random_state=0)
    model = RDMLClassifier().fit(damaged[TRAIN], Y[TRAIN])
    assert model.repair_ == "mixture"
    assert model.score(damaged[TEST], Y[TEST]) > 0.95


@pytest.mark.parametrize("value", [0, 1, np.nan])
def test_clean_training_copes_with_damaged_queries(rng, value):
    queries = np.where(rng.random(X[TEST].shape) < 0.3, value, X[TEST])
    assert RDMLClassifier().fit(X[TRAIN], Y[TRAIN]).score(queries, Y[TEST]) > 0.95


@pytest.mark.filterwarnings("ignore:X lies far outside")
def test_a_clean_table_passes_unchanged_but_is_guarded_against_gross_errors_and_nan():
    rows, y = WINE
    gapped = rows.tolist()
    gapped[0][0] = None  # a gap in training must not dull the guard
    model = RDMLClassifier().fit(gapped, y)
    calm = rows[1:]
    assert (
        np.isclose(model.transform(calm), model.metric_.transform(calm)).mean() > 0.97
    )
    for bad in (1e6, np.nan):
        assert model.score(np.where(np.arange(13) == 2, bad, rows), y) > 0.95


@pytest.mark.parametrize("load", [load_digits, load_wine])
def test_clean_data_is_no_worse_than_with_the_metric_alone(load):
    rows, y = load(return_X_y=True)
    train, test = datasets.split_per_class(y, 20, random_state=0)
    plain, ours = (
        model.fit(rows[train], y[train]).score(rows[test], y[test])
        for model in (make_pipeline(RDML(), KNeighborsClassifier(1)), RDMLClassifier())
    )
    assert ours >= plain - 0.01


def test_wrong_labels_bring_more_neighbours():
    labels = datasets.wrong_labels(Y[::2], 0.2, random_state=0)
    model = RDMLClassifier(vote="plain").fit(X[::2], labels)
    single = RDMLClassifier(n_neighbors=1).fit(X[::2], labels)
    assert model.n_neighbors_ > 1
    assert model.score(X[1::2], Y[1::2]) > single.score(X[1::2], Y[1::2]) + 0.05


def test_cosine_is_chosen_when_only_direction_tells_the_class(rng):
    y = np.arange(300) % 100
    rows = rng.normal(size=(100, 10))[y] + 0.1 * rng.normal(size=(300, 10))
    model = RDMLClassifier().fit(rows * rng.uniform(0.3, 3, (300, 1)), y)
    assert model.distance_ == "cosine"
    assert np.linalg.norm(model.transform(rows), axis=1) == pytest.approx(1)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_reported_accuracies_are_those_of_refitting_on_each_split(classes, distance):
    rows, y = classes(n=120, d=10, c=4)
    fixed = {"repair": None, "distance": distance, "shrinkage": 0.3, "strength": 0.5}
    # One split, whose training part has the mean of the whole, as cosines depend on it.
    train, test = next(StratifiedKFold(2).split(rows, y))
    for part in train, test:
        rows[part] -= rows[part].mean(axis=0)
    settings = {
        **fixed,
        "scale_features": False,
        "vote": "plain",
        "cv": [(train, test)],
    }
    table = RDMLClassifier(**settings).fit(rows, y).cv_results_
    votes = table["choosing"] == "n_neighbors"
    assert votes.sum() == 6
    for k, accuracy in zip(
        table["n_neighbors"][votes], table["accuracy"][votes], strict=True
    ):
        refitted = RDMLClassifier(**settings, n_neighbors=k)
        assert cross_val_score(refitted, rows, y, cv=[(train, test)]) == pytest.approx(
            accuracy
        )


def test_neighbours_votes_and_labels_agree_with_the_embedding():
    rows, y = WINE
    names = np.array(["c", "a", "b"])[y]
    model = RDMLClassifier(n_neighbors=5).fit(rows[::2], names[::2])
    model = pickle.loads(pickle.dumps(model))
    D = cdist(model.transform(rows[1::2]), model.transform(rows[::2]))
    distances, nearest = model.kneighbors(rows[1::2])
    np.testing.assert_array_equal(nearest, D.argsort(axis=1)[:, :5])
    np.testing.assert_allclose(distances, np.sort(D)[:, :5], atol=1e-6)
    assert model.kneighbors(rows[:3], 2, return_distance=False).shape == (3, 2)

    peer = KNeighborsClassifier(5, weights=lambda d: 1 / (d + d[:, -1:]))
    peer.fit(model.transform(rows[::2]), names[::2])
    expected = peer.predict_proba(model.transform(rows[1::2]))
    np.testing.assert_allclose(model.predict_proba(rows[1::2]), expected)
    assert np.all(model.predict(rows[1::2]) == peer.classes_[expected.argmax(axis=1)])


def test_explanation_stars_each_choice():
    model = RDMLClassifier().fit(*WINE)
    starred = [line.split()[1] for line in model.explain().splitlines() if "*" in line]
    chosen = model.repair_, model.distance_, model.power_
    assert starred == list(map(str, chosen))


def test_given_settings_are_used_without_a_search():
    given = dict(
        repair="huber",
        distance="cosine",
        n_neighbors=3,
        shrinkage=2,
        strength=0,
        power=1,
    )
    model = RDMLClassifier(**given).fit(*WINE)
    assert {name: getattr(model, name + "_") for name in given} == given
    assert model.cv_results_ is None
    assert (model.denoiser_.loss, model.metric_.shrinkage_) == ("huber", 2)


def test_one_shot_splits_and_a_generator_of_randomness_serve_every_trial():
    cv = KFold(3, shuffle=True, random_state=0).split(WINE[0])
    model = RDMLClassifier(cv=cv, random_state=np.random.RandomState(0)).fit(*WINE)
    assert model.score(*WINE) > 0.95


def test_pandas_output_reaches_only_transform():
    frame, y = load_wine(return_X_y=True, as_frame=True)
    with config_context(transform_output="pandas"):
        model = RDMLClassifier().fit(frame, y)
        assert model.transform(frame).columns[0] == "rdmlclassifier0"
        assert model.score(frame, y) > 0.95


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"repair": "none"}, "repair must be"),
        ({"distance": "manhattan"}, "distance must be"),
        ({"n_neighbors": 0}, "n_neighbors must be"),
        ({"edges": 0}, "pass edges=None"),
        ({"n_neighbors": 179}, "limit of 178"),
        ({"strength": 2}, "strength must be"),
        ({"cv": 1}, "cv must be"),
        ({"cv": "classes"}, "cv must be"),
        ({"class_weight": "even"}, "class_weight must be"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        RDMLClassifier(**settings).fit(*WINE)


@pytest.mark.parametrize("verbose", [False, True])
def test_progress_shows_only_when_asked(capsys, verbose):
    RDMLClassifier(verbose=verbose).fit(*WINE).predict(WINE[0])
    shown = capsys.readouterr().err
    assert ("tuning" in shown and "queries" in shown) if verbose else not shown


def test_kriging_is_a_gaussian_process_on_the_neighbours(classes):
    rows, y = classes(n=90, d=6, c=3)
    model = RDMLClassifier(vote="kriging", repair=None).fit(rows[:80], y[:80])
    Z, found = model.transform(rows), model.predict_proba(rows[80:])
    for i, (distances, nearest) in enumerate(
        zip(*model.kneighbors(rows[80:]), strict=True)
    ):
        kernel = RBF(distances[-1] / np.sqrt(2))
        process = GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None)
        process.fit(Z[nearest], y[nearest, None] == model.classes_)
        expected = process.predict(Z[[80 + i]])[0].clip(0)
        assert len(nearest) == 15
        np.testing.assert_allclose(found[i], expected / expected.sum(), atol=1e-6)


def test_a_root_is_chosen_where_it_undoes_a_square(rng):
    y = np.arange(400) % 10
    rows = np.exp(
        1.5 * (0.5 * rng.normal(size=(10, 30))[y] + rng.normal(size=(400, 30)))
    )
    model = RDMLClassifier(repair=None).fit(rows, y)
    assert model.power_ == 0.5
    same = {
        name: getattr(model, f"{name}_")
        for name in ("distance", "shrinkage", "strength")
    }
    plain = RDMLClassifier(repair=None, power=1, **same).fit(np.sqrt(rows), y)
    np.testing.assert_allclose(model.transform(rows), plain.transform(np.sqrt(rows)))
    assert RDMLClassifier(repair=None).fit(rows - 1, y).power_ == 1


def test_sharpening_is_a_matrix_power_and_rectifying_loses_nothing(rng):
    columns = rng.normal(size=(6, 4))
    C = columns @ columns.T / 4
    U = edges.sharpen(columns, *scatter.principal_axes(columns / 2, 1e-9), 0.3)
    assert np.allclose(U, fractional_matrix_power(np.eye(6) + C / 0.3, -0.5) @ columns)
    above, below = np.split(edges.rectify(U), 2)
    assert np.allclose(above**2 - below**2, U) and not np.any(above * below)


def test_edges_are_chosen_where_only_texture_tells_the_class(rng):
    y = np.arange(800) % 8
    rough = np.arange(256) // 32 == y[:, None]
    rows = (
        9 + rng.normal(size=(800, 1)) + rng.normal(size=(800, 256)) * (0.1 + rough / 10)
    )
    scores = {}
    for setting in "auto", None:
        model = RDMLClassifier(repair=None, edges=setting).fit(rows[:600], y[:600])
        scores[bool(model.edges_)] = model.score(rows[600:], y[600:])
        assert model.metric_.n_features_in_ == (512 if setting else 256)
    assert scores[True] > 0.95 > scores[False]
    assert RDMLClassifier(repair=None, shrinkage=1).fit(rows, y).edges_ is None


@pytest.mark.parametrize(("factor", "scale"), [(1, 1), (2, 1), (1, 1e-30)])
def test_every_trial_gets_the_same_folds_whatever_it_does_to_copies(factor, scale):
    rows, y = datasets.make_lit_surfaces(4, 10, size=16, random_state=0)
    rows, y = np.r_[rows, factor * rows[:1]] * scale, np.r_[y, y[0]]
    model = RDMLClassifier(repair=None, distance="cosine").fit(rows, y)
    assert "edges" in model.cv_results_["choosing"] and model.score(rows, y) > 0.9


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"repair": None, "power": 1, "distance": "euclidean"}, ["metric", "vote"]),
        (
            {"power": 0.5, "edges": 5, "distance": "cosine"},
            ["repair", "power", "edges", "metric", "length", "vote"],
        ),
    ],
)
def test_the_pipeline_is_an_ordinary_one_that_can_be_refitted(settings, names):
    frame, y = load_wine(return_X_y=True, as_frame=True)
    model = RDMLClassifier(**settings).fit(frame, y)
    pipeline, expected = model.pipeline_, model.predict_proba(frame * 1.01)
    assert list(pipeline.named_steps) == names and pipeline["metric"] is model.metric_
    for each in (pipeline, clone(pipeline).fit(frame, y)):
        np.testing.assert_allclose(
            each.predict_proba(frame * 1.01), expected, atol=1e-9
        )
    np.testing.assert_allclose(pipeline[:-1].transform(frame), model.transform(frame))
