"""Scoring a Dask DataFrame, each partition by the same code as a single frame."""

import sys
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from evalkit.frames.boundary import Frame, to_polars
from evalkit.frames.traces import conform_traces
from evalkit.scoring.job import Job


def is_dask(value: object) -> bool:
    dask = sys.modules.get("dask.dataframe")
    return dask is not None and isinstance(value, dask.DataFrame)


def score_partitions(job: Job, traces: Frame) -> Frame:
    import dask

    no_scores = job.no_scores(job.load(traces._meta))
    job.check_references(_in_turn(traces))
    # A partition's share can't be spent twice by others, and is not lost when a worker dies.
    share = replace(
        job,
        budget_usd=job.budget_usd and job.budget_usd / traces.npartitions,
        budget_tokens=job.budget_tokens and job.budget_tokens // traces.npartitions,
        progress=False,
    )
    with dask.config.set({"dataframe.convert-string": False}):
        return traces.map_partitions(_Task(share), meta=_to_pandas(no_scores), clear_divisions=True)


def _in_turn(traces: Frame) -> Iterator[pl.DataFrame]:
    for partition in traces.partitions:
        yield _conformed(partition.compute())


def _conformed(partition: Frame) -> pl.DataFrame:
    return conform_traces(to_polars(partition, "traces"))


def _to_pandas(scores: pl.DataFrame) -> Frame:
    # Arrow types, since a numpy column's type would depend on whether a partition has nulls.
    return scores.to_pandas(use_pyarrow_extension_array=True)


class _Task:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._token = uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self._token

    def __call__(self, partition: Frame) -> Frame:
        job = replace(self._job, workers=_workers()) if self._job.waits else self._job
        return _to_pandas(job.run(_conformed(partition)))


def _workers() -> int:
    """How many workers share each model's limits now."""
    distributed: Any = sys.modules.get("distributed")
    try:
        distributed.get_worker()
    except (AttributeError, ValueError):  # Dask's own threads, which share one process's limits
        return 1
    return max(1, len(distributed.get_client().nthreads()))
