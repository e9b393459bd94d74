"""Describe an image by how strongly its patches resemble some atoms, and where.

The steps follow Coates, Ng and Lee (2011): normalise and whiten every small patch, code
it against a dictionary, and pool the codes on a grid. A stack of images has the shape
(n, height, width, channels). Patches are columns.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rdml._typing import Array
from rdml.neighbours import unit_rows

FLOOR = 0.05  # of an image's mean patch variance; flat patches would be all noise
RIDGE = 24  # the finest detail would be all noise too
THRESHOLD = 1.0  # standard deviations of the responses
SPAN = 1.9  # standard deviations of the ink, from its centre to the grid's edge
REACH = 1.5  # cells; a pen wanders further than the parts of a photographed thing do
FAINT = 0.25  # of the strongest ink; anything fainter does not place the grid


def extract(images: Array, size: int) -> Array:
    """Return the size×size patch around every pixel, with the border repeated outward.

    Parameters
    ----------
    images : ndarray of shape (n, height, width, channels)
    size : int

    Returns
    -------
    ndarray of shape (channels · size², n, height, width)
    """
    border = (size // 2, (size - 1) // 2)
    padded = np.pad(np.moveaxis(images, 3, 0), [(0, 0), (0, 0), border, border], "edge")
    windows = sliding_window_view(padded, (size, size), axis=(2, 3))
    return windows.transpose(0, 4, 5, 1, 2, 3).reshape(-1, *images.shape[:3])


def normalise(P: Array, floor: float = FLOOR) -> Array:
    """Return (p − mean)/√(v + floor·v̄) for each patch p.

    Here v is the patch's variance, and v̄ is the mean of v over its image. So neither
    the image's brightness nor its contrast changes the result.

    Parameters
    ----------
    P : ndarray of shape (d, n, height, width)
    floor : float, default=0.05

    Returns
    -------
    ndarray of the same shape
    """
    P = P - P.mean(axis=0)
    v = np.einsum("d...,d...->...", P, P) / len(P)
    P /= np.sqrt(v + floor * v.mean(axis=(1, 2), keepdims=True) + 1e-12)
    return P


def whitening(P: Array, ridge: float = RIDGE) -> Array:
    """Return the ZCA matrix (C + εI)^−½, where C is the patches' second moment.

    Parameters
    ----------
    P : ndarray of shape (d, m)
    ridge : float, default=24
        ε is ridge/d times the mean eigenvalue of C. A filter of more pixels averages
        more noise away, and so can afford finer detail.

    Returns
    -------
    ndarray of shape (d, d)
    """
    c, Q = np.linalg.eigh(P @ P.T / P.shape[1])
    return Q / np.sqrt(c + ridge / len(c) * c.mean()) @ Q.T


def kmeans_step(Z: Array, D: Array) -> Array:
    """Take one step of spherical k-means, which never raises ‖Z − DA‖².

    Each patch is coded by the one atom that suits it best, with either sign. Each atom
    then moves to the direction of its column of ZAᵀ + D.

    Parameters
    ----------
    Z : ndarray of shape (d, m)
        Whitened patches.
    D : ndarray of shape (d, k)
        Atoms of length 1.

    Returns
    -------
    ndarray of shape (d, k)
    """
    responses = Z.T @ D
    best = np.abs(responses).argmax(axis=1, keepdims=True)
    A = responses * (best == np.arange(D.shape[1]))
    return unit_rows((Z @ A + D).T).T  # adding D keeps an unused atom where it is


def encode(responses: Array, threshold: float = THRESHOLD) -> tuple[Array, Array]:
    """Soft-threshold, and keep the signs apart, so that pooling cannot cancel them.

    Parameters
    ----------
    responses : ndarray
    threshold : float, default=1

    Returns
    -------
    positive, negative : ndarrays of the same shape
        [r − t]₊ and [−r − t]₊.
    """
    return np.maximum(responses - threshold, 0), np.maximum(-threshold - responses, 0)


def cells(
    centre: Array | float, extent: Array | float, count: int, n: int, reach: float = 1
) -> Array:
    """Return triangular weights that average n pixels into some overlapping cells.

    Parameters
    ----------
    centre, extent : float, or ndarray of shape (n_images,)
        The middle and the length of the row of cells, where pixel i is at i.
    count : int
        The number of cells.
    n : int
    reach : float, default=1
        How many cells away from its middle a cell's weight falls to 0.

    Returns
    -------
    ndarray of shape (count, n) or (n_images, count, n)
    """
    centre, step = np.array([centre, np.divide(extent, count)])[..., None, None]
    middles = centre + step * (np.arange(count)[:, None] - (count - 1) / 2)
    width = np.maximum(reach * step, 1)
    weights = np.maximum(1 - np.abs(np.arange(n) - middles) / width, 0) / width
    return weights.astype(np.float32)


def pool(maps: Array, down: Array, across: Array) -> Array:
    """Take the weighted sums of :func:`cells` down each map, and then across it.

    Parameters
    ----------
    maps : ndarray of shape (n, height, width, k)
    down : ndarray of shape (a, height) or (n, a, height)
    across : ndarray of shape (b, width) or (n, b, width)

    Returns
    -------
    ndarray of shape (n, a, b, k)
    """
    n, height, width, k = maps.shape
    strips = (down @ maps.reshape(n, height, -1)).reshape(n, -1, width, k)
    return across[..., None, :, :] @ strips


def even_cells(count: int, n: int) -> Array:
    """Return :func:`cells` that cover all n pixels, with weights that sum to 1.

    Parameters
    ----------
    count, n : int

    Returns
    -------
    ndarray of shape (count, n)
    """
    weights = cells((n - 1) / 2, n, count, n)
    return weights / weights.sum(axis=1, keepdims=True)


def ink(images: Array) -> Array:
    """Return how far each pixel is from its image's median, from 0 to 1.

    Parameters
    ----------
    images : ndarray of shape (n, height, width, channels)

    Returns
    -------
    ndarray of shape (n, height, width)
    """
    paper = np.median(images, axis=(1, 2), keepdims=True)
    distance = np.abs(images - paper).max(axis=3)
    return distance / distance.max(axis=(1, 2), keepdims=True).clip(1e-12)


def centred_cells(images: Array, count: int) -> list[Array]:
    """Place each drawing's cells by the mean and the spread of its ink.

    The extent along an axis is the geometric mean of the spread along it, and the
    spread over both. So a thin stroke is not stretched to a square.

    Parameters
    ----------
    images : ndarray of shape (n, height, width, channels)
    count : int

    Returns
    -------
    down, across : ndarrays of shape (n, count, height) and (n, count, width)
    """
    mass, moments = np.maximum(ink(images) - FAINT, 1e-9), []
    for profile in mass.sum(axis=2), mass.sum(axis=1):
        x, p = np.arange(profile.shape[1]), profile / profile.sum(axis=1)[:, None]
        moments.append((p @ x, p @ x**2 - (p @ x) ** 2 + 0.25, len(x)))
    both = (moments[0][1] + moments[1][1]) / 2
    return [
        cells(m, 2 * SPAN * (v * both) ** 0.25, count, n, REACH) for m, v, n in moments
    ]


def shrink(images: Array, size: int) -> Array:
    """Average images down to at most size² pixels, and keep their proportions.

    Parameters
    ----------
    images : ndarray of shape (n, height, width, channels)
    size : int

    Returns
    -------
    ndarray of shape (n, new height, new width, channels)
    """
    sides = images.shape[1:3]
    if (ratio := size / np.sqrt(np.prod(sides))) >= 1:
        return images
    return pool(images, *(even_cells(max(int(ratio * n), 1), n) for n in sides))


def respond(images: Array, filters: Array) -> Array:
    """Return the inner product of each normalised patch with each filter.

    Parameters
    ----------
    images : ndarray of shape (n, height, width, channels)
    filters : ndarray of shape (k, channels, size, size)
        The atoms, times the whitening matrix.

    Returns
    -------
    ndarray of shape (n, height, width, k)
    """
    P = normalise(extract(images, filters.shape[-1]))
    responses = P.reshape(len(P), -1).T @ filters.reshape(len(filters), -1).T
    return responses.reshape(*images.shape[:3], -1)


def features(images: Array, filters: Array, grid: int, centre: bool) -> Array:
    """Code and pool, take square roots, and scale each image's features to length 1.

    Parameters
    ----------
    images : ndarray of shape (n, height, width, channels)
    filters : ndarray of shape (k, channels, size, size)
    grid : int
        The number of cells along each side.
    centre : bool
        Whether the grid follows the ink.

    Returns
    -------
    ndarray of shape (n, grid² · 2k)
    """
    if centre:
        weights = centred_cells(images, grid)
    else:
        weights = [even_cells(grid, n) for n in images.shape[1:3]]
    pooled = [pool(codes, *weights) for codes in encode(respond(images, filters))]
    return unit_rows(np.sqrt(np.concatenate(pooled, axis=3)).reshape(len(images), -1))
