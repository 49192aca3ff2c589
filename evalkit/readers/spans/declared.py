"""The task and the answer that an application recorded on the spans around its model calls."""

import re
from typing import Any

from evalkit.readers.messages import conversation_row
from evalkit.readers.messages.shapes import is_message, message_list, role_of
from evalkit.readers.messages.values import decoded, first, mapping, text

_KEYS = {
    "user": (
        "input",
        "question",
        "query",
        "prompt",
        "task",
        "user_input",
        "new_message",
        "contents",
    ),
    "assistant": ("output", "answer", "response", "final_output", "result", "raw"),
}
_PYTHON_OBJECT = re.compile(r"[A-Z]\w*\(\w*[=)]|[a-z_]+=['\"\[{]|<[\w.]+ object|None$")
_DEPTH = 4


def declared(recorded: Any, role: str, depth: int = 0) -> str | None:
    """What `role` said, if `recorded` makes that plain."""
    if recorded is None:
        return None
    value = decoded(recorded)
    if type(value) is str:
        return value if value.strip() and not _PYTHON_OBJECT.match(value) else None
    if depth > _DEPTH:
        return None
    if (messages := message_list(value)) and (said := _last_said(messages, role)):
        return said
    if type(value) is list and len(value) == 1 and type(value[0]) is str and depth:
        return declared(value[0], role, depth + 1)
    if type(value) is not dict or is_message(value):
        return None
    inner = first(value, *_KEYS[role], "message")
    if inner is None and value.keys() == {"args", "kwargs"}:
        inner = value["args"] or value["kwargs"]
    elif inner is None and len(value) == 1 and role == "user":
        (inner,) = value.values()
    return declared(inner, role, depth + 1)


def as_data(recorded: Any) -> str | None:
    """A structured task or answer, as JSON, for a trace that has nothing plainer."""
    value = decoded(recorded)
    if type(value) is dict and value.keys() == {"output"}:
        value = value["output"]
    return None if value in (None, {}, []) or message_list(value) is not None else text(value)


def _last_said(messages: list[Any], role: str) -> str | None:
    """An answer from before the user's last turn is an earlier run's, and doesn't count."""
    for message in reversed(messages):
        if (speaker := role_of(message)) in (role, "user"):
            fields = conversation_row([message])
            if said := fields["input" if speaker == "user" else "output"]:
                return str(said) if speaker == role else None
    return None


def passages(recorded: Any) -> list[str] | None:
    """The texts of the documents that a retriever returned."""
    value = decoded(recorded)
    if type(value) is dict:
        value = first(value, "documents", "output")
    if type(value) is not list:
        return None
    texts = (
        first(mapping(item.get("kwargs")) or item, "page_content", "pageContent", "content", "text")
        if type(item) is dict
        else item
        for item in value
    )
    return [passage for passage in texts if type(passage) is str]
