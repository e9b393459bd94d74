"""Damage images in ways that keep their class, to learn what a metric should ignore.

A stack of images has the shape (n, height, width, channels). No function changes it.
"""

import numpy as np
from numpy.random import RandomState
from scipy.ndimage import gaussian_filter, rotate

from rdml._typing import Array

SHIFT = 1 / 16  # of the side, so two pixels of 32
BLUR = 1 / 32
NOISE = 0.1  # of the range of values
COVERED = 0.25


def shifted(images: Array, most: int, rng: RandomState) -> Array:
    """Move each image by up to `most` pixels along each axis, repeating its border.

    Parameters
    ----------
    images : ndarray of shape (n, height, width, channels)
    most : int
    rng : RandomState

    Returns
    -------
    ndarray of the same shape
    """
    rows, columns = (
        (np.arange(n) + rng.randint(-most, most + 1, (len(images), 1))).clip(0, n - 1)
        for n in images.shape[1:3]
    )
    each = np.arange(len(images))[:, None, None]
    return images[each, rows[:, :, None], columns[:, None]]


def rotated(images: Array, most: float, rng: RandomState) -> Array:
    """Turn each image by up to `most` degrees either way, repeating its border.

    Parameters
    ----------
    images : ndarray of shape (n, height, width, channels)
    most : float
    rng : RandomState

    Returns
    -------
    ndarray of the same shape
    """
    each = zip(images, rng.uniform(-most, most, len(images)), strict=True)
    return np.array(
        [rotate(*two, reshape=False, order=1, mode="nearest") for two in each]
    )


def blurred(images: Array, sigma: float) -> Array:
    """Blur by a Gaussian whose standard deviation is `sigma` pixels.

    Parameters
    ----------
    images : ndarray of shape (n, height, width, channels)
    sigma : float

    Returns
    -------
    ndarray of the same shape
    """
    return gaussian_filter(images, sigma, mode="nearest", axes=(1, 2))


def noisy(images: Array, sigma: float, rng: RandomState) -> Array:
    """Add Gaussian noise of `sigma` times the range of values, and keep to that range.

    Parameters
    ----------
    images : ndarray
    sigma : float
    rng : RandomState

    Returns
    -------
    ndarray of the same shape
    """
    low, high = images.min(), images.max()
    noise = sigma * (high - low) * rng.standard_normal(images.shape)
    return (images + noise).clip(low, high)


def covered(
    images: Array, cover: Array | float, fraction: float, rng: RandomState
) -> Array:
    """Replace a block of each image, of its own proportions, at a random place.

    Parameters
    ----------
    images : ndarray of shape (n, height, width, channels)
    cover : ndarray, broadcast to that shape
        What shows in the block: a shade, or other images.
    fraction : float
        Of the area, as nearly as whole pixels allow.
    rng : RandomState

    Returns
    -------
    ndarray of the same shape
    """
    (height, width), inside = images.shape[1:3], np.zeros(images.shape, bool)
    tall = max(1, round(height * fraction**0.5))
    wide = min(width, round(fraction * height * width / tall))
    if not wide:  # the image is too thin for its proportions to be kept
        tall, wide = round(fraction * height * width), 1
    for mask in inside:
        top, left = rng.randint(height - tall + 1), rng.randint(width - wide + 1)
        mask[top : top + tall, left : left + wide] = True
    return np.where(inside, cover, images)


def copies(images: Array, rng: RandomState) -> Array:
    """Shift every image. Add noise, blur, a plain block or a pasted one, in turn.

    Parameters
    ----------
    images : ndarray of shape (n, height, width, channels)
        At least four.
    rng : RandomState

    Returns
    -------
    ndarray of the same shape
    """
    side = np.sqrt(np.prod(images.shape[1:3]))
    result = shifted(images, round(SHIFT * side), rng)
    a, b, c, d = (result[i::4] for i in range(4))
    shades = rng.uniform(images.min(), images.max(), (len(c), 1, 1, 1))
    others = rng.permutation(images)[: len(d), ::-1, ::-1]
    a[:], b[:] = noisy(a, NOISE, rng), blurred(b, BLUR * side)
    c[:], d[:] = covered(c, shades, COVERED, rng), covered(d, others, COVERED, rng)
    return result
