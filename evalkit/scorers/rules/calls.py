"""A column of tool calls, flattened once for all the rules that read it."""

import fnmatch
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from evalkit.scorers.rules.ragged import Array, flatten, listed
from evalkit.scoring.protocol import Need, Rule
from evalkit.scoring.rows import Rows

FLAGS_UNKNOWN = (
    "The trace doesn't say which tool calls failed. "
    "Give read_traces a pattern for failed results, such as tool_error='^Error'."
)


@dataclass(frozen=True)
class Calls:
    """Every call of some traces, in order."""

    traces: int
    row: Array  # the trace of each call
    fields: pl.DataFrame

    @classmethod
    def of(cls, lists: pl.Series) -> Self:
        row, calls = flatten(lists)
        fields = calls.struct.unnest()
        if fields["name"].has_nulls():
            fields = fields.with_columns(pl.col("name").fill_null(""))
        return cls(len(lists), row, fields)

    @property
    def name(self) -> pl.Series:
        return self.fields["name"]

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.row, minlength=self.traces)

    @cached_property
    def failed(self) -> Array:
        return self.fields["is_error"].fill_null(False).to_numpy()

    @cached_property
    def answered(self) -> Array:
        answered = self.fields["answered"]
        if answered.has_nulls():
            answered = answered.fill_null(self.fields["result"].is_not_null())
        return answered.to_numpy() | self.failed  # type: ignore[no-any-return]

    @cached_property
    def flags_unknown(self) -> pl.Series:
        """For each trace, whether it has a result that may or may not be a failure."""
        return pl.Series(
            self.count(self.fields["is_error"].is_null().to_numpy() & self.answered) > 0
        )

    def count(self, mask: Array) -> Array:
        """For each trace, how many of its calls are in `mask`."""
        return np.bincount(self.row[np.flatnonzero(mask)], minlength=self.traces)

    def names(self, mask: Array) -> pl.Series:
        """For each trace, the names of its calls in `mask`; null if there are none."""
        at = np.flatnonzero(mask)
        return listed(self.row[at], np.arange(len(at)), self.name[at], self.traces)

    def named(self, *patterns: str) -> Array:
        """Which calls have one of these names or fit one of these globs."""
        distinct = self.name.unique().to_list()
        fitting = [
            name
            for name in distinct
            if any(name == glob or fnmatch.fnmatchcase(name, glob) for glob in patterns)
        ]
        return self.name.is_in(fitting).to_numpy()

    def filter(self, mask: Array) -> Self:
        return type(self)(self.traces, self.row[mask], self.fields.filter(mask))

    def __getitem__(self, traces: slice) -> Self:
        start, stop = np.searchsorted(self.row, [traces.start, traces.stop])
        row = self.row[start:stop] - traces.start
        return type(self)(traces.stop - traces.start, row, self.fields[int(start) : int(stop)])


def _flattened(rows: Rows, column: str) -> Calls:
    return Calls.of(rows[column])


def calls_made(rows: Rows) -> Calls:
    return rows.shared(_flattened, "tool_calls")


def calls_expected(rows: Rows) -> Calls:
    return rows.shared(_flattened, "expected_tools")


def skipped_where(mask: pl.Series, outcome: pl.DataFrame, reason: str) -> pl.DataFrame:
    if not mask.any():
        return outcome
    return outcome.with_columns(
        score=pl.when(~mask).then("score"),
        reason=pl.when(mask).then(pl.lit(reason)).otherwise("reason"),
    )


@dataclass(frozen=True, kw_only=True)
class ToolRule(Rule):
    is_self_contained = True

    @property
    def needs(self) -> tuple[Need, ...]:
        return ("tool_calls",)

    @property
    def ignores_call_details(self) -> bool:
        return True
