import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from genai_prices import Usage, calc_price

import evalkit as ek
from evalkit import checks
from evalkit import scorers as s
from evalkit.models.session import Session
from tests.judges import cases
from tests.judges.cases import plain
from tests.judges.server import YES, completion

CENT_A_CALL = (0, 500)  # the server reports 20 output tokens


def test_concurrency_is_shared_by_every_loop_and_thread(server, judge):
    server.delay = 0.02
    jobs = [
        lambda: ek.score(plain(12, "batch"), judge(concurrency=3)),
        lambda: asyncio.run(ek.ascore(plain(12, "live"), judge(concurrency=3))),
        lambda: asyncio.run(judge(concurrency=3).model.chat("agent")),
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda job: job(), jobs))
    assert len(server.requests) == 25
    assert server.peak <= 3


def test_a_worker_takes_its_share_of_the_slots(server, judge):
    async def paired(seen):
        while len(server.requests) < 2:
            await asyncio.sleep(0.005)
        await asyncio.sleep(0.02)
        return YES

    server.behave = paired
    session = Session(progress=False, workers=4)
    asyncio.run(ek.ascore(plain(10), judge(concurrency=8), session=session))
    assert server.peak == 2


def test_rows_keep_their_order_when_replies_do_not(server, judge):
    async def slow_first(seen):
        number = int(seen.prompt.split("answer ")[1][0])
        await asyncio.sleep([0.06, 0.01, 0.03][number])
        return YES.replace("fine", str(number))

    server.behave = slow_first
    assert ek.score(plain(3), judge())["reason"].to_list() == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("settings", "rows", "least"),
    [({"requests_per_minute": 1200}, 11, 0.5), ({"tokens_per_minute": 180_000}, 16, 0.5)],
)
def test_rate_limits_pace_the_requests(settings, rows, least, server, judge):
    start = time.monotonic()
    ek.score(plain(rows), judge(**settings))
    assert server.requests[-1].at - start >= least


def test_a_dollar_budget_stops_the_run_and_a_rerun_pays_for_the_rest(server, judge):
    with pytest.warns(ek.EvalkitWarning) as caught:
        scores = ek.score(plain(40), judge(price=CENT_A_CALL), budget_usd=0.25)
    assert "over budget_usd=0.25" in str(caught[0].message)
    assert "15 calls were not sent" in str(caught[-1].message)
    assert scores["judge_cost_usd"].sum() == pytest.approx(0.25)
    assert scores["status"].to_list() == ["ok"] * 25 + ["error"] * 15
    assert "budget_usd=0.25" in scores["reason"][-1]
    assert (ek.score(plain(40), judge(price=CENT_A_CALL))["status"] == "ok").all()
    assert len(server.requests) == 40


def test_a_budget_holds_when_replies_are_far_longer_than_guessed(server, judge):
    server.script(completion(usage={"prompt_tokens": 100, "completion_tokens": 2000}))
    with pytest.warns(ek.EvalkitWarning):
        scores = ek.score(plain(40), judge(price=CENT_A_CALL), budget_usd=3.5)
    assert scores["judge_cost_usd"].sum() == pytest.approx(3)


def test_a_token_budget_warns_first_and_keeps_results(server, judge):
    with pytest.warns(ek.EvalkitWarning) as caught:
        scores = ek.score(plain(20), judge(), budget_tokens=1250)
    assert "needs about" in str(caught[0].message)
    assert (scores["status"] == "ok").sum() == len(server.requests) == 10


def test_a_dollar_budget_on_an_unknown_price_is_refused_before_anything_is_paid(server, judge):
    with pytest.raises(ek.ArgumentError, match="price of small is unknown"):
        ek.score(plain(2), [judge("known", price=1).named("a"), judge()], budget_usd=1)
    assert not server.requests
    assert ek.score(plain(1), judge())["judge_cost_usd"][0] is None
    assert ek.score(plain(1), judge(price=CENT_A_CALL))["judge_cost_usd"][0] == 0.01


def test_list_prices():
    for read in (1234, 200_000, 200_001):  # this model costs more above 200,000 tokens
        usage = Usage(input_tokens=read, output_tokens=77, cache_read_tokens=500)
        listed = float(calc_price(usage, "gemini-2.5-pro", provider_id="google").total_price)
        assert ek.Model("gemini/gemini-2.5-pro").cost(read, 77, 500) == pytest.approx(listed)
    assert ek.Model("openai/gpt-4o-mini").cost(1_000_000, 1_000_000) == pytest.approx(0.75)
    assert ek.Embedder("openai/text-embedding-3-small").cost(1_000_000, 0) == pytest.approx(0.02)
    for name in ("deepseek/deepseek-chat", "gemini/gemini-2.5-flash", "openrouter/openai/gpt-4o"):
        assert ek.Model(name).cost(1000, 1000) > 0
    for name in ("openai/no-such-model", "ollama/qwen3", "doubao/ep-1"):
        assert ek.Model(name).cost(1000, 1000) is None


def test_an_estimate_sends_nothing_and_counts_what_is_left(server, judge):
    priced, unpriced = judge(price=(1, 2), repeats=2), judge("other").named("other").sample(0.5)
    ek.score(plain(3), priced)
    scorers = [checks.includes("a"), s.composite({priced: 1, unpriced: 1}), priced]
    first, second = ek.estimate(plain(10), scorers).rows(named=True)
    assert len(server.requests) == 6
    assert (first["scorer"], first["calls"], first["cached"]) == ("llm_judge", 14, 6)
    tokens = first["input_tokens"] + 2 * first["output_tokens"]
    assert first["cost_usd"] == pytest.approx(tokens / 1e6)
    assert second["cost_usd"] is None
    ek.score(plain(10), scorers)
    assert len(server.requests) == 6 + first["calls"] + second["calls"]


def test_an_estimate_needs_no_key_and_knows_shared_and_second_calls():
    model = ek.Model("openai/gpt-4o-mini")
    scorers = [s.faithfulness(model), s.hallucination(model), s.summarization(model)]
    table = ek.estimate(cases.traces().to_pandas(), scorers)
    assert isinstance(table, pd.DataFrame)
    assert list(table["calls"]) == [2, 0, 4]
    assert ek.estimate(plain(1), checks.includes("a")).is_empty()


def test_one_progress_bar_counts_cached_and_failed_calls_and_the_spend(server, judge, capsys):
    scorer = judge(price=CENT_A_CALL)
    ek.score(plain(2), scorer, progress=False)
    assert capsys.readouterr().err == ""
    server.behave = lambda seen: "?" if "answer 4" in seen.prompt else YES
    ek.score(plain(5), [scorer, judge("b", price=0).named("b")])
    shown = capsys.readouterr().err
    assert shown.count("\n") == 1
    assert "10/10" in shown
    assert "2 cached, 2 failed, $0.0500" in shown
