"""Conversations in any message dialect, as the fields of a trace."""

from typing import Any

import msgspec

from evalkit.readers.messages.conversation import Conversation
from evalkit.readers.messages.dialects import add_messages
from evalkit.readers.messages.frame import traces_frame
from evalkit.readers.messages.packing import PACKED, Packer, packed
from evalkit.readers.messages.shapes import is_conversation

__all__ = [
    "Conversation",
    "Packer",
    "add_messages",
    "as_dicts",
    "conversation_fields",
    "conversation_row",
    "is_conversation",
    "packed",
    "traces_frame",
]


def conversation_fields(messages: Any) -> dict[str, Any]:
    """The trace fields that a conversation gives.

    `messages` is a list of messages, one message, a provider's response, or an object holding
    `messages`; dicts and SDK objects alike. The keys are `input`, `output`, `messages`,
    `tool_calls`, `steps`, `input_tokens` and `output_tokens`; what is unknown is None.
    """
    return as_dicts(conversation_row(messages))


def conversation_row(messages: Any) -> dict[str, Any]:
    """The same fields as a row for `packed`, which is the quick way to a table."""
    conversation = Conversation()
    add_messages(conversation, messages)
    return conversation.fields()


def as_dicts(row: dict[str, Any]) -> dict[str, Any]:
    """A row for `packed`, with plain dicts for its messages and calls."""
    return row | {name: msgspec.to_builtins(row[name]) for name in PACKED if name in row}
