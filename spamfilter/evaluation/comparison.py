"""Our verdicts beside another filter's, judged by what people did with the mail afterwards."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spamfilter.config.owners import EVERYONE, SITE, Scope
from spamfilter.engine import Choice, Engine, Entry, Search
from spamfilter.engine.wording import counted
from spamfilter.evaluation import simulation
from spamfilter.evaluation.corpus import Sample
from spamfilter.sorting.life import State
from spamfilter.verdict import Reason

_Z = 1.96  # for 95% confidence
_MOST_ROWS = 50_000


def interval(count: int, of: int, errors: float) -> tuple[float, float]:
    """Wilson's (1927) interval for a count, so many standard errors to each side."""
    spread = errors * math.sqrt(count * (of - count) / max(of, 1) + errors**2 / 4)
    scale, middle = of / (of + errors**2), count + errors**2 / 2
    return (middle - spread) * scale, (middle + spread) * scale


class Pair(NamedTuple):
    is_spam: bool | None  # None until a person's handling of it shows which it is
    ours: bool  # whether it was called spam
    theirs: bool | None  # the other filter's verdict, or None if it left no header
    sender: str
    subject: str
    mail: Entry | None = None  # its row, if it is from the history


class Errors(NamedTuple):
    """Both filters' mistakes on one kind of mail: spam, or good mail."""

    of: int
    ours: int
    theirs: int
    chance: float  # the p-value: the chance of so uneven a split between equal filters

    def likely(self, count: int) -> tuple[int, int]:
        """The 95% confidence interval of a count of mistakes."""
        least, most = interval(count, self.of, _Z)
        return max(math.floor(least), 0), min(math.ceil(most), self.of)

    @property
    def is_sure(self) -> bool:
        return self.chance <= 0.05

    @property
    def finding(self) -> str:
        if self.ours == self.theirs:
            return "no difference" if self.of else "none to go by yet"
        side = f"spamfilter is {'better' if self.ours < self.theirs else 'worse'}"
        return f"{side}, beyond chance" if self.is_sure else f"{side} so far, but too close to call"


class Comparison(NamedTuple):
    peer: str
    lost: Errors  # good mail called spam
    missed: Errors
    disagreements: list[Pair]  # the good mail first
    unjudged: int
    left_out: int  # messages that came too early to judge, or that the other filter missed
    advice: str


def of_samples(engine: Engine, samples: Sequence[Sample], shown: Iterable[Sample]) -> Comparison:
    """Compare by a trial's stamps, or else by simulating on `shown`, the same samples."""
    verdicts = [sample.marks.trial for sample in samples]
    if not any(verdicts):
        results = simulation.simulate(engine.settings, shown, simulation.Teacher())
        verdicts = ["" if result.is_warm_up else result.verdict for result in results]
    pairs = [
        Pair(
            x.label == "spam",
            verdict == "spam",
            _said(x.marks.peers),
            x.marks.sender,
            x.marks.subject,
        )
        for x, verdict in zip(samples, verdicts, strict=True)
        if verdict
    ]
    names = Counter(name for sample in samples for name, _ in sample.marks.peers)
    return _compared(max(names, key=names.__getitem__, default=""), pairs, len(samples))


def of_history(engine: Engine, scope: Scope) -> Comparison:
    """Compare the mail in the history that has a lesson, or was read and left in the inbox."""
    history = engine.history(scope)
    rows = history.recent(Search(limit=_MOST_ROWS)) if history.exists() else []
    pairs, overview = [], engine.overview(scope)
    lessons = overview.lessons(Choice())
    lessons += [] if scope in (EVERYONE, SITE) else engine.overview(SITE).lessons(Choice())
    labels = {(lesson.owner, lesson.identity): lesson.label for lesson in lessons}
    # Doubted mail that stays in the inbox has no lesson. Omitting it would hide our own mistakes.
    left = overview.in_state(State.LEFT)
    for row in (row for row in rows if row.reason != Reason.LEARNING and row.outcome != "deferred"):
        label = labels.get(key := (row.owner, row.identity)) or labels.get((SITE, row.identity))
        label = label or ("ham" if key in left else None)
        is_spam, theirs = (x == "spam" if x else None for x in (label, row.peer))
        pairs.append(Pair(is_spam, row.verdict == "spam", theirs, row.sender, row.subject, row))
    return _compared("the old filter" if any(row.peer for row in rows) else "", pairs, len(rows))


def _said(peers: tuple[tuple[str, bool], ...]) -> bool | None:
    return any(is_spam for _, is_spam in peers) if peers else None


def _compared(peer: str, pairs: list[Pair], total: int) -> Comparison:
    # Rspamd by default marks only spam. If a filter marks all mail, it never saw unmarked mail.
    marks_all = any(pair.theirs is False for pair in pairs)
    pairs = [
        x._replace(theirs=bool(x.theirs)) for x in pairs if x.theirs is not None or not marks_all
    ]
    differing = [pair for pair in pairs if pair.ours != pair.theirs]
    differing.sort(key=lambda pair: (pair.is_spam is None, pair.is_spam, not pair.ours))
    unjudged = sum(pair.is_spam is None for pair in pairs)
    lost, missed = _of_both_kinds(pairs)
    return Comparison(peer, lost, missed, differing, unjudged, total - len(pairs), _advice(pairs))


def _advice(pairs: list[Pair]) -> str:
    """Advise only what would hold whichever filter is right about the open disagreements."""
    judged = [x for x in pairs if x.is_spam is not None]
    still_open = [x for x in pairs if x.is_spam is None and x.ours != x.theirs]
    at_best, at_worst = (
        _follows(*_of_both_kinds(judged + [x._replace(is_spam=x.ours == wins) for x in still_open]))
        for wins in (True, False)
    )
    if at_best == at_worst == _follows(*_of_both_kinds(judged)):
        return at_best
    return f"Judge the {counted(len(still_open), 'open disagreement')} before you decide."


def _follows(lost: Errors, missed: Errors) -> str:
    """The advice for these counts. Any extra loss of good mail speaks against switching."""
    if lost.ours > lost.theirs:
        return "Keep the old filter for now: spamfilter lost more good mail."
    if not (lost.of and missed.of):
        return "Go on with the trial, until both good mail and spam have been judged."
    if missed.ours > missed.theirs and lost.ours < lost.theirs:
        return "Switch if lost mail matters most: spamfilter lost less, but missed more spam."
    if missed.ours > missed.theirs:
        return "Keep the old filter for now, and teach more spam: spamfilter missed more."
    if lost.is_sure or missed.is_sure:
        return "Switch: spamfilter made fewer mistakes, and no more of either kind."
    if (lost.ours, missed.ours) == (lost.theirs, missed.theirs):
        return "Either will do: so far the two have made as many mistakes of each kind."
    return "Go on with the trial: spamfilter is ahead, but that may be chance."


def _of_both_kinds(pairs: list[Pair]) -> tuple[Errors, Errors]:
    ham, spam = ([pair for pair in pairs if pair.is_spam is kind] for kind in (False, True))
    return _errors(ham), _errors(spam)


def _errors(pairs: list[Pair]) -> Errors:
    """Count the mistakes, with McNemar's exact test on the mail that only one filter got wrong."""
    wrong = Counter((pair.ours != pair.is_spam, pair.theirs != pair.is_spam) for pair in pairs)
    ours, theirs, both = wrong[True, False], wrong[False, True], wrong[True, True]
    ways, tail = 1, 0
    for count in range(min(ours, theirs) + 1):
        tail += ways
        ways = ways * (ours + theirs - count) // (count + 1)
    return Errors(len(pairs), ours + both, theirs + both, min(2 * tail / 2 ** (ours + theirs), 1))
