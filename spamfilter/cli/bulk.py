"""Running one function over many messages, on every core, with results in order."""

import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, TypeVar

from spamfilter.mailboxes import reading
from spamfilter.mailboxes.reading import Found

T = TypeVar("T")
_CHUNK = 64
_WORTH_FORKING = 4 * _CHUNK
_MOST_PROCESSES = 8
_BATCH_BYTES = 4 << 20
_work: Callable[[list[Found]], list[Any]]  # set before the fork, so that it need not be pickled


def each_message(work: Callable[[list[Found]], list[T]], files: list[str]) -> Iterator[T]:
    """`work` must have no database open when this is called: a connection cannot cross a fork."""
    global _work
    _work = work
    gc.set_threshold(100_000)  # a chunk makes many objects and next to no cycles
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    chunks = _chunks(_sources(files))
    first = list(islice(chunks, _WORTH_FORKING // _CHUNK))
    if len(first) < _WORTH_FORKING // _CHUNK or (cores or 1) == 1:
        return chain.from_iterable(map(_do, chain(first, chunks)))
    return _in_parallel(chain(first, chunks), min(cores or 1, _MOST_PROCESSES))


def _sources(files: list[str]) -> Iterator[tuple[str | Found, int]]:
    """A small file is read by the process that works on it. An mbox is dealt out from here."""
    for path in files:
        size = _BATCH_BYTES
        if len(files) >= _WORTH_FORKING and path != "-":
            with suppress(OSError):
                size = os.stat(path).st_size
        if size < _BATCH_BYTES:
            yield path, size
        else:
            yield from ((found, len(found.raw)) for found in reading.messages(path))


def _chunks(sources: Iterator[tuple[str | Found, int]]) -> Iterator[list[str | Found]]:
    chunk, total = [], 0
    for source, size in sources:
        chunk.append(source)
        total += size
        if len(chunk) == _CHUNK or total >= _BATCH_BYTES:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def _do(chunk: list[str | Found]) -> list[Any]:
    read = (reading.messages(source) if isinstance(source, str) else [source] for source in chunk)
    return _work(list(chain.from_iterable(read)))


def _start_worker(lifeline: tuple[int, int]) -> None:
    """If the command is killed, its workers must not live on."""

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.close(lifeline[1])
    threading.Thread(target=lambda: os.read(lifeline[0], 1) or os._exit(1), daemon=True).start()


def _in_parallel(chunks: Iterator[list[str | Found]], processes: int) -> Iterator[Any]:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(processes, get_context("fork"), _start_worker, (os.pipe(),))
    # The first submission forks, here and now, before the caller opens anything.
    pending = deque(pool.submit(_do, chunk) for chunk in islice(chunks, 8 * processes))

    def results() -> Iterator[Any]:
        try:
            while pending:
                done = pending.popleft().result()
                pending.extend(pool.submit(_do, chunk) for chunk in islice(chunks, 1))
                yield from done
        finally:
            pool.shutdown(cancel_futures=True)

    return results()
