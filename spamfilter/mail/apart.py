"""Letting a library read a stranger's file in a child process that a timer kills.

A few hundred bytes can stand for hours of work or gigabytes, in more ways than a check could list.
Results that the child sent before it was killed are still used.
"""

import gc
import logging
import os
import pickle
import signal
import threading
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

from spamfilter.mail import limits

T = TypeVar("T")
_FORKING = threading.Lock()  # so that no other child holds our pipe open


def results(work: Iterable[T], size: int, least_seconds: float = 0) -> list[T]:
    """What `work` yields in the time that files of this size get. Only the child runs it."""
    seconds = max(limits.FILE_SECONDS * max(size / 100_000, 1), least_seconds)
    with _FORKING, warnings.catch_warnings(action="ignore"):  # the child takes no thread's lock
        source, sink = os.pipe()
        try:
            if not (child := os.fork()):
                _serve(work, sink, min(seconds, limits.MOST_FILE_SECONDS))
        except OSError:
            child = 0
        os.close(sink)
    found = []
    with open(source, "rb") as pipe, suppress(EOFError, pickle.UnpicklingError):
        while True:
            found.append(pickle.load(pipe))
    if child:
        with suppress(ChildProcessError):  # a program that embeds us may reap its children itself
            os.waitpid(child, 0)
    return found


def _serve(work: Iterable[object], sink: int, seconds: float) -> None:
    try:
        gc.disable()
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        for number in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.alarm(5)
        logging.disable()  # or a sender could fill the log with a library's complaints
        with open(sink, "wb") as pipe:
            for each in work:
                pickle.dump(each, pipe)
                pipe.flush()
    finally:
        os._exit(0)
