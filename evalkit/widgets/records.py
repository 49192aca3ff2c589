"""Looking up the few traces that are on screen, and laying one out."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from evalkit.analysis.inputs import check_scores
from evalkit.analysis.trace_text import check_traces
from evalkit.errors import ArgumentError
from evalkit.frames.boundary import Frame, is_frame
from evalkit.frames.schemas import PART, TRACES
from evalkit.scoring.breakdown import breakdown
from evalkit.widgets.rendering import standalone, templates, trace_text

PAGE_ROWS = 10
_FACTS = ("trace_id", "sample_id", "variant", "trial", "step", "duration_ms", "cost_usd")
_MOST_FACTS = 20


def part_of(source: Any, part: str) -> Any:
    """The "scores", "traces" or "labels" of a store, a run or a dataset. None for a frame."""
    found = None if is_frame(source) else getattr(source, part, None)
    return found() if callable(found) else found


def unpack(source: Any, traces: Frame | None) -> tuple[Frame, Frame | None]:
    """The scores and traces, given as two frames or as one object that holds both."""
    scores = part_of(source, "scores")
    return source if scores is None else scores, part_of(
        source, "traces"
    ) if traces is None else traces


def trace_html(
    trace_id: str, traces: Frame | None = None, scores: Frame | None = None, *, styled: bool = True
) -> str:
    """One trace as escaped HTML: its conversation, tool calls and scores, with their reasons.

    With `styled=False`, put `rendering.CSS` on the page once yourself. For many traces, make one
    `Records` and call its `html`, so that the frames are checked once.
    """
    checked = None if scores is None else check_scores(scores)
    return Records(checked, traces).html(trace_id, styled=styled)


@dataclass(frozen=True)
class Page:
    """Rows `start` to `stop` of `count`, with the text `columns` to show and the opened trace."""

    rows: list[dict[str, Any]]
    columns: list[str]
    start: int
    stop: int
    count: int
    opened: dict[str, Any] | None


class Records:
    """A checked scores frame and the traces behind it. Either may be absent."""

    def __init__(self, scores: pl.DataFrame | None, traces: Frame | None) -> None:
        self.scores = scores
        self.traces = None if traces is None else check_traces(traces, scores)

    def html(self, trace_id: str, *, styled: bool = True) -> str:
        parts: Any = templates().get_template("trace.html").module
        return standalone(trace_text(parts.whole(self.trace(trace_id))), styled=styled)

    def trace(self, trace_id: str, *, blind: bool = False) -> dict[str, Any]:
        """What the template shows. `blind` hides whatever could sway a rater: scores, variant..."""
        row, scores = self.row(trace_id), [] if blind else self._scores(trace_id)
        if not row and not scores:
            raise ArgumentError(f"No trace has the trace_id {trace_id!r}.")
        source = row or scores[0]
        own = [name for name in row if name not in TRACES][:_MOST_FACTS]
        facts = {name: source[name] for name in (*_FACTS, *own) if source[name] is not None}
        return {
            "key": trace_id,
            "facts": {} if blind else facts,
            "turns": _turns(row),
            "error": row.get("error"),
            **{name: _present(row, name) for name in ("expected", "context", "tool_calls")},
            "expected_tools": [
                f"{tool['name']} {tool['args'] or ''}" for tool in _present(row, "expected_tools")
            ],
            "scores": scores,
        }

    def page(self, rows: pl.DataFrame, number: int, opened: str | None) -> Page:
        """Page `number` of `rows`, whose `_row` column points into the scores."""
        assert self.scores is not None
        start = min(number, last_page(rows.height)) * PAGE_ROWS
        shown = [
            {**self.scores.row(row["_row"], named=True), **row}
            for row in rows.slice(start, PAGE_ROWS).to_dicts()
        ]
        for row in shown:
            trace = self.row(row["trace_id"])
            row.update(input=trace.get("input"), output=trace.get("output"))
        text = [name for name in ("input", "output", "reason") if any(row[name] for row in shown)]
        columns = text if self.traces is not None and text else ["trace_id", *text]
        whole = next(
            (self.trace(row["trace_id"]) for row in shown if row["trace_id"] == opened), None
        )
        return Page(shown, columns, start, start + len(shown), rows.height, whole)

    def row(self, trace_id: str) -> dict[str, Any]:
        place = None if self.traces is None else self.traces["trace_id"].index_of(trace_id)
        return {} if self.traces is None or place is None else self.traces.row(place, named=True)

    def _scores(self, trace_id: str) -> list[dict[str, Any]]:
        if self.scores is None:
            return []
        rows = self.scores.filter(pl.col("trace_id") == trace_id)
        parts = breakdown(rows).select("scorer", *PART.to_schema())
        return [
            {**row, "parts": parts.filter(scorer=row["scorer"]).to_dicts()}
            for row in rows.to_dicts()
        ]


def last_page(count: int) -> int:
    return max(count - 1, 0) // PAGE_ROWS


def _present(row: dict[str, Any], name: str) -> list[Any]:
    return [item for item in row.get(name) or () if item is not None]


def _turns(row: dict[str, Any]) -> list[dict[str, Any]]:
    """The messages, with the input and the output added where the messages lack them."""
    turns = [turn for turn in _present(row, "messages") if turn["content"]]
    if row.get("input") and not any(turn["role"] == "user" for turn in turns):
        turns.insert(0, {"role": "user", "content": row["input"]})
    if row.get("output") and row["output"].strip() not in [t["content"].strip() for t in turns]:
        turns.append({"role": "assistant", "content": row["output"]})
    return turns
