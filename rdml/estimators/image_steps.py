"""The steps that `RDMLClassifier.pipeline_` has only for a stack of images.

Like those of :mod:`rdml.estimators.steps`, each can be cloned, refitted or used alone.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, clone
from sklearn.utils import Tags, check_random_state

from rdml import _stacks, _validation, damage, edges, patches
from rdml._typing import Array, Seed
from rdml.estimators.patch_features import PatchFeatures
from rdml.estimators.rdml import RDML
from rdml.estimators.steps import Step
from rdml.neighbours import joined
from rdml.scatter import variance
from rdml.selection.classifier import PIXEL_WEIGHT
from rdml.selection.samples import shuffled_distinct

N_COPIES, COPIES_OF_EACH = 1500, 8  # more hardly change the leading axes
N_AXES = 200  # the damping hardly touches later ones
RIDGE = 5.0  # an axis with this many times the mean variance of damage is half ignored
SIZE = 64  # larger images are shrunk to SIZE² pixels


class Flatten(ClassNamePrefixFeaturesOutMixin, Step):
    """Turn each image into a row, and refuse any of another size.

    Attributes
    ----------
    image_shape_ : (height, width, channels)
    """

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Note the shape of a stack of images; `y` is ignored."""
        self.image_shape_ = _stacks.image_shape(np.shape(_stacks.as_array(X)))
        self.n_features_in_ = self._n_features_out = int(np.prod(self.image_shape_))
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return (n, height · width · channels) rows, given those or a stack."""
        return super().transform(_stacks.flattened(X, self.image_shape_))

    def _apply(self, rows: Array) -> Array:
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


class ImageFeatures(ClassNamePrefixFeaturesOutMixin, Step):
    """Give features that ignore common damage, and after them the pixels.

    `fit` makes :func:`~rdml.damage.copies` of the images, and finds the directions in
    which those move the features. `transform` turns these directions down, by
    :func:`rdml.edges.sharpen`. Images are first shrunk to at most 64² pixels, or to
    the `max_size` of `features` if it has one.

    Parameters
    ----------
    image_shape : (height, width, channels)
        That of a row.
    features : transformer of stacks, optional
        By default ``PatchFeatures()``.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    features_ : transformer
    variances_ : ndarray of shape (r,)
    axes_ : ndarray of shape (n_features, r)
        The leading eigenvalues and eigenvectors of the changes' second moment.
    eps_ : float
        The variance at which an axis loses half of its squared length.
    n_pixels_ : int
        The number of columns, at the end of the output, that are pixels.
    """

    def __init__(
        self, image_shape: tuple[int, ...], features: Any = None, random_state: Seed = 0
    ) -> None:
        self.image_shape = image_shape
        self.features = features
        self.random_state = random_state

    def _learn(self, rows: Array) -> None:
        _validation.check_image_shape(self.image_shape, rows.shape[1])
        rng = check_random_state(self.random_state)
        images = self._shrunk(rows[shuffled_distinct(rows, rng)[:N_COPIES]])
        default = PatchFeatures(random_state=self.random_state, verbose=False)
        features = clone(default if self.features is None else self.features)
        plain = _gray_or_colour(images)
        clean = np.asarray(features.fit(plain, None).transform(plain))
        # In runs, so that an image's copies are of all kinds.
        which = np.arange(len(images)).repeat(COPIES_OF_EACH)
        which = which[:: 1 + (len(which) - 1) // N_COPIES]
        copies = _gray_or_colour(damage.copies(images[which], rng))
        changes = np.asarray(features.transform(copies)) - clean[which]
        self.variances_, self.axes_ = edges.leading_axes(changes, N_AXES)
        self.eps_ = RIDGE * variance(changes) / changes.size or 1
        self.features_, self.n_pixels_ = features, images[0].size
        self._n_features_out = clean.shape[1] + self.n_pixels_

    def _apply(self, rows: Array) -> Array:
        images = self._shrunk(rows)
        F = np.asarray(self.features_.transform(_gray_or_colour(images)))
        F = edges.sharpen(F.T, self.variances_, self.axes_, self.eps_).T
        pixels = images.reshape(len(rows), -1)
        return np.hstack([F, pixels], dtype=_validation.float_type(rows))

    def _shrunk(self, rows: Array) -> Array:
        images: Array = rows.astype(_validation.float_type(rows), copy=False)
        images = images.reshape(len(rows), *self.image_shape[:2], -1)
        return patches.shrink(images, getattr(self.features, "max_size", SIZE))


class JoinedMetric(ClassNamePrefixFeaturesOutMixin, Step):
    """Learn one metric of the features and one of the pixels, and add their cosines.

    Parameters
    ----------
    n_pixels : int
        The number of columns, at the end of a row, that are pixels.
    pixel_weight : float, default=0.45
        The weight of their cosine, where that of the features has weight 1.
    metric : RDML, optional
        Cloned for each of the two. By default ``RDML()``.

    Attributes
    ----------
    features_, pixels_ : RDML
    """

    def __init__(
        self,
        n_pixels: int,
        pixel_weight: float = PIXEL_WEIGHT,
        metric: RDML | None = None,
    ) -> None:
        self.n_pixels = n_pixels
        self.pixel_weight = pixel_weight
        self.metric = metric

    def fit(  # type: ignore[override]
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from (n_samples, n_features) samples, with their labels and weights."""
        _stacks.check_weight(self.pixel_weight)
        rows = _validation.labelled(self, X, y).rows
        self.features_, self.pixels_ = (
            clone(self.metric or RDML()).fit(view, y, sample_weight)
            for view in np.hsplit(rows, [-self.n_pixels])
        )
        self._note_input(X, rows)
        return self

    def _apply(self, rows: Array) -> Array:
        features, pixels = np.hsplit(rows, [-self.n_pixels])
        views = self.features_._apply(features), self.pixels_._apply(pixels)
        return joined(*views, self.pixel_weight)

    @property
    def _n_features_out(self) -> int:
        return self.features_._n_features_out + self.pixels_._n_features_out


def _gray_or_colour(images: Array) -> Array:
    """Drop a single channel, as users' own transformers would expect."""
    return images[..., 0] if images.shape[3] == 1 else images
