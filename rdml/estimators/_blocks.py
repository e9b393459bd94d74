"""Work through rows a block at a time, in turn or on several threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock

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
    """Call `work` on slices that cover the rows of an (n, d) array.

    A repair is mostly elementwise, which NumPy does on one core, so whole blocks run
    side by side, each with a single BLAS thread.
    """
    blocks = list(gen_batches(shape[0], max(BLOCK_ENTRIES // shape[1], 16)))
    if len(blocks) == 1 and not verbose:
        return work(blocks[0])
    with _blas_lock:
        n_threads = max((pool["num_threads"] for pool in _blas().info()), default=1)
        with _blas().limit(limits=1), ThreadPoolExecutor(n_threads) as threads:
            done = threads.map(work, blocks)
            list(tqdm(done, "repair", len(blocks), unit="block", disable=not verbose))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
