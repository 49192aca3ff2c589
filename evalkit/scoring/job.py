"""What to score with, checked once and then applied to any number of frames."""

from __future__ import annotations

from collections import Counter
from collections.abc import Coroutine, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar

import polars as pl

from evalkit.errors import ArgumentError
from evalkit.frames.boundary import Frame, require_columns, to_polars
from evalkit.frames.schemas import SCORES
from evalkit.frames.traces import conform_traces
from evalkit.scoring.evaluation import Ask, Evaluation, waits
from evalkit.scoring.outcome import OPTIONAL, uniform
from evalkit.scoring.protocol import AsyncScorer, Scorer
from evalkit.scoring.rows import Rows
from evalkit.scoring.selection import check_columns, check_references
from evalkit.scoring.table import scores_table

if TYPE_CHECKING:
    from evalkit.models.session import Session

T = TypeVar("T")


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
    sample_by: str = "sample_id"

    @classmethod
    def of(
        cls,
        scorers: Scorer | Iterable[Scorer],
        keep: str | Iterable[str] = (),
        sample_by: str = "sample_id",
    ) -> Self:
        names = dict.fromkeys([keep] if isinstance(keep, str) else keep)
        for name in names:
            if name in OPTIONAL or name in list(SCORES)[list(SCORES).index("run_failed") :]:
                raise ArgumentError(
                    f"`keep` names {name!r}, which the scores frame uses itself. Rename it first."
                )
        given = as_scorers(scorers)
        versions = tuple(scorer.version for scorer in given)
        return cls(given, versions, tuple(n for n in names if n not in SCORES), sample_by)

    @property
    def waits(self) -> bool:
        """Whether any scorer needs a session and an event loop."""
        return any(map(waits, self.scorers))

    def load(self, traces: Frame, strict: bool = True) -> pl.DataFrame:
        """Conform `traces`. If `strict`, refuse scorers that could not score any of them."""
        given = to_polars(traces, "traces")
        require_columns(given, self.keep, "traces")
        conformed = conform_traces(given)
        if strict:
            check_columns(self.scorers, given.columns)
            check_references(self.scorers, Rows(Evaluation(conformed, self.sample_by)))
        return conformed

    def prepare(self, session: Session) -> None:
        for scorer in self.scorers:
            for part in scorer.walk():
                if isinstance(part, AsyncScorer):
                    part.prepare(session)

    async def ascore(self, traces: pl.DataFrame, session: Session) -> pl.DataFrame:
        """Score conformed traces within an open session."""
        self.prepare(session)
        return await self._table(traces, lambda scorer, rows: scorer.evaluate(rows, session))

    def score_rules(self, traces: pl.DataFrame) -> pl.DataFrame:
        """Score conformed traces on this thread, for a job that never waits."""
        return _finish(self._table(traces, None))

    async def plan(self, traces: pl.DataFrame) -> list[tuple[AsyncScorer, pl.DataFrame]]:
        """The rows that each async scorer would be handed. None of them is run."""
        planned = []

        async def note(scorer: AsyncScorer, rows: pl.DataFrame) -> pl.DataFrame:
            planned.append((scorer, rows))
            return uniform(rows.height, "error", "Not run.")

        rows = Rows(Evaluation(traces, self.sample_by, note))
        await rows.score_all([scorer for scorer in self.scorers if waits(scorer)])
        return planned

    async def _table(self, traces: pl.DataFrame, ask: Ask | None) -> pl.DataFrame:
        rows = Rows(Evaluation(traces, self.sample_by, ask))
        outcomes = await rows.score_all(self.scorers)
        return scores_table(rows, self.scorers, self.versions, outcomes, self.keep)


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never waits."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    coroutine.close()
    raise RuntimeError("A scorer waited for something, but it holds no AsyncScorer.")
