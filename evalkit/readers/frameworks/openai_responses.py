"""Responses and item lists of OpenAI's Responses API and Agents SDK."""

from evalkit.readers.chats import conversation_format
from evalkit.readers.messages.values import Record, objects


def _in_dialect(value: Record) -> bool:
    return (
        value.get("object") == "response"
        or value.get("type") in ("function_call", "function_call_output", "reasoning")
        or any(part.get("type") == "output_text" for part in objects(value.get("content")))
    )


FORMAT = conversation_format("openai_responses", _in_dialect, priority=-10)
