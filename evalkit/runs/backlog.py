"""A bounded queue that background threads work off in batches."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Backlog(Generic[T]):
    """`put` never waits. Items gather for `linger` seconds, since a batch costs about as one."""

    def __init__(
        self, handle: Callable[[list[T]], None], limit: int, workers: int = 1, linger: float = 0
    ) -> None:
        self._handle, self._limit, self._linger = handle, limit, linger
        self._items: list[T] = []
        self._waiting = self._working = self._hurrying = 0
        self._changed = threading.Condition()
        for _ in range(workers):
            threading.Thread(target=self._work, name="evalkit-watch", daemon=True).start()

    @property
    def size(self) -> int:
        return self._waiting + self._working

    def put(self, item: T, size: int = 1) -> bool:
        """Whether there was room for the item, which counts as `size`."""
        with self._changed:
            if self._waiting >= self._limit:
                return False
            self._items.append(item)
            self._waiting += size
            if len(self._items) == 1 or self._is_due():
                self._changed.notify_all()
            return True

    def drain(self, deadline: float | None) -> bool:
        """Wait until all is done, or until `time.monotonic()` reaches `deadline`."""
        with self._changed:
            self._hurrying += 1
            self._changed.notify_all()
            try:
                timeout = None if deadline is None else deadline - time.monotonic()
                return self._changed.wait_for(lambda: not self.size, timeout)
            finally:
                self._hurrying -= 1

    def _is_due(self) -> bool:
        return self._hurrying > 0 or self._waiting * 4 >= self._limit

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items)
                self._changed.wait_for(self._is_due, self._linger)
                batch, size = self._items, self._waiting
                self._items, self._waiting = [], 0
                self._working += size
            try:
                self._handle(batch)
            finally:
                with self._changed:
                    self._working -= size
                    self._changed.notify_all()
