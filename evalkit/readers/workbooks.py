"""Excel workbooks."""

import io
import zipfile
from pathlib import Path
from typing import Any

import polars as pl

from evalkit.errors import ReadError
from evalkit.frames.cells import has_decimal_commas
from evalkit.readers import streams
from evalkit.readers.sheets import (
    HEADER_WITHIN,
    column_names,
    data_rows,
    find_header,
    known_names,
)
from evalkit.readers.table import LINE, Table

EXPORTED_SHEET = "evalkit"  # the name that `write` gives its sheet, whose types can be trusted


def is_workbook(path: Path, head: bytes) -> bool:
    if head.startswith(b"PK\x03\x04"):
        return ".xls" in path.name.lower() or b"[Content_Types].xml" in head or b"xl/" in head[:99]
    return head.startswith(b"\xd0\xcf\x11\xe0")


def read_workbook(path: Path, sheet: str | None) -> Table:
    import fastexcel

    data = streams.read_whole(path)
    try:
        _check_size(data, str(path))
        book = fastexcel.read_excel(data)
        return _read_sheet(book, *_choose_sheet(book, sheet, str(path)), str(path))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, NotImplementedError, UnicodeError) as e:
        raise ReadError(f"{path} can't be read as a workbook: {e}") from e


def _check_size(data: bytes, place: str) -> None:
    if data.startswith(b"PK"):
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        streams.check_expansion(place, size, len(data))
        if size > streams.MAX_DOCUMENT_BYTES:
            limit = streams.MAX_DOCUMENT_BYTES >> 20
            raise ReadError(f"{place} expands past the limit of {limit} MB. Save it as CSV.")


def _choose_sheet(book: Any, wanted: str | None, place: str) -> tuple[str, pl.DataFrame, int]:
    """The name, the cells as text and the header's index, of the one sheet that holds a table."""
    if wanted is not None and wanted not in book.sheet_names:
        raise ReadError(f"{place} has no sheet {wanted!r}, only {', '.join(book.sheet_names)}.")
    found = []
    for name in book.sheet_names if wanted is None else [wanted]:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        text = pl.DataFrame(sheet) if sheet.width else pl.DataFrame()
        rows = text.head(HEADER_WITHIN).fill_null("").rows()
        if (at := find_header(rows)) is not None and (wanted or sheet.visible == "visible"):
            width = sum(map(bool, rows[at]))
            found.append(((width > 1, known_names(rows[at]) > 0), name, text, at))
    if not found:
        raise ReadError(f"{place} is empty: it has no row of column names.")
    rank = max(candidate[0] for candidate in found)
    best = [candidate[1:] for candidate in found if candidate[0] == rank]
    if len(best) > 1:
        names = [name for name, _, _ in best]
        raise ReadError(
            f"{place} has a table on each of the sheets {', '.join(names)}. "
            f"Say which to read, as in sheet={names[0]!r}."
        )
    return best[0]


def _read_sheet(book: Any, name: str, text: pl.DataFrame, at: int, place: str) -> Table:
    names = column_names([cell or "" for cell in text.row(at)], place)
    frame = text.slice(at + 1)
    frame.columns = names
    if frame.height:
        # As text, numbers are rounded; so columns of one type are read again as that type.
        typed = book.load_sheet(name, header_row=None, skip_rows=at + 1, schema_sample_rows=None)
        for column, cells in zip(names, pl.DataFrame(typed), strict=True):
            if cells.dtype != pl.String and cells.null_count() == frame[column].null_count():
                frame = frame.with_columns(_exact(cells, frame[column]).alias(column))
    frame = frame.with_columns(pl.int_range(at + 2, at + 2 + frame.height).alias(LINE))
    if name == EXPORTED_SHEET:
        return Table.of_frame(frame)
    frame = data_rows(frame, place, first=True, last=True)
    untyped = [column for column in names if frame[column].dtype == pl.String]
    decimal_comma = any(has_decimal_commas(frame[column]) for column in untyped)
    return Table({column: frame[column] for column in names}, frame[LINE], untyped, decimal_comma)


def _exact(cells: pl.Series, text: pl.Series) -> pl.Series:
    """Excel has only floats: give whole numbers back as integers."""
    if cells.dtype.is_float() and text.is_in(["true", "false"]).any():
        return text
    if cells.dtype.is_float() and ((cells % 1 == 0) & (cells.abs() < 2**63)).all():
        return cells.cast(pl.Int64)
    return cells
