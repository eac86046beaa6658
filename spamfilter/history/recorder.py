"""Writing the history without delaying mail.

Whoever scores a message only queues it. A thread with an engine of its own then explains the
message and writes its row. When the queue is full, rows are dropped.
"""

import queue
import threading
import time
from importlib import import_module

from spamfilter.config.settings import Settings
from spamfilter.disk.data_folder import DataFolder
from spamfilter.engine import Engine, Lesson, Mail
from spamfilter.history import recent
from spamfilter.history.recent import Entry, History
from spamfilter.processes import logs, running
from spamfilter.users.owners import EVERYONE
from spamfilter.verdict import Envelope, Explanation

Queued = tuple[Mail, Entry, Envelope]
_MOST_QUEUED_BYTES = 32 << 20
_A_BURST, _LONGEST_DELAY = 5, 5  # messages in a tenth of a second; and seconds
_KEPT_EVIDENCE = 16
# A helper that is forked while the thread is importing a module would wait for it for ever. So the
# modules that explaining a message imports on demand are imported before the thread starts.
_ON_DEMAND = "email.utils", "idna", "publicsuffixlist", "spamfilter.mail.hops"
_MISSING = "some mail may be missing from the history"


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._queue: queue.SimpleQueue[Queued | None] = queue.SimpleQueue()
        self._added = self._taken = 0  # bytes; each count is changed by one thread only
        self._dropped = self._reported = 0  # rows, again with one thread for each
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
        if self._added - self._taken < _MOST_QUEUED_BYTES and self._queue.qsize() < 10_000:
            self._added += len(mail.content.text)
            self._queue.put((mail, entry, envelope))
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
                self._give_way(since=batch[0][1].time)
            while len(batch) < 200 and not self._queue.empty():
                batch.append(self._queue.get())
            if entries := [entry for entry in batch if entry]:
                try:
                    engine = engine or Engine(self._settings, has_keeper=True)
                    _write(engine, entries)
                except Exception as error:
                    logs.warning("cannot write the history", reason=error)
            self._taken += sum(len(mail.content.text) for mail, *_ in entries)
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
            is_filling = self._added - self._taken > _MOST_QUEUED_BYTES / 2
            if self._queue.qsize() < waiting + _A_BURST or is_filling:
                return


def _write(engine: Engine, entries: list[Queued]) -> None:
    rows = [_describe(engine, *entry) for entry in entries]
    with History(engine, EVERYONE).open() as database:
        for row in rows:
            recent.insert(database, *row)


def _describe(
    engine: Engine, mail: Mail, entry: Entry, envelope: Envelope
) -> tuple[Entry, Explanation, Lesson]:
    teaching, judging = engine.teaching(entry.owner), engine.judging(entry.owner)
    lesson, known = teaching.lesson(mail, "ham"), teaching.known(*mail.identities)
    evidence = judging.explain(mail, envelope, most=_KEPT_EVIDENCE)
    said = [*mail.peers.values()]
    if entry.outcome == "junked" or (entry.door == "imap" and engine.settings.trial):
        said.append(entry.outcome == "junked")  # the provider's filing is its verdict
    entry = entry._replace(
        identity=(known or lesson).identity,
        sender=mail.sender,
        subject=mail.subject,
        address=mail.address[:254],
        recipient=", ".join(filter(None, envelope.recipients[:20]))
        or mail.message.header(b"to")[:200],
        model=judging.whose_model(),
        peer="spam" if any(said) else "ham" if said else "",
    )
    return entry, evidence, lesson
