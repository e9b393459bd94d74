"""Read the MATLAB files in which many benchmarks circulate."""

import os
import zlib
from math import prod
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.io import matlab
from sklearn.utils import Bunch

from rdml._typing import Array
from rdml._validation import check_size

USUAL_KEYS = (("fea", "gnd"), ("X", "Y"), ("X", "y"))
# What SciPy raises for a file that is damaged, or is not a MATLAB file.
UNREADABLE = (
    matlab.MatReadError,
    OSError,
    ValueError,
    IndexError,
    TypeError,
    zlib.error,
)


def load_mat(
    path: str | os.PathLike[str],
    *,
    keys: tuple[str, str] | None = None,
    samples: str | None = None,
    max_bytes: float = 4e9,
    return_X_y: bool = False,
) -> Bunch | tuple[Array, Array]:
    """Read a matrix of samples and its labels from a .mat file up to version 7.

    Values and their order are left as stored. MATLAB flattens images column by
    column, so show a row with ``row.reshape(height, width, order="F")``.

    Parameters
    ----------
    path : path-like
    keys : (str, str), optional
        The names of the samples and the labels. By default ``fea`` and ``gnd``, or
        ``X`` and ``Y`` (or ``y``).
    samples : {"rows", "columns"}, optional
        How the samples are stored. The number of labels tells, and ``fea`` has them
        as rows, so this is needed only for another matrix that is square.
    max_bytes : float, default=4e9
        Refuse, before reading them, samples that would exceed this as float64.
    return_X_y : bool, default=False
        Return ``(data, target)`` alone.

    Returns
    -------
    Bunch
        ``data`` : dense, of shape (n, d). ``target`` : of shape (n,).
    """
    if samples not in (None, "rows", "columns"):
        raise ValueError(f'samples must be "rows" or "columns"; got {samples!r}.')
    with Path(path).expanduser().open("rb") as file:
        try:
            shapes = {name: shape for name, shape, _ in matlab.whosmat(file)}
            keys = _choose_keys(shapes, keys)
            check_size(f"'{keys[0]}'", 8 * prod(shapes[keys[0]]), max_bytes)
            stored = matlab.loadmat(file, variable_names=keys)
            target = _label_vector(stored[keys[1]], keys[1])
            data = _sample_rows(stored[keys[0]], keys[0], len(target), samples)
        except NotImplementedError as error:
            raise ValueError(
                f"{path} is a version 7.3 file. In MATLAB, load it and save it again "
                "with save('name.mat', '-v7')."
            ) from error
        except UNREADABLE as error:
            raise ValueError(
                f"Cannot read {path} as a .mat data set: {error}"
            ) from error
    return (data, target) if return_X_y else Bunch(data=data, target=target)


def _choose_keys(
    shapes: dict[str, tuple[int, ...]], keys: tuple[str, str] | None
) -> tuple[str, str]:
    wanted = [keys] if keys else USUAL_KEYS
    found = [pair for pair in wanted if set(pair) <= shapes.keys()]
    if len(found) != 1:
        raise ValueError(
            f"expected one of {', '.join(map('/'.join, wanted))}, but its variables "
            f"are {', '.join(shapes)}. Name two with keys=(samples, labels)."
        )
    return found[0]


def _label_vector(stored: Array, key: str) -> Array:
    if (
        sparse.issparse(stored)
        or stored.size != max(stored.shape)
        or stored.dtype.names
    ):
        raise ValueError(f"'{key}' of shape {stored.shape} is not a vector of labels.")
    labels = stored.ravel()
    if labels.dtype == object:  # a cell array
        if any(cell.size != 1 for cell in labels):
            raise ValueError(f"each cell of '{key}' must hold one label.")
        labels = np.array([cell.item() for cell in labels])
    # The rows of a character matrix are padded with spaces.
    return np.char.rstrip(labels) if labels.dtype.kind == "U" else labels


def _sample_rows(stored: Array, key: str, n: int, samples: str | None) -> Array:
    if stored.ndim != 2 or stored.dtype.kind not in "biuf":
        raise ValueError(f"'{key}' is not a two-dimensional matrix of real numbers.")
    if samples is None and stored.shape == (n, n) and key != "fea":
        raise ValueError(f"'{key}' is square; pass samples='rows' or 'columns'.")
    data = sparse.csr_array(stored).toarray() if sparse.issparse(stored) else stored
    if samples == "columns" or (samples is None and len(data) != n):
        data = data.T
    if len(data) != n:
        raise ValueError(f"'{key}' of shape {stored.shape} does not match {n} labels.")
    return np.ascontiguousarray(data)
