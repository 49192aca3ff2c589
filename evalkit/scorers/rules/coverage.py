"""Rules that measure how much of a reference's vocabulary the output has."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalkit.scorers.rules import arguments
from evalkit.scorers.rules.folding import fold
from evalkit.scorers.rules.lexicon import FUNCTION_WORDS, negation_note, stem_codes
from evalkit.scorers.rules.ragged import listed, presence, share
from evalkit.scorers.rules.text import Against, Comparison, TextRule, folded_output, shortened
from evalkit.scorers.rules.words import words
from evalkit.scoring.blocks import in_blocks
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
        wanted, given = words(pl.concat([references, outputs])).split(rows)
        if self.content_only:
            wanted = wanted.without(FUNCTION_WORDS, rows)
        stem = stem_codes(wanted.vocabulary)
        first, lacking = presence((wanted.row, stem[wanted.code]), (given.row, stem[given.code]))
        lost = wanted.where(lacking)
        total = np.bincount(wanted.row[first], minlength=rows)
        found = total - np.bincount(lost.row, minlength=rows)
        missing = listed(lost.row, lost.code, shortened(lost.vocabulary), rows)
        what = "keywords" if self.content_only else "words"
        reason = _found(pl.Series(found), pl.Series(total), what, missing)
        reason += negation_note(outputs, references)
        wordless = pl.Series(total == 0)
        return pl.DataFrame(
            {
                "score": pl.Series(share(found, total)).set(wordless, None),
                "reason": reason.set(wordless, f"`{self.against}` has no words."),
            }
        )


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
        literal = folded.str.contains(r"[^\w\s'’-]")
        phrases, given = words(pl.concat([folded, outputs])).split(len(folded))
        stem = stem_codes(given.vocabulary)
        said = stem[given.code]
        has = np.zeros((len(outputs), len(folded)), bool)
        for number, text in enumerate(folded):
            phrase = stem[phrases.code[phrases.row == number]]
            if literal[number] or not len(phrase):
                has[:, number] = outputs.str.contains(text, literal=True).to_numpy()
                continue
            at = np.flatnonzero(said[: max(len(said) - len(phrase) + 1, 0)] == phrase[0])
            for place, word in enumerate(phrase):
                at = at[(said[at + place] == word) & (given.row[at + place] == given.row[at])]
            has[given.row[at], number] = True
        row, keyword = np.nonzero(~has)
        missing = listed(row, keyword, pl.Series(self.keywords), len(outputs))
        reason = _found(pl.Series(has.sum(axis=1)), len(self.keywords), "keywords", missing)
        return pl.DataFrame({"score": has.mean(axis=1), "reason": reason})
