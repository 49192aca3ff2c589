"""JSON text, and the Python spelling of lists and dicts, to values and back."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

import msgspec

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(
    rf"(?P<item>{_STRING}|[]}}])(?P<gap>\s+(?=['\"{{[]))?"
    r"|(?P<noise>\barray(?=\()|,\s*dtype=[\w'<]+)|(?P<nan>\bnan\b)",
    re.DOTALL,
)
_OTHER_ESCAPE = re.compile(rb"\\['/]")  # these mean one thing to Python and another to JSON
_DOUBLE_QUOTES = bytes.maketrans(b"'", b'"')
_MAX_PYTHON_TEXT = 2**22  # the parser needs some hundred times the text's size


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


_encode = msgspec.json.Encoder(enc_hook=_plain).encode
_decode = msgspec.json.Decoder().decode


def loads(text: str | bytes) -> Any:
    """Parse JSON as Python writes it, with NaN (read as null) and half surrogate pairs."""
    try:
        return _decode(text)
    except msgspec.DecodeError:
        return well_formed(json.loads(text if isinstance(text, str) else text.decode()))


def well_formed(value: Any) -> Any:
    """A value from the `json` module, without the NaN and half pairs that JSON can't hold."""
    text = json.dumps(value, ensure_ascii=False, default=_plain).encode("utf-16", "surrogatepass")
    return json.loads(text.decode("utf-16", "replace"), parse_constant=lambda _: None)


def dumps(value: Any) -> str:
    """Compact JSON text."""
    return _encode(value).decode()


def as_text(value: Any) -> str | None:
    """Text as it is, null as null, and anything else as JSON."""
    if value is None or isinstance(value, str):
        return value
    text = dumps(value)
    if text.startswith('"'):  # dates and the like
        return str(_decode(text))
    return None if text == "null" else text


def _as_python(token: re.Match[str]) -> str:
    # numpy prints items without commas, and Python would join two such strings into one.
    if token["item"]:
        return token["item"] + ("," if token["gap"] else "")
    return "None" if token["nan"] else ""


def parse_nested(text: str) -> Any:
    """Parse a value written as JSON, or printed by Python or numpy. Nothing is executed."""
    if text.startswith(("[{'", "{'")):
        # Most of these are JSON but for their quotes; any that isn't fails to parse as JSON.
        with suppress(ValueError, RecursionError):
            data = text.encode()  # bytes are quicker to search than wide characters
            if not _OTHER_ESCAPE.search(data):
                return _decode(data.replace(b'"', b'\\"').translate(_DOUBLE_QUOTES))
    try:
        try:
            return loads(text)
        except ValueError:
            if len(text) > _MAX_PYTHON_TEXT:
                raise
            return _decode(_encode(ast.literal_eval(_TOKEN.sub(_as_python, text.strip()))))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise ValueError("is neither JSON nor a Python list") from error
