"""Read KinFaceW, LFWcrop and VIPeR from their published zip files or folders."""

import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.io import loadmat

from rdml import datasets
from rdml._typing import Array

RELATIONS = ("fs", "fd", "ms", "md")


class Pairs(NamedTuple):
    """Index pairs of shape (n, 2), their labels of ±1, and their folds from 0."""

    pairs: Array
    y: Array
    folds: Array


def kinfacew(path: Path) -> tuple[Array, dict[str, Pairs]]:
    """Return KinFaceW-I or -II's (n, 64, 64) gray faces, and each relation's pairs."""
    images, rows = _images(path, size=64)
    relations = {}
    for relation in RELATIONS:
        table = loadmat(io.BytesIO(read(path, f"{relation}_pairs.mat")))["pairs"]
        folds, kin, *names = ([cell.item() for cell in column] for column in table.T)
        pairs = _look_up(zip(*names, strict=True), rows, path)
        relations[relation] = Pairs(pairs, np.where(kin, 1, -1), np.array(folds) - 1)
    return images, relations


def lfwcrop(path: Path) -> tuple[Array, Pairs]:
    """Return LFWcrop's (n, 64, 64) gray faces, and the pairs of the ten folds."""
    images, rows = _images(path, size=64)
    listed = [
        (line.split(), label, fold)
        for fold in range(10)
        for kind, label in (("same", 1), ("diff", -1))
        for line in read(path, f"{fold + 1:02}_test_{kind}.txt")
        .decode("utf-8-sig")
        .splitlines()
        if line.strip()
    ]
    names, y, folds = zip(*listed, strict=True)
    used, pairs = np.unique(_look_up(names, rows, path), return_inverse=True)
    return images[used], Pairs(pairs.reshape(-1, 2), np.array(y), np.array(folds))


def viper(path: Path) -> tuple[Array, Array]:
    """Return each camera's (n, 128, 48, 3) images; row i of both is one person."""
    found = quietly(path, size=(128, 48), color=True, pattern=r"(cam_[ab]/\d+)_")
    a, b = (np.flatnonzero(np.char.startswith(found.target, f"cam_{c}")) for c in "ab")
    if [name[5:] for name in found.target[a]] != [name[5:] for name in found.target[b]]:
        raise ValueError(f"cam_a and cam_b in {path} do not show the same people.")
    return found.images[a], found.images[b]


def quietly(path: Path, **options: Any) -> Any:
    """Load images, among which lists and read-mes are expected."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Passed over")
        return datasets.load_images(path, **options)


def _images(path: Path, size: int) -> tuple[Array, dict[str, int]]:
    """Return the images, and the row of each file's name without its suffix."""
    found = quietly(path, size=size, pattern=r"(.+)\.")
    return found.images, {name: row for row, name in enumerate(found.target)}


def _look_up(pairs: Iterable[Iterable[str]], rows: dict[str, int], path: Path) -> Array:
    try:
        return np.array(
            [[rows[n.removesuffix(".jpg")] for n in pair] for pair in pairs]
        )
    except KeyError as error:
        raise ValueError(
            f"{path} lists {error.args[0]}, but lacks its image."
        ) from None


def read(path: Path, name: str) -> bytes:
    """Return the file of this name, wherever it lies in a folder or zip file."""

    def search(folder: Traversable) -> Iterator[Traversable]:
        for entry in folder.iterdir():
            if entry.name == name:
                yield entry
            elif entry.is_dir() and entry.name not in ("faces", "images"):
                yield from search(entry)

    for file in search(path if path.is_dir() else zipfile.Path(path)):
        return file.read_bytes()
    raise FileNotFoundError(f"{path} has no {name}.")
