import os
import re
import shutil

import numpy as np
import polars as pl
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

import evalkit as ek
from evalkit.cli import app
from evalkit.cli.hints import with_flags
from tests.widgets.lab import CHROMIUM_FLAGS

MARKUP = '<script>window.ran=1</script><img src="//127.0.0.1:9/x" onerror="window.ran=1">{{ 7*7 }}'
KEY = "sk-canary0123456789abcdefghij"


@pytest.fixture(scope="module")
def job():
    rng = np.random.default_rng(0)
    good = rng.random(240) < 0.55
    traces = ek.read_traces(
        pl.DataFrame({"sample_id": np.arange(240) // 2, "variant": ["v1", "<i>v2"] * 120})
        .with_columns(input=pl.lit(f"退款 {MARKUP}"), output=pl.lit(f"my key is {KEY}"))
        .with_columns(a=rng.normal(0.3 + 0.4 * good, 0.15).clip(0, 1))
        .with_columns(b=rng.normal(0.3 + 0.4 * good, 0.1).clip(0, 1))
    )
    scorers = [
        ek.scorer(pl.col("a"), name="<b>rule"),
        ek.scorer(pl.col("b"), name="j", kind="judge"),
    ]
    scores = ek.score(traces, scorers).with_columns(reason=pl.lit(f"because {KEY} {MARKUP}"))
    return scores, traces.select("trace_id", label=good), traces


@pytest.fixture(scope="module")
def full(job, tmp_path_factory):
    return ek.report(*job, path=tmp_path_factory.mktemp("report") / "报告.html", title=MARKUP)


def words(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser").main.get_text(" ")


def test_findings_come_first_and_are_the_analyses_own(job, full):
    scores, labels, _ = job
    findings = BeautifulSoup(full.read_text("utf-8"), "html.parser").select_one("main > dl").text
    assert ek.calibrate(scores, labels, max_false_pass=0.1).finding in findings
    assert ek.compare_scorers(scores, labels).finding in findings
    assert ek.compare_runs(scores, baseline="v1", candidate="<i>v2").finding in findings
    assert ek.pass_rate(scores, labels)["finding"][0] in findings
    assert all(version in words(full) for version in scores["version"].unique())


def test_it_holds_no_key(full):
    assert "canary" not in full.read_text("utf-8") and "my key is [redacted]" in words(full)


def test_in_a_browser_markup_is_text_and_nothing_is_fetched(full):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        page, requests = browser.new_page(bypass_csp=True), []  # escaping must suffice alone
        page.on("request", lambda request: requests.append(request.url))
        page.goto(full.as_uri())
        assert page.evaluate("window.ran") is None and page.title() == MARKUP
        assert f"退款 {MARKUP}" in page.locator("details[open].trace").first.inner_text()
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 7
        assert [url for url in requests if not url.startswith("data:")] == [full.as_uri()]


def test_text_can_be_left_out_and_fingerprints_follow_the_data(job, full, tmp_path):
    scores, labels, traces = job
    flipped = labels.with_columns(label=pl.col("label") ^ (pl.row_index() == 0))
    other = ek.report(
        scores.reverse().to_pandas(),
        flipped,
        traces.reverse(),
        path=tmp_path / "r.html",
        text=False,
    )
    assert not re.search("退款|because|my key", other.read_text("utf-8"))
    prints = [dict(re.findall(r"(\w+) \d+ ([0-9a-f]{16})", words(path))) for path in (full, other)]
    same = [prints[0][name] == prints[1][name] for name in ("traces", "scores", "labels")]
    assert same == [True, True, False]


def test_too_few_labels_are_a_finding_and_no_guarantee(job, tmp_path):
    scores, labels, _ = job
    text = words(ek.report(scores.filter(scorer="j"), labels.head(20), path=tmp_path / "r.html"))
    assert "carries no guarantee" in text and "Not available" in text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": "out.html"}, "path="),
        ({"path": "traces.jsonl"}, "must end in .html"),
        ({"baseline": "v9"}, "two of the variants"),
        ({"labels": pl.DataFrame({"trace_id": ["x"], "label": [True]})}, "match"),
        ({"max_false_passes": 0.1}, "max_false_passes"),
    ],
)
def test_bad_arguments(job, options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ek.EvalkitError, match=cause):
        ek.report(job[0], **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["traces", "scores", "store"])
def test_the_command_takes_traces_scores_or_a_store(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases = [{"input": "x", "expected": "x"}, {"input": "b", "expected": "c"}]
    run = ek.run(
        cases, lambda text: text, [ek.scorers.token_f1()], store="store.db", progress=False
    )
    ek.write(run.traces, "traces.jsonl")
    ek.write(run.scores, "scores.csv")
    result = CliRunner().invoke(app, ["report", next(tmp_path.glob(f"{kind}.*")).name])
    assert result.exit_code == 0, result.output
    assert "token_f1 averages 0.50" in words(tmp_path / "report.html")


def test_starter_scorers_follow_the_columns():
    call = {"name": "f", "result": "x", "is_error": False}
    rows = [{"output": "a"}, {"output": "a", "expected_tools": ["f"], "tool_calls": [call]}]
    assert [[s.name for s in ek.starter_scorers(ek.read_traces([row]))] for row in rows] == [
        ["answered"],
        ["tool_call_accuracy", "no_tool_errors", "recovery"],
    ]


def test_the_command_takes_other_tools_scores_and_ratings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pl.DataFrame({"trace_id": range(80), "output": "答", "harm": [1, 5] * 40})
    table.write_csv("runs.csv")
    table.select("trace_id", label=6 - pl.col("harm")).write_csv("labels.csv")
    options = "--scored --scale harm=1:5 --lower-is-better harm --labels labels.csv --pass-when >=4"
    result = CliRunner().invoke(app, ["report", "runs.csv", *options.split()])
    assert result.exit_code == 0, result.output
    assert re.search("(?s)Pass a trace when harm ≤.*答", words(tmp_path / "report.html"))


def test_one_of_several_steps_can_be_chosen(job, tmp_path):
    scores = job[0].filter(scorer="j").head(9).with_columns(step=pl.Series(list("aab" * 3)))
    assert "3 traces" in words(ek.report(scores, step="b", path=tmp_path / "r.html"))


@pytest.mark.parametrize(
    ("name", "content", "hint"),
    [
        ("a.csv", "问题,回答\n你,好\n".encode("gbk"), "--encoding gbk"),
        ("a.csv", b"ask,zzz\na,b\n", "--column"),
        ("a.jsonl", b'{"output": "a"}\n{"output"\n{"output": "b"}\n', "--on-error skip"),
    ],
)
def test_errors_name_the_flag(tmp_path, name, content, hint):
    (tmp_path / name).write_bytes(content)
    command = ["report", str(tmp_path / name), "-o", str(tmp_path / "r.html")]
    assert f"On the command line: {hint}" in CliRunner().invoke(app, command).output


def test_flags_are_spelled_with_their_values_and_only_if_the_command_has_them():
    message = "columns={'output': 'a b'} or columns={'error': None}, scale={'j': (1, 5)}, sheet='x'"
    assert with_flags(message, ["--column", "--scale"]).splitlines()[1:] == [
        "On the command line: --column 'output=a b', --column error=, --scale j=1:5",
        "This command has no flag for sheet=; use Python.",
    ]
