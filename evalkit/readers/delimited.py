"""CSV and TSV. Rows are checked here and parsed by polars, which alone would pad a short row."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

import polars as pl

from evalkit.errors import ReadError
from evalkit.readers import streams
from evalkit.readers.dialect import Dialect, after_lines, sniff
from evalkit.readers.json_records import Report
from evalkit.readers.sheets import data_rows, uses_decimal_commas
from evalkit.readers.streams import Block
from evalkit.readers.table import LINE, Table

# A spreadsheet would run a cell that starts like this, so `write` puts an apostrophe before it.
FORMULA = r"'*(?:[=@\t\r]|[+-](?s:.*)[^0-9.])"

_OPEN_QUOTE = re.compile(rb'"[^"]*+(?:""[^"]*+)*+\Z')


def read_delimited(
    blocks: Iterator[Block],
    place: str,
    broken: Report,
    *,
    whole: bool = False,
    marked: bool = False,
    sample: bool = False,
) -> Iterator[Table]:
    """Tables of text. `marked` says that the file begins with a byte-order mark.

    A `sample` is only for looking at, so it is not tidied and gives no warnings.
    """
    data = next(blocks, Block(b"", 1)).data
    _require_utf8(data, 1, place)
    data += b"" if data.endswith(b"\n") else b"\n"
    dialect = sniff(data, place)
    body = Block(after_lines(data, dialect.header_lines), dialect.header_lines + 1)
    frames = _frames(chain([body], blocks), dialect, place, broken)
    if whole:
        frames = iter([pl.concat(frames)])
    decimal_comma = False
    for index, (frame, following) in enumerate(pairwise(chain(frames, [None]))):
        assert frame is not None
        exported = marked and bool(dialect.text_columns)
        if not exported and not sample:
            frame = data_rows(frame, place, first=index == 0, last=following is None)
        columns = {name: _tidied(frame[name], dialect, exported) for name in dialect.names}
        if dialect.separator != b",":
            decimal_comma = decimal_comma or uses_decimal_commas(columns)
        untyped = set(dialect.names) - dialect.text_columns
        yield Table(dict(columns), frame[LINE], untyped, decimal_comma)


def _tidied(cells: pl.Series, dialect: Dialect, exported: bool) -> pl.Series:
    if exported:
        return cells.str.strip_prefix("'").zip_with(cells.str.contains(f"^'{FORMULA}"), cells)
    if dialect.padded:
        cells = cells.str.strip_prefix(" ")
    return cells.replace("", None) if dialect.padded or dialect.always_quoted else cells


def _require_utf8(data: bytes, line: int, place: str) -> None:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        raise streams.undecodable(
            place, "UTF-8", line + data.count(b"\n", 0, error.start)
        ) from None


def _frames(
    blocks: Iterator[Block], dialect: Dialect, place: str, broken: Report
) -> Iterator[pl.DataFrame]:
    rest = Block(b"", 0)
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        data, line = rest.data + block.data, rest.first_line or block.first_line
        data += b"\n" if data and not data.endswith(b"\n") else b""
        rows, rest = _regular(Block(data, line), dialect, broken, last=following is None)
        if len(rest.data) > streams.MAX_RECORD_BYTES:
            raise streams.too_long(place, rest.first_line)
        yield _parse(rows, line, dialect, place)


def _regular(block: Block, dialect: Dialect, broken: Report, *, last: bool) -> tuple[bytes, Block]:
    """The block's rows in regular form, line for line, and a row that runs on into the next."""
    data, line = block
    parts, start = [], 0
    while (end := dialect.regular_rows.match(data, start).end()) < len(data):  # type: ignore[union-attr]
        parts.append(data[start:end])
        line += data.count(b"\n", start, end)
        fields, start = dialect.split(data, end)
        unclosed = dialect.quoting and _is_unclosed(data, end, fields)
        if unclosed and not last:
            return b"".join(parts), Block(data[end:], line)
        while len(fields) > dialect.width and not fields[-1][0].strip():
            fields.pop()
        height = data.count(b"\n", end, start)
        ending = b"\r\n" if data.endswith(b"\r\n", end, start) else b"\n"
        if len(fields) == dialect.width and not unclosed:
            parts.append(dialect.separator.join(_written(*field, dialect) for field in fields))
            parts.append(ending)
        else:
            if unclosed:
                broken(line, "a quote opens here and never closes")
            elif data[end:start].strip(b'`"\x1a \t\r\n' + dialect.separator):
                broken(line, _miscounted(len(fields), dialect))
            parts.append((dialect.separator * (dialect.width - 1) + ending) * height)
        line += height
    parts.append(data[start:])
    return b"".join(parts), Block(b"", 0)


def _is_unclosed(data: bytes, start: int, fields: list[tuple[bytes, bool]]) -> bool:
    for field, quoted in fields:
        start = data.index(field, start)
        if not quoted and _OPEN_QUOTE.match(data, start + field.startswith(b' "')):
            return True
        start += len(field)
    return False


def _written(field: bytes, quoted: bool, dialect: Dialect) -> bytes:
    if quoted or not field or not dialect.quoting:
        return field
    return b'"%s"' % field.replace(b'"', b'""')


def _miscounted(count: int, dialect: Dialect) -> str:
    cause = (
        "a separator is missing, so values would land in the wrong columns"
        if count < dialect.width
        else "a value that holds the separator must be in quotes"
    )
    return f"the row has {count} fields where the header has {dialect.width}; {cause}"


def _parse(rows: bytes, line: int, dialect: Dialect, place: str) -> pl.DataFrame:
    schema = dict.fromkeys(dialect.names, pl.String)
    try:
        frame = pl.read_csv(
            dialect.separator.join([b"x"] * dialect.width) + b"\n" + rows,
            has_header=False,
            schema=schema,
            separator=dialect.separator.decode(),
            quote_char='"' if dialect.quoting else None,
        ).slice(1)  # the made-up row keeps polars from skipping leading blank ones
    except pl.exceptions.PolarsError as error:
        _require_utf8(rows, line, place)
        raise ReadError(f"{place} can't be read from line {line} on: {error}") from error
    lines = pl.int_range(line, line + frame.height)
    if frame.height != (count := streams.count_lines(rows)):
        if rows.count(b"\r\n") == count:  # the whole file was converted, cells and all
            frame = frame.with_columns(pl.all().str.replace_all("\r\n", "\n", literal=True))
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        lines = lines + breaks.cum_sum() - breaks
    return frame.with_columns(lines.alias(LINE))
