"""Lining up the calls that were made with the calls that were expected."""

from functools import cached_property

import numpy as np
import polars as pl

from evalkit.scorers.rules.calls import Calls
from evalkit.scorers.rules.json_values import canonical_texts
from evalkit.scorers.rules.ragged import Array, encode_both, listed, unpaired
from evalkit.scorers.rules.text import shortened
from evalkit.secrets import redact_column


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
        self._labels, self._made_code, self._expected_code = encode_both(*keys)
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
            for row in np.unique(self.expected.row[self._expected["mixed"].to_numpy()]):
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
        missing, extra = self._named(*self._missing), self._named(*self._extra)
        sentences = pl.format("Missing: {}.", missing), pl.format("Extra: {}.", extra)
        return pl.select(pl.concat_str(sentences, separator=" ", ignore_nulls=True)).to_series()

    def _named(self, row: Array, code: Array) -> pl.Series:
        """In alphabetical order, since the order of the codes depends on the other traces."""
        used = np.flatnonzero(np.bincount(code))
        used = used[self._labels[used].arg_sort().to_numpy()]
        rank = np.zeros(len(self._labels), np.int64)
        rank[used] = np.arange(len(used))
        ranks = np.sort(row * len(used) + rank[code]) - row * len(used)
        labels = redact_column(self._labels[used]) if self._args else self._labels[used]
        return listed(row, ranks, shortened(labels), self.made.traces)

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
    """Both sides with comparable `args`, and a `key` that is equal for calls which match."""
    names, made_name, expected_name = encode_both(made.name, expected.name)
    made_tool = made.row * len(names) + made_name
    expected_tool = expected.row * len(names) + expected_name
    states = expected.fields["args"].is_not_null().to_numpy()
    stated_tools = expected_tool[states]
    mixed_tools = expected_tool[~states][np.isin(expected_tool[~states], stated_tools)]

    compared = np.concatenate([np.isin(made_tool, stated_tools), states])
    at = np.flatnonzero(compared)
    texts = pl.concat([made.fields["args"], expected.fields["args"]])[at]
    texts = canonical_texts(texts.set((texts == "").fill_null(True), "{}"))
    both = pl.DataFrame(
        {
            "tool": np.concatenate([made_tool, expected_tool]),
            "name": pl.concat([made.name, expected.name]),
            "args": texts.clear(len(compared)).scatter(at, texts),
        }
    ).with_columns(
        key=pl.coalesce(pl.format("{}({})", "name", "args"), "name"),
        mixed=pl.col("tool").is_in(pl.Series(mixed_tools).implode()),
    )
    given, wanted = both[: len(made_tool)], both[len(made_tool) :]
    if len(mixed_tools):
        # Calls go first to the expectations that state their arguments, then to those that don't.
        call = ["tool", "args"]
        given = given.join(wanted.group_by(call).len(), call, "left", maintain_order="left")
        spare = pl.int_range(pl.len()).over(call) >= pl.col("len").fill_null(0)
        given = given.with_columns(key=pl.when("mixed", spare).then("name").otherwise("key"))
    return given, wanted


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
