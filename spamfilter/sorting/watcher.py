"""Teaching from folders as they change: carrying out the lessons that life.py calls for.

The newest mail is read first. A lesson is committed before the message is recorded as done, so
after a crash or a ledger failure the message is just read again. No mailbox is changed.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from spamfilter.engine import (
    CHANGES,
    UNREAD,
    Copy,
    Delivery,
    Engine,
    Lesson,
    Mail,
    Purpose,
    ReadingState,
)
from spamfilter.lookups import findings
from spamfilter.mailboxes.folders import ELSEWHERE, INBOX, SENT, Fetched, Folder
from spamfilter.sorting import life
from spamfilter.sorting.life import Action, Event, Sighting, State
from spamfilter.sorting.tracking import Tracker
from spamfilter.system import logs
from spamfilter.verdict import Envelope

_BATCH, _HURRIED_BATCH, _BATCH_BYTES = 100, 20, 8 << 20
_BULK = 50  # this many lessons at once get one line in the log
_LOOK_EVERY, _PROGRESS_EVERY = 0.3, 5  # seconds, during a backlog
_PAUSE_A_LISTING, _LONGEST_PAUSE = 20, 10  # times what a listing took; and seconds
_CHORES_EVERY = 60  # seconds, at the most
_RETRY = 600  # seconds, for a message that could not be fetched
_REREAD = 500  # messages to read again in one pass, after the feature recipe has changed
Record = Callable[[Iterable[Lesson | None]], None]


class Watcher(Tracker):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.unreadable = 0
        self._in_bulk = 0  # lessons that the log has yet to mention
        self._fresh: set[bytes] = set()  # folders whose lessons all have the current features
        self._next_chores = self._next_expiry = self._next_measuring = 0.0
        self._next_look = self._next_progress = 0.0
        self._listing_time = 0.0  # processor seconds that the last listing of all folders took

    def look(self, folders: Callable[[], Sequence[Folder]]) -> Counter[str]:
        """Teach what has changed, and count the outcomes. A backlog yields to what changes next."""

        def job() -> Counter[str]:
            self._notice(folders())
            return self.work(folders=folders)

        return self.database.run(job)

    def pause(self) -> float:
        """Seconds to leave before the next look, so that large folders take little of a core."""
        return min(_PAUSE_A_LISTING * self._listing_time, _LONGEST_PAUSE)

    def _notice(self, folders: Sequence[Folder]) -> list[Folder]:
        started, changed = time.process_time(), self.notice(folders)
        self._listing_time = time.process_time() - started
        return changed

    def catch_up(self, folders: Sequence[Folder]) -> Counter[str]:
        outcomes = self.look(lambda: folders)
        while self.busy:
            outcomes += self.look(lambda: folders)
        return outcomes

    def work(
        self, seconds: float = math.inf, folders: Callable[[], Sequence[Folder]] | None = None
    ) -> Counter[str]:
        """With `folders`, it looks at those again and again while it works."""
        started, outcomes = time.monotonic(), Counter[str]()
        self._do_chores()
        changes: list[Lesson] = []
        self._next_look = started + _LOOK_EVERY
        with self.engine.admin.batch() as batch:

            def record(found: Iterable[Lesson | None]) -> None:
                with self.database.writing():
                    self._erased.cache_clear()  # an erasure needs this lock too
                    lessons = sorted(filter(None, found), key=lambda lesson: lesson.decided)
                    for lesson, outcome in zip(lessons, batch.record(lessons), strict=True):
                        outcomes[outcome] += 1
                        if outcome in CHANGES:
                            changes.append(lesson._replace(features=b""))

            for folder, with_old in self._turns():
                most = _BATCH if folder.is_local else _HURRIED_BATCH
                self._learn_from(folder, most, record, with_old)
                self._show_progress()
                if folders and time.monotonic() > self._next_look:
                    before = len(changes)
                    self._look_again(folders(), record)
                    self._log(changes[before:])
                    del changes[before:]
                if time.monotonic() > started + seconds:
                    break
            if not self.busy:
                self._recheck(record)
            if not self.busy:
                self._reread()
            batch.more_to_come = bool(self.busy)
        self._log(changes)
        if self._in_bulk and not (self.busy or self.is_listing):
            logs.info("caught up with the folders", lessons=self._in_bulk)
            self._in_bulk = 0
        return outcomes

    def _log(self, changes: list[Lesson]) -> None:
        if len(changes) >= _BULK:
            self._in_bulk += len(changes)
            return
        for lesson in changes:
            facts = {"label": lesson.label} if lesson.label else {}
            event = "learned" if lesson.label else "forgotten"
            logs.info(event, **facts, user=lesson.owner, origin=lesson.origin)

    def _turns(self) -> Iterator[tuple[Folder, bool]]:
        """Each busy folder in turn, until none is, and whether its old mail may be read yet."""
        while self.busy:
            self.busy &= self.folders.keys()
            # Old inbox mail goes last: some must be scored, and bulk lessons cause a replay.
            busy = sorted((self.folders[x] for x in self.busy), key=lambda x: x.role != "spam")
            has_others = any(folder.role != INBOX for folder in busy)
            for folder in (x for x in busy if x.name in self.folders):
                yield folder, folder.role != INBOX or not has_others

    def _look_again(self, folders: Sequence[Folder], record: Record) -> None:
        started, changed = time.monotonic(), self._notice(folders)
        self._next_look = time.monotonic() + max(_LOOK_EVERY, 3 * (time.monotonic() - started))
        for folder in changed:
            self._learn_from(folder, _HURRIED_BATCH, record, False)

    def _show_progress(self) -> None:
        if time.monotonic() > self._next_progress:
            self._next_progress = time.monotonic() + _PROGRESS_EVERY
            if (left := self.database.backlog(None)) > _BATCH:
                logs.info("reading the folders", messages_left=left)

    def _learn_from(self, folder: Folder, most: int, record: Record, with_old: bool) -> None:
        if not (due := self.database.queued(folder.name, most)):
            return self.busy.discard(folder.name)
        if not (due := [copy for copy in due if with_old or not copy.is_old]):
            return None
        fetched: dict[Copy, Fetched] = {}
        failed, size = [], 0
        for copy in due:
            is_urgent = not copy.is_old and folder.role in (INBOX, "spam")
            if found := folder.fetch(copy.key, is_urgent=is_urgent):
                fetched[copy] = found
                if (size := size + found.size) > _BATCH_BYTES:
                    break
            else:
                failed.append(copy)
        self.unreadable += len(failed)
        mails = self.engine.reader.examine_in_helpers(
            [x.raw for x in fetched.values()], Purpose.TEACH
        )
        with self.database.writing():
            for copy in filter(None, (self.database.at(*copy.place) for copy in failed)):
                self.database.put(
                    copy._replace(reading=ReadingState.POSTPONED, retry_at=time.time() + _RETRY)
                )
            found_as = zip(fetched.items(), mails, strict=True)
            copies = [(self.identify(x, y, mail), y, mail) for (x, y), mail in found_as]
        read = [
            (x, found, mail) for x, found, mail in copies if x and x.reading != ReadingState.IDLE
        ]
        if folder.role == SENT:
            teaching = self.engine.teaching(folder.owner)
            erased = teaching.erased()
            sent = (mail for _, found, mail in read if found.stored > erased)
            teaching.note_sent([note for mail in sent for note in teaching.notes_of_sent(mail)])
        # Scoring may have to wait for a replay, so it is done outside the database lock.
        doubts = [self._doubt(folder, copy, mail) for copy, _, mail in read]
        return record(self._lesson(*x, doubt) for x, doubt in zip(read, doubts, strict=True))

    def _doubt(self, folder: Folder, copy: Copy, mail: Mail) -> Event | None:
        """What speaks against learning this message for having stayed where it is."""
        if folder.role == INBOX:
            return Event.SUSPECTED if self._is_doubted(copy, mail) else None
        if folder.role != "spam" or copy.stay_began is None:
            return None
        mail = mail.as_arrived
        rule = self.engine.rules(folder.owner).deciding(mail.address) if mail.address else None
        return Event.OURS if mail.signed == "spam" or (rule and rule.action == "block") else None

    def _is_doubted(self, copy: Copy, mail: Mail) -> bool:
        """Old mail is learned whatever we think of it, since what we dislike teaches the most."""
        days = self.engine.settings.settle_days + life.DAYS_OF_DOUBT
        is_recent = copy.stay_began is not None and copy.stay_began > time.time() - days * 86_400
        if not (copy.is_read and is_recent):
            return False
        if life.was_doubted(mail.as_arrived):
            return True
        envelope = Envelope(owner=self.folders[copy.folder].owner)
        found = self.engine.scanner.scan(mail.as_arrived, envelope).verdict
        return life.is_doubt(found.verdict, found.reason)

    def _lesson(
        self, read: Copy, fetched: Fetched, mail: Mail, doubt: Event | None
    ) -> Lesson | None:
        if not (copy := self.database.at(*read.place)):
            return None
        if not (delivery := self.database.delivery(copy.delivery)):
            self.database.put(copy._replace(reading=ReadingState.IDLE))
            return None
        if read.is_read >= copy.is_read and self.has_stayed(copy, delivery):
            delivery = life.after(delivery, doubt)
            delivery = life.after(delivery._replace(decided=copy.moved), Event.STAYED)
        if delivery.state not in life.LESSONS:
            self.report(delivery, None)
            return None
        decided = min(delivery.decided, fetched.moved or math.inf)
        done = delivery._replace(
            owed=Action.NOTHING, recipe=self.engine.reader.recipe, decided=decided
        )
        self.report(done, None)
        label, origin = life.LESSONS[delivery.state]
        label = delivery.label if delivery.state == State.RESCUED and delivery.label else label
        acted = min(decided, delivery.stored) if origin == "left" else decided
        if acted <= self._erased(delivery.owner):
            return None
        teaching = self.engine.teaching(delivery.owner)
        if delivery.owed != Action.TEACH:
            known = teaching.known(*mail.identities)
            if delivery.owed != Action.OFFER or (known and known.origin == "told"):
                if not (known and known.label):
                    return None
                label, origin, decided = known.label, "left", 0  # only its features are new
        if delivery.findings:
            mail.findings = findings.parsed(delivery.findings)
        lesson = teaching.lesson(mail, label, delivery.arrival)
        corrects = lesson.corrects if delivery.owed == Action.TEACH else 0
        return lesson._replace(origin=origin, decided=decided, corrects=corrects)

    def _recheck(self, record: Record) -> None:
        """Check again on files that were still being written, and on messages that vanished."""
        now = time.time()
        if (started := time.monotonic()) >= self._next_measuring:
            growing = [copy for copy in self.database.growing() if copy.folder in self.folders]
            sizes = ((x, self.folders[x.folder].size_of(x.key) or x.size) for x in growing)
            if ended := [(x, y) for x, y in sizes if y != x.size or (x.grows_until or 0) < now]:
                record(self._after_growing(*each) for each in ended)
            self._next_measuring = started + max(1, 50 * (time.monotonic() - started))
        sought = self.database.sought(now - life.SECONDS_AWAITED)
        if sought := [each for each in sought if each.folder in self.folders]:
            strayed = {*self._strayed(sought)}
            record(self._after_seeking(each.id, each.id in strayed) for each in sought)

    def _after_growing(self, measured: Copy, size: int) -> Lesson | None:
        if not (copy := self.database.at(*measured.place)):
            return None
        if size == copy.size:
            self.database.put(copy._replace(grows_until=None))
            return None
        self.database.put(
            copy._replace(delivery=UNREAD, reading=ReadingState.QUEUED, grows_until=None)
        )
        self.busy.add(copy.folder)
        if not (delivery := self.database.delivery(copy.delivery)):
            return None
        delivery = life.after_sighting(delivery._replace(left_at=time.time()), Sighting.WENT)
        return self._forget(delivery, Event.CUT_SHORT)

    def _strayed(self, sought: list[Delivery]) -> Iterator[int]:
        wanted: dict[bytes, dict[tuple[bytes, float | None], Delivery]] = defaultdict(dict)
        for each in sought:
            is_gone = each.role == "spam" and not self.database.copies_of(each)
            if is_gone and life.accepts(each, Event.SET_ASIDE):
                wanted[each.folder][each.identity, each.receipt] = each
        for name, some in wanted.items():
            sizes, since = {x.size for x in some.values()}, min(x.decided for x in some.values())
            for raw in self.folders[name].strays(sizes, since, self.folders.keys()):
                mail = self.engine.reader.examine_in_helper(raw, Purpose.RECORD)
                keys = [(x, y) for x in mail.identities for y in (mail.receipt, None)]
                yield from (some[key].id for key in keys if key in some)

    def _after_seeking(self, number: int, has_strayed: bool) -> Lesson | None:
        if not (delivery := self.database.delivery(number)):
            return None
        if has_strayed and not self.database.copies_of(delivery):
            delivery = life.after_sighting(delivery._replace(role=ELSEWHERE), Sighting.NOT_FOUND)
            return self._forget(delivery, Event.SET_ASIDE)
        delivery = self.follow(delivery)
        delivery = life.after_sighting(delivery, life.of_search(delivery, time.time()))
        return self._forget(self.report(delivery, None), None)

    def _forget(self, delivery: Delivery, event: Event | None) -> Lesson | None:
        """Take back a lesson that came from moves, but not one from a command or a later move."""
        delivery = life.after(delivery, event)
        if delivery.owed != Action.FORGET:
            return None
        self.report(delivery._replace(owed=Action.NOTHING), None)
        known = self.engine.teaching(delivery.owner).known(delivery.identity)
        if (
            not (known and known.label)
            or known.origin == "told"
            or known.decided > delivery.decided
        ):
            return None
        return Lesson(delivery.owner, delivery.identity, None, None, known.origin, known.decided)

    def _do_chores(self) -> None:
        now, settings, database = time.monotonic(), self.engine.settings, self.database
        ledger, before = self.engine.admin.ledger_id(), database.fact(b"ledger")
        if now < self._next_chores and ledger == before:
            return
        stay = settings.settle_days * 86_400
        with database.writing():
            database.set_fact(b"ledger", ledger)
            if before and ledger != before:
                database.owe_again(life.LESSONS, Action.OFFER)  # Event.UNDATED, for every delivery
            database.retry(time.time() if self._next_chores else math.inf)
            if not self._next_chores:
                database.seek_again()
            for name, folder in self.folders.items():
                if folder.role == INBOX or (folder.role == "spam" and settings.learn_guesses):
                    database.call_stayed(name, time.time() - stay, if_read=folder.role == INBOX)
            if now >= self._next_expiry:
                database.expire()
                self._next_expiry = now + 86_400
        self._next_chores = now + min(_CHORES_EVERY, stay / 10)
        self.busy |= self.folders.keys()

    def _reread(self) -> None:
        """When nothing else is due, update some lessons to this release's features."""
        for name in self.folders.keys() - self._fresh:
            with self.database.writing():
                if self.database.call_stale(name, self.engine.reader.recipe, life.LESSONS, _REREAD):
                    return self.busy.add(name)
            self._fresh.add(name)
        return None
