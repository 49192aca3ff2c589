"""Rules that compare the tool calls made with those expected."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from evalkit.scorers.rules import arguments
from evalkit.scorers.rules.alignment import Alignment
from evalkit.scorers.rules.arguments import Texts
from evalkit.scorers.rules.calls import (
    FLAGS_UNKNOWN,
    Calls,
    ToolRule,
    calls_expected,
    calls_made,
    skipped_where,
)
from evalkit.scorers.rules.ragged import Array, encode_both, overlap, presence, share
from evalkit.scoring.blocks import in_blocks
from evalkit.scoring.protocol import Need, Scorer
from evalkit.scoring.rows import Rows

_REPEAT_PENALTY = 0.1
_SURPLUS_PENALTY = 0.5


def tool_call_accuracy(
    mode: Literal["lcs", "exact", "unordered", "subset", "superset"] = "lcs",
    args: bool = False,
    only: Texts | None = None,
    ignore: Texts | None = None,
    drop_errors: bool = False,
    *,
    name: str = "tool_call_accuracy",
) -> Scorer:
    """How well `tool_calls` match `expected_tools`. The reason names missing and extra calls.

    Args:
        mode: `lcs` is the longest common subsequence over the longer list's length, and
            `unordered` the F1 of calls paired one to one. The others are 0 or 1: `exact` (the
            same calls in the same order), `subset` (no extra call), `superset` (none missing).
        args: Compare arguments, as JSON values, wherever the expected call states them.
        only: Names or globs of the tools that count, in both lists.
        ignore: Names or globs of tools to leave out of both lists.
        drop_errors: Leave out calls that failed.
    """
    return CallAccuracy(
        name=name,
        mode=arguments.one_of("mode", mode, "lcs", "exact", "unordered", "subset", "superset"),
        args=args,
        only=arguments.texts("only", only, required=only is not None),
        ignore=arguments.texts("ignore", ignore),
        drop_errors=drop_errors,
    )


def trajectory_accuracy(
    ordering: Literal["relaxed", "strict", "unordered"] = "relaxed",
    *,
    args: bool = True,
    allow_repeats: bool = True,
    forbidden: Texts | None = None,
    drop_errors: bool = False,
    name: str = "trajectory_accuracy",
) -> Scorer:
    """The share of `expected_tools` that were called. Expecting none, 1 only if none were.

    Args:
        ordering: `relaxed` allows other calls in between; `unordered` allows any order; `strict`
            wants each call at its own position, and a surplus call costs half a step.
        args: Compare arguments, as JSON values, wherever the expected call states them.
        allow_repeats: If false, each unexpected repeat of a tool costs 0.1.
        forbidden: Names or globs of tools whose use, even if it failed, scores 0.
        drop_errors: Leave out calls that failed.
    """
    return TrajectoryAccuracy(
        name=name,
        ordering=arguments.one_of("ordering", ordering, "relaxed", "strict", "unordered"),
        args=args,
        allow_repeats=allow_repeats,
        forbidden=arguments.texts("forbidden", forbidden),
        drop_errors=drop_errors,
    )


@dataclass(frozen=True, kw_only=True)
class _AlignedRule(ToolRule):
    args: bool
    drop_errors: bool
    only: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    @property
    def needs(self) -> tuple[Need, ...]:
        return ("expected_tools", "tool_calls")

    @property
    def ignores_call_details(self) -> bool:
        return not self.args

    def rate(self, alignment: Alignment) -> Array:
        raise NotImplementedError

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        made, expected = self._relevant(calls_made(rows)), self._relevant(calls_expected(rows))
        counted = made.filter(~made.failed) if self.drop_errors else made
        outcome = in_blocks(
            lambda block: self._explain(Alignment(counted[block], expected[block], self.args)),
            pl.Series(counted.counts + expected.counts),
            1 << 17,
        )
        if self.drop_errors:
            return skipped_where(made.flags_unknown, outcome, FLAGS_UNKNOWN)
        return outcome

    def _relevant(self, calls: Calls) -> Calls:
        if self.only:
            calls = calls.filter(calls.named(*self.only))
        return calls.filter(~calls.named(*self.ignore)) if self.ignore else calls

    def _explain(self, alignment: Alignment) -> pl.DataFrame:
        scores, differences = (
            pl.Series(self.rate(alignment), dtype=pl.Float64),
            alignment.differences(),
        )
        failures = pl.Series(alignment.made.count(alignment.made.failed))
        reason = (
            pl.when(differences != "")
            .then(differences)
            .when(scores < 1)
            .then(pl.lit("Made the expected calls, but in another order."))
            .when(failures > 0)
            .then(pl.lit("Made the expected calls, though some failed (see `drop_errors`)."))
            .otherwise(pl.lit("Made the expected calls."))
        )
        return pl.select(score=scores, reason=reason)


@dataclass(frozen=True, kw_only=True)
class CallAccuracy(_AlignedRule):
    mode: str

    def rate(self, alignment: Alignment) -> Array:
        made, expected = alignment.made.counts, alignment.expected.counts
        if self.mode == "lcs":
            return share(alignment.in_order, np.maximum(made, expected))
        if self.mode == "unordered":
            return share(2 * alignment.paired, made + expected)
        if self.mode == "exact":
            return np.equal(alignment.in_place, np.maximum(made, expected)).astype(float)
        return np.equal(alignment.paired, made if self.mode == "subset" else expected).astype(float)


@dataclass(frozen=True, kw_only=True)
class TrajectoryAccuracy(_AlignedRule):
    ordering: str
    allow_repeats: bool
    forbidden: tuple[str, ...]

    def rate(self, alignment: Alignment) -> Array:
        made, expected = alignment.made.counts, alignment.expected.counts
        if self.ordering == "strict":
            matched = alignment.in_place - _SURPLUS_PENALTY * np.maximum(made - expected, 0)
        else:
            matched = alignment.in_order if self.ordering == "relaxed" else alignment.paired
        scores = share(matched, expected, made == 0)
        if not self.allow_repeats:
            scores -= _REPEAT_PENALTY * _unexpected_repeats(alignment.made, alignment.expected)
        return np.clip(scores, 0, 1)

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        outcome = super().evaluate(rows)
        if not self.forbidden:
            return outcome
        made = calls_made(rows)
        used = made.names(made.named(*self.forbidden))
        return outcome.with_columns(
            score=pl.when(used.is_null()).then("score").otherwise(0.0),
            reason=pl.coalesce("Called a forbidden tool: " + used + ".", "reason"),
        )


def _unexpected_repeats(made: Calls, expected: Calls) -> Array:
    """Calls of a tool beyond the number expected, or beyond the first if none was."""
    _, made_code, expected_code = encode_both(made.name, expected.name)
    sides = (made.row, made_code), (expected.row, expected_code)
    first_uses = made.count(presence(*sides)[1])
    return made.counts - overlap(*sides, made.traces) - first_uses  # type: ignore[no-any-return]
