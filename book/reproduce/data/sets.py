"""Find a data set in a folder by its name, and load it as samples and labels."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

from rdml import datasets
from rdml._typing import Array

BUNDLED: dict[str, Callable[..., Any]] = {
    "digits": load_digits,
    "wine": load_wine,
    "breast cancer": load_breast_cancer,
    "Fashion-MNIST": datasets.load_fashion_mnist,
    "Omniglot": datasets.load_omniglot,
}
FILES = {
    "COIL-100": ("coil-100", "coil-100.zip"),
    "PIE": ("PIE", "PIE.zip"),
    "ORL": ("ORL.mat",),
    "Yale": ("Yale.mat",),
    "MSRC-v1": ("msrc-v1-features.npz",),
    "tables": ("tables.npz",),
    "scene": ("scene.npz",),
    "CUB": ("cub10-googlenet.npz",),
    "KinFaceW-I": ("KinFaceW-I", "KinFaceW-I.zip"),
    "KinFaceW-II": ("KinFaceW-II", "KinFaceW-II.zip"),
    "LFWcrop": ("lfwcrop", "lfwcrop.zip", "lfwcrop_grey", "lfwcrop_grey.zip"),
    "MSRC-v2": ("MSRC-v2", "MSRC-v2.zip"),
    "VIPeR": ("VIPeR", "VIPeR.zip"),
    "Caltech-101": ("caltech-101", "caltech-101.zip", "101_ObjectCategories"),
}


def locate(data: str, folder: Path) -> Path:
    """Return the file or folder that holds a data set."""
    for name in FILES[data]:
        if (folder / name).exists():
            return folder / name
    raise FileNotFoundError(f"{data} needs {' or '.join(FILES[data])} in {folder}.")


def table_names(folder: Path) -> list[str]:
    """Return the names of the classification tables, which share one file."""
    with np.load(locate("tables", folder)) as stored:
        return [key.removesuffix(".X") for key in stored if key.endswith(".X")]


@cache
def load(data: str, folder: Path) -> tuple[Array, Array]:
    """Return a data set's (n, d) float64 samples and (n,) labels."""
    if data in BUNDLED:
        return BUNDLED[data](return_X_y=True)
    if data not in FILES:
        with np.load(locate("tables", folder)) as stored:
            return stored[f"{data}.X"].astype(float), stored[f"{data}.y"]
    path = locate(data, folder)
    if path.suffix == ".npz":
        with np.load(path) as stored:
            X, y = stored["X"], stored["y"]
    elif path.suffix == ".mat":
        X, y = datasets.load_mat(path, return_X_y=True)
    else:
        pattern = r"obj(\d+)__" if data == "COIL-100" else None
        X, y = datasets.load_images(
            path, size=32, pattern=pattern, progress=False, return_X_y=True
        )
    return X.astype(float), y
