"""From whatever the user names to tables: files, formats, batches and skipped records."""

import codecs
import gc
import glob
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

import polars as pl

from evalkit.errors import ArgumentError, EvalkitError, EvalkitWarning, ReadError
from evalkit.frames.boundary import is_frame, to_polars
from evalkit.frames.cells import CellError
from evalkit.frames.schemas import TRACES
from evalkit.readers.formats import Batch, Format, choose_format
from evalkit.readers.source import SHAPE_ERRORS, Options, Skipped, Source, explain
from evalkit.readers.table import Table

OnError = Literal["raise", "skip"]
T = TypeVar("T")

_SUFFIXES = ".json .jsonl .ndjson .csv .tsv .parquet .xlsx .xls .eval .db .sqlite".split()  # noqa: SIM905
_DICTS_A_BATCH = 2000
_SHOWN = 10


class SkippedRecordsWarning(EvalkitWarning):
    """Broken records were left out. `records` lists the file, line and problem of each."""

    def __init__(self, records: list[Skipped]) -> None:
        super().__init__(records)
        self.records = records

    def __str__(self) -> str:
        count = len(self.records)
        lines = [f"Left out {count:,} broken record{'s' if count > 1 else ''}:"]
        for file, line, problem in self.records[:_SHOWN]:
            lines.append(f"{file}{f', line {line}' if line else ''}: {problem}")
        if count > _SHOWN:
            lines.append(f"and {count - _SHOWN:,} more, listed in this warning's `records`")
        return "\n  ".join(lines)


class Reading:
    """One pass over a source."""

    def __init__(
        self,
        source: Any,
        format: str | None = None,
        encoding: str | None = None,
        on_error: OnError = "raise",
        sheet: str | None = None,
        whole: bool = True,
    ) -> None:
        if on_error not in ("raise", "skip"):
            raise ArgumentError(f"`on_error` must be 'raise' or 'skip', not {on_error!r}.")
        self.options = Options(_codec(encoding), on_error == "skip", sheet, whole)
        self.parts = _parts(source)
        self.format = format
        first = Source(self.parts[0]).name
        self.name = first if len(self.parts) == 1 else f"{first} and {len(self.parts) - 1} more"

    def groups(self) -> Iterator[tuple[Format, list[Source]]]:
        """Each source with its format; last come the formats that read their files together."""
        together: dict[Format, list[Source]] = {}
        for part in self.parts:
            source = Source(part, self.options)
            format = choose_format(source, self.format)
            if source.path and source.is_empty:  # as a failed export also leaves it
                warnings.warn(f"{source.name} is empty.", EvalkitWarning, stacklevel=4)
            if format.read_together and len(self.parts) > 1:
                together.setdefault(format, []).append(source)
            else:
                yield format, [source]
        yield from together.items()

    def finish(self, rows: int) -> None:
        """Report what was skipped."""
        if skipped := list(self.options.skipped):
            warning = SkippedRecordsWarning(skipped)
            if not rows:
                raise ReadError(f"No record of {self.name} could be read. {warning}")
            warnings.warn(warning, stacklevel=3)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Parsed records hold no cycles, yet looking for some can take longer than parsing them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def trace_tables(format: Format, sources: list[Source]) -> Iterator[Table]:
    if format.read_together and len(sources) > 1:
        return tables(lambda: format.read_together(sources), format, sources[0])  # type: ignore[misc]
    return tables(lambda: format.read(sources[0]), format, sources[0])


def tables(read: Callable[[], Iterable[Batch]], format: Format, source: Source) -> Iterator[Table]:
    """What a format yields, as tables in the same order."""
    rows: list[dict[str, Any]] = []
    try:
        for batch in read():
            if isinstance(batch, dict):
                rows.append(batch)
            elif isinstance(batch, list):
                rows.extend(batch)
            columnar = isinstance(batch, Table | pl.DataFrame)
            if rows and (columnar or len(rows) >= _DICTS_A_BATCH):
                yield Table.of_dicts(rows)
                rows = []
            if isinstance(batch, Table | pl.DataFrame):
                yield batch if isinstance(batch, Table) else Table.of_frame(batch)
        if rows:
            yield Table.of_dicts(rows)
    except EvalkitError:
        raise
    except SHAPE_ERRORS as error:
        message = f"{source.name} can't be read as {format.name}: {explain(error)}."
        raise ReadError(message) from error


def converted(table: Table, source: Source, convert: Callable[[Table], T]) -> T:
    """Apply `convert`, reporting each row that has an unreadable cell as broken."""
    while True:
        try:
            return convert(table)
        except CellError as error:
            hint = ""
            if error.column in TRACES and len(error.problems) == table.height:
                hint = f" (if it means something else, pass columns={{{error.column!r}: None}})"
            for row, problem in error.problems.items():
                source.broken(table.lines[row], problem + hint)
            table = table.without(error.problems)
        except (RecursionError, UnicodeError) as error:
            raise ReadError(f"{source.name} can't be read: {explain(error)}.") from error


def _codec(encoding: str | None) -> str | None:
    try:
        name = encoding and "".encode(encoding) is not None and codecs.lookup(encoding).name
    except (LookupError, TypeError):
        raise ArgumentError(f"`encoding` must name a text encoding, not {encoding!r}.") from None
    return None if name in ("utf-8", "utf-8-sig") else encoding


def _parts(source: Any) -> list[Any]:
    if isinstance(source, str | os.PathLike):
        return _files(source)
    if is_frame(source):
        return [to_polars(source, "source")]
    if isinstance(source, Mapping):
        return [dict(source)]
    if not isinstance(source, Iterable) or isinstance(source, bytes) or hasattr(source, "read"):
        raise ArgumentError(
            "`source` must be a file's path, a folder, a glob, a DataFrame or a list of dicts, "
            f"not {type(source).__name__}."
        )
    items = list(source)
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return [path for item in items for path in _files(item)]
    return [items]


def _files(name: str | os.PathLike[str]) -> list[Path]:
    path = Path(name).expanduser()
    if os.path.isdir(path):  # noqa: PTH112 (False, not an error, for a name that is too long)
        found = [
            file
            for file in path.rglob("*")
            if Path(file.name.lower().removesuffix(".gz")).suffix in _SUFFIXES
            and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        ]
        missing = f"The folder {path} holds no file that ends in {', '.join(_SUFFIXES)}."
    elif os.path.exists(path):  # noqa: PTH110
        return [path]
    else:
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        missing = f"There is no file {str(path)[:300]!r} (the working folder is {Path.cwd()})."
    if files := sorted(file for file in found if file.is_file()):
        return files
    raise ReadError(missing)
