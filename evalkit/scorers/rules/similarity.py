"""Rules that measure how alike two texts are, character by character."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalkit.scorers.rules import arguments
from evalkit.scorers.rules.folding import fold_text
from evalkit.scorers.rules.lexicon import negation_note
from evalkit.scorers.rules.ragged import Array, overlap, share
from evalkit.scorers.rules.text import Against, Comparison, folded_output
from evalkit.scorers.rules.words import code_points
from evalkit.scoring.protocol import Need, Scorer
from evalkit.scoring.rows import Rows

_SPACES = [0x85, 0x1680, 0x2028, 0x2029]  # those above U+0020 that NFKC leaves
_MOST_CHARACTER_PAIRS = 10**11


def content_similarity(
    *, against: Against = "expected", name: str = "content_similarity"
) -> Scorer:
    """The Dice coefficient of character bigrams, with white space removed.

    When a text of one or two characters shares no bigram, the texts' two ends count as characters.
    """
    return Dice(name=name, against=arguments.one_of("against", against, "expected", "input"))


def textual_difference(
    *, against: Against = "expected", name: str = "textual_difference"
) -> Scorer:
    """Twice the longest common subsequence over the total length; 1 is identical."""
    return Subsequence(name=name, against=arguments.one_of("against", against, "expected", "input"))


def _bigrams(texts: pl.Series) -> tuple[tuple[Array, Array], Array]:
    """Each bigram's row number and code, and the number of characters in each row."""
    points, ends = code_points(texts)
    visible = points > 0x20
    for space in _SPACES:
        visible &= points != space
    hidden = np.flatnonzero(~visible)
    stops = ends - np.searchsorted(hidden, ends)
    lengths = np.diff(stops, prepend=0)
    characters = points[visible]
    is_followed = np.ones(len(characters), bool)
    is_followed[stops[lengths > 0] - 1] = False
    codes = characters[is_followed].astype(np.int64)
    codes <<= 21
    codes |= characters[np.roll(is_followed, 1)]
    return (np.repeat(np.arange(len(texts)), np.maximum(lengths - 1, 0)), codes), lengths


def _dice(left: pl.Series, right: pl.Series) -> tuple[Array, Array]:
    (first, m), (second, n) = _bigrams(left), _bigrams(right)
    total = np.maximum(m - 1, 0) + np.maximum(n - 1, 0)
    return share(2 * overlap(first, second, len(left)), total, 0.0), np.minimum(m, n)


def _percent(scores: pl.Series) -> pl.Series:
    return (scores * 100).floor().cast(pl.Int32).cast(pl.String) + "%"


@dataclass(frozen=True, kw_only=True)
class Dice(Comparison):
    block_size = 1 << 18

    def compare(self, outputs: pl.Series, references: pl.Series) -> pl.DataFrame:
        dice, shorter = _dice(outputs, references)
        if len(short := np.flatnonzero((dice == 0) & (shorter <= 2))):
            start, end = "\U0010fffe", "\U0010ffff"  # reserved, so never in a text
            dice[short], _ = _dice(start + outputs[short] + end, start + references[short] + end)
        scores = pl.Series(dice)
        reason = _percent(scores) + " of the character pairs are shared."
        return pl.DataFrame(
            {"score": scores, "reason": reason + negation_note(outputs, references)}
        )


@dataclass(frozen=True, kw_only=True)
class DiceWithText(Dice):
    text: str
    threshold: float | None

    @property
    def needs(self) -> tuple[Need, ...]:
        return ()

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        references = pl.repeat(fold_text(self.text), len(rows), eager=True)
        outcome = self.compare_all(folded_output(rows), references)
        if self.threshold is None:
            return outcome
        return outcome.with_columns(pl.col("score") >= self.threshold)


@dataclass(frozen=True, kw_only=True)
class Subsequence(Comparison):
    def compare(self, outputs: pl.Series, references: pl.Series) -> pl.DataFrame:
        from rapidfuzz.distance import LCSseq
        from rapidfuzz.process import cpdist

        left, right = outputs.str.strip_chars(), references.str.strip_chars()
        m, n = (texts.str.len_chars().cast(pl.Int64) for texts in (left, right))
        too_long = m * n > _MOST_CHARACTER_PAIRS
        common = cpdist(left.set(too_long, "").to_list(), right.to_list(), scorer=LCSseq.similarity)
        scores = pl.Series(share(2.0 * common, (m + n).to_numpy()))
        reason = _percent(scores) + " of the characters are shared, in order."
        return pl.select(
            score=scores,
            status=pl.when(too_long).then(pl.lit("error")).otherwise(pl.lit("ok")),
            reason=pl.when(too_long)
            .then(pl.lit("The texts are too long to align. Use content_similarity."))
            .otherwise(reason + negation_note(left, right)),
        )
