"""The speed of `check`, `train`, spamd and the watcher, and the size of the store."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

from benchmarks.common import (
    SPAMFILTER,
    alternate,
    ask_spamd,
    family,
    free_port,
    lessons_in,
    load,
    row,
    seconds,
    server,
)

SPAMASSASSIN_RULES = """
loadplugin Mail::SpamAssassin::Plugin::Check
loadplugin Mail::SpamAssassin::Plugin::Bayes
bayes_path {home}/bayes
bayes_file_mode 0777
bayes_auto_learn 0
dns_available no
body BAYES eval:check_bayes('0.00', '1.00')
"""


class Bench:
    def __init__(self, index, scratch):
        self.mail, self.scratch = load(index), scratch
        self.files = self.write("mail", self.mail)
        self.store, self.wordlist = scratch / "store", scratch / "bogofilter"
        self.bogofilter = ["bogofilter", "-C", "--db-transaction=no", "-d", self.wordlist]

    def write(self, name, mail):
        paths = [self.scratch / name / label / str(n) for n, (label, _) in enumerate(mail)]
        for path, (_, raw) in zip(paths, mail, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(raw)
        return paths

    def listing(self, *labels):
        path = self.scratch / "-".join(labels)
        path.write_text("".join(f"{file}\n" for file in self.files if file.parent.name in labels))
        return path

    def ours(self, command, *flags, store=None):
        return [SPAMFILTER, command, "--data-dir", store or self.store, *flags]

    def train(self, name, store):
        flags = [
            x for label in ("spam", "ham") for x in (f"--{label}", self.scratch / name / label)
        ]
        return seconds(self.ours("train", *flags, store=store))

    def on_samples(self, *commands):
        """Each command gets the same messages."""
        turns = [cycle(self.files[:: len(self.files) // 100]) for _ in commands]
        timers = [
            lambda c=command, t=turn: 1000 * seconds(c, next(t), allowed=(0, 1, 2))
            for command, turn in zip(commands, turns, strict=True)
        ]
        return alternate(100, *timers)

    def bulk(self):
        def our_training():
            shutil.rmtree(self.store, ignore_errors=True)
            return self.train("mail", self.store)

        def their_training():
            shutil.rmtree(self.wordlist, ignore_errors=True)
            self.wordlist.mkdir()
            lists = {"-s": self.listing("spam"), "-n": self.listing("ham")}
            return sum(seconds([*self.bogofilter, "-b", f], path) for f, path in lists.items())

        row(
            "train, beside bogofilter",
            *alternate(5, our_training, their_training),
            unit=" s",
        )
        check, everything = (
            self.ours("check", "--json", self.scratch / "mail"),
            self.listing("spam", "ham"),
        )
        both, one, theirs = alternate(
            5,
            lambda: seconds(check),
            lambda: seconds(["taskset", "-c", str(min(os.sched_getaffinity(0))), *check]),
            lambda: seconds([*self.bogofilter, "-b", "-T"], everything, allowed=(0, 1, 2)),
        )
        row("check --json, all cores, beside bogofilter", both, theirs, unit=" s")
        row("check --json, one core", one, theirs, unit=" s")
        self.size(self.store)

    def size(self, store):
        size, lessons = sum(p.stat().st_size for p in store.rglob("*")), lessons_in(store)
        row(f"store of {lessons:,} lessons, for each", size / lessons / 1000, unit=" KB")

    def single(self):
        times = self.on_samples(self.ours("check"), [sys.executable, "-c", "import numpy"])
        row("check < msg, no daemon, beside importing numpy", *times, unit=" ms")
        port = free_port()
        with server(self.ours("serve", "--spamd", f"127.0.0.1:{port}"), port):
            times = self.on_samples(self.ours("check"), [sys.executable, "-c", "pass"])
            row("check < msg, daemon running, beside bare Python", *times, unit=" ms")
            times = self.on_samples(_spamc(port), [*self.bogofilter, "-p"])
            row("spamc < msg, beside bogofilter -p", *times, unit=" ms")

    def spamd(self):
        home, ports, cores = self.scratch / "sa", (free_port(), free_port()), os.cpu_count()
        home.mkdir()
        for folder in (self.scratch, home):
            folder.chmod(0o777)
        (home / "bayes.cf").write_text(SPAMASSASSIN_RULES.format(home=home))
        theirs = [
            "spamd",
            "-L",
            "-x",
            "-l",
            "-m",
            cores,
            "--max-conn-per-child=1000000",
            "-s",
            "null",
        ]
        theirs += ["-i", f"127.0.0.1:{ports[1]}", "-C", home, f"--siteconfigpath={home}"]
        theirs += ["-u", "nobody"] if os.geteuid() == 0 else []
        ours = self.ours("serve", "--spamd", f"127.0.0.1:{ports[0]}", "--workers", cores)
        with server(ours, ports[0]), server(theirs, ports[1]):
            for file in self.files[::6]:  # its Bayes starts work at 200 of each kind
                seconds([*_spamc(ports[1]), "-L", file.parent.name], file, allowed=(0, 5, 6))
            rates = [_spamd_rate(port, [raw for _, raw in self.mail[1::6]]) for port in ports]
        row("spamd, beside SpamAssassin's", *rates, unit="/s")

    def large(self):
        """Nine more copies of each message, each with an identity and some words of its own."""
        store = self.scratch / "large"
        for copy in range(10):
            tag = b"Subject: copy%d " % copy
            mail = [(label, raw.replace(b"Subject: ", tag, 1)) for label, raw in self.mail]
            self.write("copy", [(label, raw.replace(b" e", b" e%d" % copy)) for label, raw in mail])
            self.train("copy", store)
        self.size(store)
        times = self.on_samples(self.ours("check", store=store), self.ours("check"))
        row("check, ten times the lessons, beside the first store", *times, unit=" ms")
        self.files = self.write(
            "new", [(x, b"To: new\n" + raw.partition(b"\n")[2]) for x, raw in self.mail]
        )
        times = self.on_samples(*(self.ours("train", "--ham", "-", store=s) for s in (store, None)))
        row("train -, the same", *times, unit=" ms")

    def watcher(self):
        inbox, store, port = self.scratch / "inbox", self.scratch / "watched", free_port()
        (inbox / "cur").mkdir(parents=True)
        for number in range(100_000):
            (inbox / f"cur/{number}.host:2,").write_bytes(b"Subject: note %d\n\nText.\n" % number)
        watch = self.ours("watch", "--once", "--inbox", inbox, store=store)
        first = seconds(watch)
        for file in (inbox / "cur").iterdir():  # reading one again would now be logged
            file.write_bytes(b"")
        started = time.perf_counter()
        again = subprocess.run(watch, capture_output=True, check=True).stderr.count(b"skipped")
        row(
            "watcher on 100,000 files: restart, beside first look",
            time.perf_counter() - started,
            first,
            unit=" s",
        )
        row("  messages read again", again)
        serve = self.ours("serve", "--spamd", f"127.0.0.1:{port}", "--inbox", inbox, store=store)
        with server(serve, port) as daemon:
            time.sleep(10)
            before = _cpu_seconds(daemon.pid)
            time.sleep(30)
            row(
                "  idle, of one core",
                (_cpu_seconds(daemon.pid) - before) / 0.3,
                unit="%",
            )


def _spamc(port):
    return ["spamc", "-x", "-d", "127.0.0.1", "-p", str(port), "-s", "50000000"]


def _spamd_rate(port, raws):
    started = time.perf_counter()
    with ThreadPoolExecutor(4) as pool:
        answered = len(list(pool.map(lambda raw: ask_spamd(port, raw), raws)))
    return answered / (time.perf_counter() - started)


def _cpu_seconds(pid):
    stats = (
        Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split() for each in family(pid)
    )
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def main():
    parts = ("single", "spamd", "large", "watcher")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, metavar="INDEX")
    parser.add_argument(
        "--only", nargs="*", choices=parts, default=parts, help="after the bulk runs"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.index, Path(scratch))
        for part in ("bulk", *args.only):
            getattr(bench, part)()


if __name__ == "__main__":
    main()
