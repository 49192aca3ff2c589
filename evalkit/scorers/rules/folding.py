"""NFKC and case folding of a whole column.

polars has no case folding, and its NFKC is slow. Most characters of most text need neither, so
this finds the few distinct characters that do, asks Python about each, and replaces them.
"""

import unicodedata
from functools import cache

import numpy as np
import polars as pl

from evalkit.scorers.rules.ragged import Array
from evalkit.scoring.blocks import in_blocks

_FEW_ROWS = 32


def fold_text(text: str, ignore_case: bool = True) -> str:
    text = unicodedata.normalize("NFKC", text)
    return text.casefold() if ignore_case else text


def fold(texts: pl.Series, ignore_case: bool = True) -> pl.Series:
    """`fold_text` of each text. A null is taken as empty."""
    texts = texts.fill_null("") if texts.has_nulls() else texts
    if len(texts) <= _FEW_ROWS:
        return _one_by_one(texts, ignore_case)
    sizes = texts.str.len_bytes()
    return in_blocks(lambda rows: _by_character(texts[rows], ignore_case), sizes, 1 << 20)


def _one_by_one(texts: pl.Series, ignore_case: bool) -> pl.Series:
    return pl.Series([fold_text(text, ignore_case) for text in texts.to_list()], dtype=pl.String)


def _by_character(texts: pl.Series, ignore_case: bool) -> pl.Series:
    import pyarrow as pa
    import pyarrow.compute as pc

    array = texts.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    characters = _unusual_characters(np.frombuffer(array.buffers()[2], np.uint8))
    folded = texts.alias("")
    if ignore_case:
        folded = pl.Series(pc.ascii_lower(array, memory_pool=pa.system_memory_pool()))
    if changes := {c: new for c in characters if (new := fold_text(c, ignore_case)) != c}:
        folded = folded.str.replace_many(changes)
    if joining := list(filter(_joins_previous, characters)):
        rows = texts.str.contains_any(joining).arg_true()
        folded = folded.scatter(rows, _one_by_one(texts.gather(rows), ignore_case))
    return folded


def _unusual_characters(utf8: Array) -> list[str]:
    """The distinct characters other than ASCII and U+4000 to U+9FFF, the common ideographs."""
    starts = np.flatnonzero((utf8 >= 0xC2) & (utf8 - np.uint8(0xE4) > 5))
    if not len(starts):
        return []
    first = utf8[starts]
    packed = first.astype("<u4")
    for place, least in ((1, 0xC2), (2, 0xE0), (3, 0xF0)):
        byte = utf8.take(starts + place, mode="clip") * (first >= least)
        packed |= byte.astype("<u4") << 8 * place
    return list(pl.Series(packed).unique().to_numpy().tobytes().replace(b"\0", b"").decode())


@cache
def _joins_previous(character: str) -> bool:
    """Whether NFKC may merge it with the character before: a mark, or part of a Korean syllable."""
    first = unicodedata.normalize("NFKD", character)[0]
    return unicodedata.category(first).startswith("M") or "\u1160" <= first <= "\u11ff"
