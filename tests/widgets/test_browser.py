"""The widgets in Chromium, against one real JupyterLab."""

import os
import shutil
from urllib.parse import urlsplit

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import evalkit as ek
from tests.widgets.examples import MARKUP, evaluation
from tests.widgets.lab import CHROMIUM_FLAGS, PATIENCE, Notebook, jupyter_lab

_, SCORES, LABELS = evaluation()
FAITHFUL = SCORES.filter(scorer="faithfulness")
START = "import evalkit as ek, examples\ntraces, scores, labels = examples.evaluation()\n"


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    with jupyter_lab(tmp_path_factory.mktemp("lab")) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1200, "height": 1400})
        page.set_default_timeout(PATIENCE * 1000)
        addresses = []
        page.on("request", lambda request: addresses.append(urlsplit(request.url)))
        yield Notebook(page, server)
        browser.close()
    assert {url.hostname for url in addresses if url.scheme.startswith("http")} == {"127.0.0.1"}


def drag(slider, start, stop):
    """Move a slider's handle with the mouse, between two shares of its length."""
    slider.scroll_into_view_if_needed()
    box, mouse = slider.bounding_box(), slider.page.mouse
    left, length, y = box["x"] + 9, box["width"] - 18, box["y"] + box["height"] / 2
    mouse.move(left + start * length, y)
    mouse.down()
    mouse.move(left + stop * length, y, steps=8)
    mouse.up()


def settle(view):
    expect(view).to_have_attribute("aria-busy", "false")


def press(view, *keys):
    for key in keys:
        view.page.keyboard.press(key)
        settle(view)


def test_dragging_the_threshold(notebook):
    view = notebook.widget(
        START + "view = ek.tune(scores, labels, traces, scorer='faithfulness', threshold=0.5); view"
    )
    drag(view.get_by_label("Threshold", exact=True), 0.5, 0.8)
    expect(view.get_by_label("Exact threshold")).to_have_value("0.8")
    rows = FAITHFUL.join(LABELS, on="trace_id")
    false_passes = rows.filter(pl.col("score") >= 0.8, label=False).height
    expect(view.locator('[data-value="bad_passed"] b')).to_have_text(str(false_passes))
    flips = rows["score"].is_between(0.5, 0.8).sum()
    expect(view.locator(".ek-count")).to_contain_text(f"{flips} traces flip to fail")
    assert notebook.value("[view.calibration.threshold, view.calibration.method]") == [
        0.8,
        "by_eye",
    ]


def test_filtering_paging_and_opening_a_trace(notebook):
    view = notebook.widget(START + "view = ek.explore(scores, traces); view")
    view.get_by_label("Variant").select_option("v1")
    settle(view)
    drag(view.get_by_label("Highest score"), 1, 0.4)
    expected = FAITHFUL.filter(pl.col("score") <= 0.4, variant="v1").sort("score")
    expect(view.locator(".ek-count")).to_have_text(
        f"{expected.height} traces scoring 0 to 0.4, of v1"
    )
    view.get_by_label("Next page").click()
    row = view.locator("tr[data-action]").first
    expect(row).to_have_attribute("data-value", expected["trace_id"][10])
    row.click()
    view.get_by_text("Prompt that the judge saw").first.click()
    expect(view.get_by_text("Rate this answer").first).to_be_visible()
    assert notebook.value("view.selection['trace_id'].to_list()") == expected["trace_id"].to_list()
    view.get_by_text("Clear filters").click()
    expect(view.get_by_label("Variant")).to_have_value("")
    expect(view.get_by_label("Highest score")).to_have_value("1")


def test_markup_shows_as_text_in_the_widget_and_its_still_view(notebook):
    view = notebook.widget(START + "view = ek.explore(scores, traces); view")
    view.get_by_label("Search").press_sequentially("onerror")
    expect(view.locator(".ek-count")).to_have_text("1 trace")
    view.locator("tr[data-action]").click()
    expect(view.locator(".ek-text").first).to_have_text(MARKUP)
    # The formula beside the still view shows when MathJax has been over it.
    still = notebook.run("from IPython.display import HTML\nHTML(view.still() + '$y$')", cell=1)
    expect(still.locator("mjx-container")).not_to_have_count(0)
    expect(still.locator(".ek-text").first).to_have_text(MARKUP)
    assert notebook.page.locator(".ek mjx-container").count() == 0
    assert notebook.page.evaluate("window.ran") is None


def test_each_figure_shows_exactly_once(notebook):
    one, facets = "ek.plot.distribution(scores, scorer='toxicity')", "ek.plot.distribution(scores)"
    for source, count in ((facets, 1), (one, 1), (f"{facets}\n{one};", 2)):
        output = notebook.run(START + source)
        expect(output.locator("img")).to_have_count(count)


def test_labelling_by_keyboard_resumes_after_a_restart(notebook):
    source = START + "ek.label(traces, 'labels.jsonl', rater='mei')"
    view = notebook.widget(source)
    view.locator(".ek-count").click()
    press(view, "p", "f", "u", "s", "n")
    notebook.page.keyboard.type("puts off the refund")
    press(view, "Enter", "f")
    expect(view.locator(".ek-count")).to_have_text("2 labelled")
    expect(view.get_by_label("Note")).to_have_value("")
    saved = ek.read_labels(notebook.folder / "labels.jsonl")
    assert saved.select("label", "note").rows() == [(True, None), (False, "puts off the refund")]
    waiting = view.locator("[data-shown]").get_attribute("data-shown")

    notebook.restart()
    view = notebook.widget(source)
    expect(view.locator("[data-shown]")).to_have_attribute("data-shown", waiting)
    view.locator(".ek-count").click()
    press(view, "p")
    expect(view.locator(".ek-count")).to_have_text("3 labelled")
