"""Messages in every dialect. Each is recognised by its own keys, so dialects may be mixed."""

from typing import Any

from evalkit.readers.messages.conversation import Conversation
from evalkit.readers.messages.parts import add_call, add_parts, result_text
from evalkit.readers.messages.shapes import (
    ITEMS,
    USUAL_ITEMS,
    USUAL_ROLES,
    as_dict,
    held_messages,
    unwrapped,
)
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

_BESIDE_CONTENT = frozenset(
    {"tool_calls", "toolCalls", "function_call", "invalid_tool_calls", "additional_kwargs"}
    | {"usage", "usage_metadata", "response_metadata"}
)


def add_messages(conversation: Conversation, value: Any) -> None:
    """Add a list of messages, one message, a response, or an object that holds messages."""
    if type(value) is not list:
        value = decoded(plain(value))
        if value is None:
            return
        if not isinstance(value, list | tuple):
            value = [value]
    for message in value:
        if type(message) is not dict and (message := as_dict(message)) is None:
            continue
        role = message.get("role")
        if role not in USUAL_ROLES:
            if role is None and (kind := message.get("type")) in USUAL_ITEMS:
                _item(conversation, kind, message)
                continue
            role, fields = unwrapped(message)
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
        elif type(content) is list and "parts" not in message:
            add_parts(conversation, role, content)
        else:
            _spoken(conversation, role, message, content)


def _without_role(conversation: Conversation, message: Record) -> None:
    if type(kind := message.get("type")) is str and kind.endswith(ITEMS):
        _item(conversation, kind, message)
    elif (held := held_messages(message)) is not None:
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
    elif type(content) is list and "parts" not in message:
        add_parts(conversation, "assistant", content, not calls)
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
