"""Costs that must not grow with a site: one person's act, a first `sort`, and a large folder."""

import argparse
import os
import random
import shutil
import subprocess
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.common import (
    SPAMFILTER,
    alternate,
    engine_in,
    family,
    lesson,
    load,
    row,
    seconds,
    verdict_of,
)
from spamfilter.config.owners import EVERYONE
from tests.support.mail import maildir, note
from tests.support.running import Daemon, eventually

_LESSONS = 20  # of each user
_FLAGGING = 60  # seconds


def one_act(mail, root):
    """With `pool`: the command, and the models that are written until everyone has had mail."""
    for count in (10, 100, 1_000):
        store, draw = root / f"pool{count}", random.Random(0)
        names = [f"user{number}" for number in range(count)]
        with engine_in(store, pool=True) as engine:
            lessons = [lesson(engine, raw, label) for label, raw in draw.sample(mail, 2_000)]
            with engine.admin.batch() as batch:
                for owner in map(engine.directory.person, names):
                    some = draw.sample(lessons, _LESSONS)
                    batch.record([x._replace(owner=owner, identity=os.urandom(16)) for x in some])

            def written(engine=engine, names=names, store=store):
                for name in names:
                    verdict_of(engine, note(), name)
                return {(x.name, x.stat().st_mtime_ns) for x in store.glob("snapshots/*.*")}

            (path := root / "message").write_bytes(mail[0][1])
            for act in (["train", "--spam"], ["forget"]):
                before, flags = written(), ["--pool", "--user", "user0", "--data-dir", store]
                spent = seconds([SPAMFILTER, act[0], *flags, *act[1:], path])
                row(f"one of {count:,} users runs {act[0]}", spent, unit=" s")
                row("  models that are rewritten", len(written() - before))
        shutil.rmtree(store)


def filled(inbox, raws, count):
    maildir(inbox), maildir(inbox / ".Junk")
    for number, raw in enumerate(islice(cycle(raws), count)):
        path = inbox / f"cur/{1_500_000_000 + number}.a:2,S"
        path.write_bytes(raw.replace(b"Subject: ", b"Subject: %d " % number, 1))
        os.utime(path, (1_500_000_000 + number,) * 2)
    return inbox


def first_sort(mail, root):
    inbox = filled(root / "read", [raw for label, raw in mail if label == "ham"], 10_000)

    def timed(*arguments):
        with tempfile.TemporaryDirectory(dir=root) as store:
            return seconds([SPAMFILTER, *arguments, "--data-dir", store], stderr=subprocess.DEVNULL)

    both = alternate(3, partial(timed, "sort", inbox), partial(timed, "train", "--ham", inbox))
    row("the first sort of 10,000 read messages, beside train", *both, unit=" s")


def processor_seconds(pid):
    fields = (Path(f"/proc/{x}/stat").read_text().rpartition(")")[2].split() for x in family(pid))
    return sum(int(x[11]) + int(x[12]) for x in fields) / os.sysconf("SC_CLK_TCK")


def flagging(_, root):
    for count in (10_000, 100_000):
        inbox, store = filled(root / f"flags{count}", [note()], count), root / f"store{count}"
        flags = "--inbox", inbox, "--spam", inbox / ".Junk", "--settle-days", 100_000
        daemon = Daemon(root / "log", *flags, "--data-dir", store, command=(SPAMFILTER, "watch"))
        try:
            daemon.wait_until_ready()
            with engine_in(store) as engine:
                time.sleep(15)
                eventually(lambda: not engine.overview(EVERYONE).backlog(), 900)
            time.sleep(15)
            before = processor_seconds(daemon.process.pid)
            for path in islice(inbox.glob("cur/*"), _FLAGGING):
                path.rename(str(path).replace(":2,S", ":2,FS"))
                time.sleep(1)
            share = 100 * (processor_seconds(daemon.process.pid) - before) / _FLAGGING
            row(f"{count:,} files, and a flag changes each second: of a core", share, unit="%")
            moved, path = time.monotonic(), next(inbox.glob("cur/*"))
            path.rename(inbox / ".Junk/cur" / path.name)
            eventually(lambda daemon=daemon: "learned" in daemon.log)
            row("  until a move is learned", time.monotonic() - moved, unit=" s")
        finally:
            daemon.stop()


def main():
    measures = {"pool": one_act, "sort": first_sort, "flags": flagging}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, metavar="INDEX")
    parser.add_argument("--only", choices=measures)
    args = parser.parse_args()
    mail = load(args.index)
    with tempfile.TemporaryDirectory() as root:
        for name in [args.only] if args.only else measures:
            measures[name](mail, Path(root))


if __name__ == "__main__":
    main()
