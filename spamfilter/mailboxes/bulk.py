"""Running one function over many messages, in helpers on every core, with results in order."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from spamfilter.mailboxes import reading
from spamfilter.mailboxes.reading import Found
from spamfilter.system.helper import cores
from spamfilter.system.pool import Pool

T = TypeVar("T")
Chunk = list[str | Found]
_CHUNK = 64
_CHUNKS_A_HELPER = 2  # fewer are not worth another process
_MOST_HELPERS = 8
_BATCH_BYTES = 4 << 20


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
    with closing(Pool(partial(_do, work))) as pool:
        yield from pool.map(chain(first, chunks), helpers=count, lost=lost, split=_messages)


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
