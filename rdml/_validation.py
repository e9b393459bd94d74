"""Checks on users' settings and data, with messages that name the cause."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from rdml._typing import Array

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
    """Check the settings that RDML and RDMLPairs share."""
    if model.n_components is not None:
        check_count("n_components", model.n_components)
    check_number("shrinkage", model.shrinkage, auto=True)
    check_number("strength", model.strength, 1, auto=True)
    check_choice("scale_features", model.scale_features, ("auto", True, False))


def check_indices(indices: Array, n: int) -> None:
    """Require row numbers of an array of n rows."""
    if indices.dtype.kind not in "iu":
        raise ValueError(f"Indices must be integers; got {indices.dtype}.")
    if len(outside := indices[(indices < 0) | (indices >= n)]):
        raise ValueError(
            f"Index {outside[0]} is not among the {n} rows, from 0 to {n - 1}."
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
            f"Flatten a stack of images with {name}.reshape(len({name}), -1)."
        )


def new_rows(model: Any, X: Any, dtype: Any = NUMBERS, nan: bool = False) -> Array:
    """Return samples as an (n, d) array, if they have a fitted model's features."""
    check_flat(X)
    finite = "allow-nan" if nan else True
    return validate_data(model, X, dtype=dtype, ensure_all_finite=finite, reset=False)


def check_image_shape(image_shape: tuple[int, ...], d: int) -> None:
    """Require (height, width) or (height, width, channels) for rows of d values."""
    if np.size(image_shape) not in (2, 3) or np.prod(image_shape) != d:
        raise ValueError(f"image_shape={image_shape} does not fit rows of {d} values.")


def check_labels(y: Array) -> None:
    """Require class labels of one kind."""
    if y.dtype == object and len({isinstance(label, str) for label in y}) > 1:
        raise ValueError("y mixes strings with other labels, or has missing labels.")
    with warnings.catch_warnings():  # many tiny classes are usual in metric learning
        warnings.filterwarnings("ignore", "The number of unique classes")
        check_classification_targets(y)


def encode_labels(y: Array) -> Array:
    """Replace each label by the row of its first use, so that names never matter."""
    check_labels(y)
    _, first, inverse = np.unique(y, return_index=True, return_inverse=True)
    if len(first) < 2:
        raise ValueError("y has only one class; a metric needs at least two.")
    if len(first) == len(y):
        raise ValueError(
            "No class in y has two samples, so nothing shows how a class varies."
        )
    return first[inverse]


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


def similar_pairs(y: Any, n: int) -> Array:
    """Return which of n pairs are similar, from labels of ±1, 0/1 or booleans."""
    labels = column_or_1d(y)
    if len(labels) != n:
        raise ValueError(f"There are {n} pairs, but {len(labels)} labels.")
    found = set(labels.tolist())
    if not (found <= {-1, 1} or found <= {0, 1}):
        raise ValueError(
            "y must hold 1 for similar pairs, and either -1 or 0 for the others, or "
            f"booleans; got {sorted(found, key=str)[:5]}."
        )
    if len(found) < 2:
        raise ValueError("y must hold both similar and dissimilar pairs.")
    return labels == 1


def float_type(X: Array) -> type:
    """Return the type of a result: float32 for float32 input, and else float64."""
    return np.float32 if X.dtype == np.float32 else np.float64
