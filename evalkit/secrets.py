"""Keeps keys and tokens out of frames, errors, caches and exports."""

import html
import json
import os
import re
from functools import lru_cache
from typing import TypeVar

import polars as pl

Column = TypeVar("Column", pl.Series, pl.Expr)

REDACTED = "[redacted]"

# Well-known token shapes, valid for both `re` and polars. Word boundaries are ASCII, because a
# key pasted straight after a Chinese character has no Unicode boundary before it.
_START = r"(?-u:\b)"
_ESCAPES = (r"\\[bfnrt]", r"\\u[0-9A-Fa-f]{4}")  # in JSON text, these are boundaries too
PATTERNS = {
    "API key": _START + r"sk[-_][A-Za-z0-9_-]{20,}",
    "AWS access key": _START + r"(?:AKIA|ASIA)[0-9A-Z]{16}",
    "GitHub token": _START + r"(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{30,})",
    "GitLab token": _START + r"glpat-[A-Za-z0-9_-]{20,}",
    "Google API key": _START + r"AIza[A-Za-z0-9_-]{35}",
    "Hugging Face token": _START + r"hf_[A-Za-z0-9]{30,}",
    "Slack token": _START + r"xox[abeprs]-[A-Za-z0-9-]{10,}",
    "JSON web token": _START + r"eyJ[A-Za-z0-9_-]{8,2000}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]+",
    "bearer token": _START + r"[Bb]earer [A-Za-z0-9._~+/-]{20,}=*",
    "private key": (
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\[nr/])*"
        r"(?:-----END [A-Z ]*-----)?"
    ),
}
"""Name to pattern, in polars' syntax. `python_pattern` converts one for `re`."""

_KEY_LIKE = re.compile(
    r"(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_\d+)?$"
)
# Shorter values are placeholders such as "EMPTY" or "ollama", and ordinary words too.
_SHORTEST_SECRET = 8
_remembered: set[str] = set()


def python_pattern(pattern: str) -> str:
    """One of `PATTERNS` in the syntax of `re`."""
    after_escape = "|".join(f"(?<={escape})" for escape in _ESCAPES)
    return pattern.replace(_START, rf"(?:(?a:\b)|{after_escape})")


_WORDS = "|".join(p.removeprefix(_START) for p in PATTERNS.values() if p.startswith(_START))
_BLOCKS = "|".join(p for p in PATTERNS.values() if not p.startswith(_START))
_SHAPES = re.compile(python_pattern(f"{_START}(?:{_WORDS})|{_BLOCKS}"))
# polars has no lookbehind, so there the escape is captured and put back.
_COLUMN_SHAPES = f"(?:{_START}|({'|'.join(_ESCAPES)}))(?:{_WORDS})|{_BLOCKS}"


class Secret:
    """A value that never shows in a repr, and that `redact` removes from then on."""

    def __init__(self, value: str) -> None:
        self._value = value
        remember(value)

    def reveal(self) -> str:
        return self._value

    def __repr__(self) -> str:
        return REDACTED

    def __reduce__(self) -> tuple[type["Secret"], tuple[str]]:
        return Secret, (self._value,)  # so that a worker process redacts it too


def remember(value: str) -> None:
    """Have `redact` remove `value`."""
    _remembered.update(_spellings(value))


def is_key_name(name: str) -> bool:
    """Whether a variable of this name is likely to hold a secret."""
    return _KEY_LIKE.search(name.upper()) is not None


def known_secrets() -> list[str]:
    """Keys given to models, and values of key-like environment variables, longest first."""
    values = {os.environ.get(name, "").strip() for name in _key_like(tuple(os.environ))}
    found = _remembered.union(*map(_spellings, values))
    return sorted(found, key=len, reverse=True)


def redact(text: str, known: list[str] | None = None) -> str:
    """Return `text` without known secrets and without anything shaped like a token.

    For many texts, read `known_secrets()` once and pass it as `known`.
    """
    return _SHAPES.sub(REDACTED, _without(text, known_secrets() if known is None else known))


def redact_column(column: Column, known: list[str] | None = None) -> Column:
    """`redact` for a whole series or expression of text."""
    for value in known_secrets() if known is None else known:
        column = column.str.replace_all(value, REDACTED, literal=True)
    return column.str.replace_all(_COLUMN_SHAPES, "${1}" + REDACTED)


def redact_keys(text: str) -> str:
    """Return `text` without the keys that models hold. Cheap enough for every reply."""
    return _without(text, sorted(_remembered, key=len, reverse=True))


@lru_cache(maxsize=256)
def _spellings(value: str) -> frozenset[str]:
    """A secret as it is, and as JSON and HTML write it."""
    if len(value) < _SHORTEST_SECRET:
        return frozenset()
    plain = (value, html.escape(value), html.escape(value, quote=False))
    in_json = (json.dumps(one, ensure_ascii=only)[1:-1] for one in plain for only in (True, False))
    return frozenset([*plain, *in_json])


def _without(text: str, values: list[str]) -> str:
    for value in values:
        text = text.replace(value, REDACTED)
    return text


@lru_cache(maxsize=1)
def _key_like(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if is_key_name(name)]
