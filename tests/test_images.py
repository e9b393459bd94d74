import shutil
import unicodedata

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from rdml.datasets import load_images

PIXELS = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.fromarray(PIXELS)).save(path, **options)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "photos"


@pytest.fixture(params=["folder", "zip"])
def read(request, folder):
    def read(**options):
        zipped = request.param == "zip"
        path = shutil.make_archive(folder, "zip", folder) if zipped else folder
        return load_images(path, **options)

    return read


def test_labels_order_and_values_survive_clutter(folder, read):
    decomposed = unicodedata.normalize("NFD", "zoé")
    for shade, name in enumerate(["cat/2.png", "cat/10.PNG", f"{decomposed}/1.bmp"]):
        save(folder / "wrapper" / name, Image.fromarray(PIXELS + shade))
    for junk in [".DS_Store", "wrapper/cat/Thumbs.db", "__MACOSX/cat/._2.png"]:
        (folder / junk).parent.mkdir(parents=True, exist_ok=True)
        (folder / junk).write_text("junk")
    (folder / "wrapper/empty").mkdir()
    found = read()
    assert list(found.target) == ["cat", "cat", "zoé"]
    assert found.filenames[1] == "wrapper/cat/10.PNG"
    assert_allclose(found.images, [(PIXELS + shade) / 255 for shade in range(3)])
    assert_array_equal(found.data, found.images.reshape(3, 24))
    assert found.data.dtype == np.float32


def test_other_files_are_reported(folder, read):
    save(folder / "cat/1.png")
    (folder / "cat/2.heic").write_text("?")
    with pytest.warns(UserWarning, match="2.heic"):
        assert len(read().data) == 1


def test_pattern_reads_the_name_or_the_path(folder, read):
    save(folder / "ann/day1/obj7__0.png")
    save(folder / "bob/day1/obj12__0.png")
    assert list(read(pattern=r"^obj(\d+)__", return_X_y=True)[1]) == ["7", "12"]
    assert list(read(pattern=r"^([^/]+)/").target) == ["ann", "bob"]
    for pattern, cause in [
        (None, "side by side"),
        (r"obj(7)", "does not match bob"),
        ("obj", "no group"),
        ("(", "not a regular expression"),
    ]:
        with pytest.raises(ValueError, match=cause):
            read(pattern=pattern)


def test_a_loose_image_is_not_taken_for_a_class(folder, read):
    save(folder / "cat/1.png")
    save(folder / "cover.png")
    with pytest.raises(ValueError, match="side by side"):
        read()


@pytest.mark.parametrize("color", [False, True])
def test_every_mode_gives_the_same_pixels(folder, read, color):
    gray = Image.fromarray(PIXELS)
    for mode in ("L", "LA", "P", "RGB", "RGBA", "CMYK"):
        save(folder / f"a/{mode}.tiff", gray.convert(mode))
    for suffix in ("png", "pgm", "tif"):
        save(folder / f"a/deep.{suffix}", Image.fromarray(PIXELS.astype("u2") * 257))
    save(folder / "a/float.tif", Image.fromarray((PIXELS / 255).astype("f4")))
    exif = Image.Exif()
    exif[0x0112] = 6
    save(folder / "a/turned.png", gray.rotate(90, expand=True), exif=exif)
    expected = np.dstack([PIXELS / 255] * 3) if color else PIXELS / 255
    assert_allclose(read(color=color).images, [expected] * 11, atol=1e-6)


def test_colour_resizing_and_transparency(folder, read):
    save(folder / "a/1.png", Image.new("RGB", (9, 5), "red"))
    save(folder / "a/2.png", Image.new("RGBA", (3, 8), (0, 0, 0, 0)))
    images = read(size=(2, 3), color=True).images
    assert images.shape == (2, 2, 3, 3)
    assert_array_equal(images[:, 0, 0], [[1, 0, 0], [1, 1, 1]])
    assert_allclose(read(size=2).images[0], 0.299, atol=0.004)
    with pytest.raises(ValueError, match=r"2\.png has size \(8, 3\)"):
        read()


def test_unreadable_images_are_named(folder, read, rng):
    path = folder / "a/cut.png"
    save(path, Image.fromarray(rng.integers(256, size=(64, 64), dtype="u1")))
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ValueError, match=r"cut\.png.*truncated"):
        read()
    path.unlink()
    frame = Image.fromarray(PIXELS)
    save(folder / "a/stack.tif", save_all=True, append_images=[frame])
    with pytest.raises(ValueError, match=r"stack\.tif.*several frames"):
        read()


def test_size_limit(folder, read):
    save(folder / "a/1.png")
    with pytest.raises(ValueError, match="40,000,000,000 bytes"):
        read(size=100_000)
    with pytest.raises(ValueError, match="size must"):
        read(size=(0, 4))


def test_paths_without_images(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        load_images(tmp_path / "nowhere")
    (tmp_path / "a.zip").write_text("not a zip")
    with pytest.raises(ValueError, match="neither a folder"):
        load_images(tmp_path / "a.zip")
    with pytest.raises(ValueError, match="holds no file"):
        load_images(tmp_path)
