"""How soon a move is learned while a new watcher reads old mail, beside another checkout's."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import load, row
from benchmarks.imap import fill
from spamfilter import config
from spamfilter.config.owners import SITE
from spamfilter.engine import Engine
from tests.support.mail import ROOT, examined
from tests.support.running import Daemon, eventually

_APART = 1  # seconds between moves


def measured(checkout, mail, size, root):
    """The longest wait for a move's lesson, and the seconds until all is read."""
    fill(inbox := root / "mail", mail, size)
    flags = ["--inbox", inbox, "--spam", inbox / ".Junk", "--ham", inbox / ".Archive"]
    how = {"cwd": checkout, "env": {**os.environ, "PYTHONPATH": str(checkout)}}
    command, waits = (sys.executable, "-m", "spamfilter", "watch"), []
    daemon = Daemon(root / "log", *flags, "--data-dir", root / "store", command=command, **how)
    daemon.wait_until_ready()
    started, files = time.monotonic(), sorted(inbox.glob("cur/*"))
    with Engine(config.load({"data_dir": root / "store"})) as engine:
        teaching, overview = engine.teaching(SITE), engine.overview(SITE)
        time.sleep(1)
        while not waits or overview.backlog():
            path = files.pop(len(files) // 2)
            names, moved = examined(path.read_bytes()).identities, time.monotonic()
            path.rename(inbox / ".Junk/cur" / path.name)
            eventually(lambda x=names: (y := teaching.known(*x)) and y.label == "spam", 600)
            waits.append(time.monotonic() - moved)
            time.sleep(_APART)
    daemon.stop()
    print(" ".join(f"{wait:.1f}" for wait in waits))
    return max(waits), time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("other", type=Path, metavar="CHECKOUT")
    parser.add_argument("--size", type=int, default=10_000, help="messages")
    args, found = parser.parse_args(), []
    for checkout in (ROOT, args.other.absolute()):
        with tempfile.TemporaryDirectory() as root:
            found.append(measured(checkout, load(args.index), args.size, Path(root)))
    for name, *figures in zip(("the slowest move", "the whole backlog"), *found, strict=True):
        row(name, *figures, unit=" s")


if __name__ == "__main__":
    main()
