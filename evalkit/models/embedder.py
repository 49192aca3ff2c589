"""An embedding model: a provider's, one on your own server, or a function."""

import asyncio
import base64
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalkit.errors import ArgumentError
from evalkit.models.asking import run_all
from evalkit.models.client import Client, check_count
from evalkit.models.forecast import Forecast
from evalkit.models.functions import call_function
from evalkit.models.loop import request_loop, run_on
from evalkit.models.reply import BadInput, CallFailed, Reply
from evalkit.models.session import Session
from evalkit.models.shelf import Shelf
from evalkit.models.tokens import guess_tokens
from evalkit.models.wire import count

_BATCH_TOKENS = 100_000


@dataclass(frozen=True, slots=True)
class Embedding:
    """One text's vector, kept as base64 of its float32s in a reply."""

    key: str
    reply: Reply
    cached: bool

    @property
    def vector(self) -> NDArray[np.float32]:
        return np.frombuffer(base64.b64decode(self.reply.text), "<f4")


class Embedder(Client):
    """An embedding model. It takes the arguments of `Model`, and `batch_size` texts a request.

    A function gets a list of texts and returns one vector for each.
    """

    def __init__(
        self, model: str | Callable[..., Any], *, batch_size: int = 64, **settings: Any
    ) -> None:
        if callable(model):
            settings.setdefault("concurrency", 1)  # local encoders are rarely safe to share
        super().__init__(model, **settings)
        check_count("batch_size", batch_size, 1)
        if not self.provider.embeds:
            raise ArgumentError(f"{self.provider.name} has no embedding models. Use another.")
        self.batch_size = batch_size

    def forecast(self, texts: Iterable[str]) -> Forecast:
        shelf, forecast = self.shelf(), Forecast(self)
        distinct = dict.fromkeys(texts)
        missing = [text for text in distinct if shelf.get(self._key(text)) is None]
        forecast.cached = len(distinct) - len(missing)
        for batch in () if shelf.recording else self._batches(missing):
            forecast.calls.append((self.key(batch), sum(map(guess_tokens, batch)), 0))
        return forecast

    async def embed(
        self, texts: Iterable[str], session: Session
    ) -> dict[str, Embedding | CallFailed]:
        """Each distinct text's embedding, or why it has none."""
        shelf, home = self.shelf(), asyncio.get_running_loop()
        results: dict[str, Embedding | CallFailed] = {}
        missing = []
        for text in dict.fromkeys(texts):
            if reply := shelf.get(key := self._key(text)):
                results[text] = Embedding(key, reply, cached=True)
            else:
                missing.append(text)
        session.expect(len(results) + len(missing))
        session.advance(len(results), cached=True)

        async def fetch(batch: list[str]) -> None:
            try:
                shelf.check_may_send()
                found = await run_on(request_loop(), self._fetch(batch, shelf, session, home))
            except CallFailed as failure:
                if len(batch) > 1 and isinstance(
                    failure, BadInput
                ):  # so that one text costs one row
                    await fetch(batch[: len(batch) // 2])
                    return await fetch(batch[len(batch) // 2 :])
                results.update(dict.fromkeys(batch, failure))
                return session.advance(len(batch), failed=True)
            results.update(zip(batch, found, strict=True))
            return session.advance(len(batch))

        await run_all(fetch, list(self._batches(missing)), 2 * self.limits.concurrency)
        for text, result in results.items():
            if isinstance(result, Embedding):
                results[text] = replace(result, key=shelf.used(result.key, result.reply))
        return results

    def _key(self, text: str) -> str:
        return self.key("embedding", text, self.options)

    def _batches(self, texts: list[str]) -> Iterator[list[str]]:
        batch: list[str] = []
        tokens = 0
        for text in texts:
            size = guess_tokens(text)
            if batch and (len(batch) == self.batch_size or tokens + size > _BATCH_TOKENS):
                yield batch
                batch, tokens = [], 0
            batch.append(text)
            tokens += size
        if batch:
            yield batch

    async def _fetch(
        self, texts: list[str], shelf: Shelf, session: Session, home: asyncio.AbstractEventLoop
    ) -> list[Embedding]:
        sizes = np.cumsum([guess_tokens(text) for text in texts])
        vectors: Any = None

        async def send() -> Reply:
            nonlocal vectors
            if self.function:
                vectors, read = await call_function(self.function, list(texts), home), None
            else:
                from evalkit.models.transport import post

                body = {"model": self.model_id, "input": texts, **self.options}
                vectors, read = await post(self.endpoint, "embeddings", body, _read_embeddings)
            return Reply("", read, None if read is None else 0, self.cost(read, 0))

        whole = await self.call(send, (int(sizes[-1]), 0), session)
        # A server counts tokens by the batch, so they are shared out by length.
        shares = np.diff(np.round(sizes / sizes[-1] * (whole.input_tokens or 0)), prepend=0)
        found = []
        for text, vector, share in zip(texts, _checked(vectors, len(texts)), shares, strict=True):
            reply = replace(whole, text=base64.b64encode(vector.tobytes()).decode())
            if whole.input_tokens:
                reply = replace(reply, input_tokens=int(share), cost_usd=self.cost(int(share), 0))
            found.append(Embedding(self._key(text), reply, cached=False))
        shelf.put({one.key: one.reply for one in found})
        return found


def _read_embeddings(body: Any) -> tuple[list[Any], int | None]:
    ordered = sorted(body["data"], key=lambda item: item.get("index", 0))
    return [item["embedding"] for item in ordered], count(body.get("usage") or {}, "prompt_tokens")


def _checked(vectors: Sequence[Any], expected: int) -> NDArray[np.float32]:
    try:
        matrix = np.asarray(vectors, "<f4")
    except (TypeError, ValueError):
        matrix = np.empty(0, "<f4")
    if matrix.ndim != 2 or len(matrix) != expected:
        raise CallFailed(f"The embedder did not give {expected} vectors of one length.")
    if not (np.isfinite(matrix).all() and matrix.any(axis=1).all()):
        raise BadInput("The embedder gave a vector that is all zeros or not finite.")
    return matrix
