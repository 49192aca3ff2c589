"""The parts of one message, as Anthropic, Bedrock, GenAI, Gemini and Mastra write them."""

from typing import Any

from evalkit.readers.messages.conversation import Conversation, Message
from evalkit.readers.messages.values import Record, first, mapping, plain, text

_TEXT = frozenset({"text", "input_text", "output_text", "refusal", "user-prompt"})
# Gemini and Bedrock name a part by its only key.
_KEYED_CALLS = ("function_call", "functionCall", "toolUse")
_KEYED_RESULTS = ("function_response", "functionResponse", "toolResult")
_CALLS = frozenset(
    ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "tool-call", *_KEYED_CALLS)
)
_RESULTS = frozenset(
    {"tool_result", "tool_call_response", "tool-result", "tool-return", "retry-prompt"}
).union(_KEYED_RESULTS)

Result = tuple[Any, Any, str | None, bool | None]  # id, name, text, is_error


def result_text(content: Any) -> str | None:
    """A tool's result: the text of a list of text blocks, and JSON for other data."""
    if type(content) is str:
        return content
    if type(content) is list and content:
        texts = [block.get("text") if type(block) is dict else None for block in content]
        if all(type(piece) is str for piece in texts) and all(
            len(block) == 1 or block.get("type") in ("text", "input_text") for block in content
        ):
            return "\n".join(texts)  # type: ignore[arg-type]
    return text(content)


def add_call(conversation: Conversation, call: Record) -> None:
    get = call.get
    function = get("function") or get("custom")
    if type(function) is dict:
        args = function["arguments"] if "arguments" in function else function.get("input")
        conversation.call(get("id"), function.get("name"), args)
        return
    if (args := get("args")) is None and (args := get("arguments")) is None:
        args = get("input")
    conversation.call(
        get("call_id") or get("tool_call_id") or get("id") or get("toolCallId") or get("toolUseId"),
        function or get("name") or get("toolName") or get("tool_name"),
        args,
    )


def add_parts(conversation: Conversation, role: str, parts: list[Any], calls: bool = True) -> None:
    """Add a message made of parts. `calls` is false where the message lists its calls again."""
    messages = conversation.messages
    start = len(messages)
    current: Message | None = None  # the message that further text joins
    results: list[Result] = []  # of calls that carry their own; they follow the step's last call
    for part in parts:
        if type(part) is not dict:
            part = {"text": part} if type(part) is str else mapping(plain(part))
        kind = part.get("type") or part.get("part_kind") or _untyped(part)
        if type(kind) is not str:
            continue
        if kind in _TEXT:
            piece = part.get("text")
            if type(piece) is not str:
                piece = result_text(first(part, "text", "content", "refusal")) or ""
            if results:
                current = _flush(conversation, results)
            if current is None:
                conversation.say(role, piece)
                current = messages[-1]
            else:  # a model's blocks can split a sentence; a person's are separate pieces
                current.content += piece if role == "assistant" else "\n" + piece
        elif kind in _CALLS:
            if calls:
                if len(messages) == start:
                    conversation.say("assistant", "")
                    current = messages[-1] if role == "assistant" else None
                if len(part) == 4 and "input" in part and "name" in part and "id" in part:
                    conversation.call(part["id"], part["name"], part["input"])  # the usual case
                else:
                    add_call(conversation, mapping(part[kind]) if kind in part else part)
        elif kind == "step-start":
            current = _flush(conversation, results) if results else None
        elif "toolInvocation" in part or ("state" in part and "toolCallId" in part):
            _invocation(conversation, kind, part, results)
        elif kind in _RESULTS or kind.endswith("_tool_result"):
            _add_result(conversation, kind, mapping(part[kind]) if kind in part else part)
            current = None
        elif kind == "system-prompt":
            conversation.say("system", text(part.get("content")) or "")
            current = None
    if results:
        _flush(conversation, results)
    if len(messages) == start:
        conversation.say(role, "")


def _untyped(part: Record) -> str | None:
    for key in (*_KEYED_CALLS, *_KEYED_RESULTS):
        if part.get(key):
            return key
    if "toolCallId" in part:
        return "tool-call"
    return "text" if part.get("text") is not None and not part.get("thought") else None


def _add_result(conversation: Conversation, kind: str, part: Record) -> None:
    get = part.get
    content, failed = get("content"), get("is_error")
    if len(part) == 4 and type(content) is str and type(failed) is bool and "tool_use_id" in part:
        return conversation.answer(part["tool_use_id"], None, content, failed)  # the usual case
    if content is None and (content := get("response")) is None:
        content = first(part, "result", "output")
    if "is_error" not in part:
        failed = get("isError")
    if kind == "tool-result" and type(content) is dict and content.keys() == {"type", "value"}:
        failed, content = str(content["type"]).startswith("error"), content["value"]
    elif kind in ("tool-return", "retry-prompt"):
        failed = kind == "retry-prompt"
    elif failed is None and ("tool_result" in kind or "status" in part):
        failed = get("status") == "error" or "error_code" in mapping(content)
    return conversation.answer(
        get("tool_use_id")
        or get("tool_call_id")
        or get("id")
        or get("toolCallId")
        or get("toolUseId"),
        get("name") or get("toolName") or get("tool_name"),
        content if type(content) is str else result_text(content),
        None if failed is None else bool(failed),
    )


def _invocation(conversation: Conversation, kind: str, part: Record, results: list[Result]) -> None:
    """A call that carries its own result, as Mastra and the AI SDK's UI messages store it."""
    if not (call := part.get("toolInvocation")) or type(call) is not dict:
        call = part
    get = call.get
    call_id, name = get("toolCallId"), get("toolName") or kind.removeprefix("tool-")
    conversation.call(call_id, name, get("args") if "args" in call else get("input"))
    state = get("state")
    result = get("errorText") or (call["result"] if "result" in call else get("output"))
    failed = state in ("output-error", "output-denied") or bool(get("isError"))
    if failed or result is not None or state in ("result", "output-available"):
        result = result if type(result) is str else result_text(result)
        results.append((call_id, name, result, failed))


def _flush(conversation: Conversation, results: list[Result]) -> Any:
    for call_id, name, result, failed in results:
        conversation.answer(call_id, name, result, failed)
    results.clear()
