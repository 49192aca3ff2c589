"""Judges that check claims against evidence."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from evalkit.scorers.judges.forms import AnyCase, Grade, Part, json_form
from evalkit.scorers.judges.material import Row, shown
from evalkit.scorers.judges.method import (
    INPUT_IS_BACKGROUND,
    Method,
    Question,
    is_blank,
    mean_of,
    shortfalls,
)
from evalkit.scorers.judges.scorer import Judge, ModelLike, make_judge
from evalkit.scoring.protocol import Need


class Claim(BaseModel):
    claim: str
    reason: str
    verdict: Annotated[Literal["supported", "contradicted", "unsupported"], AnyCase]

    def part(self, score_if_supported: float = 1.0) -> Part:
        score = score_if_supported if self.verdict == "supported" else 1 - score_if_supported
        return Part(self.claim, score, 1.0, f"{self.verdict}: {self.reason}")


class Claims(BaseModel):
    claims: list[Claim]


class SomeClaims(BaseModel):
    claims: list[Claim] = Field(min_length=1)


VERDICTS = (
    "A claim is supported if the {evidence} states or clearly implies it, contradicted if the "
    "{evidence} says otherwise, and unsupported if the {evidence} is silent on it. "
    "Use no outside knowledge."
)


@dataclass(frozen=True, kw_only=True)
class Grounding(Method):
    columns: tuple[str, ...] = ("input", "context", "tool_calls", "output")
    needs: tuple[Need, ...] = (("context", "tool_calls"),)

    prompt = (
        "List each factual claim that the output makes, once, and check it against the evidence "
        "(the context or the tool results). Greetings, questions, opinions and admissions of not "
        "knowing are not claims; if there are no claims, give an empty list. "
        + VERDICTS.format(evidence="evidence")
        + INPUT_IS_BACKGROUND
    )

    def ask(self, row: Row) -> list[Question] | Grade:
        if any(passage and passage.strip() for passage in row.get("context") or ()):
            evidence = "context"
        elif any(call["result"] for call in row.get("tool_calls") or ()):
            evidence = "tool_calls"
        else:
            return Grade(None, "Nothing to check against: no `context` and no tool results.")
        if is_blank(row):
            return Grade(None, "The output is empty, so it makes no claims.")
        return [Question(self.prompt, shown(row, ("input", evidence, "output")), json_form(Claims))]

    def grade(self, row: Row, answers: list[Any]) -> Grade:
        good = float(self.higher_is_better)
        if not (parts := [claim.part(good) for claim in answers[0].claims]):
            return Grade(None, "The output makes no factual claims.")
        supported = sum(part.score == good for part in parts)
        reason = f"{supported} of {len(parts)} claims are supported.{shortfalls(parts, good)}"
        return Grade(mean_of(parts), reason, parts)


def faithfulness(model: ModelLike, **settings: Any) -> Judge:
    """The share of the output's claims that `context`, or else the tool results, support.

    A trace with no claims, or with nothing to check them against, is skipped.
    """
    return make_judge(model, Grounding(), "faithfulness", **settings)


def hallucination(model: ModelLike, **settings: Any) -> Judge:
    """The share of the output's claims that are contradicted or unsupported. Lower is better.

    It asks what `faithfulness` asks, so the two together cost one call a trace.
    """
    return make_judge(model, Grounding(higher_is_better=False), "hallucination", **settings)


@dataclass(frozen=True, kw_only=True)
class Recall(Method):
    columns: tuple[str, ...] = ("input", "context", "expected")
    needs: tuple[Need, ...] = ("expected", "context")
    reads: tuple[str, ...] = ()

    prompt = (
        "List each fact that the reference answer gives, once, as a claim, and check it against "
        "the context. Of several accepted answers, use only the best supported. "
        + VERDICTS.format(evidence="context")
        + INPUT_IS_BACKGROUND
    )

    def ask(self, row: Row) -> list[Question]:
        return [Question(self.prompt, shown(row, self.columns), json_form(SomeClaims))]

    def grade(self, row: Row, answers: list[Any]) -> Grade:
        parts = [claim.part() for claim in answers[0].claims]
        found = sum(part.score == 1 for part in parts)
        reason = f"The context holds {found} of {len(parts)} expected facts.{shortfalls(parts)}"
        return Grade(mean_of(parts), reason, parts)


def context_recall(model: ModelLike, **settings: Any) -> Judge:
    """The share of the claims in `expected` that `context` supports."""
    return make_judge(model, Recall(), "context_recall", **settings)
