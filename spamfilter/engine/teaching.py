"""Teaching one owner, and committing lessons in batches."""

import math
import re
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from spamfilter.config.owners import SITE, Owner
from spamfilter.config.settings import Settings
from spamfilter.engine.facts import Mail
from spamfilter.engine.senders import sent
from spamfilter.errors import NotMailError, UsageError
from spamfilter.features import checks, senders
from spamfilter.lookups import findings
from spamfilter.lookups.findings import Check
from spamfilter.mail import regexes
from spamfilter.store import notes
from spamfilter.store.lessons import Known, Lesson, Outcome
from spamfilter.store.schedule import BULK, Committed
from spamfilter.store.store import Store
from spamfilter.verdict import Envelope

MARK = "mark:"  # before a time, the note that a lesson was told on the page then
_LONGEST_LABEL = 64
_LIKE_SPAM = regexes.lazy(r"(?!no[nt])(?:.*[\W_])?(?:spam|junk|phish|scam|fraud|trash|bulk)", re.I)
_NOTES_A_COUNT = 500


class Teaching:
    def __init__(self, store: Store, settings: Settings, owner: Owner) -> None:
        self._store = store
        self._settings = settings
        self._owner = owner

    def lesson(self, mail: Mail, label: str | None, arrival: float | None = None) -> Lesson:
        return lesson_of(mail, self._owner, label, self._settings.meaning, arrival)

    def teach(self, mail: Mail, label: str | None) -> Outcome:
        if mail.unteachable:
            raise NotMailError(mail.unteachable)
        (outcome,) = self.record([self.lesson(mail, label)])
        return "known" if outcome == "refreshed" else outcome

    def record(self, lessons: Sequence[Lesson]) -> list[Outcome]:
        """Record the lessons as this owner's, even if they were made for another."""
        with Batch(self._store) as batch:
            return batch.record([lesson._replace(owner=self._owner) for lesson in lessons])

    def mark(self, lesson: Lesson) -> None:
        """Record the lesson, and note that it was given on the review page."""
        with Batch(self._store) as batch:
            batch.record([lesson._replace(owner=self._owner)], is_mark=True)
        _keep(self._store, [notes.Note(self._owner, f"{MARK}{lesson.decided}", "", lesson.decided)])

    def known(self, *identities: bytes) -> Known | None:
        return self._store.local.known(self._owner, *identities)

    def undoing(self, identity: bytes) -> Lesson:
        """What would bring this message's lesson back to how it is now."""
        return self._store.local.undoing(self._owner, identity)

    def erased(self) -> float:
        """When the owner was last erased, or else a time before all others."""
        found = notes.find(self._store.local, [SITE], [notes.erasure_key(self._owner)])
        return found[0].time if found else -math.inf

    def notes_of_sent(self, mail: Mail, recipients: tuple[str, ...] = ()) -> list[notes.Note]:
        """Whom a message of the owner's went to, for `note_sent`. Touches no store."""
        when = min(mail.date or mail.arrival or math.inf, time.time())
        return sent.notes_of(mail, self._owner, when, recipients)

    def note_sent(self, some: Sequence[notes.Note]) -> None:
        _keep(self._store, some)

    def rebuild(self) -> None:
        self._store.rebuild(self._owner)

    def wait_for_model(self) -> None:
        """If a replay is due, do it now, where a keeper would do it some time later."""
        with suppress(OSError):
            self._store.update(self._owner, wait=True)

    def write_starter(self, path: str) -> int:
        from spamfilter.engine import sharing

        return sharing.write_starter(self._store, self._settings.starter, self._owner, path)


def _keep(store: Store, some: Sequence[notes.Note], *, if_later: bool = True) -> None:
    """Write notes of kinds that grow with the mail, and keep only the newest of each kind."""
    if not some:
        return
    before = store.local.head().mark.position // _NOTES_A_COUNT
    # Counting takes time in proportion to the notes, so it is done only now and then.
    if store.note(some, if_later=if_later) and (
        len(some) > 200 or before != store.local.head().mark.position // _NOTES_A_COUNT
    ):
        for owner, kind in {(note.owner, note.key.partition(":")[0]) for note in some}:
            notes.drop_oldest(store.ledger, owner, kind, store.most_kept)


def lesson_of(
    mail: Mail, owner: Owner, label: str | None, meaning: str, arrival: float | None = None
) -> Lesson:
    """The lesson to record, or with no label, one that forgets. Touches no store.

    `arrival` counts only where there is no `Received` field, since copying a folder resets it.
    """
    own, *former = mail.identities
    if label is None:
        return Lesson(owner, own, None, None, "told", time.time(), former=(*former,))
    from spamfilter.engine.senders import routes  # `check` is spared it

    label, sender = check_label(label), mail.author
    kind = "spam" if label == "spam" else "ham"
    found = checks.by_server(sender.reports, sender.domain) if sender.addresses else {}
    ours = findings.proof_of(mail.findings or (), sender.domain)
    route = routes.keys_in(mail, next(iter(found.values()), ours.check)) if kind == "ham" else []
    if ours.check is Check.PASS or ours.is_checkable:
        is_broken = ours.is_checkable and mail.route(Envelope()).is_relayed
        found[checks.OURS] = checks.BROKEN if is_broken else ours.check
    witnesses = findings.of_witnesses(mail.findings or ())
    return Lesson(
        owner,
        own,
        label,
        mail.arrival or arrival,
        "told",
        time.time(),
        corrects=int(not (mail.signed or kind).endswith(kind)),
        features=mail.tokens.with_stems().features.pack(),
        meaning=meaning if mail.features.vector else "",
        sender=senders.digest(sender.address),
        name=senders.name_digest(sender.name),
        checks=checks.packed(found, witnesses, senders.digest(sender.writer)),
        former=(*former,),
        keys=(*sent.keys_in(mail, is_spam=kind == "spam"), *route),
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


class Batch(ExitStack):
    """Each call of `record` is one commit. The models are updated once, as the block ends.

    Whoever teaches in several batches sets `more_to_come` in all but the last.
    """

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.more_to_come = False
        self._store = store
        self._changes = Committed(store.postponed, has_keeper=store.has_keeper)
        self._offered = 0
        self._is_locked = False

    def record(self, lessons: Sequence[Lesson], *, is_mark: bool = False) -> list[Outcome]:
        from spamfilter.engine.senders import routes

        self._offered += len(lessons)
        if self._offered >= BULK and not (self._is_locked or self._store.has_keeper):
            self._is_locked = True  # others must not replay a ledger that is about to change again
            with suppress(OSError):  # writing the lessons will say what is wrong
                self.enter_context(self._store.replayer.writing(wait=False))
        outcomes = self._store.record(lessons) if lessons else []
        for lesson, outcome in zip(lessons, outcomes, strict=True):
            self._changes.note(lesson, outcome, is_alone=self._offered == 1, is_mark=is_mark)
        pairs, ledger = [*zip(lessons, outcomes, strict=True)], self._store.local
        changed = (x for x, outcome in pairs if outcome in ("relabelled", "forgotten"))
        _keep(self._store, routes.taken_back(ledger, changed), if_later=False)
        taken = (x for x, outcome in pairs if outcome != "overruled")
        _keep(self._store, sent.notes_of_lessons(ledger, taken), if_later=False)
        return outcomes

    def __exit__(self, *details: object) -> None:
        try:
            if details[0] is None:
                self._store.apply(self._changes, more_to_come=self.more_to_come)
        finally:
            super().__exit__(None, None, None)
