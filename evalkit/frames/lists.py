"""The list columns of a traces frame, from lists, bare values and lists written as text."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from evalkit.frames.cells import MISSING, CellError, describe, folded, parse_numbers, to_text
from evalkit.frames.literals import as_text, parse_nested
from evalkit.frames.objects import (
    flatten,
    nest,
    nest_structs,
    plain,
    text_series,
    to_series,
    to_values,
)
from evalkit.frames.schemas import EXPECTED_TOOL, MESSAGE, TOOL_CALL

Cells = pl.Series | Sequence[Any]

_TEXTS = pl.List(pl.String)
_LOOKS_LISTED = r"""^\s*\[\s*(?:['"]|\]\s*$)"""
# Lists whose strings have only these escapes are read without a Python loop.
_ESCAPES = {r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\\": "\\", r"\'": "'", r"\"": '"'}
_SIMPLE_STRING = r"""(?:'(?:[^'\\]|\\[nrt\\'"])*'|"(?:[^"\\]|\\[nrt\\'"])*")"""
_SIMPLE_LIST = rf"^\[(?:{_SIMPLE_STRING}(?:(?:,\s*|\s+){_SIMPLE_STRING})*)?\]$"
_JSON_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[^dD])*"'  # a surrogate may be half a pair
_JSON_LIST = rf"^\[(?:{_JSON_STRING}(?:, ?{_JSON_STRING})*)?\]$"
_FAILED = ("error", "failed")
_NAME_KEYS = ("name", "tool", "tool_name", "toolName", "function_name", "function")
_ARGS_KEYS = (
    "args",
    "arguments",
    "kwargs",
    "input",
    "inputParameters",
    "input_parameters",
    "parameters",
    "params",
    "tool_input",
)


def to_texts(name: str, cells: Cells) -> pl.Series:
    """Lists of text. Text that spells a list of strings is that list; other text is one item."""
    if not isinstance(cells, pl.Series):
        cells = plain(cells)
        if {list, tuple} & set(map(type, cells)):
            rows = [row if type(row) is list else _texts(row) for row in cells]
            return nest(text_series(flatten(rows)), rows)
        cells = text_series(cells)
    if isinstance(cells.dtype, pl.List | pl.Array):
        if cells.dtype.inner.is_nested():
            return to_texts(name, cells.to_list())
        if cells.dtype.inner.is_float():
            return cells.cast(_TEXTS).list.eval(pl.element().str.strip_suffix(".0"))
        return cells.cast(_TEXTS)
    text = to_text(cells)
    listed = text.str.contains(_LOOKS_LISTED)
    single = pl.when(text.is_not_null()).then(pl.concat_list(text))
    if not listed.any():
        return pl.select(single).to_series()
    if text.str.contains(_JSON_LIST).all():
        with suppress(pl.exceptions.ComputeError):
            return text.str.json_decode(_TEXTS)
    simple = text.str.contains(_SIMPLE_LIST)
    items = pl.element().str.slice(1).str.head(-1).str.replace_many(_ESCAPES)
    lists = pl.when(simple).then(text.str.extract_all(_SIMPLE_STRING).list.eval(items))
    if (others := listed & ~simple).any():
        rows = list(map(_texts, text.set(~others, None).to_list()))
        return pl.select(pl.coalesce(lists, nest(text_series(flatten(rows)), rows), single))[:, 0]
    return pl.select(pl.coalesce(lists, single)).to_series()


def _texts(value: Any) -> Sequence[Any] | None:
    if value is None or isinstance(value, list | tuple):
        return value
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            items = parse_nested(value)
            if all(item is None or isinstance(item, str) for item in items):
                return list(items)
    return None if as_text(value) is None else [value]


def to_expected_tools(name: str, cells: Cells) -> pl.Series:
    if not isinstance(cells, pl.Series) and set(map(type, cells)) <= {list, type(None)}:
        names = flatten(cells)
        if set(map(type, names)) <= {str}:
            cells = nest(pl.Series(names, dtype=pl.String), cells)
    if isinstance(cells, pl.Series) and cells.dtype == _TEXTS:
        no_args = pl.lit(None, pl.String)
        return cells.list.eval(pl.struct(name=pl.element(), args=no_args))
    return _to_structs(name, cells, EXPECTED_TOOL, _tool)


def to_tool_calls(name: str, cells: Cells) -> pl.Series:
    return _to_structs(name, cells, TOOL_CALL, _tool)


def to_messages(name: str, cells: Cells) -> pl.Series:
    return _to_structs(name, cells, MESSAGE, _message)


def as_items(value: Any) -> Sequence[Any] | None:
    """The items of a cell that holds a list, the text of one, or names between commas."""
    if isinstance(value, str):
        text = value.strip()
        if text.lower() in ("none", "无"):
            return []
        if text.lower() in MISSING:
            return None
        if not text.startswith(("[", "{")):
            names = text.translate(str.maketrans(";|\n，、；", ",,,,,,")).split(",")
            return [name.strip() for name in names if name.strip()] or None
        value = parse_nested(text)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, list | tuple):
        return value
    if isinstance(value, dict):
        return [value]
    if as_text(value) is None:
        return None
    raise ValueError("is not a list")


def python_values(cells: Cells) -> Sequence[Any]:
    """Cells as Python values, without the null keys that a struct column pads its dicts with."""
    if not isinstance(cells, pl.Series):
        return cells
    return _unpadded(to_values(cells)) if cells.dtype.is_nested() else cells.to_list()


def _unpadded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unpadded(item) for key, item in value.items() if item is not None}
    return list(map(_unpadded, value)) if isinstance(value, list) else value


def _to_structs(
    name: str, cells: Cells, dtype: pl.Struct, convert: Callable[[Any], dict[str, Any]]
) -> pl.Series:
    if isinstance(cells, pl.Series) and _castable(cells.dtype, dtype):
        return cells.cast(pl.List(dtype))
    cells = python_values(cells)
    if set(map(type, cells)) <= {list, type(None)}:
        with suppress(KeyError, TypeError):  # items that have all our keys need no conversion
            return nest_structs(cells, dtype, _field)
    rows: list[Sequence[Any] | None] = []
    problems = {}
    for index, cell in enumerate(cells):
        try:
            items = as_items(cell)
            rows.append(items and list(map(convert, items)))
        except ValueError as error:
            problems[index] = describe(name, cell, str(error))
    if problems:
        raise CellError(problems, name)
    return nest_structs(rows, dtype, _field)


def _field(key: str, values: list[Any], dtype: Any) -> pl.Series:
    if key == "content" and list in set(map(type, values)):
        values = list(map(_content, values))
    return text_series(values) if dtype == pl.String else _flags(key, values)


def _flags(name: str, values: list[Any]) -> pl.Series:
    flags = to_series(name, values)
    if flags.dtype == pl.Boolean:
        return flags
    if not flags.count():
        return pl.Series(name, dtype=pl.Boolean).clear(len(flags))
    # Text that is no verdict is the error's own message.
    return (parse_numbers(flags, verdicts=True) != 0).fill_null(folded(flags) != "")


def _castable(source: pl.DataType, target: pl.Struct) -> bool:
    if not isinstance(source, pl.List) or not isinstance(source.inner, pl.Struct):
        return source in (pl.Null, pl.List(pl.Null))
    ours, theirs = target.to_schema(), source.inner.to_schema()
    return list(ours) == list(theirs) and all(theirs[key] in (ours[key], pl.Null) for key in ours)


def _first(item: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := item.get(key)) is not None:
            return value
    return None


def _tool(item: Any) -> dict[str, Any]:
    if isinstance(item, str):
        item = {"name": item}
    if isinstance(item, dict) and isinstance(item.get("function"), dict):
        item = item | item["function"]
    if not isinstance(item, dict) or not isinstance(name := _first(item, _NAME_KEYS), str):
        raise ValueError("has a tool without a name")
    result = _first(item, ("result", "output"))
    failed = _failed(item)
    return {
        "id": _first(item, ("id", "call_id", "tool_call_id")),
        "name": name,
        "args": _first(item, _ARGS_KEYS),
        "result": item.get("error") or None if result is None else result,
        # A table that lists calls without their results doesn't say that they went unanswered.
        "answered": item.get("answered", True if result is not None or failed else None),
        "is_error": failed,
    }


def _failed(call: dict[str, Any]) -> Any:
    if (flag := _first(call, ("is_error", "isError"))) is not None:
        return flag
    if call.get("error") or call.get("success") is False or call.get("status") in _FAILED:
        return True
    return False if "error" in call or call.get("success") is True else None


def _message(item: Any) -> dict[str, Any]:
    if not isinstance(item, dict) or not isinstance(item.get("role"), str):
        raise ValueError("has a message without a role; `read_traces` reads other layouts")
    return {"role": item["role"], "content": item.get("content")}


def _content(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    parts = (part.get("text") if isinstance(part, dict) else part for part in content)
    return "\n".join(part for part in parts if isinstance(part, str)) or content
