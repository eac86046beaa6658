"""Writing the history without delaying mail.

Whoever scores a message only queues it. A thread with an engine of its own then explains the
message and writes its row. While it is far behind it leaves out the explanation, which is most of
the work. When the queue is full, rows are dropped.
"""

import queue
import threading
import time
from collections.abc import Iterator
from importlib import import_module
from itertools import groupby
from typing import NamedTuple

from spamfilter.config import running
from spamfilter.config.owners import EVERYONE, SITE
from spamfilter.config.settings import Settings
from spamfilter.engine import Engine, Lesson, Mail
from spamfilter.mail import hops
from spamfilter.store import history
from spamfilter.store.history import Entry
from spamfilter.system import logs
from spamfilter.system.data_folder import DataFolder
from spamfilter.verdict import Envelope, Explanation

_MOST_QUEUED_BYTES = 96 << 20
_GIVING_WAY, _HURRYING = 1 / 3, 1 / 2  # shares of that: until which, and from which
_ROW_BYTES, _MAIL_BYTES = 1_000, 16_000  # that even the smallest take in memory
_A_BURST, _LONGEST_DELAY = 5, 5  # messages in a tenth of a second; and seconds
_KEPT_EVIDENCE = 16
# A helper that is forked while the thread is importing a module would wait for it for ever. So the
# modules that explaining a message imports on demand are imported before the thread starts.
_ON_DEMAND = "email.utils", "idna", "publicsuffixlist"
_MISSING = "some mail may be missing from the history"


class Queued(NamedTuple):
    mail: Mail
    entry: Entry
    envelope: Envelope
    size: int  # the bytes that it adds to the queue


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._queue: queue.SimpleQueue[Queued | None] = queue.SimpleQueue()
        self._added = self._taken = 0  # bytes; each count is changed by one thread only
        self._dropped = self._reported = 0  # rows, again with one thread for each
        self._last: Mail | None = None  # its next recipient's row does not hold it a second time
        self._wanted = False, 0.0  # and until when that holds
        for name in _ON_DEMAND:
            import_module(name)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def is_wanted(self) -> bool:
        """A history is kept if it is set, in a trial, and for a page, even another daemon's."""
        settings = self._settings
        if settings.history or settings.trial or settings.web:
            return True
        if time.monotonic() >= self._wanted[1]:
            found = running.find(DataFolder(settings.data_dir))
            self._wanted = bool(found and "web" in found["listeners"]), time.monotonic() + 0.2
        return self._wanted[0]

    def add(self, mail: Mail, entry: Entry, envelope: Envelope) -> None:
        """The thread fills in the entry's sender, subject and so on from the message."""
        if self._fullness() < 1:
            size = _ROW_BYTES + (0 if mail is self._last else _size_of(mail))
            self._added, self._last = self._added + size, mail
            self._queue.put(Queued(mail, entry, envelope, size))
        else:
            self._dropped += 1

    def close(self, seconds: float = 5) -> None:
        """Wait until every queued row is written, or for `seconds` at the most."""
        self._queue.put(None)
        is_written = False
        try:
            self._thread.join(seconds)
            is_written = not self._thread.is_alive()
        finally:
            if self._added and not is_written:
                logs.warning(_MISSING, reason="it was not written in time")

    def _run(self) -> None:
        engine = None
        while True:
            batch = [self._queue.get()]
            if batch[0]:
                self._give_way(since=batch[0].entry.time)
            while len(batch) < 200 and not self._queue.empty():
                batch.append(self._queue.get())
            if entries := [entry for entry in batch if entry]:
                try:
                    engine = engine or Engine(self._settings, has_keeper=True)
                    _write(engine, entries, self._fullness() < _HURRYING)
                except Exception as error:
                    logs.warning("cannot write the history", reason=error)
            self._taken += sum(each.size for each in entries)
            if self._queue.empty() and (rows := self._dropped - self._reported):
                self._reported += rows
                logs.warning(_MISSING, reason="too much came at once", rows=rows)
            if None in batch:
                return engine.close() if engine else None

    def _give_way(self, since: float) -> None:
        """A row costs about as much as passing its message on, so a burst of mail goes first."""
        while 0 <= time.time() - since < _LONGEST_DELAY:
            waiting = self._queue.qsize()
            time.sleep(0.1)  # which also lets rows share a commit
            if self._queue.qsize() < waiting + _A_BURST or self._fullness() > _GIVING_WAY:
                return

    def _fullness(self) -> float:
        return (self._added - self._taken) / _MOST_QUEUED_BYTES


def _size_of(mail: Mail) -> int:
    """About the memory that it takes. Its text is there once more as features."""
    return _MAIL_BYTES + 2 * len(mail.content.text) + sum(len(x) for _, x in mail.message.fields)


def _write(engine: Engine, entries: list[Queued], explains: bool) -> None:
    by_message = groupby(entries, key=lambda each: id(each.mail))
    rows = [row for _, some in by_message for row in _rows(engine, [*some], explains)]
    with engine.history(EVERYONE).open() as database:
        for row in rows:
            history.insert(database, *row)


def _rows(
    engine: Engine, some: list[Queued], explains: bool
) -> Iterator[tuple[Entry, Explanation, Lesson]]:
    """The rows of one message. Recipients who share a model and a verdict share its reasons."""
    mail, reasons = some[0].mail, dict[object, Explanation]()
    lesson = engine.teaching(SITE).lesson(mail, "ham")
    received = (value for name, value in mail.message.fields if name == b"received")
    queued_as = hops.queue_id([mail.last_hop, *received])
    peers = mail.peers.values()
    for _, entry, envelope, _ in some:
        judging = engine.judging(entry.owner)
        known = engine.teaching(entry.owner).known(*mail.identities)
        model = judging.whose_model()
        judged = model, entry.score, entry.reason
        if explains and (judged not in reasons or entry.reason == "shared"):
            reasons[judged] = judging.explain(mail, envelope, most=_KEPT_EVIDENCE)
        said = [*peers]
        if entry.outcome == "junked" or (entry.door == "imap" and engine.settings.trial):
            said.append(entry.outcome == "junked")  # the provider's filing is its verdict
        before_us = envelope.queue_id or ("" if envelope.hides_hop else queued_as)
        entry = entry._replace(
            identity=(known or lesson).identity,
            sender=mail.sender,
            subject=mail.subject,
            address=mail.address[:254],
            recipient=", ".join(filter(None, envelope.recipients[:20]))
            or mail.message.header(b"to")[:200],
            model=model,
            peer="spam" if any(said) else "ham" if said else "",
            queue_ids=f"{before_us} {entry.queue_ids}".strip(),
        )
        yield entry, reasons.get(judged, Explanation([], [])), lesson
