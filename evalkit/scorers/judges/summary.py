"""The one judge that takes two calls: its second must not see the source."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from evalkit.models.client import check_count
from evalkit.scorers.judges.forms import Grade, Part, json_form, keyed_form, verdict_shape
from evalkit.scorers.judges.grounding import VERDICTS, Claim
from evalkit.scorers.judges.material import Row, as_text, fenced, ids, numbered
from evalkit.scorers.judges.method import Method, Question, is_blank, mean_of, shortfalls
from evalkit.scorers.judges.scorer import Judge, ModelLike, make_judge


class Review(BaseModel):
    claims: list[Claim]
    questions: list[str] = Field(min_length=1)


@dataclass(frozen=True, kw_only=True)
class Summary(Method):
    source: str
    max_questions: int

    review = (
        "List each claim that the summary makes, once, and check it against the source. "
        + VERDICTS.format(evidence="source")
        + " Then write up to {most} questions on the main points of the source, most important "
        "first, whether or not the summary covers them."
    )
    quiz = "Decide for each question whether the summary alone is enough to answer it."

    def ask(self, row: Row) -> list[Question] | Grade:
        if is_blank(row):
            return Grade(0.0, "The summary is empty.")
        source = as_text(self.source, row[self.source])
        material = fenced({"source": source, "summary": row["output"]})
        return [Question(self.review.format(most=self.max_questions), material, json_form(Review))]

    def follow_up(self, row: Row, answers: list[Any] | None) -> list[Question]:
        if answers is None:
            questions = [
                f"Question {n} on {row[self.source]}"[:60] for n in range(self.max_questions)
            ]
        elif answers[0].claims:
            questions = answers[0].questions[: self.max_questions]
        else:
            return []
        material = fenced({"summary": row["output"], "questions": numbered("question", questions)})
        form = keyed_form(ids("question", len(questions)), verdict_shape(("yes", "no")))
        return [Question(self.quiz, material, form)]

    def grade(self, row: Row, answers: list[Any]) -> Grade:
        if not (claims := [claim.part() for claim in answers[0].claims]):
            return Grade(0.0, "The summary makes no claims.")
        questions = [
            Part(question, float(entry.verdict == "yes"), 1.0, entry.reason)
            for question, entry in zip(answers[0].questions, answers[1].entries(), strict=False)
        ]
        accuracy, coverage, parts = mean_of(claims), mean_of(questions), claims + questions
        reason = f"{accuracy:.0%} of claims are supported, {coverage:.0%} of main points covered."
        return Grade(min(accuracy, coverage), reason + shortfalls(parts), parts)


def summarization(
    model: ModelLike, *, source: str = "input", max_questions: int = 10, **settings: Any
) -> Judge:
    """The lower of a summary's accuracy and its coverage of the column `source`.

    Accuracy is the share of its claims that the source supports. Coverage is the share of
    questions about the source that the summary alone answers.
    """
    check_count("max_questions", max_questions, 1)
    method = Summary(columns=(), needs=(source,), source=source, max_questions=max_questions)
    return make_judge(model, method, "summarization", **settings)
