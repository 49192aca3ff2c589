"""The parts of a wasmagent event that a trace needs. The decoder skips the rest unparsed."""

from typing import Any

import msgspec

from evalkit.frames.literals import loads

NULL = msgspec.Raw(b"null")


class Data(msgspec.Struct, rename="camel", gc=False):
    """The fields of every kind of event, in the order in which they are usually written."""

    model_id: Any = None
    input_tokens: int | float | None = None
    output_tokens: int | float | None = None
    tool_name: Any = None
    call_id: str | int | None = None
    args: msgspec.Raw = NULL
    output: msgspec.Raw = NULL
    error: Any = None
    cache_read_tokens: int | float | None = None
    estimated_usd: float | None = None
    answer: msgspec.Raw = NULL
    task: Any = None
    agent_config: Any = None


NO_DATA = Data()


class Event(msgspec.Struct, rename="camel", gc=False, kw_only=True):
    trace_id: str | int | None = None
    parent_trace_id: str | int | None = None
    timestamp_ms: float | None = None
    event: str
    data: Data | None = None


_encode = msgspec.json.Encoder(enc_hook=str).encode
decode_event = msgspec.json.Decoder(Event, strict=False).decode


def is_event(value: Any) -> bool:
    """Whether `value` is an event, bare or in the wrapper that a tap or a replay adds."""
    value = _unwrapped(value)
    return (
        isinstance(value, dict)
        and isinstance(value.get("event"), str)
        and ("channel" in value or ("traceId" in value and "data" in value))
    )


def to_event(value: Any) -> Event:
    """An event from its dict, its wrapper or its JSON text. Raises ValueError."""
    if isinstance(value, str):
        value = loads(value)
    return decode_event(_encode(_unwrapped(value)))


def _unwrapped(value: Any) -> Any:
    is_wrapper = isinstance(value, dict) and isinstance(value.get("event"), dict)
    return value["event"] if is_wrapper else value
