"""Passes over a source's records, at the least cost for each."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import groupby, islice
from typing import Any, TypeVar

from evalkit.readers.source import SHAPE_ERRORS, Source

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)
Made = TypeVar("Made")


def each(source: Source, convert: Callable[[Any, int], T]) -> Iterator[T]:
    """`convert(record, line)` for each record; one of the wrong shape is reported as broken."""
    for records, lines in source.record_batches(small=True):
        for record, line in zip(records, lines, strict=True):
            try:
                converted = convert(record, line)
            except SHAPE_ERRORS:
                with source.guard(line):
                    raise
            else:
                yield converted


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

    A key's items are usually adjacent, so if `eager`, they are converted and let go when another
    key comes. Once a key returns, the rest is held, and what was let go too soon is read again.
    """
    made: dict[Key, Made] = {}
    held: dict[Key, list[T]] = {}
    for name, adjacent in groupby(read(), key):
        items = list(adjacent)
        if eager and not held and name not in made:
            with suppress(*SHAPE_ERRORS):  # a fault is reported once the group is known to be whole
                made[name] = convert(items)
                continue
        held.setdefault(name, []).extend(items)
    if not held.keys().isdisjoint(made):
        for name, adjacent in islice(groupby(read(), key), len(made)):
            if name in held:
                held[name][:0] = adjacent
    for name in list(held):
        items = held.pop(name)
        with guard(items):
            made[name] = convert(items)
            continue
        made.pop(name, None)
    return list(made.values())
