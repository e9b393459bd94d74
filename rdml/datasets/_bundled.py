"""Three small sets of real images that come with the package."""

from importlib.resources import files

import numpy as np
from PIL import Image
from sklearn.utils import Bunch

from rdml._typing import Array
from rdml._validation import check_count

FOLDER = files(__package__) / "data"
GLYPH_SIZE = 105
GARMENTS = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)


def load_orl(*, return_X_y: bool = False) -> Bunch | tuple[Array, Array]:
    """Load the ORL faces: ten gray photographs of each of 40 people.

    They are by the Olivetti Research Laboratory, which asks for credit when they are
    used (Samaria and Harter, 1994).

    Parameters
    ----------
    return_X_y : bool, default=False
        Return ``(data, target)`` alone.

    Returns
    -------
    Bunch
        ``data`` : of shape (400, 2576), where black is 0 and white is 1. ``images`` :
        the same memory, of shape (400, 56, 46). ``target`` : the person, from 0 to 39,
        in order. ``DESCR`` : the source, credit and terms, and what we changed.

    Examples
    --------
    >>> from rdml import datasets
    >>> datasets.load_orl().images.shape
    (400, 56, 46)
    """
    stored = _read("orl")
    return _data_set("orl", stored["images"] / 255, stored["target"], return_X_y)


def load_fashion_mnist(*, return_X_y: bool = False) -> Bunch | tuple[Array, Array]:
    """Load part of Fashion-MNIST: 300 gray photographs of each of ten kinds of garment.

    They are by Zalando SE, under the MIT licence (Xiao, Rasul and Vollgraf, 2017).

    Parameters
    ----------
    return_X_y : bool, default=False
        Return ``(data, target)`` alone.

    Returns
    -------
    Bunch
        ``data`` : of shape (3000, 784), from 0, the background, to 1. ``images`` : the
        same memory, of shape (3000, 28, 28). ``target`` : from 0 to 9, which index
        ``target_names``. ``DESCR`` : the source, credit and licence.
    """
    stored, names = _read("fashion_mnist"), np.array(GARMENTS)
    images, target = stored["images"] / 255, stored["target"]
    return _data_set("fashion_mnist", images, target, return_X_y, target_names=names)


def load_omniglot(
    *, size: int = 28, return_X_y: bool = False
) -> Bunch | tuple[Array, Array]:
    """Load part of Omniglot: 136 characters of five alphabets, each drawn 20 times.

    They are by Lake, Salakhutdinov and Tenenbaum (2015), under the MIT licence.

    Parameters
    ----------
    size : int, default=28
        The height and width of an image, up to the original 105.
    return_X_y : bool, default=False
        Return ``(data, target)`` alone.

    Returns
    -------
    Bunch
        ``data`` : of shape (2720, size²), the fraction of each pixel that is inked.
        ``images`` : the same memory, of shape (2720, size, size). ``target`` : the
        character, from 0 to 135, which indexes ``target_names``. ``alphabets`` : the
        name of each image's alphabet. ``DESCR`` : the source, credit and licence, and
        what we changed.

        ``runs`` : the 20 official one-shot tests, on other alphabets. Each is a Bunch
        of ``train_images`` and ``test_images``, of shape (20, size, size), and
        ``test_target``: the number of the training image that each test image matches.
    """
    check_count("size", size)
    if size > GLYPH_SIZE:
        raise ValueError(f"size={size} is above the original size of {GLYPH_SIZE}.")
    stored = _read("omniglot")
    target, names = stored["target"], stored["target_names"]
    train, test = (
        np.split(_glyphs(stored[part], size), 20) for part in ("train_ink", "test_ink")
    )
    runs = [
        Bunch(train_images=known, test_images=new, test_target=answers.astype(int))
        for known, new, answers in zip(train, test, stored["test_target"], strict=True)
    ]
    return _data_set(
        "omniglot",
        _glyphs(stored["ink"], size),
        target,
        return_X_y,
        target_names=names,
        alphabets=np.char.partition(names, "/")[target, 0],
        runs=runs,
    )


def _read(name: str) -> dict[str, Array]:
    with (FOLDER / f"{name}.npz").open("rb") as file, np.load(file) as stored:
        return dict(stored)


def _glyphs(ink: Array, size: int) -> Array:
    """Unpack rows of bits, and average them down to (n, size, size)."""
    bits = (np.unpackbits(glyph, axis=-1, count=GLYPH_SIZE) for glyph in ink)
    pictures = (Image.fromarray(255 * glyph) for glyph in bits)
    small = [each.resize((size, size), Image.Resampling.BOX) for each in pictures]
    return np.array(small) / 255


def _data_set(
    name: str, images: Array, target: Array, return_X_y: bool, **more: object
) -> Bunch | tuple[Array, Array]:
    data, target = images.reshape(len(images), -1), target.astype(int)
    if return_X_y:
        return data, target
    description = (FOLDER / f"{name}.txt").read_text(encoding="utf-8")
    return Bunch(data=data, images=images, target=target, DESCR=description, **more)
