"""Opt-in: start llama.cpp's `llama-server` with a model, and set EVALKIT_TEST_SERVER to its URL."""

import os

import pytest

import evalkit as ek
from tests.judges import cases

URL = os.environ.get("EVALKIT_TEST_SERVER")
pytestmark = pytest.mark.skipif(not URL, reason="EVALKIT_TEST_SERVER is not set")


def model():
    url = URL or "http://127.0.0.1"
    return ek.Model("local", base_url=url, concurrency=1, temperature=0, max_tokens=500)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    "judge", cases.every_judge(model()) + cases.one_token_judges(model()), ids=lambda j: j.name
)
def test_a_real_model_gives_every_judge_a_usable_reply(judge):
    scores = ek.score(cases.traces(), judge, progress=False)
    print(*scores.select("score", "reason", "judge_reply").rows(), sep="\n")
    assert scores["status"].to_list() == ["ok", "ok"]
    assert scores["judge_input_tokens"].min() > 50
