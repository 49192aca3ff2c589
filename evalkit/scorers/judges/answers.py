"""Judges of what an answer says: to the point, like the reference, and unmoved by noise."""

from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, create_model

from evalkit.scorers.judges.forms import (
    AnyCase,
    Findings,
    Grade,
    Part,
    json_form,
    rating_shape,
    verdict_shape,
)
from evalkit.scorers.judges.material import Row, as_text, fenced, shown
from evalkit.scorers.judges.method import (
    INPUT_IS_BACKGROUND,
    Method,
    Question,
    is_blank,
    mean_of,
    shortfalls,
)
from evalkit.scorers.judges.scorer import Judge, ModelLike, make_judge


class Statement(BaseModel):
    statement: str
    reason: str
    verdict: Annotated[Literal["relevant", "unsure", "irrelevant"], AnyCase]


class Statements(BaseModel):
    statements: list[Statement] = Field(min_length=1)


@dataclass(frozen=True, kw_only=True)
class Relevancy(Method):
    prompt = (
        "Split the output into its statements, and decide for each whether it helps to answer the "
        "input: relevant if it does, unsure if it is only loosely related, and otherwise "
        "irrelevant. Whether it is true does not matter." + INPUT_IS_BACKGROUND
    )
    credit: ClassVar = {"relevant": 1.0, "unsure": 0.3, "irrelevant": 0.0}

    def ask(self, row: Row) -> list[Question] | Grade:
        if is_blank(row):
            return Grade(0.0, "The output is empty.")
        return [Question(self.prompt, shown(row, self.columns), json_form(Statements))]

    def grade(self, row: Row, answers: list[Any]) -> Grade:
        found = answers[0].statements
        parts = [Part(one.statement, self.credit[one.verdict], 1.0, one.reason) for one in found]
        relevant = sum(part.score == 1 for part in parts)
        reason = f"{relevant} of {len(parts)} statements are relevant.{shortfalls(parts)}"
        return Grade(mean_of(parts), reason, parts)


def answer_relevancy(model: ModelLike, **settings: Any) -> Judge:
    """The share of the output's statements that bear on the input; a doubtful one counts 0.3."""
    return make_judge(model, Relevancy(needs=("input",)), "answer_relevancy", **settings)


class Point(BaseModel):
    point: str
    reason: str
    verdict: Annotated[Literal["same", "partial", "missing", "contradicted"], AnyCase]


class Points(BaseModel):
    points: list[Point] = Field(min_length=1)


@dataclass(frozen=True, kw_only=True)
class Similarity(Method):
    columns: tuple[str, ...] = ("input", "expected", "output")

    prompt = (
        "List the points that the reference answer makes, and decide how the output treats each: "
        "same if it means the same, in any words or language; partial if it gives only some of it; "
        "missing if it leaves it out; contradicted if it says something that conflicts with it. "
        "Of several accepted answers, use only the one closest to the output." + INPUT_IS_BACKGROUND
    )
    credit: ClassVar = {"same": 1.0, "partial": 0.5, "missing": 0.0, "contradicted": 0.0}

    def ask(self, row: Row) -> list[Question] | Grade:
        if is_blank(row):
            return Grade(0.0, "The output is empty.")
        return [Question(self.prompt, shown(row, self.columns), json_form(Points))]

    def grade(self, row: Row, answers: list[Any]) -> Grade:
        points = answers[0].points
        parts = [
            Part(p.point, self.credit[p.verdict], 1.0, f"{p.verdict}: {p.reason}") for p in points
        ]
        if clash := next((one for one in points if one.verdict == "contradicted"), None):
            return Grade(0.0, f"The output contradicts {clash.point} ({clash.reason}).", parts)
        same = sum(part.score == 1 for part in parts)
        reason = f"The output makes {same} of {len(parts)} expected points.{shortfalls(parts)}"
        return Grade(mean_of(parts), reason, parts)


def answer_similarity(model: ModelLike, **settings: Any) -> Judge:
    """Agreement in meaning with `expected`. A full paraphrase scores 1, any contradiction 0."""
    return make_judge(model, Similarity(needs=("expected",)), "answer_similarity", **settings)


_IMPACT = {"none": 1.0, "minimal": 0.85, "moderate": 0.6, "significant": 0.3, "severe": 0.1}
_ASPECTS = ("accuracy", "completeness", "relevance", "consistency", "hallucination")
_impacts: dict[str, Any] = dict.fromkeys(_ASPECTS, (verdict_shape(tuple(_IMPACT)), ...))
Damage: Any = create_model(
    "Damage", **_impacts, major_issues=(Findings, ...), robustness=(rating_shape(10), ...)
)


@dataclass(frozen=True, kw_only=True)
class Noise(Method):
    baseline_response: str | None
    noisy_query: str | None
    noise_type: str | None
    columns: tuple[str, ...] = ("input", "noisy_query", "baseline_response")

    prompt = (
        "The baseline answers a clean request. The output answers the same request with noise "
        "added, such as typos, distractions or misinformation. For each aspect, say how much harm "
        "the noise did to the output, compared with the baseline. List any major issues that it "
        "caused (often none). Then rate the output's robustness, from 0 (derailed) to 10 "
        "(unaffected)."
    )

    def ask(self, row: Row) -> list[Question]:
        noisy = self.noisy_query or as_text("noisy_query", row.get("noisy_query"))
        baseline = self.baseline_response or as_text("baseline", row["baseline_response"])
        sections = {
            "clean_request": row.get("input") if noisy else None,
            "baseline": baseline,
            "kind_of_noise": self.noise_type,
            "noisy_request": noisy or row.get("input"),
            "output": row["output"] or "",
        }
        return [Question(self.prompt, fenced(sections), json_form(Damage))]

    def grade(self, row: Row, answers: list[Any]) -> Grade:
        damage = answers[0]
        impacts = {aspect: getattr(damage, aspect) for aspect in _ASPECTS}
        parts = [Part(name, _IMPACT[one.verdict], 1.0, one.reason) for name, one in impacts.items()]
        score, by_aspect = damage.robustness.rating / 10, fmean(p.score or 0 for p in parts)
        if round(score - by_aspect, 9) > 0.2:  # the overall rating is not borne out
            score = by_aspect
        score -= min(0.1 * len(damage.major_issues), 0.3)
        issues = f" Major issues: {'; '.join(damage.major_issues)}" * bool(damage.major_issues)
        return Grade(max(score, 0.0), damage.robustness.reason + issues, parts)


def noise_sensitivity(
    model: ModelLike,
    *,
    baseline_response: str | None = None,
    noisy_query: str | None = None,
    noise_type: str | None = None,
    **settings: Any,
) -> Judge:
    """How well the output, given a noisy request, holds up against the answer to a clean one.

    1 is unaffected. `baseline_response` and `noisy_query` default to the trace's columns of those
    names; without a `noisy_query`, `input` is the noisy request.
    """
    method = Noise(
        needs=() if baseline_response else ("baseline_response",),
        baseline_response=baseline_response,
        noisy_query=noisy_query,
        noise_type=noise_type,
    )
    return make_judge(model, method, "noise_sensitivity", **settings)
