import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from baselines.pairs import kissme, xqda
from data import descriptors, readers


def save(path, shade):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 8), (shade,) * 3).convert("L").save(path)


def shades(images):
    return np.round(255 * images[..., 0, 0]).tolist()


@pytest.fixture(params=["folder", "zip"])
def packed(request, tmp_path):
    def pack():
        if request.param == "folder":
            return tmp_path / "set"
        return tmp_path / shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")

    return pack


def test_kinfacew(tmp_path, packed):
    (tmp_path / "set/meta_data").mkdir(parents=True)
    for i, relation in enumerate(readers.RELATIONS):
        names = [f"{relation}_001_{member}.jpg" for member in (1, 2)]
        for j, name in enumerate(names):
            save(tmp_path / "set/images" / relation / name, 40 * i + 16 * j)
        table = np.array([[1, 1, *names], [5, 0, *names[::-1]]], dtype=object)
        savemat(tmp_path / f"set/meta_data/{relation}_pairs.mat", {"pairs": table})
    (tmp_path / "set/images/fs/Thumbs.db").write_bytes(b"x")
    images, relations = readers.kinfacew(packed())
    pairs, y, folds = relations["ms"]
    assert shades(images[pairs]) == [[80, 96], [96, 80]]
    assert (y.tolist(), folds.tolist()) == ([1, -1], [0, 4])


def test_lfwcrop_with_windows_line_ends(tmp_path, packed):
    for name, shade in {"A_0001": 10, "A_0002": 20, "B_0001": 30, "C_0001": 40}.items():
        save(tmp_path / f"set/faces/{name}.pgm", shade)
    (tmp_path / "set/lists").mkdir()
    for fold in range(1, 11):
        for kind, other in (("same", "A_0002"), ("diff", "C_0001")):
            text = f"\ufeffA_0001 {other}\r\n\r\n".encode()
            (tmp_path / f"set/lists/{fold:02}_test_{kind}.txt").write_bytes(text)
    images, (pairs, y, folds) = readers.lfwcrop(packed())
    assert shades(images[pairs[-2:]]) == [[10, 20], [10, 40]]
    assert (len(images), y[-2:].tolist(), folds[-1]) == (3, [1, -1], 9)
    (tmp_path / "set/faces/C_0001.pgm").unlink()
    with pytest.raises(ValueError, match="lists C_0001"):
        readers.lfwcrop(packed())


def test_viper_pairs_people_across_cameras(tmp_path, packed):
    files = {"a/000_45": 1, "a/002_0": 2, "b/000_90": 3, "b/002_180": 4}
    for name, shade in files.items():
        save(tmp_path / f"set/cam_{name}.bmp", shade)
    assert shades(np.array(readers.viper(packed()))[..., 0]) == [[1, 2], [3, 4]]
    (tmp_path / "set/cam_a/000_45.bmp").unlink()
    with pytest.raises(ValueError, match="same people"):
        readers.viper(packed())


def test_descriptors_ignore_what_they_should(rng):
    face = rng.integers(100, size=(64, 64)) / 255
    assert np.allclose(descriptors.block_lbp(face), descriptors.block_lbp(2 * face))
    face = rng.random((64, 64)) / 3
    found = [descriptors.dense_gradients(image) for image in (face, 2 * face + 0.1)]
    assert np.allclose(*found, atol=1e-3)
    person = np.full((3, 128, 48, 3), 0.4)
    person[0, 40:60, 10:20] = person[1, 40:60, 30:40] = 0.9, 0.1, 0.1
    person[2, 80:100, 10:20] = 0.9, 0.1, 0.1
    here, sideways, lower = map(descriptors.stripes, person)
    assert np.linalg.norm(here - sideways) < np.linalg.norm(here - lower) / 1.5


def test_xqda_and_kissme_agree_where_nothing_is_dropped(rng):
    A, B = rng.normal(size=(30, 4)) + 0.3 * rng.normal(size=(2, 30, 4))
    a, b = np.indices((30, 30)).reshape(2, -1)
    X = np.vstack([A, B])
    Z = kissme(X, np.c_[a, 30 + b], np.where(a == b, 1, -1))
    mapped = X @ xqda(A, B, 0)
    assert np.allclose(Z @ Z.T, mapped @ mapped.T)
