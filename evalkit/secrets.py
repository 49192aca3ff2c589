"""Keeps keys and tokens out of frames, errors, caches and exports."""

import os
import re
from functools import lru_cache

import polars as pl

REDACTED = "[redacted]"

# Well-known token shapes, valid for both `re` and polars. Word boundaries are ASCII, because a
# key pasted straight after a Chinese character has no Unicode boundary before it.
_START = r"(?-u:\b)"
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
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----[A-Za-z0-9+/=\s\\]*(?:-----END [A-Z ]*-----)?"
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
    return pattern.replace(_START, r"(?a:\b)")


_SHAPES = re.compile("|".join(map(python_pattern, PATTERNS.values())))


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
    if len(value) >= _SHORTEST_SECRET:
        _remembered.add(value)


def known_secrets() -> list[str]:
    """Keys given to models, and values of key-like environment variables, longest first."""
    values = {os.environ.get(name, "").strip() for name in _key_like(tuple(os.environ))}
    found = _remembered | {value for value in values if len(value) >= _SHORTEST_SECRET}
    return sorted(found, key=len, reverse=True)


def redact(text: str, known: list[str] | None = None) -> str:
    """Return `text` without known secrets and without anything shaped like a token.

    For many texts, read `known_secrets()` once and pass it as `known`.
    """
    return _SHAPES.sub(REDACTED, _without(text, known_secrets() if known is None else known))


def redact_column(column: pl.Series) -> pl.Series:
    """`redact` for a whole column of text."""
    for value in known_secrets():
        column = column.str.replace_all(value, REDACTED, literal=True)
    return column.str.replace_all("|".join(PATTERNS.values()), REDACTED)


def redact_keys(text: str) -> str:
    """Return `text` without the keys that models hold. Cheap enough for every reply."""
    return _without(text, sorted(_remembered, key=len, reverse=True))


def _without(text: str, values: list[str]) -> str:
    for value in values:
        text = text.replace(value, REDACTED)
    return text


@lru_cache(maxsize=1)
def _key_like(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _KEY_LIKE.search(name.upper())]
