"""LangChain messages, from `messages_to_dict`, `dumpd` or `model_dump`."""

from evalkit.readers.chats import conversation_format
from evalkit.readers.messages.values import Record


def _in_dialect(value: Record) -> bool:
    return "lc" in value or value.get("type") in ("human", "ai")


FORMAT = conversation_format("langchain", _in_dialect, priority=-10)
