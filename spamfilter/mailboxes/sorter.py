"""Scoring mail that is already in a mailbox, and filing it: for IMAP, and for synced maildirs.

A message is scored once. It is never changed, never moved from where a person put it, and no move
of ours is a lesson.
"""

import math
import time
from collections import Counter
from dataclasses import dataclass, field

from spamfilter.engine import Mail, Purpose
from spamfilter.errors import SpamfilterError
from spamfilter.judge import Judge
from spamfilter.mailboxes.folders import Fetched, Folder
from spamfilter.mailboxes.seen import Row
from spamfilter.mailboxes.watcher import Watcher
from spamfilter.verdict import Envelope, Verdict

_SURELY_GOOD = 0.01
_RETRY = 30  # seconds, for a message that could not be fetched or moved
_OUT_OF_TURN = 300  # seconds by which deliveries may overtake one another
_EARLY, _BULK = 1_000, 50  # lessons
_MOST_HELD = 200  # messages that wait, already read, for the model to learn enough


@dataclass
class Layout:
    place: str  # names the mailbox in the history
    inbox: Folder
    junk: Folder
    others: list[Folder] = field(default_factory=list)  # only to learn from
    unsure: Folder | None = None
    categories: dict[str, Folder] = field(default_factory=dict)
    rescues: bool = False

    @property
    def folders(self) -> list[Folder]:
        unsure = [self.unsure] if self.unsure else []
        return [self.inbox, self.junk, *self.others, *unsure, *self.categories.values()]


class Sorter:
    def __init__(
        self, via: str, layout: Layout, watcher: Watcher, judge: Judge, *, dry_run: bool
    ) -> None:
        self.layout = layout
        self.failures = 0
        self.outcomes = Counter[str]()
        self._via = via
        self._watcher = watcher
        self._judge = judge
        self._dry_run = dry_run
        self._held: dict[tuple[bytes, bytes], tuple[Fetched, Mail]] = {}
        self._taught = 0  # the watcher's count, when mail was first held
        self._retry_at: dict[tuple[bytes, bytes], float] = {}

    def catch_up(self) -> None:
        watcher = self._watcher
        self.step()
        while watcher.has_more:
            self.step()
        self.score()

    def learn(self, seconds: float) -> None:
        """Only learning, the newest first, for a while."""
        watcher, deadline = self._watcher, time.monotonic() + seconds
        while True:
            watcher.notice(self.layout.folders)
            watcher.work(1)
            if not watcher.has_more or time.monotonic() > deadline:
                return

    def sort(self) -> None:
        """Only scoring and filing."""
        self._watcher.notice(self.layout.folders)
        self._watcher.has_more = False
        self.score()

    def step(self, seconds: float = 1) -> None:
        """New mail first, and then some learning."""
        watcher, layout = self._watcher, self.layout
        watcher.notice(layout.folders)
        self.score(seconds)
        if not self._dry_run:
            watcher.work(seconds)

    def score(self, seconds: float = math.inf) -> None:
        deadline, layout, seen = time.monotonic() + seconds, self.layout, self._watcher.seen
        is_early = seconds < math.inf and self._is_early()
        if not self._held:
            self._taught = self._watcher.taught
        elif not is_early and self._watcher.taught > self._taught + _BULK:
            self._taught = self._watcher.taught
            self._watcher.engine.rebuild(layout.inbox.owner)  # a daemon's keeper may lag
        for folder in [layout.inbox, *[layout.junk] * layout.rescues]:
            waiting = len(self._retry_at) + len(self._held)
            for row in seen.unscored(
                folder.name, waiting + (500 if seconds < math.inf else 1 << 30)
            ):
                if time.monotonic() > deadline:
                    self._watcher.has_more = True
                    return
                is_due = time.monotonic() >= self._retry_at.get(row[:2], 0)
                if is_due and not self._sort(row, folder, is_early):
                    break

    def _sort(self, row: Row, folder: Folder, is_early: bool) -> bool:
        """False if it must wait for more to be learned."""
        watcher, engine, seen = self._watcher, self._watcher.engine, self._watcher.seen
        if len(self._held) >= _MOST_HELD and row[:2] not in self._held and is_early:
            return False
        if not (read := self._held.pop(row[:2], None) or self._read(row, folder)):
            return self._put_off(row)
        fetched, mail = read
        if not (row.identity or self._dry_run):
            with seen.transaction:
                lesson, _ = watcher.consider(row, fetched, mail)
                engine.record([lesson] if lesson else [])
            row = seen.at(*row[:2]) or row
        elif not (row.identity or mail.problem):
            row = watcher.identify(row, fetched, mail)
        if not mail.problem and self._is_undecided(row):
            envelope = Envelope(user=row.owner)
            case = self._judge.hear(self._via, mail, envelope, time.perf_counter())
            if case.verdict.reason == "error":
                raise SpamfilterError(f"cannot score: {case.mail}")
            if is_early and case.verdict.verdict != "spam":
                self._held[row[:2]] = fetched._replace(raw=b""), mail
                return True
            target, outcome = self._target(folder, case.verdict)
            if target and (self._dry_run or engine.settings.trial):
                target, outcome = None, "would move"
            if target and not move(watcher, row, folder, target):
                return self._put_off(row)
            if folder is self.layout.inbox or outcome != "left":
                facts = {"from": mail.sender, "subject": mail.subject}
                self.outcomes[outcome] += 1
                self._judge.report(case, outcome, self.layout.place, **facts)
            if target:
                return True
            with seen.transaction:
                seen.note_scored(row, None, was_moved=False)
        with seen.transaction:
            seen.put(row._replace(is_scored=True))
        return True

    def _is_early(self) -> bool:
        """A message is scored once, so in the first seconds of learning only spam is final."""
        watcher = self._watcher
        if self._dry_run or not watcher.is_busy:
            return False
        status = watcher.engine.status(self.layout.inbox.owner)
        return any(status["needs"].values()) or sum(status["messages"].values()) < _EARLY

    def _read(self, row: Row, folder: Folder) -> tuple[Fetched, Mail] | None:
        fetched = folder.fetch(row.key, is_urgent=True)
        engine = self._watcher.engine
        return fetched and (fetched, engine.examine_apart([fetched.raw], Purpose.TEACH)[0])

    def _put_off(self, row: Row) -> bool:
        self._retry_at[row[:2]] = time.monotonic() + _RETRY
        self.failures += 1
        return True

    def _is_undecided(self, row: Row) -> bool:
        """Whether neither a person nor we have had a say in where it is."""
        seen, known = self._watcher.seen, self._watcher.engine.known(row.owner, row.identity)
        others = [x for x in seen.copies(row.owner, row.identity) if x.folder != row.folder]
        was_elsewhere = any(
            x.delivery in (None, row.delivery) for x in others if x.gone or x.role == "spam"
        )
        is_taught = known and known.label and (known.label == "spam") == (row.role == "spam")
        # A message that is older than one that was here before it was put here by somebody.
        is_moved_in = row.stored < seen.last_stored_before(row) - _OUT_OF_TURN
        is_settled = row.label or row.is_ours or is_taught or was_elsewhere or is_moved_in
        return not (is_settled or seen.was_scored(row))

    def _target(self, folder: Folder, verdict: Verdict) -> tuple[Folder | None, str]:
        layout = self.layout
        if folder is layout.junk:
            is_good = verdict.verdict == "ham" and verdict.probability <= _SURELY_GOOD
            return (layout.inbox, "rescued") if is_good else (None, "left")
        if verdict.verdict == "spam":
            return layout.junk, "moved"
        target = layout.categories.get(verdict.category or "") if verdict.verdict == "ham" else None
        if verdict.verdict == "unsure" and verdict.reason not in ("learning", "starter"):
            target = layout.unsure
        return target, "filed" if target else "left"


def move(watcher: Watcher, row: Row, source: Folder, target: Folder) -> bool:
    """Move a message so that the watcher learns nothing from it."""
    seen = watcher.seen
    with seen.transaction:
        seen.note_scored(row, target.name, was_moved=None)
    if not source.move(row.key, target):
        with seen.transaction:
            seen.note_scored(row, None, was_moved=None)
        return False
    with seen.transaction:
        seen.confirm_moved(row)
        # A person may take it back before we have seen it there.
        first, second = seen.next_look(), seen.next_look()
        seen.drop([row])
        left = row._replace(key=b"/%d/%s" % (first, row.key), gone=first, due=0, recheck=0)
        there = left._replace(folder=target.name, role=target.role, since=first, gone=second)
        seen.put(left, there._replace(is_ours=True, label="", moved=time.time()))
    return True
