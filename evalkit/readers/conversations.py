"""Flat rows that hold a conversation."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from evalkit.frames.cells import CellError, describe
from evalkit.frames.lists import python_values
from evalkit.frames.literals import parse_nested
from evalkit.frames.schemas import TRACES
from evalkit.readers.flat import has_schema, is_export
from evalkit.readers.messages import as_dicts, conversation_row, is_conversation, packed
from evalkit.readers.messages.usage import tokens
from evalkit.readers.messages.values import decoded
from evalkit.readers.source import SHAPE_ERRORS, Source, explain
from evalkit.readers.table import Table, first_value, values


class _Converted(NamedTuple):
    """Stands in for a cell of messages."""

    fields: dict[str, Any]


def has_conversations(source: Source) -> bool:
    """Whether this is a JSON file of rows that `converted_early` applies to."""
    rows = source.peek()
    return (
        source.kind in ("json_lines", "json")
        and len(rows) > 1
        and all(type(row) is dict and type(row.get("messages")) is list for row in rows)
        and not is_export(source)
    )


def converted_early(row: Any) -> Any:
    """Convert a row's messages while they are in the processor's cache, which saves a quarter.

    Those that fail are left for `with_conversations` to report.
    """
    if type(row) is dict and type(messages := row.get("messages")) is list:
        with suppress(*SHAPE_ERRORS):
            row["messages"] = _Converted(conversation_row(messages))
    return row


def is_conformed(table: Table) -> bool:
    """Whether the table has every traces column, so that its messages have nothing to add."""
    if not has_schema(table.columns, TRACES):
        return False
    messages = table.columns["messages"]
    return not isinstance(messages, list) or _Converted not in set(map(type, messages))


def with_conversations(table: Table) -> Table:
    """Fill in what the messages say, wherever the row's own columns are silent."""
    name = "messages" if "messages" in table.columns else "input"
    if name not in table.columns:
        return table
    if name == "input" and not _is_prompt(first_value(table.columns[name])):
        return table
    rows = _rows(name, python_values(table.columns[name]))
    if "tool_calls" in table.columns:  # to be merged with the row's own, one cell at a time
        found = Table.of_dicts(list(map(as_dicts, rows))).columns
    else:
        found = {k: v for part in packed(rows, table.height + 1) for k, v in part.columns.items()}
    columns = table.columns | {name: [None] * table.height}
    for key, derived in found.items():
        if key in columns and key != name:
            pairs = zip(values(columns[key]), derived, strict=True)
            derived = [value if own is None else own for own, value in pairs]
        columns[key] = derived
    return replace(table, columns=columns)


def _rows(name: str, cells: Sequence[Any]) -> Iterator[dict[str, Any]]:
    problems = {}
    for index, cell in enumerate(cells):
        try:
            yield _fields(cell) if name == "messages" else _prompt_fields(cell)
        except SHAPE_ERRORS as error:
            problems[index] = describe(name, cell, f"is not a conversation: {explain(error)}")
    if problems:
        raise CellError(problems)


def with_usage(table: Table) -> Table:
    """Take token counts from a provider's `usage` object, in a table that has no others."""
    if "usage" not in table.columns or {"input_tokens", "output_tokens"} & set(table.columns):
        return table
    counts = [tokens(decoded(cell)) for cell in python_values(table.columns["usage"])]
    found = {"input_tokens": [n for n, _ in counts], "output_tokens": [n for _, n in counts]}
    return replace(table, columns=table.columns | found)


def _fields(cell: Any) -> dict[str, Any]:
    if type(cell) is _Converted:
        return dict(cell.fields)
    if isinstance(cell, str):
        cell = parse_nested(cell) if cell.strip() else None
    return {} if cell is None or cell != cell else conversation_row(cell)


def _is_prompt(cell: Any) -> bool:
    if isinstance(cell, str) and cell.lstrip().startswith("[{"):
        with suppress(ValueError):
            cell = parse_nested(cell)
    return isinstance(cell, list) and is_conversation(cell)


def _prompt_fields(cell: Any) -> dict[str, Any]:
    """An input made of messages. Its assistant turns may be examples rather than the answer."""
    if not _is_prompt(cell):
        return {"input": cell}
    fields = _fields(cell)
    messages = fields["messages"] or []
    if messages and messages[-1].role != "user" and fields["output"] is not None:
        return fields
    asked = [message.content for message in messages if message.role == "user"]
    return {"input": asked[-1] if asked else fields["input"], "messages": messages}
