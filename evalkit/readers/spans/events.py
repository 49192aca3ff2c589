"""What an OpenTelemetry span's events add to it: messages, an exception, and scores."""

from collections.abc import Sequence

from evalkit.readers.carried import direction, score_row
from evalkit.readers.messages.values import Record, first, text
from evalkit.readers.spans.attributes import describe
from evalkit.readers.spans.span import Span

_EVALUATION = "gen_ai.evaluation."
_EVALUATED = _EVALUATION + "name"


def describe_with_events(span: Span, attributes: Record, events: Sequence[Record]) -> None:
    """`describe`, given each event as its attributes and its `event.name`.

    `span.error` is "" for a span whose status says that it failed, but not why.
    """
    if events:
        attributes.setdefault("events", events)
        for event in events:
            if event["event.name"] == "gen_ai.client.inference.operation.details":
                attributes = event | attributes
    if span.error == "":
        raised = next(filter(None, (event.get("exception.message") for event in events)), None)
        span.error = text(raised or attributes.get("error.type") or "error")
    describe(span, attributes)
    if events or _EVALUATED in attributes:
        span.scores = [_score(event) for event in (*events, attributes) if _EVALUATED in event]


def _score(event: Record) -> Record:
    name, failure = text(event[_EVALUATED]), event.get("error.type")
    value = first(event, _EVALUATION + "score.value", _EVALUATION + "score.label")
    reason = failure or event.get(_EVALUATION + "explanation")
    return score_row(name, None if failure else value, reason, higher_is_better=direction(name))
