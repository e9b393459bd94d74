"""The image sets that come with the package."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from rdml import datasets, evaluation

SETS = {
    datasets.load_orl: ((400, 56, 46), 40, ["Olivetti Research Laboratory"]),
    datasets.load_fashion_mnist: ((3000, 28, 28), 10, ["Zalando", "hereby granted"]),
    datasets.load_omniglot: ((2720, 28, 28), 136, ["Lake", "hereby granted"]),
}


@pytest.mark.parametrize("load", SETS)
def test_a_set_is_whole_and_carries_its_credit(load):
    (shape, n_classes, credits), found = SETS[load], load()
    assert found.images.shape == shape
    assert np.shares_memory(found.data, found.images)
    assert 0 <= found.data.min() < 0.1 < 0.8 < found.data.max() <= 1
    assert list(np.bincount(found.target)) == [shape[0] // n_classes] * n_classes
    assert all(words in found.DESCR for words in [*credits, "What we changed"])
    # Labels that had slipped against their images would be found by chance alone.
    assert evaluation.recall_at_k(found.data, found.target) > 7 / n_classes
    found.data[:] = 0
    X, y = load(return_X_y=True)
    assert X.any() and np.array_equal(y, found.target)


def test_omniglot_has_five_alphabets_and_twenty_runs_with_their_answers():
    glyphs = datasets.load_omniglot()
    assert list(np.unique(glyphs.alphabets)) == [
        *("Balinese", "Early_Aramaic", "Greek", "Korean", "Latin")
    ]
    assert np.sum(glyphs.alphabets == "Greek") == 24 * 20
    assert len(glyphs.runs) == 20 and list(glyphs.runs[0].test_target[:3]) == [7, 8, 1]
    right = []
    for run in glyphs.runs:
        assert sorted(run.test_target) == list(range(20))
        new, known = (
            gaussian_filter(images, (0, 2, 2)).reshape(20, -1)
            for images in (run.test_images, run.train_images)
        )
        right.append(cdist(new, known).argmin(axis=1) == run.test_target)
    assert np.mean(right) > 0.25  # chance is 0.05


def test_smaller_glyphs_are_averages_of_the_originals():
    full, third = (datasets.load_omniglot(size=size).images[:9] for size in (105, 35))
    assert set(full.flat) == {0, 1} and full.mean() < 0.2
    assert np.allclose(third, full.reshape(9, 35, 3, 35, 3).mean((2, 4)), atol=0.005)
    with pytest.raises(ValueError, match="original size of 105"):
        datasets.load_omniglot(size=106)


def test_the_sets_load_from_a_wheel(tmp_path):
    build = (
        f"from flit_core.buildapi import build_wheel; build_wheel({str(tmp_path)!r})"
    )
    subprocess.run([sys.executable, "-c", build], cwd=Path(__file__).parents[1])
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 4e6
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    program = f"""
from rdml import datasets
assert datasets.__file__.startswith({str(tmp_path.resolve())!r})
for name in ("orl", "fashion_mnist", "omniglot"):
    assert "Licence" in getattr(datasets, "load_" + name)().DESCR
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
