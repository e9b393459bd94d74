"""The PatchFeatures estimator: image features, learned from unlabelled pictures."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from rdml import _stacks, _validation, patches
from rdml._blocks import assembled, batches, evenly
from rdml._typing import Array, Seed
from rdml.estimators._base import Estimator
from rdml.estimators.dictionary import RobustDictionaryLearning
from rdml.neighbours import unit_rows
from rdml.selection.samples import shuffled_distinct

N_IMAGES, N_PATCHES, N_STEPS = 200, 20_000, 10  # more hardly change the atoms
BLOCK_PIXELS = 4096  # the responses of so many stay in the cache
LARGEST_PATCH = 32  # the whitening costs the sixth power of this
PAPER = 2 / 3  # of a drawing is blank


class PatchFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Learn a dictionary of patches from any pictures, and pool their codes.

    This is self-taught learning as Raina et al. (2007) meant it, by the recipe in
    :mod:`rdml.patches`. The features change little under a small shift, and not at all
    with brightness or contrast. Noise and blur do change them; given a stack of images,
    :class:`RDMLClassifier` learns to ignore those too.

    Parameters
    ----------
    n_atoms : int or "auto", default="auto"
    patch_size : int or "auto", default="auto"
        The height and width of a patch, from 2 to 32 pixels. Larger images have room
        for more detail, so for training images of s² pixels, "auto" takes 2s atoms of
        size √s. That is 64 of size 6 at 32×32, and 128 of size 8 at 64×64.
    grid : int, default=6
        The codes are pooled in grid × grid overlapping cells.
    atoms : {"kmeans", "l21", "random"}, default="kmeans"
        How the atoms are found: by spherical k-means, by
        :class:`RobustDictionaryLearning`, or by chance. "l21" keeps only the atoms that
        pay for themselves, and so fewer than a patch has values.
    centre : bool or "auto", default="auto"
        Whether the grid follows the position and size of each image's ink. "auto" does
        so if two thirds of the training pixels are blank, as in handwriting.
    max_size : int, default=64
        An image of more than max_size² pixels is first shrunk to that many, so that a
        patch covers a useful part of it.
    random_state : int, RandomState or None, default=0
        Draws the patches and the first atoms.
    verbose : bool, default=True
        Show a progress bar once the work has taken two seconds.

    Attributes
    ----------
    atoms_ : ndarray of shape (n_atoms, channels, patch_size, patch_size)
        Of length 1, in the space of whitened patches.
    filters_ : ndarray of the same shape
        The atoms with the whitening folded in, scaled so that their responses to the
        training patches have a standard deviation of 1.
    centre_ : bool

    Examples
    --------
    >>> from rdml import PatchFeatures, datasets
    >>> garments = datasets.load_fashion_mnist().images
    >>> PatchFeatures().fit(garments).transform(datasets.load_orl().images).shape
    (400, 4032)
    """

    def __init__(
        self,
        n_atoms: int | str = "auto",
        *,
        patch_size: int | str = "auto",
        grid: int = 6,
        atoms: str = "kmeans",
        centre: bool | str = "auto",
        max_size: int = 64,
        random_state: Seed = 0,
        verbose: bool = True,
    ) -> None:
        self.n_atoms = n_atoms
        self.patch_size = patch_size
        self.grid = grid
        self.atoms = atoms
        self.centre = centre
        self.max_size = max_size
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn the whitening and the atoms.

        Parameters
        ----------
        X : array-like of shape (n, height, width) or (n, height, width, 3)
            Any pictures, on any scale of values. Pairs of them, with a 2 after the n,
            are taken too, so that :class:`RDMLPairs` can follow in a pipeline.
        y : ignored

        Returns
        -------
        self
        """
        self._check_settings()
        rng = check_random_state(self.random_state)
        images = self._in_blocks(
            np.asarray, evenly(_stacks.images(X)[0], 25 * N_IMAGES)
        )
        some = shuffled_distinct(images.reshape(len(images), -1), rng)
        images = images[some[:N_IMAGES]]
        side = max(np.sqrt(images[0, ..., 0].size), 8)
        k = round(2 * side) if self.n_atoms == "auto" else int(self.n_atoms)
        size = round(side**0.5) if self.patch_size == "auto" else int(self.patch_size)
        share = N_PATCHES // len(images)
        P = np.hstack([_some_patches(image, size, share, rng) for image in images])
        if not P.any():
            raise ValueError(
                "Every image is of one shade, so there is nothing to learn."
            )

        W = patches.whitening(P)
        D = self._atoms(W @ P, k, rng)
        filters = D.T @ W / (D.T @ W @ P).std()
        shape = (-1, images.shape[3], size, size)
        self.atoms_ = D.T.reshape(shape)
        self.filters_ = filters.reshape(shape).astype(np.float32)
        ink = patches.ink(images)
        dark = np.quantile(ink, 0.99, axis=(1, 2), keepdims=True)  # not a hot pixel
        blank = np.mean(ink <= 0.05 * dark) > PAPER
        self.centre_ = bool(blank if self.centre == "auto" else self.centre)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Describe each image, a few at a time.

        Parameters
        ----------
        X : array-like of shape (n, height, width) or (n, height, width, 3)
            Gray or colour as in `fit`, but of any size; or pairs, as in `fit`.

        Returns
        -------
        float32 ndarray of shape (n, 2 · n_atoms · grid²), or (n, 2, that) for pairs
            Of length 1, or 0 for an image of one shade.
        """
        check_is_fitted(self, "filters_")
        images, lead = _stacks.images(X)
        if images.shape[3] != self.filters_.shape[1]:
            given, fitted = ("gray", "colour")[:: 1 if images.shape[3] == 1 else -1]
            raise ValueError(f"X is {given}, but the atoms were learned in {fitted}.")
        settings = self.filters_, self.grid, self.centre_
        rows = self._in_blocks(lambda some: patches.features(some, *settings), images)
        return rows.reshape(*lead, -1)

    def _in_blocks(self, work: Callable[[Array], Array], images: Array) -> Array:
        """Return work(images), once they are shrunk and their values span 0 to 1."""

        def prepared(block: Array) -> Array:
            some: Array = block.astype(_validation.float_type(block))
            some -= some.min(axis=(1, 2, 3), keepdims=True)
            top = some.max(axis=(1, 2, 3), keepdims=True)
            some /= np.where(top, top, 1)
            return patches.shrink(some.astype(np.float32, copy=False), self.max_size)

        blocks = batches(len(images), max(BLOCK_PIXELS // images[0, ..., 0].size, 1))
        bar = tqdm(blocks, "patches", delay=2, disable=not self.verbose)
        result = assembled(lambda block: work(prepared(block)), [images], bar)
        return result.astype(np.float32, copy=False)

    def _atoms(self, Z: Array, k: int, rng: np.random.RandomState) -> Array:
        """Return (d, k) unit atoms for (d, m) whitened patches."""
        if self.atoms == "l21":
            learner = RobustDictionaryLearning(k, random_state=rng).fit(Z.T)
            return learner.components_[learner.support_[0]].T
        D = unit_rows(rng.standard_normal((k, len(Z)))).T
        for _ in range(N_STEPS if self.atoms == "kmeans" else 0):
            D = patches.kmeans_step(Z, D)
        return D

    def _check_settings(self) -> None:
        _validation.check_count("grid", self.grid)
        _validation.check_count("max_size", self.max_size)
        for name, least in ("n_atoms", 1), ("patch_size", 2):
            if getattr(self, name) != "auto":
                _validation.check_count(name, getattr(self, name), least)
        if self.patch_size != "auto" and int(self.patch_size) > LARGEST_PATCH:
            raise ValueError(
                f"patch_size={self.patch_size} is above the limit of {LARGEST_PATCH}. "
                "To cover more of each image, lower max_size."
            )
        _validation.check_choice("atoms", self.atoms, ("kmeans", "l21", "random"))
        _validation.check_choice("centre", self.centre, ("auto", True, False))

    @property
    def _n_features_out(self) -> int:
        return 2 * len(self.filters_) * self.grid**2

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _some_patches(image: Array, size: int, m: int, rng: np.random.RandomState) -> Array:
    """Draw up to m normalised patches of one image, as columns."""
    P = patches.normalise(patches.extract(image[None], size))
    P = P.reshape(len(P), -1)
    return P[:, rng.permutation(P.shape[1])[:m]].astype(float)
