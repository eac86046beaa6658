"""The one pool of helpers: for large mail in the daemon, batches, bulk work and the history.

It is our own because `concurrent.futures` and `multiprocessing` cannot stop one job at its
deadline. Pebble can, but importing it would add a sixth to the time of `check`.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from spamfilter.system import heartbeat
from spamfilter.system.helper import DEADLINE, Helper, LostError

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_Item = TypeVar("_Item")
_AHEAD = 8  # batches for each helper that may be done before their turn


class Pool:
    """Runs `work` in helpers, which are forked as they are needed. Threads may share it.

    A call raises `LostError` if its helper hangs or crashes. The next call gets another.
    """

    def __init__(self, work: Callable[..., Any], size: int = 1) -> None:
        self._work = work
        self._size = size
        self._lock = threading.Lock()
        self._helpers: set[Helper] = set()
        self._idle: list[Helper] = []
        self._threads: ThreadPoolExecutor | None = None

    def call(self, *arguments: object, seconds: int = DEADLINE) -> Any:
        helper = self._take()
        heartbeat.beat(seconds)
        try:
            result = helper.call(arguments, seconds)
        except BaseException:
            self._drop(helper)  # or an answer that is still due would be taken for the next
            raise
        with self._lock:
            if helper in self._helpers:  # unless the pool was closed meanwhile
                self._idle.append(helper)
        return result

    def start(self, count: int = 1) -> None:
        """Fork now, in this thread. A fork in another could copy a lock that this one holds."""
        with self._lock:
            while len(self._helpers) < min(count, self._size):
                self._idle.append(self._fork())

    def submit(self, *arguments: object) -> "Future[Any]":
        """Like `call`, without waiting. No more than the pool's size run at once."""
        from concurrent.futures import ThreadPoolExecutor  # slow to import

        self.start(len(self._helpers) if self._idle else len(self._helpers) + 1)
        self._threads = self._threads or ThreadPoolExecutor(self._size)
        return self._threads.submit(self.call, *arguments)

    def map(
        self,
        batches: Iterable[list[_Item]],
        *context: object,
        lost: Callable[[Any, str], Any],
        split: Callable[[list[_Item]], Iterable[_Item]] = iter,
    ) -> Iterator[Any]:
        """The items of `work(*context, batch)` for each batch, in order.

        A batch that is lost is `split`, and done item by item. `lost` stands in for the culprit.
        """

        def results(batch: list[_Item], done: "Future[Any]") -> Iterable[Any]:
            with suppress(LostError):
                return self._awaited(done)
            return [each for item in split(batch) for each in alone(item)]

        def alone(item: _Item) -> Iterable[Any]:
            try:
                return self._awaited(self.submit(*context, [item]))
            except LostError as error:
                return [lost(item, str(error))]

        pending: deque[tuple[list[_Item], Future[Any]]] = deque()
        for batch in batches:
            self.start(len(pending) + 1)
            pending.append((batch, self.submit(*context, batch)))
            if len(pending) > _AHEAD * self._size:
                yield from results(*pending.popleft())
        while pending:
            yield from results(*pending.popleft())

    def close(self) -> None:
        """End every helper, busy or not. The pool starts others if it is used again."""
        threads, self._threads = self._threads, None
        if threads:
            threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._idle.clear()
            while self._helpers:
                self._helpers.pop().close()

    def _awaited(self, future: "Future[Any]") -> list[Any]:
        heartbeat.beat(DEADLINE)
        found: list[Any] = future.result()
        return found

    def _take(self) -> Helper:
        with self._lock:
            while self._idle:
                if not (helper := self._idle.pop()).has_ended():
                    return helper
                self._helpers.remove(helper)
                helper.close()
            return self._fork()

    def _fork(self) -> Helper:
        self._helpers.add(helper := Helper(self._work))
        return helper

    def _drop(self, helper: Helper) -> None:
        with self._lock:
            self._helpers.discard(helper)
            helper.close()
