"""Judge throughput against a server in another process, and a rerun from the cache."""

import asyncio
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

import evalkit as ek
from benchmarks.harness import Row, seconds

CALLS, IN_FLIGHT, REPLY_SECONDS = 10_000, 64, 0.1


async def _serve() -> None:
    """Answers after a fixed delay, with as little work of its own as HTTP allows."""
    verdict = json.dumps({"reason": "The refund matches the order.", "verdict": "yes"})
    body = json.dumps(
        {
            "choices": [{"message": {"content": verdict}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 250, "completion_tokens": 20},
        }
    ).encode()
    response = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
                await asyncio.sleep(REPLY_SECONDS)
                writer.write(response)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


@contextmanager
def server_url() -> Iterator[str]:
    with subprocess.Popen([sys.executable, "-m", __name__], stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"
        finally:
            process.kill()


def traces(count: int) -> pl.DataFrame:
    answer = "I have refunded order {}, and the money will be back on your card this week. " * 4
    number = pl.int_range(count)
    return pl.select(
        trace_id=number.cast(pl.String),
        input=pl.format("Please refund order {}.", number),
        output=pl.format(answer, *[number] * 4),
    )


def measure() -> Iterator[Row]:
    large, small = traces(CALLS), traces(CALLS // 10)
    with server_url() as url, tempfile.TemporaryDirectory() as cache:
        model = ek.Model("openai/gpt-4o-mini", base_url=url, concurrency=IN_FLIGHT, cache=cache)
        judge = ek.scorers.llm_judge(model, "The output does what was asked.")

        def score(frame: pl.DataFrame) -> None:
            assert (ek.score(frame, judge, progress=False)["status"] == "ok").all()

        first = seconds(lambda: score(large), repeats=1)
        limit = IN_FLIGHT / REPLY_SECONDS
        yield Row("judge calls, 100 ms replies, 64 in flight", CALLS / first, "/s", at_least=480)
        yield Row("  as a share of the 640/s limit", CALLS / first / limit, "x", at_least=0.75)
        rerun = seconds(lambda: score(large))
        yield Row("cached rerun of 10,000 calls", rerun, "s")
        yield Row("  over the first run", rerun / first, "x", at_most=0.1)
        as_pandas = large.to_pandas()
        yield Row("  pandas over polars", seconds(lambda: score(as_pandas)) / rerun, "x", at_most=2)
        yield Row("  over 1,000 calls", rerun / seconds(lambda: score(small)), "x", at_most=12)
        unseen = ek.scorers.llm_judge(model, "Another rubric.")
        yield Row("estimate for 10,000 calls", seconds(lambda: ek.estimate(large, unseen)), "s")


if __name__ == "__main__":
    asyncio.run(_serve())
