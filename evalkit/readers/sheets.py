"""What CSV files and worksheets share: a header to find, and rows that hold no data."""

import re
import warnings
from collections.abc import Mapping, Sequence

import polars as pl

from evalkit.errors import EvalkitWarning, ReadError
from evalkit.frames.cells import has_decimal_commas, parse_numbers, to_text
from evalkit.frames.schemas import TRACES
from evalkit.readers.names import KNOWN_NAMES, TRACE_NAMES, plain_name, recognise
from evalkit.readers.table import LINE, is_selector

HEADER_WITHIN = 30  # rows
UNNAMED = "column_"

_TOTAL = re.compile(
    r"(grand )?(totals?|sum|average|avg|mean|合计|总计|平均[值分]?|汇总)[:：]?", re.I
)
_UNIT = re.compile(r"[(\[]?(-|%|\$|#|usd|m?s|sec|seconds|tokens|count|元|秒|毫秒|分)[)\]]?", re.I)
_NUMBER = re.compile(r"[-+$]?\d[\d.,\s]*%?")


def known_names(row: Sequence[str]) -> int:
    return len({plain_name(cell) for cell in row if len(cell) < 40} & KNOWN_NAMES)


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """The index of the row of column names, below any title, export details or group names."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows[:HEADER_WITHIN]]
    if not any(filled):
        return None
    known = [0 if any(map(_NUMBER.fullmatch, row)) else known_names(row) for row in filled]
    best = known.index(max(known))
    clear = known[best] > 1 and not filled[best - 1]  # below a gap, so a title may be as wide
    if known[best] and all(len(row) < len(filled[best]) + clear for row in filled[:best]):
        return best
    widths = sorted(len(row) for row in filled if row)
    return next(at for at, row in enumerate(filled) if 2 * len(row) > widths[len(widths) // 2])


def column_names(header: Sequence[str], place: str) -> list[str]:
    """Distinct names: blanks are numbered, and a repeat gets "_2"."""
    names: dict[str, None] = {}
    for index, cell in enumerate(header, 1):
        name = cell.strip() or f"{UNNAMED}{index}"
        name += "_" if is_selector(name) else ""
        if name in names and plain_name(name) in KNOWN_NAMES:
            raise ReadError(f"{place}: two columns are called {name!r}. Rename one of them.")
        if name in names or name == LINE:
            name += "_2" if f"{name}_2" not in names else f"_{index}_"
        names[name] = None
    return list(names)


def data_rows(frame: pl.DataFrame, place: str, *, first: bool, last: bool) -> pl.DataFrame:
    """`frame`, which has a LINE column, without blank rows, repeated headers, units and totals."""
    names = [name for name in frame.columns if name != LINE]
    suspects = frame
    for name in names:
        if suspects.is_empty():
            break
        text = to_text(suspects[name]).str.strip_chars("\ufeff \t\r\n\xa0\u3000").fill_null("")
        suspects = suspects.filter((text == "") | ((text == name) & (len(names) > 1)))
    if not suspects.is_empty():
        frame = frame.filter(~frame[LINE].is_in(suspects[LINE].implode()))
    if len(names) < 2:
        return frame
    if first and frame.height > 1 and all(map(_UNIT.fullmatch, _filled(frame, 0))):
        _left_out(place, frame[LINE][0], "units")
        frame = frame.slice(1)
    while last and frame.height > 1:
        title, *rest = _filled(frame, -1)
        is_trace = len(rest) + 1 == len(names) and _has_text(names)  # such as `sum,5`
        if is_trace or not (rest and _TOTAL.fullmatch(title)) or _numbers(rest).has_nulls():
            break
        _left_out(place, frame[LINE][-1], "totals")
        frame = frame.head(-1)
    return frame


def uses_decimal_commas(columns: Mapping[str, pl.Series]) -> bool:
    """Whether the table's numbers show it. An answer such as "1,2" is text, and shows nothing."""
    found, _ = recognise(columns, TRACE_NAMES, (), "")
    text = {theirs for ours, theirs in found.items() if not TRACES[ours].is_numeric()}
    samples = (columns[name].head(2000).drop_nulls() for name in columns if name not in text)
    return any(
        has_decimal_commas(cells) and 2 * cells.str.contains(r"^[-+\d.,eE]+$").sum() > len(cells)
        for cells in samples
    )


def _has_text(names: list[str]) -> bool:
    found, doubts = recognise(names, TRACE_NAMES, (), "")
    return bool(doubts or {"input", "output"} & set(found))


def _numbers(cells: list[str]) -> pl.Series:
    return parse_numbers(pl.Series(cells), whole=True)


def _filled(frame: pl.DataFrame, row: int) -> list[str]:
    cells = (str(cell).strip() for cell in frame.drop(LINE).row(row) if cell is not None)
    return [cell for cell in cells if cell] or [""]


def _left_out(place: str, line: int, what: str) -> None:
    warnings.warn(f"{place}: left out row {line}, which holds {what}.", EvalkitWarning, 2)
