import asyncio
import os
import runpy
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest

import evalkit as ek
from tests.scoring.examples import frame, one

NUMBERS = frame(*({"output": str(n), "n": n} for n in range(6)))


@pytest.mark.parametrize(
    ("returned", "score", "status"),
    [
        (0.25, 0.25, "ok"),
        (True, 1, "ok"),
        (np.False_, 0, "ok"),
        (np.float32(0.5), 0.5, "ok"),
        ((1, "why"), 1, "ok"),
        (None, None, "skipped"),
        ((None, "why"), None, "skipped"),
        (7, None, "error"),
        (float("nan"), None, "error"),
        ("0.5", None, "error"),
    ],
)
def test_what_a_function_may_return(returned, score, status):
    row = one(ek.scorer(lambda output: returned, name="f"), output="x")
    assert (row["score"], row["status"]) == (score, status)
    assert row["reason"] == "why" if isinstance(returned, tuple) else row["reason"]


def test_an_exception_costs_its_row_and_shows_no_secret(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "canary-12345678")

    def plain(n):
        if n == 1:
            raise KeyError("refused canary-12345678")
        return 1

    async def waiting(n):
        return plain(n)

    for function in (plain, waiting):
        scores = ek.score(NUMBERS, ek.scorer(function), progress=False)
        assert scores["score"].to_list() == [1, None, 1, 1, 1, 1]
        assert scores["reason"][1] == "KeyError: 'refused [redacted]'"


def test_a_reason_that_quotes_the_trace_shows_no_secret(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", key := "canary-12345678")
    quoting = [
        ek.scorer(lambda output: (1, output + "\ud83d"), name="function"),
        ek.scorer(pl.lit(1), reason=pl.col("output"), name="expression"),
        ek.scorers.guardrail_compliance([lambda text: f"saw {text}"]),
        ek.scorers.json_match({"type": "number"}),
        ek.scorers.tool_call_accuracy(args=True),
    ]
    made, wanted = ([{"name": "login", "args": {"key": value}}] for value in (key, "other"))
    traces = ek.read_traces([{"output": f'"{key}"', "tool_calls": made, "expected_tools": wanted}])
    scores = ek.score(traces, quoting, keep=None)
    assert scores["reason"].str.contains("[redacted]", literal=True).all()
    assert key not in scores.write_json()


def test_another_scorers_verdict_keeps_its_status():
    inner = ek.scorer(lambda n: 1 / (n - 1) ** 2, name="inner")
    scores = ek.score(NUMBERS, ek.scorer(lambda n: inner.run(n=n), name="outer"))
    assert scores.select("score", "status").rows()[:2] == [(1, "ok"), (None, "error")]


def test_a_model_that_cannot_be_used_stops_the_run():
    calls = []

    def plain(n):
        calls.append(n)
        raise ek.ModelError("bad key")

    async def waiting(n):
        return plain(n)

    for function in (plain, waiting):
        with pytest.raises(ek.ModelError):
            ek.score(NUMBERS, ek.scorer(function, concurrency=1))
    assert calls == [0, 0]


def test_parameters_are_columns():
    @ek.scorer(name="first")
    def function(output, expected: str, *, context=("none",), limit=3):
        return output == expected, f"{context[0]} {limit}"

    assert function.run(output="a", expected=["a", "b"]) == (1, "none 3", "ok")
    assert function.run(output="a", expected="b", context=["c"], limit=4) == (0, "c 4", "ok")
    assert function.run(output="a").status == "skipped"
    assert function("a", "a")[0] is True
    assert one(ek.scorer(lambda **row: row["n"] / 4, name="f"), n=1)["score"] == 0.25
    with pytest.raises(ek.DataError, match="'answer'"):
        ek.score(NUMBERS, ek.scorer(lambda answer: 1, name="f"))


def test_async_calls_overlap_up_to_a_bound_and_keep_their_order():
    running, most = set(), []

    @ek.scorer(concurrency=3)
    async def slow(n):
        running.add(n)
        most.append(len(running))
        await asyncio.sleep((6 - n) / 500)
        running.remove(n)
        return n / 10

    assert ek.score(NUMBERS, slow, progress=False)["score"].to_list() == [n / 10 for n in range(6)]
    assert max(most) == 3


def test_a_hang_costs_its_row():
    @ek.scorer(timeout=0.05)
    async def hangs(n):
        return await asyncio.sleep(60) if n == 5 else 1

    scores = ek.score(NUMBERS, hangs, progress=False)
    assert scores["status"].to_list() == ["ok"] * 5 + ["error"]
    assert "timeout=" in scores["reason"][5]


def test_expressions():
    rule = ek.scorer(
        pl.when(pl.col("n") > 0).then(pl.col("n") / 4), name="n", reason=pl.col("output")
    )
    scores = ek.score(NUMBERS, rule)
    assert scores["status"].to_list() == ["skipped", "ok", "ok", "ok", "ok", "error"]
    assert scores.select("score", "reason").row(2) == (0.5, "2")
    with pytest.raises(ek.DataError, match="String"):
        ek.score(NUMBERS, ek.scorer(pl.col("output"), name="text"))
    for nameless in (pl.col("n"), lambda n: n):
        with pytest.raises(ek.ArgumentError, match="name="):
            ek.scorer(nameless)


SOURCE = """
import re
import evalkit as ek

LIMIT = 5
WORDS = {"a", "b", "c"}
PATTERN = re.compile("x+")

def helper(text):
    return text.strip()

@ek.scorer
def rule(output, factor=1):
    '''Short and plain.'''
    short = len(helper(output)) < LIMIT
    plain = not WORDS & set(output) and not PATTERN.search(output)
    return short and plain, f"{factor:>3} {short!r}"
"""


def version_of(source, folder):
    path = folder / f"rules{len(list(folder.iterdir()))}.py"
    path.write_text(source)
    return next(v for v in runpy.run_path(path).values() if isinstance(v, ek.Scorer)).version


def test_version_is_the_same_in_every_process_and_python(tmp_path):
    assert version_of(SOURCE, tmp_path) == "b7c576e2f386"
    (tmp_path / "main.py").write_text(SOURCE + "print(rule.version)")
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, tmp_path / "main.py"], env=environment)
    assert printed.strip() == b"b7c576e2f386"


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("< LIMIT", "<= LIMIT", True),
        ("LIMIT = 5", "LIMIT = 6", True),
        ('"c"}', '"d"}', True),
        ("x+", "y+", True),
        ("strip", "lower", True),
        ("factor=1", "factor=2", True),
        ("@ek.scorer", "@ek.scorer(higher_is_better=False)", True),
        ("@ek.scorer", "@ek.scorer(name='other')", False),
        ("def rule", "def renamed", False),
        ("Short and plain.", "Reworded.", False),
        ("< LIMIT", "<  (LIMIT)  # a comment", False),
    ],
)
def test_version_follows_what_shapes_the_score(tmp_path, old, new, changes):
    edited = SOURCE.replace(old, new)
    assert (version_of(SOURCE, tmp_path) != version_of(edited, tmp_path)) == changes


def test_version_follows_closures_lambdas_and_objects():
    def over(limit):
        return lambda n: n > limit

    class Over:
        def __init__(self, limit):
            self.limit, self.calls = limit, 0

        def __call__(self, n):
            self.calls += 1
            return n > self.limit

    def at_least(limit, n):
        return n >= limit

    lambdas = [lambda n: n > 1, lambda n: n < 1]
    functions = [over(1), over(2), Over(1), Over(2), partial(at_least, 1), partial(at_least, 2)]
    scorers = [ek.scorer(f, name=str(n)) for n, f in enumerate(functions + lambdas)]
    versions = [scorer.version for scorer in scorers]
    assert len(set(versions)) == 8
    ek.score(NUMBERS, scorers)
    assert [scorer.version for scorer in scorers] == versions


def test_version_sees_a_changed_setting_but_not_running_state():
    limit, seen = 1, []

    @ek.scorer
    def over(n):
        seen.append(n)
        return n > limit

    first = ek.score(NUMBERS, over)["version"][0]
    assert ek.score(NUMBERS, over)["version"][0] == first
    limit = 2
    assert ek.score(NUMBERS, over)["version"][0] != first
