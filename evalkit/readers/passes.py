"""Passes over a source's records, at the least cost for each."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager
from io import BytesIO
from itertools import chain, groupby, islice
from typing import Any, TypeVar

import msgspec

from evalkit.readers.json_records import Records, from_texts
from evalkit.readers.source import SHAPE_ERRORS, Source

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)
Made = TypeVar("Made")

OPEN_GROUPS = 8  # few enough to stay in the processor's cache
_LINES_AT_ONCE = 40


def each(
    source: Source, convert: Callable[[Any, int], T], together: tuple[str, ...] = ()
) -> Iterator[T]:
    """`convert(record, line)` for each record; one of the wrong shape is reported as broken.

    Records that agree on the fields `together` may be moved up to the first of them.
    """
    regroup = together and source.kind == "json_lines" and _is_scattered(source, together)
    batches = _regrouped(source, together) if regroup else source.record_batches(small=True)
    for records, lines in batches:
        for record, line in zip(records, lines, strict=True):
            try:
                converted = convert(record, line)
            except SHAPE_ERRORS:
                with source.guard(line):
                    raise
            else:
                yield converted


def _is_scattered(source: Source, fields: tuple[str, ...]) -> bool:
    first = [record for record in source.peek() if type(record) is dict]
    keys = [[record.get(field) for field in fields] for record in first]
    return 4 * len(list(groupby(keys))) > 3 * len(keys)


def _regrouped(source: Source, fields: tuple[str, ...]) -> Iterator[Records]:
    """Lines wait undecoded, which takes far less time and memory than holding their objects."""
    key_type = msgspec.defstruct("Key", [(f, str | None, None) for f in fields], frozen=True)
    key_of = msgspec.json.Decoder(key_type).decode
    groups: dict[Any, list[tuple[bytes, int]]] = {}
    for block in source.blocks():
        for line, text in enumerate(BytesIO(block.data), block.first_line):
            try:
                groups.setdefault(key_of(text), []).append((text, line))
            except (ValueError, RecursionError):
                groups[line] = [(text, line)]
    lines = chain.from_iterable(groups.values())
    while few := list(islice(lines, _LINES_AT_ONCE)):
        texts, numbers = zip(*few, strict=True)
        yield from_texts(texts, numbers, source.broken)


def drained(items: list[T]) -> Iterator[T]:
    """Empty a list from its front, so that each item is freed while it is still in cache."""
    items.reverse()
    while items:
        yield items.pop()


def each_group(
    read: Callable[[], Iterable[T]],
    key: Callable[[T], Key],
    convert: Callable[[list[T]], Made],
    guard: Callable[[list[T]], AbstractContextManager[None]],
    eager: bool = True,
) -> list[Made]:
    """`convert(items)` for the items of each key, in the order in which the keys first come.

    A key's items are usually close together, so if `eager`, they are converted and let go soon.
    If one turns up too late, the rest is held, and what was let go too soon is read again.
    """
    made: dict[Key, Made] = {}
    held: dict[Key, list[T]] = {}
    closed: dict[Key, int] = {}  # how many runs of adjacent items had been read by then
    for count, (name, adjacent) in enumerate(groupby(read(), key), 1):
        held.setdefault(name, []).extend(adjacent)
        eager = eager and name not in closed
        if eager and len(held) > OPEN_GROUPS:
            oldest = next(iter(held))
            try:
                made[oldest], closed[oldest] = convert(held[oldest]), count
                del held[oldest]
            except SHAPE_ERRORS:  # reported once the group is known to be whole
                eager = False
    early: dict[Key, list[T]] = {name: [] for name in held if name in closed}
    if early:
        again = islice(groupby(read(), key), max(closed[name] for name in early))
        for position, (name, adjacent) in enumerate(again):
            if name in early and position < closed[name]:
                early[name].extend(adjacent)
    for name in list(held):
        items = early.pop(name, []) + held.pop(name)
        try:
            made[name] = convert(items)
        except SHAPE_ERRORS:
            made.pop(name, None)
            with guard(items):
                raise
    return list(made.values())
