"""Lays a trace out for a judge: whole, and fenced as data."""

import json
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Any

Row = Mapping[str, Any]

WHOLE_TRACE = ("input", "messages", "context", "tool_calls", "expected", "output")
_TAGS = {"messages": "conversation", "expected": "reference"}


def shown(row: Row, columns: Iterable[str], **more: str | None) -> str:
    """The row's `columns` and then `more`, each between tags. Those it lacks are left out."""
    sections = {_TAGS.get(column, column): as_text(column, row.get(column)) for column in columns}
    return fenced(sections | more)


def fenced(sections: Mapping[str, str | None]) -> str:
    present = {tag: text for tag, text in sections.items() if text is not None}
    # Text with closing tags of its own could end its fence, but it can't contain its own hash.
    mark = ""
    if any("</" in text for text in present.values()):
        mark = "-" + sha256("".join(present.values()).encode()).hexdigest()[:12]
    return "\n".join(f"<{tag}{mark}>\n{text}\n</{tag}{mark}>" for tag, text in present.items())


def as_text(column: str, value: Any) -> str | None:
    if column == "output":
        return str(value or "")
    if value is None or isinstance(value, str):
        return value
    if column == "tool_calls":
        return numbered("call", map(_call, value)) or "No tools were called."
    if not isinstance(value, list | tuple):
        return _json(value) if isinstance(value, dict) else str(value)
    if column == "messages":
        return "\n".join(f"[{one['role']}] {one['content']}" for one in value if one["content"])
    if column == "context":
        return numbered("passage", value) or None
    if column == "expected":
        return (numbered("accepted answer", value) if len(value) > 1 else _only(value)) or None
    return _json(value)


def ids(noun: str, count: int) -> tuple[str, ...]:
    return tuple(f"{noun} {number}" for number in range(1, count + 1))


def numbered(noun: str, items: Iterable[str | None]) -> str:
    return "\n".join(f"[{noun} {number}] {item or ''}" for number, item in enumerate(items, 1))


def without_repeats(row: Row) -> dict[str, Any]:
    """The row less what says nothing new: a bare question and answer, or an empty list of calls."""
    messages = row.get("messages") or ()
    calls = row.get("tool_calls") or None
    if calls:  # their results are shown with the calls
        messages = [one for one in messages if one["role"] != "tool"]
    said = [one["content"] for one in messages if one["content"]]
    is_bare = said in ([], [row.get("input")], [row.get("input"), row.get("output")])
    return {**row, "messages": None if is_bare else messages, "tool_calls": calls}


def _call(call: Row) -> str:
    outcome = "no result" if call["result"] is None else call["result"]
    return f"{call['name']}({call['args'] or ''}) -> {'ERROR: ' * bool(call['is_error'])}{outcome}"


def _only(values: Sequence[str | None]) -> str | None:
    return values[0] if values else None


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
