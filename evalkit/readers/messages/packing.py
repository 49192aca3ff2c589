"""Rows that hold `Message`s and `Call`s, as tables.

They become columns a few rows at a time, while they are still in the processor's cache, and the
next rows reuse their memory. This halves the cost of building the columns.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from evalkit.frames.objects import cut, flatten, lengths, text_series
from evalkit.readers.messages.conversation import Call, Message
from evalkit.readers.messages.values import Record
from evalkit.readers.table import Table

PACKED = ("messages", "tool_calls")
_PLACE = "__place__"
_ROWS_AT_ONCE = 150
_ROWS_A_TABLE = 5000


class Packer:
    """Takes rows' messages and calls as the rows are made, whichever are kept and in what order."""

    def __init__(self) -> None:
        self._waiting: list[Record] = []
        self._parts: dict[str, list[dict[str, pl.Series]]] = {name: [] for name in PACKED}
        self._counts: dict[str, list[int | None]] = {name: [] for name in PACKED}

    def add(self, row: Record) -> Record:
        self._waiting.append(row)
        if len(self._waiting) == _ROWS_AT_ONCE:
            self._pack()
        return row

    def tables(self, rows: list[Record]) -> Iterator[Table]:
        """The tables of rows that were added."""
        self._pack()
        columns = {name: _lists(self._parts[name], self._counts[name]) for name in PACKED}
        added = range(len(self._counts["messages"]))
        if (places := [row.pop(_PLACE) for row in rows]) != list(added):
            columns = {name: cells.gather(places) for name, cells in columns.items()}
        if rows:
            table = Table.of_dicts(rows)
            table.columns.update(columns)
            yield table

    def _pack(self) -> None:
        rows, self._waiting = self._waiting, []
        for place, row in enumerate(rows, len(self._counts["messages"])):
            row[_PLACE] = place
        for name in PACKED:
            lists = [row.pop(name, None) for row in rows]
            self._counts[name] += lengths(lists)
            self._parts[name].append(_FIELDS[name](flatten(lists)))


def packed(rows: Iterable[Record], size: int = _ROWS_A_TABLE) -> Iterator[Table]:
    """Tables of about `size` rows. The rows lose their messages and calls."""
    rows = iter(rows)
    while added := list(map((packer := Packer()).add, islice(rows, size))):
        yield from packer.tables(added)


def _message_fields(messages: list[Message]) -> dict[str, pl.Series]:
    return {
        "role": text_series([message.role for message in messages]),
        "content": text_series([message.content for message in messages]),
    }


def _call_fields(calls: list[Call]) -> dict[str, pl.Series]:
    return {
        "id": text_series([call.id for call in calls]),
        "name": text_series([call.name for call in calls]),
        "args": text_series([call.args for call in calls]),
        "result": text_series([call.result for call in calls]),
        "answered": pl.Series([call.answered for call in calls], dtype=pl.Boolean),
        "is_error": pl.Series([call.is_error for call in calls], dtype=pl.Boolean),
    }


_FIELDS: dict[str, Callable[[list[Any]], dict[str, pl.Series]]] = {
    "messages": _message_fields,
    "tool_calls": _call_fields,
}


def _lists(parts: list[dict[str, pl.Series]], counts: list[int | None]) -> pl.Series:
    fields = {name: pl.concat([part[name] for part in parts], rechunk=True) for name in parts[0]}
    return cut(pl.DataFrame(fields).to_struct(), counts)
