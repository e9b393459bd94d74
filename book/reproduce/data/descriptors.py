"""Describe an image, with values from 0 to 1, as a vector."""

from collections.abc import Callable
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from numpy.lib.stride_tricks import sliding_window_view
from skimage.color import rgb2gray, rgb2hsv
from skimage.feature import hog, local_binary_pattern
from skimage.filters import gaussian
from skimage.transform import downscale_local_mean, resize
from skimage.util import img_as_ubyte

from rdml._typing import Array


def describe(descriptor: Callable[[Array], Array], images: Array) -> Array:
    """Return a float32 row for each image."""
    rows = Parallel()(delayed(descriptor)(image) for image in images)
    return np.array(rows, np.float32)


def block_lbp(image: Array) -> Array:
    """Return the roots of 59-bin LBP histograms of 8×8 blocks."""
    codes = local_binary_pattern(img_as_ubyte(image), 8, 2, "nri_uniform").astype(int)
    blocks = sliding_window_view(codes, (8, 8))[::8, ::8]
    return np.sqrt(_histograms(blocks, 59)).ravel() / 8


def gradient_patches(image: Array, step: int = 1) -> Array:
    """Return (n, 128) SIFT-like histograms of 16×16 patches, 4·step pixels apart."""
    blocks = hog(image, 8, (4, 4), (4, 4), feature_vector=False)[::step, ::step]
    return np.sqrt(blocks).reshape(-1, 128)


def dense_gradients(image: Array) -> Array:
    """Join the histograms of patches that are 8 pixels apart."""
    return gradient_patches(image, 2).ravel()


def stripes(image: Array) -> Array:
    """Return colour and texture histograms of horizontal stripes, after LOMO.

    Each bin keeps its highest count among a stripe's 10×10 windows, which a turn of
    the body changes little (Liao et al., 2015). Colour is counted twice: after
    Retinex, as in LOMO, and after one gain for the whole image.
    """
    gray, evened = rgb2gray(image), (0.45 * image / (image.mean() + 1e-6)).clip(0, 1)
    parts = [
        *(_at_three_scales(lit, _colours, 512) for lit in (_retinex(image), evened)),
        *(_at_three_scales(gray, partial(_ternary, radius=r), 81) for r in (3, 5)),
    ]
    return np.concatenate([part / np.linalg.norm(part) for part in parts])


def low_resolution(image: Array, factor: int = 8) -> Array:
    """Shrink a colour image by a factor, and stretch it back."""
    return resize(downscale_local_mean(image, (factor, factor, 1)), image.shape)


def hog_features(images: Array, cells: int = 8) -> Array:
    """Return each image's histograms of oriented gradients, in cells × cells."""
    cell = [max(side // cells, 1) for side in images.shape[1:3]]
    colour = -1 if images.ndim == 4 else None
    return np.array(
        [hog(each, 9, cell, (2, 2), channel_axis=colour) for each in images]
    )


def _histograms(windows: Array, n_bins: int) -> Array:
    """Count the codes in (rows, columns, h, w) windows, as (rows, columns, n_bins)."""
    rows, columns = windows.shape[:2]
    starts = n_bins * np.arange(rows * columns).reshape(rows, columns, 1, 1)
    counts = np.bincount((windows + starts).ravel(), minlength=rows * columns * n_bins)
    return counts.reshape(rows, columns, n_bins)


def _at_three_scales(
    image: Array, code: Callable[[Array], Array], n_bins: int
) -> Array:
    """Return the logarithm of every stripe's highest counts."""
    maxima = []
    for scale in (1, 2, 4):
        codes = code(downscale_local_mean(image, (scale, scale, 1)[: image.ndim]))
        windows = sliding_window_view(codes, (10, 10))[::5, ::5]
        maxima.append(_histograms(windows, n_bins).max(axis=1).ravel())
    return np.log1p(np.concatenate(maxima))


def _colours(image: Array) -> Array:
    return (8 * rgb2hsv(image)).astype(int).clip(0, 7) @ [64, 8, 1]


def _retinex(image: Array) -> Array:
    """Compare each pixel with its surroundings, to discount the light."""
    image = image + 1 / 255
    blurs = [gaussian(image, sigma, channel_axis=-1) for sigma in (5, 20)]
    ratios = np.log(image) - np.log(blurs).mean(axis=0)
    return (0.5 + (ratios - ratios.mean()) / (4 * ratios.std() + 1e-6)).clip(0, 1)


def _ternary(gray: Array, radius: int) -> Array:
    """Code whether four neighbours are 30% darker, 30% lighter, or neither."""
    shifted = sliding_window_view(np.pad(gray, radius, "edge"), gray.shape)
    around = shifted[[0, -1, radius, radius], [radius, radius, 0, -1]]
    digits = (around < 0.7 * gray) + 2 * (around > 1.3 * gray)
    return np.tensordot([27, 9, 3, 1], digits, 1)
