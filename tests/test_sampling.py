"""Splits, corruptions and generated images."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rdml import datasets

WHITE = {"value_range": (0, 50)}
DAMAGE = [
    datasets.zero_pixels,
    partial(datasets.salt_and_pepper, **WHITE),
    partial(datasets.uniform_noise, **WHITE),
    partial(datasets.occlude, image_shape=(10, 20)),
]


def test_split_takes_the_same_number_from_each_class(rng):
    y = rng.permutation(np.repeat(["a", "b", "c"], [4, 9, 6]))
    train, test = datasets.split_per_class(y, 3, random_state=0)
    assert sorted(y[train]) == list("aaabbbccc")
    assert sorted([*train, *test]) == list(range(19))
    assert_array_equal(train, datasets.split_per_class(y, 3, random_state=0)[0])
    assert set(train) != set(datasets.split_per_class(y, 3, random_state=1)[0])
    with pytest.raises(ValueError, match="Class a has 4"):
        datasets.split_per_class(y, 5)
    with pytest.raises(ValueError, match="no sample to test"):
        datasets.split_per_class([0, 1], 1)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("fraction", [0, 0.25, 1])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_hits_the_stated_share_of_a_copy(damage, fraction, dtype):
    X = np.full((5, 200), 99, dtype=dtype, order="F")
    damaged = damage(X, fraction, random_state=0)
    assert_array_equal((damaged != 99).sum(axis=1), 200 * fraction)
    assert damaged.dtype == dtype
    assert (X == 99).all()
    assert_array_equal(damaged, damage(X, fraction, random_state=0))
    assert (damaged != damaged[0]).any() or fraction != 0.25


def test_noise_takes_its_shades_from_the_data():
    X = np.tile([-2.0, 1.0, 6.0, 1.0], (50, 10))
    assert set(datasets.salt_and_pepper(X, 1, random_state=0).flat) == {-2, 6}
    noise = datasets.uniform_noise(X, 1, random_state=0)
    assert np.percentile(noise, [0, 50, 100]) == pytest.approx([-2, 2, 6], abs=0.2)


def test_a_block_is_one_rectangle_through_all_channels():
    covered = datasets.occlude(np.zeros((1, 192)), 0.25, (8, 8, 3), value=1)
    places = np.argwhere(covered.reshape(8, 8, 3))
    assert list(np.ptp(places, axis=0) + 1) == [4, 4, 3]
    assert len(places) == 48


def test_wrong_labels_are_exactly_the_stated_share():
    y = np.repeat(["a", "b", "c"], 100)
    wrong = datasets.wrong_labels(y, 0.4, random_state=0)
    assert (wrong != y).sum() == 120
    assert set(wrong[:100]) == {"a", "b", "c"}


def test_bad_damage_names_its_cause():
    X = np.ones((2, 200), dtype=np.uint8)
    for damage in DAMAGE:
        with pytest.raises(ValueError, match="fraction must"):
            damage(X, 10)
    with pytest.raises(ValueError, match="does not fit rows"):
        datasets.occlude(X, 0.1, (3, 3))
    with pytest.raises(ValueError, match="uint8"):
        datasets.salt_and_pepper(X, 0.1, value_range=(0, 256))


def test_lit_surfaces_are_nearly_rank_three_in_each_class():
    X, y = datasets.make_lit_surfaces(3, 30, size=12, noise=0, random_state=0)
    assert X.shape == (90, 144)
    assert 0 <= X.min() < X.max() <= 1
    energy = np.linalg.svd(X[y == 1], compute_uv=False) ** 2
    assert energy[:3].sum() > 0.98 * energy.sum() > energy[:2].sum()
