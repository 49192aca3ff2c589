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


def _spans(source: Source) -> Iterator[tuple[Span, int]]:
    runs: dict[str, tuple[Record, int]] = {}
    for record, line in source.records():
        with source.guard(line):
            found = _runs(record)
            for run in found:
                run_id = str(run["id"])
                if children := run.get("child_runs"):
                    found += ({**child, "parent_run_id": run_id} for child in objects(children))
                if run_id in runs:  # an update, which has only the fields that changed
                    run = runs[run_id][0] | {k: v for k, v in run.items() if v is not None}
                runs[run_id] = run, line
    roots: dict[str, str] = {}
    for run_id, (run, line) in runs.items():
        with source.guard(line):
            if not (trace_id := run.get("trace_id")):
                root = _root(run_id, runs, roots)
                trace_id = (runs[root][0].get("trace_id") if root in runs else None) or root
            yield _span(run, str(trace_id)), line


def _root(run_id: str, runs: dict[str, tuple[Record, int]], roots: dict[str, str]) -> str:
    """The outermost run above one that doesn't name its trace."""
    path: dict[str, None] = {}
    while run_id not in roots and run_id not in path and run_id in runs:
        path[run_id] = None
        run_id = str(runs[run_id][0].get("parent_run_id") or run_id)
    root = roots.get(run_id, run_id)
    roots.update(dict.fromkeys(path, root))
    return root


def _span(run: Record, trace_id: str) -> Span:
    get = run.get
    span = Span(
        trace_id,
        str(run["id"]),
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
    span.cost = number(get("total_cost")) or None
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
    if outputs.keys() == {"output"}:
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


FORMAT = span_format("langsmith", _detect, _spans)
