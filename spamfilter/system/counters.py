"""Counters that all of the daemon's processes share.

They live in memory that is mapped before the fork. Each process adds to a row of its own, so no
lock is needed, and a worker that is replaced leaves its counts behind.
"""

import mmap
import time
from bisect import bisect_left

ROWS = 1_024
BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, float("inf"))
VERDICTS = ("spam", "ham", "unsure")
FAILURES = {
    "relay_failures": "Times that the next hop or the maildir could not be used",
    "scoring_failures": "Messages that went on as Unsure because scoring failed",
}
_REMEMBERED = 16
_OF_A_PROCESS = ("heartbeat", "serving", "scoring")
_NAMES = (*VERDICTS, *FAILURES, "seconds", *_OF_A_PROCESS, "stuck", *map(str, BOUNDS))
_COLUMN = {name: index for index, name in enumerate(_NAMES)}


class Counters:
    def __init__(self) -> None:
        self.row = 0
        self._cells = memoryview(mmap.mmap(-1, ROWS * len(_NAMES) * 8)).cast("d")

    def count(self, name: str, amount: float = 1) -> None:
        self._cells[self.row * len(_NAMES) + _COLUMN[name]] += amount

    def count_verdict(self, verdict: str, seconds: float) -> None:
        self.count(verdict)
        self.count("seconds", seconds)
        self.count(str(BOUNDS[bisect_left(BOUNDS, seconds)]))

    def beat(self, pause: float, row: int | None = None) -> None:
        self._column("heartbeat")[self.row if row is None else row] = time.monotonic() + pause

    def silence_of(self, row: int) -> float:
        """Seconds since a process was last due to beat, or 0 if it has been retired."""
        beat = self._column("heartbeat")[row]
        return time.monotonic() - beat if beat else 0

    def note_serving(self) -> None:
        self._column("serving")[self.row] = time.monotonic()

    def seconds_since_serving(self) -> float:
        """Seconds since any worker last showed that it was serving."""
        return time.monotonic() - max(self._column("serving"))

    def set_scoring(self, mark: int) -> None:
        """Note the hash of the message being scored, or 0, to recognise one that kills a worker."""
        self._cells[self.row * len(_NAMES) + _COLUMN["scoring"]] = mark

    def retire(self, row: int) -> None:
        """Clear the row of a process that has ended, and remember the message that it was on."""
        if mark := self._column("scoring")[row]:
            stuck = self._column("stuck")[:_REMEMBERED]
            for place in reversed(range(1, _REMEMBERED)):
                stuck[place] = stuck[place - 1]
            stuck[0] = mark
        for name in _OF_A_PROCESS:
            self._column(name)[row] = 0

    def was_stuck_on(self, mark: int) -> bool:
        return mark in self._column("stuck")[:_REMEMBERED]

    def total(self, name: str) -> float:
        return sum(self._column(name))

    def _column(self, name: str) -> "memoryview[float]":
        return self._cells[_COLUMN[name] :: len(_NAMES)]
