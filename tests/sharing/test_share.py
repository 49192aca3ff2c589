import gzip
import json
import os
import re
import sqlite3
import subprocess
import zipfile
from contextlib import closing

import nbformat
import polars as pl
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from typer.testing import CliRunner

import evalkit as ek
from evalkit.cli import app
from evalkit.sharing.execution import Execution
from evalkit.sharing.packing import plan
from evalkit.sharing.scrubbing import copy_scrubbed, note_keys_in_code, scrubbed_notebook
from tests.judges.server import Server

SHAPED, PLAIN = "sk-canary0123456789abcdefghij", "canaryplainkey"
ROWS = [{"input": f"秘密问题 {n}", "output": "字" * (n + 1), "expected": "字"} for n in range(8)]


def write_notebook(path, *sources):
    path.parent.mkdir(exist_ok=True)
    cells = [new_markdown_cell("# My analysis"), *map(new_code_cell, sources)]
    nbformat.write(new_notebook(cells=cells), path)
    return path


def share(*arguments):
    return CliRunner().invoke(app, ["share", *map(str, arguments)])


@pytest.fixture(autouse=True)
def inline_plots(monkeypatch):
    monkeypatch.delenv("MPLBACKEND")


def test_a_bundle_holds_no_key_and_reruns_elsewhere_with_equal_numbers(
    tmp_path, monkeypatch, install, wheel
):
    rows = [*ROWS, {"input": "q", "output": f"here:\n{SHAPED}", "expected": "字"}]
    traces = tmp_path / "elsewhere" / "runs.jsonl"
    traces.parent.mkdir()
    traces.write_text("".join(json.dumps(row) + "\n" for row in rows))
    monkeypatch.setenv("JUDGE_API_KEY", PLAIN)
    with Server() as server:
        server.behave = lambda seen: json.dumps(
            {"reason": "fine", "verdict": "yes" if seen.prompt.count("字") % 2 else "no"}
        )
        notebook = write_notebook(
            tmp_path / "work" / "analysis.ipynb",
            "import os, polars as pl, evalkit as ek, helper\n"
            f"key = os.environ['JUDGE_API_KEY']; print(key, '{SHAPED}')\n"
            f"model = ek.Model('m', base_url={server.url!r}, api_key=key)",
            f"traces = ek.read_traces({str(traces)!r})\n"
            "scores = ek.score(traces, [ek.scorers.llm_judge(model, helper.RUBRIC)])\n"
            "print('numbers', scores['score'].to_list(), pl.read_parquet('extra.parquet').item())",
            "ek.explore(scores, traces)",
        )
        (notebook.parent / "helper.py").write_text("RUBRIC = 'It is good.'")
        (notebook.parent / "unrelated.csv").write_text("a\n1\n")
        pl.DataFrame({"a": [42]}).write_parquet(notebook.parent / "extra.parquet")
        before = notebook.read_bytes()
        result = share(notebook, "-o", tmp_path / "out")
    assert result.exit_code == 0, result.output
    assert notebook.read_bytes() == before
    assert re.search(r"runs.jsonl .*keys removed", result.output) and "9 replies" in result.output

    numbers = "numbers [0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 1.0] 42"
    page = (tmp_path / "out" / "analysis.html").read_text("utf-8")
    assert numbers in page and "秘密问题" in page and "canary" not in page
    assert "EVALKIT_REPLIES" not in page
    assert not re.search(r"<script|(?:src|href)=\"(?:https?:)?//", page)
    with zipfile.ZipFile(tmp_path / "out" / "analysis.zip") as bundle:
        names = {name.rpartition("/")[2] for name in bundle.namelist()}
        assert not [name for name in bundle.namelist() if b"canary" in bundle.read(name)]
        bundle.extractall(tmp_path / "colleague")
    assert all(name in result.output for name in names) and "unrelated.csv" not in names

    # The server has stopped, the data has gone, and this environment has no key or cache.
    traces.unlink()
    programs = install(str(wheel))
    rerun = (
        "import nbformat, nbclient; notebook = nbformat.read('analysis.ipynb', 4);"
        "print(nbclient.execute(notebook, kernel_name='python3').cells[3].outputs)"
    )
    environment = {"PATH": f"{programs}:{os.defpath}", "HOME": str(tmp_path / "home")}
    command, folder = [programs / "python", "-c", rerun], tmp_path / "colleague" / "analysis"
    assert numbers in subprocess.check_output(command, cwd=folder, env=environment, text=True)


def test_trace_text_can_be_left_out(tmp_path):
    ek.write(pl.DataFrame(ROWS), tmp_path / "runs.csv")
    notebook = write_notebook(
        tmp_path / "n.ipynb",
        "import evalkit as ek\ntraces = ek.read_traces('runs.csv')\ntraces",
        "print(traces['input'][0]); display(traces.to_pandas()); traces['input'].to_list()",
        "scores = ek.score(traces, [ek.scorers.exact_match()])\nek.summarize(scores)",
        "ek.plot.distribution(scores)",
        "traces.select(a='input', finding='output')",
        "ek.slices(scores, traces=traces, by='input')",
        "ek.explore(scores, traces)",
    )
    result = share(notebook, "-o", tmp_path / "out", "--no-text")
    assert result.exit_code == 0, result.output
    [page] = [file.read_text("utf-8") for file in (tmp_path / "out").iterdir()]
    assert "秘密" not in page and "字" not in page
    assert "0.125" in page and page.count("data:image/png") == 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (f"raise ValueError('bad {SHAPED}')", r"Cell 2 failed with ValueError: bad \[redacted\]"),
        ("import polars as pl\npl.read_parquet('a' + '.parquet')", "--include"),
        ("import os\nopen(os.environ['WHERE'] + '/a.parq' + 'uet').close()", "would run only here"),
    ],
)
def test_a_notebook_that_would_not_rerun_writes_nothing(tmp_path, monkeypatch, source, cause):
    monkeypatch.setenv("WHERE", str(tmp_path))
    pl.DataFrame({"a": [1]}).write_parquet(tmp_path / "a.parquet")
    result = share(write_notebook(tmp_path / "n.ipynb", source), "-o", tmp_path / "out")
    assert result.exit_code == 2 and re.search(cause, result.output), result.output
    assert not (tmp_path / "out").exists()


def test_an_absolute_path_is_made_relative_and_numbers_that_change_are_named(tmp_path):
    (tmp_path / "settings.yaml").write_text("model: gpt-4o-2024\napi_key: canary12345\n")
    notebook = write_notebook(
        tmp_path / "n.ipynb",
        f"print(len(open({str(tmp_path / 'settings.yaml')!r}).readlines()), object())",
        "import random\nrandom.random()",
    )
    result = share(notebook, "-o", tmp_path / "out")
    assert result.exit_code == 0 and "other numbers in cell 3." in result.output, result.output
    with zipfile.ZipFile(tmp_path / "out" / "n.zip") as bundle:
        assert bundle.read("n/settings.yaml") == b"model: gpt-4o-2024\napi_key: [redacted]\n"
        assert "open('settings.yaml')" in bundle.read("n/n.ipynb").decode()


def test_private_folders_and_files_named_in_comments_are_not_packed(tmp_path):
    folder = tmp_path / ".hidden" / "work"
    private = [".config/a.json", "secrets/a.json", "../.tool/a.json"]
    for name in [*private, "../a#1.csv", "old.csv", "more/b.bin", "more/.git/config"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    code = f"{[*private, '../a#1.csv']}  # or 'old.csv'\n# 'old.csv'"
    run = Execution(new_notebook(cells=[new_code_cell(code)]), [], [])
    packing = plan(run, folder, [folder / "more"])
    assert list(packing.files) == ["data/1/a#1.csv", "more/b.bin"]
    assert set(packing.left_out) == {(folder / name).resolve() for name in private}


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "n.ipynb").write_text("[1]")
    assert "not a Jupyter notebook" in share(tmp_path / "n.ipynb").output


@pytest.mark.parametrize(
    "line",
    [
        'ek.Model("m", api_key="{}")',
        "os.environ['ARK_API_KEY'] = '{}'",
        "%env MY_TOKEN={}",
        'url = "https://me:{}@127.0.0.1"',
    ],
)
def test_a_key_of_any_shape_is_removed_from_cells(line):
    key = f"k3y-{abs(hash(line))}"
    notebook = new_notebook(cells=[new_code_cell(f"{line.format(key)}\nsort_key='started_at'")])
    note_keys_in_code(notebook.cells[0].source)
    assert scrubbed_notebook(notebook).cells[0].source == (
        f"{line.format('[redacted]')}\nsort_key='started_at'"
    )


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "jsonl.gz", "parquet", "xlsx"])
@pytest.mark.parametrize("secret", [SHAPED, "nothing"])
def test_data_files_lose_their_keys_and_nothing_else(tmp_path, suffix, secret):
    source = tmp_path / f"in.{suffix.removesuffix('.gz')}"
    ek.write(pl.DataFrame({"input": ["问"], "output": [f"密钥\n{secret}"]}), source)
    if suffix.endswith(".gz"):
        source.write_bytes(gzip.compress(source.read_bytes()))
    target = tmp_path / f"out.{suffix}"
    assert copy_scrubbed(source, target) == (secret == SHAPED)
    kept = "[redacted]" if secret == SHAPED else secret
    assert ek.read_traces(target).select("input", "output").row(0) == ("问", f"密钥\n{kept}")


def test_a_database_is_scrubbed_and_utf16_with_a_key_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "in.db")) as database, database:
        database.execute('CREATE TABLE "a""b" AS SELECT ? AS text, 7 AS number', [SHAPED])
    assert copy_scrubbed(tmp_path / "in.db", tmp_path / "out.db")
    with closing(sqlite3.connect(tmp_path / "out.db")) as database:
        assert database.execute('SELECT * FROM "a""b"').fetchall() == [("[redacted]", 7)]
    (tmp_path / "in.csv").write_text(f"output\n{SHAPED}", "utf-16")
    with pytest.raises(ek.DataError, match="UTF-8"):
        copy_scrubbed(tmp_path / "in.csv", tmp_path / "out.csv")
