"""The supervisor's child processes: starting each, and replacing any that dies or falls silent.

A process that cannot be started is tried again each second.
"""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

from spamfilter.errors import SHORTAGE, is_bug
from spamfilter.system import heartbeat, logs
from spamfilter.system.child import Child
from spamfilter.system.counters import ROWS, Counters

SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD, signal.SIGALRM}
_SILENCE = 15  # seconds. An event loop beats five times in each.
_TO_START = 10
_LAST_CALL = 70  # seconds after SIGTERM, by which a worker that is well has ended


class Job(NamedTuple):
    kind: str
    run: Callable[[], None]
    patience: int = 1  # times _SILENCE. Above 1, it doubles for a step that may just be long.


class _Place(NamedTuple):
    job: Job
    row: int  # of the counters
    started: float


class Children:
    def __init__(self, counters: Counters) -> None:
        self._counters = counters
        self._lifeline = os.pipe()
        self._running: dict[Child, _Place] = {}
        self._leaving: dict[Child, _Place] = {}
        self._waiting: list[tuple[float, Job]] = []  # jobs to start, and from when

    def replace_all(self, jobs: list[Job], how: int) -> None:
        """The processes that run are sent the signal `how`, and left to finish."""
        self._leaving |= self._running
        for child in self._leaving:
            child.signal(how)
        self._running, self._waiting = {}, [(0, job) for job in jobs]
        self._start_the_waiting()

    def has(self, kind: str) -> bool:
        return any(place.job.kind == kind for place in self._running.values())

    def tend(self, *, is_last_call: bool = False) -> None:
        """Reap the processes that have ended, kill the silent ones, and start what is missing."""
        for child, place in (self._running | self._leaving).items():
            job, facts = place.job, {"kind": place.job.kind, "pid": child.pid}
            if (status := child.status()) is not None:
                self._counters.retire(place.row)
                self._leaving.pop(child, None)
                if self._running.pop(child, None):
                    logs.error("a process died and is replaced", **facts, status=status)
                    self._waiting.append((place.started + 1, job))  # in case it dies again
            elif is_last_call or self._counters.silence_of(place.row) > _SILENCE * job.patience:
                logs.error("a process is stuck and is killed", **facts)
                child.signal(signal.SIGKILL)
                self._counters.retire(place.row)
                if child in self._running and job.patience > 1:
                    job = job._replace(patience=min(2 * job.patience, 256))
                    self._running[child] = place._replace(job=job)
        self._start_the_waiting()

    def wait(self) -> None:
        deadline = time.monotonic() + _LAST_CALL
        while self._leaving:
            self.tend(is_last_call=time.monotonic() > deadline)
            time.sleep(0.01)

    def _start_the_waiting(self) -> None:
        now = time.monotonic()
        jobs = [job for due, job in self._waiting if due <= now]
        self._waiting = [(due, job) for due, job in self._waiting if due > now]
        for job in jobs:
            taken = {place.row for place in (self._running | self._leaving).values()}
            row = next(row for row in count() if row not in taken) % ROWS
            self._counters.beat(_TO_START, row)
            try:
                self._running[Child(partial(self._run, job, row))] = _Place(job, row, now)
            except OSError as error:
                logs.error(f"cannot start a process; {SHORTAGE}", kind=job.kind, reason=error)
                self._waiting.append((now + 0.9, job))

    def _run(self, job: Job, row: int) -> None:
        """In the new process."""
        try:
            self._counters.row = row
            heartbeat.report_to(self._counters.beat)
            os.close(self._lifeline[1])
            _ask_to_die_with_parent()
            threading.Thread(target=self._die_with_supervisor, daemon=True).start()
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to everyone
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
            sys.setswitchinterval(0.001)  # so that a thread at work seldom keeps the loop waiting
            job.run()
        except BaseException as error:
            logs.error("a process failed", is_bug=is_bug(error), kind=job.kind, reason=repr(error))
            raise

    def _die_with_supervisor(self) -> None:
        """After `kill -9`, no orphan may keep the ports. Nothing that got 250 is in memory."""
        os.read(self._lifeline[0], 1)
        os._exit(os.EX_SOFTWARE)


def _ask_to_die_with_parent() -> None:
    """On Linux the kernel sees to it, even for a process that is stuck inside a C call."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
