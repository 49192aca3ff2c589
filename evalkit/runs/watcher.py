"""The background side of `watch`: store each trace, then score it."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import polars as pl

from evalkit.errors import ArgumentError, StoreError
from evalkit.frames.schemas import TRACES
from evalkit.frames.traces import trace_column
from evalkit.readers.messages import conversation_fields, is_conversation
from evalkit.runs.backlog import Backlog
from evalkit.runs.database import transaction
from evalkit.runs.queries import microseconds
from evalkit.runs.recording import Recording
from evalkit.runs.records import Record, records_frame, records_of
from evalkit.runs.rescoring import with_filter_columns
from evalkit.runs.steps import StepScorers
from evalkit.runs.store import Store
from evalkit.runs.values import as_text, describe
from evalkit.scoring.engine import score
from evalkit.scoring.evaluation import waits
from evalkit.scoring.protocol import Scorer

# Batches share the interpreter with the callers, so there should be few. Scores can wait longer.
_SECONDS_BEFORE_STORING = 0.5
_SECONDS_BEFORE_SCORING = 2
_BATCHES_IN_FLIGHT = 4  # of each judge, so that one stuck call doesn't hold up all later traces
# The columns of a trace that metadata may fill. It can't overwrite what was measured.
_SETTABLE = ("input", "variant", "expected", "expected_tools", "context")

_log = logging.getLogger("evalkit")
_Work = tuple[tuple[Scorer, ...], pl.DataFrame]


class Call(NamedTuple):
    recording: Recording
    request: Any
    trace_id: str | None
    metadata: Mapping[str, Any]


@dataclass(frozen=True)
class Settings:
    scorers: Sequence[Scorer]
    path: Path
    run: str
    variant: str | None
    keep: Sequence[str]
    queue_size: int


class Counts(NamedTuple):
    """What has become of the calls that this process has finished."""

    calls: int
    stored: int
    dropped: int  # traces lost to a full queue or to a store that couldn't be written
    unscored: int  # scores still owed to stored traces; `Store.score` makes them up
    last_problem: str | None


class Watcher:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._counts: Counter[str] = Counter()
        self._drops_stored = 0
        self._last_problem: str | None = None
        self._logged: set[str] = set()
        self._lock = threading.RLock()
        # Rules share a lane. Whatever waits has its own, so that it can hold up nothing else.
        self._lanes: dict[str | None, Backlog[_Work]] = {}
        self._calls = Backlog(self._store, settings.queue_size, linger=_SECONDS_BEFORE_STORING)

    def submit(self, call: Call) -> None:
        self._count(calls=1)
        if not self._calls.put(call):
            self._count(dropped=1)
            self.complain("Traces were dropped, because calls came faster than they were stored")

    def counts(self) -> Counts:
        with self._lock:
            return Counts._make(
                [*(self._counts[n] for n in Counts._fields[:-1]), self._last_problem]
            )

    def flush(self, timeout: float | None, scores: bool = True) -> bool:
        deadline = None if timeout is None else time.monotonic() + timeout
        stored = self._calls.drain(deadline)
        lanes = list(self._lanes.values()) if scores else []
        return all([stored, *(lane.drain(deadline) for lane in lanes)])

    def complain(self, what: str, error: BaseException | None = None) -> None:
        """Log each kind of problem once. A warning won't do: a filter could make it raise."""
        cause = f": {describe(error)}" if error else "."
        self._last_problem = f"{what}{cause}"
        if what not in self._logged:
            self._logged.add(what)
            _log.warning("watch(%s): %s", self._settings.run, self._last_problem)

    def _count(self, **amounts: int) -> None:
        with self._lock:
            self._counts.update(amounts)

    def _store(self, calls: list[Call]) -> None:
        steps, stored = StepScorers(), 0
        try:
            store = Store(self._settings.path)
            records = self._records(calls, store, steps)
            traces = records_frame(records)
            store._add_traces(traces)
            stored = traces["parent_id"].null_count()
            self._count(stored=stored)
            for scorers, rows in steps.groups(traces, self._settings.scorers):
                self._queue(scorers, rows)
        except BaseException as error:
            self.complain("Traces could not be stored", error)
        self._count(dropped=len(calls) - stored)
        self._store_drops()

    def _records(self, calls: list[Call], store: Store, steps: StepScorers) -> list[Record]:
        taken = store._held([call.trace_id for call in calls if call.trace_id])
        records = []
        for call in calls:
            sample_id = trace_id = call.trace_id or uuid4().hex
            if trace_id in taken:  # a retry, or a second watched function in one request
                trace_id = f"{sample_id}#{uuid4().hex[:12]}"
            taken.add(trace_id)
            steps.note(call.recording, trace_id)
            shared = {"variant": self._settings.variant, **self._columns(call.metadata)}
            shared.update(sample_id=sample_id, run=self._settings.run)
            try:
                call.recording.input, history = _asked(shared.pop("input", call.request))
                rows = records_of(call.recording, trace_id, history)
            except Exception as error:
                self.complain("A call could not be read as a trace", error)
                continue
            records += [shared | {k: v for k, v in row.items() if v is not None} for row in rows]
        return records

    def _columns(self, metadata: Mapping[str, Any]) -> Record:
        columns = {}
        for name, value in metadata.items():
            try:
                if name in _SETTABLE and name != "input":
                    value = trace_column(name, [value]).to_list()[0]
                elif name in TRACES and name != "input":
                    raise ArgumentError("evalkit fills this column itself.")
                columns[str(name)] = value
            except Exception as error:
                self.complain(f"The metadata {name!r} was left out", error)
        return columns

    def _store_drops(self) -> None:
        if not (drops := self._counts["dropped"] - self._drops_stored):
            return
        with suppress(StoreError):
            with transaction(self._settings.path, write=True) as db:
                db.execute(
                    """INSERT INTO runs (run, started_at, dropped) VALUES (?1, ?2, ?3)
                ON CONFLICT (run) DO UPDATE SET dropped = dropped + ?3""",
                    (self._settings.run, microseconds(), drops),
                )
            self._drops_stored += drops

    def _queue(self, scorers: Sequence[Scorer], rows: pl.DataFrame) -> None:
        self._count(unscored=rows.height * len(scorers))
        lanes: dict[str | None, list[Scorer]] = {}
        for scorer in scorers:
            lanes.setdefault(scorer.name if waits(scorer) else None, []).append(scorer)
        for name, together in lanes.items():
            if name not in self._lanes:
                workers = 1 if name is None else _BATCHES_IN_FLIGHT
                self._lanes[name] = Backlog(
                    self._score, self._settings.queue_size, workers, _SECONDS_BEFORE_SCORING
                )
            if not self._lanes[name].put((tuple(together), rows), rows.height):
                self.complain("Scoring has fallen behind; `Store.score` can finish it later")

    def _score(self, work: list[_Work]) -> None:
        for scorers in dict.fromkeys(scorers for scorers, _ in work):
            try:
                parts = [rows for wanted, rows in work if wanted == scorers]
                rows = pl.concat(parts, how="diagonal_relaxed")
                scores = self._scores(scorers, rows)
                Store(self._settings.path).add_scores(scores)
                self._count(unscored=-scores.height)
            except BaseException as error:
                self.complain("Scores could not be stored", error)

    def _scores(self, scorers: Sequence[Scorer], rows: pl.DataFrame) -> pl.DataFrame:
        keep = [name for name in self._settings.keep if name in rows.columns]
        try:
            rows = with_filter_columns(rows, scorers)
            scores: pl.DataFrame = score(rows, scorers, keep=keep, progress=False, strict=False)
            return scores
        except BaseException as error:
            if len(scorers) > 1:
                parts = [self._scores([scorer], rows) for scorer in scorers]
                return pl.concat(parts, how="diagonal_relaxed")
            self.complain(f"Scorer {scorers[0].name!r} failed", error)
            return _errors(scorers[0], rows.select("trace_id", *keep), describe(error))


def _asked(request: Any) -> tuple[str | None, list[Record] | None]:
    """A request's text and, if it is a conversation, its messages."""
    if not is_conversation(request):
        return as_text(request), None
    fields = conversation_fields(request)
    return fields["input"], fields["messages"]


def _errors(scorer: Scorer, rows: pl.DataFrame, reason: str) -> pl.DataFrame:
    columns = {"scorer": scorer.name, "score": None, "status": "error", "reason": reason}
    described = {name: getattr(scorer, name) for name in ("kind", "higher_is_better", "version")}
    return rows.with_columns(**{k: pl.lit(v) for k, v in (columns | described).items()})
