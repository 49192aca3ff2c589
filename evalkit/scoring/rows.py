"""The rows that a rule or a combination is handed."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from evalkit.frames.schemas import TRACES

if TYPE_CHECKING:
    from evalkit.scoring.evaluation import Evaluation
    from evalkit.scoring.protocol import Scorer

T = TypeVar("T")


class Rows:
    """Some rows of a traces frame. A column is copied only when it is asked for."""

    def __init__(self, evaluation: Evaluation, positions: pl.Series | None = None) -> None:
        self._evaluation = evaluation
        self.positions = positions  # ascending; None is every row
        self._kept: dict[Hashable, Any] = {}
        self._subsets: list[tuple[pl.Series, Rows]] = []

    def __len__(self) -> int:
        return self._evaluation.traces.height if self.positions is None else len(self.positions)

    def __getitem__(self, column: str) -> pl.Series:
        return self.shared(Rows._column, column)

    def _column(self, name: str) -> pl.Series:
        traces = self._evaluation.traces
        if name not in traces.columns and name in TRACES:
            return pl.Series(name, dtype=TRACES[name]).extend_constant(None, len(self))
        return traces[name] if self.positions is None else traces[name][self.positions]

    @property
    def columns(self) -> list[str]:
        return self._evaluation.traces.columns

    def frame(self, *columns: str) -> pl.DataFrame:
        """These rows as a frame, with all columns unless some are named."""
        return pl.DataFrame([self[column] for column in columns or self.columns])

    def shared(self, derive: Callable[..., T], *arguments: Hashable) -> T:
        """`derive(self, *arguments)`, computed once for all the scorers that ask for it."""
        key = (derive, arguments)
        if key not in self._kept:
            self._kept[key] = derive(self, *arguments)
        return self._kept[key]  # type: ignore[no-any-return]

    def filter(self, mask: pl.Series) -> Rows:
        """The rows where a boolean series of this length is true."""
        if mask.all(ignore_nulls=False):
            return self
        for earlier, subset in self._subsets:
            if earlier.equals(mask):
                return subset
        positions = mask.arg_true() if self.positions is None else self.positions.filter(mask)
        self._subsets.append((mask, Rows(self._evaluation, positions)))
        return self._subsets[-1][1]

    async def score(self, scorer: Scorer) -> pl.DataFrame:
        """The outcome of `scorer` for each of these rows, always with a `status`."""
        return await self._evaluation.outcome(scorer, self)

    async def score_all(self, scorers: Sequence[Scorer]) -> list[pl.DataFrame]:
        """`score` for several scorers, whose waiting overlaps."""
        return await self._evaluation.outcomes(scorers, self)
