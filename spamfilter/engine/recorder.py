"""Writing the history without delaying mail.

Whoever scores a message only queues its `Scan`. A helper process makes the rows from that and
writes them, so they take no time from the process that handles mail, and nothing is scored again.
When the queue is full, rows are dropped.
"""

import json
import pickle
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from spamfilter.config import running
from spamfilter.config.owners import EVERYONE, SITE
from spamfilter.config.settings import Settings
from spamfilter.engine.facts import Mail
from spamfilter.engine.scanner import Scan
from spamfilter.engine.teaching import lesson_of
from spamfilter.errors import TemporaryError
from spamfilter.lookups.findings import Findings
from spamfilter.models.explanation import Explanation
from spamfilter.store import history_writing
from spamfilter.store.history import Entry, History
from spamfilter.store.lessons import Lesson
from spamfilter.system import logs
from spamfilter.system.data_folder import DataFolder
from spamfilter.system.pool import Pool
from spamfilter.verdict import BY_RULE

Rows = list[tuple[Entry, Scan]]  # one message's, for each of its recipients

_MOST_QUEUED_BYTES = 96 << 20
_BATCH_BYTES = 4 << 20
_GATHERING = 0.1  # seconds, so that rows share a commit
_PATIENCE = 60  # seconds, for another program that is writing
_KEPT_EVIDENCE = 16
_MISSING = "some mail may be missing from the history"


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._added = self._taken = 0  # bytes; each count is changed by one thread only
        self._dropped = self._reported = 0  # rows, again with one thread for each
        self._wanted = False, 0.0  # and until when that holds
        self._is_closed = False
        self._pool = Pool(self._write)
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

    def add(self, mail: Mail, rows: Rows) -> None:
        """The helper fills in each entry's sender, subject and so on."""
        if self._added - self._taken > _MOST_QUEUED_BYTES:
            self._dropped += len(rows)
            return
        with suppress(TemporaryError):  # the thread tries again, and reports it
            self._pool.start(1)
        packed = pickle.dumps((mail, rows), pickle.HIGHEST_PROTOCOL)
        self._added += len(packed)
        self._queue.put(packed)

    def close(self, seconds: float = 5) -> None:
        """Wait until every queued row is written, or for `seconds` at the most."""
        self._queue.put(None)
        try:
            self._thread.join(seconds)
        finally:
            self._is_closed = True
            if self._taken < self._added:
                logs.warning(_MISSING, reason="it was not written in time")
            self._pool.close()

    def _run(self) -> None:
        while not self._is_closed and (batch := self._next_batch()):
            try:
                self._pool.call(batch, seconds=2 * _PATIENCE)
            except Exception as error:
                if not self._is_closed:
                    logs.warning("cannot write the history", reason=error)
            self._taken += sum(map(len, batch))
            if self._taken == self._added and (rows := self._dropped - self._reported):
                self._reported += rows
                logs.warning(_MISSING, reason="too much came at once", rows=rows)

    def _next_batch(self) -> list[bytes]:
        """Empty once the recorder is closed and all is written."""
        batch, size = [], 0
        while packed := self._queue.get():
            batch.append(packed)
            size += len(packed)
            if len(batch) == 1 and self._added - self._taken < _BATCH_BYTES:
                time.sleep(_GATHERING)
            if size >= _BATCH_BYTES or self._queue.empty():
                return batch
        self._queue.put(None)  # for the next call
        return batch

    def _write(self, batch: list[bytes]) -> None:
        """This runs in the helper."""
        settings = self._settings
        rows = [row for packed in batch for row in _completed(settings, *pickle.loads(packed))]
        with History(DataFolder(settings.data_dir), settings, EVERYONE, _PATIENCE).open() as file:
            for row in rows:
                history_writing.insert(file, *row)


def _completed(
    settings: Settings, mail: Mail, rows: Rows
) -> Iterator[tuple[Entry, Explanation, Lesson, Findings]]:
    lesson = lesson_of(mail, SITE, "ham", settings.meaning)
    sender, subject, address, to = mail.sender, mail.subject, mail.address[:254], mail.to
    marks = json.dumps(mail.marks(rows[0][1].envelope))
    reasons: dict[object, Explanation] = {}  # recipients who share a model mostly share these
    for entry, scan in rows:
        envelope = scan.envelope
        if (judged := (scan.model, *scan.adjustments)) not in reasons:
            reasons[judged] = scan.explanation(_KEPT_EVIDENCE)
        is_passed = entry.door == "imap" and settings.trial  # its provider left it in the inbox
        before_us = envelope.queue_id or ("" if envelope.hides_hop else mail.queue_id)
        entry = entry._replace(
            sender=sender,
            subject=subject,
            address=address,
            recipient=", ".join(filter(None, envelope.recipients[:20])) or to,
            model=scan.model,
            peer="spam" if entry.outcome == "junked" else "ham" if is_passed else "",
            marks=marks,
            list_id=mail.list_id[:255],
            rule=scan.rule if entry.reason in BY_RULE else "",
            queue_ids=f"{before_us} {entry.queue_ids}".strip(),
        )
        yield entry, reasons[judged], lesson, scan.findings
