import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalkit as ek


@pytest.fixture(scope="module")
def data():
    return ek.datasets.load("support")


@pytest.fixture
def record(monkeypatch):
    """The recording script. Its embedding library is only needed to record."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "datasets" / "support")
    library = SimpleNamespace(SentenceTransformer=None)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    yield importlib.import_module("record")
    for name in ("record", "agent", "tasks", "shop"):
        del sys.modules[name]


def test_it_is_what_its_card_says(data):
    traces = data.traces.join(data.labels, on="trace_id")
    assert traces.select(pl.n_unique("trace_id", "sample_id", "variant", "trial")).row(0) == (
        (448, 112, 2, 2)
    )
    assert traces.filter(language="zh")["sample_id"].n_unique() == 25
    assert (traces["label"].sum(), traces["error"].count()) == (309, 4)
    calls = traces["tool_calls"].explode().drop_nulls().struct.field("is_error")
    assert (len(calls), calls.sum()) == (461, 63)


@pytest.mark.parametrize("scorer", ["token_f1", "relevance", "correct"])
def test_the_labels_support_a_guaranteed_cut(data, scorer):
    cut = ek.calibrate(data.scores, data.labels, scorer=scorer, max_false_pass=0.10)
    assert cut.outcome == "found" and cut.guaranteed


def test_rules_and_judges_disagree(data):
    differing = ek.compare_scorers(data.scores, data.labels).disagreements("token_f1", "correct")
    assert differing["passed_a"].any() and differing["passed_b"].any()


def test_labels_and_scores_follow_from_the_traces_and_the_recorded_replies(data, record):
    assert record.outcome_labels(data.traces)["label"].equals(data.labels["label"])
    judge = ek.Model(record.MODEL, replies=data.replies)
    scorers = [s for s in record.scorers(judge, ek.Embedder(list)) if s.kind != "embedding"]
    columns = ["trace_id", "scorer", "status", "score", "version"]
    assert_frame_equal(
        ek.score(data.traces, scorers, progress=False).select(columns),
        data.scores.filter(pl.col("kind") != "embedding").select(columns),
    )
