"""Judges that go through a list of criteria."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from evalkit.errors import ArgumentError
from evalkit.scorers.judges.forms import (
    Grade,
    Part,
    choice_form,
    keyed_form,
    rating_shape,
    verdict_shape,
)
from evalkit.scorers.judges.material import WHOLE_TRACE, Row, fenced
from evalkit.scorers.judges.method import Question, Showing, mean_of, shortfalls
from evalkit.scorers.judges.scorer import Judge, ModelLike, checked_text, make_judge

_BULLET = re.compile(r"^\s*(?:[-*•]\s+|\d+[.)]\s+|\d+[、．）]\s*)")


@dataclass(frozen=True)
class Criterion:
    """One thing to judge. Weight 0 is rated but not counted; `required` is for `rubric`."""

    id: str
    description: str
    weight: float = 1
    required: bool = True

    def __post_init__(self) -> None:
        checked_text("id", self.id)
        checked_text("description", self.description)
        if not (isinstance(self.weight, Real) and 0 <= self.weight < math.inf):
            raise ArgumentError(
                f"The weight of {self.id!r} must be 0 or more, not {self.weight!r}."
            )


Criteria = str | Mapping[str, str] | Iterable[Criterion | str | Mapping[str, Any]]


def as_criteria(given: Criteria) -> tuple[Criterion, ...]:
    if isinstance(given, str):
        given = [_BULLET.sub("", line) for line in given.splitlines() if line.strip()]
    elif isinstance(given, Mapping):
        given = [Criterion(*pair) for pair in given.items()]
    try:
        criteria = tuple(_criterion(number, one) for number, one in enumerate(given, 1))
    except TypeError:
        raise ArgumentError(
            "`criteria` must be a list of Criterion(id, description, weight), a list of "
            "descriptions, or a dict from id to description."
        ) from None
    if not any(one.weight for one in criteria):
        raise ArgumentError("`criteria` needs at least one criterion with a weight above 0.")
    ids = [one.id for one in criteria]
    if repeated := [one for one in ids if ids.count(one) > 1]:
        raise ArgumentError(f"Two criteria have the id {repeated[0]!r}. Give each its own.")
    return criteria


def _criterion(number: int, given: Criterion | str | Mapping[str, Any]) -> Criterion:
    if isinstance(given, Criterion):
        return given
    stated = {"description": given} if isinstance(given, str) else given
    return Criterion(**{"id": f"criterion {number}", **stated})


def _listed(criteria: Iterable[Criterion]) -> str:
    return "\n".join(f"- {one.id}: {one.description}" for one in criteria)


@dataclass(frozen=True, kw_only=True)
class Ratings(Showing):
    criteria: tuple[Criterion, ...]
    scale: int
    preamble: str
    logprobs: bool
    columns: tuple[str, ...] = WHOLE_TRACE

    prompt = "Rate an AI assistant's work from 0 (fails) to {top} (flawless) on each criterion:\n"

    def ask(self, row: Row) -> list[Question]:
        material = self.material(row)
        if not self.logprobs:
            form = keyed_form(tuple(one.id for one in self.criteria), rating_shape(self.scale))
            return [Question(self._instructions(self.criteria, self.scale), material, form)]
        top = min(self.scale, 9)  # 10 may be two tokens
        form = choice_form(tuple((str(digit), digit / top) for digit in range(top + 1)), True)
        return [Question(self._instructions([one], top), material, form) for one in self.criteria]

    def _instructions(self, criteria: Iterable[Criterion], top: int) -> str:
        return self.preamble + self.prompt.format(top=top) + _listed(criteria)

    def grade(self, row: Row, answers: list[Any]) -> Grade:
        if not self.logprobs:
            answers = [Grade(one.rating / self.scale, one.reason) for one in answers[0].entries()]
        parts = [
            Part(criterion.id, answer.score, float(criterion.weight), answer.reason)
            for criterion, answer in zip(self.criteria, answers, strict=True)
        ]
        told = (
            f"{p.part} {(p.score or 0) * self.scale:.3g}/{self.scale}: {p.reason}" for p in parts
        )
        return Grade(mean_of(parts), " | ".join(told), parts)


def judge(
    model: ModelLike,
    criteria: Criteria,
    *,
    scale: int = 10,
    persona: str | None = None,
    examples: Sequence[str | Mapping[str, Any]] | None = None,
    show: Sequence[str] | None = None,
    logprobs: bool = False,
    **settings: Any,
) -> Judge:
    """The weighted mean of a rating from 0 to `scale` for each criterion, over `scale`.

    Args:
        criteria: A list of `Criterion`, or a dict from id to description.
        persona: Who the judge is, as in "You are a senior tax adviser."
        examples: Rated examples, as text or as dicts such as {"output": ..., "ratings": {...}}.
        show: The columns that the judge sees; by default the whole trace.
        logprobs: One call for each criterion, whose one-digit rating is weighted by probability.
    """
    if not isinstance(scale, int) or scale < 1:
        raise ArgumentError(f"`scale` is the top rating, a whole number such as 5, not {scale!r}.")
    preamble = f"{checked_text('persona', persona)}\n" if persona else ""
    for example in [examples] if isinstance(examples, str | Mapping) else examples or ():
        text = example
        if not isinstance(text, str):
            text = json.dumps(example, ensure_ascii=False, default=str)
        preamble += f"An example of how to rate:\n{fenced({'example': text})}\n"
    method = Ratings(
        criteria=as_criteria(criteria), scale=scale, preamble=preamble, show=show, logprobs=logprobs
    )
    return make_judge(model, method, "judge", **settings)


@dataclass(frozen=True, kw_only=True)
class Checklist(Showing):
    criteria: tuple[Criterion, ...] | None
    logprobs: bool
    columns: tuple[str, ...] = WHOLE_TRACE

    prompt = "Decide whether an AI assistant's output meets each criterion, taken by itself:\n"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.criteria is None:
            vars(self)["needs"] = (*self.needs, "rubric")

    def ask(self, row: Row) -> list[Question] | Grade:
        if not (self.criteria or row["rubric"]):
            return Grade(None, "The trace's `rubric` is empty.")
        criteria, material = self.criteria or as_criteria(row["rubric"]), self.material(row)
        if self.logprobs:
            form = choice_form((("yes", 1.0), ("no", 0.0)), True)
            return [Question(self.prompt + _listed([one]), material, form) for one in criteria]
        form = keyed_form(tuple(one.id for one in criteria), verdict_shape(("yes", "no")))
        return [Question(self.prompt + _listed(criteria), material, form)]

    def grade(self, row: Row, answers: list[Any]) -> Grade:
        criteria = self.criteria or as_criteria(row["rubric"])
        if not self.logprobs:
            answers = [
                Grade(float(one.verdict == "yes"), one.reason) for one in answers[0].entries()
            ]
        counted = [one for one in criteria if one.weight]
        required = [one for one in counted if one.required] or counted
        parts = [
            Part(one.id, answer.score, float(one in required), answer.reason)
            for one, answer in zip(criteria, answers, strict=True)
        ]
        met = [part.score or 0 for part in parts if part.weight]
        reason = f"{sum(met):.3g} of {len(met)} required criteria are met.{shortfalls(parts)}"
        return Grade(math.prod(met), reason, parts)


def rubric(
    model: ModelLike,
    criteria: Criteria | None = None,
    *,
    show: Sequence[str] | None = None,
    logprobs: bool = False,
    **settings: Any,
) -> Judge:
    """1 if every required criterion is met (every criterion, if none is required), else 0.

    `criteria` is a list, or text with one to a line; without it, each trace's `rubric` column.
    With `logprobs=True` the score is the product of the criteria's probabilities.
    """
    given = None if criteria is None else as_criteria(criteria)
    method = Checklist(criteria=given, show=show, logprobs=logprobs)
    return make_judge(model, method, "rubric", **settings)
