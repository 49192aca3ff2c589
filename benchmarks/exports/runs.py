"""A run of an agent, in no format."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

SENT, CACHED, RECEIVED = 100, 30, 20  # the tokens of every model call; SENT includes CACHED
_WHOLE_HISTORY = 24
_WORDS = "the flight to Paris is booked and your refund of 120 euros was sent 航班 已取消".split()  # noqa: SIM905


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    args: dict
    result: str
    failed: bool = False


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[Call, ...] = ()


Turn = str | Reply  # the user's text, or a model call with its tools' results


@dataclass(frozen=True)
class Run:
    id: str
    turns: tuple[Turn, ...]

    def model_calls(self) -> Iterator[tuple[int, tuple[Turn, ...], Reply]]:
        """Each reply's position and the history sent for it, trimmed once it grows long."""
        for position, turn in enumerate(self.turns):
            if isinstance(turn, Reply):
                whole = position <= _WHOLE_HISTORY
                history = (
                    self.turns[:position] if whole else (self.turns[0], self.turns[position - 1])
                )
                yield position, history, turn


def epoch(seconds: float) -> float:
    return 1_750_000_000 + seconds


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(epoch(seconds), UTC).isoformat()


def made_up(number: int, steps: int = 3, calls_a_step: int = 2) -> Run:
    """A question, `steps` replies that call tools, and a 300-character answer."""
    generator = random.Random(number)

    def words(count: int) -> str:
        return " ".join(generator.choices(_WORDS, k=count))

    def call(step: int, index: int) -> Call:
        args = {"query": words(3), "limit": index}
        name = generator.choice(("search", "book", "refund"))
        return Call(
            f"call_{number}_{step}_{index}", name, args, words(30), generator.random() < 0.1
        )

    replies = (Reply("", tuple(call(s, i) for i in range(calls_a_step))) for s in range(steps))
    return Run(f"{number:032x}", (f"{number}: {words(20)}", *replies, Reply(words(60))))
