"""Making lessons, and the one policy for committing them and bringing models level with them."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from spamfilter.engine.examining import Mail
from spamfilter.errors import UsageError
from spamfilter.features import senders
from spamfilter.store.lessons import CHANGES, SITE, Lesson, Outcome
from spamfilter.store.store import Store

_BULK = 50
_LONGEST_LABEL = 64
_LIKE_SPAM = re.compile(r"(?!no[nt])(?:.*[\W_])?(?:spam|junk|phish|scam|fraud|trash|bulk)", re.I)
_MOST_CHECKS = 3


def lesson_of(
    mail: Mail, label: str | None, owner: str, arrival: float | None, meaning: str
) -> Lesson:
    own, *former = mail.identities
    lesson = Lesson(owner, own, None, None, "told", time.time(), former=(*former,))
    if label is None:
        return lesson
    label, sender = check_label(label), senders.sender_of(mail.message)
    kind = "spam" if label == "spam" else "ham"
    checks = [f"{server[:80]}={result}" for server, result in sender.checks.items()]
    return lesson._replace(
        label=label,
        arrival=mail.arrival or arrival,
        corrects=int(not (mail.signed or kind).endswith(kind)),
        features=mail.features.pack(),
        meaning=meaning if mail.features.vector else "",
        sender=senders.digest(sender.address),
        name=senders.name_digest(sender.name),
        checks=" ".join(checks[:_MOST_CHECKS]),
    )


def check_label(label: str) -> str:
    """A label goes into a header, where "yes" would trip rules that look for spam."""
    label = label.lower() if label.lower() in ("spam", "ham") else label
    if not (label.isprintable() and label == label.strip() and 0 < len(label) <= _LONGEST_LABEL):
        raise UsageError(f"{label[:80]!r} is not a label; use a short name such as receipts")
    if "yes" in label.lower():
        raise UsageError(f"the label {label!r} holds 'yes', which spam rules match; rename it")
    return label


def label_warning(label: str) -> str | None:
    if label.lower() == "spam" or not _LIKE_SPAM.match(label[:_LONGEST_LABEL]):
        return None
    return f"the label {label!r} makes a category of good mail; for spam, use the label 'spam'"


class Teaching(ExitStack):
    """Each call of `record` is one commit. Models are seen to once, as the block ends.

    An owner's lessons are replayed after a forget, which nothing else can undo; after a command
    that taught several, so that their order does not matter; and after any bulk. Other lessons
    count at once, on top of the snapshot. Whoever has a keeper leaves bulk to it.
    """

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._weight = Counter[str]()  # by owner; _BULK or more calls for a replay
        self._offered = 0
        self._is_locked = False

    def record(self, lessons: Sequence[Lesson]) -> list[Outcome]:
        self._offered += len(lessons)
        if self._offered >= _BULK and not (self._is_locked or self._store.has_keeper):
            self._is_locked = True  # others must not replay a ledger that is about to change again
            with suppress(OSError):  # writing the lessons will say what is wrong
                self.enter_context(self._store.replayer.writing(wait=False))
        outcomes = self._store.record(lessons) if lessons else []
        for lesson, outcome in zip(lessons, outcomes, strict=True):
            if outcome == "refreshed" and lesson.origin == "told":
                self._weight[lesson.owner] += _BULK * (self._offered > 1)
            elif outcome in CHANGES:
                is_one_of_many = lesson.origin == "told" and self._offered > 1
                self._weight[lesson.owner] += _BULK if is_one_of_many or not lesson.label else 1
        return outcomes

    def __exit__(self, *details: object) -> None:
        try:
            if self._store.is_pooled and self._weight:
                self._weight[SITE] += _BULK * (max(self._weight.values()) >= _BULK)
            for owner, weight in sorted(self._weight.items()) if details[0] is None else ():
                self._store.tidy(owner, replay=weight >= _BULK and not self._store.has_keeper)
        finally:
            super().__exit__(None, None, None)
