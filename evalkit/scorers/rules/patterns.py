"""Users' regular expressions: Python's syntax, run with a time limit."""

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from evalkit.errors import ArgumentError
from evalkit.scorers.rules.text import TextRule
from evalkit.scoring.rows import Rows

AnyPattern: TypeAlias = str | re.Pattern[str]

SECONDS_PER_TEXT = 1.0
_MOST_TIMEOUTS = 5
TIMED_OUT = (
    f"The pattern took over {SECONDS_PER_TEXT:g} s on an output. "
    "Nested repeats, such as (a+)+, are the usual cause."
)


def compile_pattern(pattern: AnyPattern, ignore_case: bool = False) -> Any:
    import regex

    flags = regex.IGNORECASE if ignore_case else 0
    if isinstance(pattern, re.Pattern):
        for flag in ("IGNORECASE", "MULTILINE", "DOTALL", "VERBOSE", "ASCII"):
            flags |= getattr(regex, flag) if pattern.flags & getattr(re, flag) else 0
        pattern = pattern.pattern
    if not isinstance(pattern, str):
        raise ArgumentError(f"A pattern must be text or a compiled pattern, not {pattern!r}.")
    try:
        return regex.compile(pattern, flags)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ArgumentError(f"{pattern!r} is not a valid regular expression: {error}.") from None


def search(pattern: Any, texts: pl.Series, whole: bool = False) -> pl.Series:
    """Whether each text matches; null past the time limit, and for the rest after several."""
    find = pattern.fullmatch if whole else pattern.search
    found: list[bool | None] = []
    timeouts = 0
    for text in texts.to_list():
        try:
            found.append(find(text, timeout=SECONDS_PER_TEXT) is not None)
        except TimeoutError:
            found.append(None)
            if (timeouts := timeouts + 1) == _MOST_TIMEOUTS:
                break
    return pl.Series(found, dtype=pl.Boolean).extend_constant(None, len(texts) - len(found))


def verdicts(passed: pl.Series, if_passed: str, if_failed: str) -> pl.DataFrame:
    """The outcome of a search, in which a null ran out of time."""
    table = pl.DataFrame(
        {
            "score": [0.0, 1.0, None],
            "status": ["ok", "ok", "error"],
            "reason": [if_failed, if_passed, TIMED_OUT],
        }
    )
    return table[passed.cast(pl.UInt32).fill_null(2)]


@dataclass(frozen=True, kw_only=True)
class Matches(TextRule):
    pattern: Any
    exact: bool

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        texts = rows["output"].fill_null("")
        found = search(self.pattern, texts.str.strip_chars() if self.exact else texts, self.exact)
        source = self.pattern.pattern
        return verdicts(found, f"Matches /{source}/.", f"Does not match /{source}/.")
