"""A judge's questions: answered from the cache if it can, else sent once, checked and kept."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from evalkit.errors import ModelError
from evalkit.models.forecast import Forecast
from evalkit.models.loop import all_or_none, request_loop, run_on
from evalkit.models.model import Model, size_of
from evalkit.models.reply import CallFailed, Reply, total
from evalkit.models.session import Session
from evalkit.models.wire import Request
from evalkit.secrets import known_secrets, redact

T = TypeVar("T")
Read = Callable[[Reply], Any]

ASKS = 3


class UnusableReply(ValueError):
    """Says what is wrong with a reply, in words that also go back to the model."""


@dataclass(slots=True)
class Answer:
    key: str
    reply: Reply
    value: Any
    cached: bool


class Asker:
    """Puts one batch's questions to a model."""

    def __init__(self, model: Model, session: Session) -> None:
        self._model, self._session = model, session
        self._shelf = model.shelf()
        self._secrets = known_secrets()
        self._fatal: ModelError | None = None  # stops the questions that were on their way
        self._failed: dict[str, CallFailed] = {}  # so that a request's twins don't each try again

    async def ask(self, request: Request, draw: int, read: Read) -> Answer:
        """What `read` makes of the reply. Raises `CallFailed` if no usable one comes."""
        key = self._key(request, draw)
        try:
            answer = self._recall(key, read)
            if answer is None:
                self._shelf.check_may_send()
                home = asyncio.get_running_loop()
                answer = await run_on(request_loop(), self._fetch_once(key, request, read, home))
        except CallFailed:
            self._session.advance(failed=True)
            raise
        self._session.advance(cached=answer.cached)
        return Answer(
            self._shelf.used(key, answer.reply), answer.reply, answer.value, answer.cached
        )

    def foresee(self, request: Request, draw: int, read: Read, into: Forecast) -> Answer | None:
        """Count this question, sending nothing. Returns its answer if that is at hand."""
        key = self._key(request, draw)
        answer = self._recall(key, read)
        if answer:
            into.cached += 1
        elif not self._shelf.recording:
            into.calls.append((key, *size_of(request)))
        return answer

    def _key(self, request: Request, draw: int) -> str:
        parts = request.messages, request.options, request.schema, request.one_token
        return self._model.key(*parts, draw)

    def _recall(self, key: str, read: Read) -> Answer | None:
        if (reply := self._shelf.get(key)) is None:
            return None
        if reply.cost_usd is None and self._model.price:  # the price was given later
            reply = replace(
                reply, cost_usd=self._model.cost(reply.input_tokens, reply.output_tokens)
            )
        try:
            return Answer(key, reply, read(reply), cached=True)
        except UnusableReply:  # the judge has become stricter
            return None

    async def _fetch_once(
        self, key: str, request: Request, read: Read, home: asyncio.AbstractEventLoop
    ) -> Answer:
        async def work() -> Answer:
            if failed := self._failed.get(key):
                raise CallFailed(str(failed), failed.reply)
            try:
                return self._recall(key, read) or await self._fetch(key, request, read, home)
            except CallFailed as failure:
                self._failed[key] = CallFailed(str(failure), failure.reply)  # without its frames
                raise

        answer, reused = await self._session.once(key, work, keep=self._shelf.cache is None)
        if not reused:
            return answer
        try:  # two judges may read one reply differently
            return Answer(key, answer.reply, read(answer.reply), cached=True)
        except UnusableReply:
            return await work()

    async def _fetch(
        self, key: str, request: Request, read: Read, home: asyncio.AbstractEventLoop
    ) -> Answer:
        if self._fatal:
            raise ModelError(str(self._fatal))
        replies: list[Reply] = []
        asked = request
        for _ in range(ASKS):
            try:
                replies.append(await self._model.complete(asked, self._session, home))
            except ModelError as error:
                self._fatal = error
                raise
            except CallFailed as failure:
                paid = [*replies, *filter(None, [failure.reply])]
                failure.reply = _summed(paid, self._secrets) if paid else None
                raise
            reply = _summed(replies, self._secrets)
            try:
                if reply.flaw:
                    raise UnusableReply(reply.flaw)
                answer = Answer(key, reply, read(reply), cached=False)
            except UnusableReply as unusable:
                problem = str(unusable)
                asked = _with_note(request, problem)
            else:
                self._shelf.put({key: reply})
                return answer
        raise CallFailed(f"No usable reply in {ASKS} tries: {problem}.", reply)


def _summed(replies: list[Reply], secrets: list[str]) -> Reply:
    """The last reply, carrying what all of them cost."""
    return replace(
        replies[-1],
        text=redact(replies[-1].text, secrets),
        input_tokens=total([reply.input_tokens for reply in replies]),
        output_tokens=total([reply.output_tokens for reply in replies]),
        cost_usd=total([reply.cost_usd for reply in replies]),
    )


def _with_note(request: Request, problem: str) -> Request:
    *earlier, last = request.messages
    note = f"\n\nAn earlier reply could not be used: {problem}. Keep to the required form."
    return replace(request, messages=[*earlier, {**last, "content": last["content"] + note}])


async def run_all(work: Callable[[T], Awaitable[None]], items: Sequence[T], width: int) -> None:
    """Do `work` on each item, `width` at a time. An exception cancels the rest."""
    queue = enumerate(items)

    async def worker() -> None:
        for number, item in queue:
            await work(item)
            if number % 256 == 255:  # cached work never waits, and an interrupt has to get in
                await asyncio.sleep(0)

    await all_or_none([worker() for _ in range(min(width, len(items)))])
