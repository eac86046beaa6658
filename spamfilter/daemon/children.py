"""The supervisor's child processes: starting each, and replacing any that dies or falls silent.

A process is signalled only while it is in a table here, and it leaves them as it is reaped. One
that cannot be started stays owed, and is tried again each second.
"""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from spamfilter.errors import SHORTAGE, is_bug
from spamfilter.history.counters import ROWS, Counters
from spamfilter.processes import heartbeat, logs

SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD, signal.SIGALRM}
_SILENCE = 15  # seconds. An event loop beats five times in each.
_TO_START = 10
_LAST_CALL = 70  # seconds after SIGTERM, by which a worker that is well has ended


class Job(NamedTuple):
    kind: str
    run: Callable[[], None]
    patience: int = 1  # times _SILENCE. Above 1, it doubles for a step that may just be long.


class _Child(NamedTuple):
    job: Job
    row: int  # of the counters
    started: float


class Children:
    def __init__(self, counters: Counters) -> None:
        self._counters = counters
        self._lifeline = os.pipe()
        self._running: dict[int, _Child] = {}
        self._leaving: dict[int, _Child] = {}
        self._owed: list[tuple[float, Job]] = []  # and from when

    def replace_all(self, jobs: list[Job], how: int) -> None:
        """Those that run are sent `how`, and left to finish."""
        self._leaving |= self._running
        for pid in self._leaving:
            os.kill(pid, how)
        self._running, self._owed = {}, [(0, job) for job in jobs]
        self._start_the_owed()

    def has(self, kind: str) -> bool:
        return any(child.job.kind == kind for child in self._running.values())

    def tend(self, *, is_last_call: bool = False) -> None:
        for pid, child in (self._running | self._leaving).items():
            ended, status = os.waitpid(pid, os.WNOHANG)
            patience = _SILENCE * child.job.patience
            if ended:
                self._bury(pid, child, status)
            elif is_last_call or self._counters.silence_of(child.row) > patience:
                logs.error("a process is stuck and is killed", kind=child.job.kind, pid=pid)
                os.kill(pid, signal.SIGKILL)
                self._counters.retire(child.row)
                if pid in self._running and child.job.patience > 1:
                    job = child.job._replace(patience=min(2 * child.job.patience, 256))
                    self._running[pid] = child._replace(job=job)
        self._start_the_owed()

    def wait(self) -> None:
        deadline = time.monotonic() + _LAST_CALL
        while self._leaving:
            self.tend(is_last_call=time.monotonic() > deadline)
            time.sleep(0.01)

    def _bury(self, pid: int, child: _Child, status: int) -> None:
        self._counters.retire(child.row)
        self._leaving.pop(pid, None)
        if self._running.pop(pid, None):
            facts = {
                "kind": child.job.kind,
                "pid": pid,
                "status": os.waitstatus_to_exitcode(status),
            }
            logs.error("a process died and is replaced", **facts)
            self._owed.append((child.started + 1, child.job))  # in case it dies again

    def _start_the_owed(self) -> None:
        owed, self._owed, now = self._owed, [], time.monotonic()
        for due, job in owed:
            if due > now:
                self._owed.append((due, job))
                continue
            try:
                self._fork(job)
            except OSError as error:
                logs.error(f"cannot start a process; {SHORTAGE}", kind=job.kind, reason=error)
                self._owed.append((now + 0.9, job))

    def _fork(self, job: Job) -> None:
        taken = {child.row for child in (self._running | self._leaving).values()}
        row = next(row for row in count() if row not in taken) % ROWS
        self._counters.beat(_TO_START, row)
        if pid := os.fork():
            self._running[pid] = _Child(job, row, time.monotonic())
            return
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
            os._exit(0)
        except BaseException as error:
            logs.error("a process failed", is_bug=is_bug(error), kind=job.kind, reason=repr(error))
        finally:
            os._exit(os.EX_SOFTWARE)

    def _die_with_supervisor(self) -> None:
        """After `kill -9`, no orphan may keep the ports. Nothing that got 250 is in memory."""
        os.read(self._lifeline[0], 1)
        os._exit(os.EX_SOFTWARE)


def _ask_to_die_with_parent() -> None:
    """On Linux the kernel sees to it, even for a process that is stuck inside a C call."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
