"""A rule that settles the clear cases, and a judge that is asked about the rest."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from evalkit.scoring.outcome import spread
from evalkit.scoring.protocol import Combination, Scorer
from evalkit.scoring.rows import Rows


@dataclass(frozen=True, kw_only=True)
class Cascade(Combination):
    """Scores as the judge would: its best or worst score where the rule decides, else its own.

    The rule decides when its score is `pass_at` or better, or `fail_at` or worse. None turns that
    side off. Make one with `evalkit.cascade`, which finds the two cuts.
    """

    rule: Scorer
    judge: Scorer
    pass_at: float | None
    fail_at: float | None

    @property
    def parts(self) -> tuple[Scorer, ...]:
        return (self.rule, self.judge)

    def settings(self) -> Mapping[str, Any]:
        return {"parts": self.parts, "cuts": (self.pass_at, self.fail_at)}

    async def combine(self, rows: Rows) -> pl.DataFrame:
        first = await rows.score(self.rule)
        sign = 1 if self.rule.higher_is_better else -1
        score = first["score"] * sign
        passes = (
            score >= (float("inf") if self.pass_at is None else sign * self.pass_at)
        ).fill_null(False)
        fails = (
            score <= (-float("inf") if self.fail_at is None else sign * self.fail_at)
        ).fill_null(False)
        decided = passes | fails
        judged = spread(await rows.filter(~decided).score(self.judge), ~decided)
        reason = pl.format(
            "{} without the judge: {} gave {}. {}",
            pl.when(passes).then(pl.lit("Passed")).otherwise(pl.lit("Failed")),
            pl.lit(self.rule.name),
            pl.lit(first["score"].round(3)),
            pl.lit(first["reason"].fill_null("")),
        )
        verdict = pl.lit(passes == self.higher_is_better).cast(pl.Float64)
        return judged.with_columns(
            score=pl.when(decided).then(verdict).otherwise("score"),
            status=pl.when(decided).then(pl.lit("ok")).otherwise("status"),
            reason=pl.when(decided).then(reason.str.strip_chars_end()).otherwise("reason"),
        )
