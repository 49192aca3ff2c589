"""Logs of requests to a model and its responses, joined into conversations."""

from collections import deque
from collections.abc import Hashable, Iterator
from operator import attrgetter
from typing import Any

import msgspec

from evalkit.readers.messages import Conversation, add_messages, as_dicts, packed
from evalkit.readers.messages.conversation import Call
from evalkit.readers.messages.packing import PACKED
from evalkit.readers.messages.shapes import after_last_reply, message_list, role_of
from evalkit.readers.messages.values import Record, decoded, dig, first, mapping, microseconds, text
from evalkit.readers.passes import drained, each
from evalkit.readers.source import LINE, Source
from evalkit.readers.table import Table

_ENVELOPE = frozenset(("request", "response", "result", "body", "error", "id", "custom_id"))
_SPEAKERS = ("user", "assistant")
_ID = attrgetter("id")
_REQUEST = frozenset(("messages", "system", "tools", "input", "instructions"))


class Exchange(msgspec.Struct, gc=False):
    request: Record
    response: Record
    columns: Record


def is_response(value: Any) -> bool:
    return type(value) is dict and (
        value.get("object") in ("chat.completion", "response")
        or (value.get("type") == "message" and "usage" in value and "content" in value)
        or ("usage" in value and type(dig(_choice(value), "message")) is dict)
    )


def _choice(response: Record) -> Any:
    choices = response.get("choices")
    return choices[0] if type(choices) is list and choices else None


def exchange(record: Record) -> Exchange:
    """A response alone, with its request, or in the envelope of a batch job's results."""
    if is_response(record):
        return Exchange(
            {"messages": record["messages"]} if "messages" in record else {}, record, {}
        )
    if (
        len(record) == 2
        and type(request := record.get("request")) is dict
        and "body" not in request
    ):
        response: Any = record.get("response")
        if is_response(response):
            return Exchange(request, response, {})
    response = mapping(decoded(first(record, "response", "result")))
    if not is_response(response):
        response = mapping(decoded(first(response, "body", "message"))) or response
    if record.get("error") and not is_response(response):
        response = {"error": record["error"]}
    request = mapping(decoded(record.get("request")))
    request = mapping(decoded(request.get("body"))) or request
    used = _ENVELOPE if request else _ENVELOPE | _REQUEST
    columns = {key: value for key, value in record.items() if key not in used}
    if "custom_id" in record:
        columns["sample_id"] = record["custom_id"]
    elif "id" in record:
        columns["request_id" if request else "id"] = record["id"]
    return Exchange(request or record, response, columns)


class _Run:
    __slots__ = ("columns", "conversation", "error", "started_at", "turn")

    def __init__(self, line: int) -> None:
        self.conversation = Conversation()
        self.columns: Record = {LINE: line}
        self.error: str | None = None
        self.started_at: int | None = None
        self.turn = 0

    def row(self) -> Record:
        fields = {**self.conversation.fields(), "error": self.error, "started_at": self.started_at}
        # What is unknown is left out, so that a column of the log's own can stand in for it.
        return {name: value for name, value in fields.items() if value is not None} | self.columns


class _Log:
    """Each run waits under the keys that a request continuing it would have."""

    def __init__(self) -> None:
        self.runs: list[_Run] = []
        self._waiting: dict[Hashable, list[tuple[_Run, int]]] = {}
        self._failures = 0

    def add(self, record: Record, line: int) -> None:
        found = exchange(record)
        request, response, columns = found.request, found.response, found.columns
        sent = _sent(request)
        previous = request.get("previous_response_id") or response.get("previous_response_id")
        if not previous and "thread" in request:
            previous = dig(request, "thread", "previous_message_id")
        thread = text(columns.get("trace_id") or request.get("conversation"))
        new = sent[(start := after_last_reply(sent)) :]
        if self._failures and (run := self._take(("retry", text(sent)))):
            new = []
        else:
            run = self._take(("id", text(previous))) if previous else None
            run = run or (self._take(("thread", thread)) if thread else None)
            run = run or (self._take(_history_key(sent, start)) if start else None)
        if run is None:
            self.runs.append(run := _Run(line))
            run.started_at = microseconds(first(response, "created_at", "created"))
            system = first(request, "system", "instructions") or response.get("instructions")
            new = [{"role": "system", "content": system}, *sent] if system else sent
        elif new and role_of(new[0]) == "system":  # a stateful API is sent it with each request
            new = new[1:]
        conversation = run.conversation
        add_messages(conversation, new)
        calls_before = len(conversation.calls)
        add_messages(conversation, [response])
        run.turn += 1
        run.columns.update(columns)
        run.error = _error(response)
        keys: list[Hashable] = [("id", text(response.get("id")))]
        if thread:
            keys.append(("thread", thread))
        if run.error:
            self._failures += 1
            keys.append(("retry", text(sent)))
        elif sent and not (previous or thread):
            keys.append(_key(conversation, conversation.calls[calls_before:]))
        for key in keys:
            self._waiting.setdefault(key, []).append((run, run.turn))

    def _take(self, key: Hashable) -> _Run | None:
        waiting = self._waiting.pop(key, None)
        while waiting:
            # The latest, since an earlier run that looks the same may simply have ended there.
            run, turn = waiting.pop()
            if run.turn == turn:
                if waiting:
                    self._waiting[key] = waiting
                return run
        return None


def _sent(request: Record) -> list[Any]:
    sent = decoded(first(request, "messages", "input", "contents"))
    if type(sent) is list:
        return sent
    return message_list(sent) or ([{"role": "user", "content": text(sent)}] if sent else [])


def _key(conversation: Conversation, last_calls: list[Call]) -> Hashable:
    """The opening task and the ids of the last calls or, without such ids, all that was said."""
    if last_calls and last_calls[0].id:
        for message in conversation.messages:
            if message.role == "user":
                return message.content.strip(), tuple(map(_ID, last_calls))
    said = [m.content.strip() for m in conversation.messages if m.role in _SPEAKERS]
    return len(conversation.calls), hash(tuple(filter(None, said)))


def _history_key(sent: list[Any], end: int) -> Hashable:
    start = end - 1
    while start and role_of(sent[start - 1]) == "assistant":
        start -= 1
    opening = 0
    while opening < start and role_of(sent[opening]) != "user":
        opening += 1
    history = Conversation()
    add_messages(history, sent[opening : min(opening + 1, start)] + sent[start:end])
    if history.calls and history.calls[0].id:
        return _key(history, history.calls)
    history = Conversation()
    add_messages(history, sent[:end])
    return _key(history, [])


def _error(response: Record) -> str | None:
    if error := response.get("error"):
        return text(dig(error, "message") or dig(error, "error", "message") or error)
    if response.get("status") == "failed" or response.get("type") in ("canceled", "expired"):
        return f"The request ended as {response.get('status') or response['type']}."
    return None if response else "The log has no response to this request."


def read_exchanges(source: Source) -> Iterator[Record | Table]:
    log = _Log()
    deque(each(source, log.add), maxlen=0)
    has_own = any(name in run.columns for run in log.runs for name in PACKED)
    rows = map(_Run.row, drained(log.runs))
    return map(as_dicts, rows) if has_own else packed(rows)
