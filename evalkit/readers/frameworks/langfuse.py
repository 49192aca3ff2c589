"""Langfuse: traces from the UI or the API, and tables of traces, observations or scores."""

from collections.abc import Iterator
from typing import Any

from evalkit.readers.carried import direction, score_row
from evalkit.readers.messages.values import (
    Record,
    camel_case,
    count,
    decoded,
    dig,
    first,
    mapping,
    microseconds,
    number,
    objects,
    plus,
    text,
)
from evalkit.readers.passes import each
from evalkit.readers.source import Source
from evalkit.readers.spans import Kind, Span, span_format
from evalkit.readers.spans.attributes import CALL_ID, MERGED, TOOL_NAME, kind_of
from evalkit.readers.spans.declared import passages

_KINDS: dict[Any, Kind] = {
    "GENERATION": "model",
    "TOOL": "tool",
    "RETRIEVER": "retriever",
    "EVALUATOR": "grader",
}
_TYPES = (*_KINDS, "SPAN", "EVENT", "AGENT", "CHAIN", "EMBEDDING", "GUARDRAIL")
_OF_A_TRACE = ("observations", "htmlPath", "bookmarked")
_SUMMARY = "trace"  # the id of the span that stands for the trace's own record


def _items(record: Record) -> list[Record]:
    """The traces, observations or scores in a record, which may be a page of a listing."""
    items = objects(record["data"]) if "data" in record and "meta" in record else [record]
    return list(map(_renamed, items))


def _renamed(item: Record) -> Record:
    """The Python SDK and exports to blob storage spell the fields with underscores."""
    if "trace_id" in item or "html_path" in item or "session_id" in item:
        return {camel_case(key): value for key, value in item.items()}
    return item


def _is_observation(item: Record) -> bool:
    return "traceId" in item and "startTime" in item and item.get("type") in _TYPES


def _is_score(item: Record) -> bool:
    return "traceId" in item and "dataType" in item and "name" in item


def _detect(source: Source) -> bool:
    item = _items(source.peek()[0])[0]
    is_trace = "id" in item and "timestamp" in item and any(key in item for key in _OF_A_TRACE)
    is_download = "observations" in item and "id" in mapping(item.get("trace"))
    return is_download or is_trace or _is_observation(item) or _is_score(item)


def _spans(record: Record, line: int) -> list[Span]:
    spans = []
    for item in _items(record):
        if "startTime" in item:
            spans.append(_observation(item, item["traceId"], line))
        elif not _is_score(item):
            spans += _trace(item, line)
        elif item["traceId"] is not None:  # else the score is a session's or a dataset run's
            ids = str(item["traceId"]), f"score {item['id']}"
            spans.append(Span(*ids, line, kind="grader", scores=_scores([item])))
    return spans


def _trace(item: Record, line: int) -> Iterator[Span]:
    trace = mapping(item.get("trace")) or item
    start, seconds = microseconds(trace.get("timestamp")), number(trace.get("latency"))
    kept = {"session_id": trace.get("sessionId"), "release": trace.get("release")}
    yield Span(
        str(trace["id"]),
        _SUMMARY,
        line,
        kind="summary",
        start=start,
        end=start + round(seconds * 1e6) if start and seconds else None,
        input=_content(trace.get("input")),
        output=_content(trace.get("output")),
        cost=number(trace.get("totalCost")) or None,
        columns={name: value for name, value in kept.items() if value},
        scores=_scores(objects(decoded(trace.get("scores") or item.get("scores")))),
    )
    # A download lists the observations twice, and only the outer list has their content.
    for observation in objects(item.get("observations") or trace.get("observations")):
        yield _observation(_renamed(observation), trace["id"], line)


def _content(value: Any) -> Any:
    return None if value in ("", "null", '"null"') else value


def _observation(item: Record, trace_id: Any, line: int) -> Span:
    get = item.get
    span = Span(
        str(trace_id),
        str(item["id"]),
        line,
        str(get("parentObservationId")),
        _KINDS.get(get("type"), "other"),
        text(get("name")),
        microseconds(get("startTime")),
        microseconds(get("endTime")),
        _content(get("input")),
        _content(get("output")),
    )
    if get("level") == "ERROR":
        span.error = text(get("statusMessage")) or "error"
    if get("usageDetails") or get("usage") or get("inputUsage") or get("promptTokens"):
        span.input_tokens, span.output_tokens = _tokens(item)
    # Langfuse writes 0 for a cost that it doesn't know.
    if details := get("costDetails"):
        span.cost = number(dig(decoded(details), "total"))
    if span.cost is None and (cost := get("totalCost") or get("calculatedTotalCost")):
        span.cost = number(cost) or None
    if span.kind == "retriever":
        span.documents = passages(span.output)
    elif span.kind == "tool" or get("type") == "SPAN":
        _name_tool(span, get("metadata"))
    return span


def _tokens(item: Record) -> tuple[int | None, int | None]:
    sent = received = None
    buckets = mapping(decoded(item.get("usageDetails")))
    for bucket, amount in buckets.items():
        if "input" in bucket or bucket == "prompt_tokens":
            sent = plus(sent, count(amount))
        elif "output" in bucket or bucket == "completion_tokens":
            received = plus(received, count(amount))
    if len(buckets) > 3 and (main := _inclusive(buckets, sent, received)):
        return main
    usage = mapping(decoded(item.get("usage")))
    if sent is None and received is None and usage.get("unit") in (None, "TOKENS"):
        sent = count(first(item, "inputUsage", "promptTokens") or usage.get("input"))
        received = count(first(item, "outputUsage", "completionTokens") or usage.get("output"))
    return (sent, received) if sent or received else (None, None)


def _inclusive(buckets: Record, sent: int | None, received: int | None) -> tuple[int, int] | None:
    """`input` and `output`, if the total shows that the other buckets are parts of these two."""
    given, made = count(buckets.get("input")), count(buckets.get("output"))
    if given is None or made is None or count(buckets.get("total")) != given + made:
        return None
    return (given, made) if (sent or 0) <= 2 * given and (received or 0) <= 2 * made else None


def _name_tool(span: Span, metadata: Any) -> None:
    """A span that came through OpenTelemetry keeps its attributes in its metadata."""
    if type(metadata) in (str, dict) and "attributes" in metadata:
        attributes = mapping(decoded(dig(decoded(metadata), "attributes")))
        if attributes and (span.kind == "tool" or kind_of(attributes) == "tool"):
            span.kind = "tool"
            span.name = text(first(attributes, *TOOL_NAME)) or span.name
            span.call_id = text(first(attributes, *CALL_ID))
    if span.kind == "tool" and span.name:
        span.name = span.name.removeprefix("execute_tool ")
        if span.name in MERGED:
            span.kind = "other"


def _scores(items: list[Record]) -> list[Record]:
    rows = []
    for item in items:
        item = _renamed(item)
        data_type, name, value = item.get("dataType"), text(item["name"]), item.get("value")
        if data_type in ("CORRECTION", "TEXT"):
            continue  # notes, not scores
        if data_type == "CATEGORICAL" and not item.get("configId"):
            value = item.get("stringValue")  # without a config, every category's value is 0
        scorer = f"{name} (human)" if item.get("source") == "ANNOTATION" else name
        kind = "judge" if item.get("source") == "EVAL" else None
        rows.append(
            score_row(scorer, value, item.get("comment"), kind, higher_is_better=direction(name))
        )
    return rows


FORMAT = span_format("langfuse", _detect, lambda source: each(source, _spans))
