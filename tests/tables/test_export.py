import csv

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit import scorers
from tests.tables.samples import AWKWARD, rich_traces

SUFFIXES = ["parquet", "jsonl", "json", "csv", "tsv", "xlsx", "csv.gz", "jsonl.gz"]


def frames(texts):
    traces = rich_traces(texts)
    both = scorers.composite([scorers.exact_match(), scorers.token_f1()])
    scored = ek.score(traces, [scorers.exact_match(), both], keep=["priority", "output"])
    imported = ek.read_scores(traces, scorers=["priority"], scale=(0, 4))
    labels = ek.read_labels(traces.select("trace_id", label="urgent", note="output"))
    return [
        (traces, ek.read_traces),
        (scored, ek.read_scores),
        (imported, ek.read_scores),
        (labels, ek.read_labels),
    ]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_frames_read_back_equal(tmp_path, suffix):
    for frame, read in frames(AWKWARD):
        frame = frame.with_columns(code=pl.lit("12"), share=pl.lit(0.1 + 0.2))
        assert_frame_equal(read(ek.write(frame, tmp_path / f"a.{suffix}")), frame, check_exact=True)


@settings(max_examples=25)
@given(
    st.lists(st.none() | st.text() | st.text("'=+-1.\t\r\n\","), min_size=1, max_size=4),
    st.sampled_from(["csv", "tsv", "xlsx"]),
)
def test_any_text_reads_back(tmp_path_factory, texts, suffix):
    traces = rich_traces(texts)
    path = ek.write(traces, tmp_path_factory.getbasetemp() / f"any.{suffix}")
    assert_frame_equal(ek.read_traces(path), traces)


WRITERS = {
    "polars.parquet": lambda frame, path: frame.write_parquet(path),
    "polars.jsonl": lambda frame, path: frame.write_ndjson(path),
    "polars.json": lambda frame, path: frame.write_json(path),
    "polars.csv": lambda frame, path: frame.write_csv(path),
    "pandas.parquet": lambda frame, path: frame.to_pandas().to_parquet(path),
    "pandas.jsonl": lambda frame, path: frame.to_pandas().to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "pandas.csv": lambda frame, path: frame.to_pandas().to_csv(path),
    "pandas-again.csv": lambda frame, path: pd.DataFrame(frame.to_dicts()).to_csv(
        path, index=False
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_libraries_own_files_read_back_equal(tmp_path, name):
    texts = [text for text in AWKWARD if text != "" or name == "polars.csv" or "csv" not in name]
    for frame, read in frames(texts)[name == "polars.csv" :]:  # its CSV can't hold lists
        WRITERS[name](frame, tmp_path / name)
        assert_frame_equal(read(tmp_path / name), frame)


def test_formulas_stay_text(tmp_path):
    texts = ["=SUM(A1)", "+cmd", "-2+3", "@x", "\t=1", "{=1}", "http://example.invalid"]
    frame = pl.DataFrame({"=name": texts, "number": -1})
    sheet = openpyxl.load_workbook(ek.write(frame, tmp_path / "a.xlsx")).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ["=name", *texts]
    ]
    with ek.write(frame, tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert [row[0] for row in rows[:6]] == [f"'{text}" for text in ["=name", *texts[:5]]]
    assert rows[1][1] == "-1"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = ek.write(pl.DataFrame({"output": ["a"]}), tmp_path / "a.xlsx")
    with pytest.raises(ek.DataError, match="'output' has text over Excel's limit"):
        ek.write(pl.DataFrame({"output": ["x" * 40_000]}), path)
    assert list(tmp_path.iterdir()) == [path]
    assert ek.read_traces(path)["output"].to_list() == ["a"]


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(ek.ArgumentError, match=r"must end in one of \.parquet"):
        ek.write(pl.DataFrame(), tmp_path / "a.pickle")
