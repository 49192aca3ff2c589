import functools
import signal
import subprocess
import sys

import pytest

import evalkit as ek
from evalkit import scorers

CASES = [{"id": f"c{n}", "input": f"q{n}", "expected": f"Q{n}", "level": n} for n in range(8)]
run = functools.partial(ek.run, progress=False, concurrency=1)


@pytest.fixture
def store(tmp_path):
    return ek.Store(tmp_path / "runs.db")


def counting(stop_at=None, prompt="Be brief."):
    calls = []

    @ek.step(scorers=[ek.checks.includes("q")])
    def think(text):
        return text

    def agent(input):
        calls.append(input)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return prompt and think(input).upper()

    return agent, calls


def test_an_interrupted_run_resumes_without_repeating_a_finished_case(store):
    agent, calls = counting(stop_at=4)
    with pytest.raises(KeyboardInterrupt):
        run(CASES, agent, [scorers.exact_match()], store=store)
    assert store.runs().select("n_traces", "finished_at").rows() == [(3, None)]

    resumed = run(CASES, agent, [scorers.exact_match()], store=store)
    assert calls == ["q0", "q1", "q2", "q3", "q3", "q4", "q5", "q6", "q7"]
    assert resumed.n_resumed == 3
    whole = run(CASES, agent, [scorers.exact_match()], name=resumed.name)
    for frame in ("traces", "scores"):
        got, wanted = (
            getattr(r, frame).drop("started_at", "duration_ms") for r in (resumed, whole)
        )
        assert got.equals(wanted.select(got.columns)) and got.width == wanted.width
    assert store.scores().height == 16
    assert store.runs()["dataset_version"].to_list() == [resumed.dataset_version]


def test_a_run_without_a_store_says_how_to_resume(caplog, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    agent, calls = counting(stop_at=4)
    with pytest.raises(KeyboardInterrupt):
        run(CASES, agent)
    path, name = caplog.records[0].args
    assert run(CASES, agent, store=path, name=name).n_resumed == 3
    assert len(calls) == 9


def test_concurrent_cases_are_each_on_disk_before_the_next_takes_their_place(store):
    started = []

    async def agent(input):
        started.append(input)
        return str(len(started) - store.traces().height)

    traces = run([f"q{n}" for n in range(20)], agent, store=store, concurrency=4).traces
    assert traces["output"].cast(int).max() == 4


def test_a_finished_run_is_repeated_unless_it_is_named(store):
    agent, calls = counting()
    names = [run(CASES, agent, store=store, name=name).name for name in (None, None, "x", "x")]
    assert len(calls) == 24
    assert store.runs()["run"].to_list() == names[:3]


def test_only_changed_and_new_cases_are_run_again(store):
    agent, calls = counting()
    run(CASES[:4], agent, [scorers.exact_match()], store=store, name="x")
    changed = [CASES[0], {**CASES[1], "expected": "other"}, {**CASES[2], "level": 9}, *CASES[3:5]]
    with pytest.warns(ek.EvalkitWarning, match="2 stored traces"):
        result = run(changed[::-1], agent, [scorers.exact_match()], store=store, name="x")
    assert calls[4:] == ["q4", "q2", "q1"]
    assert sorted(store.traces()["trace_id"]) == sorted(result.traces["trace_id"])
    assert store.scores().filter(scorer="exact_match")["score"].sum() == 4

    with pytest.warns(ek.EvalkitWarning):  # the earlier results were hidden, not lost
        assert run(CASES[:4], agent, store=store, name="x").n_resumed == 4


def test_more_trials_add_to_a_named_run(store):
    agent, calls = counting()
    run(CASES, agent, store=store, name="x")
    assert run(CASES, agent, store=store, name="x", trials=2).n_resumed == 8
    assert len(calls) == 16


def test_an_agent_with_another_prompt_reuses_nothing(store):
    run(CASES, counting()[0], store=store, name="x")
    assert run(CASES, counting()[0], store=store, name="x").n_resumed == 8
    with pytest.warns(ek.EvalkitWarning, match="agent has changed"):
        assert run(CASES, counting(prompt="Be kind.")[0], store=store, name="x").n_resumed == 0


def test_a_crash_is_a_result_and_is_not_tried_again(store):
    for _ in range(2):
        result = run(CASES[:1], lambda input: 1 / 0, store=store, name="x")
    assert (result.n_resumed, result.traces["error"].null_count()) == (1, 0)


def test_an_unwritable_store_is_refused_before_any_agent_runs(tmp_path):
    (tmp_path / "file").touch()
    agent, calls = counting()
    with pytest.raises(ek.StoreError, match=r"runs\.db"):
        run(CASES, agent, store=tmp_path / "file" / "runs.db")
    assert calls == []


SCRIPT = """
import os, sys, time
import evalkit as ek

def agent(input):
    print(input, flush=True)
    if input == "q3" and sys.argv[1:]:
        os.kill(os.getpid(), int(sys.argv[1]))
        time.sleep(60)
    return input

ek.run([f"q{n}" for n in range(6)], agent, store="runs.db", concurrency=1)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_process_that_was_stopped_resumes(tmp_path, name):
    def calls(*arguments):
        command = [sys.executable, "-c", SCRIPT, *arguments]
        default = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, preexec_fn=default)
        return done.stdout.decode().split()

    assert calls(str(getattr(signal, name).value)) == ["q0", "q1", "q2", "q3"]
    assert calls() == ["q3", "q4", "q5"]
