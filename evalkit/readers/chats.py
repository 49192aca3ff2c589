"""Files that hold conversations and nothing else, in any of their layouts."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from evalkit.errors import ReadError
from evalkit.readers.exchanges import exchange, is_response, read_exchanges
from evalkit.readers.formats import Batch, Format
from evalkit.readers.messages import Conversation, add_messages, conversation_row, packed
from evalkit.readers.messages.shapes import is_message, message_list, role_of
from evalkit.readers.messages.values import Record, first, text
from evalkit.readers.passes import each
from evalkit.readers.source import LINE, Source

_THREAD = ("trace_id", "conversation_id", "thread_id", "session_id")
_ROLES = ("system", "user", "assistant", "tool")
_OF_A_TRACE = frozenset(("input", "output", "question", "answer", "messages", "response"))


def conversation_format(name: str, in_dialect: Callable[[Record], bool], priority: int) -> Format:
    """The format of files in which some message or response is `in_dialect`."""

    def detect(source: Source) -> bool:
        records = source.peek()
        if _are_lists(records):
            found = [message for record in records if type(record) is list for message in record]
        elif _are_exchanges(records):
            found = _responses(records)
        else:
            found = records if _are_messages(records) else []
        return any(type(value) is dict and in_dialect(value) for value in found)

    return Format(name, detect, _read, priority=priority, named_table=_is_table)


def _are_exchanges(records: list[Any]) -> bool:
    return any(map(is_response, _responses(records)))


def _responses(records: list[Any]) -> list[Record]:
    return [exchange(record).response for record in records if type(record) is dict]


def _are_lists(records: list[Any]) -> bool:
    return any(type(record) is list and message_list(record) for record in records[:3])


def _are_messages(records: list[Any]) -> bool:
    messages = [record for record in records if is_message(record)]
    return (
        2 * len(messages) > len(records)
        and all(role_of(message) in _ROLES for message in messages)
        and all("call_id" in message or _OF_A_TRACE.isdisjoint(message) for message in messages)
    )


def _read(source: Source) -> Iterable[Batch]:
    records = source.peek()
    if _are_lists(records):
        return packed(each(source, _of_a_list))
    if _are_messages(records) and not all(map(is_response, records)):
        return packed(_one_per_thread(source))
    return read_exchanges(source)


def _is_table(source: Source) -> bool:
    """Whether the conversations are cells of a flat table, which is read as any other."""
    records = source.peek()
    return not (_are_lists(records) or _are_messages(records) or _are_exchanges(records))


def _of_a_list(messages: Any, line: int) -> Record:
    fields = conversation_row(messages)
    if messages and not fields["messages"]:
        raise ReadError("the record holds no messages")
    fields[LINE] = line
    return fields


def _one_per_thread(source: Source) -> Iterator[Record]:
    threads: dict[str | None, Conversation] = {}
    for message, line in source.records():
        with source.guard(line):
            thread = text(first(message, *_THREAD)) if type(message) is dict else None
            if thread not in threads:
                threads[thread] = Conversation()
            add_messages(threads[thread], [message])
    for thread, conversation in threads.items():
        yield {"trace_id": thread, **conversation.fields()}
