"""The same judge in a script that is killed, in a Jupyter kernel and in a coroutine."""

import asyncio
import multiprocessing
import random
import subprocess
import sys
import time

import pytest
from jupyter_client.manager import start_new_kernel

import evalkit as ek
from evalkit.models.loop import run_blocking
from tests.judges.cases import plain
from tests.judges.server import HANG, YES, wait_until

SETUP = """
import polars as pl, evalkit as ek
judge = ek.scorers.llm_judge(ek.Model("m", base_url={url!r}, concurrency=4), "Right.")
def scored(count):
    return ek.score(pl.DataFrame({{"output": [f"answer {{n}}" for n in range(count)]}}), judge)
"""


def script(server, count):
    code = SETUP.format(url=server.url) + f"assert scored({count})['score'].sum() == {count}"
    return subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL)


def test_a_killed_job_repeats_at_most_the_calls_in_flight(server):
    server.delay = 0.002
    point = random.Random(3).randrange(40, 160)
    server.behave = lambda seen: YES if seen.number < 240 else HANG  # it can't finish first
    with script(server, 250) as job:
        server.wait_for(point)
        job.kill()
    server.script(YES)
    assert script(server, 250).wait() == 0
    assert 250 <= len(server.requests) <= 254


def test_two_processes_share_a_new_cache(server):
    assert [job.wait() for job in [script(server, 150), script(server, 200)]] == [0, 0]
    sent = len(server.requests)
    namespace = {}
    exec(SETUP.format(url=server.url), namespace)
    assert namespace["scored"](200)["judge_cached"].all()
    assert len(server.requests) == sent


def test_a_real_kernel_scores_in_successive_cells_and_stops_on_interrupt(server):
    manager, kernel = start_new_kernel(startup_timeout=120)

    def cell(code):
        outputs = []
        reply = kernel.execute_interactive(code, timeout=120, output_hook=outputs.append)
        assert reply["content"]["status"] == "ok", reply["content"]
        return [output["msg_type"] for output in outputs]

    try:
        first = cell(SETUP.format(url=server.url) + "assert scored(10)['score'].sum() == 10")
        assert (first.count("display_data"), first.count("stream")) == (1, 0)
        assert cell("assert scored(20)['score'].sum() == 20").count("display_data") == 1
        cell("assert (await ek.ascore(pl.DataFrame({'output': ['answer 20']}), judge)).height == 1")

        server.behave = lambda seen: YES if seen.number < 30 else HANG
        kernel.execute("scored(80)")
        server.wait_for(34)
        manager.interrupt_kernel()
        assert kernel.get_shell_msg(timeout=120)["content"]["ename"] == "KeyboardInterrupt"
        wait_until(lambda: server.in_flight == 0)
        time.sleep(0.3)
        assert len(server.requests) == 34

        server.script(YES)
        cell("assert scored(80)['judge_cached'].sum() == 30")
        assert len(server.requests) == 34 + 50
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)


class SluggishLoop(asyncio.SelectorEventLoop):
    """Pauses before each callback, as a thread on a busy machine may."""

    pause = 0

    def call_soon(self, callback, *args, context=None):
        super().call_soon(time.sleep, self.pause)
        return super().call_soon(callback, *args, context=context)


def test_a_cancelled_run_sends_nothing_into_the_slots_that_it_frees(server, judge):
    server.script(HANG)

    async def cancel_midway():
        run = asyncio.ensure_future(ek.ascore(plain(4), judge(concurrency=1)))
        await asyncio.to_thread(server.wait_for, 1)
        asyncio.get_running_loop().pause = 0.05
        run.cancel()
        await asyncio.wait([run])
        return run

    with asyncio.Runner(loop_factory=SluggishLoop) as runner:
        assert runner.run(cancel_midway()).cancelled()
    wait_until(lambda: server.in_flight == 0)
    assert len(server.requests) == 1


def test_blocking_and_awaited_calls_inside_a_coroutine(judge):
    scorer = judge(concurrency=1)

    async def host(text):
        blocking = [scorer.run(output=f"{text} {n}").score for n in range(2)]
        return [*blocking, (await ek.ascore(plain(1, text), scorer))["score"][0]]

    assert asyncio.run(host("a")) == asyncio.run(host("b")) == run_blocking(host("c")) == [1, 1, 1]


def test_an_exit_inside_a_coroutine_leaves_the_loop_usable():
    async def leave():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_blocking(leave())
    assert run_blocking(asyncio.sleep(0, "alive")) == "alive"


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_model_works_after_a_fork(server):
    model = ek.Model("m", base_url=server.url)

    def talk():
        assert run_blocking(model.chat("hi")).text == YES

    talk()
    child = multiprocessing.get_context("fork").Process(target=talk, daemon=True)
    child.start()
    child.join(60)
    talk()
    assert (child.exitcode, len(server.requests)) == (0, 3)
