import pytest

import evalkit as ek
from evalkit import scorers as s
from evalkit.models import client
from evalkit.models.providers import PROVIDERS
from tests.judges.server import Server


@pytest.fixture(autouse=True)
def no_real_keys(monkeypatch):
    for provider in PROVIDERS.values():
        for variable in filter(None, (*provider.key_variables, provider.url_variable)):
            monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def short_backoff(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF", 0.001)


@pytest.fixture
def judge(server):
    """Makes an `llm_judge` on the server, from the settings of its Model."""

    def make(name="small", repeats=1, **settings):
        model = ek.Model(name, **{"base_url": server.url, **settings})
        return s.llm_judge(model, "The output is right.", repeats=repeats)

    return make
