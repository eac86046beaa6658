"""Doing work in a child process, under a deadline that holds even inside a C call.

A message is a stranger's input to parsers written in C. If it hangs or crashes them, only the
helper is lost. pool.py keeps helpers for use again, and `within` forks one for a single job.
"""

import logging
import os
import pickle
import select
import signal
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from spamfilter.errors import SHORTAGE, SpamfilterError, TemporaryError, is_shortage
from spamfilter.system.child import Child

T = TypeVar("T")
DEADLINE = 10  # seconds. No message within the limits takes a tenth of that.
_FORKING = threading.Lock()  # so that no other child holds a new child's end of its socket open


class LostError(TemporaryError):
    """The helper took too long, or died."""


class Helper:
    """One child process. `work` is inherited, and its arguments and result are pickled."""

    def __init__(self, work: Callable[..., Any]) -> None:
        try:
            self._child, self._channel = _fork(partial(_serve, work))
        except OSError as error:  # no LostError, since the message is not to blame
            raise TemporaryError(f"cannot start a process: {error.strerror}; {SHORTAGE}") from None

    def has_ended(self) -> bool:
        """For one that is idle."""
        poll = select.poll()
        poll.register(self._channel, select.POLLIN)
        return bool(poll.poll(0))

    def call(self, arguments: tuple[object, ...], seconds: int) -> tuple[Any, Exception | None]:
        """What `work` returned, or else what it raised."""
        try:
            self._channel.settimeout(seconds + 1)
            _send(self._channel, (seconds, arguments))
            with self._channel.makefile("rb") as answers:
                result, error = pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise LostError("reading the message took too long, or crashed; report it") from None
        return result, error

    def close(self) -> None:
        self._child.kill()
        self._channel.close()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def within(seconds: float, work: Iterable[T]) -> list[T]:
    """What `work` yields in so much processor time, in a helper that is forked for it alone.

    A few hundred bytes of an attached file can cost a library hours, or gigabytes, in more ways
    than a check could list. What the helper has sent by the time it is killed still counts.
    """
    found: list[T] = []
    with suppress(OSError):
        child, channel = _fork(partial(_stream, work, seconds))
        try:
            with channel.makefile("rb") as results, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    found.append(pickle.load(results))
        finally:
            channel.close()
            child.kill()
    return found


def _fork(run: Callable[[socket.socket], None]) -> tuple[Child, socket.socket]:
    def in_child() -> None:
        _FORKING.release()  # it may need a helper of its own
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
            signal.signal(number, signal.SIG_IGN)  # it ends with its parent, or at a deadline
        for number in (signal.SIGALRM, signal.SIGPROF):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        run(theirs)

    with _FORKING:
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                return Child(in_child), ours
            except OSError:
                ours.close()
                raise


def _serve(work: Callable[..., Any], channel: socket.socket) -> None:
    _release_inherited(channel.fileno())
    requests = channel.makefile("rb")
    while True:
        seconds, arguments = pickle.load(requests)
        signal.alarm(seconds)
        answer: tuple[object, Exception | None]
        try:
            answer = work(*arguments), None
        except SpamfilterError as error:
            answer = None, error
        except Exception as error:
            kind = TemporaryError if is_shortage(error) else RuntimeError
            answer = None, kind(f"{error!r} in a helper")
        signal.alarm(0)
        _send(channel, answer)


def _stream(work: Iterable[object], seconds: float, channel: socket.socket) -> None:
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.alarm(5)
    logging.disable()  # or a sender could fill the log with a library's complaints
    for each in work:
        _send(channel, each)


def _send(channel: socket.socket, value: object) -> None:
    channel.sendall(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))


def _release_inherited(kept: int) -> None:
    """No client, port, lock or pipe may stay open through us. Their numbers stay taken."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in map(int, os.listdir("/dev/fd")):
        if number not in (2, kept, nothing):
            os.dup2(nothing, number)
