"""Taking keys and tokens out of a notebook and out of the files that go with it."""

import gzip
import io
import re
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

import nbformat
import polars as pl
from nbformat import NotebookNode

from evalkit.errors import DataError
from evalkit.readers.archives import open_archive
from evalkit.readers.source import Source
from evalkit.readers.streams import read_whole
from evalkit.runs.redaction import redacted
from evalkit.secrets import known_secrets, redact, remember

# A quoted value with a digit in it, given to a name such as api_key, OPENAI_API_KEY or password.
_ASSIGNED = re.compile(
    r"""(?:api[_-]?key|_key|token|secret|password)["'\]]*\s*(?::\s*str\s*=|[=:,])\s*"""
    r"""["']((?=[^"'\s]*\d)[^"'\s]{8,})["']"""
    r"""|^\s*(?:%env|%set_env|!?export)\s+\w*(?:key|token|secret|password)[= ]\s*(\S{8,})"""
    r"""|://[^/\s:@"']{1,200}:([^/\s@"'{]{8,200})@""",
    re.IGNORECASE | re.MULTILINE,
)
_UNQUOTED = re.compile(  # as YAML writes it
    r"(?:api[_-]?key|_key|token|secret|password):[ \t]+((?=[\w+/=.-]*\d)[\w+/=.-]{8,})(?!\S)",
    re.IGNORECASE,
)
_LARGEST_SETTINGS = 20_000  # bytes; in larger files, which are data, such names are mostly ids
_BINARY_OUTPUTS = ("image/png", "image/jpeg", "image/gif", "application/pdf")


def note_keys_in_code(code: str) -> None:
    """Have the keys that `code` spells out redacted from now on, whatever their shape."""
    for match in _ASSIGNED.finditer(code):
        remember(next(filter(None, match.groups())))


def note_keys_in_file(path: Path) -> None:
    """The same for a module or a file of settings."""
    suffix = path.suffix.lower()
    is_settings = suffix in (".json", ".toml", ".yaml", ".yml")
    if suffix == ".py" or (is_settings and path.stat().st_size <= _LARGEST_SETTINGS):
        note_keys_in_code(text := path.read_text(encoding="utf-8", errors="replace"))
        for value in _UNQUOTED.findall(text) if suffix in (".yaml", ".yml") else ():
            remember(value)


def scrubbed_notebook(notebook: NotebookNode) -> NotebookNode:
    known = known_secrets()

    def scrub(value: Any) -> Any:
        if isinstance(value, dict):
            return {k: v if k in _BINARY_OUTPUTS else scrub(v) for k, v in value.items()}
        if isinstance(value, list):
            return list(map(scrub, value))
        return redact(value, known) if isinstance(value, str) else value

    return nbformat.from_dict(scrub(notebook))  # type: ignore[no-any-return]


def copy_scrubbed(source: Path, target: Path) -> bool:
    """Copy a file without its secrets, and say whether it had any."""
    target.parent.mkdir(parents=True, exist_ok=True)
    data = source.read_bytes()
    if data.startswith(b"SQLite format 3\0"):
        return _copy_database(source, target)
    if data.startswith(b"PAR1"):
        clean = _parquet(data)
    elif data.startswith(b"PK\x03\x04"):
        clean = _archive(source)
    elif data.startswith(b"\x1f\x8b"):
        clean = (plain := _text(read_whole(source), source)) and gzip.compress(plain)
    else:
        clean = _text(data, source)
    target.write_bytes(data if clean is None else clean)
    return clean is not None


def _text(data: bytes, source: Path) -> bytes | None:
    """`data` without its secrets, or None if it has none."""
    # UTF-16 and UTF-32 spread a key over NUL bytes; without them it shows.
    text = data.replace(b"\0", b"").decode(errors="surrogateescape")
    if (clean := redact(text)) == text:
        return None
    if b"\0" in data:
        raise DataError(
            f"{source} holds a key or a token, which can't be removed from this kind of file. "
            "Save it as UTF-8 text or Parquet."
        )
    return clean.encode(errors="surrogateescape")


def _parquet(data: bytes) -> bytes | None:
    frame = pl.read_parquet(data)
    if (clean := redacted(frame)).equals(frame):
        return None
    clean.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def _archive(source: Path) -> bytes | None:
    with open_archive(Source(source)) as archive:
        members = {name: archive.read(name) for name in archive.members}
    changes = {name: clean for name, data in members.items() if (clean := _text(data, source))}
    if not changes:
        return None
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in (members | changes).items():
            file.writestr(name, data)
    return buffer.getvalue()


def _copy_database(source: Path, target: Path) -> bool:
    known = known_secrets()

    def scrub(value: Any) -> Any:
        return redact(value, known) if isinstance(value, str) else value

    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
        original.backup(copy)  # unlike the file's bytes, this includes the write-ahead log
        copy.create_function("scrub", 1, scrub)
        columns = copy.execute(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
            "WHERE t.type = 'table'"
        ).fetchall()
        for names in columns:
            table, column = ('"' + name.replace('"', '""') + '"' for name in names)
            copy.execute(
                f"UPDATE {table} SET {column} = scrub({column}) WHERE {column} != scrub({column})"
            )
        copy.commit()
        copy.execute("VACUUM")  # old values linger in free pages
        changed = copy.total_changes > 0
    _text(target.read_bytes(), source)  # refuses a key inside a blob
    return changed
