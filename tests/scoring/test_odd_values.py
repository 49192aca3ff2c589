import asyncio

import polars as pl
import pytest

import evalkit as ek


def test_a_function_that_is_cancelled_fails_only_its_row():
    @ek.scorer
    async def flaky(output):
        if output == "a":
            raise asyncio.CancelledError
        return 1

    scores = ek.score(pl.DataFrame({"output": ["a", "b"]}), [flaky])
    assert scores["status"].to_list() == ["error", "ok"]


@pytest.mark.parametrize("expected", ["a\ud83d", ["a\ud83d"]])
def test_half_an_emoji_can_be_scored(expected):
    half = "a\ud83d"
    more = {
        "note": half,
        "extra": {"k": [half]},
        "tool_calls": [{"name": "f", "args": {"q": half}}],
    }
    assert ek.scorers.exact_match().run(output=half, expected=expected, **more).score == 1


def test_usage_given_as_text_is_read_and_nonsense_is_unknown():
    def agent(text):
        ek.record_usage(input_tokens="12", output_tokens="many", cost_usd="0.5")
        return text

    with pytest.warns(ek.EvalkitWarning, match="output_tokens"):
        traces = ek.run([{"input": "x"}], agent, progress=False).traces
    row = traces.select("input_tokens", "output_tokens", "cost_usd", "error").row(0)
    assert row == (12, None, 0.5, None)
