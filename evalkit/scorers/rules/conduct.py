"""Rules on how tool calls went, which need no reference."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalkit.scorers.rules.alignment import Alignment
from evalkit.scorers.rules.calls import FLAGS_UNKNOWN, Calls, ToolRule, calls_made, skipped_where
from evalkit.scorers.rules.ragged import Array, encode, share
from evalkit.scoring.blocks import in_blocks
from evalkit.scoring.protocol import Scorer
from evalkit.scoring.rows import Rows


def trajectory_validity(*, name: str = "trajectory_validity") -> Scorer:
    """The share of tool calls that got a result, even a failure. With no calls, 1."""
    return Validity(name=name)


def recovery(same_tool: bool = False, *, name: str = "recovery") -> Scorer:
    """The share of failed tool calls that a successful one follows. With no failures, 1.

    With `same_tool`, the later success must be of the tool that failed.
    """
    return Recovery(name=name, same_tool=same_tool)


def _naming(
    scores: Array, names: pl.Series, problem: str, otherwise: str | pl.Expr
) -> pl.DataFrame:
    fine = pl.lit(otherwise) if isinstance(otherwise, str) else otherwise
    return pl.select(score=pl.Series(scores), reason=pl.coalesce(pl.format(problem, names), fine))


@dataclass(frozen=True, kw_only=True)
class Validity(ToolRule):
    def evaluate(self, rows: Rows) -> pl.DataFrame:
        calls = calls_made(rows)
        scores = share(calls.counts - calls.count(~calls.answered), calls.counts)
        names = calls.names(~calls.answered)
        return _naming(scores, names, "No result for: {}.", "No call is without a result.")


@dataclass(frozen=True, kw_only=True)
class Recovery(ToolRule):
    same_tool: bool

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        calls = calls_made(rows)
        unrecovered = calls.failed & ~self._success_follows(calls)
        failures = calls.count(calls.failed)
        scores = share(failures - calls.count(unrecovered), failures)
        fine = (
            pl.when(pl.Series(failures > 0))
            .then(pl.lit("Recovered from every failed call."))
            .otherwise(pl.lit("No call failed."))
        )
        outcome = _naming(scores, calls.names(unrecovered), "Never recovered from: {}.", fine)
        return skipped_where(calls.flags_unknown, outcome, FLAGS_UNKNOWN)

    def _success_follows(self, calls: Calls) -> Array:
        group, groups = calls.row, calls.traces
        if self.same_tool:
            tools, tool = encode(calls.name)
            distinct, group = np.unique(calls.row * len(tools) + tool, return_inverse=True)
            groups = len(distinct)
        successes = np.flatnonzero(calls.answered & ~calls.failed)
        last_success = np.full(groups, -1)
        np.maximum.at(last_success, group[successes], successes)
        return last_success[group] > np.arange(len(group))


@dataclass(frozen=True, kw_only=True)
class NoToolErrors(ToolRule):
    def evaluate(self, rows: Rows) -> pl.DataFrame:
        calls = calls_made(rows)
        names = calls.names(calls.failed | ~calls.answered)
        clean = names.is_null()
        outcome = _naming(clean.to_numpy(), names, "Failed or unanswered: {}.", "No call failed.")
        return skipped_where(calls.flags_unknown & clean, outcome, FLAGS_UNKNOWN)


@dataclass(frozen=True, kw_only=True)
class CallCount(ToolRule):
    """Whether the number of calls, of one tool or of any, is within bounds."""

    tool: str | None = None
    at_least: int = 0
    at_most: int | None = None
    drop_errors: bool = False

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        calls = calls_made(rows)
        if self.tool is not None:
            calls = calls.filter(calls.named(self.tool))
        count = pl.Series(calls.count(~calls.failed) if self.drop_errors else calls.counts)
        passed = count >= self.at_least if self.at_most is None else count <= self.at_most
        bound = f"at least {self.at_least}" if self.at_most is None else f"at most {self.at_most}"
        what = "Successful calls" if self.drop_errors else "Calls"
        of = "any tool" if self.tool is None else self.tool
        reason = f"{what} of {of}: " + count.cast(pl.String) + f"; wanted {bound}."
        outcome = pl.DataFrame({"score": passed, "reason": reason})
        if self.drop_errors:
            return skipped_where(calls.flags_unknown, outcome, FLAGS_UNKNOWN)
        return outcome


@dataclass(frozen=True, kw_only=True)
class ToolOrder(ToolRule):
    tools: tuple[str, ...]

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        calls = calls_made(rows)
        sizes = pl.Series(calls.counts + len(self.tools))
        found = in_blocks(lambda block: self._in_order(calls[block]), sizes, 1 << 17)
        reason = "Called " + found.cast(pl.String) + f" of these in order: {', '.join(self.tools)}."
        return pl.DataFrame({"score": found == len(self.tools), "reason": reason})

    def _in_order(self, made: Calls) -> pl.Series:
        row, step = np.divmod(np.arange(made.traces * len(self.tools)), len(self.tools))
        wanted = Calls(made.traces, row, pl.Series("name", self.tools).gather(step).to_frame())
        return pl.Series(Alignment(made, wanted, args=False).in_order)
