import sys
import time
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import pydantic
import pytest

import evalkit as ek
from evalkit.runs.identity import agent_version


@dataclass
class Settings:
    temperature: float


class Client(pydantic.BaseModel):
    temperature: float
    made_at: int = pydantic.Field(default_factory=time.perf_counter_ns)


class Bot:
    def __init__(self, temperature):
        self.temperature, self.calls = temperature, 0

    def __call__(self, input):
        self.calls += 1
        return str(self.temperature)


def holding(setting):
    return lambda input: str(setting)


@pytest.mark.parametrize(
    "make",
    [
        holding,
        lambda t: holding({"options": {"temperature": t}}),
        lambda t: holding([("temperature", t)]),
        lambda t: holding(Settings(t)),
        lambda t: holding(Client(temperature=t)),
        lambda t: holding(SimpleNamespace(temperature=t)),
        lambda t: holding(ek.tool(holding(t))),
        lambda t: lambda input, *, temperature=t: input,
        lambda t: partial(lambda input, options: input, options={"temperature": t}),
        Bot,
        lambda t: Bot(t).__call__,
    ],
)
def test_a_setting_counts_and_running_does_not(make):
    agent = make(0.2)
    before = agent_version(agent)
    agent("q")
    assert before == agent_version(agent) == agent_version(make(0.2)) != agent_version(make(0.9))


def test_a_setting_in_another_of_the_users_modules_counts(tmp_path, monkeypatch):
    (tmp_path / "bot_settings.py").write_text("TEMPERATURE = 0.2\nUNUSED = 1")
    monkeypatch.syspath_prepend(tmp_path)
    import bot_settings

    del sys.modules["bot_settings"]
    version = partial(agent_version, lambda input: bot_settings.TEMPERATURE)
    before = version()
    bot_settings.UNUSED = 2
    assert version() == before
    bot_settings.TEMPERATURE = 0.9
    assert version() != before


def stateful(api_key):
    cache, count, started = {}, 0, time.time()
    options = {"token": api_key, "max_tokens": 5}

    def remember(input):
        nonlocal count
        count += 1
        cache[input] = count

    def agent(input):
        remember(input)
        return f"{len(cache)} {count} {started} {len(options)} {len(api_key)}"

    return agent


def test_state_clocks_and_keys_do_not_defeat_resuming():
    used = stateful("refused")
    used("q")
    assert agent_version(used) == agent_version(stateful("accepted"))


def test_a_run_does_not_mix_temperatures(tmp_path):
    config = {"temperature": 0.2}
    run = partial(ek.run, agents=holding(config), store=tmp_path / "a.db", name="x", progress=False)
    run(["a"])
    config["temperature"] = 0.9
    with pytest.warns(ek.EvalkitWarning, match="agent has changed"):
        assert run(["a", "b"]).traces["output"].to_list() == [str(config)] * 2
