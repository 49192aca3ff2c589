"""Scoring a LazyFrame batch by batch, so that neither traces nor scores are all in memory."""

from __future__ import annotations

import asyncio
import math
import queue
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from itertools import chain

import polars as pl

from evalkit.frames.ids import IdLedger
from evalkit.frames.lazy import lazy_frame
from evalkit.frames.traces import conform_traces
from evalkit.models.loop import background_loop
from evalkit.models.session import Session
from evalkit.scoring.job import Job

BATCH_ROWS = 10_000


def score_stream(job: Job, traces: pl.LazyFrame) -> pl.LazyFrame:
    """Scores that are computed when collected or written; each time, with the budget afresh."""
    no_traces = pl.DataFrame(schema=traces.collect_schema())
    no_scores = job.no_scores(job.load(no_traces))

    def batches(_: set[str], limit: int | None) -> Generator[pl.DataFrame]:
        wanted = None if limit is None else math.ceil(limit / len(job.scorers))
        return _scores(job, traces, wanted, no_scores)

    return lazy_frame(batches, no_scores.schema)


def _batches(traces: pl.LazyFrame) -> Generator[pl.DataFrame]:
    """Conformed batches. Unlike with `collect_batches`, closing it waits for the query's end."""
    ready: queue.Queue[pl.DataFrame | None] = queue.Queue(maxsize=1)
    stop = threading.Event()

    def offer(batch: pl.DataFrame | None) -> bool:
        while not stop.is_set() and threading.main_thread().is_alive():
            with suppress(queue.Full):
                ready.put(batch, timeout=0.1)
                return False
        return True

    def read() -> None:
        try:
            traces.sink_batches(offer, chunk_size=BATCH_ROWS, engine="streaming")
        finally:
            offer(None)

    ledger = IdLedger()
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        try:
            while (batch := ready.get()) is not None:
                yield conform_traces(batch, ledger)
            reading.result()
        finally:
            stop.set()


def _scores(
    job: Job, traces: pl.LazyFrame, wanted: int | None, no_scores: pl.DataFrame
) -> Generator[pl.DataFrame]:
    with (
        closing(_batches(traces if wanted is None else traces.head(wanted))) as batches,
        job.session() as session,
    ):
        for number, batch in enumerate(batches):
            if number == 0:
                with closing(_batches(traces)) as again:  # read only if a reference is unseen
                    job.check_references(chain([batch], again))
            if job.waits:
                yield from _judged(job, batch, session, no_scores)
            else:
                yield job.score_rules(batch)


def _judged(
    job: Job, batch: pl.DataFrame, session: Session, no_scores: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """Polars notices an interrupt only between batches, so it gets empty ones during the wait."""
    future = asyncio.run_coroutine_threadsafe(job.ascore(batch, session), background_loop())
    try:
        while not wait([future], timeout=0.1).done:
            yield no_scores
        yield future.result()
    finally:
        try:
            future.cancel()
        finally:
            future.cancel()  # the interrupt that closed this generator may land in the first call
