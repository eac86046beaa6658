"""When a model is replayed. This is decided here and nowhere else. No I/O.

A model that `is_wrong` lacks lessons, or holds some that were revised. One that `has_drifted` is
good enough to use, and is replayed only when its owner next teaches.

A user's model makes up for what the site's gets wrong. So after a replay of the site's, a tiny one
is wrong too if the site's now sees any of that user's lessons otherwise, or was rebuilt on command.
The others are kept, or in a pool one lesson would cost a replay for every user.

Some changes call for a replay whatever the state, which the ledger alone cannot show. `Committed`
collects those while lessons are committed.
"""

import math
import time
from collections import Counter

from spamfilter.store.lessons import CHANGES, Lesson, Outcome
from spamfilter.store.loading import Loaded
from spamfilter.store.snapshot import Snapshot

BULK = 50  # lessons in one batch
TINY = 200  # lessons: such a model replays in a moment, and a user's rests mostly on the site's
LONG_TAIL = 16  # rows, at which a writer saves them, so that each new reader need not learn them
_QUICK_REPLAY = 2_000  # lessons: up to here, any revised lesson causes a replay
_REVISED_SHARE = 1 / 200  # and beyond that, this share of revised lessons does
_DRIFT_ROWS, _DRIFT_SHARE = 4, 1 / 5  # of the spam or of the ham, learned since the replay
_UNPOOLED_SHARE = 1 / 50
_MOVED = 0.2  # of a margin. A lesson about other mail moves it less, and one about such mail by 1.
_LINGERING = 600  # seconds that a large pool may hold a lesson which its user has taken back


def is_tiny(held: Snapshot) -> bool:
    return sum(held.model.lessons.values()) <= TINY


def is_wrong(loaded: Loaded) -> bool:
    held, unpooled = loaded.snapshot, loaded.unpooled
    lessons = sum(held.model.lessons.values())
    is_large = lessons > _QUICK_REPLAY
    bearable = lessons * _REVISED_SHARE if is_large and held.model.can_unlearn else 0
    return bool(
        loaded.is_behind
        or held.revised + unpooled.withdrawn > bearable
        or (unpooled.lessons and not is_large)
        or (unpooled.withdrawn and abs(time.time() - unpooled.since) > _LINGERING)
    )


def has_drifted(loaded: Loaded, site: Snapshot | None) -> bool:
    held = loaded.snapshot
    lessons, spam = sum(held.model.lessons.values()), held.model.lessons.get("spam", 0)
    new_spam = spam - held.replayed_spam
    return (
        (site is not None and site.base != held.base)
        or (loaded.seen is not None and loaded.seen.epoch != held.mark.epoch)  # by `max_lessons`
        or new_spam > spam * _DRIFT_SHARE  # each of the first few moves every score
        or held.provisional - new_spam > _DRIFT_ROWS + (lessons - spam) * _DRIFT_SHARE
        or loaded.unpooled.lessons > lessons * _UNPOOLED_SHARE
    )


def has_moved(before: list[float], now: list[float]) -> bool:
    """Whether the site's margins for a user's lessons call for a replay of the user's model."""
    return len(before) != len(now) or any(
        abs(x - y) > _MOVED for x, y in zip(before, now, strict=True)
    )


class Committed:
    """What has been committed since the models were last updated. These are replayed at once:

    after                                  a model of up to    because
    a forget                               any size            nothing else takes a lesson out
    a command that taught several, or bulk any size            their order must not matter
    the last lesson to get newer features  any size            the tail does not show those
    an undo on the review page             2,000 lessons       every score must be as it was
    a mark on the review page              200 lessons         an undo must restore a replayed model

    A process that has a keeper leaves the first two to it. While more batches are to come, those of
    any size wait for the last, or a backlog would cost a replay for each.
    """

    def __init__(self, postponed: set[str], *, has_keeper: bool) -> None:
        """`postponed` outlasts a batch. It has the owners to replay after the last."""
        self._has_keeper = has_keeper
        self._counts = Counter[str]()  # by owner
        self._largest: dict[str, float] = {}  # the largest model of each that is to be replayed
        self._postponed = postponed

    def note(self, lesson: Lesson, outcome: Outcome, *, is_alone: bool, is_mark: bool) -> None:
        owner, is_told = lesson.owner, lesson.origin == "told"
        if outcome == "refreshed" and not is_told:
            self._postponed.add(owner)
        elif outcome in (*CHANGES, "refreshed"):
            self._counts[owner] += 1
            is_bulk = self.is_bulk(owner) or (is_told and not is_alone)
            largest = _QUICK_REPLAY if lesson.is_undoing else TINY if is_mark else 0
            is_due = (is_bulk or not lesson.label) and not self._has_keeper
            self._largest[owner] = max(self._largest.get(owner, 0), math.inf if is_due else largest)

    def is_bulk(self, owner: str) -> bool:
        return self._counts[owner] >= BULK

    def due(self, pool: str | None, *, more_to_come: bool) -> list[tuple[str, float]]:
        """Each owner to update, and up to how many lessons that update must be a replay.

        `pool` is the owner whom everyone's lessons teach too, if there is one. A user's act is
        small beside a pool, so there `is_wrong` and `has_drifted` alone decide.
        """
        due = dict(self._largest)
        if more_to_come:
            self._postponed |= {owner for owner, largest in due.items() if largest == math.inf}
            due = {owner: largest for owner, largest in due.items() if largest < math.inf}
        else:
            due |= dict.fromkeys(self._postponed, math.inf)
            self._postponed.clear()
        if pool is not None and due:
            due.setdefault(pool, 0)
        return sorted(due.items())
