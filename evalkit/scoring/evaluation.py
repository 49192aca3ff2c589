"""Running scorers over one frame of traces, each of them at most once a row."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

import polars as pl

from evalkit.models.loop import all_or_none
from evalkit.scoring.outcome import OUTCOME, checked, spread
from evalkit.scoring.protocol import AsyncScorer, Combination, Rule, Scorer
from evalkit.scoring.rows import Rows
from evalkit.scoring.selection import exclusions, failed
from evalkit.secrets import redact_column

# How the engine has an async scorer score its rows: for real, or only to count them.
Ask = Callable[[AsyncScorer, pl.DataFrame], Awaitable[pl.DataFrame]]


def waits(scorer: Scorer) -> bool:
    return any(isinstance(part, AsyncScorer) for part in scorer.walk())


class Evaluation:
    """The outcomes so far for one frame. Without `ask` it never waits, and needs no event loop."""

    def __init__(self, traces: pl.DataFrame, sample_by: str, ask: Ask | None = None) -> None:
        self.traces = traces
        self._sample_by = sample_by
        self.ask = ask
        self._known: dict[Scorer, pl.DataFrame] = {}  # a row is pending while its status is null
        self._locks: defaultdict[Scorer, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def outcomes(self, scorers: Sequence[Scorer], rows: Rows) -> list[pl.DataFrame]:
        # Rules go first: if one of them can't run, no judge has been paid yet.
        ready = {one: await self.outcome(one, rows) for one in scorers if not waits(one)}
        if waiting := [one for one in scorers if one not in ready]:
            awaited = await all_or_none([self.outcome(one, rows) for one in waiting])
            ready.update(zip(waiting, awaited, strict=True))
        return [ready[scorer] for scorer in scorers]

    async def outcome(self, scorer: Scorer, rows: Rows) -> pl.DataFrame:
        async with self._locks[scorer]:
            pending = rows
            if scorer in self._known:
                pending = rows.filter(self._recall(scorer, rows)["status"].is_null())
            if len(pending) or scorer not in self._known:
                self._remember(scorer, pending, await self._compute(scorer, pending))
            return self._recall(scorer, rows)

    def _recall(self, scorer: Scorer, rows: Rows) -> pl.DataFrame:
        known = self._known[scorer]
        return known if rows.positions is None else known[rows.positions]

    def _remember(self, scorer: Scorer, rows: Rows, outcome: pl.DataFrame) -> None:
        if rows.positions is not None:
            mask = pl.repeat(False, self.traces.height, eager=True).scatter(rows.positions, True)
            outcome = spread(outcome, mask)
            if (earlier := self._known.get(scorer)) is not None:
                row = pl.int_range(len(mask), eager=True) + mask.cast(pl.Int64) * len(mask)
                outcome = pl.concat([earlier, outcome], how="diagonal")[row]
        self._known[scorer] = outcome

    async def _compute(self, scorer: Scorer, rows: Rows) -> pl.DataFrame:
        causes = exclusions(scorer, rows, self._sample_by)
        crashed = rows.shared(failed)
        if not causes and not crashed.any():
            return await self._evaluate(scorer, rows)

        wanted = pl.Series([True]).new_from_index(0, len(rows))
        for mask, _, _ in causes:
            wanted &= ~mask
        asked = wanted if isinstance(scorer, Combination) else wanted & ~crashed
        outcome = spread(await self._evaluate(scorer, rows.filter(asked)), asked)

        score, status, reason = pl.col("score"), pl.col("status"), pl.col("reason")
        if crashed.any():
            worst = crashed & wanted & (outcome["status"].fill_null("ok") == "ok")
            score = pl.when(worst).then(float(not scorer.higher_is_better)).otherwise(score)
            status = pl.when(worst).then(pl.lit("ok")).otherwise(status)
            reason = (
                pl.when(worst)
                .then("The run failed: " + redact_column(rows["error"]))
                .otherwise(reason)
            )
        for mask, excluded, why in reversed(causes):
            status = pl.when(mask).then(pl.lit(excluded)).otherwise(status)
            reason = pl.when(mask).then(pl.lit(why)).otherwise(reason)
        return outcome.with_columns(score=score, status=status, reason=reason)

    async def _evaluate(self, scorer: Scorer, rows: Rows) -> pl.DataFrame:
        if not len(rows):
            return pl.DataFrame(schema=OUTCOME)
        if isinstance(scorer, Rule):
            outcome = scorer.evaluate(rows)
        elif isinstance(scorer, Combination):
            outcome = await scorer.combine(rows)
        else:
            assert isinstance(scorer, AsyncScorer) and self.ask is not None
            outcome = await self.ask(scorer, rows.frame())
        outcome = checked(outcome, len(rows), scorer.name)
        if scorer.is_self_contained:
            return outcome
        return outcome.with_columns(redact_column(outcome["reason"]))  # it may quote anything
