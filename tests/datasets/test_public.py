import threading
from dataclasses import replace
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import pytest

import evalkit as ek
from evalkit.datasets import download, public


@pytest.fixture
def host(monkeypatch):
    """A loopback server in place of the public host. It serves `files` and logs `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            body = server.files.get(self.path)
            self.send_response(200 if body else 404)
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.asked = {}, []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(download, "HOST", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.delenv("EVALKIT_DATA", raising=False)
    yield server
    server.shutdown()
    server.server_close()


def address(origin, file):
    return f"/{origin.repository}/{origin.commit}/{origin.folder}/{file}"


@pytest.mark.parametrize(("origin", "count"), [(public.NQ301, 1490), (public.TAU_BENCH, 200)])
def test_files_are_downloaded_once_from_the_pinned_commit(shared_data, host, origin, count):
    for file in origin.checksums:
        host.files[address(origin, file)] = (shared_data / origin.name / file).read_bytes()
    for _ in range(2):
        data = ek.datasets.load(origin.name)
    assert sorted(host.asked) == sorted(host.files)
    assert data.traces.height == data.labels.height == count
    assert set(data.scores["trace_id"]) == set(data.labels["trace_id"])
    assert origin.repository in repr(data)


def test_a_changed_download_is_refused_and_not_kept(host):
    origin = replace(public.NQ301, checksums={"a.tsv": sha256(b"right").hexdigest()})
    host.files[address(origin, "a.tsv")] = b"wrong"
    with pytest.raises(ek.ReadError, match="checksum"):
        origin.fetch("a.tsv")
    host.files[address(origin, "a.tsv")] = b"right"
    assert origin.fetch("a.tsv").read_bytes() == b"right"


def test_a_failed_download_names_the_way_out(host):
    with pytest.raises(ek.ReadError, match="EVALKIT_DATA"):
        ek.datasets.load("nq301")


def test_a_local_folder_is_checked_and_nothing_is_downloaded(host, tmp_path, monkeypatch):
    monkeypatch.setenv("EVALKIT_DATA", str(tmp_path))
    with pytest.raises(ek.ReadError, match="there is no file"):
        ek.datasets.load("tau-bench-airline")
    (tmp_path / "tau-bench-airline").mkdir()
    (tmp_path / "tau-bench-airline" / "gpt-4o-airline.json").write_text("[]")
    with pytest.raises(ek.ReadError, match="checksum"):
        ek.datasets.load("tau-bench-airline")
    assert host.asked == []


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ek.ArgumentError, match="support, nq301"):
        ek.datasets.load("nq")


def test_nq301_stacks_with_new_scores_and_keeps_its_raters(shared_data, monkeypatch):
    monkeypatch.setenv("EVALKIT_DATA", str(shared_data))
    data = ek.datasets.load("nq301")
    scores = pl.concat([ek.score(data.traces, [ek.scorers.token_f1()]), data.scores])
    assert scores.filter(status="error")["scorer"].to_list() == ["gpt-4"] * 2
    assert (data.labels["label"].sum(), data.traces["sample_id"].n_unique()) == (816, 301)
    majority = data.rater_labels.group_by("trace_id").agg(votes=pl.mean("label"))
    both = data.labels.join(majority, on="trace_id")
    assert (both["label"] == (both["votes"] > 0.5)).all()
