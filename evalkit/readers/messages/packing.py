"""Rows that hold `Message`s and `Call`s, as tables.

They become columns a few rows at a time, while they are still in the processor's cache, and the
next rows reuse their memory. This halves the cost of building the columns.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

import polars as pl

from evalkit.frames.objects import cut, flatten, lengths, text_series
from evalkit.readers.messages.conversation import Call, Message
from evalkit.readers.messages.values import Record
from evalkit.readers.table import Table

PACKED = ("messages", "tool_calls")
_ROWS_AT_ONCE = 150
_ROWS_A_TABLE = 5000


def packed(rows: Iterable[Record], size: int = _ROWS_A_TABLE) -> Iterator[Table]:
    """Tables of about `size` rows. The rows lose their messages and calls."""
    rows = iter(rows)
    while table := _table(islice(rows, size)):
        yield table


def _table(rows: Iterator[Record]) -> Table | None:
    kept: list[Record] = []
    message_parts, call_parts, message_counts, call_counts = [], [], [], []
    while few := list(islice(rows, _ROWS_AT_ONCE)):
        messages = [row.pop("messages", None) for row in few]
        calls = [row.pop("tool_calls", None) for row in few]
        message_counts += lengths(messages)
        call_counts += lengths(calls)
        message_parts.append(_message_fields(flatten(messages)))
        call_parts.append(_call_fields(flatten(calls)))
        kept += few
        del messages, calls
    if not kept:
        return None
    table = Table.of_dicts(kept)
    table.columns["messages"] = _lists(message_parts, message_counts)
    table.columns["tool_calls"] = _lists(call_parts, call_counts)
    return table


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


def _lists(parts: list[dict[str, pl.Series]], counts: list[int | None]) -> pl.Series:
    fields = {name: pl.concat([part[name] for part in parts], rechunk=True) for name in parts[0]}
    return cut(pl.DataFrame(fields).to_struct(), counts)
