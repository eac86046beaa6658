"""Doing work in a child process, under a deadline that holds even inside a C call.

A message is a stranger's input to parsers written in C. If one hangs or crashes them, only the
helper is lost, and the next call forks another.
"""

import gc
import os
import pickle
import select
import signal
import socket
import struct
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from spamfilter.errors import SHORTAGE, SpamfilterError, TemporaryError, is_shortage
from spamfilter.processes import heartbeat

DEADLINE = 10  # seconds. No message within the limits takes a tenth of that.
_LENGTH = struct.Struct("<Q")


class LostError(TemporaryError):
    """The helper took too long, or died."""


class Helper:
    """`work` is inherited, and its arguments and result are pickled. One call at a time."""

    def __init__(self, work: Callable[..., Any]) -> None:
        self._work = work
        self._child: int | None = None
        self.channel: socket.socket | None = None

    def __call__(self, *arguments: object, seconds: int = DEADLINE) -> Any:
        self.send(*arguments, seconds=seconds)
        return self.receive()

    def start(self) -> socket.socket:
        if self.channel and _is_readable(self.channel):  # it died while idle
            self.close()
        if self.channel is None:
            try:
                ours, theirs = socket.socketpair()
                with ExitStack() as unless_forked, theirs:
                    unless_forked.enter_context(ours)
                    with warnings.catch_warnings(action="ignore"):  # it takes no thread's lock
                        if not (child := os.fork()):
                            _serve(theirs, self._work)
                    unless_forked.pop_all()
            except OSError as error:  # no LostError, since the message is not to blame
                problem = f"cannot start a process: {error.strerror}"
                raise TemporaryError(f"{problem}; {SHORTAGE}") from None
            self.channel, self._child = ours, child
        return self.channel

    def send(self, *arguments: object, seconds: int = DEADLINE) -> None:
        channel = self.start()
        channel.settimeout(seconds + 1)
        heartbeat.beat(seconds)
        with suppress(OSError):  # `receive` will say so
            _write(channel, (seconds, arguments))

    def receive(self) -> Any:
        try:
            result, error = _read(self.channel)
        except (OSError, EOFError):
            self.close()
            raise LostError("reading the message took too long, or crashed; report it") from None
        if error:
            raise error
        return result

    def close(self) -> None:
        channel, child, self.channel, self._child = self.channel, self._child, None, None
        if channel:
            channel.close()
        # A program that embeds us may have reaped it, and its number may be another's by now.
        with suppress(ChildProcessError, ProcessLookupError):
            if child and not os.waitpid(child, os.WNOHANG)[0]:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _is_readable(channel: socket.socket) -> bool:
    poll = select.poll()
    poll.register(channel, select.POLLIN)
    return bool(poll.poll(0))


def _serve(channel: socket.socket, work: Callable[..., Any]) -> None:
    """It ends when its parent does, or at the deadline of the call under way."""
    try:
        gc.freeze()  # what is inherited must not be finalised here
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
            signal.signal(number, signal.SIG_IGN)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        _release_inherited(channel.fileno())
        while True:
            seconds, arguments = _read(channel)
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
            _write(channel, answer)
    finally:
        os._exit(0)


def _release_inherited(kept: int) -> None:
    """No client, port, lock or pipe may stay open through us. Their numbers stay taken."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in map(int, os.listdir("/dev/fd")):
        if number not in (2, kept, nothing):
            os.dup2(nothing, number)


def _write(channel: socket.socket, value: object) -> None:
    data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    channel.sendall(_LENGTH.pack(len(data)) + data)


def _read(channel: socket.socket | None) -> Any:
    (length,) = _LENGTH.unpack(_exactly(channel, _LENGTH.size))
    return pickle.loads(_exactly(channel, length))


def _exactly(channel: socket.socket | None, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        if not (channel and (count := channel.recv_into(rest))):
            raise EOFError
        rest = rest[count:]
    return data
