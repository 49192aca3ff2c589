"""The conversation that a trace's model calls and tool spans record between them."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import msgspec

from evalkit.readers.messages.conversation import Call, Conversation, Message, last_answer
from evalkit.readers.messages.dialects import add_messages
from evalkit.readers.messages.parts import result_text
from evalkit.readers.messages.shapes import after_last_reply, message_list
from evalkit.readers.messages.values import Record, decoded, first, mapping, objects, text
from evalkit.readers.spans.span import Span

Item = TypeVar("Item", Message, Call)

_PART_TYPES = ("text", "tool_use", "tool_call", "tool-call", "thinking", "reasoning")
_OF_A_PYTHON_CALL = {"args", "kwargs", "sanitize_inputs_outputs"}  # the last is smolagents'
_sorted_json = msgspec.json.Encoder(order="sorted", enc_hook=str).encode
# The keys of a tool span and of a call that make them one, from the surest to the least sure.
_PAIRED_BY: tuple[tuple[Callable[[Span], Hashable], Callable[[Call], Hashable]], ...] = (
    (lambda span: span.call_id or "", lambda call: call.id),
    (lambda s: (s.name, _canonical(s.input)), lambda c: (c.name, _canonical(c.args))),
    (lambda span: span.name, lambda call: call.name),
    (lambda span: _canonical(span.input) or "", lambda call: _canonical(call.args)),
)


def dialogue(models: list[Span], tools: list[Span]) -> Record:
    """The conversation's fields. Every model call repeats history, so each adds only what is new.

    History from before the last user turn of the first call belongs to earlier traces: it stays
    in `messages`, but its calls and answers are not this trace's.
    """
    conversation = Conversation()
    messages, calls = conversation.messages, conversation.calls
    task, first_message, first_call = None, 0, 0
    marks: list[tuple[int, int]] = []  # where each model call's reply begins: message, call
    previous = None
    for span in models:
        if span.input != previous:  # a retry sends the same again
            _add_prompt(conversation, span.input)
            previous = span.input
        if not marks:
            task, first_message = _last_user_turn(messages)
            first_call = conversation.calls_before(first_message)
        marks.append((len(messages), len(calls)))
        _add_reply(conversation, span.output)
    answer = last_answer(messages[first_message:])
    if tools:
        marks.append((len(messages), len(calls)))
        starts = [span.start or 0 for span in models]
        late_messages, late_calls = defaultdict(list), defaultdict(list)
        for span, result, call in _paired(tools, calls[first_call:]):
            if call is None or not call.answered:
                message_mark, call_mark = marks[bisect_right(starts, span.start or 0)]
                if call is None:
                    late_calls[max(call_mark, first_call)].append(call := _call(span))
                if result is not None:
                    late_messages[message_mark].append(Message("tool", result))
            _complete(call, span, result)
        messages, calls = _inserted(messages, late_messages), _inserted(calls, late_calls)
    # Without content, no calls on record doesn't mean that none were made.
    recorded = bool(calls) or any(span.output is not None for span in models)
    return {
        "input": task,
        "output": answer,
        "messages": messages or None,
        "tool_calls": calls[first_call:] if recorded else None,
    }


def _last_user_turn(messages: list[Message]) -> tuple[str | None, int]:
    for position in range(len(messages) - 1, -1, -1):
        if messages[position].role == "user" and messages[position].content.strip():
            return messages[position].content, position
    return None, 0


def _add_prompt(conversation: Conversation, recorded: Any) -> None:
    value = decoded(recorded)
    messages = message_list(value)
    if messages is None:
        prompt = (
            first(value, "prompt", "prompts", "input", "contents") if type(value) is dict else value
        )
        if type(prompt) is list and len(prompt) == 1:
            prompt = prompt[0]
        if type(prompt) is str:
            conversation.say("user", prompt)
    elif conversation.messages:
        add_messages(conversation, messages[after_last_reply(messages) :])
    else:
        add_messages(conversation, messages)


def _add_reply(conversation: Conversation, recorded: Any) -> None:
    if recorded is None:
        return
    value = decoded(recorded)
    if (messages := message_list(value)) is not None:
        add_messages(conversation, messages)
    elif any(part.get("type") in _PART_TYPES or "toolCallId" in part for part in objects(value)):
        add_messages(conversation, [{"role": "assistant", "content": value}])
    elif type(value) is dict and ("tool_calls" in value or value.keys() == {"content"}):
        add_messages(conversation, [{**value, "role": "assistant"}])
    else:
        conversation.say("assistant", as_recorded(recorded, value) or "")


def as_recorded(recorded: Any, value: Any) -> str | None:
    """Text for a recorded value that decodes to `value`, without a second layer of quotes."""
    return recorded if type(recorded) is str and recorded[:1] != '"' else text(value)


def _outcome(span: Span) -> str | None:
    """A tool span's result. A result that is a tool message also gives an id and a status."""
    value = decoded(span.output)
    if type(value) is str:
        return value
    if type(value) is dict:
        message = mapping(value.get("output") if len(value) == 1 else value)
        message = mapping(first(message, "data", "kwargs")) or message
        is_message = "tool_call_id" in message and "content" in message
        is_mcp = type(message.get("content")) is list and "isError" in message
        if is_message or is_mcp:
            span.call_id = span.call_id or text(message.get("tool_call_id"))
            result = result_text(message["content"])
            if message.get("status") == "error" or message.get("isError"):
                span.error = span.error or result or "error"
            return result
        if "raw_output" in value and "tool_name" in value:  # LlamaIndex
            result = result_text(value.get("blocks") or first(value, "content", "raw_output"))
            if value.get("is_error"):
                span.error = span.error or result or "error"
            return result
    if type(value) is list and (result := result_text(value)) != text(value):
        return result
    result = as_recorded(span.output, value)
    return span.error if result is None else result


def _paired(tools: list[Span], calls: list[Call]) -> list[tuple[Span, str | None, Call | None]]:
    """Each tool span, its result, and the call that a model made for it, if that is on record."""
    results = list(map(_outcome, tools))
    if len(tools) == len(calls) and all(map(_is_plainly, tools, calls)):
        return list(zip(tools, results, calls, strict=True))
    for span in tools:
        span.input = _arguments(span.input)
    found: dict[Span, Call] = {}
    for span_key, call_key in _PAIRED_BY:
        if not calls or len(found) == len(tools):
            break
        waiting: dict[Hashable, deque[Call]] = defaultdict(deque)
        for call in calls:
            waiting[call_key(call)].append(call)
        for span in tools:
            if span not in found and (queue := waiting.get(span_key(span))):
                found[span] = queue.popleft()
        taken = set(map(id, found.values()))
        calls = [call for call in calls if id(call) not in taken]
    return [(span, result, found.get(span)) for span, result in zip(tools, results, strict=True)]


def _is_plainly(span: Span, call: Call) -> bool:
    if span.call_id:
        return bool(span.call_id == call.id)
    same_args = span.input == call.args or decoded(span.input) == decoded(call.args)
    return bool(span.name == call.name and same_args)


def _arguments(recorded: Any) -> Any:
    """A tracer that wraps a Python function records its `args` and `kwargs`."""
    if type(recorded) is str and "kwargs" not in recorded:
        return recorded
    value = mapping(decoded(recorded))
    by_name = type(value.get("kwargs")) is dict and not value.get("args")
    return value["kwargs"] if by_name and value.keys() <= _OF_A_PYTHON_CALL else recorded


def _canonical(args: Any) -> bytes | None:
    return None if args is None else _sorted_json(decoded(args))


def _call(span: Span) -> Call:
    value = decoded(span.input)
    args = as_recorded(span.input, value) if type(value) is not str else text({"input": value})
    return Call(span.call_id, span.name, args)


def _complete(call: Call, span: Span, result: str | None) -> None:
    # A model's history may wrap or shorten a result, so the tool's own record is preferred.
    if result is not None and (call.result is None or span.output not in (None, call.result)):
        call.result = result
    if result is not None or span.end is not None or call.answered:
        call.answered = True
        call.is_error = span.error is not None or bool(call.is_error)


def _inserted(items: list[Item], late: dict[int, list[Item]]) -> list[Item]:
    if not late:
        return items
    merged: list[Item] = []
    for position, item in enumerate(items):
        merged.extend(late.get(position, ()))
        merged.append(item)
    return merged + late.get(len(items), [])
