"""LangSmith runs: flat or nested, from the API, a bulk export, or a client's upload."""

from collections.abc import Iterator
from typing import Any

from evalkit.readers.carried import direction, score_row
from evalkit.readers.messages.usage import tokens
from evalkit.readers.messages.values import (
    Record,
    count,
    decoded,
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
from evalkit.readers.spans import Kind, Span, span_format
from evalkit.readers.spans.declared import passages

_KINDS: dict[Any, Kind] = {"llm": "model", "tool": "tool", "retriever": "retriever"}


def _runs(record: Record) -> list[Record]:
    if "id" in record:
        return [record]
    return [run for key in ("runs", "post", "patch") for run in objects(record.get(key))] or [
        record
    ]


def _detect(source: Source) -> bool:
    run = _runs(source.peek()[0])[0]
    return "id" in run and "run_type" in run and ("start_time" in run or "dotted_order" in run)


def _spans(source: Source) -> Iterator[list[Span]]:
    spans: dict[str, Span] = {}
    unfinished: dict[str, Record] = {}

    def read(record: Record, line: int) -> list[Span]:
        runs, found = _runs(record), []
        for run in runs:
            run_id = str(run["id"])
            if children := run.get("child_runs"):
                runs += ({**child, "parent_run_id": run_id} for child in objects(children))
            if run_id in unfinished:  # an update, which has only the fields that changed
                run = unfinished.pop(run_id) | {k: v for k, v in run.items() if v is not None}
            if run.get("end_time") is None or "run_type" not in run:
                unfinished[run_id] = run
            found.append(_span(run, line))
        return found

    for found in each(source, read):
        for span in found:
            spans[span.id] = span
    for span in spans.values():
        if not span.trace_id:
            _inherit_trace_id(span, spans)
    yield list(spans.values())


def _inherit_trace_id(span: Span, spans: dict[str, Span]) -> None:
    """Older runs don't name their trace, which has the id of its outermost run."""
    path: dict[Span, None] = {}
    while not span.trace_id and span not in path:
        path[span] = None
        span = spans.get(span.parent_id or "", span)
    trace_id = span.trace_id or span.parent_id or span.id
    for below in path:
        below.trace_id = trace_id


def _span(run: Record, line: int) -> Span:
    get = run.get
    span = Span(
        str(get("trace_id") or ""),
        str(run["id"]),
        line,
        text(get("parent_run_id")),
        _KINDS.get(get("run_type"), "other"),
        text(get("name")),
        microseconds(get("start_time")),
        microseconds(get("end_time")),
        get("inputs") or None,
        get("outputs") or None,
        text(get("error")) or None,
    )
    sent, received = get("prompt_tokens"), get("completion_tokens")
    if (sent or received) and (count(sent) or count(received)):  # the server writes 0 for unknown
        span.input_tokens, span.output_tokens = count(sent), count(received)
    if cost := get("total_cost"):
        span.cost = number(cost) or None
    if span.kind != "other":
        _describe(span, mapping(decoded(get("extra"))))
    if example := get("reference_example_id"):
        span.columns = {
            "sample_id": text(example),
            "variant": first(run, "session_name", "session_id"),
        }
    if feedback := get("feedback_stats"):
        span.scores = [
            _score(name, stats) for name, stats in mapping(decoded(feedback)).items() if stats
        ]
    return span


def _describe(span: Span, extra: Record) -> None:
    outputs = mapping(decoded(span.output))
    if len(outputs) == 1 and "output" in outputs:
        span.output = outputs["output"]
    if span.kind == "retriever":
        span.documents = passages(span.output)
    elif span.kind == "tool":
        span.call_id = text(extra.get("tool_call_id"))
    elif span.input_tokens is None and span.output_tokens is None:
        usage = dig(extra, "metadata", "usage_metadata") or _usage(outputs)
        span.input_tokens, span.output_tokens = tokens(usage)
        span.cost = span.cost or number(dig(usage, "total_cost"))


def _usage(outputs: Record) -> Any:
    """A client records one call's usage in several places; any one of them will do."""
    generation = outputs.get("generations")
    while type(generation) is list and generation:
        generation = generation[0]
    message = mapping(dig(generation, "message"))
    return (
        outputs.get("usage_metadata")
        or (mapping(message.get("kwargs")) or message).get("usage_metadata")
        or first(mapping(first(outputs, "llm_output", "llmOutput")), "token_usage", "tokenUsage")
        or outputs.get("usage")
        or dig(outputs, "output", "usage")
    )


def _score(name: str, stats: Any) -> Record:
    stats = mapping(decoded(stats))
    value, categories = stats.get("avg"), list(mapping(stats.get("values")))
    if value is None and len(categories) == 1:
        value = categories[0]
    reason = " | ".join(filter(None, map(text, stats.get("comments") or ()))) or None
    if stats.get("errors"):
        value, reason = None, reason or "The evaluator failed."
    return score_row(name, value, reason, higher_is_better=direction(name))


FORMAT = span_format("langsmith", _detect, _spans, streams=False)
