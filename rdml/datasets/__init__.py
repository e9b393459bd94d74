"""Load, read, generate, split and corrupt labelled data. Samples are rows."""

from rdml.datasets._bundled import load_fashion_mnist, load_omniglot, load_orl
from rdml.datasets._corruptions import (
    blur,
    occlude,
    rotate,
    salt_and_pepper,
    shift,
    uniform_noise,
    wrong_labels,
    zero_pixels,
)
from rdml.datasets._images import load_images
from rdml.datasets._matlab import load_mat
from rdml.datasets._splits import draw_pairs, pairs_from_triplets, split_per_class
from rdml.datasets._surfaces import make_lit_surfaces

__all__ = [
    "blur",
    "draw_pairs",
    "load_fashion_mnist",
    "load_images",
    "load_mat",
    "load_omniglot",
    "load_orl",
    "make_lit_surfaces",
    "occlude",
    "pairs_from_triplets",
    "rotate",
    "salt_and_pepper",
    "shift",
    "split_per_class",
    "uniform_noise",
    "wrong_labels",
    "zero_pixels",
]
