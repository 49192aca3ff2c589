"""What text rules share: the folded output, and comparing it with each accepted answer."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import polars as pl

from evalkit.scorers.rules.folding import fold
from evalkit.scorers.rules.ragged import Array, flatten
from evalkit.scoring.blocks import in_blocks
from evalkit.scoring.protocol import Need, Rule
from evalkit.scoring.rows import Rows

Against = Literal["expected", "input"]

_QUOTED_CHARACTERS = 80


def folded_output(rows: Rows, ignore_case: bool = True) -> pl.Series:
    return rows.shared(_fold_output, ignore_case)


def _fold_output(rows: Rows, ignore_case: bool) -> pl.Series:
    return fold(rows["output"], ignore_case)


def output_length(rows: Rows) -> pl.Series:
    """Characters in the output, not counting white space around it."""
    return rows["output"].str.strip_chars().str.len_chars().fill_null(0)


def shortened(texts: pl.Series) -> pl.Series:
    """Texts cut to a length that suits a reason."""
    if not (texts.str.len_bytes() > _QUOTED_CHARACTERS).any():
        return texts
    head = texts.str.head(_QUOTED_CHARACTERS)
    is_cut = head.str.len_bytes() < texts.str.len_bytes()
    return (head + "…").zip_with(is_cut, head)


@dataclass(frozen=True, kw_only=True)
class TextRule(Rule):
    is_self_contained = True

    @property
    def reads(self) -> tuple[str, ...]:
        return ("output",)


@dataclass(frozen=True, kw_only=True)
class Comparison(TextRule):
    """Compares the output with each of its references, and keeps the best outcome."""

    against: Against = "expected"
    block_size: ClassVar[int] = 1 << 19

    @property
    def needs(self) -> tuple[Need, ...]:
        return (self.against,)

    def compare(self, outputs: pl.Series, references: pl.Series) -> pl.DataFrame:
        """An outcome for each pair of folded texts."""
        raise NotImplementedError

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        row, references = rows.shared(_folded_references, self.against)
        outputs = folded_output(rows) if len(row) == len(rows) else folded_output(rows)[row]
        return best_per_row(self.compare_all(outputs, references), row, len(rows))

    def compare_all(self, outputs: pl.Series, references: pl.Series) -> pl.DataFrame:
        return in_blocks(
            lambda pairs: self.compare(outputs[pairs], references[pairs]),
            outputs.str.len_bytes() + references.str.len_bytes(),
            self.block_size,
        )


def accepted_answers(rows: Rows) -> tuple[Array, pl.Series]:
    """The row number of each accepted answer, and the answers."""
    return rows.shared(_flat_answers)


def _flat_answers(rows: Rows) -> tuple[Array, pl.Series]:
    row, answers = flatten(rows["expected"])
    if answers.has_nulls():
        return row[answers.is_not_null().to_numpy()], answers.drop_nulls()
    return row, answers


def _folded_references(rows: Rows, against: Against) -> tuple[Array, pl.Series]:
    if against == "input":
        return np.arange(len(rows)), fold(rows["input"])
    row, answers = accepted_answers(rows)
    return row, fold(answers)


def best_per_row(outcome: pl.DataFrame, row: Array, rows: int) -> pl.DataFrame:
    """Reduce an outcome with one row for each accepted answer. Every trace has at least one."""
    if outcome.height == rows:
        return outcome
    rank = pl.col("score").fill_null(-1)
    if "status" in outcome.columns:  # the answer that couldn't be compared might be the best
        rank = pl.when(pl.col("status") == "error").then(0.999999).otherwise(rank)
    ranks = outcome.select(rank).to_series().to_numpy()
    order = np.lexsort((-ranks, row))
    return outcome[order[np.searchsorted(row, np.arange(rows))]]
