"""A conversation being put together: its messages, and its tool calls paired with results."""

from bisect import bisect_right
from heapq import heappop, heappush
from typing import Any

import msgspec

from evalkit.readers.messages.usage import tokens
from evalkit.readers.messages.values import Record, text

# Heaps of (-step, position): the latest step comes first, and its calls in their order.
_Waiting = dict[str | None, list[tuple[int, int]]]


class Message(msgspec.Struct, gc=False):
    role: str
    content: str


class Call(msgspec.Struct, gc=False):
    id: str | None
    name: str | None
    args: str | None
    result: str | None = None
    answered: bool = False
    is_error: bool | None = None


def last_answer(messages: list[Message]) -> str | None:
    """The last assistant text that is not blank; "" if all are, and None if there is none."""
    answer = None
    for message in reversed(messages):
        if message.role == "assistant":
            if message.content.strip():
                return message.content
            answer = ""
    return answer


class Conversation:
    """Collects turns in order. A step is one assistant message, with or without text."""

    __slots__ = (
        "_by_name",
        "_call_steps",
        "_named",
        "_open",
        "_repeated",
        "calls",
        "input_tokens",
        "messages",
        "output_tokens",
        "steps",
    )

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.calls: list[Call] = []
        self.steps = 0
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self._call_steps: list[int] = []
        self._open: dict[str | None, int] = {}  # the position of the call that has an id
        self._repeated: _Waiting = {}  # in its place, for ids that several open calls have had
        self._by_name: _Waiting = {}
        self._named = 0

    def say(self, role: str, content: str) -> None:
        self.messages.append(Message(role, content))
        if role == "assistant":
            self.steps += 1

    def call(self, call_id: Any, name: Any, args: Any) -> None:
        """Add a call to the step in progress, or open a step for it."""
        messages, calls = self.messages, self.calls
        if not messages or messages[-1].role != "assistant":
            self.say("assistant", "")
        if type(call_id) is not str:
            call_id = text(call_id)
        position = len(calls)
        name = name if type(name) is str else text(name)
        args = (args or "{}") if type(args) is str else text(args)
        calls.append(Call(call_id or None, name, args, None, False, None))
        self._call_steps.append(self.steps)
        if call_id and (other := self._open.setdefault(call_id, position)) != position:
            waiting = self._repeated.setdefault(call_id, [(-self._call_steps[other], other)])
            heappush(waiting, (-self.steps, position))

    def answer(
        self, call_id: Any, name: Any, result: str | None, is_error: bool | None = None
    ) -> None:
        """Add a tool's result, and pair it with the latest unanswered call that it fits."""
        self.messages.append(Message("tool", result or ""))
        if type(call_id) is not str:
            call_id = text(call_id)
        if self._repeated and call_id in self._repeated:
            call = self._pop(self._repeated[call_id])
        else:
            position = self._open.pop(call_id, None)
            call = None if position is None else self.calls[position]
        if call is None or call.answered:
            call = self._pop_by_name(text(name) or None, unless_it_has_id=bool(call_id))
            if call is None:
                return
        call.result = result
        call.answered = True
        call.is_error = is_error

    def spend(self, usage: Any) -> None:
        sent, received = tokens(usage)
        if sent is not None:
            self.input_tokens = sent + (self.input_tokens or 0)
        if received is not None:
            self.output_tokens = received + (self.output_tokens or 0)

    def calls_before(self, position: int) -> int:
        """How many calls were made before the message at `position`."""
        steps = sum(message.role == "assistant" for message in self.messages[:position])
        return bisect_right(self._call_steps, steps)

    def fields(self) -> Record:
        """A row for `packed`, whose messages and calls are still `Message`s and `Call`s."""
        task = None
        for message in self.messages:
            if message.role == "user" and message.content.strip():
                task = message.content
                break
        return {
            "input": task,
            "output": last_answer(self.messages),
            "messages": self.messages,
            "tool_calls": self.calls,
            "steps": self.steps or None,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
        }

    def _pop(self, waiting: list[tuple[int, int]] | None) -> Call | None:
        while waiting:
            call = self.calls[heappop(waiting)[1]]
            if not call.answered:
                return call
        return None

    def _pop_by_name(self, name: str | None, unless_it_has_id: bool) -> Call | None:
        # Most conversations pair by id alone, so this index is built only when asked for.
        for position in range(self._named, len(self.calls)):
            entry = (-self._call_steps[position], position)
            for key in {self.calls[position].name, None}:
                heappush(self._by_name.setdefault(key, []), entry)
        self._named = len(self.calls)
        waiting = self._by_name.get(name, [])
        while waiting and self.calls[waiting[0][1]].answered:
            heappop(waiting)
        if waiting and unless_it_has_id and self.calls[waiting[0][1]].id:
            return None
        return self._pop(waiting)
