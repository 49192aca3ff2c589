"""Recognising messages and their roles, whatever their dialect or wrapper."""

from typing import Any

from evalkit.errors import ReadError
from evalkit.readers.messages.values import (
    Record,
    decoded,
    dig,
    first,
    mapping,
    objects,
    plain,
)

_ROLES = {
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
    **dict.fromkeys(("user", "human", "humanmessage", "request"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "gpt", "bot", "response"), "assistant"),
    **dict.fromkeys(("aimessage", "aimessagechunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "toolmessage", "functionmessage"), "tool"),
    "tool-call": "assistant",  # smolagents
    "tool-response": "tool",
}
USUAL_ROLES = ("tool", "assistant", "user")
USUAL_ITEMS = ("function_call", "function_call_output")
ITEMS = ("_call", "_call_output", "reasoning")  # how the types of OpenAI Responses items end
_CONTENT_KEYS = frozenset({"content", "parts", "tool_calls", "function_call", "value", "text"})


def is_conversation(value: Any) -> bool:
    """Whether `value` is something that `add_messages` reads as messages."""
    return message_list(value) is not None


def message_list(value: Any) -> list[Any] | None:
    """The messages that `value` is or holds, still in their dialect; None if there are none."""
    if value is None or type(value) is str:
        return None
    if type(value) is list and value and type(value[0]) is dict and is_message(value[0]):
        return value
    if type(value) is not list and type(value) is not dict:
        value = plain(value)
    if type(value) is dict:
        return [value] if is_message(value) else held_messages(value)
    if isinstance(value, list | tuple):
        messages: list[Any] = _only_batch(value if type(value) is list else list(value))
        for message in messages[:5]:
            if is_message(message):
                return messages
    return None


def role_of(message: Any) -> str | None:
    """The role of a message in any dialect. A call or reasoning item is the assistant's."""
    if type(message) is not dict and (message := as_dict(message)) is None:
        return None
    if (role := message.get("role")) in USUAL_ROLES:
        return role  # type: ignore[no-any-return]
    if role is None and (kind := message.get("type")) in USUAL_ITEMS:
        return "assistant" if kind == "function_call" else "tool"
    role = unwrapped(message)[0]
    if role is None and type(kind := message.get("type")) is str and kind.endswith(ITEMS):
        return "tool" if kind.endswith("_output") else "assistant"
    return role


def after_last_reply(messages: list[Any]) -> int:
    """Where the messages that follow the assistant's last turn begin; 0 if it has had none."""
    for position in range(len(messages), 0, -1):
        if role_of(messages[position - 1]) == "assistant":
            return position
    return 0


def as_dict(message: Any) -> Record | None:
    if isinstance(message, list | tuple) and len(message) == 2 and _known_role(message[0]):
        return {"role": message[0], "content": message[1]}
    converted = decoded(plain(message))
    if converted is None:
        return None
    if isinstance(converted, dict):
        return dict(converted)
    raise ReadError(
        f"A message must be an object with a role and content, not {repr(message)[:60]}."
    )


def _known_role(name: Any) -> str | None:
    return _ROLES.get(name.lower()) if type(name) is str else None


def unwrapped(message: Record) -> tuple[str | None, Record]:
    """The role of a message, and its fields without LangChain's wrappers."""
    if type(role := message.get("role") or message.get("from")) is str:
        return _ROLES.get(role.lower(), role), message
    if "kwargs" in message:
        fields, path = message["kwargs"], message.get("id")
        if type(fields) is dict and type(path) is list and path:
            return _known_role(path[-1]) or unwrapped(fields)[0], fields
    fields = mapping(message["data"]) or message if "data" in message else message
    name = message.get("type") or message.get("kind") or fields.get("role")
    return (_ROLES.get(name.lower()) if type(name) is str else None), fields


def is_message(value: Any) -> bool:
    if type(value) is not dict:
        if isinstance(value, list | tuple):
            return len(value) == 2 and _known_role(value[0]) is not None
        if type(value := plain(value)) is not dict:
            return False
    role, fields = value.get("role"), value
    if role not in USUAL_ROLES:
        role, fields = unwrapped(value)
    if role is not None:
        return not _CONTENT_KEYS.isdisjoint(fields)
    return type(kind := value.get("type")) is str and kind.startswith("function_call")


def held_messages(record: Record) -> list[Any] | None:
    """The messages inside a response, a request or an agent's state."""
    if record.get("object") == "response":
        return objects(record.get("output"))
    replies = record.get("choices") or record.get("candidates") or record.get("generations")
    if replies and (replies := objects(_only_batch(replies))):
        reply = first(replies[0], "message", "delta", "content", "text")
        if type(reply) is dict and is_message(reply):
            return [reply]
        is_reply = "generations" in record or "finish_reason" in replies[0] or "index" in replies[0]
        if is_reply:  # as against the choices of a multiple-choice question
            fields = reply if type(reply) is dict else {"content": reply}
            return [{**fields, "role": "assistant"}]
    held = first(record, "messages", "contents", "input")
    if type(held) not in (str, dict) and (held := message_list(held)):
        system = first(record, "system", "instructions")
        return [{"role": "system", "content": system}, *held] if system else held
    reply = dig(record, "output", "message") or first(record, "message", "content")
    return [reply] if type(reply) is dict and is_message(reply) else None


def _only_batch(value: Any) -> Any:
    """LangChain wraps the messages of a call in a batch of one."""
    is_batch = type(value) is list and len(value) == 1 and type(value[0]) is list
    return value[0] if is_batch and not is_message(value[0]) else value
