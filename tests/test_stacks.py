"""The classifier's route for a stack of images, and the damage that it withstands."""

import pickle
import warnings

import numpy as np
import pytest
from scipy import ndimage
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import cross_val_score
from test_patches import FACES, PERSON

from rdml import PatchFeatures, RDMLClassifier, damage, datasets

KNOWN, NEW, WHO = FACES[:200:2], FACES[1:200:2], PERSON[:200:2]
SMALL = RDMLClassifier(features=PatchFeatures(12, grid=4))


@pytest.fixture(scope="module")
def model():
    return RDMLClassifier().fit(KNOWN, WHO)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: X,
        lambda X: 0.7 * X,
        lambda X: datasets.shift(X, 2, random_state=0),
        lambda X: datasets.rotate(X, 10, random_state=0),
        lambda X: datasets.blur(X, 1),
        lambda X: datasets.occlude(X, 0.25, value=0.5, random_state=0),
        lambda X: datasets.salt_and_pepper(X, 0.2, random_state=0),
        lambda X: np.where(datasets.zero_pixels(X, 0.3, random_state=0), X, np.nan),
        lambda X: np.ma.masked_equal(datasets.zero_pixels(X, 0.3, random_state=0), 0),
    ],
)
def test_damaged_queries_are_named(model, spoil):
    assert model.score(spoil(NEW), WHO) > 0.92


def test_every_form_of_the_queries_gives_one_answer(model):
    expected = model.predict_proba(NEW)
    for form in list(NEW), NEW.tolist(), NEW[..., None], NEW.reshape(100, -1):
        assert np.allclose(model.predict_proba(form), expected)
    assert np.allclose(model.predict_proba(np.asfortranarray(NEW)), expected)
    assert np.allclose(model.pipeline_.predict_proba(NEW), expected)
    assert np.allclose(pickle.loads(pickle.dumps(model)).predict_proba(NEW), expected)
    assert np.allclose(model.predict_proba(NEW[:1]), expected[0], atol=1e-4)


def test_the_pipeline_can_be_fitted_again(model):
    again = clone(model.pipeline_).fit(KNOWN, WHO)
    assert np.allclose(again.predict_proba(NEW), model.predict_proba(NEW), atol=0.02)
    Z = model.transform(NEW)
    assert Z.shape[1] == len(model.get_feature_names_out())
    assert np.allclose(np.linalg.norm(Z, axis=1), 1)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (NEW.transpose(0, 2, 1), r"shape \(28, 23\), but X has shape \(100, 23, 28\)"),
        (np.stack([NEW] * 3, axis=3), r"size=\(28, 23\), color=False"),
        (NEW[0], r"X\[None\]"),
        ([NEW[0], NEW[1, 1:]], "of one size"),
    ],
)
def test_a_query_of_another_size_is_refused(model, X, message):
    for method in model.predict, model.transform, model.is_known, model.kneighbors:
        with pytest.raises(ValueError, match=message):
            method(X)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X, np.zeros(len(X)))


@pytest.mark.parametrize(
    "setting", [{"edges": 3}, {"distance": "euclidean"}, {"pixel_weight": -1}]
)
def test_unsuitable_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        RDMLClassifier(**setting).fit(KNOWN, WHO)


def test_strangers_are_told_and_then_enrolled():
    model = clone(SMALL).fit(KNOWN, WHO)
    assert (
        model.is_known(NEW, 0.1).mean() > 0.8 > 0.3 > model.is_known(FACES[200:]).mean()
    )
    assert np.mean(WHO[model.kneighbors(NEW, 1)[1][:, 0]] == WHO) > 0.95
    model.partial_fit(FACES[200:250:2], PERSON[200:250:2])
    assert model.score(FACES[1:250:2], PERSON[1:250:2]) > 0.95
    assert "pixel_weight" in model.explain()


def test_wrong_labels_are_found():
    labels = datasets.wrong_labels(PERSON[:200], 0.25, random_state=0)
    suspects = clone(SMALL).fit(FACES[:200], labels).suspects_
    assert np.mean(suspects == (labels != PERSON[:200])) > 0.95


def test_weights_groups_and_order(rng):
    expected, order = (
        clone(SMALL).fit(KNOWN, WHO).predict_proba(NEW),
        rng.permutation(120),
    )
    X, y = np.r_[KNOWN, FACES[-20:]][order], np.r_[WHO, WHO[:20]][order]
    weighted = clone(SMALL).fit(X, y, sample_weight=order < 100)
    assert np.allclose(weighted.predict_proba(NEW), expected, atol=1e-3)
    grouped = clone(SMALL).set_params(class_weight={0: 0})
    assert 0 not in grouped.fit(KNOWN, WHO, groups=np.arange(100) % 5).predict(NEW)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_colour_alone_can_tell_the_classes(rng, n_classes):
    y = np.arange(120) % n_classes
    tinted = FACES[rng.permutation(400)[:120], ..., None] * (
        200 + 50 * np.eye(3)[y, None, None]
    )
    assert cross_val_score(SMALL, tinted.astype(np.uint8), y, cv=2).min() > 0.95


def test_brightness_alone_can_tell_the_classes(rng):
    y = np.arange(120) % 2
    lit = FACES[rng.permutation(400)[:120]] * (1 + y[:, None, None])
    assert cross_val_score(SMALL, lit, y, cv=2).min() > 0.95


def test_tiny_images_and_a_handful_of_samples():
    digits = load_digits()
    model = RDMLClassifier().fit(digits.images[:300], digits.target[:300])
    flat = RDMLClassifier().fit(digits.data[:300], digits.target[:300])
    test = digits.data[300:], digits.target[300:]
    assert model.score(*test) > flat.score(*test) - 0.01
    with warnings.catch_warnings(action="error"):  # few rows give no sure range
        model = RDMLClassifier().fit(FACES[8:12], PERSON[8:12])
        assert model.score(FACES[:20], PERSON[:20]) >= 0.9


def test_frozen_features_are_kept():
    learned = PatchFeatures(8).fit(datasets.load_fashion_mnist().images[:50])
    model = RDMLClassifier(features=FrozenEstimator(learned)).fit(KNOWN, WHO)
    assert model.pipeline_["features"].features_.atoms_ is learned.atoms_
    assert model.score(NEW, WHO) > 0.95


def test_a_shift_is_one_of_scipys_and_all_occur():
    moves = [(a - 1, b - 1) for a, b in np.ndindex(3, 3)]
    found = [
        [
            np.allclose(new, ndimage.shift(old, m, order=0, mode="nearest"))
            for m in moves
        ]
        for old, new in zip(
            KNOWN, datasets.shift(KNOWN, 1, random_state=0), strict=True
        )
    ]
    assert np.all(np.sum(found, axis=1) == 1) and np.any(found, axis=0).all()


def test_a_turn_moves_a_dot_round_the_centre():
    dots = np.zeros((50, 41, 41))
    dots[:, 20, 35] = 1
    turned = datasets.rotate(dots, 20, random_state=0)
    places = (np.array(list(map(ndimage.center_of_mass, turned))) - 20) @ [1j, 1]
    assert np.allclose(abs(places), 15, atol=0.2)
    assert 35 < np.ptp(np.angle(places, deg=True)) < 41


def test_a_blurred_dot_has_the_variance_asked_for_and_keeps_its_colour():
    dot = np.zeros((1, 21, 21, 3))
    dot[0, 10, 10, 0] = 1
    spot = datasets.blur(dot, 1.5)[0]
    assert spot.sum(axis=(1, 2)) @ np.arange(-10, 11) ** 2 == pytest.approx(2.25, 1e-2)
    assert not spot[..., 1:].any()


@pytest.mark.parametrize("name", ["shift", "rotate", "blur", "occlude"])
def test_rows_and_stacks_are_damaged_alike(name):
    spoil, options = (
        getattr(datasets, name),
        {"random_state": 0} if name != "blur" else {},
    )
    amount, pixels = 0.3 if name == "occlude" else 2, np.uint8(255 * KNOWN)
    stack = spoil(pixels, amount, **options)
    rows = spoil(pixels.reshape(100, -1), amount, (28, 23), **options)
    assert stack.dtype == np.uint8 and np.array_equal(stack.reshape(100, -1), rows)
    assert np.abs(stack - spoil(1.0 * pixels, amount, **options)).max() <= 0.5
    with pytest.raises(ValueError, match="height, width"):
        spoil(rows, amount)
    with pytest.raises(ValueError, match="but X has shape"):
        spoil(pixels, amount, (23, 28))


def test_the_copies_are_shifted_and_have_four_kinds_of_damage():
    rng, dots = np.random.RandomState(0), np.zeros((200, 32, 32, 1))
    dots[:, 16, 16] = 1
    copies = damage.copies(dots, rng)[..., 0]
    noisy, blurred, blocked = (copies[i::4] for i in range(3))
    assert np.mean(noisy**2) == pytest.approx(0.1**2 / 2 + 1 / 1024, rel=0.1)  # clipped
    assert np.allclose(blurred.max(axis=(1, 2)), 1 / (2 * np.pi), atol=1e-3)
    assert set(blurred.sum(axis=2).argmax(axis=1)) == {14, 15, 16, 17, 18}
    assert set(np.count_nonzero(blocked, axis=(1, 2))) <= {256, 257}

    shades = np.arange(200.0)[:, None, None, None] + 0 * dots
    changed = damage.copies(shades, rng)[3::4] != shades[3::4]
    assert np.median(changed.sum(axis=(1, 2, 3))) == 256


def test_a_thin_image_is_covered_too():
    assert datasets.occlude(np.ones((1, 40, 1)), 0.25).sum() == 30


def test_the_features_choose_how_far_images_are_shrunk(rng):
    images, y = rng.random((6, 70, 70)), [0, 1] * 3
    for size, n_pixels in (10, 100), (128, 4900):
        model = RDMLClassifier(features=PatchFeatures(2, max_size=size), repair=None)
        assert model.fit(images, y).pipeline_["features"].n_pixels_ == n_pixels
