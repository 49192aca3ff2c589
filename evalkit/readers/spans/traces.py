"""Spans in any order, from any number of files, as rows of traces and of scores."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from xxhash import xxh3_64_hexdigest

from evalkit.readers.carried import one_per_scorer
from evalkit.readers.formats import Format
from evalkit.readers.messages import Packer
from evalkit.readers.messages.values import Record
from evalkit.readers.passes import each_group
from evalkit.readers.source import Source
from evalkit.readers.spans.declared import as_data, declared
from evalkit.readers.spans.dialogue import dialogue
from evalkit.readers.spans.span import Span
from evalkit.readers.spans.tree import Tree, in_time_order
from evalkit.readers.table import Table

# Yields the spans of each record in turn.
SpanReader = Callable[[Source], Iterable[list[Span]]]
T = TypeVar("T")

_TRACE_ID = attrgetter("trace_id")


def span_format(
    name: str, detect: Callable[[Source], bool], read_spans: SpanReader, streams: bool = True
) -> Format:
    """The format whose files `read_spans` turns into spans: as it goes, if it `streams`."""

    def each_trace(sources: list[Source], convert: Callable[[list[Span]], T]) -> list[T]:
        def spans() -> Iterator[Span]:
            for source in sources:
                for found in read_spans(source):
                    for span in found:
                        span.source = source
                        yield span

        def guard(spans: list[Span]) -> AbstractContextManager[None]:
            source: Source = spans[0].source
            return source.guard(spans[0].line)

        # A folder often keeps a trace's spans in one file and its scores in another.
        return each_group(spans, _TRACE_ID, convert, guard, eager=streams and len(sources) == 1)

    def read_together(sources: list[Source]) -> Iterator[Table]:
        packer = Packer()
        rows = each_trace(sources, lambda spans: packer.add(_row(spans)))
        return packer.tables(sorted(rows, key=lambda row: row["started_at"] or 0))

    def scores(source: Source) -> Iterator[Record]:
        return chain.from_iterable(each_trace([source], _scores))

    return Format(
        name, detect, lambda source: read_together([source]), scores, read_together=read_together
    )


def _distinct(found: list[Span]) -> tuple[dict[str, Span], list[Record]]:
    """A trace's spans by id, and its scores.

    Exports overlap, and a table joined to its annotations repeats its spans.
    """
    spans: dict[str, Span] = {}
    scores: list[Record] = []
    for span in found:
        known = spans.setdefault(span.id, span)
        if span.scores and (known is span or span.scores != known.scores):
            scores += span.scores
        if known.end is None and span.end is not None:
            spans[span.id] = span
    return spans, scores


def _scores(spans: list[Span]) -> list[Record]:
    return [{**row, "trace_id": spans[0].trace_id} for row in one_per_scorer(_distinct(spans)[1])]


def _row(spans: list[Span]) -> Record:
    tree = Tree(_distinct(spans)[0])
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
    row.update(tree.totals, trace_id=spans[0].trace_id, started_at=start, error=error)
    row["duration_ms"] = (end - start) / 1e3 if start and end and end >= start else None
    row["steps"] = len(tree.models) or None
    if tree.retrievers:
        found = (span.documents or () for span in in_time_order(tree.retrievers))
        row["context"] = list(dict.fromkeys(text for texts in found for text in texts)) or None
    for span in reversed(layers):
        row.update(span.columns or ())
    return row
