"""Teaching from folders as they change. It reads each message once, and changes no mailbox.

What has been seen is kept in a small database beside the ledger. A lesson is committed before its
message is marked as seen, so a crash or a ledger that is down only means that it is read again.
"""

import logging
import os
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import NamedTuple, Protocol

from spamfilter.engine import CHANGES, Engine, Lesson
from spamfilter.mailboxes.rules import INBOX, Sighting, lesson_of

log = logging.getLogger("spamfilter")

_STATE_NAME = "watcher.sqlite"
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS seen (
    folder BLOB, key BLOB, owner TEXT, role TEXT, identity BLOB, is_guess INTEGER,
    is_read INTEGER, arrival REAL, moved REAL, is_done INTEGER, PRIMARY KEY (folder, key)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS copies ON seen (identity);
CREATE INDEX IF NOT EXISTS waiting ON seen (folder, is_read, arrival) WHERE NOT is_done;
CREATE TABLE IF NOT EXISTS scored (
    owner TEXT, identity BLOB, was_moved INTEGER, time REAL, PRIMARY KEY (owner, identity));
"""
_BATCH = 200
_BULK = 50  # this many lessons at once end in a replay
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


class _Seen(NamedTuple):
    folder: bytes
    key: bytes
    owner: str
    role: str
    identity: bytes = b""  # empty until it is read, and for what is not mail
    is_guess: bool = False
    is_read: bool = False
    arrival: float = 0
    moved: float = 0
    is_done: bool = False


class Watcher:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.state = sqlite3.connect(engine.store.folder.create(_STATE_NAME), timeout=60)
        self.state.executescript(_SCHEMA)
        self._folders: dict[bytes, Folder] = {}
        self._next_settling = 0.0

    def close(self) -> None:
        self.state.close()

    def look(self, folders: Iterable[Folder]) -> Counter[str]:
        """Teach what has changed, and count the outcomes."""
        self._folders = {folder.name: folder for folder in folders}
        # Spam folders come first: what the inbox teaches depends on what they hold.
        ordered = sorted(self._folders.values(), key=lambda folder: folder.role != "spam")
        changed = [(folder, found) for folder in ordered if (found := folder.changes())]
        with self.state:
            due = [seen for folder, found in changed for seen in self._compare(folder, *found)]
            due = list({seen[:2]: seen for seen in [*self._settled(), *due]}.values())
            due.sort(key=lambda seen: seen.role != "spam")
            outcomes = self._teach(due) if due else Counter[str]()
        for folder, _ in changed:
            folder.accept()
        return outcomes

    def _select(self, where: str, *values: object) -> list[_Seen]:
        rows = self.state.execute(f"SELECT * FROM seen {where}", values)
        return [_Seen(*row) for row in rows]

    def _compare(
        self, folder: Folder, entries: dict[bytes, Entry], keys: set[bytes]
    ) -> list[_Seen]:
        """Note what has left the folder, and return what needs thought."""
        due = []
        stored = self.state.execute("SELECT key FROM seen WHERE folder = ?", (folder.name,))
        for key in [key for (key,) in stored if key not in keys]:
            (gone,) = self._select("WHERE folder = ? AND key = ?", folder.name, key)
            self.state.execute("DELETE FROM seen WHERE folder = ? AND key = ?", gone[:2])
            if gone.role == "spam":  # a move by COPY shows in the inbox before it ends here
                due += self._select("WHERE identity = ? AND NOT is_done", gone.identity)
        for key, entry in entries.items():
            before = self._select("WHERE folder = ? AND key = ?", folder.name, key)
            if not before or (before[0].role, before[0].owner) != (entry.role, folder.owner):
                due.append(_Seen(folder.name, key, folder.owner, entry.role, is_read=entry.is_read))
            elif not before[0].is_done and before[0].is_read != entry.is_read:
                due.append(before[0]._replace(is_read=entry.is_read))
        return due

    def _settled(self) -> list[_Seen]:
        now, stay = time.time(), self.engine.settings.settle_days * 86_400
        if now < self._next_settling:
            return []
        self._next_settling = now + min(_SETTLING_CHECK, stay)
        where = (
            "INDEXED BY waiting WHERE NOT is_done AND folder = ? AND is_read >= ? AND arrival < ?"
        )
        return [
            seen
            for name, folder in self._folders.items()
            for seen in self._select(where, name, folder.role == INBOX, now - stay)
        ]

    def _teach(self, due: list[_Seen]) -> Counter[str]:
        outcomes = Counter[str]()
        owners: set[str] = set()
        with ExitStack() as stack:
            if len(due) >= _BULK:
                stack.enter_context(self.engine.in_bulk())
            for start in range(0, len(due), _BATCH):
                with self.state:
                    found = [self._consider(seen) for seen in due[start : start + _BATCH]]
                    lessons = sorted(filter(None, found), key=lambda lesson: lesson.decided)
                    for lesson, outcome in zip(lessons, self.engine.record(lessons), strict=True):
                        outcomes[outcome] += 1
                        if outcome in CHANGES:
                            owners.add(lesson.owner)
                        if outcome in CHANGES and len(due) < _BULK:
                            facts = {"label": lesson.label, "user": lesson.owner}
                            log.info(outcome, extra={"facts": {**facts, "origin": lesson.origin}})
            changes = sum(outcomes[outcome] for outcome in CHANGES)
            for owner in sorted(owners):
                self.engine.store.tidy(owner, replay=changes >= _BULK)
        if changes and len(due) >= _BULK:
            log.info("caught up with the folders", extra={"facts": {"lessons": changes}})
        return outcomes

    def _consider(self, seen: _Seen) -> Lesson | None:
        folder = self._folders.get(seen.folder)
        if folder is None or not self._is_current(seen):
            return None
        raw = None
        if not seen.identity:
            fetched = folder.fetch(seen.key)
            if fetched is None:
                return None
            raw, seen = fetched.raw, self._identified(seen, fetched)
        decision = lesson_of(self._sighting(seen, folder)) if seen.identity else None
        lesson = None
        if decision:
            fetched = None if raw is not None else folder.fetch(seen.key)
            if raw := fetched.raw if fetched else raw:
                label, origin = decision
                lesson = self.engine.prepare(raw, label, seen.owner, seen.arrival, strict=False)
                lesson = lesson._replace(origin=origin, decided=seen.moved)
        seen = seen._replace(is_done=lesson is not None or not seen.identity)
        self.state.execute(f"REPLACE INTO seen VALUES ({', '.join('?' * len(seen))})", seen)
        return lesson

    def _is_current(self, seen: _Seen) -> bool:
        """False for a message that fell due and has left its folder since."""
        return not seen.identity or bool(self._select("WHERE folder = ? AND key = ?", *seen[:2]))

    def _identified(self, seen: _Seen, fetched: Fetched) -> _Seen:
        identity, is_stamped, problem = self.engine.identify(fetched.raw)
        if problem:
            path = (seen.folder + b"/" + seen.key).decode(errors="replace")
            log.warning("skipped", extra={"facts": {"message": path, "reason": problem}})
            return seen
        return seen._replace(
            identity=identity, is_guess=is_stamped, arrival=fetched.arrival, moved=fetched.moved
        )

    def _sighting(self, seen: _Seen, folder: Folder) -> Sighting:
        known = self.engine.store.local.known(seen.owner, seen.identity)
        role = seen.role
        if known and known.label == role != folder.role:
            role = folder.role  # the keyword is an old one, which the message carried here
        moved_by_us = self.state.execute(
            "SELECT 1 FROM scored WHERE owner = ? AND identity = ? AND was_moved",
            (seen.owner, seen.identity),
        ).fetchall()
        copies = self._select("WHERE identity = ? AND owner = ?", seen.identity, seen.owner)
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


def erase(engine: Engine, owner: str) -> int:
    """Drop what was seen of a user's folders. If those are still there, they are learned anew."""
    if not os.path.exists(engine.store.folder.path(_STATE_NAME)):
        return 0
    with closing(Watcher(engine)) as watcher, watcher.state as state:
        deletions = (f"DELETE FROM {table} WHERE owner = ?" for table in ("seen", "scored"))
        return sum(state.execute(deletion, (owner,)).rowcount for deletion in deletions)
