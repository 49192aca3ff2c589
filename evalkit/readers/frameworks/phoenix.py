"""Phoenix's span tables, alone or joined to their annotations, and spans saved one to a record."""

import re
import warnings
from collections.abc import Iterator
from functools import lru_cache

from evalkit.errors import EvalkitWarning, ReadError
from evalkit.frames.literals import parse_nested
from evalkit.readers.carried import direction, score_row
from evalkit.readers.messages.values import (
    Record,
    dig,
    first,
    mapping,
    microseconds,
    number,
    objects,
    text,
)
from evalkit.readers.passes import each
from evalkit.readers.source import Source
from evalkit.readers.spans import Span, span_format
from evalkit.readers.spans.attributes import flattened
from evalkit.readers.spans.events import describe_with_events

_DEFAULT_LIMIT = 1000
_KINDS = {"LLM": "judge", "CODE": "rule"}
_FAULTS = {"hallucinated": True, "toxic": True, "factual": False, "non-toxic": False}
_SCORE_COLUMN = re.compile(r"(?:eval|annotation)\.(.+)\.score")


def _detect(source: Source) -> bool:
    record = source.peek()[0]
    has_id = "context.trace_id" in record or dig(record, "context", "trace_id") is not None
    return has_id and ("start_time" in record or "span_kind" in record)


@lru_cache(maxsize=16)
def _layout(columns: tuple[str, ...]) -> tuple[list[tuple[str, str]], list[str]]:
    """Each attribute's column and name, and the columns that hold scores."""
    attributes = [
        (c, c.removeprefix("attributes.")) for c in columns if c.startswith("attributes.")
    ]
    return attributes, list(filter(_SCORE_COLUMN.fullmatch, columns))


def _spans(source: Source) -> Iterator[list[Span]]:
    total = 0
    for span in each(source, _span):
        total += 1
        yield [span]
    if total == _DEFAULT_LIMIT:
        warnings.warn(
            f"{source.name} has exactly {total:,} spans, Phoenix's default limit, "
            "so some traces may lack spans. Export again with a higher `limit=`.",
            EvalkitWarning,
            stacklevel=2,
        )


def _span(record: Record, line: int) -> Span:
    get = record.get
    attribute_columns, score_columns = _layout(tuple(record))
    attributes = {
        name: value for column, name in attribute_columns if (value := record[column]) is not None
    }
    if type(nested := get("attributes")) is dict:
        attributes |= flattened(nested)
    for group in ("gen_ai", "llm", "tool", "ai"):  # Phoenix nests the attributes it doesn't know
        if group in attributes:
            attributes |= flattened({group: _object(attributes.pop(group))})
    if (kind := get("span_kind")) and kind != "UNKNOWN":
        attributes.setdefault("openinference.span.kind", kind)
    trace_id = get("context.trace_id") or dig(record, "context", "trace_id")
    span_id = get("context.span_id") or get("span_id") or dig(record, "context", "span_id")
    if trace_id is None or span_id is None:
        raise ReadError("a span needs both context.trace_id and context.span_id")
    span = Span(
        str(trace_id).removeprefix("0x"),
        str(span_id),
        line,
        text(get("parent_id")),
        "other",
        text(get("name")),
        microseconds(get("start_time")),
        microseconds(get("end_time")),
    )
    if (get("status_code") or dig(record, "status", "status_code")) == "ERROR":
        span.error = text(get("status_message") or dig(record, "status", "description")) or ""
    if events := get("events") or ():
        events = [
            {**mapping(event.get("attributes")), "event.name": event.get("name")}
            for event in objects(events)
        ]
    describe_with_events(span, attributes, events)
    if score_columns or get("annotation_name"):
        span.scores = [*(span.scores or ()), *_scores(record, score_columns)]
    return span


def _object(value: object) -> Record:
    try:
        value = parse_nested(value) if type(value) is str else value
    except ValueError:
        return {}
    return value if type(value) is dict else {}


def _scores(record: Record, score_columns: list[str]) -> Iterator[Record]:
    if name := text(record.get("annotation_name")):
        annotator = str(record.get("annotator_kind"))
        yield _score(record, "result.", name, annotator)
    for column in score_columns:
        prefix = column.removesuffix("score")
        if first(record, column, prefix + "label", prefix + "explanation") is not None:
            yield _score(record, prefix, prefix.partition(".")[2][:-1], None)


def _score(record: Record, prefix: str, name: str, annotator: str | None) -> Record:
    value, label = number(record.get(prefix + "score")), text(record.get(prefix + "label"))
    stated = _object(record.get("metadata")).get("direction")
    if stated in ("maximize", "minimize"):
        higher_is_better = stated == "maximize"
    elif label in _FAULTS and value in (0, 1):  # Phoenix has scored these both ways round
        higher_is_better = _FAULTS[label] == (value == 0)
    else:
        higher_is_better = direction(name)
    return score_row(
        f"{name} (human)" if annotator == "HUMAN" else name,
        None if label == "NOT_PARSABLE" else label if value is None else value,
        record.get(prefix + "explanation"),
        _KINDS.get(annotator or ""),
        higher_is_better=higher_is_better,
    )


FORMAT = span_format("phoenix", _detect, _spans)
