"""Rows that each hold one run's `events`, beside columns of the user's own."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec

from evalkit.frames.lists import as_items
from evalkit.frames.objects import flatten
from evalkit.readers.frameworks.wasmagent.columns import RunColumns
from evalkit.readers.frameworks.wasmagent.events import (
    BLOCK_BYTES,
    Event,
    decode_lines,
    is_event,
    to_event,
)
from evalkit.readers.frameworks.wasmagent.runs import Run, runs_of
from evalkit.readers.json_records import Record
from evalkit.readers.names import TRACE_NAMES, recognise
from evalkit.readers.source import Source
from evalkit.readers.streams import Block
from evalkit.readers.table import Table

_BATCH_ROWS = 4000
_MAX_DECODED_KEYS = 200
_STATED: tuple[str, ...] = ("input", "output")
_INHERITED = ("sample_id", "variant", "trial")


def is_row(value: Any) -> bool:
    events = as_items(value["events"]) if isinstance(value, dict) and "events" in value else None
    return events is not None and any(map(is_event, events[:1]))


def read_rows(source: Source) -> Iterator[Table]:
    batch = _Batch()
    for columns, events, lines in _pieces(source):
        batch.add(columns, events, lines)
        if len(batch.lines) >= _BATCH_ROWS:
            yield batch.table()
            batch = _Batch()
    if batch.lines:
        yield batch.table()


Piece = tuple[dict[str, list[Any]], list[list[Event]], list[int]]


def _pieces(source: Source) -> Iterator[Piece]:
    if source.kind != "json_lines":
        for batch in source.record_batches():
            yield _from_records(source, map(Record, *batch))
        return
    decoder = _RowDecoder([])
    for block in source.blocks(BLOCK_BYTES):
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


class _Batch:
    """Rows as traces. What a row states wins over what its events say."""

    def __init__(self) -> None:
        self.lines: list[int] = []
        self._own: dict[str, list[Any]] = {}
        self._runs = RunColumns()

    def add(self, own: dict[str, list[Any]], events: list[list[Event]], lines: list[int]) -> None:
        families = list(map(runs_of, events))
        names = _our_names(tuple(own))
        if "trace_id" in names:
            _take_ids(families, own.pop(names["trace_id"]))
        runs = flatten(families)
        if len(runs) > len(lines):
            shared = {names[ours] for ours in _INHERITED if ours in names}
            own = {name: _spread(cells, families, name in shared) for name, cells in own.items()}
            lines = _spread(lines, families, shared=True)
        self._runs.add(runs)
        for name in dict.fromkeys([*self._own, *own]):
            if name not in self._own:
                self._own[name] = [None] * len(self.lines)
            self._own[name] += own.get(name) or [None] * len(lines)
        self.lines += lines

    def table(self) -> Table:
        own, names = self._own, _our_names(tuple(self._own))
        stated = {ours: own.pop(names[ours]) for ours in _STATED if ours in names}
        derived = self._runs.finish(stated)
        if "variant" in names:
            derived.pop("model", None)
        kept = {name: derived[name] for name in derived if name in stated or name not in names}
        return Table(kept | own, self.lines)


@lru_cache(maxsize=64)
def _our_names(columns: tuple[str, ...]) -> dict[str, str]:
    return recognise(columns, TRACE_NAMES, (), "")[0]


def _take_ids(families: list[list[Run]], ids: list[Any]) -> None:
    for family, trace_id in zip(families, ids, strict=True):
        if trace_id is not None and trace_id != (former := family[0].trace_id):
            family[0].trace_id = trace_id
            for child in family[1:]:
                child.parent_id = trace_id if child.parent_id == former else child.parent_id


def _spread(cells: list[Any], families: list[list[Run]], shared: bool) -> list[Any]:
    """One cell for each run: sub-agents repeat their row's if it is `shared`."""
    pairs = zip(cells, families, strict=True)
    return flatten([[cell] + [cell if shared else None] * (len(runs) - 1) for cell, runs in pairs])
