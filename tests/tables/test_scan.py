import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalkit as ek
from evalkit.readers.source import Source
from evalkit.readers.streams import BLOCK_BYTES
from tests.tables.samples import saved

ROWS = [{"input": "q", "output": f'line\n"{n % 7}",\nend', "n": n} for n in range(60)]


@pytest.fixture(autouse=True)
def blocks_read(monkeypatch):
    """Make blocks tiny, and list those that are read."""
    seen, blocks = [], Source.blocks

    def small(source, size=BLOCK_BYTES):
        for block in blocks(source, 200 if size == BLOCK_BYTES else size):
            seen.append(block)
            yield block

    monkeypatch.setattr(Source, "blocks", small)
    monkeypatch.setattr("evalkit.readers.source._TABLE_BYTES", 200)
    monkeypatch.setattr("evalkit.readers.parquet.BATCH_ROWS", 7)
    return seen


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "tsv", "parquet", "json", "jsonl.gz"])
def test_batches_give_the_same_rows_and_ids(tmp_path, suffix):
    path = ek.write(pl.DataFrame(ROWS), tmp_path / f"a.{suffix}")
    assert_frame_equal(ek.scan_traces(path).collect(), ek.read_traces(ROWS))
    assert_frame_equal(ek.read_traces(path), ek.read_traces(ROWS))


def test_queries_are_pushed_down(tmp_path):
    path = saved(tmp_path, "a.jsonl", ROWS)
    lazy, eager = ek.scan_traces(path, tool_error="x"), ek.read_traces(path).lazy()
    for query in (
        lambda frame: frame.filter(pl.col("n") > 50).select("trace_id"),
        lambda frame: frame.filter(pl.col("n") > 20).head(3),
        lambda frame: frame.head(25).filter(pl.col("n") > 20),
        lambda frame: frame.select(pl.len()),
    ):
        assert_frame_equal(query(lazy).collect(), query(eager).collect())


def test_the_head_reads_only_the_start(tmp_path, blocks_read):
    lazy = ek.scan_traces(saved(tmp_path, "a.jsonl", ROWS * 50))
    blocks_read.clear()
    assert lazy.head(2).collect().height == 2
    assert len(blocks_read) < 5


def test_a_duplicate_in_a_later_batch_is_refused(tmp_path):
    rows = [row | {"trace_id": row["n"] % 59} for row in ROWS]
    with pytest.raises(ek.ReadError, match="Duplicate trace_id '0'"):
        ek.scan_traces(saved(tmp_path, "a.jsonl", rows)).collect()


def test_late_changes_to_a_users_column_are_never_silent(tmp_path):
    lazy = ek.scan_traces(saved(tmp_path, "a.jsonl", [*ROWS, {"output": "x", "n": 0.5}]))
    with pytest.raises(ek.ReadError, match="'n' starts as Int64"):
        lazy.collect()
    assert lazy.drop("n").collect().height == 61
    with pytest.warns(ek.EvalkitWarning, match="late"):
        ek.scan_traces(saved(tmp_path, "b.jsonl", [*ROWS, {"output": "x", "late": 1}])).collect()


def test_lines_are_counted_across_blocks(tmp_path):
    text = pl.DataFrame(ROWS).write_csv() + "short,row\n"
    with pytest.raises(ek.ReadError, match="line 182: the row has 2 fields"):
        ek.scan_traces(saved(tmp_path, "a.csv", text)).collect()


def test_a_file_is_read_once_unless_it_has_changed(tmp_path, blocks_read):
    path = saved(tmp_path, "a.jsonl", ROWS)
    lazy = ek.scan_traces(path)
    blocks_read.clear()
    assert lazy.collect().height == 60 and blocks_read[0].first_line > 1
    assert lazy.collect().height == 60
    lazy = ek.scan_traces(path)
    saved(tmp_path, "a.jsonl", ROWS[50:])
    assert lazy.collect()["n"].to_list() == list(range(50, 60))


def test_a_fields_spelling_may_change_from_batch_to_batch(tmp_path):
    rows = [{key: "x" * 50} for key in ("Output", "output", "Output", "response") for _ in range(9)]
    assert ek.scan_traces(saved(tmp_path, "a.jsonl", rows)).collect()["output"].count() == 36
