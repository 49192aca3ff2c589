"""Plots, slices and widgets. A widget's time runs from the browser's message to its reply."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import evalkit as ek
from benchmarks.harness import Row, seconds, standard_file, unit_b
from evalkit.drawing.style import png
from evalkit.readers.label_log import append_label
from evalkit.widgets.view import View

TRACES = 100_000
MOST_KB = 64


def made_scores(rows: int) -> pl.DataFrame:
    """Four scorers (0/1, five values, two continuous) on two variants and twenty topics."""
    rng, count = np.random.default_rng(0), rows // 4
    number = pl.int_range(count)
    traces = pl.select(
        trace_id=pl.format("t{}", number),
        sample_id=pl.format("s{}", number // 2),
        variant=pl.format("v{}", number % 2),
        topic=pl.format("topic {}", number // 2 % 20),
    )
    raw = rng.beta(3, 2, (4, count))
    values = {
        "match": raw[0].round(),
        "rating": (raw[1] * 4).round() / 4,
        "f1": raw[2],
        "cos": raw[3],
    }
    return pl.concat(
        traces.with_columns(scorer=pl.lit(name), score=score, status=pl.lit("ok"))
        for name, score in values.items()
    )


def analyses() -> Iterator[Row]:
    small, tenth, large = (made_scores(rows) for rows in (200, 100_000, 1_000_000))
    as_pandas = large.to_pandas()

    def drawn(scores: object) -> float:
        return seconds(lambda: png(lambda: ek.plot.distribution(scores)))

    def made(scores: object) -> float:
        import matplotlib.pyplot as plt

        taken = seconds(lambda: ek.plot.distribution(scores))
        plt.close("all")
        return taken

    full = drawn(large)
    yield Row("plot.distribution to PNG, 1M rows", full / unit_b(), "B", at_most=0.25)
    yield Row(
        "plot.distribution to PNG, 1M rows, pandas", drawn(as_pandas) / unit_b(), "B", at_most=0.25
    )
    yield Row("plot.distribution, ten times the rows", full / drawn(tenth), "x", at_most=12)
    yield Row("plot.distribution, 200 rows, 4 panels", 1000 * made(small), "ms", at_most=100)
    yield Row("plot.distribution to PNG, 200 rows, 4 panels", 1000 * drawn(small), "ms")
    full = seconds(lambda: ek.slices(large))
    yield Row("slices, 1M rows", full / unit_b(), "B")
    yield Row(
        "slices, ten times the rows", full / seconds(lambda: ek.slices(tenth)), "x", at_most=12
    )
    yield Row("slices, 200 rows", 1000 * seconds(lambda: ek.slices(small)), "ms", at_most=100)


def replies(name: str, opening, actions) -> Iterator[Row]:
    """Each action is timed once, so that no cache flatters it."""
    start = time.perf_counter()
    view: View = opening()
    yield Row(f"{name}, 100k traces: opening", time.perf_counter() - start, "s")
    times, sizes = {}, [len(json.dumps(view.get_state()))]
    for turn, (action, value) in enumerate(actions):
        message = {"action": action, "value": value, "shown": getattr(view, "_shown", None)}
        if action == "open":
            message["value"] = view.page["html"].split('"open" data-value="')[1].split('"')[0]
        start = time.perf_counter()
        view._handle_custom_msg(message, [])
        sizes.append(len(json.dumps(view.page)))
        times[turn, action] = time.perf_counter() - start
        assert view.page["html"].startswith('<div role="alert"></div>'), view.page["html"][:300]
    slowest = max(times, key=times.get)
    yield Row(f"{name}: slowest action ({slowest[1]})", 1000 * times[slowest], "ms", at_most=200)
    yield Row(f"{name}: median action", 1000 * float(np.median([*times.values()])), "ms")
    yield Row(f"{name}: largest message", max(sizes) / 1000, "kB", at_most=MOST_KB)


def widgets(count: int = TRACES) -> Iterator[Row]:
    s, number = ek.scorers, pl.int_range(pl.len())
    traces = ek.read_traces(standard_file(count)).with_columns(variant=pl.format("v{}", number % 2))
    rules = [s.exact_match(), s.tool_call_accuracy(), s.trajectory_validity(), s.recovery()]
    scores = ek.score(traces, [*rules, s.composite(dict.fromkeys(rules, 1), name="overall")])
    overall = scores.filter(scorer="overall")
    noise = np.random.default_rng(0).normal(0, 0.1, count)
    labels = overall.select("trace_id", label=pl.col("score") + noise > 0.7)
    exploring = [
        *(("scorer", "overall"), ("low", "0.2"), ("high", "0.9"), ("turn", "1"), ("open", "")),
        *(
            ("reverse", ""),
            ("search", "r"),
            ("search", "refund is"),
            ("search", "航班"),
            ("clear", ""),
        ),
        *(("other", "exact_match"), ("variant", "v1"), ("column", "tool"), ("slice", "3")),
        *(("column", "output length"), ("slice", "0"), ("clear", ""), ("bar", "15")),
    ]
    yield from replies("explore", lambda: ek.explore(scores, traces), exploring)
    tuning = [("threshold", f"0.{i}") for i in range(1, 10)]
    tuning += [("turn", "1"), ("open", ""), ("cell", "good_passed")]
    yield from replies(
        "tune, all labelled", lambda: ek.tune(scores, labels, traces, scorer="overall"), tuning
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "labels.jsonl"
        for trace_id, verdict in labels.head(1000).iter_rows():
            append_label(path, trace_id, verdict, drawn="random")
        labelling = [(action, "") for action in ("pass", "fail", "skip", "undo") * 3]
        yield from replies("label, 1,000 done", lambda: ek.label(traces, path), labelling)


def measure() -> Iterator[Row]:
    yield from analyses()
    yield from widgets()
