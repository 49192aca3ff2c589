"""Works through the trials of one experiment."""

import asyncio
import logging
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import polars as pl
from tqdm.auto import tqdm

from evalkit.errors import EvalkitWarning, StoreError
from evalkit.frames.schemas import TRACES
from evalkit.runs.agents import Agent
from evalkit.runs.cases import version_of
from evalkit.runs.journal import ROOT_ID, Journal, new_name, trace_id_of
from evalkit.runs.recording import experiments_running
from evalkit.runs.records import Record, records_frame, records_of
from evalkit.runs.steps import StepScorers
from evalkit.runs.store import Store

_OF_THE_WHOLE_RUN = ("input", "messages")


class Trial(NamedTuple):
    agent: Agent
    case: int
    number: int


class Runner:
    def __init__(
        self, cases: pl.DataFrame, agents: Sequence[Agent], trials: int, steps: StepScorers
    ) -> None:
        self.dataset_version = version_of(cases)
        self.name = new_name()
        self.journal: Journal | None = None
        self.n_resumed = 0
        self._cases, self._agents, self._trials, self._steps = cases, agents, trials, steps
        self._rows = cases.to_dicts()
        self._records: list[Record] = []
        self._failed = 0

    def open(self, store: Store | None, name: str | None) -> None:
        if store is None:
            self.name = name or self.name
            return
        variants = [agent.variant for agent in self._agents]
        self.journal = Journal(store, name, self.dataset_version, variants, self._trials, self.name)
        self.name = self.journal.name

    async def run(self, concurrency: int, timeout: float | None, progress: bool) -> pl.DataFrame:
        """The traces: variant by variant, case by case, trial by trial, each with its steps."""
        plan = dict(self._plan())
        stored = self._take_up(plan)
        done = set(stored["trace_id"])
        # Variants take turns, so that they meet the same conditions and a partial run is paired.
        left = sorted(
            (i for i in plan if i not in done), key=lambda i: (plan[i].number, plan[i].case)
        )
        self.n_resumed = len(plan) - len(left)
        queue = iter(left)

        async def work() -> None:
            for trace_id in queue:
                await self._attempt(trace_id, plan[trace_id], timeout)
                bar.postfix = f"{self._failed:,} failed"
                bar.update()

        options: dict[str, Any] = {"desc": "Running", "unit": "trace", "disable": not progress}
        with tqdm(total=len(plan), initial=self.n_resumed, **options) as bar:
            experiments_running.add(self)
            workers = [asyncio.ensure_future(work()) for _ in left[:concurrency]]
            try:
                await asyncio.gather(*workers)
            except BaseException:
                self._rescue()
                raise
            finally:
                experiments_running.discard(self)
                for worker in workers:
                    worker.cancel()
                await asyncio.gather(*workers, return_exceptions=True)
                if self.journal:
                    self.journal.flush()
        return self._frame(plan, stored)

    def _rescue(self) -> None:
        """Keep the finished traces of an interrupted run that was given no store."""
        if self.journal or not self._records:
            return
        with suppress(OSError, StoreError):
            path = Path(mkdtemp(prefix="evalkit-"), "interrupted.db")
            Store(path)._add_traces(records_frame(self._records))
            logging.getLogger("evalkit").warning(
                "The run stopped early. To resume it, pass store=%r, name=%r.", str(path), self.name
            )

    def _plan(self) -> Iterator[tuple[str, Trial]]:
        for agent in self._agents:
            seen: Counter[tuple[str, str]] = Counter()
            for place, case in enumerate(self._rows):
                seen[sample := (case["suite"], case["sample_id"])] += 1
                for number in range(self._trials):
                    slot = (self.name, agent.variant, sample, seen[sample], number)
                    trace_id = trace_id_of(slot, (case["case_version"], agent.version))
                    yield trace_id, Trial(agent, place, number)

    def _take_up(self, plan: dict[str, Trial]) -> pl.DataFrame:
        if self.journal is None:
            return pl.DataFrame(schema=TRACES)
        stored, outdated = self.journal.take_up(plan)
        if outdated:
            warnings.warn(
                f"{outdated:,} stored traces of run {self.name} are run again, because their case "
                "or their agent has changed.",
                EvalkitWarning,
                stacklevel=2,
            )
        return stored

    async def _attempt(self, trace_id: str, trial: Trial, timeout: float | None) -> None:
        case = self._rows[trial.case]
        recording = await trial.agent.attempt(case, trial.number, timeout)
        self._steps.note(recording, trace_id)
        shared = {name: value for name, value in case.items() if name not in _OF_THE_WHOLE_RUN}
        shared.update(variant=trial.agent.variant, trial=trial.number, run=self.name)
        records = [
            {**record, **shared, "context": record.get("context") or case["context"]}
            for record in records_of(recording, trace_id, case["messages"])
        ]
        self._failed += records[0].get("error") is not None
        self._records.extend(records)
        if self.journal:
            await self.journal.save(records)

    def _frame(self, plan: dict[str, Trial], stored: pl.DataFrame) -> pl.DataFrame:
        # The user's columns come from the data set itself, and so keep their types.
        own = self._cases.drop(TRACES, strict=False)
        fresh = [{k: v for k, v in r.items() if k not in own.schema} for r in self._records]
        parts = [stored.drop(own.columns, strict=False), records_frame(fresh)]
        rows = pl.concat(parts, how="diagonal_relaxed")
        places = pl.Series("_place", range(len(plan)))
        order = rows.select(ROOT_ID.replace_strict(list(plan), places))["trace_id"]
        rows = rows.with_columns(order.alias("_place")).sort("_place", maintain_order=True)
        cases = pl.Series([trial.case for trial in plan.values()]).gather(rows["_place"])
        return rows.drop("_place").hstack(own[cases])
