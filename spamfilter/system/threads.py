"""Threads for work that an event loop must not wait for.

All are started at once. If the standard pool cannot start one later, it reports a failure and keeps
the job, which could then store a message whose sender was told to try again.
"""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from spamfilter.errors import TemporaryError

_T = TypeVar("_T")
_HELD_UP = 5  # seconds. No job takes a tenth of that, unless it waits for something.


def started(count: int) -> ThreadPoolExecutor:
    pool, release = ThreadPoolExecutor(count), threading.Event()
    try:
        for _ in range(count):
            pool.submit(release.wait)
    finally:
        release.set()
    return pool


class SerialThread:
    """One thread that runs jobs in turn. While a job is stuck in it, new jobs fail at once."""

    def __init__(self) -> None:
        self._pool = started(1)
        self._since = math.inf

    def seconds_on_one_job(self) -> float:
        return max(time.monotonic() - self._since, 0)

    async def run(self, job: Callable[[], _T]) -> _T:
        future = asyncio.get_running_loop().run_in_executor(self._pool, self._timed, job)
        try:
            while self.seconds_on_one_job() < _HELD_UP:
                if (await asyncio.wait([future], timeout=1))[0]:
                    return future.result()
        finally:
            future.cancel()
        raise TemporaryError("the store or a table is locked or slow; see which program holds it")

    def _timed(self, job: Callable[[], _T]) -> _T:
        self._since = time.monotonic()
        try:
            return job()
        finally:
            self._since = math.inf
