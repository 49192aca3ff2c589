"""Messages in every dialect. Each is recognised by its own keys, so dialects may be mixed."""

from typing import Any

from evalkit.errors import ReadError
from evalkit.readers.messages.conversation import Conversation
from evalkit.readers.messages.parts import add_call, add_parts, result_text
from evalkit.readers.messages.values import (
    Record,
    decoded,
    dig,
    first,
    mapping,
    objects,
    plain,
    text,
)

_ROLES = {
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
    **dict.fromkeys(("user", "human", "humanmessage", "request"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "gpt", "bot", "response"), "assistant"),
    **dict.fromkeys(("aimessage", "aimessagechunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "toolmessage", "functionmessage"), "tool"),
}
_USUAL_ROLES = ("tool", "assistant", "user")
_ITEMS = ("_call", "_call_output", "reasoning")  # how the types of OpenAI Responses items end
_BESIDE_CONTENT = frozenset(
    {"tool_calls", "toolCalls", "function_call", "invalid_tool_calls", "additional_kwargs"}
    | {"usage", "usage_metadata", "response_metadata"}
)
_CONTENT_KEYS = frozenset({"content", "parts", "tool_calls", "function_call", "value", "text"})


def is_conversation(value: Any) -> bool:
    """Whether `value` is something that `add_messages` reads as messages."""
    return message_list(value) is not None


def message_list(value: Any) -> list[Any] | None:
    """The messages that `value` is or holds, still in their dialect; None if there are none."""
    if value is None or type(value) is str:
        return None
    if type(value) is not list and type(value) is not dict:
        value = plain(value)
    if type(value) is dict:
        return [value] if is_message(value) else _held(value)
    if isinstance(value, list | tuple):
        messages: list[Any] = _only_batch(value if type(value) is list else list(value))
        for message in messages[:5]:
            if is_message(message):
                return messages
    return None


def role_of(message: Any) -> str | None:
    """The role of a message in any dialect. A call or reasoning item is the assistant's."""
    if type(message) is not dict and (message := _as_dict(message)) is None:
        return None
    if (role := message.get("role")) in _USUAL_ROLES:
        return role  # type: ignore[no-any-return]
    role = _unwrapped(message)[0]
    if role is None and type(kind := message.get("type")) is str and kind.endswith(_ITEMS):
        return "tool" if kind.endswith("_output") else "assistant"
    return role


def after_last_reply(messages: list[Any]) -> int:
    """Where the messages that follow the assistant's last turn begin; 0 if it has had none."""
    for position in range(len(messages), 0, -1):
        if role_of(messages[position - 1]) == "assistant":
            return position
    return 0


def add_messages(conversation: Conversation, value: Any) -> None:
    """Add a list of messages, one message, a response, or an object that holds messages."""
    if type(value) is not list:
        value = decoded(plain(value))
        if value is None:
            return
        if not isinstance(value, list | tuple):
            value = [value]
    for message in value:
        if type(message) is not dict and (message := _as_dict(message)) is None:
            continue
        role = message.get("role")
        if role not in _USUAL_ROLES:
            role, fields = _unwrapped(message)
            if role is None:
                _without_role(conversation, message)
                continue
            message = fields
        content = message.get("content")
        if role == "tool":
            if type(content) is str and len(message) == 3 and "tool_call_id" in message:
                conversation.answer(message["tool_call_id"], None, content)
            else:
                _tool(conversation, message, content)
        elif role == "assistant":
            _assistant(conversation, message, content)
        elif type(content) is str and "parts" not in message:
            conversation.say(role, content)
        else:
            _spoken(conversation, role, message, content)


def _as_dict(message: Any) -> Record | None:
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


def _unwrapped(message: Record) -> tuple[str | None, Record]:
    """The role of a message, and its fields without LangChain's wrappers."""
    if type(role := message.get("role") or message.get("from")) is str:
        return _ROLES.get(role.lower(), role), message
    if "kwargs" in message:
        fields, path = message["kwargs"], message.get("id")
        if type(fields) is dict and type(path) is list and path:
            return _known_role(path[-1]) or _unwrapped(fields)[0], fields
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
    if role not in _USUAL_ROLES:
        role, fields = _unwrapped(value)
    if role is not None:
        return not _CONTENT_KEYS.isdisjoint(fields)
    return type(kind := value.get("type")) is str and kind.startswith("function_call")


def _held(record: Record) -> list[Any] | None:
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


def _without_role(conversation: Conversation, message: Record) -> None:
    if type(kind := message.get("type")) is str and kind.endswith(_ITEMS):
        _item(conversation, kind, message)
    elif (held := _held(message)) is not None:
        add_messages(conversation, held)
        conversation.spend(first(message, "usage", "usage_metadata", "usageMetadata"))


def _spoken(
    conversation: Conversation, role: str, message: Record, content: Any, calls: bool = True
) -> None:
    if content is None or message.get("parts"):
        content = message.get("parts") or first(message, "refusal", "value", "text")
    if type(content) is dict and ("parts" in content or "type" in content):
        content = content.get("parts") or content.get("content") or [content]
    if type(content) is list:
        add_parts(conversation, role, content, calls)
    else:
        conversation.say(role, text(content) or "")


def _assistant(conversation: Conversation, message: Record, content: Any) -> None:
    calls = message.get("tool_calls")
    if type(content) is str and "parts" not in message:
        conversation.say("assistant", content)
    elif content is None and calls and "parts" not in message:
        conversation.say("assistant", "")
    else:
        _spoken(conversation, "assistant", message, content, not calls)
    if _BESIDE_CONTENT.isdisjoint(message):
        return
    if invalid := message.get("invalid_tool_calls"):
        calls = [*objects(calls), *objects(invalid)]
    elif not calls:
        holder = mapping(message.get("additional_kwargs")) or message
        calls = holder.get("tool_calls") or holder.get("toolCalls")
        if not calls and (legacy := holder.get("function_call")):
            calls = [legacy]
    if calls and (type(calls) is list or isinstance(calls := decoded(calls), list | tuple)):
        for call in calls:
            if type(call) is dict or type(call := decoded(plain(call))) is dict:
                add_call(conversation, call)
    if usage := message.get("usage_metadata") or message.get("usage"):
        conversation.spend(usage)
    elif type(metadata := message.get("response_metadata")) is dict:
        conversation.spend(first(metadata, "token_usage", "usage", "tokenUsage"))


def _tool(conversation: Conversation, message: Record, content: Any) -> None:
    call_id = message.get("tool_call_id")
    if type(content) is not str:
        parts = message.get("parts") if content is None else content
        if call_id is None and type(parts) is list and any(map(_is_result, parts)):
            add_parts(conversation, "tool", parts)
            return
        if call_id is None and (
            "function" in mapping(content) or "input_schema" in mapping(content)
        ):
            return  # Langfuse lists a call's tool definitions among its messages
        content = result_text(first(message, "content", "parts", "value"))
    failed = message.get("is_error")
    if error := message.get("error"):
        failed, content = True, content or text(dig(error, "message") or error)
    elif status := message.get("status"):
        failed = status == "error"
    elif "function" in message:  # Inspect leaves `error` out when there is none
        failed = False
    name = message.get("name") or message.get("function") or message.get("tool_name")
    conversation.answer(call_id, name, content, None if failed is None else bool(failed))


def _is_result(part: Any) -> bool:
    kind = (part := mapping(part)).get("type")
    return kind in ("tool_call_response", "tool-result", "tool_result") or bool(
        first(part, "function_response", "functionResponse", "toolResult")
    )


def _item(conversation: Conversation, kind: str, item: Record) -> None:
    """An item of OpenAI's Responses API."""
    call_id = item.get("call_id") or item.get("id")
    if kind.endswith("_call_output"):
        conversation.answer(call_id, None, result_text(item.get("output")))
    elif kind.endswith("_call"):
        name = item.get("name") or kind.removesuffix("_call")
        if (args := item.get("arguments")) is None:
            args = first(item, "input", "action", "queries", "code", "operation")
        conversation.call(call_id, name, args)
        if "call_id" not in item and item.get("status") != "in_progress" and "function" not in kind:
            # A tool that the provider ran: the item is both the call and its result.
            result = first(item, "error", "output", "results", "outputs")
            failed = bool(item.get("error")) or item.get("status") == "failed"
            conversation.answer(call_id, name, result_text(result), failed)
