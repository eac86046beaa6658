"""Running one function over many messages, in helpers on every core, with results in order."""

import gc
import os
import queue
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import chain, islice
from typing import Generic, TypeVar

from spamfilter.mailboxes import reading
from spamfilter.mailboxes.reading import Found
from spamfilter.system.helper import Helper, LostError, cores

T = TypeVar("T")
Chunk = list[str | Found]
_CHUNK = 64
_CHUNKS_A_HELPER = 2  # fewer are not worth another process
_MOST_HELPERS = 8
_BATCH_BYTES = 4 << 20
_TO_START = 3_600  # seconds, since a model may have to be replayed


def each_message(
    work: Callable[[list[Found]], list[T]], lost: Callable[[Found, str], T], files: list[str]
) -> Iterator[T]:
    """`lost` gives the result for a message that hangs or crashes `work`.

    Whatever database `work` uses must be closed: a connection cannot cross a fork.
    """
    gc.set_threshold(100_000)  # a chunk makes many objects and next to no cycles
    chunks = _chunks(_sources(files))
    first = list(islice(chunks, _CHUNKS_A_HELPER * min(cores(), _MOST_HELPERS)))
    count = max(len(first) // _CHUNKS_A_HELPER, 1)
    with ExitStack() as stack:
        crew = _Crew(work, lost, count, stack)
        threads = stack.enter_context(ThreadPoolExecutor(count))
        stack.callback(threads.shutdown, cancel_futures=True)
        rest = chain(first, chunks)
        pending = deque(threads.submit(crew.do, chunk) for chunk in islice(rest, 8 * count))
        while pending:
            done = pending.popleft().result()
            pending.extend(threads.submit(crew.do, chunk) for chunk in islice(rest, 1))
            yield from done


class _Crew(Generic[T]):
    """Each helper has a thread that waits for it."""

    def __init__(
        self,
        work: Callable[[list[Found]], list[T]],
        lost: Callable[[Found, str], T],
        count: int,
        stack: ExitStack,
    ) -> None:
        self._lost = lost
        self._idle: queue.SimpleQueue[Helper] = queue.SimpleQueue()
        self._started: set[object] = set()
        for _ in range(count):
            helper = stack.enter_context(closing(Helper(partial(_do, work))))
            helper.start()
            self._idle.put(helper)

    def do(self, chunk: Chunk) -> list[T]:
        helper = self._idle.get()
        try:
            return self._call(helper, chunk)
        except LostError:
            return [result for found in _messages(chunk) for result in self._alone(helper, found)]
        finally:
            self._idle.put(helper)

    def _alone(self, helper: Helper, found: Found) -> list[T]:
        try:
            return self._call(helper, [found])
        except LostError as error:
            return [self._lost(found, str(error))]

    def _call(self, helper: Helper, chunk: Chunk) -> list[T]:
        if (child := helper.start()) not in self._started:
            helper([], seconds=_TO_START)
            self._started.add(child)
        results: list[T] = helper(chunk)
        return results


def _sources(files: list[str]) -> Iterator[tuple[str | Found, int]]:
    """A helper reads a small file itself. A large one, such as an mbox, is split up here."""
    for path in files:
        size = _BATCH_BYTES
        if len(files) >= 4 * _CHUNK and path != "-":
            with suppress(OSError):
                size = os.stat(path).st_size or size  # a pipe can be read only once
        if size < _BATCH_BYTES:
            yield path, size
        else:
            yield from ((found, len(found.raw)) for found in reading.messages(path))


def _chunks(sources: Iterator[tuple[str | Found, int]]) -> Iterator[Chunk]:
    chunk, total = [], 0
    for source, size in sources:
        chunk.append(source)
        total += size
        if len(chunk) == _CHUNK or total >= _BATCH_BYTES:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def _messages(chunk: Chunk) -> Iterator[Found]:
    return chain.from_iterable(reading.messages(x) if isinstance(x, str) else [x] for x in chunk)


def _do(work: Callable[[list[Found]], list[T]], chunk: Chunk) -> list[T]:
    return work(list(_messages(chunk)))
