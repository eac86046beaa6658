"""The counters and the ledger's figures, for Prometheus."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import core

from spamfilter.engine import Engine
from spamfilter.history.counters import BOUNDS, FAILURES, VERDICTS, Counters


class Collector:
    def __init__(self, counters: Counters, engine: Engine) -> None:
        self._counters = counters
        self._engine = engine

    def collect(self) -> Iterator[core.Metric]:
        total = self._counters.total
        verdicts = core.CounterMetricFamily("spamfilter_verdicts", "Verdicts", labels=["verdict"])
        for verdict in VERDICTS:
            verdicts.add_metric([verdict], total(verdict))
        yield verdicts
        for name, meaning in FAILURES.items():
            yield core.CounterMetricFamily(f"spamfilter_{name}", meaning, total(name))
        below = accumulate(total(str(bound)) for bound in BOUNDS)
        buckets = [(str(b).replace("inf", "+Inf"), n) for b, n in zip(BOUNDS, below, strict=True)]
        name = "spamfilter_scoring_seconds"
        yield core.HistogramMetricFamily(name, "Time to score a message", buckets, total("seconds"))

        by_label = {"spam": 0, "ham": 0}
        for counts in self._engine.all_counts().values():
            for label, count in counts.items():
                by_label[label] = by_label.get(label, 0) + count
        lessons = core.GaugeMetricFamily("spamfilter_lessons", "Live lessons", labels=["label"])
        for label, count in by_label.items():
            lessons.add_metric([label], count)
        yield lessons
        corrections = len(self._engine.corrections(0))
        meaning = "Live lessons that put the filter right"
        yield core.GaugeMetricFamily("spamfilter_corrections", meaning, corrections)
        meaning = "Time since this host was last level with the shared ledger"
        yield core.GaugeMetricFamily("spamfilter_ledger_lag_seconds", meaning, self._engine.lag())
