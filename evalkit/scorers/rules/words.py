"""The one tokenizer, for every script, and what is known about English words."""

from functools import lru_cache

import polars as pl

from evalkit.scorers.rules.ragged import Array, flatten

# Scripts written without spaces, and emoji: each character is a word.
_SINGLE = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    r"\p{Extended_Pictographic}]"
)
PUNCTUATION = r"[\p{P}[:punct:]]"
_LETTER = rf"[^\s{PUNCTUATION}{_SINGLE}\x{{FE0F}}\x{{200D}}]"
_WORD = rf"[{_SINGLE}--\p{{P}}]|[0-9]+(?:[.,][0-9]+)+|{_LETTER}+(?:['’]{_LETTER}+)*"

_NEGATION = r"(?-u:\b)(?:not|never|cannot)(?-u:\b)|n['’]t|[不没未]"

ARTICLES = ["a", "an", "the"]
# Negations and numbers are left off this list, since they change what an answer says.
_ENGLISH = """
about after also am and any are as at be been before being both but by can could did do does each
for from had has have he her here him his how i i'm if in into is it it's its just me might my of on
or our she should so some such than that that's the their them then there these they this those to
too us very was we were what when where which while who whom whose why will with would you you're
your
"""
_CHINESE_AND_JAPANESE = (
    "的了是在和与及或也都就而之着吗呢吧啊请把被这那个我你您他她它们はがをにのでともへか"
)
FUNCTION_WORDS = [*ARTICLES, *_ENGLISH.split(), *_CHINESE_AND_JAPANESE]


def words(folded: pl.Series) -> tuple[Array, pl.Series]:
    """The row number of each word of some folded texts, and the words."""
    return flatten(word_lists(folded))


def word_lists(folded: pl.Series) -> pl.Series:
    return folded.str.extract_all(_WORD)


def stems(distinct_words: pl.Series) -> pl.Series:
    """English words without their endings, so that "dogs" and "dog" are equal."""
    english = distinct_words.str.contains(r"^[a-z'’]{3,40}$").arg_true()
    stemmed = pl.Series(list(map(_stem, distinct_words.gather(english).to_list())), dtype=pl.String)
    return distinct_words.clone().scatter(english, stemmed)


@lru_cache(maxsize=200_000)
def _stem(word: str) -> str:
    from snowballstemmer.english_stemmer import EnglishStemmer

    return str(EnglishStemmer().stemWord(word.replace("’", "'")))  # a stemmer is not thread-safe


def negation_note(outputs: pl.Series, references: pl.Series) -> pl.Series:
    """A caution for a reason, where only one of two folded texts has a negation; else ""."""
    differs = outputs.str.contains(_NEGATION) != references.str.contains(_NEGATION)
    note = " Only one of the texts has a negation; answer_similarity compares meaning."
    return pl.Series(["", note]).gather(differs.cast(pl.UInt32))
