"""What the rules know about particular words."""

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
    """A number for each word, the same for English words with one stem: "dog" and "dogs"."""
    from Stemmer import Stemmer

    english = vocabulary.str.contains(r"^[a-z'’]{3,}$").arg_true()
    spelt = vocabulary[english].str.replace_all("’", "'", literal=True).to_list()
    stems = pl.Series(Stemmer("english", 0).stemWords(spelt), dtype=pl.String)
    return encode(vocabulary.clone().scatter(english, stems))[1]


def negation_note(outputs: pl.Series, references: pl.Series) -> pl.Series:
    """A caution for a reason, where only one of two folded texts has a negation; else ""."""
    differs = outputs.str.contains(_NEGATION) != references.str.contains(_NEGATION)
    note = " Only one of the texts has a negation; answer_similarity compares meaning."
    return pl.Series(["", note])[differs.cast(pl.UInt32)]
