"""The store's SQLite file: its tables, its version, and transactions on it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from evalkit.errors import StoreError

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"evkt")
_LOCK_WAIT_SECONDS = 60

# Times are microseconds since 1970 in UTC. Lists are JSON text. `extra` is a JSON object that
# holds every other column of the row.
_TABLES = (
    """CREATE TABLE runs (
        run TEXT PRIMARY KEY, started_at INTEGER NOT NULL, finished_at INTEGER,
        dataset_version TEXT, variants TEXT, trials INTEGER, resume_key TEXT,
        dropped INTEGER NOT NULL DEFAULT 0)""",
    """CREATE TABLE traces (
        trace_id TEXT PRIMARY KEY, sample_id TEXT, variant TEXT, trial INTEGER, parent_id TEXT,
        step TEXT, input TEXT, output TEXT, expected TEXT, expected_tools TEXT, context TEXT,
        messages TEXT, tool_calls TEXT, input_tokens INTEGER, output_tokens INTEGER,
        cost_usd REAL, duration_ms REAL, steps INTEGER, started_at INTEGER, error TEXT,
        run TEXT NOT NULL, extra TEXT NOT NULL, superseded INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX traces_by_run ON traces (run, variant)",
    "CREATE INDEX traces_by_time ON traces (started_at)",
    """CREATE TABLE scores (
        trace_id TEXT NOT NULL, scorer TEXT NOT NULL, kind TEXT, score REAL, status TEXT,
        reason TEXT, higher_is_better INTEGER, version TEXT, extra TEXT NOT NULL,
        PRIMARY KEY (trace_id, scorer))""",
    """CREATE TABLE labels (
        trace_id TEXT NOT NULL, label REAL, is_rating INTEGER NOT NULL, rater TEXT NOT NULL,
        note TEXT, drawn TEXT, probability REAL, PRIMARY KEY (trace_id, rater))""",
)


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection whose work is on disk, whole, once the block ends, or not there at all.

    Each transaction has its own connection, so threads and forked processes share nothing, and
    the default rollback journal keeps the store in one file that is safe to copy.
    """
    try:
        if write:
            path.parent.mkdir(parents=True, exist_ok=True)
        target = path if write or path.exists() else ":memory:"
        with closing(_connect(target)) as db:
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if _is_set_up(db, path):
                yield db
            elif write:
                yield _set_up(db)
            else:
                with closing(_connect(":memory:")) as empty:
                    yield _set_up(empty)
            db.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        raise StoreError(
            f"Can't {'write' if write else 'read'} the store {path}: {error}."
        ) from error


def _connect(target: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(target, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)


def _is_set_up(db: sqlite3.Connection, path: Path) -> bool:
    if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        if db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise StoreError(f"{path} is another program's database. Choose another path.")
        return False
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise StoreError(
            f"The store {path} has format version {version}, and this evalkit reads up to "
            f"{FORMAT_VERSION}. Upgrade evalkit to open it; the file is unchanged."
        )
    return True


def _set_up(db: sqlite3.Connection) -> sqlite3.Connection:
    for statement in _TABLES:
        db.execute(statement)
    db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    return db
