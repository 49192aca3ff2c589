"""Rules that ask whether the output is an accepted answer."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from evalkit.scorers.rules import arguments
from evalkit.scorers.rules.lexicon import ARTICLES
from evalkit.scorers.rules.numerals import last_number
from evalkit.scorers.rules.ragged import Array, overlap, share
from evalkit.scorers.rules.text import (
    Comparison,
    TextRule,
    accepted_answers,
    best_per_row,
    shortened,
)
from evalkit.scorers.rules.words import Words, words
from evalkit.scoring.protocol import Need, Scorer
from evalkit.scoring.rows import Rows


def exact_match(
    normalize: Literal["basic", "squad"] = "basic", *, name: str = "exact_match"
) -> Scorer:
    """1 if the trimmed output equals any accepted answer, after NFKC and case folding.

    `normalize="squad"` also drops punctuation and English articles.
    """
    return ExactMatch(
        name=name, normalize=arguments.one_of("normalize", normalize, "basic", "squad")
    )


def token_f1(*, name: str = "token_f1") -> Scorer:
    """The best F1 of shared words over the accepted answers, after SQuAD normalisation."""
    return TokenF1(name=name)


def numeric_match(
    tolerance: float = 0, *, relative: bool = False, name: str = "numeric_match"
) -> Scorer:
    """1 if the output's last number is within `tolerance` of an accepted answer's last number.

    With `relative`, the tolerance is a share of the expected number. Reads `-1,234.5`, `2e3`,
    `3/4`, `1万2千`, `3 million` and full-width digits. A number that can be read in several ways,
    such as `1万25`, is skipped.
    """
    return NumericMatch(
        name=name, tolerance=arguments.number("tolerance", tolerance), relative=relative
    )


def _squad_words(outputs: pl.Series, references: pl.Series) -> tuple[Words, Words]:
    both = pl.concat([outputs, references])
    return words(both, drop_punctuation=True).without(ARTICLES, len(both)).split(len(outputs))


def _equal(outputs: pl.Series, references: pl.Series) -> pl.Series:
    return outputs.str.strip_chars() == references.str.strip_chars()


def _counts(found: Words, rows: int) -> Array:
    return np.diff(np.searchsorted(found.row, np.arange(rows + 1)))


@dataclass(frozen=True, kw_only=True)
class ExactMatch(Comparison):
    normalize: str

    def compare_all(self, outputs: pl.Series, references: pl.Series) -> pl.DataFrame:
        if self.normalize == "squad":
            return super().compare_all(outputs, references)
        return _equal(outputs, references).to_frame("score")

    def compare(self, outputs: pl.Series, references: pl.Series) -> pl.DataFrame:
        given, wanted = _squad_words(outputs, references)
        said, asked = _counts(given, len(outputs)), _counts(wanted, len(outputs))
        same = said == asked
        given, wanted = given.where(same[given.row]), wanted.where(same[wanted.row])
        same[given.row[given.code != wanted.code]] = False
        # Texts with no words, such as "?" and "", are compared as they are.
        return (pl.Series(same & (said > 0)) | _equal(outputs, references)).to_frame("score")

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        matched = super().evaluate(rows)["score"]
        missed = (~matched).arg_true()
        _, answers = accepted_answers(rows)
        if len(answers) > len(rows):
            answers = rows["expected"].list.join("' or '")
        wanted = shortened(answers[missed])
        reason = pl.repeat("Equals an accepted answer.", len(rows), eager=True)
        reason = reason.scatter(missed, "Expected '" + wanted + "'.")
        return pl.DataFrame({"score": matched, "reason": reason})


@dataclass(frozen=True, kw_only=True)
class TokenF1(Comparison):
    def compare(self, outputs: pl.Series, references: pl.Series) -> pl.DataFrame:
        given, wanted = _squad_words(outputs, references)
        shared = overlap(given[:2], wanted[:2], len(outputs))
        said, asked = _counts(given, len(outputs)), _counts(wanted, len(outputs))
        counts = pl.DataFrame({"shared": shared.astype(int), "said": said, "asked": asked})
        return counts.select(
            score=share(2 * shared, said + asked, _equal(outputs, references).to_numpy()),
            reason=pl.format(
                "Words in common: {}, of {} in the output and {} expected.", *counts.columns
            ),
        )


_UNCLEAR = "{} can be read as more than one number."


@dataclass(frozen=True, kw_only=True)
class NumericMatch(TextRule):
    tolerance: float
    relative: bool

    @property
    def needs(self) -> tuple[Need, ...]:
        return ("expected",)

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        row, answers = accepted_answers(rows)
        wanted = last_number(answers).select(
            wanted="value", wanted_unscaled="unscaled", wanted_text="text"
        )
        numbers = last_number(rows["output"])[row].hstack(wanted)
        # 5m is 5 or 5,000,000, whichever fits; but 5M is never 5B.
        close = self._close("value", "wanted") | (
            pl.when(pl.col("wanted_unscaled").is_null())
            .then(self._close("unscaled", "wanted"))
            .otherwise(pl.col("unscaled").is_null() & self._close("value", "wanted_unscaled"))
        )
        unclear = pl.col("text").is_not_null() & pl.col("value").is_null()
        if self.tolerance == 0:  # a float can't tell long ids apart
            whole = pl.all_horizontal(pl.col("text", "wanted_text").str.contains(r"^-?\d{15,}$"))
            close = pl.when(whole).then(pl.col("text") == pl.col("wanted_text")).otherwise(close)
        outcome = numbers.select(
            score=pl.when(pl.col("wanted").is_not_null() & ~unclear).then(
                close.fill_null(False).cast(pl.Float64)
            ),
            reason=pl.coalesce(
                pl.when(unclear).then(pl.format(_UNCLEAR, "text")),
                pl.when(pl.col("wanted").is_null()).then(pl.format(_UNCLEAR, "wanted_text")),
                pl.format("The last number is {}; expected {}.", "text", "wanted_text"),
                pl.format("The output has no number; expected {}.", "wanted_text"),
                pl.lit("`expected` holds no number."),
            ),
        )
        return best_per_row(outcome, row, len(rows))

    def _close(self, given: str, wanted: str) -> pl.Expr:
        size = pl.col(wanted).abs()
        allowed = self.tolerance * size if self.relative else self.tolerance
        return (pl.col(given) - pl.col(wanted)).abs() <= allowed + size * 1e-15  # rounding
