"""The plainest judge: one rubric, one verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evalkit.scorers.judges.forms import choice_form
from evalkit.scorers.judges.material import WHOLE_TRACE, Row
from evalkit.scorers.judges.method import Question, Showing
from evalkit.scorers.judges.scorer import Judge, ModelLike, checked_text, make_judge

YES_PARTLY_NO = (("yes", 1.0), ("partly", 0.5), ("no", 0.0))


@dataclass(frozen=True, kw_only=True)
class RubricVerdict(Showing):
    rubric: str
    logprobs: bool
    columns: tuple[str, ...] = WHOLE_TRACE

    prompt = "Decide whether an AI assistant's output meets this rubric.\nRubric: "

    def ask(self, row: Row) -> list[Question]:
        form = choice_form(YES_PARTLY_NO, self.logprobs)
        return [Question(self.prompt + self.rubric, self.material(row), form)]


def llm_judge(
    model: ModelLike,
    rubric: str,
    *,
    show: Sequence[str] | None = None,
    logprobs: bool = False,
    **settings: Any,
) -> Judge:
    """1 if the output meets `rubric`, 0.5 if it partly does, and 0 if not.

    The judge sees the whole trace, or only the columns in `show`. With `logprobs=True` it replies
    with one token, and the score is the verdicts' mean weighted by their probabilities.

    Every judge also takes `name=`, `repeats=`, `max_chars=` and generation options.
    """
    method = RubricVerdict(rubric=checked_text("rubric", rubric), show=show, logprobs=logprobs)
    return make_judge(model, method, "llm_judge", **settings)
