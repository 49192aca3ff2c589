import subprocess
import sys

import pytest

import evalkit as ek

HEAVY = ("pandas", "scipy", "sklearn", "matplotlib", "ipywidgets", "httpx", "pydantic")


@pytest.mark.parametrize("name", ek.__all__)
def test_each_public_name_loads_and_is_documented(name):
    assert getattr(ek, name).__doc__


def test_reading_and_rule_scoring_load_no_heavy_library(tmp_path):
    path = tmp_path / "traces.jsonl"
    path.write_text('{"input": "q", "output": "a", "expected": "a"}\n')
    program = (
        "import sys, evalkit as ek;"
        "ek.score(ek.read_traces(sys.argv[1]), [ek.scorers.exact_match(), ek.checks.equals('a')]);"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program, path], text=True).split()
    assert not set(HEAVY) & set(loaded)
