"""What the rules know about particular words."""

from functools import lru_cache

import numpy as np
import polars as pl

from evalkit.scorers.rules.ragged import Array, encode

ARTICLES = ["a", "an", "the"]

# Negations and numbers are left off these lists, since they change what an answer says.
_ENGLISH = """
about after also am and any are as at be been before being both but by can could did do does each
for from had has have he her here him his how i i'm if in into is it it's its just me might my of on
or our she should so some such than that that's the their them then there these they this those to
too us very was we were what when where which while who whom whose why will with would you you're
your
"""
_CHINESE = "的了是在和与及或也都就而之着吗呢吧啊请把被这那个我你您他她它们"
_JAPANESE = "はがをにのでともへか"
FUNCTION_WORDS = [*ARTICLES, *_ENGLISH.split(), *_CHINESE, *_JAPANESE]

_NEGATION = r"(?-u:\b)(?:not|never|cannot)(?-u:\b)|n['’]t|[不没未]"


def stem_codes(vocabulary: pl.Series) -> Array:
    """For each word, the position of the first with its stem, so that "dogs" equals "dog"."""
    english = vocabulary.str.contains(r"^[a-z'’]{3,40}$").arg_true()
    stemmed = pl.Series(list(map(_stem, vocabulary[english].to_list())), dtype=pl.String)
    stems = vocabulary.clone().scatter(english, stemmed)
    _, first, stem = np.unique(
        encode(stems, stems.clear())[1], return_index=True, return_inverse=True
    )
    return first[stem]  # type: ignore[no-any-return]


@lru_cache(maxsize=200_000)
def _stem(word: str) -> str:
    from snowballstemmer.english_stemmer import EnglishStemmer

    return str(EnglishStemmer().stemWord(word.replace("’", "'")))  # a stemmer is not thread-safe


def negation_note(outputs: pl.Series, references: pl.Series) -> pl.Series:
    """A caution for a reason, where only one of two folded texts has a negation; else ""."""
    differs = outputs.str.contains(_NEGATION) != references.str.contains(_NEGATION)
    note = " Only one of the texts has a negation; answer_similarity compares meaning."
    return pl.Series(["", note])[differs.cast(pl.UInt32)]
