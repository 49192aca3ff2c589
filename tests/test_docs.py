"""The code in the docs runs, their links lead somewhere, and they name no stranger's package."""

import ast
import re
import sys
from pathlib import Path
from types import ModuleType

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("datasets/**/*.md")])
BLOCK = re.compile(r"^```python( no-run)?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text("utf-8")], ids=name
)
def test_the_code_runs(page, tmp_path, monkeypatch):
    text = page.read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    module = ModuleType("docs_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for block in BLOCK.finditer(text):
        # Blank lines in front make a traceback give the page's own line numbers.
        source = "\n" * text.count("\n", 0, block.start(2)) + block[2]
        code = compile(
            source, str(page), "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if block[1] else 0
        )
        if not block[1]:
            exec(code, vars(module))
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_and_install_commands(page):
    text = page.read_text("utf-8")
    for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", BLOCK.sub("", text)):
        assert (page.parent / target).exists(), target
    assert not re.search(r"pip install ['\"]?evalkit(?!\S* @)", text)
