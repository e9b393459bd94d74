"""Checks on users' hyperparameters and data, with messages that name the cause."""

import warnings
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array, check_random_state, check_X_y, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from rdml._blocks import BLOCK_ENTRIES
from rdml._typing import Array, Seed

# Validation keeps these as they are, so that a large array of pixels is not copied.
NUMBERS = (np.float64, np.float32, np.uint8, np.uint16, np.int16, np.int32, np.int64)
FLOATS = (np.float64, np.float32)
MAX_SQUARE_BYTES = 8e9


def check_number(
    name: str, value: Any, high: float = np.inf, *, auto: bool = False
) -> None:
    """Require a finite number from 0 to `high`, or "auto" if that is allowed."""
    if auto and isinstance(value, str) and value == "auto":
        return
    number = isinstance(value, Real) and not isinstance(value, bool)
    if not (number and 0 <= float(value) <= high and np.isfinite(float(value))):
        span = f"from 0 to {high:g}" if high < np.inf else "that is finite and ≥ 0"
        choice = '"auto" or ' if auto else ""
        raise ValueError(f"{name} must be {choice}a number {span}; got {value!r}.")


def check_positive(name: str, value: Any, *, auto: bool = False) -> None:
    """Require a finite number above 0, or "auto" if that is allowed."""
    check_number(name, value, auto=auto)
    if value == 0:
        raise ValueError(f"{name} must be above 0.")


def check_some_code_survives(alpha: float, zeroing: Array) -> None:
    """Refuse a penalty at or above the one that zeroes each block."""
    if alpha >= zeroing.max() * (1 - 1e-9):
        raise ValueError(
            f"alpha={alpha:g} makes every code zero. On this data it must be below "
            f"{zeroing.max():.3g}."
        )


def check_count(name: str, value: Any, low: int = 1) -> None:
    """Require an integer of at least `low`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < low:
        raise ValueError(f"{name} must be an integer ≥ {low}; got {value!r}.")


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    """Require one of a few values."""
    if np.ndim(value) or value not in choices:
        *others, last = (repr(choice).replace("'", '"') for choice in choices)
        raise ValueError(
            f"{name} must be {', '.join(others)} or {last}; got {value!r}."
        )


def check_metric(model: Any) -> None:
    """Check the hyperparameters that every learner of a metric has."""
    if getattr(model, "n_components", None) is not None:
        check_count("n_components", model.n_components)
    check_number("shrinkage", model.shrinkage, auto=True)
    check_number("strength", model.strength, 1, auto=True)
    check_choice("scale_features", model.scale_features, ("auto", True, False))


def check_indices(indices: Array, n: int, what: str = "rows") -> None:
    """Require the numbers of some of n rows or features."""
    if indices.dtype.kind not in "iu":
        raise ValueError(f"Indices must be integers; got {indices.dtype}.")
    if len(outside := indices[(indices < 0) | (indices >= n)]):
        raise ValueError(
            f"Index {outside[0]} is not among the {n} {what}, from 0 to {n - 1}."
        )


def check_splits(cv: Any, words: tuple[str, ...] = ("auto",)) -> None:
    """Require one of some words, or what scikit-learn might take for `cv`."""
    if isinstance(cv, Real):
        check_count("cv", cv, low=2)
    if isinstance(cv, str) and cv not in words:
        quoted = ", ".join(f'"{word}"' for word in words)
        raise ValueError(
            f"cv must be {quoted}, a number of folds, a splitter or a list of "
            f"splits; got {cv!r}."
        )


def check_flat(X: Any, name: str = "X") -> None:
    """Refuse a stack of images, and say how to flatten it."""
    if getattr(X, "ndim", 2) > 2:
        raise ValueError(
            f"{name} has shape {X.shape}, but must have one row for each sample. "
            f"Flatten a stack of images with {name}.reshape(len({name}), -1), or "
            "describe it by PatchFeatures."
        )


def is_plain(X: Any) -> bool:
    """Tell whether X is a small, finite array, which can skip scikit-learn's checks.

    Those take longer than one query does.
    """
    small = type(X) is np.ndarray and 0 < X.size <= BLOCK_ENTRIES
    return small and X.dtype in NUMBERS and bool(np.isfinite(X).all())


def unmasked(X: Any, name: str = "X", ndim: int = 2) -> Any:
    """Return samples with NaN for any masked entry, and refuse a stack of images."""
    if ndim == 2:
        check_flat(X, name)
    return X.astype(float_type(X)).filled(np.nan) if np.ma.is_masked(X) else X


class Labelled(NamedTuple):
    """Checked training data, without the rows of weight 0."""

    rows: Array
    labels: Array
    weights: Array | None
    groups: Array | None
    cv: Any
    given: Array
    """Which of the rows that were given these are."""
    unit: float = 1.0
    """What the weights that were given have been divided by."""

    @property
    def raw_weights(self) -> Array | None:
        """The weights as given, which unlike `weights` compare across batches."""
        return None if self.weights is None else self.weights * self.unit

    def subset(self, some: Array | slice) -> Labelled:
        """Return some of the rows, in which the user's own splits no longer fit."""
        weights, groups = (each if each is None else each[some] for each in self[2:4])
        rows, labels = self.rows[some], self.labels[some]
        return self._replace(rows=rows, labels=labels, weights=weights, groups=groups)

    def plus(self, new: Labelled) -> Labelled:
        """Add more rows. If there are groups, each new row is a group of its own."""
        raw = [
            np.ones(len(d.rows)) if d.raw_weights is None else d.raw_weights
            for d in (self, new)
        ]
        weights, unit = as_counts(np.concatenate(raw))
        groups = self.groups
        if groups is not None:
            groups = np.r_[groups, groups.max() + 1 + np.arange(len(new.rows))]
        rows = np.vstack([self.rows, new.rows])
        labels = joined_labels(self.labels, new.labels)
        given = np.r_[self.given, new.given]
        return Labelled(rows, labels, weights, groups, "auto", given, unit)


def labelled(
    model: Any, X: Any, y: Any, weights: Any = None, groups: Any = None, **options: Any
) -> Labelled:
    """Check the arguments of a `fit`, with these options of `check_X_y`."""
    if np.ma.is_masked(y):
        raise ValueError("y has masked labels. Leave those samples out.")
    rows, labels = check_X_y(unmasked(X), y, dtype=NUMBERS, estimator=model, **options)
    n, cv = len(rows), getattr(model, "cv", None)
    if groups is not None:
        check_labels(groups := _one_each(np.asarray(groups), n, "groups"), "groups")
        groups = np.unique(groups, return_inverse=True)[1]
    data = Labelled(rows, labels, None, groups, cv, np.ones(n, bool))
    if weights is None:
        return data
    weights, unit = as_counts(check_weights(weights, n))
    return without(data._replace(weights=weights, unit=unit), weights == 0)


def without(data: Labelled, dropped: Array) -> Labelled:
    """Leave out some rows, from the data and from any list of splits."""
    if not dropped.any():
        return data
    cv, numbers = data.cv, np.where(dropped, -1, np.cumsum(~dropped) - 1)
    if not (cv is None or isinstance(cv, Integral) or hasattr(cv, "split")):
        cv = [
            tuple(numbers[part][numbers[part] >= 0] for part in split) for split in cv
        ]
    given = data.given.copy()
    given[data.given] = ~dropped
    return data.subset(~dropped)._replace(cv=cv, given=given)


def check_weights(weights: Any, n: int) -> Array:
    """Return n weights."""
    w = check_array(weights, dtype=float, ensure_2d=False, input_name="sample_weight")
    if _one_each(w, n, "sample_weight").min() < 0 or not w.any():
        raise ValueError("sample_weight must not be negative, nor all zero.")
    return w


def as_counts(w: Array) -> tuple[Array, float]:
    """Return weights and their unit. Whole numbers stay; others get a mean of 1."""
    unit = 1.0 if np.all(w == w.round()) else float(w[w > 0].mean())
    return w / unit, unit


def class_weights(setting: Any, data: Labelled, classes: Array) -> Array:
    """Return a weight for each class, as scikit-learn's `class_weight` asks."""
    if isinstance(setting, str) and setting == "balanced":
        return 1 / np.bincount(np.searchsorted(classes, data.labels), data.weights)
    if not isinstance(setting, Mapping | None):
        raise ValueError(
            f'class_weight must be None, "balanced" or a dict; got {setting!r}.'
        )
    weights = compute_class_weight(setting, classes=classes, y=data.labels)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(
            "class_weight must be finite, and neither negative nor all zero."
        )
    return weights


def _one_each(values: Array, n: int, name: str) -> Array:
    if values.shape != (n,):
        raise ValueError(
            f"{name} must have one entry for each of the {n} samples; got shape "
            f"{values.shape}."
        )
    return values


def integer_seed(random_state: Seed) -> int:
    """Return an integer, so that every part of a fit can make the same draws."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def check_image_shape(image_shape: tuple[int, ...], d: int) -> None:
    """Require (height, width) or (height, width, channels) for rows of d values."""
    if np.size(image_shape) not in (2, 3) or np.prod(image_shape) != d:
        raise ValueError(f"image_shape={image_shape} does not fit rows of {d} values.")


def check_labels(y: Array, name: str = "y") -> None:
    """Require class labels of one kind."""
    if y.dtype == object and len({isinstance(label, str) for label in y}) > 1:
        raise ValueError(
            f"{name} mixes strings with other labels, or has missing labels."
        )
    with warnings.catch_warnings():  # many tiny classes are usual in metric learning
        warnings.filterwarnings("ignore", "The number of unique classes")
        check_classification_targets(y)


def joined_labels(old: Array, new: Array) -> Array:
    """Join the labels of two batches, which must be of one kind."""
    if len({isinstance(label, str) for label in (*old[:1], *new[:1])}) > 1:
        raise ValueError("y mixes strings with the other labels of earlier batches.")
    return np.r_[old, new]


def marks_unlabelled(y: Array) -> bool:
    """Tell whether y holds -1 beside two other classes, none of them negative."""
    others = y[y != -1]
    if len(others) in (0, len(y)):
        return False
    check_labels(others)
    classes = np.unique(others)
    return len(classes) > 1 and (isinstance(classes[0], str) or classes[0] >= 0)


def encode_labels(y: Array) -> Array:
    """Number the classes from 0 in order of first use, if a metric can use them."""
    check_labels(y)
    _, first, inverse = np.unique(y, return_index=True, return_inverse=True)
    if len(first) < 2:
        raise ValueError("y has only one class; a metric needs at least two.")
    if len(first) == len(y):
        raise ValueError(
            "No class in y has two samples, so nothing shows how a class varies."
        )
    if marks_unlabelled(y):
        warnings.warn(
            "The label -1 is taken as a class like the others. If it is one, give it "
            "another number to silence this warning. If it means unlabelled, leave "
            "those samples out, or use RDSTL, which learns from them.",
            stacklevel=3,
        )
    return first.argsort().argsort()[inverse]


def check_size(what: str, n_bytes: int, max_bytes: float) -> None:
    """Refuse to decode more than `max_bytes`."""
    if n_bytes > max_bytes:
        raise ValueError(
            f"{what} would take {n_bytes:,} bytes, above max_bytes={max_bytes:,.0f}. "
            "Read less, or raise max_bytes."
        )


def check_square(what: str, d: int) -> None:
    """Refuse a d×d array beyond the limit."""
    if 8 * d * d > MAX_SQUARE_BYTES:
        raise MemoryError(
            f"{what} would take {8e-9 * d * d:,.0f} GB for {d:,} features, above the "
            f"limit of {MAX_SQUARE_BYTES / 1e9:.0f} GB. Fitting in memory, "
            "transform and pair_distance do not need it."
        )


def similar_pairs(y: Any, n: int, alone: bool = False) -> Array:
    """Return which of n pairs are similar, from labels of ±1, 0/1 or booleans.

    There must be both kinds, unless similar pairs may come `alone`.
    """
    labels = column_or_1d(y)
    if len(labels) != n:
        raise ValueError(f"There are {n} pairs, but {len(labels)} labels.")
    found = set(labels.tolist())
    if not (found <= {-1, 1} or found <= {0, 1}):
        raise ValueError(
            "y must hold 1 for similar pairs, and either -1 or 0 for the others, or "
            f"booleans; got {sorted(found, key=str)[:5]}."
        )
    if len(found) < 2 and not (alone and 1 in found):
        raise ValueError("y must hold both similar and dissimilar pairs.")
    return labels == 1


def float_type(X: Array) -> type:
    """Return the type of a result: float32 for float32 input, and else float64."""
    return np.float32 if X.dtype == np.float32 else np.float64
