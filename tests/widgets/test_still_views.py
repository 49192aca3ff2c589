import polars as pl
import pytest
from bs4 import BeautifulSoup

import evalkit as ek
from evalkit.widgets.records import trace_html
from evalkit.widgets.rendering import without_trace_text
from tests.widgets.examples import MARKUP, act, evaluation

TRACES, SCORES, LABELS = evaluation(60)
NAME = "<u>\"'$a$ {{ 7*7 }}"


def open_view(name, folder, scores=SCORES, traces=TRACES):
    if name == "explore":
        view = ek.explore(scores, traces)
        act(view, "search", "window.ran")
    elif name == "tune":
        labels = LABELS.with_columns(pl.col("label") & (pl.col("trace_id") != "t0"))
        view = ek.tune(scores.head(60), labels, traces, threshold=0)
        act(view, "threshold", "0")
        while 'data-value="t0"' not in view.page["html"]:
            act(view, "turn", "1")
    else:
        return ek.label(traces, folder / "l.jsonl", pick="t0", blind=False, scores=scores)
    act(view, "open", "t0")
    return view


@pytest.mark.parametrize("name", ["explore", "tune", "label"])
def test_users_text_stays_text(name, tmp_path):
    scores = SCORES.with_columns(pl.col("scorer", "variant", "kind") + NAME)
    view = open_view(name, tmp_path, scores, TRACES.rename({"topic": NAME}))
    for html in (view.page["html"], view.still()):
        page = BeautifulSoup(html, "html.parser")
        assert not page.select("script, u, [onerror]")
        assert MARKUP in page.text and f"faithfulness{NAME}" in page.text
        assert all(image["src"].startswith("data:") for image in page.select("[src]"))


@pytest.mark.parametrize("name", ["explore", "tune", "label"])
def test_the_bundle_holds_a_still_view_whose_trace_text_can_be_left_out(name, tmp_path):
    view = open_view(name, tmp_path)
    bundle, _ = view._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in bundle
    assert "window.ran" in bundle["text/html"] and "window.ran" not in bundle["text/plain"]
    bare = without_trace_text(bundle["text/html"])
    assert bare == view.still(text=False)
    assert not any(text in bare for text in ("window.ran", "find_order", "read:"))
    assert ("labelled" if name == "label" else "data:image/png") in bare


def test_one_trace_as_html():
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    html = trace_html("t0", TRACES.with_columns(messages=pl.Series([turns] * 60)), SCORES)
    page = BeautifulSoup(html, "html.parser")
    assert all(text in page.text for text in ("Be brief.", "Hello", MARKUP, "toxicity"))
    assert "Hello" not in without_trace_text(html)
    assert "toxicity" in trace_html("t1", scores=SCORES)
    with pytest.raises(ek.ArgumentError, match="'nope'"):
        trace_html("nope", TRACES)


def test_a_huge_trace_shows_both_ends_and_says_what_is_missing():
    calls = [{"name": f"tool_{i}"} for i in range(10_000)]
    trace = {"trace_id": ["t"], "output": ["x" * 5_000_000 + "END"], "tool_calls": [calls]}
    html = trace_html("t", pl.DataFrame(trace))
    assert len(html) < 200_000
    assert all(text in html for text in ("tool_0", "tool_9999", "9,800 more", "END", "4,950,003"))
