"""One span, in the terms that every tracer shares."""

from typing import Any, Literal

import msgspec

from evalkit.readers.messages.values import Record

# A `summary` is a tracer's record of the whole trace, which stands above its root spans.
Kind = Literal["model", "tool", "retriever", "grader", "other", "summary"]


class Span(msgspec.Struct, eq=False, gc=False):
    trace_id: str
    id: str
    line: int
    parent_id: str | None = None
    kind: Kind = "other"
    name: str | None = None
    start: int | None = None  # microseconds since 1970
    end: int | None = None
    input: Any = None  # as recorded: JSON text is decoded only if it is needed
    output: Any = None
    error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    call_id: str | None = None  # of a tool call, or of a model's response
    documents: list[str] | None = None
    columns: Record | None = None  # further columns of the trace's row
    scores: list[Record] | None = None
    source: Any = None  # the `Source` that `line` counts in
