import json
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import evalkit as ek
from evalkit.cli import app

EVALS = """
from evalkit import checks, scorers as s
from neighbour import shout

agents = {"loud": shout, "quiet": lambda input: "..."}
scorers = [s.exact_match()]
strict = [checks.includes("HI", ignore_case=False)]
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    Path("evals.py").write_text(EVALS)
    Path("neighbour.py").write_text("def shout(input): return input.upper()")
    Path("cases.csv").write_text("id,问题,答案,topic\n1,hi,hi,a\n2,退款,好,b\n", encoding="utf-8")
    rows = [{"ask": q, "said": q, "expected": "hi", "topic": q} for q in ("hi", "HI", "no")]
    Path("traces.jsonl").write_text("\n".join(map(json.dumps, rows)))


def evalkit(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


SCORE = "score traces.jsonl --column input=ask --column output=said"


def test_run_then_score_again_then_summarize():
    shown = evalkit("run cases.csv -a evals.py --trials 2 --name first -o s.csv --traces t.jsonl")
    assert "8 traces of 2 cases" in shown
    assert ek.read_traces("t.jsonl").height == ek.read_scores("s.csv").height == 8
    assert "8 of them from the store" in evalkit(
        "run cases.csv -a evals.py --trials 2 --name first"
    )
    assert "8 ok" in evalkit("score evalkit.db -s evals.py:strict --keep topic")
    lines = [line.split()[:3] for line in evalkit("summarize evalkit.db").splitlines()]
    assert ["exact_match", "loud", "0.500"] in lines and ["includes(HI)", "quiet", "0.000"] in lines


def test_summarize_never_pools_a_stores_runs():
    for name in ("one", "two"):
        evalkit(f"run cases.csv -a evals.py --name {name}")
    assert evalkit("summarize evalkit.db").startswith("Run two")
    evalkit("summarize evalkit.db --run one --run two -o summary.csv")
    assert pl.read_csv("summary.csv")["n_ok"].to_list() == [2] * 4
    assert "one, two" in evalkit("summarize evalkit.db --run three", code=2)


@pytest.mark.parametrize("output", ["out/scores.parquet", "scores.csv", "scores.jsonl"])
def test_score_and_summarize_agree_with_the_library(output):
    assert "3 ok" in evalkit(f"{SCORE} -s evals.py --keep topic -o {output}")
    traces = ek.read_traces("traces.jsonl", columns={"input": "ask", "output": "said"})
    scores = ek.score(traces, [ek.scorers.exact_match()], keep="topic")
    assert_frame_equal(ek.read_scores(output).select(scores.columns), scores)
    assert "0.667" in evalkit(f"summarize {output}")
    evalkit(f"summarize {output} --by topic -o summary.parquet")
    assert_frame_equal(pl.read_parquet("summary.parquet"), ek.summarize(scores, by="topic"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{SCORE} -s absent.py -o s.csv", "no Python file absent.py"),
        (f"{SCORE} -s neighbour.py -o s.csv", "defines no `scorers`"),
        (f"{SCORE} -s evals.py:nope -o s.csv", "defines no `nope`"),
        (f"{SCORE} -s broken.py -o s.csv", "broken.py, line 2: ZeroDivisionError"),
        (f"{SCORE} -s evals.py", "--output"),
        (f"{SCORE} -s evals.py -o traces.jsonl", "an input"),
        (f"{SCORE} -s evals.py -o s.csv --column oops", "OURS=THEIRS"),
        ("run cases.csv -a evals.py -o scores.docx", "scores.docx"),
        ("run absent.csv -a evals.py", "absent.csv"),
        ("summarize absent.db", "absent.db"),
    ],
)
def test_mistakes_are_named_and_change_no_file(line, message):
    Path("broken.py").write_text("x = 1\nscorers = x / 0\n")
    files = lambda: {p: p.read_bytes() for p in Path().iterdir() if p.is_file()}  # noqa: E731
    before = files()
    assert message in evalkit(line, code=2)
    assert files() == before


def test_a_broken_line_leaves_the_earlier_scores_in_place():
    evalkit(f"{SCORE} -s evals.py -o scores.parquet")
    with Path("traces.jsonl").open("a") as file:
        file.write('\n{"ask": oops}\n')
    assert "line 4" in evalkit(f"{SCORE} -s evals.py -o scores.parquet", code=2)
    assert pl.read_parquet("scores.parquet").height == 3
    said = evalkit(f"{SCORE} -s evals.py -o scores.parquet --on-error skip")
    assert "3 ok" in said and "Warning: Left out 1 broken record" in said and "line 4" in said
