"""Bytes of a file as blocks of whole UTF-8 lines, within the limits on size."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from evalkit.errors import ReadError

BLOCK_BYTES = 4 * 2**20
MAX_RECORD_BYTES = 128 * 2**20
MAX_DOCUMENT_BYTES = 2**30  # a JSON document or a workbook, which is held whole
MAX_EXPANSION = 500  # times the compressed size, once past FREE_EXPANSION_BYTES
FREE_EXPANSION_BYTES = 64 * 2**20


class Block(NamedTuple):
    """Whole lines of UTF-8 text, and the number of the first, counting from 1."""

    data: bytes
    first_line: int


def check_expansion(name: str, unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise ReadError(
            f"{name} expands to more than {MAX_EXPANSION} times its compressed size, which is "
            "the limit. If it is what it should be, decompress it first."
        )


def too_long(name: str, line: int) -> ReadError:
    return ReadError(
        f"{name}, line {line}: the record is over the limit of {MAX_RECORD_BYTES >> 20} MB. "
        "Write one trace a line."
    )


def undecodable(name: str, encoding: str, line: int | None = None) -> ReadError:
    return ReadError(
        f"{name}{f', line {line}' if line else ''}: the bytes are not {encoding} text. Name the "
        "file's encoding, as in encoding='gbk', 'utf-16' or 'cp1252'."
    )


@contextmanager
def _opened(path: Path, encoding: str | None) -> Iterator[tuple[IO[bytes], IO[bytes] | IO[str]]]:
    try:
        with path.open("rb") as file:
            stream: IO[bytes] = file
            if file.peek(2)[:2] == b"\x1f\x8b":
                stream = gzip.open(file)  # type: ignore[assignment]  # noqa: SIM115
            yield file, io.TextIOWrapper(stream, encoding, newline="") if encoding else stream
    except UnicodeError as error:
        raise undecodable(str(path), str(encoding)) from error
    except (OSError, EOFError, zlib.error) as error:
        raise ReadError(f"{path} can't be read: {error}") from error


def chunks(path: Path, size: int, encoding: str | None = None) -> Iterator[bytes]:
    """The file's bytes, decompressed, and recoded to UTF-8 if `encoding` is given."""
    with _opened(path, encoding) as (file, stream):
        total = 0
        while chunk := stream.read(size):
            total += len(chunk)
            check_expansion(str(path), total, file.tell())
            yield chunk.encode() if isinstance(chunk, str) else chunk


def read_whole(path: Path, encoding: str | None = None) -> bytes:
    parts, total = [], 0
    for chunk in chunks(path, BLOCK_BYTES, encoding):
        parts.append(chunk)
        total += len(chunk)
        if max(total, path.stat().st_size) > MAX_DOCUMENT_BYTES:
            raise ReadError(
                f"{path} is over the limit of {MAX_DOCUMENT_BYTES >> 20} MB for a file that must "
                "be held whole. JSON lines, CSV and Parquet have no such limit."
            )
    return b"".join(parts)


def blocks(path: Path, size: int, encoding: str | None = None) -> Iterator[Block]:
    line, pending, held = 1, list[bytes | memoryview](), 0
    old_mac = False  # lines end in a carriage return alone
    for index, chunk in enumerate(chunks(path, size, encoding)):
        if index == 0:
            chunk = chunk.removeprefix(codecs.BOM_UTF8)
            old_mac = b"\r" in chunk.partition(b"\n")[0].rstrip(b"\r")
        if old_mac:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        end = chunk.rfind(b"\n") + 1
        if held + (chunk.find(b"\n") if end else len(chunk)) > MAX_RECORD_BYTES:
            raise too_long(str(path), line)
        if end:
            data = b"".join([*pending, memoryview(chunk)[:end]])
            pending, held = [], 0
            yield Block(data, line)
            line += count_lines(data)
        pending.append(chunk[end:])
        held += len(chunk) - end
    if held:
        yield Block(b"".join(pending), line)


def count_lines(data: bytes) -> int:
    # `replace` finds them with memchr, several times faster than `count` on long lines.
    return len(data) - len(data.replace(b"\n", b""))
