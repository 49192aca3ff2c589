"""What a run keeps in its store, so that it can be taken up again."""

import asyncio
import secrets
import threading
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

import polars as pl

from evalkit.runs.cases import digest
from evalkit.runs.database import transaction
from evalkit.runs.queries import microseconds
from evalkit.runs.records import Record, records_frame
from evalkit.runs.store import Store
from evalkit.runs.values import as_json

ROOT_ID = pl.col("trace_id").str.split("/").list.first()


def new_name() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def trace_id_of(slot: object, content: object) -> str:
    """`slot` says which trial of which case this is, and `content` which versions were run."""
    return f"{digest(slot, 16)}-{digest(content, 8)}"


class Journal:
    """One run's entries in a store."""

    def __init__(
        self,
        store: Store,
        name: str | None,
        dataset_version: str,
        variants: Sequence[str],
        trials: int,
        fresh_name: str,
    ) -> None:
        self.store = store
        self._unsaved: list[Record] = []
        self._handed = 0
        self._turn = asyncio.Lock()
        self._writing = threading.Lock()
        key = None if name else as_json(sorted(variants))
        with transaction(store.path, write=True) as db:
            latest = "SELECT run, finished_at FROM runs WHERE resume_key = ? ORDER BY rowid DESC"
            earlier, finished = db.execute(latest, [key]).fetchone() or (None, None)
            self.name: str = name or (earlier if earlier and not finished else fresh_name)
            db.execute(
                """INSERT INTO runs (run, started_at, dataset_version, variants, trials, resume_key)
                VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (run) DO UPDATE
                SET finished_at = NULL, dataset_version = ?3, variants = ?4, trials = ?5""",
                (self.name, microseconds(), dataset_version, as_json(variants), trials, key),
            )

    def take_up(self, planned: Collection[str]) -> tuple[pl.DataFrame, int]:
        """The stored rows of the planned traces, and how many others these replace.

        A result for an earlier version of a case or an agent stays in the file, out of sight.
        """
        wanted = {trace_id.partition("-")[0]: trace_id for trace_id in planned}
        with transaction(self.store.path, write=True) as db:
            stored = db.execute(
                "SELECT trace_id, superseded FROM traces WHERE run = ?", [self.name]
            )
            changes = [
                (not was, trace_id)
                for trace_id, was in stored
                if (now := wanted.get(trace_id.partition("-")[0]))
                and was == trace_id.startswith(now)
            ]
            db.executemany("UPDATE traces SET superseded = ? WHERE trace_id = ?", changes)
        rows = self.store.traces(run=self.name)
        outdated = sum(superseded and "/" not in trace_id for superseded, trace_id in changes)
        return rows.filter(ROOT_ID.is_in(list(planned))), outdated

    async def save(self, records: Sequence[Record]) -> None:
        """Return once `records` are on disk. Those that arrive during a write share the next."""
        self._unsaved.extend(records)
        needed = self._handed = self._handed + len(records)
        async with self._turn:
            if self._handed - len(self._unsaved) < needed:
                await asyncio.to_thread(self.flush)

    def flush(self) -> None:
        with self._writing:
            if batch := self._unsaved[:]:
                self.store._add_traces(records_frame(batch))
                del self._unsaved[: len(batch)]

    def finish(self) -> None:
        with transaction(self.store.path, write=True) as db:
            db.execute("UPDATE runs SET finished_at = ? WHERE run = ?", (microseconds(), self.name))
