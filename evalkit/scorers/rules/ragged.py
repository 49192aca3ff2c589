"""Lists of different lengths, one a row, held as flat arrays so that numpy can work on them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl

Array: TypeAlias = np.ndarray[Any, Any]
Table = TypeVar("Table", pl.Series, pl.DataFrame)

_CODE_BITS = 42  # room for two code points; the rest of 64 bits holds a row number and a side
_MOST_ROWS = 1 << 20
_MOST_NAMED = 8


def in_blocks(work: Callable[[slice], Table], sizes: pl.Series, block_size: int) -> Table:
    """Join `work(rows)` over runs of rows whose sizes add up to about `block_size`.

    Small blocks stay in the processor's cache, bound the extra memory and use every core.
    """
    block = np.cumsum(sizes.to_numpy().astype(np.int64) + 1) // min(block_size, _MOST_ROWS)
    edges = [0, *(np.flatnonzero(np.diff(block)) + 1).tolist(), len(sizes)]
    blocks = [slice(start, stop) for start, stop in pairwise(edges)]
    if len(blocks) == 1:
        return work(blocks[0])
    pool = ThreadPoolExecutor(pl.thread_pool_size())
    try:
        return pl.concat(list(pool.map(work, blocks)))
    finally:
        pool.shutdown(cancel_futures=True)


def flatten(lists: pl.Series) -> tuple[Array, pl.Series]:
    """The row number of each item of a list column, and the items."""
    lengths = lists.list.len().fill_null(0).to_numpy()
    items = lists.explode(empty_as_null=False, keep_nulls=False)
    return np.repeat(np.arange(len(lists)), lengths), items


def encode(first: pl.Series, second: pl.Series) -> tuple[pl.Series, Array, Array]:
    """The distinct texts of two columns, and each column as positions among those."""
    vocabulary = pl.Categories.random()
    coded = [texts.cast(pl.Categorical(vocabulary)) for texts in (first, second)]
    left, right = (texts.to_physical().to_numpy() for texts in coded)
    return vocabulary.to_series(), left, right


def _runs(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array, Array]:
    """Sorted keys of (row, code, side), their counts, and where a left key meets its right one."""
    keys = np.concatenate([left[0], right[0]], dtype=np.int64)
    keys <<= _CODE_BITS
    keys |= np.concatenate([left[1], right[1]])
    keys <<= 1
    keys[len(left[0]) :] |= 1
    keys.sort()
    is_edge = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
    edges = np.flatnonzero(is_edge)
    keys = keys[edges[:-1]]
    return keys, np.diff(edges), np.flatnonzero(keys[1:] ^ keys[:-1] == 1)


def overlap(left: tuple[Array, Array], right: tuple[Array, Array], rows: int) -> Array:
    """For each row, how many items pair off one to one. Each side is (row numbers, codes)."""
    keys, counts, met = _runs(left, right)
    return np.bincount(keys[met] >> _CODE_BITS + 1, np.minimum(counts[met], counts[met + 1]), rows)


def presence(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array, Array]:
    """Row number and code of each row's distinct left items, and whether the right has it too."""
    keys, _, met = _runs(left, right)
    is_shared = np.zeros(len(keys), bool)
    is_shared[met] = True
    at = np.flatnonzero(keys & 1 == 0)
    return *_row_and_code(keys[at]), is_shared[at]


def _row_and_code(keys: Array) -> tuple[Array, Array]:
    return keys >> _CODE_BITS + 1, keys >> 1 & (1 << _CODE_BITS) - 1


def unpaired(left: tuple[Array, Array], right: tuple[Array, Array]) -> list[tuple[Array, Array]]:
    """What remains of each side once equal items of a row are paired off one to one."""
    keys, counts, met = _runs(left, right)
    paired = np.minimum(counts[met], counts[met + 1])
    counts[met] -= paired
    counts[met + 1] -= paired
    remaining = np.repeat(keys, counts)
    return [_row_and_code(remaining[remaining & 1 == side]) for side in (0, 1)]


def listed(row: Array, items: pl.Series, rows: int) -> pl.Series:
    """Each row's first few items as "a, b"; null for a row with none. `row` is ascending."""
    import pyarrow as pa

    counts = np.bincount(row, minlength=rows)
    offsets = np.concatenate([[0], np.cumsum(counts)])
    lists = pa.Array.from_buffers(
        pa.large_list(pa.string_view()),
        rows,
        [None, pa.py_buffer(offsets)],
        children=[items.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())],
    )
    names, count = pl.Series(lists), pl.Series(counts)
    if counts.max(initial=0) <= _MOST_NAMED:
        return names.list.join(", ").set(count == 0, None)
    more = (" and " + (count - _MOST_NAMED).cast(pl.String) + " more").set(count <= _MOST_NAMED, "")
    return (names.list.head(_MOST_NAMED).list.join(", ") + more).set(count == 0, None)


def share(part: Array, whole: Array, if_empty: Array | float = 1.0) -> Array:
    return np.where(whole > 0, part / np.maximum(whole, 1), if_empty)
