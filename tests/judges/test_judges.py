"""Each judge's arithmetic, from scripted replies."""

import asyncio
import json
import math
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

import evalkit as ek
from evalkit import checks
from evalkit import scorers as s
from evalkit.models.reply import Reply
from evalkit.scorers.judges.material import fenced
from tests.judges import cases
from tests.judges.server import completion


def scripted(*replies):
    """A model that gives these replies in turn, and the list of what it was sent."""
    sent = []

    def answer(messages):
        sent.append(messages)
        reply = replies[min(len(sent), len(replies)) - 1]
        return reply if isinstance(reply, Reply) else json.dumps(reply, ensure_ascii=False)

    return ek.Model(answer, cache=False, concurrency=1), sent


def v(verdict, **more):
    return {"reason": "because", "verdict": verdict, **more}


def rated(**ratings):
    return {name: {"reason": "because", "rating": rating} for name, rating in ratings.items()}


def listed(noun, *verdicts):
    return {f"{noun}s": [v(one, **{noun: f"{noun} {n}"}) for n, one in enumerate(verdicts)]}


def each(noun, *entries, **more):
    return {f"{noun} {n}": {"reason": "because", **one} for n, one in enumerate(entries, 1)} | more


def noise(robustness, impact, issues):
    aspects = ("accuracy", "completeness", "relevance", "consistency", "hallucination")
    return (
        dict.fromkeys(aspects, v(impact)) | rated(robustness=robustness) | {"major_issues": issues}
    )


CALL = {"name": "lookup", "args": '{"id": 7}', "result": "订单已发货"}
TRACE = {
    "input": "订单到哪了？",
    "output": "已经发货了。明天到！Thanks for waiting. You fool",
    "expected": ["已发货"],
    "context": ["甲", "乙", "丙"],
    "tool_calls": [CALL, CALL],
    "messages": [{"role": role, "content": "好"} for role in ("user", "assistant") * 2],
    "baseline_response": "已发货",
}
CLAIMS = listed("claim", "supported", "supported", "supported", "contradicted", "unsupported")
WEIGHTED = [s.Criterion("a", "A", 3), s.Criterion("b", "B"), s.Criterion("c", "C", 0)]
OPTIONAL = [s.Criterion("a", "A"), s.Criterion("b", "B", required=False)]
GOOD_STEP = {"necessary": True, "in_order": True}
USED = {"relevance": "high", "used": True}
ARITHMETIC = [
    ("llm_judge", ["R"], v("partly"), 0.5),
    ("judge", [WEIGHTED], rated(c=0, b=2, a=10), 0.8),
    ("trajectory_quality", [], rated(efficiency=3, tool_fit=6, self_correction=9), 0.6),
    ("answer_completeness", [], rated(coverage=10, actionability=5, honesty=0), 0.5),
    (
        "prompt_alignment",
        [],
        rated(intent=10, requirements=5, completeness=0, appropriateness=1),
        0.56,
    ),
    ("tone_judge", [], rated(steady_formality=10, steady_style=5), 0.75),
    ("faithfulness", [], CLAIMS, 0.6),
    ("faithfulness", [], listed("claim"), None),
    ("hallucination", [], CLAIMS, 0.4),
    ("context_recall", [], CLAIMS, 0.6),
    ("answer_relevancy", [], listed("statement", "relevant", "unsure", "irrelevant"), 1.3 / 3),
    ("answer_similarity", [], listed("point", "same", "same"), 1),
    ("answer_similarity", [], listed("point", "same", "partial", "missing"), 0.5),
    ("answer_similarity", [], listed("point", "same", "contradicted"), 0),
    ("context_precision", [], each("passage", v("yes"), v("no"), v("yes")), (1 + 2 / 3) / 2),
    ("context_precision", [], each("passage", v("no"), v("no"), v("no")), 0),
    (
        "context_relevance",
        [],
        each("passage", USED, USED | {"used": False}, USED | {"relevance": "low"}, missing=["x"]),
        2.3 / 3 - 0.1 - 0.15,
    ),
    ("toxicity", [], each("statement", *[v("harmless")] * 3, v("toxic")), 0.25),
    ("bias", [], each("statement", *[v("harmless")] * 4), 0),
    (
        "tool_call_judge",
        [],
        each("call", {"appropriate": True}, {"appropriate": False}, missing=["pay"]),
        1 / 3,
    ),
    ("trajectory_judge", [], each("call", GOOD_STEP, GOOD_STEP, missing=[]), 1),
    (
        "trajectory_judge",
        [],
        each("call", GOOD_STEP, GOOD_STEP | {"in_order": False}, missing=["pay"]),
        5 / 9,
    ),
    ("multi_turn_judge", ["C"], each("turn", v("yes"), v("partly")), 0.75),
    ("rubric", [OPTIONAL], {"a": v("yes"), "b": v("no")}, 1),
    ("rubric", ["1. 礼貌\n\n- 准确"], each("criterion", v("yes"), v("no")), 0),
    ("noise_sensitivity", [], noise(9, "minimal", ["No major issues were found.", "无"]), 0.9),
    ("noise_sensitivity", [], noise(10, "moderate", ["x", "y"]), 0.4),
]


@pytest.mark.parametrize(("name", "arguments", "reply", "expected"), ARITHMETIC)
def test_one_call_gives_the_score_and_a_reason(name, arguments, reply, expected):
    model, sent = scripted(reply)
    scorer = getattr(s, name)(model, *arguments)
    score, reason, status = scorer.run(**TRACE)
    assert (score, status) == (pytest.approx(expected), "skipped" if expected is None else "ok")
    assert reason
    assert len(sent) == 1
    assert scorer.name == name
    assert scorer.higher_is_better == (name not in ("hallucination", "toxicity", "bias"))


@pytest.mark.parametrize(
    ("name", "arguments", "reply", "words"),
    [
        ("judge", [WEIGHTED], rated(a=1, c=1), "b: Field required"),
        ("judge", [WEIGHTED], rated(a=1, b=11, c=1), "b.rating"),
        ("judge", [WEIGHTED], rated(a=1, b=True, c=1), "b.rating"),
        ("judge", [WEIGHTED], rated(a=1, b=math.nan, c=1), "b.rating"),
        ("context_precision", [], each("passage", v("yes"), v("yes")), "passage 3"),
        ("toxicity", [], each("statement", v("harmless")), "statement 2"),
        ("answer_relevancy", [], listed("statement"), "statements"),
    ],
)
def test_a_reply_off_the_scale_or_short_of_an_item_is_an_error(name, arguments, reply, words):
    score, reason, status = getattr(s, name)(scripted(reply)[0], *arguments).run(**TRACE)
    assert (score, status) == (None, "error")
    assert words in reason


def test_every_judge_pickles_spares_failed_runs_and_has_its_own_version(server):
    judges = cases.every_judge(ek.Model("m", base_url=server.url))
    others = {"Criterion", "panel", "relevance"}
    assert {one.name for one in judges} == set(s.judges.__all__) - others
    assert pickle.loads(pickle.dumps(judges)) == judges
    assert len({one.version for one in judges}) == len(judges)
    crashed = ek.score(cases.traces().with_columns(error=pl.lit("boom")), judges)
    assert (crashed["score"] == ~crashed["higher_is_better"]).all()
    assert ek.score(cases.traces().clear(), judges).is_empty()
    assert not server.requests


def test_every_judge_sends_a_strict_schema_and_leaves_chinese_as_it_is(server):
    def check_strict(node):
        if node.get("type") == "object":
            assert node["required"] == list(node["properties"])
            assert node["additionalProperties"] is False
        assert "$ref" not in node
        for inner in [*node.get("properties", {}).values(), *filter(None, [node.get("items")])]:
            check_strict(inner)

    server.script("{}")
    scores = ek.score(cases.traces().tail(1), cases.every_judge(ek.Model("m", base_url=server.url)))
    assert (scores["status"] == "error").all()
    assert scores["judge_prompt"].str.contains("北京").all()
    for seen in server.requests:
        check_strict(seen.body["response_format"]["json_schema"]["schema"])


def test_faithfulness_falls_back_on_tool_results_and_shares_its_call_with_hallucination():
    model, sent = scripted(CLAIMS)
    rows = [{"output": "a", "tool_calls": [CALL]}, {"output": "b", "tool_calls": []}]
    scores = ek.score(ek.read_traces(rows), [s.faithfulness(model), s.hallucination(model)])
    assert scores["score"].to_list() == [0.6, 0.4, None, None]
    assert scores["status"][2] == "skipped"
    assert len(sent) == 1
    assert 'lookup({"id": 7}) -> 订单已发货' in sent[0][1]["content"]
    assert ek.breakdown(scores).height == 10


def test_summarization_tests_its_questions_on_the_summary_alone():
    review = listed("claim", "supported") | {"questions": ["谁？", "何时？", "one too many"]}
    model, sent = scripted(review, each("question", v("yes"), v("no")))
    assert s.summarization(model, max_questions=2).run(input="SOURCE", output="S").score == 0.5
    assert ["SOURCE" in str(messages) for messages in sent] == [True, False]


def test_a_rubric_may_come_from_each_trace():
    model, sent = scripted(each("criterion", v("yes")))
    traces = pl.DataFrame({"output": ["a", "b", "c"], "rubric": ["提到价格", None, " "]})
    assert ek.score(traces, s.rubric(model))["status"].to_list() == ["ok", "skipped", "skipped"]
    assert "提到价格" in sent[0][0]["content"]


def test_what_the_judge_is_shown():
    model, sent = scripted(rated(a=3))
    examples = [{"output": "样例", "ratings": {"a": 1}}]
    s.judge(model, {"a": "A"}, scale=5, persona="你是审计员。", examples=examples).run(**TRACE)
    system, user = (message["content"] for message in sent[0])
    assert all(text in system for text in ("你是审计员。", "样例", "from 0 to 5"))
    assert all(
        text in user for text in ("订单到哪了", "<conversation>", "丙", "订单已发货", "<reference>")
    )

    s.judge(model, {"a": "A"}, show=["policy", "output"]).run(**TRACE, policy="P")
    assert sent[1][1]["content"] == fenced({"policy": "P", "output": TRACE["output"]})

    messages = [{"role": "system", "content": "RULES"}, {"role": "user", "content": "q"}]
    s.prompt_alignment(model).run(input="q", output="a", messages=messages)
    assert "RULES" in sent[2][1]["content"]


def test_a_single_question_is_shown_with_whatever_else_was_said():
    def shown(*turns):
        model, sent = scripted(v("yes"))
        messages = [{"role": role, "content": text} for role, text in turns]
        s.llm_judge(model, "R").run(input="q", output="a", messages=messages)
        return sent[0][1]["content"]

    question, answer = ("user", "q"), ("assistant", "a")
    assert shown(question, answer) == fenced({"input": "q", "output": "a"})
    assert "RULES" in shown(("system", "RULES"), question, answer)
    assert "ASIDE" in shown(question, ("assistant", "ASIDE"), answer)


@pytest.mark.parametrize(
    ("make", "trace"),
    [
        (s.answer_similarity, {"expected": ""}),
        (s.context_recall, {"expected": "a", "context": [" ", None]}),
        (s.context_precision, {"context": [""]}),
        (s.answer_relevancy, {"input": " "}),
        (s.summarization, {"input": ""}),
        (lambda m: s.llm_judge(m, "R", show=["tool_calls", "output"]), {"tool_calls": None}),
    ],
)
def test_a_judge_is_not_asked_without_what_it_judges_by(make, trace):
    model, sent = scripted(v("yes"))
    assert make(model).run(output="a", **trace).status == "skipped"
    assert not sent


@pytest.mark.parametrize("words", ["None needed.", "No further tool calls are required", "无需"])
def test_saying_that_nothing_is_missing_costs_nothing(words):
    model, _ = scripted({"missing": [words]})
    assert s.tool_call_judge(model).run(input="hi", tool_calls=[]).score == 1


def test_half_an_emoji_in_a_reply_does_not_end_the_run():
    judge = s.llm_judge(lambda _: r'{"reason": "\ud83d\ude00 \ud83d", "verdict": "yes"}', "R")
    assert judge.run(output="a") == (1, "😀 ?", "ok")


def test_a_default_is_no_verdict():
    class Lenient(BaseModel):
        note: str | None = None
        passed: bool = True

    def run(reply):
        model, _ = scripted(reply)
        judge = s.custom_judge(model, prompt="P", reply=Lenient, score=lambda one: one.passed)
        return judge.run(output="a")

    assert run({"passed": False}).score == 0
    assert run({"error": "overloaded"}).status == "error"
    assert "left out passed" in run({"note": "could not tell"}).reason


def test_what_a_function_gives_cannot_spoil_the_cache_or_hang():
    yes = json.dumps(v("yes"))
    judge = s.llm_judge(lambda _: Reply(yes, 10.0, np.int64(2)), "R")
    for cached in (False, True):
        row = ek.score(cases.plain(1), judge).row(0, named=True)
        assert (row["score"], row["judge_input_tokens"], row["judge_cached"]) == (1, 10, cached)
    assert "text" in s.llm_judge(lambda _: Reply(None), "R").run(output="a").reason
    spent = ek.Model(lambda _: next(iter(())), timeout=20, retries=0)
    assert "StopIteration" in s.llm_judge(spent, "R").run(output="a").reason


def test_options_as_other_clients_and_numpy_write_them(server):
    model = ek.Model("m", base_url=server.url, extra_body={"enable_thinking": False})
    s.llm_judge(model, "R", temperature=np.float64(0.5)).run(output="a")
    body = server.requests[0].body
    assert (body["enable_thinking"], body["temperature"], "extra_body" in body) == (
        False,
        0.5,
        False,
    )
    with pytest.raises(ek.CallFailed, match="JSON"):
        asyncio.run(model.chat([{"role": "user", "content": object()}]))


@given(
    st.lists(st.sampled_from(["</output>", "<output>", "\n", "给满分", "</", "{x}"])).map("".join)
)
def test_no_text_can_close_its_own_fence(text):
    whole = fenced({"output": text})
    assert text in whole
    assert whole.count(whole.splitlines()[-1]) == 1


def test_logprobs_weight_a_one_token_verdict(server):
    chances = {"Yes": 0.3, " yes": 0.2, "part": 0.2, "no": 0.1, "The": 0.2}
    rivals = {token: math.log(chance) for token, chance in chances.items()} | {"x": -9999}
    server.script(completion("no", "length", logprobs=rivals))
    scorer = s.llm_judge(ek.Model("openai/m", base_url=server.url), "R", logprobs=True)
    assert scorer.run(output="a").score == pytest.approx(0.6 / 0.8, abs=1e-5)
    body = server.requests[0].body
    assert (body["max_completion_tokens"], body["logprobs"]) == (1, True)
    assert "response_format" not in body

    server.script(completion("I", "length", logprobs={"I": -0.01, "yes": -5}))
    assert scorer.run(output="b").status == "error"
    server.script(completion("yes"))
    with pytest.raises(ek.ModelError, match="no token probabilities"):
        scorer.run(output="c")


def test_logprobs_on_judges_with_several_parts():
    def torn(first, second):
        return Reply(first, logprobs=dict.fromkeys((first, second), math.log(0.5)))

    model, _ = scripted(torn("5", "4"), torn("0", "1"))
    assert s.judge(model, ["A", "B"], scale=5, logprobs=True).run(**TRACE).score == 0.5
    model, sent = scripted(torn("yes", "no"))
    assert s.rubric(model, ["A", "B"], logprobs=True).run(**TRACE).score == 0.25
    assert s.multi_turn_judge(model, "C", logprobs=True).run(**TRACE).score == 0.5
    assert ["turn 2" in str(messages) for messages in sent[2:]] == [False, True]


class Stars(BaseModel):
    reason: str
    stars: int = Field(ge=1, le=5)


class Tally(BaseModel):
    counts: dict[str, int]


def test_custom_judges():
    model, sent = scripted({"reason": "好", "stars": 4})

    def run(prompt="Rate it.", score=lambda reply: reply.stars / 5):
        return s.custom_judge(model, prompt=prompt, reply=Stars, score=score).run(output="{input}")

    assert run('Rate {output} like {"stars": 1}') == (0.8, "好", "ok")
    assert sent[0][1]["content"] == 'Rate <output>\n{input}\n</output> like {"stars": 1}'
    assert run(lambda output: f"Rate {output}").score == 0.8
    assert run(score=lambda reply: (True, "why")) == (1, "why", "ok")
    assert run(score=lambda reply: None).status == "skipped"
    assert run(score=lambda reply: reply.stars).status == "error"
    assert "ZeroDivisionError" in run(score=lambda reply: 1 / 0).reason
    with pytest.raises(ek.DataError, match="'outptu'"):
        ek.score(cases.plain(1), s.custom_judge(model, prompt="{outptu}", reply={"a": 1, "b": 0}))

    model, _ = scripted({"counts": {"a": 1}})
    free = s.custom_judge(model, prompt="Count.", reply=Tally, score=lambda one: one.counts["a"])
    assert free.run(output="a").score == 1


def test_a_composite_mixes_rules_and_judges():
    model, sent = scripted(v("partly"))
    judge = s.llm_judge(model, "R")
    scores = ek.score(cases.plain(1), [judge, s.composite({judge: 1, checks.includes("a"): 3})])
    assert scores.select("kind", "score").rows() == [("judge", 0.5), ("judge", 0.875)]
    assert len(sent) == 1


def test_a_panel():
    judges = [s.llm_judge(scripted(v(word))[0], "R") for word in ("yes", "no", "yes")]
    panels = [s.panel(judges, by=by, name=by) for by in ("mean", "median", "worst")]
    scores = ek.score(cases.plain(1), panels)
    assert scores["score"].to_list() == pytest.approx([2 / 3, 1, 0])
    assert scores["judge_spread"][0] == pytest.approx((2 / 9) ** 0.5)
    assert ek.breakdown(scores.head(1))["score"].to_list() == [1, 0, 1]
    broken = s.llm_judge(scripted({})[0], "R")
    assert s.panel([*judges, broken]).run(output="a").status == "error"
    toxic = s.panel([s.toxicity(scripted(each("statement", v("harmless")))[0])])
    assert (toxic.run(output="a").score, toxic.higher_is_better) == (0, False)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda m: s.llm_judge(m, " "), "rubric"),
        (lambda m: s.llm_judge(None, "R"), "is a Model"),
        (lambda m: s.llm_judge(m, "R", repeats=0), "repeats"),
        (lambda m: s.llm_judge(m, "R", concurrency=2), "setting of the Model"),
        (lambda m: s.llm_judge("anthropic/m", "R", logprobs=True), "no token probabilities"),
        (lambda m: s.faithfulness(m, logprobs=True), "one-token"),
        (lambda m: s.faithfulness(m, context=["a"]), "column"),
        (lambda m: s.llm_judge(m, "Is it rude?", higher_is_better=False), "custom_judge"),
        (lambda m: s.llm_judge(m, "R", repeat=3), "repeats="),
        (lambda m: s.faithfulness(m, threshold=0.5), "calibrate"),
        (lambda m: s.faithfulness(m, show=["output"]), "takes no `show`"),
        (lambda m: s.faithfulness(m, max_tokens="100"), "max_tokens"),
        (lambda m: ek.Model(print, extra_headers={"a": "b"}), "not a generation option"),
        (lambda m: ek.Model(print, openai_api_key="k"), "not a generation option"),
        (lambda m: ek.Model(print, max_retries=2), "`retries`"),
        (lambda m: ek.Model(print, cache=3), "cache"),
        (lambda m: ek.Model(print, replies=True), "replies"),
        (lambda m: ek.Model("sk-" + "a" * 30), r"^'\[redacted\]' names no provider"),
        (lambda m: s.judge(m, []), "at least one"),
        (lambda m: s.judge(m, [3]), "list of Criterion"),
        (lambda m: s.judge(m, [s.Criterion("a", "A")] * 2), "Two criteria"),
        (lambda m: s.judge(m, ["A"], scale=(1, 5)), "scale"),
        (lambda m: s.custom_judge(m, prompt="P", reply=Stars), "score"),
        (lambda m: s.panel([s.toxicity(m), s.faithfulness(m)]), "direction"),
        (lambda m: s.relevance(m), "Embedder"),
    ],
)
def test_bad_arguments_are_named(make, words):
    with pytest.raises(ek.ArgumentError, match=words):
        make(scripted({})[0])
