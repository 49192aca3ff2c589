"""Judges of what an agent did on the way: its tool calls and its turns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from evalkit.scorers.judges.forms import Grade, Part, choice_form, keyed_form, verdict_shape
from evalkit.scorers.judges.material import Row, as_text, fenced, ids, shown, without_repeats
from evalkit.scorers.judges.method import Method, Question, mean_of, shortfalls
from evalkit.scorers.judges.scorer import Judge, ModelLike, checked_text, make_judge
from evalkit.scorers.judges.verdict import YES_PARTLY_NO
from evalkit.scoring.protocol import Need

Tools = Sequence[str | Mapping[str, Any]] | Mapping[str, str] | str | None


class Call(BaseModel):
    reason: str
    appropriate: bool

    def credit(self) -> float:
        return float(self.appropriate)


class Step(BaseModel):
    reason: str
    necessary: bool
    in_order: bool

    def credit(self) -> float:
        return (2 * self.necessary + self.in_order) / 3


@dataclass(frozen=True, kw_only=True)
class Calls(Method):
    task: str
    entry: type[BaseModel]
    available_tools: Tools
    needs: tuple[Need, ...] = ("tool_calls",)
    reads: tuple[str, ...] = ()

    on_missing = (
        " Under missing, name any further call without which the task can't be done. "
        "If the calls made were enough, leave it empty."
    )

    def ask(self, row: Row) -> list[Question]:
        tools = self.available_tools or row.get("available_tools")
        seen = without_repeats(row) | {"tool_calls": row["tool_calls"], "available_tools": tools}
        form = keyed_form(ids("call", len(row["tool_calls"])), self.entry, ("missing",))
        return [Question(self.task + self.on_missing, shown(seen, self.columns), form)]

    def grade(self, row: Row, answers: list[Any]) -> Grade:
        calls = zip(row["tool_calls"], answers[0].entries(), strict=True)
        parts = [
            Part(f"call {number}: {call['name']}", entry.credit(), 1.0, entry.reason)
            for number, (call, entry) in enumerate(calls, 1)
        ]
        reason = f"{sum(part.score == 1 for part in parts)} of {len(parts)} calls suit the task."
        parts += [Part(name, 0.0, 1.0, "never called") for name in answers[0].missing]
        if not parts:
            return Grade(1.0, "No tool was called, and none was needed.")
        return Grade(mean_of(parts), reason + shortfalls(parts), parts)


def tool_call_judge(model: ModelLike, available_tools: Tools = None, **settings: Any) -> Judge:
    """Appropriate tool calls, over the calls made plus those missing.

    `available_tools` (names, descriptions or schemas) defaults to the column of that name, if any.
    """
    method = Calls(
        task="Decide for each tool call whether its tool and its arguments suit the user's task.",
        entry=Call,
        available_tools=available_tools,
        columns=("available_tools", "input", "messages", "tool_calls"),
    )
    return make_judge(model, method, "tool_call_judge", **settings)


def trajectory_judge(model: ModelLike, available_tools: Tools = None, **settings: Any) -> Judge:
    """Whether the tool calls were necessary (2/3) and in a sensible order (1/3).

    The mean over the calls, where a missing call counts 0. `expected_tools` guides the judge.
    """
    method = Calls(
        task=(
            "Decide for each tool call whether the user's task made it necessary, and whether it "
            "came at a sensible point. Expected tools, if given, show one good way."
        ),
        entry=Step,
        available_tools=available_tools,
        columns=("available_tools", "input", "messages", "expected_tools", "tool_calls", "output"),
    )
    return make_judge(model, method, "trajectory_judge", **settings)


@dataclass(frozen=True, kw_only=True)
class Turns(Method):
    criterion: str
    logprobs: bool
    columns: tuple[str, ...] = ("messages", "tool_calls")
    needs: tuple[Need, ...] = ("messages",)
    reads: tuple[str, ...] = ()

    each = (
        "Decide for each numbered assistant turn, given what came before, whether it meets this: "
    )
    last = "Decide whether the assistant's last turn, given what came before, meets this: "

    def ask(self, row: Row) -> list[Question] | Grade:
        lines: list[str] = []
        turn_ends = []
        for message in row["messages"]:
            if text := (message["content"] or "").strip():
                speaker = message["role"]
                if speaker == "assistant":
                    turn_ends.append(len(lines) + 1)
                    speaker = f"turn {len(turn_ends)}, assistant"
                lines.append(f"[{speaker}] {text}")
        if not turn_ends:
            return Grade(None, "The conversation has no assistant turn.")
        calls = as_text("tool_calls", row.get("tool_calls") or None)

        def material(end: int | None) -> str:
            return fenced({"tool_calls": calls, "conversation": "\n".join(lines[:end])})

        if self.logprobs:
            form = choice_form(YES_PARTLY_NO, True)
            return [Question(self.last + self.criterion, material(end), form) for end in turn_ends]
        form = keyed_form(ids("turn", len(turn_ends)), verdict_shape(tuple(dict(YES_PARTLY_NO))))
        return [Question(self.each + self.criterion, material(None), form)]

    def grade(self, row: Row, answers: list[Any]) -> Grade:
        if not self.logprobs:
            credit = dict(YES_PARTLY_NO)
            answers = [Grade(credit[one.verdict], one.reason) for one in answers[0].entries()]
        parts = [Part(f"turn {n}", one.score, 1.0, one.reason) for n, one in enumerate(answers, 1)]
        met = sum(part.score or 0 for part in parts)
        reason = f"{met:.3g} of {len(parts)} turns meet the criterion.{shortfalls(parts)}"
        return Grade(mean_of(parts), reason, parts)


def multi_turn_judge(
    model: ModelLike, criterion: str, *, logprobs: bool = False, **settings: Any
) -> Judge:
    """The mean over assistant turns of 1, 0.5 or 0 for meeting `criterion` in the conversation.

    The turns are in the breakdown. `logprobs=True` makes one one-token call for each turn.
    """
    method = Turns(criterion=checked_text("criterion", criterion), logprobs=logprobs)
    return make_judge(model, method, "multi_turn_judge", **settings)
