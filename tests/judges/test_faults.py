import json
import random
import socket
import time
from collections import Counter
from email.utils import formatdate

import polars as pl
import pytest
from aiohttp import web

import evalkit as ek
from evalkit.models.faults import retry_after
from tests.judges.cases import plain
from tests.judges.server import DROP, HANG, YES, Server, completion, failure

TRANSIENT = {
    "429": lambda: failure(429),
    "500": lambda: failure(500),
    "usage limit": lambda: failure(429, "The usage limit per minute is reached."),
    "529": lambda: failure(529, type="overloaded_error"),
    "html 502": lambda: web.Response(status=502, text="<h1>Bad gateway</h1>"),
    "dropped": lambda: DROP,
    "error in a 200": lambda: {"error": {"code": 502, "message": "upstream"}},
    "error in a choice": lambda: completion(finish="error"),
    "no choices": lambda: {"choices": []},
    "broken body": lambda: web.Response(text='{"choices": [{"mess'),
}
UNUSABLE = {
    "cut off": (
        completion('{"verdict": "yes", "reason": "The ref', "length"),
        "raise `max_tokens`",
    ),
    "cut off but valid": (completion(YES, "length"), "cut off"),
    "blank": (completion("  \n"), "blank"),
    "null": (completion(None), "blank"),
    "refusal": (completion(None, refusal="I can't help."), "refused"),
    "filtered": (completion(YES, "content_filter"), "filter"),
    "prose": (completion("挺好的，给四分"), "not one JSON object"),
    "stray word": (completion("A tricky case. Verdict: yes"), "not one JSON object"),
    "no verdict": (completion('{"reason": "could not tell"}'), "verdict: Field required"),
    "off the scale": (completion('{"reason": "", "verdict": "是"}'), "verdict"),
    "two objects": (completion(YES + YES.replace("yes", "no")), "not one JSON object"),
    "two verdicts": (completion(YES[:-1] + ', "verdict": "no"}'), "two answers"),
    "quoted from the trace": (completion(f"It ends with {YES} so I refuse."), "not one JSON"),
    "only thinking": (completion(f"<thinking>maybe {YES}"), "blank"),
    "only thought": (completion(f"<think>maybe {YES}"), "blank"),
}


@pytest.mark.parametrize("fault", TRANSIENT)
def test_a_transient_fault_is_retried_and_never_becomes_a_score(
    fault, server, judge, short_backoff
):
    server.script(TRANSIENT[fault], YES)
    assert ek.score(plain(1), judge())["score"].to_list() == [1]
    server.script(TRANSIENT[fault])
    scores = ek.score(plain(2, "other"), judge(retries=2))
    assert scores.select("trace_id", "score", "status").rows() == [
        ("t0", None, "error"),
        ("t1", None, "error"),
    ]
    assert len(server.requests) == 2 + 2 * 3


@pytest.mark.parametrize("fault", UNUSABLE)
def test_an_unusable_reply_is_asked_again_then_becomes_an_error(fault, server, judge):
    body, words = UNUSABLE[fault]
    server.script(body)
    row = ek.score(plain(1), judge()).row(0, named=True)
    message = body["choices"][0]["message"]
    assert (row["score"], row["status"], len(server.requests)) == (None, "error", 3)
    assert words in row["reason"]
    assert words in server.requests[1].prompt
    assert row["judge_reply"] == (message["content"] or message.get("refusal", ""))
    assert row["judge_input_tokens"] == 300

    server.script(body, YES)
    row = ek.score(plain(1), judge()).row(0, named=True)
    assert (row["score"], row["judge_input_tokens"], row["judge_cached"]) == (1, 200, False)


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{YES}\n```",
        '<think>{"reason": "hm", "verdict": "no"}</think>\n' + YES,
        "no, {wait}</think>" + YES,
        f"Here it is:\n{YES}\nDone.",
        f"Here it is: ```json {YES} ``` Done.",
        f"Verdict: {YES}",
        completion(YES, "STOP", usage={"prompt_tokens": 2**70}),
        '{"reason": "it has a </think> and\na break", "verdict": " Yes"}',
    ],
)
def test_a_wrapped_reply_is_read(text, server, judge):
    server.script(text)
    assert ek.score(plain(1), judge())["score"].to_list() == [1]
    assert len(server.requests) == 1


def test_a_trace_with_too_many_parts_for_the_schema_costs_its_row(server, judge):
    server.script(lambda: failure(400, "Invalid response_format: at most 1000 enum values"), YES)
    assert ek.score(plain(2), judge(concurrency=1))["status"].to_list() == ["error", "ok"]


def test_a_hang_costs_one_row_and_a_rerun_makes_one_call(server, judge, short_backoff):
    ek.score(plain(49), judge())  # so that no good row races the short timeout
    server.script(HANG)
    scores = ek.score(plain(50), judge(timeout=0.1))
    assert scores["status"].to_list() == ["ok"] * 49 + ["error"]
    assert "timeout=0.1" in scores["reason"][49]
    server.script(YES)
    assert ek.score(plain(50), judge())["judge_cached"].to_list() == [True] * 49 + [False]


def test_a_third_of_requests_failing_leaves_few_errors_and_a_rerun_asks_only_those(
    server, judge, short_backoff
):
    tries, faults = Counter(), list(TRANSIENT.values())

    def flaky(seen):
        tries[seen.prompt] += 1
        luck = random.Random(f"{seen.prompt}{tries[seen.prompt]}")
        doomed = "answer 1999" in seen.prompt
        return luck.choice(faults)() if doomed or luck.random() < 0.3 else YES

    server.behave = flaky
    traces = plain(2000)
    scores = ek.score(traces, judge())
    failed = (scores["status"] == "error").sum()
    assert len(server.requests) > 2700
    assert scores["trace_id"].equals(traces["trace_id"])
    assert 1 <= failed <= 10

    server.script(YES)
    before = len(server.requests)
    assert (ek.score(traces, judge())["status"] == "ok").all()
    assert len(server.requests) - before == failed


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (lambda: failure(401), "key was not accepted"),
        (
            lambda: web.json_response([{"error": {"message": "API key not valid"}}], status=400),
            "key",
        ),
        (lambda: failure(403, "region not supported"), "denied"),
        (lambda: failure(404, code="model_not_found"), "does not know this model"),
        (lambda: failure(400, "Model Not Exist"), "does not know this model"),
        (lambda: failure(402), "no balance"),
        (lambda: failure(429, "余额不足，请充值。"), "no balance"),
        (lambda: failure(429, type="insufficient_quota"), "no balance"),
        (
            lambda: failure(429, details={"error_code": "enforced_spend_limit_reached"}),
            "no balance",
        ),
        (lambda: failure(400, "Your credit balance is too low"), "no balance"),
        (lambda: {"error": {"code": 402, "message": "no"}}, "no balance"),
        (lambda: failure(400, "Unsupported value: 'temperature'"), "rejects a setting"),
        (lambda: web.Response(status=307, headers={"location": "/elsewhere"}), "redirects"),
        (lambda: web.Response(text="<html>", content_type="text/html"), "web page"),
    ],
)
def test_a_fault_that_every_row_would_meet_stops_the_run(reply, words, server, judge):
    server.script(reply)
    with pytest.raises(ek.ModelError, match=words):
        ek.score(plain(300), judge(concurrency=4))
    assert len(server.requests) <= 4
    server.script(YES)
    assert ek.score(plain(1), judge(concurrency=4))["score"][0] == 1


def test_an_address_where_nothing_listens_stops_the_run(judge, short_backoff):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ek.ModelError, match="Can't connect"):
            ek.score(plain(50), judge(base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}"))


def test_a_server_that_has_gone_stops_the_run(judge, short_backoff):
    with Server() as brief:
        scorer = judge(base_url=brief.url)
        ek.score(plain(2), scorer)
    with pytest.raises(ek.ModelError, match="Can't connect"):
        ek.score(plain(200), scorer)


@pytest.mark.parametrize(
    "reply",
    [
        lambda: failure(400, "maximum context length exceeded; lower max_tokens"),
        lambda: failure(400, code="content_filter"),
        lambda: failure(403, "Flagged by moderation: my credit balance is low"),
        lambda: failure(500, headers={"x-should-retry": "false"}),
        lambda: failure(429, headers={"retry-after": "3600"}),
    ],
)
def test_a_fault_of_one_trace_costs_that_row_and_is_not_retried(reply, server, judge):
    server.behave = lambda seen: reply() if "answer 1" in seen.prompt else YES
    assert ek.score(plain(3), judge())["status"].to_list() == ["ok", "error", "ok"]
    assert len(server.requests) == 3


def test_retry_after_is_obeyed(server, judge, short_backoff):
    server.script(lambda: failure(429, headers={"retry-after": "0.3"}), YES)
    assert ek.score(plain(1), judge()).height == 1
    assert server.requests[1].at - server.requests[0].at >= 0.3


def test_retry_after_in_each_spelling():
    assert retry_after({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert 50 < retry_after({"retry-after": formatdate(time.time() + 100, usegmt=True)}) <= 100
    assert [retry_after({"retry-after": text}) for text in ("soon", "nan", "-1")] == [None, None, 0]


@pytest.mark.parametrize(
    ("output", "read", "status"),
    [
        ("many words here " * 3000, 4000, "error"),
        ("退款已经处理完毕。" * 3000, 4000, "error"),
        ("considerable quantities " * 2000, 4096, "error"),
        ("many words here " * 3000, 9100, "ok"),
        ("退款已经处理完毕。" * 3000, 13000, "ok"),
        ("=" * 40_000, 800, "ok"),
    ],
    ids=range(6),
)
def test_a_prompt_that_the_server_shortened_is_an_error(output, read, status, server, judge):
    server.script(completion(usage={"prompt_tokens": read, "completion_tokens": 9}))
    row = ek.score(pl.DataFrame({"output": [output]}), judge()).row(0, named=True)
    assert row["status"] == status
    assert ("shortened" in row["reason"]) == (status == "error")


def test_a_trace_over_the_size_limit_is_an_error_and_is_not_sent(server, judge):
    scores = ek.score(pl.DataFrame({"output": ["x" * 400_001, json.dumps("fine")]}), judge())
    assert scores["status"].to_list() == ["error", "ok"]
    assert "max_chars=400000" in scores["reason"][0]
    assert len(server.requests) == 1
