"""The mathematics of patch features, and the estimator that learns them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.linalg import fractional_matrix_power
from scipy.optimize import nnls
from sklearn.base import clone
from sklearn.datasets import load_sample_images
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from rdml import RDML, RDSTL, PatchFeatures, RDMLPairs, datasets, patches

ORL = datasets.load_orl()
FACES, PERSON = ORL.images.reshape(400, 28, 2, 23, 2).mean(axis=(2, 4)), ORL.target
GLYPHS = datasets.load_omniglot().images[:200]


@pytest.mark.parametrize(("size", "channels"), [(3, 1), (4, 3)])
def test_features_are_those_of_a_plain_loop(rng, size, channels):
    image = rng.random((9, 12, channels))
    filters = rng.normal(size=(2, channels, size, size))
    cut = np.empty((9, 12, channels, size, size))
    for i, j, a, b in np.ndindex(9, 12, size, size):
        row, column = np.clip([i + a - size // 2, j + b - size // 2], 0, [8, 11])
        cut[i, j, :, a, b] = image[row, column]
    cut = cut.reshape(9, 12, -1)
    v = cut.var(axis=2, keepdims=True)
    cut = (cut - cut.mean(axis=2, keepdims=True)) / np.sqrt(v + 0.05 * v.mean())
    r = cut @ filters.reshape(2, -1).T
    codes, expected = np.dstack([r - 1, -r - 1]).clip(0), []
    for a, b in np.ndindex(3, 3):
        down = np.interp(np.arange(9), 3 * a + np.array([-2, 1, 4]), [0, 1, 0])
        across = np.interp(np.arange(12), 4 * b + np.array([-2.5, 1.5, 5.5]), [0, 1, 0])
        weights = np.outer(down, across)
        expected += list(np.tensordot(weights, codes, 2) / weights.sum())
    found = patches.features(image[None], filters, 3, False)[0]
    assert np.allclose(found**2, expected / np.sum(expected), atol=1e-6)


def test_whitening_is_the_inverse_root(rng):
    P = rng.normal(size=(6, 6)) @ rng.normal(size=(6, 500))
    C = P @ P.T / 500
    expected = fractional_matrix_power(C + 3 / 6 * np.trace(C) / 6 * np.eye(6), -0.5)
    assert np.allclose(patches.whitening(P, 3), expected)


def test_kmeans_lowers_its_error_and_finds_planted_atoms(rng):
    truth = np.linalg.qr(rng.normal(size=(8, 3))).Q
    Z = truth[:, rng.integers(3, size=600)] * rng.normal(size=600)
    Z += 0.02 * rng.normal(size=Z.shape)
    D, errors = truth + 0.3 * rng.normal(size=truth.shape), []
    D /= np.linalg.norm(D, axis=0)
    for _ in range(8):
        errors.append(np.sum(Z**2) - np.sum(np.max((D.T @ Z) ** 2, axis=0)))
        D = patches.kmeans_step(Z, D)
    assert np.all(np.diff(errors) < 1e-9)
    assert np.abs(truth.T @ D).max(axis=1).min() > 0.999


def test_the_codes_solve_a_nonnegative_lasso_for_orthogonal_atoms(rng):
    D, z = np.linalg.qr(rng.normal(size=(5, 5))).Q, 2 * rng.normal(size=5)
    # Up to a constant, ½‖z − Da‖² + Σa is ½‖(z − D·1) − Da‖².
    expected = [nnls(atoms, z - atoms.sum(axis=1))[0] for atoms in (D, -D)]
    assert np.allclose(patches.encode(D.T @ z), expected)


@pytest.mark.parametrize("scale", [1e-30, 0.7, 255, 1e30])
def test_brightness_and_contrast_change_nothing(scale):
    model = PatchFeatures(8).fit(FACES[:20])
    changed = model.transform(scale * (FACES[:20] + 3))
    assert np.allclose(changed, model.transform(FACES[:20]), atol=1e-3)


def test_the_order_of_the_images_and_the_batch_change_nothing(rng):
    model = PatchFeatures(8).fit(FACES)
    assert np.allclose(clone(model).fit(rng.permutation(FACES)).atoms_, model.atoms_)
    alone = model.transform(FACES[7:8])
    assert np.allclose(alone, model.transform(FACES)[7], atol=1e-3)


@pytest.mark.parametrize("paper", [0, 1])
def test_drawings_are_centred_and_photographs_are_not(paper):
    here, there = (
        abs(paper - np.pad(GLYPHS, [(0, 0), side, side])) for side in [(0, 9), (9, 0)]
    )
    model = PatchFeatures(8).fit(here)
    assert model.centre_ and not PatchFeatures(8).fit(FACES).centre_
    assert np.median(np.sum(model.transform(here) * model.transform(there), 1)) > 0.999


@pytest.mark.parametrize("atoms", ["kmeans", "l21", "random"])
def test_atoms_from_two_photographs_beat_the_pixels_on_shifted_faces(atoms):
    photographs = np.mean(load_sample_images().images, axis=3)
    model = PatchFeatures(16, patch_size=5, atoms=atoms).fit(photographs)
    moved = datasets.shift(FACES[1::2], 2, random_state=0)

    def accuracy(describe):
        nearest = KNeighborsClassifier(1).fit(describe(FACES[::2]), PERSON[::2])
        return nearest.score(describe(moved), PERSON[1::2])

    assert accuracy(model.transform) > accuracy(lambda a: a.reshape(200, -1)) + 0.1


@pytest.mark.parametrize("shape", [(1, 7), (2, 2), (5, 300), (2, 9, 3), (130, 90, 3)])
def test_any_size_gives_rows_of_length_one(rng, shape):
    images = rng.integers(256, size=(3, *shape)).astype(np.uint8)
    model = PatchFeatures(4).fit(list(images))
    F = model.transform(images)
    assert F.shape == (3, len(model.get_feature_names_out())) == (3, 288)
    assert np.allclose(np.linalg.norm(F, axis=1), 1)
    assert not model.transform(np.full_like(images, 7)).any()


def test_a_large_image_is_described_as_its_shrunken_self():
    model = PatchFeatures(8, max_size=28).fit(GLYPHS[:, :28, :28], None)
    large = GLYPHS[:5].repeat(10, axis=1).repeat(10, axis=2)
    assert np.sum(model.transform(large) * model.transform(GLYPHS[:5]), 1).min() > 0.97


def test_memory_does_not_grow_with_the_patches(rng):
    images = rng.integers(256, size=(60, 300, 300)).astype(np.uint8)
    tracemalloc.start()
    PatchFeatures(8, patch_size=4).fit_transform(images)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * images.nbytes


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (FACES.reshape(400, -1), r"reshape\(n, height, width\)"),
        (np.ones((4, 3, 8, 8)), "channels last"),
        (np.ones((4, 8, 8, 4)), "alpha"),
        (np.ones((8, 8, 3)), "one colour image"),
        (np.ones((4, 8, 8, 3)), "X is colour, but the atoms were learned in gray"),
        (np.ones((8, 8, 4)), "one colour image"),
        (FACES[0], r"X\[None\]"),
        ([Image.new("P", (8, 8))], 'mode "P"'),
        ([FACES[0], np.uint8(255 * FACES[1])], "mix the types"),
        (np.ones((4, 0, 8)), "no pixels"),
        ([FACES[0], FACES[1, 1:]], "of one size"),
        (np.full((1, 8, 8), np.nan), "NaN"),
        (np.ma.masked_less(FACES, 0.2), "NaN"),
    ],
)
def test_bad_images_are_named(X, message):
    with pytest.raises(ValueError, match=message):
        PatchFeatures(4).fit(FACES[:3]).transform(X)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_atoms": 0},
        {"patch_size": 1},
        {"patch_size": 99},
        {"grid": 2.5},
        {"atoms": 1},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        PatchFeatures(**setting).fit(FACES)


def test_a_series_or_a_list_of_pictures_is_a_stack():
    pixels, model = np.uint8(255 * FACES[:3]), PatchFeatures(4).fit(FACES[:3])
    for form in pd.Series(list(pixels)), list(map(Image.fromarray, pixels)):
        assert np.array_equal(model.transform(form), model.transform(pixels))


@pytest.mark.parametrize(("side", "shape"), [(32, (64, 1, 6, 6)), (90, (128, 1, 8, 8))])
def test_larger_images_get_more_and_larger_atoms(rng, side, shape):
    assert PatchFeatures().fit(rng.random((2, side, side))).atoms_.shape == shape


def test_faint_noise_does_not_move_the_grid(rng):
    clean = GLYPHS[..., None]
    noisy = clean + 0.05 * rng.normal(size=clean.shape)
    here, there = (patches.centred_cells(each, 6)[0] for each in (clean, noisy))
    assert np.abs(here - there).sum() < 0.05 * here.sum()


def test_a_hot_pixel_does_not_make_a_drawing():
    hot = FACES[:20].copy()
    hot[:, 0, 0] = 30
    assert not PatchFeatures(4).fit(hot).centre_


def test_blank_images_are_refused():
    with pytest.raises(ValueError, match="one shade"):
        PatchFeatures().fit(np.ones((3, 8, 8)))


def test_the_other_estimators_follow_in_a_pipeline():
    labels = np.where(np.arange(400) % 10 < 4, PERSON, -1)
    known, rest = labels >= 0, labels < 0
    model = make_pipeline(PatchFeatures(8), RDML(), KNeighborsClassifier(1))
    assert model.fit(FACES[known], labels[known]).score(FACES[rest], PERSON[rest]) > 0.9
    model = make_pipeline(PatchFeatures(8), RDSTL()).fit(FACES, labels)
    assert model.score(FACES[rest], PERSON[rest]) > 0.9

    pairs, same = datasets.draw_pairs(PERSON[:200], 300, random_state=0)
    model = make_pipeline(PatchFeatures(8), RDMLPairs()).fit(FACES[pairs], same)
    assert np.mean(model.predict(FACES[200 + pairs]) == same) > 0.8
