"""Running one function over many messages, on every core, with results in order."""

import os
import signal
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from spamfilter.mailboxes import reading
from spamfilter.mailboxes.reading import Found

T = TypeVar("T")
_CHUNK = 64
_WORTH_FORKING = 4 * _CHUNK
_MOST_PROCESSES = 8
_SMALL_FILE = 4 << 20
_work: Callable[[Found], Any]  # set before the fork, so that it need not be pickled


def each_message(work: Callable[[Found], T], files: list[str]) -> Iterator[T]:
    """`work` must have no database open when this is called: a connection cannot cross a fork."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    sources = _sources(files)
    first = list(islice(sources, _WORTH_FORKING))
    if len(first) < _WORTH_FORKING or (cores or 1) == 1:
        return (work(found) for source in chain(first, sources) for found in _read(source))
    global _work
    _work = work
    return _in_parallel(chain(first, sources), min(cores or 1, _MOST_PROCESSES))


def _sources(files: list[str]) -> Iterator[str | Found]:
    """A small file is read by the process that works on it. An mbox is dealt out from here."""
    for path in files:
        try:
            is_small = len(files) >= _WORTH_FORKING and os.path.getsize(path) < _SMALL_FILE
        except OSError:
            is_small = False
        yield from [path] if is_small and path != "-" else reading.messages(path)


def _read(source: str | Found) -> Iterator[Found] | list[Found]:
    return reading.messages(source) if isinstance(source, str) else [source]


def _do(chunk: list[str | Found]) -> list[Any]:
    return [_work(found) for source in chunk for found in _read(source)]


def _start_worker(lifeline: tuple[int, int]) -> None:
    """If the command is killed, its workers must not live on."""
    import threading

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.close(lifeline[1])
    threading.Thread(target=lambda: os.read(lifeline[0], 1) or os._exit(1), daemon=True).start()


def _in_parallel(sources: Iterator[str | Found], processes: int) -> Iterator[Any]:
    from collections import deque
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    chunks = iter(lambda: list(islice(sources, _CHUNK)), [])
    pool = ProcessPoolExecutor(processes, get_context("fork"), _start_worker, (os.pipe(),))
    # The first submission forks, here and now, before the caller opens anything.
    pending = deque(pool.submit(_do, chunk) for chunk in islice(chunks, 4 * processes))

    def results() -> Iterator[Any]:
        try:
            while pending:
                done = pending.popleft().result()
                pending.extend(pool.submit(_do, chunk) for chunk in islice(chunks, 1))
                yield from done
        finally:
            pool.shutdown(cancel_futures=True)

    return results()
