"""Pass-or-fail checks on the output and the tool calls. Each scores 0 or 1."""

from collections.abc import Iterable

from evalkit.errors import ArgumentError
from evalkit.scorers.rules import arguments
from evalkit.scorers.rules.conduct import CallCount, NoToolErrors, ToolOrder
from evalkit.scorers.rules.constraints import Constraints, Equals
from evalkit.scorers.rules.patterns import AnyPattern, Matches, compile_pattern
from evalkit.scorers.rules.similarity import DiceWithText
from evalkit.scoring.protocol import Scorer

__all__ = [
    "called_tool",
    "did_not_call",
    "equals",
    "excludes",
    "includes",
    "matches",
    "max_tool_calls",
    "no_tool_errors",
    "similarity",
    "tool_order",
    "used_no_tools",
]


def includes(text: str, *, ignore_case: bool = True, name: str | None = None) -> Scorer:
    """The output contains `text`."""
    wanted = (arguments.text("text", text),)
    return Constraints(
        name=name or f"includes({text})", must_contain=wanted, ignore_case=ignore_case
    )


def excludes(text: str, *, ignore_case: bool = True, name: str | None = None) -> Scorer:
    """The output does not contain `text`."""
    banned = (arguments.text("text", text),)
    return Constraints(
        name=name or f"excludes({text})", must_not_contain=banned, ignore_case=ignore_case
    )


def equals(text: str, *, ignore_case: bool = True, name: str | None = None) -> Scorer:
    """The output is `text`, apart from white space around it."""
    if not isinstance(text, str):
        raise ArgumentError(f"`text` must be text, not {text!r}. For numbers, see numeric_match.")
    return Equals(name=name or f"equals({text})", text=text, ignore_case=ignore_case)


def matches(
    pattern: AnyPattern, exact: bool = False, *, ignore_case: bool = False, name: str | None = None
) -> Scorer:
    """A Python regular expression matches the output as written; with `exact`, all of it, trimmed.

    An output on which the pattern takes more than a second is an error row.
    """
    compiled = compile_pattern(pattern, ignore_case)
    return Matches(name=name or f"matches({compiled.pattern})", pattern=compiled, exact=exact)


def similarity(text: str, threshold: float | None = None, *, name: str | None = None) -> Scorer:
    """The output's `content_similarity` to `text` reaches `threshold`; without one, its value."""
    return DiceWithText(
        name=name or f"similarity({text})",
        text=arguments.text("text", text),
        threshold=None if threshold is None else arguments.number("threshold", threshold, most=1),
    )


def called_tool(
    tool: str, times: int = 1, *, drop_errors: bool = False, name: str | None = None
) -> Scorer:
    """`tool`, a name or a glob, was called `times` or more. `drop_errors` counts only successes."""
    return CallCount(
        name=name or f"called_tool({tool})",
        tool=arguments.text("tool", tool),
        at_least=arguments.whole_number("times", times, least=1),
        drop_errors=drop_errors,
    )


def did_not_call(tool: str, *, name: str | None = None) -> Scorer:
    """`tool`, a name or a glob, was never called."""
    return CallCount(
        name=name or f"did_not_call({tool})", tool=arguments.text("tool", tool), at_most=0
    )


def tool_order(tools: str | Iterable[str], *more: str, name: str | None = None) -> Scorer:
    """These tools were called in this order, with any other calls in between."""
    order = arguments.texts("tools", tools, required=True) + arguments.texts("tools", more)
    return ToolOrder(name=name or f"tool_order({', '.join(order)})", tools=order)


def max_tool_calls(limit: int, *, name: str | None = None) -> Scorer:
    """No more than `limit` tool calls were made."""
    most = arguments.whole_number("limit", limit)
    return CallCount(name=name or f"max_tool_calls({limit})", at_most=most)


def used_no_tools(*, name: str = "used_no_tools") -> Scorer:
    """No tool was called."""
    return CallCount(name=name, at_most=0)


def no_tool_errors(*, name: str = "no_tool_errors") -> Scorer:
    """Every tool call got a result, and none failed."""
    return NoToolErrors(name=name)
