"""The library's messages spell options as Python does. These hints give the flags."""

import re
import shlex
from collections.abc import Collection

_FLAGS = {"columns": "--column", "scorers": "--scorer"}
_NAMES = "columns|encoding|on_error|sheet|format|tool_error|pass_when|scale|scorers|step|keep"
_NAMES += "|budget_usd|lower_is_better|drawn"
_OPTION = re.compile(
    rf"(?<![\w-])({_NAMES})="
    r"(?:\{'([^']*)': (?:'([^']*)'|\((\S+), (\S+)\)|(None))\}|'([^']*)'|(True|False))?"
)


def with_flags(message: str, flags: Collection[str]) -> str:
    """`message`, then how a command that has `flags` spells the options which it names."""
    spelled, absent = [], []
    for name, key, theirs, low, high, _, value, truth in _OPTION.findall(message):
        if (flag := _FLAGS.get(name, f"--{name.replace('_', '-')}")) not in flags:
            absent.append(f"{name}=")
            continue
        if key and name != "scorers":
            value = f"{key}={low}:{high}" if low else f"{key}={theirs}"
        value = value or key or truth.lower()
        spelled.append(f"{flag} {shlex.quote(value)}" if value else flag)
    if spelled:
        message += f"\nOn the command line: {', '.join(dict.fromkeys(spelled))}"
    if absent:
        message += f"\nThis command has no flag for {', '.join(dict.fromkeys(absent))}; use Python."
    return message
