import functools

import polars as pl
import pytest
from typer.testing import CliRunner

import evalkit as ek
from evalkit.cli import app

run = functools.partial(ek.run, progress=False)


def echo(input):
    return input


def test_columns_named_like_a_runs_are_kept_and_drop_no_case():
    cases = [{"input": "q", "variant": "easy", "steps": 3, "error": "E42", "parent_id": "7"}]
    traces = run(cases, echo).traces
    kept = [f"{name}_original" for name in ("variant", "steps", "error", "parent_id")]
    assert traces.select("error", *kept).rows() == [(None, "easy", 3, "E42", "7")]


def test_a_dict_of_columns_is_not_suites():
    traces = run({"input": ["a", "b"], "expected": ["A", "B"]}, echo).traces
    assert traces.select("output", "expected").rows() == [("a", ["A"]), ("b", ["B"])]


def test_an_agent_is_not_run_on_an_input_that_no_case_has():
    cases = [{"id": 1, "ask": "a"}]
    with pytest.raises(ek.ArgumentError, match=r"no case has one.*ask"):
        run(cases, echo)
    assert run(cases, lambda ask: ask).traces["output"][0] == "a"


def test_a_parameter_may_have_the_name_that_the_data_set_used():
    traces = run([{"question": "a", "times": 2}], lambda times, question: question * times).traces
    assert traces["output"][0] == "aa"


def test_an_agents_own_keys_are_kept_and_do_not_fail_its_run():
    own = {"query": "a", "question": "b", "timestamp": "01/02/2024", "model": "m"}
    traces = run(["q"], lambda input: {"output": "x", "input": input, **own}).traces
    assert traces.select("error", "output", *own).row(0) == (None, "x", *own.values())
    assert "input_original" not in traces.columns


def test_traces_without_ids_are_split_as_traces():
    traces = pl.DataFrame({"input": ["q"], "output": ["a"], "variant": ["v1"]})
    assert ek.split(traces, {"all": 1})["all"].select(traces.columns).equals(traces)


def test_mistakes_with_steps_and_stores_name_the_way_out(tmp_path):
    store = ek.Store(tmp_path / "runs.db")
    run(["q"], echo, store=store)
    with pytest.raises(ek.ArgumentError, match="must be a dict"):
        run(["q"], echo, step_scorers=[ek.checks.includes("q")])
    with pytest.raises(ek.DataError, match="needs its `trace_id`"):
        store.add_labels([{"id": 1, "label": "pass"}])
    with pytest.raises(ek.ReadError, match=r"ek\.Store\(path\)"):
        ek.read_traces(store)


def test_the_command_reads_a_data_set_as_a_chinese_spreadsheet_saves_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases.csv").write_text("题目,答案\n你好,您好\n", encoding="gbk")
    (tmp_path / "echoing.py").write_text("def agent(input): return input")
    command = "run cases.csv -a echoing.py --encoding gbk --column input=题目"
    assert CliRunner().invoke(app, command.split()).exit_code == 0
    assert ek.Store("evalkit.db").traces().select("output", "expected").row(0) == ("你好", ["您好"])


def test_the_command_summarizes_ratings_on_their_scale(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rated.csv").write_text("id,grade,seconds\n1,4,12\n2,5,30\n")
    command = ["summarize", "rated.csv", "--scorer", "grade", "--scale"]
    assert "0.875" in CliRunner().invoke(app, [*command, "grade=1:5"]).output
    assert CliRunner().invoke(app, [*command, "grade=1-5"]).exit_code == 2
