"""OpenTelemetry's OTLP/JSON, as collectors, Tempo and SDK exporters write it."""

import base64
from functools import lru_cache
from typing import Any

from evalkit.errors import ReadError
from evalkit.readers.messages.values import Record, camel_case, dig, first, mapping, text
from evalkit.readers.passes import each
from evalkit.readers.source import Source
from evalkit.readers.spans import Span, span_format
from evalkit.readers.spans.events import describe_with_events

_RESOURCES = ("resourceSpans", "batches", "resource_spans")
_SCOPES = ("scopeSpans", "instrumentationLibrarySpans", "scope_spans")
_OTHER_SIGNALS = frozenset(("resourceLogs", "resourceMetrics"))  # a collector's file mixes them in


def _resources(record: Record) -> Any:
    holder = mapping(first(record, "trace", "result")) or record  # Tempo's and Jaeger's APIs
    return [record] if first(record, *_SCOPES) is not None else first(holder, *_RESOURCES)


def _detect(source: Source) -> bool:
    return any(
        first(resource, *_SCOPES) is not None
        for record in source.peek()
        for resource in _resources(record) or ()
    )


def _spans(record: Record, line: int) -> list[Span]:
    resources = _resources(record)
    if resources is None and record and _OTHER_SIGNALS.isdisjoint(record):
        raise ReadError("the record has no resourceSpans")
    return [
        _span(span, line)
        for resource in resources or ()
        for scope in first(resource, *_SCOPES) or ()
        for span in scope.get("spans") or ()
    ]


def _span(record: Record, line: int) -> Span:
    if "trace_id" in record:
        record = _renamed(record)
    get = record.get
    span = Span(
        _hexadecimal(record["traceId"]),
        str(record["spanId"]),
        line,
        str(get("parentSpanId")),
        "other",
        str(get("name") or ""),
        int(get("startTimeUnixNano") or 0) // 1000 or None,
        int(get("endTimeUnixNano") or 0) // 1000 or None,
    )
    attributes = _attributes(get("attributes"))
    events = get("events") or ()
    if events:
        events = [{**_attributes(e.get("attributes")), "event.name": e.get("name")} for e in events]
    if (status := get("status")) and status.get("code") in (2, "2", "STATUS_CODE_ERROR", "ERROR"):
        span.error = text(status.get("message")) or ""
    describe_with_events(span, attributes, events)
    return span


def _attributes(pairs: Any) -> Record:
    if type(pairs) is dict:
        return dict(pairs)
    try:
        return {
            pair["key"]: value["stringValue"]
            if "stringValue" in (value := pair["value"])
            else _value(value)
            for pair in pairs or ()
        }
    except (KeyError, TypeError):  # an attribute without a value
        return {pair.get("key"): _value(pair.get("value")) for pair in pairs}


def _value(wrapper: Any) -> Any:
    if type(wrapper) is not dict:
        return wrapper
    for kind, value in wrapper.items():
        if kind == "arrayValue":
            return [_value(item) for item in dig(value, "values") or ()]
        if kind == "kvlistValue":
            return _attributes(dig(value, "values"))
        if value is not None:
            return int(value) if kind == "intValue" and str(value).isdecimal() else value
    return None


@lru_cache(maxsize=1024)
def _hexadecimal(trace_id: str) -> str:
    """An id as tracing tools show it. Protobuf's own JSON writes its 16 bytes in base64."""
    is_base64 = len(trace_id) == 24 and trace_id.endswith("==")
    return base64.b64decode(trace_id).hex() if is_base64 else str(trace_id)


def _renamed(value: Any) -> Any:
    """A span written with protobuf's field names."""
    if type(value) is list:
        return list(map(_renamed, value))
    if type(value) is not dict:
        return value
    return {k if "." in k else camel_case(k): _renamed(item) for k, item in value.items()}


FORMAT = span_format("otlp", _detect, lambda source: each(source, _spans))
