import html
import json
import logging
import re
import traceback

import polars as pl
import pytest

import evalkit as ek
from evalkit import scorers as s
from evalkit.models.cache import cache_path
from evalkit.secrets import PATTERNS, python_pattern, redact, redact_column
from tests.judges.cases import plain
from tests.judges.server import failure

SHAPES = [
    "sk-" + "a1" * 12,
    "AKIA" + "A1" * 8,
    "ghp_" + "a" * 36,
    "glpat-" + "a" * 20,
    "AIza" + "a" * 35,
    "hf_" + "a" * 34,
    "xoxb-" + "1" * 12,
    "eyJ" + "a" * 9 + ".eyJ" + "b" * 9 + ".c",
    "Bearer " + "a" * 24,
    "-----BEGIN RSA PRIVATE" + " KEY-----\nabc\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize(("token", "pattern"), [*zip(SHAPES, PATTERNS.values(), strict=True)])
def test_token_shapes_are_removed_even_inside_chinese_text(token, pattern):
    text = f"密钥是{token}。"
    assert re.fullmatch(python_pattern(pattern), token)
    assert redact(text) == redact_column(pl.Series([text]))[0] == "密钥是[redacted]。"
    escaped = json.dumps([text, f'\n{token}"'])
    for cleaned in (redact(escaped), redact_column(pl.Series([escaped]))[0]):
        assert json.loads(cleaned) == ["密钥是[redacted]。", '\n[redacted]"']


def test_escaped_spellings_of_a_known_secret_are_removed(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", secret := 'p&ss"密码<1234>')
    assert redact(json.dumps(secret) + html.escape(secret)) == '"[redacted]"[redacted]'


def test_only_key_like_variables_are_removed(monkeypatch):
    monkeypatch.setenv("MY_SERVICE_TOKEN", "quiet-value-1")
    monkeypatch.setenv("MY_MAX_TOKENS", "100000000")
    monkeypatch.setenv("LOCAL_API_KEY", "none")
    kept = " 100000000 none task-" + "a" * 30
    assert redact("quiet-value-1" + kept) == "[redacted]" + kept


@pytest.mark.parametrize("source", ["argument", "environment"])
def test_a_canary_key_appears_nowhere(source, server, tmp_path, monkeypatch, caplog, capsys):
    canary = f"canary.{source}.7f3a9c"  # shaped like no known token
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("EVALKIT_RECORD", str(tmp_path / "used.jsonl"))
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.origin)
    if source == "environment":
        monkeypatch.setenv("AZURE_OPENAI_API_KEY", canary)
    model = ek.Model("azure/m", api_key=canary if source == "argument" else None, retries=0)
    scorer = s.llm_judge(model, "Right.")

    def echo(seen):
        key = seen.headers["api-key"]
        replies = [json.dumps({"reason": key, "verdict": "no"}), key, failure(500, key)]
        return [*replies, failure(401, key)][int(seen.prompt.split("question ")[1][0])]

    server.behave = echo
    scores = ek.score(plain(3, canary), scorer)
    assert scores["status"].to_list() == ["ok", "error", "error"]
    assert server.requests[0].headers["api-key"] == canary
    ek.export_replies(scores, tmp_path / "replies.jsonl")
    with pytest.raises(ek.ModelError) as caught:
        ek.score(plain(4).tail(1), scorer)

    files = [*cache_path().parent.iterdir(), *tmp_path.iterdir()]
    places = [
        scores.write_json(),
        repr([model, vars(model), vars(model.endpoint), scorer, vars(scorer)]),
        caplog.text,
        str(capsys.readouterr()),
        *traceback.format_exception(caught.value),
        *(file.read_bytes().decode(errors="replace") for file in files),
    ]
    assert not [place for place in places if canary in place]
    inner = traceback.TracebackException.from_exception(caught.value, capture_locals=True).stack[1:]
    assert not [(one.name, one.locals) for one in inner if canary in str(one.locals)]
