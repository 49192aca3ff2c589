"""Working through rows in blocks, which bounds the extra memory and uses every core."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np
import polars as pl

Table = TypeVar("Table", pl.Series, pl.DataFrame)

_thread = threading.local()


def in_blocks(work: Callable[[slice], Table], sizes: pl.Series, block_size: int) -> Table:
    """Join `work(rows)` over runs of rows whose sizes, plus one each, add up to `block_size`."""
    block: np.ndarray = np.cumsum(sizes.to_numpy().astype(np.int64) + 1) // block_size
    edges = [0, *(np.flatnonzero(np.diff(block)) + 1).tolist(), len(sizes)]
    return over_blocks(work, [slice(start, stop) for start, stop in pairwise(edges)])


def over_blocks(work: Callable[[slice], Table], blocks: Sequence[slice]) -> Table:
    if len(blocks) == 1:
        return work(blocks[0])
    if hasattr(_thread, "is_worker") or pl.thread_pool_size() == 1:
        return pl.concat([work(block) for block in blocks])
    pool = ThreadPoolExecutor(
        pl.thread_pool_size(), initializer=setattr, initargs=(_thread, "is_worker", True)
    )
    try:
        return pl.concat(list(pool.map(work, blocks)))
    finally:
        pool.shutdown(cancel_futures=True)
