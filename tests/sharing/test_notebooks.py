import os
from pathlib import Path

import nbformat
import pytest

import evalkit as ek
from evalkit.sharing.execution import execute, read_notebook
from evalkit.sharing.lab import TEMPLATE, prepare
from tests.judges.server import Server

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def kernel_environment(**more):
    return {name: value for name, value in os.environ.items() if name != "MPLBACKEND"} | more


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def printed(notebook):
    return "".join(output.text for output in outputs(notebook) if output.get("name") == "stdout")


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


@each_notebook
def test_it_runs_and_says_what_its_saved_outputs_say(path, tmp_path, request):
    more = {}
    if path.name.startswith("case-"):
        more["EVALKIT_DATA"] = str(request.getfixturevalue("shared_data"))
    saved = read_notebook(path)
    fresh = execute(saved, tmp_path, kernel_environment(**more)).notebook
    assert printed(fresh) == printed(saved), "run scripts/refresh_notebooks.py"
    assert pictures(fresh) == pictures(saved) > 0


@each_notebook
def test_its_saved_outputs_need_no_kernel(path):
    notebook = read_notebook(path)
    nbformat.validate(notebook)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    assert "application/vnd.jupyter.widget" not in path.read_text("utf-8")
    assert not [output for output in outputs(notebook) if output.get("name") == "stderr"]


@pytest.mark.parametrize(
    ("name", "file"), [("nq301", "case-nq301"), ("tau-bench-airline", "case-tau-bench")]
)
def test_a_case_study_quotes_none_of_its_data(name, file, shared_data, monkeypatch):
    monkeypatch.setenv("EVALKIT_DATA", str(shared_data))
    traces = ek.datasets.load(name).traces
    text = NOTEBOOKS[0].with_name(f"{file}.ipynb").read_text("utf-8")
    openings = {cell[:25] for cell in [*traces["input"], *traces["output"]] if len(cell or "") > 25}
    assert not [opening for opening in openings if opening in text]


def test_lab_never_overwrites(tmp_path):
    tour = prepare(tmp_path / "work")
    tour.write_text("my edits")
    (tour.parent / TEMPLATE).unlink()
    assert prepare(tmp_path / "work").read_text() == "my edits"
    assert len(list(tour.parent.iterdir())) == len(NOTEBOOKS)


def test_each_file_gets_its_own_notebook_once(tmp_path):
    files = [tmp_path / folder / "runs.csv" for folder in "ab"]
    for file in files:
        file.parent.mkdir()
        file.touch()
    opened = [prepare(tmp_path / "work", file).name for file in [*files, files[0]]]
    assert opened == ["runs.ipynb", "runs-2.ipynb", "runs.ipynb"]
    with pytest.raises(ek.ReadError, match="missing"):
        prepare(tmp_path / "work", tmp_path / "missing.csv")


def test_the_template_runs_on_a_users_file_and_judge_before_any_label(tmp_path):
    file = tmp_path / """客服 "it's" \\1.csv"""
    file.write_text("问题,回答,参考答案\n几天能退？,三十天,三十天\n运费？,免费,六元\n", "utf-8")
    path = prepare(tmp_path / "work", file)
    notebook = read_notebook(path)
    with Server() as server:
        for cell in notebook.cells:
            cell.source = cell.source.replace("JUDGE = None", 'JUDGE = "m"').replace(
                "ek.Model(JUDGE)", f"ek.Model(JUDGE, base_url={server.url!r}, price=(1, 1))"
            )
        said = printed(execute(notebook, path.parent, kernel_environment()).notebook)
    assert "2 traces of 2 test cases" in said and "Label some good and some bad" in said
    assert len(server.requests) == 2
    assert "judge averages 1.00" in path.with_name(f"{path.stem}-report.html").read_text("utf-8")
