"""Counters that all of the daemon's processes share, and their Prometheus form.

They live in memory that is mapped before the fork. Each process adds to a row of its own, so no
lock is needed, and a worker that is replaced leaves its counts behind.
"""

import mmap
import time
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import TYPE_CHECKING

from spamfilter.engine import Engine

if TYPE_CHECKING:
    from prometheus_client.metrics_core import Metric

ROWS = 1_024
_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, float("inf"))
_VERDICTS = ("spam", "ham", "unsure")
_FAILURES = {
    "relay_failures": "Times that the next hop or the maildir could not be used",
    "scoring_failures": "Messages that went on as Unsure because scoring failed",
}
_NAMES = (*_VERDICTS, *_FAILURES, "seconds", "heartbeat", *map(str, _BOUNDS))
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
        self.count(str(_BOUNDS[bisect_left(_BOUNDS, seconds)]))

    def beat(self) -> None:
        self._cells[self.row * len(_NAMES) + _COLUMN["heartbeat"]] = time.monotonic()

    def seconds_since_beat(self) -> float:
        return time.monotonic() - max(self._column("heartbeat"))

    def total(self, name: str) -> float:
        return sum(self._column(name))

    def _column(self, name: str) -> "memoryview[float]":
        return self._cells[_COLUMN[name] :: len(_NAMES)]


class Collector:
    def __init__(self, counters: Counters, engine: Engine) -> None:
        self._counters = counters
        self._store = engine.store

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client import core

        total = self._counters.total
        verdicts = core.CounterMetricFamily("spamfilter_verdicts", "Verdicts", labels=["verdict"])
        for verdict in _VERDICTS:
            verdicts.add_metric([verdict], total(verdict))
        yield verdicts
        for name, meaning in _FAILURES.items():
            yield core.CounterMetricFamily(f"spamfilter_{name}", meaning, total(name))
        below = accumulate(total(str(bound)) for bound in _BOUNDS)
        buckets = [(str(b).replace("inf", "+Inf"), n) for b, n in zip(_BOUNDS, below, strict=True)]
        name = "spamfilter_scoring_seconds"
        yield core.HistogramMetricFamily(name, "Time to score a message", buckets, total("seconds"))

        by_label = {"spam": 0, "ham": 0}
        for counts in self._store.local.counts().values():
            for label, count in counts.items():
                by_label[label] = by_label.get(label, 0) + count
        lessons = core.GaugeMetricFamily("spamfilter_lessons", "Live lessons", labels=["label"])
        for label, count in by_label.items():
            lessons.add_metric([label], count)
        yield lessons
        corrections = len(self._store.local.corrections(0))
        meaning = "Live lessons that put the filter right"
        yield core.GaugeMetricFamily("spamfilter_corrections", meaning, corrections)
        meaning = "Time since this host was last level with the shared ledger"
        yield core.GaugeMetricFamily("spamfilter_ledger_lag_seconds", meaning, self._store.lag())
