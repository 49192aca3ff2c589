"""The weighted mean of other scorers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evalkit.errors import ArgumentError
from evalkit.scorers.rules import arguments
from evalkit.scoring.job import as_scorers
from evalkit.scoring.parts import part_settings, summary_columns
from evalkit.scoring.protocol import Combination, Scorer
from evalkit.scoring.rows import Rows


def composite(
    weights: Mapping[Scorer, float] | Iterable[Scorer], *, name: str = "composite"
) -> Scorer:
    """The weighted mean of any scorers, given as `{scorer: weight}` or as a list of equals.

    A lower-is-better part enters as 1 - score. A part of weight 0 is in the `breakdown` but not
    counted. A part that doesn't apply drops out; one in error or unsampled makes the whole so.
    """
    parts = as_scorers(weights)
    given = list(weights.values()) if isinstance(weights, Mapping) else [1] * len(parts)
    checked = tuple(
        arguments.number(f"weights[{part.name}]", weight)
        for part, weight in zip(parts, given, strict=True)
    )
    if not any(checked):
        raise ArgumentError("Every weight is 0. Give at least one part a weight above 0.")
    return Composite(name=name, members=parts, weights=checked)


@dataclass(frozen=True, kw_only=True)
class Composite(Combination):
    is_self_contained = True

    members: tuple[Scorer, ...]
    weights: tuple[float, ...]

    @property
    def parts(self) -> tuple[Scorer, ...]:
        return self.members

    def settings(self) -> Mapping[str, Any]:
        pairs = zip(self.parts, self.weights, strict=True)
        counted = [[*part_settings(part), weight] for part, weight in pairs if weight]
        return {"parts": sorted(counted, key=lambda settings: (settings[0], settings[-1]))}

    async def combine(self, rows: Rows) -> pl.DataFrame:
        outcomes = await rows.score_all(self.parts)
        counted = [
            triple for triple in zip(self.parts, outcomes, self.weights, strict=True) if triple[2]
        ]
        total, weight_in = np.zeros(len(rows)), np.zeros(len(rows))
        lowest, weakest = np.ones(len(rows)), np.zeros(len(rows), np.uint32)
        for number, (part, outcome, weight) in enumerate(counted, start=1):
            value = outcome["score"].to_numpy()
            value = value if part.higher_is_better else 1 - value
            applies = ~np.isnan(value)
            total += weight * np.fmax(value, 0)
            weight_in += weight * applies
            np.putmask(weakest, value < lowest, number)
            np.fmin(lowest, value, out=lowest)

        verdicts = ["No part lost anything.", *(f"Weakest part: {p.name}." for p, *_ in counted)]
        scored = pl.Series(weight_in > 0)
        reason = (
            pl.when(scored).then(pl.Series(verdicts)[weakest]).otherwise(pl.lit("No part applies."))
        )
        status = pl.when(scored).then(pl.lit("ok")).otherwise(pl.lit("skipped"))
        gaps = [(part, outcome) for part, outcome, _ in counted if outcome["score"].has_nulls()]
        if gaps:
            dropped = [
                pl.when(outcome["status"] == "skipped").then(pl.lit(f"Left out: {part.name}."))
                for part, outcome in gaps
            ]
            reason = pl.concat_str(reason, *dropped, separator=" ", ignore_nulls=True)
        for spoiling in ("unsampled", "error"):
            for part, outcome in reversed(gaps):
                if (spoilt := outcome["status"] == spoiling).any():
                    status = pl.when(spoilt).then(pl.lit(spoiling)).otherwise(status)
                    why = f"{part.name}: " + outcome["reason"].fill_null("")
                    reason = pl.when(spoilt).then(why).otherwise(reason)
        return pl.select(
            *summary_columns(self.parts, outcomes, self.weights),
            # Rounded, so that weights of 0.1 and 0.7 don't miss a cut of 0.8.
            score=pl.Series((total / np.where(weight_in > 0, weight_in, 1)).round(12)),
            status=status,
            reason=reason,
        )
