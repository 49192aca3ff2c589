"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import polars as pl

from evalkit.errors import ReadError
from evalkit.frames.cells import to_id
from evalkit.readers import streams
from evalkit.readers.sheets import (
    HEADER_WITHIN,
    column_names,
    data_rows,
    find_header,
    known_names,
    uses_decimal_commas,
)
from evalkit.readers.table import LINE, Table

EXPORTED_SHEET = "evalkit"  # the name that `write` gives its sheet, whose types can be trusted
MAX_CELLS = 50_000_000

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_BOOLEANS = ["true", "false"]
_CELL = re.compile(rb'<c [^>]*?r="[A-Z]+(\d{1,9})"')
_FAR_CELL = re.compile(rb'<c r="([A-Z]{2,3})(\d+)"[^>/]*>')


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
    except ReadError:
        raise
    except (fastexcel.FastExcelError, *_DAMAGE) as error:
        raise ReadError(f"{path} can't be read as a workbook: {error}") from error


def _check_size(data: bytes, place: str) -> None:
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        size = sum(member.file_size for member in archive.infolist())
        streams.check_expansion(place, size, len(data))
        if size > streams.MAX_DOCUMENT_BYTES:
            limit = streams.MAX_DOCUMENT_BYTES >> 20
            raise ReadError(f"{place} expands past the limit of {limit} MB. Save it as CSV.")
        for name in archive.namelist():
            if "worksheets/" in name and _area(archive.read(name)) > MAX_CELLS:
                raise ReadError(
                    f"{place} has a sheet that spans over {MAX_CELLS:,} cells, which is the limit. "
                    "Delete stray cells far from the table, or save it as CSV."
                )


def _area(sheet: bytes) -> int:
    """Roughly the cells up to the last value. Each takes memory, even when it is empty."""
    end = max(sheet.rfind(b"</v>"), sheet.rfind(b"</is>"))
    last = _CELL.match(sheet, sheet.rfind(b"<c ", 0, max(end, 0)))
    columns = {letters for letters, _ in _FAR_CELL.findall(sheet)} or {b"Z"}
    width = max(26 ** (len(letters) - 1) * (letters[0] - ord("A") + 1) for letters in columns)
    return int(last[1]) * int(width) if last else 0


def _choose_sheet(book: Any, wanted: str | None, place: str) -> tuple[str, pl.DataFrame, int]:
    """The name, the cells as text and the header's index, of the one sheet that holds a table."""
    if wanted is not None and wanted not in book.sheet_names:
        raise ReadError(f"{place} has no sheet {wanted!r}, only {', '.join(book.sheet_names)}.")
    found, names = [], book.sheet_names if wanted is None else [wanted]
    only = len(names) == 1  # eager loading is quicker, but doesn't say whether a sheet is hidden
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string", eager=only)
        text = pl.DataFrame(sheet) if only or sheet.width else pl.DataFrame()
        rows = text.head(HEADER_WITHIN).fill_null("").rows()
        if (at := find_header(rows)) is not None and (only or sheet.visible == "visible"):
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
    exported = name == EXPORTED_SHEET
    if filled := [index for index, cells in enumerate(frame) if _may_have_a_type(cells)]:
        # As text, numbers are rounded; so columns of one type are read again as that type.
        options = {
            "header_row": None,
            "schema_sample_rows": None,
            "use_columns": lambda column: column.index in filled,
        }
        typed = pl.DataFrame(book.load_sheet(name, skip_rows=at + 1, eager=True, **options))
        frame = frame.with_columns(
            _exact(cells, frame[:, index], exported).alias(names[index])
            for index, cells in zip(filled, typed, strict=True)
        )
    frame = frame.with_columns(pl.int_range(at + 2, at + 2 + frame.height).alias(LINE))
    if exported:
        return Table.of_frame(frame.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null())))
    # Excel has no dates without a time.
    frame = frame.with_columns(pl.exclude(LINE).str.replace(r"^([\d-]{10}) 00:00:00$", "$1"))
    frame = data_rows(frame, place, first=True, last=True)
    columns = {column: frame[column] for column in names}
    return Table(dict(columns), frame[LINE], names, uses_decimal_commas(columns))


def _may_have_a_type(text: pl.Series) -> bool:
    def all_typed(cells: pl.Series) -> bool:
        numbers = cells.cast(pl.Float64, strict=False)
        return numbers.count() == cells.count() or cells.is_in(_BOOLEANS).all()

    return bool(text.count()) and all_typed(text.head(20)) and all_typed(text)


def _exact(cells: pl.Series, text: pl.Series, exported: bool) -> pl.Series:
    """A column as the sheet shows it. Excel has only floats."""
    if cells.null_count() != text.null_count():
        cells = text
    is_number = cells.dtype.is_float() and not text.is_in(_BOOLEANS).any()
    if not exported:
        return to_id(cells) if is_number else text
    if is_number and ((cells % 1 == 0) & (cells.abs() < 2**63)).all():
        return cells.cast(pl.Int64)
    return cells if is_number or cells.dtype == pl.Boolean else text
