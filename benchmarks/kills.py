"""Kills daemons that carry mail and are being taught, and counts what was confirmed and then lost.

Half have a SQLite ledger on a small disk that fills up now and then, and half a PostgreSQL ledger
whose server restarts. It needs root, to mount that disk.
"""

import argparse
import os
import random
import signal
import smtplib
import subprocess
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count

from benchmarks.common import SPAMFILTER, engine_in, verdict_of
from spamfilter.config.owners import SITE
from spamfilter.engine import Purpose
from tests.support.mail import SAMPLES, SPAM, crlf, note, stored_in, unstamped
from tests.support.programs import Postgresql, open_folder
from tests.support.running import Daemon

TELL = b"TELL SPAMC/1.5\r\nSet: local\r\nMessage-class: ham\r\nContent-length: %d\r\n\r\n%s"
TROUBLE_EVERY = 10  # kills


class Trial:
    def __init__(self, folder, disk, url):
        self.folder, self.disk, self.url = folder, disk, url
        self.environment = {**os.environ, "SPAMFILTER_LEDGER": url}
        self.store = ("--data-dir", str(disk / "store"))
        self.numbers, self.accepted, self.confirmed = count(), [], []
        self.tally = Counter()

    def send(self, daemon):
        with suppress(OSError), daemon.smtp() as client:
            for raw in (note(f"mail {number}") for number in self.numbers):
                try:
                    client.sendmail("a@example.org", ["b@example.net"], crlf(raw))
                    self.accepted.append(raw)
                except smtplib.SMTPDataError as error:
                    self.tally[f"mail answered with {error.smtp_code // 100}xx"] += 1
                time.sleep(0.01)

    def teach(self, daemon):
        with suppress(OSError):
            for raw in (note(f"lesson {number}") for number in self.numbers):
                reply = daemon.talk(TELL % (len(raw), raw), "spamd")
                self.confirmed += [raw] if b"DidSet" in reply else []
                self.tally["lessons put off"] += b" 75 " in reply
                time.sleep(0.02)

    def kill_one(self, draw, trouble):
        doors = ("--listen", "127.0.0.1:0", "--spamd", "127.0.0.1:0", "--spamd-teach")
        flags = (*self.store, *doors, "--deliver", self.disk / "mail")
        daemon = Daemon(self.folder / "log", *flags, process_group=0, env=self.environment)
        daemon.wait_until_ready()
        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(client, daemon) for client in (self.send, self.teach)]
            time.sleep(draw.uniform(0.02, 0.25))
            if trouble:
                trouble()
                time.sleep(draw.uniform(0.05, 0.25))
            os.killpg(daemon.process.pid, signal.SIGKILL)
        daemon.process.wait()
        self.tally["tracebacks"] += "Traceback" in daemon.log
        for client in clients:
            client.result()

    def fill_disk(self):
        with suppress(OSError), open(self.disk / "filler", "wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))

    def count(self):
        boxes = stored_in(self.disk / "mail") + stored_in(self.disk / "mail/.Junk")
        arrived = [unstamped(raw) for raw in boxes]
        with engine_in(self.disk / "store", ledger=self.url) as engine:
            engine.admin.follow(), engine.admin.verify()
            names = (engine.reader.examine(raw, Purpose.TEACH).identities for raw in self.confirmed)
            lost = sum(not engine.teaching(SITE).known(*each) for each in names)
            self.tally["stores that no longer know spam"] += verdict_of(engine, SPAM).score < 0
        self.tally.update(
            {"messages accepted": len(self.accepted), "lessons confirmed": len(self.confirmed)}
        )
        self.tally.update(
            {"messages lost": len(set(self.accepted) - set(arrived)), "lessons lost": lost}
        )
        self.tally["messages stored twice"] += len(arrived) - len(set(arrived))
        return self.tally


def run(is_shared, kills):
    with ExitStack() as stack:
        folder, draw = stack.enter_context(open_folder()), random.Random(is_shared)
        (disk := folder / "disk").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", disk], check=True)
        stack.callback(subprocess.run, ["umount", "-l", disk])
        server = stack.enter_context(Postgresql()) if is_shared else None
        trial = Trial(folder, disk, server.url if server else "")
        train = [
            SPAMFILTER,
            "train",
            *trial.store,
            "--spam",
            SAMPLES / "Spam",
            "--ham",
            SAMPLES / "Ham",
        ]
        subprocess.run(train, env=trial.environment, check=True, capture_output=True)
        trouble = (lambda: (server.stop(), server.start())) if server else trial.fill_disk
        for number in range(kills):
            trial.kill_one(draw, trouble if number % TROUBLE_EVERY == 0 else None)
            if number % TROUBLE_EVERY == 1:  # so that one daemon also starts on a full disk
                (disk / "filler").unlink(missing_ok=True)
        (disk / "filler").unlink(missing_ok=True)
        return dict(trial.count())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=2_000)
    each = parser.parse_args().kills // 2
    with ProcessPoolExecutor(2) as pool:
        for name, tally in zip(
            ("SQLite", "PostgreSQL"), pool.map(run, (False, True), (each, each)), strict=True
        ):
            for measure, figure in tally.items():
                print(f"{name}, {each:,} kills: {measure:34}{figure:8,}")


if __name__ == "__main__":
    main()
