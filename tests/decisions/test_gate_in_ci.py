"""The command, its reports and the pytest marker."""

from xml.etree import ElementTree

import mistune
import numpy as np
import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

import evalkit as ek
from benchmarks.simulations.worlds import scores_of
from evalkit.cli import app

ODD = "a|b \\| ``` <b>x</b> & [link](page) *粗* ]]> \x00\x1b[31m\n# heading"


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gates.py").write_text(
        "from evalkit import gates\n"
        "rules = [gates.every('score')]\n"
        "release = [gates.no_regression('score', baseline='v1', candidate='v2', exact=True)]\n"
    )
    return lambda *arguments: CliRunner().invoke(app, ["gate", *arguments])


@pytest.mark.parametrize(
    ("last", "code", "tag"), [(1, 0, "system-out"), (0, 1, "failure"), (np.nan, 3, "error")]
)
def test_exit_codes_and_reports(command, tmp_path, last, code, tag):
    scores_of([1, last], status=["ok", "error" if code == 3 else "ok"]).write_parquet("s.parquet")
    result = command("s.parquet", "--junit", "out/gate.xml", "--markdown", "out/gate.md")
    assert result.exit_code == code, result.output
    suite = ElementTree.parse("out/gate.xml").find("testsuite")
    assert [child.tag for child in suite.find("testcase")] == [tag]
    assert (suite.get("failures"), suite.get("errors")) == (
        str(int(code == 1)),
        str(int(code == 3)),
    )
    assert result.output.splitlines()[0] in (tmp_path / "out/gate.md").read_text()


def test_variants_may_come_from_separate_files(command):
    scores_of([1, 1], variant="v1").write_csv("old.csv")
    scores_of([1, 0], variant="v2").write_parquet("new.parquet")
    scores_of([1, 0], variant="v2").select("trace_id", output="sample_id").write_ndjson("t.jsonl")
    result = command("old.csv", "new.parquet", "--rules", "gates.py:release", "--traces", "t.jsonl")
    assert result.exit_code == 1
    assert "output: s1" in result.output


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        ("absent.csv",),
        ("s.csv", "--rules", "absent.py"),
        ("s.csv", "--junit", "s.csv"),
        ("s.csv", "--junit", "."),
    ],
)
def test_usage_errors_exit_2_and_lose_nothing(command, tmp_path, arguments):
    scores_of([1]).write_csv("s.csv")
    assert command(*arguments).exit_code == 2
    assert (tmp_path / "s.csv").read_text().startswith("trace_id")


def test_users_text_stays_text():
    result = ek.gate(scores_of([0], scorer=ODD, variant=ODD, reason=ODD), ek.gates.every(ODD))
    case = ElementTree.fromstring(result.to_junit()).find(".//testcase")
    assert "<b>x</b> & [link](page) *粗* ]]>" in case.get("name")
    page = BeautifulSoup(mistune.html(result.to_markdown()), "html.parser")
    assert not page.select("a, b, em, h1")
    assert len(page.select("li")) == 1
    assert "<b>x</b> & [link](page)" in page.select("li code")[0].text
    assert "\x1b" not in result.to_text()
    assert "<b>" not in result._repr_html_()


def test_a_key_in_a_reason_is_not_reported(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-fake-canary-0123456789")
    result = ek.gate(scores_of([0], reason=f"sent {key}"), ek.gates.every("score"))
    assert key not in result.to_text() + result.to_junit() + result.to_markdown()


def test_judge_tests_run_only_when_switched_on(pytester, monkeypatch):
    monkeypatch.delenv("EVALKIT_RUN_JUDGES", raising=False)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(
        "import pytest\n@pytest.mark.judge\ndef test_tone(): pass\ndef test_judge(): pass"
    )
    options = ("-p", "evalkit.pytest_plugin", "--strict-markers")
    pytester.runpytest(*options).assert_outcomes(passed=1, skipped=1)
    pytester.runpytest(*options, "--run-judges").assert_outcomes(passed=2)
    for value, passed in (("0", 1), ("1", 2)):
        monkeypatch.setenv("EVALKIT_RUN_JUDGES", value)
        pytester.runpytest(*options).assert_outcomes(passed=passed, skipped=2 - passed)
