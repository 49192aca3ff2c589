"""The reply cache: one SQLite file that any number of processes share."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import platformdirs
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

from evalkit.errors import StoreError
from evalkit.models.reply import Reply

VERSION = 1
_decode = msgspec.json.Decoder(Reply).decode
files_used: dict[Path, Callable[[Path], Any]] = {}  # and how each is opened, for exports


def cache_path(setting: bool | str | os.PathLike[str] = True) -> Path:
    """The file that a model's `cache=` means. A path without a suffix is a folder."""
    if isinstance(setting, bool):
        folder = os.environ.get("EVALKIT_CACHE") or platformdirs.user_cache_dir("evalkit")
        return Path(folder).expanduser().absolute() / "replies.sqlite"
    path = Path(setting).expanduser().absolute()
    return path if path.suffix and not path.is_dir() else path / "replies.sqlite"


class ReplyCache:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        with self._guarded():
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)
            self._db = sqlite3.connect(
                path, timeout=30, isolation_level=None, check_same_thread=False
            )
            # Switching to WAL does not wait for a process that is doing the same.
            Retrying(
                retry=retry_if_exception(lambda error: "locked" in str(error)),
                stop=stop_after_delay(30),
                wait=wait_random(0, 0.05),
                reraise=True,
            )(self._set_up)

    def _set_up(self) -> None:
        version, foreign = self._db.execute(
            "SELECT user_version, (SELECT count(*) FROM sqlite_master WHERE tbl_name != 'replies') "
            "FROM pragma_user_version"
        ).fetchone()
        if version > VERSION:
            raise StoreError(
                f"{self.path} was written by a newer evalkit (format {version}). "
                "Upgrade, or give the model another `cache=`."
            )
        if foreign:
            raise StoreError(f"{self.path} is not a reply cache. Give the model another `cache=`.")
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        if version == 0:
            self._db.execute(
                "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply BLOB)"
            )
            self._db.execute(f"PRAGMA user_version = {VERSION}")

    def get(self, key: str) -> Reply | None:
        with self._guarded():
            found = self._db.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchall()
            return _decode(found[0][0]) if found else None

    def put(self, replies: dict[str, Reply]) -> None:
        with self._guarded():
            self._db.executemany(
                "INSERT OR REPLACE INTO replies VALUES (?, ?)",
                [(key, msgspec.json.encode(reply)) for key, reply in replies.items()],
            )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
            raise StoreError(
                f"The reply cache {self.path} can't be used: {error}. Delete it if it is damaged, "
                "set EVALKIT_CACHE to another folder, or pass `cache=False`."
            ) from None


def note_use(path: Path, opener: Callable[[Path], Any]) -> None:
    files_used.pop(path, None)
    files_used[path] = opener


def open_cache(path: Path) -> ReplyCache:
    note_use(path, open_cache)
    if not path.exists():  # deleting the file clears the cache, also for a running kernel
        _opened.cache_clear()
    return _opened(path, os.getpid())


@lru_cache(maxsize=8)
def _opened(path: Path, process: int) -> ReplyCache:
    return ReplyCache(path)
