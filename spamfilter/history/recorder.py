"""Writing the history without delaying mail.

Describing a message costs several times as much as scoring it, so that is done by a process of its
own, at low priority. A worker only queues the message. When the queue is full, rows are dropped.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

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
_KEPT_EVIDENCE = 16
_MISSING = "some mail may be missing from the history"


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._queue: queue.SimpleQueue[Queued | None] = queue.SimpleQueue()
        self._added = self._taken = 0  # bytes; each is changed by one thread only
        self._dropped = self._reported = 0  # rows; likewise
        self._has_given_up = False
        self._writer: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        self._wanted = False, 0.0  # and until when that holds

    def is_wanted(self) -> bool:
        """If it is asked for, in a trial, or for a page, which may be another daemon's."""
        settings = self._settings
        if settings.history or settings.trial or settings.web:
            return True
        if time.monotonic() >= self._wanted[1]:
            found = running.find(DataFolder(settings.data_dir))
            self._wanted = bool(found and "web" in found["listeners"]), time.monotonic() + 0.2
        return self._wanted[0]

    def add(self, mail: Mail, entry: Entry, envelope: Envelope) -> None:
        """The writer fills in what the entry lacks of the message."""
        if self._added - self._taken < _MOST_QUEUED_BYTES and self._queue.qsize() < 10_000:
            self._added += len(mail.content.text)
            self._queue.put((mail, entry, envelope))
        else:
            self._dropped += 1

    def close(self, seconds: float = 5) -> None:
        """Wait until every queued row is written, or for `seconds` at the most."""
        self._queue.put(None)
        try:
            self._thread.join(seconds)
        finally:
            if writer := self._writer:
                self._has_given_up = True
                writer.kill()
                logs.warning(_MISSING, reason="it was not written in time")

    def _run(self) -> None:
        # The writer inherits this, so that the last mail before a stop gets its rows too.
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGINT))
        while True:
            batch = [self._queue.get()]
            if batch[0]:
                time.sleep(0.1)  # so that a burst of mail goes first, and shares one commit
            while len(batch) < 200 and not self._queue.empty():
                batch.append(self._queue.get())
            if entries := [entry for entry in batch if entry]:
                try:
                    self._send(entries)
                except (OSError, MemoryError) as error:
                    if self._has_given_up:
                        return None
                    logs.warning("cannot write the history", reason=error)
            self._taken += sum(len(mail.content.text) for mail, *_ in entries)
            if self._queue.empty() and (rows := self._dropped - self._reported):
                self._reported += rows
                logs.warning(_MISSING, reason="too much came at once", rows=rows)
            if None in batch:
                return self._dismiss_writer()

    def _send(self, entries: list[Queued]) -> None:
        items: list[object] = [entries]
        if self._writer is None or self._writer.poll() is not None:
            self._dismiss_writer()
            # -P keeps the working folder off its path, so it imports just what this process does.
            environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
            command = [sys.executable, "-P", "-m", __name__]
            self._writer = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment)
            items.insert(0, self._settings)
        assert self._writer.stdin is not None
        for item in items:
            pickle.dump(item, self._writer.stdin)
        self._writer.stdin.flush()

    def _dismiss_writer(self) -> None:
        if self._writer:
            self._writer.communicate()
            if (status := self._writer.returncode) and not self._has_given_up:
                logs.warning(_MISSING, reason="its writer died", status=status)
        self._writer = None


def _write_until_the_pipe_closes() -> None:
    os.nice(10)
    with suppress(EOFError, pickle.UnpicklingError):
        settings = pickle.load(sys.stdin.buffer)
        logs.set_up(settings.log_format)
        with Engine(settings, has_keeper=True) as engine:
            while True:
                _write(engine, pickle.load(sys.stdin.buffer))


def _write(engine: Engine, entries: list[Queued]) -> None:
    try:
        rows = [_describe(engine, *entry) for entry in entries]
        with History(engine, EVERYONE).open() as database:
            for row in rows:
                recent.insert(database, *row)
    except Exception as error:
        logs.warning("cannot write the history", reason=error)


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


if __name__ == "__main__":
    _write_until_the_pipe_closes()
