"""How a delimited text file is laid out, judged from its beginning."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from evalkit.errors import ReadError
from evalkit.readers.sheets import HEADER_WITHIN, column_names, find_header, known_names

QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_SAMPLE_BYTES = 128_000  # under the csv module's limit on a field
_NO_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Dialect:
    separator: bytes
    names: list[str]
    header_lines: int  # up to and including the header
    padded: bool  # a space follows each separator
    quoting: bool = True  # False when a quote is a character like any other
    always_quoted: bool = False  # then "" is all that a missing value can be
    text_columns: frozenset[str] = frozenset()  # known from a writer that quotes only text

    @cached_property
    def regular_rows(self) -> re.Pattern[bytes]:
        """Matches a run of rows that have the header's width and no stray quote."""
        mark = re.escape(self.separator)
        field = rb'(?:%s|[^"%s\r\n]*+)' % (QUOTED, mark) if self.quoting else rb"[^%s\n]*+" % mark
        return re.compile(rb"(?:(?>(?:%s%s){%d}%s\r?\n))*" % (field, mark, self.width - 1, field))

    @cached_property
    def _field(self) -> re.Pattern[bytes]:
        quoted = QUOTED if self.quoting else rb"(?!)"
        mark, space = re.escape(self.separator), rb" *" if self.padded else b""
        return re.compile(rb"(?:%s(%s) *|([^%s\n]*?))(%s|\r?\n)" % (space, quoted, mark, mark))

    @property
    def width(self) -> int:
        return len(self.names)

    def split(self, data: bytes, start: int) -> tuple[list[tuple[bytes, bool]], int]:
        """One row's fields, each with whether it is quoted, and where the row ends."""
        fields = []
        while match := self._field.match(data, start):
            fields.append((match[1] or match[2], match[1] is not None))
            start = match.end()
            if match[3] != self.separator:
                break
        return fields, start


def after_lines(data: bytes, count: int) -> bytes:
    parts = data.split(b"\n", count)
    return parts[count] if len(parts) > count else b""


def sniff(data: bytes, place: str) -> Dialect:
    lines = data[:_SAMPLE_BYTES].decode(errors="replace").split("\n")
    _, separator, header, count = max(
        (_try_separator(lines, separator) for separator in ",\t;|"), key=lambda fit: fit[0]
    )
    if not header:
        raise ReadError(f"{place} is empty: it has no row of column names.")
    separator = separator if len(header) > 1 else _NO_SEPARATOR
    line = lines[count - 1].rstrip()
    padded = line.count(separator) == line.count(f"{separator} ") > 0
    quoted = line.startswith('"') and line.endswith('"')
    dialect = Dialect(separator.encode(), column_names(header, place), count, padded)
    body = after_lines(data, count)
    if separator == "\t" and _has_bare_quotes(body, dialect.width):
        return replace(dialect, quoting=False)
    return _with_quoting_style(dialect, body) if quoted else dialect


def _try_separator(lines: list[str], separator: str) -> tuple[tuple[int, ...], str, list[str], int]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    with suppress(csv.Error):
        for row in islice(reader, HEADER_WITHIN):
            rows.append([] if row and row[0].startswith(("# ", "sep=", "```")) else row)
            ends.append(reader.line_num)
    at = find_header(rows)
    if at is None:
        return (-1,), separator, [], 0
    header = rows[at]
    alike = sum(len(row) == len(header) > 1 for row in rows[at:])
    return (known_names(header), alike, len(header)), separator, header, ends[at]


def _has_bare_quotes(body: bytes, width: int) -> bool:
    """Whether tab-separated text was written by joining fields, with no quoting at all."""
    if b'"' not in body:
        return False
    lines = [line for line in body.splitlines() if line.strip()]
    if any(line.count(b"\t") != width - 1 for line in lines):
        return False
    fields = [field for line in lines if b'"' in line for field in line.split(b"\t")]
    proper = re.compile(QUOTED).fullmatch
    escaped = any(b'""' in field[1:-1] and proper(field) for field in fields)
    return not escaped and any(b'"' in field and not proper(field) for field in fields)


def _with_quoting_style(dialect: Dialect, body: bytes) -> Dialect:
    quoted, bare, start = set(), False, 0
    for _ in range(200):
        fields, start = dialect.split(body, start)
        if len(fields) == dialect.width:
            named = zip(dialect.names, fields, strict=True)
            quoted |= {name for name, (_, is_quoted) in named if is_quoted}
            bare = bare or not all(is_quoted for _, is_quoted in fields)
    return replace(dialect, always_quoted=not bare, text_columns=frozenset(quoted if bare else ()))
