"""Messages and responses of Anthropic's Messages API."""

from evalkit.readers.chats import conversation_format
from evalkit.readers.messages.values import Record, objects


def _in_dialect(value: Record) -> bool:
    blocks = objects(value.get("content"))
    return "stop_reason" in value or any(block.get("type") == "tool_use" for block in blocks)


FORMAT = conversation_format("anthropic", _in_dialect, priority=-10)
