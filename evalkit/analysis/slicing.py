"""Cutting traces into slices: by a column's values, its ranges, or the items of its lists."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalkit.analysis.inputs import listed
from evalkit.errors import ArgumentError
from evalkit.frames.schemas import COPIED_TO_SCORES, JUDGE_COLUMNS, SCORES, TRACES

_MOST_VALUES = 50  # a column with more is taken for free text, unless it is asked for by name
_FEW_NUMBERS = 8
_OF_THE_SCORE = {*SCORES, *JUDGE_COLUMNS, "breakdown", "scale_min", "scale_max"} - {
    *COPIED_TO_SCORES,
    "run_failed",
}
_DERIVED = {
    "tool": ("tool_calls", pl.col("tool_calls").list.eval(pl.element().struct.field("name"))),
    "input length": ("input", pl.col("input").str.len_chars()),
    "output length": ("output", pl.col("output").str.len_chars()),
}


@dataclass(frozen=True, eq=False)
class Members:
    """Which trace is in which slice, as parallel arrays. A list column puts a trace in several."""

    names: list[str]
    traces: NDArray[np.intp]
    slices: NDArray[np.intp]


class Slicer:
    """Numbers the traces of a checked scores frame, and slices them.

    `rows` is that frame with each row's trace number in `_trace`.
    """

    def __init__(self, frame: pl.DataFrame, traces: pl.DataFrame | None = None) -> None:
        own = [column for column in frame.columns if column not in _OF_THE_SCORE]
        first = frame.select(pl.col("trace_id").hash().arg_unique()).to_series()
        self._facts = frame.select(own)[first]
        numbers = self._facts.select("trace_id").with_row_index("_trace")
        self.rows = frame.join(numbers, on="trace_id", how="left", maintain_order="left")
        self.count = numbers.height
        self._traces = numbers.select("trace_id").clear() if traces is None else traces
        self._places = numbers.join(
            self._traces.select("trace_id").with_row_index("place"),
            on="trace_id",
            how="left",
            maintain_order="left",
        )["place"]

    def suggested(self) -> list[str]:
        """The user's own columns of categories, then the tools called and the lengths of text."""
        schema = {**self._traces.schema, **self._facts.schema}
        own = [
            name
            for name, dtype in schema.items()
            if name not in TRACES
            and name not in SCORES
            and dtype in (pl.String, pl.Boolean, pl.Categorical, pl.Enum, pl.List(pl.String))
            and 1 < _items(self.values(name))["value"].n_unique() <= _MOST_VALUES
        ]
        return [*own, *(name for name in self._derived() if name not in schema)]

    def _derived(self) -> list[str]:
        return [
            name
            for name, (source, _) in _DERIVED.items()
            if source in self._traces.columns
            and self._traces[source].null_count() < self._traces.height
        ]

    def values(self, column: str) -> pl.Series:
        """The column's value for each trace, from the scores or else from the traces."""
        if column in self._facts.columns and (
            self._facts[column].count() or column not in self._traces.columns
        ):
            return self._facts[column]
        if column in self._traces.columns or column in self._derived():
            return self.of_traces(column if column in self._traces.columns else _DERIVED[column][1])
        known = dict.fromkeys([*self._facts.columns, *self._traces.columns, *self._derived()])
        raise ArgumentError(
            f"There is no column {column!r} to slice by. Keep it when scoring (`keep=`) or pass "
            f"`traces=`. The columns are: {listed(known, 40)}."
        )

    def of_traces(self, expression: str | pl.Expr) -> pl.Series:
        """An expression over the traces frame, in the order of the trace numbers."""
        return self._traces.select(expression).to_series().gather(self._places)

    def members(self, column: str) -> Members:
        items = _items(self.values(column))
        value = items["value"]
        if value.dtype.is_nested() or value.dtype.is_object():
            raise ArgumentError(f"Column {column!r} holds records. Slice by one of their fields.")
        if value.dtype.is_float() or value.dtype.is_decimal():
            value = value.cast(pl.Float64).fill_nan(None)
        if value.dtype in (pl.Categorical, pl.Enum, pl.Null):
            value = value.cast(pl.String)
        if value.dtype == pl.Datetime:
            value = value.dt.date()
        levels = value.drop_nulls().unique().sort()
        if value.dtype.is_numeric() and len(levels) > _FEW_NUMBERS:
            names, codes = _quarters(value)
        else:
            names = [str(level) for level in levels]
            codes = value.replace_strict(levels, range(len(levels)), default=None)
        if codes.has_nulls():
            names, codes = [*names, "(none)"], codes.fill_null(len(names))
        # A trace that lists an item twice is in its slice once.
        pairs = (items["trace"].cast(pl.Int64) * len(names) + codes.cast(pl.Int64)).sort().unique()
        return Members(names, *np.divmod(pairs.to_numpy(), len(names)))


def _items(values: pl.Series) -> pl.DataFrame:
    items = values.alias("value").to_frame().with_row_index("trace")
    return items.explode("value", empty_as_null=True) if values.dtype == pl.List else items


def _quarters(numbers: pl.Series) -> tuple[list[str], pl.Series]:
    """Up to four ranges of similar size, each named by the least and the most that it holds."""
    ordered = np.sort(numbers.drop_nulls().to_numpy())
    tops = np.unique(ordered[[(len(ordered) - 1) * quarter // 4 for quarter in (1, 2, 3, 4)]])
    names = []
    for start, stop in pairwise([0, *np.searchsorted(ordered, tops, "right")]):
        ends = (f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.4g}" for x in ordered[[start, stop - 1]])
        names.append(" to ".join(dict.fromkeys(ends)))
    codes = pl.Series(np.searchsorted(tops, numbers.to_numpy()))
    return names, codes.set(numbers.is_null(), None)
