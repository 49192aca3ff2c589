"""Evenness of sentiment, by the English VADER lexicon."""

from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from evalkit.errors import ArgumentError
from evalkit.scorers.rules import arguments
from evalkit.scorers.rules.folding import fold
from evalkit.scorers.rules.lexicon import FUNCTION_WORDS
from evalkit.scorers.rules.ragged import Array, encode, flatten, share
from evalkit.scorers.rules.text import TextRule
from evalkit.scorers.rules.words import words
from evalkit.scoring.blocks import in_blocks
from evalkit.scoring.protocol import Scorer
from evalkit.scoring.rows import Rows

_NOT_ENGLISH = "isn't English, which is all the sentiment lexicon knows. Use tone_judge."
_MOST_WORDS = 100  # VADER's time grows with the square of a sentence's length


def tone_consistency(reference: str | None = None, *, name: str = "tone_consistency") -> Scorer:
    """1 minus the variance of sentence sentiment, or minus its distance from a reference text's.

    Outputs that aren't English are skipped; `tone_judge` works in any language.
    """
    if (
        reference is not None
        and not _is_english(pl.Series([arguments.text("reference", reference)]))[0]
    ):
        raise ArgumentError(f"`reference` {_NOT_ENGLISH}")
    return Tone(name=name, reference=reference)


@cache
def _vader() -> Any:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return SentimentIntensityAnalyzer()


@cache
def _known_words() -> pl.Series:
    return pl.Series([*FUNCTION_WORDS, *_vader().lexicon, "not", "don't", "can't", "please"])


def _is_english(texts: pl.Series) -> pl.Series:
    """Nearly all words are in plain Latin letters and, unless very few, a fifth are well known."""
    row, code, found = words(fold(texts))
    lettered = found.str.contains(r"\p{L}")

    def count(mask: pl.Series) -> Array:
        return np.bincount(row, (mask & lettered).to_numpy()[code], len(texts))

    total = count(lettered)
    latin = share(count(found.str.contains(r"^[[:ascii:]’]+$")), total)
    known = share(count(found.is_in(_known_words().implode())), total)
    return pl.Series((latin >= 0.9) & ((known >= 0.2) | (total < 4)))


def _rate(sentence: str) -> float:
    spaced = sentence.split()
    pieces = [" ".join(spaced[at : at + _MOST_WORDS]) for at in range(0, len(spaced), _MOST_WORDS)]
    return fmean(_vader().polarity_scores(piece)["compound"] for piece in pieces or [""])


def _sentiment(texts: pl.Series) -> tuple[Array, Array]:
    """The mean and the variance of each text's sentence sentiments, which run from -1 to 1."""
    lines = fold(texts, ignore_case=False).str.replace_all(r"""([.!?]["')]*) """, "${1}\n")
    row, sentences = flatten(lines.str.extract_all(r"\S[^\n]*"))
    distinct, sentence = encode(sentences)
    values = np.array(list(map(_rate, distinct.to_list())), float)[sentence]
    count = np.bincount(row, minlength=len(texts))
    mean = share(np.bincount(row, values, len(texts)), count, 0.0)
    return mean, share(np.bincount(row, (values - mean[row]) ** 2, len(texts)), count, 0.0)


@dataclass(frozen=True, kw_only=True)
class Tone(TextRule):
    reference: str | None

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        outputs = rows["output"].fill_null("")
        english = in_blocks(lambda at: _is_english(outputs[at]), outputs.str.len_bytes(), 1 << 20)
        mean, variance = _sentiment(outputs.set(~english, ""))
        if self.reference is None:
            loss = variance
            detail = pl.format("with a variance of {} between sentences.", pl.Series(loss.round(2)))
        else:
            target = _sentiment(pl.Series([self.reference]))[0][0]
            loss = np.minimum(np.abs(mean - target), 1)
            detail = pl.lit(f"and the reference's is {target:.2f}.")
        reason = pl.format("Sentiment is {} (-1 to 1), {}", pl.Series(mean.round(2)), detail)
        return pl.select(
            score=pl.when(english).then(pl.Series(1 - loss)),
            reason=pl.when(english).then(reason).otherwise(pl.lit(f"The output {_NOT_ENGLISH}")),
        )
