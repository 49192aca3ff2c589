"""What to score with, checked once and then applied to any number of frames."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Coroutine, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import polars as pl

from evalkit.errors import ArgumentError
from evalkit.frames.boundary import Frame, is_pandas, require_columns, to_polars
from evalkit.frames.schemas import COPIED_TO_SCORES, SCORES
from evalkit.frames.traces import conform_traces
from evalkit.models.loop import run_blocking
from evalkit.models.session import Session
from evalkit.scoring.blocks import over_blocks
from evalkit.scoring.evaluation import Ask, Evaluation, waits
from evalkit.scoring.outcome import OPTIONAL, uniform
from evalkit.scoring.protocol import AsyncScorer, Scorer
from evalkit.scoring.rows import Rows
from evalkit.scoring.selection import check_columns, check_references
from evalkit.scoring.table import Layout

T = TypeVar("T")

_BLOCK_ROWS = 25_000


def as_scorers(scorers: Scorer | Iterable[Scorer]) -> tuple[Scorer, ...]:
    """Check that these are scorers, at least one, each with a name of its own."""
    several = isinstance(scorers, Iterable) and not isinstance(scorers, str)
    given: tuple[Any, ...] = tuple(scorers) if several else (scorers,)  # type: ignore[arg-type]
    if not given:
        raise ArgumentError("`scorers` is empty. Pass at least one, such as scorers.exact_match().")
    for item in given:
        if isinstance(item, Scorer):
            continue
        if callable(item) and str(getattr(item, "__module__", "")).startswith("evalkit."):
            raise ArgumentError(f"{item.__name__} makes a scorer; call it: {item.__name__}(...).")
        raise ArgumentError(
            f"{item!r} is not a scorer. Wrap a function or a polars expression with ek.scorer, "
            "or another library's scorer with scorers.adapt."
        )
    for name, count in Counter(item.name for item in given).items():
        if count > 1:
            raise ArgumentError(f"{count} scorers are named {name!r}. Give each its own `name=`.")
    return given


@dataclass(frozen=True)
class Job:
    scorers: tuple[Scorer, ...]
    versions: tuple[str, ...]  # taken once, so that every batch and worker reports the same
    keep: tuple[str, ...] = ()
    budget_usd: float | None = None
    budget_tokens: int | None = None
    progress: bool = True
    strict: bool = True
    sample_by: str = "sample_id"
    workers: int = 1

    @classmethod
    def of(
        cls, scorers: Scorer | Iterable[Scorer], keep: str | Iterable[str] = (), **options: Any
    ) -> Self:
        names = dict.fromkeys([keep] if isinstance(keep, str) else () if keep is None else keep)
        extra = tuple(name for name in names if name not in COPIED_TO_SCORES)
        for name in extra:
            if name in SCORES or name in OPTIONAL:
                raise ArgumentError(
                    f"`keep` names {name!r}, which the scores frame uses itself. Rename it first."
                )
        given = as_scorers(scorers)
        job = cls(given, tuple(scorer.version for scorer in given), extra, **options)
        job.session()  # refuses a budget that isn't one
        return job

    @property
    def waits(self) -> bool:
        """Whether any scorer needs a session and an event loop."""
        return any(map(waits, self.scorers))

    def session(self) -> Session:
        return Session(
            self.budget_usd, self.progress, budget_tokens=self.budget_tokens, workers=self.workers
        )

    def load(self, traces: Frame) -> pl.DataFrame:
        """Conform `traces`, and refuse scorers that could not score any of them."""
        if isinstance(traces, str | os.PathLike | list):
            raise ArgumentError("`traces` must be a DataFrame. Pass it through read_traces first.")
        used = self._columns_used(traces)
        given = to_polars(traces, "traces", used, used is not None and self._outline_will_do)
        require_columns(given, self.keep, "traces")
        if self.strict:
            check_columns(self.scorers, given.columns)
        conformed = conform_traces(given)
        self.check_references([conformed])
        return conformed

    def check_references(self, batches: Iterable[pl.DataFrame]) -> None:
        if self.strict:
            check_references(self.scorers, map(self._rows, batches))

    def prepare(self, session: Session) -> None:
        """Raise now if any scorer can't run, before another is paid for."""
        for part in self._parts():
            if isinstance(part, AsyncScorer):
                part.prepare(session)

    def run(self, traces: pl.DataFrame) -> pl.DataFrame:
        """Score conformed traces and wait for the result."""
        if not self.waits:
            return self.score_rules(traces)
        # Users' plain functions run on this thread, where an interrupt or a debugger reaches them.
        evaluation = Evaluation(traces, self.sample_by)
        _finish(Rows(evaluation).score_all([one for one in self.scorers if not waits(one)]))
        return run_blocking(self._judge(evaluation, None))

    async def ascore(self, traces: pl.DataFrame, session: Session | None = None) -> pl.DataFrame:
        if not self.waits:
            return self.score_rules(traces)
        return await self._judge(Evaluation(traces, self.sample_by), session)

    async def _judge(self, evaluation: Evaluation, session: Session | None) -> pl.DataFrame:
        async with nullcontext(session) if session else self.session() as current:
            self.prepare(current)
            evaluation.ask = lambda scorer, rows: scorer.evaluate(rows, current)
            return await self._table(Rows(evaluation))

    def score_rules(self, traces: pl.DataFrame) -> pl.DataFrame:
        """Score conformed traces on this thread, for a job that never waits."""
        if not self._is_row_by_row or traces.height < _BLOCK_ROWS:
            return _finish(self._table(self._rows(traces)))
        count = 2 * math.ceil(traces.height / _BLOCK_ROWS / 2)
        size = math.ceil(traces.height / count)
        layout = self._layout(size)
        return over_blocks(
            lambda block: _finish(self._table(self._rows(traces[block]), layout)),
            [slice(start, start + size) for start in range(0, traces.height, size)],
        )

    def no_scores(self, traces: pl.DataFrame) -> pl.DataFrame:
        """An empty frame with the columns that scoring `traces` gives."""
        return self._layout(0).table(self._rows(traces.clear()), [])

    async def plan(self, traces: pl.DataFrame) -> list[tuple[AsyncScorer, pl.DataFrame]]:
        """The rows that each async scorer would be handed. None of them is run."""
        planned = []

        async def note(scorer: AsyncScorer, rows: pl.DataFrame) -> pl.DataFrame:
            planned.append((scorer, rows))
            return uniform(rows.height, "error", "Not run.")

        await self._rows(traces, note).score_all([one for one in self.scorers if waits(one)])
        return planned

    def _parts(self) -> list[Scorer]:
        return [part for scorer in self.scorers for part in scorer.walk()]

    @property
    def _is_row_by_row(self) -> bool:
        """Users' code may look at any column or row, and may not be safe to run on threads."""
        return all(part.is_self_contained and part.condition is None for part in self._parts())

    @property
    def _outline_will_do(self) -> bool:
        """Whether the names and outcomes of tool calls are all that is wanted of them."""
        calls = {"tool_calls", "expected_tools"}
        return calls.isdisjoint(self.keep) and all(
            part.ignores_call_details or calls.isdisjoint([*part.needs, *part.reads])
            for part in self._parts()
        )

    def _layout(self, most: int) -> Layout:
        return Layout(self.scorers, self.versions, self.keep, most)

    def _columns_used(self, traces: Frame) -> set[str] | None:
        """The columns of a pandas frame that are worth converting; `None` is all of them."""
        ids = ["trace_id", "sample_id"]  # where one is missing, it is derived from the content
        if not is_pandas(traces) or not all(c in traces and traces[c].notna().all() for c in ids):
            return None
        if not self._is_row_by_row or ("output" in traces and traces["output"].isna().all()):
            return None  # messages and tool calls say whether missing outputs are a mistake
        used = {*COPIED_TO_SCORES, *self.keep, "error", self.sample_by}
        for part in self._parts():
            used.update(part.reads, part.consults, map(str, part.needs))
            used.add(part.sample_by or self.sample_by)
        # An error about a missing column lists the frame's columns, so it needs them all.
        wanted = [*self.keep, *(column for part in self._parts() for column in part.reads)]
        return used if all(column in traces for column in wanted) else None

    def _rows(self, traces: pl.DataFrame, ask: Ask | None = None) -> Rows:
        return Rows(Evaluation(traces, self.sample_by, ask))

    async def _table(self, rows: Rows, layout: Layout | None = None) -> pl.DataFrame:
        outcomes = await rows.score_all(self.scorers)
        return (layout or self._layout(len(rows))).table(rows, outcomes)


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never waits."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    coroutine.close()
    raise RuntimeError("A scorer waited for something, but it holds no AsyncScorer.")
