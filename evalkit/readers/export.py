"""Frames to files that read back equal."""

import codecs
import gzip
import math
import os
from collections.abc import Callable
from io import BufferedWriter
from pathlib import Path
from typing import IO

import polars as pl

from evalkit.errors import ArgumentError, DataError, StoreError
from evalkit.files import replacing
from evalkit.frames.boundary import Frame, to_polars
from evalkit.frames.cells import to_text
from evalkit.readers.delimited import FORMULA
from evalkit.readers.workbooks import EXPORTED_SHEET

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 2**20 - 1, 2**14, 32_767


def write(frame: Frame, path: str | os.PathLike[str]) -> Path:
    """Save traces, scores, labels or any other frame, in the format of the path's extension.

    That is `.parquet`, `.jsonl`, `.json`, `.csv`, `.tsv` or `.xlsx`; add `.gz` to compress text.
    Null and empty text stay distinct, and no spreadsheet will take text for a formula. A
    LazyFrame streams into Parquet and JSON lines. The file appears only once it is complete.
    """
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError("Give the frame and then the path, as in write(scores, 'scores.csv').")
    path = Path(path).expanduser()
    name = path.name.lower()
    suffix, zipped = Path(name.removesuffix(".gz")).suffix, name.endswith(".gz")
    if suffix not in _WRITERS or (zipped and suffix in (".parquet", ".xlsx")):
        raise ArgumentError(f"`path` must end in one of {', '.join(_WRITERS)}, not {path.name!r}.")
    lazy = frame if isinstance(frame, pl.LazyFrame) else to_polars(frame).lazy()
    try:
        with (
            replacing(path) as partial,
            gzip.open(partial, "wb", 6) if zipped else partial.open("wb") as file,
        ):
            _WRITERS[suffix](lazy, _Writable(file) if zipped else file)  # type: ignore[arg-type]
    except OSError as error:
        raise StoreError(f"{path} can't be written: {error}") from error
    return path


class _Writable:
    """Hides a gzip file's descriptor, through which polars would write uncompressed."""

    def __init__(self, file: IO[bytes]) -> None:
        self.write, self.flush = file.write, file.flush


class _Exact(float):
    """XlsxWriter prints 16 digits, and a float needs 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def _flat(frame: pl.LazyFrame) -> pl.DataFrame:
    """Lists and structs as JSON text, and whatever else a cell can't hold as plain text."""
    return pl.DataFrame(
        cells.fill_nan(None)
        if cells.dtype.is_float()
        else cells
        if cells.dtype.is_integer() or cells.dtype == pl.Boolean
        else to_text(cells)
        for cells in frame.collect()
    )


def _without_bytes(frame: pl.LazyFrame) -> pl.LazyFrame:
    """polars can't write bytes as JSON. They become Base64."""
    return frame.with_columns(pl.col(pl.Binary).bin.encode("base64"))


def _quoted(text: pl.Series) -> pl.Series:
    """Quotes go round text and nothing else, so that a reader can tell "12" from 12."""
    safe = ("'" + text).zip_with(text.str.contains(f"^{FORMULA}"), text)
    return ('"' + safe.str.replace_all('"', '""', literal=True) + '"').alias(text.name)


def _delimited(separator: str) -> Callable[[pl.LazyFrame, IO[bytes]], None]:
    def write_text(frame: pl.LazyFrame, file: IO[bytes]) -> None:
        flat = pl.DataFrame(_quoted(c) if c.dtype == pl.String else c for c in _flat(frame))
        flat.columns = _quoted(pl.Series(flat.columns, dtype=pl.String)).to_list()
        file.write(codecs.BOM_UTF8)  # without it, Excel misreads Chinese
        file.flush()
        flat.write_csv(file, separator=separator, quote_style="never")

    return write_text


def _workbook(frame: pl.LazyFrame, file: IO[bytes]) -> None:
    import xlsxwriter

    flat = _flat(frame)
    if flat.height > _SHEET_ROWS or flat.width > _SHEET_COLUMNS:
        raise DataError(f"A sheet can't hold {flat.height:,} by {flat.width:,} cells. Write CSV.")
    for cells in flat:
        if cells.dtype == pl.String and (cells.str.len_chars() > _CELL_CHARACTERS).any():
            raise DataError(
                f"Column {cells.name!r} has text over Excel's limit of {_CELL_CHARACTERS:,} "
                "characters a cell. Drop the column, or write Parquet or CSV."
            )
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet(EXPORTED_SHEET)
        sheet.freeze_panes(1, 0)
        for column, cells in enumerate(flat):
            sheet.write_string(0, column, cells.name)
            for row, value in enumerate(cells.to_list(), 1):
                if isinstance(value, bool):
                    sheet.write_boolean(row, column, value)
                elif isinstance(value, str):
                    sheet.write_string(row, column, value)
                elif isinstance(value, float) and math.isfinite(value):
                    sheet.write_number(row, column, _Exact(value))
                elif isinstance(value, int) and abs(value) < 10**15:
                    sheet.write_number(row, column, value)
                elif value is not None:  # no number that Excel can hold
                    sheet.write_string(row, column, str(value))


_WRITERS: dict[str, Callable[[pl.LazyFrame, BufferedWriter], object]] = {
    ".parquet": lambda frame, file: frame.sink_parquet(file),
    ".jsonl": lambda frame, file: _without_bytes(frame).sink_ndjson(file),
    ".json": lambda frame, file: _without_bytes(frame).collect().write_json(file),
    ".csv": _delimited(","),
    ".tsv": _delimited("\t"),
    ".xlsx": _workbook,
}
