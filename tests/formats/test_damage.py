"""A damaged or oversized file gives a result or an EvalkitError, and nothing else."""

import contextlib
import json
import random
import sqlite3
import warnings
import zipfile

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import evalkit as ek
from benchmarks.exports import ANSWER_WRITERS, WRITERS, logs, write
from benchmarks.exports.runs import made_up
from evalkit.errors import EvalkitError, ReadError
from evalkit.readers.reading import SkippedRecordsWarning

ALL = WRITERS | ANSWER_WRITERS
WRONG = [None, "", "x", 0, -1, 1.5, 1e300, 2**70, True, [], [[]], [1], [{}], {}, {"a": [None]}]


def read_both(path):
    for read in (ek.read_traces, ek.read_scores):
        with contextlib.suppress(EvalkitError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            read(path)


def places(value):
    for key in value if type(value) is dict else range(len(value)) if type(value) is list else ():
        yield value, key
        yield from places(value[key])


def with_wrong_values(records, generator):
    records = json.loads(json.dumps(records))
    for holder, key in generator.sample(list(places(records)), 3):
        if type(holder) is dict and generator.random() < 0.2:
            del holder[key]
        else:
            holder[key] = generator.choice(WRONG)
    return "\n".join(map(json.dumps, records))


def with_wrong_bytes(data, generator):
    at, length = generator.randrange(len(data)), generator.choice([1, 4, 64])
    return generator.choice(
        [data[:at], data[:at] + generator.randbytes(length) + data[at + length :]]
    )


@pytest.mark.parametrize("name", ALL)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32))
def test_a_damaged_export(name, seed, tmp_path_factory):
    generator, path = random.Random(seed), tmp_path_factory.getbasetemp() / "damaged.jsonl"
    data = with_wrong_values(ALL[name](made_up(1, steps=1)), generator).encode()
    path.write_bytes(with_wrong_bytes(data, generator) if seed % 4 == 1 else data)
    read_both(path)


@pytest.mark.parametrize(
    "name",
    [
        "inspect/mockllm_zstd.eval",
        "inspect/popularity_deflate.eval",
        "mastra/mastra.db",
        "openinference/phoenix_spans.csv",
    ],
)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32))
def test_a_sample_with_damaged_bytes(name, seed, shared_data, tmp_path_factory):
    sample = shared_data / "formats" / name
    path = tmp_path_factory.getbasetemp() / sample.name
    path.write_bytes(with_wrong_bytes(sample.read_bytes(), random.Random(seed)))
    read_both(path)


@pytest.mark.parametrize("name", ALL)
def test_a_record_of_the_wrong_shape_is_named_or_skipped(name, tmp_path):
    path = write(name, [made_up(1), made_up(2)], tmp_path / "export.jsonl")
    clean, lines = ek.read_traces(path), path.read_text().count("\n")
    path.write_text(path.read_text() + "17\n")
    with pytest.raises(ReadError, match=rf"export\.jsonl, line {lines + 1}"):
        ek.read_traces(path)
    with pytest.warns(SkippedRecordsWarning, match=f"line {lines + 1}"):
        assert ek.read_traces(path, on_error="skip").equals(clean)


def inspect_archive(path, sample, method=zipfile.ZIP_DEFLATED, header="header.json"):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr(header, json.dumps({"eval": {"task": "t"}}))
        archive.writestr("samples/1_epoch_1.json", sample)
    return path


def as_zstandard(path, content):
    """Relabel an archive's stored last member as Zstandard that holds `content`."""
    data = bytearray(path.read_bytes())
    entry = data.rindex(b"PK\x01\x02")
    data[entry + 10 : entry + 12] = (93).to_bytes(2, "little")
    data[entry + 16 : entry + 20] = zipfile.crc32(content).to_bytes(4, "little")
    data[entry + 24 : entry + 28] = len(content).to_bytes(4, "little")
    path.write_bytes(data)
    return path


def test_an_unfinished_log_in_several_zstandard_frames(tmp_path):
    sample = json.dumps(logs.inspect(made_up(1))[0]["samples"][0]).encode()
    frames = zstandard.compress(sample[:100]) + zstandard.compress(sample[100:])
    path = inspect_archive(tmp_path / "log.eval", frames, zipfile.ZIP_STORED, "_journal/start.json")
    assert ek.read_traces(as_zstandard(path, sample))["input_tokens"].to_list() == [400]


def test_an_archive_that_expands_past_the_limit_is_refused(tmp_path):
    path = inspect_archive(tmp_path / "log.eval", b" " * 2**26 + b"{}")
    with pytest.raises(ReadError, match="expands to more than"):
        ek.read_traces(path)


def test_a_member_is_not_expanded_past_the_size_it_declares(tmp_path):
    frames = zstandard.compress(b" " * 2**24) * 1024  # 16 GB
    path = inspect_archive(tmp_path / "log.eval", frames, zipfile.ZIP_STORED)
    with pytest.raises(ReadError, match=r"1_epoch_1\.json is damaged"):
        ek.read_traces(as_zstandard(path, b"{}"))


def test_a_broken_member_is_named(tmp_path):
    with pytest.raises(ReadError, match=r"log\.eval.*samples/1_epoch_1\.json"):
        ek.read_traces(inspect_archive(tmp_path / "log.eval", '{"id": '))


def test_a_database_is_left_as_it_was(shared_data, tmp_path):
    content = (shared_data / "formats/mastra/mastra.db").read_bytes()
    (path := tmp_path / "my?file#.db").write_bytes(content)
    assert ek.read_traces(path).height == 2
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], content)


def test_another_program_s_database_is_refused(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE things (name)")
    with pytest.raises(ReadError, match=r"other\.db"):
        ek.read_traces(tmp_path / "other.db")
