"""Several judges of one question, as one score."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from evalkit.errors import ArgumentError
from evalkit.scorers.composite import Composite
from evalkit.scorers.judges.scorer import Judge
from evalkit.scoring.job import as_scorers
from evalkit.scoring.protocol import Scorer
from evalkit.scoring.rows import Rows


@dataclass(frozen=True, kw_only=True)
class Panel(Composite):
    by: str

    def settings(self) -> Mapping[str, Any]:
        return {**super().settings(), "by": self.by}

    async def combine(self, rows: Rows) -> pl.DataFrame:
        outcome = await super().combine(rows)
        given = [one["score"] for one in await rows.score_all(self.parts)]
        votes = pl.select(pl.concat_list(given)).to_series().list
        worst = votes.min() if self.higher_is_better else votes.max()
        told = (
            pl.format("{} {}", pl.lit(part.name), score.round(2))
            for part, score in zip(self.parts, given, strict=True)
        )
        ok = pl.col("status") == "ok"
        return outcome.with_columns(
            score={"mean": votes.mean(), "median": votes.median(), "worst": worst}[self.by].round(
                12
            ),
            reason=pl.when(ok)
            .then(pl.concat_str(told, separator="; ", ignore_nulls=True))
            .otherwise("reason"),
            judge_spread=pl.when(ok).then(votes.std(ddof=0)),
        )


def panel(
    judges: Iterable[Scorer],
    *,
    by: Literal["mean", "median", "worst"] = "mean",
    name: str = "panel",
) -> Scorer:
    """The mean, median (a majority vote) or worst of several judges' scores.

    Their spread is in `judge_spread`, and each one's score and reason in the breakdown. A judge
    that does not apply drops out; one in error makes the panel an error.
    """
    if by not in ("mean", "median", "worst"):
        raise ArgumentError(f"`by` must be 'mean', 'median' or 'worst', not {by!r}.")
    members = as_scorers(_told_apart([judges] if isinstance(judges, Scorer) else list(judges)))
    if len({member.higher_is_better for member in members}) > 1:
        raise ArgumentError("A panel's judges must share one direction. Mix them with `composite`.")
    return Panel(
        name=name,
        higher_is_better=members[0].higher_is_better,
        members=members,
        weights=(1.0,) * len(members),
        by=by,
    )


def _told_apart(members: list[Scorer]) -> list[Scorer]:
    """Judges of one name get their place and their model added to it."""
    uses = Counter(one.name for one in members if isinstance(one, Judge))
    return [
        one.named(f"{one.name} {number} ({one.model.name})")
        if isinstance(one, Judge) and uses[one.name] > 1
        else one
        for number, one in enumerate(members, 1)
    ]
