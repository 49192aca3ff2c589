"""The labelling widget's file: JSON lines that are only ever appended, so none can be lost.

Each line has `evalkit_labels` (the version), `action` (`label`, `skip` or `undo`), `trace_id`
and `at`. A rater's latest label or skip of a trace stands; an `undo` withdraws it, and the one
before stands again.
"""

import os
import warnings
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from evalkit.errors import EvalkitWarning, StoreError
from evalkit.frames.literals import dumps, loads
from evalkit.frames.schemas import LABELS

VERSION = 1
MARK = "evalkit_labels"

File: TypeAlias = str | os.PathLike[str]


def append_label(
    path: File,
    trace_id: str,
    label: bool | float,
    *,
    rater: str | None = None,
    note: str | None = None,
    drawn: str | None = None,
    probability: float | None = None,
    draw: dict[str, Any] | None = None,
) -> None:
    """Record a label. `draw` says how the trace was picked, and is stored as it is."""
    details = {"note": note, "drawn": drawn, "probability": probability, "draw": draw}
    _append(path, "label", trace_id, label=label, rater=rater, **details)


def append_skip(
    path: File,
    trace_id: str,
    *,
    rater: str | None = None,
    drawn: str | None = None,
    draw: dict[str, Any] | None = None,
) -> None:
    """Record that the rater saw a trace and gave it no label."""
    _append(path, "skip", trace_id, rater=rater, drawn=drawn, draw=draw)


def append_undo(path: File, trace_id: str, *, rater: str | None = None) -> None:
    """Withdraw the rater's latest label or skip of a trace."""
    _append(path, "undo", trace_id, rater=rater)


def read_log(path: File, *, skips: bool = False) -> pl.DataFrame:
    """The labels that stand, in the order given. With `skips`, those too, with a null label."""
    entries = [entry for entry in standing_entries(path) if skips or entry["action"] == "label"]
    entries = _with_chances(entries)
    rated = any(not isinstance(entry.get("label"), bool | None) for entry in entries)
    schema = dict(LABELS) | ({"label": pl.Float64()} if rated else {})
    try:
        return pl.DataFrame({name: [e.get(name) for e in entries] for name in schema}, schema)
    except (TypeError, OverflowError, pl.exceptions.PolarsError) as error:
        raise StoreError(f"{path} holds a label that can't be read: {error}") from error


def _with_chances(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Give the labels that were drawn from a pool their chance: the share of it that is labelled.

    A draw with a chance on record is checked against the scores, as its pool may have been a
    filtered frame. `drawn` alone would be taken on trust.
    """

    def pool(entry: dict[str, Any]) -> int:
        size = entry["draw"].get("pool_size") if isinstance(entry.get("draw"), dict) else None
        return size if entry.get("drawn") == "random" and isinstance(size, int) else 0

    drawn = {entry["trace_id"] for entry in entries if pool(entry) and entry["action"] == "label"}
    chance = len(drawn) / max([*map(pool, entries), len(drawn)]) if drawn else None
    return [{"probability": chance} | entry if pool(entry) else entry for entry in entries]


def standing_entries(path: File) -> list[dict[str, Any]]:
    """The lines whose label or skip stands, as dicts. A file that is absent has none."""
    try:
        lines = Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines()
    except FileNotFoundError:
        return []
    except OSError as error:
        raise StoreError(f"{path} can't be read: {error}") from error
    history: dict[tuple[str, str | None], list[tuple[int, dict[str, Any]]]] = {}
    for number, line in enumerate(lines, 1):
        if (entry := _entry(line, path, number)) is not None:
            stack = history.setdefault((entry["trace_id"], entry.get("rater")), [])
            if entry["action"] != "undo":
                stack.append((number, entry))
            elif stack:
                stack.pop()
        elif line.strip():
            message = f"{path}, line {number}: left out a label that was only partly written."
            warnings.warn(message, EvalkitWarning, stacklevel=2)
    return [entry for _, entry in sorted(stack[-1] for stack in history.values() if stack)]


def is_log(head: bytes) -> bool:
    return head.lstrip().startswith(b'{"%s"' % MARK.encode())


def _entry(line: bytes, path: File, number: int) -> dict[str, Any] | None:
    """A line's record; None for a blank line, or one that a crash cut short."""
    try:
        entry = loads(line)
    except (ValueError, RecursionError):
        if is_log(line) or (b'{"%s"' % MARK.encode()).startswith(line.strip()):
            return None
        entry = None
    version = entry.get(MARK) if isinstance(entry, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise StoreError(
            f"{path} holds labels of version {version}, and this evalkit reads up to {VERSION}. "
            "The file is untouched; upgrade evalkit to use it."
        )
    if (
        version != VERSION
        or entry.get("action") not in ("label", "skip", "undo")
        or not isinstance(entry.get("trace_id"), str)
        or not isinstance(entry.get("rater"), str | None)
    ):
        raise StoreError(
            f"{path}, line {number}: this is not a line of a label log. The file is untouched; "
            "give the labelling widget a file of its own."
        )
    return dict(entry)


def _append(path: File, action: str, trace_id: str, **fields: Any) -> None:
    entry = {MARK: VERSION, "action": action, "trace_id": trace_id}
    entry |= {name: value for name, value in fields.items() if value is not None}
    line = dumps(entry | {"at": datetime.now(UTC)}).encode() + b"\n"
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with Path(path).open("a+b") as file:
            file.seek(0)
            if first := file.readline():
                _entry(first.removeprefix(b"\xef\xbb\xbf"), path, 1)
                file.seek(-1, os.SEEK_END)
                line = line if file.read(1) == b"\n" else b"\n" + line
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise StoreError(f"{path} can't be written: {error}") from error
