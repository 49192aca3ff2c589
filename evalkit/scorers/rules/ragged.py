"""Lists of different lengths, one a row, held as flat arrays so that numpy can work on them."""

from typing import Any, TypeAlias

import numpy as np
import polars as pl

Array: TypeAlias = np.ndarray[Any, Any]

_CODE_BITS = 42  # room for two code points; the rest of 64 bits holds a side and a block's rows
_MOST_NAMED = 8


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


def listed(row: Array, code: Array, names: pl.Series, rows: int) -> pl.Series:
    """Each row's first few `names[code]` as "a, b"; null for a row with none. `row` ascends."""
    counts = np.bincount(row, minlength=rows)
    starts = np.cumsum(counts) - counts
    place = np.append(code, 0)[starts].astype(
        np.int64
    )  # of each row's text; a lone name is its own
    place[counts == 0] = len(names)
    texts = [names, pl.Series([None], dtype=pl.String)]
    if len(several := np.flatnonzero(counts > 1)):
        place[several] = len(names) + 1 + np.arange(len(several))
        texts.append(_joined(names, code, starts[several], counts[several]))
    return pl.concat(texts, rechunk=True).gather(place)


def _joined(names: pl.Series, code: Array, starts: Array, counts: Array) -> pl.Series:
    import pyarrow as pa

    shown = np.minimum(counts, _MOST_NAMED)
    offsets = np.concatenate([[0], np.cumsum(shown)])
    items = names[code[np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], shown)]]
    values = items.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    buffers = [None, pa.py_buffer(offsets)]
    lists = pa.Array.from_buffers(
        pa.large_list(values.type), len(shown), buffers, children=[values]
    )
    joined = pl.Series(lists).list.join(", ")
    if counts.max() <= _MOST_NAMED:
        return joined
    unnamed = pl.Series(counts - shown)
    return joined + (" and " + unnamed.cast(pl.String) + " more").set(unnamed == 0, "")


def share(part: Array, whole: Array, if_empty: Array | float = 1.0) -> Array:
    return np.where(whole > 0, part / np.maximum(whole, 1), if_empty)
