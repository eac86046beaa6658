"""Teaching from folders as they change. It reads each message once, and changes no mailbox.

A look has two halves. `notice` notes what came and went, and reads nothing. `work` reads what is
due, the newest first, and asks rules.py what it teaches. A lesson is committed before its row is,
so a crash or a ledger that is down only means that the message is read again.
"""

import math
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable
from functools import partial

from spamfilter import logs, side_file
from spamfilter.engine import CHANGES, Engine, Lesson, Mail, Note, Purpose
from spamfilter.mailboxes import rules, seen
from spamfilter.mailboxes.afterthoughts import Afterthoughts
from spamfilter.mailboxes.folders import INBOX, SENT, Entry, Fetched, Folder
from spamfilter.mailboxes.seen import Row, Seen

_BATCH, _BATCH_BYTES = 100, 8 << 20
_HURRIED_BATCH = 20
_BULK = 50  # this many lessons at once get one line in the log
_CHORES_EVERY = 60  # seconds, at the most
_RETRY = 600  # seconds, for a message that could not be fetched
_GROWING = 120  # seconds for which a new file may still be being written
_SOUGHT = 90  # and for which a message that left a spam folder may turn up in another
_REREAD = 500  # messages in one look, when the recipe has risen


class Watcher:
    def __init__(self, engine: Engine, *, is_rehearsal: bool = False) -> None:
        self.engine = engine
        self.seen = Seen(engine.folder)
        if is_rehearsal:
            kept, self.seen = self.seen, self.seen.rehearsal()
            kept.close()
        self.folders: dict[bytes, Folder] = {}
        self.has_more = False  # to list, or to read
        self.unreadable = self.taught = 0
        self._busy: set[bytes] = set()  # folders that may have something due
        self._fresh: set[bytes] = set()  # and those known to have nothing of an older recipe
        self._refreshed: set[str] = set()  # owners
        self._next_chores = self._next_expiry = 0.0
        self._afterthoughts = Afterthoughts(engine)
        with self.seen.transaction:
            self.seen.retry_now()

    @property
    def is_busy(self) -> bool:
        return bool(self._busy)

    def close(self) -> None:
        self.seen.close()

    def look(self, folders: Iterable[Folder]) -> Counter[str]:
        """Teach what has changed, and count the outcomes."""
        folders = list(folders)
        try:
            self.notice(folders)
            return self.work()
        except sqlite3.DatabaseError as error:
            if not side_file.is_damage(error):
                raise
            logs.warning("starting a damaged file anew", path=seen.FILE, reason=error)
            self.seen.close()
            side_file.delete(self.engine.folder, seen.FILE)
            self.seen = Seen(self.engine.folder)
            self.notice(folders)
            return self.work()

    def catch_up(self, folders: list[Folder]) -> Counter[str]:
        outcomes = self.look(folders)
        while self.has_more:
            outcomes += self.look(folders)
        return outcomes

    def notice(self, folders: Iterable[Folder]) -> None:
        self.folders = {folder.name: folder for folder in folders}
        changed = []
        for folder in self.folders.values():
            state, known = self.seen.fact(folder.name), partial(self.seen.keys, folder.name)
            if changes := folder.changes(state, known):
                changed.append((folder, changes))
        self.has_more = any(changes.has_more for _, changes in changed)
        if not changed:
            return
        with self.seen.transaction:
            look = self.seen.next_look()
            for folder, changes in changed:
                for key in changes.gone:
                    self._note_gone(folder.name, key, look)
                for rank, (key, entry) in enumerate(changes.entries.items()):
                    self._note_entry(folder, key, entry, look, rank)
                self.seen.set_fact(folder.name, changes.state)
                self._busy.add(folder.name)
        for folder, _ in changed:
            folder.accept()

    def work(self, seconds: float = math.inf) -> Counter[str]:
        deadline, outcomes = time.monotonic() + seconds, Counter[str]()
        self._do_chores()
        most = _BATCH if seconds == math.inf else _HURRIED_BATCH
        changes: list[Lesson] = []
        with self.engine.teaching() as teaching:

            def record(lessons: list[Lesson]) -> None:
                lessons.sort(key=lambda lesson: lesson.decided)
                for lesson, outcome in zip(lessons, teaching.record(lessons), strict=True):
                    outcomes[outcome] += 1
                    changes.extend([lesson._replace(features=b"")] * (outcome in CHANGES))
                    self._refreshed |= {lesson.owner} if outcome == "refreshed" else set()

            while self._busy and time.monotonic() < deadline:
                self._busy &= self.folders.keys()
                # Spam folders come first: what the inbox teaches depends on what they hold.
                for name in sorted(self._busy, key=lambda x: self.folders[x].role != "spam"):
                    if not (read := self._read(self.folders[name], most)):
                        self._busy.discard(name)
                        continue
                    with self.seen.transaction:
                        considered = [self.consider(*each) for each in read if each]
                        self.engine.note_sent([x for _, notes in considered for x in notes])
                        record([lesson for lesson, _ in considered if lesson])
            if not self._busy:
                self._busy |= self._afterthoughts.think(self.seen, self.folders, record)
        self.has_more |= bool(self._busy) or self._reread()
        self.taught += len(changes)
        _report(changes)
        return outcomes

    def identify(self, row: Row, fetched: Fetched, mail: Mail) -> Row:
        """The row of a message that is read for the first time, with what a person did to it."""
        known = self.engine.known(row.owner, *mail.identities)
        now, is_copy = time.time(), fetched.is_synced or (row.role == INBOX and bool(fetched.moved))
        row = row._replace(
            identity=known.identity if known else mail.identities[0],
            is_guess=mail.is_flagged,
            is_signed=mail.signed == "spam",
            delivery=mail.arrival or 0,
            arrival=min(fetched.stored, mail.arrival or now if is_copy else now),
            moved=min(fetched.moved or (fetched.stored if row.is_old else row.moved), now),
            size=fetched.size,
            stored=fetched.stored,
            recheck=now + _GROWING if now - (fetched.moved or 0) < _GROWING else 0,
        )
        copies = self._copies(row)
        if self.seen.was_expected(row):
            return row._replace(is_ours=True)
        if same := rules.same_as_before(row, copies):
            kept = ("label", "moved", "arrival", "is_ours", "is_old")
            return row._replace(**{name: getattr(same, name) for name in kept}, is_repeat=True)
        return row._replace(label=rules.act_of_arrival(row, copies) if row.role != SENT else "")

    def consider(self, row: Row, fetched: Fetched, mail: Mail) -> tuple[Lesson | None, list[Note]]:
        """Writes the row. Its caller commits that once the lesson or the notes are safe."""
        if mail.problem:
            logs.warning("skipped", message=_name_of(row), reason=mail.problem)
            growing = time.time() + _GROWING if fetched.moved and not row.size else 0
            self.seen.put(row._replace(due=0, is_done=True, size=fetched.size, recheck=growing))
            return None, []
        row = row if row.identity else self.identify(row, fetched, mail)
        row = row._replace(moved=row.moved or min(fetched.moved or math.inf, time.time()))
        row = row._replace(delivery=mail.arrival or 0, size=fetched.size)
        lesson = None if row.role == SENT else self._lesson(row, mail)
        # Mail that has stayed and still teaches nothing must not be read again at every look.
        could_teach = row.is_read if row.role == INBOX else self.engine.settings.learn_guesses
        has_ended = could_teach and self._has_stayed(row)
        is_done = row.is_done or row.role not in (INBOX, "spam") or lesson is not None or has_ended
        self.seen.put(row._replace(due=0, is_done=is_done, recipe=self.engine.recipe))
        return lesson, self.engine.notes_of_sent(mail, row.owner) if row.role == SENT else []

    def _lesson(self, row: Row, mail: Mail) -> Lesson | None:
        settings, known = self.engine.settings, self.engine.known(row.owner, row.identity)
        has_stayed = self._has_stayed(row)
        label = row.label or rules.settled(
            row, self._copies(row), has_stayed=has_stayed, learns_guesses=settings.learn_guesses
        )
        # We cannot tell when mail came that was there before we looked, so a command outranks it.
        if row.is_done or (label and row.is_old and known and known.origin == "told"):
            if not (known and known.label):
                return None
            row, label = row._replace(label="", moved=0), known.label  # only its features are new
        if not label:
            return None
        lesson = self.engine.lesson(mail, label, row.owner, row.arrival)
        lesson = lesson._replace(origin="sorted" if row.label else "left", decided=row.moved)
        return lesson._replace(corrects=int(lesson.corrects and not row.is_old))

    def _has_stayed(self, row: Row) -> bool:
        return time.time() - row.arrival >= self.engine.settings.settle_days * 86_400

    def _copies(self, row: Row) -> list[Row]:
        """Those in folders that are no longer watched are taken to have gone."""
        return [
            copy if copy.gone or copy.folder in self.folders else copy._replace(gone=copy.since + 1)
            for copy in self.seen.copies(row.owner, row.identity)
            if copy[:2] != row[:2]
        ]

    def _note_gone(self, folder: bytes, key: bytes, look: int) -> None:
        row = self.seen.at(folder, key)
        if row is None or row.gone:
            return
        self.seen.drop([row])
        if not row.identity or row.role == SENT:
            return
        # Under another key, so that the file can come back under its own.
        recheck = time.time() + _SOUGHT if row.role == "spam" else 0
        row = row._replace(key=b"/%d/%s" % (look, key), gone=look, due=0, recheck=recheck)
        self.seen.put(row._replace(is_scored=True))
        for copy in self._copies(row):  # a move by COPY shows at its end before it does here
            is_open = not copy.gone and (copy.is_repeat or not copy.is_done) and not copy.is_ours
            is_later = copy.since > row.since and not copy.is_old
            if is_open and is_later and (label := rules.act_of_arrival(copy, self._copies(copy))):
                self.seen.put(copy._replace(label=label, moved=0, is_done=False, due=1))
                self._busy.add(copy.folder)

    def _note_entry(self, folder: Folder, key: bytes, entry: Entry, look: int, rank: int) -> None:
        row = self.seen.at(folder.name, key)
        is_put_off = folder.role == INBOX and not (folder.reads_unread or entry.is_read)
        if row is None or (row.role, row.owner) != (folder.role, folder.owner):
            is_old = entry.is_old or row is not None
            is_sorted = folder.role not in (INBOX, "spam") or (is_old and entry.is_read)
            row = Row(folder.name, key, folder.owner, folder.role, is_read=entry.is_read)
            row = row._replace(keyword=entry.keyword, is_delivered=entry.is_delivered, rank=rank)
            # What was there before we looked stands behind all that we saw come.
            row = row._replace(since=0 if is_old else look, is_old=is_old, is_scored=is_sorted)
            row = row._replace(rank=(look << 24) + rank if is_old else rank)
            self.seen.put(row._replace(moved=time.time(), due=not (is_put_off and is_old)))
            return
        now = row._replace(is_read=entry.is_read, keyword=entry.keyword or row.keyword or "")
        if folder.role != SENT and (label := rules.act_of_keyword(row, entry.keyword)):
            now = now._replace(label=label, moved=0, is_done=False, is_old=False, due=1)
        elif entry.is_read > row.is_read and not row.is_done:
            now = now._replace(due=row.due or self._has_stayed(row))
        if now != row:
            self.seen.put(now)

    def _read(self, folder: Folder, most: int) -> list[tuple[Row, Fetched, Mail] | None]:
        """None stands for a message that could not be fetched."""
        fetched, failed, size = [], [], 0
        for row in self.seen.due(folder.name, most):
            if size > _BATCH_BYTES:
                break
            if found := folder.fetch(row.key):
                fetched.append((row, found))
                size += found.size
            else:
                failed.append(row._replace(due=time.time() + _RETRY))
        with self.seen.transaction:
            self.seen.put(*failed)
        self.unreadable += len(failed)
        mails = self.engine.examine_apart([found.raw for _, found in fetched], Purpose.TEACH)
        read = [(*pair, mail) for pair, mail in zip(fetched, mails, strict=True)]
        return [*read, *[None] * len(failed)]

    def _do_chores(self) -> None:
        now, settings = time.monotonic(), self.engine.settings
        ledger, before = self.engine.ledger_id(), self.seen.fact(b"ledger")
        with self.seen.transaction:
            if ledger != before:
                self.seen.set_fact(b"ledger", ledger)
            if before and ledger != before:
                self.seen.teach_all_again()
            elif now < self._next_chores:
                return
            stay = settings.settle_days * 86_400
            self._next_chores = now + min(_CHORES_EVERY, stay)
            self._busy |= self.folders.keys()
            for name, folder in self.folders.items():
                if folder.role == INBOX or (folder.role == "spam" and settings.learn_guesses):
                    self.seen.make_due(
                        name, seen.HAS_STAYED, folder.role == INBOX, time.time() - stay
                    )
            if now >= self._next_expiry:
                self._next_expiry = now + 86_400
                self.seen.expire()

    def _reread(self) -> bool:
        """Once all else is done, bring some lessons up to this release's features."""
        for name in self.folders.keys() - self._fresh:
            with self.seen.transaction:
                if self.seen.make_due(name, seen.IS_STALE, self.engine.recipe, most=_REREAD):
                    self._busy.add(name)
                    return True
            self._fresh.add(name)
        while self._refreshed:
            self.engine.rebuild(self._refreshed.pop())
        return False


def _name_of(row: Row) -> str:
    return (row.folder + b"/" + row.key).decode(errors="replace")


def _report(changes: list[Lesson]) -> None:
    if len(changes) >= _BULK:
        logs.info("caught up with the folders", lessons=len(changes))
        return
    for lesson in changes:
        facts = {"label": lesson.label} if lesson.label else {}
        event = "learned" if lesson.label else "forgotten"
        logs.info(event, **facts, user=lesson.owner, origin=lesson.origin)
