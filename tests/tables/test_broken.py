import gc
import gzip
import json
import warnings
import zipfile
from contextlib import suppress

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import evalkit as ek
from evalkit.readers import streams
from tests.tables.samples import rich_traces, saved

BROKEN = {
    "syntax.jsonl": ('{"output": "a"}\n\n{"output": \n{"output": "b"}\n', 3, "not valid JSON"),
    "first.jsonl": ('{"outp\n{"output": "a"}\n{"output": "b"}\n', 1, "not valid JSON"),
    "scalar.jsonl": ('{"output": "a"}\n7\n{"output": "b"}\n', 2, "not an object"),
    "cell.json": ('[\n{"output": "a"},\n{"trial": "x"},\n{"output": "b"}]', 3, "whole number"),
    "cut.json": ('[{"output": "a"},\n{"output": "b"},\n{"out', 3, "not valid JSON"),
    "chat.jsonl": ('{"output": "a"}\n{"traj": "[7"}\n{"output": "b"}\n', 2, "not a conversation"),
    "short.csv": ('id,output\n"1\n",a\nx\n3,b\n', 4, "1 fields where the header has 2"),
    "long.csv": ("id,output\n1,a\n2,x, y\n3,b\n", 3, "3 fields where the header has 2"),
    "cell.csv": ('Title\n\ninput,output,cost\n"1\n2",a,1\n\n,x,free\n,b,2\n', 7, "not a number"),
    "quote.csv": ('id,output\n1,a\n2,b\n3,"cut sho', 4, "never closes"),
    "deep.jsonl": ('{"output": "a"}\n' + "[" * 10**5 + '\n{"output": "b"}', 2, "nested deeper"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_record_is_named_or_skipped_aloud(tmp_path, name):
    text, line, cause = BROKEN[name]
    path = saved(tmp_path, name, text)
    with pytest.raises(ek.ReadError, match=f"{name}, line {line}: .*{cause}.*on_error='skip'"):
        ek.read_traces(path)
    with pytest.warns(ek.EvalkitWarning, match=f"1 broken record:\n.*line {line}") as caught:
        assert ek.read_traces(path, on_error="skip")["output"].to_list() == ["a", "b"]
    assert [record[:2] for record in caught[0].message.records] == [(str(path), line)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "output,output\na,b\n", "two columns are called 'output'"),
        ("a.csv", "trace_id,output\na,b\na,c\n", "a.csv: Duplicate trace_id 'a'"),
        ("a.csv", "id,output\n1,a\n2,é\n".encode("cp1252"), "line 3: the bytes are not UTF-8"),
        ("a.json", '```json\n[{"output": "a"}]\n```', "code fence"),
        ("a.jsonl.gz", gzip.compress(b'{"output": "a"}\n' * 99, mtime=0)[:-9], "can't be read"),
        ("a.parquet", b"PAR1" + bytes(40), "Parquet"),
        ("a.xlsx", b"PK\x03\x04" + bytes(40), "workbook"),
    ],
)
def test_unreadable_files_name_the_cause(tmp_path, name, content, cause):
    with pytest.raises(ek.ReadError, match=cause):
        ek.read_traces(saved(tmp_path, name, content))


def test_an_error_leaves_the_collector_running():
    with pytest.raises(ek.ReadError):
        ek.read_traces([{"output": "a", "cost_usd": float("inf")}])
    assert gc.isenabled()


def test_a_header_alone_is_no_traces(tmp_path):
    assert ek.read_traces(saved(tmp_path, "a.csv", "input,output\n")).shape == (0, 20)


@pytest.mark.parametrize(
    ("name", "start"), [("a.jsonl", '{"output": "a"}\n{"output": "'), ("a.csv", 'id,output\n1,"')]
)
def test_an_oversized_record_is_refused(tmp_path, monkeypatch, name, start):
    monkeypatch.setattr(streams, "MAX_RECORD_BYTES", 2**20)
    filler = "x" * 99 + ("\n" if name == "a.csv" else "")
    with pytest.raises(ek.ReadError, match="line 2: the record is over the limit of 1 MB"):
        ek.read_traces(saved(tmp_path, name, start + filler * 50_000), on_error="skip")


def test_an_oversized_document_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_DOCUMENT_BYTES", 2**20)
    with pytest.raises(ek.ReadError, match="over the limit of 1 MB"):
        ek.read_traces(saved(tmp_path, "a.json", json.dumps([{"output": "x" * 2**21}])))


def test_files_that_expand_too_far_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "FREE_EXPANSION_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", " " * 2**23)
    saved(tmp_path, "a.jsonl.gz", gzip.compress(b'{"output": "' + b"a" * 2**23))
    for name in ("a.xlsx", "a.jsonl.gz"):
        with pytest.raises(ek.ReadError, match="expands to more than 500 times"):
            ek.read_traces(tmp_path / name)


def test_a_cell_in_the_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "output")
        sheet.write("AZ1048576", 1)
        sheet.write("CA2", 1)
    with pytest.raises(ek.ReadError, match="spans over 50,000,000 cells"):
        ek.read_traces(tmp_path / "a.xlsx")


def test_records_that_share_no_keys_are_refused():
    with pytest.raises(ek.ReadError, match="share almost none"):
        ek.read_traces([{"output": "a", f"key{n}": n} for n in range(4000)])


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    folder = tmp_path_factory.mktemp("intact")
    traces = rich_traces().head(3)
    table = traces.select("input", "output", "messages", "expected", id="priority", label="urgent")
    scores = ek.read_scores(traces, scorers=["urgent"])
    return [
        ek.write(frame, folder / f"{number}.{suffix}")
        for number, frame in enumerate([traces, table, scores])
        for suffix in ("csv", "tsv", "jsonl", "json", "jsonl.gz", "parquet", "xlsx")
    ]


def read_every_way(source):
    for read in (ek.read_traces, ek.read_scores, ek.read_labels):
        with warnings.catch_warnings(), suppress(ek.EvalkitError):
            warnings.simplefilter("ignore", ek.EvalkitWarning)
            assert "trace_id" in read(source, on_error="skip").columns


@settings(max_examples=120)
@given(st.data())
def test_a_damaged_file_gives_a_result_or_our_error(intact, data):
    path = data.draw(st.sampled_from(intact))
    content = path.read_bytes()
    junk = st.binary(max_size=4) | st.sampled_from([b'"', b"\n", b"\r", b",", b"[", b"{", b"null"])
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(content)))
        lost = data.draw(st.sampled_from([0, 1, 4, 30, len(content)]))
        content = content[:at] + data.draw(junk) + content[at + lost :]
    read_every_way(saved(path.parent, f"damaged{''.join(path.suffixes)}", content))


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1,[ ", max_size=3)
KEYS = st.sampled_from(["name", "role", "content", "args", "is_error", "function", ""])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=4
)
COLUMNS = [*ek.read_traces([]).columns, "label", "scorer", "score", "status", "rater", "*", "^x$"]


@settings(max_examples=100)
@given(st.lists(st.dictionaries(st.sampled_from(COLUMNS), VALUES, max_size=4), max_size=3))
def test_values_of_any_shape_give_a_result_or_our_error(rows):
    read_every_way([{"id": 1, "output": "a"} | row for row in rows])
