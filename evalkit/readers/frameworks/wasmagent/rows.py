"""Rows that each hold one run's `events`, beside columns of the user's own."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from evalkit.frames.lists import as_items
from evalkit.readers.events.event import is_event, to_event
from evalkit.readers.events.gathering import Gathered
from evalkit.readers.events.rows import Rows, gather, gather_range
from evalkit.readers.frameworks.wasmagent.columns import run_table
from evalkit.readers.frameworks.wasmagent.lines import Lines
from evalkit.readers.json_records import Record
from evalkit.readers.parallel import helpers_for, ordered_map
from evalkit.readers.ranges import RANGE_BYTES, ranges_of, read_range
from evalkit.readers.source import Source
from evalkit.readers.streams import Block, count_lines
from evalkit.readers.table import Table


def is_row(value: Any) -> bool:
    events = as_items(value["events"]) if isinstance(value, dict) and "events" in value else None
    return events is not None and any(map(is_event, events[:1]))


def read_rows(source: Source) -> Iterator[Table]:
    if source.kind != "json_lines":
        for batch in source.record_batches():
            yield from _from_records(source, map(Record, *batch))
    elif helpers := helpers_for(len(parts := ranges_of(source))):
        line = 1
        for part, rows in zip(parts, ordered_map(gather_range, parts, helpers), strict=True):
            if table := _table(rows, line):
                yield table
                line = table.lines[-1] + 1
            else:
                data = read_range(part)
                yield from _from_records(source, source.decode(Block(data, line)))
                line += count_lines(data)
    else:
        for block in source.blocks(RANGE_BYTES):
            table = _table(gather(block.data), block.first_line)
            yield from [table] if table else _from_records(source, source.decode(block))


def _table(rows: Rows | None, first_line: int) -> Table | None:
    if rows is not None and rows.height:
        with suppress(UnicodeError, RecursionError):
            own = {name: Lines(data).cells() for name, data in rows.own.items()}
            return run_table(rows.runs, own, range(first_line, first_line + rows.height))
    return None


def _from_records(source: Source, records: Iterable[Record]) -> Iterator[Table]:
    """The general way, which takes any spelling of an event and names the line of a fault."""
    rows, logs, lines = [], [], []
    for value, line in records:
        with source.guard(line):
            own = {key: cell for key, cell in value.items() if key != "events"}
            logs.append([to_event(item) for item in as_items(value["events"]) or ()])
            rows.append(own)
            lines.append(line)
    if rows:
        runs = Gathered()
        runs.add(logs)
        yield run_table(runs, Table.of_dicts(rows, lines).columns, lines)
