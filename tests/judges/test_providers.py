import asyncio
import json
import pickle

import pytest

import evalkit as ek
from evalkit import scorers as s
from evalkit.models.providers import PROVIDERS
from evalkit.models.reply import CallFailed, Reply
from tests.judges.cases import plain
from tests.judges.server import YES, completion

KEY = "key-for-tests-0001"


@pytest.mark.parametrize(
    ("name", "address", "variable", "header"),
    [
        ("openai", "https://api.openai.com/v1", "OPENAI_API_KEY", "authorization"),
        ("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "x-api-key"),
        ("azure", "https://mine.openai.azure.com/openai/v1", "AZURE_OPENAI_API_KEY", "api-key"),
        (
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "GEMINI_API_KEY",
            "authorization",
        ),
        ("deepseek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", "authorization"),
        ("doubao", "https://ark.cn-beijing.volces.com/api/v3", "ARK_API_KEY", "authorization"),
        ("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "authorization"),
    ],
)
def test_a_key_from_the_environment_goes_only_to_its_provider(
    name, address, variable, header, server, monkeypatch
):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com/")
    own = ek.Model(f"{name}/some-model").endpoint  # only inspected: nothing is sent to it
    with pytest.raises(ek.ModelError, match=variable):
        own.headers()
    monkeypatch.setenv(variable, f"{KEY}\n")
    assert own.url == address
    assert own.headers()[header].removeprefix("Bearer ") == KEY
    for other in (address.replace("https", "http"), "https://api.openai.com.example/v1"):
        assert header not in ek.Model(f"{name}/some-model", base_url=other).endpoint.headers()

    server.script({**completion(), "content": [{"type": "text", "text": "hi"}]})
    asyncio.run(ek.Model(f"{name}/some-model", base_url=server.url).chat("hi"))
    assert KEY not in str(server.requests)


@pytest.mark.parametrize(
    ("name", "limit", "json_mode"),
    [
        ("openai", "max_completion_tokens", "json_schema"),
        ("azure", "max_completion_tokens", "json_schema"),
        ("gemini", "max_tokens", "json_schema"),
        ("deepseek", "max_tokens", "json_object"),
        ("doubao", "max_tokens", None),
        ("openrouter", "max_tokens", "json_schema"),
        ("ollama", "max_tokens", "json_schema"),
    ],
)
def test_each_provider_gets_the_fields_it_knows(name, limit, json_mode, server, judge):
    assert ek.score(plain(1), judge(f"{name}/org/m", api_key=KEY, max_tokens=99))["score"][0] == 1
    (seen,) = server.requests
    assert seen.path == "/v1/chat/completions"
    assert seen.headers[PROVIDERS[name].key_header].endswith(KEY)
    assert (seen.body["model"], seen.body[limit]) == ("org/m", 99)
    assert seen.body.get("response_format", {}).get("type") == json_mode
    assert "temperature" not in seen.body
    assert "JSON" in seen.body["messages"][0]["content"]
    assert (seen.body.get("provider") == {"require_parameters": True}) == (name == "openrouter")


def test_anthropic(server):
    text = json.dumps({"tone": {"reason": "ok", "rating": 7}})
    answer = {
        "content": [{"type": "thinking", "thinking": "{}"}, {"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "usage": {
            "input_tokens": 10,
            "cache_read_input_tokens": 80,
            "cache_creation_input_tokens": 5,
            "output_tokens": 30,
        },
    }
    server.script(answer, {**answer, "stop_reason": "refusal"})
    model = ek.Model(
        "anthropic/claude-haiku-4-5", base_url=server.origin, api_key=KEY, concurrency=1
    )
    scores = ek.score(plain(2), s.judge(model, {"tone": "Polite."}))
    assert scores.select("score", "judge_input_tokens").rows() == [(0.7, 95), (None, 285)]
    assert 0 < scores["judge_cost_usd"][0] < model.cost(95, 30)
    seen = server.requests[0]
    assert (seen.path, seen.headers["x-api-key"]) == ("/v1/messages", KEY)
    assert "anthropic-version" in seen.headers
    assert "Polite." in seen.body["system"]
    assert [message["role"] for message in seen.body["messages"]] == ["user"]
    assert seen.body["max_tokens"] == 4096
    rating = seen.body["output_config"]["format"]["schema"]["properties"]["tone"]
    assert rating["properties"]["rating"] == {"type": "integer"}
    assert rating["additionalProperties"] is False


def test_an_older_azure_address_keeps_its_query(server, judge):
    address = f"{server.origin}/openai/deployments/d/chat/completions?api-version=2024-10-21"
    ek.score(plain(1), judge("azure/d", base_url=address, api_key=KEY))
    assert server.origin + server.requests[0].path == address


def test_an_option_set_to_none_is_left_out(server, judge):
    ek.score(plain(1), judge("compatible/openai/gpt-oss", response_format=None))
    assert server.requests[0].body.keys() == {"model", "messages"}
    assert server.requests[0].body["model"] == "openai/gpt-oss"


def test_chat_passes_options_counts_hidden_tokens_and_is_not_cached(server):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 40}
    server.script(completion("a", usage=usage), "b", completion("c", "length"))
    model = ek.Model("m", base_url=server.url, price=(1, 2), temperature=0.5)
    model = pickle.loads(pickle.dumps(model))
    assert asyncio.run(model.chat("hi", seed=3)) == Reply("a", 10, 30, 70e-6)
    assert asyncio.run(model.chat([{"role": "user", "content": "hi"}], seed=3)).text == "b"
    assert server.requests[0].body == server.requests[1].body
    assert (server.requests[0].body["seed"], server.requests[0].body["temperature"]) == (3, 0.5)
    with pytest.raises(CallFailed, match="cut off"):
        asyncio.run(model.chat("hi"))


def test_functions_as_models():
    loops = []

    async def waiting(messages):
        loops.append(asyncio.get_running_loop())
        return Reply(YES, input_tokens=7, output_tokens=3)

    def fragile(messages):
        return {"0": YES, "1": None}[messages[-1]["content"].split("answer ")[1][0]]

    async def main():
        scores = await ek.ascore(plain(1), s.llm_judge(ek.Model(waiting, price=1), "Right."))
        assert loops == [asyncio.get_running_loop()]
        return scores

    assert asyncio.run(main()).select("score", "judge_cost_usd").row(0) == (1, 1e-5)
    scores = ek.score(plain(3), s.llm_judge(fragile, "Right."))
    assert scores["score"].to_list() == [1, None, None]
    assert "NoneType" in scores["reason"][1]
    assert "KeyError" in scores["reason"][2]
    assert scores["judge_cost_usd"].null_count() == 3


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("gpt-4o", {}, "names no provider"),
        ("openai/", {}, "names no model"),
        ("azure/d", {}, "AZURE_OPENAI_ENDPOINT"),
        (3, {}, "not int"),
        ("m", {"base_url": "localhost:8000"}, "address such as"),
        ("m", {"base_url": "http://localhost:port"}, "address such as"),
        ("m", {"base_url": "http://me:pw@localhost"}, "no credentials"),
        ("openai/m", {"api_key": "a\nb"}, "line break"),
        ("openai/m", {"concurrency": 0}, "concurrency"),
        ("openai/m", {"requests_per_minute": -1}, "requests_per_minute"),
        ("openai/m", {"price": "cheap"}, "price"),
        ("openai/m", {"stream": True}, "stream"),
        ("openai/m", {"stop": object()}, "JSON data"),
    ],
)
def test_bad_settings_are_named(name, settings, words):
    with pytest.raises(ek.ArgumentError, match=words):
        ek.Model(name, **settings)
