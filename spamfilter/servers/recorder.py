"""Writing the history without delaying mail.

Describing a message costs several times as much as scoring it, so that is done by a process of its
own, at low priority. A worker only queues the message. When the queue is full, rows are dropped.
"""

import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

from spamfilter.engine import Engine, Lesson
from spamfilter.servers import history, logs
from spamfilter.servers.history import History, Mail
from spamfilter.settings import Settings
from spamfilter.verdict import Verdict

log = logging.getLogger("spamfilter")

Entry = tuple[bytes, Mail]
_MOST_QUEUED_BYTES = 32 << 20
_KEPT_EVIDENCE = 16


class Recorder:
    def __init__(self, settings: Settings, user: str | None) -> None:
        self._introduction = settings, user
        self._queue: queue.SimpleQueue[Entry | None] = queue.SimpleQueue()
        self._added = self._taken = 0  # bytes; each is changed by one thread only
        self._writer: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def add(self, raw: bytes, verdict: Verdict, user: str | None, door: str, outcome: str) -> None:
        if self._added - self._taken < _MOST_QUEUED_BYTES and self._queue.qsize() < 10_000:
            self._added += len(raw)
            judged = (verdict.verdict, verdict.probability, verdict.score, door, outcome)
            self._queue.put((raw, Mail(0, time.time(), user or "", b"", "", "", *judged)))

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(5)
        if writer := self._writer:
            writer.kill()

    def _run(self) -> None:
        while True:
            batch = [self._queue.get()]
            time.sleep(0.1)  # so that a burst of mail goes first, and shares one commit
            while len(batch) < 200 and not self._queue.empty():
                batch.append(self._queue.get())
            if entries := [entry for entry in batch if entry]:
                try:
                    self._send(entries)
                except OSError as error:
                    log.warning("cannot write the history", extra={"facts": {"reason": error}})
            self._taken += sum(len(raw) for raw, _ in entries)
            if None in batch:
                return self._dismiss_writer()

    def _send(self, entries: list[Entry]) -> None:
        items: list[object] = [entries]
        if self._writer is None or self._writer.poll() is not None:
            self._dismiss_writer()
            # -P keeps the working folder off its path, so it imports just what this process does.
            environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
            command = [sys.executable, "-P", "-m", __name__]
            self._writer = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment)
            items.insert(0, self._introduction)
        assert self._writer.stdin is not None
        for item in items:
            pickle.dump(item, self._writer.stdin)
        self._writer.stdin.flush()

    def _dismiss_writer(self) -> None:
        if self._writer:
            self._writer.communicate()
        self._writer = None


def _write_until_the_pipe_closes() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the last mail before a stop gets its rows too
    os.nice(15)
    with suppress(EOFError, pickle.UnpicklingError):
        settings, user = pickle.load(sys.stdin.buffer)
        logs.set_up(settings.log_format)
        with Engine(settings, user) as engine:
            engine.store.replayer.is_tidied_elsewhere = True
            while True:
                _write(engine, pickle.load(sys.stdin.buffer))


def _write(engine: Engine, entries: list[Entry]) -> None:
    try:
        rows = [_describe(engine, *entry) for entry in entries]
        with History(engine).open() as database:
            for row in rows:
                history.insert(database, *row)
    except Exception as error:
        log.warning("cannot write the history", extra={"facts": {"reason": error}})


def _describe(engine: Engine, raw: bytes, mail: Mail) -> tuple[Mail, object, Lesson]:
    lesson = engine.prepare(raw, "ham", mail.owner, strict=False)
    sender, subject = engine.describe(raw)
    evidence = engine.explain(raw, user=mail.owner, most=_KEPT_EVIDENCE)
    mail = mail._replace(identity=lesson.identity, sender=sender, subject=subject)
    return mail, evidence, lesson


if __name__ == "__main__":
    _write_until_the_pipe_closes()
