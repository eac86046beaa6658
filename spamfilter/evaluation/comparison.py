"""Our verdicts beside another filter's, judged by what people did with the mail afterwards."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spamfilter.config.owners import Owner, seen_by
from spamfilter.engine import Engine, Entry, Search
from spamfilter.engine.wording import counted
from spamfilter.evaluation import simulation
from spamfilter.evaluation.corpus import Heading, Sample
from spamfilter.evaluation.labels import Labels
from spamfilter.mail import peers
from spamfilter.mail.peers import PeerMark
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
    theirs: bool
    sender: str
    subject: str
    mail: Entry | None = None  # its row, if it is from the history


class _Seen(NamedTuple):
    label: str  # "spam", "ham" or nothing
    heading: Heading  # with our verdict, if we gave one
    filed: str = ""  # "spam" or "ham", by a provider. That beats any header.
    mail: Entry | None = None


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
    left_out: int  # messages that we gave no verdict
    unmarked: int  # those that are counted, though the other filter left no verdict on them
    advice: str

    @property
    def remarks(self) -> list[str]:
        """What the counts leave out or assume."""
        said = {
            "Not counted, until it is marked, sorted or has stayed put for days": self.unjudged,
            "Left out, as it has no verdict of spamfilter's, or was deferred": self.left_out,
            f"Counted as let through by {self.peer}, which left no verdict on it": self.unmarked,
        }
        return [f"{text}: {counted(x, 'message')}." for text, x in said.items() if x]


def of_samples(engine: Engine, samples: Sequence[Sample], shown: Iterable[Sample]) -> Comparison:
    """Compare by a trial's stamps, or else by simulating on `shown`, the same samples."""
    headings = [sample.heading for sample in samples]
    if not any(heading.verdict for heading in headings):
        teacher = simulation.Teacher(only_sorts=True)
        results = simulation.simulate(simulation.settings_of(engine), shown, teacher)
        verdicts = ("" if result.is_warm_up else result.verdict for result in results)
        headings = [x._replace(verdict=y) for x, y in zip(headings, verdicts, strict=True)]
    return _of([_Seen(x.label, y) for x, y in zip(samples, headings, strict=True)])


def of_history(engine: Engine, owner: Owner) -> Comparison:
    """Compare the mail in the history that has a lesson, or was read and left in the inbox."""
    history = engine.history(seen_by(owner))
    rows = history.recent(Search(limit=_MOST_ROWS)) if history.exists() else []
    # Doubted mail that stays in the inbox has no lesson. Omitting it would hide our own mistakes.
    labels, left = Labels(engine, owner), engine.overview(seen_by(owner)).in_state(State.LEFT)
    seen = []
    for row in rows:
        label = labels.of(row.owner, row.identity) or "ham" * ((row.owner, row.identity) in left)
        has_verdict = row.reason != Reason.LEARNING and row.outcome != "deferred"
        marks = [PeerMark(*each) for each in json.loads(row.marks)]
        heading = Heading(row.sender, row.subject, marks, row.verdict if has_verdict else "")
        seen.append(_Seen(label, heading, row.peer, row))
    return _of(seen)


def _of(seen: list[_Seen]) -> Comparison:
    """Mail that the old filter did not call spam got past it, whether or not it left a mark."""
    old = peers.usual([each.heading.marks for each in seen if not each.filed])
    pairs, unmarked = [], 0
    for label, (sender, subject, marks, ours), filed, mail in seen:
        if ours:
            theirs = filed == "spam" if filed else old and peers.verdict_of(old, marks)
            is_spam = label == "spam" if label else None
            pairs.append(Pair(is_spam, ours == "spam", bool(theirs), sender, subject, mail))
            unmarked += bool(label) and theirs is None
    peer = "the old filter" if any(each.filed for each in seen) else old.writer if old else ""
    return _compared(peer, pairs, len(seen) - len(pairs), unmarked)


def _compared(peer: str, pairs: list[Pair], left_out: int = 0, unmarked: int = 0) -> Comparison:
    differing = [pair for pair in pairs if pair.ours != pair.theirs]
    differing.sort(key=lambda pair: (pair.is_spam is None, pair.is_spam, not pair.ours))
    counts = sum(pair.is_spam is None for pair in pairs), left_out, unmarked
    return Comparison(peer, *_of_both_kinds(pairs), differing, *counts, _advice(pairs))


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
