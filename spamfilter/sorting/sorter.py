"""Judging mail that is already in a mailbox, and filing it: for IMAP, and for synced maildirs.

life.py says which mail is to be judged. Messages are never altered, and our moves teach nothing.
"""

import math
import time
from collections import Counter
from dataclasses import dataclass, field

from spamfilter.engine import Copy, Delivery, Mail, MessageBytes
from spamfilter.engine.reporter import Reporter
from spamfilter.errors import SpamfilterError
from spamfilter.lookups import findings
from spamfilter.mail import limits
from spamfilter.mailboxes.folders import Folder
from spamfilter.sorting import life
from spamfilter.sorting.life import Action, Event, Sighting, State
from spamfilter.sorting.tracking import Tracker
from spamfilter.sorting.watcher import Watcher
from spamfilter.verdict import Envelope, Reason, Verdict

_SURELY_GOOD = 0.01
_RETRY = 30  # seconds, for a message that could not be fetched or moved
_EARLY = 1_000  # lessons
_MOST_HELD = 200  # messages that wait, already read, for the model to learn enough
_FRESH = 2 * 86_400  # seconds; of older mail, DNS no longer says what was true when it came
_AT_ONCE = 500


@dataclass
class Layout:
    place: str  # names the mailbox in the history
    inbox: Folder
    junk: Folder  # the spam folder that we file in
    others: list[Folder] = field(default_factory=list)  # folders that are only learned from
    unsure: Folder | None = None
    categories: dict[str, Folder] = field(default_factory=dict)
    rescues: bool = False

    @property
    def folders(self) -> list[Folder]:
        unsure = [self.unsure] if self.unsure else []
        return [self.inbox, self.junk, *self.others, *unsure, *self.categories.values()]


class Sorter:
    def __init__(
        self, via: str, layout: Layout, watcher: Watcher, reporter: Reporter, *, dry_run: bool
    ) -> None:
        self.layout = layout
        self.failures = 0
        self.outcomes = Counter[str]()  # counted for inbox mail only
        self._via = via
        self._watcher = watcher
        self._reporter = reporter
        self._dry_run = dry_run
        self._held: dict[tuple[bytes, bytes], Mail] = {}
        self._retry_at: dict[tuple[bytes, bytes], float] = {}
        if dry_run:
            watcher.database.run(watcher.database.rehearse)

    @property
    def _judged(self) -> list[Folder]:
        """The folders to score: the inbox, and Junk if it is needed for rescues or history."""
        layout, recorder = self.layout, self._reporter.recorder
        is_shown = self._reporter.engine.settings.trial or (recorder and recorder.is_wanted())
        spam = [x for x in layout.folders if x.role == "spam" and (layout.rescues or is_shown)]
        return [layout.inbox, *spam]

    def catch_up(self) -> None:
        while self.step():
            pass

    def learn(self, seconds: float) -> None:
        """Learn from the folders, newest mail first, for up to `seconds`. Nothing is filed."""
        deadline = time.monotonic() + seconds
        while self.step(judges=False) and time.monotonic() < deadline:
            pass

    def sort(self) -> None:
        """Score and file new mail, without learning."""
        self.step(learns=False)

    def step(self, *, judges: bool = True, learns: bool = True) -> bool:
        """Score new mail, and then learn a little. Returns True if there is more to do."""
        watcher, database = self._watcher, self._watcher.database
        watcher.judged = {folder.name for folder in self._judged if judges}
        learns = learns and not self._dry_run

        def job() -> bool:
            database.note_sorted(self.layout.inbox.name)
            watcher.notice(self.layout.folders)
            if judges:
                self._score(1 if learns else math.inf)
            if learns:
                watcher.work(1)
            most = len(self._retry_at) + 1
            owed = (copy for name in watcher.judged for copy in database.unjudged(name, most))
            is_busy = learns and bool(watcher.busy)
            return is_busy or watcher.is_listing or any(map(self._is_due, owed))

        return database.run(job)

    def _score(self, seconds: float) -> None:
        watcher, database = self._watcher, self._watcher.database
        if not (self._held or any(database.unjudged(folder.name, 1) for folder in self._judged)):
            return  # before `_is_early` has the model replayed
        deadline, is_early = time.monotonic() + seconds, seconds < math.inf and self._is_early()
        if self._held and not is_early:
            watcher.engine.teaching(self.layout.inbox.owner).wait_for_model()
        most = len(self._retry_at) + len(self._held) + (_AT_ONCE if seconds < math.inf else 1 << 30)
        for folder in self._judged:
            for copy in filter(self._is_due, database.unjudged(folder.name, most)):
                if time.monotonic() > deadline:
                    return
                may_hold = is_early and folder is self.layout.inbox
                mail = self._held.pop(copy.place, None)
                if not may_hold or len(self._held) < _MOST_HELD:
                    self._sort(copy, mail, may_hold)
        self._held = self._held if is_early else {}

    def _is_due(self, copy: Copy) -> bool:
        return time.monotonic() >= self._retry_at.get(copy.place, 0)

    def _is_early(self) -> bool:
        """Whether learning has only just begun. If so, only a spam verdict is final."""
        if not self._watcher.busy:
            return False
        status = self._watcher.engine.progress(self.layout.inbox.owner).status()
        return any(status["needs"].values()) or sum(status["messages"].values()) < _EARLY

    def _sort(self, copy: Copy, held: Mail | None, is_early: bool) -> None:
        watcher, engine, database = self._watcher, self._watcher.engine, self._watcher.database
        if not (read := (copy, held, b"") if held else watcher.read(copy)):
            return self._put_off(copy)
        copy, mail, folder = read[0], read[1].as_arrived, watcher.folders[copy.folder]
        delivery = database.delivery(copy.delivery)
        is_owed = delivery and delivery.owed in (Action.JUDGE, Action.MOVE)
        if not (delivery and is_owed and delivery.folder == folder.name):
            return None
        known = engine.teaching(delivery.owner).known(*read[1].identities)
        if known and known.label and (known.label == "spam") == (folder.role == "spam"):
            return self._leave(delivery, Event.CLEARED)  # it is already in the right folder
        is_stale = delivery.stored < time.time() - engine.settings.history_days * 86_400
        is_no_news = is_stale or mail.signed == "spam"  # our stamp got it filed there
        if folder.role == "spam" and is_no_news and not self.layout.rescues:
            return self._leave(delivery, Event.CLEARED)
        try:
            if read[2] and delivery.stored > time.time() - _FRESH:
                self._look_up(mail, read[2], delivery)
            scan = engine.scanner.scan(mail, Envelope(owner=delivery.owner))
        except Exception as error:
            self._reporter.give_up(error, Envelope())
            raise SpamfilterError(f"cannot score: {error}") from None
        target, outcome = self._target(folder, scan.verdict, mail)
        if is_early and target is not self.layout.junk:
            self._held[copy.place] = read[1]
            return None
        if target and (self._dry_run or engine.settings.trial):
            target, outcome = None, "would move"
        if not target:
            is_doubted = life.is_doubt(scan.verdict.verdict, scan.verdict.reason)
            self._leave(delivery, Event.SUSPECTED if is_doubted else Event.CLEARED)
        elif not move(watcher, copy, target):
            return self._put_off(copy)
        self._retry_at.pop(copy.place, None)
        if folder is self.layout.inbox:
            self.outcomes[outcome] += 1
        elif outcome == "left" or engine.settings.trial:
            outcome = "junked"
        # A dry run is asked to name the mail. A log is kept where `users --erase` cannot reach.
        facts = {"from": mail.sender, "subject": mail.subject} if self._dry_run else {}
        return self._reporter.report(self._via, scan, outcome, self.layout.place, "", **facts)

    def _look_up(self, mail: Mail, raw: bytes, delivery: Delivery) -> None:
        """What is found is kept beside the delivery, for a lesson that comes later."""
        database = self._watcher.database
        text = MessageBytes([raw], is_whole=len(raw) != limits.MESSAGE_BYTES)
        self._watcher.engine.lookups.wait_for([(mail, text)], Envelope())
        if mail.new_fields and mail.findings:
            with database.writing():
                now = database.delivery(delivery.id) or delivery
                database.put(now._replace(findings=findings.text(mail.findings)))

    def _leave(self, delivery: Delivery, event: Event) -> None:
        with self._watcher.database.writing():
            self._watcher.report(self._watcher.database.delivery(delivery.id) or delivery, event)

    def _put_off(self, copy: Copy) -> None:
        self._retry_at[copy.place] = time.monotonic() + _RETRY
        self.failures += 1

    def _target(self, folder: Folder, verdict: Verdict, mail: Mail) -> tuple[Folder | None, str]:
        layout = self.layout
        if folder.role == "spam":
            is_good = verdict.verdict == "ham" and verdict.probability <= _SURELY_GOOD
            return (layout.inbox, "rescued") if is_good and layout.rescues else (None, "left")
        is_ordered = verdict.reason not in (Reason.MODEL, *life.EARLY)
        if verdict.verdict == "spam" or (mail.signed == "spam" and not is_ordered):
            return layout.junk, "moved"
        target = layout.categories.get(verdict.category or "") if verdict.verdict == "ham" else None
        if verdict.verdict == "unsure" and verdict.reason not in life.EARLY:
            target = layout.unsure
        return target, "filed" if target else "left"


def move(tracker: Tracker, copy: Copy, target: Folder) -> bool:
    """Move a message. The move is recorded first, so a crash cannot make it look like a user's."""
    database, source = tracker.database, tracker.folders[copy.folder]
    with database.writing():
        if not (before := database.delivery(copy.delivery)):
            return False
        is_retry = before.state == State.FILING
        look = before.look if is_retry else database.next_look()
        tracker.report(
            before._replace(folder=copy.folder, role=source.role, look=look), Event.MISPLACED
        )

    def is_copied() -> bool:
        copies = database.copies_of(before) if is_retry else []
        return any(each.folder == target.name for each in copies)

    tracker.search(database.unidentified(target.name, after=look) if is_retry else [], is_copied)
    is_moved = source.move(copy.key, target, is_copied=is_copied())
    with database.writing():
        now = database.delivery(before.id) or before
        if is_moved:
            database.drop(copy)
            there = now._replace(folder=target.name, role=target.role, left_at=None)
            tracker.report(life.after_sighting(there, Sighting.TURNED_UP), Event.MOVED)
        elif is_moved is not None and now.state == State.FILING:
            tracker.report(before, None)
    return bool(is_moved)
