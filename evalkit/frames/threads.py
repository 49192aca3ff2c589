"""Work on columns that lets go of the GIL, as numpy's and Arrow's does."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Done = TypeVar("Done")


def mapped(work: Callable[[Item], Done], items: Iterable[Item], *, threaded: bool) -> list[Done]:
    """`work` on every item, in order. Threads repay their start only on long columns."""
    if not threaded:
        return list(map(work, items))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, items))
