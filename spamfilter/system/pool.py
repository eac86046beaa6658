"""The one pool of helpers: for large mail in the daemon, batches, bulk work and the history.

It is our own because `concurrent.futures` and `multiprocessing` cannot stop one job at its
deadline. Pebble can, but importing it would add a sixth to the time of `check`.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from spamfilter.errors import SHORTAGE, TemporaryError
from spamfilter.system import heartbeat
from spamfilter.system.helper import DEADLINE, Helper, LostError

_Item = TypeVar("_Item")
_AHEAD = 8  # batches for each helper that may be done before their turn


class Pool:
    """Runs `work` in helpers, which are forked as they are needed. Threads may share it.

    A call raises `LostError` if its helper hangs or crashes. The next call gets another.

    A child inherits the locks of other threads, such as that of a module which is being imported,
    and would wait for them for ever. So the busiest thread should fork, by `reserve` or `start`.
    """

    def __init__(self, work: Callable[..., Any]) -> None:
        self._work = work
        self._lock = threading.RLock()  # a signal's handler may close the pool
        self._helpers: set[Helper] = set()
        self._idle: list[Helper] = []

    def call(self, *arguments: object, seconds: int = DEADLINE) -> Any:
        return self.reserve(*arguments, seconds=seconds)()

    def reserve(self, *arguments: object, seconds: int = DEADLINE) -> Callable[[], Any]:
        """Take a helper now, and return the call, which any thread may then make."""
        with self._lock:
            self._drop_ended()
            helper = self._idle.pop() if self._idle else self._fork()
        return partial(self._call, helper, arguments, seconds)

    def start(self, count: int) -> None:
        with self._lock:
            self._drop_ended()
            while len(self._helpers) < count:
                self._idle.append(self._fork())

    def map(
        self,
        batches: Iterable[list[_Item]],
        *context: object,
        helpers: int,
        lost: Callable[[Any, str], Any],
        split: Callable[[list[_Item]], Iterable[_Item]] = iter,
    ) -> Iterator[Any]:
        """The items of `work(*context, batch)` for each batch, in order.

        A batch that is lost is `split`, and done item by item. `lost` stands in for the culprit.
        """
        from concurrent.futures import Future, ThreadPoolExecutor  # slow to import

        def submit(batch: list[_Item]) -> Future[Any]:
            try:
                return threads.submit(self.call, *context, batch)
            except RuntimeError:
                raise TemporaryError(f"cannot start a thread; {SHORTAGE}") from None

        def awaited(future: Future[Any]) -> Any:
            heartbeat.beat(DEADLINE)
            return future.result()

        def results(batch: list[_Item], future: Future[Any]) -> Iterator[Any]:
            with suppress(LostError):
                yield from awaited(future)
                return
            for item in split(batch):
                try:
                    yield from awaited(submit([item]))
                except LostError as error:
                    yield lost(item, str(error))

        self.start(helpers)
        threads, pending = ThreadPoolExecutor(helpers), deque[tuple[list[_Item], Future[Any]]]()
        try:
            for batch in batches:
                pending.append((batch, submit(batch)))
                if len(pending) > _AHEAD * helpers:
                    yield from results(*pending.popleft())
            while pending:
                yield from results(*pending.popleft())
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        """End every helper, busy or not. The pool starts others if it is used again."""
        with self._lock:
            for helper in [*self._helpers]:
                self._drop(helper)

    def _call(self, helper: Helper, arguments: tuple[object, ...], seconds: int) -> Any:
        heartbeat.beat(seconds)
        try:
            result, error = helper.call(arguments, seconds)
        except BaseException:
            self._drop(helper)  # or an answer that is still due would be taken for the next
            raise
        with self._lock:
            if helper in self._helpers:  # unless the pool was closed meanwhile
                self._idle.append(helper)
        if error:
            raise error
        return result

    def _fork(self) -> Helper:
        self._helpers.add(helper := Helper(self._work))
        return helper

    def _drop_ended(self) -> None:
        for helper in [each for each in self._idle if each.has_ended()]:
            self._drop(helper)

    def _drop(self, helper: Helper) -> None:
        with self._lock:
            self._helpers.discard(helper)
            self._idle = [each for each in self._idle if each is not helper]
            helper.close()
