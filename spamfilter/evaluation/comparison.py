"""Our verdicts beside another filter's, judged by what people did with the mail afterwards."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spamfilter.engine import Engine
from spamfilter.evaluation import simulation
from spamfilter.evaluation.corpus import Sample
from spamfilter.history.recent import History, Search
from spamfilter.mailboxes.life import State
from spamfilter.owners import SITE, Scope

_Z = 1.96  # for 95% confidence
_MOST_ROWS = 50_000


class Pair(NamedTuple):
    is_spam: bool | None  # None until a person has shown
    ours: bool  # whether it was called spam
    theirs: bool | None  # None where it left no mark
    sender: str
    subject: str


class Errors(NamedTuple):
    """Of one kind of mail."""

    of: int
    ours: int
    theirs: int
    chance: float  # of so uneven a split, if the two were equally good

    def likely(self, count: int) -> tuple[int, int]:
        """The range that as much mail again would give 19 times in 20 (Wilson, 1927)."""
        spread = _Z * math.sqrt(count * (self.of - count) / max(self.of, 1) + _Z**2 / 4)
        scale = self.of / (self.of + _Z**2)
        middle = count + _Z**2 / 2
        return max(math.floor((middle - spread) * scale), 0), min(
            math.ceil((middle + spread) * scale), self.of
        )

    @property
    def finding(self) -> str:
        if self.chance > 0.05:
            return "too close to call"
        return f"spamfilter is {'better' if self.ours < self.theirs else 'worse'}, beyond chance"


class Comparison(NamedTuple):
    peer: str
    lost: Errors  # good mail called spam
    missed: Errors
    disagreements: list[Pair]  # the good mail first
    unjudged: int
    left_out: int  # while too little was learned, or the other filter did not see them


def of_samples(engine: Engine, samples: Sequence[Sample], shown: Iterable[Sample]) -> Comparison:
    """By a trial's stamps if there are any, and else by a replay of `shown`, the same samples."""
    verdicts = [sample.marks.trial for sample in samples]
    if not any(verdicts):
        results = simulation.simulate(engine.settings, shown, simulation.Teacher())
        verdicts = ["" if result.is_warm_up else result.verdict for result in results]
    pairs = [
        Pair(x.label == "spam", verdict == "spam", _said(x.marks.peers), *x.marks[:2])
        for x, verdict in zip(samples, verdicts, strict=True)
        if verdict
    ]
    names = Counter(name for sample in samples for name, _ in sample.marks.peers)
    return _compared(max(names, key=names.__getitem__, default=""), pairs, len(samples))


def of_history(engine: Engine, scope: Scope) -> Comparison:
    """A message is judged once it has a lesson, or has been read and left in the inbox."""
    history = History(engine, scope)
    rows = history.recent(Search(limit=_MOST_ROWS)) if history.exists() else []
    pairs = []
    judged = [row for row in rows if row.reason != "learning" and row.outcome != "deferred"]
    places = engine.overview(scope).whereabouts([(row.owner, row.identity) for row in judged])
    for row, found in zip(judged, places, strict=True):
        lessons = (engine.teaching(each).known(row.identity) for each in (row.owner, SITE))
        label = next((known.label for known in lessons if known and known.label), None)
        # What we doubted is not learned by staying. To leave it out would hide our own mistakes.
        label = label or ("ham" if any(each.state == State.LEFT for each in found) else None)
        is_spam, theirs = (x == "spam" if x else None for x in (label, row.peer))
        pairs.append(Pair(is_spam, row.verdict == "spam", theirs, row.sender, row.subject))
    return _compared("the old filter" * any(row.peer for row in rows), pairs, len(rows))


def _said(peers: tuple[tuple[str, bool], ...]) -> bool | None:
    return any(is_spam for _, is_spam in peers) if peers else None


def _compared(peer: str, pairs: list[Pair], total: int) -> Comparison:
    # Rspamd, as it comes, marks only spam. Where a filter marks all, unmarked mail escaped it.
    marks_all = any(pair.theirs is False for pair in pairs)
    pairs = [
        x._replace(theirs=bool(x.theirs)) for x in pairs if x.theirs is not None or not marks_all
    ]
    differing = [pair for pair in pairs if pair.ours != pair.theirs]
    differing.sort(key=lambda pair: (pair.is_spam is None, pair.is_spam, not pair.ours))
    unjudged = sum(pair.is_spam is None for pair in pairs)
    lost, missed = (_errors([x for x in pairs if x.is_spam is kind]) for kind in (False, True))
    return Comparison(peer, lost, missed, differing, unjudged, total - len(pairs))


def _errors(pairs: list[Pair]) -> Errors:
    """The chance is that of McNemar's exact test, on the mail that only one got wrong."""
    wrong = Counter((pair.ours != pair.is_spam, pair.theirs != pair.is_spam) for pair in pairs)
    ours, theirs, both = wrong[True, False], wrong[False, True], wrong[True, True]
    ways, tail = 1, 0
    for count in range(min(ours, theirs) + 1):
        tail += ways
        ways = ways * (ours + theirs - count) // (count + 1)
    return Errors(len(pairs), ours + both, theirs + both, min(2 * tail / 2 ** (ours + theirs), 1))
