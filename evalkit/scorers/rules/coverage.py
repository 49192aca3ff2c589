"""Rules that measure how much of a reference's vocabulary the output has."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalkit.scorers.rules import arguments
from evalkit.scorers.rules.folding import fold
from evalkit.scorers.rules.ragged import encode, in_blocks, listed, presence, share
from evalkit.scorers.rules.text import Against, Comparison, TextRule, folded_output, shortened
from evalkit.scorers.rules.words import FUNCTION_WORDS, negation_note, stems, word_lists, words
from evalkit.scoring.protocol import Scorer
from evalkit.scoring.rows import Rows


def keyword_coverage(
    keywords: arguments.Texts | None = None,
    *,
    against: Against = "expected",
    name: str = "keyword_coverage",
) -> Scorer:
    """The share of keywords in the output; by default, of the reference's content words.

    A keyword may be a phrase. It matches whole words, in any English word form.
    """
    if keywords is not None:
        return Keywords(name=name, keywords=arguments.texts("keywords", keywords, required=True))
    against = arguments.one_of("against", against, "expected", "input")
    return Coverage(name=name, against=against, content_only=True)


def completeness(*, against: Against = "expected", name: str = "completeness") -> Scorer:
    """The share of the reference's distinct words that the output has, in any English word form."""
    against = arguments.one_of("against", against, "expected", "input")
    return Coverage(name=name, against=against, content_only=False)


def _found(found: pl.Series, wanted: pl.Series | int, what: str, missing: pl.Series) -> pl.Series:
    counts = pl.select(pl.format(f"Has {{}} of {{}} {what}.", found, wanted)).to_series()
    return counts + (" Missing: " + missing + ".").fill_null("")


@dataclass(frozen=True, kw_only=True)
class Coverage(Comparison):
    content_only: bool

    def compare(self, outputs: pl.Series, references: pl.Series) -> pl.DataFrame:
        rows = len(outputs)
        (given_row, given), (wanted_row, wanted) = words(outputs), words(references)
        vocabulary, wanted_word, given_word = encode(wanted, given)
        if self.content_only:
            content = ~vocabulary.is_in(FUNCTION_WORDS).to_numpy()[wanted_word]
            # A reference such as "Who are you?" has only function words, so those are its keywords.
            kept = content | (np.bincount(wanted_row, content, rows) == 0)[wanted_row]
            wanted_row, wanted_word = wanted_row[kept], wanted_word[kept]

        forms = stems(vocabulary)
        spellings, stem, _ = encode(forms, forms.clear())
        row, code, is_found = presence(
            (wanted_row, stem[wanted_word]), (given_row, stem[given_word])
        )
        total, found = np.bincount(row, minlength=rows), np.bincount(row[is_found], minlength=rows)

        example = np.zeros(len(spellings), np.int64)
        example[stem[::-1]] = np.arange(len(stem))[::-1]
        lost = shortened(vocabulary).gather(example[code[~is_found]])
        what = "keywords" if self.content_only else "words"
        reason = _found(
            pl.Series(found), pl.Series(total), what, listed(row[~is_found], lost, rows)
        )
        reason += negation_note(outputs, references)
        wordless = pl.Series(total == 0)
        return pl.DataFrame(
            {
                "score": pl.Series(share(found, total)).set(wordless, None),
                "reason": reason.set(wordless, f"`{self.against}` has no words."),
            }
        )


def _stemmed_texts(folded: pl.Series) -> pl.Series:
    """Each text as its stems, with a space on both sides of every one."""
    lists = word_lists(folded)
    vocabulary = lists.explode(empty_as_null=False).unique()
    stemmed = lists.list.eval(pl.element().replace(vocabulary, stems(vocabulary)))
    return " " + stemmed.list.join(" ") + " "


@dataclass(frozen=True, kw_only=True)
class Keywords(TextRule):
    keywords: tuple[str, ...]

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        outputs = folded_output(rows)
        return in_blocks(
            lambda block: self._cover(outputs[block]), outputs.str.len_bytes(), 1 << 20
        )

    def _cover(self, outputs: pl.Series) -> pl.DataFrame:
        folded = fold(pl.Series(self.keywords))
        # Words alone would lose what sets "C++" or "#1" apart, so such keywords match as written.
        literal = folded.str.contains(r"[^\w\s'’-]|^\W*$")
        stemmed = _stemmed_texts(outputs)
        has = np.column_stack(
            [
                outputs.str.contains(text, literal=True)
                if as_written
                else stemmed.str.contains(phrase, literal=True)
                for text, phrase, as_written in zip(
                    folded, _stemmed_texts(folded), literal, strict=True
                )
            ]
        )
        row, keyword = np.nonzero(~has)
        missing = listed(row, pl.Series(self.keywords).gather(keyword), len(outputs))
        reason = _found(pl.Series(has.sum(axis=1)), len(self.keywords), "keywords", missing)
        return pl.DataFrame({"score": has.mean(axis=1), "reason": reason})
