"""Read the MATLAB files in which many benchmarks circulate."""

import os
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import IO

import numpy as np
from scipy import sparse
from scipy.io import matlab
from sklearn.utils import Bunch

from rdml._typing import Array
from rdml._validation import check_size

USUAL_KEYS = (("fea", "gnd"), ("X", "Y"), ("X", "y"))
# MATLAB's classes, which it saves in the narrowest type that holds their values.
NUMBERS = ("double", "single", "int16", "int32", "int64", "uint16", "uint32", "uint64")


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
        ``data`` : dense, of shape (n, d), and of the type that it has in MATLAB, so
        float64 for doubles. ``target`` : of shape (n,); int64 if the file stores
        integers.
    """
    if samples not in (None, "rows", "columns"):
        raise ValueError(f'samples must be "rows" or "columns"; got {samples!r}.')
    with Path(path).expanduser().open("rb") as file:
        try:
            variables = _variables(file)
            keys = _choose_keys([name for name, _, _ in variables], keys)
            shape, kind = {name: (s, k) for name, s, k in variables}[keys[0]]
            check_size(f"'{keys[0]}'", 8 * prod(shape), max_bytes)
            # Not mat_dtype=True, which drops imaginary parts.
            stored = matlab.loadmat(file, variable_names=keys, spmatrix=False)
            target = _label_vector(stored[keys[1]], keys[1])
            data = _sample_rows(stored[keys[0]], keys[0], len(target), samples)
            if kind in NUMBERS or kind == "sparse":
                data = data.astype(float if kind == "sparse" else kind, copy=False)
        except NotImplementedError as error:
            raise ValueError(
                f"{path} is a version 7.3 file. In MATLAB, load it and save it again "
                "with save('name.mat', '-v7')."
            ) from error
        except Exception as error:  # SciPy has many errors for a damaged file
            raise ValueError(
                f"Cannot read {path} as a .mat data set: {error}"
            ) from error
    return (data, target) if return_X_y else Bunch(data=data, target=target)


def _variables(file: IO[bytes]) -> list[tuple[str, tuple[int, ...], str]]:
    """Return the name, shape and class of each variable that SciPy can read."""
    try:
        return matlab.whosmat(file)
    except TypeError:  # it trips on strings, tables and other objects
        readable = []
        for _, part in matlab.varmats_from_mat(file):
            with suppress(TypeError):
                readable += matlab.whosmat(part)
        return readable


def _choose_keys(names: list[str], keys: tuple[str, str] | None) -> tuple[str, str]:
    wanted = [keys] if keys else USUAL_KEYS
    found = [pair for pair in wanted if set(pair) <= set(names)]
    if len(found) != 1:
        raise ValueError(
            f"expected one of {', '.join(map('/'.join, wanted))}, but its variables "
            f"are {', '.join(names)}. Name two with keys=(samples, labels). String, "
            "categorical and table objects are unreadable; save labels with cellstr."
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
        if any(cell.size != 1 or cell.dtype.names for cell in labels):
            raise ValueError(
                f"each cell of '{key}' must hold one number or char label."
            )
        labels = np.array([cell.item() for cell in labels])
    if labels.dtype.kind in "iu" and np.can_cast(labels.dtype, np.int64):
        labels = labels.astype(np.int64)  # so that arithmetic on them cannot wrap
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
