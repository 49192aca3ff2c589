import json
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit import checks
from evalkit import scorers as s
from tests.scoring.examples import call, one, scores_of

NAMES = st.sampled_from(["a", "b", "查"])
MADE = st.builds(
    call, NAMES, st.sampled_from([{"x": 1}, {"x": 2}]), failed=st.booleans(), answered=st.booleans()
)
EXPECTED = st.builds(call, NAMES, st.sampled_from([None, {"x": 1.0}, {"x": 2}]))
TRACES = st.lists(
    st.fixed_dictionaries(
        {"tool_calls": st.lists(MADE, max_size=6), "expected_tools": st.lists(EXPECTED, max_size=5)}
    ),
    min_size=1,
    max_size=12,
)


def matches(made, expected, args):
    """The longest common subsequence, the largest pairing, and the matches in place."""

    def fits(i, j):
        stated = expected[j]["args"] if args else None
        same = stated is None or json.loads(stated) == json.loads(made[i]["args"])
        return made[i]["name"] == expected[j]["name"] and same

    @cache
    def in_order(i, j):
        if i == len(made) or j == len(expected):
            return 0
        return max(in_order(i + 1, j), in_order(i, j + 1), fits(i, j) + in_order(i + 1, j + 1))

    @cache
    def paired(i, free):
        if i == len(made):
            return 0
        return max(
            [paired(i + 1, free), *(1 + paired(i + 1, free - {j}) for j in free if fits(i, j))]
        )

    in_place = sum(fits(i, i) for i in range(min(len(made), len(expected))))
    return in_order(0, 0), paired(0, frozenset(range(len(expected)))), in_place


@given(TRACES, st.booleans(), st.booleans())
def test_accuracy_agrees_with_brute_force(traces, args, drop_errors):
    wanted = []
    for trace in traces:
        made = [c for c in trace["tool_calls"] if not (drop_errors and c["is_error"])]
        m, n = len(made), len(trace["expected_tools"])
        in_order, paired, in_place = matches(made, trace["expected_tools"], args)
        wanted.append(
            {
                "lcs": in_order / max(m, n) if m + n else 1,
                "unordered": 2 * paired / (m + n) if m + n else 1,
                "exact": in_place == m == n,
                "subset": paired == m,
                "superset": paired == n,
                "steps relaxed": in_order / n if n else m == 0,
                "steps unordered": paired / n if n else m == 0,
                "steps strict": max(0, in_place - max(0, m - n) / 2) / n if n else m == 0,
            }
        )
    options = {"args": args, "drop_errors": drop_errors}
    scorers = [
        s.trajectory_accuracy(mode[6:], name=mode, **options)
        if mode.startswith("steps")
        else s.tool_call_accuracy(mode, name=mode, **options)
        for mode in wanted[0]
    ]
    flat = [float(score) for row in wanted for score in row.values()]
    assert scores_of(scorers, *traces) == pytest.approx(flat)


@given(TRACES)
def test_conduct_agrees_with_plain_python(traces):
    def recovered(calls, same_tool):
        later = [
            any(
                c["answered"] and not c["is_error"] and (not same_tool or c["name"] == bad["name"])
                for c in calls[place:]
            )
            for place, bad in enumerate(calls)
            if bad["is_error"]
        ]
        return sum(later) / len(later) if later else 1

    def ordered(calls):
        names = (c["name"] for c in calls)
        return all(name in names for name in "aba")

    oracles = {
        s.recovery(): lambda calls: recovered(calls, False),
        s.recovery(True, name="same"): lambda calls: recovered(calls, True),
        s.trajectory_validity(): lambda calls: (
            sum(c["answered"] or c["is_error"] for c in calls) / len(calls) if calls else 1
        ),
        checks.no_tool_errors(): lambda calls: all(c["answered"] > c["is_error"] for c in calls),
        checks.called_tool("查", 2): lambda calls: sum(c["name"] == "查" for c in calls) >= 2,
        checks.did_not_call("a"): lambda calls: all(c["name"] != "a" for c in calls),
        checks.tool_order(["a", "b", "a"]): ordered,
        checks.max_tool_calls(2): lambda calls: len(calls) <= 2,
        checks.used_no_tools(): lambda calls: not calls,
    }
    wanted = [float(oracle(t["tool_calls"])) for t in traces for oracle in oracles.values()]
    assert scores_of(list(oracles), *traces) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("scorer", "made", "expected", "score"),
    [
        (s.tool_call_accuracy("unordered"), ["ping", "ping"], ["ping", "ping"], 1),
        (s.tool_call_accuracy(), ["lookup", "wipe_account"], ["lookup"], 0.5),
        (s.tool_call_accuracy(args=True), [], [call("refund", {"id": 1})], 0),
        (s.tool_call_accuracy(args=True), [call("a")], [call("a", {})], 1),
        (s.tool_call_accuracy(args=True), [call("a", "{broken")], [call("a", {})], 0),
        (s.tool_call_accuracy(drop_errors=True), [call("pay", failed=True)], ["pay"], 0),
        (s.tool_call_accuracy(only="book_*"), ["think", "book_a"], ["book_a", "look"], 1),
        (s.tool_call_accuracy(ignore=["think", "x[1]"]), ["think", "a", "x[1]"], ["a"], 1),
        (s.trajectory_accuracy(), [call("a", {"x": 1, "y": 2})], [call("a", {"y": 2, "x": 1})], 1),
        (s.trajectory_accuracy(), [call("a", {"x": 1})], [call("a", {"x": 2})], 0),
        (s.trajectory_accuracy(), list("BCDA"), list("ABCD"), 0.75),
        (s.trajectory_accuracy(), [call("x", failed=True)] * 3, ["a"], 0),
        (s.trajectory_accuracy(allow_repeats=False), list("aaabxx"), list("aab"), 0.8),
        (s.trajectory_accuracy(forbidden="drop_*"), ["a", "drop_table"], ["a"], 0),
        (checks.called_tool("pay", drop_errors=True), [call("pay", failed=True)], [], 0),
    ],
)
def test_example(scorer, made, expected, score):
    assert one(scorer, tool_calls=made, expected_tools=expected)["score"] == pytest.approx(score)


def test_reasons_name_the_calls():
    def reason(made, expected, **options):
        return one(s.tool_call_accuracy(**options), tool_calls=made, expected_tools=expected)[
            "reason"
        ]

    assert reason(["quote"], ["pay"]) == "Missing: pay. Extra: quote."
    assert "another order" in reason(["a", "b"], ["b", "a"])
    assert "failed" in reason([call("pay", failed=True)], ["pay"])
    assert reason(["a"] * 10_000, []) == "Extra: a, a, a, a, a, a, a, a and 9992 more."
    with_args = reason([call("pay", {"n": 1})], [call("pay", {"n": 2})], args=True)
    assert with_args == 'Missing: pay({"n":2}). Extra: pay({"n":1}).'


@pytest.mark.parametrize(
    "scorer", [s.recovery(), checks.no_tool_errors(), s.tool_call_accuracy(drop_errors=True)]
)
def test_unknown_error_flags_are_not_taken_for_successes(scorer):
    row = one(scorer, tool_calls=[call("a", failed=None)], expected_tools=["a"])
    assert row["status"] == "skipped"
    assert "tool_error=" in row["reason"]


def test_an_unanswered_call_fails_even_without_flags():
    calls = [call("a", failed=None), call("b", failed=None, answered=False)]
    assert one(checks.no_tool_errors(), tool_calls=calls)["score"] == 0
