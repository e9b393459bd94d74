"""The verification tasks: features of KinFaceW and LFW, with their listed pairs."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from data import descriptors, readers
from data.sets import locate
from rdml._typing import Array

DESCRIPTORS = {
    "LBP": descriptors.block_lbp,
    "gradients": descriptors.dense_gradients,
}


class PairTask(NamedTuple):
    """A task's name, a row of features for each image, and the published pairs."""

    name: str
    X: Array
    listed: readers.Pairs


def kin_pairs(folder: Path) -> Iterator[PairTask]:
    """Yield a task for each descriptor and relation."""
    for data in ("KinFaceW-I", "KinFaceW-II"):
        images, relations = readers.kinfacew(locate(data, folder))
        for name, descriptor in DESCRIPTORS.items():
            X = descriptors.describe(descriptor, images)
            yield from (
                PairTask(f"{data}, {name}", X, each) for each in relations.values()
            )


def lfw_pairs(folder: Path) -> PairTask:
    """Return LFW's one task, on LBP features."""
    images, listed = readers.lfwcrop(locate("LFWcrop", folder))
    return PairTask(
        "LFWcrop, LBP", descriptors.describe(descriptors.block_lbp, images), listed
    )
