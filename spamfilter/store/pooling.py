"""Which of users' lessons teach the site's model too. No I/O."""

from collections import Counter, defaultdict
from itertools import islice

import numpy as np

from spamfilter.config.owners import SITE
from spamfilter.store.lessons import Live

_LEAST_SHARE = 100  # lessons of each kind that any user may give
_TIMES_THE_USUAL = 1.5
_MOST_SHARE = 5_000
_MOST_COMPARED = 20  # users for one message, since pairs of them are counted
_A_QUARREL = 3  # net disagreements at which two users count as being at odds


def pooled(lessons: list[Live], cap: int) -> list[Live]:
    """The site's own lessons, and one for each other message that its users agree on.

    A user's categories stay personal, and count as ham. Mail that was only left in place cannot
    contradict a move or a command, and only fills what those leave of a user's quota.
    """
    own = [lesson for lesson in lessons if lesson.owner == SITE]
    settled = {lesson.identity for lesson in own}
    by_message: dict[bytes, list[Live]] = defaultdict(list)
    for lesson in sorted(
        lessons, key=lambda x: (x.origin == "left", -(x.arrival or 0), x.identity, x.owner)
    ):
        some = by_message[lesson.identity]
        if lesson.origin != "left" or not some or some[0].origin == "left":
            some.append(lesson)
    contrary = _contrary([some for some in by_message.values() if len(some) > 1])
    agreed = []
    for identity, some in by_message.items():
        some = [lesson for lesson in some if lesson.owner not in contrary]
        if identity not in settled and len({lesson.label == "spam" for lesson in some}) == 1:
            agreed.append(some[0] if some[0].label == "spam" else some[0]._replace(label="ham"))
    for label in ("spam", "ham"):
        offered = [lesson for lesson in agreed if lesson.label == label]
        counts = sorted(Counter(lesson.owner for lesson in offered).values())
        usual = float(np.median(counts[:-1] or [0]))  # leave out the user who teaches most
        share = min(max(_TIMES_THE_USUAL * usual, _LEAST_SHARE), _MOST_SHARE)
        given, room = Counter[str](), cap
        for lesson in offered:
            if given[lesson.owner] < share and room:
                room -= 1
                given[lesson.owner] += 1
                own.append(lesson)
    return own


def _contrary(shared: list[list[Live]]) -> set[str]:
    """Users whom several more others contradict than agree with. They could veto everything."""
    balance: dict[str, Counter[str]] = defaultdict(Counter)
    for some in shared:
        for one in islice(some, _MOST_COMPARED):
            for other in islice(some, _MOST_COMPARED):
                if one is not other:
                    agrees = (one.label == "spam") == (other.label == "spam")
                    balance[one.owner][other.owner] += 1 if agrees else -1
    found: set[str] = set()

    def opposition(owner: str) -> int:
        sums = [total for other, total in balance[owner].items() if other not in found]
        return sum(total <= -_A_QUARREL for total in sums) - sum(total > 0 for total in sums)

    for owner in sorted(balance, key=lambda owner: (-opposition(owner), owner)):
        if owner != SITE and opposition(owner) >= 2:
            found.add(owner)
    return found
