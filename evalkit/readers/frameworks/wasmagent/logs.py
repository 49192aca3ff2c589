"""Logs in which the events of many runs follow each other or interleave."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

from evalkit.readers.events.event import Event, decode_event, to_event
from evalkit.readers.events.gathering import Gathered
from evalkit.readers.events.runs import Id
from evalkit.readers.frameworks.wasmagent.columns import run_table
from evalkit.readers.json_records import Record
from evalkit.readers.source import Source
from evalkit.readers.table import Table

# A scan takes a run as over once this many events of other runs have followed its last.
QUIET_EVENTS = 200_000


def is_dump(value: Any) -> bool:
    """Whether `value` is an EventLog's key-value store."""
    return isinstance(value, dict) and any(str(key).startswith("evlog:") for key in value)


def read_logs(sources: list[Source]) -> Iterator[Table]:
    families: dict[Id, list[Event]] = {}  # a run's events, with those of its sub-agents
    roots: dict[Id, Id] = {}
    last_seen: dict[Id, int] = {}
    count = flushed = 0
    for source in sources:
        for events in _event_batches(source):
            count += len(events)
            for event in events:
                if (root := roots.get(event.trace_id)) is None:
                    root = roots[event.trace_id] = roots.get(event.parent_trace_id, event.trace_id)
                families.setdefault(root, []).append(event)
                last_seen[root] = count
            if not source.options.whole and count - flushed > QUIET_EVENTS:
                flushed, over = count, []
                for root in families:
                    if count - last_seen[root] < QUIET_EVENTS:
                        break
                    over.append(root)
                yield from _table([families.pop(root) for root in over])
    yield from _table(list(families.values()))


def _table(families: list[list[Event]]) -> Iterator[Table]:
    if families:
        runs = Gathered()
        runs.add(families)
        yield run_table(runs, {}, [0] * len(families))


def _event_batches(source: Source) -> Iterator[list[Event]]:
    if source.kind != "json_lines":
        yield _events(source, source.records())
        return
    for block in source.blocks():
        try:
            block.data.decode()  # the decoder doesn't check the text that it only skips over
            events = list(map(decode_event, BytesIO(block.data)))
        except (ValueError, RecursionError):  # the general way can say what is wrong
            events = _events(source, source.decode(block))
        yield events


def _events(source: Source, records: Iterator[Record]) -> list[Event]:
    events: list[Event] = []
    for value, line in records:
        with source.guard(line):
            if is_dump(value):
                events += [
                    to_event(value[key]) for key in sorted(value) if key.startswith("evlog:")
                ]
            else:
                events += [to_event(item) for item in (value if type(value) is list else [value])]
    return events
