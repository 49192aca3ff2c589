"""The one tokenizer, for every script.

A word is a run of letters and digits, with an apostrophe between letters or a point or comma
between digits. In scripts written without spaces, and among emoji, each character is a word.
It works on arrays of code points, as a regular expression is several times slower.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from evalkit.scorers.rules.ragged import Array, encode

_LETTER, _DIGIT, _SINGLE, _GAP, _END, _PUNCTUATION, _POINT, _APOSTROPHE = range(8)
_KINDS = {  # a later pattern overrides an earlier one
    _SINGLE: (
        r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
        r"\p{Extended_Pictographic}]"
    ),
    _DIGIT: "[0-9]",
    _GAP: r"[\s\p{Cc}\x{FE0F}\x{200B}\x{200D}]",
    _PUNCTUATION: r"[\p{P}[:punct:]]",
    _POINT: "[.,]",
    _APOSTROPHE: "['’]",
}
_RARE_IDEOGRAPHS = 0x20000  # from here on, nearly every character is one


class Words(NamedTuple):
    """The words of some texts, in order."""

    row: Array
    code: Array  # each word's position in the vocabulary
    vocabulary: pl.Series

    def where(self, mask: Array) -> "Words":
        return self if mask.all() else Words(self.row[mask], self.code[mask], self.vocabulary)

    def without(self, common: list[str], rows: int) -> "Words":
        """Drop these words, except from a text that has no others, such as the answer "A"."""
        kept = ~self.vocabulary.is_in(common).to_numpy()[self.code]
        if not kept.all() and (bare := np.bincount(self.row, kept, rows) == 0).any():
            kept |= bare[self.row]
        return self.where(kept)

    def split(self, rows: int) -> tuple["Words", "Words"]:
        """The words of the first `rows` texts, and those of the rest."""
        at = np.searchsorted(self.row, rows)
        return (
            Words(self.row[:at], self.code[:at], self.vocabulary),
            Words(self.row[at:] - rows, self.code[at:], self.vocabulary),
        )


def code_points(texts: pl.Series) -> tuple[Array, Array]:
    """The characters of all the texts, with a space after each text, and where those spaces are."""
    joined = texts.str.join(" ").item() + " "
    ends = np.cumsum(texts.str.len_chars().to_numpy() + 1, dtype=np.int64) - 1
    return np.frombuffer(joined.encode("utf-32-le"), "<u4"), ends


def words(folded: pl.Series, drop_punctuation: bool = False) -> Words:
    """With `drop_punctuation`, as in SQuAD, "U.S." is "us" and "well-known" is one word."""
    points, ends = code_points(folded)
    kind = _kinds().take(points, mode="clip")
    kind[ends] = _END
    if drop_punctuation:
        kept = kind < _PUNCTUATION
        points, kind = points[kept], kind[kept]
        ends = np.flatnonzero(kind == _END)
    inside = kind <= _DIGIT
    marks = np.flatnonzero(kind >= _POINT)
    between = np.where(kind[marks] == _POINT, _DIGIT, _LETTER)
    inside[marks] = (kind[marks - 1] == between) & (kind[marks + 1] == between)

    after_inside = np.roll(inside, 1)
    starts = np.flatnonzero((inside & ~after_inside) | (kind == _SINGLE))
    row = np.repeat(np.arange(len(folded)), np.diff(np.searchsorted(starts, ends), prepend=0))

    spaced = np.maximum(points * inside, ord(" "))[inside | after_inside]
    runs = pl.Series([_text(spaced)]).str.split(" ")[0][:-1]
    vocabulary, run_code = encode(runs)
    if len(runs) == len(starts):
        return Words(row, run_code, vocabulary)
    is_run, first = inside[starts], points[starts]
    is_used = np.bincount(first * ~is_run, minlength=1) > 0
    is_used[0] = False
    code = (np.cumsum(is_used) + len(vocabulary) - 1).take(first, mode="clip")
    code[is_run] = run_code
    singles = np.flatnonzero(is_used).astype("<u4")
    return Words(row, code, pl.concat([vocabulary, _characters(singles)], rechunk=True))


def _text(points: Array) -> str:
    return str(points.data, "utf-32-le")


def _characters(points: Array) -> pl.Series:
    return pl.Series([_text(points)]).str.split("")[0]  # type: ignore[no-any-return]


@cache
def _kinds() -> Array:
    """The kind of each code point."""
    points = np.arange(_RARE_IDEOGRAPHS + 1, dtype=np.uint32)
    points[0xD800:0xE000] = ord(" ")  # halves of surrogate pairs, which no text holds
    characters = _characters(points)
    kinds = np.full(len(points), _LETTER, np.uint8)
    for kind, pattern in _KINDS.items():
        kinds[characters.str.contains(pattern).to_numpy()] = kind
    return kinds
