"""A run as a span tree: an agent's span over one span for each model call and tool call."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from benchmarks.exports import messages
from benchmarks.exports.logs import completion
from benchmarks.exports.runs import CACHED, RECEIVED, SENT, Call, Reply, Run, Turn, epoch, iso


class Node(NamedTuple):
    id: str
    parent: str | None
    start: float
    end: float
    history: tuple[Turn, ...] = ()
    reply: Reply | None = None
    call: Call | None = None


def _nodes(run: Run) -> Iterator[Node]:
    """Children first, as exporters write them."""
    root = f"{run.id[-8:]}-root"
    for position, history, reply in run.model_calls():
        span_id = f"{run.id[-8:]}-{position}"
        yield Node(span_id, root, position, position + 0.25, history, reply)
        for index, call in enumerate(reply.calls):
            yield Node(f"{span_id}-{index}", root, position + 0.5, position + 0.75, call=call)
    yield Node(root, None, 0, len(run.turns))


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def otlp(trace_id: str, spans: list[tuple[Node, dict]]) -> dict:
    records = [
        {
            "traceId": trace_id,
            "spanId": node.id,
            "parentSpanId": node.parent or "",
            "name": "span",
            "kind": 1,
            "startTimeUnixNano": str(int(epoch(node.start) * 1000) * 10**6),
            "endTimeUnixNano": str(int(epoch(node.end) * 1000) * 10**6),
            "attributes": [
                {
                    "key": key,
                    "value": {"intValue" if type(value) is int else "stringValue": str(value)},
                }
                for key, value in attributes.items()
            ],
            "status": {"code": 2 if node.call and node.call.failed else 0},
        }
        for node, attributes in spans
    ]
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"scope": {}, "spans": records}]}]}


def _genai(node: Node) -> dict:
    attributes: dict = {"operation.name": "invoke_agent", "agent.name": "travel"}
    if call := node.call:
        attributes |= {"operation.name": "execute_tool", "tool.name": call.name}
        attributes |= {"tool.call.id": call.id, "tool.call.arguments": _dumps(call.args)}
        attributes["tool.call.result"] = call.result
    elif node.reply:
        attributes |= {
            "operation.name": "chat",
            "provider.name": "openai",
            "request.model": "m",
            "response.model": "m",
            "input.messages": _dumps(messages.genai(node.history)),
            "output.messages": _dumps(messages.genai([node.reply])[:1]),
            "usage.input_tokens": SENT,
            "usage.output_tokens": RECEIVED,
            "usage.cache_read.input_tokens": CACHED,
        }
    return {f"gen_ai.{key}": value for key, value in attributes.items()}


def otlp_genai(run: Run) -> list[dict]:
    return [otlp(run.id, [(node, _genai(node)) for node in _nodes(run)])]


def _listed(chat: list[dict]) -> list[dict]:
    """OpenAI messages with OpenInference's keys."""
    listed = [{f"message.{k}": v for k, v in message.items() if v} for message in chat]
    for message in listed:
        if calls := message.get("message.tool_calls"):
            message["message.tool_calls"] = [
                {"tool_call.id": call["id"]}
                | {f"tool_call.function.{key}": value for key, value in call["function"].items()}
                for call in calls
            ]
    return listed


def _openinference(node: Node) -> dict:
    if call := node.call:
        values = {"input.value": _dumps(call.args), "output.value": call.result}
        return {"openinference.span.kind": "TOOL", "tool.name": call.name, **values}
    if node.reply is None:
        return {"openinference.span.kind": "AGENT"}
    sent = messages.openai_chat(node.history)
    return {
        "openinference.span.kind": "LLM",
        "llm.model_name": "m",
        "input.value": _dumps({"model": "m", "messages": sent}),
        "output.value": _dumps(completion(node.reply)),
        "llm.input_messages": _listed(sent),
        "llm.output_messages": _listed(messages.openai_chat([node.reply])[:1]),
        "llm.token_count.prompt": SENT,
        "llm.token_count.completion": RECEIVED,
    }


def _spread(attributes: dict, prefix: str = "") -> dict:
    flat = {}
    for key, value in attributes.items():
        for index, item in enumerate(value if type(value) is list else ()):
            flat |= _spread(item, f"{prefix}{key}.{index}.")
        if type(value) is not list:
            flat[prefix + key] = value
    return flat


def otlp_openinference(run: Run) -> list[dict]:
    return [otlp(run.id, [(node, _spread(_openinference(node))) for node in _nodes(run)])]


def phoenix(run: Run) -> list[dict]:
    rows = []
    for node in _nodes(run):
        attributes = _openinference(node)
        row = {"name": "span", "span_kind": attributes["openinference.span.kind"]}
        row |= {"parent_id": node.parent, "start_time": iso(node.start), "end_time": iso(node.end)}
        row |= {"status_code": "ERROR" if node.call and node.call.failed else "OK"}
        row |= {"context.span_id": node.id, "context.trace_id": run.id}
        rows.append(row | {f"attributes.{key}": value for key, value in attributes.items()})
    columns = dict.fromkeys(column for row in rows for column in row)
    return [columns | row for row in rows]


def langfuse(run: Run) -> list[dict]:
    observations = []
    unset = dict.fromkeys(("statusMessage", "version", "model", "promptId", "input", "output"))
    for node in _nodes(run):
        item = {"id": node.id, "traceId": run.id, "parentObservationId": node.parent, **unset}
        item |= {"startTime": iso(node.start), "endTime": iso(node.end), "level": "DEFAULT"}
        item |= {"type": "AGENT", "name": "travel", "usageDetails": {}, "costDetails": {}}
        item |= {"createdAt": iso(0), "updatedAt": iso(0), "environment": "default", "metadata": {}}
        if call := node.call:
            item |= {"type": "TOOL", "name": call.name, "input": call.args, "output": call.result}
            item["level"] = "ERROR" if call.failed else "DEFAULT"
        elif node.reply:
            usage = {"input": SENT - CACHED, "input_cached_tokens": CACHED, "output": RECEIVED}
            item |= {"type": "GENERATION", "model": "m", "usageDetails": usage}
            item["input"] = messages.openai_chat(node.history)
            item["output"] = messages.openai_chat([node.reply])[0]
        observations.append(item)
    return [{"id": run.id, "timestamp": iso(0), "scores": [], "observations": observations}]


def langsmith(run: Run) -> list[dict]:
    records = []
    for node in _nodes(run):
        item = {"id": node.id, "trace_id": run.id, "parent_run_id": node.parent, "name": "travel"}
        item |= {"start_time": iso(node.start), "end_time": iso(node.end), "run_type": "chain"}
        item["events"] = [{"name": "start", "time": iso(0)}, {"name": "end", "time": iso(1)}]
        item |= {"extra": {"metadata": {"ls_provider": "openai"}}, "tags": [], "session_name": "s"}
        if call := node.call:
            result = messages.langchain([Reply("", (call,))])[1]["data"]
            item |= {"run_type": "tool", "name": call.name, "inputs": call.args}
            item["outputs"] = {"output": result}
        elif node.reply:
            reply = messages.langchain([node.reply], dumpd=True)[0]
            item["inputs"] = {"messages": [messages.langchain(node.history, dumpd=True)]}
            item |= {"run_type": "llm", "outputs": {"generations": [[{"message": reply}]]}}
        records.append(item)
    return records
