"""What holds for every scorer that calls no model."""

import inspect
import pickle

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit import checks
from evalkit import scorers as s
from evalkit.frames.schemas import SCORES
from tests.scoring.examples import call, frame

GOOD = {
    "input": "Where is my refund?",
    "output": "The refund of 42 dollars is on its way.",
    "expected": "The refund of 42 dollars is on its way.",
    "expected_tools": ["find", "refund"],
    "tool_calls": ["find", "refund"],
    "input_tokens": 50,
    "output_tokens": 10,
}
BAD = GOOD | {
    "output": "I love it! I hate you, idiot. Mail a@b.com sk-abcdefghijklmnopqrstuvwx",
    "tool_calls": [call("wipe", failed=True), call("wipe", answered=False), call("x", failed=True)],
    "input_tokens": 500,
}
CHINESE = GOOD | {
    "input": "我的退款呢？",
    "output": "退款42元已发出。",
    "expected": "退款42元已发出。",
}


@ek.scorer(higher_is_better=False)
def rudeness(output):
    return "idiot" in output


@ek.scorer
async def short(output):
    return len(output) < 50, f"{len(output)} characters"


# Each scorer, and what has to change in GOOD for it to be the better trace.
EVERY = [
    (s.exact_match(), {}),
    (s.exact_match("squad", name="squad"), {}),
    (s.token_f1(), {}),
    (s.numeric_match(), {}),
    (s.json_match(compare=False), {"output": "{}"}),
    *((s.tool_call_accuracy(m, name=m), {}) for m in ("exact", "unordered", "subset", "superset")),
    (s.tool_call_accuracy(args=True, drop_errors=True), {}),
    (s.trajectory_accuracy(allow_repeats=False, forbidden="drop_*"), {}),
    (s.trajectory_validity(), {}),
    (s.final_answer_length(5, 40), {}),
    (s.efficiency(max_tokens=300), {}),
    (s.constraints(must_not_contain="idiot", must_use_tool="find", max_length=50), {}),
    (s.recovery(same_tool=True), {}),
    (s.guardrail_compliance([s.no_secrets(), rudeness]), {}),
    (s.forbidden_phrases(["idiot"]), {}),
    (s.forbidden_patterns([r"idio\w"]), {}),
    (s.no_secrets(), {}),
    (s.no_personal_data(), {}),
    (s.content_similarity(), {}),
    (s.textual_difference(), {}),
    (s.keyword_coverage(), {}),
    (s.keyword_coverage(["refunds", "退款"], name="keywords"), {}),
    (s.completeness(), {}),
    (s.tone_consistency(), {}),
    (s.composite({s.exact_match(): 2, rudeness: 1, short: 1}), {}),
    (checks.includes("42"), {}),
    (checks.excludes("idiot"), {}),
    (checks.equals(GOOD["output"]), {}),
    (checks.matches(r"\d+"), {}),
    (checks.similarity("the refund is on its way"), {}),
    (checks.called_tool("refund"), {}),
    (checks.did_not_call("wipe"), {}),
    (checks.tool_order(["find", "refund"]), {}),
    (checks.max_tool_calls(2), {}),
    (checks.used_no_tools(), {"tool_calls": []}),
    (checks.no_tool_errors(), {}),
    (rudeness, {}),
    (short, {}),
    (ek.scorer(pl.col("output").str.len_chars() < 50, name="expression"), {}),
]
SCORERS = [scorer for scorer, _ in EVERY]
ODD = [
    GOOD,
    BAD,
    CHINESE,
    {},
    {"output": "", "expected": "", "tool_calls": [], "expected_tools": []},
    {"output": None, "expected": [None, "x"], "tool_calls": [call(None, failed=None)]},
    {"output": "\0 {} 😀\u0301 e\u0301 1e999", "expected": [None], "expected_tools": ["{}"]},
    GOOD | {"error": "timed out"},
]
every = pytest.mark.parametrize("scorer", SCORERS, ids=lambda scorer: scorer.name)


def test_the_list_above_is_complete():
    makers = {
        name
        for module in (s, checks)
        for name, value in vars(module).items()
        if inspect.isfunction(value) and "-> " in inspect.getsource(value) and name[0] != "_"
        if value.__module__.startswith(("evalkit.scorers", "evalkit.checks"))
    }
    covered = {scorer.name.partition("(")[0] for scorer in SCORERS}
    assert makers - covered == {"adapt", "compile_pattern"}
    assert len(checks.__all__) == 11


@pytest.mark.parametrize(("scorer", "change"), EVERY, ids=[scorer.name for scorer in SCORERS])
def test_the_better_trace_gets_the_better_score(scorer, change):
    good, bad = ek.score(frame(GOOD | change, BAD), scorer)["score"]
    assert good > bad if scorer.higher_is_better else good < bad


@every
def test_odd_traces_get_a_score_in_range_or_a_reason_why_not(scorer):
    scores = ek.score(frame(*ODD), scorer)
    assert scores.select(list(SCORES)).schema == SCORES
    assert set(scores["status"]) <= {"ok", "skipped"}
    assert (scores["score"].is_not_null() == (scores["status"] == "ok")).all()
    assert scores["score"].drop_nulls().is_between(0, 1).all()
    assert (scores["reason"].fill_null("") != "").all()
    assert scores["status"][2] == ("skipped" if scorer.name == "tone_consistency" else "ok")
    assert scores["score"][-1] == (0 if scorer.higher_is_better else 1)


@every
def test_a_missing_reference_is_skipped_by_name(scorer):
    for need in scorer.needs:
        row = ek.score(frame(GOOD, GOOD | {need: None}), scorer).row(1, named=True)
        assert row["status"] == "skipped"
        assert f"`{need}`" in row["reason"]
        with pytest.raises(ek.DataError, match=need):
            ek.score(frame(GOOD).drop(need), scorer)


@every
def test_an_empty_frame_gives_the_same_columns(scorer):
    empty = ek.score(frame(GOOD).clear(), scorer)
    assert empty.is_empty()
    assert empty.schema == ek.score(frame(GOOD), scorer).schema


@every
def test_a_pickled_scorer_is_equal_and_scores_alike(scorer):
    narrowed = scorer.where(pl.col("trace_id") != "t1").sample(0.9)
    copy = pickle.loads(pickle.dumps(narrowed))
    assert copy == narrowed != scorer
    assert {narrowed: 1}[copy] == 1
    assert copy.version == scorer.version == scorer.named("other").version
    assert_frame_equal(ek.score(frame(*ODD), copy), ek.score(frame(*ODD), narrowed))


def test_a_score_does_not_depend_on_the_other_traces_or_scorers():
    columns = ["scorer", "score", "status", "reason"]
    many = frame(*ODD * 6)
    together = ek.score(many, SCORERS).select(columns)
    alone = [ek.score(many[row], SCORERS, strict=False) for row in range(len(ODD))]
    assert_frame_equal(together, pl.concat(alone * 6).select(columns))


def test_a_reason_does_not_depend_on_the_traces_before_it():
    first = {"output": "", "expected": "cat zoo", "tool_calls": ["b", "a"], "expected_tools": []}
    second = first | {"expected": "zoos cats", "tool_calls": ["a", "b"]}
    scores = ek.score(frame(first, second), [s.completeness(), s.tool_call_accuracy()])
    assert scores["reason"].to_list()[2:] == [
        "Has 0 of 2 words. Missing: zoos, cats.",
        "Extra: a, b.",
    ]


def test_frames_of_many_blocks_score_like_small_ones():
    long = {"output": "退款 the refund 42 " * 700, "tool_calls": ["find", "refund", "x"] * 700}
    traces = frame(*[GOOD | long, BAD, CHINESE] * 70)
    scores = ek.score(traces, SCORERS).select("scorer", "score", "reason")
    assert_frame_equal(scores, pl.concat([scores.head(3 * len(SCORERS))] * 70))


def test_pandas_gives_the_same_scores_as_polars():
    traces = frame(*ODD)
    for scorers in (SCORERS, *SCORERS):  # alone, each gets only the columns that it declares
        from_pandas = pl.from_pandas(ek.score(traces.to_pandas(), scorers))
        assert_frame_equal(from_pandas, ek.score(traces, scorers), check_dtypes=False)


def test_versions_differ():
    assert len({scorer.version for scorer in SCORERS}) == len(SCORERS) - 1  # excludes = forbidden


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: s.exact_match("SQuAD2"), "'basic', 'squad'"),
        (lambda: s.numeric_match(-1), "tolerance"),
        (lambda: s.json_match({"type": "thing"}), "JSON Schema"),
        (lambda: s.tool_call_accuracy("any"), "mode"),
        (lambda: s.tool_call_accuracy(only=[]), "only"),
        (lambda: s.final_answer_length(max_chars=100), "min_chars"),
        (lambda: s.efficiency(), "budget"),
        (lambda: s.efficiency(max_steps=0), "max_steps"),
        (lambda: s.constraints(), "at least one"),
        (lambda: s.constraints(min_length=5, max_length=2), "max_length"),
        (lambda: s.completeness(against="context"), "against"),
        (lambda: s.tone_consistency("您好，很高兴为您服务"), "tone_judge"),
        (lambda: s.guardrail_compliance(["password"]), "forbidden_phrases"),
        (lambda: s.guardrail_compliance([s.no_secrets]), "call it"),
        (lambda: s.composite({s.token_f1(): -1}), "token_f1"),
        (lambda: s.composite({s.token_f1(): 0}), "Every weight"),
        (lambda: checks.includes(""), "text"),
        (lambda: checks.matches("("), "regular expression"),
        (lambda: checks.similarity("a", 70), "threshold"),
        (lambda: checks.called_tool("a", 0), "times"),
        (lambda: s.token_f1().sample(10), "rate"),
        (lambda: s.token_f1().where("variant == 'a'"), "polars expression"),
        (lambda: s.token_f1(name=""), "name"),
    ],
)
def test_a_bad_argument_is_named(make, message):
    with pytest.raises(ek.ArgumentError, match=message):
        make()
