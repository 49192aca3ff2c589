"""Lining up the calls that were made with the calls that were expected."""

from functools import cached_property

import numpy as np
import polars as pl

from evalkit.scorers.rules.calls import Calls
from evalkit.scorers.rules.json_values import canonical_texts
from evalkit.scorers.rules.ragged import Array, encode, listed, unpaired
from evalkit.scorers.rules.text import shortened


class Alignment:
    """With `args`, an expected call that states arguments is matched only by a call with those.

    An expected call that states none is matched by any call of its tool.
    """

    def __init__(self, made: Calls, expected: Calls, args: bool) -> None:
        self.made, self.expected = made, expected
        self._args = args and expected.fields["args"].is_not_null().any()
        keys = made.name, expected.name
        if self._args:
            self._made, self._expected = _with_arguments(made, expected)
            keys = self._made["key"], self._expected["key"]
        self._labels, self._made_code, self._expected_code = encode(*keys)
        self._extra, self._missing = unpaired(
            (made.row, self._made_code), (expected.row, self._expected_code)
        )

    @cached_property
    def paired(self) -> Array:
        """For each trace, how many calls pair off one to one, in any order."""
        return self.expected.counts - np.bincount(self._missing[0], minlength=self.made.traces)

    @cached_property
    def in_order(self) -> Array:
        """For each trace, the length of the longest common subsequence."""
        from rapidfuzz.distance import LCSseq
        from rapidfuzz.process import cpdist

        made, expected = (
            _spelt(self.made, self._made_code),
            _spelt(self.expected, self._expected_code),
        )
        lengths: Array = cpdist(made, expected, scorer=LCSseq.similarity, dtype=np.int64)
        if self._args:
            for row in self._expected.filter("mixed")["row"].unique().to_list():
                lengths[row] = _in_order_with_wildcards(*self._trace(row))
        return lengths

    @cached_property
    def in_place(self) -> Array:
        """For each trace, how many expected calls were made at their own position."""
        row = self.expected.row
        place = np.arange(len(row)) - (np.cumsum(self.expected.counts) - self.expected.counts)[row]
        at = np.flatnonzero(place < self.made.counts[row])
        opposite = (np.cumsum(self.made.counts) - self.made.counts)[row[at]] + place[at]
        same = self.expected.name[at] == self.made.name[opposite]
        if self._args:
            same &= (self._expected["args"][at] == self._made["args"][opposite]).fill_null(True)
        return np.bincount(row[at][same.to_numpy()], minlength=self.made.traces)

    def differences(self) -> pl.Series:
        """For each trace, "Missing: a. Extra: b."; empty text where all calls pair off."""
        labels = shortened(self._labels)
        missing, extra = (
            listed(row, code, labels, self.made.traces)
            for row, code in (self._missing, self._extra)
        )
        sentences = pl.format("Missing: {}.", missing), pl.format("Extra: {}.", extra)
        return pl.select(pl.concat_str(sentences, separator=" ", ignore_nulls=True)).to_series()

    def _trace(self, row: int) -> list[pl.DataFrame]:
        return [
            table[slice(*np.searchsorted(calls.row, [row, row + 1]).tolist())]
            for table, calls in ((self._made, self.made), (self._expected, self.expected))
        ]


def _spelt(calls: Calls, codes: Array) -> list[str]:
    """Each trace's calls as a text with one character a call, which is what rapidfuzz aligns."""
    points = np.zeros(len(codes) + calls.traces, "<u4")
    points[np.arange(len(codes)) + calls.row] = codes + 1
    return points.tobytes().decode("utf-32-le", "surrogatepass").split("\0")[:-1]


def _with_arguments(made: Calls, expected: Calls) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both sides with a `key` that is equal for calls which match."""
    tool, call = ["row", "name"], ["row", "name", "args"]
    is_open = pl.col("args").is_null()
    with_arguments = pl.format("{}({})", "name", "args")
    wanted = pl.DataFrame(
        {
            "row": expected.row,
            "name": expected.name,
            "args": canonical_texts(expected.fields["args"]),
        }
    ).with_columns(
        key=pl.coalesce(with_arguments, "name"),
        mixed=is_open.any().over(tool) & ~is_open.all().over(tool),
    )
    arguments = made.fields["args"].fill_null("{}").replace("", "{}")
    given = (
        pl.DataFrame({"row": made.row, "name": made.name, "args": canonical_texts(arguments)})
        .join(wanted.group_by(tool).agg(open=is_open.any()), tool, "left", maintain_order="left")
        .join(wanted.group_by(call).len("stated"), call, "left", maintain_order="left")
    )
    # Calls go first to the expectations that state their arguments, and the rest to the open ones.
    claimed = pl.int_range(pl.len()).over(call) < pl.col("stated").fill_null(0)
    by_name = pl.col("open").fill_null(True) & ~claimed
    return given.with_columns(key=pl.when(by_name).then("name").otherwise(with_arguments)), wanted


def _in_order_with_wildcards(made: pl.DataFrame, expected: pl.DataFrame) -> int:
    """For a trace that expects one tool both with and without arguments, where no key can work."""
    best = np.zeros(made.height + 1, np.int64)
    for name, args in expected.select("name", "args").iter_rows():
        fits = (
            made["name"] == name
            if args is None
            else (made["name"] == name) & (made["args"] == args)
        )
        best[1:] = np.maximum.accumulate(np.maximum(best[1:], best[:-1] + fits.to_numpy()))
    return int(best[-1])
