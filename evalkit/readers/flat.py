"""Flat tables: one row for each trace, score or label."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from evalkit.frames.schemas import LABELS, SCORES, TRACES
from evalkit.readers.json_records import Records
from evalkit.readers.names import KNOWN_NAMES, TRACE_NAMES, plain_name, recognise
from evalkit.readers.sheets import UNNAMED
from evalkit.readers.source import Source
from evalkit.readers.table import Table

Prepare = Callable[[Any], Any]

_PREPARED_ROWS = 5000
_TEXT = {"input", "output"}
_DATE_OR_COMMA = re.compile(r"\d{1,2}[/.-]\d{1,2}[/.-]\d{2}|\W?[\d.]+,\d+\W?$")
_WRAPPERS = re.compile(
    "data|rows|records|results|items|traces|runs|samples|examples|(test)?cases|scores|labels"
)


def has_schema(names: Any, schema: pl.Schema) -> bool:
    return all(name in names for name in schema)


def is_ours(names: Any) -> bool:
    return any(has_schema(names, schema) for schema in (TRACES, SCORES, LABELS))


def is_export(source: Source) -> bool:
    """Whether the source holds one of evalkit's own frames."""
    first = next(iter(source.peek()), None)
    return isinstance(first, dict) and is_ours(first)


def read_table(source: Source, prepare: Prepare | None = None) -> Iterator[Table]:
    """`prepare` may be applied to each JSON record as soon as it is decoded."""
    if source.is_tabular or source.kind == "binary":
        yield from map(_without_margins, source.tables())
        return
    for number, records in enumerate(_batches(source, prepare)):
        lone = number == 0 and len(records.values) == 1 and len(source.peek()) == 1
        if lone and (source.may_wrap or isinstance(records.values[0], list)):
            rows = _unwrapped(records.values[0])
            records = Records(rows, [records.lines[0] if len(rows) == 1 else 0] * len(rows))
        if set(map(type, records.values)) - {dict}:
            records = _only_dicts(records, source)
        yield Table.of_dicts(records.values, records.lines)


def _batches(source: Source, prepare: Prepare | None) -> Iterator[Records]:
    """Just one, if it may take a whole column to show how its dates or numbers are spelt."""
    cells = (cell for row in source.peek() if isinstance(row, dict) for cell in row.values())
    doubtful = any(isinstance(cell, str) and _DATE_OR_COMMA.match(cell) for cell in cells)
    if not (source.options.whole and (doubtful or prepare)):
        yield from source.record_batches()
        return
    held = Records([], lines := list[int]())
    for records in source.record_batches(small=True):
        held.values.extend(map(prepare, records.values) if prepare else records.values)
        lines += records.lines
        if len(lines) >= _PREPARED_ROWS and not doubtful:
            yield held
            held = Records([], lines := list[int]())
    if lines:
        yield held


def _without_margins(table: Table) -> Table:
    """Drop nameless columns that are empty, or that are the index which pandas writes."""

    def is_margin(name: str, cells: Any) -> bool:
        if not (name.startswith(UNNAMED) and name.removeprefix(UNNAMED).isdigit()):
            return False
        counts = cells.cast(pl.Int64, strict=False) if name == f"{UNNAMED}1" else None
        return cells.null_count() == len(cells) or (
            counts is not None
            and not counts.has_nulls()
            and (is_ours(table.columns) or (counts[0] == 0 and (counts.diff() == 1).all()))
        )

    columns = {name: cells for name, cells in table.columns.items() if not is_margin(name, cells)}
    return replace(table, columns=columns)


def _unwrapped(document: Any) -> list[Any]:
    """The rows of a lone JSON value: itself, a list that it wraps, or one of pandas' layouts."""
    if not isinstance(document, dict) or not document:
        return document if isinstance(document, list) else [document]
    cells = list(document.values())
    known = [key for key in document if plain_name(str(key)) in KNOWN_NAMES]
    if {"columns", "data"} <= set(document) <= {"columns", "data", "index"}:
        return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    if all(isinstance(cell, dict) for cell in cells):
        if not known and len(cells) > 1:  # rows by their id or index
            counted = list(document) == [str(index) for index in range(len(cells))]
            return cells if counted else [{"id": key} | row for key, row in document.items()]
        if all(cell.keys() == cells[0].keys() for cell in cells) and all(
            str(index).isdigit() for index in cells[0]
        ):
            return [{key: document[key][index] for key in document} for index in cells[0]]
    lengths = {len(cell) if isinstance(cell, list) else None for cell in cells}
    if (
        known
        and len(lengths) == 1
        and None not in lengths
        and not any(map(_has_objects, cells[:1]))
    ):
        return [dict(zip(document, row, strict=True)) for row in zip(*cells, strict=True)]
    found = _ours(document)
    lists: list[list[Any]] = [
        cell
        for key, cell in document.items()
        if _has_objects(cell)
        if _WRAPPERS.fullmatch(plain_name(str(key)))
        or (len(document) == 1 and not known)
        or (key not in known and _TEXT.isdisjoint(found) and _TEXT.issubset(_ours(cell[0])))
    ]
    content = {"input", "output", "question", "messages", "traj", "label", "score"} & set(document)
    if len(lists) != 1 or content:
        return [document]
    # A file for each model names it once, and the models must not be pooled.
    variant = document.get(found.get("variant"))
    if isinstance(variant, str) and "variant" not in _ours(lists[0][0]):
        return [{"variant": variant} | row for row in lists[0]]
    return lists[0]


def _ours(record: dict[Any, Any]) -> dict[str, str]:
    return recognise(map(str, record), TRACE_NAMES, (), "")[0]


def _has_objects(cell: Any) -> bool:
    return isinstance(cell, list) and bool(cell) and all(isinstance(item, dict) for item in cell)


def _only_dicts(records: Records, source: Source) -> Records:
    rows, lines = [], []
    for value, line in zip(*records, strict=True):
        if hasattr(value, "model_dump"):
            value = value.model_dump()
        if isinstance(value, Mapping):
            rows.append(dict(value))
            lines.append(line)
        else:
            source.broken(
                line, f"the record is {repr(value)[:40]}, not an object with named fields"
            )
    return Records(rows, lines)
