import pickle
from dataclasses import dataclass

import autoevals
import pytest
from pydantic_evals import evaluators

import evalkit as ek
from evalkit import scorers as s
from tests.scoring.examples import frame, one

TRACES = frame(
    {"output": "kitten", "expected": ["sitting", "mitten"], "duration_ms": 500.0},
    {"output": "北京", "expected": "北京", "duration_ms": 1500.0},
    {"output": "{}"},
)


@pytest.mark.parametrize(
    ("foreign", "scores"),
    [
        (autoevals.Levenshtein(), [autoevals.Levenshtein()("kitten", "mitten").score, 1, None]),
        (autoevals.ExactMatch(), [0, 1, None]),
        (autoevals.ValidJSON(), [0, 0, 1]),
        (evaluators.EqualsExpected(), [0, 1, None]),
        (evaluators.Contains("KIT", case_sensitive=False), [1, 0, 0]),
        (evaluators.MaxDuration(1), [1, 0, None]),
    ],
)
def test_scores_are_the_librarys_own(foreign, scores):
    scorer = s.adapt(foreign)
    copy = pickle.loads(pickle.dumps(scorer))
    result = ek.score(TRACES, copy, progress=False)
    assert result["score"].to_list() == scores
    assert "error" not in result["status"]
    assert result.select("scorer", "kind", "version").row(0) == (
        type(foreign).__name__,
        "rule",
        scorer.version,
    )


def test_parse_turns_text_into_what_the_scorer_takes():
    scorer = s.adapt(autoevals.NumericDiff(), parse=float)
    assert one(scorer, output="9", expected="11")["score"] == pytest.approx(0.9)
    assert one(scorer, output="nine", expected="11")["status"] == "error"


@dataclass
class Several(evaluators.Evaluator):
    async def evaluate(self, ctx):
        polite = evaluators.EvaluationReason(ctx.metadata["tier"] == "gold", "by tier")
        return {"polite": polite, "label": "fine"}


def test_one_of_several_results_is_picked():
    row = one(s.adapt(Several(), pick="polite"), output="x", tier="gold")
    assert (row["score"], row["reason"]) == (1, "by tier")
    assert "pick=" in one(s.adapt(Several()), output="x", tier="gold")["reason"]
    assert one(s.adapt(Several(), pick="label"), output="x", tier="gold")["status"] == "error"


def test_kind_needs_and_version_follow_the_scorer():
    factuality, judge = s.adapt(autoevals.Factuality()), s.adapt(evaluators.LLMJudge("kind?"))
    assert (factuality.kind, factuality.needs) == ("judge", ("expected",))
    assert (judge.kind, judge.needs) == ("judge", ())
    assert s.adapt(autoevals.Humor()).needs == ()
    assert s.adapt(autoevals.EmbeddingSimilarity()).kind == "embedding"
    assert judge.version != s.adapt(evaluators.LLMJudge("rude?")).version
    assert factuality.version != s.adapt(autoevals.Factuality(model="other")).version


@pytest.mark.parametrize("foreign", [autoevals.Levenshtein, len])
def test_anything_else_is_refused(foreign):
    with pytest.raises(ek.ArgumentError, match="adapt"):
        s.adapt(foreign)
