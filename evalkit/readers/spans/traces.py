"""Spans in any order, from any number of files, as rows of traces and of scores."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from xxhash import xxh3_64_hexdigest

from evalkit.readers.carried import one_per_scorer
from evalkit.readers.formats import Format
from evalkit.readers.messages import packed
from evalkit.readers.messages.values import Record
from evalkit.readers.source import Source
from evalkit.readers.spans.declared import as_data, declared
from evalkit.readers.spans.dialogue import dialogue
from evalkit.readers.spans.span import Span
from evalkit.readers.spans.tree import Tree, in_time_order
from evalkit.readers.table import Table

# Yields the spans of each record in turn.
SpanReader = Callable[[Source], Iterable[list[Span]]]


class _Trace:
    __slots__ = ("line", "scores", "source", "spans")

    def __init__(self, source: Source, line: int) -> None:
        self.source, self.line = source, line
        self.spans: dict[str, Span] = {}
        self.scores: list[Record] = []


def span_format(name: str, detect: Callable[[Source], bool], read_spans: SpanReader) -> Format:
    """The format whose files `read_spans` turns into spans."""

    def read_together(sources: list[Source]) -> Iterator[Table]:
        rows = []
        for trace_id, trace in _grouped(sources, read_spans).items():
            with trace.source.guard(trace.line):
                rows.append(_row(trace_id, trace.spans))
        return packed(sorted(rows, key=lambda row: row["started_at"] or 0))

    def scores(source: Source) -> Iterator[Record]:
        for trace_id, trace in _grouped([source], read_spans).items():
            for row in one_per_scorer(trace.scores):
                yield {**row, "trace_id": trace_id}

    return Format(
        name, detect, lambda source: read_together([source]), scores, read_together=read_together
    )


def _grouped(sources: list[Source], read_spans: SpanReader) -> dict[str, _Trace]:
    traces: dict[str, _Trace] = {}
    for source in sources:
        for span in chain.from_iterable(read_spans(source)):
            if (trace := traces.get(span.trace_id)) is None:
                trace = traces[span.trace_id] = _Trace(source, span.line)
            # Exports overlap, and a table joined to its annotations repeats its spans.
            known = trace.spans.setdefault(span.id, span)
            if span.scores and (known is span or span.scores != known.scores):
                trace.scores += span.scores
            if known.end is None and span.end is not None:
                trace.spans[span.id] = span
    return traces


def _row(trace_id: str, spans: dict[str, Span]) -> Record:
    tree = Tree(spans)
    tree.lend_content()
    row = dialogue(tree.own_models, tree.tools)
    layers = tree.outer_layers()
    around = layers[:-1] if tree.models and layers[-1:] == tree.models[:1] else layers
    given = next((span.input for span in around if span.input is not None), None)
    task = declared(given, "user")
    if task is not None and row["input"] is not None:
        last_turn = next(m.content for m in reversed(row["messages"]) if m.role == "user")
        if last_turn != task:  # the model saw prompts built from the task, which vary by run
            row["sample_id"] = xxh3_64_hexdigest(task.encode(errors="replace"))
    row["input"] = task or row["input"] or as_data(given)
    error = None
    for span in layers:
        error = error or span.error
        if span.output is not None and span.kind != "summary":
            break  # it finished, so it dealt with whatever failed inside it
    returned = next((span.output for span in around if span.output is not None), None)
    if (answer := declared(returned, "assistant")) is not None:
        row["output"] = answer
    elif row["output"] is None:
        row["output"] = as_data(returned)
    starts = [span.start for span in tree.run if span.start is not None]
    ends = [span.end for span in tree.run if span.end is not None]
    summary = tree.summary
    start = min(starts) if starts else summary.start if summary else None
    end = max(ends) if ends else summary.end if summary else None
    row.update(tree.totals, trace_id=trace_id, started_at=start, error=error)
    row["duration_ms"] = (end - start) / 1e3 if start and end and end >= start else None
    row["steps"] = len(tree.models) or None
    if tree.retrievers:
        found = (span.documents or () for span in in_time_order(tree.retrievers))
        row["context"] = list(dict.fromkeys(text for texts in found for text in texts)) or None
    for span in reversed(layers):
        row.update(span.columns or ())
    return row
