"""The one way to start, watch and stop a process of our own.

The daemon's jobs and the helpers are all forked here. A process is never signalled once it has been
reaped, by us or by a program that embeds us, since its number may belong to another by then.
"""

import gc
import os
import signal
import warnings
from collections.abc import Callable
from contextlib import suppress


class Child:
    def __init__(self, run: Callable[[], None]) -> None:
        """Fork, and call `run` in the new process. Raises OSError if there can be none."""
        self._status: int | None = None
        # Python warns if there are threads. A child must not need a lock that one of them may hold.
        with warnings.catch_warnings(action="ignore"):
            self.pid = os.fork()
        if not self.pid:
            try:
                gc.freeze()  # inherited objects, such as database connections, must not be closed
                signal.set_wakeup_fd(-1)
                run()
                os._exit(0)
            finally:
                os._exit(os.EX_SOFTWARE)

    def status(self, *, wait: bool = False) -> int | None:
        """The exit status, which is negative for a signal; or None while the process runs."""
        if self._status is None:
            try:
                ended, status = os.waitpid(self.pid, 0 if wait else os.WNOHANG)
            except ChildProcessError:  # the embedding program has reaped it
                ended, status = self.pid, 0
            self._status = os.waitstatus_to_exitcode(status) if ended else None
        return self._status

    def signal(self, number: int) -> None:
        if self.status() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self) -> None:
        """Stop it at once, and reap it."""
        self.signal(signal.SIGKILL)
        self.status(wait=True)
