"""Lists of different lengths, one a row, held as flat arrays so that numpy can work on them."""

from typing import Any, TypeAlias

import numpy as np
import polars as pl

from evalkit.frames.objects import cut, dictionary_encoded

Array: TypeAlias = np.ndarray[Any, Any]

_CODE_BITS = 42  # room for two code points; the rest of 64 bits holds a side and a block's rows
_MOST_NAMED = 8


def flatten(lists: pl.Series) -> tuple[Array, pl.Series]:
    """The row number of each item of a list column, and the items."""
    lengths = _lengths(lists)
    items = lists.explode(empty_as_null=False, keep_nulls=False)
    return np.repeat(np.arange(len(lists)), lengths), items


def _lengths(lists: pl.Series) -> Array:
    lengths = lists.list.len()
    return (lengths.fill_null(0) if lengths.has_nulls() else lengths).to_numpy()


def encode(texts: pl.Series) -> tuple[pl.Series, Array]:
    """The distinct texts of a column without nulls, and each text's position among them."""
    if not len(texts):
        return texts, np.zeros(0, np.int32)
    coded = dictionary_encoded(texts)
    return pl.Series(coded.dictionary), np.frombuffer(coded.buffers()[1], np.int32, len(texts))


def encode_both(first: pl.Series, second: pl.Series) -> tuple[pl.Series, Array, Array]:
    distinct, codes = encode(pl.concat([first, second]))
    return distinct, codes[: len(first)], codes[len(first) :]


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


def presence(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
    """Which left items are the first of their kind in a row, and which of those the right lacks."""
    count, kinds = len(left[0]), max(left[1].max(initial=0), right[1].max(initial=0)) + 1
    ranked = np.sort((left[0] * kinds + left[1]) * count + np.arange(count))
    keys = ranked // max(count, 1)
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    keys, first = keys[starts], ranked[starts] - keys[starts] * count
    others = np.append(np.sort(right[0] * kinds + right[1]), -1)
    is_first, is_lacking = np.zeros((2, count), bool)
    is_first[first] = True
    is_lacking[first] = others[np.searchsorted(others[:-1], keys)] != keys
    return is_first, is_lacking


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
    # Where each row's text is among `texts`. A lone name is its own text.
    place = np.append(code, 0)[starts].astype(np.int64)
    place[counts == 0] = len(names)
    texts = [names, pl.Series([None], dtype=pl.String)]
    if len(several := np.flatnonzero(counts > 1)):
        place[several] = len(names) + 1 + np.arange(len(several))
        texts.append(_joined(names, code, starts[several], counts[several]))
    return pl.concat(texts, rechunk=True)[pl.Series(place.astype(np.uint32))]


def _joined(names: pl.Series, code: Array, starts: Array, counts: Array) -> pl.Series:
    shown = np.minimum(counts, _MOST_NAMED)
    earlier = np.cumsum(shown) - shown
    items = names[code[np.arange(shown.sum()) + np.repeat(starts - earlier, shown)]]
    joined = cut(items, pl.Series(shown)).list.join(", ")
    if counts.max() <= _MOST_NAMED:
        return joined
    unnamed = pl.Series(counts - shown)
    return joined + (" and " + unnamed.cast(pl.String) + " more").set(unnamed == 0, "")


def share(part: Array, whole: Array, if_empty: Array | float = 1.0) -> Array:
    return np.where(whole > 0, part / np.maximum(whole, 1), if_empty)
