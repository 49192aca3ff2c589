"""Rules to begin with, chosen by what the traces hold."""

from evalkit import checks, scorers
from evalkit.analysis.trace_text import check_traces
from evalkit.frames.boundary import Frame
from evalkit.scoring.protocol import Scorer


def starter_scorers(traces: Frame) -> list[Scorer]:
    """Free rules that apply to `traces`, most telling first: a first look, before your own."""
    frame = check_traces(traces)
    chosen: list[Scorer] = []
    if frame["expected"].list.len().sum():
        chosen += [scorers.token_f1(), scorers.exact_match(normalize="squad")]
    if (frame["expected_tools"].is_not_null() & frame["tool_calls"].is_not_null()).any():
        chosen.append(scorers.tool_call_accuracy())
    if frame["tool_calls"].explode().struct.field("is_error").count():
        chosen += [checks.no_tool_errors(), scorers.recovery()]
    return chosen or [scorers.final_answer_length(min_chars=1, name="answered")]
