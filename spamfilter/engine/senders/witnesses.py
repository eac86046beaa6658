"""How far each blocklist, or a filter before us, is believed: as far as it agrees with people.

Its weight is the log of how much more often it has reported this site's spam than its good mail.
Only a person makes a lesson count as spam here, so no list can confirm itself.
"""

import math
import time
from collections import Counter

from spamfilter.features import checks
from spamfilter.lookups.findings import CLEAR, LISTED, Finding, Method
from spamfilter.models.explanation import Term, Weight
from spamfilter.store.ledger import Ledger

_TERMS = {
    Method.HOST: Term.LISTED_HOST,
    Method.DOMAIN: Term.LISTED_DOMAIN,
    Method.FILTER: Term.FLAGGED,
}
_NEWEST = 5_000  # lessons
_IN_SPAM, _IN_GOOD_MAIL = 0.6, 1 / 200  # the shares that a list is taken to report, at first
_FEW = 5  # good lessons, so that the first rescue is not all that is known
_LEAST_RATIO = 5  # chance gives a list as much as this while there are few lessons
_QUICK = 0.005  # seconds


class Witnesses:
    def __init__(self) -> None:
        self._counts = Counter[tuple[str, bool, bool]]()  # by name, is spam, and was reported
        self._mark: object = None
        self._next_count = 0.0

    def weights(self, ledger: Ledger, listed: list[Finding]) -> tuple[Weight, ...]:
        self._count(ledger)
        return tuple(Weight(_TERMS[x.method], self._weight(x.detail), x.detail) for x in listed)

    def _weight(self, name: str) -> float:
        (good, wrong), (missed, right) = (
            [self._counts[name, is_spam, said] for said in (False, True)]
            for is_spam in (False, True)
        )
        in_spam = (right + _IN_SPAM) / (right + missed + 1)
        expected = (wrong + 1) / (wrong + good + 1 / _IN_GOOD_MAIL)
        ratio = in_spam / max(expected, wrong / (wrong + good + _FEW))
        return math.log(ratio) if ratio >= _LEAST_RATIO else 0

    def _count(self, ledger: Ledger) -> None:
        """Again after any change; in a large ledger, in at most a hundredth of the time."""
        started = time.monotonic()
        if started < self._next_count or (mark := ledger.head().mark) == self._mark:
            return
        lessons = Counter(ledger.with_checks((f"={LISTED}", f"={CLEAR}"), _NEWEST))
        counts = Counter[tuple[str, bool, bool]]()
        for (label, kept), times in lessons.items():
            for name, said in checks.witnessed(kept).items():
                counts[name, label == "spam", said] += times
        self._counts, self._mark, spent = counts, mark, time.monotonic() - started
        self._next_count = started + (100 * spent if spent > _QUICK else 0)
