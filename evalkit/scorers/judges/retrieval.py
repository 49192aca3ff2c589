"""Judges of the retrieved passages."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel

from evalkit.scorers.judges.forms import AnyCase, Grade, Part, keyed_form, verdict_shape
from evalkit.scorers.judges.material import Row, ids, shown
from evalkit.scorers.judges.method import Method, Question, mean_of, shortfalls
from evalkit.scorers.judges.scorer import Judge, ModelLike, make_judge
from evalkit.scoring.protocol import Need


@dataclass(frozen=True, kw_only=True)
class Precision(Method):
    columns: tuple[str, ...] = ("input", "context", "output")
    needs: tuple[Need, ...] = ("context",)

    prompt = (
        "Decide for each passage whether it was of use in answering the input with this output."
    )

    def ask(self, row: Row) -> list[Question]:
        form = keyed_form(ids("passage", len(row["context"])), verdict_shape(("yes", "no")))
        return [Question(self.prompt, shown(row, self.columns), form)]

    def grade(self, row: Row, answers: list[Any]) -> Grade:
        entries = list(enumerate(answers[0].entries(), 1))
        parts = [Part(f"passage {n}", float(e.verdict == "yes"), 1.0, e.reason) for n, e in entries]
        if not (ranks := [rank for rank, entry in entries if entry.verdict == "yes"]):
            return Grade(0.0, f"No passage is useful.{shortfalls(parts)}", parts)
        precision = sum(hits / rank for hits, rank in enumerate(ranks, 1)) / len(ranks)
        reason = f"Useful passages, of {len(parts)}: {', '.join(map(str, ranks))}."
        return Grade(precision, reason + shortfalls(parts), parts)


def context_precision(model: ModelLike, **settings: Any) -> Judge:
    """Whether the useful passages come first: the mean precision at each useful passage's rank."""
    return make_judge(model, Precision(), "context_precision", **settings)


class Passage(BaseModel):
    reason: str
    relevance: Annotated[Literal["high", "medium", "low", "none"], AnyCase]
    used: bool


@dataclass(frozen=True, kw_only=True)
class PassageRelevance(Precision):
    prompt = (
        "Rate how relevant each passage is to the input, and say whether the output used it. "
        "Under missing, list what the input needs that no passage gives; often that is nothing."
    )
    credit: ClassVar = {"high": 1.0, "medium": 0.7, "low": 0.3, "none": 0.0}

    def ask(self, row: Row) -> list[Question]:
        form = keyed_form(ids("passage", len(row["context"])), Passage, ("missing",))
        return [Question(self.prompt, shown(row, self.columns), form)]

    def grade(self, row: Row, answers: list[Any]) -> Grade:
        passages, gaps = answers[0].entries(), answers[0].missing
        parts = [
            Part(f"passage {number}", self.credit[one.relevance], 1.0, one.reason)
            for number, one in enumerate(passages, 1)
        ]
        unused = sum(one.relevance == "high" and not one.used for one in passages)
        score = mean_of(parts) - 0.1 * unused - min(0.15 * len(gaps), 0.5)
        reason = f"Mean relevance is {mean_of(parts):.2f}.{shortfalls(parts)}"
        reason += f" Highly relevant passages left unused: {unused}." * bool(unused)
        reason += f" Missing: {'; '.join(gaps)}" * bool(gaps)
        return Grade(max(score, 0.0), reason, parts)


def context_relevance(model: ModelLike, **settings: Any) -> Judge:
    """The passages' mean relevance (1, 0.7, 0.3 or 0), less penalties.

    Each highly relevant passage left unused costs 0.1; each gap costs 0.15, up to 0.5.
    """
    return make_judge(model, PassageRelevance(), "context_relevance", **settings)
