"""The cost of watching and running agents, the store's rates, and the command line's overhead."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import evalkit as ek
from benchmarks.harness import Row, seconds, standard_file

SCORERS = "[ek.scorers.exact_match(), ek.scorers.tool_call_accuracy(), ek.scorers.recovery()]"
ANSWER = "Your order has shipped and will arrive on Tuesday. " * 6


def measure() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        for part in (_watching, _running, _storing, _command_line):
            yield from part(Path(name))


def _duration(call: Callable[[str], object]) -> float:
    start = time.perf_counter()
    call("Where is my order?")
    return time.perf_counter() - start


def _watching(folder: Path) -> Iterator[Row]:
    judge = ek.Model(lambda messages: '{"reason": "It is.", "verdict": "yes"}', cache=False)
    scorers = [ek.checks.includes("order"), ek.scorers.llm_judge(judge, "Is it polite?")]
    watch = partial(ek.watch, store=folder / "live.db")

    def waiting(question: str) -> str:
        time.sleep(0.1)
        return ANSWER

    def computing(question: str) -> str:
        sum(n * n for n in range(rounds))
        return ANSWER

    rounds = 100_000
    rounds = int(rounds * 0.1 / seconds(lambda: computing("")))
    # Work in pure Python shares the interpreter with the background threads; waiting does not.
    for function, kind, bound in ((waiting, "waits", 1), (computing, "computes in Python", None)):
        watched = watch(scorers)(function)
        _duration(watched), watched.flush()
        bare, with_watch = [], []
        for _ in range(2):  # in turns, so that a drift in the machine's speed hits both
            bare += [_duration(function) for _ in range(15)]
            with_watch += [_duration(watched) for _ in range(30)]
            assert watched.flush(60)
        assert watched.counts()[1:4] == (61, 0, 0)
        overhead = (statistics.median(with_watch) / statistics.median(bare) - 1) * 100
        yield Row(f"watch: median added to a 100 ms call that {kind}", overhead, "%", at_most=bound)

    instant = watch(scorers[:1], name="burst")(lambda question: ANSWER)
    start = time.perf_counter()
    in_caller = statistics.median(_duration(instant) for _ in range(5000))
    assert instant.flush(60) and instant.counts().stored == 5000
    yield Row("watch: time in the caller", in_caller * 1e6, "µs")
    yield Row(
        "watch: stored and scored by a rule", 5000 / (time.perf_counter() - start), "traces/s"
    )


def _running(folder: Path) -> Iterator[Row]:
    async def awaited(input: str) -> str:
        return ANSWER

    def timed(count: int, agent: object, stored: bool = False) -> float:
        cases = [{"input": f"Where is order {n}?", "expected": ANSWER} for n in range(count)]
        run = partial(ek.run, cases, agent, [ek.scorers.exact_match()], progress=False)
        return seconds(lambda: run(store=folder / uuid4().hex if stored else None), repeats=2)

    yield Row("run: 20 cases, start to scores", timed(20, awaited) * 1000, "ms")
    small, large = timed(1000, awaited), timed(10_000, awaited)
    yield Row("run: overhead per case, async agent", large / 10_000 * 1e6, "µs")
    yield Row(
        "run: overhead per case, plain agent", timed(2000, lambda q: ANSWER) / 2000 * 1e6, "µs"
    )
    yield Row("run: overhead per case, with a store", timed(500, awaited, True) / 500 * 1e6, "µs")
    yield Row("run: ten times the cases", large / small, "x", at_most=12)


def _storing(folder: Path) -> Iterator[Row]:
    everything = ek.read_traces(standard_file(20_000))
    times = {}
    for count in (2000, 20_000):
        traces = everything.head(count)
        scores = ek.score(traces, [ek.scorers.exact_match(), ek.scorers.recovery()])
        stores = [ek.Store(folder / uuid4().hex) for _ in range(2)]
        for what, work in (
            ("write traces", lambda store, traces=traces: store.add_traces(traces)),
            ("write scores", lambda store, scores=scores: store.add_scores(scores)),
            ("read traces", ek.Store.traces),
            ("read scores", ek.Store.scores),
        ):
            times[what, count] = min(seconds(partial(work, store), repeats=1) for store in stores)
    for what in dict.fromkeys(what for what, _ in times):
        rows = 40_000 if what.endswith("scores") else 20_000
        yield Row(f"store: {what}", rows / times[what, 20_000], "rows/s")
        growth = times[what, 20_000] / times[what, 2000]
        yield Row(f"store: {what}, ten times the rows", growth, "x", at_most=12)


def _command_line(folder: Path) -> Iterator[Row]:
    traces, output, code = standard_file(20_000), folder / "scores.parquet", folder / "evals.py"
    code.write_text(f"import evalkit as ek\nscorers = {SCORERS}\n")
    script = f"{code.read_text()}ek.score(ek.read_traces({str(traces)!r}), scorers)"
    script += f".write_parquet({str(output)!r})"

    def timed(*arguments: object) -> float:
        command = [sys.executable, *map(str, arguments)]
        return seconds(lambda: subprocess.run(command, check=True, capture_output=True), repeats=2)

    command = timed("-m", "evalkit.cli", "score", traces, "--scorers", code, "--output", output)
    yield Row("evalkit score against a script, 20,000 traces", command / timed("-c", script), "x")
    yield Row(
        "evalkit summarize, 60,000 scores", timed("-m", "evalkit.cli", "summarize", output), "s"
    )
