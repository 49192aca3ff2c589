"""One file, frame or list of records, as a format sees it."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import polars as pl

from evalkit.errors import ReadError
from evalkit.readers import json_records, streams
from evalkit.readers.delimited import read_delimited
from evalkit.readers.json_records import TOO_DEEP, Record, Records
from evalkit.readers.parquet import read_parquet
from evalkit.readers.streams import BLOCK_BYTES, Block
from evalkit.readers.table import LINE, Table, values
from evalkit.readers.workbooks import is_workbook, read_workbook

__all__ = ["LINE", "SHAPE_ERRORS", "Block", "Options", "Record", "Skipped", "Source"]

Kind = Literal["json_lines", "json", "csv", "parquet", "excel", "frame", "rows", "binary"]

# What code raises when a record hasn't the shape that it expects.
SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
_HEAD_BYTES = 2**16
_PEEKED = 20
_SMALL_BYTES, _SMALL_ROWS = 2**16, 200
_TABLE_BYTES = 2**20  # the quickest; a scan takes more, as its first batch decides its columns
_BINARY = (b"PK\x03\x04", b"SQLite format 3", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Skipped(NamedTuple):
    """A record that was left out. `line` is 0 when it isn't known."""

    file: str
    line: int
    problem: str


class LocatedError(ReadError):
    """A ReadError that already names its file and line."""


@dataclass(frozen=True)
class Options:
    encoding: str | None = None
    skip: bool = False
    sheet: str | None = None
    whole: bool = True  # False when reading in bounded memory
    skipped: dict[Skipped, None] = field(default_factory=dict)  # an ordered set


def explain(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if isinstance(error, KeyError):
        return f"the record has no {error}"
    problem = str(error).removesuffix(".")
    return problem if isinstance(error, ReadError) else f"the record has a wrong shape ({problem})"


class Source:
    """Records to read, and the way to report one that is broken."""

    def __init__(
        self, data: Path | pl.DataFrame | list[Any] | dict[Any, Any], options: Options | None = None
    ):
        # One JSON value may be a wrapper round the rows, or columns. A line of many is a row.
        self.may_wrap = isinstance(data, dict) or (
            isinstance(data, Path) and ".jsonl" not in data.name
        )
        data = [data] if isinstance(data, dict) else data
        self.options = options or Options()
        self.path = data if isinstance(data, Path) else None
        self.name = str(self.path or ("the list" if isinstance(data, list) else "the frame"))
        self._data: Any = data

    @cached_property
    def head(self) -> bytes:
        """The first bytes, decompressed; text is UTF-8 without a byte-order mark."""
        if self.path is None:
            return b""
        if self.options.encoding and not self._raw_head.startswith((b"PAR1", *_BINARY[:2])):
            head = next(streams.chunks(self.path, _HEAD_BYTES, self.options.encoding), b"")
            return head.removeprefix(codecs.BOM_UTF8)
        return self._raw_head.removeprefix(codecs.BOM_UTF8)

    @cached_property
    def _raw_head(self) -> bytes:
        return next(streams.chunks(self._data, _HEAD_BYTES), b"")

    @cached_property
    def kind(self) -> Kind:
        if self.path is None:
            return "rows" if isinstance(self._data, list) else "frame"
        suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix
        if self.head.startswith(b"PAR1") and b"\0" in self.head:
            return "parquet"
        if is_workbook(self.path, self.head):
            return "excel"
        if self.head.startswith(_BINARY) or self.head[:200].count(b"\0") > 8:
            return "binary"
        if not json_records.is_json(self.head, suffix):
            return "csv"
        return "json_lines" if json_records.is_lines(self.head, suffix) else "json"

    @property
    def is_tabular(self) -> bool:
        return self.kind in ("csv", "parquet", "excel", "frame")

    @property
    def is_empty(self) -> bool:
        return self.kind in ("rows", "json_lines") and not (self.head.strip() or self.peek())

    def peek(self) -> list[Any]:
        """The first records that can be read. Faults are left for `records` to report."""
        return self._first_records

    @cached_property
    def _first_records(self) -> list[Any]:
        try:
            if self.kind == "json_lines":
                lines = (line for block in self.blocks(_HEAD_BYTES) for line in _lines(block))
                block = Block(b"\n".join(islice(lines, _PEEKED)), 1)
                return json_records.from_lines(block, _ignore).values
            if self.kind == "json":
                return self._document.head(_PEEKED)
            if self.kind == "rows":
                return list(self._data[:_PEEKED])
            if self.kind == "csv":
                blocks = self.blocks(4 * _HEAD_BYTES)
                tables = read_delimited(blocks, self.name, _ignore, sample=True)
                return next((table.rows(_PEEKED) for table in tables if table.height), [])
            tables = self._parquet(_PEEKED) if self.kind == "parquet" else self.tables()
            return next(tables).rows(_PEEKED) if self.is_tabular else []
        except ReadError:
            return []

    def records(self) -> Iterator[Record]:
        """Each line of JSON, item of a top-level array, top-level object or row of a table."""
        for batch in self.record_batches(small=True):
            yield from map(Record, batch.values, batch.lines)

    def record_batches(self, small: bool = False) -> Iterator[Records]:
        """`small` batches are used and freed while they are still in the processor's cache."""
        limit = _SMALL_BYTES if small else _TABLE_BYTES if self.options.whole else BLOCK_BYTES
        if self.kind == "json_lines":
            for block in self.blocks(limit):
                yield json_records.from_lines(block, self.broken)
        elif self.kind == "json":
            yield from self._document.batches(limit, self.broken)
        elif self.kind == "rows":
            yield Records(self._data, range(1, len(self._data) + 1))
        else:
            for table in self.tables():
                size, lines = _SMALL_ROWS if small else table.height or 1, values(table.lines)
                for start in range(0, table.height, size):
                    stop = start + size
                    yield Records(table.rows(stop, start), lines[start:stop])

    def tables(self) -> Iterator[Table]:
        """The columns of a CSV file, workbook, Parquet file or frame."""
        if self.kind == "csv":
            whole, marked = self.options.whole, self._raw_head.startswith(codecs.BOM_UTF8)
            blocks = self.blocks()
            yield from read_delimited(blocks, self.name, self.broken, whole=whole, marked=marked)
        elif self.kind == "excel":
            yield self._sheet
        elif self.kind == "frame":
            yield Table.of_frame(self._data, 1)
        elif self.kind == "parquet":
            yield from self._parquet()
        elif self.head.startswith(b"SQLite format 3"):
            raise ReadError(
                f"{self.name} is a database in no format that the readers know. If it is evalkit's "
                "store, use ek.Store(path).traces(), .scores() or .labels()."
            )
        else:
            raise ReadError(
                f"{self.name} is in no format that evalkit reads. If it is text, name its "
                "encoding, as in encoding='utf-16'."
            )

    def blocks(self, size: int = BLOCK_BYTES) -> Iterator[Block]:
        """The text in blocks of whole lines, each about `size` bytes long."""
        return streams.blocks(self._data, size, self.options.encoding)

    def decode(self, block: Block) -> Iterator[Record]:
        """The JSON records of one block."""
        return map(Record, *json_records.from_lines(block, self.broken))

    def read_bytes(self) -> bytes:
        encoding = self.options.encoding if self.kind in ("json_lines", "json", "csv") else None
        return streams.read_whole(self._data, encoding).removeprefix(codecs.BOM_UTF8)

    def check_expansion(self, unpacked: int, packed: int) -> None:
        streams.check_expansion(self.name, unpacked, packed)

    def broken(self, line: int | None, problem: str) -> None:
        """Raise an error that names the place or, under `on_error="skip"`, note it and return."""
        if not self.options.skip:
            unit = "line" if self.kind in ("json_lines", "json", "csv") else "row"
            place = f"{self.name}, {unit} {line}" if line else self.name
            raise LocatedError(
                f"{place}: {problem.removesuffix('.')}. "
                "Fix it, or pass on_error='skip' to read the rest."
            )
        self.options.skipped[Skipped(self.name, line or 0, problem)] = None

    @contextmanager
    def guard(self, line: int | None) -> Iterator[None]:
        """Report a record that turns out to have the wrong shape as broken."""
        try:
            yield
        except LocatedError:
            raise
        except SHAPE_ERRORS as error:
            self.broken(line, explain(error))

    @cached_property
    def _document(self) -> json_records.Document:
        return json_records.Document(self.read_bytes())

    @cached_property
    def _sheet(self) -> Table:
        return read_workbook(self._data, self.options.sheet)

    def _parquet(self, limit: int | None = None) -> Iterator[Table]:
        data = self.read_bytes() if self._data.suffix.lower() == ".gz" else self._data
        return read_parquet(data, self.name, limit, whole=self.options.whole)


def _lines(block: Block) -> list[bytes]:
    return [line for line in block.data.split(b"\n") if line.strip()]


def _ignore(line: int, problem: str) -> None:
    """Stands in for `Source.broken` while a format is being detected."""
