"""Work through rows a block at a time, in turn or on several threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from threading import Lock
from typing import Any

import numpy as np
from sklearn.utils import gen_batches
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from rdml._typing import Array

BLOCK_ENTRIES = 2**18  # smaller blocks wait on the interpreter, larger ones on memory
_blas_lock = Lock()  # BLAS's thread count belongs to the whole process


def by_blocks(work: Callable[..., Array], *arrays: Array) -> Array:
    """Return work(*arrays) for a function of (n, d) rows, with small temporaries."""
    n, d = arrays[0].shape
    result = None
    for block in gen_batches(n, max(4 * BLOCK_ENTRIES // d, 128)):
        part = work(*(array[block] for array in arrays))
        if len(part) == n:
            return part
        if result is None:
            result = np.empty((n, *part.shape[1:]), part.dtype)
        result[block] = part
    return np.asarray(result)


def for_each_block(
    work: Callable[[slice], None], shape: tuple[int, ...], verbose: bool
) -> None:
    """Call `work` on slices that cover the rows of an (n, d) array."""
    blocks = list(gen_batches(shape[0], max(BLOCK_ENTRIES // shape[1], 16)))
    side_by_side(work, blocks, shape[0] * shape[1], "repair" if verbose else None)


def side_by_side(
    work: Callable[[Any], Any], jobs: Sequence[Any], size: int, title: str | None
) -> list[Any]:
    """Return work(job) for each job, sharing out the threads that BLAS would have had.

    Elementwise steps use one core, and eigensolvers gain little from more, so whole
    jobs scale better, unless the data's `size` is small. `work` must not call this.
    A `title` shows a progress bar.
    """
    progress = partial(tqdm, desc=title, total=len(jobs), disable=not title)
    if len(jobs) < 2 or size <= BLOCK_ENTRIES:
        return list(progress(map(work, jobs)))
    with _blas_lock:
        n_threads = max((pool["num_threads"] for pool in _blas().info()), default=1)
        n_workers = min(n_threads, len(jobs))
        with (
            _blas().limit(limits=n_threads // n_workers),
            ThreadPoolExecutor(n_workers) as threads,
        ):
            return list(progress(threads.map(work, jobs)))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
