"""The one policy for committing lessons and bringing models level with them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from spamfilter.store.lessons import CHANGES, Lesson, Outcome
from spamfilter.store.store import Store

_BULK = 50


class Teaching(ExitStack):
    """Each call of `record` is one commit. Models are seen to once, as the block ends.

    An owner's lessons are replayed after a forget, which nothing else can undo; after a command
    that taught several, so that their order does not matter; and after any bulk. Other lessons
    count at once, on top of the snapshot.
    """

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._weight = Counter[str]()  # by owner; _BULK or more calls for a replay
        self._offered = 0
        self._is_locked = False

    def record(self, lessons: Sequence[Lesson]) -> list[Outcome]:
        self._offered += len(lessons)
        if self._offered >= _BULK and not self._is_locked:
            self._is_locked = True  # others must not replay a ledger that is about to change again
            with suppress(OSError):  # writing the lessons will say what is wrong
                self.enter_context(self._store.replayer.writing(wait=False))
        outcomes = self._store.record(lessons) if lessons else []
        for lesson, outcome in zip(lessons, outcomes, strict=True):
            if outcome in CHANGES:
                is_one_of_many = lesson.origin == "told" and self._offered > 1
                self._weight[lesson.owner] += _BULK if is_one_of_many or not lesson.label else 1
        return outcomes

    def __exit__(self, *details: object) -> None:
        try:
            for owner, weight in sorted(self._weight.items()) if details[0] is None else ():
                self._store.tidy(owner, replay=weight >= _BULK)
        finally:
            super().__exit__(None, None, None)
