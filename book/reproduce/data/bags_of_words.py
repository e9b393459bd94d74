"""Caltech-101 and MSRC as the RD-STL paper's visual words, or as patch features."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.cluster import MiniBatchKMeans
from sklearn.preprocessing import normalize

from data import descriptors, readers
from data.sets import locate
from rdml import PatchFeatures, datasets
from rdml._typing import Array

# The subsets of Dueck and Frey, as the supplement lists them.
SEVEN = (
    "Faces",
    "Motorbikes",
    "dollar_bill",
    "garfield",
    "snoopy",
    "stop_sign",
    "windsor_chair",
)
TWENTY = (
    *SEVEN,
    *("Leopards", "binocular", "brain", "camera", "car_side", "ferry", "hedgehog"),
    *("pagoda", "rhino", "stapler", "water_lilly", "wrench", "yin_yang"),
)
MOST_OF_A_CLASS = 30


class BagSet(NamedTuple):
    """A set's bags and labels, and the other collection's bags."""

    X: Array
    y: Array
    unlabelled: Array


def count_words(images: Array, others: Array) -> Array:
    """Return the root of a histogram of 300 visual words, learned from other images."""
    some = descriptors.describe(descriptors.gradient_patches, others).reshape(-1, 128)
    words = MiniBatchKMeans(300, random_state=0).fit(some[::3])
    counts = [
        np.bincount(words.predict(patches), minlength=300)
        for batch in np.array_split(images, 20)
        for patches in descriptors.describe(descriptors.gradient_patches, batch)
    ]
    return normalize(np.sqrt(counts))


def bag_sets(folder: Path, patches: bool = False) -> dict[str, BagSet]:
    """Describe every image by visual words or by patch features; return each set."""
    form = {"size": 64, "color": True} if patches else {"size": 128}
    caltech = readers.quietly(locate("Caltech-101", folder), **form)
    drawn, spare = datasets.split_per_class(
        caltech.target, MOST_OF_A_CLASS, random_state=0
    )
    drawn = drawn[caltech.target[drawn] != "BACKGROUND_Google"]
    path = locate("MSRC-v2", folder)
    msrc = readers.quietly(path, pattern=r"Images/(.+)", **form)
    tags = pd.read_csv(io.BytesIO(readers.read(path, "labels.csv")), index_col="file")

    images = np.vstack([caltech.images[drawn], msrc.images])
    unused = caltech.images[spare[::30]]
    if patches:
        X = PatchFeatures().fit(unused).transform(images)
    else:
        X = count_words(images, unused)
    A, B = np.split(X, [len(drawn)])
    y = caltech.target[drawn]
    scene = np.array([int(name.split("_")[0]) for name in msrc.target])
    seven = np.isin(y, SEVEN)
    twenty = np.isin(y, TWENTY)
    v1 = (scene >= 2) & (scene <= 8)
    return {
        "Caltech-7": BagSet(A[seven], y[seven], B),
        "Caltech-20": BagSet(A[twenty], y[twenty], B),
        "Caltech-101": BagSet(A, y, B),
        "MSRC-v1": BagSet(B[v1], scene[v1], A),
        "MSRC-v2": BagSet(B, tags.loc[msrc.target].to_numpy(), A),
    }
