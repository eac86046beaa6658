"""Whole starters, each without some sources or with all of them."""

from collections.abc import Callable, Iterable
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from spamfilter.features.record import GROUP_BITS
from spamfilter.models import world
from spamfilter.models.world import GROUPS, Panel, World
from spamfilter.starter import fitting
from spamfilter.starter.files import Starter
from training import corpora, simulation
from training.corpora import MAILBOXES, SOURCES, STRANGERS
from training.simulation import Seen

NOTHING = frozenset[str]()
# For each source that is judged, those that its starter must not have seen.
WITHOUT = {
    **{name: corpora.family(name) | STRANGERS for name in MAILBOXES},
    **dict.fromkeys(sorted(STRANGERS), STRANGERS),
    **{name: corpora.family(name) for name in ("traps", "fraud", "people", "household", "turkish")},
}
_PANEL = {"people": 70, "household": 90, "spamassassin": 60, "receipts": 40, "newsletters": 60}
_PANEL["turkish"] = 75
_EVERY = 4  # one message in so many is enough to tell which features are common
_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_inherited: list[Callable[[Any], Any]] = []


class Builder:
    def __init__(self, root: Path) -> None:
        self._mail = _each(partial(corpora.read, root), [*SOURCES, "turkish"])
        sets = dict.fromkeys([NOTHING, *WITHOUT.values()])
        self._tables = _each(partial(corpora.table, self._mail), sets)
        self._seen = {
            name: [
                Seen(x.features.keys, x.is_spam, world.opinion(table, x.features.keys))
                for x in self._mail[name]
            ]
            for name, table in ((name, self._tables[source]) for name, source in WITHOUT.items())
        }
        found = _each(partial(simulation.simulate, self._seen), simulation.mailboxes())
        self.judged = [each for some in found.values() for each in some]

    def starters(
        self, sets: Iterable[frozenset[str]], notice: str
    ) -> dict[frozenset[str], Starter]:
        return _each(partial(self._starter, notice), dict.fromkeys(sets))

    def _starter(self, notice: str, without: frozenset[str]) -> Starter:
        weights = simulation.weights(self.judged, without)
        known = World("", self._tables[without], self._panel(without), weights)
        return Starter(known, simulation.weights(self.judged, without, alone=True), notice)

    def _panel(self, without: frozenset[str]) -> Panel:
        examples = [
            fitting.Example(each.features.keys, each.is_spam, each.sender)
            for name, mail in self._mail.items()
            for each in mail[::_EVERY]
            if name not in without
        ]
        common = fitting.shared([each.keys >> GROUP_BITS for each in examples], examples)
        kept, rare, sums = [], [], []
        for name in (name for name in _PANEL if name not in without):
            for keys, _, opinion in simulation.spread(self._seen[name], False, _PANEL[name]):
                hashes = keys >> GROUP_BITS
                is_common = common.take(common.searchsorted(hashes), mode="clip") == hashes
                kept.append(keys[is_common])
                rare.append(np.bincount(keys[~is_common] % GROUPS, minlength=GROUPS))
                sums.append(opinion.sums)
        ends = np.cumsum([*map(len, kept)], dtype="<u4")
        return Panel(np.concatenate(kept), ends, np.array(rare, "<u2"), np.round(sums, 2) + 0.0)


def _each(work: Callable[[_Job], _Result], jobs: Iterable[_Job]) -> dict[_Job, _Result]:
    """On every core. Forked workers inherit what the work refers to, so it is not copied."""
    _inherited[:], listed = [work], list(jobs)
    with get_context("fork").Pool() as pool:
        return dict(zip(listed, pool.map(_work, listed, 1), strict=True))


def _work(job: object) -> Any:
    return _inherited[0](job)
