"""Recorded replies: a JSON Lines file from which an analysis reruns with no key and no network."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

import msgspec

from evalkit.errors import DataError, StoreError
from evalkit.files import save
from evalkit.frames.boundary import Frame, to_polars
from evalkit.models.cache import ReplyCache, cache_path, files_used, note_use, open_cache
from evalkit.models.reply import Reply

VERSION = 1
REPLAYED = "~"  # starts the key of a reply that came from a recording, not from the cache
_appending = threading.Lock()


class Recording:
    """Replies by key. A key is `source:request`, where the source is an address or a function."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.replies: defaultdict[str, dict[str, Reply]] = defaultdict(dict)
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            if line.strip():
                self._add(line, number)

    def _add(self, line: bytes, number: int) -> None:
        try:
            entry = msgspec.json.decode(line)
            if entry["version"] > VERSION:
                raise StoreError(f"{self.path} was recorded by a newer evalkit. Upgrade to use it.")
            source, request = entry["key"].split(":")
            self.replies[request][source] = msgspec.convert(entry, Reply)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise StoreError(
                f"{self.path}, line {number}, is not a recorded reply. "
                "Write the file again with `export_replies`."
            ) from None

    def get(self, key: str) -> Reply | None:
        # Whoever replays may not have the server, so its address only settles a tie.
        source, request = key.split(":")
        found = self.replies.get(request, {})
        return next(iter(found.values())) if len(found) == 1 else found.get(source)


def open_recording(path: Path) -> Recording:
    try:
        status = path.stat()
        recording = _read(path, status.st_mtime_ns, status.st_size)
    except OSError as error:
        raise StoreError(f"The recorded replies {path} can't be read: {error.strerror}.") from None
    note_use(path, open_recording)
    return recording


@lru_cache(maxsize=8)
def _read(path: Path, *stamp: int) -> Recording:
    return Recording(path)


def append_reply(path: str, key: str, reply: Reply) -> None:
    """Add one line, in a single write so that several processes can share the file."""
    try:
        with _appending, Path(path).open("ab", buffering=0) as file:
            file.write(_line(key, reply))
    except OSError as error:
        raise StoreError(f"EVALKIT_RECORD={path} can't be written: {error.strerror}.") from None


def export_replies(scores: Frame, path: str | os.PathLike[str]) -> Path:
    """Write the model replies behind `scores` to one file, and return its path.

    With `Model(..., replies=path)` the same scoring then reruns with no key and no network. The
    file holds the replies, which may quote the traces, but no prompt, address or key.
    """
    frame = to_polars(scores, "scores")
    cells = frame["judge_keys"].drop_nulls() if "judge_keys" in frame.columns else ()
    keys = sorted({key for cell in cells for key in cell.split()})
    if not keys:
        raise DataError(
            "`scores` has no judge replies: its `judge_keys` column is absent or empty."
        )
    found: dict[str, Reply | None] = dict.fromkeys(keys)
    for source in _sources():
        for key in keys:
            if found[key] is None and key.startswith(REPLAYED) == isinstance(source, Recording):
                found[key] = source.get(key.removeprefix(REPLAYED))
        if all(found.values()):
            break
    if missing := sum(reply is None for reply in found.values()):
        raise DataError(
            f"{missing:,} of the {len(keys):,} replies behind `scores` are not in the cache. "
            "Score again with the model's cache on, then export."
        )
    return save(path, b"".join(_line(key, reply) for key, reply in found.items() if reply))


def _sources() -> Iterator[ReplyCache | Recording]:
    """Whatever this process took replies from, latest first, and then the default cache."""
    for path, opener in reversed(list(files_used.items())):
        with suppress(StoreError):  # a file that has gone since holds nothing
            if path.exists():
                yield opener(path)
    if cache_path().exists():
        yield open_cache(cache_path())


def _line(key: str, reply: Reply) -> bytes:
    known = {name: value for name, value in asdict(reply).items() if value is not None}
    entry = {"version": VERSION, "key": key.removeprefix(REPLAYED), **known}
    return msgspec.json.encode(entry) + b"\n"
