"""A real HTTP server on loopback that plays a model provider, well or badly."""

import asyncio
import inspect
import json
import threading
import time
from dataclasses import dataclass

from aiohttp import web

YES = json.dumps({"reason": "fine", "verdict": "yes"})
DROP, HANG = object(), object()


def completion(content=YES, finish="stop", usage=None, logprobs=None, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}}
    if logprobs:
        rivals = [{"token": token, "logprob": value} for token, value in logprobs.items()]
        choice["logprobs"] = {"content": [{"token": content, "top_logprobs": rivals}]}
    return {
        "choices": [{**choice, "finish_reason": finish}],
        "usage": usage or {"prompt_tokens": 100, "completion_tokens": 20},
    }


def failure(status, message="it broke", headers=None, **details):
    body = {"error": {"message": message, **details}}
    return web.json_response(body, status=status, headers=headers)


@dataclass
class Seen:
    number: int
    path: str
    headers: dict
    body: dict
    at: float

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


class Server:
    """`behave(seen)`, plain or async, gives reply text, a JSON body, a Response, DROP or HANG."""

    def __init__(self):
        self.behave = lambda seen: YES
        self.delay = 0
        self.requests = []
        self.in_flight = self.peak = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *exception):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def script(self, *replies):
        """Give these replies in turn, and the last from then on. Functions are called."""

        def behave(seen):
            reply = replies[min(seen.number - first, len(replies) - 1)]
            return reply() if callable(reply) else reply

        first, self.behave = len(self.requests), behave

    def wait_for(self, count):
        wait_until(lambda: len(self.requests) >= count)

    async def _start(self):
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=512).start()
        self.origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"{self.origin}/v1"

    async def _handle(self, request):
        body = json.loads(await request.content.read())
        headers = {name.lower(): value for name, value in request.headers.items()}
        seen = Seen(len(self.requests), request.path_qs, headers, body, time.monotonic())
        self.requests.append(seen)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            await asyncio.sleep(self.delay)
            reply = self.behave(seen)
            reply = await reply if inspect.iscoroutine(reply) else reply
            if reply is HANG:
                await asyncio.Event().wait()
        finally:
            self.in_flight -= 1
        if reply is DROP:
            request.transport.abort()
            return web.Response()
        if isinstance(reply, web.Response):
            return reply
        return web.json_response(completion(reply) if isinstance(reply, str) else reply)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.005)
