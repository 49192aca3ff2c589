import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek
from evalkit import scorers

CASES = [
    {"id": "a", "input": "hi", "expected": "HI", "level": 1},
    {"id": "b", "input": "退款", "expected": "好", "level": None},
    {"id": "c", "input": "bye", "expected": "BYE", "level": 3},
]
SHARES = {"dev": 0.7, "test": 0.3}


def test_the_fingerprint_ignores_order_and_file_format(tmp_path):
    frame = pl.DataFrame(CASES)
    frame.write_csv(tmp_path / "cases.csv", separator=";")
    frame.write_ndjson(tmp_path / "cases.jsonl")
    forms = [frame.reverse()[:, ::-1], pd.DataFrame(CASES), *tmp_path.iterdir()]
    assert {ek.dataset_version(form) for form in forms} == {ek.dataset_version(CASES)}
    assert ek.run(CASES, str, progress=False).dataset_version == ek.dataset_version(CASES)


@pytest.mark.parametrize("change", [{"input": "hi!"}, {"expected": "x"}, {"level": 2}, {"id": "z"}])
def test_any_change_to_a_case_changes_the_fingerprint(change):
    assert ek.dataset_version([CASES[0] | change, *CASES[1:]]) != ek.dataset_version(CASES)


def test_in_a_data_set_the_answer_is_the_right_one_and_no_column_is_taken_for_a_result():
    cases = [{"question": "1+1", "answer": "2", "model": "X200", "cost": "low"}]
    result = ek.run(cases, lambda question, model: "2", [scorers.exact_match()], progress=False)
    assert result.scores["score"].to_list() == [1]
    assert result.traces["model", "cost", "cost_usd"].rows() == [("X200", "low", None)]


def test_the_diff_names_each_case_and_column():
    new = [{"id": "d", "input": "new"}, CASES[1] | {"expected": "行", "level": 2}, CASES[2]]
    assert ek.diff_datasets(CASES, new).sort("sample_id").drop("suite").rows() == [
        ("a", "removed", None, "hi"),
        ("b", "changed", ["expected", "level"], "退款"),
        ("d", "added", None, "new"),
    ]
    assert ek.diff_datasets(CASES, pd.DataFrame(CASES[::-1])).empty


def test_compare_runs_says_when_the_cases_changed():
    changed = [CASES[0] | {"expected": "other"}, *CASES[1:]]
    scores = pl.concat(
        ek.run(cases, {name: lambda q: q}, [scorers.exact_match()], progress=False).scores
        for name, cases in (("v1", CASES), ("v2", changed))
    )
    assert "changed" in ek.compare_runs(scores, baseline="v1", candidate="v2").finding


@given(st.lists(st.text(), min_size=1, max_size=30), st.lists(st.text(), max_size=30))
def test_a_sample_keeps_its_part_as_others_come_and_go(ids, others):
    alone = ek.split(pl.DataFrame({"sample_id": ids}), SHARES)
    among = ek.split(pl.DataFrame({"sample_id": others + ids[::-1]}), SHARES)
    dev, test = (set(among[name]["sample_id"]) for name in SHARES)
    assert set(alone["dev"]["sample_id"]) <= dev and set(alone["test"]["sample_id"]) <= test
    assert not dev & test and sum(map(len, alone.values())) == len(ids)


def test_parts_are_near_their_shares_and_independent_of_sampling():
    cases = pd.DataFrame({"id": range(2000), "input": "q"})
    test = ek.split(cases, SHARES)["test"]
    assert 540 < len(test) < 660
    assert set(test.sample_id) != set(ek.split(cases, SHARES, seed=1)["test"].sample_id)
    scores = ek.score(test.assign(output="x"), [ek.checks.includes("x").sample(0.5)])
    assert 0.42 < (scores.status == "ok").mean() < 0.58


@pytest.mark.parametrize("shares", [{"a": 70, "b": 30}, {"a": 1.5, "b": -0.5}, {}, 0.3])
def test_shares_must_add_up(shares):
    with pytest.raises(ek.ArgumentError, match="`shares`"):
        ek.split(CASES, shares)


@pytest.fixture(scope="module")
def traces():
    look = ek.step(ek.tool(lambda word: word.upper(), name="look"), name="think")
    agent = lambda input: look(input) if input != "crash" else 1 / 0  # noqa: E731
    return ek.run(["bye", "new", "crash"], agent, trials=2, progress=False).traces


def test_promoted_traces_are_cases_without_their_results(traces):
    cases = ek.promote(traces)
    assert cases.columns == ["sample_id", "input", "promoted_from"]
    assert cases["input"].to_list() == ["bye", "new", "crash"]


def test_accepted_traces_join_a_data_set_that_can_be_saved_and_run(traces, tmp_path):
    chosen = traces.filter(pl.col("step").is_null(), input="new")["trace_id"]
    grown = ek.promote(traces, chosen, into=CASES, accept=True)
    ek.write(grown, tmp_path / "cases.jsonl")
    assert ek.diff_datasets(CASES, tmp_path / "cases.jsonl")["change", "input"].rows() == [
        ("added", "new")
    ]
    assert grown["expected_tools"][3].to_list() == [{"name": "look", "args": '{"word":"new"}'}]
    assert ek.promote(traces, chosen, into=grown).height == 4
    rerun = ek.run(grown, lambda q: q.upper(), [scorers.exact_match()], progress=False)
    assert rerun.scores["score"].to_list() == [1, 0, 1, 1]


def test_a_failed_or_unknown_trace_is_refused(traces):
    with pytest.raises(ek.DataError, match="can't be accepted"):
        ek.promote(traces, accept=True)
    with pytest.raises(ek.DataError, match="'nope'"):
        ek.promote(traces, "nope")
