"""Closeness in meaning, by embeddings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from evalkit.errors import ArgumentError
from evalkit.frames.schemas import Kind
from evalkit.models.embedder import Embedder, Embedding
from evalkit.models.forecast import Forecast
from evalkit.models.reply import CallFailed, Reply
from evalkit.models.session import Session
from evalkit.scorers.judges.scorer import outcome_frame, usage
from evalkit.scoring.protocol import AsyncScorer, Need

_ROWS_IN_MEMORY = 4096  # a vector takes far more room than its text


@dataclass(frozen=True, kw_only=True)
class Relevance(AsyncScorer):
    embedder: Embedder
    against: str

    @property
    def kind(self) -> Kind:
        return "embedding"

    @property
    def needs(self) -> tuple[Need, ...]:
        return (self.against,)

    @property
    def reads(self) -> tuple[str, ...]:
        return ("output",)

    def settings(self) -> Mapping[str, Any]:
        return {"embedder": self.embedder.version, "against": self.against}

    def prepare(self, session: Session) -> None:
        self.embedder.prepare(session)

    def estimate(self, rows: pl.DataFrame) -> Forecast:
        return self.embedder.forecast(_texts(self._pairs(rows)))

    async def evaluate(self, rows: pl.DataFrame, session: Session) -> pl.DataFrame:
        if session.budget.capped:
            self.estimate(rows).announce(session)
        outcomes = []
        for lot in rows.iter_slices(_ROWS_IN_MEMORY):
            pairs = self._pairs(lot)
            found = await self.embedder.embed(_texts(pairs), session)
            counted: set[str] = set()
            outcomes += [self._outcome(*pair, found, counted) for pair in pairs]
        return outcome_frame(outcomes)

    def _pairs(self, rows: pl.DataFrame) -> list[tuple[str, list[str]]]:
        pairs = []
        for output, reference in zip(rows["output"], rows[self.against].to_list(), strict=True):
            texts = [reference] if isinstance(reference, str) else reference or ()
            pairs.append(((output or "").strip(), [t.strip() for t in texts if t and t.strip()]))
        return pairs

    def _outcome(
        self,
        output: str,
        references: list[str],
        found: Mapping[str, Embedding | CallFailed],
        counted: set[str],
    ) -> dict[str, Any]:
        if not references:
            return {"status": "skipped", "reason": f"The trace's `{self.against}` is blank."}
        if not output:
            return {"score": 0.0, "status": "ok", "reason": "The output is empty."}
        used = []
        for text in (output, *references):
            if isinstance(embedding := found[text], CallFailed):
                return {"status": "error", "reason": str(embedding)}
            used.append(embedding)
        first, *others = (one.vector.astype(float) for one in used)
        if any(len(other) != len(first) for other in others):
            reason = "The vectors differ in length. If the model has changed, clear the cache."
            return {"status": "error", "reason": reason}
        cosines = [first @ one / ((first @ first) * (one @ one)) ** 0.5 for one in others]
        best, closest = max(zip(cosines, references, strict=True))
        distinct = {one.key: one for one in used}
        # A text that rows share is paid for once, by the first of them.
        own = [one for key, one in distinct.items() if key not in counted]
        counted.update(distinct)
        nothing = Reply("", 0, 0, None if used[0].reply.cost_usd is None else 0.0)
        outcome = usage(self.embedder.name, [one.reply for one in own] or [nothing], list(distinct))
        return outcome | {
            "score": min(max(float(best), 0.0), 1.0),
            "status": "ok",
            "reason": f"Cosine {best:.3f} with {closest[:80]!r}.",
            "judge_cached": all(one.cached for one in own),
        }


def _texts(pairs: list[tuple[str, list[str]]]) -> list[str]:
    return [text for output, others in pairs if output and others for text in (output, *others)]


def relevance(
    embedder: Embedder | str | Callable[..., Any],
    *,
    against: str = "expected",
    name: str = "relevance",
) -> Relevance:
    """The best cosine between the output and an accepted answer, clipped to 0 to 1.

    `against="input"` or `"context"` compares with those instead.
    """
    if isinstance(embedder, str) or callable(embedder):
        embedder = Embedder(embedder)
    if not isinstance(embedder, Embedder):
        raise ArgumentError(f"relevance takes an Embedder, not {type(embedder).__name__}.")
    if against not in ("expected", "input", "context"):
        raise ArgumentError(f"`against` is 'expected', 'input' or 'context', not {against!r}.")
    return Relevance(name=name, embedder=embedder, against=against)
