"""Rules that ask whether the output is an accepted answer."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from evalkit.scorers.rules import arguments
from evalkit.scorers.rules.lexicon import ARTICLES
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
    `3/4`, `3.5万` and full-width digits.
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


_FULL_WIDTH = dict(zip("０１２３４５６７８９．－−／", "0123456789.--/", strict=True))
_DIGITS = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?-u:\b)|[0-9]+)"
# A hyphen after a letter or digit, as in "COVID-19" or "2020-2021", is no minus sign.
_NUMBER = (
    r"(?<sign>(?:^|[^0-9A-Za-z)%.-])-[$€£¥￥]?)?"
    rf"(?<digits>(?:{_DIGITS}(?:\.[0-9]+)?|(?-u:\B)\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"(?:/(?<divisor>[1-9][0-9]*))?(?<unit>万亿|[百千]?[万亿])?"
)
_UNITS = {"万": 1e4, "百万": 1e6, "千万": 1e7, "亿": 1e8, "百亿": 1e10, "千亿": 1e11, "万亿": 1e12}


def _last_number(texts: pl.Series) -> pl.DataFrame:
    last = texts.str.replace_many(_FULL_WIDTH).str.extract_all(_NUMBER).list.last()
    sign = pl.when(pl.col("sign").is_null()).then(pl.lit("")).otherwise(pl.lit("-"))
    number = sign + pl.col("digits").str.replace_all(",", "", literal=True)
    unit = pl.col("unit").replace_strict(_UNITS, default=1.0)
    return (
        last.str.extract_groups(_NUMBER)
        .struct.unnest()
        .select(
            value=number.cast(pl.Float64) / pl.col("divisor").cast(pl.Float64).fill_null(1) * unit,
            text=number + pl.concat_str("/" + pl.col("divisor"), "unit", ignore_nulls=True),
        )
    )


@dataclass(frozen=True, kw_only=True)
class NumericMatch(TextRule):
    tolerance: float
    relative: bool

    @property
    def needs(self) -> tuple[Need, ...]:
        return ("expected",)

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        row, answers = accepted_answers(rows)
        numbers = _last_number(rows["output"])[row].hstack(
            _last_number(answers).rename({"value": "wanted", "text": "wanted_text"})
        )
        size = pl.col("wanted").abs()
        allowed = self.tolerance * size if self.relative else self.tolerance
        close = (pl.col("value") - pl.col("wanted")).abs() <= allowed + size * 1e-15  # rounding
        if self.tolerance == 0:  # a float can't tell long ids apart
            whole = pl.all_horizontal(pl.col("text", "wanted_text").str.contains(r"^-?\d{15,}$"))
            close = pl.when(whole).then(pl.col("text") == pl.col("wanted_text")).otherwise(close)
        outcome = numbers.select(
            score=pl.when(size.is_not_null()).then(close.fill_null(False).cast(pl.Float64)),
            reason=pl.coalesce(
                pl.format("The last number is {}; expected {}.", "text", "wanted_text"),
                pl.format("The output has no number; expected {}.", "wanted_text"),
                pl.lit("`expected` holds no number."),
            ),
        )
        return best_per_row(outcome, row, len(rows))
