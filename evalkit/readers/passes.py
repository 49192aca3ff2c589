"""One pass over a source's records, at the least cost for each."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from evalkit.readers.json_records import from_lines
from evalkit.readers.source import SHAPE_ERRORS, Source

T = TypeVar("T")

_BLOCK_BYTES = 2**16  # a block's records are used while they are still in the processor's cache


def each(source: Source, convert: Callable[[Any, int], T]) -> Iterator[T]:
    """`convert(record, line)` for each record; one of the wrong shape is reported as broken."""
    if source.kind == "json_lines":
        batches = (from_lines(block, source.broken) for block in source.blocks(_BLOCK_BYTES))
    else:
        batches = (batch for batch in source.record_batches())
    for records, lines in batches:
        for record, line in zip(records, lines, strict=True):
            try:
                converted = convert(record, line)
            except SHAPE_ERRORS:
                with source.guard(line):
                    raise
            else:
                yield converted
