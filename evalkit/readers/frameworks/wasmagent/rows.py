"""Rows that each hold one run's `events`, beside columns of the user's own."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import msgspec

from evalkit.frames.lists import as_items
from evalkit.readers.frameworks.wasmagent.batch import Batch
from evalkit.readers.frameworks.wasmagent.events import (
    BLOCK_BYTES,
    Event,
    decode_lines,
    is_event,
    to_event,
)
from evalkit.readers.json_records import Record
from evalkit.readers.parallel import helpers_for, ordered_map
from evalkit.readers.ranges import Blocks, ByteRange, ranges_of
from evalkit.readers.source import SHAPE_ERRORS, Source
from evalkit.readers.streams import Block
from evalkit.readers.table import Table

Piece = tuple[dict[str, list[Any]], list[list[Event]], list[int]]  # own columns, events, lines

_BATCH_ROWS = 5000
_MAX_DECODED_KEYS = 200


def is_row(value: Any) -> bool:
    events = as_items(value["events"]) if isinstance(value, dict) and "events" in value else None
    return events is not None and any(map(is_event, events[:1]))


def read_rows(source: Source) -> Iterator[Table]:
    if source.kind != "json_lines":
        batches = source.record_batches()
        yield from _tables(_from_records(source, map(Record, *batch)) for batch in batches)
        return
    keys = list(dict.fromkeys(key for row in source.peek() if type(row) is dict for key in row))
    keys = [key for key in keys if key != "events"][:_MAX_DECODED_KEYS]
    parts = ranges_of(source)
    if not (helpers := helpers_for(len(parts))):
        yield from _tables(_pieces(source, source.blocks(BLOCK_BYTES), keys))
        return
    lines_before = 0
    results = ordered_map(partial(_read_range, keys), parts, helpers)
    for part, (tables, count) in zip(parts, results, strict=True):
        if tables is None:  # read again here, where a fault's line is known and can be reported
            yield from _tables(_pieces(source, Blocks(part, BLOCK_BYTES, lines_before + 1), keys))
        for table in tables or ():
            yield replace(table, lines=[line + lines_before for line in table.lines])
        lines_before += count


def _read_range(keys: list[str], part: ByteRange) -> tuple[list[Table] | None, int]:
    """The part's tables, or None if it has a fault, and the number of its lines."""
    blocks = Blocks(part, BLOCK_BYTES, 1)
    try:
        tables = list(_tables(_pieces(Source(part.path), blocks, keys)))
    except SHAPE_ERRORS:
        tables = None
    return tables, blocks.total_lines()


def _tables(pieces: Iterable[Piece]) -> Iterator[Table]:
    batch = Batch()
    for piece in pieces:
        batch.add(*piece)
        if len(batch.lines) >= _BATCH_ROWS:
            yield batch.table()
            batch = Batch()
    if batch.lines:
        yield batch.table()


def _pieces(source: Source, blocks: Iterable[Block], keys: list[str]) -> Iterator[Piece]:
    decoder = _RowDecoder(keys)
    for block in blocks:
        if not (piece := decoder.decode(block)):
            # The general way finds the line of a fault, and keys that the decoder has yet to learn.
            piece = _from_records(source, source.decode(block))
            keys = list(dict.fromkeys([*decoder.keys, *piece[0]]))
            if len(decoder.keys) < len(keys) <= _MAX_DECODED_KEYS:
                decoder = _RowDecoder(keys)
        yield piece


class _RowDecoder:
    """Decodes rows with known keys straight to structs, which is several times faster."""

    def __init__(self, keys: list[str]) -> None:
        self.keys = keys
        # The decoder can't name a field with a quote, a backslash or a control character in it.
        self._names = {
            f"column_{at}": key
            for at, key in enumerate(keys)
            if key.isprintable() and not {'"', "\\"} & set(key)
        }
        row = msgspec.defstruct(
            "Row",
            [*((field, Any, None) for field in self._names), ("events", list[Event])],
            rename=self._names,
            forbid_unknown_fields=True,
            kw_only=True,
            gc=False,
        )
        self._decode: Callable[[bytes], Any] = msgspec.json.Decoder(row).decode

    def decode(self, block: Block) -> Piece | None:
        if (rows := decode_lines(self._decode, block.data)) is None:
            return None
        columns = {key: list(map(attrgetter(field), rows)) for field, key in self._names.items()}
        lines = list(range(block.first_line, block.first_line + len(rows)))
        return columns, [row.events for row in rows], lines


def _from_records(source: Source, records: Iterator[Record]) -> Piece:
    rows, events, lines = [], [], []
    for value, line in records:
        with source.guard(line):
            own = {key: cell for key, cell in value.items() if key != "events"}
            events.append([to_event(item) for item in as_items(value["events"]) or ()])
            rows.append(own)
            lines.append(line)
    columns = Table.of_dicts(rows, lines).columns
    return {name: list(cells) for name, cells in columns.items()}, events, lines
