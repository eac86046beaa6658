"""The counters and the ledger's figures, for Prometheus."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import core

from spamfilter.config.owners import EVERYONE
from spamfilter.engine import Engine
from spamfilter.system.counters import BOUNDS, FAILURES, VERDICTS, Counters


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

        # This route needs no token, so it must not show the names of people's categories.
        overview = self._engine.overview(EVERYONE)
        by_label = overview.by_label()
        spam = by_label.pop("spam")
        lessons = core.GaugeMetricFamily("spamfilter_lessons", "Live lessons", labels=["label"])
        lessons.add_metric(["spam"], spam)
        lessons.add_metric(["ham"], sum(by_label.values()))
        yield lessons
        corrections = len(overview.corrections(0))
        meaning = "Live lessons that put the filter right"
        yield core.GaugeMetricFamily("spamfilter_corrections", meaning, corrections)
        meaning = "Time since this host was last level with the shared ledger"
        lag = self._engine.admin.lag()
        yield core.GaugeMetricFamily("spamfilter_ledger_lag_seconds", meaning, lag)
