"""Laying outcomes out as the scores frame: trace by trace, with the scorers in the order given."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalkit.frames.schemas import COPIED_TO_SCORES, JUDGE_COLUMNS, SCORES
from evalkit.scoring.outcome import OUTCOME
from evalkit.scoring.protocol import Rule, Scorer
from evalkit.scoring.rows import Rows
from evalkit.scoring.selection import failed


def outcome_schema(scorers: Sequence[Scorer]) -> pl.Schema:
    """It depends on the scorers alone, so that every batch of a stream has the same columns."""
    schema = pl.Schema(OUTCOME)
    if not all(isinstance(scorer, Rule) for scorer in scorers):
        schema["breakdown"] = pl.String()
    if any(scorer.kind != "rule" for scorer in scorers):
        schema.update(JUDGE_COLUMNS)
    return schema


class Layout:
    """For blocks of up to `most` traces, which share the memory of every column that they can."""

    def __init__(
        self, scorers: Sequence[Scorer], versions: Sequence[str], keep: Sequence[str], most: int
    ) -> None:
        self._keep, self._width = keep, len(scorers)
        self._outcome_schema = outcome_schema(scorers)
        self._trace = np.repeat(np.arange(most, dtype=np.uint32), len(scorers))
        self._scorer = np.tile(np.arange(len(scorers), dtype=np.uint32), most)
        self._nulls: dict[pl.DataType, pl.Series] = {}
        described = {
            "scorer": [scorer.name for scorer in scorers],
            "kind": [scorer.kind for scorer in scorers],
            "higher_is_better": [scorer.higher_is_better for scorer in scorers],
            "version": list(versions),
        }
        self._of_scorers = pl.DataFrame(described)[pl.Series(self._scorer)]

    def table(self, rows: Rows, outcomes: Sequence[pl.DataFrame]) -> pl.DataFrame:
        height = len(rows) * self._width
        trace, scorer = self._trace[:height], self._scorer[:height]
        of_traces = rows.frame(*COPIED_TO_SCORES, *self._keep)
        of_traces.insert_column(0, rows.shared(failed).alias("run_failed"))
        empty = pl.DataFrame(schema=self._outcome_schema)
        stacked = pl.concat([empty, *outcomes], how="diagonal", rechunk=True)
        columns = {
            **self._gathered(of_traces, trace),
            **self._of_scorers[:height].to_dict(),
            **self._gathered(stacked, scorer * np.uint32(len(rows)) + trace),
        }
        names = dict.fromkeys([*SCORES, *self._keep, *self._outcome_schema])
        return pl.DataFrame([columns[name] for name in names])

    def _gathered(self, frame: pl.DataFrame, places: np.ndarray) -> dict[str, pl.Series]:
        unused = [column for column in frame if column.null_count() == len(column)]
        filled = pl.DataFrame([column for column in frame if column.null_count() < len(column)])
        nulls = {c.name: self._null(c.dtype)[: len(places)].alias(c.name) for c in unused}
        return nulls | (filled[pl.Series(places)].to_dict() if filled.width else {})

    def _null(self, dtype: pl.DataType) -> pl.Series:
        if dtype not in self._nulls:
            self._nulls[dtype] = pl.Series(dtype=dtype).clear(len(self._trace)).rechunk()
        return self._nulls[dtype]
