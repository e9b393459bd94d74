"""Make the files in rdml/datasets/data from the published ones in a folder.

The folder holds orl_faces.zip, with a folder for each person; Omniglot's
images_background_small1.zip and its one-shot runs, as omniglot-background-small1.zip
and omniglot-one-shot-runs.zip; and fashion-mnist-3000.npz, whose X and y are the first
300 test images of each class, and their labels.
"""

import argparse
import zipfile
from pathlib import Path

import numpy as np

from data.readers import quietly
from rdml import datasets
from rdml._typing import Array


def orl(folder: Path) -> dict[str, Array]:
    """Halve each face by averaging blocks of 2×2 pixels."""
    faces = quietly(folder / "orl_faces.zip", pattern=r"/s(\d+)/")
    pixels = np.rint(255 * faces.images).reshape(400, 56, 2, 46, 2)
    return {
        "images": np.rint(pixels.mean(axis=(2, 4))).astype(np.uint8),
        "target": faces.target.astype(np.uint8) - 1,
    }


def fashion_mnist(folder: Path) -> dict[str, Array]:
    """Keep the images as they are."""
    with np.load(folder / "fashion-mnist-3000.npz") as stored:
        return {"images": stored["X"], "target": stored["y"].astype(np.uint8)}


def omniglot(folder: Path) -> dict[str, Array]:
    """Keep every pixel as one bit, which is set where there is ink."""
    path = folder / "omniglot-background-small1.zip"
    glyphs = quietly(path, pattern=r"/([^/]+/character\d+)/")
    names, target = np.unique(glyphs.target, return_inverse=True)

    path = folder / "omniglot-one-shot-runs.zip"
    runs = quietly(path, pattern=r"/(training|test)/")
    with zipfile.ZipFile(path) as archive:
        # A line reads "run01/test/item01.png run01/training/class08.png".
        lists = [archive.read(f"run{i:02}/class_labels.txt") for i in range(1, 21)]
    answers = [[int(line[-6:-4]) - 1 for line in text.splitlines()] for text in lists]
    return {
        "ink": np.packbits(glyphs.images == 0, axis=-1),
        "target": target.astype(np.uint8),
        "target_names": names,
        "train_ink": np.packbits(runs.images[runs.target == "training"] == 0, axis=-1),
        "test_ink": np.packbits(runs.images[runs.target == "test"] == 0, axis=-1),
        "test_target": np.array(answers, np.uint8),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    source, bundle = parser.parse_args().folder, Path(datasets.__path__[0], "data")
    for make in (orl, fashion_mnist, omniglot):
        np.savez_compressed(
            bundle / f"{make.__name__}.npz", allow_pickle=False, **make(source)
        )
