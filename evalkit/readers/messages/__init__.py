"""Conversations in any message dialect, as the fields of a trace."""

from typing import Any

from evalkit.readers.messages.conversation import Conversation
from evalkit.readers.messages.dialects import add_messages
from evalkit.readers.messages.frame import traces_frame
from evalkit.readers.messages.shapes import is_conversation

__all__ = ["Conversation", "add_messages", "conversation_fields", "is_conversation", "traces_frame"]


def conversation_fields(messages: Any) -> dict[str, Any]:
    """The trace fields that a conversation gives.

    `messages` is a list of messages, one message, a provider's response, or an object holding
    `messages`; dicts and SDK objects alike. The keys are `input`, `output`, `messages`,
    `tool_calls`, `steps`, `input_tokens` and `output_tokens`; what is unknown is None.
    """
    conversation = Conversation()
    add_messages(conversation, messages)
    return conversation.fields()
