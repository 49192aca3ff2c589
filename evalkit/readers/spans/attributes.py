"""OpenTelemetry attributes in the GenAI, OpenInference, OpenLLMetry and AI SDK conventions."""

from functools import lru_cache
from typing import Any

import msgspec

from evalkit.frames.literals import parse_nested
from evalkit.readers.messages.values import (
    Record,
    count,
    decoded,
    dig,
    first,
    number,
    objects,
    text,
)
from evalkit.readers.spans.span import Kind, Span

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat", "generate_content", "text_completion", "completion"), "model"),
    **dict.fromkeys(("generation", "ai.generatetext", "ai.streamtext"), "model"),
    **dict.fromkeys(("ai.generatetext.dogenerate", "ai.streamtext.dostream"), "model"),
    **dict.fromkeys(("ai.generateobject.dogenerate", "ai.streamobject.dostream"), "model"),
    **dict.fromkeys(("tool", "execute_tool", "ai.toolcall"), "tool"),
    **dict.fromkeys(("retriever", "retrieval"), "retriever"),
    "evaluator": "grader",
}
_KIND = (
    "openinference.span.kind",
    "langfuse.observation.type",
    "ai.operationId",
    "gen_ai.operation.name",
    "llm.request.type",
    "traceloop.span.kind",
)
TOOL_NAME = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_ANY_TOOL_NAME = (*TOOL_NAME, "traceloop.entity.name")
MERGED = ("(merged)", "(merged tools)")
CALL_ID = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
_INPUT = ("input.value", "langfuse.observation.input", "traceloop.entity.input")
_OUTPUT = ("output.value", "langfuse.observation.output", "traceloop.entity.output")
_GIVEN = (*_INPUT, "gen_ai.input.messages", "ai.prompt")
_RETURNED = (*_OUTPUT, "gen_ai.output.messages", "final_result")
_TOOL_INPUT = (
    "gen_ai.tool.call.arguments",
    "gcp.vertex.agent.tool_call_args",
    "ai.toolCall.args",
    "tool_arguments",
    *_INPUT,
)
_TOOL_OUTPUT = (
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "ai.toolCall.result",
    "tool_response",
    *_OUTPUT,
)
_PROMPT = ("gcp.vertex.agent.llm_request", "ai.prompt.messages", "ai.prompt", "gen_ai.prompt")
_REPLY = ("gcp.vertex.agent.llm_response", "gen_ai.completion", "final_result")
_INPUT_TOKENS = (
    "gen_ai.usage.input_tokens",
    "llm.token_count.prompt",
    "gen_ai.usage.prompt_tokens",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
    "gen_ai.aggregated_usage.input_tokens",
)
_OUTPUT_TOKENS = (
    "gen_ai.usage.output_tokens",
    "llm.token_count.completion",
    "gen_ai.usage.completion_tokens",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
    "gen_ai.aggregated_usage.output_tokens",
)
_COST = ("llm.cost.total", "operation.cost", "gen_ai.usage.cost")
_SUMMED = frozenset((*_INPUT_TOKENS, *_OUTPUT_TOKENS, *_COST))
_OF_A_MODEL_CALL = frozenset(("gen_ai.request.model", "gen_ai.response.model"))


class _Keys(msgspec.Struct):
    """Where a message keeps its fields."""

    role: str
    content: str
    name: str
    tool_call_id: str
    tool_calls: str


_BARE = _Keys(*_Keys.__struct_fields__)
_PREFIXED = _Keys(*(f"message.{field}" for field in _Keys.__struct_fields__))


def _found(attributes: Record, names: tuple[str, ...]) -> Any:
    """`first`, without the cost of unpacking a tuple into its arguments."""
    for name in names:
        if name in attributes and attributes[name] is not None:
            return attributes[name]
    return None


def kind_of(attributes: Record) -> Kind:
    if (name := _found(attributes, _KIND)) is not None:
        kind = _KINDS.get(str(name).lower(), "other")
    elif _found(attributes, TOOL_NAME) is not None:
        kind = "tool"
    else:
        kind = "other" if _OF_A_MODEL_CALL.isdisjoint(attributes) else "model"
    # Google ADK follows parallel calls with a span that stands for them all.
    merged = kind == "tool" and attributes.get(TOOL_NAME[0], attributes.get(TOOL_NAME[1])) in MERGED
    return "other" if merged else kind


def describe(span: Span, attributes: Record) -> None:
    """Fill in what a span's attributes say about it."""
    span.kind = kind_of(attributes)
    if not _SUMMED.isdisjoint(attributes):
        span.input_tokens = count(_found(attributes, _INPUT_TOKENS))
        span.output_tokens = count(_found(attributes, _OUTPUT_TOKENS))
        span.cost = number(_found(attributes, _COST))
    if span.error is None and "error.type" in attributes:
        span.error = text(attributes["error.type"])
    if span.kind == "tool":
        name = _found(attributes, _ANY_TOOL_NAME) or span.name
        span.name = name and str(name).removeprefix("execute_tool ")
        span.call_id = text(_found(attributes, CALL_ID))
        span.input, span.output = _found(attributes, _TOOL_INPUT), _found(attributes, _TOOL_OUTPUT)
        if span.output is None and "events" in attributes:
            span.input = span.input or dig(next(iter(_logged(attributes, False)), None), "content")
            span.output = dig(next(iter(_logged(attributes, True)), None), "content")
        if attributes.get("gen_ai.tool.status") == "error":
            span.error = span.error or "error"
    elif span.kind == "model":
        span.input, span.output = _prompt(attributes), _reply(attributes)
        span.call_id = text(attributes.get("gen_ai.response.id"))
    else:
        span.input, span.output = _found(attributes, _GIVEN), _found(attributes, _RETURNED)
        if span.kind == "retriever" and (found := _items(attributes, "retrieval.documents")):
            span.documents = [text(item.get("document.content")) or "" for item in found]


def flattened(record: Record, prefix: str = "") -> Record:
    """Nested objects as dotted keys, without nulls."""
    flat: Record = {}
    for key, value in record.items():
        if type(value) is dict and key != "arguments":
            flat.update(flattened(value, f"{prefix}{key}."))
        elif value is not None:
            flat[f"{prefix}{key}"] = value
    return flat


def _prompt(attributes: Record) -> Any:
    if (recorded := attributes.get("gen_ai.input.messages")) is not None:
        system = attributes.get("gen_ai.system_instructions")
        if system and type(messages := decoded(recorded)) is list:
            return [{"role": "system", "content": decoded(system)}, *messages]
        return recorded
    return (
        _messages(attributes, "llm.input_messages", "user")
        or _messages(attributes, "gen_ai.prompt", "user")
        or _logged(attributes, replies=False)
        or first(attributes, *_PROMPT, *_INPUT)
    )


def _reply(attributes: Record) -> Any:
    if (recorded := attributes.get("gen_ai.output.messages")) is not None:
        return None if recorded in ("[]", []) else recorded  # a failed call has no messages
    said = first(attributes, "ai.response.text", "ai.response.object")
    if (calls := attributes.get("ai.response.toolCalls")) or said is not None:
        return [{"role": "assistant", "content": said or "", "tool_calls": calls}]
    return (
        _messages(attributes, "llm.output_messages", "assistant")
        or _messages(attributes, "gen_ai.completion", "assistant")[:1]
        or _logged(attributes, replies=True)
        or first(attributes, *_REPLY, *_OUTPUT)
    )


def _logged(attributes: Record, replies: bool) -> list[Record]:
    """Messages recorded as events, in the older GenAI conventions."""
    messages = []
    for event in objects(decoded(attributes.get("events"))):
        name = str(event.get("event.name"))
        if replies and name == "gen_ai.choice":
            reply = decoded(first(event, "message", "content"))
            is_message = type(reply) is dict and ("content" in reply or "tool_calls" in reply)
            fields = (
                reply if is_message else {"content": _blocks(first(event, "message", "content"))}
            )
            return [{**fields, "role": "assistant"}]
        if not replies and name.startswith("gen_ai.") and name.endswith(".message"):
            role = event.get("role") or name.split(".")[1]
            content = _blocks(event.get("content"))
            messages.append(
                {**event, "role": role, "content": content, "tool_call_id": event.get("id")}
            )
    return messages


def _blocks(content: Any) -> Any:
    return blocks if objects(blocks := decoded(content)) else content


def _items(attributes: Record, name: str) -> list[Record]:
    """A list that is either one attribute, as in Phoenix's tables, or spread over `name.N.*`."""
    if (value := attributes.get(name)) is not None:
        if type(value) is str:
            try:
                value = parse_nested(value)
            except ValueError:
                return []
        return [flattened(i) if dict in map(type, i.values()) else i for i in objects(value)]
    return [
        {field: attributes[key] for field, key in item} for item in _spread(name, tuple(attributes))
    ]


@lru_cache(maxsize=256)
def _spread(name: str, keys: tuple[str, ...]) -> list[list[tuple[str, str]]]:
    """The fields of each item and their keys. Spans repeat a few sets of keys over and over."""
    prefix = name + "."
    items: dict[int, list[tuple[str, str]]] = {}
    for key in keys:
        if key.startswith(prefix) and (place := _place(key, len(prefix))):
            items.setdefault(place[0], []).append((place[1], key))
    return [items[index] for index in sorted(items)]


@lru_cache(maxsize=4096)
def _place(key: str, start: int) -> tuple[int, str] | None:
    index, _, field = key[start:].partition(".")
    return (int(index), field) if index.isdecimal() else None


def _messages(attributes: Record, name: str, role: str) -> list[Record]:
    keys = _BARE if name.startswith("gen_ai.") else _PREFIXED
    if keys is _BARE and name in attributes:
        return []  # the whole prompt or reply in one attribute
    return [found for item in _items(attributes, name) if (found := _message(item, keys, role))]


def _message(item: Record, keys: _Keys, role: str) -> Record | None:
    """None for a message that holds only reasoning."""
    content = item.get(keys.content)
    message = {"role": item.get(keys.role) or role, "content": content}
    if content is not None and len(item) == 2 and keys is _PREFIXED:
        return message
    if keys is _BARE:
        message["content"] = _typed_blocks(content)
    elif content is None:
        parts = _items(item, "message.contents")
        said = [part for part in parts if part.get("message_content.type") != "reasoning"]
        if parts and not said and not _items(item, keys.tool_calls):
            return None
        message["content"] = [{"text": part.get("message_content.text")} for part in said]
    if call_id := item.get(keys.tool_call_id):
        message["tool_call_id"] = call_id
        return message
    message["name"] = item.get(keys.name)
    message["tool_calls"] = [
        {
            "id": call.get("tool_call.id") or call.get("id"),
            "name": call.get("tool_call.function.name") or first(call, "name", "function.name"),
            "args": first(call, "tool_call.function.arguments", "arguments", "function.arguments"),
        }
        for call in _items(item, keys.tool_calls)
    ]
    if legacy := first(item, "message.function_call_name", "function_call.name"):
        args = first(item, "message.function_call_arguments_json", "function_call.arguments")
        message["function_call"] = {"name": legacy, "args": args}
    return message


def _typed_blocks(content: Any) -> Any:
    """OpenLLMetry writes a list of content blocks as JSON text."""
    blocks = objects(decoded(content))
    known = ("text", "tool_use", "tool_result", "image_url")
    return blocks if any(block.get("type") in known for block in blocks) else content
