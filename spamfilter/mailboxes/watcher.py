"""Teaching from folders as they change. It reads each message once, and changes no mailbox.

What has been seen is kept in a small database beside the ledger. A lesson is committed before its
message is marked as seen, so a crash or a ledger that is down only means that it is read again.
"""

import time
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from spamfilter import logs
from spamfilter.engine import CHANGES, Engine, Lesson, Mail, Purpose
from spamfilter.mailboxes.rules import INBOX, Sighting, lesson_of
from spamfilter.mailboxes.seen import Row, Seen

_BATCH = 200
_BULK = 50  # this many lessons at once get one line in the log
_SETTLING_CHECK = 60  # seconds, at the most


class Entry(NamedTuple):
    role: str  # the folder's, unless a Junk or NonJunk keyword says otherwise
    is_read: bool


class Fetched(NamedTuple):
    raw: bytes
    arrival: float
    moved: float  # when it was put here, or marked


class Folder(Protocol):
    name: bytes
    owner: str
    role: str

    def changes(self) -> tuple[dict[bytes, Entry], set[bytes]] | None:
        """None if nothing changed. Else the new or altered entries, and every key that is there.

        Entries come again until `accept` is called.
        """

    def accept(self) -> None: ...

    def fetch(self, key: bytes) -> Fetched | None:
        """None if it has gone meanwhile, or cannot be read."""


class Watcher:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.seen = Seen(engine.folder)
        self._folders: dict[bytes, Folder] = {}
        self._next_settling = 0.0

    def close(self) -> None:
        self.seen.close()

    def look(self, folders: Iterable[Folder]) -> Counter[str]:
        """Teach what has changed, and count the outcomes."""
        self._folders = {folder.name: folder for folder in folders}
        # Spam folders come first: what the inbox teaches depends on what they hold.
        ordered = sorted(self._folders.values(), key=lambda folder: folder.role != "spam")
        changed = [(folder, found) for folder in ordered if (found := folder.changes())]
        with self.seen.transaction:
            due = [seen for folder, found in changed for seen in self._compare(folder, *found)]
            due = list({seen[:2]: seen for seen in [*self._settled(), *due]}.values())
            due.sort(key=lambda seen: seen.role != "spam")
            outcomes = self._teach(due) if due else Counter[str]()
        for folder, _ in changed:
            folder.accept()
        return outcomes

    def _compare(self, folder: Folder, entries: dict[bytes, Entry], keys: set[bytes]) -> list[Row]:
        """Note what has left the folder, and return what needs thought."""
        due = []
        for key in set(self.seen.keys(folder.name)) - keys:
            if gone := self.seen.at(folder.name, key):
                self.seen.drop(gone)
                if gone.role == "spam":  # a move by COPY shows in the inbox before it ends here
                    due += [x for x in self.seen.copies(gone.owner, gone.identity) if not x.is_done]
        for key, entry in entries.items():
            before = self.seen.at(folder.name, key)
            if not before or (before.role, before.owner) != (entry.role, folder.owner):
                due.append(Row(folder.name, key, folder.owner, entry.role, is_read=entry.is_read))
            elif not before.is_done and before.is_read != entry.is_read:
                due.append(before._replace(is_read=entry.is_read))
        return due

    def _settled(self) -> list[Row]:
        now, stay = time.time(), self.engine.settings.settle_days * 86_400
        if now < self._next_settling:
            return []
        self._next_settling = now + min(_SETTLING_CHECK, stay)
        return [
            seen
            for name, folder in self._folders.items()
            for seen in self.seen.waiting(name, folder.role == INBOX, now - stay)
        ]

    def _teach(self, due: list[Row]) -> Counter[str]:
        outcomes = Counter[str]()
        with self.engine.teaching() as teaching:
            for start in range(0, len(due), _BATCH):
                with self.seen.transaction:
                    found = [self._consider(seen) for seen in due[start : start + _BATCH]]
                    lessons = sorted(filter(None, found), key=lambda lesson: lesson.decided)
                    for lesson, outcome in zip(lessons, teaching.record(lessons), strict=True):
                        outcomes[outcome] += 1
                        if outcome in CHANGES and len(due) < _BULK:
                            facts = {"label": lesson.label, "user": lesson.owner}
                            logs.info(outcome, **facts, origin=lesson.origin)
        changes = sum(outcomes[outcome] for outcome in CHANGES)
        if changes and len(due) >= _BULK:
            logs.info("caught up with the folders", lessons=changes)
        return outcomes

    def _consider(self, seen: Row) -> Lesson | None:
        folder = self._folders.get(seen.folder)
        if folder is None or not self._is_current(seen):
            return None
        mail = None
        if not seen.identity:
            if (fetched := folder.fetch(seen.key)) is None:
                return None
            mail = self.engine.examine(fetched.raw, Purpose.TEACH)
            seen = self._identified(seen, fetched, mail)
        decision = lesson_of(self._sighting(seen, folder)) if seen.identity else None
        lesson = None
        if decision and mail is None and (fetched := folder.fetch(seen.key)):
            mail = self.engine.examine(fetched.raw, Purpose.TEACH)
        if decision and mail:
            lesson = self.engine.lesson(mail, decision[0], seen.owner, seen.arrival)
            lesson = lesson._replace(origin=decision[1], decided=seen.moved)
        seen = seen._replace(is_done=lesson is not None or not seen.identity)
        self.seen.put(seen)
        return lesson

    def _is_current(self, seen: Row) -> bool:
        """False for a message that fell due and has left its folder since."""
        return not seen.identity or bool(self.seen.at(*seen[:2]))

    def _identified(self, seen: Row, fetched: Fetched, mail: Mail) -> Row:
        if problem := mail.problem:
            path = (seen.folder + b"/" + seen.key).decode(errors="replace")
            logs.warning("skipped", message=path, reason=problem)
            return seen
        known, is_stamped = self.engine.known(seen.owner, *mail.identities), mail.stamped == "spam"
        identity = known.identity if known else mail.identities[0]
        return seen._replace(
            identity=identity, is_guess=is_stamped, arrival=fetched.arrival, moved=fetched.moved
        )

    def _sighting(self, seen: Row, folder: Folder) -> Sighting:
        known = self.engine.known(seen.owner, seen.identity)
        role = seen.role
        if known and known.label == role != folder.role:
            role = folder.role  # the keyword is an old one, which the message carried here
        moved_by_us = self.seen.was_moved(seen.owner, seen.identity)
        copies = self.seen.copies(seen.owner, seen.identity)
        age = time.time() - seen.arrival
        return Sighting(
            role,
            is_guess=bool(seen.is_guess or moved_by_us),
            is_read=seen.is_read,
            has_settled=age >= self.engine.settings.settle_days * 86_400 and not moved_by_us,
            is_also_in_spam=any(
                copy.role == "spam" and copy[:2] != seen[:2] and copy.folder in self._folders
                for copy in copies
            ),
            known=known,
        )
