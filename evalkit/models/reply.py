"""What a call to a model gives back, or how it fails."""

from dataclasses import dataclass
from typing import TypeVar

from evalkit.errors import EvalkitError
from evalkit.secrets import redact

Number = TypeVar("Number", int, float)


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's answer. Tokens and cost are None when unknown."""

    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    logprobs: dict[str, float] | None = None  # the candidates for the first token
    flaw: str | None = None  # why the text is no complete answer: cut off, refused or blank


class CallFailed(EvalkitError):
    """One call gave nothing usable. Other calls to the same model may still work."""

    def __init__(self, message: str, reply: Reply | None = None) -> None:
        super().__init__(redact(message))
        self.reply = reply


class BadInput(CallFailed):
    """A failure that comes from what was sent, so that the same request would fail again."""


class TransientFailure(CallFailed):
    """A failure that another try may cure."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class TimedOut(TransientFailure):
    """No reply came in time."""


class Unreachable(TransientFailure):
    """No connection could be made."""


def total(values: list[Number | None]) -> Number | None:
    """The sum, which is unknown if any part is."""
    known = [value for value in values if value is not None]
    return sum(known) if values and len(known) == len(values) else None
