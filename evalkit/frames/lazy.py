"""A LazyFrame whose batches come from a Python generator."""

import atexit
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

import polars as pl

# Takes the columns that the query needs and the most rows that it needs, if it has a limit.
Batches = Callable[[set[str], int | None], Generator[pl.DataFrame]]

_reading: set[object] = set()
_exiting = threading.Event()


def lazy_frame(batches: Batches, schema: pl.Schema) -> pl.LazyFrame:
    from polars.io.plugins import register_io_source

    def source(
        wanted: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        needed = {*(wanted or schema), *(() if predicate is None else predicate.meta.root_names())}
        with closing(batches(needed, limit)) as frames:
            while limit != 0 and (frame := _next(frames)) is not None:
                frame = frame.slice(0, limit)
                limit = None if limit is None else limit - frame.height
                frame = frame if predicate is None else frame.filter(predicate)
                yield frame[wanted] if wanted else frame

    return register_io_source(source, schema=schema)


def _next(frames: Iterator[pl.DataFrame]) -> pl.DataFrame | None:
    _reading.add(frames)
    try:
        return None if _exiting.is_set() else next(frames, None)
    finally:
        _reading.discard(frames)


@atexit.register
def _let_readers_finish() -> None:
    """A query that stops early leaves polars reading ahead, which aborts an exiting Python."""
    _exiting.set()
    deadline = time.monotonic() + 30
    if _reading:
        while _reading and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.2)  # for polars to take the batch and let go of the generator
