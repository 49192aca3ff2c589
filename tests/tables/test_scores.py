import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit.frames.schemas import SCORES
from tests.tables.samples import saved

WIDE = "id,em,gpt4,gpt4_reason,topic\n1,yes,9,good,tax\n2,no,3,,law\n"


def test_a_wide_table_with_a_scale(tmp_path):
    scores = ek.read_scores(
        saved(tmp_path, "a.csv", WIDE),
        scorers={"em": "rule", "gpt4": "judge"},
        scale={"gpt4": (1, 9)},
        lower_is_better=["gpt4"],
    )
    assert list(scores.schema.items())[: len(SCORES)] == list(SCORES.items())
    names = "sample_id scorer kind score higher_is_better scale_min scale_max reason topic"
    assert scores.select(names.split()).rows() == [
        ("1", "em", "rule", 1.0, True, None, None, None, "tax"),
        ("1", "gpt4", "judge", 1.0, False, 1.0, 9.0, "good", "tax"),
        ("2", "em", "rule", 0.0, True, None, None, None, "law"),
        ("2", "gpt4", "judge", 0.25, False, 1.0, 9.0, None, "law"),
    ]
    assert scores["version"].null_count() == 4
    assert_frame_equal(ek.read_scores(scores, scale={"gpt4": (1, 9)}), scores)


def test_a_failure_never_becomes_a_number():
    cells = [4, "Invalid_Judge", -1, None, float("nan"), float("inf")]
    rows = [{"id": n, "judge": cell} for n, cell in enumerate(cells)]
    scores = ek.read_scores(rows, scorers=["judge"], scale=(1, 5))
    assert scores["score"].to_list() == [0.75, *[None] * 5]
    assert scores["status"].to_list() == ["ok", *["error"] * 5]
    assert "'Invalid_Judge'" in scores["reason"][1]
    assert "off the scale" in scores["reason"][2]


def test_a_long_table_keeps_its_statuses(tmp_path):
    text = "Trace ID;Metric;Value;Status\na;x;0,5;OK\nb;x;0;error\nc;x;;skipped\nd;x;80%;\n"
    scores = ek.read_scores(saved(tmp_path, "a.csv", text))
    assert scores.select("trace_id", "score", "status").rows() == [
        ("a", 0.5, "ok"),
        ("b", None, "error"),
        ("c", None, "skipped"),
        ("d", 0.8, "ok"),
    ]


def test_long_and_wide_rows_get_the_ids_of_their_traces():
    traces = [{"input": "q", "output": "a"}] * 2
    ids = ek.read_traces(traces)["trace_id"].to_list()
    wide = ek.read_scores([trace | {"x": 1, "y": 0} for trace in traces])
    long = ek.read_scores(t | {"metric": m, "score": s} for t in traces for m, s in ("x1", "y0"))
    assert wide["trace_id"].to_list() == [ids[0], ids[0], ids[1], ids[1]]
    assert_frame_equal(long, wide)


def test_a_lone_score_beside_the_names_of_cases():
    rows = [{"id": n, "name": f"case {n}", "score": 0.5, "reason": "ok"} for n in range(2)]
    assert ek.read_scores(rows).select("scorer", "reason").rows() == [("score", "ok")] * 2
    rows = [row | {"id": 1} for row in rows]
    assert ek.read_scores(rows)["scorer"].to_list() == ["case 0", "case 1"]


def test_a_failed_run_is_marked():
    scores = ek.read_scores(pl.DataFrame({"id": [1, 2], "reward": [1, 0], "error": [None, "oom"]}))
    assert scores["run_failed"].to_list() == [False, True]


def test_a_scorer_may_share_a_name_with_a_traces_column():
    scores = ek.read_scores([{"id": 1, "steps": 0.5}], scorers=["steps"])
    assert scores.select("scorer", "score").row(0) == ("steps", 0.5)


def long(*pairs):
    return [{"trace_id": id_, "scorer": scorer, "score": 1} for id_, scorer in pairs]


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ([{"id": 1, "gpt4": 7}], {}, "'gpt4' runs from 7.0 to 7.0.*scale="),
        ([{"id": 1, "gpt4": 1}], {"scale": {"gtp4": (0, 9)}}, "`scale` names 'gtp4'"),
        ([{"id": 1, "gpt4": 1}], {"scale": (9, 0)}, "lowest value first"),
        ([{"id": 1, "gpt4": 1}], {"lower_is_better": "x"}, "`lower_is_better` names 'x'"),
        ([{"id": 1, "gpt4": 1}], {"scorers": {"gpt4": "llm"}}, "one of rule, judge"),
        ([{"id": 1, "gpt4": 1}], {"scorers": ["em"]}, "has no 'em'"),
        ([{"id": 1, "topic": "tax"}], {}, "no column of scores"),
        ([{"run": 1, "scorer": "a", "score": 1}], {}, "which trace"),
        (long("ax", "ax"), {}, "two scores from 'x' for trace 'a'"),
        (long("ax", "bX"), {}, "spells one scorer as 'x' and 'X'"),
    ],
)
def test_refusals_name_the_cause(source, options, cause):
    with pytest.raises(ek.EvalkitError, match=cause):
        ek.read_scores(source, **options)
