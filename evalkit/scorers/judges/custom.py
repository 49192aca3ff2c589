"""A judge of your own: a prompt, the shape of its reply, and a function from reply to score."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from pydantic import BaseModel

from evalkit.errors import ArgumentError
from evalkit.models.reply import CallFailed
from evalkit.scorers.judges.forms import Grade, choice_form, json_form
from evalkit.scorers.judges.material import WHOLE_TRACE, Row, as_text, fenced
from evalkit.scorers.judges.method import Question, Showing
from evalkit.scorers.judges.scorer import Judge, ModelLike, checked_text, make_judge

_PLACEHOLDER = re.compile(r"\{\{ *([^\W\d]\w*) *\}\}|\{([^\W\d]\w*)\}")


@dataclass(frozen=True, kw_only=True)
class Custom(Showing):
    prompt: str | Callable[..., str]
    reply: type[BaseModel] | tuple[tuple[str, float], ...]
    score: Callable[[Any], Any] | None
    logprobs: bool
    columns: tuple[str, ...] = WHOLE_TRACE

    def ask(self, row: Row) -> list[Question]:
        if isinstance(self.reply, tuple):
            form = choice_form(self.reply, self.logprobs)
        else:
            form = json_form(self.reply)
        if callable(self.prompt):
            written = self.prompt(**{column: row.get(column) for column in self.columns})
            return [Question("", checked_text("prompt", written), form)]
        if not _PLACEHOLDER.search(self.prompt):
            return [Question(self.prompt, self.material(row), form)]

        def fill(match: re.Match[str]) -> str:
            column = match[1] or match[2]
            return fenced({column: as_text(column, row.get(column)) or ""})

        return [Question("", _PLACEHOLDER.sub(fill, self.prompt), form)]

    def grade(self, row: Row, answers: list[Any]) -> Grade:
        answer = answers[0]
        if self.score is None:
            return Grade(*answer)
        value, reason = self.score(answer), getattr(answer, "reason", None)
        if isinstance(value, tuple):
            value, reason = value
        if value is None:
            return Grade(None, str(reason or "The score function gave None."))
        if isinstance(value, str) or not 0 <= value <= 1:
            raise CallFailed(f"The score function gave {value!r}; a score must be from 0 to 1.")
        return Grade(float(value), None if reason is None else str(reason))


def custom_judge(
    model: ModelLike,
    *,
    prompt: str | Callable[..., str],
    reply: type[BaseModel] | Mapping[str, float],
    score: Callable[[Any], Any] | None = None,
    higher_is_better: bool = True,
    show: Sequence[str] | None = None,
    logprobs: bool = False,
    **settings: Any,
) -> Judge:
    """A judge with your own prompt and reply.

    Args:
        prompt: Instructions, which the trace (or its columns in `show`) follows; or a template
            whose `{column}` placeholders are filled with fenced text; or a function whose
            parameters are named after columns and which returns the whole prompt.
        reply: A pydantic class, or one-word verdicts with their scores: `{"yes": 1, "no": 0}`.
        score: From an instance of the `reply` class to a number from 0 to 1, a bool, a
            (score, reason) pair, or None to skip.
        logprobs: Weight the verdicts by their probabilities, from a one-token reply.
    """
    if callable(prompt):
        named = list(inspect.signature(prompt).parameters)
    else:
        prompt = checked_text("prompt", prompt)
        named = [double or single for double, single in _PLACEHOLDER.findall(prompt)]
    if named and show is not None:
        raise ArgumentError("This `prompt` names its own columns, so leave out `show`.")
    method = Custom(
        prompt=prompt,
        reply=_checked_reply(reply, score, logprobs),
        score=score,
        logprobs=logprobs,
        show=tuple(dict.fromkeys(named)) or show,
        higher_is_better=higher_is_better,
    )
    return make_judge(model, method, "custom_judge", **settings)


def _checked_reply(
    reply: Any, score: object, logprobs: bool
) -> type[BaseModel] | tuple[tuple[str, float], ...]:
    if isinstance(reply, Mapping):
        values = {str(word).strip().lower(): value for word, value in reply.items()}
        in_range = all(isinstance(v, Real) and 0 <= float(v) <= 1 for v in values.values())
        if len(values) < 2 or not in_range or score is not None:
            raise ArgumentError(
                "Verdicts are two or more words with scores from 0 to 1, as in "
                "reply={'yes': 1, 'no': 0}, and they take no `score` function."
            )
        return tuple((word, float(value)) for word, value in values.items())
    if not (isinstance(reply, type) and issubclass(reply, BaseModel) and callable(score)):
        raise ArgumentError(
            "`reply` must be a pydantic class, with a `score` function that takes an instance of "
            "it, or verdicts such as {'yes': 1, 'no': 0}."
        )
    if logprobs:
        raise ArgumentError("`logprobs=True` needs verdicts, such as reply={'yes': 1, 'no': 0}.")
    return reply
