"""Where one model's finished replies are looked up and kept."""

import os
from hashlib import sha256
from typing import Any

import msgspec

from evalkit.models.cache import ReplyCache
from evalkit.models.recording import REPLAYED, Recording, append_reply
from evalkit.models.reply import CallFailed, Reply

_canonical = msgspec.json.Encoder(order="deterministic").encode


def digest(value: Any) -> str:
    return sha256(_canonical(value)).hexdigest()[:32]


class Shelf:
    """The recording when replaying; otherwise the cache, if there is one."""

    def __init__(self, cache: ReplyCache | None, recording: Recording | None) -> None:
        self.cache = cache
        self.recording = recording
        self._log = os.environ.get("EVALKIT_RECORD")

    @property
    def is_logging(self) -> bool:
        return bool(self._log)

    def get(self, key: str) -> Reply | None:
        source = self.recording or self.cache
        return source.get(key) if source else None

    def put(self, replies: dict[str, Reply]) -> None:
        if self.cache:
            self.cache.put(replies)

    def used(self, key: str, reply: Reply) -> str:
        """Note that a reply was used. Returns the key by which `export_replies` finds it."""
        if self._log:
            append_reply(self._log, key, reply)
        return REPLAYED + key if self.recording else key

    def check_may_send(self) -> None:
        if self.recording:
            raise CallFailed(
                f"Not sent: {self.recording.path.name} has no reply to this request. The trace, "
                "the judge or the model differs from the recorded one, or the call failed then."
            )
