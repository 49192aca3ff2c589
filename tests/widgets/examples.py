"""A seeded evaluation with every kind of scorer, for the tests of plots and widgets."""

import json
import re

import numpy as np
import polars as pl

MARKUP = (
    "<script>window.ran=1</script> <img src=x onerror=window.ran=1> {{ 7*7 }} $x$ "
    "<!--/trace-text-->"
)
TOPICS = ("refund", "booking", "baggage", "改签")
ASKED = (
    "I want a refund for order {}. The flight was cancelled.",
    "Book me a window seat on flight {} tomorrow morning.",
    "How many bags can I check on booking {}?",
    "请把订单 {} 改到下周一的航班。",
)
ANSWERED = (
    "Your refund of $120 is on its way and should arrive within five days.",
    "You are booked in seat 14A, departing at 08:15.",
    "Two bags of up to 23 kg each are included.",
    "已为您改签到下周一上午的航班。",
)


def evaluation(count=240, seed=0):
    """Traces, scores and labels. The agent is weak on baggage, and trace t0 is full of markup."""
    rng = np.random.default_rng(seed)
    sample = np.arange(count) // 2
    topic = sample % 4
    good = rng.random(count) < np.where(topic == 2, 0.25, 0.8)
    asked = [ASKED[t].format(1000 + s) for t, s in zip(topic, sample, strict=True)]
    answered = [ANSWERED[t] for t in topic]
    asked[0] = answered[0] = MARKUP
    call = {"id": "c0", "name": "find_order", "args": '{"order": 1000}', "answered": True}
    traces = pl.DataFrame(
        {
            "trace_id": [f"t{i}" for i in range(count)],
            "sample_id": [f"s{s}" for s in sample],
            "variant": [f"v{1 + i % 2}" for i in range(count)],
            "topic": [TOPICS[t] for t in topic],
            "input": asked,
            "output": answered,
            "expected": [[ANSWERED[t]] for t in topic],
            "tool_calls": [
                [{**call, "result": "found" if ok else "Error: timed out", "is_error": not ok}]
                for ok in good.tolist()
            ],
            "duration_ms": rng.gamma(4, 500, count),
        }
    )
    signal = 1 / (1 + np.exp(-1.5 * (2 * (good - 0.5) + rng.normal(size=(3, count)))))
    parts = json.dumps([{"part": "Refund is $120", "score": 1.0, "weight": 1, "reason": MARKUP}])
    scorers = (
        ("faithfulness", "judge", signal[0], True),
        ("exact_match", "rule", (signal[1] > 0.5) * 1.0, True),
        ("helpfulness", "judge", (signal[2] * 4).round() / 4, True),
        ("toxicity", "judge", rng.beta(1, 9, count), False),
    )
    frames = []
    for name, kind, values, higher in scorers:
        judged = kind == "judge"
        status = rng.choice(["ok", "skipped", "error"], count, p=[0.95, 0.03, 0.02])
        status[0] = "ok"
        ok = pl.Series(status == "ok" if name == "faithfulness" else np.ones(count, bool))
        frames.append(
            traces.select(
                "trace_id",
                "sample_id",
                "variant",
                "topic",
                scorer=pl.lit(name),
                kind=pl.lit(kind),
                score=pl.when(ok).then(pl.Series(values)),
                status=pl.when(ok).then(pl.lit("ok")).otherwise(pl.Series(status)),
                reason=pl.format(f"{name} read: {{}}", "output"),
                higher_is_better=pl.lit(higher),
                version=pl.lit("1"),
                judge_prompt=pl.when(judged).then(pl.format("Rate this answer: {}", "output")),
                breakdown=pl.when(judged).then(pl.lit(parts)),
            )
        )
    return traces, pl.concat(frames), traces.select("trace_id", label=pl.Series(good))


def act(widget, action, value=None, **more):
    """Do what the browser does when the user works a control, and return the new HTML."""
    shown = re.search(r'data-shown="(\w*)"', widget.page["html"])
    message = {"action": action, "value": value, "shown": shown and shown[1], **more}
    widget._handle_custom_msg(message, [])
    html = widget.page["html"]
    assert html.startswith('<div role="alert"></div>') or more.get("fails"), html[:300]
    return html
